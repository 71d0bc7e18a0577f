"""Guesses how far a loss strays from its moves, before it has had the time to show that."""

from itertools import pairwise
from math import expm1, log
from statistics import median

import numpy as np

from training_exporter.core.arrays import Floats

MOVES = 3.0  # A scattered loss strays by this many,
BENDS = 20.0  # and a moving average by this many of its bends.
FURTHEST = 0.5  # Of the level, so that a doubling is not put down to wandering.
LAG = 4  # Points.
SMOOTHED = 1.4  # Times as much bend over `LAG` points as over one. Scatter bends no more.


def of_scatter(values: list[float], level: float) -> float:
    if min(values) <= 0:
        return MOVES * median(abs(a - b) for a, b in pairwise(values))
    move = median(abs(log(a) - log(b)) for a, b in pairwise(values))
    return level * expm1(MOVES * min(move, 1))


def of_moving_average(values: list[float], level: float) -> float:
    """It falls smoothly at first, and wanders only once it has levelled off. 0 if it is none."""
    if len(values) < 4 * LAG:
        return 0.0
    curve = level * np.log(values) if min(values) > 0 else np.array(values)
    bend = _bend(curve, 1)
    is_smoothed = SMOOTHED * bend < _bend(curve, LAG) < LAG * bend  # More is a turn, not wandering.
    return min(BENDS * bend, FURTHEST * abs(level)) if is_smoothed else 0.0


def _bend(curve: Floats, lag: int) -> float:
    return float(abs(curve[2 * lag :] - 2 * curve[lag:-lag] + curve[: -2 * lag]).mean())
