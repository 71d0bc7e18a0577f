"""Decides, once per shape, what kind of line it is."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from training_exporter.formats.console.lines import CURSOR_UP, decode
from training_exporter.formats.console.recognition import (
    announcements,
    columns,
    failures,
    keys,
    matching,
    mentions,
    witnesses,
)
from training_exporter.formats.console.recognition.dialects import DIALECTS
from training_exporter.formats.console.recognition.glued import split_records
from training_exporter.formats.console.recognition.layout import Draft, LineLayout, Purpose, Value
from training_exporter.formats.console.recognition.matching import CuedRegex
from training_exporter.formats.console.recognition.pairs import read_pairs
from training_exporter.formats.console.recognition.sieve import Sieve
from training_exporter.formats.console.recognition.tqdm_bars import TIMING, read_bar
from training_exporter.formats.roles import UNNAMED, may_stand_for_loss

ZERO_DIGITS = bytes.maketrans(b"123456789", b"000000000")
MAX_MESSAGE_CHARS = 4096

_MAX_CACHED_BYTES = 1024
_MAX_ROW_BYTES = 2048
_MIN_WIPE_SPACES = 20
_PREFIX_CHARS = 120
_MAY_HOLD_VALUES = CuedRegex(
    "loss|epoch|step|iter|batch|acc|reward|mse|errg|s/s|k/s|g/s|e/s|n/s|本/s|/sec|损失|轮|步|准确|批"
    "|g: 0|g=0|g:0|train 0|train=|rdida|perda|perte|verlust|отер|손실|損失|poca 0| l_|nll"
    "| tr=| tr:| tr 0| trn| tl:| tl=|,cost|, cost",
    r"(?:loss|epoch|poca|reward|accuracy|损失|轮|步|准确|批次)[^0]{0,24}(?:0|nan|inf(?:[^o]|$))"
    r"|(?:steps?|iter(?:ation)?s?|batch|/s(?:ec(?:ond)?)?)(?:[ _](?:time|idx|is))?[^a-z0]{0,24}0"
    r"|(?:acc|mse|nll|errg| l_[a-z]{2,12})(?:[^a-z0]{1,12}(?:is )?|0[^a-z0]{1,4})0"
    r"|(?:mse|nll|errg| l_[a-z]{2,12})[:= ]{1,3}(?:nan|inf(?:[^o]|$))"
    r"|第 ?0+ ?[个次]? ?epoch|(?:^|[^a-z_])(?:g[:=] ?|train(?:[ =]|: ))0+\.0"
    r"|(?: trn?| tl|, ?cost)[:= ]{1,2}(?:0+\.0|nan|inf)"
    r"|(?:rdida|perda|perte|verlust|отер[ия]|손실|損失)[:=： ]{1,3}(?:0|nan)"
    r"|0[^0]{0,10}(?:/s(?:ec(?:ond)?|tep)?(?:[^a-z]|$)|轮|步|批)",
)
# Settings, source code and warnings quote numbers that nobody measured.
_QUOTES_NUMBERS = CuedRegex(
    'namespace(|arguments(|config|args|warning: |file "|print(| --|wandb:|trainoutput('
    "|raise |assert |.info(|│| = 0|=0",
    r"(?:Namespace|Arguments|Config|TrainOutput|print)\(|\b(?:config|args)\W{0,3}[:=] ?[{(]"
    r'|\wWarning: |File "| --[a-z][\w-]*[ =]|^wandb:|   (?:raise|assert) |\.info\(|^│ [ ❱]+0+ '
    r"|^[-> ]{4,}0+ +[\w.]+ ?= ?(?:0(?:\.0?)? *$|[0.]+ [*/] )",  # A line of IPython's traceback.
)
# A search prints them before each epoch's values.
_TRIAL_SETTINGS = re.compile(r"(?i)\b(?:config|args|params)\W{1,3}\{[^{}]*\}(?=\W{1,3}epoch)")
_SETTING = re.compile(
    r"\b(?:batch_size|weight_decay|num_workers|seed)\W{1,4}0|[,|;] ?epochs ?[:=] ?0+(?![0/])",
    re.IGNORECASE,
)
_PLANNED_COUNT = re.compile(
    r"(?:steps|iters|iterations)['\"]? ?[:=] ?(?:\((?=0+,))?0+(?![0/])", re.IGNORECASE
)
# Python prints a warning wherever the line happens to stand.
_GLUED_WARNING = re.compile(r"(?<= )\S+\.py:0+: \w*Warning: ", re.IGNORECASE)
_ONLY_NAN = CuedRegex("nan|inf", r"^\W*(?:\w+[ _])?loss\W{1,8}(?:nan|inf)\W*$")
_FRAMED_COUNT = CuedRegex("-- |== |** ", r"^ *[-=*]{2,} (0{1,9}) ?/ ?(0{1,9}) [-=*]{2,} *$")
_ROUND = CuedRegex(
    "round",
    r"(?:^|[\]|:-] )\W*(?:(?:global|communication|federated) )?"
    r"round\W{1,3}(0{1,9})(?: ?/ ?(0{1,9}))?\W*$",
)
_BLANK = re.compile(rf"^(?:\s|.\[A){{{_MIN_WIPE_SPACES // len(CURSOR_UP)},}}$")
_END_OF_PREFIX = re.compile(r" - |\] ?|\| |INFO(?::[\w.]+:|:)?|:00\S* ", re.IGNORECASE)
_HEADING = re.compile(
    r"(?:\W|start(?:ing)?|begin(?:ning)?|running|current|train(?:ing)?|of|epoch(?! *=)"
    r"|[eé]poca|开始|训练|第|轮次)*",
    re.IGNORECASE,
)
_WITHIN_SENTENCE = re.compile(
    r"\b(?:at|after|from|in|on|for|to|of|val\w*|test\w*|eval\w*|warm\w*)\W+\w+\W*$", re.IGNORECASE
)
# All that may stand around a step that has no loss beside it: a sentence makes it a script's stage.
_COUNTER_WORDS = re.compile(
    r"(?:global|steps?|iter(?:ation)?s?|batch|epoch|train(?:ing)?|of|rank|done|completed?"
    r"|finished|current|th|per|starting|running|processing|took|in|elapsed|eta|time|it|sec|min"
    r"|summary|results|learning|mini|idx|out|[hms]|[第步轮批次]|训练){0,12}",
    re.IGNORECASE,
)
_RECALLS = re.compile(
    r"(?<![a-z/._-])(?:best|sav(?:ed|ing)|load(?:ed|ing)|restor(?:ed|ing)|resum(?:ed|ing))"
    r"(?![a-z/.-])|\b(?:from|selected) (?:epoch|step)\W*$|保存|最佳|最优|加载",
    re.IGNORECASE,
)
# Compilers and solvers make passes too. `Pass 3, Cost 0.5` is how PaddlePaddle's examples spell it.
_PASS = re.compile(r"pass\w{0,4}\W*$", re.IGNORECASE)
_LEARNS = re.compile("loss|train|batch|acc|lr|(?-i:Pass.{1,16}Cost)", re.IGNORECASE)
_EPOCH_TIME = re.compile("took|time|elapsed", re.IGNORECASE)
_UNIT = re.compile(r" *(?:%|[a-zµ°]{1,3} *(?:$|[,;|)]))")  # A loss has none.
_HELD_OUT = ("val", "valid", "validation", "test", "eval", "dev")
_DOUBTFUL = ("cost", "train", UNNAMED, "data_loss", "ppl", "perplexity")  # Signs of learning.
_MANY_VALUES = 3
_SPEEDS = frozenset({keys.DURATION, keys.SAMPLE_RATE, keys.TOKEN_RATE})
_MESSAGES = (
    *(*announcements.PATTERNS, *mentions.PATTERNS, *failures.PATTERNS, *witnesses.PATTERNS),
    *(pattern for dialect in DIALECTS for pattern in dialect.patterns),
)
_CUED = tuple((cue, pattern) for pattern in _MESSAGES for cue in pattern.cues)


class LineKind(NamedTuple):
    """A line with none of these is ignored."""

    layout: LineLayout | None = None
    has_message: bool = False  # Its words matter: a banner, an error, a checkpoint.
    wipe: bool = False  # tqdm blanked its bar to let a line through.
    may_be_header: bool = False
    is_glued: bool = False  # It is several lines that lack their ends.


def classify(shape: bytes) -> LineKind:
    return _classify_cached(shape) if len(shape) <= _MAX_CACHED_BYTES else _classify(shape)


def classify_under(header: columns.Header | None, shape: bytes) -> LineKind:
    """For a line below a table's header, which may be one of its rows."""
    is_candidate = header and len(shape) <= _MAX_ROW_BYTES and columns.MAY_BE_ROW.search(shape)
    return (_classify_row(header, shape) if is_candidate else None) or classify(shape)


