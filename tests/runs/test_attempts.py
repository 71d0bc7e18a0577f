"""Each restart is told once, wherever the next attempt writes and whenever the exporter looks."""

import os
from dataclasses import replace
from unittest.mock import patch

import pytest

from tests.support.attempts import ERROR, Plan, play
from tests.support.scripts import has_exit_status
from training_exporter.core.processes import Exit
from training_exporter.core.vocabulary import Cause
from training_exporter.machine.slurm import Slurm, SlurmJob

SEEDS = range(*map(int, os.environ.get("ATTEMPT_SEEDS", "0-20").split("-")))


@pytest.fixture
def world(audience):
    return audience


def current_states(world):
    states = {name: run.state.value for name, run in world.runs.items() if not run.historical}
    return {name: state for name, state in states.items() if state != "inactive"}


@pytest.fixture
def told_of(world, scripts, request, seed):
    def told_of(plan):
        print(plan)
        if not plan.has_status:
            request.getfixturevalue("old_kernel")
        return play(world, scripts, plan, seed)

    return told_of


@pytest.mark.parametrize("seed", SEEDS)
def test_each_restart_and_the_end_are_told_once(world, told_of, seed):
    plan = Plan.drawn(seed)
    told = told_of(plan)
    assert [state for _, state in told] == [plan.end], told
    notices = list(world.notices.values())
    assert len(notices) == plan.restarts, world.notices
    if plan.restarter == "slurm":
        assert {one.cause for one in notices} == {"preempted"}
    else:
        assert {one.message for one in notices} == {ERROR}
    last = told[0][0]
    assert world.runs[last].restarts == plan.restarts
    assert current_states(world) == current_states(world.start()) == {last: plan.end}


@pytest.mark.parametrize("skew", [-300, 20])
@pytest.mark.parametrize("restarter", ["torchrun", "slurm", "run"])
def test_a_file_servers_clock_does_not_matter(world, scripts, restarter, skew):
    world.touch = lambda path: os.utime(path, (world.now + skew, world.now + skew))
    is_wrapped, is_visible = restarter == "run", restarter == "torchrun"
    plan = Plan(restarter, "a/runs/{0}", is_wrapped=is_wrapped, is_visible=is_visible)
    assert play(world, scripts, plan, 0) == [("a/runs/1", "finished")]
    assert world.restarts_told == {"a/runs/1"}


@pytest.mark.parametrize("boot", [4, 40])
@pytest.mark.parametrize("restarter", ["torchrun", "slurm", "run"])
def test_a_last_write_that_is_read_late_is_not_the_next_attempts(world, scripts, restarter, boot):
    wait, held_up_at = world.wait, world.now + boot + 55
    world.wait = lambda seconds: world if 0 < world.now - held_up_at < 40 else wait(seconds)
    is_wrapped, is_visible = restarter == "run", restarter == "torchrun"
    plan = Plan(restarter, "a/runs/{0}", is_wrapped=is_wrapped, is_visible=is_visible, boot=boot)
    assert play(world, scripts, plan, 0) == [("a/runs/1", "finished")]
    assert (world.restarts_told, world.runs["a/runs/1"].restarts) == ({"a/runs/1"}, 1)


def test_a_task_that_resumes_in_place_supersedes_no_other_task_of_its_job(world, scripts):
    def start(task, requeues):
        variables = {"SLURM_JOB_ID": "7", "SLURM_RESTART_COUNT": requeues}
        return scripts.start(f"{task}/out.log", task, **variables).load_framework()

    def ask_slurm(_slurm, ages, now, wait):
        return dict.fromkeys(ages, SlurmJob(now, slurm_says))

    with patch.object(Slurm, "jobs", ask_slurm):
        slurm_says, tasks = None, {task: start(task, "0") for task in "xy"}
        for name, task in tasks.items():
            world.train_with_events(f"{name}/tb", task, range(1, 15))
        tasks["x"].train([15])
        for task in tasks.values():
            task.signal(15)
        slurm_says = Exit(cause=Cause.PREEMPTED, requeued=True)
        assert world.told_within(100) == []
        slurm_says, tasks = None, {task: start(task, "1") for task in "xy"}
        world.wait(3).train_with_events("x/tb", tasks["x"], range(15, 30))
        tasks["y"].do("1 / 0")
        assert world.told_within(100) == [("y/tb", "crashed")]


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_a_crash_is_told_once_when_the_owner_starts_the_job_again(world, told_of, seed):
    plan = Plan.drawn(seed, ["owner"])
    if not plan.is_visible:  # Which job wrote a log is then forgotten at our restart.
        plan = replace(plan, is_exporter_restarted=False)
    told = told_of(plan)
    assert [state for _, state in told] == ["crashed"] * plan.restarts + [plan.end], told
    assert not world.notices


