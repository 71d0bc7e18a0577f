"""Whether a table or a tracker's run may be a job's, going by its values, place and time."""

import os
from collections.abc import Sequence

import numpy as np

from training_exporter.core.arrays import Floats
from training_exporter.core.paths import is_within
from training_exporter.core.vocabulary import Role
from training_exporter.formats.naming import (
    is_console_folder,
    is_event_folder,
    is_the_folders_log,
    is_the_folders_table,
    without_rank,
)
from training_exporter.formats.roles import TagKey, stated_role
from training_exporter.runs.grouping.log_matching import LogMatcher
from training_exporter.runs.grouping.same_job import contradicts
from training_exporter.runs.run import Run
from training_exporter.sources.loss_history import LossSummary
from training_exporter.sources.summary import Milestone, SourceSummary

MAX_COMPARED = 24
_WELL_APART = 600.0
_SAME_MOMENT = 5.0
_OPENING_POINTS = 8


def are_apart(one: SourceSummary, other: SourceSummary, run: Run) -> bool:
    """Whether they are two jobs' even if their losses are the same."""
    if one.traits.tracks != other.traits.tracks or not other.traits.joins:
        return False
    is_second = one.traits.tracks and one.key[1] == other.key[1] and _side_by_side(one, other)
    # A restarted job may go on in its log, and begin a table in another folder.
    was_restarted = any(source.launches > 1 for source in run.sources)
    take_turns = _follows(one, other, run) or (was_restarted and _follows(other, one, run))
    return is_second or (one.folder != other.folder and not take_turns)


def _follows(later: SourceSummary, earlier: SourceSummary, run: Run) -> bool:
    went_on_until = min(later.modified, _stepped_at(_foremost(run)))
    return earlier.modified + _pause(earlier) < went_on_until and not run.sources[0].traits.joins


def may_lie_far(table: SourceSummary, run: Run) -> bool:
    """Another job with the same seed has the same losses, but at another time."""
    theirs = _foremost(run)
    is_rerun = _is_catching_up(table, theirs) or _is_catching_up(theirs, table)
    return not (is_rerun or are_strangers(table, run))


def are_strangers(table: SourceSummary, run: Run) -> bool:
    """Two users wrote them, or one after the other. A container may write as root."""
    owners = {table.owner, run.sources[0].owner} - {None, 0}
    began_later = (table.first_output or 0) > run.modified + _pause(run.sources[0])
    was_over = (run.started or 0) > table.modified + _pause(table)
    return len(owners) > 1 or began_later or was_over


def _is_catching_up(one: SourceSummary, other: SourceSummary) -> bool:
    is_behind = (one.step or 0) + 1 < (other.step or 0) and one.loss.count < other.loss.count
    return is_behind and _stepped_at(one) > other.modified + _pause(other)


def _foremost(run: Run) -> SourceSummary:
    """Its event files may be minutes behind its console."""
    return max(
        run.sources, key=lambda one: (not one.traits.joins, bool(one.step), _stepped_at(one))
    )


def _stepped_at(source: SourceSummary) -> float:
    return source.time_of(Milestone.STEP) or source.modified


def _pause(source: SourceSummary) -> float:
    return max(_SAME_MOMENT, 2 * (source.pace.usual_gap or 0))


def begin_alike(source: SourceSummary, run: Run, is_far: bool) -> bool:
    """The same first losses one for one, however each counts its steps."""
    ours = source.loss.first[-1, :_OPENING_POINTS]
    for other in run.sources:
        theirs = other.loss.first[-1, : len(ours)]
        if len(theirs) >= 3 and abs(theirs[0] - ours[0]) <= 1e-3 * max(abs(ours[0]), 1):
            is_alike = _are_equal(ours[: len(theirs)], theirs) and np.ptp(theirs) > 0.01
            if is_alike and not (is_far and _have_parted(source.loss, other.loss)):
                return True
    return False


def _have_parted(one: LossSummary, other: LossSummary) -> bool:
    """The trials of a sweep are alike while they warm up."""
    ours, theirs = (np.hstack([loss.first, loss.last]) for loss in (one, other))
    _, here, there = np.intersect1d(ours[0] - ours[0, 0], theirs[0] - theirs[0, 0], False, True)
    is_known = np.isfinite(ours[-1, here]) & np.isfinite(theirs[-1, there])
    return not _are_equal(ours[-1, here[is_known]], theirs[-1, there[is_known]])


def _are_equal(ours: Floats, theirs: Floats) -> bool:
    return bool(np.isclose(ours, theirs, rtol=1e-4, atol=6e-4).all())


def going_first(guests: Sequence[Run]) -> list[Run]:
    """One that has stalled can no longer be told from a job that began alike, and went on."""
    latest = max((guest.modified for guest in guests), default=0)
    return sorted(guests, key=lambda guest: guest.modified + _pause(guest.sources[0]) < latest)


def by_place(guest: Run, index: LogMatcher, neighbours: Sequence[Run]) -> Run | None:
    source = guest.sources[0]
    near = [run for run in _near(guest, index) if if_fitting(guest, run)]
    near = [run for run in near if not (run.has_loss and _has_another_writer(run, source))]
    near = [run for run in near if _stem(run.key) == _stem(guest.key)] or near
    near = [run for run in near if run.folder == guest.folder] or near
    if len(near) != 1:
        return None
    (run,) = near
    is_placed = all(one.traits.joins for one in run.sources) or _stem(run.key) == _stem(guest.key)
    rivals = (one for one in neighbours if one is not guest and overlap(one, run))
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

    inside = index.closest(folder, guest.modified, MAX_COMPARED)
    return list(filter(is_near, inside)) or list(
        filter(is_near, index.closest(parent, guest.modified, MAX_COMPARED, _WELL_APART))
    )


def _holds_logs(name: str) -> object:
    return is_console_folder(name) or is_event_folder(name) or name == "runs"


def if_fitting(guest: Run, run: Run | None) -> Run | None:
    if run is None or any(_are_two_jobs(guest.sources[0], one) for one in run.sources):
        return None
    if run.key == guest.folder and speaks_for_folder(guest):  # Both are the folder's.
        return run
    return run if overlap(guest, run) and not contradicts(guest, run) else None


def overlap(one: Run, other: Run) -> bool:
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


def speaks_for_folder(guest: Run) -> bool:
    source = guest.sources[0]
    is_usual = is_the_folders_log if source.named else is_the_folders_table
    return not source.traits.tracks and bool(is_usual(os.path.basename(source.path)))
