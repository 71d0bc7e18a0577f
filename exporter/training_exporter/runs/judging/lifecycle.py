"""Evidence to a verdict. Pure: the time is an argument."""

from dataclasses import dataclass, replace
from math import inf, isnan

from training_exporter.config.runs import StallSettings
from training_exporter.core.observations import Ending
from training_exporter.core.vocabulary import LIVE_STATES, Cause, Reason, State
from training_exporter.runs.judging.evidence import Evidence
from training_exporter.runs.judging.exits import LAST_FLUSH, last_flush, reason_of_stated
from training_exporter.runs.judging.memory import RunMemory

DAY = 86_400.0
_SIGNS_OF_LIFE_SECONDS = 15.0
_LONGEST_WAIT_FOR_LIFE = 120.0
_MARK_FOLLOWS = 15.0  # A mark makes a candidate's crash critical, which would page again.
_OUTPUT_BUYS_THRESHOLDS = 3


@dataclass(frozen=True)
class Verdict:
    state: State
    reason: Reason
    since: float | None = None
    cause: Cause | None = None
    message: str = ""
    place: str = ""
    exit_status: int | None = None
    threshold: float | None = None
    review_at: float = inf  # When time alone may change it.


def judge(facts: Evidence, memory: RunMemory, stall: StallSettings, now: float) -> Verdict:
    if conclusion := facts.conclusion:
        ending, believed_at = conclusion.ending, conclusion.believed_at
        verdict = replace(_verdict_of(ending, conclusion.reason), exit_status=conclusion.status)
    elif facts.ending:
        ending = facts.ending
        ending = replace(ending, time=facts.last_output) if isnan(ending.time) else ending
        verdict, believed_at = _verdict_of(ending), _when_to_believe(ending, facts, memory)
    elif remembered := _remembered(facts, memory):
        return remembered
    elif facts.gone_at is not None:
        verdict, believed_at = _judge_gone(facts, facts.gone_at), facts.gone_at + last_flush(memory)
        ending = Ending(verdict.state)
    else:
        return _judge_alive(facts, memory, stall, now)
    is_bare_success = verdict.reason is Reason.EXIT_STATUS and verdict.state is State.FINISHED
    if is_bare_success and facts.only_evaluates:
        return _remembered(facts, memory) or _judge_gone(facts, ending.time)
    if memory.alive_since is None or memory.state is verdict.state:
        return verdict
    is_launcher_gone = facts.gone_at is not None and ending.cause is not Cause.PREEMPTED
    gives_up_at = ending.time + stall.startup_grace
    if ending.retryable and not is_launcher_gone and now < gives_up_at:
        return Verdict(State.STARTING, Reason.AWAITING_RESTART, ending.time, review_at=gives_up_at)
    is_early_crash = memory.is_candidate and memory.step is None and verdict.state is State.CRASHED
    if is_early_crash and facts.gone_at and verdict.reason is not Reason.MARKED_EXIT:
        believed_at = max(believed_at, facts.gone_at + _MARK_FOLLOWS)
    if memory.is_presumed and facts.gone_at and not facts.ending:  # A step may yet refute it.
        due = min(2 * facts.usual_gap or inf, facts.threshold)
        believed_at = max(believed_at, (facts.last_step or 0) + max(due, _SIGNS_OF_LIFE_SECONDS))
    if now >= believed_at:
        return verdict
    meanwhile = _remembered(facts, memory) or _judge_alive(facts, memory, stall, now)
    if meanwhile.state is State.STALLED and memory.state is not State.STALLED:  # One page will do.
        meanwhile = Verdict(State.RUNNING, Reason.STEPS_ADVANCE, memory.since)
    return replace(meanwhile, review_at=min(meanwhile.review_at, believed_at))


def _verdict_of(ending: Ending, reason: Reason | None = None) -> Verdict:
    reason = reason or reason_of_stated(ending)
    if ending.state is not State.CRASHED:
        return Verdict(ending.state, reason, ending.time)
    cause = ending.cause or Cause.EXCEPTION
    return Verdict(ending.state, reason, ending.time, cause, ending.message, ending.place)


def _remembered(facts: Evidence, memory: RunMemory) -> Verdict | None:
    """The file that told us may since have been overwritten by another job."""
    if memory.state in (*LIVE_STATES, State.INACTIVE) or not memory.state or memory.since is None:
        return None
    has_stepped = (facts.last_step or inf) > (memory.last_step or 0)
    is_launched = (facts.launched or 0) > memory.since and not facts.only_evaluates
    # An exit that was explained does not become a bare "gone", whatever its files show since.
    was_explained = memory.state is not State.ENDED
    is_same_exit = facts.gone_at is not None and facts.gone_at <= (memory.decided_at or 0)
    if (has_stepped or is_launched) and not (is_same_exit and was_explained):
        return None
    ending = Ending(memory.state, memory.cause, memory.message, memory.since, place=memory.place)
    return replace(_verdict_of(ending, memory.reason), exit_status=memory.exit_status)


