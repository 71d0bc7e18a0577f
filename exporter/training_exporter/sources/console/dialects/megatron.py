"""Megatron-LM and its forks (Megatron-DeepSpeed, MindSpeed, GPT-NeoX)."""

from training_exporter.sources.console import keys
from training_exporter.sources.console.dialects.dialect import Dialect
from training_exporter.sources.console.layout import Draft
from training_exporter.sources.console.pairs import read_pairs
from training_exporter.sources.console.phrase import Phrase

# Megatron leaves a loss that is NaN out of the line, and counts it here instead.
NAN_COUNT = "number_of_nan_iterations"

_STEP = Phrase("elapsed time per iteration", r"iteration +0+/ *0+ \|")
_VALIDATION = Phrase("loss at|results at", r"(validation|test) (?:loss|results) at [^|]{0,80}\|")


def _read(text: str) -> Draft | None:
    if match := _STEP.search(text):
        draft = read_pairs(text, match.start())
        draft.per_epoch, draft.leads = False, True
        return draft
    match = _VALIDATION.search(text)
    if not match:
        return None
    values = read_pairs(text, match.end()).values
    loss = [value for value in values if value.tag == keys.LOSS]
    is_test = "test" in match[0].lower()
    return Draft(values=[v._replace(tag="test_loss" if is_test else keys.EVAL_LOSS) for v in loss])


DIALECT = Dialect(
    "megatron",
    read=_read,
    banner=Phrase("megatron/training|[before the start of training step]"),
    launch=Phrase("using world size: ", r"using world size: \d+, data.parallel.size"),
    finished=Phrase(
        "after training is done|exiting program",
        r"after training is done|exiting program (?:at iteration|after [\d.]+ minutes)",
    ),
    plan=Phrase(
        "train_iters|setting training",
        r"(?:^ *train_iters \.{3,} |setting training iterations to (?:constant )?)(\d{1,15})",
    ),
)
