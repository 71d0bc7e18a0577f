"""The wording of each way to die: exceptions and other fatal lines, and their causes."""

import re
import signal
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from training_exporter.core.vocabulary import Cause, State
from training_exporter.formats.console.recognition.matching import CuedRegex, split_launcher
from training_exporter.formats.launch_file import STARTING_LINE


class Weight(IntEnum):
    """How well a line explains the end of a job."""

    LAUNCHER = 0  # A launcher noticed that a worker has gone.
    ECHO = 1  # A process noticed that another has gone.
    SIGNAL = 2  # A signal, from nobody knows where.
    EXCEPTION = 3
    SPECIFIC = 4
    OUTSIDE = 5  # The scheduler or the user ended the job.


class Retry(Enum):
    """What a line says about another launch."""

    POSSIBLE = auto()  # An elastic launcher has lost its workers, and may start new ones.
    QUEUED = auto()  # The scheduler will start the job again.
    GIVEN_UP = auto()


class Failure(NamedTuple):
    cause: Cause | None  # None when the job was cancelled, or asked to stop by SIGTERM.
    weight: Weight
    proves_training: bool = False

    @property
    def lost_a_peer(self) -> bool:
        return self.cause is Cause.COMMUNICATION and self.weight is Weight.ECHO

    @property
    def state(self) -> State:
        if self.cause:
            return State.CRASHED
        return State.ENDED if self.weight is Weight.SIGNAL else State.CANCELLED


_CANCELLED = Failure(None, Weight.OUTSIDE)
_ASKED_TO_STOP = Failure(None, Weight.SIGNAL)


_DEVICE_MEMORY = CuedRegex(
    "memory|alloc|exhausted",
    r"(?:CUDA|HIP|[GNX]PU|MPS|MUSA|MLU|device|HBM).{0,40}out.?of.?memory|torch\S*\.OutOfMemoryError"
    r"|Out of memory (?:error )?on GPU|ALLOC_FAILED|RESOURCE_?EXHAUSTED(?:Error|: Out of memory)"
    r"|OOM when allocating|Memory not enough|memory isn't enough|Failed to allocate memory"
    r"|(?:Malloc|Allocate)(?: device)? memory failed|Cuda failure \d* ?'out of memory'",
)
_HOST_MEMORY = CuedRegex(
    "memory|bad_alloc|bus error|</torch_|paging file|页面文件太小",
    r"MemoryError|can(?:no|')t allocate memory|std::bad_alloc|DefaultCPUAllocator|out of memory"
    r"|(?:out of|insufficient) shared memory|signal: Bus error|node running low on memory"
    r"|unable to write to file </torch_|paging file is too small|页面文件太小",
)
_DISK = CuedRegex(
    "no space left|disk quota exceeded|not enough space on the disk|磁盘空间不足|设备上没有空间"
    "|pytorchstreamwriter failed writing|] . unexpected pos "
)
_PEER_GONE = CuedRegex(
    "gloo|ccl|distributed|tcpstore|rendezvous",
    r"Connection (?:closed|reset)|remote process exited|ncclRemoteError|Broken pipe"
    r"|failed to recv|communicator was aborted|RendezvousClosed",
)
_AI_CORE = (
    r"(?:ai ?core|aivec(?:tor)?|aicpu|vector core)"
    r" (?:error|exception|timeout|execution is abnormal|kernel execute failed)"
)
_DEVICE = CuedRegex(
    "ecc|nvlink|cuda|hip|npu|acl|aic|aivec| core|cublas|cudnn|miopen|hsa_|from device|9999",
    r"uncorrectable (?:ECC|NVLink)|(?<!unhandled )(?:CUDA|HIP)(?: runtime| driver)? error"
    r"|CUDA_ERROR_|CU(?:BLAS|DNN)_STATUS_|cuDNN error|miopenStatus|HSA_STATUS_ERROR"
    r"|ACL (?:stream synchronize failed|error)|NPU (?:function )?error"
    rf"|{_AI_CORE}|No (?:CUDA|HIP) GPUs are available"
    r"|The error from device|E[\dA-Z]9999: Inner Error|Triton Error \[(?:CUDA|HIP)",
)
_COMMUNICATION = CuedRegex(
    "ccl|gloo|dist|rendezvous|collective|socket timeout|ei0|ej0",
    r"(?<![a-z_])[nrh]ccl(?![\w.]*\.so)|ProcessGroup[NH]CCL|\bgloo\b|Rendezvous\w+Error"
    r"|Dist(?:Backend|Network|Store)Error|collective operation timeout"
    r"|RuntimeError: Socket Timeout|\bE[IJ]\d{4}: ",
)
_NOT_FINITE = CuedRegex(
    "nan|inf|finite|loss scale|diverged|not a number|非有限|无穷大|发散",
    r"(?<![a-z\d_/.-])(?:nans?|infs?|infinite)(?![a-z\d_/]|-(?!valued)| to integer| loop"
    r"| recursion)|loss is not a number"
    r"|\b(?:nan|inf)s?[/_-](?:or_)?(?:nan|inf)s?\b(?!/)|\bnan[_ -]?(?:loss|grad)"
    r"|\binfinity\b(?! to)"
    r"|(?<![a-z])is_?(?:nan|inf|finite)\b|(?:training|model|loss) (?:has )?diverged"
    r"|non-?finite|not finite|loss scale already at minimum|Minimum loss scale reached"
    r"|非有限|无穷大|(?:训练|模型|损失)已?发散",
)
# These are about the program or its files, whatever names they quote.
_MISTAKE = CuedRegex(
    "error",
    r"^(?:Key|Attribute|Name|Type|Index|Syntax|Import|ModuleNotFound|FileNotFound|FileExists"
    r"|Permission|NotImplemented)Error\b",
)
_LOADER_KILLED = CuedRegex("is killed by signal: ")
_DIED_OF_SIGNAL = CuedRegex("signal", r"signal(?: |s\.)SIG(?:KILL|SEGV|BUS|ILL|FPE)")
_WORKER_TERMINATED = CuedRegex("terminated with signal sigterm")
_WORKER_FAILED = CuedRegex("childfailederror|processexitedexception|processraisedexception")
_PIPE_CLOSED = CuedRegex(
    "brokenpipeerror|eoferror|connectionreseterror|actordiederror|rayactorerror"
)

