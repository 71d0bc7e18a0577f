"""What happens to files while we follow them. A healthy run beside each mishap stays fresh."""

import errno
import os
import shutil

import pytest

from tests.support.mishaps import HOUR
from tests.support.world import healthy_loss, log_lines
from training_exporter.engine.exporter import Exporter
from training_exporter.files import tail
from training_exporter.sources.state import SourceState
from training_exporter.stack.demo.event_writer import scalar_record


@pytest.fixture
def healthy(world):
    job = world.start().job("healthy").train(3)
    yield job
    assert job.train(1) and world.runs["healthy"].step == job.step
    assert world.states["healthy"] == "running"
    assert world.samples("training_exporter_healthy")[0].value == 1


def points(world, run="a", tag="train/loss"):
    return world.wait(1).runs[run].scalars[tag].points


def test_a_half_written_record_is_held_until_it_completes(world, healthy):
    job = world.job("a").train(5)
    record = scalar_record("train/loss", 6, world.now, 1.5)
    job.writer.append(record[:20])
    assert points(world) == 5 and not world.wait(10).problems
    job.writer.append(record[20:])
    assert points(world) == 6


@pytest.mark.parametrize("damage", [b"\x00" * 4096, b"\xff" * 13])
def test_damage_is_skipped_and_counted_once(world, healthy, damage):
    job = world.job("a").train(5)
    job.writer.append(damage)
    job.train(5).train(1, tag="lr")
    world.job("a/rank_1").train(1)  # Renames the tags, so the file is read again.
    assert points(world) == 10
    assert [
        (one.labels["reason"], one.value)
        for one in world.samples("training_exporter_problems_total")
    ] == [("damaged_record", 1)]


def test_a_flipped_bit_costs_one_point(world, healthy):
    job = world.job("a").train(50)
    data = bytearray(job.path.read_bytes())
    data[-100] ^= 4
    job.path.write_bytes(data)
    assert points(world) == 49


def test_truncation_starts_the_file_again(world, healthy):
    job = world.job("a").train(50)
    job.path.write_bytes(b"")
    job.step = 0
    job.train(3)
    assert (points(world), world.runs["a"].step) == (3, 3)


def test_a_longer_file_with_other_content_is_noticed(world, healthy):
    job = world.job("a").train(5)
    job.path.write_bytes(b"".join(scalar_record("loss", n, world.now, 1.0) for n in range(40)))
    assert set(world.wait(1).runs["a"].scalars) == {"loss"}


def test_replacement_by_rsync_reads_only_what_is_new(world, healthy):
    job = world.job("a").train(200)
    before = world.samples("training_exporter_read_bytes_total")[0].value
    record = scalar_record("train/loss", 201, world.now, 1.0)
    copy = world.write(f"a/.{job.path.name}.Ab3dEf", job.path.read_bytes() + record)
    assert points(world) == 200
    copy.replace(job.path)
    assert points(world) == 201
    assert world.samples("training_exporter_read_bytes_total")[0].value == before + len(record)


def test_deleted_files_and_folders_are_forgotten(world, healthy):
    first = world.job("a").train(5)
    world.wait(5).job("a").train(3)
    first.path.unlink()
    assert points(world) == 3
    shutil.rmtree(world.root / "a")
    assert "a" not in world.wait(1).runs


def test_a_renamed_folder_is_followed_under_its_new_name(world, healthy):
    world.job("a").train(5)
    (world.root / "a").rename(world.root / "b")
    assert set(world.wait(1).runs) == {"healthy", "b"}


def test_a_root_may_come_later_and_be_made_again(world):
    world.root.rmdir()
    assert [problem.reason for problem in world.start().problems] == ["missing_path"]
    assert world.exporter.snapshot().ready
    for steps in (3, 5):
        world.job("a").train(steps)
        assert (world.runs["a"].step, world.problems) == (steps, [])
        shutil.rmtree(world.root)
        assert not world.wait(1).runs


def test_a_rotated_log_loses_no_line(world, healthy):
    log = world.write("a/train.log", log_lines(range(1, 11)))
    world.wait(1).write("a/train.log", log_lines(range(11, 16)))
    log.rename(log.with_name("train.log.1"))
    world.write("a/train.log", log_lines(range(16, 21)))
    assert points(world, tag="loss") == 20


def test_a_log_that_is_overwritten_is_a_new_launch(world, healthy):
    world.write("a/train.log", log_lines(range(1, 50)))
    world.wait(1).write("a/train.log", log_lines(range(1, 4)), mode="wb")
    assert (points(world, tag="loss"), world.runs["a"].step) == (3, 3)


