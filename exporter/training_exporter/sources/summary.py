"""All that grouping and judging may know of a source. Times are on this machine's clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from training_exporter.core.incidents import Incident
from training_exporter.core.observations import Checkpoint, Ending, LaunchRecord, Mark, TensorStats
from training_exporter.core.snapshot import NamedValue, Scalar
from training_exporter.core.vocabulary import IncidentKind, Objective, Role
from training_exporter.files.roots import Root
from training_exporter.formats.events.names import EventFileName
from training_exporter.formats.format import Traits
from training_exporter.formats.layout import SourceKey
from training_exporter.sources.loss_history import LossSummary
from training_exporter.sources.lost_time import TimeUse
from training_exporter.sources.pace import PaceSummary


class Milestone(Enum):
    """What a source dates. The values are hashed into the state file, so they must not change."""

    PROGRESS = "progress"  # Any training point, or a move of the bar.
    STEP = "step"  # A new step.
    ACTIVITY = "activity"  # Loading, saving or histograms.
    EVALUATION = "evaluation"
    LAUNCH = "launch"  # Only until its first step.
    ENDING = "ending"
    EXIT = "exit"  # As a mark or a launch record has it.


class Moment(NamedTuple):
    """When a milestone was last passed."""

    time: float
    guessed: bool = False  # From the file's modification time: it happened then or earlier.
    live: bool = False  # We saw it arrive.
    digest: str = ""  # Of what happened and where. It is the same after a restart.


@dataclass(frozen=True, eq=False)
class SourceFiles:
    """What is known of a source without reading it."""

    key: SourceKey
    root: Root
    folder: str  # The job's.
    paths: Sequence[str]  # Oldest first.
    writers: Sequence[EventFileName]  # One for each path.
    modified: float
    traits: Traits
    trust: int = 0  # Of several formats that hold the same value, the lowest is believed.
    log_set: tuple[str, str] | None = None  # None if it is known to be its folder's.
    job_id: str = ""  # The scheduler's, if the file is named after it.
    named: bool = False  # The user gave this very file.
    at_start: bool = False  # It was there when we started.
    was_read: bool = True  # To its end, at least once.
    unreadable: bool = False
    exists: bool = True  # False for what only stands in for files that were deleted.
    owner: int | None = None  # The user's id.
    last_bytes: bytes = b""  # Of a log.
    is_trusted: bool = True  # Whether a mark or record may speak of other users' runs.

    @property
    def path(self) -> str:
        return self.paths[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class SourceSummary(SourceFiles):
    title: str  # What its own files call the run.
    framework: str
    objective: Objective
    is_training: bool
    output_folders: Sequence[str]
    hparams: Mapping[str, float | str]
    mark: Mark | None
    record: LaunchRecord | None

    step: int | None
    first_step: int | None
    planned_steps: int | None
    values: Mapping[Role, NamedValue]
    scalars: Mapping[str, Scalar]
    tensors: Mapping[str, TensorStats]
    loss: LossSummary
    curves: Mapping[Role, Sequence[tuple[int, float]]]  # Of the other roles.
    time_use: TimeUse
    loss_smoothed: float | None
    incidents: Sequence[Incident]
    incident_totals: Mapping[tuple[IncidentKind, str], int]

    pace: PaceSummary  # Of the points, by their own times.
    bar_pace: PaceSummary
    arrival_pace: PaceSummary  # As we saw them come, which adds the writer's buffering.
    bar_seconds_per_step: float | None

    launches: int
    launches_with_points: int
    was_resumed: bool
    launch_time: float  # Of the latest; NaN if unknown.
    launch_arrival: float | None  # If we saw the latest begin.
    ending: Ending | None  # Of the latest launch. Its moment has the better date.
    earlier_endings: Sequence[Ending | None]  # One for each launch before.
    withdrawn_endings: Sequence[Ending]  # Steps followed, perhaps of another job.
    checkpoints: Sequence[Checkpoint]

    moments: Mapping[Milestone, Moment]
    first_output: float | None
    last_output: float | None
    last_stated_time: float  # On the writer's own clock; NaN if the files state none.
    appeared_live: bool  # We saw some of it arrive,
    grew_live: bool  # more than once,
    stepped_live: bool  # and a step among it.

    @property
    def turned_up(self) -> bool:
        """It came while we watched, and we have not seen it grow."""
        return not (self.at_start or self.grew_live)

    @property
    def counts_epochs(self) -> bool:
        epoch = self.values.get(Role.EPOCH)
        is_step = epoch is not None and epoch.value == epoch.step == self.step
        return is_step and not self.traits.tracks

    def time_of(self, milestone: Milestone) -> float | None:
        moment = self.moments.get(milestone)
        return None if moment is None else moment.time
