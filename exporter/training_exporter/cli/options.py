"""Options that several commands share."""

from pathlib import Path

import click

from training_exporter.config.load import load_config

# Gives the command a loaded `config: Config`.
config_option = click.option(
    "--config",
    "config",
    type=click.Path(path_type=Path),
    envvar="TRAINING_EXPORTER_CONFIG",
    callback=lambda _context, _parameter, path: load_config(path),
    help="The YAML config file.",
)

listen_option = click.option(
    "--listen", metavar="HOST:PORT", help="The address to serve on.  [default: 127.0.0.1:9606]"
)
