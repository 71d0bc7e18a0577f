"""How long a run may go without progress, going by its own pace."""

from collections.abc import Sequence
from math import isnan

from training_exporter.config.runs import StallSettings
from training_exporter.core.vocabulary import Role
from training_exporter.formats import intervals
from training_exporter.runs.run import Run
from training_exporter.sources.pace import PaceSummary
from training_exporter.sources.summary import SourceSummary

_TRUSTED_GAPS = 3
_ONLY_CHECKPOINTS = 86_400.0
_SLOW_STEP = 20.0  # Seconds. Assumed while nothing shows how long a step takes.
_SLOW_INTERVAL = 7_200.0  # A slower first step is believed up to this much time between points.
_SAME_WRITE = 1.0


def stall_threshold(run: Run, remembered: float | None, checkpoint_interval: float | None) -> float:
    stall = run.settings.stall
    if stall.threshold is not None:
        return stall.threshold
    appended = [source for source in run.step_sources if not source.traits.rewritten]
    if not appended:
        return (
            stall.longest_silence(checkpoint_interval) if checkpoint_interval else _ONLY_CHECKPOINTS
        )
    paces = [pace for source in appended for pace in _paces(source)]
    trusted = [pace.usual_gap or 0 for pace in paces if pace.gaps_seen >= _TRUSTED_GAPS]
    if not trusted:
        planned = _planned_gap(run, appended, checkpoint_interval)
        return _before_pace_is_known(appended, paces, stall, remembered, planned)
    # A pause for evaluation shows in every source, on top of that source's usual gap.
    pause = max(pace.longest_healthy_gap - (pace.usual_gap or 0) for pace in paces)
    threshold = stall.longest_silence(min(trusted), pause)
    if threshold < 2 * stall.startup_grace and _is_at_first_pause(run, appended):
        return 2 * stall.startup_grace
    return threshold


def startup_allowance(run: Run) -> float:
    """How long a launch may take to show a step. Without a bar, that is its first logged one."""
    sources, grace = run.step_sources, run.settings.stall.startup_grace
    gaps = [gap for source in sources for pace in _paces(source) if (gap := pace.usual_gap)]
    if gaps:
        return max(grace, 2 * min(gaps))
    if any(source.traits.free_text for source in sources):
        return grace
    interval = intervals.logging_interval(_hparams(run)) or 0
    return max(grace, min(3 * _SLOW_STEP * interval, _ONLY_CHECKPOINTS))


def _hparams(run: Run) -> intervals.Hparams:
    return {name: value for one in reversed(run.sources) for name, value in one.hparams.items()}


def _is_at_first_pause(run: Run, sources: Sequence[SourceSummary]) -> bool:
    """Whether the first planned evaluation or save is due, so that its length is not yet known."""
    latest = max(sources, key=lambda source: source.step or 0)
    step, hparams = latest.step or 0, _hparams(run)
    stride = 1 if latest.bar_pace.points else latest.pace.stride
    due: list[float] = [*intervals.pause_intervals(hparams)]
    epoch = next((one.values[Role.EPOCH] for one in sources if Role.EPOCH in one.values), None)
    if epoch and epoch.value > 0 and intervals.pauses_each_epoch(hparams):
        due.append(epoch.step / epoch.value)
    return any(step <= at <= step + stride for at in due)


def _planned_gap(
    run: Run, sources: Sequence[SourceSummary], checkpoint_interval: float | None
) -> float:
    """The time to the next point, going by the logging interval."""
    hparams = _hparams(run)
    interval = intervals.logging_interval(hparams) or max(one.pace.stride for one in sources)
    speeds = [one.pace.seconds_per_step or _reported_step_time(one) for one in sources]
    seconds = next(filter(None, speeds), None)
    if seconds is None and checkpoint_interval:  # A save counts as progress too.
        return checkpoint_interval
    if seconds is None:
        # The wait for the first point includes the start-up, so this errs on the long side.
        wait, steps = _wait_for_first_point(sources) or 0, max(one.pace.stride for one in sources)
        slowest = max(_SLOW_STEP, _SLOW_INTERVAL / interval)
        seconds = min(wait / steps, slowest) if wait > _SAME_WRITE else _SLOW_STEP
    return min(seconds * interval, _ONLY_CHECKPOINTS / 3)


def _before_pace_is_known(
    sources: Sequence[SourceSummary],
    paces: Sequence[PaceSummary],
    stall: StallSettings,
    remembered: float | None,
    planned_gap: float,
) -> float:
    hints = [gap for pace in paces if (gap := pace.usual_gap) is not None]
    hints += _reported_gaps(sources)
    floor = stall.longest_silence(max([*hints, *(pace.earlier_gap or 0 for pace in paces)]))
    has_points = max(pace.points for pace in paces) >= _TRUSTED_GAPS
    if not has_points:
        floor = max(floor, stall.longest_silence(planned_gap), remembered or 0)
    saw_launch = any(source.launch_arrival for source in sources)
    if remembered is not None and has_points and not saw_launch:
        return max(floor, remembered)
    wait = _wait_for_first_point(sources)
    has_a_clue = has_points and (hints or wait is not None)
    return max(floor, 2 * (wait or 0), 0 if has_a_clue else 2 * stall.startup_grace)


def knows_pace(run: Run, gaps: int = _TRUSTED_GAPS) -> bool:
    return any(pace.gaps_seen >= gaps for one in run.step_sources for pace in _paces(one))


def _paces(source: SourceSummary) -> list[PaceSummary]:
    return [source.pace, source.bar_pace, source.arrival_pace]


def _reported_gaps(sources: Sequence[SourceSummary]) -> list[float]:
    """For a log without times that prints its own speed."""
    return [
        seconds * source.pace.stride
        for source in sources
        if (seconds := _reported_step_time(source))
    ]


def _reported_step_time(source: SourceSummary) -> float | None:
    logged = source.values.get(Role.STEP_DURATION)
    seconds = logged.value if logged else source.bar_seconds_per_step
    return seconds if seconds is not None and 0 < seconds < _ONLY_CHECKPOINTS else None


def _wait_for_first_point(sources: Sequence[SourceSummary]) -> float | None:
    """A redirected stdout comes in bursts, and the first burst says how far apart they are."""
    waits = [
        first - source.first_output
        for source in sources
        if source.first_output is not None and not isnan(first := source.pace.first_time)
    ]
    return max(waits, default=None)
