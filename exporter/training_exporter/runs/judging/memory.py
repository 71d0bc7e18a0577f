"""What we know of a run that none of its files says."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from training_exporter.core.processes import Authorship, Exit, ProcessId
from training_exporter.core.snapshot import Restart
from training_exporter.core.vocabulary import LIVE_STATES, Cause, Reason, State

_TIMES = (
    *("alive_since", "since", "decided_at", "ended_stall", "last_step", "last_progress"),
    *("anchored_at", "gone_at", "launched_at", "launch_noticed_at", "counted_at"),
    *("followed_at", "awaited_cell_at", "superseded_at"),
)


class Lead(NamedTuple):
    """The run that has the state of a job which writes several at once."""

    run: str  # Its key.
    process: ProcessId  # The job's launcher, or else its trainer.
    by_another_rank: bool  # Then the files of this one only repeat it, and are not shown.


class Attempt(NamedTuple):
    """One of the launches that torchrun, Slurm or `run` makes of a job."""

    number: int | None  # Slurm's log alone gives none, since it may be overwritten.
    began: float


@dataclass(frozen=True, slots=True)
class RunMemory:
    """Stored in the state file, so a field can come or go but never change."""

    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

    alive_since: float | None = None  # When we first saw it alive.
    state: State | None = None
    reason: Reason | None = None
    since: float | None = None
    cause: Cause | None = None
    message: str = ""
    place: str = ""
    exit_status: int | None = None
    decided_at: float | None = None  # When we gave it this state.
    ended_stall: float | None = None
    # Where it is, for when its files no longer show that it is a run.
    name: str = ""
    folder: str = ""
    paths: tuple[str, ...] = ()  # One for each of its first sources, the most trusted first.
    is_candidate: bool = False
    # How far it had come, and when by our clock: a log without times cannot say.
    dates: Mapping[str, float] = field(default_factory=dict)  # By the digest of the moment.
    step: int | None = None
    last_step: float | None = None
    last_progress: float | None = None
    threshold: float | None = None
    # Its processes.
    anchors: tuple[ProcessId, ...] = ()
    anchored_at: float | None = None
    restarter: ProcessId | None = None  # Their launcher, if that has restarts left.
    is_presumed: bool = False
    gone_at: float | None = None
    exit: Exit | None = None
    command: str = ""
    task: str = ""
    resumed_exit: Exit | None = None  # Which another command may be resuming, if it trains.
    launched_at: float | None = None  # When its processes last took over from earlier ones,
    launch_noticed_at: float | None = None  # and when we saw that.
    followed_at: float | None = None  # When another command began, that may turn out to train.
    awaited_cell_at: float | None = None  # When we last saw its notebook's kernel idle.
    logs: tuple[str, ...] = ()
    authorships: Mapping[str, Authorship] = field(default_factory=dict)  # By log, past ones too.
    lead: Lead | None = None
    user: str = ""
    job_id: str = ""
    # Its restarts.
    restarts: int = 0
    counted_at: float | None = None
    restart: Restart | None = None  # The latest, if people should hear of it.
    unannounced: Restart | None = None  # The same, until a step shows that it worked.
    failure: Restart | None = None  # The latest, until a launch or a step follows.
    failure_is_final: bool = False  # Its processes did not survive it.
    # By who would restart its job, the latest attempt that wrote the run's own files.
    attempts: Mapping[str, Attempt] = field(default_factory=dict)
    file_lag: float | None = None  # The least seen from a file's time to its arrival.
    superseded_at: float | None = None  # When its restart turned out to write another run.

    @property
    def is_other_rank(self) -> bool:
        return self.lead is not None and self.lead.by_another_rank

    @property
    def is_over(self) -> bool:
        return self.state is not None and self.state not in LIVE_STATES

    def has_told_of(self, restart: Restart) -> bool:
        """A restart is dated by its failure until it is told, and then by the telling."""
        return self.restart is not None and self.restart.time > restart.time

    def shifted(self, seconds: float) -> "RunMemory":
        """Our own clock was set."""
        times = {name: getattr(self, name) for name in _TIMES}
        known: dict[str, Any] = {k: time + seconds for k, time in times.items() if time is not None}
        for name in ("restart", "unannounced", "failure"):
            dated: Restart | None = getattr(self, name)
            known[name] = dated and dated._replace(time=dated.time + seconds)
        known["authorships"] = {log: one.shifted(seconds) for log, one in self.authorships.items()}
        known["attempts"] = {
            k: Attempt(n, time + seconds) for k, (n, time) in self.attempts.items()
        }
        return replace(self, dates={k: time + seconds for k, time in self.dates.items()}, **known)
