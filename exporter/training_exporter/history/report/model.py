"""What a report says, in no language and no layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from training_exporter.core.incidents import Incident
from training_exporter.core.snapshot import Problem, RunSnapshot
from training_exporter.core.vocabulary import Reason, Role, State
from training_exporter.history.report.curves import Curve
from training_exporter.sources.lost_time import TimeUse

Period = tuple[float, float]


class Standing(IntEnum):
    """A run's place in the report, most urgent first."""

    FAILED = 0
    ATTENTION = 1
    RUNNING = 2
    FINISHED = 3
    CANCELLED = 4


@dataclass(frozen=True, eq=False)
class RunHistory:
    run: RunSnapshot
    curves: Mapping[Role, Curve] = field(default_factory=dict)
    other_curves: Sequence[Curve] = ()  # Tags without a role, for a run that has no loss.
    restarts: Sequence[int] = ()  # The steps at which later launches began.
    time_use: TimeUse = field(default_factory=TimeUse)
    concerns: Sequence[Incident] = ()  # Those of the period, or still going on.

    @property
    def state_name(self) -> str:
        if self.run.reason is Reason.TOLD_BY_LEAD:
            return "same_job"
        return "restarted" if self.run.superseded else self.run.state.value

    @property
    def standing(self) -> Standing:
        state = self.run.state
        if state is State.CRASHED:
            return Standing.FAILED
        if state is State.CANCELLED or self.run.superseded:
            return Standing.CANCELLED
        if self.run.reason is Reason.TOLD_BY_LEAD and not self.concerns:
            return Standing.CANCELLED  # It is listed, and its job is counted once.
        if state is State.FINISHED:
            return Standing.FINISHED
        if state in (State.RUNNING, State.STARTING) and not self.concerns:
            return Standing.RUNNING
        return Standing.ATTENTION


@dataclass(frozen=True)
class CardSummary:
    instance: str
    vendor: str
    device: str
    utilization: float | None = None
    peak_memory_bytes: float | None = None
    total_memory_bytes: float | None = None
    energy_joules: float | None = None


@dataclass(frozen=True)
class AlertHistory:
    """The times that one alert fired for one run or card."""

    name: str
    severity: str
    subject: str
    first: float
    times_fired: int
    seconds: float
    firing: bool


@dataclass(frozen=True)
class Fleet:
    """What Prometheus knows about the period."""

    cards: Sequence[CardSummary] = ()
    alerts: Sequence[AlertHistory] = ()
    error: str = ""  # Why it could not be asked.


@dataclass(frozen=True)
class Report:
    period: Period
    runs: Sequence[RunHistory] = ()  # By standing, then by name.
    earlier_runs: int = 0  # Left out, as they wrote nothing in the period.
    problems: Sequence[Problem] = ()
    fleet: Fleet | None = None

    def having(self, *standings: Standing) -> list[RunHistory]:
        return [history for history in self.runs if history.standing in standings]

    @property
    def needing_attention(self) -> list[RunHistory]:
        """Includes a run that finished with an incident unresolved: its result is suspect."""
        finished = self.having(Standing.FINISHED)
        suspect = [history for history in finished if any(i.active for i in history.concerns)]
        return sorted(self.having(Standing.ATTENTION) + suspect, key=_urgency)

    @property
    def running(self) -> list[RunHistory]:
        """With or without incidents; the next to end comes first."""
        going = [h for h in self.runs if h.run.state in (State.RUNNING, State.STARTING)]
        return sorted(going, key=lambda history: history.run.estimated_end or float("inf"))

    @property
    def time_use(self) -> TimeUse:
        return sum((history.time_use for history in self.runs), TimeUse())


def _urgency(history: RunHistory) -> tuple[bool, bool, bool]:
    """What is wasting cards now comes first, and what has probably just finished comes last."""
    run = history.run
    is_ruined = run.state is State.RUNNING and any(each.active for each in history.concerns)
    is_stuck = run.state is State.STALLED
    return not (is_ruined or (is_stuck and run.planned_steps)), not is_stuck, not history.concerns
