"""Where the numbers of a line are and what they mean.

A log repeats a few sentences with other numbers in them. So a line is studied once per *shape*
(the line with every digit turned into 0), and the resulting layout reads all lines of that shape.
"""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, lru_cache
from operator import itemgetter, mul
from typing import NamedTuple

Span = tuple[int, int]

_MAX_TABLE_WIDTH = 32  # One endless number must not make every row of a table as wide.


class Value(NamedTuple):
    tag: str
    span: Span
    scale: float = 1.0  # To base units.
    key_digits: tuple[int, ...] = ()  # Where the digits of a tag such as acc5 are.


class Position(NamedTuple):
    """The counters of a line, as printed."""

    count: int  # type: ignore[assignment]
    total: int | None
    epoch: int | None
    epochs: int | None


class Form(Enum):
    METRIC_LINE = auto()  # A line of values, often with a step.
    TRAINER_DICT = auto()  # Hugging Face's line, which has no step.
    BAR = auto()
    KERAS_BAR = auto()


class Purpose(Enum):
    UNKNOWN = auto()
    TRAINING = auto()
    OTHER = auto()  # Evaluation, loading, saving.


class Nesting(Enum):
    """What the name of a line's epoch says about the loops around it."""

    PLAIN = auto()
    ROUND = auto()
    INNER = auto()  # A local epoch, which starts again in each round.


@dataclass(slots=True)
class Draft:
    """A layout in the making. Spans count characters."""

    form: Form = Form.METRIC_LINE
    purpose: Purpose = Purpose.UNKNOWN
    framework: str = ""
    values: list[Value] = field(default_factory=list)
    flags: dict[str, float] = field(default_factory=dict)  # Values spelt as words.
    step: Span | None = None
    total: Span | None = None
    epoch: Span | None = None
    epochs: Span | None = None
    time: Span | None = None
    rank: Span | None = None
    counter: str = ""  # What the line calls its step.
    per_epoch: bool | None = None  # Whether the step restarts each epoch, if the dialect knows.
    first_epoch: int = 1
    nesting: Nesting = Nesting.PLAIN
    step_scale: int = 1  # Of a step that is rounded to thousands or millions.
    shows_training: bool = False  # By a loss or reward, or because its dialect vouches for it.
    may_be_solver: bool = False  # It shows that only by a word such as "error".
    is_bare_counter: bool = False  # Little but a step. Its values may follow on other lines.
    may_hide_nan: bool = False  # Megatron leaves a loss that is NaN out of its line.
    has_decimal_comma: bool = False
    loss_key: str = ""  # The words before the loss, which tell a batch's from an epoch's mean.
    supersedes: bool = False  # Its values replace those that the step already has.
    amount: Span | None = None  # Of a bar that counts no whole things, such as 1.5G.
    rate: Span | None = None
    rate_is_duration: bool = False
    rate_scale: float = 1.0
    nested: bool = False
    rest: int = 0  # Where other text follows a bar on the same line.

    def drop(self, *tags: str) -> None:
        self.values = [value for value in self.values if value.tag not in tags]

    def rename(self, old: str, new: str) -> None:
        self.values = [v._replace(tag=new) if v.tag == old else v for v in self.values]

    def shift(self, by: int) -> None:
        """It was read from a line without its first characters."""

        def moved(span: Span) -> Span:
            return span[0] + by, span[1] + by

        for name in ("step", "total", "epoch", "epochs", "time", "rank", "amount", "rate"):
            if span := getattr(self, name):
                setattr(self, name, moved(span))
        self.values = [
            Value(tag, moved(span), scale, tuple(at + by for at in digits))
            for tag, span, scale, digits in self.values
        ]
        self.rest += by if self.rest else 0

    def has(self, tag: str) -> bool:
        return any(value.tag == tag for value in self.values)


