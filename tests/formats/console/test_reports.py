"""Lines of values: the general reader, the dialects, and how their steps are counted."""

import math
from datetime import datetime, timezone

import pytest

from tests.support.console import bar, read
from tests.support.console_logs import steps, traceback
from training_exporter.core import observations as said

LINES = [
    ("Step: 10/9000 | Loss: 2.25 | LR: 5.2e-5 | Speed: 1280 tokens/sec", 10, 9000,
     {"loss": 2.25, "learning_rate": 5.2e-5, "tokens_per_second": 1280}),
    ("Epoch [3/10], Step [100/600], Loss: 0.31", 1300, 6000, {"loss": 0.31, "epoch": 3}),
    ("Epoch:[1/2](100/4000) loss:6.125 lr:0.00055 epoch_Time:12.0min:", 100, 8000,
     {"loss": 6.125, "learning_rate": 0.00055}),
    ("Epoch: [0][20/500]\tLoss 6.9e+00 (6.95e+00)\tAcc@1 0.39 ( 0.1)\tAcc@5 1.17 ( 0.6)", 20, None,
     {"loss": 6.9, "Acc@1": 0.39, "Acc@5": 1.17}),
    ("Train: 0 [ 50/1251 (  4%)]  Loss: 6.78 (6.85)  LR: 1.000e-04", 50, None,
     {"loss": 6.78, "learning_rate": 1e-4}),
    ("[1,  2000] loss: 2.173", 2000, None, {"loss": 2.173, "epoch": 1}),
    ("[0/25][100/800]\tLoss_D: 0.5\tLoss_G: 3.1", 100, 20000, {"Loss_D": 0.5, "Loss_G": 3.1}),
    ("[0/25][100/800] errD: 0.5 errG: 3.1", 100, 20000, {"errD": 0.5, "errG": 3.1}),
    ("(epoch: 1, iters: 300, time: 0.2) D_A: 0.32 G_A: 0.61", 300, None, {"G_A": 0.61}),
    ("epoch 002:  10 / 90 loss=12.3, ppl=44.1, num_updates=100, lr=1e-05, gnorm=3.1", 100, None,
     {"loss": 12.3, "ppl": 44.1, "grad_norm": 3.1}),
    ("| epoch   1 |   200/ 2983 batches | lr 20.00 | ms/batch 30.5 | loss  5.63", 200, None,
     {"loss": 5.63, "step_duration_seconds": 0.0305}),
    ("{'loss': 1.5, 'epoch': 0.05, 'global_step/max_steps': '5/100'}", 5, 100, {"loss": 1.5}),
    ('{"step": 100, "loss": 2.5, "tokens_per_sec": 12000.5}', 100, None,
     {"loss": 2.5, "tokens_per_second": 12000.5}),
    ("第1轮 第100步 损失: 0.52 学习率: 0.001 准确率: 85%", 100, None,
     {"loss": 0.52, "learning_rate": 0.001, "accuracy": 0.85}),
    ("轮次 2/10，步骤 50/500，训练损失：0.45，验证损失：0.55", 550, 5000,
     {"loss": 0.45, "eval_loss": 0.55}),
    ("step 1,200 | loss: 6.5 | norm: 0.5 | dt: 512.0ms | tok/sec: 31,980.5", 1200, None,
     {"grad_norm": 0.5, "step_duration_seconds": 0.512, "tokens_per_second": 31980.5}),
    ("Step 5/90 - Loss: 1.2 - Tokens/s: 12.5k", 5, 90, {"tokens_per_second": 12500}),
    ("INFO:tensorflow:loss = 0.693, step = 101 (0.3 sec)", 101, None, {"loss": 0.693}),
    ("Step 100: loss=tensor(0.4321, device='cuda:0')", 100, None, {"loss": 0.4321}),
    ("Average loss at step 200: 0.45", 200, None, {"loss": 0.45}),
    ("Training loss (for one batch) at step 200: 0.45", 200, None, {"loss": 0.45}),
    ("Step 40\nLoss: 0.45", 40, None, {"loss": 0.45}),
    ("[step=40/900]\n    train/CrossEntropyLoss=2.5", 40, 900, {"loss": 2.5}),
    ("[batch=40/900]:\n\t Train loss/train/total: 2.5", 40, 900, {"loss": 2.5}),
    ("Episode 10 reward: -35.5 steps: 200", 10, None, {"reward": -35.5}),
    ("Epoch 3/10 - Train Loss: 0.41, Acc: 0.9 | Val Loss: 0.52, Acc: 0.81", 3, 10,
     {"loss": 0.41, "accuracy": 0.9, "eval_loss": 0.52, "eval_accuracy": 0.81}),
    ("12: [rank12]: step=7 loss=-0.5 grad_norm=inf", 7, None,
     {"loss": -0.5, "grad_norm": math.inf}),
    ("[epoch1][iter20] loss:0.5", 20, None, {"loss": 0.5, "epoch": 1}),
    ("step 9 loss 2.5, model saved", 9, None, {"loss": 2.5}),
]  # fmt: skip


