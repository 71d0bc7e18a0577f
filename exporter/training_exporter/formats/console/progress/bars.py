"""Picks the training bar out of all the bars in a log, and follows it."""

from collections import deque
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

from training_exporter.core.vocabulary import Cause, State
from training_exporter.formats.console.emitter import Emitter
from training_exporter.formats.console.progress.bar_values import BarValues
from training_exporter.formats.console.progress.global_step import EpochHeading, StepCounter
from training_exporter.formats.console.recognition import keys
from training_exporter.formats.console.recognition.layout import Form, LineLayout, Position, Purpose

# tqdm draws at most ten times a second, so a fast bar can be this far behind the truth.
_UNDRAWN_SECONDS = 0.5
_MAX_UNDRAWN = 1e9
# Ranks that share a log draw their bars a moment apart.
_JITTER_STEPS = 2
# A bar and a line differ by this much when they count from 0 and 1, and take turns.
BESIDE_STEPS = 2
_REMEMBERED_SIDE_BARS = 8
_ESTIMATED = 0.01
_LIKE_A_FIT = 0.75  # Of the bar before. Held-out data is less.


class Merit(NamedTuple):
    """How sure we are that a bar counts training steps. Earlier fields weigh more."""

    is_finer_than_epochs: bool
    signs: int

    @classmethod
    def of(cls, layout: LineLayout) -> "Merit":
        signs = (
            (layout.purpose is Purpose.TRAINING)
            + 2 * bool(layout.epoch)
            + 2 * layout.shows_training
        )
        return cls(layout.counter != "epoch", signs)


@dataclass(slots=True)
class Bar:
    counter: StepCounter
    total: int | None
    merit: Merit
    is_proven: bool = False  # Something besides its place in the log says that it is training.
    is_labelled: bool = False  # Already at its 0.
    was_left_open: bool = False  # Text was printed while it stood on the line.
    pace: float | None = None
    validated_at: int | None = None  # The step of its last draw with an evaluation's loss.
    # Its last draw, while all have been full: a notebook or a terminal keeps only each pass's last.
    only_end: bytes | None = b""

    @property
    def step(self) -> int:
        return self.counter.step

    @property
    def undrawn(self) -> int:
        return int(min(_UNDRAWN_SECONDS / self.pace, _MAX_UNDRAWN)) if self.pace else 0

    @property
    def is_complete(self) -> bool:
        return self.total is None or self.counter.count + self.undrawn + 1 >= self.total

    def is_overrun_by(self, position: Position) -> bool:
        """tqdm stops showing a total that turns out too low."""
        ahead = position.count - self.counter.count
        is_beyond = position.total is None and position.count > (self.total or position.count)
        return is_beyond and 0 <= ahead <= self.undrawn + 1


class NewLaunch(NamedTuple):
    """What a line shows when the job has begun again. Nothing of that line is recorded yet."""

    position: Position | None = None
    earlier_bar: Bar | None = None  # One that may still turn out to be the training bar.
    had_bar: bool = False  # So a bar will count the steps again, and epochs need not.


def _is_lone_fit(layout: LineLayout, position: Position) -> bool:
    """Keras's bar for one epoch, which a script may follow with more."""
    return layout.form is Form.KERAS_BAR and position.epoch is None


