"""The command line of each process that `up` runs."""

import http.client
import os
import socket
import sys
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from training_exporter.config.environment import PREFIX
from training_exporter.config.model import Config
from training_exporter.stack.data_folder import DataFolder
from training_exporter.stack.supervisor import Child
from training_exporter.stack.wiring import Endpoint, Wiring

_GRAFANA_PACKAGE_HOME = Path("/usr/share/grafana")


class Children:
    def __init__(self, config: Config, wiring: Wiring, folder: DataFolder) -> None:
        self._config = config
        self._wiring = wiring
        self._folder = folder

    def exporter(self, paths: Sequence[str]) -> Child:
        state = self._config.state_dir or self._folder.data("exporter")
        return self._server(
            "exporter", self._wiring.exporter, "serve", f"--state-dir={state}", "--", *paths
        )

    def demo(self) -> Child:
        return self._server("exporter", self._wiring.exporter, "demo")

    def relay(self) -> Child:
        return self._server("relay", self._wiring.relay, "relay")

    def report(self, paths: Sequence[str]) -> Child:
        options = [
            "--daily",
            "--send",
            f"--prometheus={self._wiring.prometheus.url}",
            f"--output={self._folder.data('reports')}",
        ]
        return Child(
            "report", self._own_command("report", *options, "--", *paths), is_optional=True
        )

    def alertmanager(self, program: Path) -> Child:
        return self._outside(
            "alertmanager",
            self._wiring.alertmanager,
            "/-/ready",
            [
                str(program),
                f"--config.file={self._folder.config / 'alertmanager/alertmanager.yml'}",
                f"--storage.path={self._folder.data('alertmanager')}",
                f"--web.listen-address={self._wiring.alertmanager.listen}",
                "--cluster.listen-address=",
            ],
        )

    def prometheus(self, program: Path) -> Child:
        return self._outside(
            "prometheus",
            self._wiring.prometheus,
            "/-/ready",
            [
                str(program),
                f"--config.file={self._folder.config / 'prometheus/prometheus.yml'}",
                f"--storage.tsdb.path={self._folder.data('prometheus')}",
                f"--storage.tsdb.retention.time={self._config.stack.retention:.0f}s",
                f"--web.listen-address={self._wiring.prometheus.listen}",
                # What is sent before Alertmanager is found or back is lost until it is sent again.
                "--rules.alert.resend-delay=10s",
            ],
        )

    def grafana(self, program: Path) -> Child:
        # A release keeps its web files beside bin/; a package keeps them under /usr/share.
        home = program.resolve().parents[1]
        if not (home / "conf/defaults.ini").exists():
            home = _GRAFANA_PACKAGE_HOME
        endpoint, data = self._wiring.grafana, self._folder.data("grafana")
        bundle = self._folder.config / "grafana"
        settings = {
            "GF_SERVER_HTTP_ADDR": endpoint.host,
            "GF_SERVER_HTTP_PORT": endpoint.port,
            "GF_PATHS_DATA": data,
            "GF_PATHS_PLUGINS": data / "plugins",
            "GF_PATHS_PROVISIONING": bundle / "provisioning",
            "GF_LOG_MODE": "console",
            "GF_LOG_LEVEL": "warn",
            "GF_SECURITY_ADMIN_PASSWORD": self._folder.grafana_password(),
            "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": bundle
            / "dashboards/training-overview.json",
            "GF_ANALYTICS_REPORTING_ENABLED": "false",
            "GF_ANALYTICS_CHECK_FOR_UPDATES": "false",
        }
        return Child(
            "grafana",
            [str(program), "server", f"--homepath={home}"],
            log_path=self._folder.log("grafana"),
            environment={key: str(value) for key, value in settings.items()}
            | _outside_environment(),
            is_optional=True,
        )

    def _server(self, name: str, endpoint: Endpoint, command: str, *arguments: str) -> Child:
        words = self._own_command(command, f"--listen={endpoint.listen}", *arguments)
        return Child(name, words, partial(_accepts, endpoint))

    def _own_command(self, command: str, *arguments: str) -> list[str]:
        config = [f"--config={self._config.source}"] if self._config.source else []
        return [sys.executable, "-m", "training_exporter", command, *config, *arguments]

    def _outside(self, name: str, endpoint: Endpoint, ready: str, command: list[str]) -> Child:
        is_ready = partial(_answers, endpoint, ready)
        return Child(name, command, is_ready, self._folder.log(name), _outside_environment())


def _outside_environment() -> dict[str, str]:
    """Ours may hold chat secrets, which the other servers have no need of."""
    return {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}


def _accepts(endpoint: Endpoint) -> bool:
    try:
        socket.create_connection((endpoint.connect_host, endpoint.port), timeout=1).close()
    except OSError:
        return False
    return True


def _answers(endpoint: Endpoint, path: str) -> bool:
    connection = http.client.HTTPConnection(endpoint.connect_host, endpoint.port, timeout=1)
    try:
        with closing(connection):
            connection.request("GET", path)
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