@pytest.mark.parametrize(("line", "step", "planned", "values"), LINES)
def test_hand_written_line(line, step, planned, values):
    log = read(line + "\n")
    assert (log.step, log.planned) == (step, planned)
    assert {tag: log.last(tag) for tag in values} == pytest.approx(values)
    assert log.framework is not None


DIALECT_LINES = [
    ("megatron", " iteration  10/ 500 | elapsed time per iteration (ms): 1500.0 | learning rate: "
     "3.0E-04 | lm loss: 7.1E+00 | loss scale: 8.0 | grad norm: 0.5 |",
     {"loss": 7.1, "step_duration_seconds": 1.5, "loss_scale": 8, "grad_norm": 0.5}),
    ("torchtitan", "[rank0]:[titan] INFO - \x1b[31mstep: 10  \x1b[32mloss:  7.1  \x1b[33mmemory: "
     "47.40GiB(49.9%)  \x1b[34mtps: 12,345\x1b[39m", {"loss": 7.1, "tokens_per_second": 12345}),
    ("verl", "\x1b[36m(TaskRunner pid=7)\x1b[0m step:10 - actor/pg_loss:-0.01 - actor/grad_norm:"
     "np.float64(0.5) - critic/rewards/mean:0.4 - val-core/gsm8k/acc/mean@1:0.5",
     {"loss": -0.01, "grad_norm": 0.5, "reward": 0.4, "val-core/gsm8k/acc/mean@1": 0.5}),
    ("nanogpt", "iter 10: loss 3.25, time 500.00ms, mfu 31.20%",
     {"loss": 3.25, "step_duration_seconds": 0.5}),
    ("nanogpt", "10 train 9.125000", {"loss": 9.125}),
    ("mmengine", "mmengine - INFO - Iter(train) [  10/3000]  lr: 1e-02  eta: 0:01:10  time: 0.25  "
     "loss: 0.5", {"loss": 0.5, "step_duration_seconds": 0.25}),
    ("mindspore", "epoch: 1 step: 10, loss is 0.25", {"loss": 0.25}),
    ("mindformers", "{ Epoch:[  1/  2], step:[   10/   20], loss:[0.5/0.9], per_step_time: 95ms, "
     "overflow cond: True, loss_scale: unavailable, global_norm: [1.5]",
     {"loss": 0.5, "overflow": 1, "grad_norm": 1.5, "step_duration_seconds": 0.095}),
    ("deepspeed", "[INFO] [timer.py:260:stop] epoch=0/micro_step=40/global_step=10, "
     "RunningAvgSamplesPerSec=31.5, CurrSamplesPerSec=32.5", {"samples_per_second": 32.5}),
]  # fmt: skip


@pytest.mark.parametrize(("framework", "line", "values"), DIALECT_LINES)
def test_framework_line(framework, line, values):
    log = read(line + "\n")
    assert (log.framework, log.step) == (framework, 10)
    assert {tag: log.last(tag) for tag in values} == pytest.approx(values)


def test_mindformers_words_for_no_value_are_absent():
    log = read("{ step:[    7/ 1000], loss: N/A, lr: 1.4e-05, grad_norm: NaN, throughput: 9.2T }\n")
    assert log.step == 7
    assert set(log.points) == {"learning_rate", "throughput"}


