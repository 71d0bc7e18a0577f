"""Puts a run's values, verdict and resources together as its snapshot."""

import os
from functools import lru_cache
from math import inf, isnan

from training_exporter.core.paths import readable_name, relative_to
from training_exporter.core.snapshot import LaunchSummary, RunSnapshot
from training_exporter.core.text import mask_secrets
from training_exporter.core.vocabulary import LIVE_STATES, Role, State
from training_exporter.runs.judging.efficiency import efficiency_of
from training_exporter.runs.judging.evidence import Evidence
from training_exporter.runs.judging.exits import RecordedLaunch
from training_exporter.runs.judging.lifecycle import Verdict
from training_exporter.runs.judging.memory import RunMemory
from training_exporter.runs.judging.merged_values import MergedValues
from training_exporter.runs.judging.resources import Resources
from training_exporter.runs.judging.suspects import suspects_of
from training_exporter.runs.run import Run
from training_exporter.sources.lost_time import TimeUse, open_stall
from training_exporter.sources.summary import SourceSummary

_LAUNCHES_SHOWN = 20


def describe(
    run: Run,
    resources: Resources,
    memory: RunMemory,
    merged: MergedValues,
    facts: Evidence,
    verdict: Verdict,
    is_old: bool,
    now: float,
) -> RunSnapshot:
    marks = [source.mark for source in run.marks if source.mark]
    labels = dict(run.settings.labels)
    for mark in marks:
        labels.update(mark.labels)
    record = RecordedLaunch(run.records, now).first
    log, use = _log(run), _time_use(merged, facts, verdict, now)
    with_loss = merged.owners.get(Role.LOSS)
    incidents, totals = merged.incidents()
    left = merged.seconds_left() if verdict.state is State.RUNNING else None
    checkpoint, filesystem = resources.checkpoint, resources.filesystem
    return RunSnapshot(
        key=run.key,
        origin=run.root.origin,
        run=run.name,
        path=_shown_path(run),
        state=verdict.state,
        reason=verdict.reason,
        state_since=verdict.since,
        cause=verdict.cause,
        message=verdict.message,
        place=verdict.place,
        traceback=_traceback(facts, verdict),
        exit_status=verdict.exit_status,
        restarts=memory.restarts,
        last_restart=memory.restart,
        is_candidate=memory.is_candidate and facts.step is None,
        ended_stall=memory.ended_stall,
        historical=memory.alive_since is None,
        superseded=bool(facts.superseded or memory.superseded_at)
        and verdict.state is State.INACTIVE,
        archived=is_old and verdict.state not in LIVE_STATES,
        muted_until=max((mark.muted_until or 0 for mark in marks), default=0) or None,
        labels=labels,
        framework=run.framework,
        host=readable_name(run.sources[0].writers[-1].host) or (record.host if record else ""),
        user=memory.user or (record.user if record else ""),
        job_id=(record and record.job_id) or memory.job_id or run.job_id_in_names,
        log=readable_name(log.path) if log else "",
        log_end=log.last_bytes if log else b"",
        launches=_launches(run, facts, verdict),
        files=[path for source in run.sources for path in source.paths if source.exists],
        objective=merged.objective,
        step=facts.step,
        planned_steps=merged.planned_steps,
        values=merged.values,
        loss_recent_max=with_loss.loss.recent_max if with_loss else None,
        loss_smoothed=with_loss.loss_smoothed if with_loss else None,
        curves=merged.curves(),
        scalars=merged.scalars(),
        tensors=merged.tensors(),
        hparams=merged.hparams,
        started=facts.started,
        last_progress=facts.last_progress,
        last_output=facts.last_output,
        last_checkpoint=resources.checkpoint_time(now),
        last_checkpoint_step=checkpoint.step if checkpoint else None,
        checkpoint_interval=resources.checkpoint_interval,
        estimated_end=None if left is None else (facts.last_progress or now) + left,
        stall_threshold=verdict.threshold,
        incidents=incidents,
        incident_totals=totals,
        cards=resources.cards,
        suspects=suspects_of(resources, facts, verdict),
        diagnosis=resources.diagnosis,
        profile=resources.profile,
        goodput=use.effective / use.total if use.total else None,
        lost_seconds=_lost_seconds(use),
        efficiency=efficiency_of(run, merged, resources),
        resident_memory_bytes=resources.job.resident_memory_bytes,
        filesystem_avail_bytes=filesystem[0] if filesystem else None,
        filesystem_size_bytes=filesystem[1] if filesystem else None,
    )


def _shown_path(run: Run) -> str:
    root = run.root
    if run.sources[0].named:
        return readable_name(root.given)
    return readable_name(
        os.path.normpath(os.path.join(root.given, relative_to(run.key, root.path)))
    )


def _log(run: Run) -> SourceSummary | None:
    """The one that tells how it ended, or else the one that was written last."""
    logs = [source for source in run.sources if source.traits.shared]
    return max(logs, key=lambda one: (_tells_of_failure(one), one.modified), default=None)


def _tells_of_failure(log: SourceSummary) -> bool:
    return log.ending is not None and log.ending.state is State.CRASHED and not log.ending.secondary


def _traceback(facts: Evidence, verdict: Verdict) -> str:
    is_crashed = verdict.state is State.CRASHED
    return _masked(facts.failure.traceback) if facts.failure and is_crashed else ""


_masked = lru_cache(maxsize=256)(mask_secrets)


def _launches(run: Run, facts: Evidence, verdict: Verdict) -> list[LaunchSummary]:
    """A log knows how its earlier launches ended; event files only that there were some."""
    endings = [*max(run.sources, key=lambda source: len(source.earlier_endings)).earlier_endings]
    if run.has_events:
        count = max(one.launches_with_points for one in run.sources if one.traits.timed) - 1
        endings = ([None] * count + endings)[-count:] if count else []
    launches = [
        LaunchSummary(None, None if isnan(e.time) else e.time, e.state, e.cause, e.message)
        if e
        else LaunchSummary()
        for e in endings[-_LAUNCHES_SHOWN:]
    ]
    began = [one.launch_time for one in run.sources if not isnan(one.launch_time)]
    started = max(began, default=None) if launches else facts.started
    if verdict.state in LIVE_STATES:
        return [*launches, LaunchSummary(started)]
    latest = LaunchSummary(started, verdict.since, verdict.state, verdict.cause, verdict.message)
    return [*launches, latest]


def _time_use(merged: MergedValues, facts: Evidence, verdict: Verdict, now: float) -> TimeUse:
    paced = merged.owners.get(Role.LOSS) or merged.main
    use = paced.time_use if paced else TimeUse()
    if verdict.state is State.STALLED and facts.last_progress:
        waited = open_stall(facts.last_progress, (-inf, now))
        use += TimeUse(total=waited, stalled=waited) if use.total else TimeUse(untimed=waited)
    return use


def _lost_seconds(use: TimeUse) -> dict[str, float]:
    if not use.total:
        return {"stall": use.untimed} if use.untimed else {}
    return {"stall": use.stalled - use.restarting, "restart": use.restarting, "redone": use.redone}
