"""Which lines announce a failure, and what its cause is."""

import re
import signal
from enum import IntEnum
from typing import NamedTuple

from training_exporter.sources.console.phrase import Phrase
from training_exporter.sources.console.prefixes import split_launcher
from training_exporter.vocabulary import Cause, State


class Weight(IntEnum):
    """How well a line explains the end of a job."""

    LAUNCHER = 0  # A launcher noticed that a worker has gone.
    ECHO = 1  # A process noticed that another has gone.
    SIGNAL = 2  # A signal, from nobody knows where.
    EXCEPTION = 3
    SPECIFIC = 4
    OUTSIDE = 5  # The scheduler or the user ended the job.


class Failure(NamedTuple):
    cause: Cause | None  # None when the job was cancelled.
    weight: Weight
    proves_training: bool = False

    @property
    def state(self) -> State:
        return State.CRASHED if self.cause else State.CANCELLED


CANCELLED = Failure(None, Weight.OUTSIDE)

_NAME = r"(?:[a-z_]\w{0,40}\.){0,8}"
_EXCEPTION = re.compile(
    rf"(?:^\s*|[\]):|>-] +)(?P<line>(?P<name>{_NAME}(?:\w{{1,60}}(?:Error|Exception|Interrupt)(?:\(\w+\))?"
    r"|Exception|StopIteration|Empty|TimeoutExpired|BrokenProcessPool|timeout))(?::.*|\s*$))",
    re.IGNORECASE,
)
# Classes with other names are known by their module: `huggingface_hub.errors.OfflineModeIsEnabled`.
_OTHER_EXCEPTION = re.compile(
    r"^ ?(?P<line>(?P<name>(?:[a-z_]\w{0,40}\.){1,8}[A-Z][a-z]\w{0,60}|(?:[A-Z][a-z]{1,20}){2,6})(?:: .*|$))"
)
_EXCEPTION_CHARS = 240

# What the message of an exception says, most specific first.
_MESSAGES = (
    (
        Phrase(
            "memoryerror|allocate memory|bad_alloc|defaultcpuallocator|shared memory|bus error|low on memory",
            r"(?<![a-z])MemoryError|ArrayMemoryError|can(?:no|')t allocate memory|std::bad_alloc"
            r"|DefaultCPUAllocator|(?:out of|insufficient) shared memory|signal: Bus error"
            r"|node running low on memory",
        ),
        Failure(Cause.HOST_OUT_OF_MEMORY, Weight.SPECIFIC),
    ),
    (
        Phrase(
            "memory|alloc|exhausted|oom when",
            r"out.?of.?memory|ALLOC_FAILED|RESOURCE_?EXHAUSTED|OOM when allocating|Memory not enough"
            r"|memory isn't enough|Failed to allocate (?:device )?memory|(?:Malloc|Allocate)(?: device)? memory failed",
        ),
        Failure(Cause.OUT_OF_MEMORY, Weight.SPECIFIC, True),
    ),
    (
        Phrase(
            "no space left|disk quota exceeded|not enough space on the disk|pytorchstreamwriter failed writing|磁盘空间不足|设备上没有空间"
        ),
        Failure(Cause.DISK_FULL, Weight.SPECIFIC),
    ),
    (
        Phrase("by signal: killed|signal sigkill|signals.sigkill"),
        Failure(Cause.KILLED, Weight.SPECIFIC, True),
    ),
    (
        Phrase(
            "gloo|nccl|hccl|dist|tcpstore|rendezvous",
            r"Connection (?:closed|reset)|remote process exited|ncclRemoteError|Broken pipe"
            r"|failed to recv|communicator was aborted|RendezvousClosed",
        ),
        Failure(Cause.COMMUNICATION, Weight.ECHO, True),
    ),
    (
        Phrase(
            "ecc|nvlink|cuda|hip|npu|acl|aicore|ai core|cublas|cudnn|miopen|hsa_",
            r"uncorrectable (?:ECC|NVLink)|(?:CUDA|HIP)(?: runtime| driver)? error|CUDA_ERROR_|CU(?:BLAS|DNN)_STATUS_"
            r"|cuDNN error|miopenStatus|HSA_STATUS_ERROR|ACL (?:stream synchronize failed|error)"
            r"|NPU (?:function )?error|ai ?core (?:error|exception|timeout)|No (?:CUDA|HIP) GPUs are available",
        ),
        Failure(Cause.DEVICE_ERROR, Weight.SPECIFIC, True),
    ),
    (
        Phrase(
            "ccl|gloo|dist|rendezvous|collective|socket timeout",
            r"(?<![a-z_])[nrh]ccl(?!\w*\.so)|ProcessGroup[NH]CCL|\bgloo\b|Dist(?:Backend|Network|Store)Error"
            r"|Rendezvous\w+Error|collective operation timeout|RuntimeError: Socket Timeout",
        ),
        Failure(Cause.COMMUNICATION, Weight.SPECIFIC, True),
    ),
    (
        Phrase(
            "nan|inf|finite|loss scale|floatingpoint",
            r"(?<![\w/.-])(?:nans?|inf|infinite)(?![\w/-])(?! to integer| loop| recursion)|non-?finite|not finite"
            r"|loss scale already at minimum|Minimum loss scale reached",
        ),
        Failure(Cause.NOT_FINITE, Weight.SPECIFIC),
    ),
    (
        Phrase("childfailederror|processexitedexception|processraisedexception"),
        Failure(Cause.EXCEPTION, Weight.LAUNCHER, True),
    ),
    (Phrase("calledprocesserror"), Failure(Cause.EXCEPTION, Weight.LAUNCHER)),
    (
        Phrase(
            "brokenpipeerror|eoferror|connectionreseterror|exited unexpectedly|actordiederror|rayactorerror"
        ),
        Failure(Cause.EXCEPTION, Weight.ECHO),
    ),
)

