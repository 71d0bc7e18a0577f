"""What the detectors alone cost, on a run that logs loss, gradient norm and learning rate."""

import gc
import time
import tracemalloc

import numpy as np

from tests.support.detection import Run, falling, scatter

TAGS = 3


def prepare(steps, steps_per_feed):
    run = Run()
    stretches = run.stretches(
        cuts=range(TAGS * steps_per_feed, TAGS * steps, TAGS * steps_per_feed),
        loss=falling(steps),
        grad_norm=scatter(steps),
        learning_rate=np.linspace(1e-3, 1e-5, steps),
    )
    return run.suite, list(stretches)


def cpu_seconds(steps, steps_per_feed):
    suite, stretches = prepare(steps, steps_per_feed)
    start = time.process_time()
    for tracks in stretches:
        suite.feed(tracks)
    return time.process_time() - start


def bytes_held(steps, runs=5):
    _, stretches = prepare(steps, 5000)
    tracemalloc.start()
    suites = [Run().suite for _ in range(runs)]
    for suite in suites:
        for tracks in stretches:
            suite.feed(tracks)
    gc.collect()  # Also empties Python's lists of free objects.
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return held / runs


def main():
    replay = min(cpu_seconds(100_000, 5000) for _ in range(5))
    live = min(cpu_seconds(3000, 1) for _ in range(3)) / 3000
    print(f"100,000 steps, 5,000 at a time: {replay:.3f} s")
    print(f"one step at a time: {live * 1e6:.0f} µs a step")
    for steps in (1000, 30_000, 300_000):
        print(f"held after {steps:,} steps: {bytes_held(steps) / 1000:.0f} kB")


if __name__ == "__main__":
    main()
