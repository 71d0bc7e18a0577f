import re

import pytest
import yaml

from tests.support.deployments import output_of
from tests.support.rules import ROOT, RULE_FILES, alert_rules, groups
from tests.support.tools import require
from training_exporter.config.model import Config
from training_exporter.core.vocabulary import IncidentKind
from training_exporter.notify.alert_text import RAISED_BY_UP, known_alerts
from training_exporter.stack.render import generated_files
from training_exporter.stack.wiring import compose_wiring

ALERTS = alert_rules()
NAMES = {rule["alert"] for rule in ALERTS}
RULE_TESTS = sorted(ROOT.glob("prometheus/tests/*.yml"))


def check(tool, *arguments):
    output_of(require(tool), *arguments)


@pytest.mark.parametrize("path", RULE_TESTS, ids=lambda path: path.stem)
def test_rules_behave(path):
    check("promtool", "test", "rules", path)


def test_the_servers_accept_the_shipped_files():
    check("promtool", "check", "config", "--lint-fatal", ROOT / "prometheus/prometheus.yml")
    check("amtool", "check-config", ROOT / "alertmanager/alertmanager.yml")


def test_the_shipped_files_are_what_the_templates_give():
    files = generated_files(Config(), compose_wiring(Config()))
    stale = [file.name for file in files if (ROOT / file.name).read_bytes() != file.content]
    assert not stale, "run `make rules`"


def test_every_alert_is_tested_both_firing_and_quiet():
    firing, quiet = set(), set()
    for path in RULE_TESTS:
        for test in yaml.safe_load(path.read_bytes())["tests"]:
            for case in test.get("alert_rule_test", ()):
                (firing if case["exp_alerts"] else quiet).add(case["alertname"])
            for case in test.get("promql_expr_test", ()):
                firing.update(re.findall(r'alertname="(\w+)"', str(case["exp_samples"])))
    assert firing == NAMES
    assert quiet == NAMES


def test_no_rule_reads_alerts_and_no_annotation_runs_a_query():
    assert not re.search(r"ALERTS|\| query", "".join(path.read_text() for path in RULE_FILES))


def test_every_kind_of_anomaly_has_an_alert():
    assert {rule["labels"].get("kind") for rule in ALERTS} >= {kind.value for kind in IncidentKind}


def test_what_the_exporter_has_judged_fires_at_the_next_evaluation():
    states = {"TrainingStalled", "TrainingCrashed", "TrainingEnded", "TrainingFinished"}
    judged = [rule for rule in ALERTS if "kind" in rule["labels"] or rule["alert"] in states]
    assert [rule["alert"] for rule in judged if "for" in rule] == []
    slower = [rule for group in groups() if "interval" in group for rule in group["rules"]]
    assert [rule["alert"] for rule in slower if "alert" in rule] == []


@pytest.mark.parametrize("rule", ALERTS, ids=lambda rule: rule["alert"])
def test_an_alert_has_a_severity_words_and_links(rule):
    annotations = rule["annotations"]
    assert rule["labels"]["severity"] in (
        ("none",) if rule["alert"] == "Watchdog" else ("critical", "warning", "info")
    )
    assert annotations["description"]
    assert "{{" not in annotations["summary"]
    assert annotations["runbook_url"].endswith(f"/runbooks#{rule['alert'].lower()}")
    for uid in re.findall(r"/d/([\w-]+)", annotations["dashboard_url"]) or [None]:
        assert (ROOT / f"grafana/dashboards/{uid}.json").exists()


def test_every_alert_has_a_finished_runbook():
    _, *sections = (ROOT / "docs/runbooks.md").read_text(encoding="utf-8").split("\n## ")
    # `up` raises alerts too, which no rule names.
    names = NAMES | {section.partition("\n")[0] for section in sections}
    parts = {
        section.partition("\n")[0]: re.findall(r"(?m)^\*\*(.+?)\.\*\* .{20}", section)
        for section in sections
    }
    assert parts == {name: ["Meaning", "How it can be wrong", "Check", "Do"] for name in names}


def test_the_manual_and_the_relay_know_every_alert():
    names = NAMES | set(RAISED_BY_UP)
    manual = (ROOT / "docs/alerts.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`((?:Training|Accelerator|Watchdog)\w*)`", manual)) == names
    assert set(known_alerts()) == names - {"Watchdog"}
