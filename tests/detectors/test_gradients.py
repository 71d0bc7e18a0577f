import numpy as np
import pytest

from tests.support.detection import Run, falling, raised, scatter, with_values
from training_exporter.core.vocabulary import IncidentKind

LOSS, NORM, SCALE = falling(600), scatter(600), np.full(600, 65536.0)


@pytest.mark.parametrize("start", [12, 300])
def test_a_norm_far_above_its_level(start):
    run = Run().log(grad_norm=raised(NORM, start, start + 100, 40))
    explosion = run.only(IncidentKind.GRADIENT_EXPLOSION)
    assert (explosion.start_step, explosion.step) == (start, start + 2)
    assert explosion.expected == pytest.approx(1, rel=0.25)
    assert explosion.end_step > start + 100


def test_a_norm_that_grows_a_little_every_step():
    norms = NORM * 1.02 ** np.maximum(0, np.arange(600) - 200)
    assert Run().log(grad_norm=norms).only(IncidentKind.GRADIENT_EXPLOSION).active


@pytest.mark.parametrize(
    "norms",
    [
        raised(NORM, 300, 301, 1e4),
        scatter(600, noise=1.5),
        with_values(NORM, 300, 302, np.inf),
        with_values(NORM, 0, 16, np.inf),
        with_values(NORM, 0, 100, 0),
        np.full(600, np.nan),
        np.zeros(600),
    ],
    ids=["lone", "heavy", "one overflow", "calibration", "late start", "unmeasured", "zero"],
)
def test_healthy_norms_are_silent(norms):
    assert Run().log(loss=LOSS, grad_norm=norms).kinds == []


@pytest.mark.parametrize("seed", range(6))
def test_norms_that_scatter_over_orders_of_magnitude_must_rise_further(seed):
    norms = 0.01 * scatter(3000, 3, seed)
    assert Run().log(grad_norm=norms).kinds == []
    assert Run().log(grad_norm=raised(norms, 2500, None, 1e6)).kinds == ["gradient_explosion"]


def test_a_lasting_non_finite_norm():
    run = Run().log(loss=LOSS, grad_norm=with_values(NORM, 300, 600, np.nan))
    assert run.kinds == ["gradient_explosion"]


def test_a_streak_under_a_scaler_is_one_overflow():
    halvings = np.clip(np.arange(600) - 300, 0, 8)
    run = Run().log(grad_norm=with_values(NORM, 300, 308, np.inf), loss_scale=SCALE / 2.0**halvings)
    assert [(each.kind, each.active) for each in run.found()] == [("overflow", False)]


@pytest.mark.parametrize("every", [1, 20])
def test_a_collapsing_scale(every):
    scale = np.maximum(1, SCALE / 2.0 ** np.maximum(0, (np.arange(600) - 100) // every))
    overflow = Run().log(loss_scale=scale).only(IncidentKind.OVERFLOW)
    assert (overflow.value, overflow.expected, overflow.active) == (2048, 65536, True)


@pytest.mark.parametrize(
    "scale",
    [
        np.ones(600),
        np.maximum(4096, 2.0 ** (32 - np.arange(600))),
        SCALE * (1 + np.arange(600) // 70 % 2),
    ],
    ids=["bf16", "calibration", "probing"],
)
def test_healthy_scales_are_silent(scale):
    assert Run().log(loss_scale=scale).relaunch().log(loss_scale=scale).kinds == []


def test_huge_gradient_histograms_are_one_episode():
    sizes = [1, 1, 1e6, 1e7, 1]
    run = Run().histograms(**{"a.grad": sizes, "b.grad": sizes, "activations": [1e9] * 5})
    assert [(each.tag, each.step, each.end_step) for each in run.found()] == [("a.grad", 20, 40)]


def test_histograms_with_nan_need_a_streak():
    assert Run().histograms(grads=[1, np.nan, 1, np.nan, np.nan, 1]).kinds == []
    assert Run().histograms(grads=[1, np.nan, np.nan, np.nan]).kinds == ["gradient_explosion"]


@pytest.mark.parametrize("tiny", [0, 1e-5])
def test_a_vanishing_norm(tiny):
    run = Run().log(loss=LOSS, grad_norm=raised(NORM, 300, 400, tiny))
    assert [(each.kind, each.start_step, each.active) for each in run.found()] == [
        ("gradient_vanishing", 300, False)
    ]


def test_a_norm_that_shrinks_with_a_converging_loss_is_silent():
    decay = np.exp(-np.arange(600) / 30)
    assert Run().log(loss=2 * decay, grad_norm=NORM * decay).kinds == []


def test_vanishing_histograms_name_the_layer():
    tags = {"fc1.weight.grad": [1e-10] * 6, "fc1.bias.grad": [0] * 6, "fc2.weight.grad": [1e-3] * 6}
    assert [each.tag for each in Run().histograms(**tags).found()] == ["fc1.weight.grad"]


def bursts(count=2000):
    norms = scatter(3000)
    for start in range(200, count, 200):
        norms = raised(norms, start, start + 5, 30)
    return norms


@pytest.mark.parametrize("cuts", [(), range(3, 3000, 7)])
def test_the_same_burst_is_told_three_times(cuts):
    found = Run().log(grad_norm=bursts(), cuts=cuts).found(IncidentKind.GRADIENT_EXPLOSION)
    assert [each.start_step for each in found] == [200, 400, 600]


@pytest.mark.parametrize(("points", "factor"), [(5, 1000), (100, 30), (10, np.inf)])
def test_after_those_a_higher_burst_a_lasting_one_and_infinity_are_told(points, factor):
    run = Run().log(grad_norm=raised(bursts(), 2000, 2000 + points, factor))
    last = run.found(IncidentKind.GRADIENT_EXPLOSION)[-1]
    assert last.start_step == 2000 and last.step < 2010


def test_a_new_launch_ends_a_burst_and_its_first_own_is_told():
    run = Run().log(grad_norm=raised(bursts(), 2990, None, 30)).relaunch()
    found = run.log(grad_norm=bursts(500)).found(IncidentKind.GRADIENT_EXPLOSION)
    assert [(each.start_step, each.end_step) for each in found[3:]] == [(2990, 3000), (3200, 3234)]


@pytest.mark.parametrize(("checkpoint", "kinds"), [(0, []), (500, ["gradient_explosion"])])
def test_only_a_launch_from_scratch_may_have_the_norms_of_a_start(checkpoint, kinds):
    norms = raised(NORM, 0, 15, 100)
    run = Run().log(grad_norm=norms).relaunch()
    assert run.log(steps=checkpoint + np.arange(600), grad_norm=norms).kinds == kinds


def test_a_launch_from_scratch_is_held_to_the_first_start():
    run = Run().log(grad_norm=NORM).relaunch().log(steps=np.arange(600), grad_norm=1e4 * NORM)
    found = run.only(IncidentKind.GRADIENT_EXPLOSION)
    assert (found.step, found.active) == (1, True)
    assert found.expected == pytest.approx(1, rel=0.3)
