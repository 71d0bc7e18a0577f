"""What the trainers' files share: they are read line by line or whole, and hold loose numbers."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from math import inf

from training_exporter.config.reading import ReadingSettings
from training_exporter.core.encoding import LineCutter, decode
from training_exporter.core.observations import Observation, Skipped
from training_exporter.formats.console.lines import readable
from training_exporter.formats.scalar_buffer import ScalarBuffer

_HALF_A_TOKEN = re.compile(r"[\w.+\-\\\ufffd]{0,32}")


class Lines:
    """The lines of a growing file that are not blank. An overlong one is reported and dropped."""

    def __init__(self, settings: ReadingSettings, limit: str, output: ScalarBuffer) -> None:
        """`limit` names the setting that bounds a line."""
        self._limit = limit
        self._max_bytes = max_bytes = getattr(settings, limit)
        self._output = output
        self._cutter = LineCutter(max_bytes + 1)  # The extra byte shows that a line was too long.
        self._is_dropping = False

    def feed(self, data: bytes, keep_indent: bool = False) -> Iterator[str]:
        for line in self._cutter.feed(data).splitlines():
            # Zeros are what a crash leaves in place of bytes that never reached the disk.
            text = self._text(line).rpartition("\0")[2].strip("\ufeff")
            self._is_dropping = False
            if stripped := text.strip(" "):
                yield text if keep_indent else stripped

    def unfinished(self) -> str:
        return self._text(self._cutter.unfinished)

    def forget_unfinished(self, with_rest: bool) -> None:
        """`with_rest` also drops whatever is still to come of that line."""
        self._cutter.unfinished, self._is_dropping = b"", with_rest

    def _text(self, line: bytes) -> str:
        if len(line) > self._max_bytes:
            message = f"skipping lines longer than reading.{self._limit} ({self._max_bytes:,})"
            self._output.skip_once("line_too_long", message)
            return ""
        return "" if self._is_dropping else line_text(line)


def line_text(line: bytes) -> str:
    """On a Chinese Windows, Python writes GBK."""
    text = line.decode("utf-8-sig", errors="replace")
    return readable(line) if "\ufffd" in text else text


class DocumentParser(ABC):
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._content: bytearray | None = bytearray()  # None once there is no more to say.
        self._grown = False

    def feed(self, data: bytes) -> list[Observation]:
        if self._content is None or not data:
            return []
        if len(self._content) + len(data) > self._max_bytes:
            self._finish()
            return [Skipped("file_too_large", f"not read: larger than {self._max_bytes:,} bytes")]
        self._content += data
        self._grown = True
        return []

    def settle(self) -> list[Observation]:
        if self._content is None or not self._grown:
            return []
        self._grown = False
        return self._read(decode(bytes(self._content)))

    @abstractmethod
    def _read(self, text: str) -> list[Observation]:
        """Takes all of the text so far."""

    def _finish(self) -> None:
        self._content = None


class JsonParser(DocumentParser):
    """Hands a whole JSON object, with its keys in lower case, to `interpret`."""

    def __init__(
        self, max_bytes: int, interpret: Callable[[Mapping[str, object]], list[Observation]]
    ) -> None:
        super().__init__(max_bytes)
        self._interpret = interpret

    def _read(self, text: str) -> list[Observation]:
        text = text.rstrip("\0\x1a \t\r\n")
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError) and _is_cut_short(error):
                return []
            self._finish()
            return [Skipped("malformed_file", f"not read: invalid JSON ({error})")]
        self._finish()
        return self._interpret(lower_keys(document))


def _is_cut_short(error: json.JSONDecodeError) -> bool:
    if error.msg.startswith("Unterminated"):
        return True
    return bool(_HALF_A_TOKEN.fullmatch(error.doc, error.pos))


def number(value: object) -> float | None:
    """Some writers quote their numbers."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        return float(value)
    except ValueError:
        return None
    except OverflowError:
        return inf if isinstance(value, int) and value > 0 else -inf


def count(value: object) -> int | None:
    """A step, or a number of steps."""
    found = number(value)
    return int(found) if found is not None and 0 <= found < 2**63 and found.is_integer() else None


def numeric_fields(entry: Mapping[str, object]) -> Iterator[tuple[str, float]]:
    for key, value in entry.items():
        found = number(value)
        if found is not None:
            # JSON can spell half a surrogate pair, which no output could encode.
            yield key if key.isascii() else key.encode(errors="replace").decode(), found


def lower_keys(entry: object) -> dict[str, object]:
    """Empty for anything but an object."""
    return {key.lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}
