"""Decides which logs join a run, and which are runs themselves."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from training_exporter.formats.layout import SourceKey
from training_exporter.formats.naming import is_the_folders_log
from training_exporter.runs.grouping.log_matching import LogMatcher
from training_exporter.runs.grouping.partners import Partners
from training_exporter.runs.grouping.twins import place_twins
from training_exporter.runs.run import Run
from training_exporter.sources.summary import SourceSummary

_Launch = tuple[str, float | None, bool]


@dataclass(frozen=True)
class LogHistory:
    """What earlier groupings decided, as keys of runs. A log's content no longer shows it."""

    attached_to: Mapping[_Launch, str] = field(default_factory=dict)
    ever_of: Mapping[SourceKey, frozenset[str]] = field(default_factory=dict)
    guests: Mapping[str, str] = field(default_factory=dict)  # By path, to the log that each joined.


def place_logs(
    logs: list[Run],
    twins: Sequence[SourceSummary],
    matcher: LogMatcher,
    partners: Partners,
    by_process: Mapping[str, Sequence[str]],
    history: LogHistory,
) -> tuple[list[Run], list[Run], LogHistory]:
    """Attaches what can be. Returns those that are runs, and those without a step."""
    hosts = _mark_left_overs(logs, partners, history)
    past = [log for log in logs if log.is_copy or log.is_left_over]
    own = [log for log in logs if not (log.is_copy or log.is_left_over)]
    # Where two jobs write at once, no line can be given to either.
    own = [log for log in own if len(by_process.get(log.key, ())) < 2]
    attached: dict[Run, Run] = {}
    rest = _attach(own, matcher, attached, history)
    alone = []

    def partners_run(log: Run) -> Run | None:
        runs = (attached.get(one, one) for one in partners.of(log))
        return next((run for run in runs if matcher.run_at(run.key) is run), None)

    with_steps = (log for log in rest if log.has_steps and _is_about_training(log))
    for log in sorted(with_steps, key=partners.yields_its_name):
        if twin := matcher.by_evidence(log) or partners_run(log):
            attached[log] = twin
        else:
            alone.append(_standing_alone(log, matcher))
    placed = {*attached, *alone}
    rest = _attach([log for log in rest if log not in placed], matcher, attached, history)
    alone += [_standing_alone(log, matcher) for log in rest if _is_about_training(log)]
    spare = [log for log in rest if not _is_about_training(log)]
    # Tables and trackers come only now, so that they rename no job. Their errors are in any log.
    if own_runs := place_twins(twins, matcher):
        alone += own_runs
        spare = _attach(spare, matcher, attached, history)
    for log in (log for log in spare if matcher.is_a_jobs(log) or log in hosts):
        if run := partners_run(log):
            attached[log] = run
        else:
            log.is_candidate = True
            alone.append(_standing_alone(log, matcher))
    alone += [_standing_alone(log, matcher) for log in past]
    sources = [source for log in logs for source in log.sources]
    # What was decided before every log had been read is not worth keeping.
    if all(source.was_read for source in sources):
        history = _extended(history, logs, attached, by_process)
    for log, run in attached.items():
        run.sources += log.sources
    for source in sources:
        for former in filter(None, map(matcher.run_at, history.ever_of.get(source.key, ()))):
            if source not in former.sources:
                former.former_logs.append(source)
    return alone, [log for log in rest if not log.has_steps], history


def _mark_left_overs(logs: list[Run], partners: Partners, history: LogHistory) -> set[Run]:
    """Marks the logs that were part of another log's run until that moved on, and returns those."""
    by_path = {log.sources[0].path: log for log in logs}
    hosts = set()
    for paths in history.guests.items():
        guest, host = map(by_path.get, paths)
        if guest and host and partners.has_outlived(host, guest):
            guest.is_left_over = True
            hosts.add(host)
    return hosts


def _attach(
    logs: list[Run], matcher: LogMatcher, into: dict[Run, Run], history: LogHistory
) -> list[Run]:
    into.update((log, run) for log in logs if (run := matcher.by_evidence(log)))
    rest = [log for log in logs if log not in into]
    into |= matcher.by_place(rest, into, lambda log: history.attached_to.get(_launch_of(log)))
    return sorted((log for log in rest if log not in into), key=_seniority)


def _extended(
    history: LogHistory,
    logs: list[Run],
    attached: Mapping[Run, Run],
    by_process: Mapping[str, Sequence[str]],
) -> LogHistory:
    ever_of = {
        source.key: history.ever_of.get(source.key, frozenset()).union(
            by_process.get(source.path, ()), [attached[log].key] if log in attached else ()
        )
        for log in logs
        for source in log.sources
    }
    hosts = {log: history.guests.get(log.sources[0].path) for log in logs if log.is_left_over}
    hosts |= {log: run.sources[0].path for log, run in attached.items() if log.has_loss}
    guests = {log.sources[0].path: host for log, host in hosts.items() if host}
    return LogHistory({_launch_of(log): run.key for log, run in attached.items()}, ever_of, guests)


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


def _standing_alone(log: Run, matcher: LogMatcher) -> Run:
    if _speaks_for_folder(log) and matcher.run_at(log.folder) is None:
        log.key = log.folder
    matcher.offer(log)
    return log
