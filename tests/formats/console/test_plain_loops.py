"""Loops that name little, run side by side, or stop in words of their own."""

import pytest

from tests.support.console import bar, read
from training_exporter.core.vocabulary import Role

SUMMARY = "{'train_runtime': 6.0, 'train_steps_per_second': 1.0, 'train_loss': 7.5, 'epoch': 1.0}\n"


def lines(template, counts=(1, 2, 4)):
    return "".join(
        template.format(n=count, loss=f"{0.5 + 4 / count:.4f}") + "\n" for count in counts
    )


@pytest.mark.parametrize(
    ("template", "loss"),
    [
        ("Epoch {n}: {loss}", 1.5),
        ("epoch {n}/9 - {loss}", 1.5),
        ("Epoch {n}: 0.9{n}00", None),
        ("Epoch {n}: {loss} s", None),
        ("Epoch {n} | Train: {loss}", 1.5),
        ("Epoch {n} | Total={loss} | Edge=0.25", 1.5),
        ("에폭 {n}, 훈련 손실: {loss}, 검증 손실: 9.5", 1.5),
        ("Epoch {n} | RMSE train {loss} | RMSE test 9.5", 1.5),
        ("Update {n} | pi_loss {loss} | v_loss {n}.25", 1.5),
        ("epoch 1\n1-{n}0 loss: {loss}", 1.5),
        ("batch {n} cost: {loss}", None),
        ("Epoch 1\nbatch {n} cost: {loss}", 1.5),
        ("Cost after iteration {n}: {loss}", 1.5),
        ("uploaded out/epoch={n}-loss={loss}.ckpt", None),
    ],
)
def test_what_is_a_loss(world, template, loss):
    world.write("a/job.log", lines(template))
    run = next(iter(world.start().runs.values()), None)
    found = run and run.values.get(Role.LOSS)
    assert (found and found.value) == loss


def test_a_loss_with_its_own_name_counts_once_it_changes():
    assert read("style_loss: 0.5\n" * 3).step is None
    log = read("aux_loss: 0.5\n" + lines("style loss: {loss}"))
    assert (log.step, log.last("style_loss")) == (2, 1.5)


def test_a_line_of_settings_is_no_step():
    log = read("batch=8 | lr=0.01 | epochs=30\n" + lines("Epoch {n}\ntrain loss {loss}"))
    assert (log.step, log.last(), log.launches) == (4, 1.5, 0)


def test_what_was_evaluated_is_no_step():
    log = read(lines("step {n} loss {loss}") + lines("Evaluated {n}0/70 loss 9.5"))
    assert (log.step, log.launches, log.outcome) == (4, 0, None)


def test_epochs_that_print_only_an_evaluation():
    log = read(lines("Epoch {n} val loss {loss}"))
    assert (log.step, log.last("eval_loss"), log.points["loss"]) == (4, 1.5, [])


@pytest.mark.parametrize("template", ["epoch {n} loss {loss}", "Epoch {n}/9\n{pid}loss {loss}"])
def test_a_worker_that_is_epochs_behind_is_no_new_launch(template):
    turns = [(31, 1), (31, 2), (31, 3), (32, 1), (32, 2), (31, 4), (32, 3)]
    text = "".join(
        lines(("{pid}" + template).replace("{pid}", f"(Worker pid={pid}) "), [epoch])
        for pid, epoch in turns
    )
    log = read(text)
    assert (log.steps(), log.last(), log.launches) == ([1, 2, 3, 4], 1.5, 0)


def test_keras_fits_of_one_epoch_may_differ_in_length():
    fits = [(40, 0.5), (10, 9.5), (44, 0.4), (11, 9.5), (38, 0.3)]
    log = read("".join(f"{n}/{n} [=====] - 1s 5ms/step - loss: {loss}\n" for n, loss in fits))
    assert log.points["loss"] == [(40, 0.5), (84, 0.4), (122, 0.3)]


def test_the_trainers_bar_may_fill_after_its_summary():
    text = bar(5, 6) + "\n{'loss': 2.5, 'epoch': 1.0}\n" + SUMMARY + bar(6, 6) + "\n"
    assert (read(text).step, read(text).outcome) == (6, "finished")


def test_dicts_are_counted_beside_a_bar_that_stays_at_0():
    log = read(bar(0, 90) + "\n" + lines("{{'loss': {loss}, 'epoch': 0.0}}"))
    assert (log.step, log.points["loss"]) == (3, [(1, 4.5), (2, 2.5), (3, 1.5)])


def test_a_run_too_short_for_a_dict_has_its_mean_loss(world):
    world.write("a/train.log", bar(6, 6) + "\n" + SUMMARY)
    assert world.start().runs["a"].values[Role.LOSS].value == 7.5


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("Early stopping triggered (patience=4)", "finished"),
        ("fold 1: early stop at epoch 4", "finished"),
        ("Reached the step limit of 4. Ending training.", "finished"),
        ("INFO - Finishing training.", "finished"),
        ("GRU model trained!", "finished"),
        ("Using early stopping", None),
        ("Callbacks: checkpoints, early stopping", None),
        ("3 more bad epochs until stopping training", None),
        ("No improvement, 2 epochs to early stop", None),
        ("Error in the loader, stopping training", None),
        ("Could not read the shard. Stopping training.", None),
        ("2026-01-02 03:04:05.678: F core/kernels/pad.cc:12] rank is too high", "exception"),
        ("2026-01-02 03:04:05.678: W core/kernels/pad.cc:12] rank is high", None),
    ],
)
def test_endings(line, outcome):
    assert read(lines("step {n} loss {loss}") + line + "\n").outcome == outcome
