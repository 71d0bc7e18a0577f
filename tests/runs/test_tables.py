"""Tables under a watched folder: which are runs, and which belong to another."""

import json
from pathlib import Path

import pytest

from tests.support.world import OOM, healthy_loss, log_lines
from training_exporter.config.model import Config
from training_exporter.core.vocabulary import Role
from training_exporter.engine.read_once import read_runs
from training_exporter.files import screen

MISREAD = Path(__file__).parents[1] / "fixtures" / "misread"


def table(steps, loss=healthy_loss, counter="step"):
    return f"{counter},loss\n" + "".join(f"{step},{loss(step)}\n" for step in steps)


def steps(world):
    return {name: run.step for name, run in world.runs.items()}


@pytest.mark.parametrize("case", ["json-lines-not-found", "ultralytics-results-csv"])
def test_frameworks_tables(case):
    expected = json.loads((MISREAD / case / "expected.json").read_text())
    reading = read_runs([str(MISREAD / case)], Config())
    (run,) = reading.runs
    assert (run.step, run.values[Role.LOSS].value) == (expected["step"], expected["loss"])
    assert not reading.problems


def test_an_empty_file_is_decided_when_it_grows(world):
    world.write("a/results.csv", "")
    world.write("a/rows.csv", "")
    assert world.start().runs == {}
    world.wait(3600).write("a/results.csv", table([1], counter="epoch"))
    world.write("a/rows.csv", "city,people\n" + "Oslo,700000\n" * 50)
    assert world.wait(5).states == {"a": "running"}
    assert not world.runs["a"].historical
    assert (len(world.runs["a"].files), world.problems) == (1, [])


def test_data_sets_cost_only_their_heads_and_shards_nothing(world, monkeypatch):
    heads, read_head = [], screen.read_head
    monkeypatch.setattr(
        screen, "read_head", lambda path, size: heads.append(size) or read_head(path, size)
    )
    for number in range(1100):
        world.write(f"data/part-{number:05}.jsonl", '{"text": "a"}\n')
    world.write("data/all.jsonl", '{"text": "a"}\n' * 100_000)
    world.write("data/history.csv", table(range(9)))
    assert (steps(world.start()), world.problems) == ({"data": 8}, [])
    assert heads == [8192, 8192]


@pytest.mark.parametrize("name", ["wide.csv", "wide.jsonl"])
def test_1200_columns(world, name):
    columns = [f"activations/encoder/layers/attention/projection/mean/{n}" for n in range(1200)]
    rows = [dict.fromkeys(columns, 0.123456) | {"loss": 1 / n, "step": n} for n in range(1, 5)]
    lines = [",".join(map(str, row)) for row in (rows[0], *map(dict.values, rows))]
    world.write(name, "\n".join(lines if name.endswith("csv") else map(json.dumps, rows)) + "\n")
    assert world.start().runs["wide"].values[Role.LOSS].value == 0.25


@pytest.mark.parametrize(
    ("log", "name"), [("a/train.log", "a"), ("a/exp1.log", "a/exp1"), ("slurm-7.out", "slurm-7")]
)
@pytest.mark.parametrize("counter", ["step", "epoch"])
def test_a_table_beside_a_log_leaves_the_name_as_it_was(world, log, name, counter):
    world.write(log, log_lines(range(1, 60)))
    world.write("a/results.csv", table(range(1, 60 if counter == "step" else 4), counter=counter))
    assert steps(world.start()) == {name: 59}


def test_an_incident_in_events_and_table_counts_once(world):
    def loss(step):
        return float("nan") if step == 30 else healthy_loss(step)

    world.job("a/tensorboard").train(40, loss=loss)
    before = set(world.start().runs)
    world.write("a/history.csv", table(range(1, 41), loss))
    (run,) = world.wait(5).runs.values()
    assert ({run.run}, len(run.files), sum(run.incident_totals.values())) == (before, 2, 1)


def test_tables_of_two_jobs_are_two_runs_and_those_of_one_are_one(world):
    world.write("sweep/small.csv", table(range(20)))
    world.write("sweep/large.csv", table(range(30), lambda step: healthy_loss(step) * 0.9))
    world.write("one/train.csv", table(range(40)))
    world.write("one/epochs.csv", "epoch,train_loss\n1,2.9\n2,2.7\n")
    world.write("one/val.csv", "step,val_loss\n10,2.9\n20,2.8\n")
    assert steps(world.start()) == {"sweep/small": 19, "sweep/large": 29, "one": 39}


def test_trials_with_one_seed_stay_apart(world):
    for trial in "ab":
        world.write(f"{trial}/results.csv", table(range(9)))
    assert steps(world.start()) == {"a": 8, "b": 8}


def test_a_log_of_errors_ends_the_tables_run(world):
    world.start().write("a/results.csv", table(range(9)))
    world.wait(5).write("a/nohup.out", OOM)
    assert world.wait(5).wait(60).states == {"a": "crashed"}


@pytest.mark.parametrize(
    ("epochs", "state"),
    [(range(1, 6), "finished"), (range(5), "finished"), (range(1, 5), "stalled")],
)
@pytest.mark.parametrize(
    ("name", "settings"),
    [("args.yaml", "epochs: 5\n"), ("args.json", '{"lr":1e-05,"num_epochs":5}')],
)
def test_silence_after_the_last_planned_epoch_is_no_stall(world, epochs, state, name, settings):
    world.start().write(f"a/{name}", settings)
    world.write("a/results.csv", "epoch,train/box_loss\n")
    for epoch in epochs:
        world.wait(60).write("a/results.csv", f"{epoch},{healthy_loss(epoch)}\n")
    assert world.wait(5).wait(7200).states == {"a": state}


@pytest.mark.parametrize(("header", "runs"), [("epoch,loss,val_loss", 2), ("epoch,loss,lr", 1)])
def test_a_table_of_evaluations_joins_only_a_job_that_has_no_others(world, header, runs):
    world.write("a/first.csv", f"{header}\n1,2.5,2.6\n2,2.4,2.5\n3,2.3,2.4\n")
    world.write("a/second.csv", "epoch,val_loss\n1,4.4\n2,2.0\n3,1.6\n")
    assert len(world.start().runs) == runs


def test_a_rule_that_parts_two_tables_which_it_had_joined_comes_to_rest(world):
    rows = "1,0.9\n2,0.7\n3,0.5\n"
    named = world.write("a/results.csv", f"step,gap\n{rows}")
    world.write("b/results.csv", f"step,loss\n{rows}")
    world.start(
        paths=[str(world.root), f"a={named}"], runs=[{"match": "a", "roles": {"loss": "gap"}}]
    )
    assert {run.values[Role.LOSS].value for run in world.runs.values()} == {0.5}
