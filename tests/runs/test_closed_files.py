"""A file that is closed after each line shows no writer, so its job has to be presumed."""

import signal
from unittest.mock import patch

import pytest

from tests.support.scripts import has_exit_status
from tests.support.world import TRACEBACK, log_lines
from training_exporter.files.disk import Mounts

pytestmark = has_exit_status
BAR = "\rEpoch 1: {0}%|#   | {0}/100 [00:01<00:09,  1.00it/s, loss={1:.3f}]"


@pytest.fixture
def world(audience):
    return audience


@pytest.fixture
def start(world, scripts):
    def start(*arguments, folder="a", console="../terminal", program="job.py"):
        (world.root / folder).mkdir(exist_ok=True)
        job = scripts.start(console, *arguments, program=program)
        job.do(f"os.chdir({str(world.root / folder)!r})").load_framework()
        world.wait(5).wait(5)
        return job

    return start


def write(world, steps, name="a/out/exp/log.txt"):
    for step in steps:
        world.write(name, log_lines([step]))
        world.wait(2)


def told_after_the_threshold(world):
    world.told_within()
    return world.wait(300).told_within()


@pytest.mark.parametrize(("end", "state"), [("sys.exit(0)", "finished"), ("1 / 0", "crashed")])
def test_the_only_trainer_in_a_folder_above_is_its_job(world, start, end, state):
    job = start()
    write(world, range(1, 15))
    job.do(end)
    assert world.told_within() == [("a/out/exp", state)]
    assert world.states == world.start().wait(400).states


def test_a_table_does_not_stall_after_the_job_on_its_console_has_finished(world, start):
    job = start(console="a/nohup.out")
    world.write("a/out/exp/results.csv", "epoch,train_loss\n")
    for step in range(1, 31):
        job.say(BAR.format(step, 1 + 1 / step))
        if step % 6 == 0:
            world.write("a/out/exp/results.csv", f"{step // 6},{1.1 + 1 / step:.4f}\n")
        world.wait(2)
    job.do("sys.exit(0)")
    assert told_after_the_threshold(world) == [("a", "finished")]
    assert world.states == {"a": "finished", "a/out/exp": "inactive"}


@pytest.mark.parametrize("argument", ["out/exp", "--output=./out/exp/", "exp"])
def test_arguments_tell_two_jobs_in_one_folder_apart(world, start, argument):
    ours, other = start(argument), start("out/other")
    write(world, range(1, 15))
    other.do("sys.exit(0)")
    assert world.told_within() == []
    ours.signal(signal.SIGKILL)
    assert world.told_within() == [("a/out/exp", "crashed")]


def test_it_is_not_guessed_between_two_jobs(world, start):
    jobs = [start(), start()]
    write(world, range(1, 15))
    for job in jobs:
        job.do("sys.exit(0)")
    assert told_after_the_threshold(world) == [("a/out/exp", "stalled")]


def test_the_survivor_of_two_jobs_is_not_presumed(world, start):
    ours, other = start(), start()
    write(world, range(1, 15))
    world.write("a/out/exp/log.txt", log_lines([15]))
    ours.signal(signal.SIGKILL)
    world.told_within()
    other.do("sys.exit(0)")
    assert told_after_the_threshold(world) == [("a/out/exp", "stalled")]


def test_a_notebook_in_the_same_folder_may_be_the_writer(world, start):
    _, other = start(program="ipykernel_launcher.py"), start()
    write(world, range(1, 15))
    other.do("sys.exit(0)")
    assert world.told_within() == []


def test_a_presumed_success_does_not_overrule_an_error_in_the_file(world, start):
    other = start()
    write(world, range(1, 15))
    world.write("a/out/exp/log.txt", TRACEBACK)
    other.do("sys.exit(0)")
    assert world.told_within() == [("a/out/exp", "crashed")]


@pytest.mark.parametrize("prints_steps", [True, False])
@pytest.mark.parametrize("name", ["log.txt", "results.csv"])
def test_a_wrong_guess_hides_no_crash_of_that_job(world, start, name, prints_steps):
    job = start(console="a/z/nohup.out").say("loading\n")
    is_table = name.endswith(".csv")
    world.write(f"a/copy/{name}", "step,train_loss\n" * is_table)
    for step in range(1, 60):
        world.write(f"a/copy/{name}", f"{step},{1 / step:.4f}\n" if is_table else log_lines([step]))
        if step < 20 and prints_steps:
            job.say(f"step {step} | loss {5 + 1 / step:.4f}\n")
        elif step == 20:
            job.do("1 / 0")
        world.wait(3)
    assert (world.told_within(), world.restarts_told) == ([("a/z", "crashed")], set())


def test_a_trainer_in_another_folder_is_not_its_job(world, start):
    job = start(folder="b")
    write(world, range(1, 15))
    job.do("sys.exit(0)")
    assert told_after_the_threshold(world) == [("a/out/exp", "stalled")]


@pytest.mark.parametrize(("arguments", "state"), [((), "stalled"), (("out/exp",), "finished")])
def test_where_other_machines_write_too_only_its_path_counts(world, start, arguments, state):
    with patch.object(Mounts, "remote_mount_of", return_value="/shared"):
        job = start(*arguments)
        write(world, range(1, 15))
        job.do("sys.exit(0)")
        assert told_after_the_threshold(world) == [("a/out/exp", state)]


def test_the_next_step_refutes_a_wrong_guess_before_anyone_is_told(world, start):
    job = start()
    for step in range(1, 12):
        write(world, [step])
        if step == 7:
            job.do("1 / 0")
        for _ in range(6):
            world.wait(10)
    assert (world.told_within(), world.restarts_told) == ([], set())
