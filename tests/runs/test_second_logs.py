"""A job that keeps a log of its own beside its console output is one run."""

import signal
import socket
from math import inf
from unittest.mock import patch

import pytest

from tests.support.scripts import has_exit_status
from tests.support.world import TRACEBACK, log_lines
from training_exporter.engine.scheduler import Scheduler

pytestmark = has_exit_status
BAR = "\rEpoch 1: {0}%|#   | {0}/100 [00:01<00:09,  1.00it/s, loss={1:.3f}]"
EPOCH = "Epoch {0}/9 train_loss: {1:.4f}\n"
STEP = "step {0} | loss {1:.4f}\n"
PLACES = ["a/log.txt", "a/train.log", "a/logs/train.log", "a/outputs/12-00/main.log", "b/sft.log"]


@pytest.fixture
def world(audience):
    return audience


class Trainer:
    def __init__(
        self,
        world,
        scripts,
        log,
        are_alike=False,
        level=1,
        mode="ab",
        load=5,
        console="a/nohup.out",
    ):
        self.world, self.log = world, world.root / log
        self.are_alike, self.level = are_alike, level
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.job = scripts.start(console, mode=mode)
        if load:
            world.wait(load).wait(load)
        self.job.load_framework()
        world.wait(load)
        self.job.do(f"log = open({str(self.log)!r}, 'a', 1)")

    def train(self, steps):
        for step in steps:
            loss = self.level + 1 / (step + 1)
            self.job.say((STEP if self.are_alike else BAR).format(step, loss))
            if self.are_alike or step % 4 == 0:
                line = STEP.format(step, loss) if self.are_alike else EPOCH.format(step // 4, 0.9)
                self.job.do(f"log.write({line!r})")
                self.world.touch(self.log)
            self.world.wait(2)
        return self


def news(world, seconds=40):
    return [state for _, state in world.told_within(seconds)]


@pytest.mark.parametrize("are_alike", [False, True])
@pytest.mark.parametrize("log", PLACES)
def test_a_crash_is_told_once_and_stays_one_run_after_our_restart(world, scripts, log, are_alike):
    Trainer(world, scripts, log, are_alike).train(range(1, 15)).job.do("1 / 0")
    assert news(world, 400) == ["crashed"]
    (run,) = world.start().runs.values()
    assert (run.step, run.message) == (14, "ZeroDivisionError: division by zero")


@pytest.mark.parametrize("are_alike", [False, True])
@pytest.mark.parametrize("mode", ["ab", "wb"])
@pytest.mark.parametrize(
    "log", ["a/exp/{}/train.log", "a/outputs/{}/main.log", "a/log.txt", "a/logs/train.log"]
)
def test_a_relaunch_repeats_nothing(world, scripts, log, mode, are_alike):
    Trainer(world, scripts, log.format(1), are_alike).train(range(1, 15)).job.do("1 / 0")
    assert news(world) == ["crashed"]
    second = Trainer(world, scripts, log.format(2), are_alike, level=2, mode=mode)
    second.train(range(1, 21)).job.do("sys.exit(0)")
    assert (news(world, 4000), world.restarts_told) == (["crashed", "finished"], set())


@pytest.mark.parametrize("are_alike", [False, True])
def test_each_trial_of_a_sweep_on_one_console_gets_its_own_verdict(world, scripts, are_alike):
    for number, end in enumerate(("sys.exit(0)", "1 / 0", "sys.exit(0)"), 1):
        trial = Trainer(world, scripts, f"a/exp/{number}/train.log", are_alike, number, load=0)
        trial.train(range(1, 15)).job.do(end)
    assert sorted(world.told_within(400)) == [
        ("a/exp/1", "finished"),
        ("a/exp/2", "crashed"),
        ("a/exp/3", "finished"),
    ]
    assert [run.restarts for run in world.runs.values()] == [0, 0, 0]


@pytest.mark.parametrize("are_alike", [False, True])
def test_a_chain_of_jobs_with_a_console_each_and_one_log_repeats_nothing(world, scripts, are_alike):
    for number, end in enumerate(("1 / 0", "sys.exit(0)"), 1):
        console = f"a/job-{number}.out"
        job = Trainer(world, scripts, "a/exp/train.log", are_alike, number, console=console)
        job.train(range(1, 21)).job.do(end)
        world.told_within()
    assert world.told_within(400) == [("a/exp", "crashed"), ("a/exp", "finished")]


def test_a_hung_job_stays_stalled_when_its_neighbour_on_the_console_finishes(world, scripts):
    first = Trainer(world, scripts, "a/exp/1/train.log", are_alike=True).train(range(1, 15))
    second = Trainer(world, scripts, "a/exp/2/train.log", are_alike=True, level=2)
    for step in range(1, 35):
        first.train([step + 14] if step < 10 else [])
        second.train([step]).world.wait(20)
    second.job.do("sys.exit(0)")
    world.told_within(400)
    assert (world.states["a/exp/1"], world.states["a/exp/2"]) == ("stalled", "finished")


def test_two_jobs_on_one_console_keep_their_own_logs_apart(world, scripts):
    first = Trainer(world, scripts, "a/outputs/1/train.log").train(range(1, 21))
    second = Trainer(world, scripts, "a/outputs/2/train.log", level=2)
    for step in range(21, 31):
        first.train([step])
        second.train([step - 20])
    first.job.signal(signal.SIGKILL)
    second.train(range(11, 21))
    assert world.told_within() == [("a/outputs/1", "crashed")]


def test_without_a_process_the_same_losses_join_a_log_to_the_console_above_it(world):
    world.start()
    for number in (1, 2):
        for step in range(1, 15):
            for log in ("a/nohup.out", f"a/outputs/{number}/main.log"):
                world.write(log, log_lines([step], lambda step, level=number: level + 1 / step))
            world.wait(2)
        world.write("a/nohup.out", TRACEBACK)
        assert world.told_within(400) == [("a", "crashed")] * number


def test_a_bar_that_was_ahead_of_the_events_still_gives_the_step_after_our_restart(world, scripts):
    job = scripts.start("a/nohup.out").load_framework()
    world.train_with_events("a", job, range(1, 21))
    job.train(range(21, 23)).do("1 / 0")
    world.told_within()
    assert world.runs["a"].step == world.start().runs["a"].step == 22


def test_a_run_takes_no_steps_from_a_console_that_waits_to_be_regrouped(world, scripts):
    first = Trainer(world, scripts, "a/exp/1/train.log", are_alike=True).train(range(1, 15))
    first.job.do("sys.exit(0)")
    assert news(world) == ["finished"]
    second = Trainer(world, scripts, "a/exp/2/train.log", are_alike=True, level=2)
    pipeline = world.exporter.pipeline
    with patch.object(Scheduler, "has_read_all", False):  # As while a large file is read.
        pipeline._next_grouping = inf
        for step in (1, 2, 3):
            second.job.say(STEP.format(step, 3 - step / 9))
            world.now += 5
            world.exporter.loop.make_pass([str(second.job.log)])
    assert world.states["a/exp/1"] == "finished"


@pytest.mark.parametrize("steps", [4, 5, 6])
def test_a_job_that_dies_as_its_logs_are_joined_is_one_run_after_our_restart(world, scripts, steps):
    Trainer(world, scripts, "a/exp/train.log").train(range(1, steps + 1)).job.do("1 / 0")
    world.told_within()
    assert world.states == world.start().states


@pytest.mark.parametrize("are_alike", [False, True])
@pytest.mark.parametrize("log", ["a/exp/{}/train.log", "a/lr{}.log"])
def test_two_jobs_on_one_console_are_each_told_once(world, scripts, log, are_alike):
    first = Trainer(world, scripts, log.format(1), are_alike).train(range(1, 15))
    second = Trainer(world, scripts, log.format(2), are_alike, level=2)
    for step in range(1, 15):
        first.train([step + 14])
        second.train([step])
    first.job.do("1 / 0")
    second.train(range(15, 40)).job.do("sys.exit(0)")
    assert news(world, 400) == ["crashed", "finished"]
    failed, _ = (run for _, run in sorted(world.runs.items()))
    assert failed.message == "ZeroDivisionError: division by zero"
    assert world.states == world.start().states


@pytest.mark.parametrize("are_alike", [False, True])
@pytest.mark.parametrize("log", PLACES)
def test_an_evaluation_that_follows_on_the_console_adds_no_run(world, scripts, log, are_alike):
    Trainer(world, scripts, log, are_alike).train(range(1, 21)).job.do("sys.exit(0)")
    evaluation = scripts.start("a/nohup.out", program="eval.py").load_framework()
    for _ in range(4):
        evaluation.say("accuracy 0.9\n")
        world.wait(5)
    evaluation.do("sys.exit(0)")
    assert news(world) == ["finished"]
    assert list(world.states.values()) == ["finished"]


def test_a_monitor_that_outlives_the_trainer_does_not_take_its_console(world, scripts):
    trainer = Trainer(world, scripts, "a/exp/train.log")
    scripts.start("a/nohup.out", program="monitor.py")
    trainer.train(range(1, 21)).job.do("1 / 0")
    assert world.told_within(400) == [("a/exp", "crashed")]
    assert world.runs["a/exp"].message == "ZeroDivisionError: division by zero"


@pytest.mark.parametrize("are_alike", [False, True])
def test_only_the_last_fold_of_one_process_is_blamed(world, scripts, are_alike):
    trainer = Trainer(world, scripts, "a/fold/1/train.log", are_alike).train(range(1, 15))
    trainer.log, trainer.level = world.root / "a/fold/2/train.log", 2
    trainer.log.parent.mkdir()
    trainer.job.do(f"log = open({str(trainer.log)!r}, 'a', 1)")
    for step in range(1, 21):
        trainer.train([step]).world.wait(20)
    trainer.job.do("1 / 0")
    assert world.told_within(400) == [("a/fold/2", "crashed")]
    assert world.states == world.start().states


def test_the_log_of_an_earlier_launch_is_not_shown_as_running(world, scripts):
    Trainer(world, scripts, "a/first.log", are_alike=True).train(range(1, 15)).job.do("1 / 0")
    Trainer(world, scripts, "a/second.log", are_alike=True, level=2).train(range(1, 15))
    assert world.states == {"a": "running", "a/first": "inactive"}


def start_next_trial(world, scripts, log="a/exp/2/train.log", mode="ab"):
    """It opens its log at once, as `logging.FileHandler` does."""
    path = world.write(log, "")
    job = scripts.start("a/nohup.out", mode=mode).do(f"log = open({str(path)!r}, 'a', 1)")
    job.load_framework().say("building the model\n")
    world.wait(2).wait(2).wait(2).wait(2)
    return job


@pytest.mark.parametrize(("end", "state"), [("sys.exit(0)", "finished"), ("1 / 0", "crashed")])
def test_a_next_trial_that_is_stopped_before_it_steps_repeats_nothing(world, scripts, end, state):
    Trainer(world, scripts, "a/exp/1/train.log", are_alike=True).train(range(1, 15)).job.do(end)
    start_next_trial(world, scripts).signal(signal.SIGTERM)
    assert world.told_within(100) == [("a/exp/1", state)]


def test_a_next_trial_that_prints_no_steps_shows_its_own(world, scripts):
    first = Trainer(world, scripts, "a/exp/1/train.log", are_alike=True).train(range(1, 31))
    first.job.do("sys.exit(0)")
    world.wait(2)
    job = start_next_trial(world, scripts)
    for step in range(1, 15):
        job.do(f"log.write({STEP.format(step, 2 + 1 / step)!r})")
        world.touch(world.root / "a/exp/2/train.log")
        world.wait(2)
    job.do("1 / 0")
    assert world.told_within() == [("a/exp/1", "finished"), ("a/exp/2", "crashed")]
    assert world.runs["a/exp/2"].step == 14


def test_a_relaunch_that_overwrites_the_console_and_fails_early_is_one_crash(world, scripts):
    Trainer(world, scripts, "a/train.log", are_alike=True).train(range(1, 15)).job.do("1 / 0")
    world.told_within()
    job = start_next_trial(world, scripts, "a/train.log", mode="wb")
    job.do("log.write('the settings\\n')")
    world.touch(world.root / "a/train.log")
    world.wait(5).wait(5)
    job.do("{}['key']")
    assert world.told_within(100) == [("a", "crashed")] * 2


@pytest.mark.parametrize("log", ["a/exp/train.log", "a/train.log"])
def test_an_evaluation_that_prints_to_the_console_meanwhile_doubles_nothing(world, scripts, log):
    trainer = Trainer(world, scripts, log).train(range(1, 15))
    evaluation = scripts.start("a/nohup.out", program="eval.py").load_framework()
    trainer.train(range(15, 20))
    evaluation.do("sys.exit(0)")
    trainer.train(range(20, 30)).job.do("1 / 0")
    assert news(world, 100) == ["crashed"]


def test_the_next_trial_is_told_once_after_our_clock_was_set_back(world, scripts):
    first = Trainer(world, scripts, "a/exp/1/train.log", are_alike=True).train(range(1, 15))
    first.job.do("sys.exit(0)")
    world.told_within()
    world.set_clock_by(-3600)
    Trainer(world, scripts, "a/exp/2/train.log", True, level=2).train(range(1, 15)).job.do("1 / 0")
    assert [run for run, state in world.told_within(100) if state == "crashed"] == ["a/exp/2"]


def test_our_restart_gives_no_run_the_error_of_the_next_on_its_console(world, scripts):
    for name, error in (("a/runs/1", "1 / 0"), ("a/runs/2", "{}['key']")):
        job = scripts.start("a/nohup.out").load_framework()
        world.train_with_events(name, job, range(1, 15))
        job.do(error)
        world.told_within()
    messages = {name: run.message for name, run in world.start().wait(10).runs.items()}
    assert messages == {
        "a/runs/1": "ZeroDivisionError: division by zero",
        "a/runs/2": "KeyError: 'key'",
    }


def test_a_crash_is_told_while_a_neighbour_keeps_starting_over_in_the_console(world, scripts):
    first = Trainer(world, scripts, "a/first.log").train(range(1, 15))
    second = Trainer(world, scripts, "a/second.log", level=2)
    for step in range(1, 9):
        second.job.say("\n***** Running training *****\n")
        second.train([step])
    first.job.do("1 / 0")
    second.train(range(9, 30))
    assert world.told_within() == [("a/first", "crashed")]


@pytest.mark.usefixtures("old_kernel")
def test_a_crash_stands_when_the_console_that_told_it_is_emptied(world, scripts):
    job = scripts.start("a/nohup.out").load_framework()
    world.job("a", pid=job.process.pid, host=socket.gethostname())
    world.wait(5).wait(5)
    job.do("1 / 0")
    assert news(world) == ["crashed"]
    world.write("a/nohup.out", "", mode="wb")
    assert news(world) == ["crashed"]
    assert world.states == {"a": "crashed"}


def test_two_jobs_that_begin_together_and_are_each_given_a_rank_stay_apart(world, scripts):
    jobs = [scripts.start(f"a/{name}.out", "--rank", "0").load_framework() for name in "xy"]
    for step in range(1, 10):
        for level, job in enumerate(jobs):
            job.say(STEP.format(step, level + 1 / step))
        world.wait(2)
    assert world.states == {"a/x": "running", "a/y": "running"}
