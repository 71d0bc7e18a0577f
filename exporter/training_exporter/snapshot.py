"""Everything that /metrics and the status page show, at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from training_exporter.devices.model import DeviceSnapshot
from training_exporter.processes.model import CardKey
from training_exporter.runs.snapshot import RootSnapshot, RunSnapshot


@dataclass(frozen=True)
class Snapshot:
    time: float
    host: str
    roots: Sequence[RootSnapshot] = ()
    runs: Sequence[RunSnapshot] = ()  # Of all roots: live ones first, then the newest.
    devices: DeviceSnapshot = field(default_factory=DeviceSnapshot)
    card_jobs: frozenset[tuple[CardKey, str]] = frozenset()
    problem_totals: Mapping[str, int] = field(default_factory=dict)  # By reason.
    host_memory_available_bytes: int | None = None
    simulated: bool = False
    following: bool = True  # False if the thread that reads the files has stopped.

    @property
    def healthy(self) -> bool:
        return self.following and all(root.fresh for root in self.roots)

    @property
    def ready(self) -> bool:
        return all(root.caught_up for root in self.roots)
