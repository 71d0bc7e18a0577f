"""Callbacks, labels and inner loops that speak like training's own lines and are something else."""

import math

import pytest

from tests.support.console import bar, read
from training_exporter.config.model import Config
from training_exporter.core.vocabulary import Role
from training_exporter.engine.read_once import read_runs

LOSSES = {1: 4.5, 2: 2.5, 3: 1.5}


def epochs(template):
    return "".join(template.format(n=n, loss=loss) + "\n" for n, loss in LOSSES.items())


def whole_bar(total, label="", postfix=""):
    draws = (bar(count, total, label, postfix if count else "") for count in (0, 1, total))
    return "".join(draws) + "\n"


def run_of(world, text, name="a/job.log"):
    world.write(name, text)
    [run] = world.start().runs.values()
    return run


@pytest.mark.parametrize(
    "remark",
    [
        "Epoch 0000{n}: saving model to weights.h5",
        "Epoch {n}: val_loss did not improve from 0.25",
        "Epoch {n}: ReduceLROnPlateau reducing learning rate to 0.0005.",
    ],
)
def test_a_callbacks_remark_on_the_last_epoch_is_no_launch(remark):
    log = read(epochs("Epoch {n}/3\n8/8 [=====] - 2s 9ms/step - loss: {loss}\n" + remark))
    assert (log.step, log.launches, log.outcome) == (24, 0, "finished")


def test_remarks_may_count_epochs_from_zero():
    text = "Epoch {}/9\nEpoch 0000{}: val_loss did not improve\n7s - loss: {}\n"
    log = read("".join(text.format(n, n - 1, loss) for n, loss in LOSSES.items()))
    assert (log.steps(), log.launches) == ([1, 2, 3], 0)


def test_the_same_heading_after_a_crash_is_a_launch():
    assert read("max_epochs=9\nEpoch 1\nloss: 2.5\nKilled\nEpoch 1\n").launches == 1


@pytest.mark.parametrize(
    "template",
    [
        "Epoch {n} acc/loss: 0.{n}5/{loss}",
        "Epoch {n} (top, loss) = (0.{n}5, {loss})",
        "Epoch {n} [loss, acc] = [{loss}, 0.{n}5]",
        "Epoch {n} test/train loss 9.{n}/{loss}",
        "Epoch {n} | D/G loss: 9.{n}/{loss}",
        "Epoch {n} train/loss: {loss}/9.{n}",
        "Epoch {n} weighted sum loss: {loss}",
        "Epoch {n} mean generator loss {loss} mean critic loss 9.{n}",
        "Epoch {n} moe_loss 9.{n} language_loss {loss}",
        "Epoch 1\nbatch_idx {n}\nloss {loss}",
        "Epoch {n} style loss {loss}, TV loss 9.{n}",
        "Epoch {n} loss: <tf.Tensor: shape=(), dtype=float32, numpy={loss}>",
        "Epoch {n} loss: Tensor(shape=[], dtype=Float32, value= {loss})",
        "Epoch {n}\nloss_gen: {loss}, loss_disc: 9.{n}",
        "Epoch {n}\nValidation:\n  loss: 9.{n}\nTraining:\n  loss: {loss}",
        "Loss: {loss}\nTest results\nAccuracy: 50%, Avg loss: 9.{n}",
        "Época {n}: pérdida de entrenamiento: {loss}, pérdida de validación: 9.{n}",
        "Epoche {n}: Trainingsverlust = {loss}",
        "第{n}个epoch的训练误差为{loss}",
        "イテレーション {n} | Loss: {loss}",
        "step={n} target/train_xent={loss}",
        "{n} tensor({loss}, device='cuda:0', grad_fn=<MeanBackward0>)",
        "DEEPMD INFO    batch  {n}: trn: rmse = {loss}e+00, rmse_e = 9.{n}e-01, lr = 1.0e-03\n"
        "DEEPMD INFO    batch  {n}: val: rmse = 9.{n}e+00, rmse_e = 9.{n}e-01",
        "10:00:00,500\tvoice\tINFO\t[9.{n}, {loss}, 7.25, 30.5, 1.25, 1.75, {n}, 0.0002]",
        "[INFO] [9.{n}, {loss}, 7.25, 30.5, 1.25, 1.75, {n}, 1.25e-05]",
        "INFO:voice:Losses: [9.{n}, {loss}, 7.25, 30.5, 1.25], step: {n}, lr: 9.5e-05",
        "-----\n| step | {n} |\n| loss | {loss} |\n-----",
    ],
)
def test_step_and_loss(world, template):
    run = run_of(world, epochs(template))
    assert (run.step, run.values[Role.LOSS].value) == (3, 1.5)


