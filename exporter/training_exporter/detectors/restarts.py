"""Steadies a running mean that restarts each epoch while the steps go on."""

from statistics import median

import numpy as np

from training_exporter.core.arrays import Floats

ABRUPT = 3.0  # Times the moves before.
EPOCHS = 4  # A restart can pass unseen, so it is foreseen for fewer than this many.

# In points.
MOVES = 8  # Compared before and after a restart.
SLACK = 3  # An epoch is seldom a whole number of logging intervals.
SHORTEST = 64  # Closer together, spikes keep time by chance.


class Restarts:
    """A restart is a burst of moves after calm. So is a spike, but that does not keep time."""

    def __init__(self) -> None:
        self._tail = np.full(2 * MOVES + 1, np.nan)
        self._count = self._jumped = self._start = 0  # Now, at the latest jump, and at a restart.
        self._length = 0  # Of an epoch.
        self._epoch = (0, 0, 0.0)  # The latest foreseen one: start, length and the mean before.

    def steadied(self, new: Floats) -> Floats:
        values, first, steady = np.concatenate((self._tail, new)), self._count, new.copy()
        self._tail, self._count = values[len(new) :].copy(), first + len(new)
        self._blend(new, steady, first)
        moves = widest = abs(values[1:] - values[:-1])
        for shift in (1, 2, 4):  # Leaves the greatest of each `MOVES` in a row.
            widest = np.maximum(widest[shift:], widest[:-shift])
        # A jump comes by again until the moves after it are known.
        for index in (moves[MOVES:] > ABRUPT * widest[:-1]).nonzero()[0].tolist():
            at, around = first - MOVES + index, moves[index : index + 2 * MOVES + 1].tolist()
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
                self._epoch = at, length, mean
                self._blend(new, steady, first)
            burst = median(around[-MOVES:]) if len(around) > 2 * MOVES else 0
            if burst > calm * max(ABRUPT, length / MOVES / ABRUPT):
                self._start, self._length = at, length
        return steady

    def _blend(self, new: Floats, steady: Floats, first: int) -> None:
        """The last epoch's mean stands in for the batches that are still to come."""
        start, length, mean = self._epoch
        if start + length > first:
            at = np.arange(max(start, first), min(start + length, self._count))
            steady[at - first] = mean + (new[at - first] - mean) * (at - start + 1) / length
