"""Runs that are copied, moved, deleted or looked at again."""

import json
import shutil

import pytest

from tests.support.mishaps import (
    BANNER,
    CTRL_C,
    DAY,
    HOUR,
    idle,
    pages,
    print_steps,
)
from tests.support.world import OOM, catch_up, healthy_loss, log_lines
from training_exporter.engine.read_once import read_runs


def test_evaluating_an_old_run_pages_nobody(world):
    world.job("a").train(20)
    world.wait(7 * DAY).start().job("a").log({"test/accuracy": 0.9}, step=20)
    assert pages(idle(world, HOUR)) == {}


def test_an_old_run_whose_event_files_are_copied_one_after_the_other(world):
    train, validation = world.job("source/train"), world.job("source/validation")
    train.train(100)
    world.now += 1
    validation.log({"epoch_loss": 1.0}, step=100)
    files = {
        f"{j.path.parent.name}/{j.path.name}": j.path.read_bytes() for j in (train, validation)
    }
    shutil.rmtree(world.root / "source")
    world.wait(30 * DAY).start()
    for name, data in files.items():
        world.write(f"a/{name}", data)
        world.wait(2)
    assert pages(idle(world, HOUR)) == {}


def test_an_old_run_whose_log_is_copied_before_its_events(world):
    source = world.job("source").train(100).path
    data = source.read_bytes()
    shutil.rmtree(world.root / "source")
    world.wait(30 * DAY).start().write("a/nohup.out", log_lines(range(1, 101)) + OOM)
    world.wait(1).wait(5).write(f"a/{source.name}", data)
    assert pages(idle(world, 200)) == {}


def test_a_copy_of_an_old_log_pages_nobody(world):
    old = world.write("a/train.log", log_lines(range(1, 5000)))
    world.wait(30 * DAY).start().write("a_backup/train.log", old.read_bytes())
    assert pages(idle(world, 2 * HOUR)) == {}


def test_a_copy_of_a_checkpoint_pages_nobody(world):
    history = [{"step": s, "loss": healthy_loss(s), "epoch": s / 100} for s in range(10, 51, 10)]
    state = json.dumps({"global_step": 50, "max_steps": 100, "log_history": history})
    world.write("a/checkpoint-50/trainer_state.json", state)
    world.wait(30 * DAY).start().write("best/trainer_state.json", state)
    assert pages(idle(world, DAY + 60)) == {}


def test_moving_a_cancelled_run_aside_pages_nobody(world):
    world.start().job("out").train(20)
    world.write("nohup.out", CTRL_C)
    assert idle(world, 60).states == {"out": "cancelled"}
    (world.root / "out").rename(world.root / "out_old")
    world.write("nohup.out", "", mode="wb")
    world.job("out").train(20, gap=30)
    assert pages(world) == {}


def test_an_old_crash_before_the_first_step_stays_quiet_when_its_log_grows(world):
    world.write("a/nohup.out", OOM)
    world.wait(HOUR).start().write("a/nohup.out", "session closed\n")
    assert pages(idle(world, 200)) == {}


def test_a_folder_that_is_deleted_and_used_again_gets_a_new_grace(world):
    world.start().write("a/nohup.out", BANNER)
    idle(world, 600)
    shutil.rmtree(world.root / "a")
    idle(world, DAY).write("a/nohup.out", BANNER)
    assert pages(idle(world, 10)) == {}


def test_deleting_the_latest_version_does_not_wake_the_one_before(world):
    world.start().job("version_0").train(10)
    world.wait(5).job("version_1", step=8).train(20, gap=30)
    assert pages(world) == {}
    shutil.rmtree(world.root / "version_1")
    assert pages(idle(world, 10)) == {}


def test_moving_a_crashed_run_aside_does_not_page_again(world):
    world.start().job("out").train(20)
    world.write("out/nohup.out", OOM)
    assert pages(idle(world, 60)) == {"out": "crashed"}
    (world.root / "out").rename(world.root / "out_old")
    assert pages(idle(world, 60)) == {}


