"""Everything about one run."""

from grafana.source import links, shared
from grafana.source.dashboard import (
    Line,
    annotation,
    choice,
    dashboard,
    event,
    target_variables,
    variable,
)
from grafana.source.panels import Text, graph, stat, step_graph, timeline
from grafana.source.queries import CARD, EXPORTERS, Scope
from grafana.source.shared import THIN, hparams
from grafana.source.style import (
    BLUE,
    DASHED,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    STATE_NAMES,
    YELLOW,
    Json,
    fixed,
    graded,
    named,
)
from grafana.source.tables import LONG, WORD, label, moment, table, value

THIS = Scope('origin="$origin"', 'run="$run"')
_NOT_LOGGED = "Not logged"
_NO_CARDS = "No card is linked to this run"
_NOTHING = "–"
_DEFAULT_VIEWER = "http://localhost:6006/?runFilter="
_FROM_ZERO = {"min": 0}
_STEPWISE = {"custom": {"lineInterpolation": "stepAfter"}}
_LOSS_STYLES = {
    "Loss": {**fixed("#8ab8ff99"), "custom.lineWidth": 1},
    "Smoothed": fixed(BLUE),
    "Peak": {**fixed("#ff983099"), "custom.lineWidth": 1},
    "Evaluation": fixed(PURPLE),
}


def build() -> Json:
    return dashboard(
        links.RUN,
        "Training run",
        "One run: its curves, incidents, speed, cards and hyperparameters.",
        _variables(),
        [
            Line(3, _headline()),
            Line(3, [_about()]),
            Line(10, [_loss_by_step(), _loss_by_time()]),
            Line(5, [_incidents(), _states()]),
            "Learning",
            Line(7, _evaluation()),
            Line(7, _optimizer()),
            "Speed",
            Line(7, _speed()),
            "Cards and memory",
            Line(8, _resources()),
            "Weights and gradients",
            Line(8, _tensors()),
            "Other tags and hyperparameters",
            Line(10, [_other_tags(), _hparams()], [16, 8]),
        ],
        _annotations(),
        [
            links.dashboard_link(
                "TensorBoard or MindInsight", "${viewer:raw}${run:percentencode}", outside=True
            )
        ],
    )


def _variables() -> list[Json]:
    runs = Scope('origin="$origin"')("training_run_state")
    own = THIS("training_run_labels", 'label_viewer!=""')
    default = f'label_replace(vector(1), "label_viewer", "{_DEFAULT_VIEWER}", "", "")'
    viewer = f"query_result(max by (label_viewer) ({own}) or on () {default})"
    return [
        *target_variables(hidden=True),
        variable("origin", "Origin", f"label_values({EXPORTERS('training_run_state')}, origin)"),
        variable("run", "Run", f"label_values({runs}, run)"),
        choice("tag", "Other tags", THIS("training_scalar")),
        variable("viewer", "Viewer", viewer, hidden=True) | {"regex": '/label_viewer="([^"]*)"/'},
    ]


def _annotations() -> list[Json]:
    firing = (
        'ALERTS{alertstate="firing", severity=~"critical|warning", origin="$origin", run="$run"}'
    )
    incidents = THIS.latest("training_anomaly_last_timestamp_seconds", "kind, tag")
    checkpoints = THIS.per_run("training_last_checkpoint_timestamp_seconds")
    return [
        annotation("Alerts", RED, f"max by (alertname) ({firing})", "{{alertname}}"),
        event("Incidents", YELLOW, incidents, "{{kind}}", "{{tag}}"),
        event("Checkpoints", "#868b9766", checkpoints, "Checkpoint"),
    ]


def _headline() -> list[Json]:
    ends = THIS.while_running("training_estimated_end_timestamp_seconds")
    saved = THIS.per_run("training_last_checkpoint_timestamp_seconds")
    numbers: list[tuple[str, str, str, str, Json]] = [
        ("State", "The exporter's verdict.", THIS.state_code(), "none", STATE_NAMES),
        ("Step", "The latest training step.", THIS.last("training_step"), "locale", {}),
        (
            "Progress",
            "Steps done, of those planned.",
            THIS.progress(),
            "percentunit",
            {"decimals": 0},
        ),
        ("Time left", "At its recent pace.", f"clamp_min(({ends}) - time(), 0)", "s", {}),
        ("Loss", "The latest training loss.", THIS.last("training_loss"), "none", {}),
        ("Eval loss", "The latest evaluation loss.", THIS.last("training_eval_loss"), "none", {}),
        ("Checkpoint age", "The time since the last checkpoint.", f"time() - {saved}", "s", {}),
        (
            "Incidents",
            "Episodes in the whole run.",
            THIS.incidents(),
            "none",
            graded(GREY, (1, YELLOW)),
        ),
    ]
    return [
        stat(Text(title, description, _NOTHING), expression, unit, field)
        for title, description, expression, unit, field in numbers
    ]


