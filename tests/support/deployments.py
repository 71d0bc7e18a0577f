"""Checks shared by the tests of the compose file, the Helm chart and the systemd units."""

import subprocess
from pathlib import Path

import click

from training_exporter.cli.main import cli

ROOT = Path(__file__).parents[2]


def output_of(*command, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_arguments(arguments):
    """The command and its flags exist. Nothing is run, and no file is read."""
    command = cli.get_command(click.Context(cli), arguments[0])
    command.make_parser(click.Context(command)).parse_args(list(arguments[1:]))
