"""Every call that touches a watched path, so that one that never returns can be left behind."""

import errno
import os
import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

from training_exporter.core.paths import is_within, lineage

_T = TypeVar("_T")
_REMOTE_TYPES = ("nfs", "lustre", "cifs", "smb", "ceph", "gpfs", "beegfs", "weka", "fuse", "9p")
_MAX_STUCK_THREADS = 8
_MAX_PATIENCE = 600.0


class Abandoned(BaseException):
    """Unwinds a thread whose call came back after another thread had taken over its work."""


class Disk:
    """One thread at a time makes calls. Another may give up on the call in progress."""

    def __init__(self, patience: float = 5.0, proc: Path = Path("/proc")) -> None:
        self._patience = patience
        self._proc = proc
        self._lock = threading.Lock()
        self._current: tuple[str, float] | None = None
        self._stuck: dict[tuple[str, float], str] = {}
        self._slow: dict[str, float] = {}  # Paths that did answer in the end get more time.
        self.unresponsive: tuple[str, ...] = ()
        # Paths in /proc that lead to the deleted files which jobs still write.
        self.deleted_files: Callable[[], Collection[str]] = tuple

    def call(self, path: str, operation: Callable[[str], _T]) -> _T:
        """`operation` must change nothing of ours: it may finish at any later time."""
        if self.unresponsive and self.is_unresponsive(path):
            raise OSError(errno.ETIMEDOUT, "the file system does not answer")
        call = self._current = (path, time.monotonic())
        try:
            return operation(path)
        finally:
            with self._lock:
                if self._current is not call:
                    del self._stuck[call]
                    self._slow[path] = min(2 * (time.monotonic() - call[1]), _MAX_PATIENCE)
                    self.unresponsive = tuple(self._stuck.values())
                    raise Abandoned
                self._current = None

    def is_unresponsive(self, path: str) -> bool:
        return any(is_within(path, place) for place in self.unresponsive)

    def abandon_stuck_call(self) -> bool:
        """If true, the calling thread is lost and its path is avoided until the call returns."""
        call = self._current
        if call is None or len(self._stuck) >= _MAX_STUCK_THREADS:
            return False
        path, began = call
        if time.monotonic() - began < max(self._patience, self._slow.get(path, 0)):
            return False
        place = Mounts(self._proc).remote_mount_of(path) or path
        with self._lock:
            if self._current is not call:
                return False
            self._current = None
            self._stuck[call] = place
            self.unresponsive = tuple(self._stuck.values())
        return True


class Mounts:
    """The mount table as it is now. Reading it touches none of the file systems."""

    def __init__(self, proc: Path = Path("/proc")) -> None:
        try:
            lines = (proc / "self/mounts").read_bytes().splitlines()
        except OSError:
            lines = []
        rows = (os.fsdecode(line).split(" ") for line in lines)
        self._types = {row[1].replace("\\040", " "): row[2] for row in rows if len(row) > 2}

    def remote_mount_of(self, path: str) -> str | None:
        mount = next((folder for folder in lineage(path) if folder in self._types), "/")
        return mount if mount != "/" and self._types[mount].startswith(_REMOTE_TYPES) else None
