"""Finds the step of each of Hugging Face's dicts, which do not say it.

To print a dict, tqdm wipes the bar, writes to stdout and redraws the bar at the exact step. When
stdout is buffered, the wipes still come on time and the dicts follow in bursts, so each wipe
leaves its step for a dict to claim. The dict's epoch checks that step, or stands in for it.
"""

from collections import deque
from math import isclose
from typing import NamedTuple

from training_exporter.core.arrays import Floats, Ints
from training_exporter.core.vocabulary import Role
from training_exporter.formats.console.emitter import MAX_STEP, Emitter
from training_exporter.formats.console.progress.bars import Bars
from training_exporter.formats.console.progress.global_step import EpochHeading
from training_exporter.formats.console.recognition import keys
from training_exporter.formats.console.recognition.layout import LineLayout

MAX_WAITING = 4096
MAX_EPOCH = 1e9
_RUN_LOSS = "mean_loss_of_run"  # All that a run shows if it is shorter than `logging_steps`.
_EPOCH_ROUNDING = 0.00501  # transformers 4 prints two decimals,
_EPOCH_PRECISION = 0.000501  # and transformers 5 four digits.
_RATE_ROUNDING = 0.0005
_FALLS_OF_A_LINE, _STRAIGHT = 3, 0.02
ALWAYS_DRAWN_SECONDS = 0.25  # A bar slower than this is never behind.

_Number = float | Floats
_Count = int | Ints


class _Dict(NamedTuple):
    tags: tuple[str, ...]
    values: list[float]
    time: float
    epoch: float
    is_training: bool


class _Decay:
    """The default schedule takes the learning rate in a straight line to 0 at the planned step."""

    def __init__(self) -> None:
        self._first = self._last = self._last_fall = 0.0
        self._falls = 0

    def add(self, rate: float) -> None:
        self._last_fall, self._last = self._last - rate, rate
        self._falls = self._falls + 1 if self._last_fall > 0 else 0
        # The highest may still be of the warm-up, so the line begins after it.
        self._first = rate if self._falls <= 1 else self._first

    @property
    def dicts_left(self) -> float:
        """How many more the plan had room for; 0 if it is used up, or on another schedule."""
        if self._falls < _FALLS_OF_A_LINE:
            return 0
        fall = (self._first - self._last) / (self._falls - 1)
        is_straight = isclose(fall, self._last_fall, rel_tol=_STRAIGHT)
        return self._last / fall if is_straight and self._last > 2 * fall else 0


