"""Finds the processes of runs, and tells whether they still live."""

import socket
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from training_exporter.core.processes import Exit, Job, JobClues, Place, ProcessId, Writer
from training_exporter.machine.processes.cache import Process, ProcessCache
from training_exporter.machine.processes.candidates import has_framework, is_candidate, is_in_group
from training_exporter.machine.processes.exits import Exits
from training_exporter.machine.processes.identity import Identities, machine_name
from training_exporter.machine.processes.launch import Launch
from training_exporter.machine.processes.output import (
    OpenOutputs,
    console_files,
    processes_writing,
)
from training_exporter.machine.processes.presumed import Guess, PresumedWriters
from training_exporter.machine.processes.printers import Printer, describe_printers, find_printers
from training_exporter.machine.processes.roles import ProcessRole
from training_exporter.machine.processes.tree import job_tree, launcher_of, training_processes
from training_exporter.machine.procfs import ProcFs, Stat
from training_exporter.machine.users import UserNames

_TURNS_BETWEEN_MEMORY_READINGS = 6
_TRAINING_ROLES = (ProcessRole.TRAINER, ProcessRole.WORKER)
_TURNS_TO_WIND_DOWN = 12  # torchrun gives the other ranks 30 s to stop.


@dataclass
class _EarlierLooks:
    """What earlier looks taught us about one run."""

    launch: Launch
    files: frozenset[str] = frozenset()
    # Seen beside the training processes, so not their successors when those die.
    bystanders: set[Process] = field(default_factory=set)
    guess: Guess | None = None
    presumed: set[Process] = field(default_factory=set)
    replaced: Exit | None = None  # Of the launch before.
    is_new: bool = True

    def presume(self, place: Place | None, writers: PresumedWriters) -> None:
        """Without a place, the guess is dropped."""
        if place is None:
            self.guess, self.presumed = None, set()
            return
        self.guess = writers.guess(place, self.guess)
        self.presumed = self.guess.processes if self.guess.has_held(place) else set()


