"""Whether a table or a tracker's run may be a job's, going by its values, place and time."""

import os
from collections.abc import Sequence

import numpy as np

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
from training_exporter.sources.summary import SourceSummary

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
    has_stopped = other.modified + max(_SAME_MOMENT, 2 * (other.pace.usual_gap or 0)) < one.modified
    follows_it = has_stopped and not run.sources[0].traits.joins
    return is_second or (one.folder != other.folder and not follows_it)


def begin_alike(source: SourceSummary, run: Run) -> bool:
    """The same first losses one for one, however each counts its steps."""
    ours = source.loss.first[-1, :_OPENING_POINTS]
    for other in run.sources:
        theirs = other.loss.first[-1, : len(ours)]
        if len(theirs) >= 3 and abs(theirs[0] - ours[0]) <= 1e-3 * max(abs(ours[0]), 1):
            is_equal = np.isclose(ours[: len(theirs)], theirs, rtol=1e-4, atol=6e-4)
            if is_equal.all() and np.ptp(theirs) > 0.01:
                return True
    return False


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
