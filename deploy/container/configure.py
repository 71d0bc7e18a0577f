"""Writes what the compose file's servers read into a folder: configure.py FOLDER"""

import os
import subprocess
import sys
from pathlib import Path

import yaml

NOBODY = 65534  # whom Prometheus and Alertmanager run as
TARGET_FILES = ["targets/*.yml", "/etc/training-exporter/targets/*.yml"]  # the demo's; the user's


def add_target_files(path: Path) -> None:
    config = yaml.safe_load(path.read_bytes())
    (job,) = [job for job in config["scrape_configs"] if job["job_name"] == "training-exporter"]
    job["file_sd_configs"] = [{"files": TARGET_FILES}]
    path.write_text(yaml.safe_dump(config, sort_keys=False))


def main(folder: Path) -> None:
    init = [sys.executable, "-m", "training_exporter", "init", str(folder), "--force"]
    if status := subprocess.run(init, stdout=subprocess.DEVNULL).returncode:
        sys.exit(status)
    add_target_files(folder / "prometheus/prometheus.yml")
    (folder / "prometheus/targets").mkdir(exist_ok=True)
    (folder / "prometheus/targets/demo.yml").unlink(missing_ok=True)
    if os.geteuid() == 0:  # a file that holds a secret can be read only by its owner
        for name in ("prometheus/prometheus.yml", "alertmanager/alertmanager.yml"):
            os.chown(folder / name, NOBODY, NOBODY)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
