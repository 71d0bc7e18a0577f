"""Runs as a table for a terminal."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from training_exporter.core.snapshot import Problem, RunSnapshot
from training_exporter.core.vocabulary import Objective, Role, State
from training_exporter.stack.advice import Advice
from training_exporter.wording.catalogue import Phrasebook
from training_exporter.wording.numbers import number

_COLOURS = {
    State.RUNNING: "green",
    State.STALLED: "red",
    State.CRASHED: "red",
    State.ENDED: "yellow",
    State.FINISHED: "blue",
}
_VALUES = {Role.LOSS: "Loss", Role.EVAL_LOSS: "Eval loss", Role.LEARNING_RATE: "LR"}
_INCIDENTS_SHOWN = 5
_WIDTH_WHEN_PIPED = 1_000


def print_runs(
    runs: Sequence[RunSnapshot], problems: Sequence[Problem], advice: Iterable[Advice], now: float
) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_WHEN_PIPED
    if runs:
        console.print(_table(runs, now))
    else:
        console.print(
            "No runs found: no event files, trackers, tables of metrics or training logs."
        )
    notes = [f"{run.run}: {note}" for run in runs for note in _notes(run)]
    notes += [f"{problem.path}: {problem.message}" for problem in problems]
    for one in advice:
        notes += [f"{one.subject} {one.finding}", f"  {one.remedy}"]
    if notes:
        console.print()
    for note in notes:
        console.print(_plain(note), soft_wrap=True)


def _table(runs: Sequence[RunSnapshot], now: float) -> Table:
    numbers = (Column(name, justify="right") for name in ("Step", *_VALUES.values(), "Idle"))
    columns = (Column("Run", overflow="fold"), Column("State"), *numbers)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for run in runs:
        step = "/".join(f"{n:,}" for n in (run.step or 0, run.planned_steps) if n is not None)
        table.add_row(
            _plain(run.run),
            Text(run.state.value, style=_COLOURS.get(run.state, "dim")),
            "-" if run.step is None else step,
            *(number(run.values[role].value) if role in run.values else "-" for role in _VALUES),
            "-" if run.last_progress is None else Phrasebook().duration(now - run.last_progress),
        )
    return table


def _notes(run: RunSnapshot) -> Iterator[str]:
    if run.cause is not None:
        yield f"crashed ({run.cause.value}): {run.message}"
    if run.objective not in (None, Objective.SUPERVISED):
        yield (
            f"its objective is {run.objective}, so a rise in its loss is no incident"
            " (detection.objective sets this)"
        )
    if run.restarts:
        yield f"restarts after a failure: {run.restarts:,}"
    for suspect in run.suspects:
        who = "it" if suspect.rank is None else f"rank {suspect.rank}"
        where = f" on {suspect.host}" * bool(suspect.host)
        doing = Phrasebook()(f"suspect.{suspect.reason}")
        yield f"{who}{where} {doing}" + f": {suspect.place}" * bool(suspect.place)
    earlier = sum(run.incident_totals.values()) - len(run.incidents[-_INCIDENTS_SHOWN:])
    if earlier > 0:
        yield f"{earlier:,} earlier incidents; --json lists more"
    for one in run.incidents[-_INCIDENTS_SHOWN:]:
        expected = "" if one.expected is None else f", expected {number(one.expected)}"
        beside = "".join(f"; {tag} was {number(other)}" for tag, other in one.beside)
        step, value = one.worst
        yield f"{one.kind.value} at step {step:,}: {one.tag} was {number(value)}{expected}{beside}"


def _plain(text: str) -> Text:
    """Neither markup nor terminal control codes get through."""
    unsafe = ("Cc", "Cs")
    return Text("".join(repr(c)[1:-1] if unicodedata.category(c) in unsafe else c for c in text))
