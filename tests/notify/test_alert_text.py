import re

import pytest

from tests.support.alert_payloads import alert, crash, parsed
from training_exporter.config.notify import ChatTarget
from training_exporter.notify.digest import compose
from training_exporter.notify.target import Target

STARTED = parsed(alert())[0].started_at


def texts(*alerts, language="en", age=20):
    target = Target("bot", ChatTarget(type="wecom", url="https://bot.example"), language)
    return [target.service.text(each) for each in compose(parsed(*alerts), target, STARTED + age)]


def test_a_crash_in_english():
    assert texts(crash()) == [
        "🔴 Training crashed: qwen/sft\n"
        "Host: node01\n"
        "Step: 330 of 1000\n"
        "Cause: out of memory on the device\n"
        "Error: torch.OutOfMemoryError: CUDA out of memory.\n"
        "Dashboard: http://grafana.example/d/training-run?var-run=qwen/sft\n"
        "Runbook: http://node01:9606/runbooks#trainingcrashed"
    ]


def test_a_late_stall_in_chinese():
    stall = alert(host="gpu7", step="12", duration_seconds="3725", cards="nvidia 0: 0% 71.2GiB")
    assert texts(stall, language="zh", age=900) == [
        "🔴 训练停滞：qwen/sft\n主机：gpu7\n来源：node01\n步数：12\n无进展时长：1 小时 2 分钟\n"
        "加速卡：nvidia 0: 0% 71.2GiB\n首次触发：15 分钟前"
    ]


def test_value_against_expected():
    spike = alert("TrainingLossSpike", tag="train/loss", value="6.1", expected="2")
    assert "Value: train/loss = 6.1, expected 2" in texts(spike)[0]


def test_somebody_elses_alert():
    labels = {"instance": "db:9100", "mount": "/data", "severity": "page"}
    other = alert("DiskFull", None, labels=labels, summary="Disk is full", description="2% left")
    assert texts(other) == ["🟡 DiskFull: db:9100\nDisk is full\n2% left\nmount=/data"]


@pytest.mark.parametrize("state", ["stalled", "inactive", "starting", ""])
def test_recovery_is_claimed_only_of_a_running_run(state):
    assert texts(alert(status="resolved", state="running"))[0].startswith("🟢 Training recovered")
    assert "recovered" not in texts(alert(status="resolved", state=state))[0]
    assert "恢复" not in texts(alert(status="resolved", state=state), language="zh")[0]


def test_a_list_does_not_mix_recovered_runs_with_others():
    states = ["running", "inactive"] * 5
    (text,) = texts(
        *(alert(run=f"{s}-{i}", status="resolved", state=s) for i, s in enumerate(states))
    )
    (recovered,) = [part for part in text.split("\n\n") if "recovered" in part]
    assert recovered.count("running-") == 5 and "inactive" not in recovered


def test_a_dozen_alerts_keep_a_fact_each():
    (text,) = texts(*(crash(f"run{number}") for number in range(12)))
    assert text.startswith(
        "🔴 Training crashed (12)\nDashboard: http://grafana.example/d/training-run\n"
    )
    assert "· run7 (node01): step 330, out of memory on the device" in text


def test_in_a_burst_the_odd_one_out_is_told_in_full_and_first():
    warnings = [alert(run=f"run{i}", labels={"severity": "warning"}) for i in range(200)]
    pages = texts(*warnings, crash())
    assert pages[0].startswith(texts(crash())[0]) and len(pages) <= 4
    assert all("Training stalled (200)" in page for page in pages)


def test_long_names_stay_distinct():
    first, second = (texts(alert(run="长" * 400 + end)) for end in "ab")
    assert first != second


def test_a_long_list_says_what_its_alerts_have_in_common():
    burst = [crash(f"r{number}", message=f"rank {number}") for number in range(50)]
    (text,) = texts(*burst)
    assert text.startswith("🔴 Training crashed (50)\nCause: out of memory on the device\nDash")
    (text,) = texts(*burst, crash("other", cause="killed"))
    assert "Cause" not in text


def test_listed_alerts_of_one_host_can_be_told_apart():
    def of_host(name, message, **labels):
        return alert(name, None, labels=labels, host="n1", message=message)

    (text,) = texts(
        *(of_host("TrainingFolderUnreadable", root, root=root) for root in ("/a", "/b", "/c")),
        *(of_host("AcceleratorBackendDown", name, vendor=name) for name in ("amd", "ascend")),
        *(of_host("AcceleratorFault", "xid_79", vendor="nvidia", device=n) for n in "01"),
    )
    assert re.findall("· n1 (.*)", text) == [
        *("amd", "ascend", "nvidia 0: xid_79", "nvidia 1: xid_79", "/a", "/b", "/c")
    ]


def test_a_throttle_reason_is_put_into_words():
    throttled = alert("AcceleratorThrottled", None, message="hardware_thermal")
    assert "原因：温度过高" in texts(throttled, language="zh")[0]


def test_a_title_is_not_said_twice():
    prose = {"summary": "An exporter cannot be reached", "description": "No scrape of n1:9606."}
    assert texts(alert("TrainingExporterDown", None, host="n1", **prose)) == [
        "🔴 Exporter cannot be reached: n1\nNo scrape of n1:9606."
    ]


def test_a_slowdown_is_not_taken_for_a_value_of_the_loss():
    slow = alert("TrainingSlowdown", tag="train/loss", value="3.2", expected="1.1")
    assert "Seconds a step: 3.2, expected 1.1" in texts(slow)[0]


def test_a_list_of_runs_links_to_the_page_of_all_and_to_no_silence():
    def links(run):
        return {"dashboard_url": f"http://n1/runs/{run}", "silence_url": f"http://am/#/new?f={run}"}

    (text,) = texts(*(crash(run, **links(run)) for run in "abcdefg"))
    assert "Dashboard: http://n1/\n" in text
    assert "Silence" not in text


def test_the_alerts_of_up_have_titles_and_say_how_they_ended():
    over = alert("TrainingDataFolderFull", None, status="resolved", host="n1", summary="Has room.")
    assert texts(over) == ["⚪ [No longer firing] Monitoring's data folder is full: n1\nHas room."]


@pytest.mark.parametrize("message", ["exit code 3", "exit code 3; the log ends: no data, sorry"])
def test_an_exit_code_that_opens_the_error_is_given_once(message):
    (text,) = texts(alert("TrainingCrashed", message=message, exit_status="3"))
    assert message in text
    assert "Exit status" not in text
