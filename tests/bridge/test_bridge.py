import copy
import math
import pickle
import subprocess
import sys
import textwrap
import threading
from contextlib import closing

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import environment, free_address, http, wait_until
from training_exporter import Bridge
from training_exporter.bridge import service

ANY_PORT = "127.0.0.1:0"


class Writer:
    log_dir = "runs/first try"

    def __init__(self):
        self.calls = []

    def add_scalar(self, tag, value, step, walltime, **options):
        self.calls.append((tag, float(value), step, walltime, options))

    def add_scalars(self, *arguments):
        self.calls.append(arguments)

    def add_text(self, tag, text):
        return f"{tag}: {text}"

    def close(self):
        self.calls.append("close")


class DeviceTensor:
    """A tensor on a card, as far as the Bridge can tell. Reading it waits for the card."""

    is_cpu = False

    def __init__(self, value, card):
        self.value, self.card, self.readers = value, card, []

    def numel(self):
        return 1

    def detach(self):
        return self

    def clone(self):
        return copy.copy(self)

    def item(self):
        self.readers.append(threading.current_thread())
        self.card.wait()
        return self.value

    __float__ = item


def value(bridge, name, **labels):
    families = text_string_to_metric_families(http.get(bridge.url).text)
    samples = (s for family in families for s in family.samples if s.name == name)
    return next((s.value for s in samples if labels.items() <= s.labels.items()), None)


def serves(bridge, expected, name, **labels):
    return wait_until(lambda: value(bridge, name, **labels) == expected, what=f"{name} {labels}")