def test_a_named_file_of_boxes_is_no_table(world):
    world.write("boxes.log", epochs("-----\n| step | {n}0 |\n| loss | {loss} |\n-----"))
    [run] = read_runs([str(world.root / "boxes.log")], Config()).runs
    assert (run.step, run.values[Role.LOSS].value) == (30, 1.5)


def test_a_header_behind_a_comment_sign():
    log = read("ready\n#  step  rmse_val  rmse_trn\n" + epochs("  {n}00  9.{n}e+00  {loss}e+00"))
    assert (log.step, log.last("rmse_trn")) == (300, 1.5)


def test_wenet_names_the_epoch_where_others_name_the_batch():
    line = "10:00:00,500 DEBUG {} Batch {}/{} loss {} loss_ctc 7.25 lr 0.001 rank 0\n"
    rows = [("TRAIN", 0, 100, 4.5), ("TRAIN", 0, 200, 2.5), ("CV", 0, 100, 9.5)]
    log = read("".join(line.format(*row) for row in [*rows, ("TRAIN", 1, 100, 1.5)]))
    assert (log.points["loss"], log.planned) == ([(100, 4.5), (200, 2.5), (300, 1.5)], None)


@pytest.mark.parametrize(
    "inner",
    [
        "Round {n} | Local Epoch: {e} | [{e}0/20] Loss: {loss}",
        "Round {n}/9 client 4, epoch {e}/2, loss {loss}",
        "update {n} epoch {e} loss {loss}",
    ],
)
def test_epochs_within_a_round_begin_no_launch(inner):
    each = (inner.format(n=n, e=e, loss=loss) for n, loss in LOSSES.items() for e in (1, 2))
    log = read("\n".join(each) + "\n")
    assert (log.step, log.last(), log.launches) == (3, 1.5, 0)


@pytest.mark.parametrize(
    "label",
    [
        "Processing epoch 1",
        "Processing batches",
        "Training generator",
        "Training the denoising model",
    ],
)
def test_a_bar_of_batches_with_a_loss_is_training_whatever_its_verb(label):
    log = read(whole_bar(40, label, "loss=1.5"))
    assert (log.step, log.last()) == (40, 1.5)


@pytest.mark.parametrize("label", ["Epoch 1 - validating", "Loading train set", "Quantizing"])
def test_other_work_stays_so_beside_a_loss(label):
    postfix = "" if "Loading" in label else "loss=1.5"
    assert read(whole_bar(40, label, postfix)).step is None


def test_results_after_the_loss_in_a_label_do_not_make_it_a_test():
    log = read(whole_bar(40, "Loss: 1.5, Val: 0.75, Test: 0.5"))
    assert (log.step, log.last()) == (40, 1.5)


def test_a_bare_bar_after_counted_lines_is_no_step():
    assert read(epochs("loss: {loss}") + whole_bar(500)).step == 3


@pytest.mark.parametrize("template", ["step {n} loss {loss}", "Epoch {n} loss {loss}"])
def test_a_downloads_total_does_not_stay_as_the_plan(world, template):
    run = run_of(world, whole_bar(90_000) + epochs(template))
    assert (run.step, run.planned_steps) == (3, None)


def test_a_rate_that_ends_at_0_is_not_judged_by_a_downloads_total(world):
    lines = (f"Epoch {n} loss {1 + 1 / n:.4f} lr {1e-3 * (n < 90)}\n" for n in range(1, 100))
    assert not run_of(world, whole_bar(90_000) + "".join(lines)).incidents


def test_a_setting_does_not_hold_the_steps_back():
    log = read("iter 90000\n" + epochs("iter {n} loss {loss}"))
    assert (log.steps(), log.step, log.launches) == ([1, 2, 3], 3, 0)


def test_a_finish_after_each_epoch_counts_only_after_the_last():
    passes = [whole_bar(8, f"Epoch {n}/3", "loss=1.5") + "Finish Train\n" for n in LOSSES]
    assert [read(*passes[:n]).outcome for n in LOSSES] == [None, None, "finished"]


