"""Gives each table and each tracker's run to the job that it repeats, or makes it a run.

They are placed last, so that a job keeps the name that its event files or its log give it.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from training_exporter.core.paths import is_within
from training_exporter.core.vocabulary import Role, State
from training_exporter.formats.layout import SourceKey
from training_exporter.formats.naming import (
    is_console_folder,
    is_event_folder,
    is_the_folders_log,
    is_the_folders_table,
    without_rank,
)
from training_exporter.formats.roles import TagKey, stated_role
from training_exporter.runs.grouping.log_matching import LogMatcher
from training_exporter.runs.grouping.same_job import contradicts, same_losses
from training_exporter.runs.run import Run
from training_exporter.sources.summary import SourceSummary

_MAX_COMPARED = 24
_WELL_APART, _LONG_APART = 600.0, 3_600.0
_SAME_MOMENT = 5.0
_OPENING_POINTS = 8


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
        guests = self._without_proven(sorted(guests, key=_seniority))
        in_folder: dict[str, list[Run]] = defaultdict(list)
        for guest in guests:
            in_folder[guest.folder].append(guest)
        alone: list[Run] = []
        for guest in guests:
            if self._stays_with_its_log(guest):
                continue
            host = self._by_losses(guest, guest.folder) if alone else None
            if not guest.is_left_over and (
                host := host or _by_place(guest, index, in_folder[guest.folder])
            ):
                self._join(guest, host, is_proven=False)
            else:
                alone.append(_standing_alone(guest, index))
        return alone

    def _without_proven(self, guests: list[Run]) -> list[Run]:
        by_writer = {
            (writer.host, writer.pid): run
            for run in self._by_path.values()
            for source in run.sources
            for writer in source.writers[-1:]
            if writer.pid
        }
        # Jobs with one seed begin alike, so the nearer claim goes first.
        for scope_of in (str, os.path.dirname, lambda _folder: "/"):
            unproven = []
            for guest in guests:
                writer = guest.sources[0].writers[-1]
                same_process = _if_fitting(guest, by_writer.get((writer.host, writer.pid or 0)))
                if host := same_process or self._by_losses(guest, scope_of(guest.folder)):
                    self._join(guest, host, is_proven=True)
                else:
                    unproven.append(guest)
            guests = unproven
        return guests

    def _by_losses(self, guest: Run, scope: str) -> Run | None:
        if not guest.has_loss:
            return None
        source = guest.sources[0]
        near = self._index.closest(scope, guest.modified, _MAX_COMPARED, _LONG_APART)
        parts = [
            (part, run)
            for run in sorted(near, key=lambda run: run.folder != guest.folder)
            if _overlap(guest, run) and not any(_are_apart(source, one, run) for one in run.sources)
            for part in (run, *self._logs_of.get(run, ()))
        ]
        same = (run for part, run in parts if same_losses(guest, part))
        alike = (run for part, run in parts if _begin_alike(source, part))
        return next(same, None) or next(alike, None)

    def _stays_with_its_log(self, guest: Run) -> bool:
        """Through the log's next launch, unless that trains and leaves the guest as it was."""
        source = guest.sources[0]
        known = self._earlier_hosts.get(source.key)
        if not (known and known.is_proven and (host := self._by_path.get(known.path))):
            return False
        log = host.sources[0]
        has_trained = bool(log.loss.points_of_launch)
        if has_trained and log.launch_arrival == known.launch_arrival:
            return False
        is_past = (source.last_output or 0) < (log.launch_arrival or 0)
        if has_trained and not is_past and contradicts(guest, host):
            return False
        self.hosts[source.key] = known
        guest.is_left_over = has_trained and is_past
        if not guest.is_left_over:
            host.sources.append(source)
        return not guest.is_left_over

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


def _says_something(source: SourceSummary) -> bool:
    """Before its first step, nothing shows whose it is."""
    has_failed = source.ending is not None and source.ending.state is State.CRASHED
    return not source.traits.auxiliary and (source.step is not None or has_failed or source.named)


def _seniority(guest: Run) -> tuple[bool, int, bool, str]:
    return not guest.has_loss, guest.sources[0].trust, not _speaks_for_folder(guest), guest.key


def _are_apart(one: SourceSummary, other: SourceSummary, run: Run) -> bool:
    """Whether they are two jobs' even if their losses are the same."""
    if one.traits.tracks != other.traits.tracks or not other.traits.joins:
        return False
    is_second = one.traits.tracks and one.key[1] == other.key[1] and _side_by_side(one, other)
    is_next_launchs = other.modified < one.modified and _has_launched_since(run, other)
    return is_second or (one.folder != other.folder and not is_next_launchs)


def _has_launched_since(run: Run, twin: SourceSummary) -> bool:
    host = run.sources[0]
    is_later = host.launches > 1 or (host.launch_arrival or 0) > (twin.last_output or 0)
    return is_later and not host.traits.joins


def _begin_alike(source: SourceSummary, run: Run) -> bool:
    """The same first losses one for one, however each counts its steps."""
    ours = source.loss.first[-1, :_OPENING_POINTS]
    for other in run.sources:
        theirs = other.loss.first[-1, : len(ours)]
        if len(theirs) >= 3 and abs(theirs[0] - ours[0]) <= 1e-3 * max(abs(ours[0]), 1):
            is_equal = np.isclose(ours[: len(theirs)], theirs, rtol=1e-4, atol=6e-4)
            if is_equal.all() and np.ptp(theirs) > 0.01:
                return True
    return False


