"""Channels to runs: one job is one run, however many folders, ranks and formats it writes."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise

from training_exporter.config.model import Config
from training_exporter.config.runs import matches_any, settings_for
from training_exporter.runs.grouping.attachment import Attachment
from training_exporter.runs.grouping.likeness import same_losses
from training_exporter.runs.grouping.naming import name_runs
from training_exporter.runs.recording.channel import Channel
from training_exporter.runs.recording.layout import is_rank_folder, is_version_folder
from training_exporter.runs.run import Run
from training_exporter.sources.formats import CONSOLE, EVENT_FORMATS, FORMATS, MARK, TRAINER_LOG
from training_exporter.sources.paths import is_within, lineage

_is_one_of_a_set = re.compile(
    r"(?:worker|rank|node|workerlog)[-_.]?\d+(?:\.\w+)?|(?:info|error|scheduler|stdout|stderr)(?:\.\w+)?",
    re.IGNORECASE,
).fullmatch
_is_the_folders_log = re.compile(
    r"(?:nohup|train|training|output|log|run)\.\w+", re.IGNORECASE
).fullmatch
_TRUST = {format_.name: place for place, format_ in enumerate(FORMATS)}
_NEXT_IN_PROCESS_SECONDS = 600.0


def grouping_facts(channel: Channel) -> object:
    """Changes whenever the channel has said something that may put it in another run."""
    ledger = channel.ledger
    return (
        channel.was_caught_up,
        channel.is_unreadable,
        ledger.is_training,
        ledger.step is None,
        ledger.ending is None,
        ledger.launches,
        ledger.measurements.loss.count.bit_length(),
        frozenset(os.path.dirname(path) for path in ledger.output_folders),
        ledger.mark,
    )


class Grouping:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._attached_to: dict[tuple[str, int, bool], str] = {}
        self.excluded: set[Channel] = set()

    def group(self, channels: Iterable[Channel], by_process: Mapping[str, str]) -> list[Run]:
        """`by_process` gives the run key of each log that a run's process was seen writing."""
        folders, logs, marks = _gather(channels)
        runs = _merge_formats(folders)
        attachment = Attachment(runs, by_process)
        runs += self._place_logs(logs, attachment)
        runs += _apply_marks(runs, marks, attachment)
        for run in runs:
            run.channels.sort(key=_trust)
        _link_successors(runs)
        name_runs(runs)
        wanted = [run for run in runs if self._is_wanted(run.name)]
        self.excluded = {
            channel
            for run in set(runs).difference(wanted)
            for channel in run.channels
            if channel.format in EVENT_FORMATS
        }
        for run in wanted:
            run.settings = settings_for(run.name, self._config, self._config.runs)
        return wanted

    def _is_wanted(self, name: str) -> bool:
        names = [name, *(name[: slash.start()] for slash in re.finditer("/", name))]
        included, excluded = self._config.include_runs, self._config.exclude_runs
        is_included = not included or any(matches_any(included, one) for one in names)
        return is_included and not (excluded and any(matches_any(excluded, one) for one in names))

    def _place_logs(self, logs: list[Run], attachment: Attachment) -> list[Run]:
        """Attaches what can be attached. Of the rest, those about training are runs themselves."""
        attached = {log: run for log in logs if (run := attachment.by_evidence(log))}
        attached |= attachment.by_place([log for log in logs if log not in attached], self._before)
        rest = sorted((log for log in logs if log not in attached), key=_seniority)
        alone = []
        for log in (log for log in rest if log.has_steps and _is_about_training(log)):
            if twin := attachment.by_evidence(log):
                attached[log] = twin
            else:
                alone.append(_standing_alone(log, attachment))
        without_steps = [log for log in rest if log not in attached and log not in alone]
        attached |= {log: run for log in without_steps if (run := attachment.by_evidence(log))}
        attached |= attachment.by_place(
            [g for g in without_steps if g not in attached], self._before
        )
        for log in without_steps:
            if log not in attached and _is_about_training(log):
                alone.append(_standing_alone(log, attachment))
        # What was decided before every log had been read is not worth keeping.
        if all(channel.was_caught_up for log in logs for channel in log.channels):
            self._attached_to = {_launch_of(log): run.key for log, run in attached.items()}
        for log, run in attached.items():
            run.channels += log.channels
        return alone

    def _before(self, log: Run) -> str | None:
        return self._attached_to.get(_launch_of(log))


def _launch_of(log: Run) -> tuple[str, int, bool]:
    return log.channels[0].found.path, len(log.channels[0].ledger.earlier_endings), log.has_loss


def _trust(channel: Channel) -> tuple[int, int, str]:
    return _TRUST[channel.format.name], len(channel.found.path), channel.found.path


def _seniority(log: Run) -> tuple[bool, bool, str]:
    return not log.channels[0].found.named, not _speaks_for_folder(log), log.key


