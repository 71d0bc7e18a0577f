"""A page for one run."""

from collections.abc import Sequence

import numpy as np
from reportlab.platypus import Flowable

from training_exporter.core.snapshot import RunSnapshot
from training_exporter.core.vocabulary import Role
from training_exporter.history.report.axes import Axis, step_axis, value_axis
from training_exporter.history.report.charts import (
    Chart,
    ChartLine,
    IncidentDot,
    chart_rows,
    chart_width,
)
from training_exporter.history.report.comparison import by_interest
from training_exporter.history.report.curves import Curve
from training_exporter.history.report.efficiency import efficiency_section
from training_exporter.history.report.findings import RunFinding, findings, is_derived, state_label
from training_exporter.history.report.model import RunHistory
from training_exporter.history.report.overview import bookmark, latest
from training_exporter.history.report.style import (
    BLUE,
    FAINT,
    INK,
    MUTED,
    ORANGE,
    PALE_BLUE,
    RED,
    STATE_COLOURS,
    Cell,
    Column,
    Content,
    Style,
)
from training_exporter.history.report.widgets import Bookmark, Tile, Tiles
from training_exporter.wording import numbers

_SPEEDS = (Role.TOKENS_PER_SECOND, Role.SAMPLES_PER_SECOND, Role.STEP_DURATION)
_MIN_SMOOTHED_POINTS = 200
_MAX_HPARAMS = 20
_MAX_RESTARTS = 50


def run_page(history: RunHistory, style: Style, now: float) -> list[Flowable]:
    run, found = history.run, findings(history, style.say, now)
    details = (run.framework, run.host or run.origin, run.user, run.job_id, run.path)
    return [
        Bookmark(bookmark(run), style.fonts.printable(run.run)),
        style.title(run.run),
        style.text(" · ".join(filter(None, details)), 8, MUTED),
        _tiles(history, style),
        _dates(run, style),
        *(_charts(history, found, style) or [style.note(style.say("no_curves"))]),
        *_findings(found, style),
        *efficiency_section(run, style),
        *_hparams(run, style),
    ]


def _tiles(history: RunHistory, style: Style) -> Tiles:
    run, use, say = history.run, history.time_use, style.say
    tiles = [
        Tile(say("state"), state_label(history, say), STATE_COLOURS[history.state_name]),
        Tile(say("step"), numbers.steps(run.step, run.planned_steps), share=1.4),
        Tile(say("role.loss"), latest(run, Role.LOSS)),
        Tile(say("role.eval_loss"), latest(run, Role.EVAL_LOSS)),
        Tile(say("effective"), numbers.percent(use.effective, use.total), share=1.2),
    ]
    return Tiles(style, tiles, 12)


def _dates(run: RunSnapshot, style: Style) -> Flowable:
    say = style.say
    times = {
        "started": run.started,
        "last_progress": run.last_progress,
        "last_checkpoint": run.last_checkpoint,
        "estimated_end": run.estimated_end,
    }
    texts = {key: say.time(time) for key, time in times.items() if time}
    if "last_checkpoint" in texts and run.last_checkpoint_step is not None:
        step = numbers.count(run.last_checkpoint_step)
        texts["last_checkpoint"] = say("what_at_step", what=texts["last_checkpoint"], step=step)
    if run.restarts:
        texts["restarts"] = numbers.count(run.restarts)
    return style.note(" · ".join(say("labelled", say(k), t) for k, t in texts.items()))


def _charts(history: RunHistory, found: Sequence[RunFinding], style: Style) -> list[Flowable]:
    curves = [*history.curves.values(), *history.other_curves]
    if not curves:
        return []
    speeds = [role for role in _SPEEDS if _is_drawable(history.curves.get(role))][:1]
    roles = (
        Role.LEARNING_RATE,
        Role.GRAD_NORM,
        *speeds,
        Role.ACCURACY,
        Role.REWARD,
        Role.LOSS_SCALE,
    )
    small: list[tuple[str, Curve, Role | None]] = [
        (style.say(f"role.{role}"), history.curves[role], role)
        for role in roles
        if _is_drawable(history.curves.get(role))
    ]
    small += [(curve.tag, curve, None) for curve in history.other_curves]
    per_row = 2 if len(small) in (1, 2, 4) else 3
    charts = [
        Chart(
            style,
            title,
            _lines(curve, style, labelled=False),
            chart_width(per_row),
            100 if history.run.hparams else 130,
            dots=_dots(history, found, [curve], style, own_only=True),
            not_finite=_not_finite(curve),
            y=_small_axis(curve, role),
        )
        for title, curve, role in small
    ]
    return chart_rows(_loss_chart(history, found, style), 1) + chart_rows(charts, per_row)


