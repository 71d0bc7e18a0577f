"""Gives each table and each tracker's run to the job that it repeats, or makes it a run.

They are placed last, so that a job keeps the name that its event files or its log give it.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import inf
from typing import NamedTuple

from training_exporter.core.vocabulary import State
from training_exporter.formats.layout import SourceKey
from training_exporter.runs.grouping.log_matching import LogMatcher
from training_exporter.runs.grouping.same_job import contradicts, same_losses
from training_exporter.runs.grouping.twin_matching import (
    MAX_COMPARED,
    are_apart,
    are_strangers,
    begin_alike,
    by_place,
    going_first,
    if_fitting,
    may_lie_far,
    overlap,
    speaks_for_folder,
)
from training_exporter.runs.run import Run
from training_exporter.sources.summary import SourceSummary

_LONG_APART = 3_600.0


class Host(NamedTuple):
    """The log that a table or a tracker's run has joined. Its next launch forgets the losses."""

    path: str
    launch_arrival: float | None
    is_proven: bool  # By more than their place.


class TwinPlacement:
    def __init__(
        self, index: LogMatcher, attached: Mapping[Run, Run], hosts: Mapping[SourceKey, Host]
    ) -> None:
        self._index, self._earlier_hosts = index, hosts
        self._by_path = {run.sources[0].path: run for run in index.runs_below("/")}
        self._logs_of: dict[Run, list[Run]] = defaultdict(list)
        for log, run in attached.items():
            self._logs_of[run].append(log)
        self.hosts: dict[SourceKey, Host] = {}

    def place(self, sources: Iterable[SourceSummary]) -> list[Run]:
        """Adds to the known runs what belongs to them, and returns the runs that the rest make."""
        index = self._index
        guests = [Run(one.key[0], one.folder, [one]) for one in sources if _says_something(one)]
        guests.sort(key=_seniority)
        for join in (self._join_by_values, self._join_as_before, self._join_by_named_folder):
            guests = join(guests)  # Each returns those that it had no evidence for.
        in_folder: dict[str, list[Run]] = defaultdict(list)
        for guest in guests:
            in_folder[guest.folder].append(guest)
        alone: list[Run] = []
        for guest in guests:
            host = self._by_losses(guest, guest.folder) if alone else None
            host = host or by_place(guest, index, in_folder[guest.folder])
            if host and not guest.is_left_over:
                self._join(guest, host, is_proven=False)
            else:
                alone.append(_standing_alone(guest, index))
        return alone

    def _join_by_values(self, guests: list[Run]) -> list[Run]:
        by_writer = {
            (writer.host, writer.pid): run
            for run in self._by_path.values()
            for source in run.sources
            for writer in source.writers[-1:]
            if writer.pid
        }
        # Jobs with one seed begin alike, so the nearer claim goes first.
        for scope_of in (str, os.path.dirname, _anywhere):
            joined = set()
            for guest in going_first(guests) if scope_of is _anywhere else guests:
                writer = guest.sources[0].writers[-1]
                same_process = if_fitting(guest, by_writer.get((writer.host, writer.pid or 0)))
                if host := same_process or self._by_losses(guest, scope_of(guest.folder)):
                    self._join(guest, host, is_proven=True)
                    joined.add(guest)
            guests = [one for one in guests if one not in joined]
        return guests

    def _by_losses(self, guest: Run, scope: str) -> Run | None:
        if not guest.has_loss:
            return None
        source = guest.sources[0]
        near = self._index.closest(scope, guest.modified, MAX_COMPARED, _LONG_APART)
        is_far = scope == "/" and not source.traits.tracks  # A tracker's folder says little.
        parts = [
            (part, run)
            for run in sorted(near, key=lambda run: run.folder != guest.folder)
            if overlap(guest, run) and self._has_room(run, source, is_far)
            for part in (run, *self._logs_of.get(run, ()))
        ]
        same = (run for part, run in parts if same_losses(guest, part))
        alike = (run for part, run in parts if begin_alike(source, part, is_far))
        return next(same, None) or next(alike, None)

    def _has_room(self, run: Run, source: SourceSummary, is_far: bool) -> bool:
        job = self._with_logs(run)
        is_apart = any(are_apart(source, one, job) for one in run.sources)
        return not is_apart and (not is_far or may_lie_far(source, job))

    def _with_logs(self, run: Run) -> Run:
        logs = [source for log in self._logs_of.get(run, ()) for source in log.sources]
        return Run(run.key, run.folder, run.sources + logs) if logs else run

    def _join_by_named_folder(self, guests: list[Run]) -> list[Run]:
        """A job's log may say where it writes. That counts if it leaves no choice."""
        tables = [one for one in guests if not (one.is_left_over or one.sources[0].traits.tracks)]
        since = min((one.modified for one in tables), default=inf) - _LONG_APART
        index, claims = LogMatcher(tables, {}), defaultdict(list)
        for run in (run for run in self._by_path.values() if run.modified > since):
            parts, job = (run, *self._logs_of.get(run, ())), self._with_logs(run)
            named = {one for part in parts for one in index.named_by(part) if overlap(one, run)}
            named = {one for one in named if not are_strangers(one.sources[0], job)}
            if len({one.folder for one in named}) == 1:
                for guest in named:
                    claims[guest].append(run)
        joined = set()
        for guest in (one for one in tables if len(claims[one]) == 1):
            if host := if_fitting(guest, claims[guest][0]):
                self._join(guest, host, is_proven=True)
                joined.add(guest)
        return [one for one in guests if one not in joined]

    def _join_as_before(self, guests: list[Run]) -> list[Run]:
        """Through its log's next launch, unless that trains and leaves the guest as it was."""
        rest = []
        for guest in guests:
            source = guest.sources[0]
            if host := self._relaunched_host(guest):
                self.hosts[source.key] = self._earlier_hosts[source.key]
                guest.is_left_over = _has_trained_without(host.sources[0], source)
            if host and not guest.is_left_over:
                host.sources.append(source)
            else:
                rest.append(guest)
        return rest

    def _relaunched_host(self, guest: Run) -> Run | None:
        known = self._earlier_hosts.get(guest.sources[0].key)
        if not (known and known.is_proven and (host := self._by_path.get(known.path))):
            return None
        log = host.sources[0]
        if not log.loss.points_of_launch or _has_trained_without(log, guest.sources[0]):
            return host
        is_same_launch = log.launch_arrival == known.launch_arrival
        return None if is_same_launch or contradicts(guest, host) else host

    def _join(self, guest: Run, host: Run, is_proven: bool) -> None:
        host.sources += guest.sources
        if (log := host.sources[0]).traits.shared:
            self.hosts[guest.sources[0].key] = Host(log.path, log.launch_arrival, is_proven)


def precedence(source: SourceSummary) -> tuple[bool, bool, float]:
    """Among a job's tables the finest losses come first, and among its trackers' the latest."""
    if not source.traits.joins:
        return False, False, 0
    started = source.first_output if source.traits.tracks else None
    return not source.loss.count, source.counts_epochs, -(started or 0)


def _anywhere(_folder: str) -> str:
    return "/"


def _has_trained_without(log: SourceSummary, twin: SourceSummary) -> bool:
    return bool(log.loss.points_of_launch) and (twin.last_output or 0) < (log.launch_arrival or 0)


def _says_something(source: SourceSummary) -> bool:
    """Before its first step, nothing shows whose it is."""
    has_failed = source.ending is not None and source.ending.state is State.CRASHED
    return not source.traits.auxiliary and (source.step is not None or has_failed or source.named)


def _seniority(guest: Run) -> tuple[bool, int, bool, str]:
    return not guest.has_loss, guest.sources[0].trust, not speaks_for_folder(guest), guest.key


def _standing_alone(guest: Run, index: LogMatcher) -> Run:
    if speaks_for_folder(guest) and index.run_at(guest.folder) is None:
        guest.key = guest.folder
    index.offer(guest)
    return guest
