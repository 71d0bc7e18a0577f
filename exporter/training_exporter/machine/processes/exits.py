"""Learns how processes ended that are not our children.

From Linux 6.15, a pidfd that was opened while a process lived gives its exit status to anyone. On
any kernel a zombie shows its status, and a control group counts its out-of-memory kills.
"""

import fcntl
import os
import re
import select
import signal
import struct
import weakref
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from training_exporter.core.processes import Exit, ProcessId
from training_exporter.core.vocabulary import Cause
from training_exporter.machine.host_memory import out_of_memory_kills
from training_exporter.machine.procfs import ProcFs

_PIDFD_INFO = struct.Struct("=Q52xi")  # The mask, ids that we do not need, and the wait status.
_PIDFD_GET_INFO = 0xC000FF0B | _PIDFD_INFO.size << 16
_PIDFD_INFO_EXIT = 1 << 3
_MOST_DESCRIPTORS = 512  # Half of the usual limit on open files.
_AFTERMATH = (-signal.SIGTERM, -signal.SIGINT)  # How launchers stop the other ranks.


class _Watch:
    def __init__(self, pidfd: int | None, cgroups: str) -> None:
        self.pidfd = pidfd
        self.cgroups = cgroups
        self.kills: dict[Path, int] = {}  # When it was last seen alive.
        self.exit: Exit | None = None
        self.place = 0  # In the order of deaths, from 1.
        if pidfd is not None:
            weakref.finalize(self, os.close, pidfd)


class Exits:
    def __init__(self, procfs: ProcFs, sys: Path) -> None:
        self._procfs = procfs
        self._sys = sys
        self._watches: dict[ProcessId, _Watch] = {}
        self._kills: dict[str, dict[Path, int]] = {}
        self._places = count(1)

    @cached_property
    def _deaths(self) -> "select.epoll":
        """Names descriptors in the order they became ready. Reading files must not need it."""
        return select.epoll()

    def keep_only(self, processes: Collection[ProcessId]) -> None:
        """Begins a look."""
        self._watches = {one: watch for one, watch in self._watches.items() if one in processes}
        self._kills = {}

    def note_alive(self, process: ProcessId) -> None:
        if (watch := self._watches.get(process)) is None:
            cgroups = os.fsdecode(self._procfs.contents(f"{process.pid}/cgroup"))
            watch = self._watches[process] = _Watch(self._open_pidfd(process), cgroups)
        watch.kills = self._kills_in(watch.cgroups)

    def of(self, dead: Iterable[ProcessId]) -> Exit:
        """The exit that says most about why a job's processes ended."""
        exits = [self._exit(one, watch) for one in dead if (watch := self._watches.get(one))]
        return max(exits, key=_weight, default=Exit())

    def in_order(self, dead: Iterable[ProcessId]) -> list[ProcessId]:
        """Even of those that died between two looks. Without a pidfd, one is left out."""
        by_pidfd = {watch.pidfd: watch for watch in self._watches.values()}
        for pidfd, _ in self._deaths.poll(0) if by_pidfd else ():
            if pidfd in by_pidfd:
                by_pidfd[pidfd].place = next(self._places)
        places = {one: watch.place for one in dead if (watch := self._watches.get(one))}
        return sorted(filter(places.get, places), key=places.__getitem__)

    def _exit(self, process: ProcessId, watch: _Watch) -> Exit:
        if watch.exit is None:
            status = self._status(process, watch.pidfd)
            now = self._kills_in(watch.cgroups)
            # A job's own group may be gone by now, but those above it count its kills too.
            nearest = next((group for group in watch.kills if group in now), None)
            was_killed = nearest is not None and now[nearest] > watch.kills[nearest]
            is_victim = was_killed and status in (None, -signal.SIGKILL)
            watch.exit = Exit(status, Cause.HOST_OUT_OF_MEMORY if is_victim else None)
        return watch.exit

    def _status(self, process: ProcessId, pidfd: int | None) -> int | None:
        # In this order, because the pidfd answers only once the zombie has been reaped.
        status = self._procfs.zombie_status(process.pid, process.started)
        if status is None and pidfd is not None:
            with suppress(OSError):
                answer = fcntl.ioctl(pidfd, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
                mask, found = _PIDFD_INFO.unpack(answer)
                status = found if mask & _PIDFD_INFO_EXIT else None
        return None if status is None else -(status & 0x7F) or status >> 8 & 0xFF

    def _open_pidfd(self, process: ProcessId) -> int | None:
        if len(self._watches) >= _MOST_DESCRIPTORS:
            return None
        try:
            pidfd = os.pidfd_open(process.pid)
        except (OSError, AttributeError):
            return None
        # The /proc that we read may number processes differently, and a pid may have been reused.
        with suppress(OSError):
            about = re.search(rb"\nPid:\s+(\d+)", self._procfs.contents(f"self/fdinfo/{pidfd}"))
            stat = self._procfs.stat(process.pid)
            if about and int(about[1]) == process.pid and stat and stat.started == process.started:
                self._deaths.register(pidfd, select.EPOLLIN | select.EPOLLONESHOT)
                return pidfd
        os.close(pidfd)
        return None

    def _kills_in(self, cgroups: str) -> dict[Path, int]:
        if cgroups not in self._kills:
            self._kills[cgroups] = out_of_memory_kills(cgroups, self._sys)
        return self._kills[cgroups]


def _weight(exit_: Exit) -> tuple[bool, ...]:
    """An unknown status outweighs a harmless one, since it may be that of the rank that failed."""
    failed = exit_.status not in (None, 0, *_AFTERMATH)
    was_killed = exit_.status == -signal.SIGKILL
    return exit_.cause is not None, was_killed, failed, exit_.status is None, bool(exit_.status)
