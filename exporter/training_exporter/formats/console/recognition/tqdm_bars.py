"""Recognises a tqdm bar, and tells from its words whether it counts training steps."""

import re

from training_exporter.formats.console.lines import CURSOR_UP
from training_exporter.formats.console.recognition import keys
from training_exporter.formats.console.recognition.layout import Draft, Form, Purpose, Value
from training_exporter.formats.console.recognition.matching import split_launcher
from training_exporter.formats.console.recognition.pairs import add_pairs, read_pairs

_MAX_BAR_CHARS = 2048
_AMOUNT = r"0{1,15}(?:\.0{1,3})?[kMGT]?"
_COUNTS = re.compile(
    rf"(?<![0.])(?<!: -)(?P<step>{_AMOUNT})(?:/(?P<total>{_AMOUNT}|\?)| ?[a-z]{{1,12}}) "
    r"\[[0:]{5,12}(?:<[0:?]{1,12})?, {1,8}(?:(?P<rate>0{1,9}(?:\.0{1,3})?)|\?)"
    r"(?P<unit>[^,\]]{1,24})(?P<postfix>(?:[^\[\]]|\[[^\[\]]{0,80}\]){0,1500})"
    r"(?:\]|(?P<cut>(?<!\x1b)(?=\x1b?\[A|$)|(?=\x1b\[A)))",
    re.IGNORECASE,
)
TIMING = re.compile(r" \[0+:00[<:,]")
_NESTED = re.compile(rf"(?: *(?:{re.escape(CURSOR_UP)}|\[A(?!\w)))+")  # Pasting loses the escape.
_METER = re.compile(r"(?:0{1,3}%)?\|[^|]*\| *$|0{1,3}% +$")
_EVALUATES = re.compile(
    r"(?<![a-z])(?:val(?:id\w*)?|eval\w*|test(?:ing)?|sanity|predict\w*|infer\w*)"
    r"(?![a-z_])(?![ _/]?(?:loss|acc))|验证|测试|评估",
    re.IGNORECASE,
)
_CHORE = re.compile(
    r"(?<![a-z])(?:generat(?!or)\w+|sampling"
    r"|(?:down|up)?loading|fetching|writing|saving|map|filter|tokeniz\w+|(?:pre)?processing"
    r"|converting|scanning|caching|packing|extracting|applying|truncating|found"
    r"|prepar\w+|building|reading|(?:en|de)coding|formatting|adding|resolving|indexing|copying"
    r"|denois\w+|sampler|ddim|captur\w+|prompts|warming|quantiz\w+|merging|splitting)"
    r"(?![a-z_])(?![ _/]?(?:loss|acc))|加载|下载|处理",
    re.IGNORECASE,
)
_NAMED_NUMBER = re.compile(r"[^,|0]{0,40}(?:0|nan\b)")
_OF_BATCHES = re.compile(r"train|epoch|batch|训练|轮", re.IGNORECASE)
_TRAINING = re.compile(r"train|epoch|step|iter|fine.?tun|训练|轮", re.IGNORECASE)
_STEPS = re.compile(r" ?(?:step|iter)", re.IGNORECASE)
_COUNTS_EPOCHS = re.compile(r"(?:train(?:ing)? )?epochs?\W*", re.IGNORECASE)
_STEP_UNIT = re.compile(r"(?:s/)?(?:it|iter|steps?|batch(?:es)?|ba|updates?|epochs?)(?:/s)?", re.I)
# YOLO prints bare columns: epoch, device memory, then the losses, of which the box loss is first.
YOLO = r" *(0{1,9})/(0{1,9}) +[0.]+G +(0+(?:\.0+)?(?:e[-+]0+)?|nan|inf) "
_YOLO = re.compile(YOLO, re.IGNORECASE)


def read_bar(text: str) -> Draft | None:
    counts = _COUNTS.search(text, 0, _MAX_BAR_CHARS) if TIMING.search(text) else None
    if not counts:
        return None
    start = len(text) - len(split_launcher(text[: counts.start()])[1] + text[counts.start() :])
    meter = _METER.search(text, start, counts.start())
    end = meter.start() if meter else counts.start()
    label = text[start:end].strip()

    draft = _read_label(text, start, end)
    own_counts = (draft.step, draft.total) if _names_steps(draft, text) else None
    # Names that follow a loss in the label are of more values, as in `loss 0.4, test 0.9`.
    loss_at = min([end, *(v.span[0] for v in draft.values if v.tag == keys.LOSS)])
    title = text[start:loss_at] + _NAMED_NUMBER.sub(" ", text[loss_at:end])
    first, last = counts.span("postfix")
    if counts["cut"] is not None:  # By the terminal's edge, perhaps within a number.
        last = max(first, text.rfind(",", first, last))
    add_pairs(draft, text, first, last)
    draft.drop("v_num", "global_step")
    draft.form, draft.counter, draft.per_epoch = Form.BAR, "", None
    draft.step_scale = 1
    draft.purpose = _purpose(title.strip(), counts["unit"].strip(), draft)
    _read_counts(draft, counts)
    if own_counts and not draft.epoch:
        draft.step, draft.total = own_counts
    if "v_num" in counts["postfix"].lower():
        draft.framework = "lightning"
        draft.per_epoch, draft.first_epoch = bool(draft.epoch) or None, 0
    if _COUNTS_EPOCHS.fullmatch(label) or "epoch" in counts["unit"].lower():
        draft.counter, draft.epoch, draft.epochs = "epoch", None, None

    nested = _NESTED.match(text, counts.end())
    bar_end = (nested or counts).end()
    draft.nested, draft.rest = bool(nested), bar_end if text[bar_end:].strip() else 0
    return draft


def read_yolo(row: re.Match[str]) -> Draft:
    box_loss = Value("box_loss", row.span(3))
    return Draft(epoch=row.span(1), epochs=row.span(2), values=[box_loss], shows_training=True)


def _read_label(text: str, start: int, end: int) -> Draft:
    if yolo := _YOLO.match(text, start, end):
        return read_yolo(yolo)
    draft = read_pairs(text, start, end)
    if draft.counter == "fraction" and not (draft.epoch or _names_steps(draft, text)):
        draft.epoch, draft.epochs = draft.step, draft.total  # "Training [2/10]"
    return draft


def _names_steps(label: Draft, text: str) -> bool:
    """`Training (40/900 steps)` counts over the whole run, while its bar is of one epoch."""
    return bool(label.counter == "fraction" and label.total and _STEPS.match(text, label.total[1]))


def _read_counts(draft: Draft, counts: re.Match[str]) -> None:
    draft.total = counts.span("total") if (counts["total"] or "").isdigit() else None
    if not counts["step"].isdigit():
        draft.step, draft.amount, draft.purpose = None, counts.span("step"), Purpose.OTHER
        return
    draft.step = counts.span("step")
    if counts["rate"]:
        draft.rate = counts.span("rate")
        draft.rate_is_duration = counts["unit"].lower().startswith("s/")


def _purpose(label: str, unit: str, draft: Draft) -> Purpose:
    is_learning = draft.shows_training and _OF_BATCHES.search(label)  # "Processing epoch 3"
    if _EVALUATES.search(label) or (_CHORE.search(label) and not is_learning):
        return Purpose.OTHER
    if draft.shows_training or draft.epoch:
        return Purpose.TRAINING
    if not _STEP_UNIT.fullmatch(unit) or (draft.has(keys.EVAL_LOSS) and not label):
        return Purpose.OTHER
    if _TRAINING.search(label):
        return Purpose.TRAINING
    return Purpose.OTHER if re.search(r"[^\W\d]", label) else Purpose.UNKNOWN
