"""Turns steps that restart each epoch into steps over the whole run."""

from dataclasses import dataclass


@dataclass(slots=True)
class Heading:
    """The last epoch that a line without a step announced or summed up."""

    epoch: int | None = None
    epochs: int | None = None
    first_epoch: int = 1
    opens: bool = False  # It was a bare heading, so the steps after it belong to it.
    changes: int = 0

    def reset(self) -> None:
        self.epoch = self.epochs = None
        self.opens = False


class Counter:
    """Follows one kind of step. Whether it restarts is guessed, then learnt at an epoch's end."""

    def __init__(self, heading: Heading, per_epoch: bool | None, first_epoch: int) -> None:
        self.count = -1  # As printed.
        self.total: int | None = None
        self.epoch: int | None = None
        self.offset = 0
        self.per_epoch = per_epoch
        self._epochs: int | None = None
        self._heading = heading
        self._heading_changes = heading.changes
        self._first_epoch = first_epoch

    def place(
        self, count: int, total: int | None, epoch: int | None, epochs: int | None, may_wrap: bool
    ) -> int | None:
        """The step over the whole run, or None if the counter went backwards.

        `may_wrap` says that the last count may have been the end of an epoch.
        """
        new_heading = self._heading.changes != self._heading_changes
        if self.count < 0:
            self._start(count, total, epoch, epochs)
        elif epoch is not None and self.epoch is not None and epoch > self.epoch:
            if (
                self.per_epoch
                or (count <= self.count and self.per_epoch is None)
                or count < self.count
            ):
                self._wrap(epoch - self.epoch, count)
            else:
                self.per_epoch = False
        elif count < self.count:
            # A reused bar is reset just before it is given the new epoch's name.
            is_unnamed = epoch is None or (count == 0 and epoch == self.epoch)
            if not (is_unnamed and (may_wrap or (new_heading and epoch is None))):
                return None
            self._wrap(1, count)
            epoch = None
        elif epoch is not None and self.epoch is not None and epoch < self.epoch:
            return self.offset if count == self.count == 0 and epoch == self.epoch - 1 else None
        elif new_heading and self.per_epoch is None and self.count < count < (total or 0):
            self.per_epoch = False if self._heading.opens and self.count > 0 else None
        if epoch is not None:
            if self.epoch is None and not self.offset:  # The first draw of a bar had no label.
                self._start(count, total, epoch, epochs)
            self.epoch = epoch
        if count != self.count:
            self._heading_changes = self._heading.changes
        self.count, self.total, self._epochs = count, total, epochs or self._epochs
        return self.offset + count

    def planned(self) -> int | None:
        epochs = self._epochs or self._heading.epochs
        if self.per_epoch is False or not self.total:
            return self.total
        if epochs:
            return epochs * self.total
        return None if self.per_epoch or self.epoch is not None else self.total

    def _start(self, count: int, total: int | None, epoch: int | None, epochs: int | None) -> None:
        """A log can begin in any epoch: after a resume, or because its head was rotated away."""
        heading = self._heading
        if epoch is None and heading.opens:
            epoch, epochs = heading.epoch, heading.epochs
        if epoch is None or not total or self.per_epoch is False:
            return
        done = max(0, epoch - min(self._first_epoch, heading.first_epoch))
        self.offset = done * total
        if (
            self.per_epoch is None
            and done
            and epochs
            and done / epochs <= count / total <= (done + 1) / epochs
            and count < total
            and total >= 1000
        ):
            self.offset = 0  # It fits a count over the whole run.

    def _wrap(self, epochs: int, count: int) -> None:
        self.offset += epochs * (self.total or self.count + (count == 0))
        self.per_epoch = True
        if self.epoch is not None:
            self.epoch += epochs
