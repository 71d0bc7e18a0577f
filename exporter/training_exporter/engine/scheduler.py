"""Keeps the sources in step with the disk, spending its time on live runs first."""

import os
import time
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from math import inf

from training_exporter.config.model import Config
from training_exporter.config.runs import RunSettings
from training_exporter.core.problems import Problems
from training_exporter.files.discovery import Discovery
from training_exporter.files.disk import Disk
from training_exporter.files.roots import Root
from training_exporter.files.round_robin import RoundRobin
from training_exporter.files.tail import CHUNK_BYTES
from training_exporter.files.trust import MarkTrust
from training_exporter.formats.catalog import FILE_KINDS
from training_exporter.formats.layout import SourceKey
from training_exporter.sources.index import SourceIndex
from training_exporter.sources.source import Source
from training_exporter.sources.summary import SourceSummary

_QUIET_FILES_PER_SCAN = 2_000
_ACTIVE_SECONDS, _RENEW_SECONDS = 3_600.0, 60.0


class Scheduler:
    """Work left over stays in its sets, so a pass can stop, or be abandoned, anywhere."""

    def __init__(
        self,
        roots: Sequence[Root],
        config: Config,
        disk: Disk,
        problems: Problems,
        needed: Collection[str] | None,
    ) -> None:
        self.discovery = Discovery(roots, FILE_KINDS, config.reading.max_depth, disk, problems)
        self.sources = SourceIndex(config, self.discovery, disk, problems, needed)
        self.discovery.rotated_name = self._rotated_name
        self._trust = MarkTrust(config.marks)
        self._problems = problems
        self.unread: set[Source] = set()
        self.summaries: dict[SourceKey, SourceSummary] = {}
        self.bytes_read: Counter[str] = Counter()  # By root.
        self._quiet = RoundRobin(_QUIET_FILES_PER_SCAN)
        self._dormant = RoundRobin(_QUIET_FILES_PER_SCAN)
        self._active: dict[str, float] = {}
        self._due: dict[str, None] = {}
        self._unsettled: set[Source] = set()
        self._changed: set[SourceKey] = set()  # Since their last summary.
        self._unwanted: Container[SourceKey] = ()

    @property
    def busy(self) -> bool:
        return bool(self.discovery.busy or self._due or not self.has_read_all)

    @property
    def has_read_all(self) -> bool:
        return self.discovery.has_listed_all and not (self.discovery.changed_files or self.unread)

    def schedule_scan(self, now: float) -> None:
        self._active = {p: t for p, t in self._active.items() if now - t < _ACTIVE_SECONDS}
        self.discovery.schedule_scan(now)
        if self._trust.take_late_answer():
            self._changed.update(self.sources.by_key)
        # A slow file system gets no further share before it has caught up.
        if len(self._due) < _QUIET_FILES_PER_SCAN:
            self._due.update(dict.fromkeys(self._quiet.take(self.sources.by_path)))
            self._due.update(dict.fromkeys(self._dormant.take(self.sources.dormant.modified)))

    def schedule_changes(self, paths: Iterable[str]) -> None:
        self._due.update(dict.fromkeys(self._active))
        for path in paths:
            if path in self.sources.by_path or path in self.sources.dormant.modified:
                self._due[path] = None
            else:
                self.discovery.schedule([os.path.dirname(path), path])

    def configure(
        self, settings: Mapping[SourceKey, RunSettings], unwanted: Container[SourceKey]
    ) -> None:
        """Other settings may make a source start again. Unwanted ones are not read."""
        self._unwanted = unwanted
        for key, own in settings.items():
            source = self.sources.by_key[key]
            source.configure(own)
            if not source.caught_up:
                self.unread.add(source)

    def follow_as_log(self, path: str) -> None:
        """A job's output is read whatever its file is called."""
        self.discovery.adopt(path, FILE_KINDS.by_content(os.path.basename(path), b""))

    def _rotated_name(self, path: str) -> str | None:
        source_and_file = self.sources.by_path.get(path)
        return source_and_file[1].tail.rotated_name() if source_and_file else None

    def shift_clock(self, seconds: float) -> None:
        for source in self.sources.by_key.values():
            source.clock.shift(seconds)
        self._changed.update(self.sources.by_key)

    def update_summaries(self) -> Iterator[tuple[SourceSummary | None, SourceSummary | None]]:
        """The old and the new summary of each source that came, changed or went."""
        while self._changed:
            key = self._changed.pop()
            old = self.summaries.pop(key, None)
            if source := self.sources.by_key.get(key):
                try:
                    self.summaries[key] = source.summarise(self._trust)
                except Exception as error:
                    self._problems.internal_error(source.found.path, "not exported", error)
            yield old, self.summaries.get(key)

    def look(self, now: float, budget: float) -> None:
        self.discovery.work(now, time.monotonic() + budget)
        if not self.discovery.has_listed_all:  # Half a tree would be grouped wrongly.
            return
        began = time.monotonic()
        self.look_at_once([path for path in self._due if path in self._active], now)
        deadline = _deadline_for_the_rest(budget, began)
        for path in list(self._due):
            self.look_at_once([path], now)
            if time.monotonic() > deadline:
                break
        if touched := self.sources.sync(now, deadline):
            self.unread = {source for source in self.unread | touched if source.files}
            self._changed.update(source.key for source in touched)

    def look_at_once(self, paths: Iterable[str], now: float) -> None:
        for path in paths:
            self._look_at(path, now)
            self._due.pop(path, None)

    def _look_at(self, path: str, now: float) -> None:
        if path in self.sources.dormant.modified:
            self.sources.look_at_dormant(path)
        if path not in self.sources.by_path:
            self._active.pop(path, None)
            return
        source, file = self.sources.by_path[path]
        was_failing = file.failing_since is not None
        if not source.look(file, now):
            return
        self.unread.add(source)
        self.sources.note_growth(path)
        if file.resting and not was_failing:  # Most likely it was deleted.
            self.discovery.list_again(os.path.dirname(path))
            self.discovery.schedule([path])
        elif file.failing_since is None and now - self._active.get(path, -inf) > _RENEW_SECONDS:
            self.discovery.keep_active(os.path.dirname(path), now)
            self._active[path] = now

    def read(self, now: float, budget: float, settle_all: bool) -> None:
        self._unsettled = {source for source in self._unsettled if source.files}
        self.unread.update(c for c in self._unsettled if settle_all or c.settle_time() <= now)
        self.unread = {source for source in self.unread if source.key not in self._unwanted}
        began, settle_until = time.monotonic(), inf if settle_all else now
        for source in [one for one in self.unread if _is_urgent(one)]:
            self._read(source, now, inf, settle_until)
        deadline = _deadline_for_the_rest(budget, began)
        for source in sorted(self.unread, key=_urgency):
            self._read(source, now, deadline, settle_until)
            if time.monotonic() > deadline:
                break

    def _read(self, source: Source, now: float, deadline: float, settle_until: float) -> None:
        before = source.bytes_read
        while (has_more := source.read_more(now, settle_until)) and time.monotonic() < deadline:
            pass
        self.bytes_read[source.found.root.path] += source.bytes_read - before
        if not has_more:
            self.unread.remove(source)
            self._changed.add(source.key)
            if source.settle_time() < inf:
                self._unsettled.add(source)
            else:
                self._unsettled.discard(source)


def _deadline_for_the_rest(budget: float, began: float) -> float:
    """Live files go first. On a busy machine they would leave no time for anything else."""
    now = time.monotonic()
    return now + max(budget, now - began)


def _is_urgent(source: Source) -> bool:
    return source.was_caught_up and source.backlog < CHUNK_BYTES


def _urgency(source: Source) -> tuple[bool, bool, float]:
    return source.backlog > 2 * CHUNK_BYTES, not source.was_caught_up, -source.modified
