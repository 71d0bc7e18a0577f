"""Holds each loss against the band, and teaches the band the ones that pass."""

from math import inf, isnan
from statistics import median
from typing import NamedTuple

from training_exporter.detectors.band import LONGEST_RUNG, NEGLIGIBLE, RUNGS, Band


class Breach(NamedTuple):
    points: int  # In a row above the limit; 0 for a slow rise.
    level: float
    limit: float


class Stop(NamedTuple):
    """Where a scan stopped: at a breach, after the band has learnt, or at the last value."""

    at: int
    breach: Breach | None = None
    learnt: bool = False


class Lookout:
    def __init__(self, margin: float) -> None:
        self.band = Band(margin)
        self._unlearnt: list[float] = []
        self._high = 0  # Points in a row above the lowest limit.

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
            return Stop(index, Breach(0, band.drift_base, limit))
        band.learn(unlearnt[:-lag])
        del unlearnt[:-lag]
        return Stop(index, learnt=True)


def _is_routine(block: list[float], limit: float, skipped: float) -> bool:
    """The same test as `scan` makes of each value, at the speed of the built-in functions."""
    return not isnan(sum(block)) and max(block) <= limit and skipped not in block
