"""`reward_collapse`: the reward falls well below a level that it had held, and stays there."""

from collections.abc import Iterator
from heapq import nlargest
from itertools import accumulate
from math import ceil, dist, hypot, inf, sqrt
from operator import sub
from statistics import fmean, median

from training_exporter.core.incidents import Track
from training_exporter.core.vocabulary import IncidentKind, Role
from training_exporter.detectors.base import Detector, Point, Signal, Symptom, point_of
from training_exporter.detectors.habit import Excursion, Habit
from training_exporter.detectors.series import Outline

COLLAPSE = Symptom(IncidentKind.REWARD_COLLAPSE, "fall")
# The run is cut into equal parts, and each is judged by its mean.
MOST_PARTS = 16
SHORTEST_PART = 4  # Points.
HELD = 3  # Parts in a row.
STAYS = 2
# A few bad episodes lower a moving average for its whole window, so its fall must last longer.
SMOOTHED_STAYS = 3
SMOOTHED_STAYS_POINTS = 40
RESTS = 4  # Parts are enough, if they differ by less than this share of the fall:
FLAT = 1 / 8

# A fall must be more than each of these.
SHARE = 0.5  # Of the gain since the start, and of the level without that gain.
NOISES = 2.0
CLEAR = 1.5  # A fall that is this many times beyond chance may be that much less of the level.

BRINK = 6  # Points before a cliff that give its height, at least.
STEEP = 7  # So many moves, the cliff's among them, count as the least of them.


