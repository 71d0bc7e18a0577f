"""Who writes to a file, and where a process's output ends up, through pipes in either direction."""

from collections.abc import Iterable

from training_exporter.machine.processes.cache import Process, ProcessCache, is_file
from training_exporter.machine.processes.roles import ProcessRole, is_python

_LONGEST_PIPELINE = 6


def streams(process: Process) -> set[str]:
    """The targets of stdout and stderr."""
    return {process.open_files[number] for number in (1, 2) if number in process.open_files}


def processes_writing(cache: ProcessCache, files: frozenset[str]) -> set[Process]:
    """Those with one of the files open for writing, and those that feed them through `tee`."""
    openers = {process for file in files for process in cache.openers(file)}
    found = {process for process in openers if cache.written_files(process, files)}
    found -= _supervisors(cache, found, files)
    latest = found
    for _ in range(_LONGEST_PIPELINE):
        latest = {feeder for process in latest for feeder in _feeders(cache, process)} - found
        if not latest:
            break
        found = found | latest
    return {process for process in found if cache.role(process) is not ProcessRole.OUTSIDER}


def console_files(cache: ProcessCache, processes: Iterable[Process]) -> frozenset[str]:
    targets = {target for process in processes for target in _own_streams(cache, process)}
    latest = targets
    for _ in range(_LONGEST_PIPELINE):
        readers = {
            reader
            for pipe in latest
            if not is_file(pipe)
            for reader in cache.openers(pipe)
            if reader.open_files.get(0) == pipe and cache.role(reader) is ProcessRole.RELAY
        }
        latest = {
            target
            for reader in readers
            # A relay's own complaints go to its stderr; the job's output does not.
            for target in cache.written_files(reader, _outputs(reader))
        } - targets
        if not latest:
            break
        targets = targets | latest
    return frozenset(filter(is_file, targets))


def _outputs(relay: Process) -> set[str]:
    return {target for number, target in relay.open_files.items() if number not in (0, 2)}


def _own_streams(cache: ProcessCache, process: Process) -> set[str]:
    """Leaves out the log of a notebook server, which all its kernels inherit."""
    parent = cache.parent(process)
    if parent and cache.role(parent) is ProcessRole.OUTSIDER and is_python(parent.stat):
        return streams(process) - streams(parent)
    return streams(process)


def _feeders(cache: ProcessCache, process: Process) -> list[Process]:
    pipe = process.open_files.get(0)
    if (
        pipe is None
        or is_file(pipe)
        or cache.role(process) not in (ProcessRole.RELAY, ProcessRole.WRAPPER)
    ):
        return []
    return [feeder for feeder in cache.openers(pipe) if pipe in streams(feeder)]


def _supervisors(cache: ProcessCache, writers: set[Process], files: frozenset[str]) -> set[Process]:
    """Those that opened a log only to hand it to a child as its output."""
    redirected = {process for process in writers if streams(process) & files}
    parents = {cache.parent(process) for process in redirected}
    return {process for process in writers - redirected if process in parents}


class OpenOutputs:
    """The descriptors through which jobs write their files, whatever became of their names."""

    def __init__(self, cache: ProcessCache) -> None:
        self._cache = cache
        self._known: set[tuple[Process, int]] = set()

    def note(self, files: Iterable[str]) -> None:
        cache = self._cache
        self._known = {one for one in self._known if cache.processes.get(one[0].pid) is one[0]}
        self._known.update(
            (process, number)
            for file in files
            for process in cache.openers(file)
            if not process.stat.forked and cache.written_files(process, [file])
            for number, target in process.open_files.items()
            if target == file
        )

    def deleted(self) -> list[str]:
        procfs = self._cache.procfs
        links = (f"{process.pid}/fd/{number}" for process, number in self._known)
        return [procfs.path(link) for link in links if procfs.link(link).endswith(" (deleted)")]
