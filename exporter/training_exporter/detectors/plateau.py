"""`loss_plateau`: the latest half of the run has measurably gained next to nothing."""

from collections.abc import Iterator
from math import dist, hypot

from training_exporter.core.incidents import Track
from training_exporter.core.vocabulary import IncidentKind, Objective, Role
from training_exporter.detectors.base import Detector, Point, Signal, Symptom, point_of
from training_exporter.detectors.scale import NEGLIGIBLE
from training_exporter.detectors.series import Blocks, finite_sorted, middle

PLATEAU = Symptom(IncidentKind.LOSS_PLATEAU, "flat")
GAIN = 0.005  # Of the level, from the third quarter of the run to the fourth.
CONVERGED = 0.02  # Of the first level.
FIRST_BLOCK = 12
LARGEST_BLOCK = 1536  # Bounds memory; a longer run is judged by its latest points.
FEWEST_BLOCKS = 16
MOST_BLOCKS = 64


class LossPlateau(Detector):
    kinds = (IncidentKind.LOSS_PLATEAU,)
    reads = Role.LOSS
    objectives = (Objective.SUPERVISED,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._blocks = Blocks(FIRST_BLOCK)
        self._levels: list[float] = []  # Of equal blocks that cover the whole run.
        self._steps: list[int] = []

    def feed_track(self, track: Track) -> Iterator[Signal]:
        for last, block in self._blocks.cut(track.values):
            ranked = finite_sorted(block)
            if len(ranked):
                yield from self._add(point_of(track, last)._replace(value=middle(ranked)))

    def _add(self, at: Point) -> Iterator[Signal]:
        if self._steps and at.step < self._steps[-1]:  # Ground gone over again is no plateau.
            self._levels, self._steps, self._blocks.size = [], [], FIRST_BLOCK
            yield PLATEAU.ends(at)
        self._levels.append(at.value)
        self._steps.append(at.step)
        # A resumed log has to grow before it can speak for the run, and so has one at step 0.
        covers_run = self._steps[0] < at.step / 2 or self._blocks.size == LARGEST_BLOCK
        if len(self._levels) >= FEWEST_BLOCKS and covers_run:
            yield from self._judge(at)
        if len(self._levels) == MOST_BLOCKS:
            self._make_room()

    def _make_room(self) -> None:
        if self._blocks.size == LARGEST_BLOCK:
            del self._levels[1], self._steps[1]
            return
        pairs = zip(self._levels[::2], self._levels[1::2], strict=True)
        self._levels, self._steps = [(a + b) / 2 for a, b in pairs], self._steps[1::2]
        self._blocks.size *= 2

    def _judge(self, at: Point) -> Iterator[Signal]:
        quarter = len(self._levels) // 4
        third, fourth = self._levels[-2 * quarter : -quarter], self._levels[-quarter:]
        if min(*third, *fourth) < max(10 * NEGLIGIBLE, CONVERGED * self._levels[0]):
            yield PLATEAU.ends(at)
            return
        before, after = sum(third) / quarter, sum(fourth) / quarter
        scatter = hypot(dist(third, [before] * quarter), dist(fourth, [after] * quarter))
        change, error = abs(before - after) / after, scatter / quarter / after
        # A small gain that stands out from the noise is still progress, unless it is minute.
        if max(change, error) < GAIN / self.margin and change < max(3 * error, GAIN / 5):
            yield PLATEAU.begins(at, None, self._steps[-2 * quarter])
        elif change > 2 * (GAIN + error):
            yield PLATEAU.ends(at)
