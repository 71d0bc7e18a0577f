import shutil

import pytest
from click.testing import CliRunner

from tests.support.mishaps import BANNER, DAY, FINISH, HOUR, pages
from tests.support.samples import CORPUS
from tests.support.world import OOM, TRACEBACK, healthy_loss, log_lines
from training_exporter.cli import mark
from training_exporter.core.observations import Mark
from training_exporter.core.vocabulary import Role
from training_exporter.formats.marks import write_mark


def test_a_run_that_goes_silent_stalls_and_new_progress_clears_it(world):
    job = world.start().job("a").train(20)
    assert world.wait(299).states == {"a": "running"}
    assert world.wait(2).states == {"a": "stalled"}
    assert not world.runs["a"].historical
    job.train(1)
    assert world.states == {"a": "running"}


def test_a_stall_becomes_inactive_after_a_day(world):
    world.start().job("a").train(20)
    assert world.wait(DAY - 60).states == {"a": "stalled"}
    assert world.wait(120).states == {"a": "inactive"}
    assert world.runs["a"].archived


@pytest.mark.parametrize("silence", [5, HOUR, 30 * DAY])
def test_a_run_that_was_over_before_we_came_never_pages(world, silence):
    world.job("a").train(20)
    world.wait(silence).start().wait(HOUR)
    assert world.states == {"a": "inactive"}
    assert world.runs["a"].historical


def test_an_old_run_that_is_copied_in_never_pages(world):
    shutil.copytree(CORPUS / "hf_crashed", world.root.parent / "copy", copy_function=shutil.copy)
    world.now = 1_900_000_000
    world.start()
    for file in (world.root.parent / "copy").rglob("*"):
        world.touch(file)
    (world.root.parent / "copy").rename(world.root / "copy")
    world.wait(1).wait(60)
    assert world.states == {"copy/out": "crashed"}
    assert world.runs["copy/out"].historical


def test_a_slow_copy_of_an_old_run_is_not_life(world):
    data = world.job("source").train(300, gap=60).path.read_bytes()
    shutil.rmtree(world.root / "source")
    world.wait(DAY).start()
    for start in range(0, len(data), 2000):
        world.write("a/events.out.tfevents.1.host", data[start : start + 2000])
        world.wait(1)
    assert world.wait(HOUR).states == {"a": "inactive"}


def test_a_run_that_logs_every_33_minutes_is_not_paged(world):
    job = world.start().job("a").train(1)
    for _ in range(6):
        assert world.wait(33 * 60).states == {"a": "running"}
        job.train(1, gap=0)
    assert world.wait(100 * 60).states == {"a": "stalled"}


def test_a_long_evaluation_raises_the_threshold_but_one_long_hang_does_not(world):
    world.job("evaluates").train(20).train(1, gap=600).train(20)
    world.job("hung").train(20).train(1, gap=6 * HOUR).train(30)
    world.start(stall={"minimum": 200})
    assert world.runs["hung"].stall_threshold == 200
    world.now -= 6 * HOUR
    assert world.start().runs["evaluates"].stall_threshold == 1200


def test_the_threshold_can_be_fixed_for_some_runs(world):
    world.start(runs=[{"match": "quick/*", "stall": {"threshold": "20s"}}])
    quick, other = world.job("quick/a"), world.job("other")
    other.train(5), quick.train(5)
    assert world.wait(21).states == {"quick/a": "stalled", "other": "running"}


@pytest.mark.parametrize("skew", [-8 * HOUR, -400, 400, 8 * HOUR])
def test_a_skewed_writer_stalls_and_spikes_on_our_clock(world, skew):
    job = world.start().job("a", skew=skew).train(80)
    assert world.states == {"a": "running"}
    job.train(5, loss=lambda _: 50.0).train(3)
    assert world.runs["a"].incidents[0].time == pytest.approx(world.now, abs=10)
    assert world.wait(200).start().states == {"a": "running"}
    assert world.wait(200).states == {"a": "stalled"}


