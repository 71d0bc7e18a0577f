"""Whether each path can be read, which runs it holds, and whether their processes can be found."""

import os
import socket
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from training_exporter.config.model import Config
from training_exporter.core.cards import Card
from training_exporter.core.errors import UserError
from training_exporter.core.paths import readable_name
from training_exporter.core.processes import CardKey, Job, JobClues
from training_exporter.core.vocabulary import LIVE_STATES
from training_exporter.engine.read_once import Reading, read_runs
from training_exporter.files.roots import Root
from training_exporter.machine.card_holders import CardHolders
from training_exporter.machine.processes.identity import same_host
from training_exporter.machine.processes.table import ProcessTable
from training_exporter.stack.advice import advise
from training_exporter.stack.doctor.checks import Check, Level, counted, within

_OPENING_SECONDS = 10
_READING_SECONDS = 60
_MOST_LISTED = 20
_GIVE_ACCESS = "Run the exporter as the user who trains, or give this user read access."


def path_checks(root: Root, config: Config, cards: Sequence[Card], proc: Path) -> list[Check]:
    hangs = Check(Level.PROBLEM, f"{root.given} does not answer.", "Check the mount that it is on.")
    if obstacles := within(_OPENING_SECONDS, lambda: _obstacles(root), hangs):
        return obstacles
    slow = Check(
        Level.WARNING,
        f"{root.given} is readable, but takes over {_READING_SECONDS} s to read.",
        "Give `doctor` the folder of one run.",
    )
    return within(_READING_SECONDS, lambda: list(_contents(root, config, cards, proc)), slow)


def _obstacles(root: Root) -> list[Check]:
    try:
        os.close(os.open(root.path, os.O_RDONLY | os.O_NONBLOCK))
    except FileNotFoundError:
        remedy = "Check the spelling, and in a container the mount. `serve` waits for it to appear."
        return [Check(Level.PROBLEM, f"{root.given} does not exist.", remedy)]
    except OSError as error:
        remedy = _GIVE_ACCESS if isinstance(error, PermissionError) else "Check the path."
        return [Check(Level.PROBLEM, f"{root.given} cannot be read: {error.strerror}.", remedy)]
    return []


def _contents(root: Root, config: Config, cards: Sequence[Card], proc: Path) -> Iterator[Check]:
    try:
        reading = read_runs([f"{root.name}={root.path}" if root.name else root.path], config)
    except UserError as error:
        yield Check(Level.PROBLEM, str(error))
        return
    if reading.runs:
        states = Counter(run.state.value for run in reading.runs)
        summary = ", ".join(f"{number:,} {state}" for state, number in states.most_common())
        yield Check(Level.OK, f"{root.given}: {counted(len(reading.runs), 'run')} ({summary})")
    else:
        remedy = "Give the folder that holds the job's event files, trainer files or log."
        yield Check(Level.WARNING, f"{root.given} is readable, but holds no run.", remedy)
    problems = [
        Check(
            Level.WARNING,
            f"{problem.path}: {problem.message}",
            _GIVE_ACCESS if "permission" in problem.message.lower() else "",
        )
        for problem in reading.problems
    ]
    yield from _first_few(problems, "problem")
    advice = advise(reading.runs, reading.unused_files())
    misread = [Check(Level.WARNING, f"{one.subject} {one.finding}", one.remedy) for one in advice]
    yield from _first_few(misread, "file")
    yield from _first_few(list(map(_silent, reading.silent_candidates())), "log")
    yield from _first_few(list(_joins(reading, cards, proc)), "run")


def _silent(log: str) -> Check:
    text = f"{readable_name(log)}: its process has printed no step, so a hang would go unnoticed."
    remedy = "If it trains, Python may be holding its output back. Start it with `python -u`."
    return Check(Level.NOTE, text, remedy)


def _first_few(checks: list[Check], noun: str) -> Iterator[Check]:
    yield from checks[:_MOST_LISTED]
    if len(checks) > _MOST_LISTED:
        yield Check(Level.NOTE, f"And {counted(len(checks) - _MOST_LISTED, f'more {noun}')}.")


def _joins(reading: Reading, cards: Sequence[Card], proc: Path) -> Iterator[Check]:
    runs = reading.runs
    clues = {
        run.key: JobClues(reading.writers(run), frozenset(map(os.path.realpath, run.files)))
        for run in runs
    }
    jobs = ProcessTable(proc).look(clues)
    held = CardHolders(proc).update(jobs, cards, time.time()).runs
    for run in runs:
        name = f"{run.run} ({run.state.value})"
        if jobs[run.key].alive:
            yield _joined(name, jobs[run.key], held.get(run.key, {}), bool(cards))
        elif run.state in LIVE_STATES:
            yield _not_joined(name, run.host)


def _joined(name: str, job: Job, held: Mapping[CardKey, object], has_cards: bool) -> Check:
    size = counted(len(job.pids), "process", "processes")
    facts = [f"pid {job.anchors[0].pid} of {job.user or 'an unknown user'}", f"{size} in all"]
    facts += [f"job {job.job_id}"] if job.job_id else []
    text = f"{name}: {', '.join(facts)}"
    if held:
        return Check(Level.OK, f"{text}, on {', '.join(map(' '.join, held))}")
    if has_cards:
        remedy = "If it should hold one by now, see what is said under Processes."
        return Check(Level.NOTE, f"{text}, on no card", remedy)
    return Check(Level.OK, text)


def _not_joined(name: str, host: str) -> Check:
    text = f"{name}: no process found, so it is judged by its files alone."
    if host and not same_host(host, socket.gethostname()):
        remedy = (
            f"It was written on {host}. Run an exporter there to follow its processes and cards."
        )
        return Check(Level.NOTE, text, remedy)
    remedy = "It has exited or runs elsewhere, unless Processes above names an obstacle."
    return Check(Level.WARNING, text, remedy)
