"""Thins a running mean that is logged at the epoch's number.

Its neighbouring points share nearly all their batches, so several in a row are no more evidence
than one, and its first few are as noisy as single batches.
"""

import numpy as np

from training_exporter.core.incidents import Track

# In points.
MOVES = 4  # Compared at the start and at the end of a step.
STRIDE = 100  # Judged this far apart, and once near the end of each epoch.


class RunningMean:
    """Such a mean is known by moving far more over a step's first points than over its last."""

    def __init__(self) -> None:
        self._step: int | None = None
        self._count = 0  # Points at this step.
        self._value = 0.0
        self._first_moves = 0.0
        self._last_moves: list[float] = []
        self._votes = 0  # Steps that looked like a running mean, less those that did not.
        self._end: int | None = None  # The count at which this step is nearly over.

    def settled(self, track: Track) -> Track | None:
        steps = track.steps
        is_plain = self._count <= 1 and self._votes <= 0 and steps[0] != self._step
        if is_plain and (len(steps) == 1 or (steps[1:] != steps[:-1]).all()):
            self._begin(int(steps[-1]))
            self._count, self._value = 1, float(track.values[-1])
            if len(steps) > 1:
                self._end = 1
            return track
        kept = np.array(list(map(self._keeps, steps.tolist(), track.values.tolist())))
        if not kept.any():
            return None
        columns = steps[kept], track.times[kept], track.values[kept], track.order[kept]
        return Track(track.tag, track.role, *columns)

    def _keeps(self, step: int, value: float) -> bool:
        if step != self._step:
            self._begin(step)
        elif self._count <= MOVES:
            self._first_moves += abs(value - self._value)
        else:
            self._last_moves = [*self._last_moves[1 - MOVES :], abs(value - self._value)]
        self._count, self._value = self._count + 1, value
        return not self._is_mean() or self._count == self._end or self._count % STRIDE == 0

    def _is_mean(self) -> bool:
        """The first step has no votes to go by. It may never end, so its start alone is held."""
        if self._end is None and 1 < self._count < STRIDE:
            return len(self._last_moves) < MOVES or self._has_calmed()
        return self._votes > 0

    def _has_calmed(self) -> bool:
        return self._first_moves > 2 * sum(self._last_moves)

    def _begin(self, step: int) -> None:
        if len(self._last_moves) == MOVES:
            self._votes += 1 if self._has_calmed() else -1
        if self._count:
            self._end = self._count - self._count // 10
        self._step, self._count, self._first_moves, self._last_moves = step, 0, 0.0, []
