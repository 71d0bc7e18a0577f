"""Runs only where PyTorch is installed."""

import gc
import pickle
import weakref

import pytest

from tests.support.servers import http, wait_until
from training_exporter import Bridge

torch = pytest.importorskip("torch")


def served(bridge, name):
    lines = (
        line for line in http.get(bridge.url).text.splitlines() if line.startswith(f"{name}{{")
    )
    return [float(line.rpartition(" ")[2]) for line in lines]


def test_a_real_writer_gets_everything(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from torch.utils.tensorboard import SummaryWriter

    with Bridge(SummaryWriter(tmp_path), listen="127.0.0.1:0") as bridge:
        bridge.add_scalar("Loss/train", torch.ones(1, requires_grad=True) * 2, 5)
        bridge.add_scalars("lr", {"head": torch.tensor(0.5)}, 5)
        bridge.add_histogram("weights", torch.randn(10), 5)
        pickle.loads(pickle.dumps(bridge)).add_scalar("Loss/train", 9.0, 6)
        wait_until(lambda: served(bridge, "training_loss") == [2])
    events = EventAccumulator(str(tmp_path)).Reload()
    assert [(event.step, event.value) for event in events.Scalars("Loss/train")] == [(5, 2)]
    assert events.Tags()["histograms"] == ["weights"] and (tmp_path / "lr_head").is_dir()


@pytest.mark.parametrize("device", ["cpu", "cuda", "meta"])
def test_no_autograd_graph_is_kept_alive(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    with Bridge(listen="127.0.0.1:0") as bridge:
        weight = torch.ones(3, device=device, dtype=torch.bfloat16, requires_grad=True)
        loss, in_graph = weight.square().sum(), weakref.ref(weight)
        bridge.add_scalar("loss", loss, torch.tensor(1))
        loss.detach().zero_()
        del weight, loss
        gc.collect()
        assert in_graph() is None
        if device != "meta":  # Which takes a card's path, but holds no value.
            wait_until(lambda: served(bridge, "training_loss") == [3])