@pytest.mark.parametrize(("nan_iterations", "points"), [(0, 0), (2, 1)])
def test_megatron_counts_a_nan_loss_instead_of_printing_it(nan_iterations, points):
    log = read(
        " iteration 5/ 9 | elapsed time per iteration (ms): 9.0 | number of skipped iterations:"
        f"   2 | number of nan iterations:   {nan_iterations} |\n"
    )
    assert [math.isnan(value) for _, value in log.points["loss"]] == [True] * points


@pytest.mark.parametrize(
    "text",
    [
        "  Downloading numpy-2.1.0.whl (16.3 MB)\n   ━━━━ 16.3/16.3 MB 9.1 MB/s\n",
        '10.0.0.1 - - [02/Mar/2026:09:00:00 +0000] "GET /?step=3&page=1 HTTP/1.1" 200 512\n',
        "Step 3/10 : RUN pip install torch\nStep 4/10 : COPY train.py .\n",
        "10 packets transmitted, 9 received, 10% packet loss, time 9012ms\n",
        "iteration 5: packet loss 2.5%\nstep 4 stop loss: 101.5\n",
        "INFO 03-02 09:00:00 metrics.py:345] Avg generation throughput: 45.1 tokens/s\n",
        "vLLM API server version 0.9\n" + traceback("torch.OutOfMemoryError: CUDA out of memory."),
        traceback("KeyError: 'user'"),
        traceback("java.lang.OutOfMemoryError: Java heap space"),
        "model.bin:  40%|████      | 1.2G/3.0G [00:10<00:15, 120MB/s]\n",
        bar(5, 100),
        "Namespace(epochs=10, step=5, loss=0.5)\npython run.py --lr 0.1 --train-iters 100\n",
    ],
)
def test_unrelated_log_is_no_training_job(text):
    log = read(text)
    assert (log.framework, log.points["loss"]) == (None, [])


def lines(template, pairs):
    return "".join(template.format(*pair) + " loss 0.5\n" for pair in pairs)


@pytest.mark.parametrize(
    ("template", "pairs", "expected", "planned"),
    [
        ("epoch {}/2 step {}/25", [(1, 10), (1, 20), (2, 10), (2, 20)], [10, 20, 35, 45], 50),
        ("epoch {}/2 step {}/40", [(1, 10), (1, 20), (2, 30), (2, 40)], [10, 20, 30, 40], 40),
        ("epoch {}/2 step {}/20", [(0, 0), (0, 10), (1, 0), (1, 10)], [0, 10, 20, 30], 40),
        ("epoch {} step {}", [(1, 10), (1, 20), (2, 10), (3, 10)], [10, 20, 30, 40], None),
        ("epoch {}/4 step {}/4000", [(3, 2500), (4, 3500)], [2500, 3500], 4000),
        ("batch {1}/20", [(1, 10), (1, 20), (2, 10)], [10, 20, 30], 20),
    ],
)
def test_steps_count_over_the_whole_run(template, pairs, expected, planned):
    log = read(lines(template, pairs))
    assert (log.steps(), log.planned, log.launches) == (expected, planned, 0)


def test_heading_gives_its_epoch_to_the_lines_below():
    epoch = "Epoch {}/3\n-------\nloss: 2.5 [  100/  300]\nloss: 2.0 [  300/  300]\n"
    log = read(epoch.format(1) + epoch.format(2))
    assert (log.steps(), log.planned, log.launches) == ([100, 300, 400, 600], 900, 0)


def test_epochs_are_the_steps_when_nothing_finer_is_printed():
    epoch = "Epoch {0}/9\ntrain Loss: 0.{0} Acc: 0.7\nval Loss: 1.{0} Acc: 0.6\n"
    log = read(epoch.format(1) + epoch.format(2))
    assert log.points["loss"] == [(1, 0.1), (2, 0.2)]
    assert log.points["eval_loss"] == [(1, 1.1), (2, 1.2)]


def test_means_and_validation_losses_are_not_the_loss():
    log = read(
        steps(10, 20)
        + "Epoch 1 average loss: 5.5\nTest: [10/79] Loss 0.9\nEval at step 20: loss 1.5\n"
        + "Saved best model at step 20, loss: 0.1\nTraining finished.\nfinal train loss: 7.5\n"
    )
    assert log.steps() == [10, 20]
    assert log.points["eval_loss"] == [(20, 1.5)]
    assert (log.launches, log.outcome, len(log.of(said.Activity))) == (0, "finished", 1)


