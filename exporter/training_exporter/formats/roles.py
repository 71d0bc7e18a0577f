"""Which tag is the loss, the learning rate and so on, whatever the framework calls it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import lru_cache
from math import isclose
from typing import NamedTuple

import numpy as np

from training_exporter.core.arrays import Floats
from training_exporter.core.vocabulary import Role


class TagKey(NamedTuple):
    folder: str  # The sub-writer's folder within the run; empty for the main one.
    tag: str


class Unit(NamedTuple):
    factor: float = 1.0
    inverse: bool = False

    def convert(self, values: Floats) -> Floats:
        if self.inverse:
            with np.errstate(divide="ignore"):
                return self.factor / values
        return values if self.factor == 1 else values * self.factor


class Guess(NamedTuple):
    role: Role
    score: int
    unit: Unit = Unit()


class Assignment(NamedTuple):
    slot: int
    unit: Unit


class Life(IntEnum):
    """The most that a tag's values have shown."""

    UNSEEN = 0
    ZERO = 1
    CONSTANT = 2
    MOVED = 3  # Once.
    MOVING = 4
    STOPPED = 5  # It moved, and is no longer logged.


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MILLISECONDS = Unit(0.001)
_CERTAIN = 200
_BY_MEASURE = 55  # For `mse` or `top1`: below a tag that names the role, above an auxiliary loss.
VERL_TAGS = {
    "actor/pg_loss": Guess(Role.LOSS, 99),
    "actor/lr": Guess(Role.LEARNING_RATE, 99),
    "actor/grad_norm": Guess(Role.GRAD_NORM, 99),
    "critic/rewards/mean": Guess(Role.REWARD, _CERTAIN),
    "perf/throughput": Guess(Role.TOKENS_PER_SECOND, _CERTAIN),
    "timing_s/step": Guess(Role.STEP_DURATION, _CERTAIN),
}
_KNOWN: dict[str, Guess | None] = {
    **VERL_TAGS,
    **{role.value: Guess(role, _CERTAIN) for role in Role},
    "train/loss": Guess(Role.LOSS, _CERTAIN + 1),
    "critic/score/mean": Guess(Role.REWARD, 99),  # verl's reward before any KL penalty.
    "rollout/ep_rew_mean": Guess(Role.REWARD, _CERTAIN),
    "charts/episodic_return": Guess(Role.REWARD, _CERTAIN),
    "EpRewMean": Guess(Role.REWARD, _CERTAIN),
    "throughput(tps)": Guess(Role.TOKENS_PER_SECOND, _CERTAIN),
    "iteration-time": Guess(Role.STEP_DURATION, _CERTAIN),
    "global_step/sec": Guess(Role.STEP_DURATION, _CERTAIN, Unit(inverse=True)),
    # Hugging Face's means over the whole run.
    "train/train_samples_per_second": None,
    "train/train_steps_per_second": None,
    "train_samples_per_second": None,
    "train_steps_per_second": None,
}
_BY_FRAMEWORK: dict[str, dict[str, Guess | None]] = {
    "huggingface": {"train/train_loss": None, "train_loss": None},
    "llamafactory": {"throughput": Guess(Role.TOKENS_PER_SECOND, _CERTAIN)},
    "mindformers": {"iteration-time": Guess(Role.STEP_DURATION, _CERTAIN, _MILLISECONDS)},
}

