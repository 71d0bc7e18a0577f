"""Steadies a loss that is known to be a running mean, however short its epochs are."""

from math import isfinite, nan

from training_exporter.core.arrays import Floats, Ints

MARGIN = 2.0  # The steadied loss is far smoother than its epochs' means are.


class StatedEpochs:
    def __init__(self) -> None:
        self.first_partial: int | None = None  # The number of the first point that it steadied.
        self._count = self._step = 0
        self._end = self._length = 0  # Of the epoch before, in steps.
        self._mean = self._value = nan

    def steadied(self, steps: Ints, values: Floats, epoch_starts: Ints) -> list[float]:
        """The last epoch's mean stands in for the batches that are still to come."""
        starts, steady = set(epoch_starts.tolist()), []
        for step, value in zip(steps.tolist(), values.tolist(), strict=True):
            if step < self._step:
                self._end, self._length, self._mean = 0, 0, nan
            elif step in starts and step > self._step:
                self._end, self._length = self._step, self._step - self._end
                self._mean = self._value
            self._step, self._value, done = step, value, step - self._end
            is_partial = done < self._length and isfinite(self._mean)
            rise = value - self._mean
            steady.append(self._mean + rise * done / self._length if is_partial else value)
            if is_partial and self.first_partial is None:
                self.first_partial = self._count
            self._count += 1
        return steady
