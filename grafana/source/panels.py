"""Graphs, numbers and timelines. The caller's `field` settings win over the defaults here."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from grafana.source.style import BLUE, Json, fixed, override

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
# Not lastNotNull, which would hide a NaN.
_LAST = {"calcs": ["last"], "fields": "", "values": False}


class Text(NamedTuple):
    title: str
    description: str
    empty: str  # Shown in place of "No data".


def query(expression: str, legend: str = "", *, instant: bool = False, table: bool = False) -> Json:
    return {
        "expr": expression,
        "legendFormat": legend or "__auto",
        "instant": instant,
        "range": not instant,
        "format": "table" if table else "time_series",
    }


def panel(
    kind: str,
    text: Text,
    queries: Sequence[Json],
    options: Json,
    field: Json,
    overrides: Sequence[Json] = (),
) -> Json:
    return {
        "type": kind,
        "title": text.title,
        "description": text.description,
        "datasource": DATASOURCE,
        "targets": [
            {"refId": letter, "datasource": DATASOURCE, **each}
            for letter, each in zip(ascii_uppercase, queries, strict=False)
        ],
        "options": options,
        "fieldConfig": {"defaults": {"noValue": text.empty, **field}, "overrides": list(overrides)},
    }


def transformation(name: str, **options: object) -> Json:
    return {"id": name, "options": options}


def sort_by(name: str, descending: bool = False) -> Json:
    return transformation("sortBy", sort=[{"field": name, "desc": descending}])


def stat(text: Text, expression: str, unit: str, field: Json | None = None) -> Json:
    options = {
        "reduceOptions": _LAST,
        "colorMode": "value",
        "graphMode": "none",
        "justifyMode": "center",
        "textMode": "value",
        "text": {"valueSize": 26},
    }
    settings = {"unit": unit, **fixed("text"), **(field or {})}
    return panel("stat", text, [query(expression, instant=True)], options, settings)


def graph(
    text: Text,
    lines: Mapping[str, str],
    unit: str,
    field: Json | None = None,
    styles: Mapping[str, Json] | None = None,
) -> Json:
    """`lines` maps legends to queries, and `styles` maps legends to their own settings."""
    queries = [query(expression, legend) for legend, expression in lines.items()]
    single = len(lines) == 1 and "{{" not in next(iter(lines))
    settings = _line_field(unit, {**(fixed(BLUE) if single else {}), **(field or {})})
    return panel("timeseries", text, queries, _line_options(not single), settings, _styled(styles))


def step_graph(
    text: Text,
    values: str,
    steps: str,
    unit: str,
    field: Json | None = None,
    styles: Mapping[str, Json] | None = None,
) -> Json:
    """Draws `values` against `steps`. Both queries have one label, `line`, which pairs them."""
    queries = [
        query(f"({values}) and ({steps})", table=True),
        query(f"({steps}) and ({values})", table=True),
    ]
    # Lines seldom share a step, so most cells of the matrix are empty.
    settings = _line_field(unit, field or {})
    settings["custom"]["spanNulls"] = True
    axis = override("Step", {"unit": "locale", "decimals": 0})
    trend = panel("trend", text, queries, _line_options(True), settings, [axis, *_styled(styles)])
    trend["transformations"] = [
        transformation("merge"),
        sort_by("line"),
        matrix(rows="Value #B", columns="line", cells="Value #A"),
        transformation("organize", renameByName={"Value #B\\line": "Step"}),
        # Grafana 11 makes the column text.
        transformation(
            "convertFieldType", conversions=[{"targetField": "Step", "destinationType": "number"}]
        ),
        sort_by("Step"),
    ]
    return trend


def matrix(rows: str, columns: str, cells: str) -> Json:
    return transformation(
        "groupingToMatrix", rowField=rows, columnField=columns, valueField=cells, emptyValue="null"
    )


def timeline(text: Text, expression: str, legend: str, field: Json) -> Json:
    options = {
        "mergeValues": True,
        "showValue": "auto",
        "alignValue": "left",
        "rowHeight": 0.85,
        "perPage": 10,
        "legend": {"showLegend": False, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "single", "sort": "none"},
    }
    settings = {"unit": "none", "custom": {"fillOpacity": 80, "lineWidth": 0}, **field}
    return panel("state-timeline", text, [query(expression, legend)], options, settings)


def _line_field(unit: str, field: Json) -> Json:
    line = {"drawStyle": "line", "lineWidth": 2, "fillOpacity": 0, "showPoints": "auto"}
    custom = line | field.get("custom", {})
    return {"unit": unit, "color": {"mode": "palette-classic"}, **field, "custom": custom}


def _line_options(legend: bool) -> Json:
    return {
        "legend": {"showLegend": legend, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }


def _styled(styles: Mapping[str, Json] | None) -> list[Json]:
    return [override(name, settings) for name, settings in (styles or {}).items()]
