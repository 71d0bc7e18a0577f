"""Links between the dashboards. Each keeps the time range and the shared variables."""

from grafana.source.style import Json

OVERVIEW = "training-overview"
RUN = "training-run"
COMPARE = "training-compare"
DEVICES = "training-devices"
_TITLES = {OVERVIEW: "Overview", RUN: "Run", COMPARE: "Compare", DEVICES: "Devices"}
_SHARED = "${datasource:queryparam}&${job:queryparam}"
_CARRIED = {
    (OVERVIEW, COMPARE): "&${origin:queryparam}",
    (OVERVIEW, DEVICES): "&${instance:queryparam}",
    (RUN, COMPARE): "&${run:queryparam}",
    (COMPARE, OVERVIEW): "&${origin:queryparam}",
    (DEVICES, OVERVIEW): "&${instance:queryparam}",
}


def data_link(title: str, uid: str, source: str = "", *labels: str) -> Json:
    chosen = "".join(f"&var-{name}=${{{source}.{name}:percentencode}}" for name in labels)
    return {"title": title, "url": f"/d/{uid}?{_SHARED}{chosen}&${{__url_time_range}}"}


def dashboard_link(title: str, url: str, *, outside: bool = False) -> Json:
    return {
        "type": "link",
        "title": title,
        "url": url,
        "icon": "external link" if outside else "dashboard",
        "keepTime": not outside,
        "targetBlank": outside,
    }


def navigation(here: str) -> list[Json]:
    return [
        dashboard_link(title, f"/d/{uid}?{_SHARED}{_CARRIED.get((here, uid), '')}")
        for uid, title in _TITLES.items()
        if uid != here
    ]


RUN_IN_ROW = data_link("Open this run", RUN, "__data.fields", "origin", "run")
RUN_OF_SERIES = data_link("Open this run", RUN, "__field.labels", "origin", "run")
NODE_IN_ROW = data_link("Open this node's cards", DEVICES, "__data.fields", "instance")
ALL_CARDS = data_link("Open the devices", DEVICES)