_WORD = re.compile(
    r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|训练|验证|测试|评估|损失|学习率|准确率|梯度|范数|奖励"
    r"|辅助|蒸馏|正则|任务|[^\W\d_]"
)
_GLUED_LOSS = re.compile(r"(?<=[a-z])(?<!\bg)(?<!_g)(?=loss)")  # `logloss`, but not `gloss`.
_EVALUATION = _words("val valid validation eval evaluation test testing dev 验证 测试 评估")
_SYSTEM = _words("system sys gpu gpus npu cpu mem memory ram util utilization power disk heartbeat")
_NEVER = _words("vs hparam best min max std var weight coef momentum decay ppl perplexity")
_TRAINING = _words("train training tr trn 训练")
_PER_STEP = _words("step batch iter iteration")
_NEUTRAL = (
    _TRAINING
    | _PER_STEP
    | _EVALUATION
    | _words("total all auto lm avg average mean global metric metrics scalar scalars summary")
    | _words("samples epoch rank data charts perf stats optim optimizer running main set 集")
)
_POLICY = _words("policy pi pg actor g gen generator generated")
_OPPONENT = _words("d dis disc discriminator")
_TOTAL = _words("total tot sum overall combined 总")
_MAIN = _words("task ce cross nll xent pix pixel pred prediction 任务")
_RECONSTRUCTION = _words("recon recons reconstruction")
_AUXILIARY = _words(
    "aux auxiliary kd distill distillation reg regularization regularisation penalty kl kld ent"
    " entropy balance balancing router gate z commit commitment wd sparsity mmd tv"
    " moe vq ortho orthogonality 辅助 蒸馏 正则"
)
# Without a word for training, these are often only reported.
_ERRORS = _words("mse rmse mae xent nll")
_PAIRWISE = _words("chosen rejected margin margins")
_ANSWER = _words("reward rewards logps")
_MARGIN = _words("margin margins")
_EXPLORATION_BONUS = _words("curiosity intrinsic rnd icm novelty")  # It falls as the agent learns.
_OUTCOME = _words("return returns score scores")  # A reward, but only if an agent is trained.
_AGENT = _words("policy actor pg ppo dqn td qf")
_SECOND = _words("s sec second seconds")


class _Naming(NamedTuple):
    """What a role is called, in every format."""

    spelling: str  # A pattern for whole names. In free text, nothing less gives a role.
    # A tag has the role if it holds a word of each group. `+` joins groups, `|` alternatives.
    words: str
    harmless: str = ""  # Further words that cost such a tag nothing.