class Bars:
    def __init__(self, emitter: Emitter, heading: EpochHeading) -> None:
        self.values = BarValues(emitter)
        self._emitter = emitter
        self._heading = heading
        self.reset()

    def reset(self) -> None:
        self.values.reset()
        self.main: Bar | None = None
        self.counts_steps = True  # False while lines of text count the steps in another way.
        self.shows_loss = False
        self.is_single_pass = False  # The framework draws one bar for the whole run.
        self.side: tuple[LineLayout, bytes] | None = None  # Another bar, if one was drawn last.
        self._earlier: Bar | None = None
        self._given_up: Bar | None = None
        self.is_behind = False  # The training bar was last drawn by a rank that lags.
        self._side_totals: deque[int | None] = deque(maxlen=_REMEMBERED_SIDE_BARS)
        self._last_shown: object = None
        self._reach: int | None = None
        self._plan: int | None = None  # If it is known only from the training bar.
        self._side_at_loss: Position | None = None

    def read(self, layout: LineLayout, line: bytes) -> int | NewLaunch | None:
        """Returns the step if this was the training bar."""
        if self._given_up and layout.step:
            self._take_back(self._given_up, layout.position(line))
        is_request = layout.purpose is Purpose.UNKNOWN and self._emitter.only_serves
        is_bare = layout.purpose is Purpose.UNKNOWN or layout.form is Form.KERAS_BAR
        is_test = is_bare and not self.main and self._heading.is_all_there_is
        if layout.purpose is Purpose.OTHER or is_request or is_test or not layout.step:
            self._read_side(layout, line)
            return None
        position = layout.position(line)
        if layout.form is Form.KERAS_BAR:
            position = position._replace(epoch=self._heading.epoch)
            bar: Bar | NewLaunch | None = self._choose_keras(layout, position)
        else:
            bar = self._choose(layout, position)
        if bar is None:
            if position.total not in self._side_totals:
                self._side_totals.append(position.total)
            if layout.counter == "epoch":
                self._note_epochs(position)
            self._read_side(layout, line)
            return None
        placed = bar if isinstance(bar, NewLaunch) else self._place(bar, layout, line, position)
        self.is_behind = placed is None
        return self._follow(placed, layout, line, position) if isinstance(placed, Bar) else placed

    def read_first(self, layout: LineLayout, line: bytes, launch: NewLaunch) -> int:
        """Reads the bar that showed a new launch, once that launch has begun."""
        assert launch.position
        self._earlier = launch.earlier_bar
        bar = self._begin(layout, launch.position)
        bar.counter.place(launch.position, may_wrap=False)
        return self._follow(bar, layout, line, launch.position)

    def unfinished_side(self) -> tuple[LineLayout, bytes] | None:
        """The bar drawn last, if it may be the training bar of a launch that went unnoticed."""
        if not self.side:
            return None
        layout, line = self.side
        if layout.purpose is not Purpose.UNKNOWN or layout.nested:
            return None
        count, total, _, _ = layout.position(line)
        has_begun = count > 0 or self._emitter.has_finished
        return self.side if has_begun and count < (total or 0) else None

    def next_phase(self, loss_line: LineLayout) -> tuple[LineLayout, bytes] | None:
        """The bar drawn last, if it moves between training losses that no other bar counts."""
        if self.main:
            is_free = self.main.is_complete and loss_line.loss_key.startswith(("train", "fine"))
        else:
            is_free = self._heading.is_all_there_is and self._heading.epoch is None
        is_uncounted = is_free and self.counts_steps and not loss_line.step
        side = self.unfinished_side() if is_uncounted else None
        before, now = self._side_at_loss, side[0].position(side[1]) if side else None
        self._side_at_loss = now
        has_moved = before and now and before.total == now.total and before.count < now.count
        return side if has_moved else None

    @property
    def has_moved(self) -> bool:
        """A bar that never leaves 0, as Lightning draws one without a terminal, counts nothing."""
        return self.main is not None and self.main.step > 0

    @property
    def may_go_on(self) -> bool:
        """An unfinished bar was given up, unless the lines after it can have been buffered."""
        return bool(self.main and (self.main.was_left_open or self._emitter.ending))

    @property
    def needs_every_draw(self) -> bool:
        return self.is_behind or bool(self.main and self.main.only_end)

    def confirm_main(self) -> None:
        """A loss was printed beside the training bar."""
        if self.main:
            self.main.is_proven = True
            self.main.only_end = self.main.only_end and b"unlike the next"

    def note_open(self) -> None:
        if self.main and not self.side:
            self.main.was_left_open = True

    def note_trainer(self) -> None:
        """Hugging Face's Trainer is at work, whose one bar counts the steps of the whole run."""
        self.is_single_pass = self.counts_steps = True

    def reconcile(self, step: int, position: Position, has_training_loss: bool) -> int:
        """The step of a metric line. A bar that counts something else stops being progress."""
        bar = self.main
        if bar is None:
            self.counts_steps = not (has_training_loss and step)
            return step
        is_beside = abs(bar.counter.count - position.count) <= bar.undrawn + BESIDE_STEPS
        if is_beside and position.total in (None, bar.total):
            self.counts_steps = bar.is_proven = True
            return bar.counter.offset + position.count
        if position.total is None:  # Buffered lines come late, but never early.
            is_under_way = self.may_go_on and not bar.is_complete
            self.counts_steps &= step <= bar.step and (bar.is_proven or is_under_way)
        elif position.total != bar.total:
            self.counts_steps = False
        if not self.counts_steps:
            self.withdraw_plan()
        return step

    def withdraw_plan(self) -> None:
        """The bar counted something else, such as the bytes of a download."""
        if self._plan and self._plan == self._emitter.planned:
            self._emitter.withdraw_plan()
        self._plan = None

    def give_up(self) -> None:
        """The bar that we took for training's stood before it."""
        bar = self.main
        self.withdraw_plan()
        self.reset()
        self._emitter.rewind()
        self._given_up = None if bar is None or bar.is_complete else bar

    def _take_back(self, bar: Bar, position: Position) -> None:
        """If it goes on where it stood, the lines since were buffered."""
        is_next = 0 <= position.count - bar.counter.count <= bar.undrawn + _JITTER_STEPS
        if is_next and position.total == bar.total and not self.main:
            self.main, self._plan, bar.was_left_open = bar, bar.total, True
            self._emitter.rewind()
            self._emitter.plan(bar.total)
        self._given_up = None

    def _choose(self, layout: LineLayout, position: Position) -> Bar | NewLaunch | None:
        main = self.main
        is_same_size = main is not None and (
            position.total == main.total or main.is_overrun_by(position)
        )
        if layout.nested and layout.purpose is Purpose.UNKNOWN:
            return main if main and is_same_size and main.merit.signs else None
        is_trainings = layout.shows_training or (layout.framework and layout.epoch)
        if main is None and self._is_trainers_last_draw(position):
            self._emitter.plan(position.total)
            self._emitter.correct(position.count)
            return None
        is_barer = main and main.merit.signs and layout.purpose is Purpose.UNKNOWN
        if main and is_barer and is_same_size and self._is_evaluation(main, position):
            return None
        if self._emitter.has_finished and not ((is_same_size and not is_barer) or is_trainings):
            return None  # Testing, merging or saving.
        if main is None:
            return self._begin(layout, position)
        if is_same_size:
            return main
        if (
            None not in (position.epoch, main.counter.epoch)
            and position.epoch != main.counter.epoch
        ):
            main.total = position.total  # Epochs of different lengths.
            return main
        if (
            self._earlier
            and position.total == self._earlier.total
            and self._may_be_validation(main)
        ):
            self.main, self._earlier = self._earlier, None  # Training and validation take turns.
            self.main.is_proven = True
            return self.main
        return self._replace(main, layout, position)

    def _is_evaluation(self, main: Bar, bare: Position) -> bool:
        """Whether a bar as long as the training bar begins, within its epoch, without its label."""
        is_next_pass = main.is_complete and bare.count < main.counter.count
        is_same_epoch = not (main.counter.has_new_heading or self._emitter.ending)
        return main.is_labelled and is_next_pass and is_same_epoch

    def _is_trainers_last_draw(self, position: Position) -> bool:
        """It follows the last dict, whose rounded speed gave only about that many steps."""
        is_near = abs(position.count - (self._emitter.step or 0)) <= _ESTIMATED * position.count + 1
        is_full = position.count == position.total
        return self.is_single_pass and self._emitter.has_finished and is_full and is_near

    def _may_be_validation(self, main: Bar) -> bool:
        """An epoch's loss is often printed after both bars, so it proves little for the shorter."""
        is_shorter = (main.total or 0) < ((self._earlier and self._earlier.total) or 0)
        return not main.is_proven or (is_shorter and not (main.merit.signs or self.is_single_pass))

    def _replace(self, main: Bar, layout: LineLayout, position: Position) -> Bar | NewLaunch | None:
        # A rank that outlives the one that died may still start a validation bar.
        is_new = position.total not in self._side_totals
        has_died = self._emitter.has_died and is_new and not position.count
        was_preparation = main.is_complete and not main.is_proven and is_new
        # A notebook's copy keeps few draws, so an evaluation's bar may come before the Trainer's.
        is_longer = position.count > main.step and self.is_single_pass and not layout.nested
        is_bare = layout.purpose is Purpose.UNKNOWN
        was_evaluation = is_longer and is_new and main.is_complete and is_bare
        if not (has_died or was_preparation or was_evaluation or Merit.of(layout) > main.merit):
            return None
        self._earlier = main if was_preparation else None
        if self.counts_steps and (has_died or main.step > max(position.count, 1)):
            return NewLaunch(position, self._earlier)
        return self._begin(layout, position)

    def _choose_keras(self, layout: LineLayout, position: Position) -> Bar | None:
        """`evaluate` draws the bar of `fit` with no heading. So does a `fit` of one epoch."""
        main, emitter = self.main, self._emitter
        is_others = main is None or (emitter.has_finished and emitter.framework != "keras")
        if is_others and position.epoch is None and emitter.step:
            return None
        if main is None:
            return self._begin(layout, position)
        if main.counter.epoch is None:
            if position.epoch is not None:
                self._emitter.rewind()
                return self._begin(layout, position)
            if main.total in (None, position.total):
                return main
            if not main.is_complete or (position.total or 0) < _LIKE_A_FIT * (main.total or 0):
                return None
            main.counter.wrap(1, 0)
            main.counter.count, main.total, main.only_end = 0, position.total, None
            return main
        if position.epoch != main.counter.epoch or main.total is None:
            main.total = position.total
            return main
        is_onward = position.total == main.total and position.count >= main.counter.count
        is_over = main.validated_at == main.step and keys.EVAL_LOSS not in layout.tags
        return main if is_onward and not is_over else None

    def _begin(self, layout: LineLayout, position: Position) -> Bar:
        per_epoch = None if _is_lone_fit(layout, position) else layout.per_epoch
        counter = StepCounter(self._heading, per_epoch, layout.first_epoch)
        counter.counts_done = True
        self.main = Bar(counter, position.total, Merit.of(layout))
        return self.main

    def _place(
        self, bar: Bar, layout: LineLayout, line: bytes, position: Position
    ) -> Bar | NewLaunch | None:
        """The bar, moved on or begun anew; None for a rank that is behind."""
        has_ended = self._emitter.ending is not None
        has_ended &= not (self._emitter.has_finished and _is_lone_fit(layout, position))
        is_next_end = bar.only_end and bar.only_end != line and position.count == position.total
        is_unnamed = position.epoch is None and layout.counter != "epoch"
        if is_next_end and is_unnamed and bar.is_proven and not (self.is_single_pass or has_ended):
            bar.counter.wrap(1, position.count)
        fall = bar.counter.count - position.count
        was_complete = fall > 0 and bar.is_complete
        is_blank = position.count == 0 or layout.rate is None
        is_fresh = is_blank or (was_complete and fall > max(position.count, _JITTER_STEPS))
        may_wrap = was_complete and is_fresh and not (self.is_single_pass or has_ended)
        if bar.counter.place(position, may_wrap):
            return bar
        if has_ended:
            is_again = is_fresh or fall > _JITTER_STEPS
        else:
            is_again = is_fresh and bar.step > _JITTER_STEPS
        lags_epochs = position.epoch is not None and position.epoch + 1 < (bar.counter.epoch or 0)
        if not (is_again or lags_epochs):  # No rank lags that far.
            return None
        if self.counts_steps:
            return NewLaunch(position)
        bar = self._begin(layout, position)
        bar.counter.place(position, may_wrap=False)
        return bar

    def _follow(self, bar: Bar, layout: LineLayout, line: bytes, position: Position) -> int:
        emitter, step = self._emitter, bar.step
        # The first draw may lack the label with the epoch.
        planned = bar.counter.planned() if self.counts_steps and position.count else None
        if planned and planned != emitter.planned:
            self._plan = planned
            emitter.plan(planned)
        self.side = self._side_at_loss = None
        if bar.only_end is not None:
            bar.only_end = line if position.count == position.total else None
        if emitter.ending is None:
            self._reach = None
        elif self._reach is None:  # A dying job closes its bar, which shows the undrawn steps.
            self._reach = (emitter.step or 0) + bar.undrawn
            if emitter.step is None and emitter.ending.state in (State.FINISHED, State.ENDED):
                self._reach = step  # Rich draws its bar only once, after everything else.
            if emitter.has_finished and self.is_single_pass and position.count == bar.total:
                self._reach = step
            if layout.form is Form.KERAS_BAR and emitter.ending.cause is Cause.NOT_FINITE:
                self._reach = bar.counter.offset + (bar.total or position.count)  # It fills it.
        if keys.EVAL_LOSS in layout.tags:
            bar.validated_at = step
        bar.pace = layout.pace(line) or bar.pace
        if layout.purpose is Purpose.TRAINING:
            self._note_training(bar, layout)
            bar.is_labelled |= not (position.count or layout.tags)
        if not self.counts_steps:
            self._note_movement(step)
            return step
        self.values.hold(layout, line, step, bar.counter.epoch)
        if step:
            emitter.advance(step, nan, bar.pace, self._reach)
        if layout.form is Form.KERAS_BAR and step == emitter.planned:
            self.values.commit()
            epochs = self._heading.epochs or 1
            emitter.finish(f"Epoch {bar.counter.epoch or 1}/{epochs} is complete", nan)
        return step

    def _note_training(self, bar: Bar, layout: LineLayout) -> None:
        bar.is_proven, bar.merit = True, max(bar.merit, Merit.of(layout))
        self.shows_loss = self.shows_loss or layout.shows_training
        if layout.shows_training or layout.framework:
            self._emitter.prove_training(layout.framework)

    def _note_epochs(self, outer: Position) -> None:
        """A bar of epochs around the training bar gives the plan, and says when that is reached."""
        main, emitter = self.main, self._emitter
        if not (main and main.is_complete and self.counts_steps and outer.count and outer.total):
            return
        if outer.count < outer.total:
            main.counter.per_epoch, self._heading.epochs = True, outer.total
            emitter.plan(main.counter.planned())
        elif emitter.planned and 0 < emitter.planned - main.step <= main.undrawn + 1:
            emitter.advance(emitter.planned, nan, main.pace, reach=emitter.planned)

    def _read_side(self, layout: LineLayout, line: bytes) -> None:
        self.side = (layout, line)
        amount = line[layout.step or layout.amount or slice(0)]
        if amount.strip(b"0."):
            self._note_movement((amount, line[layout.total or slice(0)]))
        else:
            self._last_shown = None

    def _note_movement(self, shown: object) -> None:
        if shown != self._last_shown:
            self._last_shown = shown
            self._emitter.note_activity()