class LineLayout:
    """A finished draft, whose slices count bytes."""

    def __init__(self, draft: Draft, text: str, encoding: str) -> None:
        offset = _byte_offsets(text, encoding)

        def place(span: Span | None) -> slice | None:
            return slice(offset(span[0]), offset(span[1])) if span else None

        self.form, self.purpose, self.framework = draft.form, draft.purpose, draft.framework
        self.is_bar = draft.form in (Form.BAR, Form.KERAS_BAR)
        self.counter, self.supersedes = draft.counter, draft.supersedes
        self.shows_training, self.is_bare_counter = draft.shows_training, draft.is_bare_counter
        self.may_hide_nan, self.loss_key = draft.may_hide_nan, draft.loss_key
        self._comma = b"." if draft.has_decimal_comma else b""
        self.per_epoch, self.first_epoch = draft.per_epoch, draft.first_epoch
        self.step_scale, self.may_be_solver = draft.step_scale, draft.may_be_solver
        self.nesting, self.is_within_step = draft.nesting, False
        self.step, self.total = place(draft.step), place(draft.total)
        self.epoch, self.epochs = place(draft.epoch), place(draft.epochs)
        self.time, self.rank = place(draft.time), place(draft.rank)
        self.rate, self.rate_scale = place(draft.rate), draft.rate_scale
        self.rate_is_duration, self.amount = draft.rate_is_duration, place(draft.amount)
        self.nested, self.rest = draft.nested, offset(draft.rest)

        values = draft.values
        self.tags = (*(value.tag for value in values), *draft.flags)
        self.flags = tuple(draft.flags.values())
        self.slices = tuple(slice(offset(v.span[0]), offset(v.span[1])) for v in values)
        self.scales = tuple(value.scale for value in values)
        self.key_digits = tuple(offset(at) for value in values for at in value.key_digits)
        # Two spare items, so that the getter returns a tuple however few values there are.
        self._pick = itemgetter(*self.slices, 0, 0)
        has_commas = any("," in text[slice(*value.span)] for value in values)
        has_odd_step = draft.step is not None and not text[slice(*draft.step)].isdigit()
        is_wide = any(end - start > _MAX_TABLE_WIDTH for _, (start, end), _, _ in values)
        self.is_tabular = not (self.flags or self.may_hide_nan or has_commas or is_wide)
        self.is_tabular &= draft.step_scale == 1 and not has_odd_step
        self._plain = self.is_tabular and all(scale == 1 for scale in self.scales)

    @cached_property
    def family(self) -> Hashable:
        """What lines of different shapes must share to be read as one table."""
        parts = (self.step, self.total, self.epoch, self.epochs, self.time, self.rank, self.rate)
        kind = (self.form, self.purpose, self.framework, self.counter, self.nested, self.per_epoch)
        return kind, self.tags, self.scales, tuple(part is None for part in parts)

    @cached_property
    def within_step(self) -> "LineLayout":
        """The same line, if all its counters are those of a loop within one step."""
        inner = copy.copy(self)
        inner.step = inner.total = inner.epoch = inner.epochs = None
        inner.counter, inner.is_bare_counter, inner.is_within_step = "", False, True
        return inner

    @cached_property
    def fixed_digits(self) -> tuple[int, ...]:
        """Where the digits are that stay the same while a bar or a line is the same one."""
        fixed = [where for where in (self.total, self.epoch, self.epochs, self.rank) if where]
        return (*(at for where in fixed for at in range(where.start, where.stop)), *self.key_digits)

    def position(self, line: bytes) -> Position:
        if self.step and self.step_scale > 1:
            count = round(float(line[self.step]) * self.step_scale)
        else:
            count = integer(line, self.step) or 0
        return Position(
            count,
            integer(line, self.total),
            integer(line, self.epoch),
            integer(line, self.epochs),
        )

    def pace(self, line: bytes) -> float | None:
        """Seconds per step."""
        rate = float(line[self.rate]) if self.rate else 0
        if not rate:
            return None
        return rate * self.rate_scale if self.rate_is_duration else 1 / rate

    def values(self, line: bytes) -> list[float]:
        fields = self._pick(line)[:-2]
        if self._plain:
            return list(map(float, fields))
        numbers = (float(text.replace(b",", self._comma)) for text in fields)
        return [*map(mul, numbers, self.scales), *self.flags]

    def names(self, line: bytes) -> tuple[str, ...]:
        if not self.key_digits:
            return self.tags
        return _fill_digits(self.tags, bytes(line[at] for at in self.key_digits))


def integer(line: bytes, where: slice | None) -> int | None:
    if not where:
        return None
    try:
        return int(line[where])
    except ValueError:  # `1,000` or `1.5e+04`.
        return int(float(line[where].replace(b",", b"")))


@lru_cache(maxsize=256)
def _fill_digits(tags: tuple[str, ...], digits: bytes) -> tuple[str, ...]:
    supply = iter(digits.decode())
    return tuple("".join(next(supply, c) if c == "0" else c for c in tag) for tag in tags)


def _byte_offsets(text: str, encoding: str) -> Callable[[int], int]:
    if text.isascii():
        return int
    return lambda index: len(text[:index].encode(encoding, "surrogateescape"))
