"""The outside programs that tests drive. `make tools` gets them."""

import os
import shutil
from pathlib import Path

import pytest

_OWN_TOOLS = Path(__file__).parents[2] / ".tools" / "bin"
_OTHER_NAMES = {
    "alertmanager": ("prometheus-alertmanager",),
    "chromium": ("chromium-browser", "google-chrome"),
}


def require(name):
    """The program's path. Without it the test is skipped, or fails under CI=true."""
    search = os.pathsep.join([os.environ.get("PATH", os.defpath), str(_OWN_TOOLS)])
    for candidate in (name, *_OTHER_NAMES.get(name, ())):
        if path := shutil.which(candidate, path=search):
            return path
    message = f"{name} is not installed; `make tools` gets it"
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message, allow_module_level=True)
