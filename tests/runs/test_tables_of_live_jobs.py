"""A live job that writes a table far from its console is told of once."""

import os

import pytest

from tests.support.world import TRACEBACK, healthy_loss, log_lines


@pytest.fixture
def world(audience):
    return audience


class Job:
    """Prints each step, and writes a row for each step or with the mean of each epoch."""

    def __init__(self, world, log, table, by_epoch=False, loss=healthy_loss):
        self.world, self.log, self.table = world, log, table
        self.by_epoch, self.loss, self.step = by_epoch, loss, 0
        if table:
            world.write(table, "epoch,loss\n" if by_epoch else "step,loss\n")

    def train(self, steps):
        for _ in range(steps):
            self.step += 1
            if self.log:
                self.world.write(self.log, log_lines([self.step], self.loss))
            if self.table and not self.by_epoch:
                self.world.write(self.table, f"{self.step},{self.loss(self.step):.4f}\n")
            elif self.table and self.step % 5 == 0:
                mean = sum(map(self.loss, range(self.step - 4, self.step + 1))) / 5
                self.world.write(self.table, f"{self.step // 5},{mean}\n")
            self.world.wait(2)
        return self

    def finish(self):
        self.world.write(self.log, "Training completed.\n")


@pytest.mark.parametrize("log", ["a/nohup.out", "a/logs/slurm-7.out", "jobs/train.log"])
def test_a_table_with_the_logs_losses_joins_it_from_anywhere(world, log):
    Job(world.start(), log, "a/outputs/vit/seed0/history.csv").train(30).finish()
    assert [state for _, state in world.told_within(1000)] == ["finished"]
    assert len(world.runs) == 1


@pytest.mark.parametrize(
    "line",
    [
        "Logging results to outputs/vit",
        "output_dir: ./outputs/vit",
        "Saving checkpoint to outputs/vit/last.pt",
    ],
)
def test_a_table_of_means_joins_the_log_that_names_its_folder(world, line):
    world.start().write("a/nohup.out", f"{line}\n")
    Job(world, "a/nohup.out", "a/outputs/vit/results.csv", by_epoch=True).train(30).finish()
    assert world.told_within(2000) == [("a", "finished")]


@pytest.mark.parametrize("end", ["finished", "crashed"])
def test_a_table_of_means_follows_the_job_that_runs_above_it(world, scripts, end):
    script = scripts.start("a/nohup.out").load_framework()
    script.do(f"os.chdir({str(world.root / 'a')!r})")
    Job(world, "a/nohup.out", "a/outputs/vit/results.csv", by_epoch=True).train(40)
    script.do("print('Training completed.'); sys.exit(0)" if end == "finished" else "1 / 0")
    assert world.told_within(2000) == [("a", end)]


@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_the_next_job_in_the_log_leaves_the_last_ones_table_quiet(world, mode):
    Job(world.start(), "a/nohup.out", "a/outputs/1/history.csv").train(30).finish()
    world.wait(60).write("a/nohup.out", "loading\n", mode)
    second = Job(world.wait(30), "a/nohup.out", "a/outputs/2/history.csv", loss=lambda s: 3 + 1 / s)
    second.train(30)
    world.write("a/nohup.out", TRACEBACK)
    assert world.told_within(2000) == [("a", "finished"), ("a", "crashed")]
    assert [path.rpartition("/a/")[2] for path in world.runs["a"].files] == [
        "nohup.out",
        "outputs/2/history.csv",
    ]


def test_trials_that_begin_alike_each_get_their_own_table(world):
    def loss(decay):
        return lambda step: healthy_loss(step) + decay * max(step - 10, 0) / 100

    world.start()
    jobs = [
        Job(world, f"a/{n}.log", f"a/outputs/{9 - n}/history.csv", loss=loss(n)) for n in (1, 2)
    ]
    for _ in range(40):
        for job in jobs:
            job.train(1)
    jobs[0].train(250).finish()
    assert world.told_within(1000) == [("a/2", "stalled"), ("a/1", "finished")]
    assert world.runs["a/2"].files[-1].endswith("outputs/7/history.csv")


def test_a_folder_that_holds_the_tables_of_several_jobs_gives_the_log_none(world):
    world.start().write("a/nohup.out", "output_dir: outputs\n")
    job = Job(world, "a/nohup.out", "a/outputs/vit/results.csv", by_epoch=True)
    other = Job(world, "elsewhere.txt", "a/outputs/cnn/results.csv", by_epoch=True)
    for _ in range(30):
        job.train(1), other.train(1)
    job.train(400)
    assert world.states["a/outputs/cnn"] == "stalled"


def train_together(steps, *jobs):
    for _ in range(steps):
        for job in jobs:
            job.train(1)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("table", [None, "a/x/history.csv"])
def test_a_rerun_with_the_same_seed_is_not_the_finished_jobs_table(world, table, restarts):
    Job(world.start(), "a/x/train.log", table).train(40).finish()
    world.told_within(70)
    rerun = Job(world, None, "b/y/history.csv").train(10)
    if restarts:
        world.start()
    rerun.train(20)
    assert world.told_within(2000) == [("a/x", "finished"), ("b/y", "stalled")]


def test_a_rerun_with_the_same_seed_does_not_take_the_stalled_jobs_table(world):
    Job(world.start(), None, "a/x/history.csv").train(40)
    Job(world.wait(60), "b/y/train.log", None).train(30).finish()
    assert world.told_within(2000) == [("b/y", "finished"), ("a/x", "stalled")]


def test_the_next_job_in_a_named_folder_is_not_the_finished_ones(world):
    world.start().write("a/nohup.out", "output_dir: outputs\n")
    Job(world, "a/nohup.out", None).train(30).finish()
    world.told_within(70)
    Job(world, None, "a/outputs/cnn/results.csv", by_epoch=True).train(60)
    assert world.told_within(2000) == [("a", "finished"), ("a/outputs/cnn", "stalled")]


@pytest.mark.parametrize(("warm_up", "table"), [(10, None), (130, "a/outputs/2/history.csv")])
def test_a_trial_without_a_log_is_not_that_of_one_that_warmed_up_alike(world, warm_up, table):
    def loss(step):
        return healthy_loss(step) + max(step - warm_up, 0) / 100

    job = Job(world.start(), "a/train.log", table)
    train_together(warm_up + 130, job, Job(world, None, "a/outputs/1/history.csv", loss=loss))
    job.train(600).finish()
    assert world.told_within(1000) == [("a/outputs/1", "stalled"), ("a", "finished")]


def test_a_copy_of_its_table_leaves_a_job_crashed(world):
    Job(world.start(), "a/nohup.out", "a/history.csv").train(30)
    world.write("a/nohup.out", TRACEBACK)
    world.told_within(70)
    world.write("backup/a/history.csv", (world.root / "a/history.csv").read_text())
    world.told_within(2000)
    assert world.states["a"] == "crashed"


@pytest.mark.skipif(os.geteuid() != 0, reason="gives files to other users")
def test_another_users_table_is_not_the_logs(world):
    jobs = Job(world, "a/x/train.log", None), Job(world, None, "b/y/history.csv")
    os.chown(world.write("a/x/train.log", ""), 1001, -1)
    os.chown(world.root / "b/y/history.csv", 1002, -1)
    world.start()
    train_together(20, *jobs)
    assert set(world.runs) == {"a/x", "b/y"}