def test_a_finish_short_of_the_plan_counts_if_it_is_said_once():
    assert read(epochs("Epoch {n}/9 loss {loss}") + "Finish Train\n").outcome == "finished"


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("train success", "finished"),
        ("Fin del entrenamiento", "finished"),
        ("Treino concluído", "finished"),
        ("학습 끝", "finished"),
        ("Local training done", None),
        ("python fit.py --early-stopping", None),
        ("Task 2 training finished", None),
    ],
)
def test_words_of_a_finish(line, outcome):
    assert read(epochs("step {n} loss {loss}") + line + "\n").outcome == outcome


def test_the_next_folds_heading_withdraws_a_finish():
    fit = epochs("Epoch {n} loss {loss}") + "Early stopping\n"
    assert read("== Fold 1 ==\n" + fit + "== Fold 2 ==\n").outcome is None
    assert read("Fold 1\n" + fit + "Fold 2\n" + fit + "Fold 1\nFold 2\n").outcome == "finished"
    assert read(fit + "Fold 1\n" + fit + "Fold 2\n").outcome == "finished"


@pytest.mark.parametrize(
    "source", ["     12     running_loss = 0.0", "      5 loss=0", "---> 40     loss = 2 * error"]
)
def test_source_code_in_ipythons_traceback_is_no_loss(source):
    header = "ValueError      Traceback (most recent call last)\nCell In[3], line 40\n"
    log = read(epochs("Epoch {n} loss {loss}") + f"{header}{source}\n\nValueError: bad\n")
    assert (log.step, log.last(), log.outcome) == (3, 1.5, "exception")


def test_steps_in_a_bars_label_are_no_epochs():
    draws = (bar(n % 5 + 1, 5, f"Training ({n} / 900 Steps)", "loss=1.5") for n in range(10))
    log = read(*draws)
    assert (log.step, log.planned) == (9, 900)


def test_a_bare_bar_that_keeps_pace_with_the_epochs_counts_them():
    log = read(*(bar(n, 9) + f"Epoch {n}/9 loss {loss}\n" for n, loss in LOSSES.items()), bar(4, 9))
    assert (log.step, log.planned) == (4, 9)


def test_reconstruction_comes_before_an_adversarial_term(world):
    run = run_of(world, epochs("Epoch {n} recons_loss={loss} gen_loss=0.{n}5 disc_loss=9.{n}"))
    assert run.values[Role.LOSS].value == 1.5


def test_a_loss_that_is_nan_from_its_second_point_does_not_give_way(world):
    rows = "".join(f"{step},nan,0.0\n" for step in range(2, 6))
    run = run_of(world, "step,train_loss,edge_loss\n1,2.5,0.5\n" + rows, "a/history.csv")
    assert math.isnan(run.values[Role.LOSS].value)


@pytest.mark.parametrize(
    "line", ["Using the weights from epoch 2 (loss 2.5)", "Selected epoch 2, train loss 2.5"]
)
def test_an_earlier_epoch_that_is_chosen_is_no_launch(line):
    log = read(epochs("Epoch {n} loss {loss}") + line + "\n")
    assert (log.step, log.last(), log.launches) == (3, 1.5, 0)


def test_a_bare_pass_over_the_training_set_after_the_finish_is_no_launch():
    training = whole_bar(40, "Training", "loss=1.5") + "Training finished\n"
    assert read(training + whole_bar(40)).outcome == "finished"
    assert read(training + whole_bar(40) + bar(1, 40, "Training", "loss=9.5")).launches == 1


@pytest.mark.parametrize("heading", ["Start of epoch {n}", "Beginning of epoch {n}"])
def test_a_first_epochs_heading_after_an_early_stop_is_the_next_fit(heading):
    fit = epochs(heading + "\nTraining loss: {loss}")
    log = read(fit + "Early stopping\n" + fit)
    assert (log.step, log.launches, log.outcome) == (3, 1, None)


def test_the_time_of_training_may_be_padded():
    assert read(epochs("Epoch {n} loss {loss}") + "training time:  64.5\n").outcome == "finished"


@pytest.mark.parametrize("finish", ["Training finished", "Finished Training", "训练完成"])
def test_a_job_may_finish_after_the_first_of_its_epochs(finish):
    assert read(whole_bar(8, "Epoch 1/3", "loss=1.5") + finish + "\n").outcome == "finished"


