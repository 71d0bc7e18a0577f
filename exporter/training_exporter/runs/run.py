"""One training job: the summaries of the sources that speak of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from training_exporter.config.runs import RunSettings
from training_exporter.core.observations import Ending
from training_exporter.files.roots import Root
from training_exporter.formats.frameworks import most_specific
from training_exporter.sources.summary import Milestone, SourceSummary

_DEFAULT_SETTINGS = RunSettings()


@dataclass(eq=False, slots=True)
class Run:
    """Grouping fills it in. After that it is only ever copied."""

    key: str  # Its folder, or its file where a folder may hold several runs.
    folder: str
    sources: list[SourceSummary]  # The most trusted first.
    name: str = ""
    settings: RunSettings = field(default_factory=lambda: _DEFAULT_SETTINGS)
    marks: list[SourceSummary] = field(default_factory=list)  # The outermost first.
    exit_mark: SourceSummary | None = None
    records: list[SourceSummary] = field(default_factory=list)  # Of `training-exporter run`.
    # If the run is a log that a job keeps: the paths of its consoles, and when it began on each.
    consoles: dict[str, float] = field(default_factory=dict)
    former_logs: list[SourceSummary] = field(default_factory=list)  # Other jobs write them now.
    successor_started: float | None = None  # The next version_N, or its process's next run.
    is_resumed: bool = False  # The successor went on from one of its steps.
    shares_process: bool = False  # With the successor.
    is_candidate: bool = False  # Its log shows no training; only its process speaks for it.
    is_copy: bool = False  # Of another run's log.
    is_left_over: bool = False  # An earlier launch's log, whose end was told under another name.
    inherited_ending: Ending | None = None  # From a log that has moved on to a successor.

    def with_summaries(self, change: Callable[[SourceSummary], SourceSummary]) -> "Run":
        return replace(
            self,
            sources=list(map(change, self.sources)),
            marks=list(map(change, self.marks)),
            exit_mark=self.exit_mark and change(self.exit_mark),
            records=list(map(change, self.records)),
            former_logs=list(map(change, self.former_logs)),
        )

    @property
    def summaries(self) -> list[SourceSummary]:
        """All that its verdict needs to be up to date."""
        return [*self.sources, *self.marks, *self.records]

    def is_continued(self, process_alive: bool | None) -> bool:
        """Whether its successor accounts for its silence."""
        return self.shares_process or (self.is_resumed and not process_alive)

    @property
    def root(self) -> Root:
        return self.sources[0].root

    @property
    def step_sources(self) -> list[SourceSummary]:
        """Those that can tell of steps."""
        return [source for source in self.sources if not source.traits.auxiliary]

    @property
    def own_sources(self) -> list[SourceSummary]:
        """Those that the next job will not write on, unless the run has no others."""
        own = [one for one in self.step_sources if not (one.traits.shared or one.traits.joins)]
        return own if self.has_events else self.step_sources

    @property
    def kept_sources(self) -> list[SourceSummary]:
        """Those that only its own processes write. The next job may use its console or table."""
        kept = [source for source in self.own_sources if source.path not in self.consoles]
        return [one for one in kept if not one.traits.joins] or kept

    @property
    def is_named(self) -> bool:
        return any(source.named for source in self.sources)

    @property
    def has_events(self) -> bool:
        return any(source.traits.timed for source in self.sources)

    @property
    def has_steps(self) -> bool:
        return any(source.step is not None for source in self.sources)

    @property
    def has_loss(self) -> bool:
        return any(source.loss.count for source in self.sources)

    @property
    def framework(self) -> str:
        return most_specific([source.framework for source in self.sources])

    @property
    def job_id_in_names(self) -> str:
        """Slurm names its logs after the job, which tells us even where no process is visible."""
        logs = [(source.modified, source.job_id) for source in self.sources if source.job_id]
        return max(logs)[1] if logs else ""

    @property
    def modified(self) -> float:
        return max(source.modified for source in self.sources)

    @property
    def started(self) -> float | None:
        times = (source.first_output for source in self.step_sources)
        return min((time for time in times if time is not None), default=None)

    @property
    def began(self) -> float:
        """Not by its console, which may have begun with an earlier run. 0 if unknown."""
        return min((one.first_output for one in self.kept_sources if one.first_output), default=0)

    @property
    def last_progress(self) -> float | None:
        return next((source.time_of(Milestone.PROGRESS) for source in self.step_sources), None)
