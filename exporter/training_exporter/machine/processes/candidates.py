"""What shows that a process trains, before it has logged anything."""

import re
from collections.abc import Container

from training_exporter.machine.processes.cache import Process, ProcessCache

_FRAMEWORK_LIBRARY = re.compile(
    rb"/(?:libtorch|libtensorflow|_pywrap_tensorflow|jaxlib/|libmindspore|libpaddle|liboneflow)"
)
GROUP_THREADS = (b"pt_gloo", b"gloo_", b"pt_nccl")
_TURNS_BETWEEN_OLD_CHECKS = 6


def is_candidate(cache: ProcessCache, process: Process, on_cards: Container[int]) -> bool:
    return (process.pid in on_cards or has_framework(cache, process)) and cache.is_alive(process)


def has_framework(cache: ProcessCache, process: Process) -> bool:
    if not process.has_framework and _is_due(cache, process, process.maps_read_at):
        process.maps_read_at = cache.turn
        maps = cache.procfs.contents(f"{process.pid}/maps")
        process.has_framework = bool(_FRAMEWORK_LIBRARY.search(maps))
    return process.has_framework


def is_in_group(cache: ProcessCache, process: Process) -> bool:
    """Whether it has joined a process group. A launcher may also start unrelated trainers."""
    if not process.is_in_group and _is_due(cache, process, process.threads_read_at):
        process.threads_read_at = cache.turn
        process.is_in_group = cache.procfs.has_thread(process.pid, GROUP_THREADS)
    return process.is_in_group


def _is_due(cache: ProcessCache, process: Process, read_at: int | None) -> bool:
    has_rested = read_at is None or cache.turn - read_at >= _TURNS_BETWEEN_OLD_CHECKS
    return (has_rested or cache.is_young(process)) and not cache.could_block(process)
