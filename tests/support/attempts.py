"""Jobs that their launcher, Slurm or `run` restarts, before an exporter that is often late.

A job is a generator that acts, and then yields the seconds until its next action. So the exporter's
passes, and its own restarts, can fall between any two actions, and an action within a pass.
"""

import json
import os
import random
import socket
from dataclasses import dataclass, replace
from unittest.mock import patch

from tests.support.ranks_of_torchrun import Ranks
from tests.support.trackers import WandbWriter
from tests.support.world import TRACEBACK, log_lines
from training_exporter.core.observations import LaunchFailure, LaunchRecord
from training_exporter.core.processes import Exit
from training_exporter.core.vocabulary import Cause
from training_exporter.engine.pipeline import Pipeline
from training_exporter.formats.launch_record import encode_record, file_name
from training_exporter.machine.processes.identity import Identities
from training_exporter.machine.slurm import Slurm, SlurmJob
from training_exporter.stack.demo.event_writer import EventWriter

ERROR = "KeyError: 'labels'"
WORKER_FAILED = "E0101 api.py:874] failed (exitcode: 1) local_rank: 1 (pid: 9) of binary: python\n"
REQUEUED = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT x DUE TO JOB REQUEUE ***\n"
_PLACES = ("", "a/tb", "a/runs/{0}", "a/runs/{0}/train.log", "a/exp/try{0}.log")
_PLACES_OF_RANKS = ("a/runs/{0}-{1}", "a/runs/{0}-{1}/train.log", "a/runs/{1}")
_TWINS = (
    *("", "", "", "a/metrics.jsonl", "a/runs/{0}/metrics.jsonl"),
    "a/wandb/run-20240101_00000{0}-resumed/run-resumed.wandb",
    "a/wandb/run-20240101_00000{0}-new{0}/run-new{0}.wandb",
)
_STEPS, _STEPS_REDONE = 30, 5
_LONGEST_DELAY = 10


@dataclass(frozen=True)
class Plan:
    restarter: str  # torchrun, slurm, run, or its owner, who has been paged.
    place: str  # Formatted with the attempt and the rank. A folder gets events.
    restarts: int = 1
    end: str = "finished"
    has_status: bool = True
    is_wrapped: bool = False  # In `run`.
    is_visible: bool = True
    boot: float = 4  # Seconds from a failure to the next attempt's first file.
    is_deterministic: bool = False  # The steps that it does again have the same losses.
    overwrites: bool = False  # Its console, as Slurm does at a requeue unless it is told to append.
    buffered: int = 1  # Steps that an event writer holds back. It loses them when it is killed.
    first_steps: int = _STEPS  # Before the first failure.
    lateness: float = 0  # The chance that the exporter is held up after an action.
    is_exporter_restarted: bool = False
    twin: str = ""  # A table or a W&B file, formatted with the attempt. It is never held open.
    changes_arguments: bool = False  # At each attempt.

    @classmethod
    def drawn(cls, seed, restarters=("torchrun", "torchrun", "slurm", "slurm", "run")):
        dice = random.Random(seed)
        restarter = dice.choice(restarters)
        is_torchrun, boot = restarter == "torchrun", dice.choice([1, 4, 12, 40])
        is_wrapped = restarter == "run" or dice.random() < 0.4
        is_visible = is_torchrun or dice.random() < 0.7
        # A failure before any step is told only if the exporter has seen that attempt.
        is_seen_starting = (is_wrapped or is_torchrun) and boot > 2 * _LONGEST_DELAY
        return cls(
            restarter,
            place=dice.choice(_PLACES + _PLACES_OF_RANKS * 2 * is_torchrun),
            restarts=dice.choice([1, 1, 2]),
            end=dice.choice(["finished", "crashed"]),
            has_status=dice.random() < 0.5,
            is_wrapped=is_wrapped,
            is_visible=is_visible,
            boot=boot,
            lateness=dice.choice([0, 0.1, 0.3]),
            is_exporter_restarted=dice.random() < 0.3,
            is_deterministic=dice.random() < 0.5,
            overwrites=restarter in ("slurm", "owner") and dice.random() < 0.5,
            buffered=dice.choice([1, 1, 12]),
            first_steps=0 if is_seen_starting and dice.random() < 0.5 else _STEPS,
            changes_arguments=dice.random() < 0.5,
            twin=dice.choice(_TWINS),
        )


