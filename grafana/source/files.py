"""The generated files."""

import json
from pathlib import Path

from grafana.source import compare, devices, overview, run

FOLDER = Path(__file__).resolve().parents[1] / "dashboards"


def render_files() -> dict[str, str]:
    dashboards = [overview.build(), run.build(), compare.build(), devices.build()]
    return {
        f"{dashboard['uid']}.json": json.dumps(dashboard, indent=1, ensure_ascii=False) + "\n"
        for dashboard in dashboards
    }
