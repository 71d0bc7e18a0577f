"""Learns where a loss usually is and how far it strays, and finds where it leaves that band."""

from collections import deque
from collections.abc import Sequence
from math import inf, isnan
from statistics import median
from typing import NamedTuple

from training_exporter.detectors import young_noise
from training_exporter.detectors.level import Doubling, Level
from training_exporter.detectors.scale import (
    CHANCE,
    LARGEST_START,
    NEGLIGIBLE,
    SEVERAL_FOLD,
    TRAINED,
)


class Rung(NamedTuple):
    """So many points in a row are abnormal if all exceed the level by each of these shares."""

    points: int
    of_level: float
    of_noise: float
    of_start: float  # Keeps a few hard batches quiet once the loss is nearly 0.


RUNGS = (Rung(2, 0.2, 1.0, 0.01), Rung(4, 0.13, 0.7, 0.003), Rung(8, 0.1, 0.55, 0.0))
LONGEST_RUNG = RUNGS[-1].points

# Noise is a multiple of the usual height of a window, and more than the record height.
USUAL_HEADROOM = 2.5
RECORD_HEADROOM = 1.2
# A slow rise is this share above the best level; more is asked of a loss that has never fallen.
DRIFT = 0.2
DRIFT_UNTRAINED = 0.5
WIDEST = 1e4  # Times the lowest recent level, however wild the loss has been.

# In points.
WINDOW = 32
FEWEST = 5  # Nothing is judged before this many.
YOUTH = 20  # With only this many to go by, the limits are twice as far away.
WARM_UP = 100
LARGEST_BLOCK = 64
MEMORY = 2000  # And never more than the latest half of the run.


class Window(NamedTuple):
    """Heights are of the second highest point, so that a lone hard batch counts for nothing."""

    end: int
    level: float
    height: float  # Above the level at the time: the noise.
    climb: float  # Above the lowest recent level: how far the loss wanders.


