"""Keras draws the mean of the epoch so far, which at an epoch's start is one batch."""

import math
import random

import pytest

LAYOUTS = [(1875, 30), (400, 10), (285, 6), (50, 10), (12, 1)]  # Batches, and those between draws.


def epochs(seed, batches, stride, factor_from_13=1):
    dice = random.Random(seed)
    for epoch in range(1, 21):
        text, total = f"Epoch {epoch}/20\n", 0
        for batch in range(1, batches + 1):
            level = 0.3 + 2 * math.exp(-(epoch - 1 + batch / batches) / 2)
            total += level * dice.lognormvariate(0, 0.7) * (factor_from_13 if epoch >= 13 else 1)
            if batch in (1, batches) or batch % stride == 0:
                text += f"\r{batch}/{batches} [===>....] - ETA: 3s - loss: {total / batch:.4f}"
        yield f"{text}\n"


def rises(world, pieces):
    for piece in pieces:
        world.write("a/train.log", piece)
        world.wait(5)
    kinds = ("loss_spike", "loss_divergence")
    return [one.step for one in world.runs["a"].incidents if one.kind.value in kinds]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_hard_batches_at_an_epochs_start_are_no_spike(world, layout, seed):
    assert rises(world.start(), epochs(seed, *layout)) == []


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_a_lasting_rise_is_told_within_two_epochs_however_the_log_is_cut(world, layout):
    steps = rises(world.start(), epochs(0, *layout, factor_from_13=5))
    assert 12 * layout[0] < min(steps) <= 14 * layout[0]
    assert rises(world.start(), [""]) == steps
