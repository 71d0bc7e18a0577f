"""Boosting libraries, loops around a trainer, and trainers that stop before their plan."""

import math

import pytest

from tests.support.console import read

ROUNDS = ((10, 0.9), (20, 0.7), (30, 0.5))


def rounds(template):
    return "".join(template.format(n=count, loss=loss) + "\n" for count, loss in ROUNDS)


@pytest.mark.parametrize(
    "template",
    [
        "it.{n}/90 loss={loss}",
        "Epoch_{n} loss: {loss}",
        "Ep {n} | L_total {loss}",
        "Ep {n} | nll {loss}",
        "[{n}]\tfit's auc: 0.{n}\ttraining's auc: 0.{n}\ttraining's l1: {loss}\tvalid's l1: 7.5",
        "[{n}]\tvalid_0's rmse: 7.5\ttrain's rmse: {loss}",
        "[{n}]\tvalidation_0-logloss:{loss}\tvalidation_1-logloss:7.5",
    ],
)
def test_a_step_and_its_loss(world, template):
    world.write("a/job.log", rounds(template))
    (run,) = world.start().runs.values()
    assert (run.step, run.values["loss"].value) == (30, 0.5)


def test_a_files_name_is_no_counter():
    assert read(rounds("wrote step_{n}.png")).step is None


@pytest.mark.parametrize("name", ["valid_0's l2: ", "validation_0-mae:"])
def test_a_lone_set_of_a_booster_is_held_out(name):
    log = read(rounds(f"[{{n}}]\t{name}{{loss}}"))
    assert (log.step, log.last("eval_loss"), log.points["loss"]) == (30, 0.5, [])


def test_the_best_round_is_no_new_launch():
    line = "[{n}]\ttraining's l2: {loss}"
    log = read(rounds(line), "Early stopping, best iteration is:\n", line.format(n=20, loss=0.7))
    assert (log.step, log.last(), log.outcome, log.launches) == (30, 0.5, "finished", 0)


@pytest.mark.parametrize(
    ("end", "outcome"),
    [
        ("", None),
        ("bestIteration = 20\n", "finished"),
        ("31:\tlearn: 0.4\ttotal: 9ms\tremaining: 0us\n", "finished"),
    ],
)
def test_catboosts_rounds_name_no_loss(end, outcome):
    log = read(rounds("{n}:\tlearn: {loss}\ttotal: 8ms\tremaining: 5us") + end)
    assert (log.steps("learn")[:3], log.points["loss"], log.outcome) == ([10, 20, 30], [], outcome)


def test_catboosts_folder_is_one_run(world):
    for part, loss in (("learn", 0.5), ("test", 0.75)):
        world.job(f"a/catboost_info/{part}").log({"Logloss": loss})
        world.write(f"a/catboost_info/{part}_error.tsv", "iter\tLogloss\n0\t0.9\n1\t0.8\n")
    (run,) = world.start().runs.values()
    assert (run.values["loss"].value, run.values["eval_loss"].value) == (0.5, 0.75)


def test_keras_fits_of_one_epoch_under_their_heading_count_on():
    fit = "Epoch 1/1\n2/8 [=>...] - ETA: 9s - loss: 7.5\r8/8 [=====] - 16s 2s/step - loss: {loss}"
    log = read(rounds(fit))
    assert (log.step, log.last(), log.outcome, log.launches) == (24, 0.5, "finished", 0)
    assert read(rounds(fit) + fit.partition("\r")[0] + "\n").outcome is None


@pytest.mark.parametrize(
    ("schedule", "dicts", "step"),
    [
        (lambda share: 1 - share, 8, 400),
        (lambda share: min(share * 5, (1 - share) * 1.25), 12, 600),
        (lambda share: 1 - share, 20, 1000),
        (lambda share: 1, 20, 1000),
        (lambda share: 1.5 + math.cos(share * math.pi), 20, 1000),
    ],
)
def test_the_learning_rate_tells_of_a_trainers_early_stop_without_a_bar(schedule, dicts, step):
    text = "".join(
        f"{{'loss': {3 / n}, 'learning_rate': {5e-5 * schedule(n / 20):.3e}, 'epoch': {n / 2}}}\n"
        for n in range(1, dicts + 1)
    )
    end = f"{{'train_runtime': 100.0, 'train_steps_per_second': 10.0, 'epoch': {dicts / 2}}}\n"
    log = read(text + end)
    assert (log.step, log.planned, log.outcome) == (step, 1000, "finished")


def test_workers_that_each_head_their_own_epochs():
    own = [
        f"Epoch {1 + n // 3}/3" if n % 3 == 0 else f"batch {n % 3}/2 loss 1.{n}" for n in range(9)
    ]
    left = {pid: iter(own) for pid in "12"}
    log = read("".join(f"(Worker pid={pid}) {next(left[pid])}\n" for pid in "111121212222112122"))
    assert (log.steps(), log.launches) == ([1, 2, 3, 4, 5, 6], 0)


@pytest.mark.parametrize(
    ("words", "outcome"),
    [
        ("INFO 2026-01-31 10:00:00 loop.py:88 End of training", "finished"),
        ("Early stopping nach 7 Epochen", "finished"),
        ("Early stopping alla epoca 7", "finished"),
        ("Early stopping patience 7 epochs", None),
        ("The new model is trained and saved in out/", "finished"),
        ("The model is trained with dropout", None),
        ("Task completed.", "finished"),
    ],
)
def test_more_words_of_a_finish(words, outcome):
    assert read(rounds("step {n} loss {loss}") + words + "\n").outcome == outcome


def test_an_epochs_mean_leaves_the_batches_above_their_losses_counting():
    epoch = rounds("Epoch: E\tBatch: {n}\nRunning Loss: {loss}") + "Epoch E Train Loss: 0.7\n"
    log = read(epoch.replace(": E", ": 1").replace(" E ", " 1 "), epoch.replace(" E", " 2"))
    assert (log.step, log.last(), log.launches) == (60, 0.5, 0)


def test_a_count_beside_an_evaluation_that_starts_again_is_another_job():
    log = read(rounds("[{n}/30] train loss: {loss} val loss: 7.5") * 2)
    assert (log.step, log.launches) == (30, 1)


def test_a_late_loss_counts_though_its_steps_first_line_had_no_time():
    dated = "".join(f"2026-01-31 10:0{n}:00 iter 1 loss 0.{n}\n" for n in (1, 3, 5))
    assert read("iter 1 loss 0.9\n" + dated).last() == 0.5


def test_the_pixel_loss_comes_before_other_terms(world):
    world.write("a/job.log", rounds("iter: {n} l_g_fea: 2{loss} l_g_pix: {loss}"))
    (run,) = world.start().runs.values()
    assert run.values["loss"].tag == "l_g_pix"
