"""Alerts as Alertmanager posts them."""

import json

from training_exporter.notify.alert import parse_webhook

STARTED = "2026-01-01T08:00:00.123456789Z"


def alert(
    name="TrainingStalled", run="qwen/sft", *, status="firing", at=STARTED, labels=(), **facts
):
    own = {"origin": "node01", "run": run} if run else {}
    return {
        "status": status,
        "labels": {"alertname": name, "severity": "critical", **own, **dict(labels)},
        "annotations": facts,
        "startsAt": at,
        "endsAt": "0001-01-01T00:00:00Z",
    }


def body(*alerts):
    return json.dumps({"version": "4", "receiver": "team", "alerts": alerts}).encode()


def parsed(*alerts):
    return parse_webhook(body(*alerts))


def crash(run="qwen/sft", **changes):
    facts = {
        "summary": "A run crashed",
        "description": f"{run} on node01 crashed at step 330 of 1000.",
        "host": "node01",
        "step": "330",
        "planned_steps": "1000",
        "cause": "out_of_memory",
        "message": "torch.OutOfMemoryError: CUDA out of memory.",
        "dashboard_url": f"http://grafana.example/d/training-run?var-run={run}",
        "runbook_url": "http://node01:9606/runbooks#trainingcrashed",
    }
    return alert("TrainingCrashed", run, **{**facts, **changes})
