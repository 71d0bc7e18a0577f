"""A loss that is not finite, whether it is logged as such, as 0, or not at all."""

import numpy as np
import pytest

from tests.support.detection import Run, falling, scatter, with_values
from training_exporter.core.vocabulary import IncidentKind

STEPS = np.arange(400)
RATE = np.full(400, 1e-3)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("step", [0, 150])
def test_one_non_finite_loss_is_an_episode_that_ends(value, step):
    run = Run().log(loss=with_values(falling(300), step, step + 1, value))
    assert [(each.kind, each.step, each.active) for each in run.found()] == [
        ("loss_not_finite", step, False)
    ]


def test_nan_that_comes_and_goes_is_one_episode():
    loss = np.where((STEPS > 100) & (STEPS % 3 == 0), np.nan, falling(400))
    assert Run().log(loss=loss).kinds == ["loss_not_finite"]


def test_a_healthy_new_attempt_ends_it_at_once():
    run = Run().log(loss=[2, 2, np.nan]).relaunch().log(steps=[1], loss=[2])
    assert run.only(IncidentKind.LOSS_NOT_FINITE).end_step == 1


@pytest.mark.parametrize("before", [4, 10, 200])
def test_zeros_are_a_collapse_and_the_return_is_no_spike(before):
    run = Run().log(loss=with_values(falling(400), before, before + 100, 0))
    collapse = run.only(IncidentKind.LOSS_COLLAPSE)
    assert run.kinds == ["loss_collapse"]
    assert (collapse.start_step, collapse.step, collapse.value) == (before, before + 2, 0)
    assert collapse.end_step == before + 102


def test_zeros_after_a_single_loss():
    assert Run().log(loss=[1.8, 0, 0, 0]).kinds == ["loss_collapse"]
    assert Run().log(loss=[0.02, 0, 0, 0]).kinds == []


def test_a_policy_loss_needs_longer():
    loss = np.random.default_rng(0).normal(0, 0.1, 400)
    assert Run().log(loss=with_values(loss, 200, 210, 0)).kinds == []
    assert Run().log(loss=with_values(loss, 200, 400, 0)).kinds == ["loss_collapse"]


@pytest.mark.parametrize("first", [[], [0.0001] * 30])
def test_zero_with_a_nan_norm_is_a_collapse_whatever_came_before(first):
    loss = [*first, *[0] * 6]
    norms = with_values(np.ones(len(loss)), len(first), None, np.nan)
    run = Run().log(steps=10 * np.arange(len(loss)), loss=loss, grad_norm=norms)
    assert run.only(IncidentKind.LOSS_COLLAPSE).active


def test_a_loss_that_is_always_zero_is_silent_through_fp16_calibration():
    norms = with_values(scatter(400), 0, 10, np.nan)
    assert Run().log(loss=np.zeros(400), grad_norm=norms).kinds == []


@pytest.mark.parametrize("companion", ["learning_rate", "grad_norm"])
def test_a_loss_that_stops_while_the_rest_goes_on(companion):
    loss = np.ma.masked_where((STEPS >= 200) & (STEPS < 300), falling(400))
    collapse = Run().log(loss=loss, **{companion: RATE}).only(IncidentKind.LOSS_COLLAPSE)
    assert (collapse.tag, collapse.start_step, collapse.end_step) == ("loss", 199, 300)
    assert collapse.step <= 205


@pytest.mark.parametrize("logged", [STEPS % 50 == 0, STEPS > 100, STEPS < 0, STEPS == 0])
def test_a_loss_that_is_rare_late_or_never_logged_is_not_missing(logged):
    assert Run().log(learning_rate=RATE, loss=np.ma.array(falling(400), mask=~logged)).kinds == []


def test_tags_from_two_files_are_not_taken_for_a_missing_loss():
    run = Run().log(loss=falling(400)).log(steps=np.arange(800), learning_rate=np.ones(800))
    assert run.kinds == []


def test_a_loss_and_norm_of_zero_from_the_start_last_until_a_launch_learns():
    run = Run().log(loss=np.zeros(5), grad_norm=np.zeros(5))
    assert run.only(IncidentKind.LOSS_COLLAPSE).active
    run.relaunch().log(loss=[2.0], grad_norm=[1.0])
    assert not run.only(IncidentKind.LOSS_COLLAPSE).active


@pytest.mark.parametrize(("evaluation", "kinds"), [(np.nan, ["loss_collapse"]), (0.5, [])])
def test_a_loss_of_zero_with_nan_evaluations(evaluation, kinds):
    evaluations = np.ma.masked_where(STEPS[:20] % 5 < 4, np.full(20, evaluation))
    assert Run().log(loss=np.zeros(20), eval_loss=evaluations).kinds == kinds


@pytest.mark.parametrize("cuts", [(), range(1, 6)])
@pytest.mark.parametrize(("loss", "steps"), [([0] * 5, [4]), ([0, 0, 0, 2, 2], [])])
def test_a_loss_that_was_always_zero_collapses_at_its_first_nan_evaluation(loss, steps, cuts):
    evaluations = np.ma.masked_array([np.nan] * 5, np.arange(5) < 4)
    found = Run().log(loss=loss, eval_loss=evaluations, cuts=cuts).found()
    assert [(each.kind, each.tag, each.step) for each in found] == [
        ("loss_collapse", "loss", step) for step in steps
    ]


def test_a_loss_that_is_rounded_to_zero_has_not_collapsed():
    assert Run().log(loss=np.repeat([0.0001, 0], 200)).loss_kinds == []


@pytest.mark.parametrize(
    ("objective", "kinds"), [("supervised", ["loss_collapse"]), ("reinforcement", [])]
)
def test_a_loss_that_has_only_been_zero_and_has_no_norm_beside_it(objective, kinds):
    assert Run(objective=objective).log(loss=np.zeros(30)).kinds == kinds


def test_a_converged_loss_that_is_rounded_to_zero_may_be_resumed():
    loss, is_skipped = np.round(np.exp(-STEPS / 20), 4), STEPS % 50 < 49
    run = Run().log(loss=loss, eval_loss=np.ma.masked_where(is_skipped, loss)).relaunch()
    run.log(loss=0 * loss, eval_loss=np.ma.masked_where(is_skipped, 0 * loss))
    assert run.loss_kinds == []