class Band:
    """Takes healthy values only, about `block` at a time."""

    def __init__(self, margin: float) -> None:
        self._margin = margin
        self.count = 0
        self.block = 1
        self.level = 0.0
        self.limits = [inf] * len(RUNGS)  # One for each rung, none above the one before.
        self.drift_base = 0.0
        self.drift_limit = inf
        self.trained = False  # The loss is of the sort that falls, and has fallen.
        self.start = 0.0  # The highest level of the warm-up.
        self._best = inf
        self._level: Level | None = None
        self._low = inf
        self._values: list[float] = []
        self._heights: list[float] = []
        self._climbs: list[float] = []
        self._windows: deque[Window] = deque()

    @property
    def is_steady(self) -> bool:
        """Whether the level is known, and has not risen over the latest half of the points."""
        return self.count >= WINDOW and self.level <= self._windows[0].level

    @property
    def is_noisy(self) -> bool:
        """A few points of such a loss cannot show its level."""
        return 0 < 2 * self.level < self.limits[0]

    def slow_level(self) -> float:
        return median(self._values) if self.count >= WINDOW else inf

    def upper_end(self) -> float:
        """Of the latest points, leaving out the highest eighth."""
        return sorted(self._values)[~(len(self._values) // 8)]

    def recent_top(self) -> float:
        """A loss that is falling fast was this high only a few points ago."""
        return sorted(self._values)[-2]

    def learn(self, values: list[float]) -> Doubling | None:
        if self.count:
            level, low = self.level, min(self._low, self.level)
            if len(values) < WINDOW:
                self._heights = (self._heights + [value - level for value in values])[-WINDOW:]
                self._climbs = (self._climbs + [value - low for value in values])[-WINDOW:]
            else:  # The block is a window in itself, and only its top matters.
                top = sorted(values)[-2:]
                self._heights, self._climbs = [v - level for v in top], [v - low for v in top]
        self.count += len(values)
        self.block = min(max(1, self.count // 16), LARGEST_BLOCK)
        self._values = (self._values + values)[-WINDOW:]
        self.level = median(self._values[-max(3, self.count // 6) :])
        if FEWEST <= self.count <= WARM_UP:
            self.start = max(self.start, min(self.level, median(self._values[-FEWEST:])))
        if self.count < FEWEST:
            return None
        self._remember_window()
        self._set_limits()
        if self._level:
            return self._level.add(values)
        self._level = Level(self._margin, self._values)
        return None

    def learn_as_noise(self, values: list[float]) -> None:
        self._level = None  # So far it has been measured without such values.
        self.learn(values)

    def _remember_window(self) -> None:
        height, climb = sorted(self._heights)[-2], sorted(self._climbs)[-2]
        self._windows.append(Window(self.count, self.level, height, climb))
        while self._windows[0].end < max(self.count // 2, self.count - MEMORY):
            self._windows.popleft()

    def _set_limits(self) -> None:
        _, levels, heights, climbs = zip(*self._windows, strict=True)
        level, noise = self.level, self._noise(sorted(heights))
        if 0 < level < self.start - max(TRAINED * self.start, noise):
            self.trained = True
        caution = self._margin * (1 + YOUTH / self.count)
        least, start = self._least_rise(), min(self.start, LARGEST_START)
        self._low = min(levels)
        wander = self._low + caution * RECORD_HEADROOM * max(climbs)
        self.limits = [
            max(
                wander,
                level
                + caution * max(of_level * abs(level), of_noise * noise, of_start * start, least),
            )
            for _, of_level, of_noise, of_start in RUNGS
        ]
        self.limits = [min(limit, WIDEST * max(abs(self._low), CHANCE)) for limit in self.limits]
        if self.count >= WARM_UP // 2:
            self._set_drift_limit(levels, caution, max(noise, least, RUNGS[0].of_start * start))

    def _set_drift_limit(self, levels: Sequence[float], caution: float, noise: float) -> None:
        if self.trained:
            base = self.drift_base = self._best = min(self._best, self.level)
            self.drift_limit = base + caution * max(DRIFT * abs(base), noise)
        elif self.count >= WARM_UP:
            # Adversarial and policy losses may grow all run long, so look back only a little.
            base = self.drift_base = min(levels[len(levels) // 2 :])
            self.drift_limit = base + caution * max(DRIFT_UNTRAINED * abs(base), noise)

    def _noise(self, ranked: list[float]) -> float:
        noise = max(USUAL_HEADROOM * ranked[len(ranked) * 3 // 4], RECORD_HEADROOM * ranked[-1])
        if self.count < 2 * WINDOW:
            noise = max(noise, young_noise.of_scatter(self._values, self.level))
        if self.block < WINDOW:
            noise = max(noise, young_noise.of_moving_average(self._values, self.level))
        return noise

    def _least_rise(self) -> float:
        """A young loss that is wild, or is climbing away from 0, has yet to show its scale."""
        values = self._values
        has_kept_size = self.count >= WINDOW // 2 and self.level <= max(values[: len(values) // 2])
        if self.trained or (has_kept_size and max(values) < SEVERAL_FOLD * min(values)):
            return min(NEGLIGIBLE, 0.02 * self.start)
        if self.count >= WARM_UP:
            return NEGLIGIBLE
        return max(abs(self.level) / 4, CHANCE - abs(self.level))


class Breach(NamedTuple):
    points: int  # In a row above the limit; 0 for a slow rise.
    level: float
    limit: float


class Stop(NamedTuple):
    """Where a scan stopped: at a breach, after the band has learnt, or at the last value."""

    at: int
    breach: Breach | None = None
    learnt: bool = False


class BandScanner:
    """Holds each loss against the band, and teaches the band the ones that pass."""

    def __init__(self, margin: float) -> None:
        self.band = Band(margin)
        self._unlearnt: list[float] = []
        self._high = 0  # Points in a row above the lowest limit.

    def resumed(self) -> "BandScanner":
        """Drops the foot of the rise at which it was set aside."""
        self._unlearnt.clear()
        return self

    def scan(self, values: list[float], start: int, stop: int) -> Stop:
        """`values` holds NaN for whatever is not finite."""
        band, unlearnt, high = self.band, self._unlearnt, self._high
        lowest, self._high = band.limits[-1], 0
        # Learning lags, so that the foot of a rise does not widen the band.
        lag = min(band.block, LONGEST_RUNG)
        due = band.block + lag
        # A zero says nothing of the band if it is a collapse, or if there has been nothing else.
        skipped = 0.0 if band.level > NEGLIGIBLE or not band.count else inf
        block = values[start : min(stop, start + due - len(unlearnt))]
        if len(block) > LONGEST_RUNG and _is_routine(block, lowest, skipped):
            unlearnt += block
            last = start + len(block) - 1
            return self._end_block(last, lag) if len(unlearnt) >= due else Stop(last)
        for index in range(start, stop):
            value = values[index]
            if value > lowest:
                unlearnt.append(value)
                high += 1
                if high > 1 and self._breaches(high):
                    del unlearnt[-high:]
                    return Stop(index, Breach(high, band.level, lowest))
                continue
            high = 0
            if value == value and value != skipped:
                unlearnt.append(value)
                if len(unlearnt) >= due:
                    return self._end_block(index, lag)
        self._high = high
        return Stop(stop - 1)

    def _breaches(self, high: int) -> bool:
        return any(
            high >= rung.points and min(self._unlearnt[-rung.points :]) > limit
            for rung, limit in zip(RUNGS, self.band.limits, strict=True)
        )

    def _end_block(self, index: int, lag: int) -> Stop:
        band, unlearnt = self.band, self._unlearnt
        limit = band.drift_limit
        if len(unlearnt) >= LONGEST_RUNG and unlearnt[-1] > limit and median(unlearnt) > limit:
            unlearnt.clear()
            return Stop(index, Breach(0, band.drift_base, limit))
        doubling = band.learn(unlearnt[:-lag])
        del unlearnt[:-lag]
        if doubling:
            return Stop(index, Breach(0, *doubling))
        return Stop(index, learnt=True)


def _is_routine(block: list[float], limit: float, skipped: float) -> bool:
    """The same test as `scan` makes of each value, at the speed of the built-in functions."""
    return not isnan(sum(block)) and max(block) <= limit and skipped not in block
