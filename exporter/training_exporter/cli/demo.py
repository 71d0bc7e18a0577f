import logging
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from training_exporter.cli.options import config_option, listen_option
from training_exporter.config.model import Config
from training_exporter.demo.simulation import Simulation
from training_exporter.errors import UserError
from training_exporter.serving import serve

log = logging.getLogger(__name__)


@click.command("demo")
@listen_option
@config_option
@click.option("--stack", is_flag=True, help="Also run Prometheus and Alertmanager, as `up` does.")
def command(listen: str | None, config: Config, stack: bool) -> None:
    """Serve simulated runs and cards.

    Within a minute one run spikes, one crashes, one stalls and one finishes.
    """
    if listen:
        config = config.model_copy(update={"listen": listen})
    if stack:
        from training_exporter.stack.up import run_stack

        # Simulated series must not land among the real ones in a configured data folder.
        apart = config.stack.model_copy(update={"data_dir": None})
        run_stack(config.model_copy(update={"stack": apart}), (), demo=True)
        return
    try:
        _serve_simulation(config)
    except OSError as error:
        raise UserError(f"the demo cannot write its temporary files: {error}") from error


def _serve_simulation(base: Config) -> None:
    # Left to their defaults, these would end the process before it has removed its files.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="training-exporter-demo-") as folder:
        simulation = Simulation(Path(folder), time.time())
        config = simulation.config(base)
        with simulation.running():
            log.info("every run and card is simulated; the files in %s go at exit", folder)
            serve(simulation.exporter(config), config)
