"""Decides, once per shape, what kind of line it is."""

import re
from functools import lru_cache
from typing import NamedTuple

from training_exporter.sources.console import keys
from training_exporter.sources.console.dialects import DIALECTS
from training_exporter.sources.console.failures import names_exception
from training_exporter.sources.console.layout import Draft, Layout, Purpose
from training_exporter.sources.console.lines import CURSOR_UP, decode
from training_exporter.sources.console.pairs import read_pairs
from training_exporter.sources.console.phrase import Phrase
from training_exporter.sources.console.prefixes import RANK, TIMESTAMP
from training_exporter.sources.console.remarks import is_remarkable
from training_exporter.sources.console.tqdm_bars import read_bar

ZERO_DIGITS = bytes.maketrans(b"123456789", b"000000000")

_MAX_CACHED_BYTES = 1024
_MIN_WIPE_SPACES = 20
_PREFIX_CHARS = 120
_MAY_REPORT = Phrase("loss|epoch|step|iter|acc|reward|/s|损失|轮|步|准确")
# Settings, source code and warnings quote numbers that nobody measured.
_QUOTES_NUMBERS = Phrase(
    'namespace(|arguments(|config|warn|file "|print(|args',
    r"Namespace\(|Arguments\(|Config\(|\b(?:config|args)\W{0,3}[:=] ?[{(]|\w+Warning: |File \"|print\(",
)
_SETTING = re.compile(r"\b(?:batch_size|weight_decay|num_workers|seed)\W{1,4}0", re.IGNORECASE)
_HEADING = re.compile(r"(?:\W|start(?:ing)?|begin|train(?:ing)?|of|开始|训练|第)*", re.IGNORECASE)


class Shape(NamedTuple):
    layout: Layout | None = None
    remarkable: bool = False  # Its words matter: a banner, an error, a checkpoint.
    wipe: bool = False  # tqdm blanked its bar to let a line through.


IGNORED = Shape()


def classify(shape: bytes) -> Shape:
    return _classify_cached(shape) if len(shape) <= _MAX_CACHED_BYTES else _classify(shape)


def _classify(shape: bytes) -> Shape:
    text, encoding = decode(shape)
    if not text.replace(CURSOR_UP, "").strip():
        return Shape(wipe=True) if len(text) >= _MIN_WIPE_SPACES else IGNORED
    text = text.replace("\ufeff", "\u3000")  # A space of the same size, so offsets hold.
    if bar := read_bar(text):
        return Shape(Layout(bar, text, encoding))
    text = text.replace(CURSOR_UP, " " * len(CURSOR_UP))
    report = _read_report(text) if "0" in text else None
    remarkable = is_remarkable(text)
    if not report:
        return Shape(remarkable=True) if remarkable else IGNORED
    return Shape(Layout(report, text, encoding), remarkable)


_classify_cached = lru_cache(maxsize=2048)(_classify)


def _read_report(text: str) -> Draft | None:
    if names_exception(text) or _QUOTES_NUMBERS.search(text):
        return None
    draft = _read_dialect(text) or _read_general(text)
    if draft is None:
        return None
    spans = [draft.step, draft.epoch, *(value.span for value in draft.values)]
    head = min(_PREFIX_CHARS, *(span[0] for span in spans if span), len(text))
    if stamp := TIMESTAMP.search(text, 0, head):
        draft.time = stamp.span()
    if rank := RANK.search(text, 0, _PREFIX_CHARS):
        draft.rank = rank.span(1)
    return draft


def _read_dialect(text: str) -> Draft | None:
    for dialect in DIALECTS:
        if dialect.read and (draft := dialect.read(text)):
            draft.framework = dialect.name
            return draft
    return None


def _read_general(text: str) -> Draft | None:
    if not _MAY_REPORT.search(text):
        return None
    draft = read_pairs(text)
    if _SETTING.search(text) and not (draft.step and draft.leads):
        return None
    if any(value.tag.removeprefix("eval_") in keys.ROLES for value in draft.values):
        return draft
    if draft.leads and (draft.step or draft.epoch):
        return draft
    if draft.epoch and not draft.step and not draft.values and _is_heading(text, draft.epoch[0]):
        return draft
    return draft if draft.step and draft.total and draft.purpose is Purpose.OTHER else None


def _is_heading(text: str, epoch_at: int) -> bool:
    """`Epoch 2/10`, as against a sentence or a setting that mentions an epoch."""
    words = re.split(r" - |\] |\| |INFO:?|:00\S* ", text[:epoch_at][-_PREFIX_CHARS:])[-1]
    return bool(_HEADING.fullmatch(re.sub(r"(?i)epoch(?!s| *=)|轮次", "", words)))
