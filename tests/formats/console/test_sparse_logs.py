"""Logs that leave something out: the bar, its end, the word "loss", or a new launch's values."""

import pytest

from tests.support.console import bar, read
from training_exporter.core.vocabulary import Role

CRASH = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 3\n'


def lines(template, counts=(10, 20, 30)):
    return "".join(template.format(n=count, loss=90 / count) + "\n" for count in counts)


def dicts(epochs):
    return "".join(f"{{'loss': {3 / epoch}, 'epoch': {epoch}}}\n" for epoch in epochs)


def summary(seconds, rate, epoch):
    return (
        f"{{'train_runtime': {seconds}, 'train_samples_per_second': 3.1, "
        f"'train_steps_per_second': {rate}, 'train_loss': 7.5, 'epoch': {epoch}}}\n"
    )


def run_of(world, text):
    world.write("a/train.log", text)
    return world.start().runs["a"]


@pytest.mark.parametrize(
    ("seconds", "rate", "epoch", "step"),
    [(800.0, 0.374, 3.0, 300), (100.0, 3.17, 3.2, 317), (1.0, 3.0, 3.0, 3)],
)
def test_the_trainers_last_dict_tells_the_steps_without_a_bar(seconds, rate, epoch, step):
    log = read(dicts([1.0, 2.0, 3.0]) + summary(seconds, rate, epoch))
    assert (log.step, log.last(), log.outcome, log.launches) == (step, 1, "finished", 0)


def test_its_speed_counts_the_whole_plan_even_after_an_early_stop():
    assert read(bar(30, 90) + "\n" + dicts([1.0]) + summary(45.0, 2.0, 1.0)).step == 30
    banner = "  Num Epochs = 3\n  Total optimization steps = 90\n"
    assert read(banner + dicts([1.0]) + summary(45.0, 2.0, 1.0)).step == 30


def test_an_evaluations_bar_before_the_trainers_first():
    text = "".join(
        f"{bar(0, 7)}{bar(7, 7)}\n{dicts([epoch])}{bar(30 * epoch, 90)}\n" for epoch in (1, 2, 3)
    )
    assert read(text).step == 90


def test_a_dict_after_a_step_is_the_loops_own():
    assert read(lines("step {n}: {{'loss': {loss}, 'epoch': 0.5}}")).points["loss"][-1] == (30, 3)


@pytest.mark.parametrize("cut", [", acc=0.", ", lr=5.1", ",", ", va\x1b[A"])
def test_a_bar_that_the_terminal_cut(cut):
    text = "".join(
        bar(count, 8, "Epoch 2", f"loss={8 / count}").removesuffix("]") + cut for count in (2, 4)
    )
    log = read(text + "\n")
    assert (log.step, log.last()) == (12, 2)
    assert set(log.points) == {"loss", "epoch"}


def test_lightnings_checkpoint_messages():
    log = read(
        "Epoch 0, global step 40: 'val_loss' reached 0.75000 (best 0.75000), saving model to 'a'\n"
        "Epoch 1, global step 80: 'val_loss' was not in top 1\n"
    )
    assert (log.step, log.framework, log.points["eval_loss"]) == (80, "lightning", [(40, 0.75)])


def test_the_losses_of_darknets_layers_are_not_its_loss():
    layer = "v3 (mse loss) Region 9 Avg (IOU: 0.5), count: 4, class_loss = 0.1, total_loss = 0.2\n"
    text = lines(layer + " {n}: {loss}, 5.5 avg loss, 0.001 rate, 2.5 seconds, 64 images")
    assert read(text + layer).points["loss"] == [(10, 9), (20, 4.5), (30, 3)]


@pytest.mark.parametrize(
    "name", ["error", "err", "train error", "obj", "objective", "L", "J", "AvgCost", "SmoothL1"]
)
def test_a_loss_by_another_name(world, name):
    run = run_of(world, lines(f"epoch {{n}}, {name} = {{loss}}"))
    assert (run.step, run.values[Role.LOSS].value) == (30, 3)


def test_such_a_name_gives_way_to_a_loss(world):
    run = run_of(world, lines("epoch {n} error 0.{n} cls_loss {loss}"))
    assert run.values[Role.LOSS].tag == "cls_loss"


@pytest.mark.parametrize("value", ["error: {loss}%", "test error: {loss}", "err5: {loss}"])
def test_an_error_that_is_no_loss(value):
    assert read(lines("epoch {n}, " + value)).framework is None


