"""Finds the files under the watched roots. A folder is listed again only if it changed."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from training_exporter.core.paths import is_within, lineage
from training_exporter.core.problems import UNREADABLE, Problems
from training_exporter.files.disk import Disk
from training_exporter.files.listing import FileKinds, Listing, list_folder
from training_exporter.files.roots import Root
from training_exporter.files.round_robin import RoundRobin
from training_exporter.files.screen import Screen, read_head

_QUIET_FOLDERS_PER_SCAN = 1_500
_ACTIVE_SECONDS = 3_600
# A change within one tick of a coarse clock leaves the folder's time as it was.
_CLOCK_TICK = 2.0
# Object store mounts never change a folder's time, so everything is listed now and then.
_RELIST_SECONDS, _RELIST_SECONDS_PER_ENTRY = 30.0, 0.005
_REST_SECONDS_PER_ENTRY = 0.0002
_HINT = "run the exporter as its owner or as root (MindSpore gives its summary folders mode 0700)"


@dataclass(slots=True)
class Folder:
    root: Root
    depth: int
    at_start: bool  # It was there when we started, and has not been listed since.
    listing: Listing = field(default_factory=Listing)
    identity: tuple[int, int] | None = None
    modified: float = 0.0
    listed: float | None = None
    confirm: bool = False


@dataclass(frozen=True, slots=True)
class Found:
    path: str
    kind: str
    root: Root
    at_start: bool

    @property
    def named(self) -> bool:
        return self.path == self.root.path


class Discovery:
    def __init__(
        self,
        roots: Sequence[Root],
        kinds: FileKinds,
        max_depth: int,
        disk: Disk,
        problems: Problems,
    ) -> None:
        self._kinds = kinds
        self._roots = {root.path: root for root in roots}
        self._max_depth = max_depth
        self._disk = disk
        self._problems = problems
        self._real_roots: dict[str, str] = {}
        self._identities: dict[tuple[int, int], str] = {}
        self._due: dict[str, None] = dict.fromkeys(self._roots)
        self._active: dict[str, float] = {}
        self._quiet = RoundRobin(_QUIET_FOLDERS_PER_SCAN)
        self._screen = Screen(kinds, disk)
        self._entries = 0
        self._has_lost_files = False
        self.folders = {root.path: Folder(root, 0, at_start=True) for root in roots}
        self.files: dict[str, Found] = {}
        self.changed_files: set[str] = set()  # For the caller to empty.
        # Says what a file that has left its folder's listing is called now, if it was renamed.
        self.rotated_name: Callable[[str], str | None] = lambda _path: None
        self._adopted: dict[str, dict[str, str]] = {}  # By folder: names, with their kinds.
        self.missing: set[str] = set()
        self.unreadable: set[str] = set()
        self.has_listed_all = False
        self.revision = 0  # Of the set of folders.

    @property
    def busy(self) -> bool:
        return bool(self._due) or self._screen.busy

    def schedule_scan(self, now: float) -> None:
        self._active = {p: t for p, t in self._active.items() if now - t < _ACTIVE_SECONDS}
        if self.has_listed_all and len(self._due) < _QUIET_FOLDERS_PER_SCAN:
            self.schedule([*self._roots, *self._active, *self._quiet.take(self.folders)])
            self._screen.schedule_scan()

    def schedule(self, paths: Iterable[str]) -> None:
        self._due.update(dict.fromkeys(paths))

    def adopt(self, path: str, kind: str) -> None:
        """Follows a file whose name alone would not have it followed."""
        place, name = os.path.split(path)
        is_new = path not in self.files and name not in self._adopted.get(place, ())
        if is_new and place in self.folders:
            self._adopted.setdefault(place, {})[name] = kind
            self.list_again(place)

    def list_again(self, place: str) -> None:
        """Even if the folder has not changed."""
        if folder := self.folders.get(place):
            folder.listed = self._due[place] = None

    def keep_active(self, folder: str, now: float) -> None:
        """New runs and attempts appear beside those that are going."""
        self._active.update((path, now) for path in lineage(folder) if path in self.folders)

    def work(self, now: float, deadline: float) -> None:
        while self._due and time.monotonic() < deadline:
            for path in list(islice(self._due, 256)):
                if (folder := self.folders.get(path)) is not None:
                    self._visit(path, folder, now)
                elif path not in self.files and self._is_doubtful(path):
                    self._screen.offer(path)
                del self._due[path]
                if time.monotonic() > deadline:
                    break
            if self._has_lost_files and not self._due:
                # What replaces them, such as the next checkpoint, is found in the same pass.
                self._has_lost_files = False
                self.schedule(self._active)
        for path, kind, at_start in self._screen.work(deadline):
            self._add_file(Found(path, kind, self.folders[os.path.dirname(path)].root, at_start))
        self.has_listed_all = self.has_listed_all or not self.busy

    @property
    def real_roots(self) -> Mapping[str, str]:
        return self._real_roots

    def liveliest_folders(self, count: int) -> list[str]:
        def liveliness(path: str) -> tuple[bool, bool, float]:
            folder = self.folders[path]
            return (
                path in self._active or not folder.depth,
                bool(folder.listing.files),
                folder.modified,
            )

        present = (p for p, f in self.folders.items() if f.identity or p in self.files)
        return sorted(present, key=liveliness, reverse=True)[:count]

    def _visit(self, path: str, folder: Folder, now: float) -> None:
        try:
            status = self._disk.call(path, os.stat)
            if not folder.depth and path not in self._real_roots:
                self._real_roots[path] = self._disk.call(path, os.path.realpath)
            if stat.S_ISDIR(status.st_mode):
                self._visit_folder(path, folder, status, now)
            elif not folder.depth:
                self._visit_named_file(path, folder, status)
        except (FileNotFoundError, NotADirectoryError):
            self._empty(path, folder)
            if not folder.depth:
                self.missing.add(path)
                self._problems.note(path, "missing_path", "does not exist; waiting for it")
            self._set_readable(path)
        except OSError as error:
            self.unreadable.add(path)
            self._problems.unreadable(path, error, _HINT)
        else:
            self._set_readable(path)
            if path in self.missing:
                self.missing.remove(path)
                self._problems.clear(path, "missing_path")
        folder.at_start = False

    def _set_readable(self, path: str) -> None:
        if path in self.unreadable:
            self.unreadable.remove(path)
            self._problems.clear(path, UNREADABLE)

    def _visit_named_file(self, path: str, folder: Folder, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is neither a folder nor a regular file")
        if path not in self.files:
            head = self._disk.call(path, partial(read_head, size=4096))
            kind = self._kinds.by_content(os.path.basename(path), head)
            self._add_file(Found(path, kind, folder.root, folder.at_start))
            self.revision += 1
        companion = os.path.join(os.path.dirname(path), self._kinds.companion)
        if not self._disk.call(companion, os.path.isfile):
            self._remove_file(companion)
        elif companion not in self.files:
            kind = self._kinds.by_content(self._kinds.companion, b"")
            self._add_file(Found(companion, kind, folder.root, folder.at_start))

    def _visit_folder(self, path: str, folder: Folder, status: os.stat_result, now: float) -> None:
        identity = (status.st_dev, status.st_ino)
        modified = max(status.st_mtime, status.st_ctime)
        changed = modified != folder.modified or identity != folder.identity
        if not self._needs_listing(path, folder, changed, now):
            return
        if not self._claim(path, identity):
            return
        listing = self._disk.call(
            path, partial(list_folder, kinds=self._kinds, root=folder.root.path)
        )
        if identity != folder.identity:
            self.revision += 1
        if changed and not folder.at_start:
            self._active[path] = now
        folder.confirm = changed and (not folder.at_start or abs(now - modified) < _CLOCK_TICK)
        folder.identity, folder.modified, folder.listed = identity, modified, now
        self._add_unlisted(path, folder, listing)
        self._take_listing(path, folder, self._without_detours(path, folder, listing))

    def _add_unlisted(self, path: str, folder: Folder, listing: Listing) -> None:
        for name, kind in list(self._adopted.get(path, {}).items()):
            if self._disk.call(os.path.join(path, name), os.path.isfile):
                listing.files.setdefault(name, kind)
            else:
                del self._adopted[path][name]
        for name in folder.listing.files.keys() - listing.files.keys():
            renamed = self.rotated_name(os.path.join(path, name))
            if renamed is not None and renamed not in listing.files:
                listing.files[name] = folder.listing.files[name]

    def _needs_listing(self, path: str, folder: Folder, changed: bool, now: float) -> bool:
        if folder.listed is None or path in self.unreadable:
            return True
        age = abs(now - folder.listed)
        if changed:
            entries = folder.listing.entries
            return entries < 5_000 or age >= entries * _REST_SECONDS_PER_ENTRY
        if folder.confirm:
            return age >= _CLOCK_TICK
        return age >= max(_RELIST_SECONDS, self._entries * _RELIST_SECONDS_PER_ENTRY)

    def _claim(self, path: str, identity: tuple[int, int]) -> bool:
        """False for a second way into a folder that we already follow."""
        other = self._identities.get(identity, path)
        if other != path and other in self.folders:
            try:
                status = self._disk.call(other, os.stat)
                if (status.st_dev, status.st_ino) == identity:
                    return False
            except FileNotFoundError:
                pass  # It was renamed.
        self._identities[identity] = path
        return True

    def _without_detours(self, path: str, folder: Folder, listing: Listing) -> Listing:
        """Drops what is too deep, and links such as `latest` that lead back into a root."""
        for name, target in listing.links.items():
            reals = self._real_roots.values()
            if any(is_within(target, real) or is_within(real, target) for real in reals):
                listing.files.pop(name, None)
                listing.folders = [other for other in listing.folders if other != name]
        if listing.folders and folder.depth >= self._max_depth:
            listing.folders = []
            message = f"folders below level {self._max_depth} are not followed (reading.max_depth)"
            self._problems.note(path, "too_deep", message)
        return listing

    def _take_listing(self, path: str, folder: Folder, listing: Listing) -> None:
        old, folder.listing = folder.listing, listing
        self._entries += listing.entries - old.entries
        for name in old.files.keys() - listing.files.keys():
            if (file := os.path.join(path, name)) not in self._roots:
                self._remove_file(file)
        for name in listing.files.keys() - old.files.keys():
            if (file := os.path.join(path, name)) in self._roots:
                continue
            was_there = folder.at_start or name in self._adopted.get(path, ())
            if listing.files[name] in self._kinds.doubtful:
                self._screen.offer(file, was_there)
            else:
                self._add_file(Found(file, listing.files[name], folder.root, was_there))
        for name in set(old.folders).difference(listing.folders):
            self._forget(os.path.join(path, name))
        for name in listing.folders:
            child = os.path.join(path, name)
            if child not in self.folders:
                self.folders[child] = Folder(folder.root, folder.depth + 1, folder.at_start)
                self._due[child] = None

    def _empty(self, path: str, folder: Folder) -> None:
        self._take_listing(path, folder, Listing())
        self._remove_file(path)
        if folder.identity is not None:
            if self._identities.get(folder.identity) == path:
                del self._identities[folder.identity]
            folder.identity = None
            self.revision += 1

    def _forget(self, path: str) -> None:
        if path in self.folders and path not in self._roots:
            self._empty(path, self.folders.pop(path))
            self._active.pop(path, None)
            self._adopted.pop(path, None)
            self.unreadable.discard(path)
            self._problems.clear(path)

    def _is_doubtful(self, path: str) -> bool:
        place, name = os.path.split(path)
        folder = self.folders.get(place)
        return folder is not None and folder.listing.files.get(name) in self._kinds.doubtful

    def _add_file(self, found: Found) -> None:
        self.files[found.path] = found
        self.changed_files.add(found.path)

    def _remove_file(self, path: str) -> None:
        self._screen.forget(path)
        if self.files.pop(path, None) is not None:
            self._has_lost_files = True
            self.changed_files.add(path)
            self._problems.clear(path)
