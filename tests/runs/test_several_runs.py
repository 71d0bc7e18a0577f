"""A job that writes several runs, at once or one for each attempt, is told of once."""

import socket
from unittest.mock import patch

import pytest

from tests.support.attempts import REQUEUED, WORKER_FAILED
from tests.support.ranks_of_torchrun import Ranks
from tests.support.scripts import has_exit_status
from tests.support.world import TRACEBACK, log_lines
from training_exporter.machine.processes.identity import Identities
from training_exporter.stack.demo.event_writer import EventWriter

pytestmark = has_exit_status


@pytest.fixture
def world(audience):
    return audience


class Torchrun:
    """Two ranks. `place` is formatted with the attempt and the rank; a folder gets events."""

    def __init__(self, world, scripts, place, restarts=0, writers=(0, 1), has_group=True):
        self.world, self.place, self.restarts = world, place, restarts
        self.writers, self.has_group = writers, has_group
        self.launcher = scripts.start("a/nohup.out", program="torchrun").load_framework()
        self.attempt, self.step = -1, 0
        self.launch()

    def launch(self, load=3, boot=3):
        self.attempt += 1
        scratch = self.world.root.parent
        self.ranks = Ranks(self.launcher, scratch, self.attempt, self.restarts, self.has_group)
        self.tell, self.events = self.ranks.tell, {}
        self.world.wait(boot).wait(boot)
        if not load:
            self.step += 1
            self.tell(0, f"print('step {self.step} loss 1.0500')")
            self.world.wait(2)
        for rank in self.writers:
            self.open(rank)
        self.world.wait(load)
        return self

    def train(self, steps, with_loss=(0, 1)):
        for _ in range(steps):
            self.step += 1
            for rank in set(self.writers).intersection(with_loss):
                self.log(rank, 1 + 1 / self.step + rank * (self.step % 3) / 50)
            self.tell(0, f"print('step {self.step} loss {1 + 1 / self.step:.4f}')")
            self.world.wait(2)
        return self

    def fail(self, error=f"print({TRACEBACK!r})"):
        self.tell(1, error)
        self.ranks.fail_second()
        self.ranks.terminate_first()
        self.world.wait(1)
        if self.attempt == self.restarts:
            self.launcher.do("sys.exit(1)")
        return self

    def finish(self):
        self.ranks.finish()
        self.launcher.do("sys.exit(0)")

    def path(self, rank):
        return self.world.root / self.place.format(self.attempt, rank)

    def open(self, rank):
        path = self.path(rank)
        if path.suffix:
            self.world.write(path, "")
            self.tell(rank, f"log = open({str(path)!r}, 'a', 1)")
            return
        pid, host = self.ranks.pids[rank], socket.gethostname()
        self.events[rank] = EventWriter(path, self.world.now, host=host, pid=pid)
        self.world.touch(self.events[rank].path)

    def log(self, rank, loss):
        if writer := self.events.get(rank):
            writer.scalars(self.step, self.world.now, {"train/loss": loss})
        else:
            self.tell(rank, f"print('step {self.step} loss {loss:.4f}', file=log)")
        self.world.touch(writer.path if writer else self.path(rank))


@pytest.mark.parametrize("state", ["finished", "crashed", "stalled"])
@pytest.mark.parametrize(
    ("place", "name"),
    [("a/exp/log{1}.txt", "a/exp/log0"), ("a/{1}/train.log", "a/0"), ("a/runs/{1}", "a/runs/0")],
)
def test_ranks_with_files_of_their_own_are_one_run(world, scripts, place, name, state):
    job = Torchrun(world, scripts, place).train(15)
    {"finished": job.finish, "crashed": job.fail, "stalled": lambda: None}[state]()
    assert world.wait(300).told_within() == [(name, state)]
    assert world.states == world.start().states == {name: state}


@pytest.mark.parametrize("rank", [0, 1])
def test_the_rank_that_logs_the_loss_names_the_run_and_it_has_all_ranks(world, scripts, rank):
    job = Torchrun(world, scripts, "a/runs/{1}").train(15, with_loss=[rank])
    assert world.states == {f"a/runs/{rank}": "running"}
    entry = world.exporter.pipeline.registry.by_key[str(job.path(rank))]
    assert len(entry.resources.job.pids) == 3