def test_checkpoint_rotation_between_two_scans_neither_hides_the_run_nor_renews_a_spike(world):
    def save(step):
        history = [
            {"step": s, "loss": 50.0 if 80 <= s < 84 else healthy_loss(s)}
            for s in range(1, step + 1)
        ]
        state = {"global_step": step, "max_steps": 1000, "log_history": history}
        world.write(f"a/checkpoint-{step}/trainer_state.json", json.dumps(state))

    def one_second_of_serve(*hints):  # The new folder is too young to be watched.
        world.now += 1
        catch_up(world.exporter, hints)
        return set(world.runs)

    world.start()
    save(100)
    when = world.wait(1).runs["a"].incidents[0].time
    world.write("a/checkpoint-200/model.safetensors", b"x")
    world.wait(1200)
    one_second_of_serve()
    save(200)
    shutil.rmtree(world.root / "a/checkpoint-100")  # save_total_limit=1
    deleted = str(world.root / "a/checkpoint-100")
    shown = [one_second_of_serve(deleted), *(one_second_of_serve() for _ in range(9))]
    assert (world.runs["a"].incidents[0].time in (None, when), shown) == (True, [{"a"}] * 10)


def test_the_fresh_time_of_a_copied_checkpoint_does_not_make_a_run_running(world):
    world.job("a").train(20)
    world.wait(DAY).write("a/checkpoint-20/model.safetensors", b"x")
    assert world.start().states == {"a": "inactive"}


@pytest.mark.parametrize(("copy", "paged"), [("a/failed.log", {"a"}), ("b/train.log", {"a", "b"})])
def test_the_same_short_crashed_log_pages_again_only_in_another_folder(world, copy, paged):
    print_steps(world.start(), "a/train.log", range(1, 21))
    log = world.write("a/train.log", OOM)
    since = idle(world, 600).runs["a"].state_since
    world.write(copy, log.read_bytes())
    assert pages(idle(world, HOUR)) == dict.fromkeys(paged, "crashed")
    assert world.runs["a"].state_since == since


@pytest.mark.parametrize(
    ("copy", "first"), [("a/last.log", 1), ("a/last.log", 16), ("backup/train.log", 1)]
)
def test_a_copy_or_excerpt_of_a_live_log_holds_nothing_back(world, copy, first):
    print_steps(world.start(), "a/train.log", range(1, 21))
    world.write(copy, log_lines(range(first, 21)))
    for step in range(21, 61):
        print_steps(world.wait(10), "a/train.log", [step])
    assert (pages(world), world.runs["a"].step) == ({}, 60)


@pytest.mark.parametrize("copy", ["a/last.log", "a/b/train.log", "a/nohup.out"])
@pytest.mark.parametrize("end", ["", OOM])
def test_a_copy_stays_apart_for_inspect_and_after_a_restart(world, copy, end):
    print_steps(world.start(), "a/train.log", range(1, 21))
    world.write(copy, (world.root / "a/train.log").read_bytes())
    print_steps(world.wait(2), "a/train.log", range(21, 26))
    world.write("a/train.log", end)
    live = idle(world, 2 * HOUR).states
    world.stop()
    reading = read_runs(world.config.paths, world.config, now=world.now)
    assert {run.run: run.state.value for run in reading.runs} == live == world.start().states
    assert len(live) == 2 and list(pages(world)) == ["a"]


def test_two_logs_of_a_launch_that_we_missed_are_one_run(world):
    print_steps(world.start(), "a/train.log", range(1, 6))
    world.stop()
    for log in ("a/train.log", "a/nohup.out"):
        world.wait(100).write(log, log_lines(range(1, 9)), "wb")
    assert list(world.start().runs) == ["a"]


def test_a_second_log_that_began_while_we_were_away_joins_once_it_grows(world):
    print_steps(world.start(), "a/train.log", range(1, 6))
    world.stop()
    world.wait(5).write("a/nohup.out", log_lines(range(1, 6)))
    world.start()
    for step in range(6, 10):
        world.write("a/train.log", log_lines([step]))
        print_steps(world, "a/nohup.out", [step])
    assert world.states == {"a": "running"}


def test_a_job_with_the_same_seed_is_no_copy_once_it_grows(world):
    print_steps(world.start(), "a/train.log", range(1, 21))
    world.write("b/train.log", log_lines(range(1, 11)))
    print_steps(world.wait(1), "b/train.log", [11])
    assert pages(idle(world, 600)) == {"a": "stalled", "b": "stalled"}


@pytest.mark.parametrize(("old", "new"), [("a", "b"), ("a/train.log", "a/failed.log")])
@pytest.mark.parametrize("after", [20, 600])
def test_a_crashed_log_that_is_moved_aside_does_not_page_again(world, old, new, after):
    print_steps(world.start(), "a/train.log", range(1, 21))
    world.write("a/train.log", OOM)
    assert pages(idle(world, after)) == {"a": "crashed"}
    (world.root / old).rename(world.root / new)
    assert pages(idle(world, 60)).keys() <= {"a"}
