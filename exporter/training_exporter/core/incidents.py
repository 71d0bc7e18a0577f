"""What detectors take and give."""

from dataclasses import dataclass

from training_exporter.core.arrays import Floats, Ints
from training_exporter.core.vocabulary import IncidentKind, Role


@dataclass(frozen=True, slots=True)
class Track:
    """Consecutive points of one tag, in base units. Never empty."""

    tag: str
    role: Role | None
    steps: Ints
    times: Floats  # NaN where the file gives no time.
    values: Floats
    order: Ints  # Rises through the whole run, and says how the tags of a batch interleave.
    # For what is known to be a running mean, those of the steps at which an epoch began.
    epoch_starts: Ints | None = None


@dataclass(frozen=True, slots=True)
class Incident:
    """Its `step`, `time`, `value` and `expected` are from when it was recognised."""

    kind: IncidentKind
    tag: str
    step: int
    time: float | None
    value: float
    expected: float | None
    start_step: int
    end_step: int | None = None  # None while it lasts.
    end_time: float | None = None
    peak_step: int | None = None  # Its worst point so far, for kinds that have one.
    peak_value: float | None = None
    beside: tuple[tuple[str, float], ...] = ()  # Other tags that help to judge it, with values.

    @property
    def active(self) -> bool:
        return self.end_step is None

    @property
    def worst(self) -> tuple[int, float]:
        """The step and value that people are told: the peak's, for kinds that have one."""
        if self.peak_step is None or self.peak_value is None:
            return self.step, self.value
        return self.peak_step, self.peak_value
