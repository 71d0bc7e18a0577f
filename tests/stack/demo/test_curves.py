from random import Random

import pytest

from tests.support.detection import Run
from training_exporter.stack.demo.curves import training_values
from training_exporter.stack.demo.scripts import SCRIPTS


@pytest.mark.parametrize("seed", range(3))
def test_every_spike_is_told_for_as_long_as_the_run_lasts(seed):
    (script,) = (each for each in SCRIPTS if each.spike_every)
    steps, noise = range(1, script.planned_steps + 1), Random(seed)
    loss = [training_values(script, step, 1, noise)["train/loss"] for step in steps]
    found = Run().log(steps=steps, loss=loss).found()
    assert [(each.kind, each.start_step) for each in found] == [
        ("loss_spike", step) for step in steps if step % script.spike_every == 0
    ]
