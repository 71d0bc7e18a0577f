"""A cached picture of every process, of which each look refreshes only a small part."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from training_exporter.machine.processes.roles import ProcessRole, is_python, names_a_rank, role_of
from training_exporter.machine.procfs import TICKS_PER_SECOND, ProcFs, Stat

# A young process is still redirecting, opening files and replacing its program, so its open files
# are read again whenever its age has doubled. After that, once in so many looks.
_YOUNG_TICKS = 60 * TICKS_PER_SECOND
_LOOKS_FOR_PYTHON = 12
_LOOKS_FOR_OTHERS = 120


@dataclass(eq=False, slots=True)
class Process:
    pid: int
    inode: int
    stat: Stat
    pid_in_container: int | None
    role: ProcessRole | None = None
    names_a_rank: bool = False  # In its arguments. Known with the role.
    has_framework: bool = False
    maps_read_at: int | None = None  # The turn.
    is_in_group: bool = False
    threads_read_at: int | None = None
    open_files: dict[int, str] = field(default_factory=dict)
    for_writing: dict[int, bool] = field(default_factory=dict)
    read_at: int = 0  # The look in which `stat` was read.
    scanned_at: int = 0  # The look in which `open_files` was read.


def is_file(target: str) -> bool:
    """Whether a descriptor's target can be a log that still has a name."""
    if target.startswith(("/dev/", "/proc/", "/sys/")):
        return target.startswith("/dev/shm/") and not target.endswith(" (deleted)")
    return target.startswith("/") and not target.endswith(" (deleted)")


