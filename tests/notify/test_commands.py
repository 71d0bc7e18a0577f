import subprocess
from datetime import datetime, timezone

import yaml

from tests.support import servers
from tests.support.alert_payloads import alert
from tests.support.chat_mocks import SECRET, TOKEN
from tests.support.servers import wait_until
from tests.support.smtp import smtp_server


def config_file(folder, **keys):
    path = folder / "config.yml"
    path.write_text(yaml.safe_dump(keys))
    return path


def run(folder, *arguments, **variables):
    environment = servers.environment(folder, **variables)
    return subprocess.run(
        [*servers.COMMAND, *arguments], capture_output=True, text=True, env=environment
    )


def test_notify_test_tries_everything_and_explains(tmp_path, start_bot, stack):
    good, bad = start_bot("wecom"), start_bot("dingtalk")
    mailbox, hook = (
        stack.enter_context(smtp_server(tmp_path)),
        stack.enter_context(servers.webhook()),
    )
    chat = [{**bad.target, "secret": "SECwrong"}, {**good.target, "match": {"team": "nlp"}}]
    path = config_file(
        tmp_path, language="zh", chat=chat, mail=mailbox.settings, heartbeat_url=hook.url
    )
    done = run(tmp_path, "notify-test", "--config", path, **mailbox.environment)
    first, *rest = done.stdout.splitlines()
    assert first.startswith("FAILED  dingtalk: ") and "check secret" in first
    assert rest == ["sent    wecom", "sent    mail", "sent    heartbeat"]
    assert (done.returncode, done.stderr) == (1, "Error: not delivered to dingtalk\n")
    assert (
        "测试消息" in good.text and "测试消息" in mailbox.messages[0]["Subject"] and hook.requests
    )


def test_notify_test_with_nowhere_to_send(tmp_path):
    done = run(tmp_path, "notify-test")
    assert done.returncode == 1 and "nowhere to send" in done.stderr


def test_the_relay_refuses_to_start_without_its_secrets(tmp_path):
    path = config_file(tmp_path, chat=[{"type": "slack", "url_file": "absent"}])
    done = run(tmp_path, "relay", "--config", path, "--listen", "127.0.0.1:0")
    assert done.returncode == 1
    assert (
        done.stderr
        == f"Error: slack: {tmp_path}/absent: cannot be read: No such file or directory\n"
    )


def test_behind_a_real_alertmanager(tmp_path, start_bot, stack):
    healthy, flaky = start_bot("feishu"), start_bot("dingtalk")
    flaky.outage = flaky.throttled
    path = config_file(tmp_path, chat=[healthy.target, flaky.target], relay={"bearer_token": "t"})
    relay = stack.enter_context(servers.exporter(tmp_path, "relay", "--config", path))
    routes = servers.routes_to(f"{relay.url}/alerts")
    routes["route"]["routes"] = [{"matchers": ["run=lasting"], "repeat_interval": "2s"}]
    routes["receivers"][0]["webhook_configs"][0]["http_config"] = {
        "authorization": {"credentials": "t"}
    }
    manager = stack.enter_context(servers.alertmanager(tmp_path, routes))

    def post(runs, **fields):
        manager.post_alerts([{"labels": alert(run=run)["labels"], **fields} for run in runs])

    runs = [f"run-{number:03}" for number in range(200)]
    post(runs)
    wait_until(lambda: all(run in healthy.text for run in runs))
    wait_until(
        lambda: manager.value(
            "alertmanager_notification_requests_failed_total", integration="webhook"
        )
    )
    flaky.outage = None
    wait_until(lambda: all(run in flaky.text for run in runs))

    post(["lasting"])
    wait_until(lambda: "[Still firing] Training stalled: lasting" in healthy.text)
    now = datetime.now(timezone.utc).isoformat()
    post(["lasting"], annotations={"state": "running"}, endsAt=now)
    wait_until(lambda: "Training recovered: lasting" in healthy.text)

    for bot in (healthy, flaky):
        assert [bot.text.count(run) for run in runs] == [1] * 200 and not bot.violations
    relay.process.terminate()
    assert relay.process.wait(20) == 0
    assert TOKEN not in relay.log and SECRET not in relay.log
