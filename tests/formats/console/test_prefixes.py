"""What wrappers put before every line changes nothing."""

import pytest

from tests.support.console import bar, read
from tests.support.console_logs import steps, traceback

PREFIXES = [
    "Dec 30 09:31:{:02} ",
    "Mar  2 09:31:{:02}.123456 ",
    "[2026-03-02 09:31:{:02}] ",
    "00:00:{:02} ",
    "17724438{:02}.123456 ",
    "Mon Mar  2 09:31:{:02} CET 2026 ",
    "Mon 02 Mar 2026 09:31:{:02} AM UTC: ",
    "Mar 02 09:31:{:02} gpu07 python[412]: ",
    "2026-03-02T09:31:{:02}+0100 gpu07 train.sh[412]: ",
    "[pod/job-0/main] 2026-03-02T09:31:{:02}.123456789Z ",
    "trainer-1  | 2026-03-02T09:31:{:02}.123456789Z ",
    "trainer  | ",
    " 3: ",
    "[1,3]<stdout>:",
    "[prterun-gpu07-412@1,3]<stderr>: ",
    "(RayTrainWorker pid=412, ip=10.0.0.2) ",
]
KERAS = "Epoch {0}/2\n9/9 [==============================] - 1s 2ms/step - loss: 0.{0}\n"
LOGS = [
    steps(10, 50) + traceback("ValueError: bad"),
    steps(10, 50) + "Killed\n",
    "[10] loss=2.5\n[20] loss=2.4\nDone!\n",
    KERAS.format(1) + KERAS.format(2),
    "".join(bar(n, 9, postfix=f"loss=0.{n}")[1:] + "\n" for n in (1, 2)),
]
NOISE = "".join(
    f"wrote {'x' * (n % 20)} {'y' * (n // 20)} to the shared disk\n" for n in range(400)
)


def prefixed(prefix, text):
    return "".join(prefix.format(n % 60) + line for n, line in enumerate(text.splitlines(True)))


@pytest.mark.parametrize("prefix", PREFIXES)
def test_steps_values_and_endings_stay_the_same(prefix):
    for log in LOGS:
        assert read(log).step
        assert read(prefixed(prefix, log)).meaning == read(log).meaning
        assert read(prefixed(prefix, NOISE + log)).meaning == read(log).meaning


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_traceback_is_quoted_whole_though_its_stamps_differ(prefix):
    ending = read(prefixed(prefix, LOGS[0])).ending
    assert ending.traceback.split() == traceback("ValueError: bad").split()
    assert ending.place == "work (run.py:12)"


def test_a_stamp_dates_the_ending():
    assert read(prefixed("2026-03-02T09:31:{:02}Z ", LOGS[1])).ending.time == 1772443865


def test_a_phase_before_a_bar_sign_is_no_container():
    log = read("train  | step 10 loss 2.5\nvalid  | step 10 loss 3.5\n")
    assert (log.last(), log.last("eval_loss")) == (2.5, 3.5)
