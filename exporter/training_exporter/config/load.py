"""Reads the config file."""

from pathlib import Path

import yaml

from training_exporter.config.model import Config


def load_config(path: Path | None) -> Config:
    return Config.model_validate((yaml.safe_load(path.read_bytes()) if path else None) or {})
