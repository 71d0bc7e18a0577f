"""Makes one run speak for a job whose ranks, or whose attempts, each write files of their own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from training_exporter.core.paths import readable_name
from training_exporter.core.processes import ProcessId
from training_exporter.core.vocabulary import State
from training_exporter.engine.registry import Entry
from training_exporter.runs.judging.memory import OtherRank

_SAME_START = 60.0


def set_other_ranks_aside(entries: Iterable[Entry]) -> list[Entry]:
    """Returns those whose part has changed. It stands when their processes have gone."""
    jobs: dict[ProcessId, list[Entry]] = defaultdict(list)
    parts: dict[Entry, OtherRank | None] = {}
    for entry in entries:
        job, known = entry.resources.job, entry.memory.other_rank
        if job.launcher and job.ranks:
            jobs[job.launcher].append(entry)
        elif known and job.started and known.launcher not in (job.launcher, *job.anchors):
            parts[entry] = None  # Another job writes these files now.
    for launcher, runs in jobs.items():
        parts.update(_parts_in_job(launcher, runs))
    changed = [entry for entry, part in parts.items() if part != entry.memory.other_rank]
    for entry in changed:
        entry.memory = replace(entry.memory, other_rank=parts[entry])
    return changed


def _parts_in_job(
    launcher: ProcessId, entries: Iterable[Entry]
) -> Iterator[tuple[Entry, OtherRank | None]]:
    """One rank may write several runs, such as one for each fold."""
    shown: list[Entry] = []
    for entry in sorted(entries, key=lambda one: (not one.run.has_loss, one.run.key)):
        if first := next((one for one in reversed(shown) if _repeats(entry, one)), None):
            yield entry, OtherRank(launcher, readable_name(first.run.key))
        else:
            shown.append(entry)
            yield entry, None


def _repeats(entry: Entry, first: Entry) -> bool:
    is_at_once = (entry.run.started or 0) < first.run.modified + _SAME_START
    return is_at_once and entry.resources.job.ranks.isdisjoint(first.resources.job.ranks)


def supersede_earlier_attempts(entries: Sequence[Entry], now: float) -> list[Entry]:
    """For runs that await a restart which has begun another run. Returns those that changed."""
    live = [entry for entry in entries if entry.is_live and not entry.memory.other_rank]
    changed = []
    for earlier in (one for one in live if one.memory.state is State.STARTING):
        if later := next((one for one in live if _is_next_attempt(one, earlier)), None):
            failure = earlier.memory.unannounced or earlier.memory.failure
            restarts = earlier.memory.restarts + bool(earlier.memory.failure)
            earlier.memory = replace(earlier.memory, superseded_at=now)
            later.memory = replace(
                later.memory, restarts=max(restarts, later.memory.restarts), unannounced=failure
            )
            changed += [earlier, later]
    return changed


def _is_next_attempt(later: Entry, earlier: Entry) -> bool:
    failure = earlier.memory.unannounced or earlier.memory.failure
    if not failure or later is earlier or later.run.is_candidate:
        return False
    began = min((one.first_output or 0 for one in later.run.kept_sources), default=0)
    return began > (earlier.memory.last_step or failure.time) and _restarts(earlier, later)


def _restarts(earlier: Entry, later: Entry) -> bool:
    """Whether one launcher, or one job of the scheduler, began both."""
    ours, theirs = earlier.resources.job, later.resources.job
    if ours.launcher and ours.launcher == theirs.launcher:
        return True
    job_id = later.snapshot and later.snapshot.job_id
    logs = (*earlier.run.sources, *earlier.run.former_logs)
    is_same_job = job_id in (earlier.memory.job_id, *(log.job_id for log in logs))
    return bool(job_id) and is_same_job and ours.anchors in ((), theirs.anchors)
