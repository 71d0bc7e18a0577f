"""Finds the run that a log belongs to. It never guesses between two."""

import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product, starmap
from math import inf
from types import MappingProxyType
from typing import NamedTuple, TypeVar

import numpy as np

from training_exporter.core.arrays import Floats
from training_exporter.core.paths import is_within, lineage, relative_to
from training_exporter.core.processes import Authorship
from training_exporter.formats.naming import (
    is_console_folder,
    is_console_output,
    is_standard_output,
    is_version_folder,
)
from training_exporter.runs.grouping.same_job import (
    contradicts,
    ended_before,
    is_another_job,
    same_losses,
)
from training_exporter.runs.run import Run

_MAX_COMPARED = 50
_SAME_START = 60.0
_WELL_APART, _LONG_APART = 600.0, 3_600.0

_Fact = TypeVar("_Fact")


class Sighting(NamedTuple):
    """When a run's latest processes were seen, and in which job of the scheduler, if any."""

    since: float
    until: float
    job_id: str


@dataclass
class _Below:
    runs: list[Run] = field(default_factory=list)
    spans: Floats = field(default_factory=lambda: np.empty((0, 2)))  # First and last write.


class _FolderIndex:
    """The runs below each folder. A Slurm folder may hold a thousand logs and as many runs."""

    def __init__(self) -> None:
        self._below: dict[str, _Below] = defaultdict(_Below)

    def add(self, run: Run, folders: Iterable[str]) -> None:
        for folder in folders:
            self._below[folder].runs.append(run)

    def below(self, folder: str) -> list[Run]:
        return self._below[folder].runs if folder in self._below else []

    def closest(self, folder: str, time: float, most: int, within: float = inf) -> list[Run]:
        """Those that were writing at that time, or nearest to it."""
        if folder not in self._below:
            return []
        below = self._below[folder]
        if added := below.runs[len(below.spans) :]:
            spans = [(min(run.started or inf, run.modified), run.modified) for run in added]
            below.spans = np.vstack([below.spans, spans])
        first, last = below.spans.T
        apart = np.maximum(np.maximum(first - time, time - last), 0)
        order = np.lexsort((np.abs(last - time), apart))[:most]
        return [below.runs[index] for index in order[apart[order] <= within]]