# Lines that are fatal with no traceback around them. Without a failure, the message decides.
_SLURM = r"\*\*\* (?:JOB|STEP) \S+ (?:ON \S+ )?CANCELLED AT \S+"
_SHELL = (
    r"(?:^\s*|: line \d+: +\d+ |: 行 ?\d+[:：] *\d+ |^\[\d+\][+-]? +(?:\d+ )?|: tasks? [\d,-]+: )"
)
_AFTER = r"(?: ?\((?:core dumped|核心已转储)\))?(?:\s*$| {2,})"
_FATAL_LINES: tuple[tuple[Phrase, Failure | None], ...] = (
    (
        Phrase(
            "time limit|walltime|term_runlimit",
            rf"{_SLURM} DUE TO TIME LIMIT|job killed: walltime|^TERM_RUNLIMIT",
        ),
        Failure(Cause.TIME_LIMIT, Weight.OUTSIDE),
    ),
    (
        Phrase("due to|term_preempt", rf"{_SLURM} DUE TO (?:PREEMPTION|JOB REQUEUE)|^TERM_PREEMPT"),
        Failure(Cause.PREEMPTED, Weight.OUTSIDE),
    ),
    (
        Phrase("due to node", rf"{_SLURM} DUE TO NODE FAILURE"),
        Failure(Cause.KILLED, Weight.OUTSIDE),
    ),
    (
        Phrase("cancelled at|term_owner", rf"{_SLURM}(?: DUE to SIGNAL \w+)? \*\*\*|^TERM_OWNER"),
        CANCELLED,
    ),
    (
        Phrase(
            "oom|memory|memlimit",
            r"Detected \d+ oom.kill event|: tasks? [\d,-]+: Out Of Memory|Exceeded job memory limit"
            r"|^TERM_MEMLIMIT|Out of memory: Kill(?:ed)? process|^\s*OOMKilled\s*$",
        ),
        Failure(Cause.HOST_OUT_OF_MEMORY, Weight.OUTSIDE),
    ),
    (
        Phrase("keyboard", r"Detected KeyboardInterrupt|^(?:\^C)*\s*KeyboardInterrupt:?\s*$"),
        CANCELLED,
    ),
    (
        Phrase("hangup|挂起", rf"{_SHELL}(?:Hangup|挂起){_AFTER}"),
        Failure(Cause.HANGUP, Weight.SPECIFIC),
    ),
    (
        Phrase(
            "killed|terminated|已杀死|已终止|sigterm|has exited",
            rf"{_SHELL}(?:Killed|Terminated|已杀死|已终止){_AFTER}|Main process received SIGTERM"
            r"|exiting program after receiving SIGTERM|The training process \d+ has exited, summary",
        ),
        Failure(Cause.KILLED, Weight.SIGNAL),
    ),
    (
        Phrase(
            "segmentation fault|aborted|bus error|illegal instr|point exception|段错误|已放弃|fatal python",
            rf"{_SHELL}(?:Segmentation fault|Aborted|Bus error|Illegal instruction|Floating point exception"
            rf"|段错误|已放弃){_AFTER}|^\s*Fatal Python error: ",
        ),
        Failure(Cause.KILLED, Weight.SIGNAL),
    ),
    (
        Phrase("watchdog", r"Watchdog caught collective operation timeout|watchdog got stuck"),
        Failure(Cause.COMMUNICATION, Weight.SPECIFIC, True),
    ),
    (
        Phrase("memory access fault by gpu|hw exception by gpu"),
        Failure(Cause.DEVICE_ERROR, Weight.SPECIFIC, True),
    ),
    (
        Phrase(
            "loss", r"^\s*Loss is (?:nan|inf), stopping training|Invalid loss, terminating training"
        ),
        Failure(Cause.NOT_FINITE, Weight.SPECIFIC, True),
    ),
    (
        Phrase(
            "what():|terminated with exception",
            r"^\s*what\(\): |watchdog thread terminated with exception",
        ),
        None,
    ),
    (
        Phrase("exited with exit code", r"srun: error: .{0,80}: Exited with exit code \d+"),
        Failure(Cause.EXCEPTION, Weight.LAUNCHER),
    ),
)
# torchrun's and DeepSpeed's word on a worker, and on a signal sent to the launcher itself.
_WORKER_EXIT = Phrase(
    "exitcode|return code",
    r"(?:failed \(exitcode: |^\s*exitcode +: |exits with return code = )(-?\d{1,3})\b",
)
_LAUNCHER_SIGNAL = Phrase(
    "death signal|got signal",
    r"Received (?:Signals\.)?(\w{1,12}) death signal|SignalException: Process \d+ got signal: (\d{1,3})",
)
# Ascend and TensorFlow give the reason on a line after the exception.
DETAIL = Phrase(
    "el0|ei0|ej0|ez0|oom when|out of memory",
    r"^\s*(?:E[LIJZ]\d{4}: |OOM when allocating|(?:CUDA|HIP|NPU) out of memory)",
)
PHRASES = (*(phrase for phrase, _ in _FATAL_LINES), _WORKER_EXIT, _LAUNCHER_SIGNAL, DETAIL)


