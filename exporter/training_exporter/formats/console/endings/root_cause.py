"""Weighs all that a dying job prints to find why it ended."""

import re
from dataclasses import replace

from training_exporter.core.observations import Ending
from training_exporter.core.text import mask_secrets, shorten
from training_exporter.core.vocabulary import Cause, State
from training_exporter.formats.console.endings.culprits import Culprits
from training_exporter.formats.console.endings.tracebacks import FailureLine
from training_exporter.formats.console.recognition.failures import Failure, Retry, Weight
from training_exporter.formats.console.recognition.matching import rank_in

_MESSAGE_BYTES = 1000
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SHUTDOWN = re.compile(r"shutting down|interpreter shutdown|what\(\)|Event loop is closed", re.I)
# The process id in the prefix of torchrun's own lines.
_LAUNCHER_ID = re.compile(r"\b[EW]\d{4} [\d:.]+ +(\d+) ")
_SAME_REQUEUE_SECONDS = 60
_PLACE_BYTES = 200
_SHUTDOWN_CAUSES = (None, Cause.COMMUNICATION, Cause.HANGUP, Cause.KILLED)


class RootCause:
    """The best explanation since the last step. Its methods return the ending if it changed."""

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self._chosen: FailureLine | None = None  # None for a clean finish.
        self._is_outlived = False
        self._retry: FailureLine | None = None  # The line that decides about another launch.
        self._culprits = Culprits()
        self._witnessed_at: int | None = None  # A step.
        self._overtaken: dict[int | None, tuple[Ending | None, FailureLine | None]] = {}

    def clear(self, step: int | None = None) -> None:
        """After a rank has died, another may print one more `step` before it misses that rank."""
        ending, chosen = self.ending, self._chosen
        is_ranks = ending and ending.rank is not None and chosen and not chosen.was_caught
        self._overtaken = {step: (ending, chosen)} if step and is_ranks else {}
        self.ending = self._chosen = self._retry = None
        self._culprits.clear()

    def witness(self, writer: str, text: str, step: int | None) -> Ending | None:
        if step != self._witnessed_at and self.ending is None:
            self._culprits.clear()
        self._witnessed_at = step
        self._culprits.note_line(writer, text)
        if self.ending is None or self._chosen is None:
            return None
        before = self.ending
        if line := self._culprits.silent_exit(self._chosen):
            self._choose(line)
        chosen = self._chosen._replace(place=self.ending.place)
        self.ending = replace(self.ending, suspects=self._culprits.behind(chosen))
        return None if self.ending == before else self.ending

    def note_life(self) -> None:
        """Work went on after the failure, so any later one is more likely the fatal one."""
        self._is_outlived = True

    def finish(self, message: str, time: float, writer: str) -> Ending | None:
        if self.ending and not self._may_have_been_caught():
            return None
        self._chosen = self._retry = None
        self.ending = Ending(
            State.FINISHED, None, _safe_message(message), time, rank=rank_in(writer)
        )
        return self.ending

    def fail(self, found: FailureLine, step: int | None) -> Ending | None:
        before = self.ending
        if before is None and found.failure.lost_a_peer:
            self.ending, self._chosen = self._overtaken.get(step, (None, None))
        self._culprits.note_failure(found)
        if self._prefers(found):
            self._choose(found)
        elif self._chosen and found.is_chained:  # The end of a chain tells if it was caught.
            self._chosen = self._chosen._replace(was_caught=found.was_caught)
        elif self._chosen and _locates(found, self._chosen):
            self._choose(self._chosen._replace(place=found.place, excerpt=found.excerpt))
        if self.ending and self._chosen:
            self._note_retry(found, self.ending)
        return None if _gist(before) == _gist(self.ending) else self.ending

    def is_of_next_launch(self, found: FailureLine) -> bool:
        """Whether the job was started again and has failed again, with no step in between."""
        retry, failure = self._retry, found.failure
        if not (retry and self.ending and self.ending.retryable):
            return False
        is_own = failure.weight in (Weight.EXCEPTION, Weight.SPECIFIC) and not found.is_detail
        if retry.retry is Retry.QUEUED:
            if failure.weight is Weight.OUTSIDE:  # Slurm says it of the job and of each step.
                return found.time - retry.time > _SAME_REQUEUE_SECONDS
            return is_own and not found.retry and not _is_teardown(found)
        if found.retry is Retry.POSSIBLE:  # Each node's launcher says it once.
            return bool(_launcher(found)) and _launcher(found) == _launcher(retry)
        # Ranks on other nodes notice the failure later.
        is_echo = failure.cause is Cause.COMMUNICATION and self.ending.cause is not failure.cause
        return is_own and not found.retry and not is_echo

    def _note_retry(self, found: FailureLine, ending: Ending) -> None:
        # The kernel may have killed only a worker, but other outside ends take the launcher too.
        cause, weight, _ = found.failure
        if weight is Weight.OUTSIDE and cause is not Cause.HOST_OUT_OF_MEMORY:
            found = found._replace(retry=found.retry or Retry.GIVEN_UP)
        is_open = self._retry is None or self._retry.retry is Retry.POSSIBLE
        if found.retry is Retry.QUEUED or (found.retry and is_open):
            self._retry = found
        may_retry = self._retry is not None and self._retry.retry is not Retry.GIVEN_UP
        self.ending = replace(ending, retryable=may_retry and ending.state is State.CRASHED)

    def _choose(self, found: FailureLine) -> None:
        failure = found.failure
        if self._chosen and not found.place and (found.is_detail or found.is_chained):
            found = found._replace(place=self._chosen.place)
        traceback = found.excerpt.traceback(found.writer) if found.excerpt else ""
        if found.is_detail and self.ending and self.ending.traceback:
            traceback = f"{self.ending.traceback}\n{_safe_message(found.message)}"
        self._chosen, self._is_outlived = found._replace(excerpt=None), False
        message, secondary = _safe_message(found.message), failure.weight <= Weight.ECHO
        rank, place = rank_in(found.writer), shorten(_safe_message(found.place), _PLACE_BYTES)
        suspects = self.ending.suspects if self.ending else ()  # Until `witness` revises them.
        self.ending = Ending(
            *(failure.state, failure.cause, message, found.time, secondary, rank, place, traceback),
            suspects=suspects,
        )

    def _may_have_been_caught(self) -> bool:
        """A job that reaches its end marker survived its exception; but `finally` prints too."""
        if self._chosen is None or self._chosen.failure.state is State.ENDED:
            return False
        return self._is_outlived or self._chosen.was_caught

    def _prefers(self, found: FailureLine) -> bool:
        new, first = found.failure, self._chosen
        if found.is_detail:
            return first is not None and _is_explained_by(new, first.failure)
        if self.ending is None:
            return True
        if first is None:
            return not _is_teardown(found)
        if found.message.startswith(first.message):  # The rest of an unfinished line.
            return new.weight >= first.failure.weight
        if first.failure.state is State.ENDED:
            return _explains_sigterm(found)
        # Launchers clear up after a crash with SIGTERM, and people with Ctrl-C.
        if new.state is State.ENDED or not found.message.upper().replace("^C", "").strip():
            is_survived = self._is_outlived or first.was_caught
            return is_survived and first.failure.weight is not Weight.OUTSIDE and not self._retry
        if self._is_outlived and first.failure.weight is not Weight.OUTSIDE:
            return new.weight > Weight.LAUNCHER or first.failure.weight is Weight.LAUNCHER
        return _outweighs(found, first)