def _is_drawable(curve: Curve | None) -> bool:
    return curve is not None and curve.points > 1


def _small_axis(curve: Curve, role: Role | None) -> Axis:
    if role is Role.LEARNING_RATE:
        return value_axis(curve.values, log_ratio=np.inf, from_zero=True)
    return value_axis(curve.values, from_zero=role in _SPEEDS)


def _loss_chart(history: RunHistory, found: Sequence[RunFinding], style: Style) -> list[Chart]:
    loss, evaluation = (history.curves.get(role) for role in (Role.LOSS, Role.EVAL_LOSS))
    curves = [curve for curve in (loss, evaluation) if curve]
    if not curves:
        return []
    lines = _lines(loss, style, labelled=True) if loss else []
    if evaluation:
        label = style.say("role.eval_loss")
        lines.append(ChartLine(evaluation.steps, evaluation.values, ORANGE, 1.2, label))
    dots = _dots(history, found, curves, style, own_only=False)
    steps = np.concatenate([*(curve.steps for curve in curves), [dot.step for dot in dots]])
    chart = Chart(
        style,
        style.say("role.loss"),
        lines,
        chart_width(1),
        (190 if history.run.hparams else 250) - (50 if history.run.profile else 0),
        dots=dots,
        restarts=history.restarts[-_MAX_RESTARTS:],
        not_finite=[step for curve in curves for step in _not_finite(curve)],
        x=step_axis(steps),
    )
    return [chart]


def _lines(curve: Curve, style: Style, *, labelled: bool) -> list[ChartLine]:
    def label(key: str) -> str:
        return style.say(key) if labelled else ""

    lines, kept = [], ~curve.superseded
    if curve.superseded.any():
        rolled_back = np.where(kept, np.nan, curve.values)
        lines.append(ChartLine(curve.steps, rolled_back, FAINT, 0.6, label("rolled_back")))
    steps, values = curve.steps[kept], curve.values[kept]
    if curve.points < _MIN_SMOOTHED_POINTS:
        return [*lines, ChartLine(steps, values, BLUE, 1, label("role.loss"))]
    return [
        *lines,
        ChartLine(steps, values, PALE_BLUE, 0.5, label("role.loss")),
        ChartLine(curve.level_steps, curve.levels, BLUE, 1.1, label("level")),
    ]


def _not_finite(curve: Curve) -> list[float]:
    return list(curve.steps[~np.isfinite(curve.values)])


def _dots(
    history: RunHistory,
    found: Sequence[RunFinding],
    curves: Sequence[Curve],
    style: Style,
    *,
    own_only: bool,
) -> list[IncidentDot]:
    """Each incident carries the number of its row among the findings."""
    rows = {finding.kind: str(place) for place, finding in enumerate(found, 1)}
    tags = {curve.tag for curve in curves}
    dots = []
    for incident in history.run.incidents:
        is_own = incident.tag in tags and not is_derived(incident, style.say)
        if is_own or not own_only:
            step, value = incident.worst
            dots.append(IncidentDot(step, value if is_own else None, rows[incident.kind]))
    return dots


def _findings(found: Sequence[RunFinding], style: Style) -> list[Flowable]:
    if not found:
        return []
    columns = [Column("", 3), Column(style.say("finding"), 47), Column(style.say("remedy"), 50)]
    rows: list[list[Content]] = [
        [
            Cell(str(place), RED, bold=True),
            [
                style.text(finding.title, colour=RED if finding.unresolved else INK, bold=True),
                style.text(finding.detail, 7.5, MUTED),
            ],
            style.text(finding.remedy, 8),
        ]
        for place, finding in enumerate(found, 1)
    ]
    return [style.heading(style.say("findings")), style.table(columns, rows, "TOP")]


def _hparams(run: RunSnapshot, style: Style) -> list[Flowable]:
    names = sorted(run.hparams, key=by_interest)[:_MAX_HPARAMS]
    if not names:
        return []
    pairs: list[list[Content]] = [
        [Cell(name, MUTED, size=7.5), Cell(numbers.hparam(run.hparams[name]), size=7.5)]
        for name in names
    ]
    pairs += [["", ""]] * (len(pairs) % 2)
    rows = [left + right for left, right in zip(pairs[::2], pairs[1::2], strict=True)]
    table = style.table([Column("", 1)] * 4, rows)
    return [style.heading(style.say("hparams")), table, *style.more(len(run.hparams), len(names))]
