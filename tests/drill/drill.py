"""Plays cases side by side under the real stack."""

import os
import shlex
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path

import psutil

from tests.drill.judge import judge_case, judge_commands, judge_the_rest
from tests.drill.old_kernel import kernel_tells_exit_status
from tests.drill.play import Play
from tests.drill.slurm import one_node_slurm
from tests.drill.stack import SCRAPE_SECONDS, STALL_SECONDS, Stack
from tests.support.servers import COMMAND, environment

_TORCH_JOBS_A_CORE = 2  # They are busy only while they load.
# Started all at once, the jobs starve the exporter, and some are over before it has seen them.
_CORE_SECONDS_A_START = 2
_BUSY_PERCENT, _LONGEST_WAIT_FOR_ROOM = 80, 15
_OFFLINE = {"HF_HUB_OFFLINE": 1, "WANDB_MODE": "disabled", "GLOO_SOCKET_IFNAME": "lo"}


def drill(cases, home, torch_python="", is_timed=True):
    """Prints every message, and returns the faults."""
    with ExitStack() as resources:
        needs_slurm = any("slurm" in case.needs for case in cases)
        slurm = resources.enter_context(one_node_slurm(home / "slurm")) if needs_slurm else None
        variables = slurm.variables if slurm else {}
        words = _words(home, torch_python)
        for_jobs = environment(home, OMP_NUM_THREADS=1, **_OFFLINE, **variables)
        for_jobs.pop("PYTHONUNBUFFERED", None)
        stacks, plays = [], []
        for name, group in _groups(cases).items():
            watching = [resources.enter_context(s) for s in _stacks(home / name, group, variables)]
            stacks += watching
            plays += [
                Play(case, watching, home / "cues" / case.name, words, for_jobs, slurm)
                for case in group
            ]
        for stack in stacks:
            stack.start()
        for stack in stacks:
            stack.wait_until_ready()
        _perform(plays, resources, _LONGEST_WAIT_FOR_ROOM if is_timed else 0)
        return _judge(plays, stacks, is_timed)


def _groups(cases):
    groups = {}
    for case in cases:
        groups.setdefault(case.name if case.has_own_stack else "shared", []).append(case)
    return groups


def _stacks(home, cases, variables):
    (home / "runs").mkdir(parents=True)
    if kernel_tells_exit_status():
        yield Stack(home / "new-kernel", home / "runs", cases, True, variables)
    else:
        print("This kernel tells no exit status, so that half of the drill is left out.")
    yield Stack(home / "old-kernel", home / "runs", cases, False, variables)


def _words(home, torch_python):
    library = home / "libtorch.so"
    subprocess.run(["gcc", "-shared", "-x", "c", os.devnull, "-o", library], check=True)
    paths = {
        "python": sys.executable,
        "torch": torch_python,
        "jobs": Path(__file__).with_name("jobs"),
        "libtorch": library,
    }
    return {"exporter": shlex.join(COMMAND), **{k: shlex.quote(str(v)) for k, v in paths.items()}}


def _perform(plays, resources, patience):
    cores = len(os.sched_getaffinity(0))
    torch_jobs = threading.Semaphore(_TORCH_JOBS_A_CORE * cores)

    def perform(play):
        with torch_jobs if "torch" in play.case.needs else nullcontext():
            play.perform()
        ended_at = time.monotonic()
        play.wait_for_messages()
        # Long enough for a false stall to arrive.
        time.sleep(max(0, ended_at + STALL_SECONDS + 5 * SCRAPE_SECONDS - time.monotonic()))
        print(f"Played {play.case.name}", file=sys.stderr)

    # A case's nodes are scraped from the start, so it cannot wait for its turn.
    plays = sorted(plays, key=lambda play: not play.case.nodes)
    # Not a pool, which Ctrl-C would have to wait for.
    threads = [threading.Thread(target=perform, args=(play,), daemon=True) for play in plays]
    for play, thread in zip(plays, threads, strict=True):
        resources.callback(play.clean_up)
        thread.start()
        _wait_for_room(_CORE_SECONDS_A_START / cores, patience)
    for thread in threads:
        thread.join()


def _wait_for_room(seconds, patience):
    """Waits `seconds`, and on while the machine is too busy for another job."""
    deadline = time.monotonic() + patience
    while True:
        shares = psutil.cpu_times_percent(seconds)
        if shares.user + shares.system < _BUSY_PERCENT or time.monotonic() > deadline:
            return


def _judge(plays, stacks, is_timed):
    faults = []

    def note(subject, stack, found):
        for fault in found:
            print(f"  ✗ {fault}")
            faults.append(f"{subject}, {stack.title}: {fault}")

    states = {stack: stack.states() for stack in stacks}
    for play in plays:
        for stack in play.stacks:
            note(play.case.name, stack, judge_case(play, stack, states[stack], is_timed))
    with ThreadPoolExecutor() as pool:
        differences = list(pool.map(lambda s: list(judge_commands(s, states[s])), stacks))
    for stack, found in zip(stacks, differences, strict=True):
        note("the stack", stack, [*judge_the_rest(stack), *found])
    return faults
