"""Loops whose steps repeat, come in phases, or go by another name."""

import pytest

from tests.support.console import bar, read


def lines(template, counts=(10, 20, 30)):
    return "".join(template.format(n=count, loss=90 / count) + "\n" for count in counts)


@pytest.mark.parametrize(
    "template",
    [
        "[{n}] loss={loss}",
        "step {n} train-loss, overall: {loss}",
        "Iteration {n}\nLosses {{'tagger': {loss}}}",
        "{n} train loss: {loss}",
        "[1, {n}] train loss: {loss}",
        "INFO:root:count: {n}, loss:{loss}",
        "epoch: 1 i: {n} loss: {loss}",
        "i: 4, loss_weight: 2, step: {n}, loss: {loss}",
        "epoch 1, total_steps {n}, loss {loss}",
        "epoch 1, total_steps 9000, step {n}, loss {loss}",
        "Training progress at (epoch 1, total_steps {n})\nloss: {loss}",
        "iteration:1 step:{n}/4000, loss:{loss}",
        "iter {n} step 4/4 loss {loss}",
        "[Epoch 7 4096/90000][Iteration {n}] Loss is {loss}",
        "第{n}次迭代，损失为{loss}",
        "第{n}次训练, loss={loss}",
        "第{n}个epoch, loss={loss}",
        "第1个epoch 第{n}个batch loss: {loss}",
        "('step', {n}, 'loss', {loss})",
        "step {n}, loss is: {loss}",
        "iteration,{n},train_loss,{loss},train_accuracy,0.5",
        "Start epoch {n}:\nTrain Loss: {loss}",
        " -- {n} / 90 --\nmean loss: {loss}",
        "Itr: {n}; Loss ~ {loss}",
        "[Batch {n}/90] [Losses: x 0.1, y 0.2, total {loss}]",
        "[INFO] {n}, train_loss={loss}",
        "({n}) loss {loss}",
        "{n} (epoch 1), loss = {loss}",
        "[{n} | 8.25] loss={loss}",
        "[{n} iter] loss: {loss}",
        "Trained {n} batches, loss {loss}",
        "epoch_idx 1 step_idx {n} loss {loss}",
        "iter_num={n} loss={loss}",
        "Step no {n} loss {loss}",
        "Iter. {n} loss {loss}",
        "E1 S{n} loss={loss}",
        "Epoch 1: {n}/90 loss={loss}",
        "Epoch [1][{n}] loss: {loss}",
        "[1,{n}] loss: {loss}",
        "Epoch[1] Batch [0-{n}] loss={loss}",
        "Epoch {n} ({n}/90):\nmean loss: {loss}",
        "Train loss {n} {loss} lr 0.1",
        "loss[{n}] = {loss}",
        "Loss at {n}: {loss}",
        "Loss at iteration {n} {loss}",
        "Train loss epoch {n}: {loss}",
        "step {n} loss on the train set = {loss}",
        "step {n} loss per 10 training steps: {loss}",
        "step {n} Loss: train={loss}, val=7.5",
        "step {n} loss ..... {loss}",
        "第{n}代 loss={loss}",
    ],
)
def test_step_and_loss(template):
    log = read(lines(template))
    assert (log.points["loss"], log.launches) == ([(10, 9), (20, 4.5), (30, 3)], 0)


def test_a_rank_before_a_loss_is_no_step():
    assert read("[0] loss=2.5\n[1] loss=2.4\n[0] loss=2.3\n").launches == 0


def test_a_line_that_waits_for_its_timing():
    assert read("iter 1 || Loss: 2.5 || timer: 0.2\niter 2 || Loss: 2.4 || ").last() == 2.4


def test_a_total_time_is_no_loss():
    assert not read("step 5 cls_loss: 0.5 data 0.1 total 0.7\n").points["loss"]


def test_a_named_loss_on_a_line_of_its_own():
    log = read("progress  epoch 1  step 60  remaining 9m\ngen_loss_L1 3.5\n")
    assert log.points["gen_loss_L1"] == [(60, 3.5)]