_PER_SECOND = r"(?:_per_|_?/_?|per)s(?:ec(?:ond)?)?"
# The first that fits a tag counts.
_NAMINGS = {
    Role.LOSS_SCALE: _Naming(r"loss_?scale|grad_scale", "loss grad amp + scale scaler scaling"),
    Role.LOSS: _Naming(
        r"(?:(?:lm|total|batch|step|cur|curr|current|running|avg|average|mean|ce"
        r"|cross_?entropy)_?)?loss(?:_step|_total|_value|/train(?:/total)?|_train)?"
        r"|(?:平均|当前|总)?(?:[损損]失值?|loss)|(?:trainings)?verlust|потер[ия]|손실"
        r"|(?:p[eé]rdida|perda|perte)(?:_de_(?:entrenamiento|treino|treinamento))?",
        "loss losses 损失",
    ),
    Role.LEARNING_RATE: _Naming(
        r"(?:(?:cur|current)_)?(?:lr|learning_?rate)|(?:当前)?学习率",
        "lr lrs 学习率 | learning + rate",
    ),
    Role.GRAD_NORM: _Naming(
        r"(?:grad(?:ient)?|global|total|g)_?norm|norm|梯度范数",
        "gnorm gradnorm | grad grads gradient gradients global 梯度 + norm 范数",
        "actor l pre before clip unclipped model",
    ),
    Role.ACCURACY: _Naming(
        r"acc|accuracy|(?:准确|正确)率|精度", "acc accuracy accuracies 准确率", "top"
    ),
    Role.REWARD: _Naming(
        r"(?:(?:mean|avg|average|episode)_)?reward(?:_mean)?|(?:平均)?奖励"
        r"|(?:mean|avg|average|episode)_?return",
        "reward rewards rew 奖励 eprewmean | return returns ret + episode episodic ep rollout",
        "episode ep",
    ),
    Role.TOKENS_PER_SECOND: _Naming(
        rf"tok(?:ens?)?{_PER_SECOND}|tps",
        "tokens token tok + s sec second seconds",
        "per throughput speed",
    ),
    Role.SAMPLES_PER_SECOND: _Naming(
        rf"(?:curr)?(?:samples?|examples?|images?|imgs?|样本){_PER_SECOND}(?:/p)?|ips",
        "samples examples images imgs img + s sec second seconds",
        "per throughput speed",
    ),
    Role.STEP_DURATION: _Naming(
        r"(?:per_)?(?:step|iter|iteration|batch)_?time|dt|step_duration_seconds"
        r"|(?:elapsed_)?time(?:_per_|/)(?:step|iter|iteration|batch)"
        r"|(?:ms|s|sec)/(?:step|iter|it|batch)",
        "step batch iter iteration + time duration",
        "s sec second seconds per ms",
    ),
}
_SPELLING = re.compile("|".join(f"(?P<{r.value}>{n.spelling})" for r, n in _NAMINGS.items()))
_WORD_RULES = [
    (role, [_words(group) for group in alternative.split("+")], _words(naming.harmless))
    for role, naming in _NAMINGS.items()
    for alternative in naming.words.split("|")
]
# Names that say what is measured instead of its role, once the neutral words are taken off.
_MEASURES = {
    Role.LOSS: re.compile(
        r"mse|均 方 误 差|recon|nll|xent|b?ce|cross entropy|err [gd]|g (?:a|gan)"
    ),
    Role.ACCURACY: re.compile(r"top|(?:m ap|map)(?: b)?"),
}
# What some call their loss, and others anything. Beside these words, only neutral ones may stand.
_STAND_INS = re.compile(
    r"(?:(?:sum |root )?squared? |abs(?:olute)? |recon\w* )?err(?:or)?|obj(?:ective)?(?: value)?"
    r"|(?:cur|current) cost|cost|criterion|huber|smooth l|bp[bc]|[lj]|误 差"
)
# `l_pix`, `Ltot`
_SHORT_FOR_LOSS = re.compile(r"(?i)(?<![^/])l(?:_(?!rate|norm|inf)(?=[a-z])|(?=tot|pix|rec$))")
_TRAINING_PREFIX = re.compile(
    r"^(?:train(?:ing)?[_/.]?|trn?_|fine_?tun(?:e|ing)_|(?:训练|訓練|훈련|학습)集?_?)"
)
EVALUATION_PREFIX = re.compile(
    r"^(?:(?:val(?:id(?:ation)?|i)?|eval(?:uation)?|dev|test(?:ing)?)[_/.]?"
    r"|(?:验证|测试|评估|驗證|検証|測試|검증)集?_?)"
)
_IN_EVALUATION = {Role.LOSS: Role.EVAL_LOSS, Role.ACCURACY: Role.ACCURACY}
# A lone `g_loss` is the loss, but a lone `grad_norm/layer3` is not the gradient norm.
_TOLERATE_OTHER_WORDS = {Role.LOSS, Role.LEARNING_RATE, Role.ACCURACY, Role.REWARD}
_MUST_MOVE = {Role.LOSS, Role.EVAL_LOSS, Role.REWARD}
_SUM_BONUS = 25
_TRAINING_BONUS = 4
# A tag called just `total`: above `ce`, and above `cls_loss` only where it is seen to be the sum.
_TOTAL_OF_LOSSES = Guess(Role.LOSS, 70)
_GENERATOR = Guess(Role.LOSS, _BY_MEASURE - 1)  # Just `G`, which is a loss only beside a `D`.
# Just `train`. An accuracy begins below this range, or as a percentage above it.
_OF_TRAINING, _FIRST_LOSSES = Guess(Role.LOSS, 30), (1, 15)
_FIRST_FALL = 0.9  # Below the range, only a loss begins with such a fall.
UNNAMED = "unnamed"  # The number in `Epoch 3: 0.412`, which is judged in the same way.
_STAND_IN = Guess(Role.LOSS, 35)
_DOUBTFUL = (_TOTAL_OF_LOSSES, _GENERATOR, _OF_TRAINING, _STAND_IN)
_PLAYERS = _words("g gen generator gloss"), _OPPONENT | {"dloss"}
_SPELLING_SCORE = 50  # `dt` or `norm` gives way to a tag that says more.


