import numpy as np
import pytest

from tests.support.detection import Run, falling, raised, scatter, with_values
from training_exporter.core.vocabulary import IncidentKind
from training_exporter.detectors.incident_log import TAGS_PER_KIND

STEPS = np.arange(1000)
MOVING = 0.1 + 0.001 * np.arange(12)
STILL = np.full(12, 0.1)


class TestWeights:
    def test_a_layer_that_stops_and_moves_again(self):
        run = Run().histograms(w1=with_values(MOVING, 2, 9, 0.2), w2=MOVING)
        frozen = run.only(IncidentKind.FROZEN_WEIGHTS)
        assert (frozen.tag, frozen.start_step, frozen.end_step) == ("w1", 20, 90)

    def test_a_layer_left_out_of_the_optimiser(self):
        assert Run().histograms(w1=STILL, w2=MOVING, w3=MOVING).kinds == ["frozen_weights"]

    def test_a_frozen_backbone_and_constant_inputs_are_silent(self):
        assert Run().histograms(w1=STILL, w2=STILL, w3=MOVING, inputs=STILL).kinds == []

    def test_only_so_many_layers_are_named(self):
        run = Run().histograms(**{f"w{number}": STILL for number in range(100)})
        assert len(run.found()) == TAGS_PER_KIND

    def test_growth_but_not_from_a_start_at_zero(self):
        run = Run().histograms(weight=0.1 * 1.5 ** np.arange(12), bias=np.linspace(0, 0.5, 12))
        assert [(each.kind, each.tag) for each in run.found()] == [("weight_growth", "weight")]


class TestLossShape:
    def test_a_plateau_lasts_until_the_loss_falls_again(self):
        level = np.interp(np.arange(3000), [0, 200, 1500, 3000], [4, 2, 2, 1])
        plateau = Run().log(loss=level * scatter(3000, 0.01)).only(IncidentKind.LOSS_PLATEAU)
        assert 300 < plateau.step < 700
        assert 1500 < plateau.end_step < 2000

    def test_slow_progress_and_convergence_are_no_plateau(self):
        assert Run().log(loss=falling(20_000)).kinds == []
        assert Run().log(loss=0.001 + 2 * np.exp(-STEPS / 20)).kinds == []

    @pytest.mark.parametrize("period", [2, 5, 12, 20, 40])
    def test_oscillation(self, period):
        swing = 0.15 * np.cos(2 * np.pi * STEPS / period) * ((STEPS > 400) & (STEPS < 800))
        oscillation = (
            Run().log(loss=falling(1000) * (1 + swing)).only(IncidentKind.LOSS_OSCILLATION)
        )
        assert 400 < oscillation.step < 550
        assert 800 < oscillation.end_step < 950

    def test_noise_is_no_oscillation(self):
        assert Run().log(loss=falling(20_000, noise=0.4)).kinds == []


class TestOverfitting:
    EVALUATED = STEPS[49::50]
    WORSENING = np.interp(EVALUATED, [0, 400, 1000], [4, 2.5, 3.5])

    def test_it_does_not_matter_which_file_is_read_first(self):
        train = {"steps": STEPS, "loss": falling(1000)}
        evaluation = {"steps": self.EVALUATED, "eval_loss": self.WORSENING}
        first = Run().log(**train).log(**evaluation).only(IncidentKind.OVERFITTING)
        assert first == Run().log(**evaluation).log(**train).only(IncidentKind.OVERFITTING)
        assert (first.tag, first.step) == ("eval_loss", 649)
        assert first.expected == pytest.approx(min(self.WORSENING), rel=0.05)

    def test_it_is_told_once(self):
        steps = STEPS[9::10]
        twice = np.interp(steps, [0, 150, 300, 500, 1000], [4, 3, 3.6, 2, 3.5])
        run = Run().log(loss=falling(1000)).log(steps=steps, eval_loss=twice)
        assert not run.only(IncidentKind.OVERFITTING).active

    @pytest.mark.parametrize("seed", range(10))
    @pytest.mark.parametrize("every", [1, 10, 50])
    def test_noise_in_an_evaluation_that_has_levelled_off_is_silent(self, every, seed):
        steps = STEPS[::every]
        flat = (1 + 2 * 0.5 ** np.arange(len(steps))) * scatter(len(steps), 0.2, seed)
        assert Run().log(loss=falling(1000)).log(steps=steps, eval_loss=flat).kinds == []

    def test_both_worsening_is_not_overfitting(self):
        run = Run().log(loss=np.interp(STEPS, [0, 400, 1000], [4, 2.5, 3.5]))
        assert (
            run.log(steps=self.EVALUATED, eval_loss=self.WORSENING).found(IncidentKind.OVERFITTING)
            == []
        )

    @pytest.mark.parametrize("seed", range(5))
    def test_a_noisy_evaluation_is_silent(self, seed):
        noisy = falling(1000)[self.EVALUATED] * scatter(20, 0.05, seed)
        assert Run().log(loss=falling(1000)).log(steps=self.EVALUATED, eval_loss=noisy).kinds == []

    def test_a_restart_is_not_held_against_the_old_best(self):
        run = Run()
        for _ in range(2):
            run.relaunch().log(steps=STEPS, loss=falling(1000))
            run.log(steps=self.EVALUATED, eval_loss=falling(1000)[self.EVALUATED])
        assert run.kinds == []


