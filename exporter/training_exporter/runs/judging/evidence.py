"""The facts about a run that decide its state, from all of its files and from memory."""

from collections.abc import Iterable
from dataclasses import dataclass

from training_exporter.runs.judging.endings import believable_launch, standing_ending
from training_exporter.runs.judging.memory import RunMemory
from training_exporter.runs.judging.readout import Readout
from training_exporter.runs.judging.surroundings import Surroundings
from training_exporter.runs.judging.threshold import knows_pace, stall_threshold
from training_exporter.runs.run import Run
from training_exporter.sources.formats import CONSOLE, EVENT_FORMATS
from training_exporter.sources.observations import Ending

_SAME_WRITE = 60.0


@dataclass(frozen=True)
class Evidence:
    started: float | None
    launched: float | None  # Set while a launch has brought no step yet.
    last_step: float | None
    last_progress: float | None
    last_activity: float | None
    last_output: float
    step: int | None
    threshold: float
    pace_is_known: bool
    usual_gap: float
    reached_plan: bool
    ending: Ending | None
    ending_is_marked: bool
    seen_alive: bool
    process_alive: bool | None
    superseded: bool


def gather(
    run: Run, readout: Readout, around: Surroundings, memory: RunMemory, now: float
) -> Evidence:
    sources = run.sources or run.channels
    timelines = [channel.timeline for channel in sources]
    last_output = _latest(timeline.last_output for timeline in timelines) or min(run.modified, now)
    last_progress, last_step = _moment(run, "progress"), _moment(run, "step")
    if _only_grows(run):
        last_progress = last_step = last_output
    last_progress = _reconcile(last_progress, run, readout.step, memory, now)
    launched = _latest(moment.time for c in sources if (moment := believable_launch(c)))
    ending, is_marked = standing_ending(run)
    process_alive = around.job.alive
    successor = run.successor
    superseded = successor is not None and (successor.started or 0) >= (last_step or 0)
    if superseded and ending is None:
        ending = run.inherited_ending
    checkpoint_interval = around.checkpoint_interval
    return Evidence(
        started=run.started,
        launched=launched if launched and launched >= (last_step or 0) else None,
        last_step=last_step,
        last_progress=last_progress,
        last_activity=_latest([_moment(run, "activity"), around.checkpoint_time(now)]),
        last_output=last_output,
        step=readout.step,
        threshold=stall_threshold(run, memory.threshold, checkpoint_interval),
        pace_is_known=knows_pace(run),
        usual_gap=sources[0].ledger.measurements.pace.usual_gap or 0,
        reached_plan=readout.reached_plan,
        ending=ending,
        ending_is_marked=is_marked,
        seen_alive=_was_seen_alive(run),
        process_alive=process_alive,
        superseded=superseded,
    )


def _latest(times: Iterable[float | None]) -> float | None:
    return max((time for time in times if time is not None), default=None)


def _moment(run: Run, what: str) -> float | None:
    """A time that a file states beats one guessed from a file's modification."""
    moments = [(c, m) for c in run.sources if (m := c.timeline.moments.get(what)) is not None]
    stated = [(channel, moment) for channel, moment in moments if not moment.guessed]
    if not stated:
        return _latest(moment.time for _, moment in moments)
    newest_file = max(channel.modified for channel, _ in stated)
    later = (m.time for c, m in moments if m.guessed and c.modified > newest_file + _SAME_WRITE)
    return _latest([*(moment.time for _, moment in stated), *later])


def _only_grows(run: Run) -> bool:
    """A log that the user named and in which nothing parses: its growth is its progress."""
    return not run.has_steps and all(
        channel.format is CONSOLE and channel.found.named and not channel.ledger.is_training
        for channel in run.channels
    )


def _reconcile(
    last_progress: float | None, run: Run, step: int | None, memory: RunMemory, now: float
) -> float | None:
    """After a restart, what we saw then is better than the times in the files."""
    if last_progress is None or memory.last_progress is None or _only_grows(run):
        return last_progress
    if any(channel.timeline.stepped_live for channel in run.sources):
        return last_progress
    if step == memory.step:
        return memory.last_progress
    return max(last_progress, min(run.sources[0].modified, now))


def _was_seen_alive(run: Run) -> bool:
    channels = [*run.channels, *filter(None, [run.exit_mark])]
    timelines = [channel.timeline for channel in channels]
    if not any(timeline.grew_live for timeline in timelines) and _is_a_copy(run):
        return False
    if _exit_was_marked_live(run):
        return True
    if not run.has_steps:
        return any(channel.timeline.appeared_live for channel in run.sources)
    # Output alone is not life: anything may append to the log of a job that is over.
    return any(moment.live for timeline in timelines for moment in timeline.moments.values())


def _exit_was_marked_live(run: Run) -> bool:
    """A later mute writes an old exit code again."""
    if run.exit_mark is None or (mark := run.exit_mark.ledger.mark) is None:
        return False
    arrived = run.exit_mark.timeline.first_output
    return arrived is not None and (mark.exit_time or 0) >= arrived - _SAME_WRITE


def _is_a_copy(run: Run) -> bool:
    """It turned up whole, with events from long ago, whatever its logs' fresh times suggest."""
    return any(
        channel.format in EVENT_FORMATS
        and not channel.found.at_start
        and not channel.timeline.appeared_live
        for channel in run.channels
    )
