"""Jobs that share a folder, a log or a process: each ending is told once, and of the right run."""

import pytest

from tests.support.mishaps import slurm_says
from tests.support.scripts import HAS_EXIT_STATUS
from tests.support.world import TRACEBACK

pytestmark = pytest.mark.skipif(not HAS_EXIT_STATUS, reason="needs Linux 6.15")
BAR = "\r {0}%|#   | {0}/100 [00:01<00:09,  1.00it/s]"
OF_50 = "step {0}/50 | loss {1:.4f}\n"


@pytest.fixture
def world(audience):
    return audience


def serve(world, scripts, log):
    server = scripts.start(log, "--serve").load_framework().say("listening on port 8000\n")
    assert world.told_within() == []
    return server


@pytest.mark.parametrize(
    ("end", "state"), [("os.kill(os.getpid(), 9)", "crashed"), ("sys.exit(0)", "finished")]
)
def test_a_server_in_the_same_folder_does_not_hide_a_runs_end(world, scripts, end, state):
    serve(world, scripts, "a/nohup.out")
    scripts.start("a/train.log").load_framework().train(range(1, 11)).do(end)
    assert world.told_within(600) == [("a", state)]


def test_a_servers_traceback_is_not_the_crash_of_a_run_below(world, scripts):
    server = serve(world, scripts, "nohup.out")
    job = scripts.start("out/train.log").load_framework()
    world.train_with_events("out", job, range(1, 11))
    job.do("sys.exit(0)")
    world.told_within(300)
    server.say(TRACEBACK.replace("train.py", "server.py"))
    assert world.told_within(300) == [("out", "finished")]


def test_a_neighbours_early_crash_is_its_own(world, scripts):
    job = scripts.start("a/lr1.log").load_framework().train(range(1, 11))
    other = scripts.start("a/nohup.out", "--other").load_framework()
    world.wait(1)
    other.do("open('missing.csv')")
    job.train(range(11, 30))
    assert world.states == {"a": "crashed", "a/lr1": "running"}


@pytest.mark.parametrize(
    ("mode", "first_end", "second_end"),
    [
        ("ab", "raise KeyboardInterrupt", "open('missing.csv')"),
        ("ab", "sys.exit(0)", "os.kill(os.getpid(), 9)"),
        ("wb", "1/0", "sys.exit(2)"),
    ],
)
def test_a_launch_with_other_arguments_can_fail_before_its_first_step(
    world, scripts, mode, first_end, second_end
):
    scripts.start("a/nohup.out", "--lr=1").load_framework().train(range(1, 11)).do(first_end)
    before = world.told_within(200)
    job = scripts.start("a/nohup.out", "--lr=2", mode=mode).load_framework().say("loading\n")
    world.told_within()
    job.do(second_end)
    assert world.told_within(200) == [*before, ("a", "crashed")]


def test_a_launch_that_overwrites_the_log_is_starting(world, scripts):
    scripts.start("a/nohup.out", "--lr=1").load_framework().train(range(1, 11)).do("sys.exit(0)")
    world.told_within(200)
    scripts.start("a/nohup.out", "--lr=2", mode="wb").load_framework().say("loading\n")
    world.told_within()
    assert world.states == {"a": "starting"}


@pytest.mark.parametrize(("has_framework", "status"), [(True, 0), (False, 0), (False, 1)])
def test_a_chore_that_appends_to_a_finished_runs_log_is_no_news(
    world, scripts, has_framework, status
):
    scripts.start("a/nohup.out").load_framework().train(range(1, 11)).do("sys.exit(0)")
    world.told_within(200)
    chore = scripts.start("a/nohup.out", "--upload").say("uploading\n")
    if has_framework:
        chore.load_framework()
    world.told_within()
    chore.do(f"sys.exit({status})")
    assert world.told_within(200) == [("a", "finished")]


@pytest.mark.parametrize("end", ["1/0", "os.kill(os.getpid(), 9)"])
def test_of_the_folds_in_one_process_only_the_last_crashes(world, scripts, end):
    job = scripts.start("nohup.out").load_framework()
    for fold in ("f1", "f2", "f3"):
        world.train_with_events(fold, job, range(1, 11))
    job.do(end)
    assert world.told_within(500) == [("f3", "crashed")]


def test_a_server_that_once_drew_a_bar_does_not_finish(world, scripts):
    server = scripts.start("a/server.log").load_framework().train([0, 50, 100], BAR)
    server.say("\nlistening on port 8000\n")
    world.told_within(900)
    server.do("sys.exit(0)")
    assert world.told_within() == []


def test_the_crash_of_a_job_without_a_loss_stays_for_the_day(world, scripts):
    scripts.start("a/nohup.out").load_framework().train(range(20, 31), BAR).do("1/0")
    world.told_within()
    world.wait(7200)
    scripts.start("b/nohup.out").train(range(1, 4))
    assert world.states["a"] == "crashed"


def test_an_evaluation_shows_that_a_traceback_was_survived(world, scripts):
    job = scripts.start("a/nohup.out").load_framework().train(range(1, 11)).say(TRACEBACK)
    job.train(range(0, 101, 2), "\rEvaluating: " + BAR[1:]).say("\n").train(range(11, 20))
    job.do("sys.exit(0)")
    assert world.told_within() == [("a", "finished")]


def test_a_quiet_upload_after_the_last_step_is_no_stall(world, scripts):
    job = scripts.start("a/nohup.out").load_framework().train(range(1, 51), OF_50)
    assert world.told_within(600) == []
    job.do("sys.exit(0)")
    assert world.told_within() == [("a", "finished")]


def test_steps_that_a_dying_process_flushes_do_not_withdraw_its_traceback(world, scripts):
    job = scripts.start("a/nohup.out").train(range(1, 11))
    job.say(TRACEBACK + "".join(f"step {step} | loss 1.05\n" for step in range(11, 20)))
    job.do("sys.exit(1)")
    assert world.told_within() == [("a", "crashed")]
    assert world.runs["a"].message == "KeyError: 'labels'"


def test_a_scripts_own_log_joins_its_trainers_even_if_a_chore_printed_there(world, scripts):
    chore = scripts.start("a/nohup.out", "--prepare").say("unpacking\n")
    world.told_within()
    chore.do("sys.exit(0)")
    scripts.start("a/train.log").load_framework().train(range(1, 11)).signal(15)
    world.write("a/nohup.out", slurm_says(world, " DUE TO TIME LIMIT"))
    assert (world.told_within(), world.runs["a"].cause) == ([("a", "crashed")], "time_limit")


def test_a_trials_error_is_remembered_once_its_log_has_moved_on(world, scripts):
    first = scripts.start("nohup.out", "1").load_framework()
    world.train_with_events("one", first, range(1, 11))
    first.do("1 / 0")
    world.told_within()
    world.train_with_events("two", scripts.start("nohup.out", "2", mode="wb"), range(1, 11))
    assert world.start().runs["one"].message == "ZeroDivisionError: division by zero"
