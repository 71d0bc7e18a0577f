"""The processes that began together, and whose exit status speaks for them all."""

import os
import signal
import zlib
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

from training_exporter.core.processes import Exit, ProcessId
from training_exporter.machine.processes.cache import Process, ProcessCache
from training_exporter.machine.processes.candidates import has_framework
from training_exporter.machine.processes.exits import Exits
from training_exporter.machine.processes.identity import Identities
from training_exporter.machine.processes.roles import (
    ProcessRole,
    is_notebook_kernel,
    is_python,
    without_resume_options,
)
from training_exporter.machine.processes.tree import launcher_of

_MOST_SIBLINGS = 32  # More are no ranks, and each costs a descriptor.
_TURNS_TO_CLEAR_UP = 3
_RAISED = frozenset({1, -signal.SIGABRT})
_STOPPED = (Exit(-signal.SIGTERM), Exit(-signal.SIGKILL))


class Launch:
    def __init__(self, cache: ProcessCache, identities: Identities, exits: Exits) -> None:
        self._cache, self._identities, self._exits = cache, identities, exits
        self.members: set[ProcessId] = set()  # Anchors, and ranks beside them.
        self.parents: set[ProcessId] = set()  # Launchers, and trainers that spawned.
        # As of the last two looks, since one that fails first is gone by the latest.
        self._siblings: deque[set[ProcessId]] = deque(maxlen=2)  # Of a spawned anchor.
        self._children: deque[set[ProcessId]] = deque(maxlen=2)  # Lightning's are ranks.
        self._anchored: dict[ProcessId, int] = {}  # To the last turn in which each was an anchor.
        self._driven: set[ProcessId] | None = set()  # None once it is known to be no driver.
        self.winding_down_since: int | None = None  # A turn.
        self.job_id: str | None = None  # None until the environment has been read.
        self.user_id: int | None = None
        self.command = self.task = ""
        self.is_notebook = False
        self.restarts = self.requeues = self.restarts_left = 0

    @property
    def watched(self) -> set[ProcessId]:
        return self.members.union(
            self.parents, self._driven or (), *self._siblings, *self._children
        )

    def watch(self, anchors: set[Process], file_writers: set[Process]) -> None:
        """The rank that fails first is often not an anchor, and its status is the one to know."""
        cache = self._cache
        self.winding_down_since = None
        alive = filter(None, map(self._identities.find, self.members))
        sidecars = (one for one in alive if one not in anchors and not has_framework(cache, one))
        self.members -= set(map(self._identities.of, sidecars))
        self._anchored |= dict.fromkeys(self._note(anchors), cache.turn)
        self.members.update(map(self._identities.of, anchors))
        siblings: set[ProcessId] = set()
        for parent in set(filter(None, (launcher_of(cache, anchor) for anchor in anchors))):
            self.parents |= self._note([parent])
            if cache.role(parent) is ProcessRole.LAUNCHER:
                self.members |= self._note(cache.children(parent))
            elif len(children := cache.children(parent)) <= _MOST_SIBLINGS:
                siblings |= self._note(children)
        self._siblings.append(siblings)
        children = [c for a in anchors for c in cache.children(a) if c.role is ProcessRole.TRAINER]
        self._children.append(self._note(children[:_MOST_SIBLINGS]))
        if self._driven is not None:
            self._watch_driven(anchors, file_writers)

    def _watch_driven(self, anchors: set[Process], file_writers: set[Process]) -> None:
        """A script without a framework that runs one Python at a time fails if its last one did."""
        cache = self._cache
        driven = [
            process
            for process in file_writers - anchors
            if is_python(process.stat) and cache.role(process) is ProcessRole.TRAINER
            if not anchors.isdisjoint(cache.ancestors(process)) and cache.is_alive(process)
        ]
        if len(driven) > 1 or any(has_framework(cache, anchor) for anchor in anchors):
            self._driven = None
        elif driven:
            self._driven = self._note(driven)

    def _note(self, processes: Iterable[Process]) -> set[ProcessId]:
        found = {process: self._identities.of(process) for process in processes}
        for process in filter(self._cache.is_alive, found):
            self._exits.note_alive(found[process])
        return set(found.values())

    def exit(self, anchors: Iterable[ProcessId]) -> Exit:
        driven = self._driven or set()
        if self._exit_of(driven).status == -signal.SIGTERM:  # As a script ends its helper.
            driven = set()
        own = self._exit_of(self.members.union(anchors, driven) - self._servers())
        if own.status != -signal.SIGTERM:
            return replace(own, peer_status=self._status_before_errors())
        # That is how torch.multiprocessing.spawn ends the other ranks when one has failed.
        beside = self._exit_of(set().union(*self._siblings))
        return beside if beside.status not in (None, 0, -signal.SIGINT) else own

    def _status_before_errors(self) -> int | None:
        """Of a process that died in its own way, just before another raised or aborted."""
        dead = self._exits.in_order(self.members.union(*self._children))
        statuses = [status for one in dead if (status := self._exit_of([one]).status)]
        is_own = statuses and statuses[0] not in (*_RAISED, -signal.SIGTERM, -signal.SIGINT)
        return statuses[0] if is_own and not _RAISED.isdisjoint(statuses) else None

    def _servers(self) -> set[ProcessId]:
        """One that began before another, and was stopped as soon as that had succeeded."""
        turns = {} if self.parents else self._anchored
        dead = self._exits.in_order(turns)
        return {
            later
            for earlier, later in combinations(dead[-_MOST_SIBLINGS:], 2)
            if later.started <= earlier.started
            and turns[later] - turns[earlier] <= _TURNS_TO_CLEAR_UP
            and self._exit_of([earlier]).status == 0
            and self._exit_of([later]) in _STOPPED
        }

    def exit_of_parents(self) -> Exit:
        return self._exit_of(self.parents)

    def _exit_of(self, processes: Iterable[ProcessId]) -> Exit:
        return self._exits.of(filter(self._identities.has_gone, processes))

    def read_environment(self, pid: int) -> None:
        procfs = self._cache.procfs
        self.user_id, self.job_id = procfs.user_id(pid), procfs.job_id(pid)
        arguments = procfs.arguments(pid)
        self.command, self.task = _digest(arguments), _digest(without_resume_options(arguments))
        self.is_notebook = is_notebook_kernel(arguments)
        by_launcher = procfs.number(pid, "TORCHELASTIC_RESTART_COUNT") or 0
        self.requeues = procfs.number(pid, "SLURM_RESTART_COUNT") or 0
        self.restarts = by_launcher + self.requeues
        self.restarts_left = (procfs.number(pid, "TORCHELASTIC_MAX_RESTARTS") or 0) - by_launcher


def _digest(arguments: Sequence[str]) -> str:
    command = "".join(f"{word}\0" for word in arguments)
    return f"{zlib.crc32(os.fsencode(command)):08x}"
