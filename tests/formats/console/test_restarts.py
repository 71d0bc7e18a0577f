"""Launchers that try again, SIGTERM, and where in the user's code a job died."""

import pytest

from tests.support.console import bar, read
from tests.support.console_logs import child_failed, steps, traceback
from training_exporter.core import observations as said

RUNNING = steps(10, 50)
BAD = traceback("ValueError: bad", "[rank1]: ")
PEER_GONE = traceback("RuntimeError: gloo: Connection closed by peer", "[rank8]: ")
REQUEUED = "slurmstepd: error: *** {} ON gpu7 CANCELLED AT 2026-03-02T{} DUE TO JOB REQUEUE ***\n"
REQUEUE = REQUEUED.format("JOB 42", "09:00:00") + REQUEUED.format("STEP 42.0", "09:00:01")
SIGTERM = "[rank: 0] Received SIGTERM: 15\n"
LAUNCHER_STOPPED = (
    "W0302 api.py:704] Received 15 death signal, shutting down workers\n"
    + traceback(
        "torch.distributed.elastic.multiprocessing.api.SignalException: Process 7 got signal: 15"
    )
)
PACKAGES = "/env/lib/python3.11/site-packages"


def workers_failed(code=1, launcher=700):
    return f"E0302 10:00:02.5 {launcher} api.py:874] failed (exitcode: {code}) local_rank: 1\n"


def frames(*paths, error="ValueError: bad"):
    lines = [f'  File "{path}", line {90 + at}, in f{at}\n' for at, path in enumerate(paths)]
    return f"Traceback (most recent call last):\n{''.join(lines)}{error}\n"


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (frames("/job/train.py", "/job/data.py", f"{PACKAGES}/torch/a.py"), "f1 (data.py:91)"),
        (frames("train.py", "/usr/lib/python3.11/json/decoder.py"), "f0 (train.py:90)"),
        (frames("<frozen runpy>", "a.py", "pandas/_libs/index.pyx"), "f1 (a.py:91)"),
        (frames(r"D:\job\a.py", r"C:\Python311\Lib\os.py"), "f0 (a.py:90)"),
        (
            "╭─ Traceback (most recent call last) ─╮\n│ /job/a.py:9 in f │\nKeyError: 1\n",
            "f (a.py:9)",
        ),
        (frames("/env/bin/tool", f"{PACKAGES}/tool/cli.py"), ""),
        (frames("a.py", error="RuntimeError: x\nEL0004: Failed to allocate"), "f0 (a.py:90)"),
        (frames("a.py") + "Original " + frames(f"{PACKAGES}/b.py", "c.py"), "f1 (c.py:91)"),
        (frames("a.py") + "Original " + frames(f"{PACKAGES}/b.py"), "f0 (a.py:90)"),
        (BAD + PEER_GONE.replace("12", "13") + child_failed(), "work (run.py:12)"),
    ],
)
def test_place_is_the_innermost_frame_of_the_users_own_code(text, place):
    assert read(text).ending.place == place


@pytest.mark.parametrize(
    ("text", "outcome", "retryable"),
    [
        (BAD, "exception", False),
        (BAD + workers_failed(), "exception", True),
        (workers_failed(-9), "killed", True),
        (BAD + workers_failed() + PEER_GONE + workers_failed(launcher=701), "exception", True),
        (BAD + child_failed(), "exception", False),
        (BAD + child_failed() + workers_failed(launcher=701), "exception", False),
        (BAD + workers_failed() + LAUNCHER_STOPPED, "exception", False),
        (
            BAD + workers_failed() + frames(f"{PACKAGES}/torch/distributed/run.py"),
            "exception",
            False,
        ),
        (REQUEUE, "preempted", True),
        (REQUEUE + LAUNCHER_STOPPED + PEER_GONE + child_failed(-15), "preempted", True),
        (SIGTERM + workers_failed(-9), "killed", True),
    ],
)
def test_retryable_until_the_launcher_gives_up(text, outcome, retryable):
    log = read(RUNNING + text)
    assert (log.outcome, log.ending.retryable, log.launches) == (outcome, retryable, 0)


@pytest.mark.parametrize("failure", [BAD + workers_failed(), REQUEUE])
@pytest.mark.parametrize("first", [10, 50, 60])
def test_going_on_is_a_launch_at_any_step(failure, first):
    log = read(RUNNING + failure + steps(first, 80))
    assert (log.launches, log.step, log.ending) == (1, 80, None)
    before = log.observations[: log.observations.index(log.of(said.Launch)[0])]
    assert max(each.steps.max() for each in before if isinstance(each, said.Scalars)) == 50


def test_a_bar_that_goes_on_is_a_launch_with_the_same_plan():
    failed = bar(30, 90) + "\n" + BAD + workers_failed()
    assert read(failed + bar(30, 90)).ending.retryable
    log = read(failed + bar(31, 90))
    assert (log.launches, log.step, log.planned, log.ending) == (1, 31, 90, None)


@pytest.mark.parametrize(
    "failure", [BAD + workers_failed(), workers_failed(-9)], ids=["exception", "killed"]
)
def test_each_further_failure_is_a_launch(failure):
    log = read(RUNNING + failure * 3)
    assert (log.launches, log.ending.retryable) == (2, True)


def test_a_requeued_job_fails_or_is_requeued_before_its_first_step():
    log = read(RUNNING + REQUEUE + BAD)
    assert (log.launches, log.outcome, log.ending.retryable) == (1, "exception", False)
    assert read(RUNNING + REQUEUE + REQUEUED.format("JOB 42", "10:00:00")).launches == 1


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (RUNNING + SIGTERM, "ended"),
        (RUNNING + SIGTERM + "step 51 | loss 2.0\nTraining finished\n", "ended"),
        (RUNNING + SIGTERM + bar(1, 2, "Saving") + "\nProcess 7 exits successfully.\n", "ended"),
        (SIGTERM + "Epoch 0/1  ━━━╸    6/20 0:00:00 • 0:00:01 560.77it/s loss: 0.299\n", "ended"),
        (RUNNING + LAUNCHER_STOPPED, "ended"),
        (RUNNING + "run.sh: line 9:  4242 Terminated              python train.py\n", "ended"),
        (RUNNING + SIGTERM + steps(60, 70), None),
        (RUNNING + PEER_GONE + LAUNCHER_STOPPED, "killed"),
        (
            SIGTERM + traceback("RuntimeError: DataLoader worker is killed by signal: Terminated."),
            "killed",
        ),
    ],
)
def test_sigterm(text, outcome):
    assert read(text).outcome == outcome


@pytest.mark.parametrize(
    "earlier",
    [
        "Epoch {n}/4 loss 3.{n}\n",
        "Epoch {n}/4\n9/9 [======] - 1s 2ms/step - loss: 3.{n}\n",
        "iteration {n}/500 loss 3.{n}\n",
    ],
)
def test_a_job_with_epochs_of_batches_inherits_no_plan(earlier):
    later = (f"Epoch: [{e}] [{n}/100] loss: 1.{e}\n" for e in (0, 1, 2) for n in (0, 50, 99))
    log = read(*(earlier.format(n=n) for n in (1, 2, 3, 4)), *later)
    assert (log.step, log.planned, log.last()) == (299, None, 1.2)