def _gather(channels: Iterable[Channel]) -> tuple[list[Run], list[Run], dict[str, Channel]]:
    """Files that belong to their folder, logs that could be anybody's, and marks."""
    folders: dict[str, list[Channel]] = defaultdict(list)
    logs: dict[tuple[str, str], list[Channel]] = defaultdict(list)
    marks = {}
    for channel in sorted(channels, key=_trust):
        name = os.path.basename(channel.found.path)
        if channel.is_unreadable:
            continue
        if channel.format is MARK:
            marks[channel.folder] = channel
        elif channel.format is CONSOLE:
            logs[_log_set(channel)].append(channel)
        elif channel.format is TRAINER_LOG and name != "trainer_log.jsonl":
            logs[channel.folder, name].append(channel)
        else:
            folders[channel.folder].append(channel)
    jobs = [Run(folder, folder, members) for folder, members in folders.items()]
    return (
        [job for job in jobs if job.has_events or job.has_steps or _is_named(job)],
        [Run(members[0].found.path, folder, members) for (folder, _), members in logs.items()],
        marks,
    )


def _log_set(channel: Channel) -> tuple[str, str]:
    """The logs of a job's ranks, or its stdout and stderr, go together."""
    folder, name = os.path.split(channel.found.path)
    if is_rank_folder(os.path.basename(folder)) and folder != channel.found.root.path:
        return os.path.dirname(folder), ""
    if _is_one_of_a_set(name):
        return folder, ""
    return folder, re.sub(r"(?i)[-_.]?rank[-_]?\d+|\.(?:std)?(?:out|err)$", "", name)


def _is_named(run: Run) -> bool:
    return any(channel.found.named for channel in run.channels)


def _is_about_training(log: Run) -> bool:
    return _is_named(log) or log.has_loss or any(c.ledger.is_training for c in log.channels)


def _speaks_for_folder(log: Run) -> bool:
    first = log.channels[0]
    return not _log_set(first)[1] or bool(_is_the_folders_log(os.path.basename(first.found.path)))


def _standing_alone(log: Run, attachment: Attachment) -> Run:
    is_taken = any(run.key == log.folder for run in attachment.runs_below(log.folder))
    if _speaks_for_folder(log) and not is_taken:
        log.key = log.folder
    attachment.offer(log)
    return log


def _merge_formats(jobs: list[Run]) -> list[Run]:
    """Lightning's loggers and Hugging Face's logging_dir put one job's formats in two folders."""
    with_events = [job for job in jobs if job.has_events]
    near = Attachment(with_events, {})
    runs = list(with_events)
    for job in (job for job in jobs if not job.has_events):
        parent, name = os.path.split(job.folder)
        if is_version_folder(name):
            cousins = near.runs_below(os.path.dirname(parent))
            candidates = [run for run in cousins if os.path.basename(run.folder) == name]
        else:
            candidates = near.runs_below(job.folder) or [
                run
                for run in near.runs_below(parent)
                if re.search("log|tensorboard|tb", os.path.basename(run.folder))
            ]
        twins = [run for run in candidates if same_losses(job, run)]
        if len(twins) == 1:
            twins[0].channels += job.channels
        else:
            runs.append(job)
    return runs


def _apply_marks(runs: list[Run], marks: Mapping[str, Channel], index: Attachment) -> list[Run]:
    """Labels and mutes reach every run below. An exit code is about one job, perhaps a new one."""
    unclaimed = []
    for folder, channel in marks.items():
        mark = channel.ledger.mark
        if mark is None or mark.exit_code is None:
            continue
        above = (
            run for place in lineage(folder) for run in index.runs_below(place) if run.key == place
        )
        candidates = index.runs_below(folder) or [
            run for run in [next(above, None)] if run and _reaches_into(run, folder)
        ]
        started = [run for run in candidates if (run.started or 0) <= channel.modified + 60]
        if candidates:
            max(started or candidates, key=lambda run: run.modified).exit_mark = channel
        elif is_within(folder, channel.found.root.path):
            unclaimed.append(Run(folder, folder, [channel], exit_mark=channel))
    if marks:
        for run in (*runs, *unclaimed):
            run.marks = [marks[place] for place in lineage(run.folder) if place in marks][::-1]
            run.marks += [
                m
                for place, m in marks.items()
                if place != run.folder
                and is_within(place, run.folder)
                and _reaches_into(run, place)
            ]
    return unclaimed


def _reaches_into(run: Run, folder: str) -> bool:
    return any(is_within(m.found.path, folder) for c in run.channels for m in c.members)


def _link_successors(runs: list[Run]) -> None:
    lines: dict[object, list[Run]] = defaultdict(list)
    for run in runs:
        parent, name = os.path.split(run.key)
        writer = run.channels[0].members[-1].name
        if is_version_folder(name):
            lines[parent].append(run)
        elif writer.pid is not None:
            lines[parent, writer.host, writer.pid].append(run)
    for key, line in lines.items():
        line.sort(key=lambda run: (run.started or run.modified, len(run.key), run.key))
        for earlier, later in pairwise(line):
            pause = (later.started or 0) - (earlier.last_progress or 0)
            if isinstance(key, str) or 0 <= pause < _NEXT_IN_PROCESS_SECONDS:
                earlier.successor = later
        for log in (channel for channel in line[-1].channels if channel.format is CONSOLE):
            endings = log.ledger.earlier_endings
            if len(endings) == len(line) - 1:
                for run, ending in zip(line, endings, strict=False):
                    run.inherited_ending = ending
