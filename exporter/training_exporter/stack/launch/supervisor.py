"""Acts on the verdicts: stops the job, and starts it again or gives up."""

import os
import signal
import time
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from math import inf

from training_exporter.core.exit_status import exit_message, signal_of
from training_exporter.core.observations import LaunchFailure
from training_exporter.core.vocabulary import Cause, Trouble
from training_exporter.formats.launch_file import STARTING_LINE
from training_exporter.stack.launch.policy import Policy
from training_exporter.stack.launch.record import Recorder
from training_exporter.stack.launch.signals import ENDING, Waiter
from training_exporter.stack.launch.tree import live_descendants, send
from training_exporter.stack.launch.warning import OneWarning
from training_exporter.stack.launch.watch import Report, Watch

_TICK = 0.25
_VERDICT_SECONDS = 20.0  # After an exit. Beyond that, the status alone decides.
_GRACE_SECONDS = 10.0
_LONGEST_SAVE = 600.0
_KILL_SECONDS = 120.0  # A driver can take a while to let a process go.
_PAUSE_SECONDS = 2.0  # Readers date the last words of one launch before the next.
_RESTARTS_IN_VAIN = 3
_ENDED_ON_PURPOSE = {*ENDING, signal.SIGPIPE, signal.SIGXCPU}


