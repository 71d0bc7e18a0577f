"""What is wrong with a run, and what usually mends it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from training_exporter.core.exit_status import signal_of
from training_exporter.core.incidents import Incident
from training_exporter.core.snapshot import RunSnapshot
from training_exporter.core.vocabulary import Cause, IncidentKind, Reason, Role, State
from training_exporter.history.report.gather import last_sign
from training_exporter.history.report.model import RunHistory
from training_exporter.wording.catalogue import Phrasebook
from training_exporter.wording.numbers import count, number

_SILENT = (State.STALLED, State.ENDED, State.INACTIVE)
_INSTABILITY = (
    IncidentKind.LOSS_SPIKE,
    IncidentKind.LOSS_DIVERGENCE,
    IncidentKind.LOSS_NOT_FINITE,
    IncidentKind.GRADIENT_EXPLOSION,
)
_GRAVEST = (IncidentKind.LOSS_NOT_FINITE, IncidentKind.LOSS_DIVERGENCE, IncidentKind.LOSS_COLLAPSE)
_EARLY_SHARE = 0.15
_SHORT_WARMUP_SHARE = 0.02
_MAX_EARLY_STEP = 5000
_MAX_SHORT_WARMUP_STEPS = 500
_MAX_LISTED_STEPS = 4


@dataclass(frozen=True)
class RunFinding:
    title: str
    detail: str
    remedy: str
    unresolved: bool
    kind: IncidentKind | None = None


def findings(history: RunHistory, say: Phrasebook, now: float) -> list[RunFinding]:
    """The run's fate, if it is bad, and then one finding for each kind of incident."""
    run, found = history.run, []
    if run.state is State.CRASHED:
        remedy = say(f"cause.{run.cause or 'exception'}.remedy")
        found.append(RunFinding(failure(run, say), run.message, remedy, True))
    elif history.state_name in _SILENT:
        title = state_label(history, say)
        remedy = say.first(f"remedy.{run.reason}", f"state.{run.state}.remedy")
        found.append(RunFinding(title, _silence(run, say, now), remedy, True))
    first_unstable = next((i for i in run.incidents if i.kind in _INSTABILITY), None)
    for incidents in _by_kind(run.incidents):
        warmup = (
            _warmup_remedy(history, incidents[0], say) if incidents[0] is first_unstable else ""
        )
        found.append(
            _finding(run, incidents, warmup or say(f"kind.{incidents[0].kind}.remedy"), say)
        )
    return found


def failure(run: RunSnapshot, say: Phrasebook) -> str:
    what = say(f"cause.{run.cause}") if run.cause else say("state.crashed").capitalize()
    return _with_ending(what, run, say)


def _with_ending(text: str, run: RunSnapshot, say: Phrasebook) -> str:
    """Adds what the text cannot have said. Python ends with status 1 after any error."""
    notes, status = [], run.exit_status
    if status and run.reason is not Reason.TERMINATED and not (status == 1 and run.message):
        if not (sent := signal_of(status)):
            notes.append(say("exited_with", status))
        else:
            notes.append(sent.name if run.cause is Cause.KILLED else say("killed_by", sent.name))
    if run.restarts:
        notes.append(say("after_restarts", count(run.restarts)))
    return say("with_notes", text, say("separator").join(notes)) if notes else text


def state_label(history: RunHistory, say: Phrasebook) -> str:
    if history.state_name != (state := history.run.state):
        return say(history.state_name)
    return say("silent") if state is State.INACTIVE else say(f"state.{state}").capitalize()


def concern(history: RunHistory, say: Phrasebook, now: float) -> str:
    """Why the run needs attention, in one line."""
    parts = [_silence(history.run, say, now)] if history.state_name in _SILENT else []
    for incidents in _by_kind(history.concerns):
        last = incidents[-1]
        times = f" ×{len(incidents)}" if len(incidents) > 1 else ""
        parts.append(
            say("what_at_step", what=say(f"kind.{last.kind}"), step=count(last.step)) + times
        )
    return say("separator").join(parts)


