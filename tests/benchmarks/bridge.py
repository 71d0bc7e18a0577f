"""What `Bridge.add_scalar` adds to a call: in the loop, and with the background work."""

import importlib.util
import math
import time
from urllib.request import ProxyHandler, build_opener

from training_exporter import Bridge

TAGS = ("train/loss", "train/grad_norm", "train/learning_rate", "train/other")


class NullWriter:
    def add_scalar(self, *arguments):
        pass


def measure(title, make, steps, pause=0.0):
    values = [make(2 + 0.01 * math.sin(step**2)) for step in range(steps)]
    scrape = build_opener(ProxyHandler({})).open
    with Bridge(NullWriter(), listen="127.0.0.1:0") as bridge:
        bridge.add_scalar(TAGS[0], 2.0, 0)
        scrape(bridge.url).read()
        in_loop, began = 0.0, time.process_time() - time.thread_time()
        for step, value in enumerate(values, 1):
            before = time.thread_time()
            for tag in TAGS:
                bridge.add_scalar(tag, value, step)
            in_loop += time.thread_time() - before
            if pause:
                time.sleep(pause)
        while f"}} {steps}".encode() not in scrape(bridge.url).read():
            pass
        behind = time.process_time() - time.thread_time() - began
    per_call = 1e6 / (steps * len(TAGS))
    print(
        f"{title}: {in_loop * per_call:.1f} µs of CPU a call in the loop, "
        f"{(in_loop + behind) * per_call:.1f} µs with the background work"
    )


if __name__ == "__main__":
    measure("floats, flat out", float, 100_000)
    measure("floats, 100 steps a second", float, 1000, pause=0.01)
    if importlib.util.find_spec("torch"):
        import torch

        measure("CPU tensors, flat out", lambda v: torch.tensor(v, requires_grad=True), 100_000)
