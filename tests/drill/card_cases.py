"""Jobs on one real NVIDIA card, which they share. `make drill ARGS=--card` plays them."""

from dataclasses import replace

from tests.drill import cases
from tests.drill.case import Case, Message, Outcome
from tests.drill.cases import FINISHES, IS_GONE, TO_ITS_FATE, TO_ITS_HANG, crashed
from tests.drill.rank_cases import RANKS

_JOB = "{torch} {jobs}/on_card.py"
_ITS_CARD = r"nvidia 0\b.*\d+%.*GiB"
_STEP = r"train_step \(on_card\.py:\d+\)"
# NCCL's own status service stays off, so that nothing asks a port that the drill did not open.
_NCCL = "env NCCL_SOCKET_IFNAME=lo NCCL_RAS_ENABLE=0"
_STUCK = f"{_NCCL} {cases.TORCHRUN} {{jobs}}/stuck_ranks.py --backend nccl"

_ALONE = [
    Case("card-healthy", f"{_JOB} --steps 100000 --gates", ("seen",), Outcome("running")),
    Case("card-finishes", f"{_JOB} --gibibytes 12", TO_ITS_FATE, FINISHES),
    Case(
        "card-sigkill",
        f"{_JOB} --gibibytes 12",
        cases.KILL_9,
        Outcome("crashed", replace(cases.KILLED, says=(_ITS_CARD,))),
        IS_GONE,
    ),
    Case(
        "card-out-of-memory",
        f"{_JOB} --fate out-of-memory",
        TO_ITS_FATE,
        Outcome("crashed", crashed("CUDA out of memory", _STEP, _ITS_CARD, cause="out_of_memory")),
    ),
    Case(
        "card-bad-token",
        f"{_JOB} --fate bad-token",
        TO_ITS_FATE,
        Outcome("crashed", crashed("CUDA error", _STEP, cause="device_error")),
    ),
    Case(
        "card-endless-kernel",
        f"{_JOB} --fate endless-kernel",
        (*TO_ITS_HANG, *cases.KILL_9[1:]),
        Outcome(
            "crashed",
            replace(cases.STALLED, says=(_STEP, _ITS_CARD)),
            cases.closed(cases.STALLED, "killed"),
        ),
        Outcome("ended", cases.STALLED, cases.closed(cases.STALLED, "gone|ended|exited")),
        wrapped=(False,),
    ),
    Case(
        "card-no-framework",
        "{python} {jobs}/holds_card.py --data absent.bin",
        cases.BEFORE_STEP_1,
        Outcome("crashed", replace(cases.NO_DATA, severity="warning")),
        wrapped=(False,),
    ),
    Case("card-hf", cases.HUGGING_FACE, TO_ITS_FATE, FINISHES, wrapped=(False,)),
    Case("card-lightning", cases.LIGHTNING, TO_ITS_FATE, FINISHES, wrapped=(False,)),
]

_ON_NCCL = [
    *(
        replace(case, name=f"nccl-{name}", command=f"{_NCCL} {case.command} --backend nccl")
        for case in RANKS
        if (name := case.name.removeprefix("ranks-")) in ("loader", "own-code", "save", "healthy")
    ),
    Case("nccl-finishes", _STUCK, TO_ITS_FATE, FINISHES, wrapped=(False,)),
    Case(
        "nccl-timeout",
        f"{_STUCK} --fate own-code --timeout 15",
        TO_ITS_FATE,
        Outcome(
            "crashed",
            Message(
                "TrainingCrashed", "critical", (r"Rank 1\b",), (r"Rank 0 on",), "communication"
            ),
        ),
        settings=cases.SLOW_TO_STALL,
    ),
]

CARD_CASES = [
    variant
    for case in (*_ALONE, *_ON_NCCL)
    for variant in replace(case, needs=("torch", "network", "card")).variants()
]
