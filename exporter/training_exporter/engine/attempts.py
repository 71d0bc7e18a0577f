"""Hands a restart over to the new run, where each attempt of a job begins a folder or a log."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from training_exporter.core.snapshot import Restart
from training_exporter.core.vocabulary import Cause, Reason, State
from training_exporter.engine.registry import Entry
from training_exporter.runs.judging.endings import SAME_MOMENT, last_sign_of_life


def supersede_earlier_attempts(entries: Sequence[Entry], now: float) -> list[Entry]:
    """Returns the runs that changed."""
    live = [entry for entry in entries if entry.is_live and not entry.memory.is_other_rank]
    changed = []
    for earlier in filter(_awaits_its_restart, live):
        if later := next((one for one in live if _is_next_attempt(one, earlier)), None):
            known = earlier.memory
            restarts = max(known.restarts + bool(known.failure), later.memory.restarts)
            untold = None if later.memory.restart else _failure(earlier, later)
            earlier.memory = replace(known, superseded_at=now)
            # The console that it takes over still ends in that failure, which is now counted.
            later.memory = replace(
                later.memory,
                restarts=restarts,
                unannounced=untold,
                counted_at=later.run.began,
                failure=None,
            )
            changed += [earlier, later]
    return changed


def _failure(earlier: Entry, later: Entry) -> Restart | None:
    """If we were slow, its console had moved on before the error in it was read."""
    known = earlier.memory.unannounced or earlier.memory.failure
    if known is None or known.cause not in (None, Cause.EXCEPTION):
        return known
    since = last_sign_of_life(earlier.run.kept_sources) - SAME_MOMENT
    logs = (*earlier.run.sources, *earlier.run.former_logs, *later.run.sources)
    endings = (one for log in logs for one in (*log.earlier_endings, *log.withdrawn_endings))
    errors = [one for one in endings if one and one.state is State.CRASHED and one.time > since]
    first = min(errors, key=lambda one: one.time, default=None)
    return known._replace(cause=first.cause, message=first.message) if first else known


def _awaits_its_restart(entry: Entry) -> bool:
    """In its own files. Its console goes on with the next attempt, wherever that writes."""
    memory = entry.memory
    failure = memory.failure or memory.unannounced
    failed_at = failure.time + SAME_MOMENT if failure else memory.counted_at or -inf
    return last_sign_of_life(entry.run.kept_sources) < failed_at


def _is_next_attempt(later: Entry, earlier: Entry) -> bool:
    is_new = later.run.began > max(last_sign_of_life(earlier.run.kept_sources), earlier.run.began)
    return is_new and not later.run.is_candidate and _share_a_restarter(earlier, later)


def _share_a_restarter(earlier: Entry, later: Entry) -> bool:
    """Whether one launcher, or one job of the scheduler, began both."""
    ours, theirs = earlier.resources.job, later.resources.job
    if ours.launcher and ours.launcher == theirs.launcher:
        return theirs.restarts > 0
    job_id = later.snapshot and later.snapshot.job_id
    logs = (*earlier.run.sources, *earlier.run.former_logs)
    is_same_job = job_id in (earlier.memory.job_id, *(log.job_id for log in logs))
    is_free = ours.anchors in ((), theirs.anchors)
    return bool(job_id) and is_same_job and is_free and _was_requeued(earlier, later)


def _was_requeued(earlier: Entry, later: Entry) -> bool:
    """Otherwise the job's script has gone on to its next trial."""
    failure = earlier.memory.failure or earlier.memory.unannounced
    return (
        (failure is not None and failure.cause is Cause.PREEMPTED)
        or earlier.memory.reason is Reason.AWAITING_RESTART
        or later.resources.job.restarts > earlier.resources.job.restarts
    )
