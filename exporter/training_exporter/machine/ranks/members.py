"""Which processes are ranks, of which job, and with which numbers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from training_exporter.machine.processes.candidates import GROUP_THREADS
from training_exporter.machine.processes.roles import ProcessRole, is_python, role_of
from training_exporter.machine.procfs import ProcFs, Stat
from training_exporter.machine.ranks.errand import in_background, result_within

# Each launcher's names for the rank and the world size. The innermost launcher comes first.
_NUMBERINGS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("RANK_ID", "RANK_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_NUMBERS = {name for pair in _NUMBERINGS for name in pair}
_NUMBERS |= {"LOCAL_RANK", "LOCAL_WORLD_SIZE", "NODE_RANK", "MASTER_PORT", "SLURM_STEP_ID"}
_VARIABLE = re.compile(rb"\0([A-Z_]+)=(\d{1,9})(?=\0)")
_LOOPBACK = re.compile(r"localhost|127\.|::1$|0\.0\.0\.0|$")
_PATIENCE_SECONDS = 0.3
_MOST_LOCAL_RANKS = 1024


@dataclass(frozen=True)
class Member:
    pid: int
    started: int
    rank: int | None
    workers: tuple[int, ...] = ()  # Its Python descendants, such as those of its data loader.


@dataclass(frozen=True)
class LocalJob:
    """The part of a job that is on this machine."""

    members: Sequence[Member]
    world_size: int
    key: str = ""  # The same on all its nodes. Empty if no launcher numbered the ranks.
    job_id: str = ""
    gone: Sequence[int] = ()  # Ranks that their launcher started here, and that are no more.

    @property
    def is_whole(self) -> bool:
        return len(self.members) + len(self.gone) >= self.world_size

    @property
    def pids(self) -> frozenset[int]:
        return frozenset(member.pid for member in self.members)

    @property
    def tree(self) -> frozenset[int]:
        return self.pids.union(*(member.workers for member in self.members))


class _Identity(NamedTuple):
    role: ProcessRole
    numbers: Mapping[str, int] = {}
    master: str = ""
    job_id: str = ""
    is_spawned: bool = False

    @property
    def numbering(self) -> tuple[int, int] | None:
        pairs = ((self.numbers.get(rank), self.numbers.get(size)) for rank, size in _NUMBERINGS)
        return next(((r, size) for r, size in pairs if r is not None and size and r < size), None)

    @property
    def is_started_by_a_rank(self) -> bool:
        """Lightning's first rank starts the node's others, and gives them only a local number."""
        has_local_number = self.numbers.get("LOCAL_RANK") and "WORLD_SIZE" in self.numbers
        return bool(has_local_number) and "RANK" not in self.numbers


class _Process(NamedTuple):
    pid: int
    stat: Stat
    identity: _Identity


class Roll:
    """Reads each process's arguments and environment once. Only numbers and the master are kept."""

    def __init__(self, procfs: ProcFs, host: str) -> None:
        self._procfs = procfs
        self._host = host
        self._identities: dict[tuple[int, int, str, bool], Future[_Identity]] = {}

    def jobs(self, pids: Collection[int]) -> list[LocalJob]:
        """The jobs among these processes, the largest first."""
        stats = {}
        for pid in pids:
            with suppress(OSError):
                if stat := self._procfs.stat(pid):
                    stats[pid] = stat
        return self.jobs_among(stats)

    def jobs_among(self, stats: Mapping[int, Stat]) -> list[LocalJob]:
        tree = _Tree(self._identified(stats))
        numbered: dict[str, list[tuple[_Process, Member]]] = defaultdict(list)
        unnumbered: dict[int, list[Member]] = defaultdict(list)
        jobs = []
        for process in tree.eldest_trainers():
            if family := self._started_by(process, tree):
                jobs.append(family)
            elif (numbering := process.identity.numbering) and numbering[1] > 1:
                key = self._key(process.identity, numbering[1])
                numbered[key].append((process, tree.member(process, numbering[0])))
            else:
                unnumbered[tree.launcher_of(process)].append(tree.member(process, None))
        jobs += [job for key, found in numbered.items() if (job := _numbered_job(key, found))]
        jobs += [LocalJob(members, len(members)) for members in unnumbered.values()]
        return sorted(jobs, key=lambda job: (-job.world_size, job.members[0].started))

    def _started_by(self, parent: _Process, tree: "_Tree") -> LocalJob | None:
        children = tree.children[parent.pid]
        others = [
            child
            for child in children
            if child.identity.is_started_by_a_rank and child.identity.role is ProcessRole.TRAINER
        ]
        if others and not parent.identity.is_started_by_a_rank:
            identity = others[0].identity
            local = [child.identity.numbers["LOCAL_RANK"] for child in others]
            first = identity.numbers.get("NODE_RANK", 0) * (max(local) + 1)
            members = [tree.member(parent, first, without=others)]
            members += [tree.member(one, first + n) for one, n in zip(others, local, strict=True)]
            size = identity.numbers["WORLD_SIZE"]
            return LocalJob(members, size, self._key(identity, size), identity.job_id)
        # torch.multiprocessing.spawn. A loader's workers may be spawned too, but join no group.
        spawned = [
            child
            for child in children
            if child.identity.is_spawned and self._procfs.has_thread(child.pid, GROUP_THREADS)
        ]
        if len(spawned) < 2 or self._procfs.has_thread(parent.pid, GROUP_THREADS):
            return None
        # They were started in order, and rank 0 is known by the store that it serves.
        has_rank_0 = self._procfs.has_thread(spawned[0].pid, (b"pt_tcpstore",))
        members = [tree.member(one, n if has_rank_0 else None) for n, one in enumerate(spawned)]
        return LocalJob(members, len(members))

    def _key(self, identity: _Identity, world_size: int) -> str:
        # One allocation can hold several jobs, so the scheduler's id is not enough.
        port = identity.numbers.get("MASTER_PORT", identity.numbers.get("SLURM_STEP_ID", ""))
        is_local = identity.numbers.get("LOCAL_WORLD_SIZE") == world_size
        if is_local or (not identity.job_id and _LOOPBACK.match(identity.master)):
            return f"{self._host}:{port}/{world_size}"
        return f"{identity.job_id or identity.master}:{port}/{world_size}"

    def _identified(self, stats: Mapping[int, Stat]) -> list[_Process]:
        known, self._identities = self._identities, {}
        processes = []
        for pid, stat in stats.items():
            if not stat.dead:
                key = (pid, stat.started, stat.name, stat.forked)
                future = self._identities[key] = known.get(key) or self._begin_to_identify(
                    pid, stat
                )
                identity = result_within(future, 0 if key in known else _PATIENCE_SECONDS)
                processes.append(_Process(pid, stat, identity or _Identity(role_of(stat, [""]))))
        return processes

    def _begin_to_identify(self, pid: int, stat: Stat) -> Future[_Identity]:
        if stat.state == "D":
            return in_background(lambda: self._identify(pid, stat))
        future: Future[_Identity] = Future()
        future.set_result(self._identify(pid, stat))
        return future

    def _identify(self, pid: int, stat: Stat) -> _Identity:
        arguments = self._procfs.arguments(pid)
        role = role_of(stat, arguments)
        if role is not ProcessRole.TRAINER:
            return _Identity(role, is_spawned="--multiprocessing-fork" in arguments)
        found = _VARIABLE.findall(b"\0" + self._procfs.contents(f"{pid}/environ") + b"\0")
        numbers = {name.decode(): int(value) for name, value in found if name.decode() in _NUMBERS}
        if not numbers:
            return _Identity(role)
        master = self._procfs.variable(pid, "MASTER_ADDR")
        return _Identity(role, numbers, master, self._procfs.job_id(pid))


