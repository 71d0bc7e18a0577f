"""Follows tracebacks, and weighs all that a dying job prints into one verdict."""

import re
from math import nan
from typing import NamedTuple

from training_exporter.sources.console import failures
from training_exporter.sources.console.failures import Failure, Weight
from training_exporter.sources.console.phrase import Phrase
from training_exporter.sources.console.prefixes import split_launcher, time_in
from training_exporter.sources.observations import Ending
from training_exporter.text import mask_secrets, shorten
from training_exporter.vocabulary import Cause, State

_MESSAGE_BYTES = 1000
_MAX_WRITERS = 1024

_TRACEBACK = Phrase(
    'traceback (most|file "', r"Traceback \(most recent call last\)|File \"[^\"]{1,400}\", line \d+"
)
_CHAINED = Phrase(
    "during handling of the above exception|was the direct cause of the following|original traceback"
)
_SURVIVABLE = Phrase(
    "exception ignored|--- logging error ---|exception in thread|error in atexit|exception in callback"
    "|exception was never retrieved|exception occurred during processing of request"
)
_WARNING = re.compile(r"\bWARN(?:ING)?\b|(?:^|[\s:\[])[WI]\d{4} |Warning: |\b(?:INFO|DEBUG)\b")
_RETRIED = Phrase("retry|skipping|falling back|ignoring|reducing batch")
PHRASES = (_TRACEBACK, _CHAINED, _SURVIVABLE, *failures.PHRASES)


class _Traceback:
    """What one writer of the log is in the middle of."""

    def __init__(self) -> None:
        self.is_open = False
        self.is_survivable = False
        self.is_chained = False
        self.was_survivable = False


class Finding(NamedTuple):
    failure: Failure
    message: str
    writer: str
    time: float
    chained: bool = False
    is_detail: bool = False


class FailureFinder:
    def __init__(self) -> None:
        self._tracebacks: dict[str, _Traceback] = {}

    def read(self, line: str) -> Finding | None:
        writer, text = split_launcher(line)
        if len(self._tracebacks) > _MAX_WRITERS:
            self._tracebacks.clear()
        traceback = self._tracebacks.setdefault(writer, _Traceback())
        if _SURVIVABLE.search(text):
            traceback.is_survivable = True
        elif _CHAINED.search(text):
            traceback.is_chained = traceback.is_open = True
            traceback.is_survivable = traceback.was_survivable
        elif start := _TRACEBACK.search(text):
            # Ascend's own error reports have a "TraceBack" that ends in no exception.
            if not start[0].startswith("TraceBack") and not _WARNING.search(text, 0, start.start()):
                traceback.is_open = True
        else:
            return self._read_failure(text, writer, traceback)
        return None

    def _read_failure(self, text: str, writer: str, traceback: _Traceback) -> Finding | None:
        exception = failures.find_exception(text)
        if exception and _WARNING.search(text, 0, exception.start("line")):
            exception = None
        if exception and not traceback.is_open and not traceback.is_survivable:
            # A launcher's prefix can be on the traceback and not on its last line.
            traceback = next((t for t in self._tracebacks.values() if t.is_open), traceback)
        was_open, chained = traceback.is_open, traceback.is_chained
        if exception and (was_open or failures.names_exception(text) or traceback.is_survivable):
            traceback.was_survivable = traceback.is_survivable
            traceback.is_open = traceback.is_survivable = traceback.is_chained = False
            if traceback.was_survivable:
                return None
        if failure := failures.fatal_line(text):
            return Finding(failure, text, writer, time_in(text))
        if exception:
            failure = failures.explain(exception["line"])
            if was_open or _is_fatal_alone(failure, text, exception):
                time = time_in(text[: exception.start("line")])
                return Finding(failure, exception["line"], writer, time, chained)
        elif failures.DETAIL.search(text):
            return Finding(failures.explain(text), text, writer, nan, is_detail=True)
        return None


def _is_fatal_alone(failure: Failure, text: str, exception: re.Match[str]) -> bool:
    """Whether an exception with no traceback before it, as in a log's tail, ended the job."""
    starts_line = not text[: exception.start("line")].strip()
    is_class = exception["name"].lower().endswith(("error", "exception"))
    is_telling = failure.proves_training or failure.cause in (
        Cause.DISK_FULL,
        Cause.HOST_OUT_OF_MEMORY,
    )
    return starts_line and is_class and is_telling and not _RETRIED.search(text)