def test_a_rank_that_logs_only_zeros_does_not_lead(world, scripts):
    job = Torchrun(world, scripts, "a/runs/{1}")
    for _ in range(15):
        job.train(1, with_loss=[1]).log(0, 0.0)
    assert world.states == {"a/runs/1": "running"}


@pytest.mark.parametrize(("broken", "shown"), [([1], {"0", "1"}), ([0, 1], {"0"})])
def test_a_rank_is_shown_for_a_nan_that_the_lead_lacks(world, scripts, broken, shown):
    job = Torchrun(world, scripts, "a/runs/{1}").train(15)
    for _ in range(10):
        job.train(1, with_loss={0, 1}.difference(broken))
        for rank in broken:
            job.log(rank, float("nan"))
    assert set(world.runs) == {f"a/runs/{rank}" for rank in shown}
    assert world.runs[f"a/runs/{broken[0]}"].incidents[0].kind.value == "loss_not_finite"
    job.finish()
    assert world.told_within() == [("a/runs/0", "finished")]


@pytest.mark.parametrize(
    ("end", "state"), [("", "stalled"), ("ranks[1].kill(); ranks[1].wait()", "crashed")]
)
def test_a_rank_that_fails_while_the_lead_goes_on_is_told(world, scripts, end, state):
    job = Torchrun(world, scripts, "a/runs/{1}").train(15)
    job.launcher.do(end)
    for _ in range(20):
        job.train(1, with_loss=[0]).world.wait(20)
    assert world.told_within() == [("a/runs/1", state)]


@pytest.mark.parametrize("failed", ["x", "y"])
def test_two_steps_of_one_allocation_stay_apart(world, scripts, failed):
    steps = {one: scripts.start(f"a/{one}.log", program="srun", SLURM_JOB_ID="7") for one in "xy"}
    for step in range(1, 15):
        steps["x"].train([step])
        steps["y"].say(log_lines([step]))
    for name, step in steps.items():
        step.do("1 / 0" if name == failed else "sys.exit(0)")
    told = {(f"a/{name}", "crashed" if name == failed else "finished") for name in steps}
    assert set(world.told_within()) == told


def test_an_error_that_only_another_ranks_log_holds_is_told(world, scripts):
    job = Torchrun(world, scripts, "a/exp/log{1}.txt").train(15)
    job.tell(1, f"log.write({TRACEBACK!r})")
    world.touch(job.path(1))
    job.fail(error="")
    assert world.told_within() == [("a/exp/log0", "crashed")]
    assert world.runs["a/exp/log0"].message == "KeyError: 'labels'"


def test_trainers_that_share_only_a_launcher_stay_apart(world, scripts):
    Torchrun(world, scripts, "a/runs/{1}", has_group=False).train(15)
    assert world.states == {"a/runs/0": "running", "a/runs/1": "running"}


@pytest.mark.parametrize("is_visible", [False, True])
def test_another_ranks_log_is_a_run_once_another_job_writes_it(world, scripts, is_visible):
    Torchrun(world, scripts, "a/exp/log{1}.txt").train(15).finish()
    world.told_within()
    if is_visible:
        scripts.start("a/exp/log1.txt").load_framework().train(range(1, 9)).do("1 / 0")
    else:
        for step in range(1, 9):
            world.write("a/exp/log1.txt", log_lines([step]))
            world.wait(2)
        world.write("a/exp/log1.txt", TRACEBACK)
    assert world.told_within(100) == [("a/exp/log0", "finished"), ("a/exp/log1", "crashed")]


@pytest.mark.parametrize("state", ["finished", "crashed"])
@pytest.mark.parametrize(
    ("place", "writers", "name"),
    [
        ("a/exp/try{0}.log", [0], "a/exp/try{}"),
        ("a/runs/{0}", [0], "a/runs/{}"),
        ("a/runs/{0}-{1}", [0, 1], "a/runs/{}-0"),
    ],
)
def test_a_restart_in_a_new_place_supersedes_the_run(world, scripts, place, writers, name, state):
    job = Torchrun(world, scripts, place, 1, writers).train(15).fail().launch().train(15)
    job.finish() if state == "finished" else job.fail()
    first, second = name.format(0), name.format(1)
    assert (world.told_within(100), world.restarts_told) == ([(second, state)], {second})
    assert world.runs[second].last_restart.message == "KeyError: 'labels'"
    assert world.states == world.start().states == {first: "inactive", second: state}


