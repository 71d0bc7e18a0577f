"""Tells a sweep's next trial from a restart: it is another command, and begins afresh."""

from dataclasses import replace
from math import inf

from training_exporter.core.vocabulary import Cause, Reason, State
from training_exporter.runs.judging.endings import SAME_MOMENT
from training_exporter.runs.judging.evidence import Evidence
from training_exporter.runs.judging.lifecycle import Verdict
from training_exporter.runs.judging.memory import RunMemory
from training_exporter.runs.run import Run

_FIRST_SECONDS = 10.0  # A fast bar has come this far by the time we read it.
_SHORTEST_SHOWING = 60.0


def is_another_command(memory: RunMemory, facts: Evidence) -> bool:
    pairs = zip(memory.commands, facts.commands, strict=True)
    # `run` would take a crash that is shown for a reason to restart the whole sweep.
    return not facts.watched and any(old and new and old != new for old, new in pairs)


def began_afresh(run: Run, facts: Evidence, failed_at: float, failed_step: int | None) -> bool:
    """To be asked at the first step that follows the failure."""
    since = failed_at - SAME_MOMENT
    logs = (one for one in run.sources if one.traits.free_text)
    log = next((one for one in logs if (one.launch_arrival or 0) > since), None)
    if log and log.first_step is not None:
        return log.first_step <= log.pace.stride
    main = log or run.sources[0]
    step = main.bar_step or facts.step or 0
    is_early = step * (main.bar_seconds_per_step or inf) < _FIRST_SECONDS
    return step <= main.pace.stride or (is_early and step < (failed_step or inf) / 2)


def as_shown(
    verdict: Verdict, facts: Evidence, run: Run, memory: RunMemory, page_delay: float, now: float
) -> tuple[Verdict, Evidence]:
    """A trial's crash stays in sight until people have been told, although the next one runs."""
    trial = memory.failed_trial
    until = (memory.counted_at or 0) + max(_SHORTEST_SHOWING, 3 * page_delay)
    if trial is None or now >= until or memory.failure or verdict.state is State.CRASHED:
        return verdict, facts
    endings = (end for one in run.sources for end in (*one.withdrawn_endings, *one.earlier_endings))
    stated = {end.message: end for end in endings if end}.get(trial.message)
    crash = Verdict(State.CRASHED, Reason.FATAL_ERROR, trial.time, trial.cause or Cause.EXCEPTION)
    crash = replace(crash, message=trial.message, place=stated.place if stated else "")
    shown = replace(facts, step=memory.failed_step, failure=stated)
    return replace(crash, review_at=min(until, verdict.review_at)), shown