def test_steps_rounded_to_thousands():
    rows = [("800", 52, 4), ("1K", 60, 3), ("1K", 71, 2), ("2K", 99, 1)]
    log = read("".join(f"step:{n} smpl:9K ep:{seen} loss:{loss}.0\n" for n, seen, loss in rows))
    assert log.points["loss"] == [(800, 4), (1000, 3), (1000, 2), (2000, 1)]


@pytest.mark.parametrize(
    ("template", "count", "loss"),
    [
        ("Step 500 of 500; Loss: {loss}", 3, 30),
        ("step 7 loss {loss}", 30, 3),
        ("2025-01-01 10:0{n}:00 step 7 loss {loss}", 3, 30),
        ("2025-01-01 10:00:0{n} step 7 loss {loss}", 8, 90),
    ],
)
def test_new_losses_at_one_step_count_unless_they_are_those_of_ranks(template, count, loss):
    assert read(lines(template, range(1, count + 1))).last() == loss


def test_validation_in_the_words_of_training():
    log = read(lines("epoch: 0, loss: {loss}") + "Now testing...\nepoch: 0, loss: 7.5\n")
    assert (log.last(), log.last("eval_loss")) == (3, 7.5)
    assert read(lines("Evaluating...\nepoch: {n}, loss: {loss}")).steps() == [10, 20, 30]


def test_validation_batches_under_the_heading_of_their_epoch():
    epoch = lines("step {n}/30 - loss: {loss}") + "step 8/8 - loss: 7.5\n"
    log = read(f"Epoch 1/2\n{epoch}Epoch 2/2\n{epoch}")
    assert (log.steps(), log.last()) == ([10, 20, 30, 40, 50, 60], 3)


def test_a_batch_of_an_epoch_that_begins_again_is_a_new_launch():
    log = read(lines("batch {n} of epoch 1, loss {loss}", (10, 20, 30, 10)))
    assert (log.step, log.launches) == (10, 1)


def test_a_second_phase_under_a_bare_bar():
    def phase(total, loss):
        return "".join(f"{bar(n, total)}\nTrain Loss: {loss / (n + 1)}\n" for n in range(total))

    log = read(phase(9, 9) + bar(9, 9) + "\n" + phase(5, 10))
    assert (log.step, log.planned, log.last()) == (4, 5, 2)


def test_epochs_that_print_only_an_evaluation():
    log = read(lines("Epoch {n}/40, Val Acc=0.5, Val Loss={loss}"))
    assert (log.step, log.planned, log.steps("eval_loss")) == (30, 40, [10, 20, 30])


@pytest.mark.parametrize(
    "words",
    [
        "training complete; best val loss = 1.1",
        "訓練完成",
        "Training selesai.",
        "Training Time: 04:44:00",
        "training Res18 finished",
    ],
)
def test_finish(words):
    assert read(lines("step {n} loss {loss}") + words + "\n").outcome == "finished"


@pytest.mark.parametrize(
    "template",
    [
        bar(50, 50, "Training", "loss={loss}"),
        bar(50, 50) + "\nTrain loss: {loss}",
        "Epoch {n}\n" + bar(50, 50, "Train", "loss={loss}") + bar(9, 9, "", "loss=7"),
        "50/50 [======] - 2s 250ms/step - loss: {loss}",
    ],
)
def test_only_the_last_draw_of_each_epoch(template):
    text = lines(template, range(1, 301))
    assert read(text).points["loss"] == [(50 * n, 90 / n) for n in range(1, 301)]
    assert read(text).meaning == read(*text.splitlines(keepends=True)).meaning


def test_a_full_bar_drawn_again_is_no_epoch():
    assert (
        read(*(bar(n, 50, "Train", f"loss={v}") for n, v in ((0, 3), (50, 2), (50, 1)))).step == 50
    )


def keras(count, loss):
    return f"{count}/8 [==>...] - ETA: 2s - loss: {loss}\n"


