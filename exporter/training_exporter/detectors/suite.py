"""All the detectors of one run."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from statistics import median

from training_exporter.config.detection import DetectionSettings
from training_exporter.detectors.model import Incident, Track
from training_exporter.sources.observations import TensorStats
from training_exporter.vocabulary import Kind, Role


class DetectorSuite:
    def __init__(self, settings: DetectionSettings) -> None:
        self._settings = settings
        self._recent: deque[float] = deque(maxlen=50)
        self._incidents: list[Incident] = []
        self._totals: Counter[tuple[Kind, str]] = Counter()

    def wants(self, tag: str) -> bool:
        """Whether a tag without a role should be fed."""
        return tag in self._settings.limits

    def feed(self, tracks: Sequence[Track]) -> None:
        """Takes one stretch of one file, with at most one track per role."""
        for track in tracks:
            if track.role is Role.LOSS:
                columns = track.steps.tolist(), track.times.tolist(), track.values.tolist()
                for step, time, value in zip(*columns, strict=True):
                    self._judge(track.tag, step, time if isfinite(time) else None, value)

    def _judge(self, tag: str, step: int, time: float | None, value: float) -> None:
        level, kind = self.loss_level(), None
        if not isfinite(value):
            kind = Kind.LOSS_NOT_FINITE
        elif level and len(self._recent) > 10 and min(value, self._recent[-1]) > 2 * abs(level):
            kind = Kind.LOSS_SPIKE
        last = self._incidents[-1] if self._incidents and self._incidents[-1].active else None
        if last and last.kind is not kind:
            self._incidents[-1] = replace(last, end_step=step, end_time=time)
        if kind and not (last and last.kind is kind) and kind not in self._settings.disabled:
            self._incidents = self._incidents[-199:]
            self._incidents.append(Incident(kind, tag, step, time, value, level, step))
            self._totals[kind, tag] += 1
        if isfinite(value):
            self._recent.append(value)

    def feed_tensor(self, stats: TensorStats) -> None:
        """Takes one histogram."""

    def plan(self, total_steps: int) -> None:
        """Says how many steps the run is meant to take."""

    def relaunch(self) -> None:
        """Says that a new attempt begins."""

    def incidents(self) -> Sequence[Incident]:
        return tuple(self._incidents)

    def totals(self) -> Mapping[tuple[Kind, str], int]:
        return dict(self._totals)

    def loss_level(self) -> float | None:
        return median(self._recent) if self._recent else None

    def take_failures(self) -> list[str]:
        return []