def may_matter(shapes: Sequence[bytes]) -> list[int]:
    """The indexes of all shapes that `classify` would not ignore, and of a few that it would."""
    return _sieve().passes(shapes)


@cache
def _sieve() -> Sieve:
    lines = (pattern for dialect in DIALECTS for pattern in dialect.lines)
    counters = (_MAY_HOLD_VALUES, _FRAMED_COUNT, _ROUND)
    cued = (*_MESSAGES, *lines, *counters, columns.HEADER, failures.EXCEPTION)
    return Sieve(cued, (failures.OTHER_EXCEPTION, TIMING, _BLANK))


@lru_cache(maxsize=512)
def _classify_row(header: columns.Header, shape: bytes) -> LineKind | None:
    text, encoding = decode(shape)
    draft = columns.read_row(header, text) if "0" in text else None
    if draft and header.prefix_words and (stamp := matching.TIMESTAMP.search(text)):
        draft.time = stamp.span()
    return LineKind(LineLayout(draft, text, encoding)) if draft else None


def classify_rest(line: bytes) -> LineKind:
    """For what follows a bar, which may be very many more bars."""
    head = classify(line[:_MAX_CACHED_BYTES].translate(ZERO_DIGITS))
    if len(line) <= _MAX_CACHED_BYTES or (head.layout and head.layout.rest):
        return head
    return classify(line.translate(ZERO_DIGITS))


