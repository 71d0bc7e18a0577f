"""A critic's or discriminator's loss, beside the one that was chosen."""

import numpy as np
import pytest

from tests.support.detection import Run, falling, raised, scatter
from training_exporter.config.model import Config
from training_exporter.engine.read_once import read_runs

STEADY = scatter(400, 0.3)
BLOWN_UP = STEADY * 10 ** np.clip((np.arange(400) - 250) / 10, 0, 7)


def incidents(folder, config=None, **columns):
    rows = np.column_stack([np.arange(400), *columns.values()])
    header = ",".join(["step", *columns])
    np.savetxt(folder / "metrics.csv", rows, "%.8g", ",", header=header, comments="")
    (run,) = read_runs([str(folder)], Config.model_validate(config or {})).runs
    return run.incidents


@pytest.mark.parametrize(
    ("chosen", "other"),
    [("policy_loss", "value_loss"), ("actor_loss", "critic_loss"), ("g_loss", "d_loss")],
)
def test_its_blow_up_is_told_under_its_own_name(tmp_path, chosen, other):
    (found,) = incidents(tmp_path, **{chosen: STEADY, other: BLOWN_UP})
    assert (found.kind, found.tag, found.active) == ("loss_divergence", other, True)
    assert found.peak_value == pytest.approx(BLOWN_UP.max())


def test_losses_that_blow_up_together_are_one_incident(tmp_path):
    columns = dict.fromkeys(["loss", "policy_loss", "value_loss"], BLOWN_UP)
    assert len(incidents(tmp_path, **columns)) == 1


@pytest.mark.parametrize(
    ("start", "stop", "kinds"), [(300, None, ["loss_not_finite"]), (300, 305, []), (0, 100, [])]
)
def test_its_nan_counts_when_it_lasts_and_follows_numbers(tmp_path, start, stop, kinds):
    value_loss = raised(STEADY, start, stop, np.nan)
    found = incidents(tmp_path, policy_loss=STEADY, value_loss=value_loss)
    assert [each.kind for each in found] == kinds


def test_it_may_grow_with_the_returns(tmp_path):
    reward, value_loss = raised(np.ones(400), 240, None, 200), raised(STEADY, 250, None, 1e3)
    assert not incidents(tmp_path, policy_loss=STEADY, reward=reward, value_loss=value_loss)


def test_the_terms_of_a_supervised_loss_are_left_to_their_total(tmp_path):
    assert not incidents(tmp_path, loss=falling(400), aux_loss=BLOWN_UP)


@pytest.mark.parametrize(
    "config", [{"roles": {"loss": None}}, {"detection": {"disabled": ["loss_divergence"]}}]
)
def test_it_is_switched_off_with_the_loss(tmp_path, config):
    assert not incidents(tmp_path, config, policy_loss=STEADY, value_loss=BLOWN_UP)


@pytest.mark.parametrize("cuts", [(), range(1, 800, 3)])
def test_it_ends_when_it_is_back_however_it_is_read(cuts):
    run = Run(objective="reinforcement")
    run.suite.add_other_losses(["value_loss"])
    value_loss = raised(raised(STEADY, 200, 300, 1e4), 200, 201, 100)
    (found,) = run.log(loss=STEADY, value_loss=value_loss, cuts=cuts).found()
    assert (found.step, found.peak_step, found.end_step) == (202, 200, 309)


def test_a_critic_may_be_surprised_by_the_first_reward(tmp_path):
    reward = np.clip(np.arange(400) - 199, 0, 100) / 3
    value_loss = STEADY * np.where(reward > 0, 300, 1e-4)
    assert not incidents(tmp_path, reward=reward, policy_loss=STEADY, value_loss=value_loss)


@pytest.mark.parametrize(("is_relaunched", "count"), [(False, 1), (True, 3)])
def test_nan_that_has_passed_by_itself_is_not_told_again(is_relaunched, count):
    run = Run(objective="reinforcement")
    run.suite.add_other_losses(["value_loss"])
    for _ in range(3):
        run.log(loss=STEADY, value_loss=raised(STEADY, 380, None, np.nan))
        if is_relaunched:
            run.relaunch()
    assert run.kinds == ["loss_not_finite"] * count


@pytest.mark.parametrize(("size", "kinds"), [(1e5, []), (1e7, ["loss_divergence"])])
def test_single_returns_are_larger_than_their_mean(tmp_path, size, kinds):
    reward, value_loss = raised(np.ones(400), 240, None, 200), raised(STEADY, 250, None, size)
    found = incidents(tmp_path, policy_loss=STEADY, reward=reward, value_loss=value_loss)
    assert [each.kind for each in found] == kinds