def test_a_keras_fit_of_one_epoch_has_no_heading():
    assert read(keras(3, 0.5)).planned == 8
    log = read(keras(3, 0.5) + keras(8, 0.4))
    assert (log.step, log.last(), log.outcome) == (8, 0.4, "finished")
    log = read(keras(3, 0.5) + keras(8, 0.4) + keras(1, 0.3) + keras(8, 0.2))
    assert (log.step, log.last(), log.outcome, log.launches) == (16, 0.2, None, 0)


def test_a_keras_evaluation_before_the_fit():
    log = read(keras(8, 9.5) + "Epoch 1/5\n" + keras(1, 0.5) + keras(2, 0.4))
    assert (log.step, log.planned, log.last(), log.outcome) == (2, 40, 0.4, None)


def test_keras_fills_its_bar_after_giving_up():
    gave_up = "Batch 3: Invalid loss, terminating training\n"
    log = read("Epoch 1/1\n" + keras(3, 0.5) + gave_up + keras(4, "nan") + keras(8, "nan"))
    assert log.outcome == "not_finite"


@pytest.mark.parametrize(
    ("words", "outcome"),
    [
        ("Training of the small ResNet on CIFAR has been completed", "finished"),
        ("Training completed for all of our models, see the data in out/", "finished"),
        ("We have finished the whole training of the tagger.", "finished"),
        ("Training for fold 2 finished", None),
        ("Finished loading the training images", None),
        ("Training will be done on two cards", None),
        ("Total time: 3.2s", "finished"),
        (" Total time: 0:02:16 (0.17 s / it)", None),
        ("Early stopping... @ 7 epochs for patience 3", "finished"),
        ("Early stopping after 7 epochs if nothing improves", None),
        ("Running inference on 90 images\nTotal time: 3.2s", None),
        ("Running inference on 90 images\nTotal training time: 3.2s", "finished"),
    ],
)
def test_sentences_after_the_last_step(words, outcome):
    assert read(lines("step {n} loss {loss}") + words + "\n").outcome == outcome


@pytest.mark.parametrize(
    "template",
    [
        "step {n} loss {loss:.3f}",
        "[{n:04}] train_loss: {loss:.3f} ",
        "Epoch [{n}/9000], Loss: {loss:.3f}, took 2s",
        "2026-03-02 09:00:00 INFO iter {n}: lr 1e-4, loss {loss:.3f}",
        "Step {n} - Loss: {loss:.3f}\\n",
    ],
)
def test_records_without_line_ends(template):
    text = lines(template, range(1, 4000))
    glued = text.replace("\n", "")
    pieces = (glued[at : at + 700] for at in range(0, len(glued), 700))
    assert read(glued).meaning == read(*pieces).meaning == read(text).meaning


def test_a_best_epoch_on_the_line_is_no_record():
    log = read("epoch 5 loss 0.3, best epoch 3 loss 0.2\n")
    assert (log.step, log.last(), log.launches) == (5, 0.3, 0)


def test_a_total_that_is_the_only_value():
    assert read("[epoch: 1/9, iter: 20/90] total: 1.5\n").points["loss"] == [(20, 1.5)]


def test_losses_that_come_in_a_burst_after_their_bar():
    assert read(bar(0, 3) + bar(3, 3) + "\n" + lines("Loss: {loss}")).last() == 3


def test_a_training_time_ends_the_run_unless_each_epoch_has_one():
    epoch, took = "Epoch {n} loss {loss}", "Training time: 58.3s"
    assert read(lines(epoch, (1, 2, 3)) + took + "\n").outcome == "finished"
    for epochs in ((1,), (1, 2, 3)):
        assert read(lines(f"{epoch}\n{took}", epochs)).outcome is None


@pytest.mark.parametrize(
    "template",
    [
        "[1 :  {n}] loss : {loss}",
        "E{n} loss={loss}",
        "Epoch number: {n} loss {loss}",
        "Epoch {n}, lr=0.1, time=3.2\ntrain loss {loss}",
        "Época {n}/50 - Pérdida: {loss}",
        "Эпоха {n}/50, Потери: {loss}",
        "Epoch {n}, 訓練損失: {loss}, 驗證損失: 7.5",
        "fold[2/5] epoch[{n}/90] loss: {loss}",
        "running loss of epoch {n} is : {loss}",
        "Epoch: {n} | Epoch Time: 1m 40s\n\tTrain Loss: {loss}\n\t Val. Loss: 7.5",
    ],
)
def test_more_places_for_a_counter(template):
    assert read(lines(template)).points["loss"] == [(10, 9), (20, 4.5), (30, 3)]


