"""Other people's words for the same ending, loss or counter."""

import pytest

from tests.support.console import bar, read

STEPS = "".join(f"step {n} loss {9 / n:.4f}\n" for n in (10, 20, 30))
MIDWAY = "".join(f"step {n}/900 loss {9 / n:.4f}\n" for n in (10, 20, 30))
FRAME = 'Traceback (most recent call last):\n  File "/w/fit.py", line 9, in {}\n    go()\n'
CRASH, CAUGHT = FRAME.format("<module>"), FRAME.format("fit") + "ValueError: bad shape\n"


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("Done. Best val acc: 0.93", "finished"),
        ("Finished all epochs", "finished"),
        ("Completed 12 epochs in 300s", "finished"),
        ("[DONE] saved to out/", "finished"),
        ("Successfully trained the model", "finished"),
        ("Saved final checkpoint to out/last.pt", "finished"),
        ("Target loss of 0.4 reached", "finished"),
        ("全部完成", "finished"),
        ("完成训练", "finished"),
        ("训练总时长: 1:02:03", "finished"),
        ("-> Early stopping (patience=5)", "finished"),
        ("[Early Stop] nothing gained", "finished"),
        ("Stop training on the best score", "finished"),
        ("提前停止训练", "finished"),
        ("早停于第12轮", "finished"),
        ("若连续5轮未改善则提前停止", None),
        ("Early stopping (patience 3/5)", None),
        ("Training finished. Starting epoch 4", None),
        ("Caught KeyboardInterrupt, saving checkpoint", "cancelled"),
        ("12:00:01 - INFO - Received SIGINT, exiting", "cancelled"),
        ("Ctrl+C pressed", "cancelled"),
        ("Training stopped by user", "cancelled"),
        ("用户手动停止训练", "cancelled"),
        ("Press Ctrl+C to stop", None),
        ("Training can be stopped by user at any time", None),
        ("Stopping training: loss is NaN", "not_finite"),
        ("Training stopped due to NaN loss", "not_finite"),
        ("NaN detected in gradients, stopping training early", "not_finite"),
        ("检测到 NaN，终止训练", "not_finite"),
        ("若损失为NaN则停止训练", None),
        ("NaN loss, skipping the batch", None),
        ("ERROR - Error in training loop: bad shape", "exception"),
        ("ERROR - Training pipeline failed: no rows", "exception"),
        ("[ERROR] Training aborted: no rows", "exception"),
        ("训练过程中发生错误: 维度不符", "exception"),
        ("thread 'main' panicked at src/fit.rs:10:5:", "exception"),
        ("Training error: 0.31", None),
        (CRASH + "ValueError: 损失为NaN", "not_finite"),
        (CRASH + "RuntimeError: found Infs in logits", "not_finite"),
        (CRASH + "RuntimeError: NaN-valued loss", "not_finite"),
        (CRASH + "RuntimeError: loss_is_nan", "not_finite"),
        (CRASH + "ProcessExitedException: process 0 terminated with signal SIGTERM", "killed"),
        (
            f"sync failed, reason=[aicore exception]\n{CRASH}RuntimeError: see the error above",
            "device_error",
        ),
    ],
)
def test_last_words(line, outcome):
    assert read(f"{STEPS}{line}\n").outcome == outcome


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (f"{MIDWAY}{CAUGHT}Training finished\n", "exception"),
        (f"{MIDWAY}{CAUGHT}Early stopping at epoch 3\n", "finished"),
        (f"{MIDWAY}Training finished: epoch 3\n", None),
        ("Early stopping (patience=5)\n", None),
    ],
)
def test_a_finish_is_weighed_against_how_far_the_job_came(text, outcome):
    assert read(text).outcome == outcome


@pytest.mark.parametrize(
    "template",
    [
        "Epoch {n} loss={loss} - patience 2/10",
        "Epoch {n} loss={loss} | no improvement (3/10)",
        "Epoch {n} loss={loss} correct 512/1000",
        "Config: {{'lr': 0.1, 'batch_size': 8}}, Epoch {n}/30, Train Loss: {loss}",
    ],
)
def test_what_stands_beside_an_epoch_is_not_its_step(template):
    reading = read("".join(template.format(n=n, loss=0.9 / n) + "\n" for n in (1, 2, 3)))
    assert (reading.step, reading.last()) == (3, 0.3)


@pytest.mark.parametrize(
    ("template", "tag"),
    [
        ("step {n} loss(aux)=0.1 loss(total)={loss}", "loss"),
        ("step {n} loss[kd] 0.1 loss[task] {loss}", "loss_task"),
        ("[l_total] {loss} [l_pix] 0.1 [iter] {n}", "l_total"),
        ("step {n} Lrec=0.1 Ltotal={loss}", "Ltotal"),
        ("Epoch {n} 均方误差: {loss}", "均方误差"),
        ("iter  l_total  psnr\n{n}  {loss}  31.5", "l_total"),
    ],
)
def test_names_of_a_loss(template, tag):
    reading = read("".join(template.format(n=n, loss=0.9 / n) + "\n" for n in (1, 2, 3)))
    assert (reading.step, reading.last(tag)) == (3, 0.3)


def test_a_percentage_is_no_loss():
    assert not read("".join(f"Weekly loss over the cap: {n}.5%\n" for n in range(9))).step


@pytest.mark.parametrize("counter", ["批次 {}/40", "第 {}/40 批", "Mini-batch {}/40"])
def test_a_batch_on_its_own_line(counter):
    batches = "".join(f"{counter.format(n)}\n  Loss: {9 / n}\n" for n in (10, 20, 30))
    assert read(f"Epoch 1/5\n{batches}").step == 30


@pytest.mark.parametrize("glyph", "=?")
def test_keras_without_utf_8(glyph):
    draw = f"9/9 {glyph * 20} 1s 425ms/step - loss: "
    reading = read(f"Epoch 1/1\n{draw}0.9\n{draw}0.6 - val_loss: 0.8\n")
    assert (reading.framework, reading.last(), reading.outcome) == ("keras", 0.6, "finished")


@pytest.mark.parametrize(
    "first",
    [
        "".join(bar(n, 90, "Training", f"loss=0.{n}") for n in (1, 50, 90)) + "\nTraining done\n",
        "".join(f"Epoch [{n}/20] Batch [50/50] loss 0.{n}\n" for n in (1, 2, 3)),
    ],
)
def test_a_job_with_other_lines_does_not_keep_the_plan(first):
    reading = read(first + "".join(f"step {n} loss 1.{n}\n" for n in range(1, 8)))
    assert (reading.step, reading.planned, reading.outcome) == (7, None, None)