def _by_place(guest: Run, index: LogMatcher, neighbours: Sequence[Run]) -> Run | None:
    source = guest.sources[0]
    near = [run for run in _near(guest, index) if _if_fitting(guest, run)]
    near = [run for run in near if not (run.has_loss and _has_another_writer(run, source))]
    near = [run for run in near if _stem(run.key) == _stem(guest.key)] or near
    near = [run for run in near if run.folder == guest.folder] or near
    if len(near) != 1:
        return None
    (run,) = near
    is_placed = all(one.traits.joins for one in run.sources) or _stem(run.key) == _stem(guest.key)
    rivals = (one for one in neighbours if one is not guest and _overlap(one, run))
    if not is_placed and any(_are_two_jobs(source, one.sources[0]) for one in rivals):
        return None
    return run


def _has_another_writer(run: Run, source: SourceSummary) -> bool:
    ours = source.writers[-1]
    theirs = {
        (writer.host, writer.pid) for one in run.sources for writer in one.writers if writer.pid
    }
    return bool(ours.pid and theirs and source.loss.count) and (ours.host, ours.pid) not in theirs


def _near(guest: Run, index: LogMatcher) -> list[Run]:
    """Those in its folder, or where a job keeps its log and events beside that folder."""
    folder, parent = guest.folder, os.path.dirname(guest.folder)
    is_tracker = guest.sources[0].traits.tracks

    def is_near(run: Run) -> bool:
        if is_within(run.folder, folder):
            inside = run.folder[len(folder) + 1 :].partition("/")[0]
            # Below a tracker's folder may be many jobs, and its own would have had its losses.
            may_be_anywhere = is_tracker and not (guest.has_loss and run.has_loss)
            return may_be_anywhere or not inside or bool(_holds_logs(inside))
        is_log = run.sources[0].traits.shared
        if run.folder == parent:
            return (is_log and not is_tracker) or bool(_holds_logs(os.path.basename(folder)))
        if is_tracker or not is_log:
            return False
        above, name = os.path.split(run.folder)
        return above == parent and bool(_holds_logs(name))

    inside = index.closest(folder, guest.modified, _MAX_COMPARED)
    return list(filter(is_near, inside)) or list(
        filter(is_near, index.closest(parent, guest.modified, _MAX_COMPARED, _WELL_APART))
    )


def _holds_logs(name: str) -> object:
    return is_console_folder(name) or is_event_folder(name) or name == "runs"


def _if_fitting(guest: Run, run: Run | None) -> Run | None:
    if run is None or any(_are_two_jobs(guest.sources[0], one) for one in run.sources):
        return None
    if run.key == guest.folder and _speaks_for_folder(guest):  # Both are the folder's.
        return run
    return run if _overlap(guest, run) and not contradicts(guest, run) else None


def _overlap(one: Run, other: Run) -> bool:
    """Whether they may have been written at the same time."""
    return not (_was_over(one, other) or _was_over(other, one))


def _was_over(earlier: Run, later: Run) -> bool:
    """What has recorded its end is over at once; silence proves less."""
    has_ended = all(one.ending and one.traits.tracks for one in earlier.sources)
    started = min(later.started or 0, later.modified)
    return earlier.modified < started - (_SAME_MOMENT if has_ended else _WELL_APART)


def _side_by_side(one: SourceSummary, other: SourceSummary) -> bool:
    return max(one.first_output or 0, other.first_output or 0) < min(one.modified, other.modified)


def _are_two_jobs(one: SourceSummary, other: SourceSummary) -> bool:
    """For two whose losses differ. One job may keep a table by step and another by epoch."""
    if one.key[1] != other.key[1]:
        return False
    if not (one.loss.count and other.loss.count):
        return _stem(one.path) != _stem(other.path) and _evaluate_differently(one, other)
    if one.traits.tracks:
        return True
    if one.folder == other.folder and _stem(one.path) == _stem(other.path):  # Ranks.
        return False
    return one.scalars.keys() == other.scalars.keys() or one.counts_epochs == other.counts_epochs


def _evaluate_differently(one: SourceSummary, other: SourceSummary) -> bool:
    """Whether both hold the same evaluation loss at the same step, with other values."""
    return any(
        stated_role(TagKey("", tag)) is Role.EVAL_LOSS
        and ours.step == theirs.step
        and abs(ours.value - theirs.value) > 0.01 * abs(ours.value)
        for tag, ours in one.scalars.items()
        if (theirs := other.scalars.get(tag))
    )


def _stem(path: str) -> str:
    return without_rank(os.path.splitext(os.path.basename(path))[0])


def _speaks_for_folder(guest: Run) -> bool:
    source = guest.sources[0]
    is_usual = is_the_folders_log if source.named else is_the_folders_table
    return not source.traits.tracks and bool(is_usual(os.path.basename(source.path)))


def _standing_alone(guest: Run, index: LogMatcher) -> Run:
    if _speaks_for_folder(guest) and index.run_at(guest.folder) is None:
        guest.key = guest.folder
    index.offer(guest)
    return guest