# What the message of an exception says. The first match counts.
_MESSAGES = (
    (_MISTAKE, Failure(Cause.EXCEPTION, Weight.EXCEPTION)),
    (_DEVICE_MEMORY, Failure(Cause.OUT_OF_MEMORY, Weight.SPECIFIC, proves_training=True)),
    (_HOST_MEMORY, Failure(Cause.HOST_OUT_OF_MEMORY, Weight.SPECIFIC)),
    (_DISK, Failure(Cause.DISK_FULL, Weight.SPECIFIC)),
    (_LOADER_KILLED, Failure(Cause.KILLED, Weight.SPECIFIC, proves_training=True)),
    (_DIED_OF_SIGNAL, Failure(Cause.KILLED, Weight.SIGNAL)),
    (_PEER_GONE, Failure(Cause.COMMUNICATION, Weight.ECHO, proves_training=True)),
    (_DEVICE, Failure(Cause.DEVICE_ERROR, Weight.SPECIFIC, proves_training=True)),
    (_COMMUNICATION, Failure(Cause.COMMUNICATION, Weight.SPECIFIC, proves_training=True)),
    (_NOT_FINITE, Failure(Cause.NOT_FINITE, Weight.SPECIFIC)),
    (_WORKER_TERMINATED, Failure(Cause.KILLED, Weight.LAUNCHER, proves_training=True)),
    (_WORKER_FAILED, Failure(Cause.EXCEPTION, Weight.LAUNCHER, proves_training=True)),
    (CuedRegex("calledprocesserror"), Failure(Cause.EXCEPTION, Weight.LAUNCHER)),
    (_PIPE_CLOSED, Failure(Cause.EXCEPTION, Weight.ECHO)),
)

