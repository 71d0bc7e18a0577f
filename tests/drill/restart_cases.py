"""Crashes that name a rank, and `run --restart-on`."""

from signal import SIGINT, SIGTERM

from tests.drill.case import Case, Message, Outcome

LOOP = "{python} {jobs}/loop.py"
RANKS = (
    "{torch} -m torch.distributed.run --nproc-per-node 2 --standalone --local-addr 127.0.0.1"
    " {jobs}/ranks.py"
)
TWO_GATES = "--steps 70 --gates 30 60"
ONLY_AT_FIRST = "--at $((30 + 1000 * TRAINING_RESTART_COUNT))"
ONLY_BEFORE_A_REQUEUE = "--at $((30 + 1000 * ${{SLURM_RESTART_COUNT:-0}}))"
REQUEUE_RECIPE = """\
TRAINING_EXPORTER_STALL__THRESHOLD=15 {}
status=$?
if [ $status -ne 0 ] && [ "${{SLURM_RESTART_COUNT:-0}}" -lt 3 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status"""
QUICK_TO_STALL = {"stall": {"threshold": 15}}

TO_ITS_FATE = ("seen", ("cue", 30), "exited")
THROUGH_A_RESTART = ("seen", ("cue", 30), ("wait", 20), ("told", 1), ("cue", 60), "exited")
FINISHED = Message("TrainingFinished", "info")
NOT_FINITE = Message("TrainingLossNotFinite", "critical")
DIVERGING = Message("TrainingLossDiverging", "critical")
EMPTY_BATCH = "ValueError: the batch is empty"
RANK_0, RANK_1 = r"\brank 0\b", r"\brank 1\b"
STOPPED = "stopped by training-exporter run"


def crashed(cause, *says):
    return Message("TrainingCrashed", "critical", says, (RANK_0,), cause)


def restarted(*says):
    return Outcome("finished", Message("TrainingRestarted", "warning", says, (RANK_0,)), FINISHED)


def acting(name, options, job, steps, outcome, **fields):
    """The drill's `run` takes no options, so these cases name it themselves."""
    threshold = "env TRAINING_EXPORTER_STALL__THRESHOLD=15 " if "settings" in fields else ""
    command = f"{threshold}{{exporter}} run {options} -- sh -c 'exec {job}'"
    return Case(name, command, steps, outcome, wrapped=(False,), **fields)


RESTARTS = [
    Case(
        "rank-raises",
        f"{RANKS} --fate raise",
        TO_ITS_FATE,
        Outcome("crashed", crashed("exception", EMPTY_BATCH, RANK_1, r"meet \(script\.py")),
        needs=("torch", "network"),
    ),
    Case(
        "rank-is-killed",
        RANKS,
        ("seen", ("shell", "kill -9 $(cat $DRILL_CUES/pid.1)"), "exited"),
        Outcome("crashed", crashed("killed", RANK_1)),
        needs=("torch", "network"),
    ),
    acting(
        "restart-after-crash",
        "--restart-on crash",
        f"{LOOP} {TWO_GATES} --save-every 25 --fate raise {ONLY_AT_FIRST}",
        THROUGH_A_RESTART,
        restarted(EMPTY_BATCH),
    ),
    acting(
        "restart-with-a-new-table",  # Also the last that is allowed, and slow to start.
        "--restart-on crash --max-restarts 1",
        f"{{torch}} {{jobs}}/loop.py {TWO_GATES} --save-every 25 --fate raise {ONLY_AT_FIRST}"
        " --framework torch --table outputs/try$TRAINING_RESTART_COUNT/history.csv",
        THROUGH_A_RESTART,
        restarted(EMPTY_BATCH),
        needs=("torch",),
    ),
    acting(
        "restart-after-stall",
        "--restart-on crash,stall",
        f"{RANKS} {TWO_GATES} --fate hang {ONLY_AT_FIRST}",
        THROUGH_A_RESTART,
        restarted("no progress", RANK_1, r"meet \(script\.py"),
        needs=("torch", "network"),
        settings=QUICK_TO_STALL,
    ),
    Case(
        "restart-in-front-of-srun",
        "{exporter} run --restart-on stall -- sh -c"
        f" 'exec srun {LOOP} {TWO_GATES} --save-every 25 --fate hang {ONLY_AT_FIRST}'",
        THROUGH_A_RESTART,
        restarted("no progress"),
        wrapped=(False,),
        needs=("slurm", "network"),
        settings=QUICK_TO_STALL,
        batch_script="TRAINING_EXPORTER_STALL__THRESHOLD=15 {}",
    ),
    acting(
        "restart-gives-up",
        "--restart-on crash --max-restarts 2",
        f"{LOOP} --fate raise --data $DRILL_CUES/gate.$TRAINING_RESTART_COUNT",
        ("loaded", ("cue", 0), *TO_ITS_FATE),
        Outcome("crashed", crashed("exception", "FileNotFoundError", r"restart[^:]*: 2\b")),
    ),
    acting(
        "restart-gets-no-further",
        "--restart-on crash --max-restarts 20",
        f"{LOOP} --fate raise --data $DRILL_CUES/gate.$TRAINING_RESTART_COUNT",
        ("loaded", ("cue", 0), *TO_ITS_FATE),
        Outcome("crashed", crashed("exception", r"restart[^:]*: 3\b")),
    ),
    acting(
        "restart-not-after-ctrl-c",
        "--restart-on crash,stall",
        LOOP,
        ("seen", ("signal_group", SIGINT), "exited"),
        Outcome("cancelled"),
    ),
    acting(
        "restart-not-after-sigterm",
        "--restart-on crash,stall",
        LOOP,
        ("seen", ("signal_command", SIGTERM), "exited"),
        Outcome("ended", Message("TrainingEnded", "warning", ("SIGTERM",))),
    ),
    acting(
        "stop-on-nan",
        "--stop-on nan",
        # It has to be killed, which leaves time for the alert about its loss.
        f"env --ignore-signal=TERM {LOOP} --steps 1000 --fate nan",
        TO_ITS_FATE,
        Outcome("crashed", NOT_FINITE, crashed("not_finite", STOPPED, "since step 31")),
    ),
    acting(
        "stop-on-divergence",
        "--stop-on divergence",
        f"env --ignore-signal=TERM {LOOP} --steps 900 --pace 0 --gates 30 890"
        " --fate diverge --at 400",
        TO_ITS_FATE,
        Outcome("crashed", DIVERGING, crashed("diverged", STOPPED, "since step 401")),
    ),
    Case(
        "stop-and-requeue",
        "{exporter} run --dir . --stop-on stall -- sh -c"
        f" 'exec srun {LOOP} {TWO_GATES} --save-every 25 --fate hang {ONLY_BEFORE_A_REQUEUE}'",
        (*THROUGH_A_RESTART[:-1], "start_when_requeued", "exited"),
        Outcome("finished", crashed("stalled", STOPPED), FINISHED),
        wrapped=(False,),
        needs=("slurm", "network"),
        settings=QUICK_TO_STALL,
        sbatch="--requeue --open-mode=append",
        batch_script=REQUEUE_RECIPE,
    ),
    acting(
        "stop-on-stall",
        "--stop-on stall",
        f"{LOOP} --fate hang",
        TO_ITS_FATE,
        Outcome("crashed", crashed("stalled", STOPPED, r"meet \(script\.py")),
        settings=QUICK_TO_STALL,
    ),
]