class LogMatcher:
    def __init__(
        self,
        runs: Iterable[Run],
        by_process: Mapping[str, Sequence[str]],
        jobs_logs: Container[str] = (),
        launches: Mapping[str, str] = MappingProxyType({}),
        authorships: Mapping[str, Authorship] = MappingProxyType({}),
        job_starts: Mapping[str, float] = MappingProxyType({}),
        sightings: Mapping[str, Sighting] = MappingProxyType({}),
    ) -> None:
        self._authorships, self._job_starts, self._sightings = authorships, job_starts, sightings
        self._launches = launches
        self._jobs_logs = jobs_logs
        self._by_key: dict[str, Run] = {}
        self._index = _FolderIndex()
        self._consoles = _FolderIndex()  # Runs that are only logs, by their own folder.
        self._by_process = {log: keys[0] for log, keys in by_process.items() if len(keys) == 1}
        for run in runs:
            self.offer(run)

    def offer(self, run: Run) -> None:
        self._by_key[run.key] = run
        self._index.add(run, lineage(run.folder))
        if run.sources[0].traits.shared:
            self._consoles.add(run, [run.folder])

    def run_at(self, key: str) -> Run | None:
        return self._by_key.get(key)

    def runs_below(self, folder: str) -> list[Run]:
        return self._index.below(folder)

    def closest(self, folder: str, time: float, most: int, within: float = inf) -> list[Run]:
        return self._index.closest(folder, time, most, within)

    def is_a_jobs(self, log: Run) -> bool:
        return any(source.path in self._jobs_logs for source in log.sources)

    def by_evidence(self, log: Run) -> Run | None:
        for source in log.sources:
            run = self._by_key.get(self._by_process.get(source.path, ""))
            if run is not None and not is_another_job(log, run):
                return run
        named = self.named_by(log)
        if run := _sole(named):
            return run
        if not log.has_loss:
            return None
        candidates = named[:_MAX_COMPARED] or self._near(log, within=_LONG_APART)
        return self._by_losses(log, candidates) or self._by_losses(log, self._consoles_above(log))

    def _by_losses(self, log: Run, candidates: Iterable[Run]) -> Run | None:
        alike = (run for run in candidates if same_losses(log, run))
        # One seed gives the same losses, and so does a sweep while it warms up.
        found = [run for run in alike if not self._are_strangers(log, [run])]
        # So does a resume in a new folder, for the steps that it does again.
        begun = [run for run in found if (run.started or 0) <= log.modified]
        return _sole(found) or _sole(begun, apart=0)

    def _consoles_above(self, log: Run) -> list[Run]:
        """A job prints where it was started, and may log the same lines in a folder below."""
        return [
            run
            for folder in (() if _is_console(log) else lineage(os.path.dirname(log.folder)))
            for run in self._consoles.closest(folder, log.modified, _MAX_COMPARED, _SAME_START)
            if _is_console(run)
        ]

    def _are_strangers(self, log: Run, job: Sequence[Run]) -> bool:
        """Whether it is known who writes the logs of both, and nobody writes for both."""
        ours, theirs = _known([log], self._launches), _known(job, self._launches)
        pairs = product(_known([log], self._authorships), _known(job, self._authorships))
        # A script's console may have taken the output of a chore before training.
        is_own_log = any(not one.is_console for one in _known([log], self._authorships))
        is_sure = is_own_log or self.is_a_jobs(log)
        are_apart = Authorship.is_apart_from if is_sure else Authorship.is_beside
        apart = list(starmap(are_apart, pairs))
        return bool(ours and theirs and ours.isdisjoint(theirs)) or bool(apart and all(apart))

    def _is_outside_its_job(self, log: Run, run: Run) -> bool:
        """The log is a Slurm job's, and only processes of another job have written the run."""
        seen, job_id = self._sightings.get(run.key), log.job_id_in_names
        if job_id and log.has_loss and self.is_a_jobs(log) and log.modified < (run.started or 0):
            return True  # We saw that job train, and it had ceased to when the run began.
        if not (seen and job_id) or seen.job_id == job_id or log.modified < seen.since:
            return False
        is_related = seen.job_id or is_within(run.folder, log.folder)
        is_later = (log.started or log.modified) > seen.until
        may_be_its_relaunch = is_related and is_later and not log.has_loss
        return run.modified < seen.until + _SAME_START and not may_be_its_relaunch

    def _has_next_job(self, log: Run, run: Run) -> bool:
        """For a run that is a log in another folder: the next job may well choose a new one."""
        is_elsewhere = run.sources[0].traits.shared and run.folder != log.folder
        return is_elsewhere and max(_known([log], self._job_starts), default=0) >= run.modified

    def by_place(
        self, logs: Sequence[Run], settled: Mapping[Run, Run], before: Callable[[Run], str | None]
    ) -> dict[Run, Run]:
        """`before` gives a log's run so far: a neighbour that starts later does not unsettle it."""
        claims: dict[Run, list[Run]] = defaultdict(list)
        logs_of: dict[Run, list[Run]] = defaultdict(list)
        for log, owner in settled.items():
            logs_of[owner].append(log)
        for log in logs:
            near = [run for run in self._near(log) if not ended_before(log, run)]
            # Among several, one that had long been silent is no likelier than a new job.
            run = _sole(near)
            if run and len(near) > 1 and run.modified < log.modified - _WELL_APART:
                run = None
            run = run or self._by_key.get(before(log) or "")
            if run is None or self._is_anothers(run, log, logs_of[run], before(log) == run.key):
                continue
            if log.has_loss or _fits(log, run):
                claims[run].append(log)
        attached = {}
        for run, claimants in claims.items():
            with_steps = [log for log in claimants if log.has_loss]
            for log in claimants:
                rivals = with_steps if _is_usual(log) else claimants
                is_alone = log not in rivals or len(rivals) == 1
                if (is_alone or before(log) == run.key) and _fits(log, run):
                    attached[log] = run
        return attached

    def _is_anothers(self, run: Run, log: Run, its_logs: Sequence[Run], had_joined: bool) -> bool:
        """Whatever shows that the run beside a log is not of the job that writes the log."""
        has_slurm_job = any(map(_is_unfinished_slurm_job, its_logs))
        return (
            (self.is_a_jobs(log) and _began_long_after(log, run))
            or (has_slurm_job and bool(log.job_id_in_names) and not had_joined)
            or self._is_outside_its_job(log, run)
            or self._are_strangers(log, [run, *its_logs])
            or self._has_next_job(log, run)
        )

    def _near(self, log: Run, within: float = inf) -> list[Run]:
        folder = log.folder
        while not self.runs_below(folder) and is_console_folder(os.path.basename(folder)):
            folder = os.path.dirname(folder)
        return self._index.closest(folder, log.modified, _MAX_COMPARED, within)

    def named_by(self, log: Run) -> list[Run]:
        runs: dict[Run, None] = {}
        for source in log.sources:
            for path in source.output_folders:
                runs.update(dict.fromkeys(self._resolve(path, log)))
        return list(runs)

    def _resolve(self, named: str, log: Run) -> list[Run]:
        """The job may have had another working folder, or have seen another mount point."""
        parts = [part for part in os.path.normpath(named).split("/") if part not in ("", ".", "..")]
        direct = [
            os.path.normpath(os.path.join(folder, named))
            for folder in (log.folder, os.path.dirname(log.folder))
        ]
        elsewhere = [
            os.path.join(base, *parts[start:])
            for start in range(min(len(parts), 32))
            for base in (log.folder, log.root.path)
        ]
        for path in (*direct, *elsewhere):
            if (path in direct or path not in (log.folder, log.root.path)) and (
                runs := self.runs_below(path)
            ):
                return runs
            # A checkpoint or a plot, up to two levels inside the run's folder.
            for folder in (os.path.dirname(path), os.path.dirname(os.path.dirname(path))):
                is_specific = not is_within(log.folder, folder) or path == named
                if is_specific and folder in self._by_key:
                    return [self._by_key[folder]]
        return []


