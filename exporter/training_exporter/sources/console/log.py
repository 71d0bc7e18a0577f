"""The console log format."""

import re

from training_exporter.config.reading import ReadingSettings
from training_exporter.sources.console.lines import LineCutter
from training_exporter.sources.console.shapes import ZERO_DIGITS, classify
from training_exporter.sources.console.transcript import Transcript
from training_exporter.sources.observations import Observation, Skipped
from training_exporter.sources.parser import Format

_NAME = re.compile(
    r"\.(?:log|out|err|stdout|stderr|[oe]\d{3,})$|^(?:log|stdout|stderr)$"
    r"|(?:^log|[._-]logs?(?:[._-].*)?|^(?:std(?:out|err)|nohup|console|output|train(?:ing)?_?log).*)\.txt$|^log.*\.txt$"
)
_ROTATED = re.compile(r"\.(?:log|out|err)[._-]\d[^/]*$|\.\d{1,2}\.(?:log|out|err)$")


def is_log_name(name: str) -> bool:
    lowered = name.lower()
    return bool(_NAME.search(lowered)) and not _ROTATED.search(lowered) and lowered != "a.out"


class ConsoleParser:
    def __init__(self, settings: ReadingSettings) -> None:
        self._settings = settings
        self._cutter = LineCutter(settings.max_line_bytes)
        self._transcript = Transcript()
        self._settled = b""  # The unfinished line, as it was when `settle` read it.

    def feed(self, data: bytes) -> list[Observation]:
        had_cut = self._cutter.has_cut
        block = self._cutter.feed(data)
        if block and self._settled:
            if block.startswith(self._settled + b"\n"):
                block = block[len(self._settled) :]
            self._settled = b""
        for line in block.split(b"\n"):
            if line:
                self._read(line)
        if self._cutter.has_cut and not had_cut:
            message = (
                f"lines over {self._settings.max_line_bytes:,} bytes are cut; "
                "raise reading.max_line_bytes if their ends matter"
            )
            self._transcript.journal.say(Skipped("line_too_long", message))
        return self._transcript.journal.take()

    def settle(self) -> list[Observation]:
        line = self._cutter.unfinished()
        if line and line != self._settled:
            self._settled = line
            self._read(line)
        self._transcript.release()
        return self._transcript.journal.take()

    def _read(self, line: bytes) -> None:
        self._transcript.read(line, classify(line.translate(ZERO_DIGITS)))


FORMAT = Format(
    name="console",
    matches=is_log_name,
    sniffs=lambda head: True,
    parser=lambda name, settings: ConsoleParser(settings),
)
