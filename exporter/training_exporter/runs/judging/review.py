"""Judges one run, and gives its snapshot and what to remember of it."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

from training_exporter.core.paths import readable_name
from training_exporter.core.snapshot import RunSnapshot
from training_exporter.core.vocabulary import LIVE_STATES, Cause, Reason, State
from training_exporter.runs.judging.attempts import has_next_attempt, with_attempts
from training_exporter.runs.judging.description import describe
from training_exporter.runs.judging.evidence import Evidence, gather
from training_exporter.runs.judging.exits import LAST_WORDS, is_error
from training_exporter.runs.judging.launches import after_process_facts, count_restarts
from training_exporter.runs.judging.lifecycle import DAY, Verdict, judge
from training_exporter.runs.judging.memory import RunMemory
from training_exporter.runs.judging.merged_values import MergedValues
from training_exporter.runs.judging.resources import Resources
from training_exporter.runs.judging.supervision import left_to_run
from training_exporter.runs.run import Run
from training_exporter.sources.summary import Milestone, Moment, SourceSummary

_COPYING_SECONDS = 600.0
_SAVING_SECONDS = 300.0
_PATHS_KEPT = 8


class Review(NamedTuple):
    snapshot: RunSnapshot | None  # None for another rank's files, and a candidate that is no run.
    memory: RunMemory
    due_at: float  # When time alone may change the snapshot.


def review(
    run: Run, resources: Resources, memory: RunMemory, now: float, page_delay: float = 0
) -> Review:
    """`page_delay` is how long a state has to last for people to be told of it."""
    if memory.dates:
        run = run.with_summaries(lambda source: _with_remembered_dates(source, memory))
    merged = MergedValues(run, memory.step)
    memory = after_process_facts(memory, run, resources, now)
    facts = gather(run, merged, resources, memory, now)
    if memory.gone_at and facts.last_own_sign > memory.gone_at:
        lead = None if facts.last_kept_sign > memory.gone_at else memory.lead
        memory = replace(memory, gone_at=None, exit=None, lead=lead)
    if memory.alive_since is None and (facts.seen_alive or _was_caught_young(memory, now)):
        memory = replace(memory, alive_since=now)
    elif facts.is_a_copy and now - (memory.alive_since or -inf) < _COPYING_SECONDS:
        memory = replace(memory, alive_since=None)  # Its log may have come first, and looked new.
    verdict = judge(facts, memory, run.settings.stall, now)
    verdict = left_to_run(verdict, facts, now) or verdict
    if facts.process_alive and verdict.state in LIVE_STATES and memory.alive_since is None:
        memory = replace(memory, alive_since=now)
    if memory.alive_since is not None:
        memory = _after_attempts(memory, run, resources, facts, now)
    if memory.superseded_at:
        verdict = Verdict(State.INACTIVE, Reason.SUPERSEDED, memory.superseded_at)
    if verdict.state is memory.state and _is_same_episode(verdict, memory, facts):
        verdict = replace(verdict, since=memory.since)
    if not memory.superseded_at:
        memory = count_restarts(memory, facts, verdict.state, page_delay, now)
    shows_nothing = run.is_candidate or not run.sources[0].exists
    is_candidate = shows_nothing and (memory.is_candidate or memory.state is None)
    if memory.alive_since is not None:
        memory = _after_verdict(memory, run, facts, verdict, is_candidate, now)
    if memory.is_other_rank or (is_candidate and not _is_worth_showing(facts, verdict)):
        return Review(None, memory, verdict.review_at)
    if memory.lead:
        verdict = _left_to_lead(verdict, facts)
    archive_at = max(facts.last_output, verdict.since or 0) + DAY
    snapshot = describe(run, resources, memory, merged, facts, verdict, now >= archive_at, now)
    return Review(snapshot, memory, min(verdict.review_at, archive_at if now < archive_at else inf))


def _after_attempts(
    before: RunMemory, run: Run, resources: Resources, facts: Evidence, now: float
) -> RunMemory:
    """A run is no longer superseded once its job writes it after all."""
    after = with_attempts(before, run, resources.job, now)
    since = after.superseded_at
    if since and (since < facts.last_kept_sign or has_next_attempt(before, after)):
        return replace(after, superseded_at=None)
    return after


def _left_to_lead(verdict: Verdict, facts: Evidence) -> Verdict:
    """Its values and incidents are its own, but people hear of the job's state only once."""
    if verdict.state is State.RUNNING:
        return verdict
    since = facts.last_output
    return Verdict(State.INACTIVE, Reason.TOLD_BY_LEAD, since, review_at=verdict.review_at)


