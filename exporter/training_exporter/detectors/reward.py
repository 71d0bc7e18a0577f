"""`reward_collapse`: the reward falls well below a level that it had held, and stays there."""

from collections.abc import Iterator
from heapq import nlargest
from itertools import accumulate, pairwise
from math import inf, sqrt
from operator import sub
from statistics import fmean, median

import numpy as np

from training_exporter.core.incidents import Track
from training_exporter.core.vocabulary import IncidentKind, Role
from training_exporter.detectors.base import Detector, Point, Signal, Symptom, point_of
from training_exporter.detectors.habit import Excursion, Habit
from training_exporter.detectors.series import Outline

COLLAPSE = Symptom(IncidentKind.REWARD_COLLAPSE, "fall")

# Parts of the run so far.
HELD = 4  # A level is the median of one,
STAYS = 10  # and a fall must last for one.
EARLY = 8  # The first shows where a long climb began.
# In points.
SHORTEST_LEVEL = 6
SHORTEST_STAY = 5
AMPLE_STAY = 64  # Enough in a long run, if that is a block for each third of it.
WINDOW = 40  # A few bad episodes can lower a moving average for this long.

# A fall must be more than each of these.
OF_GAIN = 1 / 2  # Since the start.
OF_START = 1 / 3
NOISES = 4.5
CLEAR = 1.5  # And this many times either the first two or the third.
DOUBT = 2  # Times the third instead, for a young reward that has gained little and drifts.
SLIGHT = 1 / 8  # Of a fall. A move this small is neither its beginning nor a way back.

# How many times as far a reward gets in three moves as in one. Scattered points get no further.
DRIFTS = 1.1
SMOOTHED = 1.25