def test_steps_on_the_console_before_the_new_run_shows_announce_no_second_restart(world, scripts):
    Torchrun(world, scripts, "a/runs/{0}", 1, [0]).train(15).fail().launch(0).train(15).finish()
    assert (world.told_within(), world.restarts_told) == ([("a/runs/1", "finished")], {"a/runs/1"})


def test_a_rank_that_shows_late_announces_no_second_restart(world, scripts):
    job = Torchrun(world, scripts, "a/runs/{0}-{1}", 1, [1]).train(15).fail().launch().train(4)
    job.writers = (0, 1)
    job.open(0)
    job.train(15).finish()
    told = [("a/runs/1-1", "finished")]
    assert (world.told_within(), world.restarts_told) == (told, {"a/runs/1-1"})


def test_a_new_run_does_not_count_the_failure_on_its_console_again(world, scripts):
    job = Torchrun(world, scripts, "a/runs/{0}", 2, [0]).train(15)
    job.fail(f"print({TRACEBACK + WORKER_FAILED!r})").launch(boot=0.5)
    world.wait(5).wait(5)
    job.train(15)
    run = world.runs["a/runs/1"]
    assert (run.restarts, run.last_restart.message) == (1, "KeyError: 'labels'")


@pytest.mark.parametrize("report", ["", WORKER_FAILED], ids=["bare", "with torchrun's line"])
@pytest.mark.parametrize("place", ["a/runs/{0}-{1}", "a/runs/{0}-{1}/train.log"])
def test_a_restart_that_is_read_all_at_once_is_told_with_its_error(world, scripts, place, report):
    job, error = Torchrun(world, scripts, place, 1).train(15), TRACEBACK + report
    with patch.object(world, "exporter", None):  # No pass is made.
        job.fail(f"print({error!r})").launch(boot=1)
        job.step = 10
        job.train(2)
    job.train(15).finish()
    assert world.told_within() == [("a/runs/1-0", "finished")]
    assert world.restarts_told == {"a/runs/1-0"}
    assert world.runs["a/runs/1-0"].last_restart.message == "KeyError: 'labels'"


def test_a_process_may_seem_to_begin_before_the_last_write_of_the_attempt_before(world, scripts):
    job = Torchrun(world, scripts, "a/runs/{0}", 1, [0]).train(15)
    job.log(0, 1.06)
    failed_at, start_time = world.now, Identities.start_time

    def rounded_down(identities, process):
        return min(start_time(identities, process), failed_at - 0.6)

    with patch.object(Identities, "start_time", rounded_down):
        job.fail().launch().train(15).finish()
    assert (world.told_within(), world.restarts_told) == ([("a/runs/1", "finished")], {"a/runs/1"})


@pytest.mark.parametrize("place", ["a/tb", "a/exp/try{0}.log"])
def test_a_later_job_does_not_tell_of_a_restart_that_was_cancelled(world, scripts, place):
    job = Torchrun(world, scripts, place, 1, [0]).train(15).fail().launch().train(4)
    job.launcher.do("[(rank.send_signal(2), rank.wait()) for rank in ranks]; sys.exit(130)")
    world.told_within(400)
    Torchrun(world, scripts, place, 0, [0]).train(15).finish()
    assert ([state for _, state in world.told_within()], world.notices) == (["finished"], {})


def test_a_superseded_run_is_judged_again_when_a_later_job_writes_it(world, scripts):
    job = Torchrun(world, scripts, "a/exp/try{0}.log", 1, [0]).train(15).fail().launch()
    job.train(15).finish()
    world.told_within()
    Torchrun(world, scripts, "a/exp/try{0}.log", 0, [0]).train(15).fail()
    assert world.told_within() == [("a/exp/try1", "finished"), ("a/exp/try0", "crashed")]


def test_a_requeued_job_that_begins_a_new_folder_is_no_crash(world):
    world.start()
    for attempt in (1, 2):
        job = world.job(f"a/runs/{attempt}", step=20 * attempt)
        for _ in range(15):
            world.write("a/slurm-7.out", log_lines([job.step + 1]))
            job.train(1, gap=2)
        if attempt == 1:
            world.write("a/slurm-7.out", REQUEUED)
            world.told_within(200)
    job.train(10, gap=200)
    assert (world.told_within(), world.restarts_told) == ([], {"a/runs/2"})
    assert world.states == {"a/runs/1": "inactive", "a/runs/2": "running"}


