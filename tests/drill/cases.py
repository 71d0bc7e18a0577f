"""The drill's cases. Each is played with and without `run`, before two stacks at once: one that the
kernel tells exit statuses, and one that it does not."""

import getpass
from dataclasses import replace
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM

from tests.drill.case import Case, Message, Outcome
from tests.drill.rank_cases import RANKS
from tests.drill.restart_cases import RESTARTS

LOOP = "{python} {jobs}/loop.py"
ENDLESS = f"{LOOP} --steps 100000 --pace 0.5 --gates"
HUGGING_FACE = "{torch} {jobs}/hugging_face.py"
LIGHTNING = "{torch} {jobs}/lightning_fit.py"
TORCHRUN = "{torch} -m torch.distributed.run --nproc-per-node 2 --standalone --local-addr 127.0.0.1"

LOG = r"RUN/\S+\.(out|log)"
BROKEN = r"broken|\bNaN\b|not finite|diverg"
EMPTY_BATCH = ("ValueError: the batch is empty", r"meet \(script\.py:\d+\)")


def crashed(*says, cause=None, severity="critical", within=None):
    return Message("TrainingCrashed", severity, says, cause=cause, within=within)


def closed(message, *says):
    return replace(message, status="resolved", says=says)


def restarts(number):
    return rf"Restarts before it gave up: {number}\b"


FINISHED = Message("TrainingFinished", "info", never_says=(BROKEN,))
FINISHED_BROKEN = Message("TrainingFinished", "warning", (BROKEN,))
ENDED = Message("TrainingEnded", "warning")
TERMINATED = replace(ENDED, says=("SIGTERM",))
KILLED = crashed(cause="killed", within=30)
RAISED = crashed(*EMPTY_BATCH, LOG, cause="exception")
RESTARTED = Message("TrainingRestarted", "warning")
STALLED = Message("TrainingStalled", "critical")
STALLED_AT_30 = replace(STALLED, says=(r"Step: 30\b", LOG))
NOT_FINITE = Message("TrainingLossNotFinite", "critical")
DIVERGING = Message("TrainingLossDiverging", "critical")
SPIKE = Message("TrainingLossSpike", "warning")
NO_DATA = crashed("FileNotFoundError", r"read_data \(script\.py:\d+\)", cause="exception")

FINISHES = Outcome("finished", FINISHED)
IS_GONE = Outcome("ended", ENDED)
IS_CANCELLED = Outcome("cancelled")
IS_NO_RUN = Outcome(None)

TO_ITS_FATE = ("seen", ("cue", 30), "exited")
TO_ITS_HANG = ("seen", ("cue", 30), ("told", 1))
BEFORE_STEP_1 = ("loaded", ("cue", 0), "exited")
CTRL_C = ("seen", ("signal_group", SIGINT), "exited")
KILL_9 = ("seen", ("signal_trainer", SIGKILL), "exited")

QUICK_TO_STALL = {"stall": {"threshold": 15}}
NO_GRACE = {"stall": {"threshold": 15, "startup_grace": 15}}
SLOW_TO_STALL = {"stall": {"threshold": 120}}  # Importing torch or requeueing takes a while.

