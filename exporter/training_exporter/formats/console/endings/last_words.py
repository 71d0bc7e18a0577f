"""What the last bytes of a log say about a job that has stated no ending."""

import re
from functools import lru_cache

from training_exporter.core.text import mask_secrets, shorten
from training_exporter.formats.console.lines import break_redraws, plain, readable
from training_exporter.formats.console.recognition.classify import ZERO_DIGITS, classify

_LINE_BYTES = 200
_MOST_LINES = 2  # A script may add a line of its own.
_CLOSING_DRAWS = 2  # Of a bar, which a dying job may close last.
_NOISE = re.compile(r"\W*$|\s|wandb: |training-exporter: |.{0,200}(?:Warning: |\bWARN(?:ING)?\b)")


@lru_cache(maxsize=256)
def last_words(end_of_log: bytes) -> str:
    """The last lines after the last values or bar, such as those of `sys.exit("message")`."""
    if b"PRIVATE KEY" in end_of_log:  # Its lines cannot be masked one by one.
        return ""
    found: list[str] = []
    lines = filter(bytes.strip, plain(break_redraws(end_of_log)).splitlines())
    for number, line in enumerate(reversed(list(lines))):
        if layout := classify(line.translate(ZERO_DIGITS)).layout:
            line = line[layout.rest :] if layout.rest else b""
        if not _NOISE.match(text := readable(line)):
            found.insert(0, text.strip())
        may_be_closing = layout and layout.is_bar and not found and number < _CLOSING_DRAWS
        if len(found) == _MOST_LINES or (layout and not may_be_closing):
            break
    return " / ".join(shorten(mask_secrets(line), _LINE_BYTES) for line in found)


def is_within_a_bar(end_of_log: bytes) -> bool:
    """tqdm ends its line or wipes it when a loop is over, and also when its process exits."""
    line = plain(end_of_log).rpartition(b"\n")[2].rpartition(b"\r")[2]
    layout = classify(line.translate(ZERO_DIGITS)).layout
    return bool(layout and layout.is_bar and b"%|" in line)
