"""Who writes to a file, and where a process's output ends up, through pipes in either direction."""

from collections.abc import Iterable

from training_exporter.processes.census import Census, Process, is_file
from training_exporter.processes.roles import Role, is_python

_LONGEST_PIPELINE = 6


def streams(process: Process) -> set[str]:
    """The targets of stdout and stderr."""
    return {process.open_files[number] for number in (1, 2) if number in process.open_files}


def processes_writing(census: Census, files: frozenset[str]) -> set[Process]:
    """Those with one of the files open for writing, and those that feed them through `tee`."""
    openers = {process for file in files for process in census.openers(file)}
    found = {process for process in openers if census.written_files(process, files)}
    found -= _supervisors(census, found, files)
    latest = found
    for _ in range(_LONGEST_PIPELINE):
        latest = {feeder for process in latest for feeder in _feeders(census, process)} - found
        if not latest:
            break
        found = found | latest
    return {process for process in found if census.role(process) is not Role.OUTSIDER}


def console_files(census: Census, processes: Iterable[Process]) -> frozenset[str]:
    targets = {target for process in processes for target in _own_streams(census, process)}
    latest = targets
    for _ in range(_LONGEST_PIPELINE):
        readers = {
            reader
            for pipe in latest
            if not is_file(pipe)
            for reader in census.openers(pipe)
            if reader.open_files.get(0) == pipe and census.role(reader) is Role.RELAY
        }
        latest = {
            target
            for reader in readers
            # A relay's own complaints go to its stderr; the job's output does not.
            for target in census.written_files(reader, _outputs(reader))
        } - targets
        if not latest:
            break
        targets = targets | latest
    return frozenset(filter(is_file, targets))


def _outputs(relay: Process) -> set[str]:
    return {target for number, target in relay.open_files.items() if number not in (0, 2)}


def _own_streams(census: Census, process: Process) -> set[str]:
    """Leaves out the log of a notebook server, which all its kernels inherit."""
    parent = census.parent(process)
    if parent and census.role(parent) is Role.OUTSIDER and is_python(parent.stat):
        return streams(process) - streams(parent)
    return streams(process)


def _feeders(census: Census, process: Process) -> list[Process]:
    pipe = process.open_files.get(0)
    if pipe is None or is_file(pipe) or census.role(process) not in (Role.RELAY, Role.WRAPPER):
        return []
    return [feeder for feeder in census.openers(pipe) if pipe in streams(feeder)]


def _supervisors(census: Census, writers: set[Process], files: frozenset[str]) -> set[Process]:
    """Those that opened a log only to hand it to a child as its output."""
    redirected = {process for process in writers if streams(process) & files}
    parents = {census.parent(process) for process in redirected}
    return {process for process in writers - redirected if process in parents}