def test_the_next_trial_in_an_allocation_is_no_restart(world, scripts):
    for trial, end in enumerate(("1 / 0", "sys.exit(0)")):
        job = scripts.start(f"a/{trial}.out", SLURM_JOB_ID="7").load_framework()
        world.train_with_events(f"a/runs/{trial}", job, range(1, 15))
        job.do(end)
        world.wait(1)
    assert world.told_within() == [("a/runs/0", "crashed"), ("a/runs/1", "finished")]
    assert not world.restarts_told


class Writers:
    """One process that writes several runs. A name with a suffix is a log, any other events."""

    def __init__(self, world, scripts, console="a/nohup.out"):
        self.world, self.job = world, scripts.start(console).load_framework()
        self.events, self.step = {}, 0

    def open(self, *names):
        self.job.do("logs = globals().get('logs', {})")
        for name in names:
            path = self.world.root / name
            if path.suffix:
                self.world.write(name, "")
                self.job.do(f"logs[{name!r}] = open({str(path)!r}, 'a', 1)")
            else:
                pid, host = self.job.process.pid, socket.gethostname()
                self.events[name] = EventWriter(path, self.world.now, host=host, pid=pid)
                self.world.touch(self.events[name].path)
        self.world.wait(2)
        return self

    def train(self, steps, strides, gap=2):
        for _ in range(steps):
            self.step += 1
            for level, (name, stride) in enumerate(strides.items(), 1):
                if self.step % stride == 0:
                    self.log(name, 3 * level + 1 / self.step)
            self.world.wait(gap)
        return self

    def log(self, name, loss):
        if writer := self.events.get(name):
            writer.scalars(self.step, self.world.now, {"train/loss": loss})
        else:
            self.job.do(f"print('step {self.step} loss {loss:.4f}', file=logs[{name!r}])")
        self.world.touch(writer.path if writer else self.world.root / name)


@pytest.mark.parametrize(
    ("end", "state"), [("sys.exit(0)", "finished"), ("1 / 0", "crashed"), ("", "stalled")]
)
@pytest.mark.parametrize(
    ("strides", "lead", "other"),
    [
        ({"a/runs/g": 1, "a/runs/d": 1}, "a/runs/d", "a/runs/g"),
        ({"a/runs/exp": 1, "a/runs/empty": 999}, "a/runs/exp", "a/runs/empty"),
        ({"a/exp/steps.log": 1, "a/exp/epochs.log": 5}, "a/exp/steps", "a/exp/epochs"),
    ],
)
def test_one_run_has_the_state_of_a_process_that_writes_two(
    world, scripts, strides, lead, other, end, state
):
    Writers(world, scripts).open(*strides).train(20, strides).job.do(end)
    assert world.wait(0 if end else 300).told_within() == [(lead, state)]
    assert world.states == world.start().states == {lead: state, other: "inactive"}
    assert world.runs[lead].message.startswith("ZeroDivision") == (state == "crashed")


def test_the_second_run_of_a_process_keeps_its_own_incidents(world, scripts):
    strides = {"a/runs/d": 1, "a/runs/g": 1}
    writers = Writers(world, scripts).open(*strides).train(20, strides)
    writers.train(1, {"a/runs/d": 1}).log("a/runs/g", float("nan"))
    run = world.wait(2).runs["a/runs/g"]
    assert (run.state.value, [one.kind.value for one in run.incidents]) == (
        "running",
        ["loss_not_finite"],
    )


@pytest.mark.parametrize(("hung", "going"), [("a/t/1", "a/t/2"), ("a/t/2", "a/t/1")])
def test_either_trial_that_one_process_writes_can_stall_alone(world, scripts, hung, going):
    writers = Writers(world, scripts).open(hung, going).train(15, {hung: 1, going: 1})
    writers.train(20, {going: 1}, gap=20).job.do("sys.exit(0)")
    assert world.told_within()[0] == (hung, "stalled")
    assert world.states[going] == "finished"


@pytest.mark.parametrize(("failed", "going"), [("1", "2"), ("2", "1")])
def test_a_trial_whose_log_is_closed_after_its_error_is_told(world, scripts, failed, going):
    bad, good = f"a/t/{failed}.log", f"a/t/{going}.log"
    writers = Writers(world, scripts, "../terminal").open(bad, good).train(15, {bad: 1, good: 1})
    writers.job.do(f"logs[{bad!r}].write({TRACEBACK!r}); logs[{bad!r}].close()")
    world.touch(world.root / bad)
    writers.train(12, {good: 1}, gap=10).job.do("sys.exit(0)")
    assert world.told_within()[0] == (f"a/t/{failed}", "crashed")
    assert world.states[f"a/t/{going}"] == "finished"


