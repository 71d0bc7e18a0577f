"""A job's console output and the log that it keeps itself: one run, whatever they print."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from training_exporter.core.paths import is_within
from training_exporter.core.processes import Authorship
from training_exporter.runs.grouping.same_job import same_losses
from training_exporter.runs.run import Run


class Partners:
    def __init__(
        self,
        logs: Sequence[Run],
        authorships: Mapping[str, Authorship],
        job_starts: Mapping[str, float],
    ) -> None:
        def latest(path: str) -> Authorship:
            """A console's next job may have begun since we last saw who writes it."""
            seen, began = authorships[path], job_starts.get(path, 0)
            unknown = Authorship(frozenset([path]), True, began, began)
            return unknown if began >= seen.until else seen

        self._of = {
            log: latest(source.path)
            for log in logs
            for source in reversed(log.sources)
            if source.path in authorships
        }
        self._by_authors: dict[object, list[Run]] = defaultdict(list)
        for log, authorship in self._of.items():
            self._by_authors[authorship.authors].append(log)

    def of(self, log: Run) -> list[Run]:
        """Two logs of which neither is the console may be two trials."""
        if (own := self._of.get(log)) is None:
            return []
        others = (other for other in self._by_authors[own.authors] if other is not log)
        partners = (other for other in others if own.is_console or self._of[other].is_console)
        return sorted(partners, key=lambda other: -other.modified)

    def yields_its_name(self, log: Run) -> bool:
        """A log in a folder of its own names the run, as event files do. Else the console does."""
        if log not in self._of:
            return False
        if self._of[log].is_console:
            return any(not is_within(log.folder, one.folder) for one in self.of(log))
        return any(one.folder == log.folder and not same_losses(one, log) for one in self.of(log))

    def has_outlived(self, host: Run, guest: Run) -> bool:
        """Whether another launch has begun in the host's log since the guest was last written."""
        theirs, own = self._of.get(host), self._of.get(guest)
        if theirs and own and theirs.authors != own.authors and guest.modified < theirs.since:
            return True
        if own and own.is_console:  # It may yet get that launch's errors.
            return False
        was_overwritten = not host.has_steps
        return was_overwritten or guest.modified < (host.sources[0].launch_arrival or 0)