class RewardCollapse(Detector):
    kinds = (IncidentKind.REWARD_COLLAPSE,)
    reads = Role.REWARD

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._outline = Outline()
        self._step = -inf
        self._start: float | None = None
        self._earlier_best = -inf  # Before the steps went back. It shows what there is to gain.
        self._recovered: float | None = None  # While collapsed, the level at which it is over.
        self._since = self._count = 0
        self._habit, self._fall, self._held = Habit(), Excursion(0, 0, 0, 0), 0.0

    def feed_track(self, track: Track) -> Iterator[Signal]:
        points = zip(track.steps.tolist(), track.values.tolist(), strict=True)
        for index, (step, value) in enumerate(points):
            if step < self._step:  # An earlier checkpoint has yet to reach the level held.
                self._earlier_best = max([self._earlier_best, *_levels(self._outline.means)])
                self._outline, self._habit.rolled_back = Outline(), self._count
                if step < self._since:
                    self._recovered = None
                    yield COLLAPSE.ends(point_of(track, index))
            self._step, self._count = step, self._count + 1
            if self._outline.add(step, value) and len(self._outline.means) >= SHORTEST_LEVEL:
                yield from self._judge(point_of(track, index))

    def _judge(self, at: Point) -> Iterator[Signal]:
        means, block = self._outline.means, self._outline.block
        if self._start is None:
            self._start = fmean(means)
        stay = max(SHORTEST_STAY // block, len(means) // STAYS)
        recent = means[-min(stay, max(3, AMPLE_STAY // block)) :]
        if self._recovered is None:
            self._look_for_fall(self._start, len(recent), stay)
        elif min(_thirds(recent)) > self._recovered:
            # The fall must not count as the run's usual wandering.
            self._recovered, self._outline = None, Outline()
            self._habit.passed.append(self._fall)
            yield COLLAPSE.ends(at)
        if self._recovered is not None:
            self._fall.extend(self._count, self._held - fmean(recent))
            if recent[-1] < self._recovered and not self._habit.excuses(self._fall):
                yield COLLAPSE.begins(at._replace(value=fmean(recent)), self._held, self._since)

    def _look_for_fall(self, start: float, least_stay: int, usual_stay: int) -> None:
        """A fall that is lost in the noise of a short stay may show in a longer one."""
        means = self._outline.means
        if max(_thirds(means[-least_stay:])) >= max(means) - OF_GAIN * max(0, max(means) - start):
            return
        # After a restart, a good start may be luck.
        levels = _levels(means, SHORTEST_LEVEL * (3 if self._habit.rolled_back else 1))
        for stay in sorted({least_stay, *(usual_stay * halves // 2 for halves in (2, 3, 4, 6, 8))}):
            if stay < len(levels) and self._has_fallen(start, held := max(levels[:-stay]), stay):
                depth = held - fmean(means[-stay:])
                self._held, self._since = held, self._outline.steps[-stay]
                self._recovered = (held + max(_thirds(means[-stay:]))) / 2
                self._fall = Excursion(self._count, self._count, depth, depth, is_grave=True)
                return

    def _has_fallen(self, start: float, held: float, stay: int) -> bool:
        means = self._outline.means
        recent = means[-stay:]
        fall = (held - max(_thirds(recent))) / self.margin
        notable = OF_START * abs(start)
        least = max(OF_GAIN * (max(held, self._earlier_best) - start), notable)
        if fall <= least:
            return False
        top = held - SLIGHT * fall
        slope = next(count for count, mean in enumerate(reversed(means[:-stay])) if mean >= top)
        before, is_smoothed = means[: -stay - slope], _gets_further(means, SMOOTHED)
        is_unproven = held - start <= notable
        if is_smoothed and (
            stay < min(3 * slope, 1.5 * len(means) // STAYS)  # It has yet to show where it stops,
            or recent[-1] - min(recent) > SLIGHT * fall  # or is on its way back,
            or (is_unproven and (slope + stay) * self._outline.block < WINDOW)
        ):
            return False
        stretches = before, means[len(before) : -stay], recent
        scatter = _chance(stretches, 1, walks=False)
        is_clear = fall > CLEAR * least
        walks = is_smoothed and not (is_clear and self._has_lost_gain(start, held, fall, stay))
        chance = max(scatter, _chance(stretches, max(2, len(means) // 16), walks))
        is_doubtful = is_unproven and self._outline.block == 1 and _gets_further(means, DRIFTS)
        caution = DOUBT if is_doubtful else 1 if is_clear else CLEAR
        is_new = fall > _deepest_dip(before, (slope + stay) // 2)
        return is_new and held - fmean(recent) > self.margin * NOISES * caution * chance

    def _has_lost_gain(self, start: float, held: float, fall: float, stay: int) -> bool:
        """Wandering does not climb far, give most of that up, and then come to rest."""
        if self._outline.block == 1:
            return False
        means = self._outline.means
        early = median(means[: len(means) // EARLY])
        climb = held - max(start, early)  # Either may be low by chance.
        thirds = _thirds(means[-stay:])
        return (
            climb > max(abs(held), abs(early)) / 2
            and fall > CLEAR * OF_GAIN * (held - early)
            and max(thirds) - min(thirds) < 2 * SLIGHT * fall
        )


def _levels(means: list[float], shortest: int = SHORTEST_LEVEL) -> list[float]:
    width = max(shortest, len(means) // HELD)
    return [median(means[at : at + width]) for at in range(len(means) - width + 1)]


def _thirds(values: list[float]) -> list[float]:
    edges = pairwise(len(values) * third // 3 for third in range(4))
    return [sum(values[start:stop]) / (stop - start) for start, stop in edges]


def _deepest_dip(levels: list[float], length: int) -> float:
    """Of those that lasted this long."""
    tops = (max(levels[at : at + length]) for at in range(len(levels)))
    return max(best - top for best, top in zip(accumulate(levels, max), tops, strict=True))


def _gets_further(means: list[float], times: float) -> bool:
    late = means[len(means) // 4 :]  # A moving average scatters too while its window fills.
    one, three = (list(map(abs, map(sub, late[3:], late[at:]))) for at in (2, 0))
    most = min(nlargest(4, three))  # A collapse is in three of them.
    return sum(min(move, most) for move in three) > times * sum(min(move, most) for move in one)


def _chance(stretches: tuple[list[float], ...], lag: int, walks: bool) -> float:
    """How far apart the stretches before and after a slope may be, going by means of `lag` blocks.

    Noise is measured by bends within each stretch, which are blind to a trend and to the fall.
    """
    before, slope, stay = map(len, stretches)
    count, kernel = before + slope + stay, np.repeat([1, -2, 1], lag) / lag
    long_enough = (each for each in stretches if len(each) >= len(kernel))
    bends = [bend for each in long_enough for bend in np.convolve(each, kernel, "valid").tolist()]
    held = max(SHORTEST_LEVEL, count // HELD)
    variance = lag / held + lag / stay
    if walks:  # A moving average's moves add up, though a cliff has had no time for that.
        variance += (2 * slope + (held + stay) / 12) / lag
    youth = 1 + 8 * lag / count  # A few bends may be small by chance.
    return youth * fmean(map(abs, bends or [0])) / 2 * sqrt(variance)
