"""Runs whose loss is not meant to fall, and their reward."""

import numpy as np
import pytest

from tests.support.detection import Run, raised, scatter, with_values
from training_exporter.core.vocabulary import IncidentKind

STEPS = np.arange(1000)
NOISE = np.random.default_rng(0).normal(size=1000)
LEARNING = np.interp(STEPS, [0, 300], [0.2, 0.8]) + 0.05 * NOISE
NOT_FALLING = ["reinforcement", "adversarial"]


@pytest.mark.parametrize("objective", NOT_FALLING)
class TestLoss:
    @pytest.mark.parametrize(
        "loss",
        [
            raised(scatter(1000), 500, None, 8),
            np.interp(STEPS, [0, 80, 500, 520], [0, -22, -12, 0]),
            with_values(0.01 * NOISE, 400, 402, 1e6),
            with_values(300 * scatter(1000), 0, 100, 0),
        ],
        ids=["a rise", "a critic", "a huge KL term twice", "0 until learning starts"],
    )
    def test_its_ways_are_silent(self, objective, loss):
        assert Run(objective=objective).log(loss=loss).kinds == []

    @pytest.mark.parametrize("sign", [1, -1])
    @pytest.mark.parametrize(("start", "growth"), [(3, 1), (500, 0.4), (500, 0.02)])
    def test_a_blow_up_is_one_divergence(self, objective, sign, start, growth):
        loss = sign * scatter(1000) * np.exp(np.clip(growth * (STEPS - start), 0, 20))
        (found,) = Run(objective=objective).log(loss=loss).found()
        assert (found.kind, found.active) == ("loss_divergence", True)
        assert found.peak_value == sign * abs(loss).max()

    def test_a_second_blow_up_is_found_too(self, objective):
        loss = raised(raised(scatter(1000), 300, 400, 1e4), 700, None, 1e3)
        assert [each.step for each in Run(objective=objective).log(loss=loss).found()] == [302, 702]

    def test_nan_counts(self, objective):
        assert Run(objective=objective).log(loss=[1, 2, np.nan]).kinds == ["loss_not_finite"]


@pytest.mark.parametrize("objective", ["supervised", *NOT_FALLING])
@pytest.mark.parametrize("cuts", [(), range(1, 60)])
def test_a_blow_up_before_the_first_point(objective, cuts):
    loss = with_values(np.tile([3e17, 1e17, 9e16, 4e17], 15), 40, None, 2)
    found = Run(objective=objective).log(loss=loss, cuts=cuts).only(IncidentKind.LOSS_DIVERGENCE)
    assert (found.step, found.end_step) == (32, 49)


@pytest.mark.parametrize(
    "loss",
    [
        3e10 * scatter(60, 0.3),
        3e25 * scatter(60),
        1e14 / 10.0 ** np.minimum(STEPS, 13),
        (1e4 + 1e16 * 0.6**STEPS) * scatter(1000, 1),
        1e18 * (np.linspace(25, 4, 1000) + NOISE),
    ],
)
def test_a_loss_of_large_units_or_from_a_bad_initialisation_has_not_blown_up(loss):
    assert Run().log(loss=loss).loss_kinds == []


def test_a_value_loss_may_grow_with_the_returns():
    columns = {"loss": raised(scatter(1000), 500, None, 1e3)}
    assert Run(objective="reinforcement").log(**columns).kinds == ["loss_divergence"]
    reward = raised(np.ones(1000), 490, None, 200)
    assert Run(objective="reinforcement").log(**columns, reward=reward).kinds == []


def test_a_large_reward_that_has_not_grown_explains_no_blow_up():
    run = Run(objective="reinforcement")
    run.log(loss=raised(scatter(1000), 800, None, 1e4), reward=600 * LEARNING)
    assert run.only(IncidentKind.LOSS_DIVERGENCE).step == 802


def test_a_young_critic_may_be_as_wrong_as_the_returns_are_large():
    loss = with_values(500 * scatter(1000), 0, 2, 0.1)
    assert Run(objective="reinforcement").log(reward=-200 * scatter(1000), loss=loss).kinds == []


