"""The interface between following a file and understanding it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from training_exporter.config.reading import ReadingSettings
from training_exporter.sources.observations import Observation


class Parser(Protocol):
    """Reads one file from its first byte. No I/O, no clock, bounded memory."""

    def feed(self, data: bytes) -> list[Observation]:
        """Takes the next bytes. How the file is cut into pieces must not change the meaning."""

    def settle(self) -> list[Observation]:
        """The file has stopped growing, for now: say what the bytes held back would say.

        More may still be fed afterwards, and nothing may then be said twice.
        """


@dataclass(frozen=True)
class Format:
    name: str
    # By file name alone, for files that lie under a watched folder. It must be fast.
    matches: Callable[[str], bool]
    # By the first 4 KiB, for files named by the user whose name says nothing.
    sniffs: Callable[[bytes], bool]
    # Takes the file's name.
    parser: Callable[[str, ReadingSettings], Parser]
    # Whether the writer replaces the whole file instead of appending to it.
    rewritten: bool = False
    # What to tell the user when the file may not be read.
    permission_hint: str = "run the exporter as a user who may read it"
