"""Notices epochs that start again in each round of an outer loop, which then counts the steps."""

from training_exporter.formats.console.recognition.layout import LineLayout, Nesting

_MAX_INNER_EPOCHS = 10  # More are a whole training, and the outer loop one of experiments.


class Rounds:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.outer: tuple[LineLayout, bytes] | None = None  # The line that began this round.
        self._round: int | None = None
        self._epoch: int | None = None
        self._round_of_epochs: int | None = None  # If all the latest epochs were within one.
        self._are_nested = False

    def begins_to_nest(self, layout: LineLayout, line: bytes) -> bool:
        """Whether this line is the first to show that the epochs are no steps."""
        were_nested = self._are_nested
        is_round = layout.nesting is Nesting.ROUND and not layout.step
        if is_round or (layout.is_bare_counter and not layout.epoch):
            count, _, epoch, _ = layout.position(line)
            self.outer, self._round = (layout, line), epoch if is_round else count
        elif layout.nesting is Nesting.INNER:
            before, self._epoch = self._epoch or 0, layout.position(line).epoch or 0
            self._are_nested |= bool(self.outer) or (self._epoch < before and not layout.step)
        elif self.outer and layout.epoch and not layout.step:
            self._note_epoch(layout.position(line).epoch or 0)
        return self._are_nested and not were_nested

    def view(self, layout: LineLayout) -> LineLayout:
        """The line, without the counters that start again in each round."""
        has_epoch = layout.epoch and layout.nesting is not Nesting.ROUND
        return layout.within_step if self._are_nested and has_epoch else layout

    def _note_epoch(self, epoch: int) -> None:
        before, self._epoch = self._epoch, epoch
        if epoch > _MAX_INNER_EPOCHS:
            self._are_nested, self._round_of_epochs = False, None
        elif before is None or epoch < before:
            self._are_nested |= self._round_of_epochs == (self._round or 0) - 1
            self._round_of_epochs = self._round
        elif self._round != self._round_of_epochs:
            self._round_of_epochs = None
