"""Follows the tracebacks of each writer of a log, and finds the lines that report a failure."""

import re
from dataclasses import dataclass
from math import isnan, nan
from typing import NamedTuple

from training_exporter.core.vocabulary import Cause
from training_exporter.formats.console.endings.excerpt import Excerpt
from training_exporter.formats.console.recognition import failures
from training_exporter.formats.console.recognition.failures import Failure, Retry, Weight
from training_exporter.formats.console.recognition.matching import split_launcher, time_in

_MAX_WRITERS = 1024
# A traceback still open after more steps than this was only a dump of the stack.
_STEPS_WHILE_PRINTING = 2

_WARNING = re.compile(r"\b(?:WARN(?:ING)?|INFO|DEBUG)\b|(?:^|[\s:\[])[WI]\d{4} |Warning: ", re.I)
# An exception that nobody caught unwinds to one of these.
_OUTERMOST = re.compile(r"<module>|_run_module_as_main|_bootstrap|_wrap|wrapper|main", re.I)
_LOGGED_AS_ERROR = re.compile(r"\b(?:ERROR|CRITICAL|FATAL)\b[\w.:\[\] |-]{0,80}$")
# Loaders and loggers print these and go on.
_OFTEN_SURVIVED = re.compile(r"connect|time[d ]*out|http|url|ssl|image|decod|corrupt|import", re.I)
_OPTIONAL_IMPORT = ("importerror", "modulenotfounderror")
# Installed packages, the standard library, and code that a framework generated or fetched.
_NOT_THE_USERS = re.compile(
    r"(?:site|dist)-packages/|/lib(?:64)?/python\d|^[a-z]:/(?:.*/)?Lib/|\.(?:egg|zip)/"
    r"|torchinductor_|__autograph_generated|/transformers_modules/",
    re.IGNORECASE,
)
_LAUNCHER_FILE = re.compile(
    r"torch/distributed/(?:run\.py|launch|elastic/agent)|accelerate/commands/|deepspeed/launcher/"
)


class FailureLine(NamedTuple):
    failure: Failure
    message: str
    writer: str  # The launcher's prefix.
    time: float
    is_chained: bool = False
    was_caught: bool = False  # As far as the traceback shows.
    is_detail: bool = False  # It only explains the exception before it.
    place: str = ""
    retry: Retry | None = None
    ends_traceback: bool = False
    excerpt: Excerpt | None = None  # Where that traceback can be quoted from.


@dataclass(slots=True)
class _Traceback:
    """What one writer of the log is in the middle of."""

    is_open: bool = False
    is_survivable: bool = False
    is_chained: bool = False
    follows_survivable: bool = False
    awaits_frame: bool = False
    was_caught: bool = False
    place: str = ""  # The last frame so far in the user's own code.
    is_launchers: bool = False