PLAIN = [
    Case("healthy", ENDLESS, ("seen",), Outcome("running")),
    Case("finishes", LOOP, TO_ITS_FATE, FINISHES),
    Case("finishes-unplanned", f"{LOOP} --style unplanned", TO_ITS_FATE, FINISHES, IS_GONE),
    Case("ctrl-c", ENDLESS, CTRL_C, IS_CANCELLED),
    Case(
        "sigterm",
        ENDLESS,
        ("seen", ("signal_command", SIGTERM), "exited"),
        Outcome("ended", TERMINATED),
        IS_GONE,
    ),
    Case("sigkill", ENDLESS, KILL_9, Outcome("crashed", KILLED), IS_GONE),
    Case(
        "sigkill-after-saving",
        f"{LOOP} --save-every 30 --fate hang",
        ("seen", ("cue", 30), ("appeared", "checkpoint-30/model.pt"), *KILL_9[1:]),
        Outcome("crashed", KILLED),
        IS_GONE,
    ),
    Case("exit-3", f"{LOOP} --fate exit", TO_ITS_FATE, Outcome("crashed", crashed()), IS_GONE),
    Case(
        "raises",
        f"{LOOP} --save-every 20 --fate raise",
        TO_ITS_FATE,
        Outcome(
            "crashed",
            replace(
                RAISED,
                says=(*RAISED.says, r"checkpoint.*\b20\b.*\d", rf"Owner: {getpass.getuser()}"),
            ),
        ),
    ),
    Case(
        "no-data",
        f"{LOOP} --framework {{libtorch}} --data absent.bin",
        BEFORE_STEP_1,
        Outcome("crashed", replace(NO_DATA, severity="warning")),
        under_run=Outcome("crashed", NO_DATA),
    ),
    Case(
        "no-data-marked",
        f"sh -c '{LOOP} --framework {{libtorch}} --data absent.bin;"
        " {exporter} mark . --exit-code $?'",
        BEFORE_STEP_1,
        Outcome("crashed", NO_DATA),
        wrapped=(False,),
    ),
    Case(
        "script-goes-on",
        f"sh -c '{LOOP} --fate raise; echo bye'",
        TO_ITS_FATE,
        Outcome("crashed", RAISED),
        needs=("patience",),
    ),
    Case(
        "closed-table-finishes",
        f"sh -c '{LOOP} --style table --framework {{libtorch}} >/dev/null 2>&1'",
        TO_ITS_FATE,
        FINISHES,
        IS_GONE,
        wrapped=(False,),
        needs=("patience",),
    ),
    Case("no-command", "pyhton a.py", ("exited",), Outcome("crashed", crashed()), wrapped=(True,)),
    Case(
        "bar-hangs",
        f"{LOOP} --framework {{libtorch}} --style bar --fate hang",
        TO_ITS_HANG,
        Outcome("stalled", STALLED_AT_30),
        settings=QUICK_TO_STALL,
    ),
    Case(
        "stalls-then-sigkill",
        f"{LOOP} --fate hang",
        (*TO_ITS_HANG, *KILL_9[1:]),
        Outcome("crashed", STALLED_AT_30, closed(STALLED, "killed")),
        Outcome("ended", STALLED_AT_30, closed(STALLED, "gone|ended|exited")),
        settings=QUICK_TO_STALL,
    ),
    Case(
        "stalls-then-ctrl-c",
        f"{LOOP} --fate hang",
        (*TO_ITS_HANG, *CTRL_C[1:]),
        Outcome("cancelled", STALLED_AT_30, closed(STALLED, "cancelled")),
        settings=QUICK_TO_STALL,
        needs=("patience",),
    ),
    Case(
        "second-log-raises",
        f"{LOOP} --log outputs/1/train.log --fate raise",
        TO_ITS_FATE,
        Outcome("crashed", RAISED),
        needs=("patience",),
    ),
    Case(
        "stalls-then-goes-on",
        ENDLESS,
        ("seen", ("signal_trainer", SIGSTOP), ("told", 1), ("signal_trainer", SIGCONT)),
        Outcome("running", STALLED, closed(STALLED, "taking steps")),
        settings=QUICK_TO_STALL,
    ),
    Case(
        "stalls-then-mute",
        f"{LOOP} --fate hang",
        (*TO_ITS_HANG, ("shell", "cd / && {exporter} mark {name} --mute 1h")),
        Outcome("stalled", STALLED_AT_30, closed(STALLED, "muted")),
        settings=QUICK_TO_STALL,
        wrapped=(False,),
    ),
    Case(
        "ends-not-finite",
        f"{LOOP} --steps 80 --gates 30 70 --fate nan",
        ("seen", ("cue", 30), ("told", 1), ("cue", 70), "exited"),
        Outcome("finished", NOT_FINITE, FINISHED_BROKEN),
    ),
    Case(
        "ends-high",
        f"{LOOP} --steps 900 --pace 0 --gates 30 890 --fate diverge --at 400",
        ("seen", ("cue", 30), ("told", 1), ("cue", 890), "exited"),
        Outcome("finished", DIVERGING, FINISHED_BROKEN),
    ),
    Case(
        "ctrl-c-then-resumed",
        f"{LOOP} --gates 30 45 --save-every 5",
        # The wait lets the second launch outlast a reading, also on a busy machine.
        (*CTRL_C, "start", ("cue", 30), ("wait", 15), "seen", ("cue", 45), "exited"),
        FINISHES,
    ),
    Case(
        "raises-then-resumed",
        f"{LOOP} --steps 70 --gates 30 60 --save-every 30 --fate raise",
        (*TO_ITS_FATE, ("told", 1), "start", "seen", ("cue", 60), "exited"),
        Outcome("finished", RAISED, FINISHED),
    ),
    Case(
        "idle-server",
        "{python} {jobs}/server.py --framework {libtorch}",
        ("loaded",),
        IS_NO_RUN,
        settings=NO_GRACE,
        wrapped=(False,),
    ),
    Case(
        "script-exits-0",
        "{python} {jobs}/server.py --framework {libtorch}",
        BEFORE_STEP_1,
        IS_NO_RUN,
        wrapped=(False,),
    ),
    Case(
        "log-deleted",
        ENDLESS,
        ("seen", ("shell", "rm nohup.out"), ("wait", 30)),
        Outcome("running"),
        wrapped=(False,),
        needs=("patience",),
    ),
    Case(
        "sweep-trial-raises",
        f"sh -c '{LOOP} --fate raise; {ENDLESS}'",
        ("seen", ("cue", 30), ("told", 1), ("wait", 30)),
        Outcome("running", replace(RESTARTED, says=EMPTY_BATCH[:1])),
        needs=("patience",),
    ),
    Case(
        "drivers-child-killed",
        f"{{python}} -c 'import subprocess, sys; subprocess.run(sys.argv[1:])' {ENDLESS}",
        KILL_9,
        Outcome("crashed", KILLED),
        IS_GONE,
        wrapped=(False,),
        needs=("patience",),
    ),
    Case(
        "spike-then-up-restarts",
        f"{LOOP} --steps 400 --pace 0 --gates 30 390 --fate spike --at 300",
        ("seen", ("cue", 30), ("told", 1), ("cue", 390), ("told", 2), "stop_up", "start_up"),
        Outcome("finished", SPIKE, FINISHED),
        wrapped=(False,),
        has_own_stack=True,
    ),
    Case(
        "old-spike-while-up-is-down",
        f"{LOOP} --style dated --steps 400 --pace 0 --fate spike --at 300",
        ("seen", "stop_up", *TO_ITS_FATE[1:], ("shell", "touch -d '-11 min' *"), "start_up"),
        FINISHES,
        wrapped=(False,),
        needs=("patience",),
        has_own_stack=True,
    ),
]