def _was_caught_young(memory: RunMemory, now: float) -> bool:
    """We saw its process, but that had died before we read its files."""
    return memory.gone_at is not None and memory.step is None and now - memory.gone_at < LAST_WORDS


def _is_same_episode(verdict: Verdict, memory: RunMemory, facts: Evidence) -> bool:
    """A restart of ours, or a second witness to the same end, must not page again."""
    is_over = verdict.state in (State.FINISHED, State.ENDED, State.CANCELLED)
    if is_over and facts.last_step is not None and facts.last_step == memory.last_step:
        return True
    return abs((verdict.since or 0) - (memory.since or 0)) < LAST_WORDS


def _is_worth_showing(facts: Evidence, verdict: Verdict) -> bool:
    """For a candidate: it counts steps, or it died with an error. A server may do neither."""
    if verdict.state is State.CRASHED and facts.gone_at is not None:
        is_last_words = (verdict.since or 0) > facts.gone_at - LAST_WORDS
        is_stated = verdict.exit_status is None and verdict.reason is Reason.FATAL_ERROR
        is_own = verdict.cause not in (Cause.KILLED, Cause.HANGUP, Cause.TIME_LIMIT)
        if is_error(verdict.exit_status) or (is_stated and is_last_words and is_own):
            return True
        if verdict.cause is Cause.HOST_OUT_OF_MEMORY:
            return True
    # A bar that was completed, and then nothing: that is how a server starts.
    is_prompt = (verdict.since or 0) < (facts.last_progress or 0) + _SAVING_SECONDS
    has_finished = verdict.state is State.FINISHED and is_prompt
    is_idle = facts.at_last_step and not (verdict.state is State.RUNNING or has_finished)
    return facts.step is not None and not is_idle


def _with_remembered_dates(source: SourceSummary, memory: RunMemory) -> SourceSummary:
    """A log without times cannot say when things happened before our restart, but we can."""
    recalled = {
        milestone: Moment(memory.dates[moment.digest], digest=moment.digest)
        for milestone, moment in source.moments.items()
        if not moment.live and moment.digest in memory.dates
    }
    return replace(source, moments={**source.moments, **recalled}) if recalled else source


def _after_verdict(
    memory: RunMemory, run: Run, facts: Evidence, verdict: Verdict, is_candidate: bool, now: float
) -> RunMemory:
    is_killed = verdict.state in (State.ENDED, State.CANCELLED) or verdict.cause is Cause.KILLED
    ended_stall = memory.since if memory.state is State.STALLED else memory.ended_stall
    return replace(
        memory,
        state=verdict.state,
        reason=verdict.reason,
        since=verdict.since,
        cause=verdict.cause,
        message=verdict.message,
        place=verdict.place,
        exit_status=verdict.exit_status,
        decided_at=memory.decided_at if verdict.state is memory.state else now,
        ended_stall=ended_stall if is_killed else None,
        name=run.name,
        folder=readable_name(run.folder),
        paths=tuple(readable_name(source.path) for source in run.sources[:_PATHS_KEPT]),
        is_candidate=is_candidate,
        dates={
            moment.digest: moment.time
            for source in run.summaries
            for milestone, moment in source.moments.items()
            if not moment.guessed or milestone is Milestone.ENDING
        },
        step=facts.step,
        last_step=facts.last_step,
        last_progress=facts.last_progress,
        threshold=facts.threshold if facts.has_shown_a_gap else memory.threshold,
    )
