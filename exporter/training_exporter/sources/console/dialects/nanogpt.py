"""nanoGPT's train.py."""

from training_exporter.sources.console.dialects.dialect import Dialect
from training_exporter.sources.console.layout import Draft
from training_exporter.sources.console.pairs import read_pairs
from training_exporter.sources.console.phrase import Phrase

_STEP = Phrase("iter 0", r"iter 0+: loss \S+, time [0.]+ms")


def _read(text: str) -> Draft | None:
    match = _STEP.search(text)
    return read_pairs(text, match.start()) if match else None


DIALECT = Dialect(
    "nanogpt",
    read=_read,
    launch=Phrase("tokens per iteration will be"),
    plan=Phrase("max_iters", r"^(?:Overriding: )?max_iters ?= ?(\d{1,15})\b"),
)
