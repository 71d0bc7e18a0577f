"""Writers whose clock or time zone is not ours."""

import pytest

from tests.support.mishaps import HOUR, idle, mark, print_steps, slurm_says


@pytest.mark.parametrize("skew", [-20, -400])
def test_a_mark_from_a_node_whose_clock_is_behind_counts(world, skew):
    print_steps(world.start(), "a/nohup.out", range(1, 20))
    mark(world, "a", 0, skew)
    assert idle(world, HOUR).states == {"a": "finished"}


def test_a_mark_from_a_skewed_event_writer_counts(world):
    world.start().job("a", skew=-400).train(20)
    mark(world, "a", 0, -400)
    assert idle(world, HOUR).states == {"a": "finished"}


@pytest.mark.parametrize(("why", "state"), [("", "cancelled"), (" DUE TO TIME LIMIT", "crashed")])
def test_slurms_last_words_in_another_time_zone(world, why, state):
    world.start().write("a/slurm-101.out", "starting\n")
    world.job("a").train(20)
    world.write("a/slurm-101.out", slurm_says(world, why, skew=-8 * HOUR))
    assert idle(world, 600).states == {"a": state}


def test_a_resume_on_a_skewed_node_does_not_renew_an_old_spike(world):
    job = world.start().job("a").train(80).train(4, loss=lambda _: 50.0).train(20)
    when = world.runs["a"].incidents[0].time
    resumed = world.wait(HOUR).job("a", skew=-HOUR + 100)
    resumed.step = job.step
    resumed.train(5)
    assert world.runs["a"].incidents[0].time == when
