"""`loss_divergence` before there is a band: the loss stays at several times its first value."""

from array import array
from collections.abc import Iterator
from itertools import pairwise
from math import isfinite, log
from statistics import median

from training_exporter.core.incidents import Track
from training_exporter.core.vocabulary import IncidentKind, Objective, Role
from training_exporter.detectors.base import Detector, Point, Signal, Symptom, point_of
from training_exporter.detectors.scale import CHANCE, NEGLIGIBLE, SEVERAL_FOLD

DIVERGENCE = Symptom(IncidentKind.LOSS_DIVERGENCE, "early")
BLOWN_UP = 10.0  # Times the first value, or chance if that is more.

# In points.
OPENING = 200
SHORTEST = 5
LONGEST = 20
FIRST_FEW = 8  # There is no band yet, so two points at `BLOWN_UP` are enough.
BELOW_CHANCE = 150  # A loss that is still below chance gets this long to turn round.


class EarlyDivergence(Detector):
    kinds = (IncidentKind.LOSS_DIVERGENCE,)
    reads = Role.LOSS
    objectives = (Objective.SUPERVISED,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._values = array("d")
        self._done = False
        self._first_step = 0
        self._spread = 0.0  # Of the first few values, if they are batches of one step.
        self._high = 0  # Points in a row at several times the first.
        self._since = 0
        self._present = False
        self._low = 0  # While present, points in a row that are not high.

    def relaunch(self) -> None:
        self._done = bool(self._values) or self._done

    def feed_track(self, track: Track) -> Iterator[Signal]:
        if self._done and not self._present:
            return
        for index, value in enumerate(track.values.tolist()):
            if not isfinite(value):
                continue
            if self._present:
                self._low = 0 if value > self._limit() else self._low + 1
                if self._low == SHORTEST:
                    self._present, self._done, self._values = False, True, self._values[:0]
                    yield DIVERGENCE.ends(point_of(track, index))
            elif self._done:
                return
            else:
                yield from self._judge(point_of(track, index))

    def _limit(self) -> float:
        return self._values[0] * (1 + (SEVERAL_FOLD - 1) * self.margin)

    def _judge(self, at: Point) -> Iterator[Signal]:
        values = self._values
        values.append(at.value)
        # A loss that starts near 0, or touches it, has no scale to be a multiple of but chance.
        if min(values) <= 0 or values[0] < 10 * NEGLIGIBLE or len(values) > OPENING:
            size = max(abs(next(filter(None, values), 0)), CHANCE)
            self._done = len(values) > FIRST_FEW
            if self._has_blown_up(size) and max(values[-2:]) > BLOWN_UP**2 * self.margin * size:
                self._present, self._values = True, array("d", [size])
                yield DIVERGENCE.begins(at, values[0])
            return
        if len(values) == 1:
            self._first_step = at.step
        elif len(values) <= FIRST_FEW and at.step == self._first_step:
            self._spread = max(self._spread, abs(log(at.value) - log(values[0])))
        self._high = self._high + 1 if at.value > self._limit() else 0
        if self._high == 1:
            self._since = at.step
        # It must outlast the healthy points before it, or it may be a spike.
        lasting = min(max(SHORTEST, len(values) - self._high), LONGEST)
        if self._has_blown_up(max(values[0], CHANCE)) or (
            self._high >= lasting and self._is_real(min(values[-lasting:]))
        ):
            self._present, self._values = True, values[:1]
            yield DIVERGENCE.begins(at, values[0], self._since)

    def _has_blown_up(self, size: float) -> bool:
        values = self._values
        return len(values) <= FIRST_FEW and min(values[-2:]) > BLOWN_UP * self.margin * size

    def _is_real(self, lowest: float) -> bool:
        values = self._values
        scatter = median(abs(log(a) - log(b)) for a, b in pairwise(values))
        if log(lowest) - log(values[0]) < 4 * max(scatter, self._spread):
            return False  # The first was merely an easy batch.
        if lowest > SEVERAL_FOLD * CHANCE:
            return True
        return self._high >= BELOW_CHANCE and max(values[-LONGEST:]) > 0.9 * max(values)
