"""`gradient_vanishing`: gradients are all but gone although there is loss left to lose."""

from collections.abc import Iterator

from training_exporter.core.incidents import Track
from training_exporter.core.observations import TensorStats
from training_exporter.core.vocabulary import IncidentKind, Role
from training_exporter.detectors.base import (
    Detector,
    Signal,
    Stretch,
    Symptom,
    point_of_tensor,
)
from training_exporter.detectors.histograms import Counts, is_gradient, largest
from training_exporter.detectors.scale import NEGLIGIBLE
from training_exporter.detectors.series import Blocks, Latest, finite_sorted, middle
from training_exporter.detectors.streak import Streak

KIND = IncidentKind.GRADIENT_VANISHING
SHARE = 1e-3  # Of the norm that the run began with.
TINY = 1e-7
LOSS_LEFT = 0.1  # Of the first loss.
POINTS = 20


class NormVanishing(Detector):
    kinds = (KIND,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._streak = Streak(Symptom(KIND, "norm"), bad=POINTS, good=5)
        self._opening = Blocks(POINTS)
        self._start: float | None = None
        self._loss = Latest()
        self._first_loss: float | None = None

    def feed(self, stretch: Stretch) -> Iterator[Signal]:
        track, losses = stretch.get(Role.GRAD_NORM), stretch.get(Role.LOSS)
        if self._first_loss is None and losses is not None:
            self._first_loss = float(losses.values[0])
        if track is not None:
            known_from = 0 if self._start is not None else self._learn_start(track)
            limit = max(TINY, SHARE * (self._start or 0)) / self.margin
            small = track.values < limit
            small[:known_from] = False
            good = ~small
            if self._first_loss is not None and small.any():
                enough = max(LOSS_LEFT * self._first_loss, 10 * NEGLIGIBLE)
                small &= self._loss.before(track.order, losses) > enough
            else:
                small[:] = False
            yield from self._streak.watch(track, small, lambda _: self._start, good)
        self._loss.advance(losses)

    def _learn_start(self, track: Track) -> int:
        """Gives the first index that can be judged."""
        for last, block in self._opening.cut(track.values):
            ranked = finite_sorted(block)
            # A norm that is always 0 is not being measured.
            if len(ranked) and ranked[-1] > 0:
                self._start = middle(ranked)
                return last + 1
        return len(track.values)


class HistogramVanishing(Detector):
    kinds = (KIND,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._tiny = Counts()

    def feed_tensor(self, stats: TensorStats) -> Iterator[Signal]:
        # A bias in front of a normalisation has no gradient by construction.
        if not is_gradient(stats.tag) or "bias" in stats.tag or stats.non_finite:
            return
        size, limit = largest(stats), TINY / self.margin
        tiny = self._tiny.in_a_row(stats, size < limit)
        symptom, at = Symptom(KIND, "histogram", stats.tag), point_of_tensor(stats, size)
        if tiny and tiny.count >= 5:
            yield symptom.begins(at, limit, tiny.since)
        elif tiny and not tiny.count:
            yield symptom.ends(at)
