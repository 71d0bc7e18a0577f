"""A symptom that begins after some bad points in a row, and ends after some good ones."""

from collections.abc import Callable

import numpy as np

from training_exporter.core.arrays import Mask
from training_exporter.core.incidents import Track
from training_exporter.detectors.base import Signal, Symptom, point_of


class Streak:
    def __init__(self, symptom: Symptom, *, bad: int, good: int, steps: int = 0) -> None:
        """The bad points must also span `steps`, which matters when every step is logged."""
        self._symptom, self._bad, self._good, self._steps = symptom, bad, good, steps
        self.present = False
        self._against = 0.0  # Points in a row that contradict `present`.
        self.since = 0
        self._relaunched = False

    @property
    def is_idle(self) -> bool:
        return not (self.present or self._against)

    def relaunch(self) -> None:
        """A new launch gets a clean slate: its first good point ends the symptom."""
        self._against, self._relaunched = 0, self.present

    def watch(
        self,
        track: Track,
        bad: Mask,
        expected: Callable[[int], float | None] = lambda _: None,
        good: Mask | None = None,
    ) -> list[Signal]:
        """`expected` gives a healthy value for an index. By default what is not bad is good."""
        if not (self.present or np.count_nonzero(bad)):
            self._against = 0
            return []
        signals = []
        flags = zip(bad.tolist(), (~bad if good is None else good).tolist(), strict=True)
        for index, (is_bad, is_good) in enumerate(flags):
            if self.turns(int(track.steps[index]), is_bad, is_good):
                at = point_of(track, index)
                signals.append(
                    self._symptom.begins(at, expected(index), self.since)
                    if self.present
                    else self._symptom.ends(at)
                )
        return signals

    def turns(self, step: int, badness: float, is_good: bool) -> bool:
        """Takes one point, which may count for more than one, and says if `present` has changed."""
        if not (is_good if self.present else badness):
            self._against = 0
            return False
        if self.present:
            self._against += 1
            has_turned = self._relaunched or self._against >= self._good
        else:
            self.since = self.since if self._against else step
            self._against += badness
            # Counting points as well covers steps that repeat or go back.
            span = max(step - self.since, self._against - 1)
            has_turned = self._against >= self._bad and span >= self._steps
        if has_turned:
            self.present, self._against, self._relaunched = not self.present, 0, False
        return has_turned