def test_a_step_of_our_own_clock_stalls_nobody(world):
    world.start().job("a").train(20)
    world.set_clock_by(2 * HOUR)
    assert world.wait(10).states == {"a": "running"}
    assert world.wait(300).states == {"a": "stalled"}


def test_a_step_of_our_own_clock_does_not_use_up_the_start_up_grace(world):
    world.start().write("a/nohup.out", BANNER)
    world.wait(1).wait(5).set_clock_by(2 * HOUR)
    assert (world.wait(10).states, pages(world)) == ({"a": "starting"}, {})
    assert pages(world.wait(HOUR)) == {"a": "never started"}


def test_a_stall_survives_a_restart_and_is_quiet_without_the_state_file(world):
    world.start().job("a").train(20)
    before = world.wait(400).runs["a"]
    after = world.wait(30).start().runs["a"]
    assert (after.state.value, after.state_since) == ("stalled", before.state_since)
    assert not after.historical
    world.lose_state_file()
    assert world.start().states == {"a": "inactive"}


def test_a_stalled_log_without_times_survives_a_restart(world):
    world.start()
    for step in range(1, 10):
        world.write("a/nohup.out", log_lines([step]))
        world.wait(2)
    world.wait(400).write("a/nohup.out", "warning: still waiting\n")
    assert world.wait(1).start().states == {"a": "stalled"}


def test_warnings_buy_time_but_not_for_ever(world):
    world.start().job("a").train(20)
    states = []
    for _ in range(20):
        world.write("a/nohup.out", "NCCL WARN retrying connection\n")
        states.append(world.wait(60).states["a"])
    assert states == ["running"] * 14 + ["stalled"] * 6


def test_a_monitoring_thread_does_not_keep_a_hung_run_alive(world):
    job = world.start().job("a").train(20)
    job.train(20, gap=60, tag="system/gpu_utilization", loss=lambda _: 100.0)
    assert world.states == {"a": "stalled"}


def test_evaluation_and_checkpoints_are_signs_of_life(world):
    job = world.start().job("a").train(20)
    job.train(10, gap=200, tag="eval/accuracy", stride=0)
    for _ in range(10):
        world.write("a/checkpoint-20/model-00001.safetensors", b"x")
        assert world.wait(200).states == {"a": "running"}
    assert world.runs["a"].last_checkpoint_step == 20
    assert world.wait(200).states == {"a": "stalled"}


def test_a_run_without_a_step_is_starting(world):
    world.start().job("a")
    run = world.wait(1).wait(HOUR).runs["a"]
    assert (run.state.value, run.stall_threshold, run.step) == ("starting", 1800, None)
    assert run.state_since == pytest.approx(world.now - HOUR, abs=2)


def test_a_job_that_only_evaluates_goes_quiet(world):
    world.start().job("a").train(3, tag="eval/loss")
    assert world.wait(HOUR).states == {"a": "inactive"}


def test_hugging_faces_marker_finishes_a_run_and_a_resume_revives_it(world):
    world.start().job("a").train(20).log(FINISH)
    assert world.wait(HOUR).states == {"a": "finished"}
    world.job("a").log({"eval/loss": 1.0}, step=20)
    assert world.wait(1).states == {"a": "finished"}
    resumed = world.job("a")
    resumed.step = 10
    resumed.train(1)
    assert (world.states, world.runs["a"].step) == ({"a": "running"}, 11)


def test_a_fatal_error_is_a_crash_after_a_short_wait(world):
    world.start().job("a").train(20)
    world.write("a/nohup.out", OOM)
    assert world.wait(3).states == {"a": "running"}
    run = world.wait(15).runs["a"]
    assert (run.state.value, run.cause.value, run.historical) == ("crashed", "out_of_memory", False)
    assert "Tried to allocate" in run.message
    assert world.start().states == {"a": "crashed"}


def test_a_traceback_after_which_training_goes_on_is_no_crash(world):
    job = world.start().job("a").train(20, gap=30)
    world.write("a/nohup.out", TRACEBACK)
    for _ in range(5):
        assert world.wait(29).states == {"a": "running"}
        job.train(1)


