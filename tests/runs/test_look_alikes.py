"""Processes that are easily taken for something else: notebooks, drivers, twins and monitors."""

import json
import os
import signal
import socket

import pytest

from tests.support.mishaps import HOUR
from tests.support.scripts import has_exit_status, settle, verdict
from tests.support.world import healthy_loss, log_lines
from training_exporter.core.observations import LaunchRecord
from training_exporter.engine.read_once import read_runs
from training_exporter.engine.scheduler import Scheduler
from training_exporter.formats.launch_record import encode_record, file_name


def side_by_side(world, jobs, steps):
    for step in steps:
        for job in jobs:
            job.say(f"step {step}/50 | loss {1 + 1 / step:.4f}\n")
    world.wait(2)


def test_two_jobs_with_the_same_losses_stay_two_runs(world, scripts):
    jobs = [scripts.start(f"logs/{name}.log") for name in ("dies", "hangs")]
    for first in range(1, 30, 5):
        side_by_side(world, jobs, range(first, first + 5))
    jobs[0].do("1 / 0")
    expected = {"logs/dies": "crashed", "logs/hangs": "stalled"}
    assert settle(world).wait(400).states == expected
    jobs[1].do("1 / 0")
    assert settle(world).start().states == dict.fromkeys(expected, "crashed")


def test_two_ranks_with_the_same_losses_are_one_run(world, scripts):
    ranks = [
        scripts.start(f"logs/{name}.log", RANK=str(rank), WORLD_SIZE="2")
        for rank, name in enumerate(("chief", "second"))
    ]
    for first in range(1, 30, 5):
        side_by_side(world, ranks, range(first, first + 5))
    assert list(world.states.values()) == ["running"]


def delete_log(world, job, rotated=False):
    name = job.log.rename(job.log.with_name("nohup.out.1")) if rotated else job.log
    world.wait(5)
    name.unlink()
    job.log = f"/proc/{job.process.pid}/fd/1"  # So that printing still dates it.


@pytest.mark.parametrize("rotated", [False, True])
def test_a_deleted_log_is_still_read_so_its_steps_count_and_its_warnings_do_not(
    world, scripts, rotated
):
    job = scripts.start("a/nohup.out").train(range(1, 6))
    delete_log(world, job, rotated)
    for step in range(6, 16):
        job.train([step])
        assert world.wait(60).states == {"a": "running"}
    for _ in range(20):
        job.say("WARNING retrying\n")
        world.wait(60)
    assert (world.states, world.runs["a"].step) == ({"a": "stalled"}, 15)


@pytest.mark.parametrize("reap", [False, True])
def test_a_job_whose_log_was_deleted_gets_its_verdict_in_time(world, scripts, reap):
    job = scripts.start("a/nohup.out").train(range(1, 6))
    delete_log(world, job)
    job.train(range(6, 9)).signal(signal.SIGKILL, reap)
    run = settle(world).runs["a"]
    assert (run.state.value in ("crashed", "ended"), run.step, world.problems) == (True, 8, [])


def test_a_log_that_is_rotated_and_then_compressed_is_still_read(world, scripts):
    job = scripts.start("a/nohup.out").train(range(1, 6))
    name, job.log = job.log, job.log.rename(job.log.with_name("nohup.out.1"))
    name.touch()
    delete_log(world, job.train(range(6, 9)))
    assert job.train(range(9, 16)) and world.runs["a"].step == 15


def test_a_prompt_relaunch_into_a_new_log_is_a_run_of_its_own_despite_its_seed(world, scripts):
    jobs = {}
    for name in ("first", "second"):
        jobs[name] = scripts.start(f"logs/{name}.log").load_framework()
        for first in range(1, 30, 5):
            side_by_side(world, [jobs[name]], range(first, first + 5))
        if name == "first":
            jobs[name].do("1 / 0")
            world.wait(5)
    expected = {"logs/first": "crashed", "logs/second": "running"}
    assert settle(world).states == settle(world.start()).states == expected


