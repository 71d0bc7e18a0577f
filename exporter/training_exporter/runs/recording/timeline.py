"""When things last happened in one source, on this machine's clock.

A writer's clock may be wrong, and its files may be copies of an old run. So what we see arrive is
dated by its arrival, and counts as life only if the writer's clock keeps pace with ours.
"""

from math import isnan
from typing import NamedTuple

from training_exporter.runs.recording.ledger import Ledger
from training_exporter.runs.recording.pace import Pace

_BUFFERING = 150.0  # Writers hold events back for up to two minutes.
_PLAUSIBLE_LAG = 600.0
_AHEAD = 5.0


class Moment(NamedTuple):
    time: float
    guessed: bool = False  # From the file's modification time: it happened then or earlier.
    live: bool = False  # We saw it arrive.


class Timeline:
    def __init__(self) -> None:
        self.offset = 0.0  # Add it to the writer's time to get ours.
        self.moments: dict[str, Moment] = {}
        self.first_output: float | None = None
        self.last_output: float | None = None
        self.appeared_live = False
        self.grew_live = False
        self.stepped_live = False
        self.arrivals = Pace()
        self._markers: dict[str, object] = {}
        self._lag: float | None = None
        self._own_time: float | None = None

    def time_of(self, what: str) -> float | None:
        moment = self.moments.get(what)
        return None if moment is None else moment.time

    def update(self, ledger: Ledger, modified: float, arrival: float | None, now: float) -> None:
        """Call it each time the files have been read to their end. History has no `arrival`."""
        modified = min(modified, now)
        if not self._keeps_pace(ledger.own_time, modified, arrival, now):
            arrival = None
        if arrival is not None:
            self.grew_live = self.grew_live or self.last_output is not None
            self.appeared_live = True
            self.last_output = arrival
            if ledger.step is None and not ledger.is_training:  # Growth is all that it shows.
                self.arrivals.add_point(0, arrival)
        elif self.last_output is None or not self.appeared_live:
            exact = ledger.is_wholly_timed and not isnan(ledger.own_time)
            self.last_output = ledger.own_time + self.offset if exact else modified
        if not isnan(ledger.first_time):
            self.first_output = ledger.first_time + self.offset
        elif self.first_output is None:
            self.first_output = arrival
        self._update_moments(ledger, modified, arrival)

    def _keeps_pace(
        self, own_time: float, modified: float, arrival: float | None, now: float
    ) -> bool:
        if isnan(own_time) or own_time == self._own_time:
            return (
                isnan(own_time)
                or self.appeared_live
                or self._lag is None
                or abs(self._lag) < _PLAUSIBLE_LAG
            )
        self._own_time = own_time
        previous = self._lag
        lag = self._lag = (modified if arrival is None else arrival) - own_time
        if arrival is None:
            if own_time + self.offset > now + _AHEAD:
                self.offset = lag
            return False
        steady = previous is not None and abs(lag - previous) <= _BUFFERING
        if lag > _PLAUSIBLE_LAG and not steady:
            return False
        if not -_AHEAD <= lag - self.offset <= _BUFFERING:
            self.offset = 0.0 if -_AHEAD <= lag <= _BUFFERING else lag
        return True

    def _update_moments(self, ledger: Ledger, modified: float, arrival: float | None) -> None:
        measured, ending = ledger.measurements, ledger.ending
        # Each has a marker that changes when it happens again, and stays the same over a replay.
        happenings: dict[str, tuple[object, float]] = {
            "progress": (
                (measured.training_points or ledger.bar_step is not None)
                and (measured.training_points, ledger.bar_step, measured.lead_step),
                _latest(measured.training_time, ledger.bar_time),
            ),
            "step": (
                ledger.step is not None and (measured.lead_step, ledger.bar_step or ledger.step),
                ledger.step_time,
            ),
            "activity": (
                ledger.activities + measured.evaluation_points,
                _latest(ledger.activity_time, measured.evaluation_time),
            ),
            "launch": (ledger.awaiting_step and ledger.launches, ledger.launch_time),
            "ending": (
                ending and (ending.state, ending.message, ledger.launches, measured.rollbacks),
                ending.time if ending else 0.0,
            ),
        }
        for what, (marker, written) in happenings.items():
            if not marker:
                self.moments.pop(what, None)
            elif marker != self._markers.get(what):
                self.moments[what] = self._date(what, written, modified, arrival)
                if what == "progress" and arrival is not None:
                    if not self.stepped_live:
                        self.stepped_live, self.arrivals = True, Pace()
                    self.arrivals.add_point(ledger.step or 0, arrival)
            self._markers[what] = marker
        if ledger.awaiting_step or ending:
            self.arrivals.interrupt()

    def _date(self, what: str, written: float, modified: float, arrival: float | None) -> Moment:
        if arrival is None:
            return (
                Moment(modified, guessed=True) if isnan(written) else Moment(written + self.offset)
            )
        # A stall is counted from arrival, so that a buffering writer is not blamed for the wait.
        if isnan(written) or what in ("progress", "activity"):
            return Moment(arrival, live=True)
        return Moment(min(written + self.offset, arrival), live=True)

    def shift(self, seconds: float) -> None:
        """Our own clock was set."""
        self.moments = {what: m._replace(time=m.time + seconds) for what, m in self.moments.items()}
        self.offset += seconds
        self.arrivals.interrupt()
        if self.last_output is not None:
            self.last_output += seconds


def _latest(first: float, second: float) -> float:
    return second if isnan(first) or second > first else first
