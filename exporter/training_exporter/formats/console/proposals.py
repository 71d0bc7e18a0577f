"""Patterns for `reading.log_patterns` that would make one of a line's values the loss."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from training_exporter.formats.console.recognition.classify import ZERO_DIGITS
from training_exporter.formats.console.recognition.pairs import read_pairs

_MAX_CHARS = 1000
_AS_SHAPE = dict(enumerate(ZERO_DIGITS[:128]))
# What may count the steps though nothing on the line says so.
_OPENING = re.compile(
    r"(?:[\[#(]|(?P<word>gen(?:eration)?)\W{0,3}|[^\W\d]{1,20}[ #]{0,2})?"
    r"(?=0[0,]*[\]):\s回次代])",
    re.IGNORECASE,
)
_STEP_NAME = "step "
_LAST_WORD = re.compile(r"[^\W\d]{0,20}\W{0,6}$")
_LAST_WORDS = re.compile(r"(?:[^\W\d]\w{0,40}[ '/-]){0,2}[^\W\d]\w{0,40}\W{1,6}$")


class Proposal(NamedTuple):
    tag: str
    label: str  # The words before the value.
    pattern: str
    step: int
    value: float
    names_step: bool


def proposals(line: str) -> Iterator[Proposal]:
    """One for each fraction on a line that has a counter."""
    line = line[:_MAX_CHARS]
    shape = line.translate(_AS_SHAPE)
    draft = read_pairs(shape)
    names_step = bool(draft.step or draft.epoch)
    if not names_step and (opening := _OPENING.match(shape)):
        draft = read_pairs(_STEP_NAME + shape[opening.end() :])
        draft.shift(opening.end() - len(_STEP_NAME))
        names_step = bool(opening["word"])
    if not (counter := draft.step or draft.epoch):
        return
    before = _literal(_LAST_WORD.search(line, 0, counter[0]))
    step = rf"{before or '^'}(?P<step>\d[\d,]*)"
    count = int(line[slice(*counter)].replace(",", ""))
    ends = [counter[1], *(value.span[1] for value in draft.values)]
    for tag, (start, end), _, _ in draft.values:
        gap = max((at for at in ends if at <= start), default=0), start
        if "." in line[start:end] and (label := _LAST_WORDS.search(line, *gap)):
            loss = rf"(?<![A-Za-z_]){_literal(label)}(?P<loss>[-+.0-9A-Za-z]+)"
            pattern = ".*?".join((step, loss) if counter[0] < start else (loss, step))
            value = float(line[start:end].replace(",", ""))
            yield Proposal(tag, label[0], pattern, count, value, names_step)


def _literal(found: re.Match[str] | None) -> str:
    """A pattern for these words of the line, with any padding."""
    return r"\s*".join(map(re.escape, re.split(r"\s+", found[0]))) if found else ""