def test_recalling_an_earlier_step_is_no_launch():
    log = read(steps(10, 90) + "Training finished.\nBest result: step 30, loss 0.1\n")
    assert (log.step, log.launches, log.outcome) == (90, 0, "finished")


def test_validation_batches_in_the_words_of_training_batches():
    pairs = [(1, 50, 100), (1, 100, 100), (1, 5, 10), (1, 10, 10), (2, 50, 100)]
    log = read(lines("Epoch: [{}][{}/{}]", pairs))
    assert (log.steps(), log.launches) == ([50, 100, 150], 0)


def test_losses_without_steps_are_counted_or_show_life_within_their_epoch():
    losses = "loss: 2.5\nloss: 2.0\n"
    assert (read(losses).steps(), read(losses).framework) == ([1, 2], None)
    assert read("Epoch 1\n" + losses).of(said.Activity)


def test_nanogpt_estimates_stay_apart_from_its_step_losses():
    log = read(
        "iter 90: loss 3.5, time 5.00ms\nstep 100: train loss 3.1, val loss 3.3\n"
        "iter 100: loss 3.25, time 5.00ms\n"
    )
    assert log.points["loss"] == [(90, 3.5), (100, 3.25)]
    assert log.points["eval_loss"] == [(100, 3.3)]


def test_ranks_that_share_a_log_count_once():
    labelled = lines("[rank {}] step {}", [(0, 1), (0, 2), (0, 3), (1, 1), (1, 2), (1, 3), (1, 4)])
    unlabelled = lines("step {}", [(1,), (1,), (2,), (1,), (2,), (3,), (4,)])
    for log in (read(labelled), read(unlabelled)):
        assert (log.steps(), log.launches) == ([1, 2, 3, 4], 0)


@pytest.mark.parametrize(
    "between",
    [
        "",
        traceback("ValueError: bad batch"),
        "Training finished.\n",
        "nohup: ignoring input\nResuming from checkpoint out/ckpt.pt\nStart training\n",
        "Killed\nnohup: ignoring input\n",
        "Training finished.\nnohup: ignoring input\n",
    ],
)
def test_one_launch_lies_between_two_attempts(between):
    log = read(steps(10, 100) + between + steps(60, 80))
    assert (log.launches, log.step, log.ending) == (1, 80, None)
    assert log.steps()[-4:] == [100, 60, 70, 80]


def test_start_of_each_epoch_is_no_launch():
    assert read(f"Start training\n{steps(10, 20)}Start training\n{steps(30, 40)}").launches == 0


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("2026-03-02 09:00:01,500 - INFO -", datetime(2026, 3, 2, 9, 0, 1, 500_000)),
        ("[2026/03/02 09:00:01]", datetime(2026, 3, 2, 9, 0, 1)),
        ("03/02/2026 09:00:01 PM - INFO -", datetime(2026, 3, 2, 21, 0, 1)),
        ("2026-03-02T09:00:01Z", datetime(2026, 3, 2, 9, 0, 1, tzinfo=timezone.utc)),
        ("2026-03-02T09:00:01+08:00", datetime(2026, 3, 2, 1, 0, 1, tzinfo=timezone.utc)),
        ("[09:00:01]", None),
        ("2026-19-45 09:00:01", None),
    ],
)
def test_a_line_is_dated_only_by_a_full_date_in_front(stamp, expected):
    (scalars,) = read(f"{stamp} step 1 loss 2.5 eta: 2027-01-01 00:00:00\n").of(said.Scalars)
    assert scalars.times.tolist() == pytest.approx(
        [expected.timestamp() if expected else math.nan], nan_ok=True, abs=1e-3
    )


