"""Reads one log line by line, and knows where one launch ends and the next begins."""

from collections import deque
from math import nan

from training_exporter.sources.console import remarks
from training_exporter.sources.console.bars import Bars
from training_exporter.sources.console.counter import Heading
from training_exporter.sources.console.dialects import DIALECTS
from training_exporter.sources.console.endings import FailureFinder
from training_exporter.sources.console.failures import Weight
from training_exporter.sources.console.journal import Journal
from training_exporter.sources.console.layout import Form, Layout, Purpose, integer
from training_exporter.sources.console.lines import readable
from training_exporter.sources.console.prefixes import parse_time, split_launcher, time_in
from training_exporter.sources.console.reports import Reports
from training_exporter.sources.console.shapes import ZERO_DIGITS, Shape, classify
from training_exporter.sources.console.trainer_dicts import TrainerDicts
from training_exporter.sources.observations import Checkpoint, Hparams, OutputFolder
from training_exporter.vocabulary import State

_MAX_FOLDERS = 32
_RECENT_LINES = 16


class Transcript:
    def __init__(self) -> None:
        self.journal = Journal()
        self._heading = Heading()
        self.bars = Bars(self.journal, self._heading, self.relaunch)
        self.recent_reports: deque[bytes] = deque(maxlen=_RECENT_LINES)
        self._dicts = TrainerDicts(self.journal, self.bars)
        self._reports = Reports(self.journal, self._heading, self.bars, self.relaunch)
        self._failures = FailureFinder()
        self._folders: set[str] = set()
        self._is_server = False
        # A banner after a clean finish may only begin a test. Steps or a crash make it a launch.
        self._may_relaunch = False

    def read(self, line: bytes, shape: Shape) -> None:
        layout = shape.layout
        while layout and layout.rest:  # Text that was printed while a bar stood on the line.
            self._read_bar(layout, line)
            line = line[layout.rest :]
            shape = classify(line.translate(ZERO_DIGITS))
            layout = shape.layout
        if shape.wipe:
            self._dicts.is_wiped = True
        elif layout and layout.form in (Form.BAR, Form.KERAS_BAR):
            self._read_bar(layout, line)
        elif layout:
            self._read_report(layout, line)
        if shape.remarkable:
            self._read_remark(readable(line)[: remarks.MAX_REMARK_CHARS])

    def read_with(self, own: Layout | None, line: bytes, shape: Shape) -> None:
        """Reads a line for which the user's patterns may have given a layout of their own."""
        if own is None:
            self.read(line, shape)
            return
        self.journal.prove_training()
        # A pattern that names the step replaces our reading. Others add to it.
        if own.step:
            self._read_report(own, line)
            self.read(line, Shape(remarkable=shape.remarkable))
            return
        self.read(line, shape)
        if own.total:
            self.journal.plan(integer(line, own.total))
        if shape.layout is None and own.leads:
            self._read_report(own, line)
        else:
            self.journal.record(own.tags, own.values(line), self.journal.step or 0, nan)

    def _read_report(self, layout: Layout, line: bytes) -> None:
        time = parse_time(line[layout.time]) if layout.time else nan
        if layout.form is Form.TRAINER_DICT:
            self.journal.prove_training(layout.framework)
            self._dicts.read(layout, line, time)
            return
        self.recent_reports.append(line)
        self.release()
        if self._may_relaunch and layout.leads:
            self.relaunch(time)
        self._reports.read(layout, line, time)

    def release(self) -> None:
        """Says the values that were waiting for the next redraw."""
        self._dicts.release()
        self.bars.postfix.commit()

    def relaunch(self, time: float = nan) -> None:
        self.release()
        self.journal.launch(time)
        self._may_relaunch = False
        for part in (self._heading, self.bars, self.bars.postfix, self._dicts, self._reports):
            part.reset()

    def _read_bar(self, layout: Layout, line: bytes) -> None:
        dicts, bars = self._dicts, self.bars
        if self._may_relaunch and layout.purpose is Purpose.TRAINING:
            self.relaunch()
        if dicts.waiting and not dicts.is_wiped:
            dicts.release()
        after_other_bar = bars.side is not None
        step = bars.read(layout, line)
        if step is not None and dicts.is_wiped:
            dicts.note_redraw(step, after_other_bar)

    def _read_remark(self, line: str) -> None:
        self.release()
        journal, text = self.journal, split_launcher(line)[1]
        time = time_in(text)
        self._is_server = self._is_server or bool(remarks.SERVER.search(text))
        if remarks.TRAINING_FRAME.search(text):
            journal.prove_training()
        if finding := self._failures.read(line):
            if finding.failure.proves_training and not self._is_server:
                journal.prove_training()
            if self._may_relaunch and finding.failure.weight > Weight.SIGNAL:
                self.relaunch()
            if journal.verdict.fail(finding):
                journal.say_verdict()
            return
        self._read_framework(text, time)
        if not text.startswith("  ") or "=" not in text or '"' not in text:
            self._read_facts(text, time)

    def _read_framework(self, text: str, time: float) -> None:
        journal = self.journal
        is_launch, is_finish = remarks.LAUNCH.search(text), remarks.FINISHED.search(text)
        plan = remarks.PLAN.search(text) if journal.step is None else None
        for dialect in DIALECTS:
            launch = dialect.launch and dialect.launch.search(text)
            finish = dialect.finished and dialect.finished.search(text)
            if launch or finish or (dialect.banner and dialect.banner.search(text)):
                journal.prove_training(dialect.name)
            is_launch, is_finish = is_launch or launch, is_finish or finish
            plan = plan or (dialect.plan.search(text) if dialect.plan else None)
        if is_launch:
            self._read_banner(time)
        if plan:
            if self._may_relaunch:
                self.relaunch(time)
            journal.plan(int(plan[1].replace(",", "")))
        if is_finish and not self._has_epochs_left(text) and journal.verdict.finish(text, time):
            journal.say_verdict()

    def _has_epochs_left(self, text: str) -> bool:
        """Some loops say "training finished" after every epoch."""
        return "epoch" in text.lower().partition("train")[0]

    def _read_banner(self, time: float) -> None:
        ending = self.journal.verdict.ending
        if ending and ending.state is State.FINISHED:
            self._may_relaunch = True
        elif ending or self.journal.step is not None:
            self.relaunch(time)

    def _read_facts(self, text: str, time: float) -> None:
        journal = self.journal
        if remarks.is_checkpoint(text):
            step = remarks.checkpoint_step(text)
            journal.say(Checkpoint(journal.step if step is None else step, time))
        for folder in remarks.folders(text):
            if folder not in self._folders and len(self._folders) < _MAX_FOLDERS:
                self._folders.add(folder)
                journal.say(OutputFolder(folder))
        if memory := remarks.device_memory(text):
            journal.record(tuple(memory), list(memory.values()), journal.step or 0, time)
        if epochs := remarks.EPOCHS.search(text):
            if epochs[1]:
                self._dicts.epochs = int(epochs[1])
            elif journal.step is None:
                self._heading.epochs = int(epochs[2])
        if setting := remarks.SETTING.search(text):
            name = setting[1].lower().replace(" ", "_")
            journal.say(Hparams({name: float(setting[2].replace(",", ""))}))
