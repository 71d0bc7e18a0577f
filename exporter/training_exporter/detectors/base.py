"""What a detector is: it reads stretches of a run and signals when a symptom comes and goes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import ClassVar, NamedTuple

from training_exporter.core.incidents import Track
from training_exporter.core.observations import TensorStats
from training_exporter.core.vocabulary import IncidentKind, Objective, Role

Stretch = Mapping[Role, Track]


class Point(NamedTuple):
    tag: str
    order: int
    step: int
    time: float | None
    value: float


def point_of(track: Track, index: int) -> Point:
    time = float(track.times[index])
    return Point(
        track.tag,
        int(track.order[index]),
        int(track.steps[index]),
        time if isfinite(time) else None,
        float(track.values[index]),
    )


def point_of_tensor(stats: TensorStats, value: float) -> Point:
    return Point(stats.tag, 0, stats.step, stats.time if isfinite(stats.time) else None, value)


@dataclass(frozen=True, slots=True)
class Symptom:
    """One sign of an incident. An incident lasts while any sign of its kind and subject does."""

    kind: IncidentKind
    name: str
    subject: str = ""  # A tag, for kinds that have an incident per tag rather than one per run.

    def begins(self, at: Point, expected: float | None, since: int | None = None) -> "Signal":
        return Signal(self, True, at, expected, at.step if since is None else since)

    def ends(self, at: Point) -> "Signal":
        return Signal(self, False, at, None, at.step)


class Signal(NamedTuple):
    symptom: Symptom
    present: bool
    at: Point
    expected: float | None
    start_step: int
    anew: bool = False  # It takes over from an incident that was recognised before it started.


class Detector:
    """Looks only backwards, keeps bounded state, and does not care how stretches are cut."""

    kinds: ClassVar[tuple[IncidentKind, ...]]
    reads: ClassVar[Role | None] = None  # For `feed_track`. To read several roles, override `feed`.
    objectives: ClassVar[tuple[Objective, ...]] = tuple(Objective)  # Of the runs that it judges.

    def __init__(self, margin: float) -> None:
        self.margin = margin  # Scales the thresholds: above 1 is less sensitive.
        self.objective = Objective.SUPERVISED

    def feed(self, stretch: Stretch) -> Iterable[Signal]:
        track = stretch.get(self.reads) if self.reads else None
        return () if track is None else self.feed_track(track)

    def feed_track(self, track: Track) -> Iterable[Signal]:
        return ()

    def feed_tensor(self, stats: TensorStats) -> Iterable[Signal]:
        return ()

    def set_objective(self, objective: Objective) -> None:
        self.objective = objective

    def plan(self, total_steps: int) -> None:
        """Called once it is known how many steps the run is meant to take."""

    def relaunch(self) -> None:
        """Called before the first points of a new launch."""
