"""How often a run reports, and how long its steps take."""

import heapq
from itertools import pairwise
from math import isnan, nan
from statistics import median
from typing import NamedTuple

import numpy as np

from training_exporter.core.arrays import Floats, Ints

_RECENT_GAPS = 31
_RECENT_RATES = 15
_LONGEST_KEPT = 8
_WALKED_POINTS = 64
# One silence longer than this was a hang. If it comes back, it is part of the run.
_LONGEST_LONE_GAP = 3_600.0
_LONGEST_PAUSE = 6 * 3600.0  # A longer silence is no evaluation or save.


class PaceSummary(NamedTuple):
    points: int = 0
    first_time: float = nan
    stride: int = 1  # Steps between two points.
    gaps_seen: int = 0
    usual_gap: float | None = None
    seconds_per_step: float | None = None
    longest_healthy_gap: float = 0.0
    earlier_gap: float | None = None  # The usual one before the run began afresh.


_NO_PACE = PaceSummary()


class Pace:
    __slots__ = (
        "_earlier_gap",
        "_gaps",
        "_latest_step",
        "_longest",
        "_rates",
        "_step",
        "_time",
        "first_time",
        "points",
        "stride",
    )

    def __init__(self) -> None:
        self._gaps: list[float] = []
        self._rates: list[float] = []
        self._longest: list[tuple[float, int]] = []  # Each with the step before it.
        self._earlier_gap: float | None = None
        self._step, self._time = 0, nan  # Of the latest burst's first point.
        self._latest_step = 0
        self.points = 0
        self.first_time = nan
        self.stride = 1

    def begun_afresh(self) -> "Pace":
        """Steps may now take another time, but evaluations and saves will still come."""
        pace = Pace()
        pace._earlier_gap = median(self._gaps) if self._gaps else self._earlier_gap
        for gap, step in self._longest:
            pace._keep_if_long(gap - (pace._earlier_gap or 0), step)
        return pace

    def interrupt(self) -> None:
        """The time until the next point is downtime, not a gap."""
        self._time = nan

    def add(self, steps: Ints, times: Floats) -> None:
        if len(steps) > _WALKED_POINTS:
            # Earlier points can only matter through their longest gaps.
            skipped = len(steps) - _WALKED_POINTS
            gaps = np.diff(times[: skipped + 1], prepend=self._time)
            for at in np.argsort(np.fmax(gaps, 0))[-_LONGEST_KEPT:].tolist():
                if gaps[at] > 0:
                    self._keep_if_long(gaps.item(at), steps.item(at - 1) if at else self._step)
            if isnan(self.first_time):
                self.first_time = float(times[0])
            self.points += skipped
            self.interrupt()
            steps, times = steps[skipped:], times[skipped:]
        for step, time in zip(steps.tolist(), times.tolist(), strict=True):
            self.add_point(step, time)

    def add_point(self, step: int, time: float) -> None:
        self.points += 1
        if step > self._latest_step:
            self.stride = step - self._latest_step
        self._latest_step = step
        if time == self._time:  # A burst of lines that arrived together.
            return
        if isnan(self.first_time):
            self.first_time = time
        gap, advance = time - self._time, step - self._step
        if gap > 0:
            self._keep_if_long(gap, self._step)
            self._gaps = [*self._gaps[1 - _RECENT_GAPS :], gap]
            if advance > 0:
                self._rates = [*self._rates[1 - _RECENT_RATES :], gap / advance]
        self._step, self._time = step, time

    def _keep_if_long(self, gap: float, step: int) -> None:
        keep = heapq.heappush if len(self._longest) < _LONGEST_KEPT else heapq.heappushpop
        keep(self._longest, (gap, step))

    def summary(self, offset: float) -> PaceSummary:
        if not self.points:
            return _NO_PACE
        usual_gap = median(self._gaps) if self._gaps else None
        return PaceSummary(
            points=self.points,
            first_time=self.first_time + offset,
            stride=self.stride,
            gaps_seen=len(self._gaps),
            usual_gap=usual_gap,
            seconds_per_step=median(self._rates) if self._rates else None,
            longest_healthy_gap=self._longest_healthy_gap(usual_gap or 0),
            earlier_gap=self._earlier_gap,
        )

    def _longest_healthy_gap(self, usual_gap: float) -> float:
        gaps = sorted(self._longest, reverse=True)
        bearable = max(_LONGEST_LONE_GAP, 3 * usual_gap)
        for (gap, step), (next_longest, _) in pairwise([*gaps, (0.0, 0)]):
            # If it was the first of a regular pause, the second comes at twice its step.
            is_due = gap <= _LONGEST_PAUSE and abs(self._latest_step - 2 * step) <= 2 * self.stride
            if gap <= bearable or gap <= 1.5 * next_longest or is_due:
                return gap
        return 0.0
