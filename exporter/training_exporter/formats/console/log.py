"""The console log format: which files are logs, and the parser that drives the stages."""

import re

from training_exporter.config.reading import ReadingSettings
from training_exporter.core.encoding import LineCutter
from training_exporter.core.observations import Observation
from training_exporter.formats.console.bulk.blocks import read_block
from training_exporter.formats.console.interpreter import Interpreter
from training_exporter.formats.console.lines import break_redraws, plain
from training_exporter.formats.console.recognition.classify import ZERO_DIGITS
from training_exporter.formats.console.recognition.glued import split_records
from training_exporter.formats.format import Format, Traits

_BLOCK_BYTES = 2**19  # Small enough to stay in the processor's cache.
_NAME = re.compile(
    r"\.(?:log|out|err|stdout|stderr|[oe]\d{3,})$|^(?:log|stdout|stderr)$"
    r"|(?:^(?:log|stdout|stderr|nohup|console).*|[._-](?:logs?|stdout|stderr)(?:[._-].*)?)\.txt$"
)
# Most rotated copies (train.log.1) fail the test above; loguru's keep their extension.
_NOT_A_LOG = re.compile(r"\.\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_\d{6}\.\w+$|^a\.out$")
# The widths of whole numbers, and the padding around them, change from line to line.
_WIDTH = re.compile(rb"(?<![.0eE+-])[ -]*0+")
_PLAINLY_CUT = re.compile(rb"%\||(?<![.0])0\.$|0e[-+]?$")  # Half a bar, or half a number.
_PRECISE_ENOUGH = re.compile(rb"\.0{6,}$")


def _is_log_name(name: str) -> bool:
    lowered = name.lower()
    return bool(_NAME.search(lowered)) and not _NOT_A_LOG.search(lowered)


class ConsoleParser:
    def __init__(self, settings: ReadingSettings, name: str = "") -> None:
        self._max_line_bytes = settings.max_line_bytes
        self._cutter = LineCutter(settings.max_line_bytes, break_redraws)
        self._interpreter = Interpreter()
        self._interpreter.metric_lines.expects_training = "train" in name.lower()
        self._emitter = self._interpreter.emitter
        self._settled = b""  # The unfinished line, as it was when `settle` read it.
        self._patterns = None
        if settings.log_patterns:
            from training_exporter.formats.console import user_patterns  # Loads `regex`.

            self._patterns = user_patterns.UserPatterns(settings.log_patterns, self._emitter)

    def feed(self, data: bytes) -> list[Observation]:
        has_lines = b"\n" in data[-self._max_line_bytes :] or b"\r" in data
        size = _BLOCK_BYTES if has_lines else max(1, self._max_line_bytes // 2)
        for start in range(0, len(data), size):
            block = plain(self._cutter.feed(data[start : start + size]) + self._whole_records())
            if block and self._settled:
                block, self._settled = block.removeprefix(self._settled + b"\n"), b""
            self._read(block)
        if self._cutter.has_shortened:
            message = (
                f"lines over {self._max_line_bytes:,} bytes are cut; "
                "raise reading.max_line_bytes if their ends matter"
            )
            self._emitter.output.skip_once("line_too_long", message)
        return self._emitter.take()

    def settle(self) -> list[Observation]:
        line = plain(self._cutter.unfinished)
        if line and line != self._settled and not _is_cut_short(line, self._interpreter):
            self._settled = line
            self._read(line + b"\n")
        self._interpreter.settle()
        return self._emitter.take()

    def _whole_records(self) -> bytes:
        """Takes them off a line that may never end."""
        *records, last = split_records(line := self._cutter.unfinished)
        if not records or not self._interpreter.classify(plain(line)).is_glued:
            return b""
        self._cutter.unfinished = last
        return b"\n".join([*records, b""])

    def _read(self, block: bytes) -> None:
        self._interpreter.recent_output.add(block)
        if self._patterns is None:
            read_block(self._interpreter, block)
            return
        for line in filter(None, block.split(b"\n")):
            kind = self._interpreter.classify(line)
            self._interpreter.read_with(self._patterns.match(line), line, kind)


def _is_cut_short(line: bytes, interpreter: Interpreter) -> bool:
    """Whether earlier lines of values went on from where this one stops.

    Reading `lr 5.2` out of half of `lr 5.2e-05` would be worse than waiting.
    """
    kind, earlier = interpreter.classify(line), interpreter.recent_metric_lines
    if kind.may_be_header:
        return True
    if not kind.layout or kind.has_message or kind.layout.is_bar:
        return False
    outline = _outline(line)
    if not kind.layout.tags or _PLAINLY_CUT.search(outline):
        return True
    outlines = [_outline(each) for each in earlier]
    if outline in outlines or (kind.layout.shows_training and outline.endswith(b"||")):
        return False
    rests = [each[len(outline) :] for each in outlines if each.startswith(outline)]
    if _PRECISE_ENOUGH.search(outline):  # Python prints floats to varying lengths.
        return any(rest.strip(b"0") for rest in rests)
    return bool(rests)


def _outline(line: bytes) -> bytes:
    return _WIDTH.sub(b"0", line.translate(ZERO_DIGITS).strip())


FORMAT = Format(
    name="console",
    matches=_is_log_name,
    sniffs=lambda head: True,
    parser=lambda name, settings: ConsoleParser(settings, name),
    traits=Traits(free_text=True, shared=True),
)
