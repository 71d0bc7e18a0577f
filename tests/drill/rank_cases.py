"""Hung and slow ranks. Each message names the right rank and function, and no other rank."""

from signal import SIGSTOP

from tests.drill.case import Case, Message, Outcome

_TORCHRUN = "{torch} -m torch.distributed.run --standalone --local-addr 127.0.0.1"
_SCRIPT = "{jobs}/stuck_ranks.py --steps 100000"
_TO_ITS_HANG = ("seen", ("cue", 30), ("told", 1))
_LONG_ENOUGH = ("wait", 45)  # For the check after start-up.


def _case(name, ranks, options, steps, outcome, **more):
    command = f"{_TORCHRUN} --nproc-per-node {ranks} {_SCRIPT} {options}"
    more = {"needs": ("torch", "network"), "wrapped": (False,), **more}
    return Case(f"ranks-{name}", command, steps, outcome, **more)


def _on_two_nodes(name, port, options, steps, message, **more):
    """It takes that port and the next two."""
    return Case(
        f"ranks-{name}",
        f'sh {{jobs}}/two_nodes.sh {port} "{{exporter}}" {{torch}} {_SCRIPT} {options}',
        steps,
        Outcome("stalled", message),
        wrapped=(False,),
        needs=("torch", "network"),
        has_own_stack=True,
        settings={"stall": {"threshold": 40}},  # The other nodes need about 30 s for their look.
        nodes=(f"127.0.0.1:{port}", f"127.0.0.1:{port + 1}"),
        **more,
    )


def _naming(rank, doing, function, alert="TrainingStalled", severity="critical", more=()):
    place = rf".*: {function} \(stuck_ranks\.py:\d+\)" if function else ""
    says = (rf"Rank {rank} on \S+ {doing}{place}", *more)
    return Message(alert, severity, says, never_says=(rf"Rank (?!{rank}\b)\d",))


def _stalls(*culprit, others):
    return Outcome("stalled", _naming(*culprit, more=(others,)))


_STRAGGLER = _naming(1, "is slower", "augment", "TrainingStraggler", "warning")

RANKS = [
    _case(
        "loader",
        3,
        "--fate loader --culprit 2",
        _TO_ITS_HANG,
        _stalls(2, "is loading", "read_shard", others="other 2 ranks wait"),
    ),
    _case(
        "own-code",
        2,
        "--fate own-code",
        _TO_ITS_HANG,
        _stalls(1, "is in its own code", "augment", others="other rank waits"),
        wrapped=(False, True),
    ),
    _case(
        "save",
        2,
        "--fate save --culprit 0",
        _TO_ITS_HANG,
        _stalls(0, "is saving", "save_checkpoint", others="other rank waits"),
    ),
    _case(
        "stopped",
        3,
        "--gates",
        ("seen", ("signal_trainer", SIGSTOP), ("told", 1)),
        _stalls(0, "is stopped", "", others="other 2 ranks wait"),
    ),
    _case(
        "collective",
        3,
        "--fate collective",
        _TO_ITS_HANG,
        Outcome("stalled", _naming(1, "is in a different collective", "train")),
    ),
    _case(
        "collective-tie",
        2,
        "--fate collective",
        _TO_ITS_HANG,
        Outcome(
            "stalled", Message("TrainingStalled", "critical", ("All 2 ranks wait",), (r"Rank \d",))
        ),
    ),
    _case(
        "straggler",
        3,
        "--fate straggler --at 0 --gates",
        ("seen", ("told", 1)),
        Outcome("running", _STRAGGLER),
    ),
    _case("healthy", 3, "--gates", ("seen", _LONG_ENOUGH), Outcome("running")),
    _case(
        "evaluates",  # During the check after start-up, and for most of the stall threshold.
        2,
        "--evaluation 18",
        ("seen", ("cue", 30), _LONG_ENOUGH),
        Outcome("running"),
    ),
    _on_two_nodes(
        "two-nodes",
        19600,
        "--fate loader --culprit 3",
        _TO_ITS_HANG,
        _naming(3, "is loading", "read_shard", more=("on node01", "other 3 ranks wait")),
    ),
    _on_two_nodes(
        "dead-node",
        19610,
        "--gates",
        ("seen", ("wait", 15), ("freeze_node", 1), ("told", 1), ("wait", 30)),
        Message("TrainingStalled", "critical", ("node01",), (r"Rank [01]\b",)),
        node_alerts=("TrainingExporterDown",),
    ),
]