def test_a_log_that_is_deleted_on_nfs_keeps_its_runs_name(world, scripts):
    job = scripts.start("a/sft.log").load_framework().train(range(1, 6))
    job.log = job.log.rename(job.log.with_name(".nfs00000000000a12b300000001"))
    job.train(range(6, 20))
    assert (world.states, world.runs["a/sft"].step) == ({"a/sft": "running"}, 19)


def test_the_next_job_takes_over_from_a_deleted_log(world, scripts):
    job = scripts.start("a/nohup.out").train(range(1, 20))
    delete_log(world, job)
    job.train([20]).signal(signal.SIGTERM)
    scripts.start("a/nohup.out").train(range(1, 9))
    assert (world.states, world.runs["a"].step) == ({"a": "running"}, 8)


def test_a_deleted_logs_descriptor_is_not_followed_to_another_file(world, scripts):
    job = scripts.start("a/nohup.out").train(range(1, 6))
    delete_log(world, job)
    job.train([6]).log = world.root.parent
    job.do(f"[os.dup2(os.open({os.devnull!r}, os.O_WRONLY), n) for n in (1, 2)]")
    assert (settle(world).runs["a"].step, world.problems) == (6, [])


def save_in_editor(world, job, edit):
    copy = job.log.with_name("swap")
    copy.write_text(edit(job.log.read_text()))
    world.touch(copy.replace(job.log))
    job.log = f"/proc/{job.process.pid}/fd/1"
    world.wait(2)


@pytest.mark.parametrize("edit", [str, str.upper, lambda text: text[:30]])
def test_a_log_that_was_saved_in_an_editor_is_still_read_to_its_jobs_end(world, scripts, edit):
    job = scripts.start("a/nohup.out").train(range(1, 6))
    save_in_editor(world, job, edit)
    for step in range(6, 16):
        job.train([step])
        assert world.wait(60).states == {"a": "running"}
    job.log = world.root.parent
    job.signal(signal.SIGTERM)
    run = settle(world).wait(400).runs["a"]
    assert (run.state.value, run.step, run.restarts, world.problems) == ("ended", 15, 0, [])


def test_the_next_job_takes_over_from_a_log_that_was_saved_in_an_editor(world, scripts):
    job = scripts.start("a/nohup.out").train(range(1, 20))
    save_in_editor(world, job, str)
    job.train([20]).signal(signal.SIGTERM)
    settle(world)
    scripts.start("a/nohup.out").train(range(1, 9))
    assert (world.states, world.runs["a"].step) == ({"a": "running"}, 8)


@pytest.fixture
def notebook(world, scripts):
    return scripts.start("a/train.log", program="ipykernel_launcher.py").train(range(1, 6))


def test_a_cell_that_hangs_has_stalled(world, notebook):
    assert world.wait(400).states == {"a": "stalled"}


def test_a_notebook_whose_cell_has_ended_pages_nobody_whatever_follows(world, notebook):
    notebook.await_cell()
    assert settle(world).states == {"a": "running"}
    notebook.do("'another cell'")
    run = settle(world).wait(400).runs["a"]
    assert (run.state.value, run.reason.value) == ("inactive", "cell_ended")
    notebook.signal(signal.SIGKILL)
    assert settle(world).start().states == {"a": "inactive"}


def test_a_notebook_that_trains_again_can_stall_again(world, notebook):
    notebook.await_cell()
    settle(world).wait(400)
    notebook.train(range(6, 12))
    assert world.wait(HOUR).states == {"a": "stalled"}


def test_a_script_in_an_event_loop_has_stalled(world, scripts):
    scripts.start("a/nohup.out").train(range(1, 6)).await_cell()
    assert settle(world).wait(400).states == {"a": "stalled"}


START_CHILD = (
    "import subprocess; child = subprocess.Popen([sys.executable, '-Sc', 'input()'], stdin=-1)"
)


@has_exit_status
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([START_CHILD, "child.kill(); child.wait()"], ("crashed", "killed", -9)),
        ([START_CHILD, "child.terminate(); child.wait()"], ("finished", None, 0)),
        ([START_CHILD, "child.communicate(b'go')"], ("finished", None, 0)),
        (
            [START_CHILD, f"child.kill(); child.wait(); {START_CHILD}", "child.communicate(b'go')"],
            ("finished", None, 0),
        ),
    ],
)
def test_a_driver_that_exits_with_0_ends_as_its_last_child_did(world, scripts, steps, expected):
    driver = scripts.start("a/nohup.out").train(range(1, 6))
    for code in steps:
        driver.do(code)
        settle(world)
    driver.do("sys.exit(0)")
    assert verdict(world) == expected


