"""Compares what came with what should have, and prints every message for a person to read."""

import json
import re
import textwrap
from collections import Counter

from tests.drill.stack import folder_of


def judge_case(play, stack, states, is_timed):
    """Yields each fault."""
    name, outcome = play.case.name, play.case.expected(stack.has_status)
    print(f"\n=== {name}, {stack.title}")
    if play.failure:
        yield play.failure
    waiting = list(outcome.messages)
    for received in stack.messages(name):
        print(textwrap.indent(received.text, "    "), end="\n\n")
        kind = (received.alert, received.status)
        expected = next((one for one in waiting if (one.alert, one.status) == kind), None)
        if expected is None:
            yield f"unwanted: {received.alert} {received.status}"
            continue
        waiting.remove(expected)
        yield from (f"wrong: {received.alert}: {fault}" for fault in expected.faults_of(received))
        delay = received.time - play.acted_at
        if is_timed and expected.within and delay > expected.within:
            yield f"late: {received.alert} took {delay:.0f} s"
    yield from (f"missing: {message}" for message in waiting)
    found = sorted(state for run, state in states.items() if folder_of(run) == name)
    if found != outcome.states:
        yield f"its runs are {found}, not {outcome.states}"


def judge_the_rest(stack):
    """Messages about no case, such as those about the monitoring itself."""
    names = {case.name for case in stack.cases}
    waiting = [alert for case in stack.cases for alert in case.node_alerts]
    for received in stack.messages("everything"):
        if received.folder in names:
            continue
        if received.alert in waiting and received.status == "firing":
            waiting.remove(received.alert)
            print(f"\n=== A node, {stack.title}\n{textwrap.indent(received.text, '    ')}")
        else:
            yield f"unwanted: {received.alert} {received.status}:\n{received.text}"
    yield from (f"missing: {alert}" for alert in waiting)


def judge_commands(stack, states):
    """Yields each way in which `inspect`, `doctor` or `report` differs from the live exporter."""
    for check in (_inspect, _doctor, _report):
        try:
            yield from check(stack, states)
        except AssertionError as error:
            yield str(error)


def _inspect(stack, live):
    runs = json.loads(stack.output_of("inspect", "--json", stack.runs))["runs"]
    read = {run["run"]: run["state"] for run in runs}
    for run in sorted(read.keys() | live.keys()):
        if read.get(run) != live.get(run):
            yield f"inspect says that {run} is {read.get(run)}, and the exporter {live.get(run)}"


def _doctor(stack, live):
    summary = re.search(r"\d+ runs? \((.*)\)", stack.output_of("doctor"))
    pairs = re.findall(r"(\d+) (\w+)", summary[1] if summary else "")
    counted, expected = {state: int(n) for n, state in pairs}, dict(Counter(live.values()))
    if counted != expected:
        yield f"doctor counts {counted}, and the exporter {expected}"


def _report(stack, live):
    stack.output_of("report", "--send", "--output", stack.home / "report.pdf")
    digest = "\n".join(post["text"] for _, post in stack.posts("everything") if not post["alerts"])
    print(f"\n=== The report, {stack.title}\n{textwrap.indent(digest, '    ')}")
    states = Counter(live.values())
    expected = {
        "failed": states["crashed"],
        "running": states["running"] + states["starting"],
        "finished": states["finished"],
    }
    counted = {word: int(n) for n, word in re.findall(rf"(\d+) ({'|'.join(expected)})", digest)[:3]}
    if counted != expected:
        yield f"the report counts {counted}, and the exporter {expected}"
    share = re.search(r"Effective training time: (\S+)%", digest)
    if share and not 0 <= float(share[1]) <= 100:
        yield f"the report's effective time is {share[1]}%"
