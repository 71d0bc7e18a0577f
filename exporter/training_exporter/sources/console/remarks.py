"""Lines whose words matter: banners, checkpoints, folders, memory, failures and end markers."""

import re

from training_exporter.sources.console import endings
from training_exporter.sources.console.dialects import DIALECTS
from training_exporter.sources.console.failures import find_exception
from training_exporter.sources.console.phrase import Phrase
from training_exporter.sources.console.prefixes import split_launcher

MAX_REMARK_CHARS = 4096

LAUNCH = Phrase(
    "nohup: |omp_num_threads|resum|start|开始训练",
    r"^nohup: (?:ignoring input|忽略输入)|Setting OMP_NUM_THREADS environment variable for each"
    r"|(?:^|[\]|:-] |=> )(?:Resum(?:ing|ed?) (?:training )?from (?:checkpoint|step|epoch|iter)"
    r"|(?:Start(?:ing)? training|开始训练)[.!！。…\s]*$)",
)
FINISHED = Phrase(
    "train|训练|tuning|epochs completed",
    r"(?:^[\W\d]{0,60}|[\]|:>-] {1,4}\W{0,12}|INFO +)(?:(?:(?:all |model )?(?:pre-?)?training|fine-?tuning) (?:is |has |was )?"
    r"(?:complete|completed|finished|done|ended)(?: successfully)?|(?:finished|done|completed|end of) training|(?:模型|预)?训练已?(?:完成|结束|完毕))"
    r"(?:\W*$|[.!！。,，:] ?(?!.{0,40}(?:\d%|\d/\d))| (?:in|after) \d| at \d{4})|^\d+ epochs completed in|done training in [\d.]+ seconds",
)
CHECKPOINT = Phrase(
    "sav|保存",
    r"\bsav(?:ed|ing|e)\b.{0,40}?(?:checkpoint|ckpt|\bmodel\b)|(?:checkpoint|ckpt|\bmodel)\b.{0,40}?\bsaved\b"
    r"|保存.{0,10}(?:模型|检查点|权重|checkpoint)|(?:模型|检查点|权重|checkpoint).{0,10}保存",
)
_NO_CHECKPOINT = Phrase(
    "not|fail|error|will|skip|warn|=|失败|将|load",
    r"\b(?:not|cannot|failed|error|will|skip\w*|load\w*)\b|Warning|save_\w+ ?=|失败|将",
)
_CHECKPOINT_STEP = re.compile(
    r"(?:checkpoint-|(?:step|iter(?:ation)?)[ _:=-]{0,12})(\d{1,15})|(\d{1,15}) (?:iter|step)", re.I
)
_PATH = r"""['"]?([^\s'",;]{1,1024})"""
FOLDER = Phrase(
    "dir|sav|保存|输出目录|logging results|dump_folder",
    r"""\b(?:(?:output|out|logging|log|work|save|tensorboard|checkpoint|ckpt|default_root|default_local)[_ -]?dir(?:ectory)?|dump_folder|输出目录)['"]?(?: ?[:=：] ?| \.{3,} |(?<=_dir) )"""
    rf"{_PATH}|(?:(?:checkpoints?|model|ckpt|results|logs)\b.{{0,40}}? (?:saved )?(?:to|in|at)(?= \S*[/\\])|保存(?:到|至|在))[:：]? ?{_PATH}",
)
_BELOW_FOLDER = re.compile(
    r"[/\\](?:(?:tmp-)?checkpoint-\d+|global_step_?\d+|iter_\d+)(?:[/\\].*)?$|[/\\][^/\\]*\.(?:pth?|ckpt|bin|safetensors|h5|keras|json|tar|pkl)$"
)
_AMOUNT = r"(\d{1,9}(?:\.\d{1,9})?) ?([MG])?i?B?"
MEMORY = Phrase(
    "mem|显存",
    rf"(?:\b(?:[GN]PU|CUDA|HBM|device) ?\d{{0,2}}[ _]mem(?:ory)?(?:[ _](?:used|usage|allocated))?|显存(?:使用|占用)?) ?[:=：] ?{_AMOUNT}(?: ?/ ?{_AMOUNT})?",
)
EPOCHS = Phrase("num epochs|max_epochs", r"Num Epochs = (\d{1,9})|\bmax_epochs ?= ?(\d{1,9})\b")
PLAN = Phrase(
    "total|总步数",
    r"(?:\btotal[ _](?:train(?:ing)?[ _])?(?:steps|iterations|iters)|总步数) ?[:=：] ?(\d[\d,]{0,18})\s*$",
)
SETTING = Phrase(
    "num examples|batch size|accumulation steps|trainable parameters",
    r"  (Instantaneous batch size per device|Total train batch size|Gradient Accumulation steps|Number of trainable parameters)(?: \([^)]{0,80}\))? = (\d[\d,]{0,18})\s*$",
)
SERVER = Phrase(
    "vllm api server|uvicorn running on|started server process|vllm/entrypoints|sglang.launch_server"
)
TRAINING_FRAME = Phrase(
    'file "',
    r"""File "[^"]{0,400}(?:torch/optim/|[/"](?:pre)?train\w{0,40}\.py", line)|File "(?:pre)?train\w{0,40}\.py", line""",
)

_PHRASES = (
    *(LAUNCH, FINISHED, CHECKPOINT, FOLDER, MEMORY, EPOCHS, PLAN, SETTING, SERVER),
    *endings.PHRASES,
    *(
        phrase
        for dialect in DIALECTS
        for phrase in (dialect.banner, dialect.launch, dialect.finished, dialect.plan)
        if phrase
    ),
)
_CUED = tuple((cue, phrase) for phrase in _PHRASES for cue in phrase.cues)


def is_remarkable(line: str) -> bool:
    text = split_launcher(line[:MAX_REMARK_CHARS])[1]
    lowered = text.lower()
    cued = {phrase for cue, phrase in _CUED if cue in lowered}
    return any(phrase.search(text) for phrase in cued) or find_exception(text) is not None


def is_checkpoint(text: str) -> bool:
    return bool(CHECKPOINT.search(text)) and not _NO_CHECKPOINT.search(text)


def checkpoint_step(text: str) -> int | None:
    match = _CHECKPOINT_STEP.search(text)
    return int(match[1] or match[2]) if match else None


def folders(text: str) -> list[str]:
    """The folders that a line says its job writes in."""
    found = []
    while match := FOLDER.search(text):
        is_read = match[2] and re.search(r"(?i)\b(?:load|restor|resum)", text[: match.end()])
        path = _BELOW_FOLDER.sub("", (match[1] or match[2]).rstrip(".)]}。"))
        if (
            path
            and not is_read
            and path.lower() not in ("none", "null")
            and not set(path) & set("{(=$")
        ):
            found.append(path)
        text = text[match.end() :]
    return found


def device_memory(text: str) -> dict[str, float]:
    match = MEMORY.search(text)
    if not match or not (match[2] or match[4]):
        return {}
    units = {"M": 2**20, "G": 2**30}
    memory = {"device_memory_used_bytes": float(match[1]) * units[(match[2] or match[4]).upper()]}
    if match[3]:
        memory["device_memory_total_bytes"] = (
            float(match[3]) * units[(match[4] or match[2]).upper()]
        )
    return memory