class TrainerDicts:
    def __init__(self, emitter: Emitter, heading: EpochHeading, bars: Bars) -> None:
        self._heading = heading
        self._emitter = emitter
        self._bars = bars
        self.reset()

    def reset(self) -> None:
        self.is_wiped = False
        self.waiting: list[_Dict] = []
        self.wipe_steps: deque[int] = deque(maxlen=MAX_WAITING)
        self._came_in_wipe = False
        self.step = 0  # Of the last training dict, as is the epoch.
        self.epoch = 0.0
        self.interval = 0
        self._epoch_without_bar = 0.0
        self._decay = _Decay()

    def starts_over(self, layout: LineLayout, line: bytes) -> bool:
        """With no bar and no banner, only the epoch shows that another job has begun."""
        if not (self._epoch_without_bar and keys.EPOCH in (tags := layout.names(line))):
            return False
        return layout.values(line)[tags.index(keys.EPOCH)] < self._epoch_without_bar / 2

    def read(self, layout: LineLayout, line: bytes, time: float) -> None:
        self._bars.note_trainer()
        if not layout.tags:
            return
        tags, values = layout.names(line), layout.values(line)
        epoch = values[tags.index(keys.EPOCH)] if keys.EPOCH in tags else 0.0
        entry = _Dict(
            tags, values, time, epoch if 0 < epoch < MAX_EPOCH else 0.0, layout.shows_training
        )
        bar = self._bars.main
        if keys.RUN_TOTALS[1] in tags:
            totals = dict(zip(tags, values, strict=True))
            self._sum_up(*(totals.get(tag, 0) for tag in keys.RUN_TOTALS))
            if keys.LOSS in totals and not (self.step or self.waiting):
                self._emitter.record(
                    (_RUN_LOSS,), [totals[keys.LOSS]], self._emitter.step or 0, time
                )
            return
        if bar is None:
            if entry.is_training:
                self._epoch_without_bar = entry.epoch
                self._decay.add(dict(zip(tags, values, strict=True)).get(Role.LEARNING_RATE, 0))
            self._record(entry._replace(epoch=0.0), self._step_without_bar(entry))
            self._emitter.advance(self.step, time)
            return
        self._bars.confirm_main()
        if not self.waiting:
            self._came_in_wipe = self.is_wiped
            if self.is_wiped and not self.wipe_steps and (bar.pace or 0) > ALWAYS_DRAWN_SECONDS:
                self._record(entry, bar.step)
                return
        self.waiting.append(entry)
        if len(self.waiting) >= MAX_WAITING:
            self.release()

    def forget_wipes(self) -> None:
        """The wipes were for lines that bring their own step."""
        self.wipe_steps.clear()
        self.is_wiped = False

    def note_redraw(self, step: int, after_other_bar: bool) -> None:
        """The training bar was drawn after a wipe or after dicts."""
        if self.is_wiped and self._came_in_wipe and len(self.waiting) == 1:
            self.wipe_steps.clear()
            self._record(self.waiting.pop(), step)
        elif self.is_wiped:
            if not after_other_bar and step > (
                self.wipe_steps[-1] if self.wipe_steps else self.step
            ):
                self.wipe_steps.append(step)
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
            step = self._claim_wipe(entry) if entry.is_training else None
            if step is None and not bar.step:  # The log keeps only the bar's first draw.
                step = self._step_without_bar(entry._replace(epoch=0.0))
                self._emitter.advance(step, entry.time)
            elif step is None:
                step = self._step_by_epoch(entry, bar.step, last_epoch, len(waiting) == 1)
            self._record(entry, step)

    def _claim_wipe(self, entry: _Dict) -> int | None:
        lowest = lowest_step(entry.epoch, self.step, self.epoch)
        wipes, due = self.wipe_steps, self.step + self.interval
        while wipes and (
            wipes[0] <= self.step or (len(wipes) > 1 and (wipes[0] < lowest or wipes[1] == due))
        ):
            wipes.popleft()  # Something else was printed there.
        return wipes.popleft() if wipes else None

    def _step_by_epoch(self, entry: _Dict, now: int, last_epoch: float, is_alone: bool) -> int:
        if (is_alone and not self.wipe_steps) or not entry.epoch or not last_epoch:
            return now
        if entry.epoch == self.epoch and not entry.is_training:
            return self.step
        per_epoch = self.step / self.epoch if self.step and self.epoch else now / last_epoch
        return min(
            now, max(round(min(entry.epoch * per_epoch, now)), self.step + entry.is_training)
        )

    def _step_without_bar(self, entry: _Dict) -> int:
        """With the bar switched off, only the banner tells the step; else dicts are counted."""
        planned, epochs = self._emitter.planned, self._heading.epochs
        estimate = round(entry.epoch * planned / epochs) if planned and epochs else 0
        return max(min(estimate, planned or 0), self.step + entry.is_training)

    def _sum_up(self, seconds: float, rate: float, epoch: float) -> None:
        """The last dict's speed tells the steps, where no bar or banner has."""
        steps, slack = seconds * rate, seconds * (_RATE_ROUNDING + _EPOCH_PRECISION * rate) + 1
        bar, emitter = self._bars.main, self._emitter
        is_known = not bar.is_complete if bar else bool(emitter.planned)
        if is_known or not max(emitter.step or 0, emitter.planned or 0) + slack < steps < MAX_STEP:
            return
        self.release()
        left = 0 if bar else self._decay.dicts_left
        # The dicts came at even intervals, and whole epochs are equally long.
        parts = self.step if self._epoch_without_bar == epoch else epoch * (epoch % 1 == 0)
        if parts > 0 and not (bar or left):
            counted = round(steps / parts) * parts
            steps = counted if abs(counted - steps) < slack else steps
        emitter.plan(round(steps))
        if left:  # An early stop: the speed counts the whole plan.
            steps = max(1, round(steps / (self.step + left))) * self.step
        emitter.advance(round(steps))

    def _record(self, entry: _Dict, step: int) -> None:
        if entry.is_training:
            if entry.epoch > self.epoch:  # It is newer, even if the bar's redraws were lost.
                self._emitter.reopen_step()
            self.step, self.epoch, self.interval = step, entry.epoch, step - self.step
        self._emitter.record(entry.tags, entry.values, step, entry.time)


def lowest_step(epoch: _Number, earlier_step: _Count, earlier_epoch: _Number) -> _Number:
    """The lowest step that fits an epoch, going by an earlier dict and the rounding of both."""
    slack = _EPOCH_ROUNDING + _EPOCH_PRECISION * epoch
    return (earlier_epoch > slack) * earlier_step * (epoch - slack) / (earlier_epoch + slack) - 1