_SLURM = r"\*\*\* (?:JOB|STEP) \S+ (?:ON \S+ )?CANCELLED AT \S+"
_TIME_LIMIT = CuedRegex(
    "time limit|walltime|term_runlimit",
    rf"{_SLURM} DUE TO TIME LIMIT|job killed: walltime|^TERM_RUNLIMIT",
)
_PREEMPTED = CuedRegex(
    "due to|term_preempt", rf"{_SLURM} DUE TO (?:PREEMPTION|JOB REQUEUE)|^TERM_PREEMPT"
)
_NODE_FAILED = CuedRegex("due to node", rf"{_SLURM} DUE TO NODE FAILURE")
_JOB_CANCELLED = CuedRegex(
    "cancelled at|term_owner", rf"{_SLURM}(?: DUE to SIGNAL \w+)? \*\*\*|^TERM_OWNER"
)
_OOM_KILLED = CuedRegex(
    "oom|memory|memlimit",
    r"Detected \d+ oom.kill event|: tasks? [\d,-]+: Out Of Memory|Exceeded job memory limit"
    r"|^TERM_MEMLIMIT|Out of memory: Kill(?:ed)? process|^\s*OOMKilled\s*$"
    r"|: Failed with result 'oom-kill'",
)
_CTRL_C = r"(?:Keyboard ?Interrupt|SIGINT|Ctrl[+-]C)"
_NOTICED = r"(?:received|caught|detected|got|pressed)"
_INTERRUPTED = CuedRegex(
    "keyboard|sigint|ctrl|by user|by the user|用户|手动|^c|aborting due|training early",
    r"^\s*\^C|[^\s\[]\^C\s*$|^(?:\^C)*\s*KeyboardInterrupt:?\s*$"
    rf"|(?:^\W*|[\]|:.-] +\W*)(?:{_NOTICED} (?:an? )?{_CTRL_C}|{_CTRL_C} (?:signal )?{_NOTICED})"
    r"|(?:^\W*|\^C|[\]|-] |Training (?:was )?)(?:interrupted|stopped|cancell?ed|aborted)"
    r" by (?:the )?user|Detected KeyboardInterrupt|aborting due to (?:control-C|window-CLOSE) event"
    r"|训练已?被(?:用户|手动)+(?:中断|[停终]止)|(?<!可)(?<!可以)用户(?:手动)?(?:中断|[停终]止)了?训练"
    r"|^Exiting from training early",  # PyTorch's examples, on Ctrl-C.
)
# A handler may say this of any error, so it gives way to a traceback.
_SAID_INTERRUPTED = CuedRegex(
    "training interrupted", r"^\W*Training interrupted(?:\W*$|[.!,] Sav(?!.*continu))"
)


def _shell_says(signals: str) -> CuedRegex:
    """How shells and srun report that a command died of a signal, also after an open line."""
    before = (
        r"(?:^\s*|(?<=\.\d\d)\d*|^zsh: |: (?:line |行 ?)\d+[:：] *\d+ |^\[\d+\][+-]? +(?:\d+ )?"
        r"|: tasks? [\d,-]+: )"
    )
    after = r"(?:: \d\d?\b)?(?: ?\((?:core dumped|核心已转储)\))?(?:\s*$| {2}|(?<=\)) )"
    return CuedRegex(signals, f"{before}(?:{signals}){after}")