def _classify(shape: bytes) -> LineKind:
    text, encoding = decode(shape)
    start = matching.own_start(text)
    if not text[start:].replace(CURSOR_UP, "").strip():
        return LineKind(wipe=len(text) - start >= _MIN_WIPE_SPACES)
    if bar := read_bar(text[start:]):
        bar.shift(start)
        return LineKind(LineLayout(bar, text, encoding))
    text = text.replace(CURSOR_UP, " " * len(CURSOR_UP))
    glued = _GLUED_WARNING.search(text) if "warning: " in text.lower() else None
    head = text[start : glued.start() if glued else None]
    draft = _read_metric_line(head) if "0" in head or _ONLY_NAN.search(head) else None
    if draft and len(split_records(shape)) > 1:
        return LineKind(is_glued=True)
    if draft:
        draft.shift(start)
        _note_time_and_rank(draft, text)
        return LineKind(LineLayout(draft, text, encoding), _has_message(text))
    return LineKind(None, _has_message(text), may_be_header=bool(columns.read_header(text)))


_classify_cached = lru_cache(maxsize=2048)(_classify)


def _has_message(line: str) -> bool:
    text = matching.split_launcher(line[:MAX_MESSAGE_CHARS])[1]
    lowered = text.lower()
    cued = {pattern for cue, pattern in _CUED if cue in lowered}
    return (
        any(pattern.search(text) for pattern in cued) or failures.find_exception(text) is not None
    )


def _read_metric_line(text: str) -> Draft | None:
    text = _TRIAL_SETTINGS.sub(lambda settings: " " * len(settings[0]), text)
    if failures.names_exception(text) or _QUOTES_NUMBERS.search(text):
        return None
    return _read_dialect(text) or _read_general(text)


def _note_time_and_rank(draft: Draft, text: str) -> None:
    spans = [draft.step, draft.epoch, *(value.span for value in draft.values)]
    head = min(_PREFIX_CHARS, *(span[0] for span in spans if span), len(text))
    if stamp := matching.TIMESTAMP.search(text, 0, head):
        draft.time = stamp.span()
    if rank := matching.RANK.search(text, 0, _PREFIX_CHARS):
        draft.rank = rank.span(1)


def _read_dialect(text: str) -> Draft | None:
    for dialect in DIALECTS:
        for pattern, read in dialect.lines.items():
            if (match := pattern.search(text)) and (draft := read(match)):
                draft.framework = dialect.name
                return draft
    return None