@has_exit_status
def test_the_next_trial_of_a_requeued_job_is_no_restart(world, scripts):
    for trial, end in enumerate(("1 / 0", "sys.exit(0)")):
        job = scripts.start("a/slurm-7.out", SLURM_JOB_ID="7", SLURM_RESTART_COUNT="1")
        world.train_with_events(f"a/runs/{trial}", job.load_framework(), range(1, 15))
        job.do(end)
        world.wait(1)
    assert world.told_within() == [("a/runs/0", "crashed"), ("a/runs/1", "finished")]
    assert not world.notices


def test_a_trial_that_was_paged_stays_crashed_when_its_job_is_requeued(world, scripts):
    first = scripts.start("a/0.out", SLURM_JOB_ID="7").load_framework()
    world.train_with_events("a/runs/0", first, range(1, 15))
    first.do("1 / 0")
    world.told_within(100)
    second = scripts.start("a/1.out", SLURM_JOB_ID="7", SLURM_RESTART_COUNT="1").load_framework()
    world.train_with_events("a/runs/1", second, range(1, 15))
    assert (world.states, world.notices) == ({"a/runs/0": "crashed", "a/runs/1": "running"}, {})


def test_a_run_that_many_jobs_resume_remembers_only_the_latest(world, scripts):
    for job_id in range(100, 112):
        job = scripts.start("a/train.log", SLURM_JOB_ID=str(job_id)).load_framework()
        job.train(range(job_id * 3, job_id * 3 + 3)).do("sys.exit(0)")
        world.wait(30)
    (memory,) = world.exporter.pipeline.registry.memories.values()
    assert "job 111" in memory.attempts
    assert "job 100" not in memory.attempts


@pytest.mark.parametrize(
    "again",
    [
        "--lr 1 --resume_from_checkpoint out/checkpoint-10",
        "--resume=last.pt --lr 1",
        "--auto-resume --lr 1",
        "--lr 1 ckpt_path=last.ckpt",
    ],
)
def test_a_shell_loop_may_name_the_checkpoint_to_resume_from(world, scripts, again):
    scripts.start("a/nohup.out", "--lr", "1").load_framework().train(range(1, 15)).do("1 / 0")
    world.wait(1)
    job = scripts.start("a/nohup.out", *again.split()).load_framework()
    assert world.told_within(60) == []
    job.train(range(11, 30))
    assert world.restarts_told == {"a"}


def test_a_crash_is_told_when_the_script_goes_on_to_other_work(world, scripts):
    scripts.start("a/nohup.out", "--lr", "1").load_framework().train(range(1, 15)).do("1 / 0")
    world.wait(1)
    scripts.start("a/nohup.out", "--lr", "1", "--resume", "--evaluate").load_framework()
    assert world.told_within(60) == [("a", "crashed")]


@pytest.mark.parametrize(("option", "restarts"), [("--ckpt_path", False), ("--resume", True)])
def test_a_crash_stands_when_its_checkpoint_is_only_evaluated(world, scripts, option, restarts):
    scripts.start("a/nohup.out", "--lr", "1").load_framework().train(range(1, 15)).do("1 / 0")
    world.wait(1)
    evaluation = scripts.start("a/nohup.out", "--lr", "1", option, "best.pt").load_framework()
    world.told_within(100)
    evaluation.say("accuracy 0.1\n")
    if restarts:
        world.start().wait(5).wait(5)
    evaluation.do("sys.exit(0)")
    assert (world.told_within(60), world.notices) == ([("a", "crashed")], {})
    assert world.runs["a"].message.startswith("ZeroDivisionError")


@has_exit_status
def test_a_resume_that_trains_to_its_end_has_finished(world, scripts):
    scripts.start("a/nohup.out").load_framework().train(range(1, 15)).do("1 / 0")
    world.wait(1)
    scripts.start("a/nohup.out", "--resume").load_framework().train(range(11, 30)).do("sys.exit()")
    assert (world.told_within(60), world.restarts_told) == ([("a", "finished")], {"a"})


@has_exit_status
def test_a_finish_is_told_while_its_checkpoint_is_evaluated(world, scripts):
    scripts.start("a/nohup.out").load_framework().train(range(1, 15)).do("sys.exit(0)")
    world.wait(1)
    scripts.start("a/nohup.out", "--ckpt_path", "best.pt").load_framework()
    assert world.told_within(60) == [("a", "finished")]


@pytest.mark.parametrize("command", ["--auto-resume {}.yml", "--pretrained_checkpoint_path {}"])
def test_the_next_trial_of_a_sweep_is_no_resume(world, scripts, command):
    first = scripts.start("a/nohup.out", *command.format("vit").split())
    first.load_framework().train(range(1, 15)).do("1 / 0")
    world.wait(1)
    scripts.start("a/nohup.out", *command.format("cnn").split()).load_framework()
    assert world.told_within(60) == [("a", "crashed")]