_SIGNALLED = _shell_says(
    "killed|segmentation fault|aborted|abort trap|bus error|illegal instruction"
    "|floating point exception|已杀死|段错误|已放弃"
)
IDE_EXIT_CUES = "process finished|进程已结束"
IDE_EXIT = r"^(?:Process finished with exit code|进程已结束.退出代码为?) ?"  # PyCharm's.
_SAW_SIGNAL = CuedRegex(  # An IDE, GNU time, glog or systemd did.
    f"by signal|{IDE_EXIT_CUES}|received by pid|main process exited",
    r"\(interrupted by signal \d+: ?SIG(?:KILL|SEGV|ABRT)|^Command terminated by signal \d"
    r"|^\*\*\* SIG(?:SEGV|ABRT|BUS|FPE|ILL) .{0,24}received by PID"
    r"|: Main process exited, code=\w+, status=\d+/(?:KILL|SEGV|ABRT|BUS)"
    rf"|{IDE_EXIT}(?:13[4-9]\s*$|-\d+ \(\dxC)",  # Windows has statuses for faults.
)
_TERMINATED = CuedRegex(
    "sigterm",
    r"(?<!if )(?<!when )(?<!on )\b(?:received|caught|got|after receiving) (?:a |signal:? )?"
    r"(?:\d\d \(|Signals\.)?SIGTERM|\bSIGTERM (?:signal )?(?:received|caught)\b",
)
_INTERPRETER_DIED = CuedRegex("fatal python error", r"^\s*Fatal Python error")
_WRITER_ORPHANED = CuedRegex("has exited", r"The training process \d+ has exited, summary")
_WATCHDOG = CuedRegex("watchdog caught collective operation timeout|watchdog got stuck")
_GPU_FAULT = CuedRegex(
    "by gpu|aic|aivec| core",
    r"(?:memory access fault|hw exception) by gpu"
    rf"|(?:RTS_HWTS: |there is an? |\bThe |^\[ERROR\] .{{0,200}}){_AI_CORE}",
)
_WENT_BAD = (
    r"(?:loss(?: (?:is|was|became) | ?= ?)(?:nan|inf|infinite|not finite)"
    r"|\b(?:nans?|infs?|non-finite)(?: values?)?(?: found)? (?:in (?:the )?)?"
    r"(?:loss|gradients?|detected|encountered))\b"
)
_STOPPING = (
    r"(?:stop(?:ping|ped)?|exit(?:ing)?|abort(?:ing|ed)?|terminat(?:ed?|ing)|ending)"
    r"(?: (?:the )?training)?(?: early)?"
)
_GAVE_UP = CuedRegex(
    "stop|exit|abort|terminat|ending|止训练|训练终止",
    rf"{_WENT_BAD}[^|]{{0,48}}?(?<!instead of)(?<! not)(?<!without)[\s,.!;]{_STOPPING}"
    r"\W*(?:tensor\(.*)?$"
    rf"|(?:^\W*|[\]|:-] +|Training ){_STOPPING}(?:[:,]| due to| because(?: of)?)"
    rf" (?:a |the )?{_WENT_BAD}"
    r"|^(?!.*[若如则将]).*[为到现] ?(?:nan|inf)\b.{0,16}(?:[停终中]止训练|训练终止)"
    r"|Invalid loss, terminating training",
)
_NEVER_STARTED = CuedRegex(
    ".py: error: |can't open file", r"^\s*\S+\.py: error: |^\S*python[\d.]*: can't open file"
)
_NATIVE_EXCEPTION = CuedRegex(
    "what():|terminated with exception|check failed|.cc:|panicked",
    r"^\s*what\(\): |^thread 'main' .{0,12}panicked at|watchdog thread terminated with exception"
    r"|^F(?:\d{4} .{0,80}| \S{1,160})\.(?:cc|cpp|cu|h|hpp):\d+\] ",  # glog's fatal level.
)
_TASK_FAILED = CuedRegex(
    f"with exit code|{IDE_EXIT_CUES}|main process exited",
    rf"srun: error: .{{0,80}}: Exited with exit code \d+|{IDE_EXIT}[1-9]\s*$"
    r"|: Main process exited, code=exited, status=\d+/FAILURE",
)

# Lines that are fatal with no traceback around them. For None, `_MESSAGES` decides.
_FATAL_LINES: tuple[tuple[CuedRegex, Failure | None], ...] = (
    (_TIME_LIMIT, Failure(Cause.TIME_LIMIT, Weight.OUTSIDE)),
    (_PREEMPTED, Failure(Cause.PREEMPTED, Weight.OUTSIDE)),
    (_NODE_FAILED, Failure(Cause.KILLED, Weight.OUTSIDE)),
    (_JOB_CANCELLED, _CANCELLED),
    (_OOM_KILLED, Failure(Cause.HOST_OUT_OF_MEMORY, Weight.OUTSIDE)),
    (_INTERRUPTED, _CANCELLED),
    (_SAID_INTERRUPTED, Failure(None, Weight.LAUNCHER)),
    (_shell_says("hangup|挂起"), Failure(Cause.HANGUP, Weight.SPECIFIC)),
    (_SIGNALLED, Failure(Cause.KILLED, Weight.SIGNAL)),
    (_SAW_SIGNAL, Failure(Cause.KILLED, Weight.SIGNAL)),
    (_INTERPRETER_DIED, Failure(Cause.KILLED, Weight.SIGNAL)),
    (_shell_says("terminated|已终止"), _ASKED_TO_STOP),
    (_TERMINATED, _ASKED_TO_STOP),
    (_WRITER_ORPHANED, Failure(Cause.KILLED, Weight.SIGNAL, proves_training=True)),
    (_WATCHDOG, Failure(Cause.COMMUNICATION, Weight.SPECIFIC, proves_training=True)),
    (_GPU_FAULT, Failure(Cause.DEVICE_ERROR, Weight.SPECIFIC, proves_training=True)),
    (_GAVE_UP, Failure(Cause.NOT_FINITE, Weight.SPECIFIC, proves_training=True)),
    (_NEVER_STARTED, Failure(Cause.EXCEPTION, Weight.EXCEPTION)),
    (_NATIVE_EXCEPTION, None),
    (_TASK_FAILED, Failure(Cause.EXCEPTION, Weight.LAUNCHER)),
)


