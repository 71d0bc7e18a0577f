"""Finds the step of each of Hugging Face's dicts, which do not say it.

To print a dict, tqdm wipes the bar, writes to stdout and redraws the bar at the exact step. When
stdout is buffered, the wipes still come on time and the dicts follow in bursts, so each wipe
leaves a mark for a dict to claim. The epoch in the dict checks the marks, or stands in for them.
"""

from collections import deque
from math import inf
from typing import NamedTuple

from training_exporter.sources.console import keys
from training_exporter.sources.console.bars import Bars
from training_exporter.sources.console.journal import Journal
from training_exporter.sources.console.layout import Layout

_MAX_WAITING = 4096
_EPOCH_ROUNDING = 0.00501  # transformers 4 prints two decimals,
_EPOCH_PRECISION = 0.000501  # and transformers 5 four digits.
_ALWAYS_DRAWN_SECONDS = 0.25  # A bar slower than this is never behind.


class _Dict(NamedTuple):
    tags: tuple[str, ...]
    values: list[float]
    time: float
    epoch: float
    is_training: bool


class TrainerDicts:
    def __init__(self, journal: Journal, bars: Bars) -> None:
        self._journal = journal
        self._bars = bars
        self.reset()

    def reset(self) -> None:
        self.is_wiped = False
        self.waiting: list[_Dict] = []
        self.epochs: int | None = None  # From the banner.
        self._marks: deque[int] = deque(maxlen=_MAX_WAITING)
        self._came_in_wipe = False
        self._step = 0  # Of the last training dict, as is the epoch.
        self._epoch = 0.0

    def read(self, layout: Layout, line: bytes, time: float) -> None:
        if not layout.tags:
            return
        bars = self._bars
        if layout.leads and bars.side and not self.waiting and not self._marks:
            bars.promote_side()
        tags, values = layout.names(line), layout.values(line)
        epoch = values[tags.index(keys.EPOCH)] if keys.EPOCH in tags else 0.0
        entry = _Dict(tags, values, time, epoch if 0 < epoch < 1e9 else 0.0, layout.leads)
        bar = bars.main
        if bar is None:
            self._record(entry, self._step_without_bar(entry))
            self._journal.advance(self._step, time)
            return
        bars.is_single_pass = bar.is_proven = True
        if not self.waiting:
            self._came_in_wipe = self.is_wiped
            if self.is_wiped and not self._marks and (bar.pace or 0) > _ALWAYS_DRAWN_SECONDS:
                self._record(entry, bar.step)
                return
        self.waiting.append(entry)
        if len(self.waiting) >= _MAX_WAITING:
            self.release()

    def note_redraw(self, step: int, after_other_bar: bool) -> None:
        """The training bar was drawn after a wipe or after dicts."""
        if self.is_wiped and self._came_in_wipe and len(self.waiting) == 1:
            self._marks.clear()
            self._record(self.waiting.pop(), step)
        elif self.is_wiped:
            if not after_other_bar and step > (self._marks[-1] if self._marks else self._step):
                self._marks.append(step)
            self.release()
        self.is_wiped = False

    def release(self) -> None:
        """Places the waiting dicts with what is known now."""
        bar = self._bars.main
        if not self.waiting or bar is None:
            return
        waiting, self.waiting = self.waiting, []
        last_epoch = waiting[-1].epoch
        for entry in waiting:
            step = self._claim_mark(entry) if entry.is_training else None
            if step is None:
                step = self._step_by_epoch(entry, bar.step, last_epoch, len(waiting) == 1)
            self._record(entry, step)

    def _claim_mark(self, entry: _Dict) -> int | None:
        lowest = self._expected(entry.epoch)[0]
        marks = self._marks
        while marks and (marks[0] <= self._step or (marks[0] < lowest and len(marks) > 1)):
            marks.popleft()  # Something else was printed there.
        return marks.popleft() if marks else None

    def _step_by_epoch(self, entry: _Dict, now: int, last_epoch: float, is_alone: bool) -> int:
        lowest, highest = self._expected(entry.epoch)
        if is_alone and not self._marks and now <= highest:
            return now
        if entry.epoch == self._epoch and not entry.is_training:
            return self._step
        if not entry.epoch or not last_epoch:
            return now
        per_epoch = self._steps_per_epoch() or now / last_epoch
        step = round(entry.epoch * per_epoch)
        return min(now, max(step, self._step + entry.is_training))

    def _step_without_bar(self, entry: _Dict) -> int:
        """With the bar switched off, only the banner tells the step; else dicts are counted."""
        planned = self._journal.planned
        estimate = round(entry.epoch * planned / self.epochs) if planned and self.epochs else 0
        return max(min(estimate, planned or 0), self._step + entry.is_training)

    def _steps_per_epoch(self) -> float | None:
        return self._step / self._epoch if self._step and self._epoch else None

    def _expected(self, epoch: float) -> tuple[float, float]:
        """The steps that fit an epoch, going by the last dict."""
        slack = max(_EPOCH_ROUNDING, _EPOCH_PRECISION * epoch)
        if not epoch or self._epoch <= slack:
            return 0, inf
        lowest = self._step * (epoch - slack) / (self._epoch + slack)
        return lowest - 1, self._step * (epoch + slack) / (self._epoch - slack) + 1

    def _record(self, entry: _Dict, step: int) -> None:
        if entry.is_training:
            self._step, self._epoch = step, entry.epoch
        self._journal.record(entry.tags, entry.values, step, entry.time)
