"""What the run model asks about processes, and what it is told."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from training_exporter.core.vocabulary import Cause


@dataclass(frozen=True)
class Writer:
    """What an event file's name, or a launch record, says about a process."""

    pid: int
    host: str
    created: float


@dataclass(frozen=True)
class ProcessId:
    """Names one process for good: a pid is reused, and means nothing in another namespace."""

    pid: int
    started: int  # Clock ticks since boot.
    namespace: str  # The boot and the PID namespace in which `pid` holds.


class Place(NamedTuple):
    """Where steps arrive in files that nobody holds open."""

    path: str  # The real path of the run's folder, or of its file where that is shared.
    owner: int | None
    is_local: bool  # No other machine writes there.
    stepped_at: float
    now: float


@dataclass(frozen=True)
class JobClues:
    writers: tuple[Writer, ...] = ()
    files: frozenset[str] = frozenset()  # Real paths of the job's files, logs included.
    known: tuple[ProcessId, ...] = ()  # `Job.anchors` of an earlier look, perhaps before a restart.
    restarter: ProcessId | None = None  # Their launcher, if that had restarts left.
    commands: tuple[Writer, ...] = ()  # Under `run`, which keeps their log for them.
    recorded_logs: frozenset[str] = frozenset()  # The real paths of those.
    is_stepping: bool = False  # We see steps arrive, and later than any exit.
    place: Place | None = None
    is_other_rank: bool = False  # Its writers belong to the job of another run.


@dataclass(frozen=True)
class Exit:
    """What the kernel or the scheduler says about a job's end. Stored in the state file."""

    status: int | None = None  # Negative for a signal.
    cause: Cause | None = None  # If it was ended from outside, and this is known to be why.
    cancelled: bool = False
    requeued: bool = False
    peer_status: int | None = None  # Of a rank that died in its own way before others raised.


@dataclass(frozen=True)
class Job:
    # False only on positive evidence: every known anchor is gone from a namespace we can see.
    alive: bool | None = None
    anchors: tuple[ProcessId, ...] = ()  # The live processes whose death ends the job.
    pids: frozenset[int] = frozenset()  # The whole tree: launcher, ranks and workers.
    launcher: ProcessId | None = None  # Or the trainer that spawned the ranks.
    writers: frozenset[int] = frozenset()  # Of the run's files, without their workers.
    is_in_group: bool = False  # Those are the launcher's ranks, in a process group.
    has_only_launcher: bool = False  # Its ranks are elsewhere, as srun's are, or yet to start.
    is_presumed: bool = False  # Only its arguments or working folder tie it to the files.
    console_files: frozenset[str] = frozenset()  # Real paths that stdout and stderr end up in.
    started: float | None = None  # Of the eldest anchor.
    command: str = ""  # A digest of its arguments, which may hold secrets.
    task: str = ""  # The same without the options that say where to resume.
    has_framework: bool = False
    has_orphan: bool = False  # It has gone and left one fork, which may yet train on.
    awaits_cell: bool = False  # It is a notebook's kernel, and runs no cell.
    # Of the known anchors, once all have gone. If it is alive too, new ones have taken over.
    exit: Exit | None = None
    restarts: int = 0  # By its launcher's and its scheduler's count,
    requeues: int = 0  # and by the scheduler's alone.
    may_restart: bool = False  # Its launcher will start it again if it fails.
    user: str = ""
    job_id: str = ""
    resident_memory_bytes: int | None = None


class Author(NamedTuple):
    """One job, as the writer of a log. A launcher's next job may have the same name."""

    name: str
    since: float
    pid: int = 0  # Where the name may also be that of another job at the same time.


@dataclass(frozen=True)
class Authorship:
    """Who was last seen writing a log. Stored in the state file."""

    authors: frozenset[Author]  # Several, if they did so at once.
    until: float = field(compare=False)
    pid: int | None = None  # Of the process that keeps it as a log of its own.

    @property
    def is_console(self) -> bool:
        return self.pid is None

    @property
    def began(self) -> float:
        return min(author.since for author in self.authors)

    @property
    def since(self) -> float:
        """When the latest of them began."""
        return max(author.since for author in self.authors)

    @property
    def names(self) -> set[str]:
        return {author.name for author in self.authors}

    def shifted(self, seconds: float) -> "Authorship":
        authors = frozenset(one._replace(since=one.since + seconds) for one in self.authors)
        return replace(self, authors=authors, until=self.until + seconds)

    def is_apart_from(self, other: "Authorship") -> bool:
        return self.names.isdisjoint(other.names) or not self._overlaps(other)

    def is_beside(self, other: "Authorship") -> bool:
        return self.names.isdisjoint(other.names) and self._overlaps(other)

    def _overlaps(self, other: "Authorship") -> bool:
        return self.began < other.until and other.began < self.until


CardKey = tuple[str, str]  # Vendor and device.


@dataclass(frozen=True)
class CardUse:
    """Who holds which card. Holders are remembered for a while after their process has gone."""

    # By run key: its cards, each with the bytes it holds there now (None if unknown or gone).
    runs: Mapping[str, Mapping[CardKey, float | None]] = field(default_factory=dict)
    jobs: frozenset[tuple[CardKey, str]] = frozenset()  # With the scheduler's job id.
    models: Mapping[CardKey, str] = field(default_factory=dict)
