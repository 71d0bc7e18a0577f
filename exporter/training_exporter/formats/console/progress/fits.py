"""A loop around Keras's `fit` heads each of its turns with `Epoch 1/1`, and is still one launch."""

from training_exporter.formats.console.emitter import Emitter
from training_exporter.formats.console.progress.bars import Bars
from training_exporter.formats.console.progress.global_step import EpochHeading


class LoopOfFits:
    def __init__(self, emitter: Emitter, heading: EpochHeading, bars: Bars) -> None:
        self._emitter, self._heading, self._bars = emitter, heading, bars
        self._is_in_lone_fit = False  # The last heading was `Epoch 1/1`.

    def takes_heading(self, epoch: int | None, epochs: int | None, time: float) -> bool:
        is_lone = epoch == epochs == 1
        if is_lone and self._goes_on(time):
            return True
        self._is_in_lone_fit = is_lone
        return False

    def _goes_on(self, time: float) -> bool:
        emitter, heading, bar = self._emitter, self._heading, self._bars.main
        if not self._is_in_lone_fit:  # Whether the loop has just printed a heading of its own.
            is_unused = bar.counter.epoch != heading.epoch if bar else emitter.framework is None
            is_keras = emitter.framework == "keras" or not (emitter.step or emitter.ending)
            return heading.opens and (heading.epochs or 0) > 1 and is_unused and is_keras
        if not (bar and emitter.framework == "keras" and emitter.has_finished):
            return False
        epoch = (heading.epoch or 0) + 1
        heading.note(epoch, epoch, opens=True)
        # Its first step is under way, and a quiet fit shows no other until it is over.
        emitter.plan(bar.step + (bar.total or 1))
        if (bar.total or 0) > 1:
            emitter.advance(bar.step + 1, time)
        return True
