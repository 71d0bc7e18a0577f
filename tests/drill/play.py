"""Plays one case: starts its job as a user would, and does to it what the steps say."""

import os
import shlex
import signal
import subprocess
import time
from contextlib import suppress

import psutil

from tests.drill.stack import SCRAPE_SECONDS, STALL_SECONDS
from tests.support.servers import wait_until

_PATIENCE_SECONDS = 60
_LOADING_SECONDS = 180
_ALL_CLEAR_SECONDS = 60  # Alertmanager's group_interval.


class Play:
    def __init__(self, case, stacks, cues, words, environment, slurm):
        self.case, self.stacks, self.failure = case, stacks, None
        self.acted_at = time.monotonic()
        self._folder, self._cues, self._slurm = stacks[0].runs / case.name, cues, slurm
        self._words = {**words, "name": case.name}
        self._environment = {**environment, "DRILL_CUES": str(cues)}
        self._shell = self._group = None

    def perform(self):
        self._folder.mkdir()
        self._cues.mkdir(parents=True)
        for step in ("start", *self.case.steps):
            name, *arguments = (step,) if isinstance(step, str) else step
            try:
                getattr(self, name)(*arguments)
            except Exception as error:  # A case that breaks must not pass as a silent one.
                self.failure = f"the step {step!r} failed: {error}"
                break
        self._ended_at = time.monotonic()

    def wait_for_messages(self):
        def has_all(stack):
            expected = self.case.expected(stack.has_status).messages
            return len(stack.messages(self.case.name)) >= len(expected)

        is_lasting = any(message.status == "resolved" for message in self.case.outcome.messages)
        deadline = self._ended_at + _PATIENCE_SECONDS + is_lasting * _ALL_CLEAR_SECONDS
        while not self.failure and not all(map(has_all, self.stacks)):
            if time.monotonic() > deadline:
                break
            time.sleep(0.5)

    def clean_up(self):
        if self._shell:
            for pid in self._descendants(self._shell.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self._shell.kill()
            self._shell.communicate()
            self._shell = None

    # The steps.

    def start(self):
        command = self.case.command.format(**self._words)
        if self.case.uses_run:
            command = f"{self._words['exporter']} run -- {command}"
        for stale in self._cues.glob("pid.*"):
            stale.unlink()
        if "slurm" in self.case.needs:
            script = shlex.quote(self.case.batch_script.format(command))
            job = self._run(f"sbatch --parsable {self.case.sbatch} --wrap {script}")
            self._words["job"] = job.strip()
            return
        # Like a login shell, this one has job control, and outlives the job.
        self.clean_up()
        self._shell = subprocess.Popen(
            ["env", "--default-signal", "bash"],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            text=True,
        )
        output = os.devnull if self.case.uses_run else "nohup.out"
        line = f"set -m; nohup {command} </dev/null >>{output} 2>&1 & echo $!"
        print("trap 'kill -KILL %1' EXIT", file=self._shell.stdin)  # If the drill is killed.
        print(line, file=self._shell.stdin, flush=True)
        self._group = int(self._shell.stdout.readline())

    def loaded(self):
        """No metric shows a job that has not trained, so this allows for a few scans."""
        wait_until(self._trainer, _LOADING_SECONDS, "the job to load", 0.5)
        time.sleep(15)

    def seen(self):
        wait_until(self._trainer, _LOADING_SECONDS, "the job to load", 0.5)
        self._wait_for_stacks("it to be seen training", lambda s: s.sees_training(self.case))
        time.sleep(2 * SCRAPE_SECONDS)

    def told(self, count):
        self._wait_for_stacks(
            f"message {count}", lambda s: len(s.messages(self.case.name)) >= count
        )

    def exited(self):
        def has_exited():
            if "slurm" in self.case.needs:
                return not self._slurm.state_of(self._words["job"])
            return not os.path.exists(f"/proc/{self._group}")

        wait_until(has_exited, _LOADING_SECONDS, "the job to exit", 1)

    def appeared(self, name):
        wait_until((self._folder / name).exists, _PATIENCE_SECONDS, name)

    def wait(self, seconds):
        time.sleep(seconds)

    def cue(self, gate):
        (self._cues / f"gate.{gate}").touch()
        self.acted_at = time.monotonic()

    def signal_trainer(self, number):
        self._signal(self._trainer(), number)

    def signal_command(self, number):
        self._signal(self._group, number)

    def signal_group(self, number):
        self._signal(-self._group, number)

    def freeze_node(self, number):
        """Like one that has lost its power, it answers nothing and closes no connection."""
        for pid in self._descendants(int((self._cues / f"node.{number}").read_text())):
            with suppress(ProcessLookupError):
                self._signal(pid, signal.SIGSTOP)

    def shell(self, line):
        self._run(line.format(**self._words), TRAINING_EXPORTER_CONFIG=str(self.stacks[0].config))

    def requeue(self):
        self._run(f"scontrol requeue {self._words['job']}")
        self.start_when_requeued()

    def start_when_requeued(self):
        job = self._words["job"]
        wait_until(lambda: self._slurm.state_of(job) == "PENDING", _LOADING_SECONDS, "a requeue", 1)
        time.sleep(10)  # Instead of the two minutes for which Slurm would hold it.
        self._run(f"scontrol update JobId={job} StartTime=now")

    def stop_up(self):
        for stack in self.stacks:
            stack.stop()

    def start_up(self):
        for stack in self.stacks:
            stack.start()
        for stack in self.stacks:
            stack.wait_until_ready()

    def _run(self, line, **variables):
        environment = {**self._environment, **variables}
        result = subprocess.run(
            line, shell=True, cwd=self._folder, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def _signal(self, target, number):
        os.kill(target, number)
        self.acted_at = time.monotonic()

    def _trainer(self):
        with suppress(FileNotFoundError, ValueError):
            return int((self._cues / "pid.0").read_text())
        return None

    def _wait_for_stacks(self, what, condition):
        patience = STALL_SECONDS + _PATIENCE_SECONDS  # A stall must first become due.
        wait_until(lambda: all(map(condition, self.stacks)), patience, what, 0.5)

    @staticmethod
    def _descendants(pid):
        with suppress(psutil.NoSuchProcess):
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        return []
