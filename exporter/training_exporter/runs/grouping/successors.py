"""Links each run to the next: Lightning's next version, or the next that its process opens."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from training_exporter.core.processes import Authorship
from training_exporter.formats.naming import is_version_folder
from training_exporter.runs.run import Run
from training_exporter.sources.summary import SourceSummary

_NEXT_IN_PROCESS_SECONDS = 600.0


def link_successors(runs: Sequence[Run], authorships: Mapping[str, Authorship]) -> None:
    kept = {run: _own_logs_authorship(run, authorships) for run in runs}
    processes = {run: _process_of(run, kept[run]) for run in runs}
    lines: dict[object, list[Run]] = defaultdict(list)
    for run, process in processes.items():
        parent, name = os.path.split(run.key)
        if is_version_folder(name):
            lines[parent].append(run)
        elif process:
            lines[run.root, process].append(run)
    for key, line in lines.items():
        line.sort(key=lambda run: (run.began or run.modified, len(run.key), run.key))
        for earlier, later in pairwise(line) if isinstance(key, str) else _in_turn(line):
            began, before, after = later.began, kept[earlier], kept[later]
            if before and after and before.until < after.until:  # A log may not say when it began.
                began = max(earlier.modified, earlier.last_progress or 0)
            pause = began - (earlier.last_progress or 0)
            is_same = processes[earlier] is not None and processes[earlier] == processes[later]
            earlier.shares_process = is_same and 0 <= pause < _NEXT_IN_PROCESS_SECONDS
            if isinstance(key, str) or earlier.shares_process:
                earlier.successor_started = began
                earlier.is_resumed = _goes_on_from(earlier.sources[0], later.sources[0])
        for log in (source for source in line[-1].sources if source.traits.shared):
            endings = log.earlier_endings
            if len(endings) == len(line) - 1:
                for run, ending in zip(line, endings, strict=False):
                    run.inherited_ending = ending


def _in_turn(line: Sequence[Run]) -> Iterator[tuple[Run, Run]]:
    """Each with the next that began after it. A fold may write two runs at once."""
    for place, earlier in enumerate(line[:-1], 1):
        after = (run for run in line[place:] if run.began >= (earlier.last_progress or 0))
        yield earlier, next(after, line[place])


def _own_logs_authorship(run: Run, authorships: Mapping[str, Authorship]) -> Authorship | None:
    known = filter(None, (authorships.get(one.path) for one in run.kept_sources))
    return next((one for one in known if not one.is_console), None)


def _process_of(run: Run, own_log: Authorship | None) -> object:
    if (writer := run.sources[0].writers[-1]).pid is not None:
        return writer.host, writer.pid
    return own_log and (own_log.authors, own_log.pid)


def _goes_on_from(earlier: SourceSummary, later: SourceSummary) -> bool:
    """The next trial of a sweep counts its steps from the start."""
    if earlier.first_step is None or later.first_step is None:
        return False
    start = max(earlier.first_step, later.pace.stride)
    return start < later.first_step <= (earlier.step or 0) + 2 * earlier.pace.stride
