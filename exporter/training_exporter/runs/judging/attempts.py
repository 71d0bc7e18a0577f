"""Which attempt of its job wrote a run. The next attempt may well write another."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from training_exporter.core.paths import readable_name
from training_exporter.core.processes import Job
from training_exporter.runs.grouping.marks import recorded_log
from training_exporter.runs.judging.endings import SAME_MOMENT
from training_exporter.runs.judging.exits import RecordedLaunch
from training_exporter.runs.judging.memory import Attempt, RunMemory
from training_exporter.runs.run import Run
from training_exporter.sources.summary import SourceSummary

_BOOT_TIME_ROUNDING = 1.0  # A process may have begun that much later than the kernel says.
_PAST_RESTARTERS_KEPT = 8  # A run may be resumed by hundreds of jobs.


def with_attempts(memory: RunMemory, run: Run, job: Job, now: float) -> RunMemory:
    lags = ((one.last_output or inf) - one.modified for one in run.summaries if one.appeared_live)
    if (lag := min(lags, default=inf)) < (inf if memory.file_lag is None else memory.file_lag):
        memory = replace(memory, file_lag=lag)
    written, current = last_written(run, memory), dict(_current_attempts(run, job, memory, now))
    past = [pair for pair in memory.attempts.items() if pair[0] not in current]
    attempts = dict(sorted(past, key=lambda pair: pair[1].began)[-_PAST_RESTARTERS_KEPT:])
    for restarter, (number, began) in current.items():
        known = memory.attempts.get(restarter)
        if began is None or written < began:  # Only its console ties it to that one.
            attempts[restarter] = known or Attempt(number and number - 1, written)
        elif known is None or known.number != number or began > known.began + SAME_MOMENT:
            attempts[restarter] = Attempt(number, began)
        else:
            attempts[restarter] = known
    return memory if attempts == memory.attempts else replace(memory, attempts=attempts)


def has_next_attempt(before: RunMemory, after: RunMemory) -> bool:
    """Whether one that had launched the run has done so again."""
    return any(after.attempts.get(name, one) != one for name, one in before.attempts.items())


def last_written(run: Run, memory: RunMemory) -> float:
    """Not by a console, on which the next attempt goes on, unless the run has nothing else."""
    recorded = set(map(recorded_log, run.records))
    own = [one for one in run.kept_sources if not (one.job_id or one.path in recorded)]
    return max(_written(one, memory) for one in own or run.sources)


def _written(source: SourceSummary, memory: RunMemory) -> float:
    """A file server's clock may be wrong, and we may have read the file late."""
    return min(source.last_output or inf, source.modified + max(memory.file_lag or 0, 0))


def _current_attempts(
    run: Run, job: Job, memory: RunMemory, now: float
) -> Iterator[tuple[str, tuple[int | None, float | None]]]:
    started = job.started and job.started + _BOOT_TIME_ROUNDING
    if started and (launcher := job.launcher):
        name = f"launcher {launcher.pid} {launcher.started} {launcher.namespace}"
        yield name, (job.restarts - job.requeues, started)
    if started and job.job_id:
        yield f"job {job.job_id}", (job.requeues, started)
    for log in (source for source in run.sources if source.job_id):
        yield f"log of job {log.job_id}", (None, log.launch_arrival)
    if record := RecordedLaunch(run.records, now).first:
        # By the arrival of its heartbeat, as the run's files are: its node's clock may be behind.
        seen = next(_written(one, memory) for one in run.records if one.record is record)
        name = f"run {record.job_id} {record.command} {readable_name(run.records[0].folder)}"
        yield name, (record.restarts, seen - (record.heartbeat - record.started))