def test_epochs_with_results_but_no_loss():
    log = read(lines("Epoch: [{n}/40], PSNR: {loss}, SSIM: 0.5"))
    assert (log.step, log.planned, log.framework) == (30, 40, "")


def test_a_batch_size_between_launches_is_no_step():
    epochs = lines("Epoch {n} loss {loss}")
    assert read(epochs + "batch: 64\n" + epochs + "batch: 64\n").step == 30


def test_one_line_under_each_heading():
    log = read(lines("Epoch {n}\nloss: {loss} [64/100]", (1, 2, 3)))
    assert log.points["loss"] == [(64, 90), (164, 45), (264, 30)]


def test_values_named_after_their_phase():
    assert read(lines("step {n} | train {loss} | val 7.5")).steps("train") == [10, 20, 30]
    assert read(lines("Epoch {n}: Train CE {loss} Val CE 7.5")).last("Train_CE") == 3


@pytest.mark.parametrize(
    "template",
    [
        "step {n} ce_loss=0.5 total_loss={loss}",
        "step {n} CE Loss: 0.5 Dice Loss: 0.25 Loss: {loss}",
        "step {n} lm_loss=0.5 z_loss=0.1 loss_all={loss}",
        "step {n} total_loss={loss} ce_loss=0.5",
        "step {n} lm loss: {loss} | balance loss: 0.5",
        "step {n} loss: {loss} avg loss: 0.5",
    ],
)
def test_the_whole_loss_wherever_it_stands(template):
    log = read(lines(template))
    assert log.points["loss"] == [(10, 9), (20, 4.5), (30, 3)]
    assert [(10, 0.5), (20, 0.5), (30, 0.5)] in log.points.values()


@pytest.mark.parametrize(
    "template",
    [
        "1 {n} Loss={loss}",
        "e:1 b:{n} loss:{loss}",
        "(0/4) Epoch 1, batch {n}, loss={loss}",
        "INFO: 1epoch:train:1-{n}batch: iter_time=0.1, loss={loss}",
        "INFO:root:[ {n}] Training loss: {loss}",
        "Iteración {n}, loss = {loss}",
        "step {n}: mean loss over the last 10 steps: {loss}",
        "step {n} with a loss of {loss}",
        "step {n} loss: tf.Tensor({loss}, shape=(), dtype=float32)",
        "step {n} train/val loss: {loss}/7.5",
        "Epoch 1/2\nProcessing batch {n}/90\nLoss: {loss}",
        "Loss: {loss} | Acc: 50.0% (64/128) {n}/90",
    ],
)
def test_further_spellings_of_step_and_loss(template):
    assert read(lines(template)).points["loss"] == [(10, 9), (20, 4.5), (30, 3)]


def test_a_bar_that_runs_past_its_total():
    def epoch(number):
        within = "".join(bar(n, 3, f"Epoch {number}", f"loss=9.{n}") for n in range(4))
        beyond = (f"\rEpoch {number}: {n}it [00:09,  1.50s/it, loss={number}.{n}]" for n in (4, 5))
        return within + "".join(beyond) + "\n"

    log = read(epoch(1) + epoch(2))
    assert (log.step, log.last(), log.launches) == (10, 2.5, 0)


@pytest.mark.parametrize("meter", ["━" * 20, ("━" * 20).encode().decode("cp437")])
def test_keras_draws_its_last_values_after_a_callback(meter):
    log = read(
        f"Epoch 1/9\n4/4 {meter} 0s 90ms/step - loss: 0.75\n"
        "Epoch 1: val_loss improved from inf to 0.9, saving model to best.keras\n"
        f"4/4 {meter} 1s 95ms/step - loss: 0.5 - val_loss: 0.9\n"
    )
    assert (log.step, log.last(), log.framework) == (4, 0.5, "keras")