TORCH = [
    Case(
        "slows-down",
        "{torch} {jobs}/loop.py --style events --steps 9999 --pace .1 --gates --fate slow --at 900",
        ("seen", ("wait", 120)),
        Outcome("running", Message("TrainingSlowdown", "warning", never_says=(r"loss\w* =",))),
        wrapped=(False,),
        settings={"detection": {"disabled": []}},
    ),
    Case("events-finish", "{torch} {jobs}/loop.py --style events", TO_ITS_FATE, FINISHES, IS_GONE),
    Case(
        "torch-idle-server",
        "{torch} {jobs}/server.py --framework torch",
        ("loaded",),
        IS_NO_RUN,
        settings=NO_GRACE,
        wrapped=(False,),
    ),
    Case(
        "notebook-idles",
        "{torch} {jobs}/notebook.py --style events",
        ("seen", ("cue", 30), ("wait", 20)),
        Outcome("inactive"),
        wrapped=(False,),
    ),
    Case(
        "notebook-hangs",
        "{torch} {jobs}/notebook.py --style events --fate hang",
        TO_ITS_HANG,
        Outcome("stalled", replace(STALLED, says=(r"Step: 30\b",))),
        wrapped=(False,),
    ),
    Case("hf-finishes", HUGGING_FACE, TO_ITS_FATE, FINISHES),
    Case(
        "hf-hangs",
        f"{HUGGING_FACE} --fate hang",
        TO_ITS_HANG,
        Outcome("stalled", STALLED_AT_30),
        settings=QUICK_TO_STALL,
    ),
    Case("hf-sigkill", HUGGING_FACE, KILL_9, Outcome("crashed", KILLED), IS_GONE),
    Case(
        "hf-no-data",
        f"{HUGGING_FACE} --data absent.bin",
        BEFORE_STEP_1,
        Outcome("crashed", replace(NO_DATA, severity="warning")),
        under_run=Outcome("crashed", NO_DATA),
    ),
    Case("lightning-finishes", LIGHTNING, TO_ITS_FATE, FINISHES),
    Case("lightning-raises", f"{LIGHTNING} --fate raise", TO_ITS_FATE, Outcome("crashed", RAISED)),
    Case("lightning-ctrl-c", LIGHTNING, CTRL_C, IS_CANCELLED),
]