def _about() -> Json:
    panel = table(
        Text(
            "",
            "Who and what runs it, and why it crashed if it did.",
            "This run is not exported now",
        ),
        [
            label("Framework", "framework", 130),
            label("Host", "host", 130),
            label("Owner", "user", 100),
            label("Job", "job_id", 100),
            moment("Started", THIS.per_run("training_run_start_timestamp_seconds")),
            moment("Last output", THIS.per_run("training_last_output_timestamp_seconds"), 150),
            shared.cause_column(),
            label("Message", "message", 0, LONG),
        ],
        labels_from=[
            shared.one_per_run(THIS, "training_run_info", "framework, host, user, job_id"),
            shared.one_per_run(THIS, "training_run_failure_info", "cause, message"),
        ],
    )
    return panel | {"title": "$run"}


def _loss_by_step() -> Json:
    def lines(expressions: dict[str, str]) -> str:
        return " or ".join(
            f'label_replace(max({expression}), "line", "{name}", "", "")'
            for name, expression in expressions.items()
        )

    values = _losses()
    steps = dict.fromkeys(values, THIS("training_loss_step"))
    steps["Evaluation"] = THIS("training_eval_step")
    text = Text("Loss by step", "The steps that were scraped in this time range.", _NOT_LOGGED)
    return step_graph(text, lines(values), lines(steps), "none", styles=_LOSS_STYLES)


def _loss_by_time() -> Json:
    text = Text(
        "Loss by time",
        "Peak is the highest loss of the last minute, so a spike between two scrapes shows.",
        _NOT_LOGGED,
    )
    styles = _LOSS_STYLES | {
        "Evaluation": fixed(PURPLE) | {"custom.lineInterpolation": "stepAfter"}
    }
    return graph(text, _losses(), "none", styles=styles)


def _losses() -> dict[str, str]:
    return {
        "Evaluation": THIS.per_run("training_eval_loss"),
        "Loss": THIS.per_run("training_loss"),
        "Peak": THIS.peak("training_loss_recent_max"),
        "Smoothed": THIS.per_run("training_loss_smoothed"),
    }


def _incidents() -> Json:
    def of(name: str) -> str:
        return THIS.latest(f"training_{name}", "kind, tag")

    status = named({0: ("Over", GREY), 1: ("Ongoing", YELLOW)})
    return table(
        Text(
            "Incidents by kind",
            "The last episode of each kind, and how many there were.",
            "No incidents",
        ),
        [
            label("Kind", "kind", 140),
            label("Tag", "tag"),
            value("Status", of("anomaly_active"), "none", 80, status | WORD),
            value("Count", of("anomalies_total"), "none", 65),
            moment("Last", of("anomaly_last_timestamp_seconds"), 140),
            value("Step", of("anomaly_last_step"), "locale", 80),
            value("Value", of("anomaly_last_value"), "none", 70),
            value("Expected", of("anomaly_last_expected"), "none", 85),
        ],
        order=["-Status", "-Step"],
    )


def _states() -> Json:
    text = Text(
        "State by time", "The exporter's verdict at each moment.", "Not exported in this time range"
    )
    return timeline(text, THIS.state_code(), "State", STATE_NAMES)


def _logged(
    title: str, description: str, metric: str, unit: str, field: Json | None = None
) -> Json:
    return graph(Text(title, description, _NOT_LOGGED), {title: THIS.per_run(metric)}, unit, field)


def _evaluation() -> list[Json]:
    evaluated = fixed(PURPLE) | _STEPWISE
    return [
        _logged(
            "Evaluation loss",
            "The latest result at each moment.",
            "training_eval_loss",
            "none",
            evaluated,
        ),
        _logged(
            "Accuracy",
            "As logged, from evaluation if there is any.",
            "training_accuracy",
            "none",
            evaluated,
        ),
        _logged(
            "Reward", "The mean reward, in reinforcement learning.", "training_reward", "none", THIN
        ),
    ]


def _optimizer() -> list[Json]:
    text = Text("Gradient norm", "The highest value scraped around each moment.", _NOT_LOGGED)
    return [
        _logged(
            "Learning rate",
            "The schedule as it was applied.",
            "training_learning_rate",
            "sci",
            _FROM_ZERO | {"decimals": 1},
        ),
        graph(text, {"Gradient norm": THIS.peak("training_grad_norm")}, "none", _FROM_ZERO | THIN),
        _logged(
            "Loss scale",
            "In mixed precision it falls after each overflow.",
            "training_loss_scale",
            "locale",
            _FROM_ZERO | _STEPWISE,
        ),
    ]