class RestartingJob:
    def __init__(self, world, scripts, plan):
        self.world, self.scripts, self.plan = world, scripts, plan
        own = "a/training-exporter.log" if plan.is_wrapped else "a/nohup.out"
        self.console = {"torchrun": "a/nohup.out", "slurm": "a/slurm-7.out"}.get(
            plan.restarter, own
        )
        ranks = 2 if plan.restarter == "torchrun" and "{1}" in plan.place else 1
        self.writers = range(ranks if plan.place else 0)
        self.step = self.attempt = 0
        self.is_over = False
        self.born = {}  # By pid, on the world's clock.
        self.slurm_says = self._record = self._failure = self._parent = None
        self._ranks = self._tracker = None

    def actions(self):
        for attempt in range(self.plan.restarts + 1):
            self.attempt = attempt
            yield from self._start()
            yield from self._train()
            if self.attempt < self.plan.restarts:
                yield from self._be_requeued() if self.plan.restarter == "slurm" else self._fail()
                self.step = max(self.step - _STEPS_REDONE, 0)
        self.is_over = True
        yield from self._finish() if self.plan.end == "finished" else self._fail()

    def _start(self):
        plan, variables = self.plan, {}
        if plan.restarter == "slurm":
            self.slurm_says = None
            variables = {"SLURM_JOB_ID": "7", "SLURM_RESTART_COUNT": str(self.attempt)}
        if plan.restarter != "torchrun" or not self.attempt:
            self._start_parent(variables)
        if plan.restarter == "torchrun":
            scratch, counts = self.world.root.parent, (self.attempt, plan.restarts)
            self._ranks = Ranks(self._parent, scratch, *counts, arguments=self._arguments())
            self.born |= dict.fromkeys(self._ranks.pids, self.world.now)
        yield from self._idle(plan.boot)
        self._events = {}
        self._open_twin()
        for rank in self.writers:
            self._open(rank)
            yield 0.375

    def _start_parent(self, variables):
        plan = self.plan
        self.world.write(self.console, "", "wb" if plan.overwrites else "ab")
        if plan.is_visible:
            program = "torchrun" if plan.restarter == "torchrun" else "job.py"
            arguments = () if plan.restarter == "torchrun" else self._arguments()
            self._parent = self.scripts.start(
                self.console, *arguments, program=program, **variables
            )
            self._parent.load_framework()
            self.born[self._parent.process.pid] = self.world.now
        if plan.is_wrapped:
            self._record = LaunchRecord(
                socket.gethostname() if plan.is_visible else "node1",
                self._parent.process.pid if plan.is_visible else 2**30,
                *(self.world.now, self.world.now, 10),
                job_id=variables.get("SLURM_JOB_ID", ""),
                log=self.console.removeprefix("a/"),
                restarts=0 if plan.restarter == "owner" else self.attempt,
                acts_on=("crash",) * (plan.restarter == "run" and self.attempt < plan.restarts),
                previous_failure=self._failure,
            )
            self._beat()

    def _arguments(self):
        return [f"--run-id={self.attempt}"] * self.plan.changes_arguments

    def _pid(self, rank):
        return self._ranks.pids[rank] if self._ranks else self._parent.process.pid

    def _tell(self, rank, code):
        if self._ranks:
            self._ranks.tell(rank, code)
        elif self.plan.is_visible:
            self._parent.do(code)

    def _path(self, rank):
        return self.world.root / self.plan.place.format(self.attempt, rank)

    def _open(self, rank):
        path = self._path(rank)
        if path.suffix:
            self.world.write(path, "")
            self._tell(rank, f"log = open({str(path)!r}, 'a')")
            return
        host, pid = "node1", 1000 + self.attempt
        if self.plan.is_visible:
            host, pid = socket.gethostname(), self._pid(rank)
        self._events[rank] = EventWriter(path, self.world.now, host=host, pid=pid)
        self.world.touch(self._events[rank].path)

    def _train(self):
        if not (self.attempt or self.plan.first_steps):
            yield from self._idle(20)
        held = []
        for _ in range(_STEPS if self.attempt else self.plan.first_steps):
            self.step += 1
            self.world.write(self.console, log_lines([self.step], self._loss))
            self._log_twin()
            held.append((self.step, self.world.now))
            if len(held) == self.plan.buffered or not self._events:
                for rank in self.writers:
                    self._log(rank, held)
                held = []
            yield from self._idle(2)

    def _log(self, rank, points):
        for step, time in points:
            loss = self._loss(step) + rank / 50
            if writer := self._events.get(rank):
                writer.scalars(step, time, {"train/loss": loss})
                self.world.touch(writer.path)
            else:
                self.world.write(self._path(rank), f"step {step} | loss {loss:.4f}\n")

    def _open_twin(self):
        path = self.plan.twin.format(self.attempt)
        if not path.endswith(".wandb"):
            return
        self._tracker = WandbWriter(self.world, path, buffers=False)
        if self.plan.is_visible:
            line = f"2024-01-01 00:00:00,000 INFO    MainThread:{self._pid(0)} [wandb_init.py] x\n"
            self.world.write(f"{os.path.dirname(path)}/logs/debug.log", line)

    def _log_twin(self):
        loss = self._loss(self.step)
        if self._tracker:
            self._tracker.log(self.step, round(loss, 6))
        elif self.plan.twin:
            row = json.dumps({"step": self.step, "loss": loss})
            self.world.write(self.plan.twin.format(self.attempt), f"{row}\n")

    def _loss(self, step):
        return 1 + 1 / (step + 1) + (not self.plan.is_deterministic) * self.attempt / 100

    def _idle(self, seconds):
        while seconds > 0:
            if self._record and self.world.now - self._record.heartbeat >= 8:
                self._beat()
            yield min(seconds, 2)
            seconds -= 2

    def _beat(self, **changes):
        self._record = replace(self._record, heartbeat=self.world.now, **changes)
        self.world.write(f"a/{file_name(self._record.host)}", encode_record(self._record), "wb")

    def _exit(self, status):
        if self.plan.is_visible:
            self._parent.do(f"os._exit({status})" if status >= 0 else "os.kill(os.getpid(), 15)")
        yield 0.125
        if self._record:
            self._beat(exit_status=status, exit_time=self.world.now)
        if self.plan.restarter == "slurm":
            requeued = Exit(cause=Cause.PREEMPTED, requeued=True)
            self.slurm_says = requeued if status < 0 else Exit(status)
        yield 0.5

    def _fail(self):
        self.world.write(self.console, TRACEBACK)
        yield 0.5
        if self.plan.restarter == "torchrun":
            self._ranks.fail_second()
            yield 0.5
            self._ranks.terminate_first()
            self.world.write(self.console, WORKER_FAILED)
            yield 0.5
        if self.is_over or self.plan.restarter in ("run", "owner"):
            yield from self._exit(1)
        if self.plan.restarter == "owner":
            self._record = None
            yield from (10 for _ in range(20))
        if self.plan.restarter == "run" and not self.is_over:
            self._failure = LaunchFailure(self.world.now, Cause.EXCEPTION, ERROR)
            self._beat(failure=self._failure)
            yield from self._idle(4)
            line = f"starting the command again (restart {self.attempt + 1} of 5)"
            self.world.write(self.console, f"training-exporter: {line}\n")

    def _be_requeued(self):
        self.world.write(self.console, REQUEUED)
        yield 0.25
        yield from self._exit(-15)
        self._record = None
        yield from self._idle(self.plan.boot + 10)

    def _finish(self):
        self.world.write(self.console, "Training completed.\n")
        yield 0.5
        if self.plan.restarter == "torchrun":
            self._ranks.finish()
            yield 0.5
        yield from self._exit(0)


