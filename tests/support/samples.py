"""Where the sample files are."""

import os
from pathlib import Path

import pytest

CORPUS = Path(__file__).parents[1] / "fixtures" / "corpus"


def samples(name):
    """A folder of public data that is not ours to ship; the test is skipped without it."""
    root = os.environ.get("TRAINING_EXPORTER_SAMPLES")
    if not root or not (Path(root) / name).exists():
        pytest.skip(f"TRAINING_EXPORTER_SAMPLES does not hold {name}", allow_module_level=True)
    return Path(root) / name
