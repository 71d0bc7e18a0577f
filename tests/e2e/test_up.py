"""`up` with its real children."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path

import psutil
import pytest
import trustme
import yaml

from tests.support.chat_mocks import chat_mock
from tests.support.scripts import HAS_EXIT_STATUS
from tests.support.servers import (
    COMMAND,
    Alertmanager,
    Prometheus,
    environment,
    free_address,
    http,
    running,
    wait_until,
    webhook,
)
from tests.support.smtp import smtp_server
from tests.support.tools import require
from training_exporter.stack.demo.event_writer import EventWriter

TRAINING = """
import itertools, os, pathlib, socket, sys, time
from training_exporter.stack.demo.event_writer import EventWriter
writer = EventWriter(pathlib.Path(sys.argv[1]), time.time(), socket.gethostname(), os.getpid())
for step in itertools.count(1):
    writer.scalars(step, time.time(), {"train/loss": 2.0})
    time.sleep(0.2)
"""

GRAFANA = """#!/bin/sh
[ "$1" = --version ] && exec echo grafana version 12.4.0
{ echo "ARGUMENTS=$*"; env; } > "$0.tmp" && mv "$0.tmp" "$0.started"
exec sleep 600
"""


def write_config(folder, stack=(), **settings):
    quick = {"scrape_interval": "1s", "group_wait": "0s", **dict(stack)}
    config = folder / "config.yml"
    config.write_text(yaml.safe_dump({"stack": quick, "devices": {"vendors": "none"}, **settings}))
    return config


@contextmanager
def up(folder, *arguments, env=(), wrapper=(), **settings):
    """Gives the `up` process and its Prometheus, once it says that it is running."""
    require("prometheus")
    require("alertmanager")
    config = write_config(folder, **settings)
    address = free_address()
    flags = [
        f"--{name}listen={free_address()}" for name in ("", "relay-", "alertmanager-", "grafana-")
    ]
    command = [*wrapper, *COMMAND, "up", *arguments, "--config", config]
    flags.append(f"--prometheus-listen={address}")
    variables = environment(folder, **dict(env))
    with running([*command, *flags], folder, address, env=variables, kind=Prometheus) as server:
        wait_until(lambda: "Running." in server.log or server.process.poll() is not None, 120)
        assert server.process.poll() is None
        yield server


def children(server, word):
    found = psutil.Process(server.process.pid).children()
    return [child for child in found if word in (child.as_dict(["cmdline"])["cmdline"] or ())]


def test_a_killed_training_process_is_told_in_chat_and_by_mail(tmp_path):
    with ExitStack() as stack:
        bots = [stack.enter_context(chat_mock(kind)) for kind in ("dingtalk", "feishu", "wecom")]
        mailbox = stack.enter_context(smtp_server(tmp_path))
        training = subprocess.Popen([sys.executable, "-c", TRAINING, tmp_path / "logs/千问/sft"])
        stack.callback(training.wait)
        stack.callback(training.kill)
        server = stack.enter_context(
            up(
                tmp_path,
                tmp_path / "logs",
                env=mailbox.environment,
                chat=[bot.target | {"match": {"team": "nlp"}} for bot in bots],
                mail=mailbox.settings,
                labels={"team": "nlp"},
                alerts={"severity": {"TrainingDiskFillingUp": "info"}},
            )
        )
        wait_until(lambda: server.query("training_run_resident_memory_bytes and training_step > 3"))
        assert [bot.texts for bot in bots] == [[], [], []]

        training.kill()
        training.wait()
        wait_until(lambda: mailbox.messages and all(bot.texts for bot in bots), 90)
        last_step = server.query("training_step")[0]["value"][1]

    title, alert, severity = ("Training crashed", "TrainingCrashed", "critical")
    if not HAS_EXIT_STATUS:
        title, alert, severity = ("Training process is gone", "TrainingEnded", "warning")
    for bot in bots:
        (text,) = bot.texts
        assert f"{title}: 千问/sft" in text
        assert f"Step: {last_step}\n" in text
        assert f"/runbooks#{alert.lower()}" in text
        assert bot.violations == []
    (mail,) = mailbox.messages
    assert mail["Subject"] == f"[{severity}] {alert}: 千问/sft"
    assert f"at step {last_step}" in mail.get_body().get_content()
    assert "No heartbeat_url is set" in server.log


def mutual_tls(folder):
    """The settings of a server that asks for a client certificate, and of its clients."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    pem.write_to_path(folder / "own.pem")
    own = {"tls_cert_file": "own.pem", "tls_key_file": "own.pem"}
    return own | {"tls_client_ca_file": "ca.pem"}, own | {"tls_ca_file": "ca.pem"}


