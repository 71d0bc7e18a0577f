"""The paths that the user asked us to watch."""

import os
import socket
from collections.abc import Iterable
from dataclasses import dataclass

from training_exporter.config.model import Config
from training_exporter.core.errors import UserError


@dataclass(frozen=True)
class Root:
    path: str  # Absolute.
    given: str  # As the user wrote it.
    name: str  # Empty unless given as NAME=PATH.
    origin: str
    position: int  # On the command line.


def parse_roots(arguments: Iterable[str], config: Config) -> list[Root]:
    origins = {_absolute(path): origin for path, origin in config.origins.items()}
    roots: dict[str, Root] = {}
    named = list(map(_split, arguments))
    # A file that the config names is read whatever it holds, also when only its folder is given.
    folders = tuple(os.path.join(_absolute(given), "") for _, given in named)
    for name, given in map(_split, config.paths):
        is_inside = (name, given) not in named and _absolute(given).startswith(folders)
        if is_inside and os.path.isfile(_absolute(given)):
            named.append((name, given))
    for name, given in named:
        path = _absolute(given)
        origin = origins.get(path) or config.origin or socket.gethostname()
        roots.setdefault(path, Root(path, given, name, origin, len(roots)))
    return list(roots.values())


def _split(argument: str) -> tuple[str, str]:
    name, equals, path = argument.partition("=")
    # Sweeps have folders such as lr=0.1, so a path that exists is never taken apart.
    if not equals or "/" in name or os.path.lexists(argument):
        name, path = "", argument
    if not path or "\0" in path:
        raise UserError(f"{argument!r} names no path; write PATH or NAME=PATH")
    return name, path


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