class RewardCollapse(Detector):
    kinds = (IncidentKind.REWARD_COLLAPSE,)
    reads = Role.REWARD

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._outline = Outline()
        self._step = -inf
        self._start: float | None = None
        self._recovered: float | None = None  # While collapsed, the level at which it is over.
        self._since = self._count = 0
        self._habit, self._fall, self._held = Habit(), Excursion(0, 0, 0, 0), 0.0

    def feed_track(self, track: Track) -> Iterator[Signal]:
        points = zip(track.steps.tolist(), track.values.tolist(), strict=True)
        for index, (step, value) in enumerate(points):
            if step < self._step:  # An earlier checkpoint has yet to reach the level held.
                self._outline, self._start, self._habit.rolled_back = Outline(), None, self._count
                if step < self._since:
                    self._recovered = None
                    yield COLLAPSE.ends(point_of(track, index))
            self._step, self._count = step, self._count + 1
            if self._outline.add(step, value):
                yield from self._judge(point_of(track, index))

    def _judge(self, at: Point) -> Iterator[Signal]:
        outline, means = self._outline, self._outline.means
        width = max(-(-SHORTEST_PART // outline.block), len(means) // MOST_PARTS)
        starts = range(len(means) % width, len(means), width)
        parts = [sum(means[start : start + width]) / width for start in starts]
        if len(parts) < STAYS:
            return
        if self._start is None:
            self._start = fmean(parts[-STAYS:])
        stays, is_smoothed = STAYS, _is_smoothed(means)
        if is_smoothed:
            stays = max(SMOOTHED_STAYS, SMOOTHED_STAYS_POINTS // (width * outline.block))
            if stays > RESTS and _has_fallen_to_rest(parts, self._start):
                stays = RESTS
        earlier, recent = parts[:-stays], parts[-stays:]
        if self._recovered is not None:
            if min(parts[-STAYS:]) > self._recovered:
                # The fall must not count as the run's usual wandering.
                self._recovered, self._outline = None, Outline()
                self._habit.passed.append(self._fall)
                yield COLLAPSE.ends(at)
        elif len(earlier) >= HELD:
            held = _held(earlier)
            first = min(self._start, max(earlier))
            if not (is_smoothed or self._habit.rolled_back) and first - held > held - max(recent):
                held = first  # A pretrained policy held it. After a restart it may be luck.
            fall = (held - max(recent)) / self.margin
            least = SHARE * min(abs(self._start), abs(held))
            is_far = fall > max(SHARE * (held - self._start), least / CLEAR)
            caution = 1 if fall > least else CLEAR
            if is_far and fall > caution * _wandering(
                means, earlier, held, width, stays, is_smoothed
            ):
                self._begin(held, recent, outline.steps[starts[-stays]])
        below = max(width, HELD)  # Blocks. A brief dip can lower two.
        top = _top_of_cliff(outline, below, self._start, is_smoothed, self.margin)
        if top is not None and self._recovered is None:
            recent = means[-below:]
            self._begin(top, recent, outline.steps[-below])
        if self._recovered is not None:
            self._fall.extend(self._count, self._held - fmean(recent))
            if recent[-1] < self._recovered and not self._habit.excuses(self._fall):
                yield COLLAPSE.begins(at._replace(value=fmean(recent)), self._held, self._since)

    def _begin(self, held: float, recent: list[float], since: int) -> None:
        self._held, self._recovered, self._since = held, (held + max(recent)) / 2, since
        depth = held - fmean(recent)
        self._fall = Excursion(self._count, self._count, depth, depth, is_grave=True)


def _top_of_cliff(
    outline: Outline, stays: int, start: float, is_smoothed: bool, margin: float
) -> float | None:
    """A fall that is sudden has had no time to wander, however briefly the level was held."""
    means = outline.means
    width = max(ceil(BRINK / outline.block), STAYS * len(means) // MOST_PARTS)
    before, since = means[:-stays], means[-stays:]
    if len(before) < width:
        return None
    held = median(before[-width:])
    gain, fall = held - start, (held - max(since)) / margin
    if fall <= max(gain / CLEAR, SHARE * min(abs(start), abs(held))):
        return None
    if is_smoothed and gain < fall / CLEAR:  # That may be a few bad episodes in its window.
        return None
    moves = list(map(abs, map(sub, means[1:], means)))
    most = min(nlargest(STEEP, moves))
    move = hypot(*(min(each, most) for each in moves[: len(before) - 1])) / sqrt(len(before))
    # Two stretches differ by their points' scatter, and by how far a moving average walks.
    walk = (width + stays) / 12 if is_smoothed else 0
    chance = move * sqrt((1 / width + 1 / stays) / 2 + walk) * (1 + 8 / len(before))
    return held if fall > max(2 * NOISES * chance, _deepest_dip(before, 1)) else None


def _deepest_dip(levels: list[float], length: int) -> float:
    """Of those that lasted this long."""
    tops = (max(levels[at : at + length]) for at in range(len(levels)))
    return max(best - top for best, top in zip(accumulate(levels, max), tops, strict=True))


def _held(parts: list[float]) -> float:
    return max((min(parts[i : i + HELD]) for i in range(len(parts) - HELD + 1)), default=-inf)


def _has_fallen_to_rest(parts: list[float], start: float) -> bool:
    """A reward that had learnt something, and now lies flat, is not on its way through a dip."""
    held, recent = _held(parts[:-RESTS]), parts[-RESTS:]
    has_learnt = held - start > SHARE * min(abs(start), abs(held))
    return has_learnt and max(recent) - min(recent) < FLAT * (held - max(recent))


def _is_smoothed(means: list[float]) -> bool:
    """A moving average gets further in three moves than in one; scattered points do not."""
    late = means[len(means) // 4 :]  # A moving average scatters too while its window fills.
    one, three = (list(map(abs, map(sub, late[3:], late[at:]))) for at in (2, 0))
    most = min(nlargest(4, three))  # A collapse is in three of them.
    return sum(min(move, most) for move in three) > 1.25 * sum(min(move, most) for move in one)


def _wandering(
    means: list[float], parts: list[float], held: float, width: int, stays: int, is_smoothed: bool
) -> float:
    """How far the reward may have fallen by chance since it was last at the level held.

    Most rewards are logged as a moving average, whose moves add up like a random walk's.
    """
    away = next(count for count, part in enumerate(reversed(parts), 1) if part >= held)
    before = parts[: len(parts) + 1 - away]
    # Unlike moves, these are blind to a trend.
    bends = [abs(a - 2 * b + c) for a, b, c in zip(before, before[1:], before[2:], strict=False)]
    walk = fmean(bends or [0]) * sqrt(away) * (1.5 if is_smoothed else 0.5)
    scatter = dist(means[1:], means[:-1]) / sqrt(len(means) * width)
    # A few moves may be alike by chance. Scatter is known from every point.
    caution = 1 + 4 / max(len(bends), 1 if is_smoothed else HELD)
    if is_smoothed:  # Its single points are levels too.
        before = means[: len(means) - (stays + away - 1) * width]
    half = (stays + away - 1) * (width if is_smoothed else 1) // 2  # Of this fall's length.
    return max(caution * NOISES * max(walk, scatter), _deepest_dip(before, half))
