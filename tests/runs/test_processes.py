"""What a job's real processes add to its files."""

import os
import pwd
import signal
import threading

import pytest

from tests.support.mishaps import HOUR, pages
from tests.support.scripts import has_exit_status, settle, verdict
from tests.support.world import TRACEBACK
from training_exporter.engine.read_once import read_runs
from training_exporter.machine.processes.table import ProcessTable

BAR = "\r {0}%|#   | {0}/100 [00:01<00:09,  1.00it/s]"


@has_exit_status
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("sys.exit(0)", ("finished", None, 0)),
        ("sys.exit(3)", ("crashed", "exception", 3)),
        ("os.kill(os.getpid(), 9)", ("crashed", "killed", -9)),
        ("os.kill(os.getpid(), 15)", ("ended", None, -15)),
        ("os.kill(os.getpid(), 11)", ("crashed", "killed", -11)),
        ("os.abort()", ("crashed", "exception", -6)),
        ("raise KeyboardInterrupt", ("cancelled", None, -2)),
        ("1 / 0", ("crashed", "exception", 1)),
    ],
)
def test_the_exit_status_is_the_verdict_and_outlives_a_restart(world, scripts, code, expected):
    scripts.start("a/nohup.out").train(range(1, 6)).do(code)
    assert verdict(world) == expected
    since = world.runs["a"].state_since
    assert verdict(world.start().wait(HOUR)) == expected
    assert world.runs["a"].state_since == since


@has_exit_status
@pytest.mark.parametrize(("status", "state"), [(0, "finished"), (3, "crashed")])
def test_last_steps_and_exit_in_the_middle_of_a_slow_pass(
    world, scripts, monkeypatch, status, state
):
    script = scripts.start("a/nohup.out").train(range(1, 6))
    look = ProcessTable.look

    def look_after_the_exit(table, clues):
        if script.process.poll() is None:
            world.now += 2
            script.say("step 6 | loss 1.1\n").do(f"sys.exit({status})")
        return look(table, clues)

    monkeypatch.setattr(ProcessTable, "look", look_after_the_exit)
    run = world.wait(10).runs["a"]
    assert run.state.value == "running" or run.step == 6
    run = settle(world).wait(HOUR).runs["a"]
    assert (run.state.value, run.step) == (state, 6)


def test_a_zombie_gives_its_status_on_any_kernel(world, scripts, old_kernel):
    scripts.start("a/nohup.out").train(range(1, 6)).signal(signal.SIGKILL, reap=False)
    assert verdict(world) == ("crashed", "killed", -9)


@pytest.mark.parametrize(
    ("steps", "state"),
    [
        (range(10, 51, 10), "finished"),
        (range(0, 50, 10), "finished"),
        (range(45, 51), "finished"),
        (range(10, 41, 10), "ended"),
    ],
)
def test_without_a_status_the_last_planned_step_decides(world, scripts, old_kernel, steps, state):
    scripts.start("a/nohup.out").train(steps, "step {0}/50 | loss {1:.4f}\n").do("sys.exit(0)")
    assert verdict(world) == (state, None, None)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_stalled_run_that_is_killed_says_which_stall_it_ends(world, scripts, number):
    job = scripts.start("a/nohup.out").train(range(1, 6))
    stalled = world.wait(400).runs["a"]
    job.signal(number)
    assert (stalled.state.value, settle(world).runs["a"].ended_stall) == (
        "stalled",
        stalled.state_since,
    )


def test_a_bar_without_a_loss_stalls_at_its_step_whatever_its_file_is_called(world, scripts):
    scripts.start("a/output").load_framework().train(range(20, 31), BAR)
    ((name, run),) = world.wait(5).wait(400).runs.items()
    assert (name, run.state.value, run.step, run.historical) == ("a/output", "stalled", 30, False)
    assert world.start().states == {name: "stalled"}


