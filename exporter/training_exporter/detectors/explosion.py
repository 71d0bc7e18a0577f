"""`gradient_explosion`: a norm far above the run's own, not finite for long, or huge histograms."""

from collections import deque
from collections.abc import Iterator
from math import inf, log, nan
from statistics import median

import numpy as np

from training_exporter.core.arrays import Floats
from training_exporter.core.incidents import Track
from training_exporter.core.observations import TensorStats
from training_exporter.core.vocabulary import IncidentKind, Role
from training_exporter.detectors.base import (
    Detector,
    Signal,
    Stretch,
    Symptom,
    point_of,
    point_of_tensor,
)
from training_exporter.detectors.habit import Excursion, Habit
from training_exporter.detectors.histograms import Counts, is_gradient, largest
from training_exporter.detectors.series import Blocks, Latest, finite_sorted, middle
from training_exporter.detectors.streak import Streak

KIND = IncidentKind.GRADIENT_EXPLOSION
BURST = Symptom(KIND, "high")
FACTOR = 10.0
HUGE = 1e5
BLOCKS = 16
LARGEST_BLOCK = 128

# In points.
HIGH = 3  # In a row above the limit,
VERY_HIGH = 2  # or `FACTOR` times higher still.
CALM = 30
EARLY = 100
NEW_NORMAL = 2000


class NormExplosion(Detector):
    kinds = (KIND,)
    reads = Role.GRAD_NORM

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._streak = Streak(BURST, bad=HIGH, good=CALM)
        self._seen = 0
        self._habit = Habit()
        self._burst: Excursion | None = None
        self._is_told = False
        self._first_step: int | None = None
        self._opening = inf  # The usual norm of the run's first points.
        self._forget_norms()

    def _forget_norms(self) -> None:
        self._blocks = Blocks(4)
        self._tops: deque[float] = deque(maxlen=BLOCKS)  # Each block's 90th percentile.
        self._middles: deque[float] = deque(maxlen=BLOCKS)
        self._count = 0
        self._refused = 0  # Points in a row that were too high to learn from.
        self._early = 0.0
        self._usual = self._opening
        self._limit = self.margin * FACTOR * self._opening

    def relaunch(self) -> None:
        self._streak.relaunch()
        self._habit.rolled_back = self._seen

    def feed_track(self, track: Track) -> Iterator[Signal]:
        values, step = track.values, int(track.steps[0])
        if self._first_step is None:
            self._first_step = step
        elif self._habit.rolled_back == self._seen and step <= self._first_step:
            self._forget_norms()  # An untrained model has the large norms of a start again.
        usual, limits = np.empty((2, len(values)))
        start = 0
        for last, block in self._blocks.cut(values):
            usual[start : last + 1], limits[start : last + 1] = self._usual, self._limit
            self._learn(block)
            start = last + 1
        usual[start:], limits[start:] = self._usual, self._limit
        if not self._streak.is_idle or (values > limits).any():
            yield from self._judge(track, usual.tolist(), limits.tolist())
        self._seen += len(values)

    def _judge(self, track: Track, usual: list[float], limits: list[float]) -> Iterator[Signal]:
        points = zip(track.steps.tolist(), track.values.tolist(), limits, strict=True)
        for index, (step, value, limit) in enumerate(points):
            is_high, now = limit < value < inf, self._seen + index
            weight = HIGH / VERY_HIGH if value > FACTOR * limit else 1
            self._streak.turns(step, is_high * weight, value <= limit)
            if self._streak.present and is_high:
                size = log(value) - log(usual[index])  # Peaks differ by orders of magnitude.
                self._burst = self._burst or Excursion(now - HIGH, now, size, size)
                self._burst.extend(now, size)
                if not (self._is_told or self._habit.excuses(self._burst)):
                    self._is_told = True
                    yield BURST.begins(point_of(track, index), usual[index], self._streak.since)
            elif self._burst and not self._streak.present:
                self._habit.passed.append(self._burst)
                self._burst, self._is_told = None, False
                yield BURST.ends(point_of(track, index))

    def _learn(self, block: Floats) -> None:
        ranked = finite_sorted(block[block > 0])
        if not len(ranked):
            return
        self._refused = self._refused + len(block) if middle(ranked) > self._limit else 0
        if 0 < self._refused < NEW_NORMAL:
            return
        self._count += len(block)
        self._blocks.size = min(max(4, self._count // 4), LARGEST_BLOCK)
        self._tops.append(float(ranked[len(ranked) * 9 // 10]))
        self._middles.append(middle(ranked))
        self._usual = median(self._tops)
        if self._opening == inf:
            self._opening = self._usual
        if self._count <= EARLY:
            self._early = self._usual
        if len(self._tops) > 1:
            # Where most batches are already learnt, norms scatter over orders of magnitude.
            spread = self._usual / median(self._middles)
            factor = max(FACTOR, spread * spread)
            # Once a model has converged, a return to the norms that it began with is no harm.
            self._limit = self.margin * max(factor * self._usual, self._early)


class NormNotFinite(Detector):
    """While a loss scaler is skipping steps, a short streak is `overflow` instead."""

    kinds = (KIND, IncidentKind.OVERFLOW)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._unscaled = Streak(Symptom(KIND, "not finite"), bad=3, good=5, steps=4)
        self._scaled = Streak(Symptom(IncidentKind.OVERFLOW, "streak"), bad=3, good=5, steps=4)
        self._lasting = Streak(Symptom(KIND, "long not finite"), bad=25, good=5)
        self._streaks = self._unscaled, self._scaled, self._lasting
        self._scale = Latest(unknown=1.0)
        self._seen_finite = False

    def relaunch(self) -> None:
        self._seen_finite = False
        for streak in self._streaks:
            streak.relaunch()

    def feed(self, stretch: Stretch) -> Iterator[Signal]:
        track, scales = stretch.get(Role.GRAD_NORM), stretch.get(Role.LOSS_SCALE)
        if track is not None:
            yield from self._judge(track, scales)
        self._scale.advance(scales)

    def _judge(self, track: Track, scales: Track | None) -> Iterator[Signal]:
        finite = np.isfinite(track.values)
        if finite.all() and all(streak.is_idle for streak in self._streaks):
            self._seen_finite = True
            return
        # Before the first finite norm, a scaler is finding its scale, or NaN means "not measured".
        begun = np.logical_or.accumulate(finite) | self._seen_finite
        scaled = self._scale.before(track.order, scales) > 1
        for streak, bad in (
            (self._unscaled, begun & ~scaled),
            (self._scaled, begun & scaled),
            (self._lasting, begun | np.isinf(track.values)),
        ):
            yield from streak.watch(track, ~finite & bad, good=finite)
        self._seen_finite = bool(begun[-1])


class HistogramExplosion(Detector):
    """One incident, named after the first layer, however many layers follow."""

    kinds = (KIND,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._not_finite = Counts()

    def feed_tensor(self, stats: TensorStats) -> Iterator[Signal]:
        if not is_gradient(stats.tag):
            return
        symptom, size = Symptom(KIND, f"histogram {stats.tag}"), largest(stats)
        broken = self._not_finite.in_a_row(stats, stats.non_finite > 0)
        if broken is None:
            return
        if size > HUGE * self.margin:
            yield symptom.begins(point_of_tensor(stats, size), HUGE * self.margin)
        elif broken.count >= 3:
            yield symptom.begins(point_of_tensor(stats, nan), None, broken.since)
        elif not broken.count:
            yield symptom.ends(point_of_tensor(stats, size))