@has_exit_status
def test_a_trainer_that_kills_its_helper_has_finished(world, scripts):
    job = scripts.start("a/nohup.out").load_framework().do(START_CHILD).train(range(1, 6))
    job.do("child.kill(); child.wait(); sys.exit(0)")
    assert verdict(world) == ("finished", None, 0)


def test_a_run_whose_log_was_deleted_has_no_points_to_report(world, scripts):
    scripts.start("a/nohup.out").train(range(1, 6)).log.unlink()
    settle(world).stop()
    reading = read_runs(world.config.paths, world.config, now=world.now)
    assert [(run.step, list(reading.replay(run))) for run in reading.runs] == [(5, [])]


def test_a_wrapper_that_is_late_after_an_error_is_not_taken_for_killed(world, scripts, old_kernel):
    job = scripts.start("a/train.log").train(range(1, 6))
    record = LaunchRecord("node", 2**30, world.now - 20, world.now, 10, log="train.log")
    world.write(f"a/{file_name('node')}", encode_record(record))
    job.train([6]).do("1 / 0")
    assert verdict(settle(world)) == ("crashed", "exception", None)


@pytest.mark.parametrize("pause", range(6))
def test_a_failure_and_the_next_trial_are_one_restart_whenever_we_look(world, scripts, pause):
    scripts.start("a/nohup.out", "1").load_framework().train(range(1, 9)).do("sys.exit(0)")
    failing = scripts.start("a/nohup.out", "2").load_framework().train(range(1, 9))
    world.wait(pause)
    failing.do("1 / 0")
    trial = scripts.start("a/nohup.out", "3").load_framework()
    for step in range(1, 20):
        trial.say(f"step {step} | loss 1.5\n")
        world.wait(1)
    assert (world.states, world.runs["a"].restarts) == ({"a": "running"}, 1)


def test_errors_in_a_file_of_another_name_belong_to_the_job_that_prints_there(world, scripts):
    job = scripts.start("a/steps.txt")
    job.do(f"os.dup2(os.open({str(world.root / 'a/errors.log')!r}, os.O_WRONLY | os.O_CREAT), 2)")
    job.load_framework().train(range(1, 9)).do("1 / 0")
    world.touch(world.root / "a/errors.log")
    (run,) = settle(world).runs.values()
    assert run.message.startswith("ZeroDivisionError")
    assert [one.message for one in world.start().runs.values()] == [run.message]


@has_exit_status
def test_a_relaunch_that_is_gone_by_our_next_look_has_its_own_status(world, scripts):
    scripts.start("a/nohup.out").load_framework().train(range(1, 6)).signal(signal.SIGKILL)
    settle(world)
    again = scripts.start("a/nohup.out", mode="wb").load_framework()
    world.exporter.pipeline.search_for_candidates(world.now + 1)
    again.say(log_lines(range(1, 31))).do("sys.exit(0)")
    assert verdict(world) == ("finished", None, 0)


@has_exit_status
@pytest.mark.parametrize("pause", range(1, 6))
def test_a_trials_success_is_not_told_of_the_next_trial(world, scripts, pause):
    first = scripts.start("a/nohup.out", "1").load_framework().train(range(1, 9))
    world.wait(pause)
    first.do("sys.exit(0)")
    world.now += 0.1
    trial = scripts.start("a/nohup.out", "2").load_framework()
    for step in range(1, 8):
        trial.say(log_lines([step]))
        run = world.wait(1).runs["a"]
        assert run.state.value == "running" or run.step == 8