def run_script(folder, script):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    result = subprocess.run(command, env=environment(folder), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.fixture
def bridge():
    with Bridge(run="test", listen=ANY_PORT) as opened:
        yield opened


def test_scalars_are_forwarded_and_served_under_the_exporters_names():
    writer = Writer()
    with Bridge(writer, listen=ANY_PORT) as bridge:
        bridge.add_scalar("train/loss", 2.5, global_step=7, new_style=True)
        bridge.add_scalars("gpu", {"busy": 0.5}, 7)
        assert serves(bridge, 2.5, "training_loss", run="first try")
        assert serves(bridge, 0.5, "training_scalar", tag="gpu/busy")
        assert value(bridge, "training_step") == 7
        assert value(bridge, "training_run_state", state="running") == 1
        assert bridge.add_text("note", "hello") == "note: hello"
    assert bridge.url is None
    assert writer.calls == [
        ("train/loss", 2.5, 7, None, {"new_style": True}),
        ("gpu", {"busy": 0.5}, 7, None),
        "close",
    ]


def test_a_spike_between_scrapes_is_detected(bridge):
    for step in range(400):
        usual = 2 + 50 / (10 + step) + 0.02 * math.sin(step**2)
        bridge.add_scalar("loss", 30 if 300 <= step < 304 else usual, step)
    assert serves(bridge, 1, "training_anomalies_total", kind="loss_spike")
    assert value(bridge, "training_loss") < 3


def test_without_steps_the_calls_are_counted(bridge):
    for _ in range(3):
        bridge.add_scalar("loss", 1.0)
    assert serves(bridge, 3, "training_step")


def test_nothing_raises_and_bad_values_cost_only_themselves(caplog):
    with Bridge(Writer(), listen=ANY_PORT) as bridge:
        for bad in ("text", None, object(), np.ones(3), 10**400):
            bridge.add_scalar("bad", bad, 1)
            bridge.add_scalar("bad", bad, 1)
        bridge.add_scalar("bad", 1, math.nan)
        bridge.add_scalar("bad", 1, 10**30)
        bridge.add_scalars("bad", None)
        for tag in ('损失 "a"\n\\', "gbk\udcb2", "", None, 7):
            bridge.add_scalar(tag, np.array([4.0])[0], np.int64(1))
        assert serves(bridge, 4, "training_scalar", tag="7")
        assert value(bridge, "training_scalar", tag="bad") is None
    assert len(set(caplog.messages)) == len(caplog.messages) > 0


def test_without_a_writer_its_other_methods_do_nothing(bridge):
    assert bridge.add_histogram("weights", [1, 2]) is bridge.flush() is None
    assert not hasattr(bridge, "log_dir")


def test_the_loop_never_waits_for_a_card_and_nor_does_a_scrape(bridge, monkeypatch):
    monkeypatch.setattr(service, "_PATIENCE_SECONDS", 0.05)
    card = threading.Event()
    loss = DeviceTensor(1.5, card)
    bridge.add_scalar("loss", loss, 1)
    loss.value = 0.0  # As `running_loss.zero_()` would.
    assert value(bridge, "training_run_state", state="starting") == 1
    card.set()
    assert serves(bridge, 1.5, "training_loss")
    assert threading.current_thread() not in loss.readers


def test_the_queue_is_bounded_and_keeps_the_newest(monkeypatch, caplog):
    monkeypatch.setattr(service, "MAX_QUEUED", 100)
    monkeypatch.setattr(service, "_IDLE_SECONDS", 0.02)
    with Bridge(listen=ANY_PORT) as bridge:
        stuck = DeviceTensor(1.0, threading.Event())
        bridge.add_scalar("first", stuck, 0)
        wait_until(lambda: stuck.readers)
        for step in range(1000):
            bridge.add_scalar(f"tag{step // 500}", step, step)
        stuck.card.set()
        assert serves(bridge, 999, "training_scalar", tag="tag1")
        assert value(bridge, "training_scalar", tag="tag0") is None
    assert "some values were lost" in caplog.text


def test_a_busy_port_is_taken_once_it_is_free(monkeypatch, caplog):
    monkeypatch.setattr(service, "_IDLE_SECONDS", 0.02)
    address = free_address()
    first = Bridge(listen=address)
    with Bridge(listen=address) as second:
        second.add_scalar("loss", 3.0, 1)
        assert second.url is None and "already in use" in caplog.text
        del first  # As when a notebook's cell is run again.
        wait_until(lambda: second.url)
        assert serves(second, 3.0, "training_loss")


def test_other_ranks_and_a_bad_config_only_forward(monkeypatch, tmp_path, caplog):
    writer = Writer()
    broken = Bridge(writer, listen=ANY_PORT, config=tmp_path / "missing.yml")
    monkeypatch.setenv("RANK", "1")
    for bridge in (broken, Bridge(writer, listen=ANY_PORT)):
        bridge.add_scalar("loss", 1.0, 1)
        assert bridge.url is None
    assert len(writer.calls) == 2 and "missing.yml" in caplog.text


def test_a_pickled_copy_forwards_and_leaves_the_original_serving():
    with Bridge(Writer(), listen=ANY_PORT) as bridge:
        with closing(pickle.loads(pickle.dumps(bridge))) as twin:
            twin.add_scalar("loss", 9.0, 1)
            assert twin.url is None and len(twin.calls) == 1
        bridge.calls.append(threading.Lock())
        copy.deepcopy(bridge).add_scalar("loss", 9.0, 1)
        bridge.add_scalar("loss", 1.0, 1)
        assert serves(bridge, 1.0, "training_loss")


def test_a_forked_child_neither_stops_the_server_nor_holds_its_port(tmp_path):
    script = f"""
        import os, socket, sys
        from urllib.request import urlopen
        from training_exporter import Bridge

        bridge = Bridge(listen="{free_address()}")
        port = int(bridge.url.split(":")[2].split("/")[0])
        if os.fork() == 0:
            bridge.add_scalar("loss", 9.0, 1)
            bridge.close()
            sys.exit(bridge.url is not None)
        assert os.wait()[1] == 0
        assert b"training_run_state" in urlopen(bridge.url).read()
        parent_gone, held_by_parent = os.pipe()
        if os.fork() == 0:
            os.close(held_by_parent)
            parent = os.getppid()
            os.read(parent_gone, 1)
            while os.getppid() == parent != 1:
                pass
            socket.create_server(("127.0.0.1", port))
            print("free", flush=True)
        os._exit(0)
    """
    assert run_script(tmp_path, script) == "free"


def test_importing_it_loads_no_library(tmp_path):
    script = """
        import sys
        from training_exporter import Bridge
        Bridge(serve=False).add_scalar("loss", 1.0)
        print([name for name in ("numpy", "pydantic", "torch") if name in sys.modules])
    """
    assert run_script(tmp_path, script) == "[]"
