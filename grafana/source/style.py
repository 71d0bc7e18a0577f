"""Colours and field settings. A state has the same colour wherever it is shown."""

from typing import Any, NamedTuple

Json = dict[str, Any]

RED, ORANGE, YELLOW = "red", "orange", "#c9a100"
GREEN, BLUE, PURPLE, TEAL, GREY = "green", "blue", "purple", "#2aa9b5", "#868b97"
VENDORS = {"nvidia": BLUE, "amd": PURPLE, "ascend": TEAL}


class StateStyle(NamedTuple):
    code: int
    colour: str


STATES = {
    "crashed": StateStyle(1, RED),
    "stalled": StateStyle(2, ORANGE),
    "ended": StateStyle(3, YELLOW),
    "running": StateStyle(4, GREEN),
    "starting": StateStyle(5, PURPLE),
    "finished": StateStyle(6, BLUE),
    "cancelled": StateStyle(7, GREY),
    "inactive": StateStyle(8, GREY),
}
UNWELL = 3.5  # The code of a running run with an ongoing incident.
OLD = 10  # Added to the code of a run that is long over.


def fixed(colour: str) -> Json:
    return {"color": {"mode": "fixed", "fixedColor": colour}}


def thresholds(base: str, *steps: tuple[float, str]) -> Json:
    listed = [{"value": value, "color": colour} for value, colour in ((None, base), *steps)]
    return {"thresholds": {"mode": "absolute", "steps": listed}}


def graded(base: str, *steps: tuple[float, str]) -> Json:
    return {"color": {"mode": "thresholds"}, **thresholds(base, *steps)}


def named(words: dict[Any, tuple[str, str]]) -> Json:
    """Shows each value as a text in a colour."""
    options = {
        str(value): {"text": text, "color": colour, "index": index}
        for index, (value, (text, colour)) in enumerate(words.items())
    }
    return {**fixed("text"), "mappings": [{"type": "value", "options": options}]}


def override(name: str, settings: Json, matcher: str = "byName") -> Json:
    properties = [{"id": key, "value": value} for key, value in settings.items()]
    return {"matcher": {"id": matcher, "options": name}, "properties": properties}


STATE_NAMES = named(
    {state.code: (name.capitalize(), state.colour) for name, state in STATES.items()}
    | {UNWELL: ("Incident", YELLOW)}
    | {state.code + OLD: (name.capitalize(), GREY) for name, state in STATES.items()}
)
SHARE = {"min": 0, "max": 1}
WHOLE = {"decimals": 0}
NAN_IN_RED = {
    "mappings": [
        {"type": "special", "options": {"match": "nan", "result": {"text": "NaN", "color": RED}}}
    ]
}
DASHED = {"custom.lineStyle": {"fill": "dash", "dash": [8, 6]}}
# The limits of AcceleratorMemoryLow and AcceleratorMemoryAlmostFull.
MEMORY_LIMITS = thresholds("transparent", (0.10, ORANGE), (0.95, RED))