def test_guarded_servers_find_each_other_and_are_restarted_and_stopped_with_it(tmp_path):
    server_tls, client_tls = mutual_tls(tmp_path)
    grafana = tmp_path / "bin/grafana"
    grafana.parent.mkdir()
    grafana.write_text(GRAFANA)
    grafana.chmod(0o755)
    yesterday = time.time() - 86400
    EventWriter(tmp_path / "logs/old", yesterday).scalars(7, yesterday, {"train/loss": 1.5})
    data = tmp_path / "data/training-exporter/stack"

    with (
        webhook() as heartbeat,
        up(
            tmp_path,
            tmp_path / "logs",
            "--backfill",
            env={
                "PATH": f"{grafana.parent}{os.pathsep}{os.environ['PATH']}",
                "TRAINING_EXPORTER_RELAY__BEARER_TOKEN": "sesame",
            },
            web=server_tls | {"username": "prometheus", "password": "sesame"},
            relay=server_tls,
            stack=client_tls,
            heartbeat_url=heartbeat.url,
            report={"schedule": "08:00"},
        ) as server,
    ):
        wait_until(lambda: len(server.query("up == 1")) == 3, what="all three targets")
        # Prometheus sent its first watchdog before it knew where to, and waits a minute.
        (manager,) = wait_until(lambda: server.api("alertmanagers")["activeAlertmanagers"])
        http.post(manager["url"], json=[{"labels": {"alertname": "Watchdog"}}])
        wait_until(lambda: heartbeat.requests, what="the watchdog to come through the relay")
        (backfilled,) = server.query("training_loss", time=yesterday + 60)
        (scraped,) = wait_until(lambda: server.query("training_loss"))
        assert backfilled["metric"] == scraped["metric"]

        (first,) = children(server, "serve")
        first.kill()
        wait_until(lambda: "exporter was ended by signal 9" in server.log)
        wait_until(lambda: children(server, "serve"))

        assert children(server, "report")
        everyone = psutil.Process(server.process.pid).children(recursive=True)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(90) == 0
        assert psutil.wait_procs(everyone, 30)[1] == []

    told = dict(
        line.partition("=")[::2]
        for line in (tmp_path / "bin/grafana.started").read_text().splitlines()
    )
    assert told["ARGUMENTS"].startswith("server --homepath=")
    assert told["GF_SECURITY_ADMIN_PASSWORD"] == (data / "grafana-password").read_text().strip()
    assert os.path.exists(told["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert "TRAINING_EXPORTER_RELAY__BEARER_TOKEN" not in told
    assert f"Grafana       http://127.0.0.1:{told['GF_SERVER_HTTP_PORT']}" in server.log
    assert "Alerts reach nobody" in server.log
    assert "heartbeat_url" not in server.log
    assert "sesame" not in server.log


def manager_of(server):
    address = re.search(r"Alertmanager +http://(\S+)", server.log)[1]
    return Alertmanager(server.process, address, server.log_path)


def firing(manager):
    return {each["labels"]["alertname"] for each in manager.alerts()}


def crash(log):
    log.parent.mkdir(parents=True, exist_ok=True)
    steps = "".join(f"{{'loss': 2.0, 'step': {step}, 'epoch': 0.1}}\n" for step in range(1, 6))
    log.write_text(
        f"{steps}Traceback (most recent call last):\n"
        '  File "train.py", line 1, in <module>\n'
        "RuntimeError: CUDA out of memory\n"
    )


def kill_and_await(server, word):
    (old,) = children(server, word)
    old.kill()
    wait_until(lambda: [each for each in children(server, word) if each.pid != old.pid])


def test_reloads_and_killed_servers_repeat_no_page_and_lose_no_silence(tmp_path):
    (tmp_path / "logs").mkdir()
    with (
        chat_mock("webhook") as bot,
        chat_mock("feishu") as added,
        up(tmp_path, tmp_path / "logs", chat=[bot.target]) as server,
    ):
        manager = manager_of(server)
        crash(tmp_path / "logs/first/train.log")
        silence = {
            "matchers": [{"name": "run", "value": "muted", "isRegex": False}],
            "startsAt": "2020-01-01T00:00:00Z",
            "endsAt": "2100-01-01T00:00:00Z",
            "createdBy": "test",
            "comment": "test",
        }
        http.post(f"{manager.url}/api/v2/silences", json=silence).raise_for_status()
        silences = tmp_path / "data/training-exporter/stack/alertmanager/silences"
        wait_until(lambda: silences.exists() and b"muted" in silences.read_bytes(), 15)
        wait_until(lambda: bot.texts, interval=0.01)
        kill_and_await(server, "--cluster.listen-address=")
        wait_until(lambda: "TrainingCrashed" in firing(manager))
        assert len(manager.get("/api/v2/silences").json()) == 1

        write_config(
            tmp_path,
            chat=[added.target, bot.target],
            alerts={"repeat_interval": "7h", "runbook_url": "https://wiki.example/new"},
            runs=[{"match": "second", "labels": {"team": "nlp"}}],
        )
        (relay,) = children(server, "relay")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "wiki.example/new" in server.get("/api/v1/rules").text)
        wait_until(lambda: "repeat_interval: 7h" in manager.get("/api/v2/status").text)
        wait_until(lambda: "Sending to feishu, webhook" in server.log)
        assert children(server, "relay") == [relay]

        (tmp_path / "config.yml").write_text("chats: []\n")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: re.search("the old one stays: .*unknown key", server.log))
        kill_and_await(server, "relay")
        crash(tmp_path / "logs/second/train.log")
        wait_until(lambda: "second" in bot.text and "second" in added.text)

    assert ["first" in text for text in bot.texts] == [True, False]
    assert "wiki.example/new" in added.text and "first" not in added.text
    assert bot.payloads[1]["alerts"][0]["labels"]["label_team"] == "nlp"


