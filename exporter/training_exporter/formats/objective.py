"""What a run optimises, and which tags help to judge its reward, going by what it logs."""

import re
from collections.abc import Mapping, Sequence

from training_exporter.core.vocabulary import Objective, Role
from training_exporter.formats.roles import (
    Assignment,
    Life,
    TagKey,
    compares_answers,
    is_evaluation,
    names_opponents,
    stated_role,
    words_of,
)

# Words in the name of a loss.
_OF_A_POLICY = frozenset(
    ["policy", "actor", "pg", "ppo", "grpo", "td", "qf", "dqn", "critic", "value"]
)
_OF_A_GAN = frozenset(["g", "generator", "discriminator", "disc", "gan"])
# One of each makes a GAN too. Alone, either is ambiguous.
_OF_RIVALS = frozenset(["gen", "adv", "adversarial"]), frozenset(["d", "dis", "critic"])
# In the name of any tag.
_OF_ROLLOUTS = re.compile(
    r"clipfrac|approx_?kl|advantage|exploration|per_episode"
    r"|(\b|_)(td_err|q_val|(mean|avg|max)_q\b|ep(isode)?_(len|score|steps|duration))"
)
_OF_FORGERY = re.compile(r"(\b|_)(d|disc|discriminator)_fake")
# Beside `reward`: it is what a model predicts, and nothing that a policy has earned.
_OF_A_PREDICTION = frozenset(
    ["pred", "predicted", "mse", "mae", "error", "pos", "neg", "diff", "gap", "corr"]
)

_BESIDE_REWARD = (frozenset(["kl", "approxkl"]), frozenset(["entropy", "ent"]))
_OF_ONE_UPDATE = frozenset(["ppo", "approx", "approxkl"])  # Such a KL shows no drift.
_NOT_THE_VALUE = frozenset(["coef", "coeff", "weight", "beta", "target", "cross", "min", "max"])


def guess_objective(
    keys: Sequence[TagKey], lives: Sequence[int], roles: Mapping[Role, Assignment]
) -> Objective:
    """A loss that has only ever been 0 is switched off, and counts only if there is no other."""
    if compares_answers(keys):  # It logs rewards, but its loss is a classifier's.
        return Objective.SUPERVISED
    if Role.REWARD in roles and not words_of(keys[roles[Role.REWARD].slot]) & _OF_A_PREDICTION:
        return Objective.REINFORCEMENT
    losses = set(words_of(keys[roles[Role.LOSS].slot]) if Role.LOSS in roles else ())
    for key, life in zip(keys, lives, strict=True):
        words, name = words_of(key), key.tag.lower()
        explores = name.rpartition("/")[2] == "epsilon"  # But not `adam_epsilon`.
        if explores or (_OF_ROLLOUTS.search(name) and not is_evaluation(key)):
            return Objective.REINFORCEMENT
        if stated_role(key) is Role.LOSS and life > Life.ZERO:
            losses |= words
        if _OF_FORGERY.search(name) and life > Life.ZERO:
            losses |= _OF_A_GAN
    is_gan = losses & _OF_A_GAN or all(losses & words for words in _OF_RIVALS)
    if is_gan or names_opponents(key.tag for key in keys):
        return Objective.ADVERSARIAL
    return Objective.REINFORCEMENT if losses & _OF_A_POLICY else Objective.SUPERVISED


def beside_reward(keys: Sequence[TagKey]) -> list[int]:
    """The slots of the KL and the entropy: of each, the one with the plainest name."""
    found = []
    for names in _BESIDE_REWARD:
        ranked = [
            (bool(words & _OF_ONE_UPDATE), "loss" in words, len(words), key, slot)
            for slot, key in enumerate(keys)
            if (words := words_of(key)) & names
            and not (words & _NOT_THE_VALUE or is_evaluation(key))
        ]
        found += [min(ranked)[-1]] if ranked else []
    return found
