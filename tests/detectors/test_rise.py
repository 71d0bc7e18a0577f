import numpy as np
import pytest

from tests.support.detection import LOSS_KINDS, Run, falling, raised, scatter, with_values
from training_exporter.core.vocabulary import IncidentKind

COUNT = 3000
STEPS = np.arange(COUNT)
DECAY = np.exp(-STEPS / 300)

HEALTHY = {
    "diffusion": lambda r: (0.05 + DECAY) * r.lognormal(0, 1, COUNT),
    "batch of one": lambda r: (0.2 + 2 * DECAY) * r.exponential(1, COUNT),
    "policy loss": lambda r: 0.02 * r.standard_t(3, COUNT),
    "policy loss, mostly 0": lambda r: (r.random(COUNT) < 0.15) * r.exponential(0.1, COUNT),
    "0 at first": lambda r: (STEPS > 15) * r.normal(0.02, 0.02, COUNT),
    "growing KL term": lambda r: (0.04 * (1 - DECAY) * r.lognormal(0, 0.3, COUNT)).round(4),
    "generator": lambda r: (1 + STEPS / COUNT) * r.lognormal(0, 0.3, COUNT),
    "critic below 0": lambda r: -1 - 5 * DECAY + r.normal(0, 0.5, COUNT),
    "converges to 0": lambda r: (2 * DECAY**2 * r.lognormal(0, 0.8, COUNT)).round(4),
    "hinge reaches 0": lambda r: np.maximum(0, 1 - STEPS / r.uniform(300, 900)),
    "drops each epoch": lambda r: 0.4 ** (STEPS // 500) * r.lognormal(0, 0.05, COUNT),
    "lone hard batches": lambda r: falling(COUNT) * np.where(STEPS % r.integers(90, 200), 1, 3),
    "rises in warm-up": lambda r: np.interp(STEPS, [0, r.integers(20, 80), 400], [2, 2.8, 1]),
    "detector warm-up": lambda r: np.interp(STEPS, [0, 80, 140, COUNT], [0.1, 1.4, 1.1, 0.4]),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("family", HEALTHY)
def test_healthy_curves_are_silent(family, seed):
    assert Run().log(loss=HEALTHY[family](np.random.default_rng(seed))).loss_kinds == []


@pytest.mark.parametrize("family", HEALTHY)
def test_a_spike_and_a_later_divergence_are_found_in_each(family):
    loss = HEALTHY[family](np.random.default_rng(7))
    height = max(4 * np.ptp(loss[700:]), abs(loss[1500]), 0.4)
    loss[1500:1540] += height * np.exp(-np.arange(40) / 6)
    loss[2400:] += height
    run = Run().log(loss=loss)
    assert 1500 <= run.found(IncidentKind.LOSS_SPIKE)[0].step <= 1503
    assert run.only(IncidentKind.LOSS_DIVERGENCE).start_step in range(2395, 2401)


def test_a_spike_is_one_episode_with_its_facts():
    loss = raised(falling(1000), 500, 510, 2)
    run = Run().log(loss=loss)
    spike = run.only(IncidentKind.LOSS_SPIKE)
    assert run.kinds == ["loss_spike"]
    assert (spike.start_step, spike.step, spike.time, spike.value) == (500, 501, 501, loss[501])
    assert spike.expected == pytest.approx(loss[499], rel=0.05)
    assert 510 <= spike.end_step <= 515


@pytest.mark.parametrize("before", [10, 20, 30, 45, 60])
@pytest.mark.parametrize("half_life", [30, 100, 10_000])
def test_a_short_spike_in_a_young_run_is_found_while_it_lasts(before, half_life):
    loss = 2 * 0.5 ** (np.arange(before + 30) / half_life) * scatter(before + 30, 0.01)
    run = Run().log(loss=raised(loss, before, before + 4, 2.5))
    assert run.kinds == ["loss_spike"]
    assert run.only(IncidentKind.LOSS_SPIKE).step == before + 1


@pytest.mark.parametrize("scale", [1e-6, 0.005, 0.2])
def test_a_small_loss_that_has_kept_its_size_is_judged_while_young(scale):
    loss = raised(scale * scatter(70, 0.03), 40, 46, 2.5)
    assert Run().log(loss=loss).kinds == ["loss_spike"]


def test_a_small_young_loss_that_scatters_severalfold_may_have_two_hard_batches():
    loss = with_values(0.004 * scatter(40, 0.6), 22, 24, 0.06)
    assert Run().log(loss=loss).kinds == []


def test_a_loss_of_any_scale_is_judged():
    assert Run().log(loss=1e-4 * raised(falling(600), 400, 406, 3)).kinds == ["loss_spike"]


def test_every_large_spike_counts():
    loss = falling(3000)
    for start in range(300, 3000, 300):
        loss = raised(loss, start, start + 5, 3)
    assert Run().log(loss=loss).kinds == ["loss_spike"] * 9


def repeating(shape, period=200, count=COUNT):
    """The same excursion from point 300 on, with room for another in the last 400."""
    loss = (1 + 0.2 * np.exp(-np.arange(count) / 40)) * scatter(count, 0.02)
    for start in range(300, count - 600, period):
        loss[start : start + len(shape)] *= shape
    return loss


SHAPES = {
    "spike": [3] * 5,
    "builds up": [1.5, 2, 3, 3, 2],
    "restart": 1 + 2 * np.exp(-np.arange(90) / 15),
    "other data": [3] * 60,
    "cycle": np.interp(np.arange(120), [0, 60, 120], [1, 2, 1]),
}


@pytest.mark.parametrize("shape", ["restart", "other data", "cycle"])
@pytest.mark.parametrize("cuts", [(), range(5, COUNT, 7)])
def test_the_same_long_excursion_is_told_four_times(shape, cuts):
    found = Run().log(loss=repeating(SHAPES[shape]), cuts=cuts).found(*LOSS_KINDS)
    assert {(each.step - 300) // 200 for each in found} == {0, 1, 2, 3}


@pytest.mark.parametrize("shape", SHAPES)
def test_after_those_a_higher_one_a_lasting_one_and_nan_are_told(shape):
    loss = repeating(SHAPES[shape])
    for later, kind, by in (
        (raised(loss, 2600, 2604, 5), IncidentKind.LOSS_SPIKE, 2601),
        (raised(loss, 2600, None, max(SHAPES[shape])), IncidentKind.LOSS_DIVERGENCE, 2800),
        (with_values(loss, 2600, 2601, np.nan), IncidentKind.LOSS_NOT_FINITE, 2600),
    ):
        assert 2600 <= Run().log(loss=later).found(kind)[-1].step <= by


@pytest.mark.parametrize("shape", ["spike", "restart", "other data"])
def test_higher_excursions_do_not_delay_a_doubling(shape):
    run = Run().log(loss=raised(repeating(SHAPES[shape]), 2600, None, 2))
    assert [each.step for each in run.found(*LOSS_KINDS)[-2:]] == [2601, 2619]


def test_a_habit_holds_at_any_interval_but_not_over_a_long_calm():
    assert (
        len(Run().log(loss=repeating([3] * 60, 2500, 20_000)).found(IncidentKind.LOSS_SPIKE)) == 4
    )
    loss = np.r_[repeating([3] * 60), scatter(4000, 0.02)]
    assert Run().log(loss=raised(loss, 6500, 6505, 3)).found(*LOSS_KINDS)[-1].step == 6501


def test_small_spikes_that_keep_coming_become_the_runs_habit():
    loss = falling(6000)
    for start in range(300, 6000, 100):
        loss = raised(loss, start, start + 3, 1.27)
    assert 1 <= len(Run().log(loss=loss).loss_kinds) <= 6


@pytest.mark.parametrize("cuts", [(), range(5, 2000, 7)])
def test_spikes_that_keep_passing_are_told_only_when_higher_and_hide_no_doubling(cuts):
    loss = (1 + 20 * DECAY[:2000] ** 10) * scatter(2000, 0.01)
    for start in range(300, 1500, 100):
        loss[start : start + 4] *= [3, 3, 8 if start == 1000 else 7 - start / 400, 2]
    found = Run().log(loss=raised(loss, 1600, None, 2), cuts=cuts).found(*LOSS_KINDS)
    assert [each.step for each in found] == [301, 401, 501, 1002, 1611, 1619]
    assert found[-1].kind is IncidentKind.LOSS_DIVERGENCE


@pytest.mark.parametrize(("checkpoint", "told"), [(1000, False), (250, True)])
def test_spikes_that_keep_passing_are_told_again_after_a_rollback(checkpoint, told):
    loss = (1 + 20 * DECAY**10) * scatter(COUNT, 0.01) * np.where((STEPS + 50) % 200 < 4, 3, 1)
    run = Run().log(loss=loss[:1000]).relaunch()
    before, again = len(run.loss_kinds), slice(checkpoint, checkpoint + 200)
    assert len(run.log(steps=STEPS[again], loss=loss[again]).loss_kinds) == before + told


@pytest.mark.parametrize(("points", "factor", "told"), [(2, 1.4, 0), (5, 1.4, 1), (2, 2.2, 1)])
def test_a_bump_that_undoes_little_training_must_last_or_double(points, factor, told):
    loss = (0.1 + 2 * DECAY[:600] ** 10) * scatter(600, 0.01)
    assert len(Run().log(loss=raised(loss, 500, 500 + points, factor)).loss_kinds) == told


def test_a_spike_that_stays_becomes_a_divergence_and_ends_when_it_recovers():
    run = Run().log(loss=raised(falling(1500), 500, 900, 1.6))
    spike, divergence = run.found()
    assert (spike.kind, divergence.kind) == (IncidentKind.LOSS_SPIKE, IncidentKind.LOSS_DIVERGENCE)
    assert (divergence.start_step, divergence.step) == (500, spike.end_step)
    assert divergence.step <= 525
    assert 900 < divergence.end_step < 1000


@pytest.mark.parametrize("growth", [0.0005, 0.002, 0.02])
def test_a_slow_rise_is_one_divergence(growth):
    loss = falling(4000) * np.exp(growth * np.maximum(0, np.arange(4000) - 2000))
    divergence = Run().log(loss=loss).only(IncidentKind.LOSS_DIVERGENCE)
    assert divergence.active
    assert divergence.value < 2 * divergence.expected


def test_a_loss_that_only_ever_creeps_up_diverges():
    loss = np.linspace(2, 12, 3000) * scatter(3000, 0.01)
    assert Run().log(loss=loss).loss_kinds == ["loss_divergence"]


@pytest.mark.parametrize(
    "loss",
    [
        [2.3] + [11.0] * 6,
        [2.3, 2.2, 2.1, 9, 12, 11, 13, 12, 14],
        2.0 * 1.3 ** np.arange(14),
        np.interp(np.arange(70), [0, 40], [2, 10]),
        np.interp(np.arange(200), [0, 40], [0.2, 1]),
    ],
)
def test_a_lasting_several_fold_rise_in_the_first_steps(loss):
    assert Run().log(loss=loss).only(IncidentKind.LOSS_DIVERGENCE).active


def test_a_diverged_run_is_still_watched():
    loss = raised(raised(falling(2000), 500, 2000, 2), 1200, 1206, 3)
    assert Run().log(loss=loss).loss_kinds == ["loss_spike", "loss_divergence", "loss_spike"]


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize("checkpoint", [0, 20, 300, 950])
def test_a_rollback_is_silent_and_a_later_spike_is_not(checkpoint, announced):
    run = Run().log(loss=falling(1000))
    if announced:
        run.relaunch()
    loss = raised(falling(2000, seed=5), checkpoint + 60, checkpoint + 65, 2.5)
    run.log(steps=range(checkpoint, 2000), loss=loss[checkpoint:])
    assert [(each.kind, each.step) for each in run.found()] == [("loss_spike", checkpoint + 61)]


@pytest.mark.parametrize(("checkpoint", "healthy"), [(50, True), (800, True), (800, False)])
def test_a_divergence_ends_if_the_new_attempt_is_healthy(checkpoint, healthy):
    diverged = raised(falling(1000), 600, 1000, 2)
    again = (falling(1000) if healthy else diverged)[checkpoint : checkpoint + 10]
    run = Run().log(loss=diverged).relaunch()
    run.log(steps=range(checkpoint, checkpoint + 10), loss=again)
    assert run.only(IncidentKind.LOSS_DIVERGENCE).active is not healthy


def test_a_resume_that_has_lost_its_weights_diverges():
    run = Run().log(loss=falling(1000)).relaunch().log(loss=11 * scatter(40, 0.01))
    assert run.only(IncidentKind.LOSS_DIVERGENCE).active


@pytest.mark.parametrize("steps", [STEPS % 100, STEPS % 2, STEPS // 4, STEPS * 0])
def test_steps_that_restart_or_repeat_hide_nothing(steps):
    loss = raised(falling(COUNT), 1550, 1556, 2)
    assert Run().log(steps=steps, loss=loss).loss_kinds == ["loss_spike"]


def test_nan_takes_over_from_a_spike():
    run = Run().log(loss=with_values(raised(falling(300), 200, 204, 5), 204, 300, np.nan))
    assert [(each.kind, each.active) for each in run.found()] == [
        ("loss_spike", False),
        ("loss_not_finite", True),
    ]


@pytest.mark.parametrize(
    ("factor", "found_by"),
    [(1.18, ["high"]), (1.28, ["normal", "high"]), (2, ["low", "normal", "high"])],
)
def test_sensitivity(factor, found_by):
    loss = raised(falling(2000, noise=0.003), 1500, 1503, factor)
    levels = ("low", "normal", "high")
    assert [each for each in levels if Run(sensitivity=each).log(loss=loss).kinds] == found_by


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_loss_whose_level_triples_diverges_unless_it_was_rolled_back(seed):
    steps = np.arange(3000)
    level, noise = 1 + 4 * np.exp(-steps / 300), scatter(3000, 0.6, seed)
    assert Run().log(loss=level * noise).loss_kinds == []
    tripled = Run().log(loss=raised(level * noise, 2400, None, 3))
    assert 2400 < tripled.only(IncidentKind.LOSS_DIVERGENCE).step < 2600
    again = np.r_[steps[:2000], steps[100:1100]]
    assert Run().log(steps=again, loss=level[again] * noise).loss_kinds == []


@pytest.mark.parametrize("noise", [0.2, 0.4, 0.7])
@pytest.mark.parametrize("scale", [0.05, 1, 5])
def test_a_noisy_loss_that_soon_turns_round_and_climbs_diverges(noise, scale):
    steps = np.arange(200)
    loss = scale * (1 + np.exp(-steps / 20)) * scatter(200, noise)
    assert Run().log(loss=loss).loss_kinds == []
    climbing = Run().log(loss=loss * 10 ** np.clip((steps - 50) / 100, 0, 1))
    assert climbing.only(IncidentKind.LOSS_DIVERGENCE).expected < 1.5 * scale


def test_a_creep_of_a_loss_that_is_nearly_0_is_silent():
    loss = np.interp(np.arange(1000), [0, 10, 60, 300, 1000], [2, 2, 0.02, 0.02, 0.03])
    assert Run().log(loss=loss * scatter(1000, 0.01)).loss_kinds == []


def test_an_incident_keeps_its_peak():
    loss = falling(600)
    loss[300:305] = [9.0, 7.2, 6, 5, 4]
    loss[500:505] = [5, 6, 7, 11, 6]
    spikes = Run().log(loss=loss, cuts=[301, 502]).found()
    assert [(each.value, each.peak_step, each.peak_value) for each in spikes] == [
        (7.2, 300, 9),
        (6, 503, 11),
    ]


@pytest.mark.parametrize("loss", [[2.3, 1e4, 1e9], [2.3, 2.1, 60, 45], [0.4, 30, 2e3, 11]])
def test_a_blow_up_within_the_first_few_points(loss):
    assert Run().log(loss=loss).kinds == ["loss_divergence"]


@pytest.mark.parametrize("first", [[0.004, 2], [0, 2.3], [-1.2, -1.3], [0, 0, 90]])
def test_so_is_one_of_a_loss_that_begins_without_a_scale(first):
    assert Run().log(loss=[*first, 2e4, 1e7]).kinds == ["loss_divergence"]
    assert Run().log(loss=[*first, 11, 10.5, 10]).kinds == []


def test_a_spike_that_falls_back_only_part_of_the_way_becomes_a_divergence():
    loss = falling(330)
    loss[300:] = 300 + 1e6 * 0.5 ** np.arange(30)
    divergence = Run().log(loss=loss).only(IncidentKind.LOSS_DIVERGENCE)
    assert (divergence.peak_step, divergence.peak_value) == (300, 1_000_300)


def test_a_wild_start_does_not_hide_a_later_blow_up():
    loss = np.r_[1e9 * scatter(80, 2), 0.1 * scatter(25), 1e8 * scatter(30)]
    assert Run().log(loss=loss).only(IncidentKind.LOSS_DIVERGENCE).start_step == 105


def test_the_band_is_as_narrow_after_a_divergence_as_before():
    loss = falling(1500, noise=0.05)
    loss[500:1000] *= 4 * scatter(500, 0.3)
    divergences = Run().log(loss=raised(loss, 1150, None, 2)).found(IncidentKind.LOSS_DIVERGENCE)
    assert [(each.start_step // 50 * 50, each.active) for each in divergences] == [
        (500, False),
        (1150, True),
    ]


@pytest.mark.parametrize("rising_for", [1, 40])
@pytest.mark.parametrize(
    "before", [[0.7] * 200 + [9] * 30 + [2.3] * 80, [0.7] * 200 + [2.3] * 100, [0.6] + [2.3] * 100]
)
def test_a_further_rise_during_a_divergence_is_a_further_incident(before, rising_for):
    loss = np.r_[before, np.linspace(2.3, 15.7, rising_for), [15.7] * 40]
    run = Run().log(loss=loss * scatter(len(loss), 0.02))
    first, *_, last = run.found(IncidentKind.LOSS_DIVERGENCE)
    assert first.step < len(before) <= last.step
    assert (first.active, last.active) == (False, True)


def test_so_is_a_doubling_during_one():
    loss = np.repeat([2, 5, 10], [100, 120, 60]) * scatter(280, 0.02)
    first, further = Run().log(loss=loss).found(IncidentKind.LOSS_DIVERGENCE)
    assert first.step < 220 <= further.step < 240


def test_young_losses_that_cross_zero_are_silent():
    losses = 3 * np.random.default_rng(0).standard_t(3, (60, 100))
    assert [loss for loss in losses if Run().log(loss=loss).loss_kinds] == []


def running_means(batches):
    return (batches.cumsum(axis=1) / np.arange(1, batches.shape[1] + 1)).ravel()


def test_a_running_mean_at_the_epochs_number_is_no_spike_but_its_rise_is():
    batches, epochs = scatter(1200, 0.1).reshape(30, 40), np.arange(1200) // 40
    batches[20, :2] = 2
    assert Run().log(steps=epochs, loss=running_means(batches)).loss_kinds == []
    batches[25:] *= 3
    assert Run().log(steps=epochs, loss=running_means(batches)).found()[0].start_step == 25


@pytest.mark.parametrize("length", [20, 60, 400])
def test_a_running_mean_of_noisy_batches_is_silent(length):
    epochs = np.arange(8 * length) // length
    for seed in range(8):
        batches = scatter(8 * length, 0.5, seed).reshape(8, length) * np.linspace(3, 1, 8)[:, None]
        batches[0, 0] = 0.6  # An easy first batch, from which the mean climbs.
        assert Run().log(steps=epochs, loss=running_means(batches)).loss_kinds == []


@pytest.mark.parametrize("length", [60, 200])
def test_a_running_mean_of_wild_batches_is_silent_until_they_grow_tenfold(length):
    epochs = np.arange(10 * length) // length
    for seed in range(12):
        batches = scatter(10 * length, 1, seed).reshape(10, -1) * np.linspace(3, 1, 10)[:, None]
        batches[8:] *= 10
        assert Run().log(steps=epochs, loss=running_means(batches)).found(*LOSS_KINDS)[0].step >= 8


@pytest.mark.parametrize("cuts", [(), range(1, 600), range(3, 600, 7)])
def test_a_plain_loss_at_the_epochs_number_may_spike_as_an_epoch_begins(cuts):
    loss = raised(falling(600, 0.02), 400, 404, 2.5)
    assert Run().log(steps=np.arange(600) // 20, loss=loss, cuts=cuts).loss_kinds == ["loss_spike"]


@pytest.mark.parametrize("cuts", [(), range(1, 400), range(5, 400, 7)])
def test_a_rise_of_such_a_mean_is_found_within_the_epoch(cuts):
    batches, epochs = scatter(400, 0.3).reshape(10, 40), np.arange(400) // 40
    batches[[0, 3], 1:3] *= 5
    batches[8:] *= 3
    run = Run().log(steps=epochs, times=np.arange(400), loss=running_means(batches), cuts=cuts)
    assert 320 < run.found(*LOSS_KINDS)[0].time < 340


def test_a_rollback_is_no_restart_of_such_a_mean():
    loss = running_means(scatter(80, 0.1).reshape(2, 40) * [[2], [1.3]])
    assert Run().log(steps=np.arange(160) // 40 % 2, loss=np.tile(loss, 2)).loss_kinds == []


def restarting(length, seed=0):
    """The batches of 12 epochs. Every second one begins with hard batches."""
    batches = scatter(12 * length, 0.3, seed).reshape(12, length) * np.linspace(2, 1, 12)[:, None]
    batches[2::2, :3] *= 2 + np.arange(5)[:, None]
    return batches


@pytest.mark.parametrize(("length", "interval"), [(200, 1), (1000, 1), (1565, 10)])
@pytest.mark.parametrize("seed", range(3))
def test_a_running_mean_that_restarts_while_steps_go_on_is_known_the_second_time(
    length, interval, seed
):
    loss = running_means(restarting(length, seed))[::interval]
    found = Run().log(loss=loss).found(*LOSS_KINDS)
    assert [each for each in found if each.step >= 2 * length // interval] == []


@pytest.mark.parametrize("cuts", [(), range(1, 2400), range(5, 2400, 7)])
def test_a_rise_of_such_a_mean_is_still_found(cuts):
    batches = restarting(200)
    batches[9:] *= 3
    first, *_ = Run().log(loss=running_means(batches), cuts=cuts).found(*LOSS_KINDS)
    assert first.step == 1818


@pytest.mark.parametrize(
    ("noise", "starts"), [(0.05, [500, 1000, 1500]), (0.001, [500, 1300]), (0.01, [50, 100])]
)
def test_spikes_are_not_taken_for_restarts(noise, starts):
    loss = falling(2000, noise)
    for start in starts:
        loss[start : start + 12] *= 4 * scatter(12, 0.3)
    spikes = Run().log(loss=loss).found(IncidentKind.LOSS_SPIKE)
    assert [each.start_step for each in spikes] == starts


def test_a_loss_whose_step_never_changes_is_still_judged():
    loss = raised(falling(600), 400, 410, 3)
    assert Run().log(steps=np.zeros(600), loss=loss).loss_kinds == ["loss_spike"]


def test_a_loss_of_two_kinds_of_batch_has_not_doubled_when_its_median_changes_sides():
    is_easy = np.random.default_rng(0).random(5000) < 0.38
    loss = np.where(is_easy, 0.1 * scatter(5000, 0.2), 0.38 * scatter(5000, 0.02))
    loss[::9] *= 2
    assert Run().log(loss=loss).loss_kinds == []


def test_a_noisy_divergence_is_not_over_while_its_points_keep_leaving_the_band():
    level = np.interp(STEPS[:900], [0, 30, 300, 330, 400, 420], [3, 0.02, 0.02, 0.8, 0.8, 0.05])
    noise = np.where(STEPS[:900] < 300, 0.4, 0.9)
    for seed in range(10):
        found = Run().log(loss=level * scatter(900, noise, seed)).found(*LOSS_KINDS)
        assert found and found[-1].step < 400


@pytest.mark.parametrize(("points", "height", "told"), [(2, 1, False), (5, 1, True), (2, 4, True)])
def test_a_brief_return_to_where_the_loss_just_was_is_no_spike(points, height, told):
    loss = np.interp(STEPS[:80], [0, 10, 20], [3, 2.7, 0.3]) * scatter(80, 0.03)
    assert bool(Run().log(loss=with_values(loss, 32, 32 + points, height)).loss_kinds) is told


def test_a_second_slight_bump_does_not_make_the_first_one_lasting():
    loss = (0.5 + 3 * np.exp(-STEPS[:600] / 30)) * scatter(600, 0.01)
    assert Run().log(loss=raised(raised(loss, 500, 502, 1.3), 504, 505, 1.3)).loss_kinds == []


def test_an_inner_loop_that_keeps_restarting_becomes_a_habit_and_hides_no_higher_spike():
    loss = scatter(900, 0.03) * (1 + 10 * np.exp(-(STEPS[:900] % 11) / 2.75))
    run = Run().log(loss=raised(loss, 803, 808, 10))
    *first, last = run.found(*LOSS_KINDS)
    assert len(first) <= 4 and 803 <= last.step < 808


@pytest.mark.parametrize("points", [11, 30])
def test_steps_that_keep_going_back_hide_no_blow_up_at_the_start_of_a_round(points):
    at, logged = 25 * points, {"steps": STEPS[:900] % points, "times": STEPS[:900]}
    assert Run().log(loss=falling(900), **logged).loss_kinds == []
    run = Run().log(loss=raised(falling(900), at, None, 30), **logged)
    assert at < run.found(*LOSS_KINDS)[0].time < at + 10


@pytest.mark.parametrize("noise", [0.01, 0.03])
def test_a_climb_from_a_bad_start_is_one_divergence(noise):
    loss = np.minimum(4 + 4.5 * STEPS[:80], 100) * scatter(80, noise)
    assert Run().log(loss=loss).loss_kinds == ["loss_divergence"]


@pytest.mark.parametrize("seed", range(6))
def test_a_doubled_level_shows_though_earlier_bursts_have_widened_the_band(seed):
    loss = (0.6 + 2.4 * DECAY[:2000]) * scatter(2000, 0.15, seed)
    for start in (900, 1100, 1300):
        loss[start : start + 60] *= 1 + np.exp(-np.arange(60) / 12)
    found = Run().log(loss=raised(loss, 1600, None, 2)).found(IncidentKind.LOSS_DIVERGENCE)
    assert [1600 < each.step < 1760 for each in found] == [True]


def test_a_loss_without_a_scale_may_be_on_its_way_down_from_a_blow_up():
    assert Run().log(loss=[0.002, 0.004, 300, 20, 9, 3]).kinds == ["loss_divergence"]
    assert Run().log(loss=[0.002, 0.004, 300, 2, 1, 0.5]).kinds == []


def test_short_trainings_one_after_another_are_no_spikes():
    steps = np.concatenate([np.arange(epochs) for epochs in (24, 12, 17, 15, 19)])
    loss = (0.02 + np.exp(-steps / 3)) * scatter(len(steps), 0.03)
    assert Run().log(steps=steps, loss=loss).loss_kinds == []


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("noise", "factor", "ramp"), [(0.1, 4, 30), (0.3, 4, 30), (0.8, 12, 1)])
@pytest.mark.parametrize("start", [35, 90])
def test_a_rise_that_a_young_band_would_learn_as_noise_is_told(start, noise, factor, ramp, seed):
    steps = STEPS[: start + 70]
    loss = (0.4 + np.exp(-steps / 4)) * scatter(len(steps), noise, seed)
    assert Run().log(loss=loss).loss_kinds == []
    risen = Run().log(loss=loss * factor ** np.clip((steps - start) / ramp, 0, 1))
    assert risen.found(*LOSS_KINDS)[0].step > start


def test_moving_averages_of_noisy_batches_seldom_page_as_they_level_off_but_a_rise_does():
    def smoothed(batches):
        return np.convolve(batches, np.full(20, 0.05), "valid")

    level = 0.1 + 2 * np.exp(-STEPS[:400] / 12)
    runs = [level * scatter(400, 0.4, seed) for seed in range(40)]
    assert sum(bool(Run().log(loss=smoothed(each)).loss_kinds) for each in runs) <= 6
    risen = [smoothed(raised(each, 250, None, 6)) for each in runs]
    assert all(Run().log(loss=each).found(*LOSS_KINDS)[-1].step > 230 for each in risen)


@pytest.mark.parametrize("noise", [0.02, 0.1])
@pytest.mark.parametrize("gap", [30, 45, 60])
def test_a_second_leap_soon_after_a_divergence_is_a_further_one(gap, noise):
    loss = np.repeat([0.5, 1.8, 11], [200, gap, 40]) * scatter(240 + gap, noise)
    first, further = Run().log(loss=loss).found(IncidentKind.LOSS_DIVERGENCE)
    assert first.step < 200 + gap <= further.step
