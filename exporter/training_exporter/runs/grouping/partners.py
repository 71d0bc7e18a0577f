"""A job's console output and the log that it keeps itself: one run, whatever they print."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from training_exporter.core.paths import is_within
from training_exporter.core.processes import Author, Authorship
from training_exporter.runs.grouping.same_job import same_losses
from training_exporter.runs.run import Run


class Partners:
    def __init__(self, logs: Sequence[Run], authorships: Mapping[str, Authorship]) -> None:
        self._of = {
            log: max(known, key=lambda one: one.until)  # Each attempt adds files to a rank's log.
            for log in logs
            if (known := [authorships[one.path] for one in log.sources if one.path in authorships])
        }
        self._by_authors: dict[frozenset[Author], list[Run]] = defaultdict(list)
        for log in sorted(self._of, key=lambda log: -log.modified):
            self._by_authors[self._of[log].authors].append(log)

    def is_console(self, log: Run) -> bool:
        return log in self._of and self._of[log].is_console

    def lent_since(self, console: Run, host: Run) -> float | None:
        """When the job began that prints to the one and keeps the other as its own log."""
        is_own_log = host in self._of and not self.is_console(host)
        return self._of[console].began if is_own_log and self.is_console(console) else None

    def of(self, log: Run) -> list[Run]:
        """The latest first. Two logs of which neither is the console may be two trials."""
        others = self._by_authors[self._of[log].authors] if log in self._of else ()
        return [
            other
            for other in others
            if other is not log and (self.is_console(log) or self.is_console(other))
        ]

    def sharers(self, console: Run) -> list[Run]:
        """If several jobs print to it at once and each logs its steps elsewhere, those logs."""
        authors = self._of[console].authors if self.is_console(console) else ()
        logs = (self._by_authors[frozenset([author])] for author in authors)
        found = [next((log for log in some if log.has_steps), None) for some in logs]
        return list(filter(None, found)) if len(found) > 1 and all(found) else []

    def yields_its_name(self, log: Run) -> bool:
        """A log in a folder of its own names the run, as event files do. Else the console does."""
        if self.is_console(log):
            return any(not is_within(log.folder, one.folder) for one in self.of(log))
        return any(one.folder == log.folder and not same_losses(one, log) for one in self.of(log))

    def has_outlived(self, host: Run, guest: Run) -> bool:
        """Whether another launch has begun in the host's log since the guest was last written."""
        theirs, own = self._of.get(host), self._of.get(guest)
        if theirs and own and own.authors < theirs.authors:  # That launch is a neighbour's.
            return False
        is_anothers = theirs and own and theirs.authors.isdisjoint(own.authors)
        if theirs and is_anothers and guest.modified <= theirs.since:
            return True
        if self.is_console(guest):  # It may yet get that launch's errors.
            return False
        log = host.sources[0]
        launched = log.launch_arrival or 0
        # An overwritten log has no steps that the guest's could be part of.
        last_sign = guest.modified if host.has_steps else guest.last_progress or 0
        return last_sign < launched if log.last_bytes else last_sign <= log.modified
