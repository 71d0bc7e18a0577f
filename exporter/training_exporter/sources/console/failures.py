"""Recognises exceptions and other fatal lines, and looks up their cause."""

import re
import signal

from training_exporter.sources.console.causes import (
    CANCELLED,
    FATAL_LINES,
    MESSAGES,
    Failure,
    Weight,
)
from training_exporter.sources.console.phrase import Phrase
from training_exporter.sources.console.prefixes import split_launcher
from training_exporter.vocabulary import Cause

_NAME = r"(?:[a-z_]\w{0,40}\.){0,8}"
_EXCEPTION = Phrase(
    "error|exception|interrupt|stopiteration|queue.empty|timeout|brokenprocesspool",
    rf"(?:^\s*|[\]):|>-] +)(?P<line>(?P<name>{_NAME}"
    r"(?:\w{1,60}(?:Error|Exception|Interrupt)(?:\(\w+\))?"
    r"|Exception|StopIteration|_?queue\.Empty|TimeoutExpired|BrokenProcessPool|socket\.timeout))"
    r"(?::.*|\s*$))",
)
# Classes with other names are known by their module: `huggingface_hub.errors.OfflineModeIsEnabled`.
_OTHER_EXCEPTION = re.compile(
    r"^ ?(?P<line>(?P<name>(?:[a-z_]\w{0,40}\.){1,8}[A-Z][a-z]\w{0,60}"
    r"|(?:[A-Z][a-z]{1,20}){2,6})(?:: .*|$))"
)
_EXCEPTION_CHARS = 240

# torchrun's and DeepSpeed's word on a worker, and on a signal sent to the launcher itself.
_WORKER_EXIT = Phrase(
    "exitcode|return code|traceback : signal",
    r"(?:failed \(exitcode: |^\s*exitcode +: |exits with return code = )(-?\d{1,3})\b"
    r"|traceback : Signal (\d{1,2}) \(SIG",
)
_LAUNCHER_SIGNAL = Phrase(
    "death signal|got signal",
    r"Received (?:Signals\.)?(\w{1,12}) death signal"
    r"|SignalException: Process \d+ got signal: (\d{1,3})",
)
# Ascend and TensorFlow give the reason on a line after the exception.
DETAIL = Phrase(
    "el0|ei0|ej0|inner error|from device|oom when|out of memory",
    r"^\s*(?:E[\dA-Z]\d{4}: |OOM when allocating|(?:CUDA|HIP|NPU) out of memory"
    r"|Out of memory error)",
)
PHRASES = (*(phrase for phrase, _ in FATAL_LINES), _WORKER_EXIT, _LAUNCHER_SIGNAL, DETAIL)


def find_exception(text: str) -> re.Match[str] | None:
    """The last line of a traceback, as the groups `name` and `line`."""
    if match := _EXCEPTION.search(text[:_EXCEPTION_CHARS]):
        return match.re.match(text, match.start())
    return _OTHER_EXCEPTION.match(text)


def names_exception(text: str) -> bool:
    """Whether the line begins with an exception, so that its numbers are not measurements."""
    match = find_exception(split_launcher(text)[1])
    return bool(match and re.search(r"(?i)[a-z](?:Error|Exception)$", match["name"]))


def explain(message: str) -> Failure:
    """The failure that the message of an exception describes."""
    if "keyboardinterrupt" in message[:_EXCEPTION_CHARS].lower():
        return CANCELLED
    for phrase, failure in MESSAGES:
        if phrase.search(message):
            return failure
    return Failure(Cause.EXCEPTION, Weight.EXCEPTION)


def fatal_line(text: str) -> Failure | None:
    """The failure that a line announces by itself."""
    if match := _LAUNCHER_SIGNAL.search(text):
        return _signalled(match[1] or match[2])
    if match := _WORKER_EXIT.search(text):
        return _worker_exit(int(match[1] or f"-{match[2]}"))
    for phrase, failure in FATAL_LINES:
        if phrase.search(text):
            return failure or explain(text)
    return None


def _signalled(name: str) -> Failure:
    if name.upper() in ("2", "SIGINT"):
        return CANCELLED._replace(proves_training=True)
    if name.upper() in ("1", "SIGHUP"):
        return Failure(Cause.HANGUP, Weight.SPECIFIC, proves_training=True)
    return Failure(Cause.KILLED, Weight.SIGNAL, proves_training=True)


def _worker_exit(code: int) -> Failure | None:
    if code == 0:
        return None
    if code in (-1, -2):
        return _signalled(str(-code))
    if code in (-signal.SIGTERM, -signal.SIGABRT):  # What the launcher and NCCL do to survivors.
        return Failure(Cause.KILLED, Weight.LAUNCHER, proves_training=True)
    if code < 0:
        return Failure(Cause.KILLED, Weight.SIGNAL, proves_training=True)
    return Failure(Cause.EXCEPTION, Weight.LAUNCHER, proves_training=True)