class TestLearningRate:
    @pytest.mark.parametrize(
        "rate",
        [
            np.interp(STEPS, [0, 20, 100, 960], [0, 0, 1, 0]),
            (1 + np.cos(np.pi * (STEPS % 10) / 10)) / 2,
            np.abs(STEPS % 16 - 8) / 8,
            0.1 ** (STEPS // 200),
        ],
        ids=["warm-up and decay", "cosine restarts", "cyclic", "stepped"],
    )
    @pytest.mark.parametrize("planned", [True, False])
    def test_schedules_are_silent(self, rate, planned):
        run = Run()
        if planned:
            run.suite.plan(1000)
        assert run.log(learning_rate=rate).kinds == []

    def test_zero_long_before_the_end_is_found_sooner_with_a_plan(self):
        rate, planned = with_values(np.ones(1000), 500, None, 0), Run()
        planned.suite.plan(1000)
        assert planned.log(learning_rate=rate).only(IncidentKind.LEARNING_RATE).step == 504
        assert Run().log(learning_rate=rate).only(IncidentKind.LEARNING_RATE).step == 556

    def test_jumping_but_not_two_groups_under_one_tag(self):
        rate = 1 + STEPS % 2
        assert Run().log(learning_rate=rate).kinds == ["learning_rate"]
        assert Run().log(steps=STEPS // 2, learning_rate=rate).kinds == []


class TestSlowdown:
    SLOW = with_values(np.ones(1000), 500, 700, 2.5)

    @pytest.mark.parametrize("burst", [1, 8])
    def test_a_slow_stretch(self, burst):
        times = np.cumsum(self.SLOW)[STEPS // burst * burst]
        slowdown = Run().log(times=times, loss=falling(1000)).only(IncidentKind.SLOWDOWN)
        assert 500 < slowdown.step < 560
        assert 700 < slowdown.end_step < 760
        assert slowdown.value / slowdown.expected == pytest.approx(2.5, rel=0.4)

    @pytest.mark.parametrize(("last", "count"), [(60, 1), (250, 2)])
    def test_another_slow_stretch_must_outlast_those_that_passed(self, last, count):
        seconds = np.where((STEPS % 200 >= 140) & (STEPS < 600), 2.5, 1)
        times = np.cumsum(with_values(seconds, 700, 700 + last, 2.5))
        assert Run().log(times=times, loss=falling(1000)).kinds == ["slowdown"] * count

    def test_a_logged_duration_stands_in_for_missing_times(self):
        run = Run().log(times=STEPS * np.nan, loss=falling(1000), step_duration_seconds=self.SLOW)
        assert run.only(IncidentKind.SLOWDOWN).tag == "step_duration_seconds"

    @pytest.mark.parametrize("every", [7, 20, 300])
    def test_pauses_for_evaluation_are_silent(self, every):
        times = np.cumsum(np.where(STEPS % every, 1, 600))
        assert Run().log(times=times, loss=falling(1000)).kinds == []

    @pytest.mark.parametrize(("seconds", "kinds"), [(1, []), (10, ["slowdown"])])
    def test_a_policy_must_be_slow_for_half_an_hour(self, seconds, kinds):
        times = seconds * np.cumsum(raised(self.SLOW, 500, 700, 2))
        assert Run(objective="reinforcement").log(times=times, loss=falling(1000)).kinds == kinds

    def test_a_policy_may_double_the_length_of_its_episodes(self):
        times = 60 * np.cumsum(np.where(STEPS < 500, 1, 2.2))
        assert Run(objective="reinforcement").log(times=times, loss=falling(1000)).kinds == []

    @pytest.mark.parametrize(("pause", "kinds"), [(600, []), (0, ["slowdown"])])
    def test_steps_that_go_back_after_a_pause_set_their_own_pace(self, pause, kinds):
        run, loss = Run().log(loss=falling(500)), falling(500)
        assert (
            run.log(steps=STEPS[:500], times=500 + pause + 3 * STEPS[:500], loss=loss).kinds
            == kinds
        )

    def test_a_new_attempt_sets_its_own_pace(self):
        loss = falling(1000)
        run = Run().log(loss=loss[:500]).relaunch()
        assert run.log(times=1e5 + 3 * STEPS[:500], loss=loss[500:]).kinds == []


def test_a_loss_whose_noise_has_only_grown_with_it_does_not_oscillate():
    loss = falling(1000, 0.1) * np.where(np.arange(1000) < 500, 1, 300)
    assert "loss_oscillation" not in Run().log(loss=loss).kinds


@pytest.mark.parametrize("start", range(300, 348, 6))
def test_the_decay_of_a_huge_spike_is_no_oscillation(start):
    decay = np.where(start > STEPS, 0, 1e4 * np.exp(-abs(STEPS - start) / 20))
    assert "loss_oscillation" not in Run().log(loss=falling(1000, 0.05) * (1 + decay)).kinds


def test_the_running_mean_of_a_first_epoch_is_no_plateau():
    mean = np.cumsum(2 * scatter(1000, 0.1)) / (STEPS + 1)
    assert Run().log(steps=0 * STEPS, loss=mean).kinds == []