def _when_to_believe(ending: Ending, facts: Evidence, memory: RunMemory) -> float:
    """Training often goes on after a traceback, so give it time for a step."""
    if ending.state in (State.FINISHED, State.CANCELLED):
        return -inf
    if facts.gone_at is not None:
        return facts.gone_at + LAST_FLUSH
    wait = _SIGNS_OF_LIFE_SECONDS
    if facts.may_restart:
        wait = _LONGEST_WAIT_FOR_LIFE
    elif ending.cause is Cause.EXCEPTION or (ending.state is State.CRASHED and not ending.cause):
        if not facts.process_alive:
            wait = max(wait, min(2 * facts.usual_gap, _LONGEST_WAIT_FOR_LIFE))
        elif facts.last_progress is None or facts.launched:
            wait = _LONGEST_WAIT_FOR_LIFE
        else:
            wait = max(2 * wait, min(3 * facts.usual_gap, facts.threshold))
    at_work = facts.last_activity if facts.process_alive and not ending.secondary else None
    return max(ending.time, memory.alive_since or 0, at_work or 0) + wait


def _judge_gone(facts: Evidence, gone_at: float) -> Verdict:
    if facts.at_last_step and not facts.only_evaluates:
        return Verdict(State.FINISHED, Reason.LAST_STEP_AND_GONE, gone_at)
    if facts.superseded:
        return _superseded(facts)
    if facts.only_evaluates:
        return Verdict(State.INACTIVE, Reason.ONLY_EVALUATED, gone_at)
    return Verdict(State.ENDED, Reason.GONE, gone_at)


def _judge_alive(facts: Evidence, memory: RunMemory, stall: StallSettings, now: float) -> Verdict:
    if facts.is_left_over:
        return _superseded(facts)
    if facts.last_progress is None or facts.launched is not None:
        return _judge_starting(facts, memory, stall, now)
    return _judge_progress(facts, memory, stall, facts.last_progress, now)


def _judge_starting(
    facts: Evidence, memory: RunMemory, stall: StallSettings, now: float
) -> Verdict:
    since = facts.launched or facts.started or facts.last_output
    if memory.state is State.STARTING and memory.since is not None and not facts.launched:
        since = min(since, memory.since)
    if facts.cell_ended:
        return Verdict(State.INACTIVE, Reason.CELL_ENDED, facts.last_output)
    is_watched = memory.alive_since is not None and not facts.only_evaluates
    patience = DAY if is_watched and not facts.superseded else stall.startup_grace
    gives_up_at = facts.last_output + max(patience, stall.startup_grace)
    if now >= gives_up_at:
        return _superseded(facts) if facts.superseded else _inactive(facts, memory)
    # Loading shards or mapping a data set is a start that is still under way.
    grace = max(since, facts.last_activity or since) + facts.startup_allowance - since
    reason = Reason.NO_STEP_YET
    return Verdict(State.STARTING, reason, since, threshold=grace, review_at=gives_up_at)


def _judge_progress(
    facts: Evidence, memory: RunMemory, stall: StallSettings, progress: float, now: float
) -> Verdict:
    threshold = facts.threshold
    by_output = min(facts.last_output + threshold, progress + _OUTPUT_BUYS_THRESHOLDS * threshold)
    by_work = max(progress, facts.last_activity or progress) + threshold
    # Once it has stalled, only real work revives it; one more warning in the log does not.
    stays_stalled = memory.state is State.STALLED and memory.last_progress == progress
    deadline = by_work if stays_stalled else max(by_work, by_output)
    if facts.seems_done and facts.process_alive:
        deadline = max(deadline, progress + stall.startup_grace)  # It may be saving or uploading.
    allowed = deadline - progress
    if now < deadline:
        since = memory.since if memory.state is State.RUNNING else None
        first = facts.started if memory.state is None else progress
        reason = Reason.STEPS_ADVANCE if facts.step is not None else Reason.LOG_GROWS
        return Verdict(
            State.RUNNING, reason, since or first or progress, threshold=allowed, review_at=deadline
        )
    if facts.reached_plan or (facts.seems_done and not facts.process_alive):
        return Verdict(State.FINISHED, Reason.LAST_STEP_AND_QUIET, deadline)
    if facts.superseded:
        return _superseded(facts)
    if facts.cell_ended:
        return Verdict(State.INACTIVE, Reason.CELL_ENDED, facts.last_output)
    if memory.state is State.INACTIVE and memory.last_progress == progress:
        return _inactive(facts, memory)  # Whatever made it so may since have been deleted.
    gives_up_at = max(by_work - threshold + DAY, deadline + DAY / 2)
    if memory.alive_since is None or now >= gives_up_at:
        return _inactive(facts, memory)
    reason = Reason.NO_PROGRESS
    since = memory.since if stays_stalled else deadline
    return Verdict(State.STALLED, reason, since, threshold=allowed, review_at=gives_up_at)


def _superseded(facts: Evidence) -> Verdict:
    return Verdict(State.INACTIVE, Reason.SUPERSEDED, facts.last_output)


def _inactive(facts: Evidence, memory: RunMemory) -> Verdict:
    reason = Reason.SILENT_BEFORE_US if memory.alive_since is None else Reason.SILENT_FOR_LONG
    return Verdict(State.INACTIVE, reason, facts.last_output)
