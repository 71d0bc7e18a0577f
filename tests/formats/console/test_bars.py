"""Progress bars, and the Hugging Face dicts that take their steps from them."""

import pytest

from tests.support.console import WIPE, bar, new_parser, read
from tests.support.console_logs import TRAINER_SUMMARY, lightning, nested_bar, traceback, trainer
from training_exporter.core import observations as said


def draw(total, label="", last=None):
    return "".join(bar(count, total, label) for count in range((last or total) + 1)) + "\n"


def has_true_steps(log):
    return all(value == step + 0.5 for step, value in log.points["loss"])


def test_plain_bar_gives_progress_plan_and_pace():
    log = read(draw(100, last=7))
    assert (log.step, log.planned, log.framework) == (7, 100, None)
    assert log.of(said.Progress)[-1].seconds_per_step == 1.5


@pytest.mark.parametrize(
    "label",
    [
        "Loading checkpoint shards",
        "Map",
        "Generating train split",
        "Evaluating",
        "验证",
        "Embedding",
    ],
)
def test_other_work_is_activity(label):
    log = read(draw(5, label))
    assert (log.step, log.planned) == (None, None)
    assert log.of(said.Activity)


def test_a_bar_that_stands_still_is_no_activity():
    parser = new_parser()
    redraw = (bar(3, 5, "Evaluating") + "\n").encode()
    assert parser.feed(redraw)
    assert parser.feed(redraw * 3) == []


@pytest.mark.parametrize("draw_every", [1, 3])
@pytest.mark.parametrize("burst", [0, 4, 100])
@pytest.mark.parametrize("every", [1, 10])
def test_dicts_get_their_true_steps_however_late(every, burst, draw_every):
    log = read(trainer(400, every=every, burst=burst, draw_every=draw_every))
    assert log.steps() == list(range(every, 401, every))
    assert has_true_steps(log)
    assert (log.step, log.planned, log.framework) == (400, 1000, "huggingface")


def test_late_dicts_go_by_their_epoch_when_the_bar_left_no_marks():
    log = read(trainer(400, every=50, burst=4, wipes=False))
    assert len(log.steps()) == 8
    assert has_true_steps(log)


def test_other_messages_through_the_bar_do_not_shift_the_dicts():
    text = trainer(100, burst=3).replace(
        bar(45, 1000), f"{bar(45, 1000)}{WIPE}hello\n{bar(45, 1000)}"
    )
    assert has_true_steps(read(text))


def test_dicts_without_a_bar_go_by_the_banner():
    banner = "***** Running training *****\n  Num Epochs = 2\n  Total optimization steps = 1,000\n"
    log = read(banner + "{'loss': 2.5, 'epoch': 0.1}\n{'loss': 2.0, 'epoch': 0.2}\n")
    assert (log.steps(), log.step, log.planned) == ([50, 100], 100, 1000)


@pytest.mark.parametrize(("epoch", "launches"), [(0.0, 1), (0.1, 1), (2.9, 0)])
def test_dicts_without_a_bar_whose_epoch_starts_over_are_another_job(epoch, launches):
    log = read("".join(f"{{'loss': 2.5, 'epoch': {one}}}\n" for one in (1.0, 2.0, 3.0, epoch)))
    assert (log.launches, log.step) == (launches, 1 if launches else 4)


def test_evaluation_and_the_mean_of_the_run():
    evaluation = nested_bar(20) + "{'eval_loss': '1.5', 'epoch': '2'}\n"
    log = read(trainer(20, 20) + evaluation + TRAINER_SUMMARY + "  train_loss = 7.25\n" + draw(4))
    assert (log.steps(), log.points["eval_loss"]) == ([10, 20], [(20, 1.5)])
    assert (log.step, log.planned, log.launches, log.outcome) == (20, 20, 0, "finished")


@pytest.mark.parametrize("total", [1000, 500])
@pytest.mark.parametrize("end", ["\n", "\n" + traceback("ValueError: x"), TRAINER_SUMMARY])
def test_trainer_relaunch(end, total):
    log = read(trainer(60) + end + trainer(50, total, first=41))
    assert (log.launches, log.step, log.planned, log.ending) == (1, 50, total, None)
    assert log.steps()[-2:] == [60, 50]


def test_a_preparation_bar_gives_way_to_the_training_bar():
    log = read(draw(300) + trainer(20))
    assert (log.step, log.planned, log.steps()) == (20, 1000, [10, 20])


@pytest.mark.parametrize("length", [5, 200])
def test_lightning_has_one_point_a_step(length):
    log = read(lightning(3, length))
    assert log.steps() == list(range(1, 3 * length + 1))
    assert has_true_steps(log)
    assert (log.launches, log.planned, log.framework) == (0, None, "lightning")