def _known(runs: Sequence[Run], by_log: Mapping[str, _Fact]) -> set[_Fact]:
    return {by_log[one.path] for run in runs for one in run.sources if one.path in by_log}


def _is_unfinished_slurm_job(log: Run) -> bool:
    return bool(log.job_id_in_names) and not any(one.ending for one in log.sources)


def _began_long_after(log: Run, run: Run) -> bool:
    """A job that is known to be new is not an old run's, just for being near it."""
    began = log.sources[0].launch_arrival or log.started or log.modified
    return not is_within(log.folder, run.folder) and run.modified < began - _SAME_START


def _is_console(log: Run) -> bool:
    return any(is_console_output(os.path.basename(one.path)) for one in log.sources)


def _is_usual(log: Run) -> bool:
    return any(is_standard_output(os.path.basename(one.path)) for one in log.sources)


def _fits(log: Run, run: Run) -> bool:
    if contradicts(log, run):
        return False
    if run.key != run.folder or all(source.traits.shared for source in run.step_sources):
        return _is_usual(log) and not log.has_loss  # Only errors join a run that is itself a log.
    if _is_usual(log):
        return True
    if not any(source.is_training for source in log.sources):
        return False
    stem = os.path.splitext(os.path.basename(log.key))[0]
    is_inside = is_within(log.folder, run.folder)
    return (
        is_inside or not log.has_loss or stem in relative_to(run.folder, run.root.path).split("/")
    )


def _sole(runs: Sequence[Run], apart: float = _WELL_APART) -> Run | None:
    """The only one, or the latest if all the others were over before it began."""
    if len(runs) < 2:
        return runs[0] if runs else None
    latest = max(runs, key=lambda run: run.started or run.modified)
    started = latest.started or latest.modified
    for run in runs:
        are_versions = all(is_version_folder(os.path.basename(one.key)) for one in (run, latest))
        margin = 0 if are_versions else apart
        if run is not latest and (run.last_progress or run.modified) > started - margin:
            return None
    return latest
