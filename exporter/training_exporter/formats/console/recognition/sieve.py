"""Dismisses lines that no pattern can match, thousands at a time.

NumPy finds the lines that hold a pattern's cues, and the regex engine inside pydantic-core, which
is far faster than Python's, tries the pattern on those. That engine knows no lookaround, so each
pattern is first loosened: whatever it matched, it still matches.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, count

import numpy as np
from numpy.typing import NDArray
from pydantic_core import SchemaValidator, core_schema

from training_exporter.formats.console.recognition.matching import LAUNCHER, CuedRegex

_TOKEN = re.compile(
    r"\\.|\[\^?(?:\\.|[^\]])+\]|\(\?<?[=!]|\(\?P<\w+>|\(\?:|\{\d*,\d*\}|.", re.DOTALL
)
_LOOKAROUND = ("(?=", "(?!", "(?<=", "(?<!")
# Unicode's own classes, like long counted repeats, would make the automaton huge.
_CLASSES = {
    r"\w": r"[0-9A-Za-z_\x{80}-\x{10FFFF}]",
    r"\W": "[^0-9A-Za-z_]",
    r"\s": r"[\t-\r\x1c- \x{80}-\x{10FFFF}]",
    r"\S": "[^ ]",
    r"\d": "[0-9]",
    r"\b": "",
}
# What a negated class leaves out must not grow.
_NEGATED_CLASSES = _CLASSES | {r"\w": "0-9A-Za-z_", r"\W": " ", r"\s": " "}
_MAX_COUNTED = 24
_HEAD = 8
_HASH_BITS = 16
_AFTER_LAUNCHER = r"(?:^|[\]:)|0z]|[apm][mt]|utc) ?"  # However a prefix ends.


class Sieve:
    def __init__(self, cued: Sequence[CuedRegex], others: Sequence[re.Pattern[str]]) -> None:
        """`others` heed letter case. Any `^` may also stand after a launcher's prefix."""
        self._cues = _Cues(cued)
        self._sources = [each.source for each in cued]
        exact_start = f"(?i:^{_loosen(LAUNCHER.pattern, '^')})"
        self._others = _any_of([_loosen(each.pattern, exact_start) for each in others])

    def passes(self, lines: Sequence[bytes]) -> list[int]:
        """The indexes of the lines that may match."""
        passed = set(compress(count(), self._others.validate_python(lines)))
        text = b"\n".join(lines).lower()
        if not _is_utf8(text):  # Such lines can only be judged once their encoding is known.
            passed.update(at for at, line in enumerate(lines) if not _is_utf8(line))
        for pattern, indexes in self._cues.find(text):
            candidates = [lines[at].lower() for at in indexes]
            matched = _compiled(self._sources[pattern]).validate_python(candidates)
            passed.update(compress(indexes, matched))
        return sorted(passed)


class _Cues:
    """Looks for all cues at once: for their first three bytes, and then for their first eight."""

    def __init__(self, cued: Sequence[CuedRegex]) -> None:
        heads = {(cue.encode()[:_HEAD], at) for at, each in enumerate(cued) for cue in each.cues}
        self._begins = np.zeros(2**_HASH_BITS, dtype=bool)
        self._by_length: dict[int, dict[int, list[int]]] = {}
        for head, pattern in heads:
            number = int.from_bytes(head, "little")
            thirds = range(256 if len(head) < 3 else 1)
            threes = [third << 16 | number & 0xFFFFFF for third in thirds]
            self._begins[_hash(np.array(threes, dtype=np.uint32))] = True
            self._by_length.setdefault(len(head), {}).setdefault(number, []).append(pattern)
        self._heads = {
            length: np.array(sorted(numbers), dtype=np.uint64)
            for length, numbers in self._by_length.items()
        }
        self._is_head = np.zeros(2**_HASH_BITS, dtype=bool)
        for numbers in self._heads.values():
            self._is_head[_hash_long(numbers)] = True

    def find(self, text: bytes) -> Iterator[tuple[int, list[int]]]:
        """Each pattern that has a cue in the text, and the lines that hold one."""
        padded = text + bytes(_HEAD)
        fours, eights = (np.ndarray(len(text), kind, padded, 0, (1,)) for kind in ("<u4", "<u8"))
        starts = np.flatnonzero(self._begins.take(_hash(fours)))
        ends = np.flatnonzero(np.frombuffer(text, dtype=np.uint8) == ord("\n"))
        following, lines_of = eights[starts], defaultdict[int, set[int]](set)
        for length, heads in self._heads.items():
            numbers = following & np.uint64(256**length - 1)
            likely = np.flatnonzero(self._is_head.take(_hash_long(numbers)))
            numbers, lines = numbers[likely], np.searchsorted(ends, starts[likely])
            for head in np.intersect1d(numbers, heads):
                for pattern in self._by_length[length][int(head)]:
                    lines_of[pattern].update(lines[numbers == head].tolist())
        return ((pattern, list(lines)) for pattern, lines in lines_of.items())


def _hash(fours: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Of the first three bytes: the factor's lowest byte is 0, which drops the fourth."""
    hashed: NDArray[np.uint32] = fours * np.uint32(0x9E377900)
    hashed >>= np.uint32(32 - _HASH_BITS)
    return hashed


def _hash_long(numbers: NDArray[np.uint64]) -> NDArray[np.int64]:
    return ((numbers * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _HASH_BITS)).astype(
        np.int64
    )


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


@cache
def _compiled(source: str) -> SchemaValidator:
    return _any_of([_loosen(_lowered(source), _AFTER_LAUNCHER)])


def _any_of(patterns: list[str]) -> SchemaValidator:
    """Blanks the strings of a list that match none of the patterns."""
    line = core_schema.str_schema(pattern="|".join(patterns), regex_engine="rust-regex")
    or_blank = core_schema.with_default_schema(line, default="", on_error="default")
    return SchemaValidator(core_schema.list_schema(or_blank))


def _lowered(source: str) -> str:
    return re.sub(r"(\\.|\(\?P)|.", lambda piece: piece[1] or piece[0].lower(), source)


def _loosen(source: str, start: str) -> str:
    kept, skipping = [], 0
    for token in _TOKEN.findall(source):
        if skipping or token in _LOOKAROUND:
            skipping += token.startswith("(") - (token == ")")
        elif token.startswith("("):
            kept.append("(?:")
        elif token.startswith("["):
            kept.append(_loosen_class(token))
        elif token.startswith("{") and "," in token:
            least, most = token[1:-1].split(",")
            kept.append(token if most and int(most) <= _MAX_COUNTED else f"{{{least},}}")
        else:
            kept.append(start if token == "^" else _CLASSES.get(token, token))
    return f"(?:{''.join(kept)})"


def _loosen_class(token: str) -> str:
    is_negated = token.startswith("[^")
    classes = _NEGATED_CLASSES if is_negated else _CLASSES
    items = re.findall(r"\\.|.", token[1 + is_negated : -1], re.DOTALL)
    inner = "".join(r"\[" if item == "[" else classes.get(item, item) for item in items)
    return f"[{'^' * is_negated}{inner}]"
