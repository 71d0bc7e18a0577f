"""Keeps track of which job writes each log, also after that job has gone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf

from training_exporter.core.processes import Author, Authorship
from training_exporter.core.vocabulary import State
from training_exporter.machine.processes.printers import Printer
from training_exporter.machine.ranks.members import Roll
from training_exporter.runs.judging.memory import RunMemory
from training_exporter.sources.summary import Milestone, SourceSummary

_SOME_RANK = "rank"  # Only its arguments show that it has peers, and not which those are.


class Authorships:
    def __init__(self, memories: Mapping[str, RunMemory]) -> None:
        stored = (pair for memory in memories.values() for pair in memory.authorships.items())
        self._remembered = dict(sorted(stored, key=lambda pair: pair[1].until))
        self._old_moments = {digest for memory in memories.values() for digest in memory.dates}
        self._seen: dict[str, Authorship] = {}  # Whose processes last held each log.
        self._starts: dict[tuple[int, int], float] = {}  # By pid and the kernel's start time.
        self._noticed: dict[frozenset[Author], float] = {}
        self._noted_at = -inf
        self.by_log: dict[str, Authorship] = {}  # Whose training each log shows.
        self.awaited: set[str] = set()  # The logs of jobs that have yet to show any.

    def note(
        self, printers: Sequence[Printer], roll: Roll, logs: Mapping[str, str], now: float
    ) -> None:
        """`logs` has the watched path of each log by its real one."""
        writers: dict[str, list[tuple[Author, Printer]]] = defaultdict(list)
        for author, printer in _with_authors(_without_helpers(self._dated(printers, now)), roll):
            for file in logs.keys() & {*printer.consoles, *printer.files}:
                writers[file].append((author, printer))
        for file, found in writers.items():
            log, authors = logs[file], _eldest_of_each_name(author for author, _ in found)
            is_console = any(file in printer.consoles for _, printer in found)
            is_sure = any(printer.has_framework for _, printer in found)
            if is_sure or len(authors) == 1:
                pid = None if is_console else min(printer.files[file] for _, printer in found)
                latest = Authorship(authors, now, pid)
                known = self._seen.get(log) or self._remembered.get(log)
                self._seen[log] = _following(known, latest, is_sure)

    def settle(self, sources: Iterable[SourceSummary]) -> dict[str, float]:
        """Returns the logs that have changed hands, with their times.

        The next job may be only an evaluation, so it takes a log over once it trains or fails.
        """
        logs = {one.path: one for one in sources if one.traits.shared}
        self._seen = seen = {log: one for log, one in self._seen.items() if log in logs}
        self._noticed = {
            one.authors: self._noticed.get(one.authors, one.until) for one in seen.values()
        }
        before, known = self.by_log, self._remembered | self.by_log
        proven = set[Author]().union(
            *(one.authors for log, one in seen.items() if self._has_news(logs[log], known.get(log)))
        )
        waiting = {log: _newcomers(known.get(log), one) - proven for log, one in seen.items()}
        awaited = set[Author]().union(*waiting.values())
        self.awaited = {log for log, one in seen.items() if one.authors & awaited}
        self.by_log = {log: one for log, one in known.items() if log in logs}
        self.by_log.update((log, one) for log, one in seen.items() if not waiting[log])
        return {log: logs[log].modified for log, _ in self.by_log.items() - before.items()}

    def shift_clock(self, seconds: float) -> None:
        for known in (self._remembered, self._seen, self.by_log):
            known.update({log: one.shifted(seconds) for log, one in known.items()})
        self._starts = {key: time + seconds for key, time in self._starts.items()}
        self._noticed, self._noted_at = {}, self._noted_at + seconds

    def _has_news(self, log: SourceSummary, last: Authorship | None) -> bool:
        """Of its latest job. What we read as we noticed that may still be the last one's."""
        latest = self._seen[log.path]
        if last and last != latest and (log.launch_arrival or -inf) >= last.until:
            return True
        if len(latest.authors) > 1:  # A step may be anybody's.
            return False
        has_failed = log.ending is not None and log.ending.state is State.CRASHED
        signs = [Milestone.STEP, Milestone.ENDING] if has_failed else [Milestone.STEP]
        moments, noticed = filter(None, map(log.moments.get, signs)), self._noticed[latest.authors]
        new = (one for one in moments if one.live or one.digest not in self._old_moments)
        return any(one.time > (noticed if one.live else latest.since) for one in new)

    def _dated(self, printers: Sequence[Printer], now: float) -> list[Printer]:
        """A new one began after our last look, whatever the kernel's date, and keeps its date."""
        known, self._starts = self._starts, {}
        for one in printers:
            key = one.pid, one.stat.started
            self._starts[key] = known.get(key, max(one.started, self._noted_at))
        self._noted_at = now
        return [one._replace(started=self._starts[one.pid, one.stat.started]) for one in printers]


def _eldest_of_each_name(authors: Iterable[Author]) -> frozenset[Author]:
    """Ranks that were started by hand are one job where they write one file."""
    return frozenset({one.name: one for one in sorted(authors, reverse=True)}.values())


def _newcomers(known: Authorship | None, latest: Authorship) -> frozenset[Author]:
    """Those that came to another job's log. A trainer that replaces its helper is none."""
    if known is None or (latest.began < known.until and known.authors.isdisjoint(latest.authors)):
        return frozenset()
    return latest.authors - known.authors


def _following(known: Authorship | None, latest: Authorship, is_sure: bool) -> Authorship:
    """A log does not become another's just because a job that wrote it at the time has gone."""
    if known is None or latest.began >= known.until:
        return latest
    if latest.names <= known.names:
        return replace(latest, authors=known.authors)
    return latest if is_sure else known


def _without_helpers(printers: Sequence[Printer]) -> list[Printer]:
    """A sweep's driver or a monitor prints to the trainer's console, and loads no framework."""
    trainers = {file for one in printers if one.has_framework for file in one.consoles}
    return [one for one in printers if one.has_framework or trainers.isdisjoint(one.consoles)]


def _with_authors(printers: Sequence[Printer], roll: Roll) -> Iterator[tuple[Author, Printer]]:
    by_pid = {one.pid: one for one in printers}
    for job in roll.jobs_among({one.pid: one.stat for one in printers}):
        members = [by_pid[pid] for pid in job.tree]
        eldest = min(members, key=lambda one: (one.started, one.pid))
        if eldest.names_a_rank and not job.key:
            author = Author(_SOME_RANK, eldest.started, eldest.pid)
        else:
            author = Author(job.key or str(eldest.pid), eldest.started)
        yield from ((author, member) for member in members)