def test_lightning_launches():
    first = lightning(2, 5) + "`Trainer.fit` stopped: `max_epochs=2` reached.\n"
    test_only = read(first + "GPU available: True (cuda), used: True\n" + draw(3, "Testing"))
    assert (test_only.launches, test_only.outcome) == (0, "finished")
    again = read(first + lightning(1, 5, version=1))
    assert (again.launches, again.step, again.outcome) == (1, 5, None)


def test_unchanged_values_are_not_repeated_but_a_nan_loss_is():
    values = ["2.5", "2.5", "2.0", "nan", "nan"]
    text = "".join(bar(n, 9, postfix=f"loss={v}, lr=0.1") for n, v in enumerate(values, 1))
    log = read(text)
    assert (log.steps(), log.steps("learning_rate")) == ([1, 3, 4, 5], [1])


def test_a_bar_for_each_epoch_with_validation_between():
    summaries = [f"Epoch {epoch}/4 train_loss: {epoch}.5\n" for epoch in (1, 2, 3)]
    late = read((draw(20, "Training") + draw(4)) * 3 + "".join(summaries))
    assert (late.step, late.launches) == (60, 0)
    assert late.points["loss"] == [(20, 1.5), (40, 2.5), (60, 3.5)]


def test_unlabelled_training_and_validation_bars_are_told_apart_by_the_second_epoch():
    assert read((draw(20) + draw(4)) * 3).step == 60


def test_the_bar_of_batches_wins_over_the_bar_of_epochs():
    text = ""
    for epoch in range(3):
        text += bar(epoch, 10, "Epochs") + "\n"
        text += "".join(bar(n, 8, postfix=f"loss={epoch}.{n}") + "\x1b[A\n" for n in range(9))
    log = read(text)
    assert (log.step, log.launches) == (24, 0)


def test_lines_count_the_steps_when_the_bar_counts_micro_batches():
    text = "".join(
        bar(n, 400, "Training") + (f"\nstep {n // 4}/100 loss 1.5\n" if n % 8 == 0 else "")
        for n in range(1, 30)
    )
    log = read(text)
    assert (log.step, log.planned, log.steps(), log.launches) == (6, 100, [2, 4, 6], 0)


def test_ranks_that_each_draw_a_bar():
    log = read("".join(bar(n, 50, postfix="loss=1.5") for n in (0, 1, 0, 1, 2, 3, 2, 4, 3, 4)))
    assert (log.step, log.launches) == (4, 0)


def test_a_surviving_rank_that_goes_on_to_validate_is_no_launch():
    log = read(
        draw(20, "Epoch 1") + draw(4) + draw(20, "Epoch 2", 9) + traceback("KeyError") + draw(4)
    )
    assert (log.step, log.launches, log.outcome) == (29, 0, "exception")


def test_yolo():
    row = "       2/50      3.5G      1.25      1.5      1.3        50       640"
    log = read(bar(4, 10, row) + "\n" + draw(2, "     Class     Images  Instances"))
    assert (log.step, log.planned, log.points["box_loss"]) == (14, 500, [(14, 1.25)])


@pytest.mark.parametrize(
    "middle",
    [
        "[==============================] - 2s 250ms/step",
        "━━━━━━━━ 2s 250ms/step",
        "- 2s - 250ms/step",
    ],
)
def test_keras(middle):
    epoch = "Epoch {0}/2\n8/8 {1} - loss: 0.{0} - val_loss: 1.{0}\n"
    halfway = read(epoch.format(1, middle))
    assert (halfway.step, halfway.planned, halfway.ending) == (8, 16, None)
    assert halfway.of(said.Progress)[-1].seconds_per_step == 0.25
    log = read(epoch.format(1, middle) + epoch.format(2, middle) + f"3/3 {middle} - loss: 9.9\n")
    assert (log.points["loss"], log.last("eval_loss")) == ([(8, 0.1), (16, 0.2)], 1.2)
    assert (log.framework, log.outcome) == ("keras", "finished")


@pytest.mark.parametrize(("epochs", "last", "step"), [(2, 15, 30), (3, 15, 45), (3, 14, 45)])
def test_a_bar_of_epochs_around_the_training_bar_gives_the_plan(epochs, last, step):
    text = bar(0, 3, "Epochs")
    for done in range(1, epochs + 1):
        text += draw(15, "Training", last) + bar(done, 3, "Epochs")
    log = read(text + "\n")
    assert (log.step, log.planned, log.launches) == (step, 45, 0)


def test_a_bar_of_epochs_does_not_multiply_a_bar_of_the_whole_run():
    text = "".join(
        bar(step, 45, "Training") + (bar(step // 15, 3, "Epochs") if step % 15 == 0 else "")
        for step in range(46)
    )
    log = read(text + "\n")
    assert (log.step, log.planned) == (45, 45)
