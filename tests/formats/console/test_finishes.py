"""Words of a finish, and when they are not one."""

import pytest

from tests.support.console import read
from tests.support.world import TRACEBACK

EPOCHS = "".join(f"Epoch {n}, loss {9 - n}.5\n" for n in (1, 2, 3))


@pytest.mark.parametrize(
    "line",
    [
        "Retraining complete.",
        "Training Finished 🚀 Best Epoch: 2",
        "Done! The weights are in out/",
        "Done, wrote the adapter",
        "[main] DONE final=out/last",
        "Job end at Mon Mar  2 10:00:00 2026",
        "Grid sweep complete",
        "All three networks trained successfully!",
        "train encoder completed, total time: 91.5",
        "Finished train of the encoder",
        "Treino concluído com sucesso",
        "Training beendet",
        "모델 학습이 완료되었습니다.",
        "Early stopping: 8 rounds brought no gain",
        "Early stopping stage 2",
        "The goal was reached. Terminating training.",
        "[EarlyStopping] triggered",
        "Training stopped at epoch 3 as the score did not improve",
    ],
)
def test_a_finish(line):
    assert read(f"{EPOCHS}{line}\n").outcome == "finished"


@pytest.mark.parametrize(
    "line",
    [
        "Done, saving a checkpoint",
        "Done. Now the validation",
        "Engine run complete.",
        "train loader finished",
        "Finished train_step",
        "The epoch_out 3 of training is finished",
        "Early stopping in 2 epochs",
        "Early stopping check passed",
        "Early stopping: 2/6",
        "Early stopping: 2 of 6",
        "Early stopping: 3 epochs left",
        "Done, on to the next file",
        "Finished computing train accuracy",
        "Finished saving training state",
        "Training checkpoint upload complete",
        "Training chunk 2 complete",
        "Training done for task A",
        "Training interrupted. Saving the weights and continuing",
        "EarlyStopping: no improvement for 2 epochs",
    ],
)
def test_no_finish(line):
    assert read(f"{EPOCHS}{line}\n").outcome is None


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("Fine-tuning failed: shapes differ", "exception"),
        ("Training interrupted. Saving the weights", "cancelled"),
    ],
)
def test_what_a_handler_prints(line, outcome):
    assert read(f"{EPOCHS}{line}\n").outcome == outcome


@pytest.mark.parametrize("order", [1, -1])
def test_a_traceback_outranks_a_handler_that_says_interrupted(order):
    assert read(EPOCHS, *["Training interrupted.\n", TRACEBACK][::order]).outcome == "exception"


@pytest.mark.parametrize(("last", "outcome"), [(10, None), (50, "finished")])
def test_a_finish_that_was_outlived_counts_only_at_the_end_of_the_plan(last, outcome):
    lines = (f"Epoch {n}/50 loss 1.{n}\nTraining finished\n" for n in (5, last))
    assert read(*lines).outcome == outcome


def test_an_early_stop_that_the_last_epoch_outlived_is_a_remark():
    lines = (f"Epoch {n}, loss 1.{n}\nEarly stopping: best so far\n" for n in (1, 2))
    assert read(*lines).outcome is None
