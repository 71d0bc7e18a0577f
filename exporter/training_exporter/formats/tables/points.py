"""Rows to points: which step a row is at, and what its values are called."""

from math import nan
from typing import NamedTuple

from training_exporter.core.vocabulary import Role
from training_exporter.formats.roles import TagKey, is_evaluation
from training_exporter.formats.tables.columns import Columns, Counter, describe, role_of
from training_exporter.formats.tables.rows import Row, cell_position, cell_value

_BATCH_SIZES = frozenset(2**power for power in range(3, 13))
_UNIX_TIMES = (1e9, 4e9)
_MAX_JOBS = 256
_TURNS_TO_END = 10


class Point(NamedTuple):
    step: int
    time: float
    values: dict[str, float]
    is_beside: bool = False  # The row is another job's than the one that is followed.


class _Jobs:
    """Jobs that follow one another are launches. Of jobs that take turns, one is followed."""

    def __init__(self) -> None:
        self._followed = self._before = ""
        self._beside: set[str] = set()
        self._turns_missed = 0

    def is_beside(self, job: str, is_same_step: bool) -> bool:
        self._turns_missed = self._turns_missed + 1 if job in self._beside else 0
        if self._turns_missed > _TURNS_TO_END * len(self._beside):  # The followed job is over.
            self._beside, self._followed, self._before = set(), job, ""
        if job and job != self._followed and job not in self._beside:
            if len(self._beside) < _MAX_JOBS:
                if is_same_step and self._followed:
                    self._beside.add(job)
                    return True
                if job == self._before:
                    self._beside.add(self._followed)
            self._before, self._followed = self._followed, job
        return job in self._beside


class PointReader:
    def __init__(self, is_of_evaluation: bool = False) -> None:
        self._is_of_evaluation = is_of_evaluation
        self.counter: Counter | None = None  # Without one, the rows are counted.
        self.position = 0.0  # The counter's latest value.
        self._step: int | None = None
        self._epoch: float | None = None
        self._earlier_steps = 0  # Where the counter starts again in each epoch.
        self._rows = 0
        self._is_fractional = False
        self._jobs = _Jobs()

    def read(self, row: Row) -> Point | None:
        columns = describe(tuple(row))
        phase = row.get(columns.phase or "")
        phase = phase.strip().lower() if columns.phase and isinstance(phase, str) else ""
        is_evaluated = bool(phase) and is_evaluation(TagKey("", phase))
        # An evaluation beside epochs may count its own batches.
        follows_training = is_evaluated and columns.epoch and self._step is not None
        self._choose_counter(row, columns)
        counter = self.counter
        cell = row.get(counter.name) if counter else None
        position = cell_position(cell)
        if position is None and str(cell or "").strip():
            return None  # Such as a line of totals.
        job = _job(row, columns) if columns.jobs else ""
        is_beside = self._jobs.is_beside(job, position == self.position)
        if not (is_beside or (follows_training and counter and not counter.counts_epochs)):
            self._advance(row, columns, position)
        if self._step is None:
            return None
        time = _time(row.get(columns.time)) if columns.time else nan
        values = _values(row, columns)
        if counter and not counter.counts_epochs:
            values.pop(counter.name, None)
        if time > 0:
            values.pop(columns.time or "", None)
        if is_evaluated:
            values = _in_phase(values, phase, columns)
        elif self._is_of_evaluation and not phase and not any(map(_names_phase, values)):
            values = _in_phase(values, "eval", columns)
        return Point(self._step, time, values, is_beside)

    def _choose_counter(self, row: Row, columns: Columns) -> None:
        for counter in columns.counters:
            if self.counter and counter.rank >= self.counter.rank:
                if counter.rank == self.counter.rank and self.counter.name not in row:
                    self.counter = counter  # A later header spells it differently.
                return
            position = cell_position(row[counter.name])
            is_a_size = counter.counts_batches and position in _BATCH_SIZES
            if position is not None and not is_a_size:
                self.counter, self.position, self._epoch = counter, position, None
                return

    def _advance(self, row: Row, columns: Columns, position: float | None) -> None:
        if self.counter is None:
            if not columns.counters and any(role_of(name) is Role.LOSS for name in row):
                index = cell_position(row.get(""))  # As pandas writes it.
                self._rows += 1
                self._step = self._rows if index is None else int(index)
            return
        if position is None:
            return
        self._rows += 1
        epoch = cell_position(row.get(columns.epoch)) if columns.epoch else None
        if epoch is not None and not self.counter.counts_epochs:
            if self._epoch is not None and epoch < self._epoch:
                self._earlier_steps = 0
            elif self._epoch is not None and epoch > self._epoch and position < self.position:
                self._earlier_steps += int(self.position) + (position == 0)
            self._epoch = epoch
        self.position = position
        self._is_fractional |= self.counter.counts_epochs and not position.is_integer()
        self._step = self._rows if self._is_fractional else self._earlier_steps + int(position)


def _names_phase(tag: str) -> bool:
    return "train" in tag.lower() or is_evaluation(TagKey("", tag))


def _in_phase(values: dict[str, float], phase: str, columns: Columns) -> dict[str, float]:
    return {
        tag if tag == columns.epoch or is_evaluation(TagKey("", tag)) else f"{phase}/{tag}": value
        for tag, value in values.items()
    }


def _job(row: Row, columns: Columns) -> str:
    cells = (str(row[name]).strip() for name in columns.jobs if row[name] is not None)
    return "/".join(filter(None, cells))[:100]


def _values(row: Row, columns: Columns) -> dict[str, float]:
    if columns.name_and_value:
        name, value = (row[column] for column in columns.name_and_value)
        row = {str(name).strip().encode(errors="replace").decode(): value}
    return {
        name: value
        for name, cell in row.items()
        if name and cell != "" and (value := cell_value(cell)) is not None
    }


def _time(cell: object) -> float:
    """Only Unix times, in seconds or milliseconds: a date in words seldom says its zone."""
    value, (earliest, latest) = cell_value(cell) or 0, _UNIX_TIMES
    return next((time for time in (value, value / 1000) if earliest < time < latest), nan)
