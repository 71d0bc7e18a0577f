"""Finds jobs that have logged nothing yet: they loaded a framework or hold a card."""

import re
from collections.abc import Callable, Container, Iterator

from training_exporter.machine.processes.cache import Process, ProcessCache
from training_exporter.machine.processes.output import console_files, processes_writing
from training_exporter.machine.processes.roles import ProcessRole

_FRAMEWORK_LIBRARY = re.compile(
    rb"/(?:libtorch|libtensorflow|_pywrap_tensorflow|jaxlib/|libmindspore|libpaddle|liboneflow)"
)
_DELETED_ON_NFS = re.compile(r"/\.nfs[0-9a-f]+$")  # It is still followed under its old name.
_TURNS_BETWEEN_OLD_CHECKS = 6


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


def is_candidate(cache: ProcessCache, process: Process, on_cards: Container[int]) -> bool:
    return (process.pid in on_cards or has_framework(cache, process)) and cache.is_alive(process)


def has_framework(cache: ProcessCache, process: Process) -> bool:
    if not process.has_framework and not cache.could_block(process):
        rested = cache.turn - (process.maps_read_at or 0) >= _TURNS_BETWEEN_OLD_CHECKS
        if process.maps_read_at is None or rested or cache.is_young(process):
            process.maps_read_at = cache.turn
            maps = cache.procfs.contents(f"{process.pid}/maps")
            process.has_framework = bool(_FRAMEWORK_LIBRARY.search(maps))
    return process.has_framework
