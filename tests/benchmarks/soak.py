"""Runs that come, crash, finish and are deleted: memory, threads and descriptors should stay flat.

python -m tests.benchmarks.soak [MINUTES]
"""

import random
import shutil
import sys
from collections import deque
from itertools import count

import psutil

from tests.support.load import SimulatedRun, megabytes, serve, share_of_a_core, workspace
from tests.support.world import OOM, log_lines

LIVE, KEPT = 20, 60


def main(minutes=20):
    with workspace() as logs, serve(logs) as server:
        runs, numbers = deque(), count()

        def one_second():
            folder = logs / f"run{next(numbers)}"
            runs.append((folder, SimulatedRun(folder, tags=20, history=50)))
            for age, (folder, run) in enumerate(list(reversed(runs))[:LIVE]):
                run.advance()
                ending = random.choice(["", OOM]) if age == LIVE - 1 else ""
                with (folder / "nohup.out").open("a") as log:
                    log.write(log_lines([run.step]) + ending)
            if len(runs) > KEPT:
                shutil.rmtree(runs.popleft()[0])

        process = psutil.Process(server.process.pid)
        for minute in range(1, minutes + 1):
            share = share_of_a_core(server, 60, one_second)
            server.get("/").raise_for_status()
            print(
                f"minute {minute:2}: {megabytes(server):5.1f} MB, {process.num_threads()} threads,"
                f" {process.num_fds()} descriptors, {share:.1%} of a core",
                flush=True,
            )
        print(
            "problems:",
            {
                s.labels["reason"]: s.value
                for s in server.samples("training_exporter_problems_total")
            },
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