def play(world, scripts, plan, seed):
    """Runs the job to its end, with the exporter late by up to ten seconds at a time."""
    # Whole, so that a file's time holds every sum exactly, and well ahead of the real clock.
    world.now = float(int(world.now) + 100)
    job, dice = RestartingJob(world, scripts, plan), random.Random(f"passes {seed}")
    actions, link = job.actions(), Pipeline._link_processes

    def act():
        pause = next(actions, None)
        world.now += pause or 0
        return pause is not None

    def link_late(pipeline, now):
        if dice.random() < plan.lateness:
            act()
        link(pipeline, now)

    def ask_slurm(_slurm, ages, now, wait):
        return dict.fromkeys(ages, SlurmJob(now, job.slurm_says))

    with (
        patch.object(Pipeline, "_link_processes", link_late),
        patch.object(Slurm, "jobs", ask_slurm),
        patch.object(Identities, "start_time", lambda _, process: job.born.get(process.pid, 0)),
    ):
        back_at = 0
        while act():
            if world.now < back_at:
                continue
            world.wait(0) if world.exporter else world.start()
            if plan.is_exporter_restarted and not job.is_over and dice.random() < 0.03:
                world.stop()
                back_at = world.now + dice.uniform(0, _LONGEST_DELAY)
            elif dice.random() < plan.lateness:
                back_at = world.now + dice.uniform(0, _LONGEST_DELAY)
        world.exporter or world.start()
        return world.told_within(400)
