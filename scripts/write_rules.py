"""Writes prometheus/ and alertmanager/ from their templates and the default config."""

from pathlib import Path

from training_exporter.config.model import Config
from training_exporter.stack.render import generated_files
from training_exporter.stack.wiring import compose_wiring

for file in generated_files(Config(), compose_wiring(Config())):
    file.write(Path(__file__).parents[1])
