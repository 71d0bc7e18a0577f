"""Picks the training bar out of all the bars in a log, and follows it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, nan

from training_exporter.sources.console.counter import Counter, Heading
from training_exporter.sources.console.journal import Journal
from training_exporter.sources.console.layout import Form, Layout, Purpose, integer
from training_exporter.sources.console.postfix import Postfix
from training_exporter.vocabulary import State

# tqdm draws at most ten times a second, so a fast bar can be this far behind the truth.
_UNDRAWN_SECONDS = 0.5
# Ranks that share a log start their bars a moment apart.
_START_JITTER_STEPS = 2


@dataclass(slots=True)
class Bar:
    counter: Counter
    total: int | None
    merit: int
    is_proven: bool = False  # Something besides its place in the log says that it is training.
    pace: float | None = None

    @property
    def step(self) -> int:
        return self.counter.offset + self.counter.count

    @property
    def undrawn(self) -> int:
        return int(min(_UNDRAWN_SECONDS / self.pace, 1e9)) if self.pace else 0

    @property
    def is_complete(self) -> bool:
        return self.total is None or self.counter.count + self.undrawn + 1 >= self.total


class Bars:
    def __init__(self, journal: Journal, heading: Heading, relaunch: Callable[[], None]) -> None:
        self.postfix = Postfix(journal)
        self._journal = journal
        self._heading = heading
        self._relaunch = relaunch
        self.reset()

    def reset(self) -> None:
        self.main: Bar | None = None
        self.leads = True  # False while lines of text count the steps in another way.
        self.shows_loss = False
        self.is_single_pass = False  # The framework draws one bar for the whole run.
        self.side: tuple[Layout, bytes] | None = None  # Another bar, if one was drawn last.
        self._earlier: Bar | None = None
        self._side_mark: object = None
        self._reach = -inf

    def read(self, layout: Layout, line: bytes) -> int | None:
        """Returns the step if this was the training bar."""
        if layout.purpose is Purpose.OTHER or not layout.step:
            return self._read_side(layout, line)
        count = int(line[layout.step])
        total = int(line[layout.total]) if layout.total else None
        epoch = integer(line, layout.epoch) if layout.epoch else None
        if layout.form is Form.KERAS_BAR:
            epoch = self._heading.epoch
        bar = self._choose(layout, count, total, epoch)
        if bar is None:
            return self._read_side(layout, line)
        epochs = integer(line, layout.epochs) if layout.epochs else None
        counter = bar.counter
        if (
            count >= counter.count >= 0
            and epoch is None is counter.epoch
            and total == counter.total
            and not self._heading.changes
        ):
            counter.count = count
        elif not self._place(bar, layout, count, total, epoch, epochs):
            return None
        return self._follow(layout, line)

    def offset_if_at(self, count: int) -> int | None:
        """What turns counts into steps, if the line just read put the training bar at `count`."""
        bar = self.main
        is_there = bar and self.leads and not self.side and bar.counter.count == count
        return bar.counter.offset if bar and is_there else None

    def promote_side(self) -> None:
        """The bar drawn last, unfinished, turns out to be the training bar of a new launch."""
        if not self.side:
            return
        layout, line = self.side
        count, total = integer(line, layout.step), integer(line, layout.total)
        if (
            layout.purpose is Purpose.UNKNOWN
            and not layout.nested
            and 0 < (count or 0) < (total or 0)
        ):
            self._relaunch()
            self.read(layout, line)

    def _choose(
        self, layout: Layout, count: int, total: int | None, epoch: int | None
    ) -> Bar | None:
        main = self.main
        if (
            layout.purpose is Purpose.UNKNOWN
            and layout.nested
            and not (main and main.merit and total == main.total)
        ):
            return None
        if layout.form is Form.KERAS_BAR:
            return self._choose_keras(layout, count, total, epoch)
        if main and total == main.total:
            return main
        merit = _merit(layout)
        if main is None:
            return self._begin(layout, total)
        if epoch is not None and main.counter.epoch not in (None, epoch) and merit >= 3:
            main.total = total  # Epochs of different lengths.
            return main
        ending = self._journal.verdict.ending
        if self._earlier and total == self._earlier.total and not main.is_proven:
            self.main, self._earlier = self._earlier, None  # Training and validation take turns.
            self.main.is_proven = True
            return self.main
        has_died = ending is not None and ending.state is not State.FINISHED and count == 0
        is_spent = main.is_complete and not main.is_proven
        if not (has_died or is_spent or merit > main.merit):
            return None
        if main.step > max(count, 1) or has_died:
            self._relaunch_quietly()
        self._earlier = main
        return self._begin(layout, total)

    def _choose_keras(
        self, layout: Layout, count: int, total: int | None, epoch: int | None
    ) -> Bar | None:
        """`evaluate` draws the same bar as `fit`, but under no heading of its own."""
        main = self.main
        if main is None:
            return self._begin(layout, total) if epoch is not None else None
        if epoch != main.counter.epoch or main.total is None:
            main.total = total
        return (
            main
            if total == main.total and (epoch != main.counter.epoch or count >= main.counter.count)
            else None
        )

    def _relaunch_quietly(self) -> None:
        if self.leads:
            self._relaunch()

    def _begin(self, layout: Layout, total: int | None) -> Bar:
        counter = Counter(self._heading, layout.per_epoch, layout.first_epoch)
        self.main = Bar(counter, total, _merit(layout))
        return self.main

    def _place(
        self,
        bar: Bar,
        layout: Layout,
        count: int,
        total: int | None,
        epoch: int | None,
        epochs: int | None,
    ) -> bool:
        has_ended = self._journal.verdict.ending is not None
        is_fresh = count == 0 or layout.rate is None
        may_wrap = bar.is_complete and not self.is_single_pass and not has_ended
        if layout.first_epoch == 0:
            self._heading.first_epoch = 0
        if epoch == 0:
            self._heading.first_epoch = 0
        if (
            bar.counter.place(
                count,
                total,
                epoch,
                epochs,
                may_wrap and (is_fresh or count < bar.counter.count // 2),
            )
            is None
        ):
            if not (is_fresh or has_ended and count < bar.counter.count - _START_JITTER_STEPS) or (
                bar.step <= _START_JITTER_STEPS and not has_ended
            ):
                return False
            self._relaunch_quietly()
            bar = self._begin(layout, total)
            bar.counter.place(count, total, epoch, epochs, False)
        if self.leads:
            self._journal.plan(bar.counter.planned())
        return True

    def _follow(self, layout: Layout, line: bytes) -> int:
        bar, journal = self.main, self._journal
        assert bar
        counter = bar.counter
        step = counter.offset + counter.count
        self.side = None
        if journal.verdict.ending is None:
            self._reach = -inf
        elif self._reach == -inf:  # A dying job closes its bar, which shows the undrawn steps.
            self._reach = (journal.step or 0) + bar.undrawn
        if layout.rate and (rate := float(line[layout.rate])):
            bar.pace = rate * layout.rate_scale if layout.rate_is_duration else 1 / rate
        if layout.purpose is Purpose.TRAINING:
            self._note_training(bar, layout)
        if not self.leads:
            self._note_movement((counter.offset, counter.count))
            return step
        self.postfix.hold(layout, line, step, counter.epoch)
        if step or journal.verdict.ending is None and counter.offset:
            journal.advance(step, nan, bar.pace, self._reach)
        if layout.form is Form.KERAS_BAR and step == journal.planned:
            self.postfix.commit()
            if journal.verdict.finish(
                f"Epoch {counter.epoch}/{self._heading.epochs} is complete", nan
            ):
                journal.say_verdict()
        return step

    def _note_training(self, bar: Bar, layout: Layout) -> None:
        bar.is_proven, bar.merit = True, max(bar.merit, _merit(layout))
        self.shows_loss = self.shows_loss or layout.leads
        if layout.leads or layout.framework:
            self._journal.prove_training(layout.framework)

    def _read_side(self, layout: Layout, line: bytes) -> None:
        self.side = (layout, line)
        where = layout.step or layout.rate
        if where and line[where].strip(b"0."):
            self._note_movement((line[where], line[layout.total] if layout.total else None))
        else:
            self._side_mark = None

    def _note_movement(self, mark: object) -> None:
        if mark != self._side_mark:
            self._side_mark = mark
            self._journal.note_activity()


def _merit(layout: Layout) -> int:
    """How sure we are that a bar counts training steps."""
    if layout.counter == "epoch":
        return -1
    return (layout.purpose is Purpose.TRAINING) + 2 * bool(layout.epoch) + 2 * layout.leads
