"""Lines and tables that look like a loss, a step or a finish, and those that are one."""

import pytest

from tests.support.console import bar, read
from training_exporter.core.vocabulary import Role


def lines(template, counts=(10, 20, 30)):
    return "".join(template.format(n=count, loss=9 / count) + "\n" for count in counts)


def losses_of(world, name, text):
    world.write(f"a/{name}", text)
    values = (run.values.get(Role.LOSS) for run in world.start().runs.values())
    return [value and value.value for value in values]


SOLVER = lines("iter {n} error 7.5", range(1, 9))


@pytest.mark.parametrize(
    ("name", "line", "is_run"),
    [
        ("job.log", "iteration {n}: error = {loss}", False),
        ("job.log", "step {n}: L = {loss}, T = 290.5", False),
        ("job.log", "epoch {n} error: {loss} m", False),
        ("job.log", "epoch 17000000{n} err={loss}", False),
        ("job.log", "epoch {n} | train {loss}s | val 0.2s", False),
        ("job.log", "batch {n} cost: {loss} min", False),
        ("job.log", "iteration {n}: error = {loss}, lr = 0.1", True),
        ("train.log", "iteration {n}: error = {loss}", True),
    ],
)
def test_an_error_makes_a_run_only_with_a_sign_of_training(world, name, line, is_run):
    assert losses_of(world, name, lines(line)) == [0.3] * is_run


@pytest.mark.parametrize("counter", ["step", "epoch"])
@pytest.mark.parametrize("template", ["{line}\n{solver}", "{solver}{line}\n"])
def test_an_inner_solver_counts_no_steps(world, counter, template):
    line = counter + " {n} loss {loss}"
    world.write("a/train.log", lines(template.format(line=line, solver=SOLVER), (1, 2, 3)))
    run = world.start().runs["a"]
    assert (run.step, run.values[Role.LOSS].value) == (3, 3)


def test_a_long_evaluation_after_the_trainers_last_step():
    training = bar(0, 4) + bar(4, 4) + "\n{'loss': 0.5, 'epoch': 1.0}\n"
    log = read(training + "".join(bar(count, 9) for count in range(10)) + "\n")
    assert (log.step, log.launches) == (4, 0)


@pytest.mark.parametrize(
    ("line", "is_finish"),
    [
        ("加载训练数据完成", False),
        ("训练尚未完成", False),
        ("训练异常结束", False),
        ("本epoch训练结束", False),
        ("Saving rows to data/split_final.csv", False),
        ("Max retries reached, stopping", False),
        ("Early stopping at 2/5", False),
        ("Episode 4: max steps reached", False),
        ("| End of training | test loss 7.5 | test ppl 99.5", True),
        ("Reached max steps, exiting", True),
        ("Maximum number of iterations reached.", True),
        ("Early stopping as the target is met", True),
        ("Training stopped: no improvement in 5 epochs", True),
        ("Training terminated normally", True),
        ("Pipeline completed successfully", True),
    ],
)
def test_finishes(line, is_finish):
    assert (read(lines("step {n} loss {loss}") + line + "\n").outcome == "finished") == is_finish


@pytest.mark.parametrize(
    "line",
    [
        "epoch {n} loss_history: [7.5, 6.5, {loss}]",
        "epoch {n} train losses: [7.5, 7.5, 6.5, 5.5, {loss}] val losses: [7.5, 7, 7, 7, 8.5]",
        "epoch {n} losses: [{loss}, 0.1, 0.2]",
        "epoch {n} loss: [train: {loss}, val: 7.5]",
        "epoch {n} | train: {loss} | val: 7.5",
        "epoch {n} | train MSE: {loss} | gate loss: 7.{n}",
        "step {n} fake loss: 7.{n} generated loss: {loss}",
        "[  0]      {n} || B: 7.5 | C: 6.5 | T: {loss} || ETA: 1:00:00 || timer: 0.5",
        "INFO -    {n} -  80.50 sent/s -  900.25 words/s - MLM-en:  {loss} - LR: 1.0e-04",
    ],
)
def test_the_loss_among_its_like(world, line):
    assert losses_of(world, "job.log", lines(line)) == [0.3]


def test_a_bare_train_that_rises_is_no_loss(world):
    assert losses_of(world, "job.log", lines("epoch {n} | train: 0.{n} | val: 0.2")) == [None]


@pytest.mark.parametrize(
    ("line", "between"),
    [
        ("Training epoch 1, loss {}\n", ""),
        ("step 20 loss {}\n", "Start training from scratch\n"),
    ],
)
def test_a_relaunch_that_comes_no_further(line, between):
    assert read(line.format(2.5) + between + line.format(1.5)).last() == 1.5


@pytest.mark.parametrize(
    ("name", "text", "is_run"),
    [
        ("m.csv", "epoch,loss\n" + lines("Epoch {n},{loss}"), True),
        ("m.csv", ("轮次,训练损失\n" + lines("{n},{loss}")).encode("gbk"), True),
        ("m.jsonl", lines("{{'step': {n}, 'loss': {loss}, 'best': None, 'x': nan}}"), True),
        ("results.csv", "round,win,loss\n" + lines("{n},1,{n}"), False),
        ("results.csv", "batch_size,num_epochs,lr\n" + lines("{n},{n},{loss}"), False),
    ],
    ids=["named", "gbk", "python", "games", "search"],
)
def test_tables(world, name, text, is_run):
    assert losses_of(world, name, text) == [0.3] * is_run
