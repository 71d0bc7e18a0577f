"""Whom a log blames for a crash, and the traceback that it quotes."""

import pytest

from tests.support.console_logs import steps
from training_exporter.config.reading import ReadingSettings
from training_exporter.core.observations import Ending
from training_exporter.formats.console.log import ConsoleParser

BAD = "ValueError: the batch is empty"
CLOSED = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:80"
WAITED = "RuntimeError: [gloo/transport/tcp/unbound_buffer.cc:78] Timed out waiting 3000ms for recv"
ASCEND = "RuntimeError: ACL stream synchronize failed, error code:507048"
HCCL = (
    "  Cluster Exception Location[IP/ID]:[10.0.0.7/2], Arrival Time:[Thu Oct 23 17:25:58 2025],"
    " Discoverer:[10.0.0.1/0], ExceptionType:[Stuck Occurred], Possible Reason:1. Host\n"
)
NODE_FAILED = (
    "srun: error: Node failure on gpu9\n"
    "slurmstepd: error: *** JOB 4 ON gpu1 CANCELLED AT x DUE TO NODE FAILURE ***\n"
)
TRACEBACK = 'Traceback (most recent call last):\n  File "/w/t.py", line 9, in <module>\n    go()\n'


def raises(rank, error):
    prefix = "" if rank is None else f"[rank{rank}]: "
    return "".join(f"{prefix}{line}\n" for line in (TRACEBACK + error).splitlines())


def report(root, *others, host="gpu1"):
    def entry(rank, status):
        return (
            f"[0]:\n  time      : 2026-03-02_09:00:00\n  host      : {host}\n"
            f"  rank      : {rank} (local_rank: {rank % 8})\n  exitcode  : {status} (pid: 7)\n"
        )

    failures = "".join(entry(*one) for one in others)
    return f"Failures:\n{failures}Root Cause (first observed failure):\n{entry(*root)}"


def nccl(rank, enqueued, completed, group=0):
    line = f"[rank{rank}]:[E ProcessGroupNCCL.cpp:1] [PG ID {group} PG GUID {group} Rank {rank}]"
    timeout = f"{line} Watchdog caught collective operation timeout\n" * (enqueued > completed)
    work = f"Last enqueued NCCL work: {enqueued}, last completed NCCL work: {completed}."
    return f"{timeout}{line} {work}\n"


def ending(text, size):
    parser, data = ConsoleParser(ReadingSettings()), (steps(10, 50) + text).encode()
    found = [one for at in range(0, len(data), size) for one in parser.feed(data[at : at + size])]
    return [one for one in found if isinstance(one, Ending)][-1]


