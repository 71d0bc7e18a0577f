"""Decides which logs join a run, and which are runs themselves."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from training_exporter.formats.layout import SourceKey
from training_exporter.formats.naming import is_the_folders_log
from training_exporter.runs.grouping.log_matching import LogMatcher
from training_exporter.runs.grouping.partners import Partners
from training_exporter.runs.grouping.twins import Host, TwinPlacement
from training_exporter.runs.run import Run
from training_exporter.sources.summary import SourceSummary

_Launch = tuple[str, float | None, bool]


@dataclass(frozen=True)
class LogHistory:
    """What earlier groupings decided, as keys of runs. A log's content no longer shows it."""

    attached_to: Mapping[_Launch, str] = field(default_factory=dict)
    ever_of: Mapping[SourceKey, frozenset[str]] = field(default_factory=dict)
    guests: Mapping[str, str] = field(default_factory=dict)  # By path, to the log that each joined.
    twins: Mapping[SourceKey, Host] = field(default_factory=dict)


class LogPlacement:
    def __init__(
        self,
        logs: list[Run],
        matcher: LogMatcher,
        partners: Partners,
        by_process: Mapping[str, Sequence[str]],
        history: LogHistory,
    ) -> None:
        self._logs, self._matcher, self._partners = logs, matcher, partners
        self._by_process = by_process
        self._attached: dict[Run, Run] = {}
        self._twin_hosts: Mapping[SourceKey, Host] = {}
        self.history = history
        self.runs: list[Run] = []  # The logs, tables and trackers that are runs themselves.

    def place(self, twins: Sequence[SourceSummary]) -> list[Run]:
        """Attaches what can be. Returns the logs that joined no run and have no step."""
        hosts = self._mark_left_overs()
        past = [log for log in self._logs if log.is_copy or log.is_left_over]
        own = [log for log in self._logs if not (log.is_copy or log.is_left_over)]
        rest = self._attach([log for log in own if not self._is_shared(log)])
        with_steps = {log: None for log in rest if log.has_steps and _is_about_training(log)}
        for log in sorted(with_steps, key=self._partners.yields_its_name):
            self._join_or_stand(log, self._matcher.by_evidence(log) or self._partners_run(log))
        rest = self._attach([log for log in rest if log not in with_steps])
        for log in filter(_is_about_training, rest):
            self._join_or_stand(log, self._partners_run(log))
        spare = [log for log in rest if not _is_about_training(log)]
        spare = self._place_twins(twins, spare)
        for log in (log for log in spare if self._matcher.is_a_jobs(log) or log in hosts):
            self._join_or_stand(log, self._partners_run(log))
            log.is_candidate = log not in self._attached
        for log in past:
            self._join_or_stand(log, None)
        self._hand_over()
        return [log for log in rest if not log.has_steps]

    def _place_twins(self, twins: Sequence[SourceSummary], spare: list[Run]) -> list[Run]:
        """Tables and trackers come last, to rename no job. Returns the logs still spare."""
        paths = {host.path for host in self.history.twins.values()}
        overwritten = [log for log in spare if log.sources[0].path in paths]
        for log in overwritten:
            self._join_or_stand(log, None)
        placement = TwinPlacement(self._matcher, self._attached, self.history.twins)
        own_runs = placement.place(twins)
        self.runs += own_runs
        self._twin_hosts = placement.hosts
        for log in overwritten:
            log.is_candidate = not log.has_steps
        spare = [log for log in spare if log not in overwritten]
        return self._attach(spare) if own_runs else spare  # Their errors may be in any log.

    def _is_shared(self, log: Run) -> bool:
        """Where two jobs write at once, no line can be given to either."""
        return len(self._partners.sharers(log) or self._by_process.get(log.key, ())) > 1

    def _partners_run(self, log: Run) -> Run | None:
        runs = (self._attached.get(one, one) for one in self._partners.of(log))
        return next((run for run in runs if self._matcher.run_at(run.key) is run), None)

    def _join_or_stand(self, log: Run, run: Run | None) -> None:
        if run:
            self._attached[log] = run
            return
        if _speaks_for_folder(log) and self._matcher.run_at(log.folder) is None:
            log.key = log.folder
        self._matcher.offer(log)
        self.runs.append(log)

    def _attach(self, logs: list[Run]) -> list[Run]:
        """Returns the others."""
        attached, before = self._attached, self.history.attached_to
        for log in logs:
            # A job's errors may go to a file whose name is nothing like that of its steps.
            has_only_errors = self._partners.is_console(log) and not log.has_steps
            run = self._partners_run(log) if has_only_errors else None
            if run := run or self._matcher.by_evidence(log):
                attached[log] = run
        rest = [log for log in logs if log not in attached]
        attached |= self._matcher.by_place(rest, attached, lambda log: before.get(_launch_of(log)))
        return sorted((log for log in rest if log not in attached), key=_seniority)

    def _mark_left_overs(self) -> set[Run]:
        """Marks the logs that were part of another's run until that moved on, and returns those."""
        by_path = {log.sources[0].path: log for log in self._logs}
        hosts = set()
        for paths in self.history.guests.items():
            guest, host = map(by_path.get, paths)
            if guest and host and self._partners.has_outlived(host, guest):
                guest.is_left_over = True
                hosts.add(host)
        return hosts

    def _hand_over(self) -> None:
        sources = [source for log in self._logs for source in log.sources]
        # What was decided before every log had been read is not worth keeping.
        if all(source.was_read for source in sources):
            self.history = self._extended_history()
        for log, run in self._attached.items():
            run.sources += log.sources
            if (since := self._partners.lent_since(log, run)) is not None:
                run.consoles.update((source.path, since) for source in log.sources)
        for source in sources:
            formers = map(self._matcher.run_at, self.history.ever_of.get(source.key, ()))
            for former in filter(None, formers):
                if source not in former.sources:
                    former.former_logs.append(source)

    def _extended_history(self) -> LogHistory:
        history, attached, logs = self.history, self._attached, self._logs
        ever_of = {
            source.key: history.ever_of.get(source.key, frozenset()).union(
                self._by_process.get(source.path, ()),
                [one.key for one in self._partners.sharers(log)],
                [attached[log].key] if log in attached else (),
            )
            for log in logs
            for source in log.sources
        }
        hosts = {log: history.guests.get(log.sources[0].path) for log in logs if log.is_left_over}
        hosts |= {log: run.sources[0].path for log, run in attached.items() if log.has_steps}
        guests = {log.sources[0].path: host for log, host in hosts.items() if host}
        attached_to = {_launch_of(log): run.key for log, run in attached.items()}
        return LogHistory(attached_to, ever_of, guests, self._twin_hosts)


def _launch_of(log: Run) -> _Launch:
    first = log.sources[0]
    return first.path, first.launch_arrival, log.has_loss


def _seniority(log: Run) -> tuple[bool, bool, str]:
    return not log.is_named, not _speaks_for_folder(log), log.key


def _is_about_training(log: Run) -> bool:
    return log.is_named or log.has_loss or any(one.is_training for one in log.sources)


def _speaks_for_folder(log: Run) -> bool:
    first = log.sources[0]
    return bool(
        first.log_set == (log.folder, "") or is_the_folders_log(os.path.basename(first.path))
    )
