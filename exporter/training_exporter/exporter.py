"""Puts runs, processes and cards together, and holds the snapshot that a scrape renders."""

import socket
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path

from training_exporter.config.model import Config
from training_exporter.devices.model import DeviceSource
from training_exporter.devices.monitor import DeviceMonitor
from training_exporter.following import FollowingLoop
from training_exporter.processes.cards import CardHolders
from training_exporter.processes.memory import available_host_memory
from training_exporter.processes.model import CardUse, Job
from training_exporter.processes.table import ProcessTable
from training_exporter.runs.joining import Machine
from training_exporter.runs.snapshot import RootSnapshot, RunSnapshot
from training_exporter.runs.tracker import Tracked, Tracker
from training_exporter.snapshot import Snapshot
from training_exporter.sources.paths import readable_name
from training_exporter.sources.roots import parse_roots
from training_exporter.state_file import Remembered, StateFile, default_state_dir

_SAVE_SECONDS = 15.0


class Exporter:
    def __init__(
        self,
        config: Config,
        *,
        devices: DeviceSource | None = None,
        card_use: Callable[[Sequence[RunSnapshot]], CardUse] | None = None,
        simulated: bool = False,
        clock: Callable[[], float] = time.time,
        proc: Path = Path("/proc"),
    ) -> None:
        """`card_use` replaces the join through processes. A simulation keeps no state file."""
        self._clock = clock
        self._proc = proc
        self._simulated = simulated
        self._host = socket.gethostname()
        self._state = None if simulated else StateFile(config.state_dir or default_state_dir())
        self._remembered = self._state.load() if self._state else Remembered()
        self._devices = devices or DeviceMonitor(config.devices)
        if isinstance(self._devices, DeviceMonitor):
            self._devices.restore(self._remembered.devices)
        self._holders = CardHolders(proc)
        self._holders.restore(self._remembered.card_holders)
        machine = Machine(ProcessTable(proc).look, self._find_card_use)
        if card_use is not None:
            machine = Machine(lambda _clues: {}, lambda _jobs: card_use(self._tracked.runs))
        roots = parse_roots(config.paths, config)
        self.tracker = Tracker(roots, config, machine=machine, memories=self._remembered.runs)
        self._tracked = Tracked([RootSnapshot(readable_name(r.path), r.origin) for r in roots])
        self._host_memory: int | None = None
        self._saved = (-inf, -1)
        self._loop = FollowingLoop(self.tracker, self._pass, config.reading, clock)

    def start(self) -> None:
        self._devices.start()
        self._loop.start()

    def stop(self) -> None:
        if self._loop.stop():
            self._loop.in_background(self._prepare_save(self._clock()))
        self._loop.finish_background()
        self._devices.stop()

    def poll(self) -> None:
        """One whole pass in the caller's thread, instead of `start`."""
        self._pass(None, inf)
        self._prepare_save(self._clock())()

    def snapshot(self) -> Snapshot:
        tracked, is_following = self._tracked, self._loop.is_following
        roots = tracked.roots
        return Snapshot(
            time=self._clock(),
            host=self._host,
            roots=roots if is_following else [replace(root, fresh=False) for root in roots],
            runs=tracked.runs if is_following else (),
            devices=self._devices.snapshot(),
            card_jobs=tracked.card_use.jobs,
            problem_totals=tracked.problem_totals,
            host_memory_available_bytes=self._host_memory if is_following else None,
            simulated=self._simulated,
            following=is_following,
        )

    def _pass(self, changed: Iterable[str] | None, budget: float) -> None:
        now = self._clock()
        self._tracked = self.tracker.poll(now, changed, budget)
        saved_at, revision = self._saved
        is_due = abs(now - saved_at) >= _SAVE_SECONDS
        if is_due and not self._simulated:
            self._host_memory = available_host_memory(self._proc)
        if changed is not None and (is_due or revision != self.tracker.roster.memory_revision):
            self._loop.in_background(self._prepare_save(now))

    def _find_card_use(self, jobs: Mapping[str, Job]) -> CardUse:
        return self._holders.update(jobs, self._devices.snapshot().cards, self._clock())

    def _prepare_save(self, now: float) -> Callable[[], None]:
        """The caller does the writing, since the state folder may be on a mount that hangs."""
        self._saved = (now, self.tracker.roster.memory_revision)
        state = self._state
        if state is None:
            return lambda: None
        self._remembered.card_holders = self._holders.remembered()
        if isinstance(self._devices, DeviceMonitor):
            self._remembered.devices = self._devices.remembered()
        encoded = self._remembered.encode(now)
        return lambda: state.save(encoded)
