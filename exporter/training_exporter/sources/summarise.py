"""Freezes a source's state, and moves its times from the writer's clock to ours."""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan
from typing import TypeVar

from training_exporter.config.limits import Limits
from training_exporter.config.runs import RunSettings
from training_exporter.core.observations import Checkpoint, Ending, Identity
from training_exporter.core.vocabulary import Role
from training_exporter.files.roots import Root
from training_exporter.formats.events.names import EventFileName
from training_exporter.formats.format import Traits
from training_exporter.sources.clock import SourceClock
from training_exporter.sources.pace import PaceSummary
from training_exporter.sources.state import SourceState
from training_exporter.sources.summary import SourceFiles, SourceSummary

_Dated = TypeVar("_Dated", Checkpoint, Ending)


def summarise(files: SourceFiles, state: SourceState, clock: SourceClock) -> SourceSummary:
    measured, offset = state.measurements, clock.offset
    arrivals = clock.arrivals.summary(0)
    held_back = state.buffered_seconds and max(state.buffered_seconds, arrivals.usual_gap or 0)
    scalars = measured.table.latest(after=measured.launch_order if state.has_outrun_values else 0)

    def ours(one: _Dated) -> _Dated:
        return replace(one, time=one.time + offset) if offset else one

    return SourceSummary(
        **vars(replace(files, writers=_writers(files, state.identity))),
        title=state.identity.name,
        framework=measured.declared_framework or measured.framework,
        objective=measured.objective,
        is_training=state.is_training,
        output_folders=state.output_folders,
        hparams=state.hparams,
        mark=state.mark,
        record=state.record,
        step=state.step,
        first_step=state.first_step,
        planned_steps=state.planned_steps,
        values={role: one for role, one in measured.named_values().items() if one.tag in scalars},
        scalars=scalars,
        tensors=dict(measured.tensors),
        loss=measured.loss.summary(),
        curves={
            role: builder.curve()
            for role, builder in {
                Role.STEP_DURATION: measured.measured_speed,
                **measured.curves,
            }.items()
            if builder.count
        },
        time_use=measured.account.use(),
        loss_smoothed=measured.detectors.loss_level(),
        incidents=clock.on_our_clock(measured.detectors.incidents()),
        incident_totals=measured.detectors.totals(),
        pace=_as_delivered(measured.pace.summary(offset), held_back),
        bar_pace=state.bar_pace.summary(offset),
        arrival_pace=_as_delivered(arrivals, held_back),
        bar_seconds_per_step=state.bar_seconds_per_step,
        launches=state.launches,
        launches_with_points=measured.launches_with_points,
        was_resumed=measured.launches_with_points > 1 or measured.rollbacks > 0,
        launch_time=state.launch_time + offset,
        launch_arrival=clock.launch_arrival,
        ending=state.ending and ours(state.ending),
        earlier_endings=tuple(one and ours(one) for one in state.earlier_endings),
        withdrawn_endings=tuple(map(ours, state.withdrawn_endings)),
        checkpoints=tuple(map(ours, state.checkpoints)),
        moments=dict(clock.moments),
        first_output=clock.first_output,
        last_output=clock.last_output,
        last_stated_time=state.own_time,
        appeared_live=clock.appeared_live,
        grew_live=clock.grew_live,
        stepped_live=clock.stepped_live,
    )


def _writers(files: SourceFiles, identity: Identity) -> Sequence[EventFileName]:
    if not identity.host:
        return files.writers
    time = None if isnan(identity.time) else identity.time
    return [EventFileName(time, identity.host, identity.pid)] * len(files.paths)


def _as_delivered(pace: PaceSummary, held_back: float) -> PaceSummary:
    """Points come no more often than the writer's buffer is emptied."""
    if pace.usual_gap is None or pace.usual_gap >= held_back:
        return pace
    longest = pace.longest_healthy_gap + held_back - pace.usual_gap
    return pace._replace(usual_gap=held_back, longest_healthy_gap=longest)


def summarise_absent(path: str, folder: str, root: Root, modified: float) -> SourceSummary:
    """Stands in for the files of a run that lost them while it lived."""
    writers = [EventFileName(None, "", None)]
    files = SourceFiles((path, ""), root, folder, [path], writers, modified, Traits(), exists=False)
    return summarise(files, SourceState(RunSettings(), Limits()), SourceClock())