def test_a_run_that_crashes_before_its_first_step_pages(world):
    world.start().write("a/nohup.out", OOM)
    run = world.wait(1).wait(20).runs["a"]
    assert (run.state.value, run.historical) == ("crashed", False)


def test_an_old_crash_stays_quiet_when_something_appends_to_its_log(world):
    world.write("a/nohup.out", log_lines(range(1, 30)) + OOM)
    world.wait(HOUR).start().write("a/nohup.out", "session closed\n")
    run = world.wait(1).wait(60).runs["a"]
    assert (run.state.value, run.historical) == ("crashed", True)


def test_a_relaunch_clears_a_crash(world):
    world.start().job("a").train(20)
    world.write("a/nohup.out", OOM)
    assert world.wait(1).wait(60).states == {"a": "crashed"}
    again = world.job("a")
    assert world.wait(1).states == {"a": "starting"}
    again.train(2)
    assert (world.states, world.runs["a"].cause) == ({"a": "running"}, None)


def test_a_verdict_outlives_the_log_that_gave_it(world):
    world.start().job("a").train(20)
    log = world.write("nohup.out", OOM)
    world.wait(1).wait(60)
    log.unlink()
    assert world.wait(HOUR).states == {"a": "crashed"}


def test_the_next_version_supersedes_a_silent_one_but_not_one_beside_it(world):
    world.start().job("dead/version_0").train(10)
    beside = world.job("pair/version_0").train(10)
    world.wait(5)
    successors = [world.job("dead/version_1", step=8), world.job("pair/version_1", step=8)]
    beside.train(5)
    for _ in range(8):
        for job in successors:
            job.train(1, gap=30)
    assert world.states == {
        "dead/version_0": "inactive",
        "dead/version_1": "running",
        "pair/version_0": "stalled",
        "pair/version_1": "running",
    }


@pytest.mark.parametrize(
    ("last_words", "first_step", "state"),
    [("", 0, "stalled"), (OOM, 0, "crashed"), (OOM, 8, "crashed")],
    ids=["hung before a new trial", "crashed before a new trial", "crashed and resumed"],
)
def test_the_next_version_hides_neither_a_hang_nor_a_crash(world, last_words, first_step, state):
    world.start().job("version_0").train(10)
    world.write("version_0/nohup.out", last_words)
    world.wait(5).job("version_1", step=first_step).train(20, gap=30)
    assert world.states == {"version_0": state, "version_1": "running"}


@pytest.mark.parametrize(("first_step", "state"), [(99, "stalled"), (399, "inactive")])
def test_a_new_trial_that_logs_less_often_is_no_resume(world, first_step, state):
    world.start()
    for name, steps in (
        ("version_0", range(49, 550, 50)),
        ("version_1", range(first_step, 2000, 100)),
    ):
        job = world.job(name)
        for step in steps:
            job.log({"loss": 1 + 1 / step}, step)
            world.wait(30)
    assert world.states == {"version_0": state, "version_1": "running"}


def test_a_process_that_moves_on_to_its_next_fold_leaves_no_stall(world):
    world.start().job("fold_0", pid=7).train(10)
    world.wait(5).job("fold_1", pid=7).train(20, gap=30)
    assert world.states == {"fold_0": "inactive", "fold_1": "running"}


def test_a_named_log_in_which_nothing_parses_progresses_by_growing(world):
    log = world.write("job.txt", "hello\n")
    world.start(paths=[str(log)])
    for _ in range(5):
        world.wait(10).write("job.txt", "still here\n")
        assert world.wait(0).states == {"job": "running"}
    assert world.wait(400).states == {"job": "stalled"}


def test_old_lines_without_times_page_nobody_and_new_ones_do(world):
    def spiky(step):
        return 40.0 if step % 100 in (80, 81, 82, 83) else healthy_loss(step)

    world.write("a/nohup.out", log_lines(range(1, 100), spiky))
    world.start().wait(5).write("a/nohup.out", log_lines(range(100, 200), spiky))
    assert [incident.time for incident in world.wait(0).runs["a"].incidents] == [None, world.now]


