import re
from pathlib import Path

import pytest

from scripts.write_metrics_reference import PAGE, page
from training_exporter.config.load import load_config

TOP = Path(__file__).parents[2]
PAGES = [*sorted(TOP.glob("*.md")), *sorted((TOP / "docs").glob("*.md"))]


def test_the_metric_tables_are_current():
    assert PAGE.read_text("utf-8") == page(), "run: make generate"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", (TOP / "README.md").read_text("utf-8")))
    assert listed == {path.name for path in (TOP / "docs").glob("*.md")}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text("utf-8"))
    assert [target for target in targets if not (path.parent / target).exists()] == []


@pytest.mark.parametrize("name", ["README.md", "docs/runs.md", "docs/sources.md"])
def test_the_config_examples_load(tmp_path, name):
    examples = re.findall(r"(?s)```yaml\n(.*?)```", (TOP / name).read_text("utf-8"))
    assert examples
    for example in examples:
        (tmp_path / "config.yml").write_text(example, "utf-8")
        assert load_config(tmp_path / "config.yml", {}).model_fields_set