@pytest.mark.parametrize(
    "line",
    [
        "train success: 0.75",
        "Training success: False",
        "Saving checkpoint - done",
        "Early stopping: no improvement for 2/10 epochs",
    ],
)
def test_words_of_a_job_that_goes_on(line):
    assert read(epochs("step {n} loss {loss}") + line + "\n").outcome is None


@pytest.mark.parametrize("line", ["Predicting with fold 1", "To go on, pass --fold 1"])
def test_a_fold_within_a_sentence_withdraws_no_finish(line):
    fit = "Fold 0\n" + epochs("Epoch {n} loss {loss}") + "Training finished\n"
    assert read(fit + line + "\n").outcome == "finished"


@pytest.mark.parametrize("results", ["  precision recall", "  f1 0.5", whole_bar(5, "val")])
def test_a_label_does_not_reach_past_its_results(results):
    log = read(epochs("loss: {loss}\nValidation:\n" + results) + "loss: nan\n")
    assert log.step == 4 and math.isnan(log.last())


def test_a_label_reaches_past_a_rule_and_into_the_next_read():
    log = read("loss: 2.5\nTest results\n-----\n", "\nloss: 9.5\n")
    assert (log.last(), log.last("eval_loss")) == (2.5, 9.5)


def test_a_line_with_both_losses_needs_no_label():
    log = read(epochs("Epoch {n}\nValidation:\nloss: {loss}, val_loss: 9.5"))
    assert (log.last(), log.last("eval_loss")) == (1.5, 9.5)


@pytest.mark.parametrize(
    "template",
    [
        "step {n} actor/loss: {loss}/9.{n}",
        "step {n} ppl/loss: 9.{n}/{loss}",
        "step {n} policy_loss {loss} vae_loss 9.{n}",
        "step {n} actor_loss {loss} reconstruction_loss 9.{n}",
        "step {n} recon_loss {loss} vq_loss 9.{n}",
        "step {n} loss variable({loss})",
        "Epoch 1\nBatch {n} out of 9\nloss {loss}",
        "DEBUG train batch {n}/500 loss {loss} rank 0",
        "Epoch {n} loss {loss}\n[INFO] [0.95, 0.85, 0.75, 0.65, 0.55, 0, 0.5]",
    ],
)
def test_lines_that_resemble_others(world, template):
    run = run_of(world, epochs(template))
    assert (run.step, run.values[Role.LOSS].value) == (3, 1.5)


@pytest.mark.parametrize("prefix", ["[INFO] ", "INFO:voice:"])
def test_a_list_of_losses_that_turns_nan(prefix):
    rows = ["2.5, 1.5, 7.25, 30.5, 1.25, 200", "nan, nan, nan, nan, nan, 400"]
    log = read("".join(f"{prefix}[{row}, 0.0002]\n" for row in rows))
    assert log.step == 400 and math.isnan(log.last())


def test_a_padded_step_with_a_loss_of_zero_is_no_source_code():
    assert read("  10 loss=2.5\n  20 loss=1.5\n  30 loss=0.0\n").last() == 0


@pytest.mark.parametrize("name", ["MSE", "l_pix", "Verlust", "pérdida"])
def test_a_decimal_comma_in_a_loss_of_any_name(world, name):
    run = run_of(world, epochs(f"step {{n}} {name}: {{loss}}").replace(".", ","))
    assert run.values[Role.LOSS].value == 1.5


def test_a_rewards_thousands_are_no_decimal_comma():
    assert read("Episode 1,010 reward: 1,250\nEpisode 1,020 reward: 1,300\n").step == 1020


def test_a_label_may_name_the_evaluation_after_its_loss():
    log = read(whole_bar(40, "loss 1.5 (train)"), whole_bar(40, "loss 9.5 (valid)"))
    assert (log.step, log.last()) == (40, 1.5)


@pytest.mark.parametrize("label", ["Epoch {}", "Train"])
def test_a_bare_bar_as_long_as_the_labelled_one_is_no_epoch(label):
    passes = (
        whole_bar(40, label.format(n), f"loss={x}") + whole_bar(40) for n, x in LOSSES.items()
    )
    log = read(*passes)
    assert (log.step, log.last(), log.launches) == (120, 1.5, 0)


