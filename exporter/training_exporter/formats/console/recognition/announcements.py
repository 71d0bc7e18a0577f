"""Lines that announce a job's start or plan, or a phase of it."""

import re
from dataclasses import dataclass

from training_exporter.formats.console.recognition import finishes
from training_exporter.formats.console.recognition.dialects import DIALECTS
from training_exporter.formats.console.recognition.matching import AFTER_PREFIX, AT_START, CuedRegex

_BEGINS = rf"{AT_START}(?:(?:now|start(?:ing)?|begin|running) )?"
_LAUNCH = CuedRegex(
    "nohup: |omp_num_threads|resum",
    r"^nohup: (?:ignoring input|忽略输入)|Setting OMP_NUM_THREADS environment variable for each"
    rf"|{AFTER_PREFIX}Resum(?:ing|ed?) (?:training )?from (?:checkpoint|step|epoch|iter)",
)
_START = CuedRegex(
    "start|开始训练", rf"{AFTER_PREFIX}(?:Start(?:ing)? training|开始训练)(?:\W*$| (?:from|with) )"
)
_FOLD = CuedRegex(  # Without a total, only as a heading.
    "fold",
    rf"(?:\b(?=fold\W{{0,3}}\d+ ?[/o])|{_BEGINS}(?:training (?:on |for )?)?)"
    r"fold\W{0,3}(\d{1,3})(?: ?(?:/|of) ?(\d{1,3})\b|[^\w:]*$)",
)
_INFERRING = CuedRegex(
    "inferenc|predicting|推理",
    rf"{_BEGINS}(?:inferenc(?:e|ing)|predicting|开始推理)",
)
_EVALUATING = CuedRegex(
    "evaluati|validati|testing|开始验证|开始测试|开始评估",
    rf"{_BEGINS}(?:evaluati(?:ng|on)|validati(?:ng|on)|testing|开始(?:验证|测试|评估))"
    r"(?: [a-z ]{1,30})?\W*$",
)
# The values below it are an evaluation's, whatever they are called.
EVALUATION_LABEL = CuedRegex(
    "val|test|验证|测试",
    rf"{AT_START}(?:(?:final )?(?:val(?:id(?:ation)?)?|eval(?:uation)?|test(?:ing)?)(?: set)?"
    r"(?: (?:results?|metrics|error)\W*|(?<!ing)[ =*#-]*|: *)|(?:验证|测试)集?结果\W*)$",
)
_TIME_LEFT = re.compile(r"\beta\W{1,3}(?:(\d{1,4}) days?, )?(\d{1,4}):(\d\d):\d\d", re.IGNORECASE)
_EPOCHS = CuedRegex("num epochs", r"Num Epochs = (\d{1,9})")
_MAX_EPOCHS = CuedRegex("max_epochs", r"\bmax_epochs ?= ?(\d{1,9})\b")
_PLAN = CuedRegex(
    "total|总步数",
    r"(?:\btotal[ _](?:train(?:ing)?[ _])?(?:steps|iterations|iters)|总步数)"
    r" ?[:=：] ?(\d[\d,]{0,18})\s*$",
)
# An inference server runs out of device memory just as a training job does.
SERVER = CuedRegex(
    "vllm api server|uvicorn running on|started server process|vllm/entrypoints"
    "|sglang.launch_server|serving flask app|running on local url"
)
TRAINING_FRAME = CuedRegex(
    'file "',
    r'torch/(?:optim|autograd)/\w+\.py", line|torch/serialization\.py", line \d+, in save'
    r'|[/\\"](?:(?:pre)?train|finetune)\w{0,40}\.py", line',
)

PATTERNS = (
    _LAUNCH,
    _START,
    _INFERRING,
    _EVALUATING,
    EVALUATION_LABEL,
    *finishes.PATTERNS,
    _FOLD,
    _EPOCHS,
    _MAX_EPOCHS,
    _PLAN,
    SERVER,
)


@dataclass(slots=True)
class Announcement:
    finish: finishes.Finish
    framework: str | None = None
    is_launch: bool = False
    is_start: bool = False  # Perhaps of a launch, perhaps only of an epoch.
    fold: tuple[int, int] | None = None  # Which, of how many; of 0 if it does not say.
    is_evaluation: bool = False
    is_inference: bool = False  # Perhaps by a later job, whose sign-off says nothing of training.
    planned_steps: int | None = None
    epochs: int | None = None


def read_announcement(text: str) -> Announcement:
    found = Announcement(finishes.read_finish(text))
    found.is_launch, found.is_start = _matches(_LAUNCH, text), _matches(_START, text)
    if fold := _FOLD.search(text):
        found.fold = int(fold[1]), int(fold[2] or 0)
    found.is_inference = _matches(_INFERRING, text)
    found.is_evaluation = _matches(_EVALUATING, text)
    found.planned_steps = _number(_PLAN, text)
    found.epochs = _number(_EPOCHS, text) or _number(_MAX_EPOCHS, text)
    for dialect in DIALECTS:
        is_launch, is_finish = _matches(dialect.launch, text), _matches(dialect.finished, text)
        if is_launch or is_finish or _matches(dialect.banner, text):
            found.framework = found.framework or dialect.name
        found.is_launch |= is_launch
        if is_finish:
            found.finish.is_stated, found.finish.is_in_own_words = True, False
        found.planned_steps = found.planned_steps or _number(dialect.plan, text)
    return found


def minutes_left(line: str) -> int:
    """What a line of values expects training still to take, or 0."""
    days, hours, minutes = match.groups("0") if (match := _TIME_LEFT.search(line)) else "000"
    return (int(days) * 24 + int(hours)) * 60 + int(minutes)


def _matches(pattern: CuedRegex | None, text: str) -> bool:
    return pattern is not None and pattern.search(text) is not None


def _number(pattern: CuedRegex | None, text: str) -> int | None:
    match = pattern.search(text) if pattern else None
    return int(match[1].replace(",", "")) if match else None
