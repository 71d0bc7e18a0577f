"""W&B's `run-ID.wandb`, and the `logs/debug.log` beside it that names the job's process."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from math import isnan, nan
from typing import Any

from training_exporter.config.reading import ReadingSettings
from training_exporter.core.exit_status import code_message
from training_exporter.core.observations import Ending, Hparams, Identity, Observation
from training_exporter.core.vocabulary import Cause, State
from training_exporter.formats.format import TRACKER, Format, Parser
from training_exporter.formats.hparams import flatten
from training_exporter.formats.protobuf_schema import message_classes
from training_exporter.formats.tables.rows import leaves
from training_exporter.formats.trackers.journal import (
    BLOCK_BYTES,
    TIMESTAMP,
    JournalParser,
    seconds,
    text,
)
from training_exporter.formats.trainer.parsing import count, number

_Record = message_classes(
    {
        "Record": {
            "history": (2, "Items"),
            "config": (5, "Items"),
            "output": (13, "Output"),
            "run": (17, "Run"),
            "exit": (18, "Exit"),
            "header": (21, "Header"),
        },
        "Items": {"items": (1, "[Item]")},
        "Item": {
            "key": (1, "bytes"),
            "nested_key": (2, "[bytes]"),
            "number": (6, "double"),
            "json": (16, "bytes"),
        },
        "Output": {"time": (2, "Timestamp"), "text": (3, "bytes")},
        "Run": {
            "config": (4, "Items"),
            "name": (8, "bytes"),
            "host": (13, "bytes"),
            "started": (17, "Timestamp"),
        },
        "Exit": {"code": (1, "int32"), "runtime": (2, "int32"), "milliseconds": (4, "int64")},
        "Header": {"versions": (1, "Versions")},
        "Versions": {"writer": (1, "bytes")},
        "Timestamp": TIMESTAMP,
    }
)["Record"]
_STEP_KEYS = ("train/global_step", "trainer/global_step", "global_step")
_FLUSHES_BY_TIME = (0, 32)  # From this version on.
_INTERRUPTED = (130, 255)
_PID = re.compile(rb"\S+ \S+ [A-Z]+ +[^\n]*?:(\d{1,9}) \[")


class WandbParser(JournalParser):
    def __init__(self, settings: ReadingSettings) -> None:
        super().__init__(_Record, BLOCK_BYTES, settings)
        self._started = self._time = nan
        self._is_open = False
        self._global_step: int | None = None

    def _read(self, record: Any) -> None:
        if record.HasField("history"):
            self._read_history(_entries(record.history.items))
        elif record.HasField("output"):
            self._print(text(record.output.text), self._note(seconds(record.output.time)))
        elif record.HasField("config"):
            self._read_config(record.config)
        elif record.HasField("run"):
            self._read_run(record.run)
        elif record.HasField("exit"):
            self._read_exit(record.exit)
        elif record.HasField("header"):
            version = re.findall(rb"\d{1,4}", record.header.versions.writer)[:2]
            if tuple(map(int, version)) >= _FLUSHES_BY_TIME:
                self._buffer_bytes = 0

    def _note(self, time: float) -> float:
        self._time = self._time if isnan(time) else time
        return time

    def _read_run(self, run: Any) -> None:
        if not self._is_open:
            self._is_open, self._started = True, self._note(seconds(run.started))
            self._open(self._started)
            self._output.emit(Identity(text(run.name), text(run.host), time=self._started))
        self._read_config(run.config)

    def _read_config(self, config: Any) -> None:
        settings = {key: value for key, value in _entries(config.items).items() if key[:1] != "_"}
        if values := flatten({key.replace("/", "."): value for key, value in settings.items()}):
            self._output.emit(Hparams(values))

    def _read_history(self, entries: dict[str, object]) -> None:
        row = dict(leaves(entries))
        # Images, tables and histograms are objects with a `_type`, whose sizes are no metrics.
        media = tuple(key.removesuffix("_type") for key in row if key.endswith("/_type"))
        stated = [step for key in _STEP_KEYS if (step := count(row.pop(key, None))) is not None]
        self._global_step = stated[0] if stated else self._global_step
        step = count(row.get("_step")) if self._global_step is None else self._global_step
        values = {
            key: value
            for key, cell in row.items()
            if not key.startswith(("_", *media)) and (value := number(cell)) is not None
        }
        if step is not None:
            self._add(values, step, self._note(number(row.get("_timestamp")) or nan))

    def _read_exit(self, record: Any) -> None:
        ended = self._started + (record.milliseconds / 1000 or record.runtime)
        time = ended if ended > self._time else self._time
        if record.code == 0:
            ending = Ending(State.FINISHED)
        elif record.code in _INTERRUPTED:
            ending = self._failure() or Ending(State.CANCELLED)
        else:
            vague = Ending(State.CRASHED, Cause.EXCEPTION, code_message(record.code))
            ending = self._failure() or vague
        self._output.emit(replace(ending, time=time))


def _entries(items: Iterable[Any]) -> dict[str, object]:
    entries = {}
    for item in items:
        try:
            value = (
                json.loads(item.json) if item.json or not item.HasField("number") else item.number
            )
        except (ValueError, RecursionError):
            continue
        entries[text(item.key or b"/".join(item.nested_key))] = value
    return entries


class _DebugLogParser:
    def __init__(self) -> None:
        self._head: bytes | None = b""

    def feed(self, data: bytes) -> list[Observation]:
        if self._head is None:
            return []
        head = (self._head + data)[:1024]
        found = _PID.match(head)
        self._head = None if found else head
        return [Identity(pid=int(found[1]))] if found else []

    def settle(self) -> list[Observation]:
        return []


def _parser(name: str, settings: ReadingSettings) -> Parser:
    return _DebugLogParser() if name == "debug.log" else WandbParser(settings)


FORMAT = Format(
    "wandb",
    lambda name: name.endswith(".wandb"),
    lambda head: head.startswith(b":W&B"),
    _parser,
    traits=TRACKER,
)