DISTRIBUTED = [
    Case("torchrun-finishes", f"{TORCHRUN} {{jobs}}/ranks.py", TO_ITS_FATE, FINISHES),
    Case("torchrun-ctrl-c", f"{TORCHRUN} {{jobs}}/ranks.py", CTRL_C, IS_CANCELLED),
    Case(
        "torchrun-recovers",
        f"{TORCHRUN} --max-restarts 2 {{jobs}}/ranks.py --steps 70 --gates 30 60 --fate raise",
        ("seen", ("cue", 30), ("told", 1), ("cue", 60), "exited"),
        Outcome("finished", RESTARTED, FINISHED),
    ),
    Case(
        "torchrun-recovers-in-new-folders",  # One for each rank and attempt.
        f"{TORCHRUN} --max-restarts 2 {{jobs}}/ranks.py --steps 70 --gates 30 60 --fate raise"
        " --style events",
        ("seen", ("cue", 30), ("told", 1), ("cue", 60), "exited"),
        Outcome("finished", replace(RESTARTED, says=EMPTY_BATCH[:1]), FINISHED, inactive=1),
        wrapped=(False,),
    ),
    Case(
        "torchrun-with-events-of-each-rank",
        f"{TORCHRUN} {{jobs}}/ranks.py --style events",
        TO_ITS_FATE,
        FINISHES,
    ),
    Case(
        "torchrun-recovers-then-gives-up",
        f"{TORCHRUN} --max-restarts 1 {{jobs}}/ranks.py --steps 70 --gates 30 60 --fate raise"
        " --at 30 60",
        ("seen", ("cue", 30), ("told", 1), ("cue", 60), "exited"),
        Outcome("crashed", RESTARTED, crashed(*EMPTY_BATCH, restarts(1), cause="exception")),
    ),
    Case(
        "torchrun-gives-up",  # No launch after the first gets to a step.
        f"{TORCHRUN} --max-restarts 2 {{jobs}}/ranks.py --fate raise --at 30 25 25",
        TO_ITS_FATE,
        Outcome("crashed", crashed(*EMPTY_BATCH, restarts(2), cause="exception")),
    ),
]

SLURM = [
    Case("slurm-finishes", f"{LOOP} --style unplanned", TO_ITS_FATE, FINISHES),
    Case("slurm-two-tasks", LOOP, TO_ITS_FATE, FINISHES, wrapped=(True,), sbatch="--ntasks=2"),
    Case("slurm-once", f"srun {LOOP}", TO_ITS_FATE, FINISHES, wrapped=(True,), batch_script="{}"),
    Case("slurm-scancel", ENDLESS, ("seen", ("shell", "scancel {job}"), "exited"), IS_CANCELLED),
    Case(
        "slurm-requeue",
        f"{LOOP} --steps 70 --gates 60 --pace 0.5 --save-every 5",
        ("seen", "requeue", ("told", 1), ("cue", 60), "exited"),
        Outcome("finished", RESTARTED, FINISHED),
        settings=SLOW_TO_STALL,
    ),
    Case(
        "slurm-requeue-in-a-new-folder",
        f"{LOOP} --steps 90 --gates 80 --pace 0.5 --save-every 5 --log out/TIME/train.log",
        ("seen", ("wait", 15), "requeue", ("told", 1), ("cue", 80), "exited"),
        Outcome("finished", RESTARTED, FINISHED, inactive=2),
        settings=SLOW_TO_STALL,
    ),
    Case(
        "slurm-time-limit",
        ENDLESS,
        ("seen", "exited"),
        Outcome("crashed", crashed(cause="time_limit")),
        sbatch="--time=1",
    ),
]


def _needing(cases, *needs, settings=None):
    return [replace(case, needs=needs, settings=case.settings or settings or {}) for case in cases]


CASES = [
    variant
    for case in (
        *PLAIN,
        *_needing(TORCH, "torch"),
        *_needing(DISTRIBUTED, "torch", "network", settings=SLOW_TO_STALL),
        *RANKS,
        *RESTARTS,
        *_needing(SLURM, "slurm", "network"),
    )
    for variant in case.variants()
]
