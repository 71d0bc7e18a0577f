"""Chooses the run that has the state of a job which writes several at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from math import inf

from training_exporter.core.paths import readable_name
from training_exporter.core.processes import Job, ProcessId
from training_exporter.core.vocabulary import IncidentKind, State
from training_exporter.engine.registry import Entry
from training_exporter.runs.judging.memory import Lead

_MOMENT = 60.0
_TROUBLE = (State.STALLED, State.CRASHED)
_ENOUGH_POINTS = 0.25  # Of the most that a run of the job has. Such a one shows a stall as soon.


class _Tie(Enum):
    PROCESS = auto()  # One writes both.
    RANKS = auto()  # Different ones of a process group write them.


def choose_leads(entries: Sequence[Entry]) -> list[Entry]:
    """Returns those whose lead has changed. It stands when their processes have gone."""
    going = [one for one in entries if one.resources.job.started and not one.memory.gone_at]
    led = [(one, one.memory.lead) for one in entries if one.memory.lead]
    by_key = {readable_name(one.run.key): one for one in entries} if led else {}
    leads: dict[Entry, Lead | None] = {
        entry: None for entry, lead in led if not _still_follows(entry, lead, by_key.get(lead.run))
    }
    jobs: dict[object, list[Entry]] = defaultdict(list)
    for entry in going:
        if (job := entry.resources.job).writers:
            jobs[job.job_id or _head(job)].append(entry)
    for runs in jobs.values():
        for related in _by_launch(runs):
            if len(related) > 1:
                leads.update(_leads_among(related))
    changed = [entry for entry, lead in leads.items() if lead != entry.memory.lead]
    for entry in changed:
        entry.memory = replace(entry.memory, lead=leads[entry])
    return changed


def _still_follows(entry: Entry, known: Lead, lead: Entry | None) -> bool:
    job, gone_at = entry.resources.job, entry.memory.gone_at
    if gone_at:
        return not (lead and _has_ended_alone(entry, gone_at, lead))
    if not job.started:
        return True
    if lead is None or known.process not in (job.launcher, *job.anchors):
        return False
    return not _have_parted(lead, entry, known.by_another_rank)


def _has_ended_alone(entry: Entry, gone_at: float, lead: Entry) -> bool:
    """It may have been one task of several."""
    if (_last_progress(lead) or 0) < gone_at + _MOMENT:
        return _would_go_untold(entry, lead)
    is_outlived = (lead.resources.job.started or inf) < gone_at
    # Rank 0 often evaluates after the others have left.
    return is_outlived and (entry.memory.state in _TROUBLE or not entry.memory.is_other_rank)


def _by_launch(entries: Sequence[Entry]) -> list[Sequence[Entry]]:
    """One job of a scheduler may hold many that have nothing to do with each other."""
    by_head: dict[ProcessId, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_head[_head(entry.resources.job)].append(entry)
    # srun writes the output of tasks that are not its children.
    jobs = [runs[0].resources.job for runs in by_head.values()]
    tasks = [job for job in jobs if not job.has_only_launcher]
    is_one_step = len(jobs) == 2 and len(tasks) == 1 and tasks[0].launcher is not None
    return [entries] if is_one_step else list(by_head.values())


def _leads_among(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Lead | None]]:
    """A job has several leads if it writes runs in turn, such as one for each fold."""
    points = {one: _points(one) for one in entries}
    enough = max(points.values()) * _ENOUGH_POINTS
    keys = {readable_name(one.run.key) for one in entries}

    def precedence(entry: Entry) -> tuple[object, ...]:
        run, has_told = entry.run, entry.memory.restart is not None
        lacks = run.is_candidate, not run.has_steps, entry.resources.job.is_presumed, not has_told
        return *lacks, not points[entry], points[entry] < enough, run.key

    leading: list[Entry] = []
    for entry in sorted(entries, key=precedence):
        ties = ((one, _tie(one.resources.job, entry.resources.job)) for one in leading)
        if found := next(((one, tie) for one, tie in ties if _speaks_for(one, entry, tie)), None):
            lead, tie = found
            key = readable_name(lead.run.key)
            repeats_it = tie is _Tie.RANKS and not _has_own_nan(entry, lead)
            yield entry, Lead(key, _head(entry.resources.job), repeats_it)
            continue
        leading.append(entry)
        if entry.memory.lead and entry.memory.lead.run in keys:  # Else that has just closed.
            yield entry, None


def _points(entry: Entry) -> int:
    """Early pipeline stages log no loss, or zeros."""
    losses = (source.loss for source in entry.run.sources)
    return max((loss.count for loss in losses if loss.recent_values().any()), default=0)


def _head(job: Job) -> ProcessId:
    return job.launcher or job.anchors[0]


def _tie(ours: Job, theirs: Job) -> _Tie | None:
    if ours.is_presumed and not theirs.is_presumed:
        return None  # A wrong guess must not silence a run whose job is known.
    if _head(ours) != _head(theirs):
        return _Tie.PROCESS
    if ours.is_in_group and theirs.is_in_group:
        return _Tie.RANKS if ours.writers.isdisjoint(theirs.writers) else _Tie.PROCESS
    return _Tie.PROCESS if ours.writers == theirs.writers else None


def _speaks_for(lead: Entry, other: Entry, tie: _Tie | None) -> bool:
    are_ranks = tie is _Tie.RANKS
    if tie is None:
        return False
    # After our restart, a log without times no longer shows when it began.
    is_known = other.memory.lead and other.memory.lead.run == readable_name(lead.run.key)
    is_at_once = other.run.began < (_last_progress(lead) or inf) + are_ranks * _MOMENT
    return bool(is_known or is_at_once) and not _have_parted(lead, other, are_ranks)


def _have_parted(lead: Entry, other: Entry, are_ranks: bool) -> bool:
    """One process may write the runs of several trials, of which one can hang or fail alone."""
    if not are_ranks and lead.run.shares_process != other.run.shares_process:
        return True  # A run that is superseded has no more to say.
    may_stop_alone = other.memory.state in _TROUBLE or (other.run.has_steps and not are_ranks)
    has_stopped_alone = may_stop_alone and _is_behind(other, lead)
    return has_stopped_alone or _is_behind(lead, other) or _would_go_untold(other, lead)


def _would_go_untold(other: Entry, lead: Entry) -> bool:
    return other.memory.state in _TROUBLE and lead.memory.state is State.FINISHED


def _has_own_nan(other: Entry, lead: Entry) -> bool:
    """Ranks may train different models, or only one may know the loss."""
    return _first_nan(other) < (lead.memory.step or 0) and _first_nan(lead) == inf


def _first_nan(entry: Entry) -> float:
    incidents = (one for source in entry.run.sources for one in source.incidents)
    steps = (one.step for one in incidents if one.kind is IncidentKind.LOSS_NOT_FINITE)
    return min(steps, default=inf)


def _is_behind(one: Entry, other: Entry) -> bool:
    stall = one.run.settings.stall
    threshold = stall.threshold or one.memory.threshold or stall.minimum
    patience = _MOMENT if one.memory.is_over else threshold
    return (_last_progress(other) or 0) > (_last_progress(one) or one.run.began) + patience


def _last_progress(entry: Entry) -> float | None:
    return entry.memory.last_progress or entry.run.last_progress