def _speed() -> list[Json]:
    live = THIS.in_state("starting", "running", "stalled")
    silence = f"clamp_min(time() - {THIS.per_run('training_last_progress_timestamp_seconds')}, 0)"
    not_live = "Not running in this time range"
    return [
        graph(
            Text("Throughput", "Tokens or samples a second, as the run logs them.", _NOT_LOGGED),
            {
                "Tokens/s": THIS.while_running("training_tokens_per_second"),
                "Samples/s": THIS.while_running("training_samples_per_second"),
            },
            "short",
            _FROM_ZERO | THIN,
            {
                "Tokens/s": fixed(BLUE),
                "Samples/s": fixed(PURPLE) | {"custom.axisPlacement": "right"},
            },
        ),
        graph(
            Text("Step time", "How long one step takes.", not_live),
            {"Step time": THIS.while_running("training_step_duration_seconds")},
            "s",
            _FROM_ZERO,
        ),
        graph(
            Text(
                "Time since progress",
                "The run is stalled when this crosses its threshold.",
                not_live,
            ),
            {
                "Since progress": f"{silence} and {live}",
                "Stall threshold": f"{THIS.per_run('training_stall_threshold_seconds')} and {live}",
            },
            "s",
            _FROM_ZERO,
            {"Since progress": fixed(BLUE), "Stall threshold": fixed(ORANGE) | DASHED},
        ),
    ]


def _resources() -> list[Json]:
    job = THIS("training_run_info", 'job_id!=""')
    linked = f"{EXPORTERS('accelerator_job')} and on (job_id) {job}"
    own = f"and on ({CARD}) ({THIS('training_run_device')} or {linked})"
    on_cards = THIS.latest("training_run_device_memory_bytes", CARD)
    return [
        shared.memory_graph(f"{EXPORTERS.memory_share()} {own}", _NO_CARDS),
        shared.utilization_graph(
            f"{EXPORTERS.per_card('accelerator_utilization_ratio')} {own}", _NO_CARDS
        ),
        graph(
            Text(
                "Memory held",
                "What the run's own processes hold. A steady rise is a leak.",
                "Its processes are not visible",
            ),
            {
                "On cards": f"sum({on_cards})",
                "On the host": THIS.per_run("training_run_resident_memory_bytes"),
            },
            "bytes",
            _FROM_ZERO,
            {"On cards": fixed(BLUE), "On the host": fixed(PURPLE)},
        ),
        graph(
            Text("Free disk space", "On the file system where the run writes.", "Unknown"),
            {"Free": THIS.per_run("training_filesystem_avail_bytes")},
            "bytes",
            _FROM_ZERO,
        ),
    ]


def _tensors() -> list[Json]:
    def tensor_graph(title: str, description: str, expression: str) -> Json:
        return graph(
            Text(title, description, "No histograms logged"), {"{{tag}}": expression}, "none", THIN
        )

    def stats(names: str, tags: str = "") -> str:
        return THIS("training_tensor_stat", f'stat=~"{names}"', *filter(None, [tags]))

    gradients = '"(?i).*grad.*"'
    extremes = " or ".join(f"abs({stats(name)})" for name in ("min", "max"))
    return [
        tensor_graph(
            "Weight deviation",
            "The standard deviation of each histogram that is not of gradients.",
            f"max by (tag) ({stats('std', f'tag!~{gradients}')})",
        ),
        tensor_graph(
            "Gradient deviation",
            "The standard deviation of each histogram with grad in its tag.",
            f"max by (tag) ({stats('std', f'tag=~{gradients}')})",
        ),
        tensor_graph("Mean", "The mean of each histogram.", f"max by (tag) ({stats('mean')})"),
        tensor_graph(
            "Largest magnitude",
            "The value furthest from zero in each histogram.",
            f"max by (tag) ({extremes})",
        ),
    ]


def _other_tags() -> Json:
    text = Text(
        "Other tags",
        "Scalars without a panel of their own. Choose them at the top.",
        "No other tags",
    )
    chosen = THIS("training_scalar", 'tag=~"$tag"')
    return graph(text, {"{{tag}}": f"max by (tag) ({chosen})"}, "none", THIN)


def _hparams() -> Json:
    return table(
        Text("Hyperparameters", "As the run recorded them, without secrets.", "None recorded"),
        [label("Name", "name", 0, {"custom.filterable": True}), label("Setting", "value", 0, LONG)],
        labels_from=[f"max by (name, value) ({hparams(THIS)})"],
        order=["Name"],
    )
