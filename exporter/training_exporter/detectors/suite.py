"""All the detectors of one run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import inf
from typing import TypeVar

import numpy as np

from training_exporter.config.detection import DetectionSettings
from training_exporter.core.incidents import Incident, Track
from training_exporter.core.observations import TensorStats
from training_exporter.core.vocabulary import IncidentKind, Objective, Role
from training_exporter.detectors.base import Detector, Signal
from training_exporter.detectors.blow_up import BlowUp, OtherLoss
from training_exporter.detectors.bounds import Bounds
from training_exporter.detectors.catalog import DETECTORS
from training_exporter.detectors.facts import Facts
from training_exporter.detectors.incident_log import IncidentLog
from training_exporter.detectors.series import Latest, SmoothedLoss

MARGINS = {"low": 1.5, "normal": 1.0, "high": 0.75}

_Reader = TypeVar("_Reader", Detector, Bounds, OtherLoss)


class DetectorSuite:
    def __init__(self, settings: DetectionSettings) -> None:
        self._disabled = settings.disabled
        self._margin = MARGINS[settings.sensitivity]
        self._all = [
            detector(self._margin)
            for detector in DETECTORS
            if not set(detector.kinds).issubset(settings.disabled)
        ]
        self._detectors: list[Detector] = []  # Those that suit the objective.
        bounded = settings.limits and IncidentKind.OUT_OF_BOUNDS not in settings.disabled
        self._bounds = [Bounds(settings.limits)] if bounded else []
        self._other_losses: list[OtherLoss] = []
        self._log = IncidentLog()
        self._loss = SmoothedLoss()
        self._facts = Facts()
        self._objective: Objective | None = None
        self._failures: list[str] = []
        self.set_objective(settings.objective or Objective.SUPERVISED)

    def set_objective(self, objective: Objective) -> None:
        if objective is self._objective:
            return
        self._objective = objective
        if self._other_losses and objective not in BlowUp.objectives:
            self._log.abandon(OtherLoss.kinds)
            self._other_losses = []
        for detector in self._detectors:
            if objective not in detector.objectives:
                self._log.abandon(detector.kinds)
        self._detectors = [each for each in self._all if objective in each.objectives]
        for detector in self._detectors:
            detector.set_objective(objective)

    def set_beside_reward(self, tags: Sequence[str]) -> None:
        """Their values are given with a `reward_collapse`."""
        known = self._facts.beside
        self._facts.beside = {tag: known.get(tag) or Latest() for tag in tags}

    def add_other_losses(self, tags: Sequence[str]) -> None:
        """They are judged for a blow-up and NaN, unless the run turns out to be supervised."""
        known = {each.tag for each in self._other_losses}
        self._other_losses += [OtherLoss(self._margin, tag) for tag in tags if tag not in known]

    def wants(self, tag: str) -> bool:
        """Whether a tag has limits, and so must be fed even without a role."""
        return any(bounds.limits_of(tag) for bounds in self._bounds)

    def feed(self, tracks: Sequence[Track]) -> None:
        """Takes one stretch of one file, with at most one track per role."""
        stretch = {track.role: track for track in tracks if track.role is not None}
        with np.errstate(all="ignore"):  # NaN and infinities are ordinary input here.
            signals = self._ask(self._detectors, lambda detector: detector.feed(stretch))
            signals += self._ask(self._bounds, lambda bounds: bounds.feed(tracks))
            signals += self._ask(self._other_losses, lambda loss: loss.feed(tracks, stretch))
        self._record(sorted(signals, key=lambda signal: signal.at.order), tracks)
        self._facts.advance(tracks, [each.tag for each in self._other_losses])
        if losses := stretch.get(Role.LOSS):
            self._loss.add(losses.values)

    def feed_tensor(self, stats: TensorStats) -> None:
        self._record(self._ask(self._detectors, lambda detector: detector.feed_tensor(stats)))

    def plan(self, total_steps: int) -> None:
        for detector in self._all:
            detector.plan(total_steps)

    def relaunch(self) -> None:
        """Says that a new launch begins: time has passed, and steps may go back."""
        for detector in self._detectors:
            detector.relaunch()
        for bounds in self._bounds:
            bounds.relaunch()
        for loss in self._other_losses:
            loss.relaunch()

    def incidents(self) -> Sequence[Incident]:
        """Oldest first: the recent ones, the active ones, and the latest of each kind and tag."""
        return self._log.incidents()

    def totals(self) -> Mapping[tuple[IncidentKind, str], int]:
        """Incidents so far, by kind and tag."""
        return self._log.totals()

    def loss_level(self) -> float | None:
        return self._loss.value()

    def take_failures(self) -> list[str]:
        """One message for each detector that has been switched off since the last call."""
        failures, self._failures = self._failures, []
        return failures

    def _ask(
        self, readers: list[_Reader], question: Callable[[_Reader], Iterable[Signal]]
    ) -> list[Signal]:
        signals: list[Signal] = []
        for reader in tuple(readers):
            try:
                signals += list(question(reader))
            except Exception as error:
                readers.remove(reader)
                self._log.abandon(reader.kinds)
                self._failures.append(
                    f"the {type(reader).__name__} detector ({', '.join(reader.kinds)}) failed and"
                    f" is off for this run; please report this: {error!r}"
                )
        return signals

    def _record(self, signals: list[Signal], tracks: Sequence[Track] = ()) -> None:
        facts, reached = self._facts, -inf
        for signal in signals:
            if signal.symptom.kind not in self._disabled:
                order = signal.at.order
                self._log.revise(
                    partial(facts.continued, after=reached, until=order, tracks=tracks)
                )
                self._log.record(signal, partial(facts.opened, order=order, tracks=tracks))
                reached = order
        self._log.revise(partial(facts.continued, after=reached, until=inf, tracks=tracks))