class ProcessTable:
    """Not for use by two threads at once."""

    def __init__(self, proc: Path = Path("/proc"), host: str | None = None) -> None:
        host = host or socket.gethostname()
        self._procfs = ProcFs(proc)
        self._cache = ProcessCache(self._procfs)
        machine = machine_name(host, proc.parent / "etc" / "machine-id")
        self._identities = Identities(self._cache, host, machine)
        self._exits = Exits(self._procfs, proc.parent / "sys")
        self._users = UserNames()
        self.outputs = OpenOutputs(self._cache)
        self._earlier: dict[str, _EarlierLooks] = {}
        self._kept: dict[ProcessId, int] = {}  # To the turn in which each was last asked for.

    def candidates(
        self, roots: tuple[str, ...], skipped: Container[str], on_cards: Container[int]
    ) -> dict[str, list[ProcessId]]:
        """By the real path of their output. It is cheap enough to ask every second."""
        try:
            self._cache.update(only_young=True)
        except OSError:
            return {}
        found = defaultdict(list)
        is_wanted = partial(is_candidate, self._cache, on_cards=on_cards)
        for file, process in find_printers(self._cache, roots, skipped, is_wanted):
            found[file].append(self._keep_exit(process))  # It may die before its run is looked at.
        return found

    def printers(self, roots: tuple[str, ...], copies: Mapping[str, Writer]) -> list[Printer]:
        """As last read. `copies` has the command whose output `run` keeps in each file."""
        commands = {file: self._identities.match(writer) for file, writer in copies.items()}
        return describe_printers(self._cache, self._identities, roots, commands)

    def keep_exits(self, pids: Iterable[int]) -> dict[int, ProcessId]:
        """For a minute, `statuses` will know how these ended."""
        found = filter(None, map(self._cache.processes.get, pids))
        return {one.pid: self._keep_exit(one) for one in found if self._cache.is_alive(one)}

    def statuses(self, processes: Iterable[ProcessId]) -> dict[ProcessId, int | None]:
        """Of those that have gone."""
        gone = filter(self._identities.has_gone, processes)
        return {one: self._exits.of([one]).status for one in gone}

    def _keep_exit(self, process: Process) -> ProcessId:
        identity = self._identities.of(process)
        self._kept[identity] = self._cache.turn
        self._exits.note_alive(identity)
        return identity

    def look(self, clues: Mapping[str, JobClues]) -> dict[str, Job]:
        self._earlier = {
            key: self._earlier.get(key) or _EarlierLooks(self._new_launch()) for key in clues
        }
        has_new_files = any(clues[key].files - self._earlier[key].files for key in clues)
        try:
            self._cache.update(expect_new_files=has_new_files)
        except OSError:
            return dict.fromkeys(clues, Job())
        self._forget_old_exits()
        self.outputs.note(file for run in clues.values() for file in run.files)
        writers = self._identities.find_writers({w for run in clues.values() for w in run.writers})
        named = (w for run in clues.values() if not run.is_other_rank for w in run.writers)
        everyone = set(filter(None, map(writers.get, named)))
        presumed = PresumedWriters(self._cache, self._identities)
        return {
            key: self._job(
                run,
                self._earlier[key],
                {writers[w] for w in run.writers if w in writers},
                everyone,
                presumed,
            )
            for key, run in clues.items()
        }

    @property
    def procfs(self) -> ProcFs:
        return self._procfs

    def python_trees(self) -> dict[int, Stat]:
        """Every Python process and all below it, as last read."""
        return {one.pid: one.stat for one in self._cache.with_descendants(self._cache.pythons())}

    def _forget_old_exits(self) -> None:
        oldest = self._cache.turn - _TURNS_TO_WIND_DOWN
        self._kept = {one: turn for one, turn in self._kept.items() if turn > oldest}
        watched = (earlier.launch.watched for earlier in self._earlier.values())
        self._exits.keep_only(set(self._kept).union(*watched))

    def _job(
        self,
        clues: JobClues,
        earlier: _EarlierLooks,
        writers: set[Process],
        all_writers: set[Process],
        presumed: PresumedWriters,
    ) -> Job:
        if (members := earlier.launch.members) and clues.known and members.isdisjoint(clues.known):
            earlier.launch = self._new_launch()  # A candidate took over, and may be gone already.
        cache, launch = self._cache, earlier.launch
        known = self._alive(clues.known)
        if earlier.is_new and clues.restarter and not known:  # They failed while we were away.
            launch.parents, launch.restarts_left = {clues.restarter}, 1
        restarters = self._alive(launch.parents) if launch.restarts_left else set()
        file_writers = processes_writing(cache, clues.files)
        commands = set(filter(None, map(self._identities.match, clues.commands)))
        file_writers |= commands
        if writers or file_writers:
            earlier.presume(None, presumed)
        elif not clues.known:
            earlier.presume(clues.place, presumed)
        file_writers |= set(filter(cache.is_alive, earlier.presumed))
        tree = job_tree(cache, writers, file_writers | known | restarters, all_writers)
        if earlier.is_new and not known:
            earlier.bystanders = self._older_than_the_dead(clues, tree)
        if writers:
            anchors = writers | self._trainers_above(writers, known, tree)
        else:
            anchors = self._anchors_without_a_pid(clues, earlier, tree, known)
        earlier.files, earlier.is_new = clues.files, False
        earlier.bystanders = {p for p in earlier.bystanders if cache.processes.get(p.pid) is p}
        has_gone = not known and bool(clues.known)
        has_gone = has_gone and all(map(self._identities.has_gone, clues.known))
        if not anchors:
            pids = frozenset(process.pid for process in tree)
            job = self._describe_end(clues, launch, pids) if has_gone else Job(pids=pids)
            return replace(job, has_orphan=bool(self._lone_orphan(tree)))
        if launch.members.isdisjoint(map(self._identities.of, anchors)):
            earlier.replaced = launch.exit(clues.known)
            launch = earlier.launch = self._new_launch()
        launch.watch(anchors, file_writers)
        # A supervisor holds the log without being in the tree.
        holders = {process for file in clues.files for process in cache.openers(file)}
        earlier.bystanders |= {
            p for p in (tree | holders) - anchors if p.role is ProcessRole.TRAINER
        }
        earlier.bystanders -= anchors
        copies = clues.recorded_logs if commands else frozenset()
        job = self._describe(sorted(anchors, key=_age), tree, launch, copies)
        job = self._with_writers(job, writers or file_writers, anchors)
        exit_ = earlier.replaced if has_gone else None
        return replace(job, exit=exit_, is_presumed=bool(earlier.presumed))

    def _with_writers(self, job: Job, holders: set[Process], anchors: set[Process]) -> Job:
        cache = self._cache
        trainers = {one for one in holders if cache.role(one) in _TRAINING_ROLES}
        writers = {one for one in trainers if launcher_of(cache, one) not in trainers}
        if holders and not writers:  # They only pass the output on, as `run` and srun do.
            writers = anchors
        launchers = filter(None, (launcher_of(cache, one) for one in writers or anchors))
        launcher = min(launchers, key=_age, default=None)
        return replace(
            job,
            launcher=self._identities.of(launcher) if launcher else None,
            writers=frozenset(one.pid for one in writers),
            has_only_launcher=all(cache.role(one) is ProcessRole.LAUNCHER for one in anchors),
            is_in_group=bool(launcher) and any(is_in_group(cache, one) for one in writers),
        )

    def _new_launch(self) -> Launch:
        return Launch(self._cache, self._identities, self._exits)

    def _alive(self, identities: Iterable[ProcessId]) -> set[Process]:
        return set(filter(None, map(self._identities.find, identities)))

    def _describe_end(self, clues: JobClues, launch: Launch, pids: frozenset[int]) -> Job:
        exit_, turn = launch.exit(clues.known), self._cache.turn
        job = Job(alive=False, pids=pids, job_id=launch.job_id or "", restarts=launch.restarts)
        if exit_.status != 0 and self._alive(launch.members | launch.parents):
            # Its launcher will yet report the failure, or start the ranks again.
            launch.winding_down_since = launch.winding_down_since or turn
            may_restart = bool(launch.restarts_left)
            if may_restart or turn - launch.winding_down_since < _TURNS_TO_WIND_DOWN:
                return replace(job, alive=True, anchors=clues.known, may_restart=may_restart)
        if launch.restarts_left:  # Launches may have come and gone between two looks.
            final = launch.exit_of_parents()
            if final.status == 0 and exit_.status:
                return replace(job, exit=final, restarts=launch.restarts + 1)
        return replace(job, exit=exit_)

    def _trainers_above(
        self, writers: set[Process], known: set[Process], tree: set[Process]
    ) -> set[Process]:
        """A trainer stays an anchor when a helper that it started writes an event file."""
        above = {parent for writer in writers for parent in self._cache.ancestors(writer)} & known
        return above and above & training_processes(self._cache, tree)

    def _anchors_without_a_pid(
        self, clues: JobClues, earlier: _EarlierLooks, tree: set[Process], known: set[Process]
    ) -> set[Process]:
        cache = self._cache
        trainers = {
            process
            for process in training_processes(cache, tree)
            # One that was slower to load its framework joins those that are still there.
            if process not in earlier.bystanders or (known and has_framework(cache, process))
        }
        with_events = {
            process
            for process in trainers
            if any("tfevents" in file for file in cache.written_files(process, clues.files))
        }
        # A script may start a monitor in the background, which prints to the same log.
        with_framework = {process for process in trainers if has_framework(cache, process)}
        if anchors := with_events or with_framework or trainers or known:
            return anchors
        if clues.is_stepping and not clues.known and (daemon := self._lone_orphan(tree)):
            return daemon
        if clues.known or earlier.bystanders:
            return set()
        # The ranks are elsewhere or yet to start, or the whole job is one plain command.
        return {
            process
            for process in tree
            if cache.role(process) is ProcessRole.LAUNCHER
            or (cache.role(process) is ProcessRole.UTILITY and len(tree) == 1)
            if cache.is_alive(process)
        }

    def _lone_orphan(self, tree: set[Process]) -> set[Process]:
        """A trainer that has daemonised, or a worker that was left behind. Only steps can tell."""
        cache = self._cache
        orphans = {one for one in tree if one.stat.forked and cache.parent(one) not in tree}
        orphans = {one for one in orphans if cache.role(one) is ProcessRole.WORKER}
        return set(filter(cache.is_alive, orphans)) if len(orphans) == 1 else set()

    def _older_than_the_dead(self, clues: JobClues, tree: set[Process]) -> set[Process]:
        """After our own restart, age is all that tells a survivor from a new launch."""
        starts = [known.started for known in clues.known if self._identities.is_here(known)]
        return {process for process in tree if starts and process.stat.started <= max(starts)}

    def _describe(
        self, anchors: list[Process], tree: set[Process], launch: Launch, copies: frozenset[str]
    ) -> Job:
        cache, first = self._cache, anchors[0]
        if launch.job_id is None and not cache.could_block(first):
            launch.read_environment(first.pid)
        launchers = [process for process in tree if cache.role(process) is ProcessRole.LAUNCHER]
        return Job(
            alive=True,
            anchors=tuple(map(self._identities.of, anchors)),
            pids=frozenset(process.pid for process in tree),
            console_files=console_files(cache, [*anchors, *launchers]) | copies,
            started=self._identities.start_time(first),
            command=launch.command,
            task=launch.task,
            has_framework=has_framework(cache, first),
            awaits_cell=launch.is_notebook and self._procfs.waits_for_events(first.pid),
            restarts=launch.restarts,
            requeues=launch.requeues,
            may_restart=bool(launch.restarts_left),
            user=self._users.of(launch.user_id),
            job_id=launch.job_id or "",
            resident_memory_bytes=sum(map(self._resident_bytes, tree)),
        )

    def _resident_bytes(self, process: Process) -> int:
        """A forked worker shares its parent's pages, so it counts only for what it has beyond."""
        cache = self._cache
        is_due = (cache.turn + process.pid) % _TURNS_BETWEEN_MEMORY_READINGS == 0
        if is_due and not cache.is_alive(process):
            return 0
        parent = cache.parent(process) if process.stat.forked else None
        return max(0, process.stat.resident_bytes - (parent.stat.resident_bytes if parent else 0))


def _age(process: Process) -> tuple[int, int]:
    return process.stat.started, process.pid
