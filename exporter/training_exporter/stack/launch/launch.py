"""A command under `run`, from its start to its recorded exit."""

import os
import signal
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from training_exporter.core.paths import is_within, relative_to
from training_exporter.formats.launch_file import DUMP_PREFIX_VARIABLES, STARTING_LINE
from training_exporter.machine.processes.roles import is_shell_script
from training_exporter.stack.launch.claim import Claim, claim_names
from training_exporter.stack.launch.flight_recorder import recorder_variables
from training_exporter.stack.launch.forks import fill_standard_descriptors
from training_exporter.stack.launch.job import start_job
from training_exporter.stack.launch.output import Copier, existing_log
from training_exporter.stack.launch.placement import Placement, find_placement
from training_exporter.stack.launch.policy import Policy
from training_exporter.stack.launch.record import Recorder
from training_exporter.stack.launch.signals import CAUGHT, ENDING, Waiter, Witness
from training_exporter.stack.launch.supervisor import Supervisor
from training_exporter.stack.launch.tree import adopt_orphans, live_descendants
from training_exporter.stack.launch.warning import OneWarning
from training_exporter.stack.launch.watch import Watch

_STDERR = 2


def launch(command: Sequence[str], folder: Path, policy: Policy, warning: OneWarning) -> int:
    """Returns the command's last exit status, negative for a signal. Signals are left blocked."""
    fill_standard_descriptors()
    placement = find_placement(command, os.environ)
    claim: Claim | None = None
    digest = f"{zlib.crc32(os.fsencode(repr(command))):08x}"
    try:
        claim = claim_names(folder, placement, digest)
    except OSError as error:
        consequence = ", so nothing is restarted or stopped" if policy.acts_on else ""
        warning.cannot(f"write in {folder}{consequence}", error)

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Were it ignored, the status would be lost.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, CAUGHT)
    log, copier = _arrange_log(claim, warning) if claim else ("", None)
    streams = copier.streams if copier else {}
    variables = recorder_variables(command, claim.dumps, os.environ) if claim else {}
    watch = _arrange_watch(claim, placement, policy, warning) if claim and policy.acts_on else None
    spared = set(live_descendants(os.getpid())) if watch else set()

    def start(restarts: int) -> int:
        count = {"TRAINING_RESTART_COUNT": str(restarts)} if policy.restart_on else {}
        return start_job(command, streams, mask, {**variables, **count})

    def say(line: str) -> None:
        with suppress(OSError):
            os.write(streams.get(_STDERR, _STDERR), f"training-exporter: {line}\n".encode())

    started = time.time()
    if watch:
        say(STARTING_LINE)  # What the log held before is then known to be of an earlier launch.
    waiter = Waiter(start(0), copier.resize if copier else lambda: False)
    if copier:
        copier.hand_over(may_start_again=watch is not None)
    recorder = None
    if claim:
        fields = {
            "pid": waiter.pid,
            "command": digest,
            "is_shell": is_shell_script(command),
            "log": log,
            "dumps": _dump_prefix({**os.environ, **variables}, folder),
            "acts_on": sorted(policy.acts_on) if watch else [],
        }
        recorder = Recorder(claim, placement, started, fields, warning)

    def record_our_death() -> None:
        if recorder:
            recorder.finish_for_dead_parent(-signal.SIGKILL, time.time())

    try:
        # Forked before any thread starts. If we are killed the job is too, and it records that.
        waiter.witness = Witness(record_our_death, [claim.descriptor] if claim else [])
        spared.add(waiter.witness.pid)
        if recorder:
            recorder.start()
    except (OSError, RuntimeError) as error:
        warning.give(f"cannot follow the job fully ({error})")

    stopped_for = None
    if watch and recorder:
        try:
            supervisor = Supervisor(policy, watch, waiter, recorder, start, say, spared, warning)
            stopped_for = supervisor.supervise()
        except Exception as error:  # Were we to die, the job would too.
            warning.give(f"nothing more is restarted or stopped ({error!r})")
            recorder.update(acts_on=[], failure=None)
        watch.close()
    while waiter.status is None:
        waiter.wait()
    if waiter.witness:
        waiter.witness.dismiss()
    if copier:
        copier.drain(timeout=2)  # Whoever reads the exit should find the traceback in the log.
    if recorder:
        failure = asdict(stopped_for) if stopped_for else None
        recorder.finish(waiter.status, waiter.exit_time, failure)
    while copier and not copier.drain(timeout=0.1) and not signal.sigtimedwait(ENDING, 0):
        pass
    return waiter.status or int(stopped_for is not None)  # A job may exit well when it is stopped.


def _arrange_log(claim: Claim, warning: OneWarning) -> tuple[str, Copier | None]:
    if log := existing_log(claim.log.parent):
        return log, None
    try:
        return claim.log.name, Copier(claim.log, warning)
    except OSError as error:
        warning.cannot("copy the output", error)
        return "", None


def _arrange_watch(
    claim: Claim, placement: Placement, policy: Policy, warning: OneWarning
) -> Watch | None:
    if placement.is_one_of_several:
        warning.give(
            "--restart-on and --stop-on are ignored on one node or task of several;"
            " put `run` in front of srun"
        )
        return None
    try:
        watch = Watch(claim, policy.config)
    except OSError as error:
        warning.cannot("watch the job, so nothing is restarted or stopped", error)
        return None
    adopt_orphans()
    return watch


def _dump_prefix(environment: dict[str, str], folder: Path) -> str:
    """Relative if it is in the folder, which a reader may have mounted elsewhere."""
    given = next(filter(None, map(environment.get, DUMP_PREFIX_VARIABLES)), "")
    with suppress(OSError):
        prefix, inside = os.path.join(os.getcwd(), given), os.path.abspath(folder)
        return given and (relative_to(prefix, inside) if is_within(prefix, inside) else prefix)
    return ""