def test_a_small_policy_loss_can_blow_up_too():
    loss = raised(0.005 * scatter(1000), 500, None, 1e3)
    assert Run(objective="reinforcement").log(loss=loss).kinds == ["loss_divergence"]


@pytest.mark.parametrize("start", [0, 200])
def test_a_policy_loss_of_zero_is_healthy_only_with_a_live_gradient(start):
    loss, norm = with_values(0.1 * NOISE, start, None, 0), scatter(1000)
    assert Run(objective="reinforcement").log(loss=loss, grad_norm=norm).kinds == []
    for stop, kinds in ((start + 10, []), (None, ["loss_collapse"])):
        dead = with_values(norm, start, stop, 0)
        assert Run(objective="reinforcement").log(loss=loss, grad_norm=dead).kinds == kinds


def dpo(batch, scrambled_from=600):
    """Trains a linear policy on noisy preferences for 600 steps."""
    random, weights, rows = np.random.default_rng(batch), np.zeros(16), []
    for step in range(600):
        pairs = random.normal(size=(batch, 16))  # The chosen answer's features less the other's.
        taste = 4 * pairs[:, 0] * (step < scrambled_from)
        pairs *= np.sign(taste + random.logistic(size=batch))[:, None]
        margins = pairs @ weights
        gradient = (pairs / (1 + np.exp(margins))[:, None]).mean(axis=0)
        rows.append((np.logaddexp(0, -margins).mean(), margins.mean(), np.linalg.norm(gradient)))
        weights += 0.05 * gradient
    return dict(zip(("loss", "reward", "grad_norm"), np.array(rows).T, strict=True))


@pytest.mark.parametrize("batch", [4, 16, 64])
def test_dpo_is_silent_until_its_preferences_are_scrambled(batch):
    assert Run().log(**dpo(batch)).kinds == []
    assert 400 < Run().log(**dpo(batch, 400)).only(IncidentKind.REWARD_COLLAPSE).step < 520


