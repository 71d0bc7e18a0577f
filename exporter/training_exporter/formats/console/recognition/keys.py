"""What the words around a number say about it, beyond the roles in `formats.roles`."""

import re
from functools import lru_cache

from training_exporter.core.vocabulary import Role
from training_exporter.formats.roles import EVALUATION_PREFIX, spelt_role

LOSS = Role.LOSS.value
EVAL_LOSS = Role.EVAL_LOSS.value
EPOCH = Role.EPOCH.value
DURATION = Role.STEP_DURATION.value
TOKEN_RATE = Role.TOKENS_PER_SECOND.value
SAMPLE_RATE = Role.SAMPLES_PER_SECOND.value
# Of Hugging Face's last dict.
RUN_TOTALS = ("train_runtime", "train_steps_per_second", EPOCH)
ROLES = frozenset(role.value for role in Role)
_MEAN_LOSS = "mean_loss_of_epoch"

_GLOBAL_STEP = re.compile(
    r"global_?steps?|num_updates|timesteps?|total_?it(?:er)?|episodes?|全局步数?"
)
_STEP = re.compile(
    r"(?:train)?steps?|n?iters?|it[eé]ra(?:tions?|ci[oó]n|ção|zione)|itr?|updates?|schritt|pass?o"
    r"|шаг|итерация|步数?|步骤|迭代(?:次数)?|训练次数|스텝|ステップ|イテレーション"
)
_BATCH = re.compile(r"(?:mini)?batch(?:es)?|批次?")
# `step_idx`, `Ep.`
_NUMBERING = re.compile(r"(?:_i|_out(?:er)?|_?(?:idx?|index|num(?:ber)?|no))?\.?$")
_EPOCH = re.compile(
    r"epoch[se]?|ep|epo|round|pass|[eé]poca|époque|эпоха|轮次?|轮数|周期"
    r"|에폭|エポック"
)
_NOT_A_COUNTER = re.compile(
    r"(?:^|_)(?:max|total|num|number|of|per|warmup|every|save|eval|logging|log|best|accumulation"
    r"|skipped|nan|start|remaining|after|micro|decay|last|lr)_$"
)
_SECONDS = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6, "s": 1.0, "sec": 1.0, "secs": 1.0, "秒": 1.0}
_NOT_A_TRAINING_LOSS = re.compile(
    r"packet|pkt|stop|profit|path|data|signal|return_loss|weight(?!ed)|coef|scal|factor|best|min_|lambda"
)
# Losses by other names. Which of a run's tags is its loss is for `formats.roles` to say.
_OTHER_LOSS = re.compile(
    r"(?:\w+/(?=train))?(?:train(?:ing)?(?:'s)?[_/. -]?)?(?:(?:avg|mean|total)[_ ])?"
    r"(?:r?mse|mae|nll|b?ce|xent|cross[_ -]?entropy|elbo|recon|cost|errg"
    r"|l_[a-z]\w*|l(?:tot|total|pix|rec))(?:_train|_trn)?"
    r"|train(?:ing)?[_ ]err(?:or)?|均方误差"
)


@lru_cache(maxsize=1024)
def counter_of(key: str) -> str | None:
    """'global', 'step', 'iter', 'batch' or 'epoch' if the normalised key ends in such a word."""
    key = _NUMBERING.sub("", key)
    starts = [0, *(match.end() for match in re.finditer(r"[_/.]|训练|当前", key))]
    for start in starts:
        word = key[start:]
        if _GLOBAL_STEP.fullmatch(word):
            return "global"
        if _NOT_A_COUNTER.search(key[:start]) or key[:start].endswith(("s/", "sec/", "time/")):
            continue
        if "loss" in key[:start] or "acc_" in key[:start] or "time_" in key[:start]:
            return None
        if _EPOCH.fullmatch(word):
            return "epoch"
        if _BATCH.fullmatch(word):
            return "batch"
        if _STEP.fullmatch(word):
            return "iter" if word.startswith("it") else "step"
    return None


def role_of_unit(unit: str) -> str | None:
    """Speeds are often known by their unit alone, as in `Speed: 1280 tokens/sec`."""
    role = spelt_role(unit)[0] if "/" in unit else None
    return role if role in (DURATION, TOKEN_RATE, SAMPLE_RATE) else None


def seconds_in(unit: str) -> float | None:
    return _SECONDS.get(unit.partition("/")[0])


def shows_learning(tag: str) -> bool:
    """Whether only a training loop would print this beside a step."""
    lowered = tag.lower()
    if tag in (LOSS, Role.REWARD.value) or _OTHER_LOSS.fullmatch(lowered):
        return True
    is_loss = "loss" in lowered or "损失" in lowered
    return (
        is_loss
        and not _NOT_A_TRAINING_LOSS.search(lowered)
        and not EVALUATION_PREFIX.match(lowered)
    )


def as_evaluation(tags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"eval_{tag}" if tag in (LOSS, Role.ACCURACY.value) else tag for tag in tags)


def as_mean(tags: tuple[str, ...]) -> tuple[str, ...]:
    """For a loss that is printed once an epoch, beside one that is printed at each step."""
    return tuple(_MEAN_LOSS if tag == LOSS else tag for tag in tags)
