import pytest
import yaml

from training_exporter.config.model import Config
from training_exporter.core.vocabulary import Role
from training_exporter.engine.read_once import read_runs
from training_exporter.stack.advice import advise

FALLING = (8, 7, 6, 5)


def advice_for(folder):
    reading = read_runs([str(folder)], Config())
    return list(advise(reading.runs, reading.unused_files()))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a[1]/results.csv", "epoch,psnr,my: objective\n1,20,0.9\n2,21,0.7\n3,22,0.5\n"),
        ("a/progress.csv", "step,psnr,J\n1,20,0.9\n2,21,0.7\n3,22,0.5\n"),
        ("a/train.log", "".join(f"round #{n} took 1.5 s, J = 0.{n + 1}\n" for n in range(5))),
        ("a/train.log", "".join(f"Durchlauf {9 - n}: Fehler 0.{n}\n" for n in FALLING)),
        ("a/metrics.csv", "t,loss\n10,0.9\n20,0.7\n30,0.5\n"),
        ("a/metrics.jsonl", "".join(f'{{"step": {9 - n}, "gap": 0.{n}}}\n' for n in FALLING)),
        *(
            ("a/job.log", "".join(line.format(n=9 - n, gap=n / 10) + "\n" for n in FALLING))
            for line in (
                "step {n} lr=0.001 acc 0.{n} val_gap 1.{n} gap: {gap}",
                "Iter {n} PSNR: 3{n}.0 L1: {gap}",
                "gap={gap} step={n},000",
                "第{n}步 目标值：{gap}",
                "[{n}]\ttraining's gap: {gap}\tvalid's gap: 0.9",
                "[{n}] training's l2: {gap}, valid's l2: 0.9",
                "{n}:\tlearn: {gap}\ttotal: 61ms\tremaining: 1.5s",
                "gen {n} best 1.25 gap {gap}",
            )
        ),
    ],
)
def test_the_line_that_is_shown_mends_the_reading(tmp_path, name, text):
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_text(text)
    (advice,) = advice_for(tmp_path)
    config = Config(**yaml.safe_load(advice.config))
    (run,) = read_runs([str(tmp_path)], config).runs
    assert run.values[Role.LOSS].value == 0.5


def test_mending_a_table_leaves_other_runs_their_loss(tmp_path):
    for name, column, first in (("a", "gap", 0.9), ("b", "loss", 2.9)):
        rows = "".join(f"{n};{first / n}\n" for n in (1, 2, 3))
        (tmp_path / name).mkdir()
        (tmp_path / name / "results.csv").write_text(f"step;{column}\n{rows}")
    (advice,) = advice_for(tmp_path)
    runs = read_runs([str(tmp_path)], Config(**yaml.safe_load(advice.config))).runs
    assert [run.values[Role.LOSS].tag for run in runs] == ["gap", "loss"]


def test_what_was_understood_or_is_not_training_gets_none(tmp_path):
    (tmp_path / "results.csv").write_text("epoch,loss\n1,0.5\n2,0.4\n")
    (tmp_path / "all_results.csv").write_text("model,epoch,f1\na,1,0.5\nb,2,0.4\n")
    (tmp_path / "server.log").write_text("GET /health 200 in 0.25 s\n" * 9)
    assert advice_for(tmp_path) == []


def test_a_run_that_logs_only_scores_is_not_told_to_take_one_for_its_loss(tmp_path):
    (tmp_path / "a.log").write_text("".join(f"[{n}]\ttrain's auc: 0.{n}\n" for n in (5, 6, 7)))
    (advice,) = advice_for(tmp_path)
    assert "no loss" in advice.finding and "auc" not in advice.config
