"""A file that is named like a log and is a table, such as DeiT's `log.txt`."""

import re
from collections.abc import Callable

from training_exporter.config.reading import ReadingSettings
from training_exporter.core.encoding import decode
from training_exporter.core.observations import Observation
from training_exporter.core.vocabulary import Role
from training_exporter.formats.console_copy import ConsoleCopy
from training_exporter.formats.format import Parser
from training_exporter.formats.tables.columns import describe, role_of
from training_exporter.formats.tables.rows import header_in, json_row
from training_exporter.formats.tables.table import TableParser

_MAX_FIRST_LINE_BYTES = 2**19
_FIRST_LINE = re.compile(r"\s*(\S[^\r\n]*)[\r\n]")


class _TableWithErrors:
    """It may be a job's standard output all the same, and end in a traceback."""

    def __init__(self, settings: ReadingSettings) -> None:
        self._table = TableParser(settings)
        self._rest = ConsoleCopy(settings)

    def feed(self, data: bytes) -> list[Observation]:
        table = self._table
        for line in table.lines.feed(data, keep_indent=True):
            if table.read_line(line.strip(" ")):
                self._rest.note_step()
            elif ending := self._rest.read(f"{line}\n"):
                table.output.emit(ending)
        return table.output.take()

    def settle(self) -> list[Observation]:
        ending = self._rest.settle()
        return [*self._table.settle(), *filter(None, [ending])]


class TableOrLogParser:
    """The first line decides."""

    def __init__(self, settings: ReadingSettings, log: Callable[[], Parser]) -> None:
        self._settings = settings
        self._log = log
        self._head = b""
        self._parser = log() if settings.log_patterns else None

    def feed(self, data: bytes) -> list[Observation]:
        if self._parser:
            return self._parser.feed(data)
        self._head += data
        first = _FIRST_LINE.match(decode(self._head[:_MAX_FIRST_LINE_BYTES]))
        if first is None and len(self._head) < _MAX_FIRST_LINE_BYTES:
            return []
        return self._begin(first[1] if first else "")

    def settle(self) -> list[Observation]:
        said = self._begin(decode(self._head).strip()) if self._head.strip() else []
        return said + (self._parser.settle() if self._parser else [])

    def _begin(self, line: str) -> list[Observation]:
        self._parser = _TableWithErrors(self._settings) if _begins_table(line) else self._log()
        head, self._head = self._head, b""
        return self._parser.feed(head)


def _begins_table(line: str) -> bool:
    if line.startswith("{"):  # Python's own dicts are usually Hugging Face's, within a log.
        names = () if line.startswith("{'") else tuple(json_row(line) or ())
    else:
        header = header_in(line)
        names = header.names if header and header.separator in ",;\t" else ()
        if re.search(r"[:=\s]\d(?![a-z]+_)", line):  # A value: this is a line of pairs.
            return False
    roles = [role_of(name) for name in names if " " not in name or "\t" in line]
    is_uncounted = not line.startswith("{") and sum(map(bool, roles)) > 1
    return bool(describe(names).counters or is_uncounted) and Role.LOSS in map(role_of, names)