def test_another_job_after_a_crash_counts_from_its_first_line():
    log = read(lines("step {n}/90 loss {loss}") + "Killed\niter 5 loss 7.5\n")
    assert (log.step, log.planned, log.outcome, log.launches) == (5, None, None, 1)


CAUGHT = 'Traceback (most recent call last):\n  File "a.py", line 1, in fit\nValueError: no\n'


@pytest.mark.parametrize(
    ("eta", "last_words", "outcome"),
    [
        ("0:00:04", "Total training time: 0:10:00", "finished"),
        ("3:20:00", "Total training time: 0:10:00", None),
        ("2 days, 0:00:04", "Done!", None),
        ("0:00:04", "Training completes in 3m 2s", "finished"),
        ("3:20:00", "No improvement for 5 epochs. Stopping training.", "finished"),
        ("3:20:00", "No improvement for 2 epochs, 3 left before stopping", None),
        ("0:00:04", "[03/28 10:00:00] training UNet finished", "finished"),
        ("3:20:00", "Training completed 2026-05-04 10:00:00", "finished"),
        ("0:00:04", "Finished in 3m 2s", "finished"),
        ("0:00:04", "Job ended at Mon May  4 10:00:00 UTC 2026", "finished"),
        ("0:00:04", "本次训练任务完成！", "finished"),
        ("0:00:04", CAUGHT + "Training time 0:10:00", "exception"),
        ("0:00:04", "An error occurred: bad shape\nTotal training time: 9s", "exception"),
        ("0:00:04", "An error occurred (404) when calling HeadObject", None),
    ],
)
def test_last_words(eta, last_words, outcome):
    assert (
        read(lines(f"eta: {eta} iter: {{n}} loss: {{loss}}") + last_words + "\n").outcome == outcome
    )


def test_a_saved_models_loss_is_no_new_loss():
    log = read(
        "".join(bar(n, 9, "Epoch 1", f"CE=0.{n}") for n in (1, 2)) + "\nSaved best (loss: 7.5)\n"
    )
    assert (log.last("CE"), log.points["loss"]) == (0.2, [])


def test_a_resumed_job_keeps_the_length_of_its_epochs():
    def epochs(*numbers):
        return "".join(lines(f"[{number}, {{n}}] loss: {{loss}}") for number in numbers)

    log = read(epochs(1, 2, 3) + "Killed\n" + epochs(3, 4))
    assert (log.step, log.launches, log.outcome) == (120, 1, None)


def passes(*totals):
    return "".join("".join(bar(n, total) for n in range(total + 1)) + "\n" for total in totals)


def test_of_two_bare_bars_before_each_loss_the_longer_trains():
    log = read("".join(f"{passes(20, 5)}Epoch {n}: train loss 0.{n}\n" for n in (1, 2, 3)))
    assert (log.step, log.last()) == (60, 0.3)


def test_a_bar_that_ran_within_the_training_bar_never_replaces_it():
    log = read(bar(0, 20) + bar(10, 20) + "\n" + passes(5) + bar(20, 20) + "\n" + passes(5))
    assert (log.step, log.launches) == (20, 0)


@pytest.mark.parametrize("place", ["Epoch {e} batch", "batch"])
def test_batches_under_an_evaluations_heading(place):
    epoch = "Epoch {e}\n" + lines(place.replace("{e}", "{{e}}") + " {n} loss {loss}")
    epoch += f"Validating...\n{place} 10 loss 7.5\n{place} 20 loss 7.5\n"
    log = read(epoch.format(e=1) + epoch.format(e=2))
    assert (log.step, log.last(), log.launches) == (60, 3, 0)


@pytest.mark.parametrize(
    ("values", "framework"), [("data: 0.01 max mem: 900", None), ("a: 0.1 b: 0.2 c: 0.3", "")]
)
def test_batches_of_an_epoch_count_without_a_loss(values, framework):
    log = read(lines("Epoch: [2/9] [{n}/40] " + values))
    assert (log.step, log.framework) == (70, framework)