def find_exception(text: str) -> re.Match[str] | None:
    """The last line of a traceback, as the groups `name` and `line`."""
    head = text[:_EXCEPTION_CHARS]
    lowered = head.lower()
    cued = any(
        cue in lowered
        for cue in ("error", "exception", "interrupt", "stopiter", "_queue.", "time", "broken")
    )
    if cued and (match := _EXCEPTION.search(head)):
        return _EXCEPTION.match(text, match.start())
    return _OTHER_EXCEPTION.match(text)


def names_exception(text: str) -> bool:
    match = find_exception(split_launcher(text)[1])
    return bool(
        match
        and match["name"].endswith(("Error", "Exception"))
        and match["name"][0] != "_"
        and not match["name"].islower()
    )


def explain(message: str) -> Failure:
    """The failure that the message of an exception describes."""
    if "keyboardinterrupt" in message[:_EXCEPTION_CHARS].lower():
        return CANCELLED
    for phrase, failure in _MESSAGES:
        if phrase.search(message):
            return failure
    return Failure(Cause.EXCEPTION, Weight.EXCEPTION)


def fatal_line(text: str) -> Failure | None:
    """The failure that a line announces by itself."""
    if match := _LAUNCHER_SIGNAL.search(text):
        return _signalled(match[1] or match[2])
    if match := _WORKER_EXIT.search(text):
        return _worker_exit(int(match[1]))
    for phrase, failure in _FATAL_LINES:
        if phrase.search(text):
            return failure or explain(text)
    return None


def _signalled(name: str) -> Failure:
    if name.upper() in ("2", "SIGINT"):
        return CANCELLED._replace(proves_training=True)
    if name.upper() in ("1", "SIGHUP"):
        return Failure(Cause.HANGUP, Weight.SPECIFIC, True)
    return Failure(Cause.KILLED, Weight.SIGNAL, True)


def _worker_exit(code: int) -> Failure | None:
    if code == 0:
        return None
    if code in (-1, -2):
        return _signalled(str(-code))
    if code in (-signal.SIGTERM, -signal.SIGABRT):  # What the launcher and NCCL do to survivors.
        return Failure(Cause.KILLED, Weight.LAUNCHER, True)
    if code < 0:
        return Failure(Cause.KILLED, Weight.SIGNAL, True)
    return Failure(Cause.EXCEPTION, Weight.LAUNCHER, True)