def test_a_bare_bar_after_a_crash_is_the_next_launch():
    log = read(whole_bar(40, "Training") + "Killed\n", bar(0, 40), bar(5, 40))
    assert (log.step, log.outcome) == (5, None)


def test_a_keras_evaluation_after_the_finish_of_another_loop():
    training = whole_bar(40, "Training", "loss=1.5") + "Training finished\n"
    log = read(training + "90/90 [=====] - 2s 9ms/step - loss: 9.5\n")
    assert (log.step, log.last(), log.outcome) == (40, 1.5, "finished")


def test_epochs_after_a_finished_bar_are_the_next_job():
    first = whole_bar(600, "Training", "loss=9.5") + "Training finished\n"
    log = read(first + epochs("Epoch {n}/9 loss {loss}"))
    assert (log.step, log.planned, log.last(), log.outcome) == (3, 9, 1.5, None)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("损失为非有限值", "not_finite"),
        ("训练发散", "not_finite"),
        ("梯度为无穷大", "not_finite"),
        ("Run task failed\nfftsplus aivector error exception, core id is 3", "device_error"),
    ],
)
def test_causes_in_other_words(message, cause):
    crash = f"Traceback (most recent call last):\nRuntimeError: {message}\n"
    assert read(epochs("step {n} loss {loss}") + crash).outcome == cause


@pytest.mark.parametrize(
    "template",
    [
        "Epoch {n} gen_loss={loss} recon_loss=0.{n}5 disc_loss=9.{n}",
        "Epoch {n} RMSE {loss}",
        "Epoch {n} MAE: {loss}",
        "Epoch {n} data_loss {loss}",
        "Epoch {n} | Train L1: {loss} | Test L1: 9.{n}",
        "Ep {n} | TL: {loss} | VL: 9.{n}",
        "Epoch {n} loss: **{loss}**",
        "Pass {n}, Cost {loss}",
        "Ep. 1 : Up. {n} : Cost {loss} : 900.5 words/s",
        "loss_mlm {loss} lr 0.001",
        "Epoch {n}\n  Validation:\n    Acc: 0.{n}\n    Loss: 9.{n}\n  Train:\n    Loss: {loss}",
        "Loss: {loss}\nValidation\nLoss: 9.{n}",
        "Loss: {loss}\nTest results\nAccuracy: 0.{n}\nLoss: 9.{n}",
    ],
)
def test_losses_by_short_names_and_beside_listed_results(world, template):
    run = run_of(world, epochs(template))
    assert (run.step, run.values[Role.LOSS].value) == (3, 1.5)


def test_a_perplexity_counts_the_epochs():
    assert read(epochs("epoch {n}, perplexity {loss}")).step == 3


@pytest.mark.parametrize(
    "template", ["sync step {n} data loss: 0", "batch {n} perplexity: {loss}", "STEPS: ({n}0, 50)"]
)
def test_what_only_sounds_like_learning(template):
    log = read(epochs(template))
    assert (log.step, log.framework) == (None, None)


def test_evaluate_draws_as_long_a_bar_as_the_validated_epoch_before_it():
    fit = epochs("Epoch {n}/50\n4/4 [=====] - 1s 9ms/step - loss: {loss} - val_loss: 8.5")
    log = read(fit + "4/4 [=====] - 0s 2ms/step - loss: 9.5\n")
    assert (log.step, log.last()) == (12, 1.5)


@pytest.mark.parametrize(
    "template", ["pass {n}, cost {loss}", "pass {n} step {n} a 1.5 b 2.5 c 3.5"]
)
def test_a_compilers_passes_are_no_run(world, template):
    world.write("a/job.log", epochs(template))
    assert not world.start().runs


@pytest.mark.parametrize("name", ["Lpix", "Ltot", "L1"])
def test_losses_with_a_glued_letter(world, name):
    run = run_of(world, epochs(f"epoch: 1, iter: {{n}}, lr: 0.001, {name}: {{loss}}"))
    assert run.values[Role.LOSS].value == 1.5


def test_a_step_in_fractions_of_a_thousand():
    assert read("Iter: 0.9k, loss: 2.5\nIter: 1.1k, loss: 1.5\n").steps() == [900, 1100]


def test_ascends_runtime_names_the_fault():
    line = "[ERROR] RUNTIME(9,python): Aicore kernel execute failed, device_id=0\n"
    assert read(epochs("step {n} loss {loss}"), line).outcome == "device_error"
