"""`loss_spike` and `loss_divergence`: the loss leaves its band, and does or does not come back."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf, isnan, nan
from statistics import median
from typing import NamedTuple

import numpy as np

from training_exporter.core.incidents import Track
from training_exporter.core.vocabulary import IncidentKind, Objective, Role
from training_exporter.detectors.band import DRIFT, LONGEST_RUNG, WINDOW, BandScanner, Breach
from training_exporter.detectors.base import Detector, Point, Signal, Symptom, point_of
from training_exporter.detectors.habit import ALIKE, LASTING, TIMES, Excursion, Habit
from training_exporter.detectors.running_mean import RunningMean
from training_exporter.detectors.scale import DOUBLED, LARGEST_START, LITTLE, SEVERAL_FOLD
from training_exporter.detectors.stated_epochs import MARGIN, StatedEpochs

SPIKE = Symptom(IncidentKind.LOSS_SPIKE, "rise")
DIVERGENCE = Symptom(IncidentKind.LOSS_DIVERGENCE, "rise")

# In points.
RECOVERY = 7  # A rise is over when the median of this many is back in the band.
BRIEF = 3  # A low spike is not told unless it lasts longer.
LONGEST_SPIKE = 100
AFTERMATH = 150  # Until a diverged loss has been steady this long, a rise is the same incident.
AT_REST = 500  # A diverged loss that has been steady this long has found its new level.
SETTLING = 5  # After a resume, these show the checkpoint's own level.

FAR_ABOVE = 10.0  # Times the band. A spike that is left there has not recovered, falling or not.
# Steps that go back more often than this are several writers under one tag, not launches.
FEWEST_POINTS = 2 * SETTLING
NEARLY = 0.9


class Resume(NamedTuple):
    step: int
    carries_on: bool  # The same tag, at about the step it had reached.


@dataclass(slots=True)
class Rise:
    """The incident under way."""

    start_step: int
    level: float
    recovered: float  # It is over below this.
    excursion: Excursion
    values: list[float] = field(default_factory=list)  # The latest.
    high: int = 1  # Points in a row above `recovered`.
    is_told: bool = False
    peak: float = -inf  # A spike's highest median; the level at which a divergence came to rest.
    steady: float = nan  # The lowest level that a divergence has held,
    relapse: float = inf  # and the one above which it is a further divergence.


class LossRise(Detector):
    kinds = (IncidentKind.LOSS_SPIKE, IncidentKind.LOSS_DIVERGENCE)
    reads = Role.LOSS
    objectives = (Objective.SUPERVISED,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._scanner = BandScanner(margin)
        self._healthy = self._scanner  # While diverged, the one from before.
        self._running_mean, self._stated_epochs = RunningMean(), StatedEpochs()
        self._resumes = Resumes()
        self._spike: Rise | None = None
        self._divergence: Rise | None = None
        self._resume: Resume | None = None
        self._settling: list[float] = []
        self._openings: deque[float] = deque(maxlen=WINDOW)  # The first level of each resume.
        self._habit = Habit()
        self._count = self._now = 0  # Points before the stretch in hand, and the point in hand.
        self._steps: list[int] = []  # Of the points just before the stretch in hand.

    def relaunch(self) -> None:
        self._resumes.relaunch()

    def feed_track(self, track: Track) -> Iterator[Signal]:
        finite = np.where(np.isfinite(track.values), track.values, nan)
        if track.epoch_starts is None:
            values = self._running_mean.steadied(track.steps, finite).tolist()
        else:
            values = self._stated_epochs.steadied(track.steps, finite, track.epoch_starts)
        start = 0
        for index, resume in self._resumes.find(track):
            yield from self._judge(track, values, start, index)
            start, self._resume, self._settling = index, resume, []
        yield from self._judge(track, values, start, len(values))
        self._count += len(values)
        self._steps = (self._steps + track.steps[-LONGEST_RUNG:].tolist())[-LONGEST_RUNG:]

    def _judge(self, track: Track, values: list[float], index: int, stop: int) -> Iterator[Signal]:
        first_partial = self._stated_epochs.first_partial
        if first_partial is not None and index <= (turn := first_partial - self._count) < stop:
            yield from self._judge_points(track, values, index, turn)
            index, self.margin = turn, MARGIN * self.margin
            if not (self._spike or self._divergence):
                self._scanner = self._healthy = BandScanner(self.margin)
        yield from self._judge_points(track, values, index, stop)

    def _judge_points(
        self, track: Track, values: list[float], index: int, stop: int
    ) -> Iterator[Signal]:
        while index < stop:
            self._now = self._count + index
            if self._resume:
                yield from self._settle(self._resume, point_of(track, index), values[index])
            elif self._spike:
                yield from self._follow_spike(self._spike, point_of(track, index), values[index])
            else:
                index, breach, learnt = self._scanner.scan(values, index, stop)
                self._now = self._count + index
                if breach:
                    yield from self._open(breach, track, index)
                elif learnt and self._divergence:
                    yield from self._follow_divergence(self._divergence, point_of(track, index))
            index += 1

    def _open(self, breach: Breach, track: Track, index: int) -> Iterator[Signal]:
        band = self._scanner.band
        still_rising = not breach.points or band.level - band.start > DRIFT * abs(band.start)
        if self._divergence and (band.count < AFTERMATH or still_rising):
            self._start_afresh()
            return
        at, first = point_of(track, index), index - max(breach.points - 1, 0)
        start_step = int(track.steps[first]) if first >= 0 else self._steps[first]
        height, recovered = at.value - breach.level, (breach.level + 3 * breach.limit) / 4
        excursion = Excursion(self._now - 2, self._now, height, height, not breach.points)
        rise = Rise(start_step, breach.level, recovered, excursion, [at.value])
        if not (breach.points or self._habit.excuses(excursion)):
            yield from self._diverge(rise, at)
            return
        self._spike = rise
        yield from self._follow_spike(rise, at, at.value)

    def _is_quiet(self, spike: Rise, age: int) -> bool:
        """Nobody is woken for a rise that undoes little training, or is like those that passed."""
        band, height = self._scanner.band, spike.excursion.size
        little = min(LITTLE * min(band.start, LARGEST_START), spike.level)
        little = min(max(little, band.recent_top() - spike.level), band.start - spike.level)
        is_large = spike.level + height > band.start
        is_grave = age >= LASTING or (is_large and not self._habit.is_incessant(spike.excursion))
        is_slight = spike.high <= BRIEF and height <= little
        return is_slight or self._habit.excuses(replace(spike.excursion, is_grave=is_grave))

    def _follow_spike(self, spike: Rise, at: Point, value: float) -> Iterator[Signal]:
        if isnan(value):  # Another kind's incident takes over.
            yield self._end_spike(at)
            return
        spike.values = [*spike.values[1 - RECOVERY :], value]
        age = spike.excursion.extend(self._now, value - spike.level)
        spike.high = spike.high + 1 if value > spike.recovered else 0
        if spike.high and not spike.is_told and not self._is_quiet(spike, age):
            spike.is_told = True
            yield SPIKE.begins(at, spike.level, spike.start_step)
        if age < RECOVERY:
            return
        now = median(spike.values)
        spike.peak = max(spike.peak, now)
        falling = now - spike.level < 0.8 * (spike.peak - spike.level)
        limit = self._scanner.band.limits[0]
        stays = age >= LASTING and now > limit and (not falling or now > FAR_ABOVE * abs(limit))
        if max(now, value) <= spike.recovered:
            yield self._end_spike(at)
            if not spike.is_told and self._habit.is_incessant(spike.excursion):
                self._scanner.band.learn_as_noise(spike.values)
            self._habit.passed.append(spike.excursion)
        elif spike.is_told and (stays or age >= LONGEST_SPIKE):
            if now - spike.level < ALIKE * spike.excursion.onset:  # It leapt, and went no further.
                spike.steady, spike.relapse = now, SEVERAL_FOLD * abs(spike.peak)
            yield self._end_spike(at)
            yield from self._diverge(spike, at)

    def _end_spike(self, at: Point) -> Signal:
        self._spike = None
        return SPIKE.ends(at)

    def _diverge(self, rise: Rise, at: Point) -> Iterator[Signal]:
        """Starts a new band too, so that the run is still watched at its new level."""
        if self._divergence is None:
            self._healthy = self._scanner
        # Only a leap is news after a bad start, since a slow rise is that start going on.
        has_leapt = rise.is_told and at.value > SEVERAL_FOLD * abs(rise.level)
        is_further = self._divergence is not None or has_leapt
        yield DIVERGENCE.begins(at, rise.level, rise.start_step)._replace(anew=is_further)
        self._divergence = replace(
            rise, peak=-inf, excursion=replace(rise.excursion, is_grave=True)
        )
        self._start_afresh()

    def _follow_divergence(self, divergence: Rise, at: Point) -> Iterator[Signal]:
        """It ends back in the old band or, having come to rest, half the way back to it."""
        band = self._scanner.band
        if band.count >= AT_REST and divergence.peak == -inf:
            divergence.peak = band.level
        divergence.excursion.extend(self._now, at.value - divergence.level)
        halfway = (divergence.level + divergence.peak) / 2
        if band.count < RECOVERY:
            return
        level = top = band.level
        if self._healthy.band.is_noisy:  # Its middle is in so wide a band long before it is well.
            level = band.slow_level()
            top = max(level, band.upper_end())
        if top <= divergence.recovered or level <= halfway:
            self._divergence = None
            # What was learnt in the meantime is far too wide for a loss that is well again.
            if top <= min(divergence.recovered, self._healthy.band.limits[-1]):
                self._scanner = self._healthy.resumed()
            self._healthy = self._scanner
            self._habit.passed.append(divergence.excursion)
            yield DIVERGENCE.ends(at)
        elif band.level > divergence.relapse:
            further = Rise(at.step, divergence.steady, divergence.recovered, divergence.excursion)
            yield from self._diverge(further, at)
        elif band.is_steady:
            relapse = max(DOUBLED * abs(band.level), band.limits[0])
            if relapse < divergence.relapse:
                divergence.steady, divergence.relapse = band.level, relapse

    def _settle(self, resume: Resume, at: Point, value: float) -> Iterator[Signal]:
        """Keeps the band if it fits the new launch, and ends the incidents that it left behind."""
        if not isnan(value):
            self._settling.append(value)
        if len(self._settling) < SETTLING:
            return
        self._resume, now, band = None, median(self._settling), self._scanner.band
        if not resume.carries_on:
            self._habit.rolled_back = self._now

        def is_over(rise: Rise) -> bool:
            return now <= rise.recovered or resume.step < rise.start_step

        if self._spike and is_over(self._spike):
            yield self._end_spike(at)
        if self._divergence and is_over(self._divergence):
            self._divergence = None
            self._start_afresh()
            yield DIVERGENCE.ends(at)
        # Carrying on from the same step with a several-fold loss is a checkpoint loaded badly.
        broken = resume.carries_on and band.trained and now > SEVERAL_FOLD * abs(band.level)
        # Steps that keep going back count batches or rounds, whose earlier starts are a guide.
        highest = max([band.start, *self._openings])
        broken |= len(self._openings) >= TIMES and now > FAR_ABOVE * highest > 0
        self._openings.append(now)
        unknown = not resume.carries_on and band.is_noisy
        if (unknown or now > (band.level + band.limits[-1]) / 2) and not (self._spike or broken):
            self._start_afresh()

    def _start_afresh(self) -> None:
        self._scanner = BandScanner(self.margin)


class Resumes:
    """Finds where a new launch begins in a track, announced or not."""

    def __init__(self) -> None:
        self._last: tuple[str, int] | None = None  # Tag and step.
        self._relaunched = False
        self._went_back = -FEWEST_POINTS  # An index, counted from the start of the next track.

    def relaunch(self) -> None:
        self._relaunched = True

    def find(self, track: Track) -> list[tuple[int, Resume]]:
        steps = track.steps
        tag, last = self._last or (track.tag, int(steps[0]))
        announced = self._last is not None and (self._relaunched or tag != track.tag)
        breaks = [0] if announced or steps[0] < last else []
        if len(steps) > 1:
            breaks += (np.flatnonzero(steps[1:] < steps[:-1]) + 1).tolist()
        found = []
        for index in breaks:
            if index - self._went_back >= FEWEST_POINTS or (announced and index == 0):
                step, before = int(steps[index]), int(steps[index - 1]) if index else last
                same_tag = index > 0 or tag == track.tag
                found.append((index, Resume(step, same_tag and step >= NEARLY * before)))
            self._went_back = index
        self._went_back -= len(steps)
        self._last, self._relaunched = (track.tag, int(steps[-1])), False
        return found
