"""Idle beside 1,000 old runs and 200,000 unrelated files in 2,000 folders, scraped every 15 s."""

import time

from tests.support.load import SimulatedRun, megabytes, serve, share_of_a_core, workspace


def main():
    with workspace() as logs:
        for number in range(1_000):
            ended = time.time() - 86_400 * (2 + number)
            SimulatedRun(logs / f"project{number % 20}/run{number}", 10, history=100, ended=ended)
        for number in range(2_000):
            folder = logs / f"data/class{number}"
            folder.mkdir(parents=True)
            for image in range(100):
                (folder / f"{image}.jpg").touch()
        began = time.monotonic()
        with serve(logs) as server:
            ready = time.monotonic() - began
            share_of_a_core(server, 15)
            share = share_of_a_core(server, 90)
            print(f"{share:.2%} of a core, {megabytes(server):.0f} MB, ready after {ready:.1f} s")


if __name__ == "__main__":
    main()