def test_the_same_bar_from_a_process_without_a_framework_is_no_run(world, scripts):
    scripts.start("a/nohup.out").train(range(20, 31), BAR)
    assert not world.wait(400).runs


@pytest.mark.parametrize("kernel", ["any", "old_kernel"])
def test_a_candidate_that_dies_at_once_has_crashed_with_its_line(world, scripts, kernel, request):
    kernel == "any" or request.getfixturevalue(kernel)
    job = scripts.start("a/nohup.out").load_framework()
    assert not world.wait(1).runs
    job.do("open('missing.csv')")
    run = settle(world).runs["a"]
    assert (run.state.value, run.is_candidate, run.historical) == ("crashed", True, False)
    assert run.message.startswith("FileNotFoundError") and run.log == str(job.log)
    assert world.start().states == {"a": "crashed"}


@pytest.mark.parametrize("kernel", ["any", "old_kernel"])
@pytest.mark.parametrize(
    "end", ["sys.exit(0)", "os.kill(os.getpid(), 15)", "os.kill(os.getpid(), 9)"]
)
def test_a_server_is_no_run_however_it_is_stopped(world, scripts, kernel, end, request):
    kernel == "any" or request.getfixturevalue(kernel)
    server = scripts.start("a/nohup.out").load_framework().say("listening on port 8000\n")
    assert not settle(world).runs
    server.say(TRACEBACK.replace("train.py", "server.py"))
    assert not settle(world).wait(HOUR).runs
    server.do(end)
    assert not settle(world).runs


def test_a_new_job_is_not_taken_for_the_old_run_beside_its_log(world, scripts):
    world.job("old").train(10)
    world.wait(2 * HOUR)
    job = scripts.start("nohup.out").load_framework()
    world.wait(1)
    job.train(range(20, 31), BAR)
    assert (settle(world).runs["old"].step, world.runs["logs"].step) == (10, 30)


@has_exit_status
def test_the_same_command_after_a_failure_is_one_restart(world, scripts):
    scripts.start("a/nohup.out").train(range(1, 6)).do("1 / 0")
    states = set()
    again = scripts.start("a/nohup.out")
    for step in range(1, 12):
        states.add(again.train([step]) and world.states["a"])
    run = world.runs["a"]
    assert "crashed" not in states and run.restarts == 1
    assert run.last_restart.message.startswith("ZeroDivisionError")


@has_exit_status
def test_another_command_after_a_failure_does_not_hide_it(world, scripts):
    scripts.start("a/nohup.out").train(range(1, 6)).do("1 / 0")
    upload = scripts.start("a/nohup.out", "--upload")
    assert verdict(world) == ("crashed", "exception", 1)
    upload.do("sys.exit(0)")
    assert verdict(world) == ("crashed", "exception", 1)
    assert world.runs["a"].restarts == 0


def test_a_resume_after_a_crash_that_was_paged_is_counted_and_not_announced(world, scripts):
    scripts.start("a/nohup.out").train(range(1, 6)).do("1 / 0")
    assert pages(settle(world).wait(600)) == {"a": "crashed"}
    scripts.start("a/nohup.out", "--resume").train(range(4, 12))
    run = world.runs["a"]
    assert (run.state.value, run.restarts, run.last_restart) == ("running", 1, None)


def test_one_reading_agrees_with_the_exporter_and_leaves_its_state_alone(world, scripts):
    jobs = {name: scripts.start(f"{name}/nohup.out") for name in ("hung", "killed", "done")}
    for job in jobs.values():
        job.train(
            range(1, 6),
            "step {0}/5 | loss {1:.4f}\n" if job is jobs["done"] else "step {0} loss {1:.4f}\n",
        )
    jobs["killed"].signal(signal.SIGKILL)
    jobs["done"].do("sys.exit(0)")
    live = settle(world).wait(400).states
    world.stop()
    state = world.config.state_dir / "state.json"
    before = state.stat().st_mtime_ns
    reading = read_runs(world.config.paths, world.config, now=world.now)
    assert {run.run: run.state.value for run in reading.runs} == live
    assert (live["hung"], live["done"], state.stat().st_mtime_ns) == ("stalled", "finished", before)