@has_exit_status
def test_a_second_trainer_that_only_tests_is_not_announced(world, scripts):
    script = scripts.start("nohup.out")
    fit = world.job("version_0", pid=script.process.pid, host=socket.gethostname())
    for step in range(1, 11):
        script.say(f"step {step}/10 | loss {healthy_loss(step):.4f}\n")
        fit.train(1)
    script.say("`Trainer.fit` stopped: `max_epochs=1` reached.\n")
    test = world.wait(1).job("version_1", pid=script.process.pid, host=socket.gethostname())
    assert settle(world).states == {"version_0": "finished", "version_1": "starting"}
    test.log({"test_loss": 1.0, "epoch": 0})
    script.do("sys.exit(0)")
    assert settle(world).states == {"version_0": "finished", "version_1": "inactive"}


@has_exit_status
@pytest.mark.parametrize(
    ("sibling", "own", "expected"),
    [(9, 15, ("crashed", "killed", -9)), (15, 15, ("ended", None, -15)), (9, 2, ("cancelled",))],
)
def test_a_spawned_rank_that_is_terminated_ends_as_the_one_that_failed(
    world, scripts, sibling, own, expected
):
    fork = "os.fork() or (signal.signal(2, signal.SIG_DFL), signal.pause())"
    parent = scripts.start("a/pids").do(f"import signal; pids = [{fork} for _ in 'ab']")
    parent.do("print(pids[0])")
    world.job("a", pid=int(parent.log.read_text()), host=socket.gethostname()).train(12)
    parent.do(f"os.kill(pids[1], {sibling}); os.kill(pids[0], {own}); os.wait(); os.wait()")
    parent.do("sys.exit(1)")
    assert verdict(world)[: len(expected)] == expected


@has_exit_status
@pytest.mark.parametrize("stops_monitor", [False, True])
@pytest.mark.parametrize(("status", "state"), [(0, "finished"), (3, "crashed")])
def test_a_monitor_on_the_same_log_does_not_speak_for_the_trainer(
    world, scripts, status, state, stops_monitor
):
    monitor = scripts.start("a/nohup.out", "--monitor")
    job = scripts.start("a/nohup.out").train(range(1, 6)).load_framework().train(range(6, 12))
    job.do(f"sys.exit({status})")
    if stops_monitor:
        monitor.signal(signal.SIGKILL)
    assert verdict(world)[::2] == (state, status)


def test_a_candidates_crash_waits_for_a_mark_that_is_not_yet_grouped(world, scripts, monkeypatch):
    job = scripts.start("a/nohup.out").load_framework()
    world.wait(1)
    job.do("open('missing.csv')")
    world.wait(5).wait(5)
    world.write(
        "a/.training-exporter.json",
        json.dumps({"version": 1, "exit_code": 1, "exit_time": world.now}),
    )
    with monkeypatch.context() as busy:  # Grouping takes turns with reading.
        busy.setattr(Scheduler, "has_read_all", False)
        busy.setattr(world.exporter.pipeline, "_next_grouping", float("inf"))
        world.now += 30
        for _ in range(3):
            world.exporter.loop.make_pass([str(world.root / "a/.training-exporter.json")])
        assert not world.runs
    run = world.wait(1).runs["a"]
    assert (run.state.value, run.is_candidate) == ("crashed", False)


def test_a_deleted_log_keeps_no_run_with_events_from_stalling(world, scripts):
    job = scripts.start("a/nohup.out").train(range(1, 6))
    events = world.job("a", pid=job.process.pid, host=socket.gethostname(), step=5).train(12)
    delete_log(world, job)
    events.train(12)
    for _ in range(16):
        job.say("WARNING retrying\n")
        world.wait(60)
    assert world.states == {"a": "stalled"}


@has_exit_status
def test_a_trainer_that_is_slower_to_load_is_no_monitor(world, scripts):
    quick = scripts.start("a/nohup.out", "0").load_framework()
    slow = scripts.start("a/nohup.out", "1")
    world.wait(1).wait(1)
    slow.load_framework().train(range(1, 12)).signal(signal.SIGKILL)
    quick.do("sys.exit(0)")
    assert verdict(world) == ("crashed", "killed", -9)


