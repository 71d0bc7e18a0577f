"""What the drill's jobs share: their options, their pace and their fate.

A job dawdles towards each of its gates and passes it only on the drill's cue. So nothing happens to
it before the exporter has seen it, however loaded the machine is.
"""

import argparse
import ctypes
import os
import random
import sys
import time
from pathlib import Path

_DAWDLING_STEPS = 29


class Script:
    def __init__(self):
        parser = argparse.ArgumentParser()
        parser.add_argument("--steps", type=int, default=50)
        parser.add_argument("--pace", type=float, default=0.15, help="seconds a step")
        parser.add_argument("--gates", type=int, nargs="*", default=[30])
        parser.add_argument("--fate", help="hang, raise, exit, nan, diverge, spike or slow")
        parser.add_argument("--at", type=int, nargs="+", default=[30], help="for each launch")
        parser.add_argument(
            "--style", default="planned", help="or unplanned, dated, bar, events, table"
        )
        parser.add_argument("--framework", help="torch, or the path of a library that stands in")
        parser.add_argument("--data", help="a file to read before the first step")
        parser.add_argument("--log", help="a file of its own, for a line every five steps")
        parser.add_argument("--table", help="a CSV file, beside whatever its style writes")
        parser.add_argument("--save-every", type=int)
        parser.add_argument("--culprit", type=int, default=1, help="a rank of stuck_ranks.py")
        parser.add_argument("--evaluation", type=int, default=0, help="seconds, on its rank 0")
        parser.add_argument("--backend", default="gloo", help="of stuck_ranks.py; or nccl")
        parser.add_argument("--timeout", type=int, default=1800, help="seconds, of a collective")
        parser.add_argument("--gibibytes", type=int, default=1, help="that on_card.py holds")
        parser.parse_args(namespace=self)
        self._cues = Path(os.environ["DRILL_CUES"])
        launch = int(os.environ.get("TORCHELASTIC_RESTART_COUNT", 0))
        self.at = self.at[launch] if launch < len(self.at) else None

    def begin(self):
        if self.framework == "torch":
            import torch  # noqa: F401
        elif self.framework:
            ctypes.CDLL(self.framework)
        (self._cues / f"pid.{os.environ.get('RANK', 0)}").write_text(f"{os.getpid()}\n")
        if self.data:
            self.wait_at(0)
            read_data(self.data)

    def wait_at(self, gate):
        while not self._is_open(gate):
            time.sleep(0.1)

    def after(self, step):
        """Call this between that step and the next."""
        closed = [gate for gate in self.gates if not self._is_open(gate)]
        if step in closed:
            self.wait_at(step)
        is_near = any(0 < gate - step <= _DAWDLING_STEPS for gate in closed)
        is_slow = self.fate == "slow" and step >= self.at
        time.sleep(1 if is_near or is_slow else self.pace)
        if step == self.at and os.environ.get("RANK", "1") == "1":
            meet(self.fate)

    def loss(self, step):
        # Logs with the same losses are taken for one job's, so each case has its own.
        noise = random.Random(f"{self._cues.name} {step}").uniform(0, 0.04)
        healthy = 1 + 2 / (1 + step / 50) + noise
        if self.at is None or step <= self.at:
            return healthy
        spike = 9 if step <= self.at + 6 else 1
        return healthy * {"nan": float("nan"), "diverge": 9, "spike": spike}.get(self.fate, 1)

    def _is_open(self, gate):
        return (self._cues / f"gate.{gate}").exists()


def read_data(path):
    return Path(path).read_bytes()


def meet(fate):
    if fate == "hang":
        time.sleep(3600)
    if fate == "raise":
        raise ValueError("the batch is empty")
    if fate == "exit":
        sys.exit(3)
