"""Tells a training job's table from a data set, predictions or a summary, by its first rows."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from training_exporter.core.encoding import decode, wide_encoding
from training_exporter.core.vocabulary import Role
from training_exporter.files.listing import Glance
from training_exporter.formats.roles import may_stand_for_loss, names_opponents
from training_exporter.formats.tables.columns import Counter, plain, role_of
from training_exporter.formats.tables.points import Point, PointReader
from training_exporter.formats.tables.rows import Row, RowReader, TooManyCells, header_in
from training_exporter.formats.trainer.parsing import line_text

MAX_TITLE_LINES = 10
_MAX_LINES = 60
_TABLE_NAME = re.compile(r"\.(?:[ct]sv|jsonl?|ndjson)$", re.IGNORECASE).search
_CURVE_NAME = re.compile(
    r"history|(?<![a-z])logs?(?![a-z])|loss|curve|progress", re.IGNORECASE
).search
_METRICS_NAME = re.compile("metric|result|scalar|stats|training", re.IGNORECASE).search
_IS_SPLIT = re.compile("(?:train|val|valid|eval|test)_").match
# A row that has one of these is about a sample, not about a model.
_OF_A_SAMPLE = re.compile(
    r"(?:(?:true|pred|predicted|gt)_)?label|targets?|pred(?:s|icted|ictions?)?|y_(?:true|pred)"
    r"|text|prompt|completion|response|question|answer|messages|action|obs|observation"
    r"|(?:sample|example|image|img)_(?:id|idx|index|path|name)|标签|文本|(?:预测|真实)值"
).fullmatch
# Losses of money, signal or matter. A model that has such a term also logs others.
_IS_NO_MODELS = re.compile(
    "(?:packet|pkt|stop|profit|path|signal|return|insertion|heat|power|energy|mass|soil)_loss"
).match
_OF_A_CHART = "__MAX"  # W&B's export, which has three columns for each run.
# If one of these differs in every row, the rows are not one model at different times.
_IDENTITY = re.compile(
    r"(?:model|run|exp|experiment|trial|config|method|arch|architecture|dataset|task|optimizer"
    r"|variant|seed|fold|file|filename|image|sample)(?:_(?:name|id))?|name|batch_size"
).fullmatch


def is_named_like_metrics(name: str) -> bool:
    return bool(_CURVE_NAME(name) or _METRICS_NAME(name))


def may_be_table(name: str) -> bool:
    return is_named_like_metrics(name) if name[-4:].lower() == ".txt" else bool(_TABLE_NAME(name))


def whole_lines(head: bytes, is_all: bool) -> list[str]:
    text = decode(head) if wide_encoding(head) else "".join(map(line_text, head.splitlines(True)))
    lines = re.split("[\r\n]", text)
    stripped = (line.strip(" \ufeff") for line in (lines if is_all else lines[:-1]))
    return [line for line in stripped if line.strip()][:_MAX_LINES]


def has_step_column(lines: Sequence[str]) -> bool:
    headers = filter(None, map(header_in, lines[: MAX_TITLE_LINES + 1]))
    return any("step" in map(str.lower, one.names) for one in headers if one.separator != " ")


def screen(name: str, head: bytes, is_all: bool) -> Glance:
    """`is_all` says that the file holds no more than this, so far."""
    lines = whole_lines(head, is_all)
    if lines[:1] in (["{"], ["["]):  # One JSON document.
        return Glance.UNWANTED
    rows, points, counter = _read(lines)
    if not points:
        is_early = len(lines) <= (MAX_TITLE_LINES if is_all else 2)
        return Glance.TOO_EARLY if is_early else Glance.UNWANTED
    if counter and counter.is_length and "batch_size" in map(plain, rows[0]):
        return Glance.UNWANTED  # The trials of a search, each with its number of epochs.
    if _is_foreign(rows, points):  # Jobs that take turns look so until their second step.
        is_early = is_all and len(lines) < _MAX_LINES and points[-1].is_beside
        return Glance.TOO_EARLY if is_early else Glance.UNWANTED
    tags = {tag for point in points for tag in point.values}
    if _is_about_training(name, tags, counter) and (_advances(points) or _begins(points, counter)):
        return Glance.WANTED
    # Some tables begin with rows of learning rates only, or with many rows of one step.
    is_early = len(lines) < (_MAX_LINES if is_all else 4)
    return Glance.TOO_EARLY if is_early else Glance.UNWANTED


def counted_tags(head: bytes) -> list[str]:
    """The columns of values, if this is a table whose steps, epochs or rows of losses advance."""
    rows, points, counter = _read(whole_lines(head, is_all=False))
    if not points or not _advances(points) or _is_foreign(rows, points):
        return []
    own = counter and counter.name
    return list({tag: None for point in points for tag in point.values if tag != own})


def _read(lines: Sequence[str]) -> tuple[list[Row], list[Point], Counter | None]:
    row_reader, point_reader = RowReader(), PointReader()
    rows: list[Row] = []
    points = []
    for number, line in enumerate(lines):
        with suppress(TooManyCells):
            row = row_reader.read(line)
            if row and (point := point_reader.read(row)):
                rows.append(row)
                points.append(point)
        if not points and row_reader.header is None and number >= MAX_TITLE_LINES:
            break
    return rows, points, point_reader.counter


def _is_foreign(rows: Sequence[Row], points: Sequence[Point]) -> bool:
    """Whether its rows are samples, games, different models, or a chart of past runs."""
    if any(_OF_A_SAMPLE(plain(column)) or column.endswith(_OF_A_CHART) for column in rows[0]):
        return True
    if any(plain(column) in ("win", "wins") for column in rows[0]) and all(
        value.is_integer() for point in points for value in point.values.values()
    ):
        return True
    if len(rows) < 2 or len({tuple(point.values) for point in points}) == len(points):
        return False
    columns = (column for column in rows[0] if _IDENTITY(plain(column)))
    return any(len({str(row.get(column)) for row in rows}) == len(rows) for column in columns)


def _is_about_training(name: str, tags: set[str], counter: Counter | None) -> bool:
    if not is_named_like_metrics(name):
        tags = {tag for tag in tags if not _IS_NO_MODELS(plain(tag))}
        if "profit" in map(plain, tags):  # A ledger's loss.
            tags = {tag for tag in tags if plain(tag) != "loss"}
    roles = {role_of(tag) for tag in tags if not counter or tag != counter.name}
    roles |= {Role.LOSS} if names_opponents(tags) and is_named_like_metrics(name) else set()
    if counter and counter.counts_epochs and is_named_like_metrics(name):
        roles |= {Role.LOSS} if any(map(may_stand_for_loss, tags)) else set()
    if counter is None:
        return Role.LOSS in roles and bool(_CURVE_NAME(name))
    signs = (
        bool(roles - {None, Role.EPOCH}),
        is_named_like_metrics(name),
        counter.counts_epochs or any(_IS_SPLIT(plain(tag)) for tag in tags),
    )
    return bool(roles & {Role.LOSS, Role.EVAL_LOSS}) or (bool(roles) and sum(signs) >= 2)


def _advances(points: Sequence[Point]) -> bool:
    steps = [point.step for point in points]
    rises = [later - earlier for earlier, later in pairwise(steps) if later > earlier]
    falls = sum(later < earlier for earlier, later in pairwise(steps))
    # Each launch that appends to the table falls back once.
    is_regular = len(rises) > falls and len(set(rises)) == 1
    return (is_regular or len(rises) > 2 * falls) and steps[0] < 1e9


def _begins(points: Sequence[Point], counter: Counter | None) -> bool:
    """A lone step is a summary's unless it is the first, and a data set's if it has many losses."""
    if {point.step for point in points} not in ({0}, {1}):
        return False
    losses = sum(Role.LOSS in map(role_of, point.values) for point in points)
    return losses == 1 or bool(losses and counter and counter.counts_epochs)
