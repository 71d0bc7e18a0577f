"""Words of a finish, and when they are not one."""

import pytest

from tests.support.console import read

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


@pytest.mark.parametrize(("stages", "outcome"), [(2, "finished"), (3, None)])
def test_a_finish_short_of_the_plan_is_routine_once_outlived_twice(stages, outcome):
    lines = (f"step {n}0/900 loss 1.{n}\nTraining finished\n" for n in range(1, stages + 1))
    assert read(*lines).outcome == outcome


def test_an_early_stop_that_the_last_epoch_outlived_is_a_remark():
    lines = (f"Epoch {n}, loss 1.{n}\nEarly stopping: best so far\n" for n in (1, 2))
    assert read(*lines).outcome is None