def test_a_heading_with_its_time():
    assert read(lines("Epoch: {n} | Time: 1m 5s\n\tTrain Loss: {loss}")).step == 30


def test_batches_that_say_training_start_a_launch_even_after_an_evaluation():
    text = lines("Epoch 1, batch {n}, training loss: {loss}")
    log = read(text + "Validating...\n" + text.replace("30", "25"))
    assert (log.step, log.launches) == (25, 1)


@pytest.mark.parametrize(
    ("next_launch", "step", "has_loss"),
    [
        (bar(2, 9, "Epoch 1") + "\n", 2, False),
        (bar(2, 9) + "\n" + CRASH, 2, False),
        (bar(9, 9) + "\n", 30, True),  # It may test the model.
        (CRASH, 30, True),
    ],
)
def test_an_earlier_launchs_loss_goes_when_the_next_one_trains(world, next_launch, step, has_loss):
    run = run_of(world, lines("step {n} loss {loss}") + "nohup: ignoring input\n" + next_launch)
    assert (run.step, Role.LOSS in run.values, "loss" in run.scalars) == (step, has_loss, has_loss)


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("Dice has not improved in 4 rounds, early stopping.", "finished"),
        ("No improvement for 2 epochs, 3 more before early stopping", None),
        ("early stop at 31", "finished"),
        ("Saving weights to out/net_final.weights", "finished"),
        ("Finished: Mon Mar 3 08:15:00 2025", "finished"),
        ("Loss for final step: 3.0.", "finished"),
        ("TrainOutput(global_step=30, training_loss=5.5)", "finished"),
        ("训练顺利结束 (共 2 小时)", "finished"),
        ("本轮训练顺利结束", None),
        ("Обучение завершено.", "finished"),
        ("进程已结束，退出代码为 0", "finished"),
        ("进程已结束，退出代码为 1", "exception"),
        ("Process finished with exit code 139", "killed"),
        ("WARNING: non-finite loss, ending training tensor([nan])", "not_finite"),
        ("WARNING: non-finite loss, sending a report", None),
        ("Exiting from training early", "cancelled"),
        ("CUDA Error: out of memory", "out_of_memory"),
    ],
)
def test_last_words(line, outcome):
    assert read(lines("step {n} loss {loss}") + line + "\n").outcome == outcome


@pytest.mark.parametrize(("counter", "is_run"), [("epoch", True), ("iteration", False)])
def test_a_table_of_errors_is_a_run_if_it_counts_epochs(world, counter, is_run):
    world.write("a/history.csv", f"{counter},error\n" + lines("{n},{loss}"))
    losses = [run.values[Role.LOSS].value for run in world.start().runs.values()]
    assert losses == [3] * is_run


@pytest.mark.parametrize(
    "test",
    [
        bar(0, 90) + bar(90, 90) + "\n",
        "9/9 [==============================] - 1s 5ms/step - loss: 7.5\n",
        "Testing\n" + lines("batch {n} loss 7.5"),
    ],
)
def test_what_first_counts_after_whole_epochs_is_a_test(test):
    log = read(lines("Epoch {n} loss {loss}", (1, 2, 3)) + test)
    assert (log.step, log.last(), log.launches) == (3, 30, 0)


def test_steps_restart_after_an_evaluation_that_names_the_epoch():
    log = read("".join(lines("step {n} loss {loss}") + f"Epoch {n} val acc 0.5\n" for n in (1, 2)))
    assert (log.step, log.launches) == (60, 0)


@pytest.mark.parametrize(
    "heading", ["Fold 2, Epoch {n}/90", "Running epoch {n}", "Época {n}/90", "Iter {n}/90 summary"]
)
def test_headings_with_more_words(heading):
    assert read(lines(heading + "\n  loss: {loss}")).points["loss"][-1] == (30, 3)


def test_an_epoch_within_a_sentence_is_no_heading():
    log = read(lines("Epoch {n}/90\nloss: {loss}") + "Early stopping\nModel is from epoch 10/90\n")
    assert (log.step, log.outcome, log.launches) == (30, "finished", 0)


def test_rows_are_counted_under_names_with_spaces_between_tabs(world):
    run = run_of(world, "Train Loss\tTest Loss\t\n" + lines("{loss}\t7.5\t"))
    assert (run.step, run.values[Role.LOSS].value) == (3, 3)


def test_the_steps_of_a_schedule_are_no_step():
    assert read("lr 0.1 lr_steps [7000, 9000]\n").step is None
