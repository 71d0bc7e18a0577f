"""The possible trainers whose output goes under the roots, and the other files that they write."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from typing import NamedTuple

from training_exporter.machine.processes.cache import Process, ProcessCache
from training_exporter.machine.processes.candidates import has_framework
from training_exporter.machine.processes.identity import Identities
from training_exporter.machine.processes.output import console_files, processes_writing
from training_exporter.machine.processes.roles import ProcessRole
from training_exporter.machine.procfs import Stat

_DELETED_ON_NFS = re.compile(r"/\.nfs[0-9a-f]+$")  # It is still followed under its old name.


class Printer(NamedTuple):
    pid: int
    stat: Stat
    started: float
    has_framework: bool
    names_a_rank: bool
    consoles: set[str]  # Real paths.
    files: Mapping[str, int]  # All that it or a worker has open for writing, with that one's pid.


def find_printers(
    cache: ProcessCache,
    roots: tuple[str, ...],
    skipped: Container[str] = (),
    is_wanted: Callable[[Process], bool] = lambda _process: True,
) -> Iterator[tuple[str, Process]]:
    """Each file under the roots that a possible trainer prints to, with that process."""
    folders = tuple(root.rstrip("/") + "/" for root in roots)
    for file in cache.open_files():
        is_watched = file.startswith(folders) or file in roots
        if is_watched and file not in skipped and not _DELETED_ON_NFS.search(file):
            for process in processes_writing(cache, frozenset([file])):
                is_trainer = cache.role(process) is ProcessRole.TRAINER
                if is_trainer and is_wanted(process) and file in console_files(cache, [process]):
                    yield file, process


def describe_printers(
    cache: ProcessCache,
    identities: Identities,
    roots: tuple[str, ...],
    commands: Mapping[str, Process | None],
) -> list[Printer]:
    consoles: dict[Process, set[str]] = defaultdict(set)
    for file, process in find_printers(cache, roots):
        consoles[process].add(file)
    for file, command in commands.items():
        for process in cache.with_descendants([command] if command else ()):
            if cache.role(process) is ProcessRole.TRAINER:
                consoles[process].add(file)
    return [
        Printer(
            process.pid,
            process.stat,
            identities.start_time(process) or 0,
            has_framework(cache, process),
            process.names_a_rank,
            files,
            _written_files(cache, process),
        )
        for process, files in consoles.items()
        if process.role  # Else its arguments could not be read yet.
    ]


def _written_files(cache: ProcessCache, process: Process) -> dict[str, int]:
    """Forked workers also hold whatever their parent does."""
    workers = [one for one in cache.children(process) if cache.role(one) is ProcessRole.WORKER]
    writers = [*sorted(workers, key=lambda one: -one.pid), process]
    return {file: one.pid for one in writers for file in cache.written_files(one)}
