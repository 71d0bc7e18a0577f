import json
import os
import shutil
import threading
from pathlib import Path

import pytest

from training_exporter.core.observations import Mark
from training_exporter.engine.state_file import Remembered, StateFile, recall_runs
from training_exporter.formats.marks import decode_mark
from training_exporter.runs.judging.memory import RunMemory

# One sample of every format version that was ever released. They are never edited.
STORED = Path(__file__).parents[1] / "fixtures" / "stored"


def test_a_version_1_state_file_opens_whole(tmp_path):
    shutil.copy(STORED / "state.v1.json", tmp_path / "state.json")
    stored = json.loads((STORED / "state.v1.json").read_text())
    assert json.loads(StateFile(tmp_path).load().encode(now=1_700_000_500)) == stored


def test_a_run_that_was_stored_as_left_to_run_stays_superseded(tmp_path):
    run = {"state": "inactive", "reason": "superseded", "decided_at": 9, "left_to_run_at": 5}
    (tmp_path / "state.json").write_text(json.dumps({"version": 1, "runs": {"/a": run}}))
    assert StateFile(tmp_path).load().runs["/a"].superseded_at == 9


def test_a_version_1_mark_opens_whole():
    mark = decode_mark((STORED / "mark.v1.json").read_bytes())
    assert mark == Mark(137, 1_700_000_000, 1_700_007_200, {"team": "nlp"})


@pytest.mark.parametrize(
    "content", [b"", b"\xff{", b"[]", b'{"version": 99}', b'{"version": 1, "runs": 3}']
)
def test_a_state_file_that_is_not_understood_is_set_aside(world, tmp_path, content):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/state.json").write_bytes(content)
    world.start().job("a").train(2)
    assert world.states == {"a": "running"}
    assert (tmp_path / "state/state.unreadable").read_bytes() == content


def test_nowhere_to_write_is_said_once_and_changes_nothing_else(world, tmp_path, caplog):
    (tmp_path / "file").touch()
    world.start(state_dir=tmp_path / "file/state").job("a").train(10)
    assert world.wait(400).states == {"a": "stalled"}
    assert caplog.text.count("--state-dir") == 1


def test_the_latest_state_is_saved_once_a_busy_disk_takes_it(tmp_path, monkeypatch):
    is_free, fsync = threading.Event(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: is_free.wait() and fsync(file))
    state = StateFile(tmp_path)
    for step in (1, 2, 3):
        state.save_in_background(Remembered({"/a": RunMemory(alive_since=5, step=step)}), now=9)
    is_free.set()
    state.close()
    assert recall_runs([tmp_path])["/a"].step == 3