def test_speed_and_end_follow_the_pace_after_a_resume(world):
    world.start().job("a").train(50, gap=1)
    world.write("a/trainer_state.json", '{"max_steps": 100, "global_step": 50, "log_history": []}')
    resumed = world.wait(HOUR).job("a")
    resumed.step = 40
    resumed.train(10, gap=4)
    run = world.runs["a"]
    assert run.values[Role.STEP_DURATION].value == pytest.approx(4)
    assert (run.planned_steps, run.estimated_end) == (100, pytest.approx(world.now + 200))


@pytest.mark.parametrize(
    ("code", "state", "cause"),
    [
        (0, "finished", None),
        (1, "crashed", "exception"),
        (130, "cancelled", None),
        (137, "crashed", "killed"),
    ],
)
def test_a_marked_exit_code_is_the_verdict_until_the_next_step(world, code, state, cause):
    job = world.start().job("a").train(10)
    write_mark(world.root / "a", Mark(exit_code=code, exit_time=world.now))
    run = world.wait(1).runs["a"]
    assert (run.state.value, run.cause and run.cause.value) == (state, cause)
    job.train(1)
    assert world.states == {"a": "running"}


def test_a_marked_failure_keeps_the_logs_cause(world):
    world.start().job("a").train(10)
    world.write("a/nohup.out", OOM)
    write_mark(world.root / "a", Mark(exit_code=1, exit_time=world.now))
    assert world.wait(1).runs["a"].cause.value == "out_of_memory"


def test_a_marked_failure_in_an_empty_folder_is_a_run(world):
    (world.start().root / "a").mkdir()
    write_mark(world.root / "a", Mark(exit_code=2, exit_time=world.now))
    run = world.wait(1).runs["a"]
    assert (run.state.value, run.message, run.historical) == ("crashed", "exit code 2", False)


def test_labels_come_from_patterns_and_marks(world):
    world.job("nlp/a").train(3)
    arguments = [str(world.root / "nlp"), "--label", "owner=李雷", "--mute", "2h"]
    assert CliRunner().invoke(mark.command, arguments).exit_code == 0
    world.start(labels={"site": "lab"}, runs=[{"match": "{team}/*"}])
    labels = world.samples("training_run_labels")[0].labels
    assert labels == {
        "origin": "node",
        "run": "nlp/a",
        "label_site": "lab",
        "label_team": "nlp",
        "label_owner": "李雷",
    }
    assert world.samples("training_run_muted_until_timestamp_seconds")


@pytest.mark.parametrize(("last", "state"), [(50, "finished"), (40, "stalled")])
def test_a_loop_on_another_machine_that_goes_quiet_at_its_last_step_is_done(world, last, state):
    world.start()
    for step in range(1, last + 1):
        world.write("a/nohup.out", f"step {step}/50 loss {1 + 1 / step:.4f}\n")
        world.wait(1)
    assert world.wait(400).states == {"a": state}


def bar(count, total=50, postfix=""):
    return f"\r{100 * count // total:3}%|##| {count}/{total} [00:10<00:01,  1.00it/s{postfix}]"


@pytest.mark.parametrize(
    ("end", "state"),
    [
        ("\n", "finished"),
        ("\r" + " " * 70 + "\r", "finished"),
        ("\n" + bar(3, 20) + bar(20, 20) + "\n", "finished"),
        ("", "stalled"),
        ("\n" + bar(0, 20) + bar(3, 20), "stalled"),
    ],
)
def test_a_bare_bar_on_another_machine_is_done_only_if_none_is_left_open(world, end, state):
    world.start()
    for step in range(1, 51):
        world.write("a/nohup.out", bar(step, postfix=f", loss={1 + 1 / step:.3f}"))
        world.wait(1)
    world.write("a/nohup.out", end)
    assert world.wait(5).wait(5).wait(1000).states == {"a": state}