class ProcessCache:
    def __init__(self, procfs: ProcFs) -> None:
        self.procfs = procfs
        self.look = 0
        self.turn = 0  # Counts the looks that also revisit older processes.
        self.processes: dict[int, Process] = {}
        self.in_containers: dict[int, set[Process]] = defaultdict(set)  # By their pid there.
        self._children: dict[int, set[Process]] = defaultdict(set)
        self._openers: dict[str, set[Process]] = defaultdict(set)
        self._pythons: set[Process] = set()
        self._due_by_age: dict[Process, int] = {}  # To a time in ticks since boot.
        self._now = 0
        self._own_pid = procfs.own_pid()

    def update(self, *, expect_new_files: bool = False, only_young: bool = False) -> None:
        self.look += 1
        self.turn += not only_young
        listing = self.procfs.listing()
        gone = [self.processes[pid] for pid in self.processes.keys() - listing.keys()]
        for process in gone:
            self._forget(process)
        self._now = self.procfs.uptime_ticks()
        for pid, inode in listing.items():
            known = self.processes.get(pid)
            if known is None or (known.inode != inode and not self.is_alive(known)):
                self._add(pid, inode)
            else:
                known.inode = inode
        for process in self._due(expect_new_files, only_young):
            self._scan(process)
        for process in gone:
            for orphan in self.children(process):
                self.is_alive(orphan)

    def is_alive(self, process: Process) -> bool:
        """Reads the process afresh, once a look. One that cannot be read is taken to live."""
        if process.read_at != self.look:
            process.read_at = self.look
            with suppress(OSError):
                self._reread(process)
        return self.processes.get(process.pid) is process and not process.stat.dead

    def _scan(self, process: Process) -> None:
        if process.scanned_at == self.look or not self.is_alive(process) or process.stat.kernel:
            return
        process.scanned_at = self.look
        found = {
            number: target
            for number, target in self.procfs.descriptors(process.pid).items()
            if is_file(target) or (number <= 2 and target.startswith("pipe:"))
        }
        self._set_open_files(process, found)
        self._plan_next_scan(process)
        if is_python(process.stat) and not process.stat.forked:
            self._pythons.add(process)

    def role(self, process: Process) -> ProcessRole:
        if process.role is not None:
            return process.role
        if process.pid == self._own_pid:
            return ProcessRole.OUTSIDER
        if self.could_block(process):
            return role_of(process.stat, [""])
        arguments = self.procfs.arguments(process.pid)
        role = role_of(process.stat, arguments)
        if arguments[0]:  # They are empty for a moment while a program is being replaced.
            process.role, process.names_a_rank = role, names_a_rank(arguments)
        return role

    def could_block(self, process: Process) -> bool:
        """Reading the arguments or environment of a process stuck in a driver can hang."""
        return process.stat.state == "D" and self.is_alive(process) and process.stat.state == "D"

    def parent(self, process: Process) -> Process | None:
        parent = self.processes.get(process.stat.parent)
        return parent if parent and parent.stat.started <= process.stat.started else None

    def ancestors(self, process: Process) -> Iterator[Process]:
        seen = {process}
        while (parent := self.parent(process)) and parent not in seen:
            seen.add(parent)
            yield (process := parent)

    def children(self, process: Process) -> list[Process]:
        return list(self._children.get(process.pid, ()))

    def with_descendants(self, processes: Iterable[Process]) -> list[Process]:
        pending, found = list(processes), dict[Process, None]()
        for process in pending:
            if process not in found:
                found[process] = None
                pending += self.children(process)
        return list(found)

    def is_young(self, process: Process) -> bool:
        return self._now - process.stat.started < _YOUNG_TICKS

    def pythons(self) -> list[Process]:
        """Those that were not forked."""
        return list(self._pythons)

    def open_files(self) -> list[str]:
        return list(self._openers)

    def openers(self, target: str) -> list[Process]:
        return list(self._openers.get(target, ()))

    def written_files(self, process: Process, among: Container[str] | None = None) -> set[str]:
        return {
            target
            for number, target in process.open_files.items()
            if (among is None or target in among) and self._writes(process, number)
        }

    def _writes(self, process: Process, number: int) -> bool:
        if number not in process.for_writing:
            process.for_writing[number] = self.procfs.is_for_writing(process.pid, number)
        return process.for_writing[number]

    def _plan_next_scan(self, process: Process) -> None:
        if self.is_young(process) and process.role is not ProcessRole.WORKER:
            self._due_by_age[process] = 2 * self._now - process.stat.started
        else:
            self._due_by_age.pop(process, None)

    def _due(self, expect_new_files: bool, only_young: bool) -> list[Process]:
        due = [process for process, when in self._due_by_age.items() if when <= self._now]
        if only_young:
            return due
        due += self._slice(self.processes.values(), _LOOKS_FOR_OTHERS)
        if expect_new_files:
            return [*due, *self._pythons, *self._due_by_age]
        return due + self._slice(self._pythons, _LOOKS_FOR_PYTHON)

    def _slice(self, processes: Iterable[Process], period: int) -> list[Process]:
        turn = self.turn % period
        return [process for process in processes if process.pid % period == turn]

    def _add(self, pid: int, inode: int) -> None:
        try:
            stat = self.procfs.stat(pid)
        except OSError:
            return
        if stat is None:
            return
        if replaced := self.processes.get(pid):
            self._forget(replaced)
        inner_pid = None if stat.kernel else self.procfs.pid_in_container(pid)
        process = self.processes[pid] = Process(pid, inode, stat, inner_pid, read_at=self.look)
        self._children[stat.parent].add(process)
        if inner_pid is not None:
            self.in_containers[inner_pid].add(process)
        self._scan(process)

    def _reread(self, process: Process) -> None:
        old, new = process.stat, self.procfs.stat(process.pid)
        if new is None or new.started != old.started:
            self._forget(process)
            return
        if new.parent != old.parent:
            _discard(self._children, old.parent, process)
            self._children[new.parent].add(process)
        if (new.name, new.forked) != (old.name, old.forked):
            process.role, process.has_framework = None, False
            self._due_by_age[process] = 0
        process.stat = new

    def _forget(self, process: Process) -> None:
        if self.processes.get(process.pid) is process:
            del self.processes[process.pid]
        _discard(self._children, process.stat.parent, process)
        _discard(self.in_containers, process.pid_in_container, process)
        self._set_open_files(process, {})
        self._pythons.discard(process)
        self._due_by_age.pop(process, None)

    def _set_open_files(self, process: Process, found: dict[int, str]) -> None:
        process.for_writing = {}
        if found == process.open_files:
            return
        for target in process.open_files.values():
            _discard(self._openers, target, process)
        for target in found.values():
            self._openers[target].add(process)
        process.open_files = found


def _discard(index: dict[Any, set[Process]], key: object, process: Process) -> None:
    if key in index:
        index[key].discard(process)
        if not index[key]:
            del index[key]
