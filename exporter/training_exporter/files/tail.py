"""Follows one file by its offset. The file is open only while it is being read.

Replacement: the bytes at the start and just before the offset are compared at each read. If they
are the same, as after rsync, reading goes on; otherwise the caller must start again.
Rotation: if those bytes now lie beside the file under another name, renamed or copied, they are
followed there. The new file continues them once it has something in it.
Deletion: while its job holds it open, the file is followed through that job's descriptor. That goes
for a log that an editor has saved, too: the copy under its name counts only once it changes.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from training_exporter.files.disk import Disk

CHUNK_BYTES = 2 * 2**20
_FINGERPRINT_BYTES = 256
_MOST_COPIES = 32


class Replaced(Exception):
    """What was read so far is no longer what the file holds."""


class Version(NamedTuple):
    inode: int
    size: int
    modified: int


class _Read(NamedTuple):
    status: os.stat_result
    head: bytes
    data: bytes


class Tail:
    def __init__(
        self, path: str, disk: Disk, *, rewritten: bool = False, rotates: bool = False
    ) -> None:
        self.path = path
        self.offset = 0
        self.size = 0
        self.modified = 0.0
        self.owner: int | None = None
        self._location = path  # Of the bytes that we follow.
        self._has_successor = self._is_deleted = False
        self._disk = disk
        self._rewritten = rewritten
        self._rotates = rotates
        self._seen: Version | None = None  # At the last look.
        self._verified: Version | None = None  # At the last read.
        self._edited_copy: Version | None = None
        self._head = b""
        self._before_offset = b""

    @property
    def behind(self) -> bool:
        is_unread = self._verified is None or self._seen != self._verified
        return is_unread or self.offset < self.size or self._has_successor

    @property
    def identity(self) -> Version | None:
        """The same after the file has been renamed."""
        return self._seen

    def look(self) -> bool:
        """Whether the file changed since the last look."""
        before = self._seen
        if self._location != self.path:
            self._has_successor = self._is_taken()
        try:
            if self._is_deleted and self._location not in self._disk.deleted_files():
                raise FileNotFoundError  # The descriptor may be another file's by now.
            status = self._disk.call(self._location, os.stat)
        except FileNotFoundError:
            if self._edited_copy and self._edited_copy == self._disk.call(self.path, _version_at):
                self.size, self._seen = self.offset, self._verified
                return False
            if not self._relocate():
                raise
            return self.look()
        is_replaced = self._rotates and self._verified and status.st_ino != self._verified.inode
        if is_replaced and self._location == self.path and self._follow_descriptor():
            self._edited_copy = _version(status)
            return self.look()
        self._record(status)
        return self._seen != before or self._has_successor

    def rotated_name(self) -> str | None:
        """What the file is called now, if it was renamed."""
        with suppress(OSError):
            seen = self._seen
            self.look()
            self._seen = seen  # Or the next look would find no news.
            return os.path.basename(self._location) if self._location != self.path else None
        return None

    def ownership(self) -> tuple[os.stat_result, os.stat_result]:
        """Of the name itself, even if it is a link, and of its folder."""
        return self._disk.call(self.path, lambda p: (os.lstat(p), os.stat(os.path.dirname(p))))

    def rewind(self) -> None:
        self.offset, self._head, self._before_offset, self._verified = 0, b"", b"", None

    def read(self, limit: int = CHUNK_BYTES) -> bytes:
        overlap = len(self._before_offset)
        read = self._read(self._location, self.offset - overlap, overlap + limit)
        if not self._continues(read):
            if not self._relocate():
                self._record(read.status)
                raise Replaced
            self.look()
            return b""
        previous = self._verified
        self._record(read.status)
        if self._rewritten and self.offset and self._seen != previous:
            raise Replaced
        data = read.data[overlap:]
        self._verified = self._seen
        self.offset += len(data)
        # At the end of the data, whatever size the file system claims.
        self.size = self.offset if len(data) < limit else max(self.size, self.offset)
        self._head = read.head[: self.offset]
        self._before_offset = read.data[-_FINGERPRINT_BYTES:]
        if self._has_successor and len(data) < limit:
            self._leave_rotated_file()
        return data

    def _continues(self, read: _Read) -> bool:
        return read.head.startswith(self._head) and read.data.startswith(self._before_offset)

    def _relocate(self) -> bool:
        """Finds the bytes that we follow under another name, or else gives their old place up."""
        if self._verified and self._before_offset:
            search = partial(_rotated_copies, inode=self._verified.inode)
            if self._rotates and self._follow(self._disk.call(self.path, search)):
                return True
            if not self._is_taken() and self._follow_descriptor():
                return True
        was_rotated = self._location != self.path and self._disk.call(self.path, os.path.lexists)
        if was_rotated:
            self._leave_rotated_file()
        return was_rotated

    def _is_taken(self) -> bool:
        """Whether its name is another log's now. logrotate leaves an empty file there."""
        found = self._disk.call(self.path, _version_at)
        return found is not None and found.size > 0 and found != self._edited_copy

    def _follow_descriptor(self) -> bool:
        return self._follow(self._disk.deleted_files(), are_deleted=True)

    def _follow(self, paths: Iterable[str], are_deleted: bool = False) -> bool:
        overlap = len(self._before_offset)
        for path in paths:
            with suppress(OSError):
                read = self._read(path, self.offset - overlap, overlap)
                is_same_file = self._verified and read.status.st_ino == self._verified.inode
                if self._continues(read) and (is_same_file or not are_deleted):
                    self._location, self._is_deleted = path, are_deleted
                    return True
        return False

    def _leave_rotated_file(self) -> None:
        self._location, self._has_successor, self._is_deleted = self.path, False, False
        self._edited_copy = None
        self.rewind()

    def _read(self, path: str, start: int, length: int) -> _Read:
        return self._disk.call(path, partial(_read_range, start=start, length=length))

    def _record(self, status: os.stat_result) -> None:
        self._seen = _version(status)
        self.size, self.modified, self.owner = status.st_size, status.st_mtime, status.st_uid


def _read_range(path: str, start: int, length: int) -> _Read:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is not a regular file")
        length = min(length, max(status.st_size - start, 0))
        head = os.pread(descriptor, _FINGERPRINT_BYTES, 0)
        return _Read(status, head, os.pread(descriptor, length, start))
    finally:
        os.close(descriptor)


def _version(status: os.stat_result) -> Version:
    return Version(status.st_ino, status.st_size, status.st_mtime_ns)


def _version_at(path: str) -> Version | None:
    try:
        return _version(os.stat(path))
    except FileNotFoundError:
        return None


def _rotated_copies(path: str, inode: int) -> list[str]:
    folder, name = os.path.split(path)
    with os.scandir(folder) as entries:
        beside = [entry for entry in entries if entry.name != name]
    others = [entry for entry in beside if entry.is_file()]
    folders = [entry.path for entry in beside if entry.is_dir(follow_symlinks=False)]
    renamed = [entry.path for entry in others if entry.inode() == inode]
    copies = sorted(entry.path for entry in others if entry.name.startswith(name))
    moved = (os.path.join(old, f"{name}.1") for old in folders[:_MOST_COPIES])  # By `olddir`.
    return [*renamed, *copies[:_MOST_COPIES], *filter(os.path.isfile, moved)]
