"""Hands each recognised line to what follows its kind, and alone begins a new launch."""

from collections import deque
from math import nan

from training_exporter.core.vocabulary import State
from training_exporter.formats.console.emitter import Emitter
from training_exporter.formats.console.endings.excerpt import RecentOutput
from training_exporter.formats.console.endings.tracebacks import FailureFinder, FailureLine
from training_exporter.formats.console.lines import readable
from training_exporter.formats.console.progress.bars import Bars, NewLaunch
from training_exporter.formats.console.progress.completion import Completion
from training_exporter.formats.console.progress.global_step import EpochHeading
from training_exporter.formats.console.progress.metric_lines import MetricLines
from training_exporter.formats.console.progress.outputs import Outputs
from training_exporter.formats.console.progress.rounds import Rounds
from training_exporter.formats.console.progress.trainer_dicts import TrainerDicts
from training_exporter.formats.console.recognition import (
    announcements,
    classify,
    columns,
    keys,
    matching,
)
from training_exporter.formats.console.recognition.classify import LineKind
from training_exporter.formats.console.recognition.failures import STARTED_BY_RUN, Weight
from training_exporter.formats.console.recognition.glued import split_records
from training_exporter.formats.console.recognition.layout import Form, LineLayout, Purpose, integer

_RECENT_LINES = 16


