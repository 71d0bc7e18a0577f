"""Follows the lines that report values, and decides which of them count the steps."""

import re
from math import isfinite, isnan, nan

from training_exporter.formats.console.emitter import Emitter
from training_exporter.formats.console.progress.bars import Bars, NewLaunch
from training_exporter.formats.console.progress.fits import LoopOfFits
from training_exporter.formats.console.progress.global_step import EpochHeading, StepCounter
from training_exporter.formats.console.progress.ranks import Ranks
from training_exporter.formats.console.progress.stand_ins import StandIns
from training_exporter.formats.console.recognition import keys
from training_exporter.formats.console.recognition.layout import (
    LineLayout,
    Position,
    Purpose,
    integer,
)

_LINES_TO_TAKE_OVER = 5
_EPOCHS_TO_TAKE_OVER = 3
# More lines of one step than this, or further apart, are hardly those of ranks.
_LINES_OF_A_STEP, _SECONDS_OF_A_STEP = 16, 30
_OF_WHOLE_RUN = ("step", "iter", "global")
_UNNAMED = ("fraction", "guess")
_IN_HEADING = re.compile(r"learning_rate|time|elapsed", re.IGNORECASE)


class MetricLines:
    def __init__(self, emitter: Emitter, heading: EpochHeading, bars: Bars) -> None:
        self._emitter = emitter
        self._heading = heading
        self._bars = bars
        self.expects_training = False  # By the name of the file.
        self.reset()

    def reset(self) -> None:
        self.counter: StepCounter | None = None
        self.counter_name = ""  # What the lines that count steps call them.
        self._has_training_loss = False
        self._has_named_loss = False
        self._follows_solver = False
        self._rivals = 0
        self.step = 0
        self.stride = 0
        self._repeats = 0
        self._step_time = nan
        self._ranks = Ranks(self._emitter, self._heading)
        self._stand_ins = StandIns(self._emitter, self._heading)
        self._fits = LoopOfFits(self._emitter, self._heading, self._bars)
        self._side_count: int | None = None
        self._lone_batch: int | None = None
        self._awaits_loss = False  # A bare counter has moved, and no loss has followed yet.
        self._doubted: tuple[LineLayout, bytes, Position] | None = None  # Until a loss follows.
        # Of the lines that have only an epoch for a step:
        self._epochs_have_loss = False
        self._idle_bar: tuple[int, int] | None = None  # A bar's last step, and the epoch then.
        self._moves = 0  # Of the counter, since the last epoch's loss.
        self._epochs_alone: list[int] = []  # Those with a loss since the counter last moved.
        self._loss_is_below = False  # The counter's lines have their loss on a line below.

    def read_labelled(self, layout: LineLayout, line: bytes, time: float) -> bool:
        """Reads the line below `Validation:` as its results, unless it says otherwise."""
        if (
            layout.step
            or layout.epoch
            or "train" in layout.loss_key
            or keys.EVAL_LOSS in layout.tags
        ):
            return False
        if (step := self._emitter.step) is not None:
            tags = keys.as_evaluation(layout.names(line))
            self._emitter.record(tags, layout.values(line), step, time)
        return True

    def read(self, layout: LineLayout, line: bytes, time: float) -> NewLaunch | None:
        if layout.shows_training and not layout.may_be_solver:
            if self._follows_solver:
                self.reset()
                self._emitter.rewind()
            self._has_named_loss = True
        if not layout.step:
            if self._is_solver(layout):
                return None
            if layout.shows_training and self._doubted and not (self._bars.main or layout.epoch):
                doubted, self._doubted = self._doubted, None
                if (not self.counter or self._emitter.has_finished) and self._read_step(
                    *doubted, time
                ):
                    return NewLaunch()
            return self._read_without_step(layout, line, time, self._bars.has_moved)
        position = layout.position(line)
        if layout.purpose is Purpose.OTHER:
            self._read_evaluation(layout, line, position, time)
        elif self._is_summary(layout, position):
            self._attach(layout, line, self._emitter.step, time)
        elif self._is_solver(layout) or self._counts_another_loader(layout, position):
            self._note_side_count(position.count, time)
        elif self._may_be_batch_size(layout, position) or self._is_idle_round(layout, position):
            return None
        elif self._counts_steps(layout):
            return self._read_step(layout, line, position, time)
        else:
            if position.epoch == 0 and layout.shows_training:  # Such lines may yet take over.
                self._heading.first_epoch = 0
            self._doubted = (layout, line, position) if layout.is_bare_counter else None
            self._attach(layout, line, self._nearby(position.count), time)
        return None

    def read_first(self, layout: LineLayout, line: bytes, time: float, launch: NewLaunch) -> None:
        """Reads the line that showed a new launch, once that launch has begun."""
        if layout.step and launch.position:
            counter = self._begin(layout)
            counter.place(launch.position, may_wrap=False)
            self._record_step(counter, layout, line, launch.position, time)
        else:
            self._read_without_step(layout, line, time, launch.had_bar)

    def count_rounds(self, latest: tuple[LineLayout, bytes] | None, time: float) -> None:
        """Gives up counting epochs. Where no line names the rounds, the losses are counted."""
        self.reset()
        self._heading.reset()
        self._emitter.withdraw_plan()
        if latest:
            self._emitter.rewind()
            self.read(*latest, time)

    def _is_solver(self, layout: LineLayout) -> bool:
        """An `error` by iteration is the loss only of known training that has no other."""
        is_training = self.expects_training or self._emitter.framework is not None
        is_training |= self._heading.epoch is not None
        has_loss = self._has_named_loss or self._bars.shows_loss
        return layout.may_be_solver and (has_loss or not is_training)

    def _is_summary(self, layout: LineLayout, position: Position) -> bool:
        is_namesake = layout.counter == self.counter_name and not self._emitter.ending
        return bool(self.counter and is_namesake and self.counter.is_summed_up_by(position))

    def _may_be_batch_size(self, layout: LineLayout, position: Position) -> bool:
        """`batch: 64` counts nothing until it has risen."""
        is_lone = layout.is_bare_counter and not (layout.total or layout.epoch)
        if self.counter or layout.counter != "batch" or not is_lone:
            return False
        before, self._lone_batch = self._lone_batch, position.count
        return position.count > 1 and (before is None or position.count <= before)

    def _is_idle_round(self, layout: LineLayout, position: Position) -> bool:
        """A first round may hold a whole training, and an epoch those of a game."""
        if layout.counter != "round" or self.counter:
            return False
        return position.count <= 1 or self._heading.epoch is not None

    def _counts_steps(self, layout: LineLayout) -> bool:
        """Whether lines of this kind count the steps, or take over from those that did."""
        has_loss = _shows_training_loss(layout)
        if layout.is_bare_counter and self._emitter.has_finished:
            return False
        is_same = self.counter is not None and layout.counter == self.counter_name
        if is_same and (layout.shows_training or not self._has_training_loss):
            self._rivals, self._has_training_loss = 0, self._has_training_loss or has_loss
            return True
        is_counted = self.counter or self._bars.main
        if not layout.shows_training and (is_counted or not self._may_count_steps(layout)):
            return False
        self._rivals += 1
        is_better = has_loss and (self._emitter.has_died or not self._has_training_loss)
        return self.counter is None or is_better or self._rivals >= _LINES_TO_TAKE_OVER

    def _may_count_steps(self, layout: LineLayout) -> bool:
        """Whether a line without a training loss can count the steps when nothing else does."""
        if layout.is_bare_counter:
            # Inference and data preparation count batches too, but know no epochs or losses.
            in_training = layout.epoch or self._heading.epoch is not None or self._emitter.step
            return not self._emitter.only_serves and (
                layout.counter != "batch" or bool(in_training)
            )
        signs = {"learning_rate", "grad_norm", "accuracy", keys.EVAL_LOSS}
        return bool(layout.framework) or not signs.isdisjoint(layout.tags)

    def _begin(self, layout: LineLayout) -> StepCounter:
        self.counter = StepCounter(self._heading, layout.per_epoch, layout.first_epoch)
        self.counter_name, self._rivals, self.step = layout.counter, 0, 0
        self._has_training_loss = _shows_training_loss(layout)
        self._follows_solver = layout.may_be_solver
        return self.counter

    def _read_step(
        self, layout: LineLayout, line: bytes, position: Position, time: float
    ) -> NewLaunch | None:
        is_first_loss = layout.shows_training and self._emitter.framework is None
        if is_first_loss and self.stride == self.step > position.count:
            self.counter = None  # All that it has counted was a setting, such as `iter 90000`.
        counter, has_ended = self.counter, self._emitter.ending is not None
        if counter is None or layout.counter != self.counter_name:
            if (counter and has_ended) or self._follows_other_job(layout, position):
                return NewLaunch(position)
            if counter and self._has_training_loss and counter.planned():
                self._emitter.withdraw_plan()  # It was of other steps.
            counter = self._begin(layout)
        if layout.rank and self._ranks.lags_in_steps(line[layout.rank], position, counter):
            return None
        is_complete = not counter.total or counter.count + self.stride >= counter.total
        is_batch = layout.counter in ("batch", "fraction") and layout.per_epoch is None
        # Lines with an evaluation's loss count epochs, so what starts again is another job.
        is_epoch = layout.counter == "fraction" and keys.EVAL_LOSS in layout.tags
        may_wrap = is_batch and is_complete and not is_epoch
        is_only_line = position.count == counter.count and self.stride in (self.step, counter.total)
        if is_only_line and position.epoch is None and counter.total and counter.has_new_heading:
            counter.wrap(1, position.count)
        if counter.place(position, may_wrap and not has_ended):
            self._record_step(counter, layout, line, position, time)
            return None
        is_just_behind = 0 < counter.count - position.count <= self.stride
        is_another_rank = is_just_behind and position.epoch == counter.epoch and not has_ended
        return None if is_another_rank else NewLaunch(position)

    def _follows_other_job(self, layout: LineLayout, position: Position) -> bool:
        """Whether a new kind of line counts from below where other losses had come to."""
        bars, emitter, heading = self._bars, self._emitter, self._heading
        is_done_with = layout.shows_training and (heading.is_all_there_is or emitter.has_finished)
        if is_done_with and position.epoch is not None:
            return position.epoch + 1 < (heading.epoch or 0)
        is_bar_over = emitter.has_finished and (bars.shows_loss or bars.is_single_pass)
        had_loss = self._has_training_loss if self.counter else is_bar_over
        is_behind = position.count < (emitter.step or 0) and position.epoch is None
        return had_loss and is_behind and layout.counter in _OF_WHOLE_RUN and not position.total

    def _record_step(
        self, counter: StepCounter, layout: LineLayout, line: bytes, position: Position, time: float
    ) -> None:
        step = self._bars.reconcile(counter.step, position, self._has_training_loss)
        is_alone = not (self._bars.main and self._bars.counts_steps)
        if is_alone and step < (self._emitter.step or 0):
            self._emitter.rewind()  # What counted the steps until now counted something else.
        self._awaits_loss, self._heading.is_evaluating = not layout.shows_training, False
        if step != self._emitter.step or step != self.step:
            self._repeats, self._step_time = 0, time
        elif layout.shows_training and self._is_new_at(step, layout, position, time):
            self._emitter.reopen_step()
            self._emitter.note_activity(time)
        if step != self.step:
            self._moves, self._epochs_alone = 1 if self._epochs_alone else self._moves + 1, []
        self.stride, self.step = step - self.step or self.stride, step
        if layout.shows_training or layout.framework or keys.EVAL_LOSS in layout.tags:
            self._emitter.prove_training(layout.framework)
        if is_alone:
            self._emitter.plan(counter.planned())
        tags, values = layout.names(line), layout.values(line)
        if layout.may_hide_nan and _hides_nan(dict(zip(tags, values, strict=True))):
            tags, values = (*tags, keys.LOSS), [*values, nan]
        if position.epoch is not None and keys.EPOCH not in tags:
            tags, values = (*tags, keys.EPOCH), [*values, position.epoch]
        self._emitter.record(tags, values, step, time)
        self._emitter.advance(step, time)

    def _is_new_at(self, step: int, layout: LineLayout, position: Position, time: float) -> bool:
        """Whether a line with the last one's step is later work, and not another rank's copy."""
        self._repeats += 1
        self._step_time = time if isnan(self._step_time) else self._step_time
        is_only_step = position.count == position.total and self.stride == step
        is_only_step |= layout.counter in _UNNAMED and not layout.epoch  # It may be the epoch.
        is_late = time - self._step_time > _SECONDS_OF_A_STEP
        is_new = is_only_step or layout.step_scale > 1 or self._repeats >= _LINES_OF_A_STEP
        return is_late or (is_new and not layout.rank)

    def _read_evaluation(
        self, layout: LineLayout, line: bytes, position: Position, time: float
    ) -> None:
        count, total, _, _ = position
        counts_batches = layout.counter == "batch" or total not in (None, self._emitter.planned)
        if not counts_batches:
            self._attach(layout, line, self._nearby(count), time)
        elif count == total and keys.EVAL_LOSS not in layout.tags:  # One batch's loss is not it.
            self._attach(layout, line, self._emitter.step, time)
        self._note_side_count(count, time)

    def _counts_another_loader(self, layout: LineLayout, position: Position) -> bool:
        """Some loops print validation batches in the very words of training batches."""
        counter = self.counter
        is_evaluating = self._heading.is_evaluating and "train" not in layout.loss_key
        if counter is None or layout.counter != self.counter_name or self._emitter.ending:
            return is_evaluating and self._heading.is_all_there_is and not layout.epoch
        if is_evaluating and position.count <= counter.count:
            is_in_epoch = position.epoch is not None or counter.is_under_same_heading
            restarts = counter.per_epoch or layout.counter == "batch"
            if is_in_epoch and restarts and position.epoch == counter.epoch:
                return True
        is_full = counter.count + self.stride >= (counter.total or 0)
        is_same_epoch = position.epoch == counter.epoch and (
            layout.is_bare_counter
            or (is_full and (position.epoch is not None or counter.is_under_same_heading))
        )
        are_known = None not in (position.total, counter.total)
        return is_same_epoch and are_known and position.total != counter.total

    def _note_side_count(self, count: int, time: float) -> None:
        self._awaits_loss = False
        if count != self._side_count:
            self._side_count = count
            self._emitter.note_activity(time)

    def _read_without_step(
        self, layout: LineLayout, line: bytes, time: float, has_bar: bool
    ) -> NewLaunch | None:
        epoch, epochs = integer(line, layout.epoch), integer(line, layout.epochs)
        is_bare_heading = epoch is not None and not layout.tags
        may_be_remark = is_bare_heading and not (epochs or self._emitter.has_died)
        if may_be_remark and self._heading.is_about(epoch):
            return None
        if is_bare_heading and self._fits.takes_heading(epoch, epochs, time):
            return None
        if self._follows_finished_steps(layout, epoch, epochs):
            return NewLaunch()
        may_lag = not self.counter or (is_bare_heading and self.counter.epoch is None)
        rank = line[layout.rank] if layout.rank and may_lag else None
        if rank and self._ranks.lags_in_epochs(rank, epoch, is_bare_heading):
            self._emitter.note_activity(time)
            return None
        # "Epoch 3, lr 0.1" is a heading too, but may as well follow the epoch's steps.
        is_heading = not layout.tags or (
            not (self.counter or has_bar) and all(map(_IN_HEADING.fullmatch, layout.tags))
        )
        self._epochs_have_loss |= epoch is not None and layout.shows_training
        # Some loops print only an evaluation for each epoch.
        is_all_of_epoch = _has_results(layout) and not (
            self._epochs_have_loss or self.counter or has_bar or self._heading.opens
        )
        if epoch is not None and (layout.shows_training or is_heading or is_all_of_epoch):
            if self._repeats_epoch(layout, epoch):
                return NewLaunch(had_bar=has_bar)
            if layout.shows_training and self._has_counter_stopped(epoch):
                self.reset()
                self._emitter.rewind()
            if layout.shows_training and has_bar and self._was_preparation(epoch):
                self._bars.give_up()
                has_bar = False
            if self._heading.epoch is None and not (self.counter or has_bar):
                self._stand_ins.note_first_epoch(line, epoch, is_heading)
            self._heading.note(epoch, epochs, opens=not layout.tags)
        elif epoch is not None and self._is_told_by_results(epoch) and not has_bar:
            self._heading.note(epoch, epochs, opens=False)
        under = self._heading.epoch if epoch is None and layout.shows_training else None
        if under is not None and has_bar and self._was_preparation(under):
            self._bars.give_up()
            has_bar = False
        if layout.shows_training and not has_bar and self._is_another_job(layout, epoch):
            return NewLaunch()
        if not layout.shows_training:
            if epoch is not None and not layout.tags and not (self.counter or has_bar):
                self._stand_ins.count_heading(epoch, time)
            elif epoch is not None and is_all_of_epoch:
                self._emitter.prove_training(layout.framework)
                self._emitter.plan(self._heading.epochs)
                self._emitter.advance(epoch, time)
            self._attach(layout, line, self._end_of(epoch), time)
        elif self._sums_up_run(epoch):
            return None
        elif self.counter is None and not has_bar:
            self._stand_ins.count(layout, line, time)
        else:
            if has_bar:
                self._bars.confirm_main()
            self._emitter.prove_training(layout.framework)
            if self._stand_ins.is_newer_loss(layout) and not self._shows_step_loss:
                self._emitter.reopen_step()
            if self.counter_name == "round" and not self._has_training_loss:
                layout = layout.within_step  # A round may be long, and have many losses.
                self._emitter.note_activity(time)
            self._attach(layout, line, self._end_of(epoch), time)
            if keys.LOSS in layout.tags:
                self._loss_is_below |= self._awaits_loss
                self._awaits_loss = False
        return None

    def _follows_finished_steps(
        self, layout: LineLayout, epoch: int | None, epochs: int | None
    ) -> bool:
        """Whether a first epoch begins after a finish of steps that knew no epochs."""
        counter, bar = self.counter, self._bars.main
        if not counter and bar and self._emitter.framework != "keras":  # Its fits come in loops.
            counter = None if bar.counter.offset or bar.total == epochs else bar.counter
        had_none = counter is not None and counter.epoch is None and self._heading.epoch is None
        is_first = epoch in (0, 1) and (epochs or 0) > 1 and layout.shows_training
        return had_none and is_first and self._emitter.has_finished

    def _is_told_by_results(self, epoch: int) -> bool:
        """Whether only an evaluation's line says that the counter has been through an epoch."""
        last = self._heading.epoch
        is_later = last is None or (epoch > last and not self._heading.opens)
        return is_later and self.counter is not None and self.counter.epoch is None

    def _is_another_job(self, layout: LineLayout, epoch: int | None) -> bool:
        """Whether epochs go by without the counter that used to move several times in each."""
        epoch, alone = self._heading.epoch if epoch is None else epoch, self._epochs_alone
        if self.counter is None or epoch is None or keys.LOSS not in layout.tags:
            return False
        if epoch not in alone and len(alone) < _EPOCHS_TO_TAKE_OVER:
            alone.append(epoch)
        return len(alone) == _EPOCHS_TO_TAKE_OVER and self._moves >= _EPOCHS_TO_TAKE_OVER

    def _was_preparation(self, epoch: int) -> bool:
        """Whether the only bar had no label, and was over before the first epoch ended."""
        bar = self._bars.main
        if not bar or bar.merit.signs or bar.counter.offset:
            return False
        is_full = bar.total in (None, bar.counter.count)  # A download's bar may have no total.
        if not is_full and self._bars.may_go_on:
            return False
        if self._idle_bar is None and not self._stand_ins.has_summed_up:
            self._idle_bar = (bar.step, epoch)
        if not self._idle_bar or self._idle_bar[0] != bar.step:
            return False
        return epoch - self._idle_bar[1] >= (1 if is_full else _EPOCHS_TO_TAKE_OVER - 1)

    def _has_counter_stopped(self, epoch: int) -> bool:
        """Whether what was counted were only the stages of a script, before its epochs."""
        is_new = epoch not in (self._heading.epoch, self.counter and self.counter.epoch)
        return self._loss_is_below and not self._awaits_loss and is_new

    def _sums_up_run(self, epoch: int | None) -> bool:
        is_new_epoch = epoch is not None or (self._heading.epoch or 0) > (self._emitter.step or 0)
        return self._emitter.has_finished and not is_new_epoch

    def _repeats_epoch(self, layout: LineLayout, epoch: int) -> bool:
        heading = self._heading
        if heading.epoch is None or self._emitter.step is None:
            return False
        has_ended = self._emitter.ending is not None
        is_again = epoch == heading.epoch and has_ended and not layout.tags and heading.opens
        return is_again or epoch < heading.epoch - (bool(layout.tags) and heading.opens)

    def _end_of(self, epoch: int | None) -> int | None:
        """The step that an epoch's summary belongs to. Buffered ones come long after the bar."""
        step, bar = self._emitter.step, self._bars.main
        if bar is None or not self._bars.counts_steps:
            return step
        if epoch is None or not (bar.counter.per_epoch and bar.total):
            return step or 0
        return min(step or 0, (epoch - self._heading.first_epoch + 1) * bar.total)

    def _nearby(self, count: int) -> int | None:
        """The step that a line names if that is where training is, else the current step."""
        step = self._emitter.step
        if step is None:
            return count if count == 0 else None
        return count if step <= count <= step + self.stride else step

    @property
    def _shows_step_loss(self) -> bool:
        is_below = self._loss_is_below and not self._awaits_loss
        return is_below or self._has_training_loss or self._bars.shows_loss

    def _attach(self, layout: LineLayout, line: bytes, step: int | None, time: float) -> None:
        """Records the values of a line that does not move training on."""
        if step is None:
            return
        tags = layout.names(line)
        if (self._shows_step_loss and not layout.is_within_step) or self._bars.is_single_pass:
            tags = keys.as_mean(tags)
        if layout.supersedes or layout.is_within_step:
            self._emitter.reopen_step()
        self._emitter.record(tags, layout.values(line), step, time)


def _has_results(layout: LineLayout) -> bool:
    return keys.EVAL_LOSS in layout.tags or bool(layout.epochs and len(layout.tags) > 1)


def _shows_training_loss(layout: LineLayout) -> bool:
    """A line that also holds an evaluation's loss is only a summary."""
    return layout.shows_training and keys.EVAL_LOSS not in layout.tags


def _hides_nan(values: dict[str, float]) -> bool:
    """Megatron also leaves the loss out of a step that it skips to lower the loss scale."""
    is_rescaling = values.get("number_of_skipped_iterations") and values.get("loss_scale", 1) > 1
    has_bad_gradient = not isfinite(values.get("grad_norm", 0)) and not is_rescaling
    return has_bad_gradient or bool(values.get("number_of_nan_iterations"))