# The parts of a traceback.
HEADER = CuedRegex(  # PowerShell wraps stderr at any word.
    "traceback (most|last):",
    r"Traceback \(most recent call last\)|^(?:(?:(?:\(most )?recent )?call )?last\):\s*$",
)
FRAME = CuedRegex(  # Python's own, and Rich's.
    'file "|│ /',
    r'(?:File "|^│ (?=/\S+\.py:\d+ in ))(?P<path>[^"]{1,400}?)(?:", line |:)(?P<line>\d+)'
    r"(?:,? in (?P<function>\S+))?",
)
CHAINED = CuedRegex(
    "during handling of the above exception|was the direct cause of the following"
    "|original traceback|terminated with the following error"
)
SURVIVABLE = CuedRegex(
    "exception ignored|--- logging error ---|exception in thread|error in atexit"
    "|exception in callback|exception was never retrieved|during processing of request"
)

_NAME = r"(?:[a-z_]\w{0,40}\.){0,8}"
EXCEPTION = CuedRegex(
    "error|exception|interrupt|stopiteration|queue.empty|timeout|brokenprocesspool",
    rf"(?:^\s*|[\]):|>-] +|^(?:ERROR|CRITICAL):[\w.]{{1,60}}:)(?P<line>(?P<name>{_NAME}"
    r"(?:\w{1,60}(?:Error|Exception|Interrupt)(?:\(\w+\))?"
    r"|Exception|StopIteration|_?queue\.Empty|TimeoutExpired|BrokenProcessPool|socket\.timeout"
    r"|[a-z_]\w{0,40}\.error))(?:(?: \(see above for traceback\))?:.*|\s*$))",
)
# Classes with other names are known by their module: `huggingface_hub.errors.OfflineModeIsEnabled`.
OTHER_EXCEPTION = re.compile(
    r"^ ?(?P<line>(?P<name>(?:[a-z_]\w{0,40}\.){1,8}[A-Z][a-z]\w{0,60}"
    r"|(?:[A-Z][a-z]{1,20}){2,6})(?:: .*|$))"
)
_EXCEPTION_CHARS = 240

