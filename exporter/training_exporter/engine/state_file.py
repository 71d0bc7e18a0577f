"""The one small file that outlives the process. Without it we are quieter, never wrong."""

import fcntl
import json
import logging
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from pydantic import TypeAdapter, ValidationError

from training_exporter.config.model import Config
from training_exporter.core.paths import default_data_path, default_state_dir, write_atomically
from training_exporter.core.vocabulary import Reason
from training_exporter.runs.judging.memory import RunMemory

VERSION = 1
_log = logging.getLogger(__name__)
_KEPT_SECONDS = 30 * 86_400
_MAX_RUNS = 5_000
_MOST_EXPORTERS = 16
_LAST_SAVE_SECONDS = 3.0  # A disk that is taking a checkpoint is slow to take anything else.
_RUN_MEMORY = TypeAdapter(RunMemory)


@dataclass(frozen=True)
class Remembered:
    runs: Mapping[str, RunMemory] = field(default_factory=dict)
    devices: dict[str, Any] = field(default_factory=dict)
    card_holders: dict[str, Any] = field(default_factory=dict)

    def encode(self, now: float) -> bytes:
        by_age = sorted(self.runs.items(), key=lambda item: _last_change(item[1]))[-_MAX_RUNS:]
        runs = {
            key: _RUN_MEMORY.dump_python(memory, mode="json", exclude_defaults=True)
            for key, memory in by_age
            if now - _last_change(memory) < _KEPT_SECONDS
        }
        document = {"runs": runs, "devices": self.devices, "card_holders": self.card_holders}
        return json.dumps({"version": VERSION, **document}).encode()


def _last_change(memory: RunMemory) -> float:
    times = (memory.last_progress, memory.since, memory.alive_since, memory.decided_at)
    return max(time or 0 for time in times)


def state_folders(config: Config) -> list[Path]:
    """Where `serve` and `up` keep their state under this config."""
    if config.state_dir:
        return [config.state_dir]
    return [default_state_dir(), (config.stack.data_dir or default_data_path("stack")) / "exporter"]


def recall_runs(folders: Iterable[Path]) -> dict[str, RunMemory]:
    """The latest that any exporter with one of these folders knows of each run. Only reads."""
    runs: dict[str, RunMemory] = {}
    for path in (path for folder in folders for path in _slots(folder)):
        with suppress(OSError, ValueError):
            for key, memory in _read(path).runs.items():
                if key not in runs or _last_change(memory) > _last_change(runs[key]):
                    runs[key] = memory
    return runs


def _slots(folder: Path) -> list[Path]:
    others = (f"state.{number}.json" for number in range(2, _MOST_EXPORTERS + 1))
    return [folder / name for name in ("state.json", *others)]


def _read(path: Path) -> Remembered:
    try:
        document = json.loads(path.read_bytes())
        if document["version"] != VERSION:
            raise ValueError(f"its format version is {document['version']!r}, not {VERSION}")
        parts = (dict(document.get(name, {})) for name in ("devices", "card_holders"))
        return Remembered(_decode_runs(document.get("runs", {})), *parts)
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(error) from error


class StateFile:
    """Exporters that share a folder each lock a file of their own, and at the start read all."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "state.json"
        self._lock: IO[bytes] | None = None
        self._written = b""
        self._waiting: tuple[Remembered, float] | None = None
        self._is_saving = False
        self._turn = threading.Condition()
        self._failure: str | None = None
        with suppress(OSError):  # Saving reports a folder that cannot be used.
            folder.mkdir(parents=True, exist_ok=True)
            self.path = next(filter(self._claim, _slots(folder)), self.path)
        if self.path.name != "state.json":
            _log.warning(
                "another exporter uses %s, so this one keeps its state in %s;"
                " --state-dir gives it a folder of its own",
                folder,
                self.path.name,
            )

    def _claim(self, path: Path) -> bool:
        self._release()
        self._lock = path.with_suffix(".lock").open("ab")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        self.finish_saving()
        self._release()

    def _release(self) -> None:
        if self._lock is not None:
            self._lock.close()

    def load(self) -> Remembered:
        own = Remembered()
        try:
            own = _read(self.path)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            _log.warning("%s cannot be read: %s", self.path, error.strerror)
        except ValueError as error:
            aside = self.path.with_suffix(".unreadable")
            _log.warning(
                "%s is not understood (%s); it is kept as %s", self.path, error, aside.name
            )
            with suppress(OSError):
                self.path.replace(aside)
        return replace(own, runs=recall_runs([self.path.parent]))

    def save_in_background(self, remembered: Remembered, now: float) -> None:
        """The folder may be slow, or on a mount that hangs. Only the latest state waits for it."""
        with self._turn:
            self._waiting = remembered, now
            if not self._is_saving:
                threading.Thread(target=self._save_waiting, name="state", daemon=True).start()
                self._is_saving = True

    def finish_saving(self) -> None:
        with self._turn:
            self._turn.wait_for(lambda: not self._is_saving, _LAST_SAVE_SECONDS)

    def _save_waiting(self) -> None:
        while waiting := self._take_waiting():
            try:
                self._save(Remembered.encode(*waiting))
            except Exception:  # The next state may well be free of the oddity.
                _log.exception("%s was not saved", self.path)

    def _take_waiting(self) -> tuple[Remembered, float] | None:
        with self._turn:
            waiting, self._waiting = self._waiting, None
            self._is_saving = waiting is not None
            self._turn.notify_all()
            return waiting

    def _save(self, encoded: bytes) -> None:
        if encoded == self._written:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, encoded)
        except OSError as error:
            if self._failure is None:
                _log.warning(
                    "%s cannot be written (%s), so a stall will not keep paging across a restart;"
                    " choose another folder with --state-dir",
                    self.path,
                    error.strerror,
                )
            self._failure = error.strerror or str(error)
        else:
            self._written, self._failure = encoded, None


def _decode_runs(stored: Mapping[str, Any]) -> dict[str, RunMemory]:
    runs = {}
    for key, fields in stored.items():
        with suppress(ValidationError):
            runs[key] = memory = _RUN_MEMORY.validate_python(fields)
            if "left_to_run_at" in fields and memory.reason is Reason.SUPERSEDED:  # As it was kept.
                runs[key] = replace(memory, superseded_at=memory.decided_at, unannounced=None)
    return runs
