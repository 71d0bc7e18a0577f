"""`loss_oscillation`: the loss swings to and fro, regularly or far more than it used to."""

from collections import deque
from collections.abc import Iterator
from statistics import median

import numpy as np

from training_exporter.core.arrays import Floats
from training_exporter.core.incidents import Track
from training_exporter.core.vocabulary import IncidentKind, Objective, Role
from training_exporter.detectors.base import Detector, Signal, Symptom
from training_exporter.detectors.scale import NEGLIGIBLE
from training_exporter.detectors.series import Blocks
from training_exporter.detectors.streak import Streak

OSCILLATION = Symptom(IncidentKind.LOSS_OSCILLATION, "swing")
BLOCK = 48
CYCLES = 2  # At least so many in a block.
SWING = 0.1  # Of the level.
RHYTHM = 0.75  # The share of the variance at the strongest frequencies.
WIDER = 5.0
BLOCKS_IN_A_ROW = 2

_RAMP = np.linspace(-1, 1, BLOCK)
_RAMP /= np.linalg.norm(_RAMP)


class LossOscillation(Detector):
    kinds = (IncidentKind.LOSS_OSCILLATION,)
    reads = Role.LOSS
    objectives = (Objective.SUPERVISED,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._blocks = Blocks(BLOCK)
        # The swings and levels of blocks that were not flagged.
        self._calm: deque[tuple[float, float]] = deque(maxlen=9)
        self._streak = Streak(OSCILLATION, bad=BLOCKS_IN_A_ROW, good=BLOCKS_IN_A_ROW)

    def feed_track(self, track: Track) -> Iterator[Signal]:
        lasts, blocks = self._blocks.cut_evenly(track.values)
        if not lasts:
            return
        rows = []
        for level, swing, climb, rhythm in _measure(blocks):
            usual = self._usual_swing(level)
            width = min(swing, climb)  # A spike's decay only comes down.
            wide = level > 10 * NEGLIGIBLE and width > SWING * self.margin * level
            swinging = wide and (rhythm > RHYTHM or (usual is not None and width > WIDER * usual))
            if not swinging and swing >= 0:
                self._calm.append((swing, level))
            rows.append((swing, swinging, usual))
        swings, flags, usuals = zip(*rows, strict=True)
        steps, times, order = track.steps[lasts], track.times[lasts], track.order[lasts]
        by_block = Track(track.tag, track.role, steps, times, np.array(swings), order)
        yield from self._streak.watch(by_block, np.array(flags), usuals.__getitem__)

    def _usual_swing(self, level: float) -> float | None:
        """Noise grows with the loss, so a loss that has only risen is not swinging."""
        if len(self._calm) < 2:
            return None
        return median(swing * (level / was if 0 < was < level else 1) for swing, was in self._calm)


def _measure(blocks: Floats) -> Iterator[tuple[float, float, float, float]]:
    """Each row's level, interquartile swing about its trend, climb, and strongest rhythm."""
    level = blocks.mean(axis=1)
    flat = blocks - level[:, None] - (blocks * _RAMP).sum(axis=1)[:, None] * _RAMP
    # The steps between points must be wide too, or it is a slow bend or a single jump.
    moves = np.sort(np.abs(np.diff(blocks)))[:, BLOCK // 2]
    # A spike tilts the trend, which alone would make the rest of its block seem wide.
    swing = np.minimum(np.minimum(_spread(flat), _spread(blocks)), 8 * moves)
    climb = (blocks - np.minimum.accumulate(blocks, axis=1)).max(axis=1)
    power = np.abs(np.fft.rfft(flat)) ** 2
    # Three, because a frequency may fall between two bins or have a harmonic.
    rhythm = np.sort(power[:, CYCLES:])[:, -3:].sum(axis=1) / power.sum(axis=1)
    return zip(level.tolist(), swing.tolist(), climb.tolist(), rhythm.tolist(), strict=True)


def _spread(blocks: Floats) -> Floats:
    ranked = np.sort(blocks)
    return ranked[:, BLOCK * 3 // 4] - ranked[:, BLOCK // 4]