@has_exit_status
def test_siblings_that_died_long_ago_are_forgotten(world, scripts):
    parent = scripts.start("a/pids")
    parent.do("import signal; fork = lambda: os.fork() or signal.pause(); print(own := fork())")
    events = world.job("a", pid=int(parent.log.read_text()), host=socket.gethostname()).train(6)
    parent.do("other = fork()")
    events.train(3, gap=5)
    parent.do("os.kill(other, 9); os.wait()")
    events.train(5, gap=5)
    parent.do("os.kill(own, 15); os.wait(); sys.exit(0)")
    assert verdict(world) == ("ended", None, -15)


def test_a_cell_that_ends_short_of_its_plan_has_stalled(world, scripts):
    kernel = scripts.start("a/train.log", program="ipykernel_launcher.py")
    kernel.train(range(1, 9), "step {0}/1000 | loss {1:.4f}\n").await_cell()
    assert settle(world).wait(400).states == {"a": "stalled"}


def test_ranks_that_are_numbered_by_an_option_are_one_run(world, scripts):
    names = ("chief", "second")
    ranks = [scripts.start(f"logs/{name}.log", f"--rank={n}") for n, name in enumerate(names)]
    for first in range(1, 30, 5):
        side_by_side(world, ranks, range(first, first + 5))
    assert len(world.runs) == 1


@has_exit_status
@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        ("trainer 0, server -9", ("finished", None, 0)),
        ("trainer 0, server -15", ("finished", None, 0)),
        ("trainer 0, server 3", ("crashed", "exception", 3)),
        ("trainer -9, server 0", ("crashed", "killed", -9)),
        # The elder may be the one that trains.
        ("server -9, trainer 0", ("crashed", "killed", -9)),
        ("trainer 0, later, server -9", ("crashed", "killed", -9)),
        ("server 0, trainer -15", ("ended", None, -15)),
    ],
)
def test_a_server_that_is_stopped_after_training_has_succeeded_is_no_failure(
    world, scripts, ends, expected
):
    jobs = {"server": scripts.start("a/nohup.out", "--serve").load_framework()}
    jobs["trainer"] = scripts.start("a/nohup.out").load_framework().train(range(1, 8))
    for name, _, status in (end.partition(" ") for end in ends.split(", ")):
        if name == "later":
            settle(world)
        elif int(status) < 0:
            jobs[name].signal(-int(status))
        else:
            jobs[name].do(f"sys.exit({status})")
    assert verdict(world) == expected


@has_exit_status
@pytest.mark.parametrize("steps_before", [0, 8])
@pytest.mark.parametrize(("end", "state"), [("sys.exit(0)", "finished"), ("1 / 0", "crashed")])
def test_a_trainer_that_daemonises_is_followed_to_its_end(world, scripts, steps_before, end, state):
    job = scripts.start("a/nohup.out").train(range(1, steps_before + 1)).daemonise()
    states = {job.train([step]) and world.states["a"] for step in range(9, 20)}
    job.do(end)
    assert states <= {"starting", "running"}
    assert (verdict(world)[0], world.wait(HOUR).states) == (state, {"a": state})
    assert world.runs["a"].restarts == 0


@has_exit_status
@pytest.mark.parametrize(
    ("steps_after", "status", "state"), [(8, 0, "finished"), (0, 0, "finished"), (0, 3, "crashed")]
)
def test_a_worker_that_is_left_behind_is_no_daemon(world, scripts, steps_after, status, state):
    job = scripts.start("a/nohup.out").train(range(1, 6))
    job.do("import signal; os.fork() or (os.close(done), signal.pause())")
    job.train(range(6, 6 + steps_after)).do(f"os._exit({status})")
    assert (verdict(world)[0], world.wait(HOUR).start().states) == (state, {"a": state})


@has_exit_status
@pytest.mark.parametrize(("killed_first", "cause"), [(True, "killed"), (False, "communication")])
def test_the_rank_that_died_first_gives_the_cause(world, scripts, killed_first, cause):
    chief, peer = (
        scripts.start("a/nohup.out", RANK=rank, WORLD_SIZE="2").load_framework() for rank in "01"
    )
    chief.train(range(1, 8))
    if killed_first:
        peer.signal(signal.SIGKILL)
    chief.do("raise RuntimeError('[gloo/pair.cc:534] Connection closed by peer')")
    peer.signal(signal.SIGKILL)
    assert verdict(world)[:2] == ("crashed", cause)