def is_derived(incident: Incident, say: Phrasebook) -> bool:
    """Whether its value is worked out from the tag, and so is no point on the tag's curve."""
    return f"kind.{incident.kind}.measure" in say


def _silence(run: RunSnapshot, say: Phrasebook, now: float) -> str:
    since = (run.state is not State.ENDED and run.last_progress) or last_sign(run)
    time = say.duration(now - since if since else None)
    if run.state is State.STALLED and run.planned_steps:
        planned = count(run.planned_steps)
        return say("stalled_midway", time=time, step=count(run.step), planned=planned)
    text = say(f"state.{run.state}.silence", time=time)
    if run.state is State.STALLED and run.resident_memory_bytes is not None:
        text = say("stalled_alive", time=time)
    if run.state is State.ENDED and run.reason not in (None, Reason.GONE):
        text = say("gone_because", time=time, reason=say.reason(run).rstrip(".。"))
    return _with_ending(text, run, say)


def _by_kind(incidents: Sequence[Incident]) -> list[list[Incident]]:
    """Unresolved kinds come first, and of those the ones that ruin a run."""
    kinds: dict[IncidentKind, list[Incident]] = defaultdict(list)
    for incident in incidents:
        kinds[incident.kind].append(incident)
    return sorted(
        kinds.values(),
        key=lambda same: (not any(i.active for i in same), same[0].kind not in _GRAVEST),
    )


def _finding(
    run: RunSnapshot, incidents: list[Incident], remedy: str, say: Phrasebook
) -> RunFinding:
    last = incidents[-1]
    totals = run.incident_totals
    total = max(len(incidents), sum(n for (kind, _), n in totals.items() if kind is last.kind))
    steps = " / ".join(count(incident.worst[0]) for incident in incidents[-_MAX_LISTED_STEPS:])
    values = say(
        "finding_value" if last.expected is None else "finding_expected",
        tag=say(f"kind.{last.kind}.measure", tag=last.tag) if is_derived(last, say) else last.tag,
        value=number(last.worst[1], 3),
        expected=number(last.expected, 3),
    )
    where = say("finding_steps", steps=f"... {steps}" if total > _MAX_LISTED_STEPS else steps)
    unresolved = any(incident.active for incident in incidents)
    notes = [say("labelled", where, values)]
    notes += [say("finding_times", count=total)] * (total > 1) + [say("ongoing")] * unresolved
    return RunFinding(
        say(f"kind.{last.kind}"),
        say("separator").join(notes),
        remedy,
        unresolved,
        last.kind,
    )


def _warmup_remedy(history: RunHistory, incident: Incident, say: Phrasebook) -> str:
    length = history.run.planned_steps or history.run.step or 0
    is_early = incident.start_step <= min(_EARLY_SHARE * length, _MAX_EARLY_STEP)
    warmup = _warmup_steps(history, length)
    if not is_early or warmup is None:
        return ""
    if warmup > min(_SHORT_WARMUP_SHARE * length, _MAX_SHORT_WARMUP_STEPS):
        return ""
    return say("remedy.short_warmup", steps=count(warmup)) if warmup else say("remedy.no_warmup")


def _warmup_steps(history: RunHistory, length: int) -> int | None:
    """From the learning rate's own rise if it was logged, and else from the hyperparameters."""
    curve = history.curves.get(Role.LEARNING_RATE)
    peak = None
    if curve and len(curve.finite) > 1:
        peak = int(np.argmax(curve.values >= curve.finite.max()))
    if curve and peak:
        return int(curve.steps[peak])
    settings = {
        name.lower(): value
        for name, value in history.run.hparams.items()
        if "warmup" in name.lower() and not isinstance(value, str) and 0 <= value < np.inf
    }
    lengths = [
        value * length if value < 1 else value
        for name, value in settings.items()
        if name.endswith(("warmup", "steps", "iters", "ratio"))
    ]
    if lengths:
        return round(max(lengths))
    # A rate that is at its peak when first logged rose, if at all, before that step.
    if curve and peak == 0:
        return 0 if curve.steps[0] <= 1 else None
    return None
