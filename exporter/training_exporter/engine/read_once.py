"""One reading of some paths, for `inspect`, `doctor`, `backfill` and `report`.

It sees processes and the state file as `serve` does, and so gives the same verdicts.
"""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import nan

from training_exporter.config.model import Config
from training_exporter.core.errors import UserError
from training_exporter.core.incidents import Track
from training_exporter.core.observations import Launch, Observation, TensorStats
from training_exporter.core.paths import readable_name
from training_exporter.core.processes import Writer
from training_exporter.core.snapshot import Problem, RunSnapshot
from training_exporter.engine.pipeline import PassResult, Pipeline
from training_exporter.engine.process_link import Machine
from training_exporter.engine.state_file import recall_runs, state_folders
from training_exporter.files.roots import parse_roots
from training_exporter.formats.format import Parser
from training_exporter.machine.processes.table import ProcessTable
from training_exporter.runs.judging.merged_values import MergedValues
from training_exporter.sources.followed_file import FollowedFile
from training_exporter.sources.source import Source
from training_exporter.sources.state import SourceState

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_UPDATES = 0.25


class Reading:
    def __init__(self, pipeline: Pipeline, result: PassResult, config: Config) -> None:
        self._config = config
        self._pipeline = pipeline
        self.runs: Sequence[RunSnapshot] = sorted(result.runs, key=lambda run: run.run)
        self.problems: Sequence[Problem] = [one for root in result.roots for one in root.problems]

    def writers(self, run: RunSnapshot) -> tuple[Writer, ...]:
        sources = self._pipeline.registry.by_key[run.key].run.sources
        names = {name for source in sources for name in source.writers}
        return tuple(Writer(n.pid, n.host, n.created) for n in names if n.pid and n.created)

    def silent_candidates(self) -> list[str]:
        """The logs of live processes that have loaded a framework and shown no training."""
        entries = self._pipeline.registry.by_key.values()
        unshown = (one for one in entries if one.run.is_candidate and one.snapshot is None)
        return [one.run.sources[0].path for one in unshown if one.resources.job.alive]

    def unused_files(self) -> Iterator[str]:
        """Those whose names made us look at them, and in which nothing was understood."""
        scheduler, entries = self._pipeline.scheduler, self._pipeline.registry.by_key.values()
        used = {path for entry in entries for one in entry.run.sources for path in one.paths}
        used.update(one.path for one in scheduler.summaries.values() if one.loss.count)
        for place, folder in scheduler.discovery.folders.items():
            paths = (os.path.join(place, name) for name in folder.listing.files)
            yield from (path for path in paths if path not in used)

    def replay(self, run: RunSnapshot) -> Iterator[Track | TensorStats | Launch]:
        """Every point of every exported tag, read again from the files in bounded memory."""
        merged = MergedValues(self._pipeline.registry.by_key[run.key].run)
        for summary, tags in merged.exported_tags:
            if not summary.exists:
                continue
            source = self._pipeline.scheduler.sources.by_key[summary.key]
            is_main = summary is merged.sources[0]
            for item in _read_again(source, self._config) if tags or is_main else ():
                if not isinstance(item, Track):
                    if is_main:
                        yield item
                elif item.tag in tags:
                    is_owner = item.role is None or merged.owners.get(item.role) is summary
                    times = item.times + source.clock.offset
                    yield replace(item, role=item.role if is_owner else None, times=times)


def read_runs(
    paths: Sequence[str],
    config: Config,
    *,
    now: float | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Reading:
    """Each path is [NAME=]PATH. `on_progress` is given the bytes read and the bytes in all."""
    roots = parse_roots(paths, config)
    for root in roots:
        try:
            os.stat(root.path)
        except FileNotFoundError:
            raise UserError(f"{readable_name(root.given)} does not exist") from None
        except OSError as error:
            raise UserError(f"{readable_name(root.given)}: {error.strerror}") from None
    memories = recall_runs(state_folders(config))
    pipeline = Pipeline(roots, config, Machine(ProcessTable()), memories=memories, once=True)
    scheduler = pipeline.scheduler
    # One moment for the whole pass: files that are still growing are not waited for.
    now = time.time() if now is None else now
    passes_at_rest = 0
    while passes_at_rest < 2:  # Processes are looked at only then, and may bring more to read.
        result = pipeline.make_pass(now, (), _SECONDS_BETWEEN_UPDATES)
        if on_progress:
            done = sum(scheduler.bytes_read.values())
            on_progress(done, done + sum(source.backlog for source in scheduler.unread))
        passes_at_rest = 0 if scheduler.busy else passes_at_rest + 1
    pipeline.stop()
    return Reading(pipeline, result, config)


def _read_again(source: Source, config: Config) -> Iterator[Track | TensorStats | Launch]:
    """Each point comes under its final name and role. The source itself is not changed."""
    collected: list[Track | TensorStats | Launch] = []
    measured = source.state.measurements
    state = SourceState(source.settings, config.limits, measured.table)
    state.measurements.listener = collected.append
    state.measurements.declared_framework = measured.declared_framework
    for number, file in enumerate(source.files):
        parser, writer = file.fresh_reader(number, config.reading)
        for observations in _observations(parser, file):
            state.apply(writer, observations, nan, lambda _skipped: None)
            yield from collected
            collected.clear()


def _observations(parser: Parser, file: FollowedFile) -> Iterator[list[Observation]]:
    try:
        yield from map(parser.feed, () if file.broken else file.read_again())
    except OSError as error:
        _log.warning("%s cannot be read again: %s", file.found.path, error.strerror)
    yield parser.settle()