def _gist(ending: Ending | None) -> object:
    return ending and (ending.cause, ending.message, ending.place, ending.retryable)


def _locates(later: FailureLine, first: FailureLine) -> bool:
    """A driver's report comes before the traceback of the call that met the fault."""
    is_report = first.failure.cause is Cause.DEVICE_ERROR and not first.place
    return is_report and bool(later.place) and later.writer == first.writer


def _launcher(found: FailureLine) -> str:
    match = _LAUNCHER_ID.search(found.message)
    return found.writer + (match[1] if match else "")


def _explains_sigterm(later: FailureLine) -> bool:
    """A launcher sends it to the survivors of a crash, and only then says who crashed."""
    failure = later.failure
    is_specific = failure.weight >= Weight.SPECIFIC and failure.cause is not Cause.COMMUNICATION
    return is_specific or later.retry is Retry.POSSIBLE or "return code" in later.message


def _is_explained_by(detail: Failure, failure: Failure) -> bool:
    if failure.cause is Cause.COMMUNICATION:  # NCCL could not allocate its buffers.
        return detail.cause is Cause.OUT_OF_MEMORY
    return failure.weight is Weight.EXCEPTION and detail.weight is Weight.SPECIFIC


def _is_teardown(found: FailureLine) -> bool:
    """Whether a failure after a clean finish is only the noise of processes leaving."""
    failure = found.failure
    if failure.weight not in (Weight.EXCEPTION, Weight.SPECIFIC) or found.was_caught:
        return True
    return failure.cause in _SHUTDOWN_CAUSES or bool(_SHUTDOWN.search(found.message))


def _outweighs(later: FailureLine, first: FailureLine) -> bool:
    new, old = later.failure, first.failure
    if new.cause is Cause.HOST_OUT_OF_MEMORY and old.cause is Cause.KILLED:
        return True
    if old.weight is Weight.OUTSIDE:
        return old.cause is None and new.weight is Weight.OUTSIDE and new.cause is not None
    if first.was_caught and not later.is_chained and new.weight > Weight.ECHO:
        # Unless the handler printed it and then gave up, in which case only echoes follow.
        is_echo = new.cause is Cause.COMMUNICATION and first.writer != later.writer
        return not is_echo
    if old.weight is Weight.SPECIFIC:
        # One rank's failure shows on the others as a timeout, and they may print first.
        is_root = new.cause in (Cause.OUT_OF_MEMORY, Cause.DISK_FULL)
        return old.cause is Cause.COMMUNICATION and is_root
    if old.weight is Weight.EXCEPTION:
        return _replaces_exception(later, first)
    if old.weight is Weight.SIGNAL:
        if new.weight is Weight.SIGNAL:  # "Signal 9 (SIGKILL)" says more than "exitcode: -9".
            return "(sig" in later.message.lower() and "(sig" not in first.message.lower()
        return new.weight >= Weight.SPECIFIC and new.cause is not Cause.COMMUNICATION
    return new.weight > old.weight


def _replaces_exception(later: FailureLine, first: FailureLine) -> bool:
    new = later.failure
    if new.weight <= Weight.ECHO:
        return False
    if later.is_chained and later.writer == first.writer:
        return True
    if new.weight is Weight.SIGNAL or new.cause is Cause.COMMUNICATION:
        return False
    if new.weight is Weight.OUTSIDE:
        return not first.writer
    # A process dies once, so its earlier exception was caught. Between ranks, the first is why.
    return later.writer == first.writer or not first.writer


def _safe_message(line: str) -> str:
    return shorten(mask_secrets(_CONTROL.sub(" ", line).strip()), _MESSAGE_BYTES)
