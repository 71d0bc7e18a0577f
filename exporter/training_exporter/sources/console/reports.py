"""Follows the lines that report values, and decides which of them count the steps."""

from collections.abc import Callable
from math import nan

from training_exporter.sources.console import keys
from training_exporter.sources.console.bars import Bars
from training_exporter.sources.console.counter import Counter, Heading
from training_exporter.sources.console.dialects.megatron import NAN_COUNT
from training_exporter.sources.console.journal import Journal
from training_exporter.sources.console.layout import Layout, Purpose, integer

# A loss printed once an epoch, beside a loss printed at each step.
_MEAN_LOSS = "mean_loss_of_epoch"
_LINES_TO_TAKE_OVER = 5
_MAX_RANKS = 4096


class Reports:
    def __init__(
        self, journal: Journal, heading: Heading, bars: Bars, relaunch: Callable[[], None]
    ) -> None:
        self._journal = journal
        self._heading = heading
        self._bars = bars
        self._relaunch = relaunch
        self.reset()

    def reset(self) -> None:
        self._counter: Counter | None = None
        self._name = ""  # What the leading lines call their step.
        self._is_firm = False  # Whether they hold a loss and are no evaluation's summary.
        self._rivals = 0
        self._step = 0
        self._stride = 0
        self._ranks: dict[bytes, tuple[int, int]] = {}
        self._side_count: int | None = None

    def read(self, layout: Layout, line: bytes, time: float) -> None:
        count = integer(line, layout.step)
        if count is None:
            self._read_without_step(layout, line, time)
        elif layout.purpose is Purpose.OTHER:
            self._read_evaluation(layout, line, count, time)
        elif self._takes_lead(layout):
            self._read_step(layout, line, count, time)
        else:
            self._attach(layout, line, self._nearby(count), time)

    def _takes_lead(self, layout: Layout) -> bool:
        is_firm = layout.leads and keys.EVAL_LOSS not in layout.tags
        if self._counter and layout.counter == self._name and (layout.leads or not self._is_firm):
            self._rivals, self._is_firm = 0, self._is_firm or is_firm
            return True
        if not layout.leads and (self._counter or self._bars.main or not _may_lead(layout)):
            return False
        self._rivals += 1
        if self._counter and (self._is_firm or not is_firm) and self._rivals < _LINES_TO_TAKE_OVER:
            return False
        self._begin(layout)
        return True

    def _begin(self, layout: Layout) -> Counter:
        self._counter = Counter(self._heading, layout.per_epoch, layout.first_epoch)
        self._name, self._rivals = layout.counter, 0
        self._is_firm = layout.leads and keys.EVAL_LOSS not in layout.tags
        return self._counter

    def _read_step(self, layout: Layout, line: bytes, count: int, time: float) -> None:
        total, epoch = integer(line, layout.total), integer(line, layout.epoch)
        if epoch == 0:
            self._heading.first_epoch = 0
        if layout.rank and self._is_straggler(line[layout.rank], epoch, count):
            return
        step = self._place(layout, count, total, epoch, integer(line, layout.epochs))
        if step is None:
            return
        assert self._counter
        step = self._agree_with_bar(step, count, total)
        self._stride, self._step = step - self._step or self._stride, step
        if layout.leads or layout.framework:
            self._journal.prove_training(layout.framework)
        if not (self._bars.main and self._bars.leads):
            self._journal.plan(self._counter.planned())
        tags, values = layout.names(line), layout.values(line)
        if keys.LOSS not in tags and NAN_COUNT in tags and values[tags.index(NAN_COUNT)]:
            tags, values = (*tags, keys.LOSS), [*values, nan]
        if epoch is not None and keys.EPOCH not in tags:
            tags, values = (*tags, keys.EPOCH), [*values, epoch]
        self._journal.record(tags, values, step, time)
        self._journal.advance(step, time)

    def _place(
        self, layout: Layout, count: int, total: int | None, epoch: int | None, epochs: int | None
    ) -> int | None:
        counter = self._counter
        assert counter
        has_ended = self._journal.verdict.ending is not None
        is_complete = not counter.total or counter.count + self._stride >= counter.total
        may_wrap = (
            layout.counter == "batch" and layout.per_epoch is None and is_complete and not has_ended
        )
        step = counter.place(count, total, epoch, epochs, may_wrap)
        if step is not None:
            return step
        is_just_behind = 0 < counter.count - count <= self._stride and epoch == counter.epoch
        if is_just_behind and not has_ended:
            return None  # Another rank's line, a moment late.
        self._relaunch()
        return self._begin(layout).place(count, total, epoch, epochs, False)

    def _is_straggler(self, rank: bytes, epoch: int | None, count: int) -> bool:
        """Whether a rank is moving forwards over steps that another has reported."""
        assert self._counter
        position, before = (epoch or 0, count), self._ranks.get(rank)
        if len(self._ranks) < _MAX_RANKS:
            self._ranks[rank] = position
        if before is None and self._journal.verdict.ending:
            return False
        is_behind = position < (self._counter.epoch or 0, self._counter.count)
        return is_behind and (before is None or position >= before)

    def _agree_with_bar(self, step: int, count: int, total: int | None) -> int:
        """A bar that counts something else than the lines do stops counting as progress."""
        bars = self._bars
        bar = bars.main
        if bar is None:
            bars.leads = False
            return step
        is_beside = abs(bar.counter.count - count) <= bar.undrawn + 2
        if is_beside and total in (None, bar.total):
            bars.leads = bar.is_proven = True
            return bar.counter.offset + count
        if total is None or total != bar.total:
            bars.leads = (
                bars.leads
                and total is None
                and step <= bar.step
                and (bar.is_proven or not bar.is_complete)
            )
        if not bars.leads and (self._journal.step or 0) > step and self._step == 0:
            self._journal.step = None
        return step

    def _read_evaluation(self, layout: Layout, line: bytes, count: int, time: float) -> None:
        total = integer(line, layout.total)
        is_own_count = (
            total is not None and total != self._journal.planned or layout.counter == "batch"
        )
        if not is_own_count:
            self._attach(layout, line, self._nearby(count), time)
        elif count == total and keys.EVAL_LOSS not in layout.tags:
            self._attach(layout, line, self._journal.step, time)
        if count != self._side_count:
            self._side_count = count
            self._journal.note_activity(time)

    def _read_without_step(self, layout: Layout, line: bytes, time: float) -> None:
        journal, epoch = self._journal, integer(line, layout.epoch)
        if epoch is not None:
            self._read_epoch(layout, epoch, integer(line, layout.epochs))
        if not layout.tags:
            return
        has_steps = self._counter is not None or self._bars.main is not None
        if has_steps or not layout.leads:
            if layout.leads and self._bars.main:
                self._bars.main.is_proven = True
                journal.prove_training(layout.framework)
            self._attach(layout, line, journal.step, time)
            return
        step = self._heading.epoch
        if step is None:
            step = (journal.step or 0) + 1  # Nothing counts, so the lines are counted.
        else:
            journal.prove_training(layout.framework)
            journal.plan(self._heading.epochs)
            journal.record((keys.EPOCH,), (step,), step, time)
        journal.record(layout.names(line), layout.values(line), step, time)
        journal.advance(step, time)

    def _read_epoch(self, layout: Layout, epoch: int, epochs: int | None) -> None:
        heading = self._heading
        is_telling = layout.leads or not layout.tags
        if not is_telling:
            return
        if heading.epoch is not None and self._journal.step is not None:
            has_ended = self._journal.verdict.ending is not None
            is_again = epoch == heading.epoch and has_ended and not layout.tags and heading.opens
            if is_again or epoch < heading.epoch - (bool(layout.tags) and heading.opens):
                self._relaunch()
        if epoch != heading.epoch:
            heading.changes += 1
            heading.epoch, heading.opens = epoch, not layout.tags
        heading.epochs = epochs or heading.epochs
        heading.first_epoch = min(heading.first_epoch, epoch)

    def _nearby(self, count: int) -> int | None:
        """The step that a line names if that is where training is, else the current step."""
        step = self._journal.step
        if step is None:
            return count if count == 0 else None
        return count if step <= count <= step + self._stride else step

    def _attach(self, layout: Layout, line: bytes, step: int | None, time: float) -> None:
        """Records the values of a line that does not move training on."""
        if step is None:
            return
        tags = layout.names(line)
        if keys.LOSS in tags and (
            self._is_firm or self._bars.shows_loss or self._bars.is_single_pass
        ):
            tags = tuple(_MEAN_LOSS if tag == keys.LOSS else tag for tag in tags)
        self._journal.record(tags, layout.values(line), step, time)


def _may_lead(layout: Layout) -> bool:
    return bool(layout.framework) or not {"learning_rate", "grad_norm", "accuracy"}.isdisjoint(
        layout.tags
    )
