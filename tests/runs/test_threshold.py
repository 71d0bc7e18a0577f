"""Silences that a run's plans or earlier launches explain are no stall."""

import json
from types import SimpleNamespace

import pytest

from tests.support.mishaps import HOUR
from training_exporter.config.runs import RunSettings
from training_exporter.formats.format import Traits
from training_exporter.runs.judging.threshold import startup_allowance
from training_exporter.sources.pace import PaceSummary
from training_exporter.stack.demo.event_writer import text_record

SLOW_GAP = 2.8 * HOUR
PAUSE = 27 * 60


def launch(world, pid=None, **hparams):
    job = world.job("a", pid=pid)
    job.writer.append(text_record("args", world.now, json.dumps(hparams)))
    world.touch(job.path)
    world.wait(0)
    return job


def state_after(world, seconds):
    return world.wait(seconds).states["a"]


def test_the_logging_interval_explains_the_wait_after_a_first_step(world):
    job = launch(world.start(), logging_steps=500).train(1, gap=90)
    for _ in range(4):
        assert state_after(world, SLOW_GAP) == "running"
        job.train(1, gap=0, stride=500)
    assert state_after(world, 3.1 * SLOW_GAP) == "stalled"


@pytest.mark.parametrize("interval", [10, 100])
def test_a_slow_first_step_times_the_logging_interval(world, interval):
    launch(world.start(), logging_steps=interval).train(1, gap=SLOW_GAP / interval)
    assert state_after(world, SLOW_GAP) == "running"
    assert state_after(world, 3.3 * HOUR) == "stalled"


def test_a_file_that_begins_with_its_first_point_goes_by_that_points_step(world):
    world.start().job("a").train(1, gap=0, stride=500)
    assert state_after(world, SLOW_GAP) == "running"
    assert state_after(world, 3 * SLOW_GAP) == "stalled"


def test_a_quick_first_interval_is_believed(world):
    launch(world.start(), logging_steps=500).train(1, gap=60, stride=500)
    assert state_after(world, HOUR + 1) == "stalled"


@pytest.mark.parametrize("name", ["eval_steps", "save_steps", "trainer.val_check_interval"])
def test_the_first_planned_pause_is_waited_for_and_then_known(world, name):
    job = launch(world.start(), **{name: 20})
    for _ in range(2):
        job.train(20)
        assert state_after(world, PAUSE) == "running"
    assert state_after(world, 2 * PAUSE) == "stalled"


@pytest.mark.parametrize("plan", [{"eval_steps": 100}, {}])
def test_a_regular_pause_of_over_an_hour_pages_only_the_first_time(world, plan):
    job = launch(world.start(), **plan)
    for state in ("stalled", "running", "running"):
        job.train(100)
        assert state_after(world, 1.5 * HOUR) == state


@pytest.mark.parametrize(("steps", "allowed"), [(80, 300), (99, 3 * HOUR), (120, 300)])
def test_one_long_silence_is_expected_again_only_at_twice_its_step(world, steps, allowed):
    world.job("a").train(100).train(1, gap=1.5 * HOUR).train(steps)
    assert world.start().runs["a"].stall_threshold == pytest.approx(allowed)


def test_the_end_of_the_first_epoch_is_a_planned_pause(world):
    launch(world.start(), eval_strategy="epoch").train(20).log({"train/epoch": 0.98})
    assert state_after(world, PAUSE) == "running"
    assert state_after(world, HOUR) == "stalled"


@pytest.mark.parametrize("plan", [{"eval_steps": 50}, {"save_steps": 20, "save_strategy": "no"}])
def test_a_silence_where_no_pause_is_planned_is_a_stall(world, plan):
    launch(world.start(), **plan).train(20)
    assert state_after(world, 301) == "stalled"


def test_a_launch_that_begins_afresh_knows_the_pauses_of_the_last(world):
    job = launch(world.start(), pid=1).train(10)
    job.train(1, gap=PAUSE).train(5)
    launch(world.wait(60), pid=2).train(10)
    assert state_after(world, PAUSE) == "running"


def test_a_launch_that_begins_afresh_starts_from_the_pace_of_the_last(world):
    launch(world.start(), pid=1).train(1).train(4, gap=SLOW_GAP)
    launch(world.wait(60), pid=2).train(1)
    assert state_after(world, SLOW_GAP) == "running"


@pytest.mark.parametrize(
    ("hparams", "earlier_gap", "is_log", "allowed"),
    [
        ({}, None, False, 1800),
        ({"logging_steps": 10.0}, None, False, 1800),
        ({"logging_steps": 500.0}, None, False, 30_000),
        ({"logging_steps": 500.0}, None, True, 1800),
        ({"logging_steps": 500.0}, 60, False, 1800),
        ({}, SLOW_GAP, False, 2 * SLOW_GAP),
    ],
)
def test_the_wait_for_a_first_step(hparams, earlier_gap, is_log, allowed):
    source = SimpleNamespace(
        hparams=hparams,
        traits=Traits(free_text=is_log),
        pace=PaceSummary(usual_gap=earlier_gap),
        bar_pace=PaceSummary(),
        arrival_pace=PaceSummary(),
    )
    run = SimpleNamespace(sources=[source], step_sources=[source], settings=RunSettings())
    assert startup_allowance(run) == allowed


@pytest.mark.parametrize("points_before", [2, 3])
def test_the_first_long_gaps_of_a_log_without_times_outlast_our_restart(world, points_before):
    world.start()
    for step in range(1, points_before + 1):
        world.wait(SLOW_GAP).write("a/train.log", f"step {step} loss {1 + 1 / step:.4f}\n")
        world.wait(5)
    assert world.start().wait(SLOW_GAP).states == {"a": "running"}
    assert world.wait(4 * SLOW_GAP).states == {"a": "stalled"}