def test_checkpoints_folders_memory_and_settings():
    log = read(
        "output_dir='saves/sft',\n  Gradient Accumulation steps = 4\n"
        + steps(10, 10)
        + "Checkpoint saved at /data/out/model.pt\nNPU Memory Used: 26.5GB / 32GB\n"
        + "Saving model checkpoint to saves/sft/checkpoint-20\nFailed to save checkpoint\n"
        + "Loading checkpoint saved in /data/other/model.pt\n"
    )
    assert [each.step for each in log.of(said.Checkpoint)] == [10, 20]
    assert [each.path for each in log.of(said.OutputFolder)] == ["saves/sft", "/data/out"]
    assert log.last("device_memory_used_bytes") == 26.5 * 2**30
    assert log.last("device_memory_total_bytes") == 32 * 2**30
    assert log.of(said.Hparams) == [said.Hparams({"gradient_accumulation_steps": 4})]


def test_a_folder_named_just_before_a_launch_belongs_to_it():
    log = read(f"output_dir=one\n{steps(10, 50)}output_dir=two\n{steps(10, 10)}")
    after = log.observations[log.observations.index(log.of(said.Launch)[0]) :]
    assert [each.path for each in after if isinstance(each, said.OutputFolder)] == ["two"]


def test_steps_on_lines_of_their_own_go_back_at_a_resume():
    def blocks(*counts):
        return "".join(f"Step {count}\nloss: 2.5\n" for count in counts)

    reading = read(blocks(10, 20, 30), traceback("ValueError: no"), blocks(20, 30))
    assert (reading.steps(), reading.launches, reading.outcome) == ([10, 20, 30, 20, 30], 1, None)
    assert read("Step 1\nStep 2\n").framework is None


@pytest.mark.parametrize("odd", ["0.5", ".5", "+1", "nan"])
def test_long_numbers_read_in_bulk_are_exact(odd):
    texts = [odd if step == 200 else repr(math.pi * 1e-7 * step) for step in range(1, 400)]
    reading = read("".join(f"step {at} loss {text}\n" for at, text in enumerate(texts, 1)))
    assert [repr(value) for _, value in reading.points["loss"]] == [repr(float(t)) for t in texts]


@pytest.mark.parametrize(
    "line",
    [
        "step {}/50",
        "2026-03-02 09:00:01,500 - job - INFO - Step {} of 50 done",
        "[rank0]: iter [{}/50] took 0.5s",
        "epoch 1/1 batch {}/50",
    ],
)
def test_a_counter_without_a_loss_is_progress_but_proves_no_training(line):
    log = read("".join(line.format(step) + "\n" for step in (29, 30)))
    assert (log.step, log.planned, log.framework) == (30, 50, None)


@pytest.mark.parametrize(
    "text",
    [
        "Step 3/10 : RUN pip install torch\n",
        "Sampling step 3/50\n",
        "Batch 3/50\n",
        "Processing batch 3/50\n",
        "Uvicorn running on port 80\nstep 3/50\n" + bar(3, 50),
        bar(3, 50, "Processed prompts", "est. speed input: 9.5 toks/s"),
        bar(3, 50, "Formatting train dataset"),
    ],
)
def test_other_counters_are_no_progress(text):
    assert read(text).of(said.Progress) == []


def test_the_stages_of_a_script_give_way_to_its_epochs():
    log = read("Step 1/3\nStep 3/3\n" + lines("epoch {}/9", [(n,) for n in range(1, 6)]))
    assert (log.step, log.planned) == (5, 9)


_FRAME = 'Traceback (most recent call last):\n  File "fit.py", line 4, in <module>\n'


@pytest.mark.parametrize(
    ("last_words", "cause"),
    [
        (f"\n{_FRAME}cv2.error: an empty image", "exception"),
        (f"\n{_FRAME}InvalidArgumentError (see above for traceback): had NaN", "not_finite"),
        (f"\n{_FRAME}ProcessExitedException: process 1 terminated with signal SIGSEGV", "killed"),
        ("Killed", "killed"),
        ("Segmentation fault (core dumped)", "killed"),
        ("\nProcess finished with exit code -1073741819 (0xC0000005)", "killed"),
        (
            "\nF0304 10:00:00.1 7 pool.cc:9] Check failed: cudaSuccess, out of memory",
            "out_of_memory",
        ),
        ("\nloader.error: will try the next file", None),
    ],
)
def test_ends_without_the_usual_exception(last_words, cause):
    log = read(f"step 1 loss 0.750\rstep 2 loss 0.625{last_words}\n")
    assert (log.step, log.outcome) == (2, cause)
