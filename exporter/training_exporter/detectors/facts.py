"""What an incident is told with beyond its signal: its peak, and the tags to read beside it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import inf, isfinite

import numpy as np

from training_exporter.core.arrays import Floats, Ints
from training_exporter.core.incidents import Incident, Track
from training_exporter.core.vocabulary import IncidentKind, Role
from training_exporter.detectors.series import Latest

PEAKS = (IncidentKind.LOSS_SPIKE, IncidentKind.LOSS_DIVERGENCE, IncidentKind.GRADIENT_EXPLOSION)
LOOK_BACK = 128  # Points. An incident is recognised some time after it starts.
_NO_POINTS = np.empty(0, np.int64), np.empty(0)


class Facts:
    """Its methods take the stretch in hand. Call `advance` afterwards."""

    def __init__(self) -> None:
        self.beside: dict[str, Latest] = {}  # By tag.
        self._recent: dict[str, tuple[Ints, Floats]] = {}  # By tag.

    def opened(self, incident: Incident, order: int, tracks: Sequence[Track]) -> Incident:
        if incident.kind is IncidentKind.REWARD_COLLAPSE:
            return replace(incident, beside=self._values_beside(order, tracks))
        track = _peaking(incident, tracks)
        if track is None or not isfinite(incident.value):
            return incident
        stop = int(track.order.searchsorted(order, "right"))
        steps, values = self._latest_points(track, stop)
        outside = np.flatnonzero((steps < incident.start_step) | (steps > incident.step))
        start = outside[-1] + 1 if len(outside) else 0
        incident = replace(incident, peak_step=incident.step, peak_value=incident.value)
        return _with_peak(incident, steps[start:], values[start:])

    def continued(
        self, incident: Incident, after: float, until: float, tracks: Sequence[Track]
    ) -> Incident:
        """Takes in the points between two orders."""
        track = _peaking(incident, tracks) if incident.peak_value is not None else None
        if track is None:
            return incident
        rows = slice(*track.order.searchsorted([after, until], "right"))
        return _with_peak(incident, track.steps[rows], track.values[rows])

    def advance(self, tracks: Sequence[Track], other_losses: Collection[str]) -> None:
        for track in tracks:
            if track.role in (Role.LOSS, Role.GRAD_NORM) or track.tag in other_losses:
                self._recent[track.tag] = self._latest_points(track, len(track.steps))
        for tag, latest in self.beside.items():
            latest.advance(_named(tag, tracks))

    def _latest_points(self, track: Track, stop: int) -> tuple[Ints, Floats]:
        steps, values = self._recent.get(track.tag, _NO_POINTS)
        rows = slice(max(0, stop - LOOK_BACK), stop)
        return (
            np.concatenate((steps, track.steps[rows]))[-LOOK_BACK:],
            np.concatenate((values, track.values[rows]))[-LOOK_BACK:],
        )

    def _values_beside(self, order: int, tracks: Sequence[Track]) -> tuple[tuple[str, float], ...]:
        values = (
            (tag, float(latest.before(np.array([order]), _named(tag, tracks))[0]))
            for tag, latest in self.beside.items()
        )
        return tuple((tag, value) for tag, value in values if isfinite(value))


def _named(tag: str, tracks: Sequence[Track]) -> Track | None:
    return next((track for track in tracks if track.tag == tag), None)


def _peaking(incident: Incident, tracks: Sequence[Track]) -> Track | None:
    return _named(incident.tag, tracks) if incident.kind in PEAKS else None


def _with_peak(incident: Incident, steps: Ints, values: Floats) -> Incident:
    """A critic's loss can blow up downwards."""
    if not len(values) or incident.peak_value is None:
        return incident
    sign = -1 if incident.value < min(incident.expected or 0, 0) else 1
    worst = int(np.where(np.isfinite(values), sign * values, -inf).argmax())
    value = float(values[worst])
    if isfinite(value) and sign * value > sign * incident.peak_value:
        return replace(incident, peak_step=int(steps[worst]), peak_value=value)
    return incident
