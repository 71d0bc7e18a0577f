"""Finds jobs that have logged nothing yet: they loaded a framework or hold a card."""

import re
from collections.abc import Container

from training_exporter.machine.processes.cache import Process, ProcessCache

_FRAMEWORK_LIBRARY = re.compile(
    rb"/(?:libtorch|libtensorflow|_pywrap_tensorflow|jaxlib/|libmindspore|libpaddle|liboneflow)"
)
_TURNS_BETWEEN_OLD_CHECKS = 6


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
