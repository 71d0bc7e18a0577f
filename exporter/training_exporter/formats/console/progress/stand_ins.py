"""Where nothing counts the steps, epochs stand in for them, or else the lines with a loss."""

import re
from math import isfinite

from training_exporter.formats.console.emitter import Emitter
from training_exporter.formats.console.progress.global_step import EpochHeading
from training_exporter.formats.console.recognition import keys
from training_exporter.formats.console.recognition.layout import LineLayout

_MAX_SETTINGS = 256
_LINES_OF_A_LOOP = 3  # Fewer may be the losses of a check before training.
_IS_OVER = re.compile(rb"done|finish|complete|\bend", re.IGNORECASE)
_SAYS_TRAINING = re.compile(rb"\btrain(?:ing)?[ _](?:epoch|loss)", re.IGNORECASE)
_OF_A_BATCH = re.compile(r"batch|step|iter|cur|running")


class StandIns:
    def __init__(self, emitter: Emitter, heading: EpochHeading) -> None:
        self._emitter = emitter
        self._heading = heading
        self._summed_up: int | None = None  # The epoch of the last loss.
        self._headings_close = False  # An epoch's losses come before the line that names it.
        self._loss_key = ""
        self._losses_in_epoch = 0
        self._has_many_losses = False
        self._burst: tuple[object, int] = (None, 0)  # Like lines at one step, and how many.
        self._settings: dict[tuple[str, ...], list[float]] = {}
        self._counted_tags: tuple[str, ...] | None = None

    @property
    def has_summed_up(self) -> bool:
        return self._summed_up is not None

    def is_newer_loss(self, layout: LineLayout) -> bool:
        """Though the step has not moved: it is another epoch's, or one of a buffered burst."""
        place = (self._emitter.step, layout.loss_key)
        self._burst = (place, self._burst[1] + 1 if place == self._burst[0] else 1)
        before, self._summed_up = self._summed_up, self._heading.epoch
        return before != self._summed_up or self._burst[1] > 2

    def note_first_epoch(self, line: bytes, epoch: int, is_heading: bool) -> None:
        """A lone loss before its heading may be a trial's, unless that says that it is over."""
        losses = self._emitter.step or 0
        is_over = (
            is_heading and epoch <= 1 and losses > 0 and (losses > 1 or bool(_IS_OVER.search(line)))
        )
        if is_over and losses > epoch:
            self._emitter.rewind()  # They were counted by their lines.
        self._headings_close = is_over

    def count_heading(self, epoch: int, time: float) -> None:
        """A loop may print nothing but `Epoch 3/10`."""
        emitter = self._emitter
        if emitter.framework is None and self._heading.changes > 1 and not emitter.is_server:
            emitter.plan(self._heading.epochs)
            emitter.advance(epoch, time)

    def count(self, layout: LineLayout, line: bytes, time: float) -> None:
        emitter, step = self._emitter, self._heading.epoch
        tags, values = layout.names(line), layout.values(line)
        if step is not None:
            step += self._headings_close and not layout.epoch
            self._heading.is_all_there_is |= self._summed_up not in (None, step)
            emitter.prove_training(layout.framework)
            emitter.plan(self._heading.epochs)
            emitter.record((keys.EPOCH,), (step,), step, time)
            tags = self._place_in_epoch(layout, tags, values, step)
            is_again = layout.loss_key == self._loss_key and _SAYS_TRAINING.search(line)
            if is_again or layout.is_within_step:
                emitter.reopen_step()  # It is no validation's.
        elif keys.ROLES.isdisjoint(tags) and self._may_be_setting(tags, values):
            return
        else:
            epoch = values[tags.index(keys.EPOCH)] if keys.EPOCH in tags else 0.0  # `Epoch 20.000`
            step = max((emitter.step or 0) + 1, int(epoch) if epoch.is_integer() else 0)
            self._heading.is_all_there_is |= step >= _LINES_OF_A_LOOP
        emitter.record(tags, values, step, time)
        if step == emitter.step:
            emitter.note_activity(time)  # One more loss within a long epoch.
        emitter.advance(step, time)

    def _may_be_setting(self, tags: tuple[str, ...], values: list[float]) -> bool:
        """`aux_loss: 0.4` may be one until it changes. The first such line that does is counted."""
        if self._counted_tags is None and len(self._settings) < _MAX_SETTINGS:
            has_changed = self._settings.setdefault(tags, values) != values
            is_unknown = not (
                self._emitter.step or self._emitter.planned or self._emitter.framework
            )
            self._counted_tags = tags if has_changed and is_unknown else None
        return tags != self._counted_tags

    def _place_in_epoch(
        self, layout: LineLayout, tags: tuple[str, ...], values: list[float], epoch: int
    ) -> tuple[str, ...]:
        """Lets the latest of an epoch's many losses stand. Returns the tags to record it under.

        Where an epoch has just two, the second is usually that of an unnamed validation.
        """
        loss = next((tag for tag in tags if keys.shows_learning(tag)), "")
        key = layout.loss_key or loss
        is_evaluated, self._heading.is_evaluating = self._heading.is_evaluating, False
        if is_evaluated and epoch == self._summed_up and key == self._loss_key == keys.LOSS:
            return keys.as_evaluation(tags)
        if epoch != self._summed_up:
            self._summed_up, self._losses_in_epoch = epoch, 0
            self._loss_key = key
        if key != self._loss_key and self._has_many_losses:
            return keys.as_mean(tags)
        self._losses_in_epoch += key == self._loss_key
        is_batch = self._losses_in_epoch > 1 and (not layout.loss_key or _OF_A_BATCH.search(key))
        self._has_many_losses |= self._losses_in_epoch > 2 or bool(is_batch)
        if self._has_many_losses or (loss and not isfinite(values[tags.index(loss)])):
            self._emitter.reopen_step()
        return tags
