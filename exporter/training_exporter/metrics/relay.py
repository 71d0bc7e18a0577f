"""The families that the relay serves."""

import threading
import time
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from training_exporter.metrics.catalog import Family

_TARGET = ("target", "type")

MESSAGES = Family(
    "training_relay_messages_total", "Attempts to send, delivered or failed.", (*_TARGET, "result")
)
LAST_SUCCESS = Family(
    "training_relay_last_success_timestamp_seconds", "When a target last took a message.", _TARGET
)
LAST_FAILURE = Family(
    "training_relay_last_failure_timestamp_seconds", "When sending to it last failed.", _TARGET
)
FAMILIES = (MESSAGES, LAST_SUCCESS, LAST_FAILURE)


class RelayMetrics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._values: dict[Family, dict[tuple[str, ...], float]] = {each: {} for each in FAMILIES}

    def declare(self, target: str, kind: str) -> None:
        """Counters start at 0, or `increase` would miss the first failure."""
        with self._lock:
            for result in ("delivered", "failed"):
                self._values[MESSAGES].setdefault((target, kind, result), 0)

    def record(self, target: str, kind: str, is_delivered: bool) -> None:
        with self._lock:
            self._values[MESSAGES][target, kind, "delivered" if is_delivered else "failed"] += 1
            self._values[LAST_SUCCESS if is_delivered else LAST_FAILURE][target, kind] = time.time()

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            snapshot = {family: dict(values) for family, values in self._values.items()}
        for family, values in snapshot.items():
            kind = CounterMetricFamily if family.type == "counter" else GaugeMetricFamily
            metric = kind(family.name, family.help, labels=family.labels)
            for labels, value in values.items():
                metric.add_metric(labels, value)
            yield metric
