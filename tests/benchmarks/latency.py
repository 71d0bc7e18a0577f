"""From an append to the new step on /metrics, with file system events and by polling alone."""

import random
import time

from tests.support.load import SimulatedRun, percentile, serve, workspace
from tests.support.servers import wait_until

APPENDS = 30


def delay(server, run):
    time.sleep(random.uniform(0.1, 1))
    run.advance()
    began = time.monotonic()
    wait_until(lambda: server.value("training_step") == run.step, interval=0.01)
    return time.monotonic() - began


def main():
    for name, config in (("events", ""), ("polled only", "reading: {notifications: false}")):
        with workspace() as logs:
            run = SimulatedRun(logs / "run", tags=10, history=100)
            with serve(logs, config) as server:
                first, *delays = (delay(server, run) for _ in range(APPENDS + 1))
        print(
            f"{name}: median {percentile(delays, 0.5):.2f} s, worst {max(delays):.2f} s;"
            f" the first append to a quiet run {first:.2f} s"
        )


if __name__ == "__main__":
    main()