@pytest.mark.parametrize(("batches", "step"), [((64,), 3), ((10, 20), 60), ((1, 2), 6)])
def test_a_lone_batch_number_counts_only_if_it_rises(batches, step):
    epoch = lines("batch = {n}\nloss: {loss}", batches)
    assert read("".join(f"Epoch {number}/9\n{epoch}" for number in (1, 2, 3))).step == step


def test_a_loss_named_in_three_words():
    assert read(lines("[iter {n} / 90], [train seg loss {loss}]")).last("train_seg_loss") == 3


def test_a_bar_many_epochs_back_is_a_new_launch():
    log = read("".join(bar(5, 9, f"Epoch {n}", f"loss=0.{n}") + "\n" for n in (7, 8, 1, 2)))
    assert (log.step, log.last(), log.launches) == (14, 0.2, 1)


@pytest.mark.parametrize(
    ("counter", "tag"), [("step", "loss"), ("total/steps", "train/loss_actor")]
)
def test_boxes_whose_steps_have_an_exponent(counter, tag):
    rows = [(500, 4), ("1e+03", 3), ("1.5e+03", 2)]
    log = read("".join(f"| {counter} | {n} |\n| {tag} | {loss}.5 |\n" for n, loss in rows))
    assert log.points[tag] == [(500, 4.5), (1000, 3.5), (1500, 2.5)]


def test_a_loss_in_a_models_summary_has_no_value():
    assert not read("2 | criterion | CrossEntropyLoss | 0\n").points["loss"]


def test_a_later_job_that_prints_only_epochs():
    log = read(lines("step {n} loss {loss}") + lines("Epoch {n} loss {loss}", (1, 2, 3, 4)))
    assert (log.step, log.last(), log.launches) == (4, 22.5, 1)


def test_steps_that_are_printed_less_often_than_epochs_stay_the_steps():
    text = "".join(
        f"step {n}000 loss 2.{n}\n" + lines("Epoch {n} loss {loss}", range(5 * n, 5 * n + 5))
        for n in (1, 2, 3, 4)
    )
    assert (read(text).step, read(text).launches) == (4000, 0)


@pytest.mark.parametrize(
    "epoch", ["loss: {loss}\nEpoch {n}/3 done", "loss: 7.5\nloss: 6.5\nloss: {loss}\nEpoch {n}/3"]
)
def test_headings_that_follow_their_losses(epoch):
    assert read(lines(epoch, (1, 2, 3))).points["loss"][-1] == (3, 30)


def test_one_loss_before_the_first_heading_is_a_trial():
    log = read("loss: 9.5\n" + lines("Epoch {n}/3\nloss: {loss}", (1, 2, 3)))
    assert log.points["loss"][-1] == (3, 30)


def test_cross_entropy_in_two_words():
    assert read(lines("step {n}: rate 0.1, cross entropy {loss}")).last("cross_entropy") == 3


def test_numbered_terms_are_no_steps():
    assert read("loss[1] = 2.5\nloss[2] = 0.5\nloss 1: 2.4\nloss 2: 0.4\n" * 2).launches == 0


def test_settings_that_name_steps_and_epochs_are_no_step():
    settings = "lr=0.1, gamma=0.9, clip=0.2, batch_size=64, n_epochs=10, n_steps=512\n"
    log = read(settings + lines("| total_timesteps | {n} |\n| loss | {loss} |"))
    assert log.points["loss"] == [(10, 9), (20, 4.5), (30, 3)]


def test_a_download_without_a_total_gives_way_to_epochs():
    download = "8192it [00:01, 8192.00it/s]\n90112it [00:02, 45056.00it/s]\n"
    assert read(download + lines("Epoch {n} loss {loss}", (1, 2, 3))).step == 3


def test_another_total_in_the_middle_of_an_epoch_is_a_new_launch():
    text = lines("Epoch: [0][{n}/900] Loss {loss}") + lines("Epoch: [0][{n}/450] Loss 2.5", (1, 10))
    assert (read(text).step, read(text).last(), read(text).launches) == (10, 2.5, 1)
