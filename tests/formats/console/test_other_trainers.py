"""Boosting libraries, loops around a trainer, and trainers that stop before their plan."""

import math

import pytest

from tests.support.console import bar, read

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


@pytest.mark.parametrize(
    ("template", "tag"),
    [
        ("[{n}]\tloss: {loss}\ttop-1: 55.5", "loss"),
        ("Epoch: [{n}]\tLoss:{loss}\tval-auc:0.9", "loss"),
        ("[1]\tstep {n}\tloss: {loss}\tgrad-norm: 1.5", "loss"),
        ("Iter [{n}]\tD-loss:{loss}\tG-loss:1.5", "D-loss"),
        ("step {n} batch_1 loss: {loss} batch_2 loss: 1.5", "batch_1_loss"),
    ],
)
def test_a_loop_that_only_looks_like_another_kind(template, tag):
    assert read(rounds(template)).points[tag][-1] == (30, 0.5)


def test_rounds_of_other_measurements_are_no_training():
    assert read(rounds("[{n}]\tread-latency:{loss}")).framework is None


@pytest.mark.parametrize(
    "words",
    [
        "Current best iteration is:",
        "Loading a model trained in 2021",
        "No model was trained.",
        "Linear probe model trained. acc 0.4",
        "Early stopping starts epoch 10",
        "EarlyStopping monitor epoch 6: improved",
        "NaN values found in gradients, skipping instead of stopping",
        "Uploading step_10 (loss=0.9)",
        "Removing old checkpoint epoch_2 (loss 1.9)",
    ],
)
def test_words_that_leave_a_job_going_on(words):
    before = rounds("epoch 3 step {n} loss {loss}") + words + "\n"
    log = read(before)
    assert (log.step, log.outcome, log.launches) == (30, None, 0)
    assert read(before, "epoch 3 step 40 loss 0.25\n").last() == 0.25


@pytest.mark.parametrize(
    "fit",
    [
        rounds("[{n}]\ttraining's l2: {loss}") + "Early stopping, best iteration is:\n",
        rounds("{n}:\tlearn: {loss}\ttotal: 8ms\tremaining: 5us") + "bestIteration = 20\n",
        rounds("Epoch {n} loss {loss}") + "Early stopping triggered\n",
    ],
)
@pytest.mark.parametrize("first", [0, 1])
def test_only_the_last_folds_stop_ends_the_job(fit, first):
    folds = [f"Fold {first + n}/3\n{fit}" for n in range(3)]
    assert [read(*folds[:n]).outcome for n in (1, 2, 3)] == [None, None, "finished"]


def test_a_second_booster_that_comes_no_further_is_a_new_launch():
    fit = "Training until validation scores don't improve for 5 rounds\n[9]\ttraining's l2: {}\n"
    best = "Early stopping, best iteration is:\n[4]\ttraining's l2: 7.5\n"
    log = read(fit.format(0.9), best, fit.format(0.5))
    assert (log.last(), log.outcome) == (0.5, None)


def test_epochs_after_a_finished_booster_are_a_new_launch():
    best = "Early stopping, best iteration is:\n[20]\ttraining's l2: 0.7\n"
    log = read(rounds("[{n}]\ttraining's l2: {loss}"), best, "Epoch 1/9 loss: 2.5\n")
    assert (log.step, log.planned, log.outcome) == (1, 9, None)


QUIET_FIT = "Epoch 1/1\n{0}/{0} - 16s - loss: 0.5\n"


def test_the_heading_of_the_next_keras_fit_withdraws_the_finish():
    assert read(QUIET_FIT.format(8) * 2, "Epoch 1/1\n").outcome is None


def test_keras_fits_of_different_lengths_come_to_an_end():
    log = read(QUIET_FIT.format(8), QUIET_FIT.format(80))
    assert (log.step, log.planned, log.outcome) == (88, 88, "finished")


def test_a_loops_own_heading_gives_the_plan_of_its_keras_fits():
    log = read(*(f"Epoch {n}/9\n{QUIET_FIT.format(8)}" for n in (1, 2, 3)))
    assert (log.step, log.planned, log.outcome, log.launches) == (24, 72, None, 0)


@pytest.mark.parametrize("rate", [1.776, 1.777])
@pytest.mark.parametrize(("epoch", "last_bar"), [(10.0, ""), (9.9, bar(4650, 4650))])
def test_a_trainers_rounded_speed_gives_way_to_better_evidence(rate, epoch, last_bar):
    totals = f"{{'train_runtime': 2617.9, 'train_steps_per_second': {rate}, 'epoch': {epoch}}}\n"
    log = read("{'loss': 0.5, 'epoch': 9.68}\n", totals, last_bar + "\n")
    assert (log.step, log.planned, log.outcome, log.launches) == (4650, 4650, "finished", 0)


@pytest.mark.parametrize("template", ["E{n} tr={loss} va=7.5", "epoch {n} | trn {loss} | val 7.5"])
def test_phases_by_their_short_names(world, template):
    world.write("a/job.log", rounds(template))
    (run,) = world.start().runs.values()
    assert (run.step, run.values["loss"].value) == (30, 0.5)


def test_other_folders_called_learn_and_test_stay_two_runs(world):
    for name in ("learn", "test"):
        world.job(f"a/{name}").log({"loss": 0.5})
    assert len(world.start().runs) == 2


@pytest.mark.parametrize("words", [1, 2, 3, 4])
def test_a_traceback_that_the_terminal_wrapped(words):
    *head, rest = "Traceback (most recent call last):".split(" ", words)
    wrapped = f'{" ".join(head)} \n{rest}\n  File \n"job.py", \nline 9, in <module>\n    main()\n'
    error = "PermissionError: [Errno 13] Permission denied: 'D:/ru\nns/a'\n"
    assert read(rounds("step {n} loss {loss}"), wrapped, error).outcome == "exception"
