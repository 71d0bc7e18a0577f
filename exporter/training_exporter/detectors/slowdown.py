"""`slowdown`: steps take well longer than this run's steps usually do."""

from collections import deque
from collections.abc import Iterator
from math import inf, nan
from statistics import median

import numpy as np

from training_exporter.core.incidents import Track
from training_exporter.core.vocabulary import IncidentKind, Objective, Role
from training_exporter.detectors.base import Detector, Signal, Stretch, Symptom, point_of

SLOW = Symptom(IncidentKind.SLOWDOWN, "slow")
SLOWER = 0.6  # Than usual.
POLICY_MARGIN = 3.0  # Episodes and answers often double in length.
STRIDE = 5  # Points. A lap is a whole number of strides.
BURST = 0.001  # Seconds. Points this close were held back and written together.
SHORTEST_LAP = 2.0  # Seconds.
LAPS = 4  # In a row, so that one evaluation or checkpoint is nothing.
SHORTEST = 30.0  # Seconds.
LONGEST_WAIT = 1800.0  # Seconds. Up to this, a slowdown must last twice as long as any that passed.
GROUP = 16  # Laps whose median is remembered.
MEMORY = 32  # Groups.
NEW_NORMAL = 6 * 3600.0  # Seconds.


class Slowdown(Detector):
    """Times the loss's points. A logged step duration stands in when those have no time."""

    kinds = (IncidentKind.SLOWDOWN,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._laps = LapTimes(margin, SHORTEST)
        self._timed = False  # A loss has come with a time.
        self._losses = self._durations = 0  # Points of this launch.
        self._time = nan  # Of the last loss.
        self._stride = -1  # The last that has been timed.
        self._lap_start = (0, nan)  # Step and time.

    def set_objective(self, objective: Objective) -> None:
        if objective is Objective.REINFORCEMENT:  # A policy chooses how much work a step is.
            self._laps.ask(POLICY_MARGIN * self.margin, LONGEST_WAIT)
        else:
            self._laps.ask(self.margin, SHORTEST)

    def relaunch(self) -> None:
        """The new launch may be on other hardware, so it sets its own pace."""
        self._lap_start, self._timed, self._durations = (0, nan), False, 0
        self._laps.relaunch()

    def feed(self, stretch: Stretch) -> Iterator[Signal]:
        losses, durations = stretch.get(Role.LOSS), stretch.get(Role.STEP_DURATION)
        if durations is not None and not self._timed:
            timed = [] if losses is None else losses.order[np.isfinite(losses.times)].tolist()
            yield from self._read_durations(durations, until=timed[0] if timed else inf)
        if losses is not None:
            self._timed = self._timed or bool(np.isfinite(losses.times).any())
            yield from self._time_losses(losses)

    def _timed_points(self, track: Track) -> list[int]:
        """The first point of each stride that was not written in a burst with the one before."""
        times = track.times
        apart = (~(np.abs(times - np.concatenate(([self._time], times[:-1]))) < BURST)).nonzero()[0]
        strides = np.concatenate(([self._stride], (self._losses + apart) // STRIDE))
        firsts = apart[strides[1:] != strides[:-1]]
        self._stride = int(strides[-1])
        self._time, self._losses = float(times[-1]), self._losses + len(times)
        # Of several in a row without a time, the last has the effect of them all.
        is_needed = np.isfinite(times[firsts])
        is_needed[:-1] |= is_needed[1:]
        is_needed[-1:] = True
        found: list[int] = firsts[is_needed].tolist()
        return found

    def _time_losses(self, track: Track) -> Iterator[Signal]:
        for index in self._timed_points(track):
            step, time = track.steps.item(index), track.times.item(index)
            first_step, first_time = self._lap_start
            seconds = time - first_time
            if step < first_step and seconds > SHORTEST:  # A launch that nothing announced.
                self._laps.relaunch()
            if step < first_step or not 0 <= seconds < inf:
                self._lap_start = (step, time)
            elif seconds >= SHORTEST_LAP and step > first_step:
                self._lap_start = (step, time)
                if self._laps.turns(seconds / (step - first_step), seconds, first_step):
                    yield self._laps.signal(track, index)

    def _read_durations(self, track: Track, until: float) -> Iterator[Signal]:
        first = -self._durations % STRIDE
        self._durations += len(track.values)
        for index in range(first, len(track.values), STRIDE):
            duration, step = float(track.values[index]), int(track.steps[index])
            if track.order[index] > until:
                return
            if 0 < duration < inf and self._laps.turns(duration, STRIDE * duration, step):
                yield self._laps.signal(track, index)


class LapTimes:
    """Judges laps against the median of earlier ones."""

    def __init__(self, margin: float, shortest: float) -> None:
        self.ask(margin, shortest)
        self._slow = False
        self._usual = inf
        self._groups: deque[float] = deque(maxlen=MEMORY)
        self._group: list[float] = []
        self._against: list[float] = []  # Laps in a row that contradict `_slow`.
        self._seconds = 0.0  # Since the slow laps began.
        self._longest = 0.0  # Of the slowdowns that were told.
        self._since = 0
        self._latest = 0.0

    def ask(self, margin: float, shortest: float) -> None:
        """Sets how slow laps must be, and for how many seconds."""
        self._factor, self._shortest = 1 + SLOWER * margin, shortest

    def relaunch(self) -> None:
        self._usual, self._group, self._against = inf, [], []
        self._groups.clear()
        self._longest = 0.0

    def turns(self, pace: float, seconds: float, first_step: int) -> bool:
        """Takes a lap's seconds per step, and says whether a slowdown has begun or ended."""
        if self._slow:
            return self._recovers(pace, seconds)
        if pace <= self._factor * self._usual:
            for each in (*self._against, pace):
                self._learn(each)
            self._against = []
            return False
        if not self._against:
            self._seconds, self._since = 0.0, first_step
        self._against.append(pace)
        self._seconds += seconds
        wait = max(self._shortest, min(2 * self._longest, LONGEST_WAIT))
        return len(self._against) >= LAPS and self._seconds >= wait and self._turn()

    def signal(self, track: Track, index: int) -> Signal:
        at = point_of(track, index)._replace(value=self._latest)
        return SLOW.begins(at, self._usual, self._since) if self._slow else SLOW.ends(at)

    def _recovers(self, pace: float, seconds: float) -> bool:
        self._seconds += seconds
        if self._seconds > NEW_NORMAL:
            self.relaunch()
            self._seconds = 0.0
        recovered = pace <= (1 + self._factor) / 2 * self._usual
        self._against = [*self._against, pace] if recovered else []
        return len(self._against) >= LAPS and self._turn()

    def _turn(self) -> bool:
        self._longest = max(self._longest, self._seconds)
        self._slow, self._latest, self._against = not self._slow, median(self._against), []
        return True

    def _learn(self, pace: float) -> None:
        self._group.append(pace)
        if len(self._group) == GROUP:
            self._groups.append(median(self._group))
            self._usual, self._group = median(self._groups), []
        elif not self._groups and len(self._group) >= LAPS:
            self._usual = median(self._group)