FAILED = [(1, "gpu1", "failed")]
CASES = {
    "it raised": (raises(1, BAD) + raises(0, CLOSED) + report((1, 1), (0, 1)), FAILED),
    "its victim was faster": (raises(0, CLOSED) + raises(1, BAD) + report((0, 1), (1, 1)), FAILED),
    "it raised without a prefix": (raises(None, BAD) + report((1, 1), (0, -15)), FAILED),
    "all raised alike": (raises(0, BAD) + raises(1, BAD) + report((0, 1), (1, 1)), []),
    "it was killed": (raises(0, CLOSED) + report((1, -9), (0, 1)), FAILED),
    "it was killed on another node": (
        raises(8, CLOSED) + report((8, 1), host="gpu2") + report((1, -9)),
        FAILED,
    ),
    "a node of victims": (raises(8, CLOSED) + report((8, 1), (9, -15)), []),
    "victims without a prefix": (raises(None, CLOSED) + report((0, 1), (1, -15)), []),
    "it hung": (raises(0, WAITED) + report((0, 1), (1, -15)), [(1, "gpu1", "behind")]),
    "one of two hung": (raises(0, WAITED) + report((0, 1), (1, -15), (2, -15)), []),
    "all timed out": (nccl(0, 9, 8) + nccl(1, 9, 8) + report((0, -6), (1, -15)), []),
    "it is idle": (nccl(0, 9, 8) + nccl(1, 8, 8) + nccl(2, 9, 8), [(1, "", "behind")]),
    "it may wait in another group": (nccl(0, 9, 8) + nccl(1, 8, 8) + nccl(2, 9, 8, group=3), []),
    "a barrier names it": (
        raises(0, "RuntimeError: [Rank 0]: Ranks 2 failed to pass monitoredBarrier in 5 ms"),
        [(2, "", "behind")],
    ),
    "an Ascend victim": (raises(0, ASCEND), []),
    "HCCL names it": (raises(0, ASCEND) + HCCL, [(None, "10.0.0.7", "behind")]),
    "a lost node": (NODE_FAILED, [(None, "gpu9", "gone")]),
    "a task": ("srun: error: gpu7: task 3: Out Of Memory\n", [(3, "gpu7", "failed")]),
    "a task that is a launcher": (
        "Setting OMP_NUM_THREADS environment variable for each process\n"
        "srun: error: gpu7: task 3: Out Of Memory\n",
        [(None, "gpu7", "failed")],
    ),
    "the time limit": (
        "slurmstepd: error: *** JOB 4 ON gpu1 CANCELLED AT x DUE TO TIME LIMIT ***\n"
        "srun: error: gpu7: task 3: Killed\n",
        [],
    ),
    "an error that it survived": (raises(1, BAD) + steps(60, 90) + raises(0, WAITED), []),
}


@pytest.mark.parametrize("size", [37, 10**6])
@pytest.mark.parametrize("name", CASES)
def test_the_culprit_and_never_a_victim(name, size):
    text, expected = CASES[name]
    suspects = ending(text, size).suspects
    assert [(one.rank, one.host, one.reason) for one in suspects] == expected


@pytest.mark.parametrize("size", [37, 10**6])
def test_the_traceback_is_the_culprits_own_with_its_source_and_chain(size):
    during = "During handling of the above exception, another exception occurred:"
    own = f"KeyError: 1\n{during}\n{TRACEBACK}{BAD}"
    lines = raises(1, own).splitlines(keepends=True)
    mixed = "[rank1]: earlier\n" + "[rank0]: something else\n".join(lines) + raises(0, CLOSED)
    assert ending(mixed, size).traceback == TRACEBACK + own


def test_of_a_long_traceback_the_end_is_kept():
    frames = '  File "/w/t.py", line 3, in go\n    go()\n' * 900
    text = ending(raises(None, frames + BAD), 10**6).traceback
    assert (text[:3], text.endswith(BAD), 3_000 < len(text) < 4_096) == ("...", True, True)


@pytest.mark.parametrize("rank", [None, 1])
def test_a_traceback_that_begins_behind_a_bar(rank):
    bar = " 47%|####      | 50/60 [00:06<00:07,  4.31it/s]"
    assert ending(bar + raises(rank, BAD), 10**6).traceback == TRACEBACK + BAD


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (raises(0, CLOSED) + report((1, 3), (0, -15)), "rank 1 exited first, with code 3"),
        (raises(0, CLOSED) + report((1, 1), (0, 1)) + raises(1, BAD), BAD),
        (raises(8, CLOSED) + report((8, 1), (9, -15)), CLOSED),
        (raises(0, WAITED) + report((1, 1), (0, 1)), WAITED),
    ],
)
def test_a_rank_that_exits_without_a_traceback_is_the_cause_of_a_lost_connection(text, message):
    assert ending(text, 1000).message == message


@pytest.mark.parametrize(("last_step", "message"), [(60, BAD), (70, CLOSED)])
def test_one_more_step_of_a_peer_does_not_hide_the_rank_that_raised(last_step, message):
    text = raises(1, BAD) + steps(60, last_step) + raises(0, CLOSED)
    assert ending(text, 1000).message == message
