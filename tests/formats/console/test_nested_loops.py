"""Loops within loops, and an epoch's lines that take turns with those of its steps."""

import pytest

from tests.support.console import bar, read


def rounds(heading, template):
    return "".join(
        heading.format(r=r)
        + "".join(template.format(e=e, loss=f"{9 - r}.{9 - e}") + "\n" for e in (1, 2, 3))
        for r in (1, 2, 3, 4)
    )


@pytest.mark.parametrize(
    ("heading", "template", "planned"),
    [
        ("Iteration {r}/25\n", "Epoch {e}/3 loss={loss}", 25),
        ("== Iteration {r} ==\n", "  epoch {e}: loss {loss}", None),
        ("Round {r}/25\n", "Epoch {e}/3 - Loss: {loss}", 25),
        ("Round {r}\n", "Local Epoch {e} step 5/5 loss {loss}", None),
    ],
)
def test_an_outer_loop_counts_where_its_epochs_start_again(heading, template, planned):
    log = read(rounds(heading, template))
    assert (log.step, log.planned, log.last(), log.launches) == (4, planned, 5.6, 0)


def test_long_trainings_under_a_counter_are_launches():
    fit = "".join(f"Epoch {e} loss {30 - e}.5\n" for e in range(1, 21))
    log = read(f"Iteration 1\n{fit}Iteration 2\n{fit}")
    assert (log.step, log.launches) == (20, 1)


def test_a_job_whose_iterations_run_through_its_epochs_can_start_again():
    launch = "".join(f"Iteration {e}\nEpoch {e} loss {9 - e}.5\n" for e in (1, 2, 3))
    assert read(launch + "Iteration 4\nEpoch 1 loss 8.5\n").launches == 1


def test_local_epochs_count_where_there_are_no_rounds():
    lines = (f"Local Epoch {e} step {n}/8 loss 1.{e}{n}\n" for e in (1, 2, 3) for n in (4, 8))
    assert read(*lines).step == 24


def test_clients_that_take_turns_are_one_launch():
    log = read(rounds("", "Client 7 Epoch {e}/3 loss: {loss}"))
    assert (log.step, log.last(), log.launches) == (12, 5.6, 0)


def test_of_two_named_epochs_the_outer_counts():
    pairs = [(out, inner) for out in (1, 2) for inner in (0, 1, 2)]
    log = read(*(f"epoch_out: {o}, epoch_in: {i}, loss: {9 - o}.{9 - i}\n" for o, i in pairs))
    assert (log.step, log.last(), log.launches) == (2, 7.7, 0)


def test_an_epochs_line_that_repeats_the_step_does_not_count_it_again():
    log = read(
        *(f"step {e}5/90 loss=2.{e}5\nEpoch {e}/9 | avg_loss=7.5 | step={e}5\n" for e in (1, 2, 3))
    )
    assert (log.step, log.planned, log.last()) == (35, 90, 2.35)


def test_a_bare_count_of_epochs_between_bare_counts_of_batches():
    epoch = "25/50, loss 2.{e}\n50/50, loss 1.{e}\nFinish {e}/8, loss 7.5\n"
    log = read(*(epoch.format(e=e) for e in (1, 2, 3)))
    assert (log.step, log.last(), log.launches) == (150, 1.3, 0)


def test_a_nameless_counter_may_be_the_epoch_of_many_losses():
    assert read("[1/9] loss 2.5\n[2/9] loss 1.9\n[2/9] loss 1.7\n[2/9] loss 1.5\n").last() == 1.5


def test_epochs_that_are_printed_as_fractions():
    assert read(*(f"EPOCH: {n}0.000  loss: 1.{9 - n}\n" for n in (1, 2, 3))).step == 30


def test_a_bare_bar_that_moves_between_losses_takes_over_from_their_count():
    checks = "loss: 2.6\nloss: 2.5\nloss: 2.4\n"
    log = read(checks, *(bar(n, 200) + f"\nloss: 1.{n}\n" for n in (10, 20, 30)))
    assert (log.step, log.planned, log.last()) == (30, 200, 1.3)


def test_the_blocks_of_a_learning_iteration():
    block = "Learning iteration {n}0/900\n  Surrogate loss: 0.{n}\n  Total time: {n}.5s\n"
    log = read(*(block.format(n=n) for n in (1, 2, 3)))
    assert (log.step, log.planned, log.last("Surrogate_loss"), log.outcome) == (30, 900, 0.3, None)


def test_rounds_within_an_epoch_count_nothing():
    log = read(*(f"Epoch {e}/9 loss 1.{e}\nRound 1\nRound 2\n" for e in (1, 2, 3)))
    assert (log.step, log.planned) == (3, 9)


def test_long_rounds_read_the_same_in_bulk():
    inner = [f"Local Epoch 1 iter {n}/300 loss 1.{n:03}\n" for n in range(1, 301)]
    lines = [line for r in range(1, 7) for line in (f"Iteration {r}\n", *inner)]
    assert read("".join(lines)).meaning == read(*lines).meaning


@pytest.mark.parametrize("template", ["Epoch {n}/30\nloss 1.{n}\n", "loss 1.{n}\n"])
def test_a_first_round_may_hold_a_whole_training(template):
    log = read("Round 1/5\n", *(template.format(n=n) for n in range(1, 8)))
    assert (log.step, log.last()) == (7, 1.7)


def test_the_latest_of_a_rounds_losses_counts():
    log = read(rounds("Round {r}/25\n", "loss {loss}"))
    assert (log.step, log.planned, log.last(), log.launches) == (4, 25, 5.6, 0)


def test_a_long_round_is_no_stall(world):
    world.write("a/train.log", rounds("Round {r}/25\n", "loss {loss}"))
    world.start()
    for n in range(120):
        world.write("a/train.log", f"loss 5.{500 - n}\n")
        assert world.wait(60).states == {"a": "running"}
