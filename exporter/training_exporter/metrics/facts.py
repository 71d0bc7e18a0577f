"""The short-lived series whose labels the alerts quote. No label changes with time alone."""

import math
from collections.abc import Iterator

from training_exporter.core.exit_status import signal_of
from training_exporter.core.incidents import Incident
from training_exporter.core.snapshot import RunSnapshot
from training_exporter.core.vocabulary import IncidentKind, Role, State
from training_exporter.metrics import catalog as c
from training_exporter.metrics.catalog import Sample

_KEPT_SECONDS = 86_400  # The longest `alerts.event_hold`.
_BREAKING = (IncidentKind.LOSS_NOT_FINITE, IncidentKind.LOSS_COLLAPSE, IncidentKind.LOSS_DIVERGENCE)


def fact_samples(run: RunSnapshot, now: float) -> Iterator[Sample]:
    if run.historical or run.archived:
        return
    latest = {(one.kind, one.tag): one for one in run.incidents}.values()
    current = [one for one in latest if one.active or _is_recent(one.time, now)]
    for incident in current:
        yield c.ANOMALY_INFO, _of_incident(incident), 1
    restart = run.last_restart
    if restart and _is_recent(restart.time, now):
        yield c.LAST_RESTART, (str(restart.cause or ""), restart.message), restart.time
    yield c.ENDED_STALL, (), run.ended_stall
    yield c.RUN_FACTS, _of_run(run, is_troubled=bool(current or restart)), 1


def _is_recent(time: float | None, now: float) -> bool:
    return time is not None and now - time < _KEPT_SECONDS


def _of_incident(incident: Incident) -> tuple[str, ...]:
    step, value = incident.worst
    beside = ", ".join(f"{tag} = {_figure(other)}" for tag, other in incident.beside)
    expected = _figure(incident.expected)
    return incident.kind.value, incident.tag, str(step), _figure(value), expected, beside


def _of_run(run: RunSnapshot, is_troubled: bool) -> tuple[str, ...]:
    """A healthy run's series says only where its log is, and so never changes."""
    is_healthy = run.state is State.RUNNING and not is_troubled
    is_finished = run.state is State.FINISHED
    loss = run.values.get(Role.LOSS)
    facts = {
        "log": run.log,
        "checkpoint_step": None if is_healthy else run.last_checkpoint_step,
        "place": run.place,
        "exit_status": run.exit_status,
        "signal": sent.name if (sent := signal_of(run.exit_status)) else None,
        "restarts": run.restarts or None,
        "candidate": "true" if run.is_candidate else None,
        "loss": _figure(loss.value) if loss and is_finished else None,
        "broken": _what_broke(run) if is_finished else None,
    }
    return tuple("" if facts[name] is None else str(facts[name]) for name in c.RUN_FACTS.labels[2:])


def _what_broke(run: RunSnapshot) -> IncidentKind | None:
    lasting = {one.kind for one in run.incidents if one.active}
    if (loss := run.values.get(Role.LOSS)) and not math.isfinite(loss.value):
        lasting.add(IncidentKind.LOSS_NOT_FINITE)
    return next((kind for kind in _BREAKING if kind in lasting), None)


def _figure(value: float | None) -> str:
    """As Prometheus would print it."""
    if value is None:
        return ""
    return {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}.get(text := f"{value:.4g}", text)