def _read_general(text: str) -> Draft | None:
    if framed := _FRAMED_COUNT.search(text):
        step, total = framed.span(1), framed.span(2)
        return Draft(step=step, total=total, counter="batch", is_bare_counter=True)
    if heading := _ROUND.search(text):
        rounds = heading.span(2) if heading[2] else None
        return Draft(step=heading.span(1), total=rounds, counter="round", is_bare_counter=True)
    if not _MAY_HOLD_VALUES.search(text):
        return None
    draft = read_pairs(text)
    if _looks_back(draft, text):
        return None
    if _is_bare_counter(draft, text):
        draft.is_bare_counter = True
        return None if _PLANNED_COUNT.search(text) else draft
    measured = [value for value in draft.values if "." in text[slice(*value.span)]]
    if draft.step and draft.epoch and len(measured) >= _MANY_VALUES and not _SETTING.search(text):
        draft.shows_training = (
            draft.shows_training or draft.purpose is not Purpose.OTHER
        )  # GANs name no loss.
    names = {value.tag.lower() for value in measured}
    if draft.epoch and any(name.startswith("train_") for name in names):
        draft.shows_training |= not any("time" in name for name in names)
    if (draft.epoch or draft.step) and "train" in names and not names.isdisjoint(_HELD_OUT):
        draft.shows_training = True
    if draft.counter == "batch" and names == {"cost"}:  # Beside a batch, it is often a time.
        draft.shows_training = False
    if (draft.epoch or draft.step) and not draft.shows_training and _has_stand_in(measured, text):
        # Solvers count their iterations and print an error too.
        learns = draft.epoch or draft.has("learning_rate") or "train" in text.lower()
        draft.shows_training, draft.may_be_solver = True, not learns
    if draft.epoch and _PASS.search(text, 0, draft.epoch[0]) and not _LEARNS.search(text):
        draft.may_be_solver = draft.shows_training
    is_placed = draft.step or (draft.epoch and "epochs" not in text.lower())
    if _SETTING.search(text) and not (is_placed and draft.shows_training):
        return None
    if _PLANNED_COUNT.search(text) and not (draft.shows_training or draft.epoch):
        return None
    has_role = any(value.tag.removeprefix("eval_") in keys.ROLES for value in draft.values)
    has_loss = any(re.search("(?i)loss$|(?:^|_)loss_", value.tag) for value in draft.values)
    if has_role or (draft.shows_training and (draft.step or draft.epoch or has_loss)):
        return draft
    if draft.epoch and not draft.step and draft.epochs and _results(measured) > 1:
        return draft
    if draft.epoch and not draft.step and not _results(measured):
        draft.values = []  # "Epoch 5 of 10 took 3.2s" heads its values.
        before = text[: draft.epoch[0]]
        is_titled = draft.epochs and not _WITHIN_SENTENCE.search(before)  # "Fold 2, epoch 3/10"
        return draft if is_titled or _is_heading(before) else None
    if not (draft.step and draft.total):
        return None
    draft.is_bare_counter = bool(draft.epoch) and draft.purpose is not Purpose.OTHER
    return draft if draft.epoch or draft.purpose is Purpose.OTHER else None


def _has_stand_in(measured: list[Value], text: str) -> bool:
    return any(
        (may_stand_for_loss(tag) or tag.lower() in _DOUBTFUL) and not _UNIT.match(text, end)
        for tag, (_, end), _, _ in measured
    )


def _results(measured: list[Value]) -> int:
    return sum(not _EPOCH_TIME.search(value.tag) for value in measured)


def _is_bare_counter(draft: Draft, text: str) -> bool:
    if not draft.step or draft.counter == "fraction" or draft.purpose is Purpose.OTHER:
        return False
    if draft.shows_training or any(value.tag in keys.ROLES - _SPEEDS for value in draft.values):
        return False
    if draft.epoch and "progress" in text.lower():
        return True
    start = min(draft.step, draft.epoch or draft.step)[0]
    before = _END_OF_PREFIX.split(matching.split_launcher(text[:start])[1][-_PREFIX_CHARS:])[-1]
    words = re.findall(r"[^\W\d_]+", before + text[start:])
    return all(map(_COUNTER_WORDS.fullmatch, words))


def _is_heading(before_number: str) -> bool:
    """`Epoch 2/10`, as against a sentence or a setting that mentions an epoch."""
    words = _END_OF_PREFIX.split(before_number[-_PREFIX_CHARS:])[-1]
    return bool(_HEADING.fullmatch(words))


def _looks_back(draft: Draft, text: str) -> bool:
    """`step 9 loss 2.1, model saved` is a new step; `Best model: step 9, loss 2.1` is not."""
    if counter := draft.step or draft.epoch:
        return bool(_RECALLS.search(text, 0, counter[0]))
    loss = next((value.span[0] for value in draft.values if keys.shows_learning(value.tag)), 0)
    return bool(_RECALLS.search(text, 0, loss)) or mentions.is_checkpoint(text)