# What torchrun, DeepSpeed and mpirun say of a worker, and of a signal sent to themselves.
_WORKER_EXIT = CuedRegex(
    "exitcode|return code|traceback : signal|exited on signal",
    r"(?:failed \(exitcode: |^\s*exitcode +: |exits with return code = )(-?\d{1,3})\b"
    r"|(?:traceback :|process rank \d.{0,120} exited on) signal (\d{1,2}) \(",
)
_LAUNCHER_SIGNAL = CuedRegex(
    "death signal|got signal",
    r"Received (?:Signals\.)?(\w{1,12}) death signal"
    r"|SignalException: Process \d+ got signal: (\d{1,3})",
)
_RETRIES = (
    (CuedRegex("due to job requeue"), Retry.QUEUED),
    (CuedRegex("failed (exitcode: "), Retry.POSSIBLE),
    (_LAUNCHER_SIGNAL, Retry.GIVEN_UP),
    (_WORKER_FAILED, Retry.GIVEN_UP),
    (_TASK_FAILED, Retry.GIVEN_UP),
    (_SIGNALLED, Retry.GIVEN_UP),
)
# Ascend, NCCL and TensorFlow give the reason on a line after the exception.
DETAIL = CuedRegex(
    "el0|ei0|ej0|inner error|from device|oom when|out of memory|aic|aivec| core",
    rf"{_AI_CORE}|"
    r"^\s*(?:E[\dA-Z]\d{4}: |OOM when allocating|(?:CUDA|HIP|NPU) out of memory"
    r"|Out of memory error|Cuda failure \d* ?'out of memory')",
)
_TRAINING = (
    r"(?:model )?(?:(?:pre-?)?training|fine-?tuning)(?: (?:loop|process|pipeline|run|script))?"
)
# A handler printed the error in place of a traceback.
REPORTED = CuedRegex(
    "out of memory|training|tuning|训练|error occurred|fatal error",
    r"(?:CUDA|HIP|NPU) out of memory\. Tried to allocate|^\s*CUDA error: out of memory"
    r"|\b(?:ERROR|CRITICAL|FATAL)\b.{0,160}(?:CUDA|HIP|NPU) out of memory"
    r"|(?:^\W*|[\]|:-] +|ERROR +)"
    rf"(?:{_TRAINING} (?:failed|crashed)"
    r"|(?:An? )?(?:unexpected |fatal |critical )?(?:Error|Exception) (?:occurred )?"
    rf"(?:during|while|in) (?:the )?{_TRAINING}|^An (?:unexpected )?error occurred(?=:)"
    r"|(?:ERROR|CRITICAL)\W{1,6}(?:Training (?:error|aborted)|Fatal error)"
    r"|(?:模型)?训练(?:过程)?[中时]?(?:失败|出错|(?:发生|出现)?(?:错误|异常)))"
    r"(?: with (?:error|exception|exit code:? \d+)| at step \d+)?"
    r"(?:[.!！。]?\s*$|[:：](?! *(?:\d|false|none)))",
)
RETRIED = CuedRegex("retry|skip|falling back|ignoring|reducing batch|重试|跳过")
STARTED_BY_RUN = CuedRegex(f"training-exporter: {STARTING_LINE}")
PATTERNS = (
    STARTED_BY_RUN,
    *(pattern for pattern, _ in _FATAL_LINES),
    *(HEADER, FRAME, CHAINED, SURVIVABLE, _WORKER_EXIT, _LAUNCHER_SIGNAL, DETAIL, REPORTED),
)


def find_exception(text: str) -> re.Match[str] | None:
    """The last line of a traceback, as the groups `name` and `line`."""
    if match := EXCEPTION.search(text[:_EXCEPTION_CHARS]):
        return match.re.match(text, match.start())
    return OTHER_EXCEPTION.match(text)


def names_exception(text: str) -> bool:
    """Whether the line begins with an exception, so that its numbers are not measurements."""
    match = find_exception(split_launcher(text)[1])
    return bool(match and re.search(r"(?i)[a-z](?:Error|Exception)$", match["name"]))


def explain(message: str) -> Failure:
    """The failure that the message of an exception describes."""
    if "keyboardinterrupt" in message[:_EXCEPTION_CHARS].lower():
        return _CANCELLED
    for pattern, failure in _MESSAGES:
        if pattern.search(message):
            return failure
    return Failure(Cause.EXCEPTION, Weight.EXCEPTION)


def explain_report(text: str) -> Failure:
    """A handler's words prove no training, and never displace a traceback unless they say why."""
    failure = explain(text)
    weight = Weight.LAUNCHER if failure.weight is Weight.EXCEPTION else failure.weight
    return Failure(failure.cause, weight)


def fatal_line(text: str) -> Failure | None:
    """The failure that a line announces by itself."""
    if match := _LAUNCHER_SIGNAL.search(text):
        if (match[1] or "").upper() in ("15", "SIGTERM"):
            return _ASKED_TO_STOP._replace(proves_training=True)
        return _signalled(match[1] or match[2])
    if match := _WORKER_EXIT.search(text):
        return _worker_exit(int(match[1] or f"-{match[2]}"))
    for pattern, failure in _FATAL_LINES:
        if pattern.search(text):
            return failure or explain(text)
    return None


def retry_in(text: str) -> Retry | None:
    return next((retry for pattern, retry in _RETRIES if pattern.search(text)), None)


def _signalled(name: str) -> Failure:
    if name.upper() in ("2", "SIGINT"):
        return _CANCELLED._replace(proves_training=True)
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