class Verdict:
    """The best explanation since the last step. Its methods say whether `ending` changed."""

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self._finding: Finding | None = None
        self._outlived = False

    def clear(self) -> None:
        self.ending = self._finding = None

    def note_life(self) -> None:
        """Work went on after the failure, so any later one is more likely the fatal one."""
        self._outlived = True

    def finish(self, message: str, time: float) -> bool:
        if self.ending and (self.ending.state is State.FINISHED or not self._may_be_harmless()):
            return False
        self._finding = None
        self.ending = Ending(State.FINISHED, None, _telling(message), time)
        return True

    def fail(self, finding: Finding) -> bool:
        if not self._prefers(finding):
            return False
        failure = finding.failure
        self._finding, self._outlived = finding, False
        before = self.ending
        secondary = failure.weight <= Weight.ECHO and "exited unexpectedly" not in finding.message
        message = _telling(finding.message)
        self.ending = Ending(failure.state, failure.cause, message, finding.time, secondary)
        return not before or (before.cause, before.message) != (failure.cause, message)

    def _may_be_harmless(self) -> bool:
        old = self._finding
        return (
            not old
            or self._outlived
            or old.failure.cause is Cause.EXCEPTION
            and old.failure.weight > Weight.LAUNCHER
        )

    def _prefers(self, finding: Finding) -> bool:
        new = finding.failure
        if finding.is_detail:
            is_vague = self._finding and self._finding.failure.weight is Weight.EXCEPTION
            return bool(is_vague and new.weight is Weight.SPECIFIC)
        if self.ending is None:
            return True
        if self._finding is None:  # It had finished; processes that shut down make noise.
            is_real = new.weight in (Weight.EXCEPTION, Weight.SPECIFIC)
            return (
                is_real
                and new.cause not in (Cause.COMMUNICATION, Cause.HANGUP, Cause.KILLED)
                and not _is_shutdown(finding)
            )
        if finding.message.startswith(self._finding.message):  # The rest of an unfinished line.
            return new.weight >= self._finding.failure.weight
        if self._outlived:
            return new.weight > Weight.LAUNCHER or self._finding.failure.weight <= Weight.LAUNCHER
        return _outweighs(finding, self._finding)


def _outweighs(later: Finding, first: Finding) -> bool:
    new, old = later.failure, first.failure
    if new.cause is Cause.HOST_OUT_OF_MEMORY and old.cause is Cause.KILLED:
        return True
    if old.weight is Weight.OUTSIDE:
        return old.cause is None and new.weight is Weight.OUTSIDE and new.cause is not None
    if old.weight is Weight.SPECIFIC:
        # One rank's failure shows on the others as a timeout, and they may be heard first.
        is_root = new.weight is Weight.SPECIFIC and new.cause is Cause.OUT_OF_MEMORY
        return old.cause is Cause.COMMUNICATION and is_root
    if old.weight is Weight.EXCEPTION:
        return _replaces_exception(later, first)
    if old.weight is Weight.SIGNAL:
        return new.weight >= Weight.SPECIFIC and new.cause is not Cause.COMMUNICATION
    return new.weight > old.weight


def _replaces_exception(later: Finding, first: Finding) -> bool:
    new = later.failure
    is_optional_import = first.message.lower().startswith(("importerror", "modulenotfounderror"))
    if new.weight <= Weight.ECHO:
        return False
    if later.chained and later.writer == first.writer:
        return True
    if new.weight is Weight.SIGNAL or new.cause is Cause.COMMUNICATION:
        return is_optional_import and not first.writer
    if new.weight is Weight.OUTSIDE:
        return not first.writer
    # A process dies once, so its earlier exception was caught. Between ranks, the first is why.
    return later.writer == first.writer or not first.writer or is_optional_import


def _is_shutdown(finding: Finding) -> bool:
    return bool(
        re.search(
            r"shutting down|interpreter shutdown|what\(\)|Event loop is closed", finding.message
        )
    )


def _telling(line: str) -> str:
    printable = re.sub(r"[\x00-\x1f\x7f]", " ", line[: 4 * _MESSAGE_BYTES]).strip()
    return shorten(mask_secrets(printable), _MESSAGE_BYTES)