def test_a_table_that_is_rewritten_does_not_renew_its_old_incidents(world, healthy):
    def table(steps, extra):
        rows = (
            f"{n},{40 if 80 <= n < 84 else healthy_loss(n)}{extra and ','}\r\n"
            for n in range(steps)
        )
        return f"step,train_loss{extra}\r\n" + "".join(rows)

    world.write("a/metrics.csv", table(100, ""))
    assert world.wait(1).runs["a"].incidents[0].time
    world.wait(3600).write("a/metrics.csv", table(120, ",val_loss"), mode="wb")
    assert [incident.time for incident in world.wait(1).runs["a"].incidents] == [None]


def test_links_are_followed_once_and_loops_are_harmless(world, healthy, tmp_path):
    world.job("a").train(2)
    world.job("../outside").train(2)
    for name, target in [
        ("latest", "a"),
        ("a/up", ".."),
        ("self", "self"),
        ("a/top", "/"),
        ("x.log", "gone"),
        ("far", "../outside"),
        ("far/loop", "."),
        ("far2", "../outside"),
    ]:
        (world.root / name).symlink_to(target)
    assert len(world.wait(1).runs) == 3 and "a" in world.runs


def test_a_named_pipe_is_never_opened(world, healthy):
    os.mkfifo(world.root / "nohup.out")
    job = world.job("a").train(2)
    job.path.unlink()
    os.mkfifo(job.path)
    assert set(world.wait(1).runs) == {"a", "healthy"}
    assert (world.runs["a"].step, world.runs["a"].files) == (2, [])


def test_folders_below_the_depth_limit_are_reported(world):
    world.job("1/2/3").train(2)
    world.start(reading={"max_depth": 2})
    assert (world.runs, [problem.reason for problem in world.problems]) == ({}, ["too_deep"])


@pytest.mark.parametrize(
    ("code", "advice"), [(errno.EACCES, "as a user who may"), (errno.EMFILE, "ulimit")]
)
def test_a_file_that_becomes_unreadable_is_neither_served_as_fresh_nor_stalled(
    world, healthy, monkeypatch, code, advice
):
    job, real_open = world.job("a").train(10), os.open

    def refuse(path, *arguments, **keywords):
        if path == str(job.path):
            raise OSError(code, os.strerror(code))
        return real_open(path, *arguments, **keywords)

    with monkeypatch.context() as patch:  # Root may read anything, so the refusal is simulated.
        patch.setattr(tail.os, "open", refuse)
        job.train(4, gap=20)
        assert "a" not in world.runs and advice in world.problems[0].message
        assert world.samples("training_exporter_root_up")[0].value == 0
    assert (points(world), world.states["a"], world.problems) == (14, "running", [])


def test_an_exception_in_reading_costs_only_that_file(world, healthy, monkeypatch):
    def fail(*_):
        raise ZeroDivisionError

    monkeypatch.setattr(SourceState, "_add_progress", fail)
    world.write("a/nohup.out", " 10%|#  | 10/100 [00:01<00:09, 9.9it/s, loss=1.2]\n")
    assert [problem.reason for problem in world.wait(1).wait(3).problems] == ["parser_error"]


def test_watched_files_are_never_changed(world, healthy):
    def state():
        return {
            path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns)
            for path in world.root.rglob("*")
        }

    before = state()
    world.start().wait(1)
    assert state() == before


def test_a_live_run_is_served_before_a_huge_old_file_is_read(world):
    records = b"".join(scalar_record("loss", n, 1e9 + n, 1.0) for n in range(1000))
    world.job("live").train(3)
    world.write("old/events.out.tfevents.1.host", records * 400)
    exporter, seen = Exporter(world.start().config, clock=lambda: world.now), []
    while exporter.loop.make_pass((), budget=1e-3):
        seen.append({run.run for run in exporter.snapshot().runs})
    seen.append({run.run for run in exporter.snapshot().runs})
    assert {"live"} in seen and seen[-1] == {"live", "old"}


def starved_pass(world):
    """As on a machine so busy that a pass's time is up before it has done anything."""
    world.exporter.loop.make_pass((), budget=-1)


def test_a_run_does_not_stall_while_its_file_waits_for_a_look(world):
    for number in range(30):
        world.write(f"old/{number}/train.log", log_lines([1]))
    world.start().wait(5).write("a/train.log", log_lines(range(1, 9)))
    assert world.wait(1).states["a"] == "running"
    world.now += 2 * HOUR
    world.write("a/train.log", log_lines(range(9, 20)))
    seen = set()
    for _ in range(3):
        starved_pass(world)
        seen.add(world.states["a"])
    assert (seen, world.runs["a"].step) == ({"running"}, 19)


def test_every_file_gets_its_look_however_busy_the_machine(world):
    world.start().wait(5).write("a/train.log", log_lines(range(1, 9)))
    world.wait(1).write("a/train.log", log_lines(range(9, 20)))
    world.now += 30
    starved_pass(world)
    assert world.runs["a"].step == 19
