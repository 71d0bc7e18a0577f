"""How long a real Prometheus takes to evaluate the shipped rules over 256 nodes of 8 cards.

The queries on cards look back 15 minutes, so 20 minutes of the cluster are imported first, with
what the rules would have recorded in that time. Then its nodes are scraped from this process.
Groups have different intervals, so there are two figures: one evaluation of every group, which
is the most that can fall into one round, and the time that they take of an average round.
"""

import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import psutil

from tests.support.rules import RULE_FILES
from tests.support.servers import prometheus, scrape_config, serving, wait_until
from tests.support.tools import require
from training_exporter.core.vocabulary import State

NODES, CARDS, NODES_PER_RUN = 256, 8, 4
INTERVAL, HISTORY, ROUNDS = 15, 20 * 60, 12
GIB = 2**30
READ_OVER_TIME = (
    "accelerator_utilization_ratio",
    "accelerator_throttled",
    "accelerator_ecc_errors_total",
    "training_step",
    "training_filesystem_avail_bytes",
    "training_run_resident_memory_bytes",
)


def node_samples(node, now, in_trouble):
    """(name, labels, value). In trouble, every run is stalled and every card almost full."""
    job_id = node // NODES_PER_RUN
    run = f'origin="node{node}",run="team/run{job_id}"'
    has_run = node % NODES_PER_RUN == 0
    yield "training_exporter_backend_up", 'vendor="nvidia"', 1
    yield "training_exporter_build_info", f'host="node{node}"', 1
    for device in range(CARDS):
        card = f'vendor="nvidia",device="{device}"'
        yield "accelerator_up", card, 1
        yield "accelerator_position", card, device
        yield "accelerator_healthy", card, 1
        yield "accelerator_memory_used_bytes", card, (78 if in_trouble else 60) * GIB
        yield "accelerator_memory_total_bytes", card, 80 * GIB
        yield "accelerator_utilization_ratio", card, 0.9 + (int(now) + device) % 7 / 100
        yield "accelerator_job", f'{card},job_id="{job_id}"', 1
        for sensor in ("core", "memory"):
            yield "accelerator_temperature_celsius", f'{card},sensor="{sensor}"', 70
        for reason in ("power_cap", "hardware_thermal", "hardware_slowdown", "power_brake"):
            yield "accelerator_throttled", f'{card},reason="{reason}"', 0
        for kind in ("corrected", "uncorrected"):
            yield "accelerator_ecc_errors_total", f'{card},type="{kind}"', 0
        if has_run:
            yield "training_run_device", f"{run},{card}", 1
    if has_run:
        current = State.STALLED if in_trouble else State.RUNNING
        for state in State:
            yield "training_run_state", f'{run},state="{state}"', int(state is current)
        yield "training_run_info", f'{run},host="node{node}",job_id="{job_id}"', 1
        yield "training_run_labels", f'{run},label_team="nlp"', 1
        yield "training_run_state_since_timestamp_seconds", run, 1_700_000_000
        yield "training_last_progress_timestamp_seconds", run, now
        yield "training_run_facts_info", f'{run},log="/logs/{job_id}.out"', 1
        yield "training_last_checkpoint_timestamp_seconds", run, now // 600 * 600
        yield "training_step", run, int(now) % 10**6
        yield "training_filesystem_avail_bytes", run, 500 * GIB
        yield "training_run_resident_memory_bytes", run, 40 * GIB


def import_history(folder):
    start = int(time.time()) - HISTORY
    with (folder / "history.txt").open("w") as file:
        for now in range(start, start + HISTORY, INTERVAL):
            for node in range(NODES):
                instance = f'instance="node{node}"'
                for name, labels, value in node_samples(node, now, in_trouble=False):
                    if name in READ_OVER_TIME:
                        target = f'{instance},job="training-exporter"'
                        file.write(f"{name}{{{labels},{target}}} {value} {now}\n")
                    elif name == "accelerator_up":
                        file.write(f"card:used_ratio{{{labels},{instance}}} 0.75 {now}\n")
        file.write("# EOF\n")
    create = ["tsdb", "create-blocks-from", "openmetrics", "--quiet", "--max-block-duration=24h"]
    subprocess.run([require("promtool"), *create, file.name, folder / "data"], check=True)


class Cluster(BaseHTTPRequestHandler):
    in_trouble = False

    def do_GET(self):
        samples = node_samples(int(self.path[1:]), time.time(), Cluster.in_trouble)
        body = "".join(f"{name}{{{labels}}} {value}\n" for name, labels, value in samples).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(BrokenPipeError):  # Prometheus is being stopped.
            self.wfile.write(body)


def cluster_config(url):
    config = scrape_config({"training-exporter": []}, RULE_FILES, interval=f"{INTERVAL}s")
    config["scrape_configs"][0]["static_configs"] = [
        {
            "targets": [url.removeprefix("http://")],
            "labels": {"instance": f"node{node}", "__metrics_path__": f"/{node}"},
        }
        for node in range(NODES)
    ]
    return config


def measure(server, title):
    process, totals, averages, by_rule = (
        psutil.Process(server.process.pid),
        [],
        [],
        defaultdict(list),
    )
    cpu_before = sum(process.cpu_times()[:2])
    for _ in range(ROUNDS):
        time.sleep(INTERVAL)
        groups = server.api("rules")["groups"]
        totals.append(sum(group["evaluationTime"] for group in groups))
        averages.append(sum(one["evaluationTime"] * INTERVAL / one["interval"] for one in groups))
        for group in groups:
            for place, rule in enumerate(group["rules"]):
                name = f"{rule['name']} {rule.get('labels', {}).get('condition', '')}"
                by_rule[name, group["name"], place].append(rule["evaluationTime"])
    cpu = (sum(process.cpu_times()[:2]) - cpu_before) / ROUNDS
    assert not any(
        each.value for each in server.samples("prometheus_rule_evaluation_failures_total")
    )
    print(
        f"{title}: all groups once in {statistics.median(totals):.2f} s (median of {ROUNDS}, worst "
        f"{max(totals):.2f} s; the bar is 1 s); {statistics.mean(averages):.2f} s of an average "
        f"round; {cpu:.2f} CPU s a round, scrapes included; alerts firing: {firing(server)}",
        flush=True,
    )
    medians = [(statistics.median(times), name) for (name, *_), times in by_rule.items()]
    for seconds, name in sorted(medians, reverse=True)[:8]:
        print(f"  {seconds:.3f} s  {name}", flush=True)


def firing(server):
    return len(server.query('ALERTS{alertstate="firing",alertname!="Watchdog"}'))


def main():
    print(f"The rules are {sum(path.stat().st_size for path in RULE_FILES):,} bytes.")
    with tempfile.TemporaryDirectory() as scratch, serving(Cluster) as url:
        folder = Path(scratch)
        import_history(folder)
        with prometheus(folder, cluster_config(url), data=folder / "data") as server:
            wait_until(lambda: len(server.query("up == 1")) == NODES, 120, interval=2)
            # Until every group has seen every node.
            time.sleep(max(group["interval"] for group in server.api("rules")["groups"]))
            measure(server, "Healthy")
            Cluster.in_trouble = True
            wait_until(lambda: firing(server) >= 2 * NODES / NODES_PER_RUN, 300, interval=2)
            measure(server, "Every run stalled and every card almost full")


if __name__ == "__main__":
    main()
