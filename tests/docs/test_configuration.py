import re

import pytest

from scripts.write_config_reference import PAGE, page
from training_exporter.config.load import load_config


def test_the_key_tables_are_current():
    assert PAGE.read_text("utf-8") == page(), "run: python scripts/write_config_reference.py"


@pytest.mark.parametrize("name", ["configuration", "chat", "security"])
def test_the_examples_load(tmp_path, name):
    examples = re.findall(r"(?s)```yaml\n(.*?)```", PAGE.with_stem(name).read_text("utf-8"))
    assert examples
    for example in examples:
        (tmp_path / "config.yml").write_text(example, "utf-8")
        assert load_config(tmp_path / "config.yml", {}).model_fields_set
