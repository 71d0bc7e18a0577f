"""`up` with a chat mock, watching one folder."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import COMMAND, environment, free_address, running, wait_until, webhook

STALL_SECONDS = 25
SCRAPE_SECONDS = 2
_OLD_KERNEL = (sys.executable, str(Path(__file__).with_name("old_kernel.py")))
_OWN_PROCESSES = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
_SERVERS = ("prometheus", "alertmanager", "grafana")


@dataclass(frozen=True)
class Received:
    labels: dict
    status: str
    text: str
    time: float

    @property
    def alert(self):
        return self.labels["alertname"]

    @property
    def folder(self):
        return folder_of(self.labels.get("run", ""))


def folder_of(run):
    return run.partition("/")[0]


class _TimedRequests(list):
    def append(self, request):
        super().append((time.monotonic(), *request))


class Stack:
    def __init__(self, home, runs, cases, has_status, variables):
        self.home, self.runs, self.cases, self.has_status = home, runs, cases, has_status
        self.title = f"{'with' if has_status else 'without'} the kernel's exit status"
        self.config = home / "training.yml"
        self._nodes = [node for case in cases for node in case.nodes]
        self._server = None
        self._environment = environment(home, **variables)
        self._address = free_address()
        self._chat_mock, self._up = ExitStack(), ExitStack()
        self._scraping, self._scraped_at, self._samples = threading.Lock(), 0, []

    def __enter__(self):
        self._chat = self._chat_mock.enter_context(webhook())
        self._chat.requests = _TimedRequests()
        self.home.mkdir(parents=True)
        self.config.write_text(yaml.safe_dump(self._settings()))
        return self

    def __exit__(self, *_):
        self.stop()
        self._chat_mock.close()

    def start(self):
        command = self._command("up")
        self._server = self._up.enter_context(
            running(command, self.home, self._address, env=self._environment)
        )

    def wait_until_ready(self):
        server = self._server
        wait_until(lambda: "Running." in server.log or server.process.poll() is not None, 120)
        assert server.process.poll() is None, server.log
        if self._nodes:
            self._scrape_nodes_too()

    def stop(self):
        if self._nodes and self._server and self._server.process.poll() is None:
            for up in psutil.Process(self._server.process.pid).children():
                up.terminate()  # unshare passes no signal on.
        self._up.close()

    def output_of(self, *arguments):
        """Of one of our commands, given the same config."""
        result = subprocess.run(
            self._command(*arguments), env=self._environment, capture_output=True, text=True
        )
        assert result.returncode == 0, f"{arguments[0]} failed:\n{result.stdout}{result.stderr}"
        return result.stdout

    def states(self):
        """Of the live exporter, by run."""
        found = self._scrape("training_run_state")
        return {sample.labels["run"]: sample.labels["state"] for sample in found if sample.value}

    def sees_training(self, case):
        """Its steps, and its processes too unless `run` vouches for those."""
        seen = {run for run, state in self.states().items() if state == "running"}
        if not (case.uses_run or case.nodes):
            seen &= {s.labels["run"] for s in self._scrape("training_run_resident_memory_bytes")}
        return case.name in map(folder_of, seen)

    def posts(self, target):
        requests = list(self._chat.requests)
        return [(at, json.loads(body)) for at, _, path, body in requests if path == f"/{target}"]

    def messages(self, target):
        return [
            Received(alert["labels"], alert["status"], post["text"], at)
            for at, post in self.posts(target)
            for alert in post["alerts"]
        ]

    def _command(self, *arguments):
        words = [*COMMAND, *map(str, arguments), "--config", str(self.config)]
        words = words if self.has_status else [*_OLD_KERNEL, *words]
        return [*_OWN_PROCESSES, *words] if self._nodes else words

    def _scrape_nodes_too(self):
        servers = psutil.Process(self._server.process.pid).children(recursive=True)
        prometheus = next(one for one in servers if one.name() == "prometheus")
        option = next(word for word in prometheus.cmdline() if word.startswith("--config.file="))
        path = Path(prometheus.cwd(), option.partition("=")[2])
        settings = yaml.safe_load(path.read_text())
        settings["scrape_configs"][0]["static_configs"][0]["targets"] += self._nodes
        path.write_text(yaml.safe_dump(settings))
        prometheus.send_signal(signal.SIGHUP)

    def _scrape(self, name):
        with self._scraping:  # Dozens of cases ask at once.
            if time.monotonic() - self._scraped_at > 1:
                lines = self._server.get("/metrics").text.splitlines()
                wanted = ("training_run_state{", "training_run_resident_memory_bytes{")
                text = "".join(f"{line}\n" for line in lines if line.startswith(wanted))
                self._samples = [s for f in text_string_to_metric_families(text) for s in f.samples]
                self._scraped_at = time.monotonic()
            return [sample for sample in self._samples if sample.name == name]

    def _settings(self):
        def target(name, **more):
            return {"name": name, "type": "webhook", "url": f"{self._chat.url}/{name}", **more}

        patterns = {case.name: [case.name, f"{case.name}/*"] for case in self.cases}
        has_card = any("card" in case.needs for case in self.cases)
        return {
            "paths": [str(self.runs)],
            "listen": self._address,
            "relay": {"listen": free_address()},
            "stack": {
                "data_dir": str(self.home / "data"),
                "scrape_interval": SCRAPE_SECONDS,
                "group_wait": SCRAPE_SECONDS,
                **{f"{server}_listen": free_address() for server in _SERVERS},
            },
            "stall": {"threshold": STALL_SECONDS},
            "reading": {"scan_interval": 2},
            "devices": {"vendors": ["nvidia" if has_card else "none"]},
            # The machine's own jobs, disk and load are no part of the drill.
            "ranks": {"other_jobs": False},
            "alerts": {
                "disk_min_bytes": 1,
                "disk_low_ratio": 0.0001,
                "severity": {"TrainingStraggler": "warning"},  # Advice would reach no chat.
            },
            "detection": {"disabled": ["slowdown"]},
            "runs": [
                {"match": pattern, **case.settings}
                for case in self.cases
                for pattern in patterns[case.name]
                if case.settings
            ],
            # A chat for each case, or the relay would shorten a burst of messages to a list.
            "chat": [
                target("everything"),
                *(target(name, match={"run": runs}) for name, runs in patterns.items()),
            ],
        }
