"""Does anything need me?"""

from grafana.source import links, shared
from grafana.source.dashboard import Line, choice, dashboard, target_variables
from grafana.source.panels import Text, timeline
from grafana.source.queries import CARD, EXPORTERS, RUN, Scope, exporters_up, holder, holdings
from grafana.source.style import GREY, RED, STATE_NAMES, STATES, YELLOW, Json, named
from grafana.source.tables import (
    BAR,
    COLOURED,
    HIDDEN,
    card_columns,
    label,
    moment,
    run_column,
    table,
    value,
)

RUNS = Scope('origin=~"$origin"')
_COUNTED = {
    "crashed": "Runs that failed in the last day.",
    "stalled": "Runs that have made no progress for longer than their threshold.",
    "ended": "Runs whose process went in the last day, with nothing to say why.",
    "running": "Runs whose steps advance.",
    "starting": "Runs with output but no step yet.",
    "finished": "Runs that reached their end in the last day.",
}


def build() -> Json:
    return dashboard(
        links.OVERVIEW,
        "Training overview",
        "Does anything need me? Every run, worst first.",
        [*target_variables(), choice("origin", "Origin", EXPORTERS("training_run_state"))],
        [
            Line(3, [*map(_state_count, _COUNTED), _idle_count(), _exporters_down()]),
            Line(11, [_runs()]),
            Line(8, [_alerts(), _idle_cards()], [14, 10]),
            Line(10, [_timeline()]),
        ],
    )


def _state_count(state: str) -> Json:
    return shared.counter(
        Text(state.capitalize(), _COUNTED[state], "Unknown"),
        f"{RUNS.in_state(state)} unless ({RUNS.old_runs()})",
        EXPORTERS("training_exporter_build_info"),
        STATES[state].colour,
    )


def _idle_count() -> Json:
    text = Text("Idle cards", "Cards under 5% utilization for five minutes.", shared.NO_CARDS)
    known = EXPORTERS("accelerator_utilization_ratio")
    panel = shared.counter(text, EXPORTERS.idle_cards(), known, "text")
    panel["fieldConfig"]["defaults"]["links"] = [links.ALL_CARDS]
    return panel


def _exporters_down() -> Json:
    text = Text(
        "Exporters down",
        "Exporters that do not answer, or cannot follow a path. Their runs are missing here.",
        "None found",
    )
    stuck = f"min by (instance) ({EXPORTERS('training_exporter_healthy')}) == 0"
    panel = shared.counter(text, f"{exporters_up()} == 0 or {stuck}", exporters_up())
    panel["fieldConfig"]["defaults"]["links"] = [links.ALL_CARDS]
    return panel


def _runs() -> Json:
    cards = f"count by ({RUN}) ({holdings(EXPORTERS)})"
    live = RUNS.in_state("starting", "running", "stalled")
    return table(
        Text(
            "Runs",
            "Every run, worst first. A grey state is over a day old, or from before monitoring.",
            "No runs. Give the exporter a folder: training-exporter serve PATH",
        ),
        [
            shared.state_column(RUNS),
            run_column(),
            shared.cause_column(),
            value("Progress", RUNS.progress(), "percentunit", 140, BAR),
            value("Step", RUNS.per_run("training_step"), "locale", 85),
            moment("Ends", RUNS.while_running("training_estimated_end_timestamp_seconds"), 115),
            value("Loss", RUNS.per_run("training_loss"), "none", 75),
            shared.incidents_column(RUNS),
            value("Step time", RUNS.while_running("training_step_duration_seconds"), "s", 90),
            value("Tokens/s", RUNS.while_running("training_tokens_per_second"), "short", 85),
            value("Cards", f"{cards} and {live}", "none", 65),
            label("Owner", "user", 90),
            label("Origin", "origin", 110),
        ],
        labels_from=[
            shared.one_per_run(RUNS, "training_run_failure_info", "cause"),
            shared.one_per_run(RUNS, "training_run_info", "user"),
        ],
        order=["State", "-Incidents", "Run"],
    )


def _alerts() -> Json:
    # The empty choices keep alerts about cards, which have no origin, and runs, which have no node.
    ours = 'alertname=~"(Training|Accelerator).+", origin=~"$origin|", instance=~"$instance|"'
    firing = f'ALERTS{{alertstate="firing", severity=~"critical|warning|info", {ours}}}'
    since = f"ALERTS_FOR_STATE{{{ours}}} and ignoring (alertstate) {firing}"
    located = f'label_join({since}, "place", " ", "instance", "vendor", "device")'
    severities = {"critical": RED, "warning": YELLOW, "info": GREY}
    colours = named({name: (name.capitalize(), colour) for name, colour in severities.items()})
    return table(
        Text(
            "Firing alerts",
            "What Prometheus is firing now, before Alertmanager's silences and inhibitions.",
            "No alert is firing",
        ),
        [
            label("Severity", "severity", 85, colours | COLOURED),
            label("Alert", "alertname", 220),
            run_column(),
            label("Origin", "origin", 0, HIDDEN),
            label("Node or card", "place"),
            moment("Since", located, 145),
        ],
        order=["Severity", "-Since"],
    )


def _idle_cards() -> Json:
    idle = EXPORTERS.idle_cards()
    return table(
        Text(
            "Idle cards",
            "Cards under 5% utilization for five minutes. One that is held is being wasted.",
            "No idle card",
        ),
        [
            *card_columns(),
            value(
                "Memory",
                f"{EXPORTERS.memory_share()} and {idle}",
                "percentunit",
                80,
                {"decimals": 0},
            ),
            run_column(150)._replace(title="Held by"),
            label("Origin", "origin", 0, HIDDEN),
        ],
        labels_from=[idle, f"{holder(EXPORTERS)} and on ({CARD}) {idle}"],
        order=["-Memory", "Node"],
    )


def _timeline() -> Json:
    live = RUNS("training_run_state", 'state=~"starting|running|stalled"')
    return timeline(
        Text(
            "States",
            "The state of every run that was live in this time range.",
            "No run was live in this time range",
        ),
        f"{RUNS.state_code()} and on ({RUN}) max_over_time({live}[$__range] @ end()) == 1",
        shared.RUN_LEGEND,
        STATE_NAMES | {"links": [links.RUN_OF_SERIES]},
    )
