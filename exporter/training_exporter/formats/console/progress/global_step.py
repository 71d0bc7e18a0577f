"""Turns steps that restart each epoch into steps over the whole run."""

from dataclasses import dataclass

from training_exporter.formats.console.recognition.layout import Position

# A total below this, beside an epoch, is taken for the length of the epoch.
_LONG_RUN_STEPS = 1000


@dataclass(slots=True)
class EpochHeading:
    """The last epoch that a line without a step announced or summed up."""

    epoch: int | None = None
    epochs: int | None = None
    first_epoch: int = 1
    opens: bool = False  # It was a bare heading, so the steps after it belong to it.
    changes: int = 0
    # It and the one before had a loss, and nothing counted their steps. What counts now is a test.
    is_all_there_is: bool = False
    is_evaluating: bool = False  # A line such as `Evaluating...` came after the last step.
    length: int = 0  # In steps, as last seen. A resumed job may never state it.

    def note(self, epoch: int, epochs: int | None, opens: bool) -> None:
        if epoch != self.epoch:
            self.changes += 1
            self.epoch, self.opens, self.is_all_there_is = epoch, opens, False
        self.epochs = epochs or self.epochs
        self.first_epoch = min(self.first_epoch, epoch)

    def is_about(self, epoch: int | None) -> bool:
        """`Epoch 5: saving model` under `Epoch 5/9` is a remark. Some count theirs from 0."""
        return self.opens and bool(self.epochs) and self.epoch in (epoch, (epoch or 0) + 1)

    def reset(self) -> None:
        self.epoch = self.epochs = None
        self.opens = self.is_all_there_is = self.is_evaluating = False


class StepCounter:
    """Follows one kind of step. Whether it restarts is guessed, then learnt at an epoch's end."""

    def __init__(self, heading: EpochHeading, per_epoch: bool | None, first_epoch: int) -> None:
        self.count = -1  # As printed.
        self.total: int | None = None
        self.epoch: int | None = None
        self.offset = 0
        self.per_epoch = per_epoch
        self.counts_done = False  # As a bar does, whose 0 is no step.
        self._epochs: int | None = None
        self._heading = heading
        self._heading_changes = heading.changes
        heading.first_epoch = min(heading.first_epoch, first_epoch)

    @property
    def step(self) -> int:
        return self.offset + self.count

    @property
    def is_under_same_heading(self) -> bool:
        return self._heading.opens and self._heading.changes == self._heading_changes

    @property
    def has_new_heading(self) -> bool:
        return self._heading.opens and self._heading.changes != self._heading_changes

    def place(self, position: Position, may_wrap: bool) -> bool:
        """Moves on to a position, unless it lies behind.

        `may_wrap` says that the last count may have been the end of an epoch.
        """
        count, total, epoch, epochs = position
        if epoch == 0:
            self._heading.first_epoch = 0
        # The first draw of a bar may come before its label.
        if self.count < 0 or (epoch is not None and self.epoch is None and not self.offset):
            self._start(position)
        elif epoch is None or self.epoch is None or epoch == self.epoch:
            if not self._count_on(position, may_wrap):
                return False
        elif epoch > self.epoch:
            self._change_epoch(count, epoch - self.epoch)
        elif self.per_epoch is False and count > self.count:
            self.epoch = epoch  # The epochs are those within a step, as in PPO.
        elif not (count == self.count == 0 and epoch == self.epoch - 1):  # See `_count_on`.
            return False
        if epoch is not None:
            self.epoch = max(epoch, self.epoch or 0)
        if count != self.count:
            self._heading_changes = self._heading.changes
        self.count, self.total, self._epochs = count, total, epochs or self._epochs
        return True

    def is_summed_up_by(self, position: Position) -> bool:
        """An epoch's own line may repeat the count without its total, or number the passes."""
        count, total, epoch, _ = position
        if not self.total or total == self.total or self.epoch is not None:
            return False
        if total is None:
            return epoch is not None and count in (self.count, self.step)
        is_full = self.count + 1 >= self.total > total
        return is_full and epoch is None and count == self.offset // self.total + 1

    def planned(self) -> int | None:
        if self.per_epoch is False or not self.total:
            return self.total
        if not (self.per_epoch or self.epoch is not None or self._heading.epoch is not None):
            return self.total
        epochs = self._epochs or self._heading.epochs
        is_at_epoch = abs(self.count - (self._heading.epoch or 0)) <= 1
        if self.total == epochs and is_at_epoch and not (self.per_epoch or self.epoch):
            return self.total  # It counts the epochs themselves.
        if self.per_epoch and epochs and epochs == self.epoch and self._heading.first_epoch == 1:
            return self.offset + self.total  # Earlier epochs may have had other lengths.
        return epochs * self.total if epochs else None

    def _start(self, position: Position) -> None:
        """A log can begin in any epoch: after a resume, or because its head was rotated away."""
        count, total, epoch, epochs = position
        if epoch is None and self._heading.opens:
            epoch, epochs = self._heading.epoch, self._heading.epochs
        if not total and count < self._heading.length:
            total = self._heading.length
        if epoch is None or not total or self.per_epoch is False:
            return
        done = max(0, epoch - self._heading.first_epoch)
        fits_whole_run = epochs and done * total <= count * epochs < (done + 1) * total
        if done and self.per_epoch is None and fits_whole_run and total >= _LONG_RUN_STEPS:
            return
        self.offset = done * total

    def _count_on(self, position: Position, may_wrap: bool) -> bool:
        """Takes a count that comes with no other epoch than before."""
        count, epoch = position.count, position.epoch
        has_new_heading = self._heading.changes != self._heading_changes and epoch is None
        if count >= self.count:
            if (
                has_new_heading
                and self._heading.opens
                and self.per_epoch is None
                and 0 < self.count < count
            ):
                self.per_epoch = False
            return True
        # A reused bar is reset just before it is given the new epoch's name.
        if not (has_new_heading or (may_wrap and (epoch is None or count == 0))):
            return False
        self.wrap(1, count)
        return True

    def _change_epoch(self, count: int, epochs: int) -> None:
        if self.per_epoch or count < self.count or (count == self.count and self.per_epoch is None):
            self.wrap(epochs, count)
        else:
            self.per_epoch = False

    def wrap(self, epochs: int, count: int) -> None:
        self._heading.length = self.total or self.count + (count == 0 and not self.counts_done)
        self.offset += epochs * self._heading.length
        self.per_epoch, self._heading_changes = True, self._heading.changes
        if self.epoch is not None:
            self.epoch += epochs