@contextmanager
def up_on_a_small_disk(folder, **settings):
    """Also gives that disk, which is mounted for `up` alone."""
    (disk := folder / "data").mkdir()
    mount = 'mount -t tmpfs -o size=16m none "$0" && exec "$@"'
    wrapper = ["unshare", "-rm", "sh", "-c", mount, str(disk)]
    if subprocess.run(["env", *wrapper, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    with up(folder, folder / "logs", wrapper=wrapper, **settings) as server:
        yield server, Path(f"/proc/{server.process.pid}/root{disk}")


def fill(disk):
    with suppress(OSError), (disk / "checkpoint").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**16))


def test_a_full_disk_is_told_and_crashes_are_still_paged(tmp_path):
    (tmp_path / "logs").mkdir()
    with (
        chat_mock("webhook") as bot,
        up_on_a_small_disk(tmp_path, chat=[bot.target]) as (server, disk),
    ):
        manager = manager_of(server)
        wait_until(lambda: server.query("up"))
        before = time.time()
        wait_until(lambda: fill(disk) or "cannot write to" in bot.text, 120)
        assert "No space left on device" in bot.text and "still reported" in bot.text
        told_at = datetime.now(timezone.utc).isoformat()
        crash(tmp_path / "logs/sft/train.log")
        wait_until(lambda: "Training crashed: sft" in bot.text)
        watchdogs = (each for each in manager.alerts() if each["labels"]["alertname"] == "Watchdog")
        assert all(each["updatedAt"] < told_at for each in watchdogs)
        spare = Path(re.search(r"prometheus moves to (\S+)", server.log)[1])

        (disk / "checkpoint").unlink()
        wait_until(lambda: "TrainingDataFolderFull" not in firing(manager))
        assert wait_until(lambda: server.get("/-/ready").is_success)
        assert wait_until(lambda: server.query("up", time=before))
        wait_until(lambda: server.query("training_step"))
    assert len(bot.texts) == 2 and not spare.exists()