class Supervisor:
    def __init__(
        self,
        policy: Policy,
        watch: Watch,
        waiter: Waiter,
        recorder: Recorder,
        start: Callable[[int], int],
        say: Callable[[str], None],
        spared: Collection[int],
        warning: OneWarning,
    ) -> None:
        """`start` takes the count of restarts. The `spared` are our children beside the job."""
        self._policy, self._watch, self._waiter, self._recorder = policy, watch, waiter, recorder
        self._start, self._say, self._spared, self._warning = start, say, spared, warning
        self._acts_on = policy.acts_on
        self._restarts = self._restarts_in_vain = 0
        self._furthest_step = -1

    def supervise(self) -> LaunchFailure | None:
        """Returns when the last launch has exited: why we stopped it, if we did."""
        waiter = self._waiter
        while found := self._await_trouble():
            trouble, failure = found
            was_alive, report = waiter.status is None, self._report()
            self._recorder.update(failure=asdict(failure))
            if was_alive:
                self._say(f"stopping the job ({trouble})")
            is_clear = self._stop()
            is_wanted = trouble in self._policy.restart_on and not waiter.is_cancelled
            obstacle = self._obstacle(report, is_clear) if is_wanted else ""
            if obstacle:
                self._say(f"giving up: {obstacle}")
            if not is_wanted or obstacle or not self._pause():
                return _as_stopped(failure, trouble) if was_alive else None
            self._restart(failure)
        if waiter.status or waiter.is_cancelled:
            self._stop()
        return None

    def _await_trouble(self) -> tuple[Trouble, LaunchFailure] | None:
        """None once the job has ended without any that we are to act on."""
        waiter = self._waiter
        while waiter.status is None:
            waiter.wait(_TICK)
            report = self._report()
            if waiter.is_cancelled:
                self._act_only_on(())
            if waiter.status is None and report and report.failure and self._holds(report):
                return report.trouble or Trouble.CRASH, report.failure
        if waiter.status == 0 or waiter.is_cancelled or Trouble.CRASH not in self._acts_on:
            return None
        self._recorder.note_exit(waiter.status, waiter.exit_time)
        deadline = time.monotonic() + _VERDICT_SECONDS
        while not self._watch.fault and time.monotonic() < deadline:
            waiter.wait(_TICK)
            report = self._report()
            if waiter.is_cancelled or (report and report.is_over):
                return None
            if report and report.failure and report.trouble in self._acts_on:
                return report.trouble, report.failure
        return _by_status(waiter.status)

    def _holds(self, report: Report) -> bool:
        """A job that was suspended has not had its time to make progress."""
        was_suspended = time.time() - self._waiter.continued_at < report.silence / 2
        return report.trouble in self._acts_on and not was_suspended

    def _report(self) -> Report | None:
        report = self._watch.report_on(self._recorder.started)
        if self._watch.fault:
            self._warning.give(f"only exit statuses are acted on ({self._watch.fault})")
            self._act_only_on([Trouble.CRASH])
        return report

    def _act_only_on(self, troubles: Collection[Trouble]) -> None:
        """The exporter holds back its pages for as long as the record says that we will act."""
        if (left := self._acts_on.intersection(troubles)) != self._acts_on:
            self._acts_on = left
            self._recorder.update(acts_on=sorted(left))

    def _stop(self) -> bool:
        """True once no process of the job is left."""
        asked: set[int] = set()
        patience = time.monotonic() + _LONGEST_SAVE
        kill_at = inf
        while (tree := live_descendants(os.getpid(), self._spared)) or self._waiter.status is None:
            now, report = time.monotonic(), self._report()
            if now > kill_at + _KILL_SECONDS:
                return False
            if report and report.is_saving and now < patience:
                kill_at = now + _GRACE_SECONDS if asked else inf
            elif now < kill_at:
                # A launcher passes it on, and a loader's worker should not get it before its rank.
                # What a shell leaves behind becomes our child, and gets it then.
                heads = {pid for pid, parent in tree.items() if parent == os.getpid()}
                heads = heads or {self._waiter.pid}
                send(heads - asked, signal.SIGTERM)
                send(() if asked else tree, signal.SIGCONT)
                asked |= heads
                kill_at = min(kill_at, now + _GRACE_SECONDS)
            else:
                send(tree or [self._waiter.pid], signal.SIGKILL)
            self._waiter.wait(_TICK)
        self._waiter.wait(0)  # The last of them may still be a zombie.
        return True

    def _obstacle(self, report: Report | None, is_clear: bool) -> str:
        step = -1 if report is None or report.step is None else report.step
        is_in_vain = self._restarts and report and step <= self._furthest_step
        self._restarts_in_vain = self._restarts_in_vain + 1 if is_in_vain else 0
        self._furthest_step = max(step, self._furthest_step)
        if not is_clear:
            return "some of the job's processes cannot be killed"
        if self._restarts >= self._policy.max_restarts:
            return f"--max-restarts is {self._policy.max_restarts}"
        if self._restarts_in_vain >= _RESTARTS_IN_VAIN:
            return f"{_RESTARTS_IN_VAIN} restarts in a row got no further"
        return ""

    def _pause(self) -> bool:
        """False if we were cancelled meanwhile."""
        until = time.monotonic() + _PAUSE_SECONDS
        while time.monotonic() < until and not self._waiter.is_cancelled:
            self._waiter.wait(_TICK)
        return not self._waiter.is_cancelled

    def _restart(self, failure: LaunchFailure) -> None:
        self._restarts += 1
        started = time.time()
        self._say(
            f"{STARTING_LINE} again (restart {self._restarts} of {self._policy.max_restarts})"
        )
        self._waiter.follow(self._start(self._restarts))
        self._recorder.relaunch(self._waiter.pid, started, asdict(failure))


def _as_stopped(failure: LaunchFailure, trouble: Trouble) -> LaunchFailure | None:
    """An error in the log speaks for itself, and so do the suspects, which follow a semicolon."""
    message = f"stopped by training-exporter run: {failure.message.partition('; ')[0]}"
    return failure if trouble is Trouble.CRASH else replace(failure, message=message)


def _by_status(status: int) -> tuple[Trouble, LaunchFailure] | None:
    if (sent := signal_of(status)) in _ENDED_ON_PURPOSE:
        return None
    cause = Cause.KILLED if sent else Cause.EXCEPTION
    return Trouble.CRASH, LaunchFailure(time.time(), cause, exit_message(status))
