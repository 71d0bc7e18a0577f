"""Which of a run's files to believe about its end."""

from collections.abc import Sequence
from dataclasses import replace

from training_exporter.core.observations import Ending
from training_exporter.core.vocabulary import Cause, State
from training_exporter.runs.judging.exits import LAST_WORDS
from training_exporter.runs.run import Run
from training_exporter.sources.summary import Milestone, Moment, SourceSummary

# Other ranks and other files go on for a moment after the end.
SAME_MOMENT = 3.0
# A file's time says little about its last step: the job may have printed on, or been copied.
_SAME_MOMENT_BY_FILE_TIME = 600.0
_SAME_INCIDENT = 3_600.0


def standing_ending(run: Run) -> Ending | None:
    """The ending in the run's files that nothing has overtaken, dated by our clock."""
    signs = _signs_of_life(run.step_sources)
    standing = []
    for source in run.sources:
        ending, moment = source.ending, source.moments.get(Milestone.ENDING)
        if ending is None or moment is None:
            continue
        overtaken = any(
            other is not source and _is_after(sign, moment.time, source.modified)
            for other, sign, is_launch in signs
            # A script that evaluates a finished run opens an event file too.
            if not (is_launch and ending.state is State.FINISHED and not other.traits.shared)
        )
        if not overtaken and not (moment.guessed and _may_be_of_an_earlier_launch(source, run)):
            standing.append((source, replace(ending, time=moment.time)))
    if any(end.state is not State.FINISHED and not one.traits.tracks for one, end in standing):
        # A tracker closes its run on any way out, and knows no more of the reason than a log.
        standing = [(one, end) for one, end in standing if not one.traits.tracks or _has_cause(end)]
    return _root_cause(_of_latest_launch(standing))


def _has_cause(ending: Ending) -> bool:
    return ending.cause not in (None, Cause.EXCEPTION)


def last_sign_of_life(sources: Sequence[SourceSummary]) -> float:
    return max((sign.time for _, sign, _ in _signs_of_life(sources)), default=0)


def ending_in_former_logs(
    run: Run, last_step: float | None, gone_at: float | None
) -> Ending | None:
    """How it ended, from a log that has since moved on to the next job, or that it shared."""
    found: list[Ending] = []
    for log in run.former_logs if last_step else ():
        # While it may be alive, only an ending that closed a launch can be its own.
        shared = [*log.withdrawn_endings, log.ending] if gone_at else []
        found += filter(None, (*log.earlier_endings, *shared))
    earliest, latest = (last_step or 0) - SAME_MOMENT, gone_at or (last_step or 0) + _SAME_INCIDENT
    return min(
        (e for e in found if earliest <= e.time <= latest), key=lambda e: e.time, default=None
    )


def ending_before_last_flush(run: Run, gone_at: float) -> Ending | None:
    """A dying process prints its traceback first, and then the steps that it had buffered."""
    for source in run.sources:
        for ending in source.withdrawn_endings[-1:]:
            is_last_write = ending.time > (source.time_of(Milestone.STEP) or 0) - SAME_MOMENT
            if is_last_write and 0 <= gone_at - ending.time + SAME_MOMENT < LAST_WORDS:
                return ending
    return None


def _of_latest_launch(standing: list[tuple[SourceSummary, Ending]]) -> list[Ending]:
    """A log that began after another had ended is a new launch, unless it only echoes that end."""
    failed = [source for source, ending in standing if not ending.secondary]
    began = max((source.launch_arrival or 0 for source in failed), default=0)
    job = max((int(source.job_id or 0) for source, _ in standing), default=0)
    return [
        ending
        for source, ending in standing
        if ending.time >= began - LAST_WORDS and int(source.job_id or job) == job
    ] or [ending for _, ending in standing]


def _may_be_of_an_earlier_launch(log: SourceSummary, run: Run) -> bool:
    """In a copy, file times are lost: a bare traceback cannot be placed among the launches."""
    events = run.sources[0]
    is_copy = abs(events.modified - events.last_stated_time) > _SAME_MOMENT_BY_FILE_TIME
    is_bare = log.traits.free_text and log.step is None
    return is_copy and is_bare and len(log.earlier_endings) + 1 < events.launches_with_points


def _signs_of_life(sources: Sequence[SourceSummary]) -> list[tuple[SourceSummary, Moment, bool]]:
    signs = []
    for source in sources:
        moments = source.moments
        if Milestone.STEP in moments and not (source.ending and moments[Milestone.STEP].guessed):
            signs.append((source, moments[Milestone.STEP], False))
        if launch := believable_launch(source):
            signs.append((source, launch, True))
    return signs


def believable_launch(source: SourceSummary) -> Moment | None:
    """A log without times that only ever showed its banner does not say when it began."""
    launch = source.moments.get(Milestone.LAUNCH)
    return None if launch and launch.guessed and not source.earlier_endings else launch


def _is_after(sign: Moment, time: float, file_time: float) -> bool:
    if sign.guessed:
        return sign.time > max(time, file_time) + _SAME_MOMENT_BY_FILE_TIME
    return sign.time > time + SAME_MOMENT


def _root_cause(endings: list[Ending]) -> Ending | None:
    if not endings:
        return None
    newest = max(ending.time for ending in endings)
    finished = max((e.time for e in endings if e.state is State.FINISHED), default=None)

    def weight(ending: Ending) -> tuple[float, bool, bool, float]:
        rank: float
        if ending.state is State.CRASHED:
            is_over = finished is not None and (
                ending.secondary or ending.time < finished - SAME_MOMENT
            )
            rank = 3 if is_over else 1
        elif ending.state is State.ENDED:  # Launchers end the other ranks with SIGTERM.
            rank = 1.5
        else:
            rank = 2 if ending.state is State.FINISHED else 0 if finished is None else 3
        # When one rank dies, the others lose their connection to it.
        is_echo = ending.secondary or ending.cause is Cause.COMMUNICATION
        is_vague = ending.secondary or ending.cause is Cause.EXCEPTION
        return rank, is_echo, is_vague, ending.time

    return min((e for e in endings if e.time > newest - _SAME_INCIDENT), key=weight)