class TestReward:
    @pytest.mark.parametrize("window", [1, 20])
    def test_an_earlier_dip_does_not_hide_a_collapse(self, window):
        reward = LEARNING - 0.7 * (((STEPS >= 400) & (STEPS < 440)) | (STEPS >= 700))
        run = Run().log(reward=np.convolve(reward, np.ones(window) / window, "valid"))
        assert 700 < run.found()[-1].step < 850

    @pytest.mark.parametrize("cuts", [(), range(5, 4000, 7)])
    def test_the_same_fall_is_told_four_times_and_then_only_if_it_lasts(self, cuts):
        steps = np.arange(4000)
        reward = np.where((steps % 300 > 220) | (steps > 3200), 0.2, 0.9) * scatter(4000, 0.05)
        found = Run().log(reward=reward, cuts=cuts).found()
        assert [each.step // 300 for each in found] == [0, 1, 2, 3, 11]

    @pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1000, 0), (100, -200), (10, -5)])
    def test_a_collapse_on_any_scale_lasts_until_the_reward_is_back(self, scale, offset):
        reward = offset + scale * (LEARNING - 0.7 * ((STEPS >= 500) & (STEPS < 800)))
        (found,) = Run().log(reward=reward).found()
        assert found.kind is IncidentKind.REWARD_COLLAPSE
        assert 520 < found.step < 600 and 800 < found.end_step < 950
        assert (found.value - offset) / scale == pytest.approx(0.1, abs=0.15)
        assert (found.expected - offset) / scale == pytest.approx(0.8, abs=0.05)

    @pytest.mark.parametrize(
        "reward",
        [
            with_values(LEARNING, 500, 520, 0),
            raised(LEARNING, 500, None, 0.8),
            NOISE,
            1.0 * (NOISE > 0),
            1.0 * (NOISE > 2),
            np.cumsum(STEPS == 0) / (1 + STEPS) + 0.2,
        ],
        ids=["a dip", "a small fall", "noise", "right or wrong", "sparse", "a lucky first episode"],
    )
    def test_silent(self, reward):
        assert Run().log(reward=reward).kinds == []

    def test_most_moving_averages_of_a_steady_reward_are_silent_though_they_halve(self):
        wins = np.random.default_rng(1).random((40, 1000)) < 0.2
        sums = np.pad(wins.cumsum(axis=1), ((0, 0), (100, 0)))
        rewards = (sums[:, 100:] - sums[:, :-100]) / np.minimum(STEPS + 1, 100)
        assert sum(bool(Run().log(reward=reward).kinds) for reward in rewards) <= 3

    @pytest.mark.parametrize(("bad_until", "kinds"), [(105, []), (200, ["reward_collapse"])])
    def test_a_moving_average_must_stay_down_for_longer_than_its_window(self, bad_until, kinds):
        episodes = with_values(10 + 3 * NOISE[:200], 100, bad_until, -50)
        reward = np.convolve(episodes, np.full(25, 1 / 25), "valid")
        assert Run().log(reward=reward).kinds == kinds

    @pytest.mark.parametrize(
        ("after", "kinds"), [([0] * 20, ["reward_collapse"]), ([100, 0, 40], [])]
    )
    def test_a_moving_average_that_falls_and_lies_flat_is_told_sooner(self, after, kinds):
        fallen = np.interp(np.linspace(0, 1, 22), np.linspace(0, 1, len(after)), after)
        reward = np.r_[np.interp(STEPS[:60], [0, 30], [0, 100]), fallen] + NOISE[:82]
        assert Run().log(reward=reward).kinds == kinds

    def test_a_slow_decline_is_a_collapse_too(self):
        reward = np.interp(STEPS, [0, 200, 400, 900], [0.1, 0.8, 0.8, 0.1]) + 0.05 * NOISE
        assert 600 < Run().log(reward=reward).only(IncidentKind.REWARD_COLLAPSE).step < 800

    @pytest.mark.parametrize(("fallen", "kinds"), [(-50, ["reward_collapse"]), (-42, [])])
    def test_a_clear_fall_need_not_be_half_the_level(self, fallen, kinds):
        assert Run().log(reward=np.where(STEPS < 600, -35, fallen) + NOISE).kinds == kinds

    def test_the_scatter_of_single_batches_is_not_taken_for_wandering(self):
        rewards = np.random.default_rng(2).normal(np.repeat([0.6, 0.1], [150, 50]), 0.2, (30, 200))
        assert sum(bool(Run().log(reward=reward).kinds) for reward in rewards) >= 25

    def test_a_second_collapse_is_found_too(self):
        reward = with_values(with_values(LEARNING, 400, 550, 0), 850, None, 0.1)
        assert [each.active for each in Run().log(reward=reward).found()] == [False, True]

    def test_a_collapse_in_a_short_run(self):
        assert Run().log(reward=with_values(LEARNING[400:436], 28, None, 0)).kinds == [
            "reward_collapse"
        ]

    def test_a_pretrained_policy_that_breaks_at_once(self):
        random = np.random.default_rng(3)
        for healthy, least, most in ((7, 16, 20), (40, 0, 0)):
            rewards = random.binomial(32, np.where(STEPS[:40] < healthy, 0.7, 0.02), (20, 40)) / 32
            assert least <= sum(bool(Run().log(reward=each).kinds) for each in rewards) <= most

    def test_a_lucky_start_after_a_restart_is_no_level_that_was_held(self):
        run = Run().log(reward=np.full(40, 0.2) + 0.01 * NOISE[:40]).relaunch()
        lucky = np.where(STEPS[:40] < 7, 0.9, 0.2) + 0.05 * NOISE[:40]
        assert run.log(steps=STEPS[:40], reward=lucky).kinds == []
        assert Run().log(reward=lucky).kinds == ["reward_collapse"]

    def test_a_restart_is_not_held_to_the_old_level(self):
        run = Run().log(reward=LEARNING).relaunch().log(steps=STEPS, reward=LEARNING)
        assert run.kinds == []

    @pytest.mark.parametrize(("checkpoint", "active"), [(0, False), (600, False), (900, True)])
    def test_going_back_to_before_the_fall_ends_it(self, checkpoint, active):
        reward, again = with_values(LEARNING, 700, None, 0), slice(checkpoint, checkpoint + 20)
        run = Run().log(reward=reward).relaunch().log(steps=STEPS[again], reward=reward[again])
        assert run.only(IncidentKind.REWARD_COLLAPSE).active is active

    @pytest.mark.parametrize("cuts", [(), range(1, 140)])
    @pytest.mark.parametrize(("left", "kinds"), [(3, ["reward_collapse"]), (40, [])])
    def test_a_late_gain_that_is_lost_all_at_once(self, left, kinds, cuts):
        reward = np.where(STEPS[:140] < 110, np.minimum(np.exp(STEPS[:140] / 25), 60), left)
        assert Run().log(reward=reward * scatter(140), cuts=cuts).kinds == kinds

    @pytest.mark.parametrize("count", [30, 60, 120])
    def test_a_fall_after_a_steep_climb_in_a_short_run(self, count):
        steps, at = STEPS[:count], 0.7 * count
        noise = np.random.default_rng(count).normal(0, 0.04, (20, count))
        climb = 0.1 + 0.7 * np.minimum(steps / at, 1) ** 2
        assert not any(Run().log(reward=each).kinds for each in climb + noise)
        fallen = np.where(steps < at, climb, 0.1) + noise
        assert sum(bool(Run().log(reward=each).kinds) for each in fallen) >= 17

    @pytest.mark.parametrize(("last", "least", "most"), [(0.1, 19, 20), (0.8, 0, 0)])
    def test_most_moving_averages_that_slowly_lose_their_gain(self, last, least, most):
        skill = np.interp(np.arange(2400), [0, 600, 1200, 2000], [0.1, 0.8, 0.8, last])
        wins = np.random.default_rng(4).random((20, 2400)) < skill
        rewards = [np.convolve(each, np.full(100, 0.01), "valid")[::8] for each in wins]
        assert least <= sum(bool(Run().log(reward=each).kinds) for each in rewards) <= most

    @pytest.mark.parametrize(("points", "kinds"), [(20, []), (120, ["reward_collapse"])])
    def test_a_burst_is_no_level_that_was_held(self, points, kinds):
        reward = with_values(np.full(500, 0.2), 200, 200 + points, 0.6) + 0.04 * NOISE[:500]
        assert Run().log(reward=reward).kinds == kinds

    def test_a_dip_of_a_twelfth_of_the_run_may_pass(self):
        assert Run().log(reward=with_values(LEARNING, 608, 660, 0.1)).kinds == []

    def test_a_dip_after_a_restart_is_weighed_against_what_had_been_gained(self):
        early = np.interp(STEPS[:200], [0, 30, 100, 102], [0.2, 0.4, 0.4, 0.2]) + 0.01 * NOISE[:200]
        assert Run().log(reward=early).kinds == ["reward_collapse"]
        assert Run().log(reward=LEARNING).log(steps=STEPS[:200], reward=early).kinds == []

    def test_a_moving_average_that_drops_below_its_start_within_20_points(self):
        reward = np.interp(STEPS[:20], [0, 4, 10, 13], [400, 900, 1100, -100]) + 20 * NOISE[:20]
        assert Run().log(reward=reward).kinds == ["reward_collapse"]

    @pytest.mark.parametrize(("points", "least", "most"), [(4, 0, 0), (10, 13, 20)])
    def test_a_young_run_may_dip_for_four_points(self, points, least, most):
        rewards = with_values(np.full(40, 0.8), 20, 20 + points, 0) + 0.05 * NOISE.reshape(25, 40)
        assert least <= sum(bool(Run().log(reward=each).kinds) for each in rewards[:20]) <= most

    @pytest.mark.parametrize("cuts", [(), range(1, 1500)])
    def test_a_cliff_late_in_a_long_run_need_not_last_a_tenth_of_it(self, cuts):
        reward = np.interp(np.arange(1500), [0, 300, 1375, 1376], [0.2, 0.8, 0.8, 0.1])
        run = Run().log(reward=reward * scatter(1500), cuts=cuts)
        assert run.only(IncidentKind.REWARD_COLLAPSE).value == pytest.approx(0.1, abs=0.02)

    def test_a_young_reward_that_drifts_about_its_start_is_seldom_told(self):
        noise = np.random.default_rng(5).normal(0, 36, (200, 100))
        rewards = [150 + np.convolve(each, 0.8 ** STEPS[:40], "valid") for each in noise]
        assert sum(bool(Run().log(reward=each).kinds) for each in rewards) <= 15