def test_one_reading_sees_a_death_that_the_exporter_missed(world, scripts):
    job = scripts.start("a/nohup.out").train(range(1, 6))
    world.stop()
    job.signal(signal.SIGKILL)
    (run,) = read_runs(world.config.paths, world.config, now=world.now + 60).runs
    assert run.state.value == "ended"


def test_a_burst_of_lines_is_not_taken_for_the_logging_interval(world, scripts):
    job = scripts.start("a/nohup.out")
    for burst in (range(1, 3), range(3, 27), range(27, 31)):
        job.say("".join(f"step {step}/50 loss {1 + 1 / step:.4f}\n" for step in burst))
        world.wait(5)
    assert world.wait(400).states == {"a": "stalled"}


def test_a_user_lookup_that_hangs_costs_only_the_name(world, scripts, monkeypatch):
    answers, real = threading.Event(), pwd.getpwuid
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: answers.wait() and real(uid))
    job = scripts.start("a/nohup.out").train(range(1, 6))
    assert (world.states, world.runs["a"].user) == ({"a": "running"}, str(os.getuid()))
    answers.set()
    job.train(range(6, 16))
    assert world.runs["a"].user == real(os.getuid()).pw_name


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Stands in for the controller: `scontrol` prints the line that the test last gave."""
    program = tmp_path / "bin/scontrol"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\nread -r line < {tmp_path}/job; echo $line\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))

    def says(state, code, end):
        (tmp_path / "job").write_text(
            f"JobId=7 JobName=x JobState=FAILED JobState={state} Reason=None ExitCode={code}"
            f" RunTime=1 StartTime=1 EndTime={end:.0f} Deadline=N/A\n"
        )

    return says


@pytest.mark.parametrize(
    ("state", "code", "expected"),
    [
        ("COMPLETED", "0:0", ("finished", None)),
        ("FAILED", "2:0", ("crashed", "exception")),
        ("CANCELLED", "0:15", ("cancelled", None)),
        ("TIMEOUT", "0:15", ("crashed", "time_limit")),
        ("OUT_OF_MEMORY", "0:125", ("crashed", "host_out_of_memory")),
        ("PENDING", "0:0", ("starting", None)),
        ("RUNNING", "0:0", ("ended", None)),
    ],
)
def test_slurms_record_stands_in_for_the_status(
    slurm, world, scripts, old_kernel, state, code, expected
):
    job = scripts.start("a/nohup.out", SLURM_JOB_ID="7").train(range(1, 6))
    slurm(state, code, world.now)
    job.signal(signal.SIGTERM)
    for _ in range(4):
        world.wait(5).exporter.pipeline._link._slurm._asking.join()
    assert verdict(world)[:2] == expected


def test_a_job_that_ended_while_we_were_away_is_over_from_the_first_scrape(world, scripts):
    job = scripts.start("a/nohup.out").train(range(1, 6), "step {0}/9 | loss {1:.4f}\n")
    world.stop()
    job.train(range(6, 10), "step {0}/9 | loss {1:.4f}\n").do("sys.exit(0)")
    assert world.wait(660).start().states == {"a": "finished"}


@pytest.mark.parametrize("kernel", ["any", "old_kernel"])
def test_a_candidates_crash_waits_for_the_mark_that_may_follow(world, scripts, kernel, request):
    kernel == "any" or request.getfixturevalue(kernel)
    job = scripts.start("a/nohup.out").load_framework()
    world.wait(1)
    job.do("open('missing.csv')")
    assert not world.wait(5).wait(5).wait(4).runs
    assert world.wait(7).states == {"a": "crashed"}