def test_a_trial_can_stall_just_after_its_lead_was_superseded(world, scripts):
    writers = Writers(world, scripts).open("a/1", "a/2").train(15, {"a/1": 1, "a/2": 1})
    writers.open("a/3").train(10, {"a/2": 1, "a/3": 1}).train(20, {"a/3": 1}, gap=20)
    assert world.told_within() == [("a/2", "stalled")]


def test_a_hang_just_after_the_lead_has_finished_is_told(world, scripts):
    first, second = "a/1-pretrain.log", "a/2-tune.log"
    writers = Writers(world, scripts, "../terminal").open(first, second).train(60, {first: 1})
    writers.job.do(f"print('Training completed.', file=logs[{first!r}])")
    world.touch(world.root / first)
    writers.train(10, {second: 1})
    assert world.told_within(500) == [("a/1-pretrain", "finished"), ("a/2-tune", "stalled")]


def test_folds_that_each_write_two_runs_are_told_of_once(world, scripts):
    writers = Writers(world, scripts)
    for fold in (1, 2):
        strides = {f"a/runs/{fold}-fit": 1, f"a/runs/{fold}-check": 5}
        writers.open(*strides).train(20, strides, gap=20)
    writers.job.do("1 / 0")
    assert world.told_within() == [("a/runs/2-fit", "crashed")]


def test_a_console_that_was_a_run_first_still_joins_the_events(world, scripts):
    writers = Writers(world, scripts)
    writers.job.train(range(1, 30))
    writers.open("b/runs/exp")
    for step in range(30, 40):
        writers.train(1, {"b/runs/exp": 1}).job.train([step])
    assert world.states == {"b/runs/exp": "running"}


@pytest.mark.parametrize("state", ["running", "crashed"])
def test_a_slurm_log_nearby_does_not_join_a_run_outside_that_job(world, scripts, state):
    writers, log = Writers(world, scripts).open("a/runs/exp"), "slurm-logs/slurm-3.out"
    for step in range(1, 30):
        if step < 10 or state == "running":
            writers.train(1, {"a/runs/exp": 1}, gap=0)
        elif step == 10:
            writers.job.do("1 / 0")
        if step >= 5:
            world.write(log, f"step {step - 4} loss {3.5 - step / 99:.4f}\n")
        world.wait(2)
    assert world.states == {"a/runs/exp": state, "slurm-logs/slurm-3": "running"}
    world.write(log, "", "wb")  # As a requeue does.
    assert "slurm-logs/slurm-3" in world.wait(2).wait(2).runs
    assert not any(path.endswith(log) for path in world.runs["a/runs/exp"].files)


@pytest.mark.parametrize("is_first", [True, False])
def test_a_slurm_job_keeps_its_run_before_or_after_one_outside_it(world, scripts, is_first):
    log = "slurm-logs/slurm-3.out"

    def train_outside():
        Writers(world, scripts).open("a/runs/exp").train(15, {"a/runs/exp": 1}).job.do(
            "os._exit(0)"
        )
        world.wait(5).wait(5)

    def train_in_slurm():
        for step in range(1, 15):
            world.write(log, f"step {step} loss {3.5 - step / 99:.4f}\n")
            world.wait(2)
        world.write(log, "Training completed.\n" if is_first else "", "ab" if is_first else "wb")
        world.wait(5).wait(5)

    for train in (train_in_slurm, train_outside)[:: 1 if is_first else -1]:
        train()
    assert set(world.runs) == {"a/runs/exp", "slurm-logs/slurm-3"}


def test_a_finished_slurm_job_keeps_its_run_beside_one_whose_process_is_unknown(world):
    world.start()
    for step in range(1, 15):
        world.write("slurm-logs/slurm-3.out", f"step {step} loss {3.5 - step / 99:.4f}\n")
        world.wait(2)
    world.write("slurm-logs/slurm-3.out", "Training completed.\n")
    world.wait(100).job("a/runs/exp")
    assert world.wait(2).states == {"a/runs/exp": "starting", "slurm-logs/slurm-3": "finished"}
