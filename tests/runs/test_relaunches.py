"""What an earlier launch left behind must not decide the next one."""

import json

import pytest

from tests.support.mishaps import (
    BANNER,
    CTRL_C,
    DAY,
    FINISH,
    HOUR,
    idle,
    mark,
    pages,
    print_steps,
    slurm_says,
)
from tests.support.world import OOM, TRACEBACK, healthy_loss, log_lines
from training_exporter.stack.demo.event_writer import EventWriter


def test_a_relaunch_in_a_container_has_the_same_pid(world):
    world.start().job("a", pid=1).train(20)
    world.wait(60)
    world.touch(EventWriter(world.root / "a", world.now, "another-pod", 1).path)
    assert idle(world, 600).states == {"a": "starting"}


def test_a_sweep_in_one_process_with_a_tb_folder_for_each_trial(world):
    world.start().job("sweep/trial_0/tb", pid=7).train(10)
    world.wait(5).job("sweep/trial_1/tb", pid=7).train(20, gap=30)
    assert pages(world) == {}


def test_a_relaunch_of_a_finished_run_that_hangs_before_its_first_step_pages(world):
    world.start().job("a").train(20).log(FINISH)
    world.wait(1).wait(HOUR).write(
        "a/nohup.out", BANNER + "  0%|          | 0/500 [00:00<?, ?it/s]"
    )
    world.job("a")
    assert pages(idle(world, 2 * HOUR)) == {"a": "never started"}


def test_a_crash_of_the_job_submitted_after_a_cancelled_one_pages(world):
    world.start().job("a").train(20)
    world.write("a/slurm-101.out", slurm_says(world, ""))
    assert idle(world, 300).states == {"a": "cancelled"}
    world.write("a/slurm-102.out", OOM)
    assert list(pages(idle(world, 200)).values()) == ["crashed"]


def test_the_cause_is_that_of_the_latest_job(world):
    world.start().job("a").train(20)
    world.write("a/slurm-101.out", OOM)
    idle(world, 600).write("a/slurm-102.out", TRACEBACK)
    assert any("KeyError" in run.message for run in idle(world, 200).runs.values())


def test_a_marked_failure_after_an_earlier_ctrl_c_pages(world):
    world.start().job("a").train(20)
    world.write("a/nohup.out", CTRL_C)
    idle(world, 2 * HOUR).write("a/nohup.out", "train.py: error: unrecognized arguments: --lrr\n")
    mark(world, "a", 2)
    assert idle(world, 60).states == {"a": "crashed"}


def test_a_second_launch_that_fails_the_same_way_in_an_appended_log_pages(world):
    world.write("a/nohup.out", log_lines(range(1, 30)) + OOM)
    world.wait(2 * DAY).start().write("a/nohup.out", "loading the model\n")
    world.wait(30).write("a/nohup.out", OOM)
    assert pages(idle(world, 200)) == {"a": "crashed"}


def test_a_second_launch_in_an_appended_log_has_its_own_cause(world):
    print_steps(world.start(), "a/nohup.out", range(1, 20))
    world.write("a/nohup.out", OOM)
    idle(world, 2 * DAY).write("a/nohup.out", "loading the model\n" + TRACEBACK)
    assert idle(world, 200).runs["a"].cause.value == "exception"


def test_downtime_between_two_launches_is_no_healthy_gap(world):
    print_steps(world.start(), "a/nohup.out", range(1, 20))
    world.wait(50 * 60).write("a/nohup.out", "", mode="wb")
    print_steps(world.wait(1), "a/nohup.out", range(1, 20))
    assert idle(world, 600).states == {"a": "stalled"}


def test_a_slow_run_in_the_folder_of_its_quick_trial_is_not_paged(world):
    world.start().job("a").train(10)
    world.wait(100).job("a").train(1, gap=10)
    assert pages(idle(world, 33 * 60)) == {}


def test_a_run_that_is_extended_beyond_its_old_plan_can_stall(world):
    world.start().job("a").train(100).log(FINISH)
    history = [{"step": s, "loss": healthy_loss(s)} for s in range(10, 101, 10)]
    state = {"global_step": 100, "max_steps": 100, "log_history": history}
    world.write("a/checkpoint-100/trainer_state.json", json.dumps(state))
    more = idle(world, HOUR).job("a")
    more.step = 100
    more.train(15)
    assert idle(world, 900).states == {"a": "stalled"}


@pytest.mark.parametrize(
    ("notice", "state"),
    [
        ("Detected KeyboardInterrupt, attempting graceful shutdown ...", "cancelled"),
        ("[rank: 0] Received SIGTERM: 15", "ended"),
    ],
)
def test_the_bar_that_rich_draws_at_the_very_end_does_not_undo_a_stop(world, notice, state):
    bar = "Epoch 0/0  ━━          6/50 0:00:05 • 0:00:45 0.98it/s v_num: 0.000 train_loss: 2.396\n"
    world.start().write("a/nohup.out", f"GPU available: False, used: False\n{notice}\n{bar}")
    assert (idle(world, 60).states, world.runs["a"].step) == ({"a": state}, 6)
    print_steps(world, "a/nohup.out", range(7, 12))
    assert world.states == {"a": "running"}


def test_a_relaunch_that_fails_before_a_step_is_no_restart_even_if_steps_are_read_late(world):
    print_steps(world.start(), "a/nohup.out", range(1, 9))
    again = "training-exporter: starting the command again (restart 1 of 3)\n"
    world.wait(5).write("a/nohup.out", log_lines(range(9, 20)) + OOM + again)
    world.wait(1).wait(1).write("a/nohup.out", TRACEBACK)
    run = idle(world, 200).runs["a"]
    assert (run.state.value, run.restarts, run.last_restart) == ("crashed", 1, None)