class FailureFinder:
    def __init__(self) -> None:
        self._tracebacks: dict[str, _Traceback] = {}
        self._step = 0
        self._detail: Failure | None = None  # The last one, for an exception that points to it.
        # An exception with no traceback, which is a failure only if nothing follows it.
        self.unconfirmed: FailureLine | None = None
        self._first_unconfirmed_at: int | None = None

    def read(self, line: str, step: int) -> FailureLine | None:
        writer, text = split_launcher(line)
        if len(self._tracebacks) > _MAX_WRITERS or abs(step - self._step) > _STEPS_WHILE_PRINTING:
            self._tracebacks.clear()
            self._detail = None
        self._step, self.unconfirmed = step, None
        traceback = self._tracebacks.setdefault(writer, _Traceback())
        if failures.SURVIVABLE.search(text):
            traceback.is_survivable = True
        elif failures.CHAINED.search(text):
            traceback.is_chained = traceback.is_open = True
            traceback.is_survivable = traceback.follows_survivable
        elif start := failures.FRAME.search(text) or failures.HEADER.search(text):
            _open(traceback, text, start)
        else:
            found = self._read_failure(text, writer)
            stamped = time_in(line.removesuffix(text)) if found else nan
            return found._replace(time=stamped) if found and not isnan(stamped) else found
        return None

    def is_quoting_source(self, line: str) -> bool:
        """Whether this is a line of the program, shown inside a traceback.

        A prefix may have taken one of its four spaces.
        """
        writer, text = split_launcher(line)
        traceback = self._tracebacks.get(writer)
        return bool(traceback and traceback.is_open and text.startswith("   "))

    def _read_failure(self, text: str, writer: str) -> FailureLine | None:
        exception = failures.find_exception(text)
        if exception and _WARNING.search(text, 0, exception.start("line")):
            exception = None
        traceback = self._close(writer) if exception else _Traceback()
        if traceback.is_survivable:
            return None
        found = self._recognise(text, writer, exception, traceback)
        retry = Retry.GIVEN_UP if traceback.is_launchers else failures.retry_in(text)
        return found and found._replace(
            place=traceback.place, retry=retry, ends_traceback=traceback.is_open
        )

    def _recognise(
        self, text: str, writer: str, exception: re.Match[str] | None, traceback: _Traceback
    ) -> FailureLine | None:
        if failure := failures.fatal_line(text):
            return FailureLine(failure, text, writer, time_in(text))
        if exception:
            message, before = exception["line"], text[: exception.start("line")]
            failure = failures.explain(message)
            if self._detail and failure.weight is Weight.EXCEPTION and "above" in message.lower():
                failure = self._detail
            if traceback.is_open or (not before.strip() and _is_fatal_alone(failure, exception)):
                was_caught = traceback.was_caught or message.lower().startswith(_OPTIONAL_IMPORT)
                return FailureLine(
                    failure, message, writer, time_in(before), traceback.is_chained, was_caught
                )
            if _may_be_last_words(before, exception):
                self._suspect(FailureLine(failure, message, writer, nan, was_caught=True))
        if self._is_reported_by_handler(text, writer):
            failure = failures.explain_report(text)
            return FailureLine(failure, text, writer, time_in(text), was_caught=True)
        if not exception and failures.DETAIL.search(text):
            detail = failures.explain(text)
            if detail.weight is Weight.SPECIFIC:
                self._detail = detail
            return FailureLine(detail, text, writer, nan, is_detail=True)
        return None

    def _suspect(self, found: FailureLine) -> None:
        """A job that has outlived one such line may print any number."""
        if self._first_unconfirmed_at is None:
            self._first_unconfirmed_at = self._step
        if self._first_unconfirmed_at == self._step:
            self.unconfirmed = found

    def _is_reported_by_handler(self, text: str, writer: str) -> bool:
        if self._tracebacks[writer].is_open or not (match := failures.REPORTED.search(text)):
            return False
        return not (_WARNING.search(text, 0, match.end()) or failures.RETRIED.search(text))

    def _close(self, writer: str) -> _Traceback:
        tracebacks = self._tracebacks
        if not (tracebacks[writer].is_open or tracebacks[writer].is_survivable):
            # Ranks that print at once can leave a prefix on the wrong line.
            writer = next((other for other in tracebacks if tracebacks[other].is_open), writer)
        closed = tracebacks[writer]
        tracebacks[writer] = _Traceback(follows_survivable=closed.is_survivable)
        return closed


def _open(traceback: _Traceback, text: str, start: re.Match[str]) -> None:
    # Ascend's own error reports have a "TraceBack" that ends in no exception.
    if start[0].startswith("TraceBack") or _WARNING.search(text, 0, start.start()):
        return
    traceback.is_open = True
    if not start.re.groups:
        traceback.awaits_frame, traceback.place = True, ""
        return
    path, function = start["path"].replace("\\", "/"), start["function"]
    if traceback.awaits_frame:
        traceback.awaits_frame = False
        traceback.was_caught = bool(function) and not _OUTERMOST.fullmatch(function)
    if _LAUNCHER_FILE.search(path):
        traceback.is_launchers = True
    elif path.endswith(".py") and not _NOT_THE_USERS.search(path):
        # A syntax error's frame names no function.
        traceback.place = f"{function or '<module>'} ({path.rpartition('/')[2]}:{start['line']})"
        traceback.is_launchers = False


def _is_fatal_alone(failure: Failure, exception: re.Match[str]) -> bool:
    """Whether an exception with no traceback before it, as in a log's tail, ended the job."""
    is_class = exception["name"].lower().endswith(("error", "exception"))
    is_resource = failure.cause in (Cause.DISK_FULL, Cause.HOST_OUT_OF_MEMORY)
    is_typical = failure.proves_training or is_resource
    return is_class and is_typical and not failures.RETRIED.search(exception["line"])


def _may_be_last_words(before: str, exception: re.Match[str]) -> bool:
    name, line = exception["name"], exception["line"]
    has_message = name.endswith(("Error", "Exception")) and line[len(name) :].strip(": .0123456789")
    is_alone = not before.strip() or _LOGGED_AS_ERROR.search(before)
    is_passing = failures.RETRIED.search(line) or _OFTEN_SURVIVED.search(line)
    return bool(has_message and is_alone and not is_passing)