class _Tree:
    def __init__(self, processes: Sequence[_Process]) -> None:
        self._by_pid = {process.pid: process for process in processes}
        self.children: dict[int, list[_Process]] = defaultdict(list)
        for process in sorted(processes, key=lambda one: (one.stat.started, one.pid)):
            self.children[process.stat.parent].append(process)

    def eldest_trainers(self) -> Iterator[_Process]:
        pending = [one for one in self._by_pid.values() if one.stat.parent not in self._by_pid]
        for process in pending:
            if process.identity.role is ProcessRole.TRAINER and not self._only_launches(process):
                yield process
            else:
                pending += self.children[process.pid]

    def _only_launches(self, process: _Process) -> bool:
        """Whether there are ranks below it that have numbers of their own."""
        own = process.identity.numbering
        return any(
            one.identity.role is ProcessRole.LAUNCHER or one.identity.numbering not in (None, own)
            for one in self._descendants(process)
        )

    def launcher_of(self, process: _Process) -> int:
        """Its own pid if it has none."""
        parent = self._by_pid.get(process.stat.parent)
        is_launched = parent and parent.identity.role is ProcessRole.LAUNCHER
        return process.stat.parent if is_launched else process.pid

    def member(
        self, process: _Process, rank: int | None, without: Sequence[_Process] = ()
    ) -> Member:
        others = {one.pid for top in without for one in (top, *self._descendants(top))}
        below = (one for one in self._descendants(process) if one.pid not in others)
        workers = tuple(one.pid for one in below if is_python(one.stat))
        return Member(process.pid, process.stat.started, rank, workers)

    def _descendants(self, process: _Process) -> list[_Process]:
        found = list(self.children[process.pid])
        for one in found:
            found += self.children[one.pid]
        return found


def _numbered_job(key: str, found: Sequence[tuple[_Process, Member]]) -> LocalJob | None:
    members = sorted((member for _, member in found), key=lambda member: member.rank or 0)
    ranks, identity = {member.rank for member in members}, found[0][0].identity
    if len(ranks) < len(members) or identity.numbering is None:
        return None  # Two jobs that cannot be told apart.
    (rank, size), numbers = identity.numbering, identity.numbers
    job = LocalJob(members, size, key, identity.job_id)
    if {"RANK", "LOCAL_RANK"} <= numbers.keys():
        first = rank - numbers["LOCAL_RANK"]
        started = range(first, first + min(numbers.get("LOCAL_WORLD_SIZE", 0), _MOST_LOCAL_RANKS))
        return replace(job, gone=[one for one in started if one not in ranks])
    return job
