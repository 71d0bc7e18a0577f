"""What the followers in `progress` would do for each row of a table, done for all rows at once."""

from collections import deque
from math import nan
from typing import NamedTuple

import numpy as np

from training_exporter.core.arrays import Floats, Ints, Mask
from training_exporter.formats.console.emitter import MAX_STEP, Emitter
from training_exporter.formats.console.progress import trainer_dicts
from training_exporter.formats.console.progress.bars import BESIDE_STEPS, Bars
from training_exporter.formats.console.progress.global_step import StepCounter
from training_exporter.formats.console.progress.metric_lines import MetricLines
from training_exporter.formats.console.progress.trainer_dicts import MAX_WAITING, TrainerDicts
from training_exporter.formats.console.recognition import keys
from training_exporter.formats.console.recognition.layout import LineLayout


class DictTable(NamedTuple):
    """Training dicts, and the redraws of the bar from before the first until after the last."""

    tags: tuple[str, ...]
    values: Floats
    next_bar: Ints  # For each dict, the index of the redraw after it.
    pace_before: Floats
    bar_steps: Ints
    bar_follows_wipe: Mask


def record_table(
    emitter: Emitter,
    tags: tuple[str, ...],
    steps: Ints,
    times: Floats,
    table: Floats,
    kept: Mask | None = None,
) -> None:
    """`Emitter.record` for a row of values at each of some new, rising steps."""
    ids = np.array(emitter.tag_ids(tags), dtype=np.int64)
    rows, columns = np.nonzero(np.ones(table.shape, dtype=bool) if kept is None else kept)
    emitter.output.add_columns((ids[columns], steps[rows], times[rows], table[rows, columns]))
    if len(rows):
        last_tags = tuple(tags[column] for column in columns[rows == rows[-1]])
        emitter.note_recorded(int(steps[rows[-1]]), last_tags)


def fresh_values(last: dict[str, float], tags: tuple[str, ...], table: Floats) -> Mask:
    """Which values of successive redraws `BarValues` would record. Updates its `last`."""
    before = np.vstack([[last.get(tag, nan) for tag in tags], table[:-1]])
    is_fresh: Mask = (table != before) & ~(np.isnan(table) & np.isnan(before))
    is_fresh[0] |= [tag not in last for tag in tags]
    is_loss = np.array([tag == keys.LOSS for tag in tags])
    is_fresh |= is_loss & ((table == 0) | ~np.isfinite(table))
    last.update(zip(tags, table[-1].tolist(), strict=True))
    return is_fresh


def bar_offset(bars: Bars, count: int) -> int | None:
    """What turns counts into steps, if the bar just read put the training bar at `count`."""
    bar = bars.main
    if bar is None or not bars.counts_steps or bars.side or bars.needs_every_draw:
        return None
    return bar.counter.offset if bar.counter.count == count else None


def steady_counter(
    metric_lines: MetricLines, layout: LineLayout, line: bytes
) -> StepCounter | None:
    """The counter, if the line just read moved it and more such lines need no closer look."""
    counter, count = metric_lines.counter, layout.position(line).count
    if counter is None or layout.counter != metric_lines.counter_name:
        return None
    if layout.epoch and counter.epoch is None:  # It is a line within a round.
        return None
    return counter if counter.count == count and metric_lines.step == counter.step else None


def counts_on(counter: StepCounter, bars: Bars, counts: Ints, drawn: Ints) -> bool:
    """Whether all counts are steps that `Bars.reconcile` would leave alone.

    `drawn` is the count of the training bar before each, or -1 if it has not moved.
    """
    if counter.offset + int(counts[-1]) > MAX_STEP:
        return False
    bar = bars.main
    if bar is None:
        return True
    is_alike = bar.counter.offset == counter.offset and counter.total in (None, bar.total)
    is_behind = (counts <= np.maximum(drawn, bar.counter.count) + BESIDE_STEPS).all()
    return bars.counts_steps and bar.is_proven and is_alike and bool(is_behind)


def place_dicts(dicts: TrainerDicts, table: DictTable) -> Ints | None:
    """Their steps, if each simply takes its own wipe's or its bar's. Moves `dicts` past them."""
    if dicts.waiting or dicts.is_wiped or keys.EPOCH not in table.tags:
        return None
    epochs = table.values[:, table.tags.index(keys.EPOCH)]
    if not ((epochs >= 0) & (epochs < trainer_dicts.MAX_EPOCH)).all():
        return None
    is_first = np.diff(table.next_bar, prepend=-1) > 0
    is_alone = is_first & np.append(is_first[1:], True)
    wipes = np.append(
        np.array(dicts.wipe_steps, dtype=np.int64), table.bar_steps[table.bar_follows_wipe]
    )
    if len(wipes):
        if not _wipes_fit(dicts, table, wipes, epochs, is_first, is_alone):
            return None
    elif is_alone.all():
        wipes = table.bar_steps[table.next_bar - 1]
    if len(wipes) < len(epochs) or (np.diff(wipes, prepend=dicts.step) <= 0).any():
        return None
    steps = wipes[: len(epochs)]
    dicts.wipe_steps = deque(wipes[len(steps) :].tolist(), maxlen=MAX_WAITING)
    dicts.interval = int(np.diff(steps, prepend=dicts.step)[-1])
    dicts.step, dicts.epoch = int(steps[-1]), float(epochs[-1])
    return steps


def _wipes_fit(
    dicts: TrainerDicts,
    table: DictTable,
    wipes: Ints,
    epochs: Floats,
    is_first: Mask,
    is_alone: Mask,
) -> bool:
    known = len(dicts.wipe_steps) + np.cumsum(table.bar_follows_wipe)[table.next_bar]
    unclaimed = known - np.arange(len(epochs))  # When each dict is placed, its own included.
    if unclaimed.min() < 1 or unclaimed.max() >= MAX_WAITING:
        return False
    steps, in_wipe = wipes[: len(epochs)], table.bar_follows_wipe[table.next_bar]
    is_live = in_wipe & is_alone
    is_slow = table.pace_before > trainer_dicts.ALWAYS_DRAWN_SECONDS
    is_at_once = in_wipe & is_first & (unclaimed == 1) & is_slow
    before = np.append(dicts.step, steps[:-1]), np.append(dicts.epoch, epochs[:-1])
    due = before[0] + np.append(dicts.interval, np.diff(before[0]))
    is_stray = (steps < trainer_dicts.lowest_step(epochs, *before)) | (
        np.append(wipes[1:], 0)[: len(steps)] == due
    )
    fits = np.where(is_live, unclaimed == 1, ~is_stray)
    fits &= ~is_at_once | (is_live & (table.bar_steps[table.next_bar - 1] == steps))
    return bool(fits.all())
