"""How frameworks relate to one another, and what they log beside the tags that have a role."""

from collections.abc import Collection, Sequence

EPOCHS_HPARAM = "num_train_epochs"
# Of Ultralytics, timm and most scripts whose tables have a row for each epoch.
TABLE_EPOCHS_HPARAMS = ("epochs", "num_epochs", "max_epochs", "n_epochs")
# Hugging Face's speed is such a count of all tokens ever, over the time since the last launch.
TOKEN_COUNTERS = ("train/num_input_tokens_seen", "num_input_tokens_seen", "total_tokens")
WITH_RUNNING_MEANS = frozenset({"keras"})  # Their loss is the mean of the epoch so far.
_BUILT_ON = {"llamafactory": "huggingface", "mindformers": "mindspore"}
_OWN_THE_LOOP = {"huggingface", "lightning", "keras", "mindspore"}
_PLUG_INTO_ANY = {"deepspeed", ""}
_FRAMEWORK_TAGS = (
    ("megatron", {"lm loss vs samples", "lm_loss_vs_samples", "lm loss validation"}),
    ("mindformers", {"loss_vs_samples", "B-samples-per-day"}),
    ("huggingface", {"train/epoch", "train/total_flos"}),
    ("deepspeed", {"Train/Samples/lr", "Train/Samples/train_loss"}),
    ("torchtitan", {"loss_metrics/global_avg_loss"}),
    ("verl", {"actor/pg_loss", "critic/rewards/mean"}),
    ("lightning", {"hp_metric"}),
    ("keras", {"epoch_loss", "batch_loss"}),
)


def guess_framework(tags: Collection[str]) -> str:
    if "iteration-time" in tags and "loss" in tags:  # Megatron's own loss is never just "loss".
        return "mindformers"
    return next((name for name, own in _FRAMEWORK_TAGS if not own.isdisjoint(tags)), "")


def most_specific(names: Sequence[str]) -> str:
    """A framework also writes the files of the one that it is built on."""
    return next(filter(None, (*filter(_BUILT_ON.__contains__, names), *names)), "")


def exclude_each_other(one: str, other: str) -> bool:
    """Whether no job can use both."""
    bases = {_BUILT_ON.get(name, name) for name in (one, other)} - _PLUG_INTO_ANY
    return len(bases) > 1 and not bases.isdisjoint(_OWN_THE_LOOP)
