import json
import math
import random

import pytest

from tests.support.parsing import cut, meaning, only, parse, points
from training_exporter.config.reading import ReadingSettings
from training_exporter.core.observations import Ending, Plan
from training_exporter.core.vocabulary import Cause
from training_exporter.files.listing import Glance
from training_exporter.formats.catalog import CONSOLE
from training_exporter.formats.tables.rows import header_in
from training_exporter.formats.tables.table import FORMAT


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def series(text, tag="loss", format_=FORMAT):
    found = points(parse(format_, text.encode()))
    return [(step, value) for name, step, value in found if name.lower() == tag]


@pytest.mark.parametrize(
    "table",
    [
        "epoch,loss\n1,0.5\n2,0.25\n",
        "     Epoch,      LOSS\n         1,       0.5\n         2,      0.25",
        "sep=;\nepoch;loss\n1;0,5\n2;2,5E-01\n",
        'epoch,loss\n"1","0,5"\n"2","0,25"\n',
        "# epoch loss\n1.0e+00 0.5\n2.0e+00 0.25\n",
        "| epoch | loss |\n|---|---|\n| 1 | 0.5 |\n| 2 | 0.25 |\n",
        "Loss by epoch\n\nepoch\tloss\n1/2\t0.5\n2/2\t0.25\nmean\t0.4\n",
        "epoch,loss\n1,tensor(0.5)\n2,\"tensor(0.25, device='cuda:0')\"\n",
        "epoch,loss\n1,0.5\nlr,Epoch,loss\n0.1,2,0.25\n",
        "step,metric,value\n1,loss,0.5\n1,lr,0.1\n2,loss,0.25\n",
        "epoch,phase,loss\n1,train,0.5\n1,val,0.7\n2,train,0.25\n2,val,0.6\n",
        "epoch,batch,loss\n1,32,0.5\n2,32,0.25\n",
        "epoch,loss,\n1,0.5,\n2,0.25,\n",
        "epoch,loss\n1\t0.5\n2\t0.25\n",
        "epoch,loss\n1,0.5,\n2,0.25,,\n",
        "epoch,loss,\n1,0.5\n2,0.25\n",
        '{"step": 1, "loss": 0.5},\n{"step": 2, "loss": 0.25},\n',
        "model,epoch,loss\na,1,0.5\nb,1,7\na,2,0.25\nb,2,6\n",
        "loss,accuracy\n0.5,0.1\n0.25,0.2\n",
        jsonl({"seed": 1}, {"Step": 1, "loss": 0.5}, {"Step": 2, "loss": "0.25"}),
        jsonl({"iter": 1, "metrics": {"loss": 0.5}}, {"iter": 2, "metrics": {"loss": 0.25}}),
        jsonl({"epoch": 0.1, "loss": 0.5}, {"epoch": 0.2, "loss": 0.25}),
    ],
)
def test_every_spelling_gives_the_same_losses(table):
    assert series(table) == [(1, 0.5), (2, 0.25)]
    assert FORMAT.screens("history.csv", table.encode(), True) is Glance.WANTED
    pieces = cut(table.encode("utf-16"), random.Random(0), 5)
    assert meaning(parse(FORMAT, *pieces)) == meaning(parse(FORMAT, table.encode()))


def test_a_counter_that_starts_again_in_each_epoch_is_added_up():
    def row(epoch, mode, step):
        return {"mode": mode, "epoch": epoch, "iter": step, "loss": 1 / epoch}

    rows = [(1, "train", 50), (1, "train", 100), (1, "val", 7), (2, "train", 50)]
    table = jsonl(*(row(*one) for one in rows))
    assert series(table) == [(50, 1), (100, 1), (150, 0.5)]
    assert series(table, "val/loss") == [(100, 1)]


def test_jobs_that_follow_one_another_are_all_read_and_of_those_that_take_turns_one():
    folds = "fold,epoch,loss\n1,1,4\n1,2,3\n2,1,2\n2,2,1\n"
    assert series(folds) == [(1, 4), (2, 3), (1, 2), (2, 1)]
    turns = "run,step,loss\na,50,4\nb,10,9\na,60,3\nb,20,8\na,70,2\nb,30,7\n"
    assert series(turns)[-2:] == [(60, 3), (70, 2)]
    assert series(turns + "".join(f"b,{step},1\n" for step in range(31, 50)))[-1] == (49, 1)


def test_grouped_steps_a_plan_and_a_loss_that_is_not_a_number():
    said = parse(FORMAT, b'step,loss\n"1,000/9000",0.5\n"2,000/9000",NaN\n')
    assert only(Plan, said) == [Plan(9000)]
    assert [(step, math.isnan(value)) for _, step, value in points(said)] == [
        (1000, False),
        (2000, True),
    ]


def test_beside_decimal_commas_a_point_groups_thousands():
    assert series("step;loss\n1.000;0,5\n2.000;\uff10,25\n") == [(1000, 0.5), (2000, 0.25)]