class Interpreter:
    def __init__(self) -> None:
        self.emitter = Emitter(lambda last_step: self._outputs.begin_launch(last_step))
        self._heading = EpochHeading()
        self.bars = Bars(self.emitter, self._heading)
        self.recent_metric_lines: deque[bytes] = deque(maxlen=_RECENT_LINES)
        self.dicts = TrainerDicts(self.emitter, self._heading, self.bars)
        self.metric_lines = MetricLines(self.emitter, self._heading, self.bars)
        self._rounds = Rounds()
        self._completion = Completion(self.emitter, self._heading, self.bars, self.metric_lines)
        self._failures = FailureFinder()
        self.recent_output = RecentOutput()
        self._last_message = b""
        self._awaits_repeat = False
        self._label = b""  # Such as `Validation:`, until the next line of values.
        self._next_fold: int | None = None  # Known if each is named before it is trained.
        self._outputs: Outputs = Outputs(self.emitter)
        # A banner after a clean finish may only begin a test. Steps or a crash make it a launch.
        self.may_relaunch = False
        self.header: columns.Header | None = None  # Of the table that is being printed.

    def classify(self, line: bytes) -> LineKind:
        return classify.classify_under(self.header, line.translate(classify.ZERO_DIGITS))

    def read(self, line: bytes, kind: LineKind) -> None:
        layout = kind.layout
        while layout and layout.rest:  # Text that was printed while a bar stood on the line.
            self._read_bar(layout, line)
            self.bars.note_open()
            line = line[layout.rest :]
            kind = classify.classify_rest(line)
            layout = kind.layout
        if kind.wipe:
            self.dicts.is_wiped = True
            self.bars.note_open()
        elif layout and layout.is_bar:
            self._read_bar(layout, line)
        elif layout:
            self._read_metric_line(layout, line)
        elif kind.is_glued:
            for record in split_records(line):
                self.read(record, self.classify(record)._replace(is_glued=False))
        elif kind.may_be_header:
            self.header = columns.read_header(readable(line)) or self.header
        if kind.has_message:
            self._read_message(line)

    def read_with(self, own: LineLayout | None, line: bytes, kind: LineKind) -> None:
        """Reads a line for which the user's patterns may have given a layout of their own."""
        if own is None:
            self.read(line, kind)
            return
        self.emitter.prove_training()
        # A pattern that names the step replaces our reading. Others add to it.
        if own.step:
            self._read_metric_line(own, line)
            self.read(line, LineKind(has_message=kind.has_message))
            return
        self.read(line, kind)
        if own.total:
            self.emitter.plan(integer(line, own.total))
        if kind.layout is None and own.shows_training:
            self._read_metric_line(own, line)
        else:
            self.emitter.record(own.tags, own.values(line), self.emitter.step or 0, nan)

    def _read_metric_line(self, layout: LineLayout, line: bytes) -> None:
        is_repeat, self._awaits_repeat = self._awaits_repeat and layout.counter == "iter", False
        if is_repeat:
            return
        time = matching.parse_time(line[layout.time]) if layout.time else nan
        if layout.form is Form.TRAINER_DICT:
            self.emitter.prove_training(layout.framework)
            is_idle = not (self.dicts.waiting or self.dicts.wipe_steps)
            if layout.shows_training and is_idle and (side := self.bars.unfinished_side()):
                self._relaunch()
                self.bars.read(*side)
            elif layout.shows_training and self.dicts.starts_over(layout, line):
                self._relaunch(time)
            self.dicts.read(layout, line, time)
            return
        self.recent_metric_lines.append(line)
        self.release()
        if not self.bars.main and self._rounds.begins_to_nest(layout, line):
            self.metric_lines.count_rounds(self._rounds.outer, time)
        layout = self._rounds.view(layout)
        label, self._label = self._label, b""
        is_labelled = label and self.recent_output.is_below(label, line)
        if is_labelled and self.metric_lines.read_labelled(layout, line, time):
            if not layout.shows_training and (line[:1].isspace() or b"result" in label.lower()):
                self._label = line  # The loss may come further down the list.
            return
        if self.may_relaunch and layout.shows_training and (layout.step or layout.epoch):
            self._relaunch(time)
        if layout.loss_key and keys.LOSS in layout.tags and (side := self.bars.next_phase(layout)):
            self._relaunch(time)
            self.bars.read(*side)
        if layout.shows_training and layout.step:
            self.dicts.forget_wipes()
        if (launch := self.metric_lines.read(layout, line, time)) is not None:
            self._relaunch()
            self.metric_lines.read_first(layout, line, time, launch)

    def release(self) -> None:
        """Records the values that were waiting for the next redraw."""
        self.dicts.release()
        self.bars.values.commit()

    def settle(self) -> None:
        """The log has fallen silent."""
        self.release()
        found, emitter = self._failures.unconfirmed, self.emitter
        is_training = emitter.step is not None and not (emitter.ending or emitter.is_server)
        if found and is_training and self.recent_output.ends_with(self._last_message):
            emitter.fail(found)

    def _relaunch(self, time: float = nan) -> None:
        self.release()
        epochs = self._heading.epochs if self.may_relaunch else None
        self.emitter.launch(time)
        self.may_relaunch = False
        for part in (self._heading, self.bars, self.dicts, self.metric_lines, self._rounds):
            part.reset()
        self._completion.reset()
        self._heading.epochs = epochs

    def _read_bar(self, layout: LineLayout, line: bytes) -> None:
        dicts, bars = self.dicts, self.bars
        is_trainers = bars.is_single_pass and layout.purpose is Purpose.UNKNOWN
        if self.may_relaunch and (is_trainers or layout.purpose is Purpose.TRAINING):
            self._relaunch()
        if dicts.waiting and not dicts.is_wiped:
            dicts.release()
        after_other_bar = bars.side is not None
        step = bars.read(layout, line)
        if isinstance(step, NewLaunch):
            self._relaunch()
            step = bars.read_first(layout, line, step)
        if step is not None and dicts.is_wiped:
            dicts.note_redraw(step, after_other_bar)

    def _read_message(self, raw: bytes) -> None:
        self.release()
        self._last_message = raw
        line = readable(raw)[: classify.MAX_MESSAGE_CHARS]
        writer, text = matching.split_launcher(line)
        if announcements.SERVER.search(text):
            self.emitter.is_server = True
        if announcements.TRAINING_FRAME.search(text):
            self.emitter.prove_training()
        if STARTED_BY_RUN.search(text):
            self._failures = FailureFinder()
            self._relaunch()
        elif found := self._failures.read(line, self.emitter.step or 0):
            excerpt = self.recent_output.up_to(raw)
            self._read_failure(found._replace(excerpt=excerpt) if found.ends_traceback else found)
        elif not self._failures.is_quoting_source(line):
            time = matching.time_in(line)
            self._read_announcement(text, time, writer)
            if announcements.EVALUATION_LABEL.search(text) and self.recent_output.up_to(raw):
                self._label = raw
            self._outputs.read(text, time)
        self.emitter.witness(writer, text)

    def _read_failure(self, found: FailureLine) -> None:
        if found.failure.proves_training and not self.emitter.is_server:
            self.emitter.prove_training()
        is_after_banner = self.may_relaunch and found.failure.weight > Weight.SIGNAL
        if is_after_banner or self.emitter.root_cause.is_of_next_launch(found):
            self._relaunch()
        self.emitter.fail(found)

    def _read_announcement(self, text: str, time: float, writer: str) -> None:
        emitter, found = self.emitter, announcements.read_announcement(text)
        if found.framework:
            emitter.prove_training(found.framework)
        self._heading.is_evaluating |= found.is_evaluation
        self._awaits_repeat = found.finish.recalls_step
        if found.fold:
            self._read_fold(*found.fold, time)
        if found.is_inference:
            self._completion.note_inference()
        if found.is_start:
            emitter.reopen_step()  # A relaunch may come no further than the same step.
        ending = emitter.ending
        if found.is_launch or (found.is_start and ending):
            if ending and ending.state is State.FINISHED:
                self.may_relaunch = True
            elif ending or emitter.step:
                self._relaunch(time)
        if found.planned_steps:
            if self.may_relaunch:
                self._relaunch(time)
            if not emitter.step:
                emitter.plan(found.planned_steps)
        if found.epochs and (not emitter.step or self.may_relaunch):
            self._heading.epochs = found.epochs
        if self._completion.is_told_by(found.finish, text, self._last_values()):
            self.may_relaunch = False
            emitter.finish(text, time, writer)

    def _read_fold(self, fold: int, folds: int, time: float) -> None:
        if self.emitter.has_finished and fold == self._next_fold:
            self._relaunch(time)  # That finish was only of the fold before.
        if self.emitter.framework is None or fold == self._next_fold:
            self._next_fold = fold + 1
        self._completion.note_fold(fold, folds)

    def _last_values(self) -> bytes:
        return self.recent_metric_lines[-1] if self.recent_metric_lines else b""
