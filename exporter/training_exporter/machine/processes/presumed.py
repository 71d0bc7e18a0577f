"""The job that presumably writes a file which it closes after each line."""

import os
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from training_exporter.core.paths import is_within
from training_exporter.core.processes import Place
from training_exporter.machine.processes.cache import Process, ProcessCache
from training_exporter.machine.processes.candidates import has_framework
from training_exporter.machine.processes.identity import Identities
from training_exporter.machine.processes.roles import ProcessRole, is_notebook_kernel
from training_exporter.machine.processes.tree import launcher_of

_READ_LATE = 3.0


class _Trainer(NamedTuple):
    process: Process
    folder: str
    words: frozenset[str]  # The values among its arguments,
    paths: frozenset[str]  # and the same as absolute paths.


class Guess(NamedTuple):
    processes: set[Process]
    made_at: float

    def has_held(self, place: Place) -> bool:
        """A step must follow it: of two jobs, the writer may just have died."""
        return place.stepped_at > self.made_at + _READ_LATE


class PresumedWriters:
    """For one look. It never guesses between two jobs."""

    def __init__(self, cache: ProcessCache, identities: Identities) -> None:
        self._cache, self._identities = cache, identities

    def guess(self, place: Place, earlier: Guess | None) -> Guess:
        found = self._of(place)
        return earlier if earlier and earlier.processes == found else Guess(found, place.now)

    def _of(self, place: Place) -> set[Process]:
        path, name = place.path, os.path.splitext(os.path.basename(place.path))[0]
        above = [one for one in self._trainers if place.is_local and is_within(path, one.folder)]
        for trainers in (
            [one for one in self._trainers if path in one.paths],
            [one for one in above if name in one.words],
            [one for one in above if one.folder != "/"],
        ):
            if jobs := self._jobs([one.process for one in trainers], place):
                return jobs[0] if len(jobs) == 1 and not self._is_notebook(jobs[0]) else set()
        return set()

    def _is_notebook(self, job: set[Process]) -> bool:
        """It may well be the writer, but outlives its cells."""
        return any(is_notebook_kernel(self._cache.procfs.arguments(one.pid)) for one in job)

    def _jobs(self, processes: list[Process], place: Place) -> list[set[Process]]:
        cache = self._cache
        possible = {
            one
            for one in processes
            if (self._identities.start_time(one) or 0) < place.stepped_at
            if cache.procfs.user_id(one.pid) == place.owner and has_framework(cache, one)
        }
        jobs: dict[Process, set[Process]] = defaultdict(set)
        for one in possible:
            if possible.isdisjoint(cache.ancestors(one)):
                jobs[launcher_of(cache, one) or one].add(one)
        return list(jobs.values())

    @cached_property
    def _trainers(self) -> list[_Trainer]:
        cache, found = self._cache, []
        for process in cache.pythons():
            if cache.role(process) is not ProcessRole.TRAINER or cache.could_block(process):
                continue
            folder = cache.procfs.link(f"{process.pid}/cwd")
            arguments = cache.procfs.arguments(process.pid)
            if folder and cache.is_alive(process):
                words = frozenset(filter(None, (one.rpartition("=")[2] for one in arguments[1:])))
                paths = frozenset(os.path.normpath(os.path.join(folder, one)) for one in words)
                found.append(_Trainer(process, folder, words, paths))
        return found
