"""Steadies a loss that is a running mean, which is as noisy as one batch when an epoch begins."""

from statistics import median
from typing import NamedTuple

import numpy as np

from training_exporter.core.arrays import Floats, Ints

ABRUPT = 3.0  # Times the moves before.
EPOCHS = 4  # A restart can pass unseen, so it is foreseen for fewer than this many.

# In points.
MOVES = 8  # Compared before and after a jump.
SLACK = 3  # An epoch is seldom a whole number of logging intervals.
SHORTEST = 64  # Closer together, spikes keep time by chance.


class Jump(NamedTuple):
    at: int  # Counted from the run's first point.
    mean: float  # The value before it.
    calm: float  # The usual move before it,
    size: float
    burst: float  # and after it. 0 until that is known.

    def may_end_epoch(self, length: int) -> bool:
        """A batch moves a mean of n by 1/n of its own deviation, and a restart by all of it."""
        return 0 < self.calm * length < min(ABRUPT * self.mean, MOVES * self.size)


class RunningMean:
    """A restart is a jump after calm. So is a spike, but that does not wait for an epoch's end."""

    def __init__(self) -> None:
        self._tail = np.full(2 * MOVES + 1, np.nan)
        self._count = self._step = 0
        self._advances = np.zeros(1, np.int64)  # The latest points at which the step went up.
        self._jumped = self._start = self._length = 0  # The latest jump, restart and its interval.
        self._epoch = (0, 0, 0.0)  # The latest foreseen one: start, length and the mean before.

    def steadied(self, steps: Ints, new: Floats) -> Floats:
        values, first, steady = np.concatenate((self._tail, new)), self._count, new.copy()
        self._tail, self._count = values[len(new) :].copy(), first + len(new)
        goes_up = steps > np.concatenate(([self._step], steps[:-1]))
        advances = np.concatenate((self._advances, first + goes_up.nonzero()[0]))
        self._advances, self._step = advances[-2 * MOVES :].copy(), steps.item(-1)
        self._blend(new, steady, first)
        if first < SHORTEST:  # Until the step goes up, this may be a first epoch's noisy start.
            held = min([SHORTEST, *advances[advances > 0].tolist()])
            steady[max(0, 1 - first) : max(0, held - first)] = np.nan
        for jump in _jumps(values, first):
            length = self._numbered_epoch(jump, advances) or self._timed_epoch(jump)
            if length and jump.at >= first:
                self._epoch = jump.at, length, jump.mean
                self._blend(new, steady, first)
        return steady

    def _numbered_epoch(self, jump: Jump, advances: Ints) -> int:
        """The length of the epoch that a jump ends, if many points were logged at its number."""
        known = advances[: advances.searchsorted(jump.at, "right")][-2:].tolist()
        length, start = known[-1] - known[0], known[-1]
        is_due = self._epoch[0] < start >= jump.at - SLACK
        return length if is_due and length > MOVES and jump.may_end_epoch(length) else 0

    def _timed_epoch(self, jump: Jump) -> int:
        """The same where the steps go on, from the interval between earlier bursts."""
        age = jump.at - self._start
        is_due = 0 < age < EPOCHS * self._length and (age + SLACK) % self._length <= 2 * SLACK
        length = self._length if is_due else age
        is_new = jump.at == self._jumped or jump.at > self._jumped + MOVES
        is_apart = min(age, length) >= max(SHORTEST, self._length // 4)
        if not (is_new and is_apart and jump.may_end_epoch(length)):
            return 0
        self._jumped = jump.at
        if jump.burst > jump.calm * max(ABRUPT, length / MOVES / ABRUPT):
            self._start, self._length = jump.at, length
        return length if is_due else 0

    def _blend(self, new: Floats, steady: Floats, first: int) -> None:
        """The last epoch's mean stands in for the batches that are still to come."""
        start, length, mean = self._epoch
        if start + length > first:
            at = np.arange(max(start, first), min(start + length, self._count))
            steady[at - first] = mean + (new[at - first] - mean) * (at - start + 1) / length


def _jumps(values: Floats, first: int) -> list[Jump]:
    """`values` begins with the tail, so a jump comes by again until its burst is known."""
    moves = widest = abs(values[1:] - values[:-1])
    for shift in (1, 2, 4):  # Leaves the greatest of each `MOVES` in a row.
        widest = np.maximum(widest[shift:], widest[:-shift])
    found = []
    for index in (moves[MOVES:] > ABRUPT * widest[:-1]).nonzero()[0].tolist():
        around = moves[index : index + 2 * MOVES + 1].tolist()
        calm, size, after = median(around[:MOVES]), around[MOVES], around[MOVES + 1 :]
        burst = median(after) if len(after) == MOVES else 0
        found.append(Jump(first - MOVES + index, values.item(index + MOVES), calm, size, burst))
    return found
