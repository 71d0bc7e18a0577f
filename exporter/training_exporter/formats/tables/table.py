"""The parser of tables, and the two formats that share it."""

import re

from training_exporter.config.reading import ReadingSettings
from training_exporter.core.observations import Framework, Observation, Plan
from training_exporter.core.vocabulary import Role
from training_exporter.files.listing import Glance
from training_exporter.formats.format import Format, Traits
from training_exporter.formats.scalar_buffer import ScalarBuffer
from training_exporter.formats.tables.columns import describe, role_of
from training_exporter.formats.tables.points import PointReader
from training_exporter.formats.tables.rows import (
    Row,
    RowReader,
    TooManyCells,
    cell_position,
    json_row,
)
from training_exporter.formats.tables.screening import (
    MAX_TITLE_LINES,
    has_step_column,
    may_be_table,
    screen,
    whole_lines,
)
from training_exporter.formats.trainer.parsing import Lines, count

_LIGHTNING_NAME = "metrics.csv"


class TableParser:
    def __init__(self, settings: ReadingSettings, framework: str = "", name: str = "") -> None:
        self.output = ScalarBuffer()
        self.lines = Lines(settings, "max_record_bytes", self.output)
        self._rows = RowReader()
        stem = name.rpartition(".")[0]
        self._points = PointReader(role_of(stem) is Role.EVAL_LOSS and "train" not in stem.lower())
        self._framework: Framework | None = Framework(framework)
        self._plan: int | None = None

    def feed(self, data: bytes) -> list[Observation]:
        for line in self.lines.feed(data):
            if not self.read_line(line) and line[0] == "{":
                self.output.skip_once("malformed_line", "skipping lines that are not JSON")
        return self.output.take()

    def settle(self) -> list[Observation]:
        line = self.lines.unfinished().strip(" ")
        if line and self._looks_whole(line):
            self.lines.forget_unfinished(with_rest=line[0] != "{")
            self.read_line(line)
        return self.output.take()

    def read_line(self, line: str) -> bool:
        """Whether it was a row."""
        try:
            row = self._rows.read(line)
        except TooManyCells:
            message = f"skipping rows with more cells than the header, the first being {line[:80]}"
            self.output.skip_once("malformed_line", message)
            return False
        if row is None or (point := self._points.read(row)) is None:
            return row is not None
        if self._framework:
            self.output.emit(self._framework)
            self._framework = None
        if point.is_beside:
            self.output.skip_once("several_jobs", "following one of the jobs that share this table")
        else:
            self._read_plan(row)
            self.output.add_values(point.values, point.step, point.time)
        return True

    def _read_plan(self, row: Row) -> None:
        counter = self._points.counter
        if counter and isinstance(cell := row.get(counter.name), str) and "/" in cell:
            is_whole_run = counter.counts_epochs or not describe(tuple(row)).epoch
            total = count(cell.partition("/")[2])
            if total and total != self._plan and is_whole_run:
                self._plan = total
                self.output.emit(Plan(total))

    def _looks_whole(self, line: str) -> bool:
        """A last row without a line end may be one that a buffer has cut in two."""
        header, counter = self._rows.header, self._points.counter
        if line[0] == "{":
            return json_row(line) is not None
        if header is None or len(cells := header.cells(line)) != len(header.names):
            return False
        if counter and counter.name == header.names[-1]:
            return (cell_position(cells[-1]) or -1) >= self._points.position
        return not _is_cut_short(cells[-1].strip(), self._rows.last_cell.strip())


def _is_cut_short(cell: str, above: str) -> bool:
    """Reading 5.2 out of half of 5.2e-05, or 0 out of 0.25, would be worse than waiting."""
    if "e-" in above.lower() and not re.search(r"e-\d\d|^0[.,]0*[1-9]", cell, re.IGNORECASE):
        return True
    return len(cell) < len(above) and bool(re.fullmatch(r"-?(?:0|\d+[.,]|0[.,]0+)", cell))


def _is_lightnings(name: str, head: bytes, is_all: bool) -> Glance:
    lines = whole_lines(head, is_all)
    if has_step_column(lines):
        return Glance.WANTED
    return Glance.UNWANTED if lines else Glance.TOO_EARLY


def _has_steps(head: bytes) -> bool:
    lines = whole_lines(head, is_all=True)[: MAX_TITLE_LINES + 2]
    parser = TableParser(ReadingSettings())
    return has_step_column(lines) and any(map(parser.read_line, lines))


# Lightning makes a folder for each launch, so its table is known to be that folder's.
LIGHTNING_FORMAT = Format(
    "lightning_csv",
    lambda name: name.lower() == _LIGHTNING_NAME,
    _has_steps,
    lambda name, settings: TableParser(settings, "lightning" * (name.lower() == _LIGHTNING_NAME)),
    screens=_is_lightnings,
)
FORMAT = Format(
    "table",
    may_be_table,
    lambda head: False,
    lambda name, settings: TableParser(settings, name=name),
    traits=Traits(joins=True),
    screens=screen,
)
