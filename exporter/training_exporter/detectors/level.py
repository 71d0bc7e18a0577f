"""Finds a doubling that stays within the band, which is wide for a noisy or young loss."""

from math import hypot, inf, log2, sqrt
from operator import sub
from typing import NamedTuple

from training_exporter.detectors.scale import (
    CHANCE,
    DOUBLED,
    LARGEST_START,
    LITTLE,
    NEGLIGIBLE,
    TRAINED,
)

TRIPLED = 2.5  # Asked of a loss that has never fallen, which may not be meant to.
ERRORS = 4.0  # A rise of fewer standard errors is chance.
PARTS = 4  # Of a window. Each must be up, so that a burst is not enough.

# In points.
SHORTEST = 16
LONGEST = 64


class Mean(NamedTuple):
    """Of logarithms, which hard batches hardly move. The least is the most surely low."""

    at_most: float
    value: float
    error: float


class Doubling(NamedTuple):
    base: float
    limit: float


class Level:
    """Holds the latest quarter of the points against the lowest such window so far."""

    def __init__(self, margin: float, opening: list[float]) -> None:
        self._margin = margin
        self._start, self._top = sum(opening) / len(opening), max(opening)
        # The least rise that matters. It also keeps values next to 0 from ruling the logarithms.
        self._offset = LITTLE * min(self._top, LARGEST_START) + NEGLIGIBLE
        self._lowest = Mean(inf, inf, 0.0)
        self._logs: list[float] = []
        self._count = 0
        self._has_ratios = True
        self.add(opening)

    def add(self, values: list[float]) -> Doubling | None:
        self._has_ratios = self._has_ratios and min(values) >= 0
        if not self._has_ratios:
            return None
        offset, self._count = self._offset, self._count + len(values)
        width = min(max(SHORTEST, self._count // PARTS), LONGEST)
        logs = self._logs = (self._logs + [log2(value + offset) for value in values])[-width:]
        if len(logs) < SHORTEST:
            return None
        error = sum(map(abs, map(sub, logs[1:], logs))) / (len(logs) - 1) / sqrt(len(logs))
        mean = sum(logs) / len(logs)
        self._lowest = min(self._lowest, Mean(mean + ERRORS * error, mean, error))
        return self._judge(error) if mean > self._lowest.at_most else None

    def _judge(self, error: float) -> Doubling | None:
        lowest, offset, logs = self._lowest, self._offset, self._logs
        base = 2**lowest.value - offset
        has_fallen = lowest.at_most < log2((1 - TRAINED) * self._start + offset)
        usual = base if base <= self._top else max(base, CHANCE)  # It may be warming up.
        notable = max(usual * (DOUBLED if has_fallen else TRIPLED), base + offset)
        limit = base + self._margin * (notable - base)
        chance = lowest.value + self._margin * ERRORS * hypot(error, lowest.error)
        part = len(logs) // PARTS
        least = min(sum(logs[-part * n :][:part]) for n in range(1, PARTS + 1)) / part
        if least <= max(log2(limit + offset), chance):
            return None
        self._logs = []  # Or it would be told again once the loss is back.
        return Doubling(base, limit)
