"""An exporter on a folder of real files, with a clock that the test turns."""

import math
import os
import shutil
from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families

from training_exporter.config.model import Config
from training_exporter.engine.exporter import Exporter
from training_exporter.metrics.exposition import render
from training_exporter.stack.demo.event_writer import EventWriter

START = 1_700_000_000.0
OOM = (
    "Traceback (most recent call last):\n"
    '  File "train.py", line 80, in <module>\n'
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
)
TRACEBACK = (
    "Traceback (most recent call last):\n"
    '  File "train.py", line 80, in <module>\n'
    "KeyError: 'labels'\n"
)


def healthy_loss(step):
    return 1 + 2 * math.exp(-step / 200) + 0.02 * math.sin(step * 1.7)


def log_lines(steps, loss=healthy_loss):
    return "".join(f"step {step} | loss {loss(step):.4f} | lr 1.0e-04\n" for step in steps)


def catch_up(exporter, hints=()):
    """Makes passes as the exporter's own thread would, until no work is left over."""
    while exporter.loop.make_pass(hints):
        hints = ()


class World:
    def __init__(self, folder):
        self.root = folder / "logs"
        self.root.mkdir()
        self.now = START
        self._state_dir = folder / "state"
        self._jobs = 0
        self._settings = {}
        self._clock_steps = 0.0
        self._tree = {}
        self.config = self.exporter = None

    def start(self, **settings):
        """Starts the exporter, or starts it again, and lets it catch up."""
        self._settings |= settings
        defaults = {"paths": [str(self.root)], "origin": "node", "state_dir": self._state_dir}
        self.config = Config(devices={"vendors": "none"}, **(defaults | self._settings))
        self.stop()
        self.exporter = Exporter(
            self.config, clock=lambda: self.now, steady_clock=lambda: self.now - self._clock_steps
        )
        return self.wait(0)

    def stop(self):
        if self.exporter:
            self.exporter.stop()
        self.exporter = None

    def lose_state_file(self):
        self.stop()
        shutil.rmtree(self._state_dir)

    def wait(self, seconds):
        self.now += seconds
        if self.exporter:
            catch_up(self.exporter, self._hints())
            self.exporter._state.finish_saving()  # As it would have, had the time been real.
        return self

    def set_clock_by(self, seconds):
        self.now += seconds
        self._clock_steps += seconds

    def _hints(self):
        """What file system events would have named since the last pass."""
        before, self._tree = self._tree, {}
        for folder, folders, files in os.walk(self.root):
            for path in (os.path.join(folder, name) for name in (*folders, *files)):
                with suppress(OSError):
                    status = os.lstat(path)
                    self._tree[path] = (status.st_ino, status.st_size, status.st_ctime_ns)
        return {path for path, _ in before.items() ^ self._tree.items()}

    def touch(self, path):
        os.utime(path, (self.now, self.now))

    def write(self, name, text, mode="ab"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(text.encode() if isinstance(text, str) else text)
        self.touch(path)
        return path

    def job(self, name, skew=0.0, pid=None, step=0, host="elsewhere"):
        self._jobs += 1
        return Job(self, self.root / name, skew, pid or 1000 + self._jobs, step, host)

    @property
    def runs(self):
        return {run.run: run for run in self.exporter.snapshot().runs}

    @property
    def states(self):
        return {name: run.state.value for name, run in self.runs.items()}

    @property
    def problems(self):
        return [problem for root in self.exporter.snapshot().roots for problem in root.problems]

    def scrape(self):
        return render(self.exporter.snapshot(), self.config.limits).decode()

    def samples(self, name):
        families = text_string_to_metric_families(self.scrape())
        return [one for family in families for one in family.samples if one.name == name]


class Job:
    """Writes events as a training process on another node would."""

    def __init__(self, world, folder, skew, pid, step, host):
        self._world, self._skew = world, skew
        self.writer = EventWriter(folder, world.now + skew, host=host, pid=pid)
        self.path = self.writer.path
        self.step = step
        world.touch(self.path)

    def log(self, values, step=None):
        self.writer.scalars(
            self.step if step is None else step, self._world.now + self._skew, values
        )
        self._world.touch(self.path)
        return self

    def train(self, steps, gap=1.0, loss=healthy_loss, tag="train/loss", stride=1):
        for _ in range(steps):
            self.step += stride
            self._world.now += gap
            self.log({tag: loss(self.step)})
            self._world.wait(0)
        return self