@pytest.mark.parametrize("written", ["5", "5.2", "5.2e-0"])
def test_half_a_number_is_held_back(written):
    parser = FORMAT.parser("", ReadingSettings())
    said = parser.feed(f"step,lr\n1,5.1e-05\n2,{written}".encode()) + parser.settle()
    said += parser.feed("5.2e-05\n".removeprefix(written).encode())
    assert points(said) == [("lr", 1, 5.1e-05), ("lr", 2, 5.2e-05)]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("train.csv", "step,type,amount\n1,PAYMENT,9.5\n2,TRANSFER,3.5\n"),
        ("train.csv", "id,age,loss\n1,30,2213.1\n2,40,1283.6\n"),
        ("sleep.csv", "epoch,stage,delta\n1,2,0.5\n2,2,0.7\n"),
        ("train.jsonl", jsonl(*({"step": n, "text": "a", "loss": 1} for n in range(3)))),
        ("predictions.csv", "epoch,label,pred,loss\n1,0,1,0.5\n1,1,1,0.1\n"),
        ("results.csv", "model,epoch,loss\nsmall,10,0.5\nlarge,20,0.25\n"),
        ("results.csv", "lr,epoch,loss\n0.1,30,0.5\n0.01,30,0.25\n"),
        ("results.csv", "lr,best_epoch,val_loss\n0.1,3,0.5\n0.01,9,0.25\n"),
        ("metrics.json", jsonl({"epoch": 30, "loss": 0.5})),
        ("metrics.json", json.dumps({"epoch": 1, "loss": 0.5}, indent=1)),
        ("trajectory.csv", "step,energy,reward\n1,3.5,0.1\n2,3.1,0.2\n"),
        ("claims.csv", "step,age,loss\n1,30,2213.1\n1,40,1283.6\n1,35,900.5\n"),
    ],
)
def test_data_sets_predictions_and_summaries_are_not_wanted(name, table):
    assert FORMAT.screens(name, table.encode(), True) is not Glance.WANTED


@pytest.mark.parametrize(
    "table",
    [
        "epoch,accuracy,loss\n0,0.1,0.5\n1,0.2,0.25\n",
        jsonl({"loss": 0.5, "test_loss": 0.9, "epoch": 0}, {"loss": 0.25, "epoch": 1}),
    ],
)
def test_a_log_that_is_a_table_can_still_end_in_a_traceback(table):
    log = table + 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n'
    log += "torch.OutOfMemoryError: CUDA out of memory.\n"
    assert series(log, format_=CONSOLE) == [(0, 0.5), (1, 0.25)]
    assert only(Ending, parse(CONSOLE, log.encode()))[-1].cause is Cause.OUT_OF_MEMORY


def test_a_log_of_pairs_is_no_table():
    log = "Epoch, 1, loss, 0.5\nstep 1, loss 0.5\nstep 2, loss 0.25\n"
    assert series(log, format_=CONSOLE)[-1] == (2, 0.25)


def test_a_log_that_is_a_table_of_losses_alone():
    assert series("loss\tadv_loss\n0.5\t7\n0.25\t6\n", format_=CONSOLE) == [(1, 0.5), (2, 0.25)]
    assert series("Using MSE loss, lr\nstep 4 loss 0.5\n", format_=CONSOLE) == [(4, 0.5)]


def test_a_name_of_two_words_is_one_column_where_spaces_part_them():
    header = header_in("Epoch #   Train Loss   Loss (val)   lr")
    assert header.names == ("Epoch #", "Train Loss", "Loss (val)", "lr")


def test_a_row_of_totals_is_no_step():
    table = "date,step,loss\nMay 1,1,0.5\nMay 2,2,0.25\nTotal,3,0.75\n"
    assert series(table) == [(1, 0.5), (2, 0.25)]


def test_a_chart_exported_from_a_tracker_is_no_run(world):
    rows = "".join(f"{n},{1 / n},{1 / n},{1 / n}\n" for n in (1, 2, 3))
    world.write("a/chart.csv", f"Step,x - loss,x - loss__MIN,x - loss__MAX\n{rows}")
    assert not world.start().runs


def test_a_table_named_for_an_evaluations_loss_holds_no_training_loss(world):
    world.write("a/train_loss.csv", "epoch,loss\n1,0.9\n2,0.5\n")
    world.write("a/val_loss.csv", "epoch,loss\n1,1.9\n2,1.5\n")
    (run,) = world.start().runs.values()
    assert (run.values["loss"].value, run.values["eval_loss"].value) == (0.5, 1.5)


def test_a_list_of_one_is_its_value():
    table = jsonl({"step": [1], "loss": ["0.5"]}, {"step": [2], "loss": [0.25], "top": [1, 2]})
    assert series(table) == [(1, 0.5), (2, 0.25)]


def test_a_label_may_be_a_word_for_a_sum():
    assert series("pooling,step,loss\nmean,1,0.5\nmean,2,0.25\n") == [(1, 0.5), (2, 0.25)]


@pytest.mark.parametrize(
    ("name", "second"), [("train_val_loss.csv", "lr"), ("test_loss.csv", "val_loss")]
)
def test_a_table_of_both_phases_keeps_its_training_loss(world, name, second):
    world.write(f"a/{name}", f"epoch,loss,{second}\n1,0.9,0.2\n2,0.5,0.1\n")
    (run,) = world.start().runs.values()
    assert run.values["loss"].value == 0.5


def test_a_counter_whose_words_are_run_together():
    assert series("NumIters,loss\n20,0.5\n40,0.25\n") == [(20, 0.5), (40, 0.25)]


def test_a_comma_after_the_last_pair():
    assert series('{"step": 1, "loss": 0.5}\n{"step": 2, "loss": 0.25, }\n') == [
        (1, 0.5),
        (2, 0.25),
    ]


@pytest.mark.parametrize(
    ("name", "header", "runs"),
    [
        ("ping.csv", "step,packet_loss,rtt", 0),
        ("trades.csv", "step,Stop Loss,price", 0),
        ("ledger.csv", "step,profit,loss", 0),
        ("样本.csv", "轮次,标签,损失", 0),
        ("voice.csv", "step,stop_loss,mel_loss", 1),
        ("metrics_of_stop_token.csv", "step,stop_loss,lr", 1),
    ],
)
def test_other_losses_than_a_models_make_no_run(world, name, header, runs):
    world.write(f"a/{name}", header + "\n1,0.5,0.75\n2,0.25,0.5\n3,0.125,0.25\n")
    assert len(world.start().runs) == runs
