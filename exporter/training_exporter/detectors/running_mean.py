"""Steadies a loss that is a running mean, which is as noisy as one batch when an epoch begins."""

from collections.abc import Iterator
from math import isfinite, nan, sqrt
from operator import attrgetter
from statistics import median
from typing import NamedTuple

import numpy as np

from training_exporter.core.arrays import Floats, Ints

ABRUPT = 3.0  # Times the moves before.
EPOCHS = 4  # A restart can pass unseen, so it is foreseen for fewer than this many.
SCATTERS = 8.0  # This many are chance: a few moves tell little of the hardest batches.

# In points.
MOVES = 8  # Compared before and after a jump.
TAIL = 2 * MOVES + 1
FEW = 4  # Moves compared at the start and at the end of a step.
SLACK = 3  # An epoch is seldom a whole number of logging intervals.
SHORTEST = 64  # Closer together, spikes keep time by chance.


class Epoch(NamedTuple):
    start: int
    length: int  # That of the one before.
    mean: float  # The value before it.
    chance: float = 0.0  # A change up to this is not shown.


class RunningMean:
    def __init__(self) -> None:
        self._tail = np.full(TAIL, np.nan)
        self._count = 0
        self._numbered, self._timed = NumberedEpochs(), TimedEpochs()
        self._epoch = Epoch(0, 0, 0.0)
        self._latest = nan  # Steadied.

    def steadied(self, steps: Ints, new: Floats) -> Floats:
        values, first, steady = np.concatenate((self._tail, new)), self._count, new.copy()
        self._tail, self._count = values[len(new) :].copy(), first + len(new)
        epochs = [*self._numbered.find(steps, values, first), *self._timed.find(values, first)]
        self._blend(new, steady, first)
        if first < SHORTEST:  # Until the step goes up, this may be a first epoch's noisy start.
            held = min(SHORTEST, self._numbered.first_length)
            steady[max(0, 1 - first) : max(0, held - first)] = nan
        for epoch in sorted(epochs, key=attrgetter("start")):
            if self._epoch.chance and epoch.start <= self._epoch.start + SLACK:
                continue  # The same restart, seen in both ways.
            before = steady.item(epoch.start - first - 1) if epoch.start > first else self._latest
            # What was put down to chance must not show as a jump now.
            self._epoch = epoch._replace(mean=min(epoch.mean, before))
            self._blend(new, steady, first)
        self._latest = steady.item(-1)
        return steady

    def _blend(self, new: Floats, steady: Floats, first: int) -> None:
        """The last epoch's mean stands in for the batches that are still to come."""
        start, length, mean, chance = self._epoch
        if start + length > first:
            at = np.arange(max(start, first), min(start + length, self._count))
            rise = (new[at - first] - mean) * (at - start + 1) / length
            steady[at - first] = mean + rise - rise.clip(-chance, chance)


class NumberedEpochs:
    """Many points share a step, and move far more at its start than at its end."""

    def __init__(self) -> None:
        self.first_length = SHORTEST
        self._step: int | None = None
        self._start = 0  # Of this step.
        self._opening = 0.0  # How far its first points moved.
        self._scatter = 0.0  # Of an epoch's mean, as a share of it. It shrinks only slowly.
        self._votes = 0  # Steps that calmed down, less those that did not.

    def find(self, steps: Ints, values: Floats, first: int) -> Iterator[Epoch]:
        before = np.concatenate((steps[:1] if self._step is None else [self._step], steps[:-1]))
        starts = np.concatenate(([self._start], first + (steps > before).nonzero()[0]))
        if not self._start and len(starts) > 1:
            self.first_length = starts.item(1)
        self._step, self._start = steps.item(-1), starts.item(-1)

        def move(at: int) -> float:
            return float(abs(np.diff(values[at - first + TAIL :][: FEW + 1])).mean())

        for index in (starts[1:] - starts[:-1] > MOVES).nonzero()[0].tolist():
            start, end = starts[index : index + 2].tolist()
            opening = move(start) if start >= first - FEW else self._opening
            closing, mean = move(end - FEW - 1), values.item(end - first + TAIL - 1)
            length = end - start
            was_mean = self._votes > 0  # One hard batch at an epoch's end changes nothing yet.
            self._votes += 1 if opening > min(2, length / MOVES) * closing else -1
            if (was_mean or self._votes > 0) and mean and isfinite(closing / mean):
                # A mean of n scatters by the root of n times its last moves.
                scatter = closing / abs(mean) * sqrt(length)
                self._scatter = max(scatter, self._scatter + (scatter - self._scatter) / EPOCHS)
                yield Epoch(end, length, mean, SCATTERS * self._scatter * abs(mean))
        if first - FEW <= self._start < first + len(steps) - FEW:
            self._opening = move(self._start)


class TimedEpochs:
    """A restart is a jump after calm. So is a spike, but that does not keep time."""

    def __init__(self) -> None:
        self._jumped = self._start = self._length = 0  # The latest jump, restart and its interval.

    def find(self, values: Floats, first: int) -> Iterator[Epoch]:
        """`values` begins with the tail, so a jump comes by again until its burst is known."""
        moves = widest = abs(values[1:] - values[:-1])
        for shift in (1, 2, 4):  # Leaves the greatest of each `MOVES` in a row.
            widest = np.maximum(widest[shift:], widest[:-shift])
        for index in (moves[MOVES:] > ABRUPT * widest[:-1]).nonzero()[0].tolist():
            at, around = first - MOVES + index, moves[index : index + TAIL].tolist()
            calm, mean, age = median(around[:MOVES]), values.item(index + MOVES), at - self._start
            is_due = 0 < age < EPOCHS * self._length and (age + SLACK) % self._length <= 2 * SLACK
            length = self._length if is_due else age
            is_new = at == self._jumped or at > self._jumped + MOVES
            if not is_new or min(age, length) < max(SHORTEST, self._length // 4):
                continue
            # A batch moves a mean of n by 1/n of its own deviation, and a restart by all of it.
            if not 0 < calm * length < min(ABRUPT * mean, MOVES * around[MOVES]):
                continue
            self._jumped = at
            if is_due and at >= first:
                yield Epoch(at, length, mean)
            burst = median(around[-MOVES:]) if len(around) == TAIL else 0
            if burst > calm * max(ABRUPT, length / MOVES / ABRUPT):
                self._start, self._length = at, length