def normalise(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


@lru_cache(maxsize=1024)
def spelt_role(name: str) -> tuple[str | None, bool | None]:
    """The role that a normalised name spells, and whether it says that it is from evaluation."""
    for prefix, evaluated in ((None, None), (_TRAINING_PREFIX, False), (EVALUATION_PREFIX, True)):
        if match := _SPELLING.fullmatch(prefix.sub("", name) if prefix else name):
            return match.lastgroup, evaluated
    if re.fullmatch(r"loss[_/](?:val|valid|eval|test)|(?:avg|average|mean)_val\w*_loss", name):
        return Role.LOSS.value, True
    if re.fullmatch(r"(?:avg|average|mean)_train(?:ing)?_loss", name):
        return Role.LOSS.value, False
    return None, None


def _spell_out(key: TagKey) -> list[str]:
    name = f"{key.folder}/{_SHORT_FOR_LOSS.sub('loss_', key.tag)}"
    return [word.lower() for word in _WORD.findall(_GLUED_LOSS.sub("_", name[:200]))]


@lru_cache(maxsize=8192)
def words_of(key: TagKey) -> frozenset[str]:
    return frozenset(_spell_out(key))


def compares_answers(keys: Sequence[TagKey]) -> bool:
    """DPO, its kin and reward models. Only the margin between two rewards means anything there."""
    names = {words_of(key) - _NEUTRAL for key in keys}
    is_reward_model = {_words("margin"), _words("accuracy")} <= names
    return is_reward_model or any(
        words & _PAIRWISE and words & _ANSWER and words <= _PAIRWISE | _ANSWER for words in names
    )


def names_opponents(tags: Iterable[str]) -> bool:
    """Whether a GAN's two losses go by the bare names of its networks."""
    names = {tag.lower().rpartition("/")[2] for tag in tags}
    return not any(map(names.isdisjoint, _PLAYERS))


def stated_role(key: TagKey) -> Role | None:
    """The role that the name gives, whatever else is logged."""
    guess = guess_role(key)
    return None if guess is None or any(guess is each for each in _DOUBTFUL) else guess.role


def may_stand_for_loss(tag: str) -> bool:
    return guess_role(TagKey("", tag)) is _STAND_IN


def is_evaluation(key: TagKey) -> bool:
    return not _EVALUATION.isdisjoint(words_of(key))


def is_housekeeping(key: TagKey) -> bool:
    """Written by a monitoring thread or once at start, so it says nothing about progress."""
    return key.tag == "hp_metric" or not words_of(key).isdisjoint(_SYSTEM | {"hparam"})


@lru_cache(maxsize=8192)
def guess_role(key: TagKey, framework: str = "") -> Guess | None:
    words = words_of(key)
    evaluation = not words.isdisjoint(_EVALUATION)
    if not (key.folder and evaluation):
        for known in (_BY_FRAMEWORK.get(framework, {}), _KNOWN):
            if key.tag in known:
                return known[key.tag]
    if not words.isdisjoint(_NEVER):
        return None
    if words - _TRAINING == {"total"}:
        return _TOTAL_OF_LOSSES
    if words - _TRAINING == {"cost"}:  # With more words, a cost is a time.
        return Guess(Role.LOSS, _BY_MEASURE)
    if key.tag.lower().rpartition("/")[2] in _PLAYERS[0] and len(words - _TRAINING) == 1:
        return _GENERATOR
    if key.tag.lower() in ("train", UNNAMED) and not key.folder:
        return _OF_TRAINING
    guess = _guess_by_words(words, evaluation)
    if guess is None and words_of(TagKey(key.folder, "")) <= _NEUTRAL:
        name, evaluated = spelt_role(normalise(key.tag))
        guess = Guess(Role(name), _SPELLING_SCORE) if name else None
        evaluation = evaluation or bool(evaluated)
    guess = guess or _guess_by_measure(key)
    if guess is None and words & _ERRORS and not evaluation:
        lone = _STAND_IN if words - _NEUTRAL <= _ERRORS else None
        guess = Guess(Role.LOSS, _BY_MEASURE - 2) if words & _TRAINING else lone
    if guess and evaluation:
        role = _IN_EVALUATION.get(guess.role)
        return Guess(role, guess.score + 20) if role else None
    if guess and guess.role is Role.STEP_DURATION and "ms" in words and not guess.unit.inverse:
        return guess._replace(unit=_MILLISECONDS)
    return guess


def _guess_by_words(words: frozenset[str], evaluation: bool) -> Guess | None:
    if "epoch" in words and words <= _TRAINING | {"epoch", "rank", "current", "trainer"}:
        return _scored(Role.EPOCH, words, words)
    if {"steps", "per"} <= words and not words.isdisjoint(_SECOND) and not evaluation:
        guess = _scored(Role.STEP_DURATION, words, _SECOND | {"steps", "per"})
        return guess and guess._replace(unit=Unit(inverse=True))
    for role, groups, harmless in _WORD_RULES:
        if (role in _IN_EVALUATION or not evaluation) and all(words & group for group in groups):
            return _scored(role, words, harmless.union(*groups), evaluation)
    return None


def _guess_by_measure(key: TagKey) -> Guess | None:
    name = " ".join(word for word in _spell_out(key) if word not in _NEUTRAL)
    is_numbered = any(map(str.isdigit, key.tag))  # `err5` is a share, and `l2` may be a norm.
    is_distance = name == "smooth l" or (name == "l" and words_of(key) & _TRAINING)
    is_distance = is_distance or key.tag == "L1"
    if _STAND_INS.fullmatch(name) and (is_distance or not is_numbered):
        return _STAND_IN
    score = _BY_MEASURE - bool(words_of(key) & _OPPONENT)  # `errG` before `errD`.
    return next((Guess(r, score) for r, one in _MEASURES.items() if one.fullmatch(name)), None)


def _scored(
    role: Role, words: frozenset[str], own_words: frozenset[str], evaluation: bool = False
) -> Guess | None:
    others = words - own_words - _NEUTRAL - _TOTAL
    if others and role not in _TOLERATE_OTHER_WORDS:
        return None
    if role is Role.REWARD and others & _EXPLORATION_BONUS:
        return None
    # Training is best seen step by step, and an evaluation as a whole.
    fine, coarse = not words.isdisjoint(_PER_STEP), "epoch" in words - own_words
    wanted, unwanted = (coarse, fine) if evaluation else (fine, coarse)
    score = 100 - 10 * len(others) + 2 * wanted - 5 * unwanted
    for favoured, bonus in ((_TRAINING, _TRAINING_BONUS), (_TOTAL, 3), (_MAIN, 2), (_POLICY, 1)):
        score += bonus * (not words.isdisjoint(favoured))
    if role is Role.LOSS and words & _AUXILIARY and not words & (_MAIN | _TOTAL):
        score -= 50
    return Guess(role, score)


def assign_roles(
    keys: Sequence[TagKey],
    framework: str,
    overrides: Mapping[Role, str | None],
    lives: Sequence[int],
    firsts: Sequence[float],
    retired: Collection[int] = (),
    seconds: Sequence[float] = (),
) -> dict[Role, Assignment]:
    """The best tag for each role, by name and by values.

    A loss or reward that has not moved, or has stopped, gives way to one that keeps moving. The gap
    between the tests stops tags that are logged in turn from overtaking each other at the start.
    Among ranks the first wins, unless it has only logged zeros, as early pipeline stages do.
    The `retired` tags belong to an earlier phase, and come last.
    """
    guesses = {
        slot: guess
        for slot, key in enumerate(keys)
        if (guess := _guess_in_context(key, keys, framework, overrides)) is not None
    }
    totals = {slot for slot, guess in guesses.items() if guess is _TOTAL_OF_LOSSES}
    has_terms = any(g.role is Role.LOSS for slot, g in guesses.items() if slot not in totals)
    for slot in totals:
        if not has_terms or float(firsts[slot]).is_integer():  # Such as a count of samples.
            del guesses[slot]
    for slot in [slot for slot, guess in guesses.items() if guess is _OF_TRAINING]:
        first = float(firsts[slot])
        falls = bool(seconds) and 0 < seconds[slot] < _FIRST_FALL * first < _FIRST_FALL
        if not (falls or _FIRST_LOSSES[0] < first < _FIRST_LOSSES[1]) or first.is_integer():
            del guesses[slot]
    if Role.REWARD not in overrides and compares_answers(keys):
        guesses = {
            slot: guess
            for slot, guess in guesses.items()
            if guess.role is not Role.REWARD or words_of(keys[slot]) & _MARGIN
        }
    moving = _MUST_MOVE & {g.role for slot, g in guesses.items() if lives[slot] == Life.MOVING}
    # A bar repeats no value, so a slow mean can seem to stop. An epoch's mean is no successor.
    going_on = _MUST_MOVE & {
        guess.role
        for slot, guess in guesses.items()
        if lives[slot] == Life.MOVING and "epoch" not in words_of(keys[slot])
    }
    sums = _sums({slot: firsts[slot] for slot, g in guesses.items() if g.role is Role.LOSS})

    def rank(slot: int) -> tuple[object, ...]:
        guess, life = guesses[slot], lives[slot]
        is_idle = guess.role in moving and life < Life.MOVED
        is_idle |= guess.role in going_on and life == Life.STOPPED
        is_sum = slot in sums and not words_of(keys[slot]) & _OPPONENT
        score = guess.score + _SUM_BONUS * is_sum
        return slot in retired, is_idle, -score, life <= Life.ZERO, _natural_order(keys[slot])

    roles: dict[Role, Assignment] = {}
    for slot in sorted(guesses, key=rank):
        roles.setdefault(guesses[slot].role, Assignment(slot, guesses[slot].unit))
    return roles


def _sums(firsts: Mapping[int, float]) -> list[int]:
    """The loss, whatever it is called, that is the sum of the others."""
    terms = {slot: value for slot, value in firsts.items() if value}
    half = sum(terms.values()) / 2
    return [
        s for s, value in terms.items() if len(terms) > 2 and isclose(value, half, rel_tol=5e-4)
    ]


def overridden_role(key: TagKey, overrides: Mapping[Role, str | None]) -> Role | None:
    names = (key.tag, f"{key.folder}/{key.tag}")
    return next((role for role, tag in overrides.items() if tag in names), None)


def _guess_in_context(
    key: TagKey, keys: Sequence[TagKey], framework: str, overrides: Mapping[Role, str | None]
) -> Guess | None:
    guess = guess_role(key, framework)
    if role := overridden_role(key, overrides):
        return Guess(role, _CERTAIN, guess.unit if guess and guess.role is role else Unit())
    if guess is _GENERATOR and not names_opponents(each.tag for each in keys):
        return None
    if guess and words_of(key) & _RECONSTRUCTION and _leads_a_gan(key, keys):
        guess = guess._replace(score=guess.score + 2)
    if guess and guess.role is Role.LOSS and _is_term_beside_generator(key, keys):
        guess = guess._replace(score=guess.score - _TRAINING_BONUS - 1)
    if guess is None and _is_outcome(key) and any(map(_names_an_agent, keys)):
        guess = Guess(Role.REWARD, _SPELLING_SCORE - 1)
    # MindFormers' PyNative trainer logs TFLOP/s under the same tag, and no samples per day.
    if key.tag == "throughput" and TagKey(key.folder, "B-samples-per-day") in keys:
        guess = Guess(Role.SAMPLES_PER_SECOND, _CERTAIN)
    return None if guess is None or guess.role in overrides else guess


def _leads_a_gan(key: TagKey, keys: Sequence[TagKey]) -> bool:
    """A generator's loss is the whole where it comes first, and else only one more term."""
    losses = [each for each in keys if stated_role(each) is Role.LOSS]
    return losses[:1] == [key] and any(words_of(each) & _OPPONENT for each in losses)


def _is_term_beside_generator(key: TagKey, keys: Sequence[TagKey]) -> bool:
    """A word for training makes `train_pi_loss` no more the whole than `g_loss` is."""
    words = words_of(key)
    if not words & _TRAINING or words & (_PLAYERS[0] | _TOTAL) or words <= _NEUTRAL | {"loss"}:
        return False
    losses = (words_of(each) for each in keys if stated_role(each) is Role.LOSS)
    return any(each & _PLAYERS[0] and not each & _TRAINING for each in losses)


def _is_outcome(key: TagKey) -> bool:
    words = words_of(key) - _NEUTRAL
    return len(words) == 1 and words <= _OUTCOME and not is_evaluation(key)


def _names_an_agent(key: TagKey) -> bool:
    words = words_of(key)
    return words - _NEUTRAL == {"epsilon"} or bool(words & _AGENT and stated_role(key) is Role.LOSS)


def _natural_order(key: TagKey) -> tuple[int, str, bool, int, str]:
    return len(key.folder), key.folder, not key.tag.isascii(), len(key.tag), key.tag
