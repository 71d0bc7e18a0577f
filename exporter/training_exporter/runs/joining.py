"""Joins runs to their processes, and through those to their logs and cards."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from training_exporter.processes.model import CardUse, Job, JobClues, Writer
from training_exporter.runs.review import WatchedRun
from training_exporter.sources.disk import Disk
from training_exporter.sources.formats import CONSOLE
from training_exporter.sources.paths import readable_name

_NEWEST_FILES = 64


@dataclass(frozen=True)
class Machine:
    """What the tracker may ask about the machine that it runs on."""

    find_jobs: Callable[[Mapping[str, JobClues]], Mapping[str, Job]]
    find_card_use: Callable[[Mapping[str, Job]], CardUse]


class Joining:
    def __init__(self, machine: Machine, disk: Disk) -> None:
        self._machine = machine
        self._disk = disk
        self._real_paths: dict[str, str] = {}
        self.card_use = CardUse()

    def join(self, runs: Sequence[WatchedRun], logs: Sequence[str], now: float) -> bool:
        """Updates each run's job. True if a log turned out to be some run's."""
        known, self._real_paths = self._real_paths, {}

        def real(path: str) -> str:
            if path not in known:
                known[path] = path
                with suppress(OSError):
                    known[path] = self._disk.call(path, os.path.realpath)
            self._real_paths[path] = known[path]
            return known[path]

        jobs = self._machine.find_jobs({one.run.key: _clues(one, real) for one in runs})
        self.card_use = self._machine.find_card_use(jobs)
        written = {file for job in jobs.values() for file in job.console_files}
        by_real_path = {real(path): path for path in logs} if written else {}
        changed = False
        for one in sorted(runs, key=lambda one: one.run.started or 0):
            job = one.around.job = jobs.get(one.run.key, Job())
            one.around.job_seen_at = now
            own = tuple(sorted(by_real_path[f] for f in job.console_files if f in by_real_path))
            # Names go into the state file, which holds only valid text.
            own = tuple(path for path in own if readable_name(path) == path)
            if own and own != one.memory.logs:
                one.memory.logs, changed = own, True
        return changed


def _clues(watched: WatchedRun, real: Callable[[str], str]) -> JobClues:
    members = [
        member for channel in watched.run.sources for member in channel.members[-_NEWEST_FILES:]
    ]
    names = (member.name for member in members if member.found.format is not CONSOLE)
    return JobClues(
        writers=tuple(Writer(n.pid, n.host, n.created) for n in names if n.pid and n.created),
        files=frozenset(real(member.found.path) for member in members),
        known=watched.memory.anchors,
    )
