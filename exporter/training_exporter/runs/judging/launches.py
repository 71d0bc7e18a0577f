"""Follows a run's processes from launch to launch, and counts the restarts."""

from dataclasses import replace
from math import inf

from training_exporter.core.observations import Ending
from training_exporter.core.processes import Exit, Job
from training_exporter.core.snapshot import Restart
from training_exporter.core.vocabulary import State
from training_exporter.runs.judging.endings import SAME_MOMENT
from training_exporter.runs.judging.evidence import Evidence, overtaken_failure
from training_exporter.runs.judging.exits import LAST_WORDS, RecordedLaunch, ending_of, has_failed
from training_exporter.runs.judging.memory import RunMemory
from training_exporter.runs.judging.resources import Resources
from training_exporter.runs.run import Run
from training_exporter.sources.summary import Milestone

_SETTLING_SECONDS = 8.0  # By then a run that has begun to step has its files, and its lead.


def after_process_facts(memory: RunMemory, run: Run, resources: Resources, now: float) -> RunMemory:
    job, seen_at = resources.job, resources.job_seen_at or now
    is_news = memory.anchors not in ((), job.anchors) and not _was_overtaken(memory, run, job)
    if job.exit is not None and is_news:
        memory = _after_exit(memory, run, job.exit, max(seen_at, min(run.modified, now)), now)
    if (recorded := resources.scheduler_exit) and (not job.alive or memory.gone_at):
        status = memory.exit.status if memory.exit else None
        recorded = recorded if status is None else replace(recorded, status=status)
        memory = replace(memory, gone_at=memory.gone_at or seen_at, exit=recorded)
    if not job.alive:
        return memory
    is_new = job.anchors != memory.anchors
    # Another command in the same script, such as an upload, does not undo how training ended.
    has_replaced_log = job.has_framework and not run.has_steps
    is_again = job.command == memory.command or memory.step is None or has_replaced_log
    if memory.gone_at is not None and not is_again and _may_resume(memory, run, job, now):
        is_again = True
        memory = replace(memory, resumed_exit=memory.exit) if is_new else memory
    if memory.gone_at is not None and job.has_framework and not is_again:
        # Whatever a script runs right after a failure may fail because of it.
        is_apart = (job.started or now) > memory.gone_at + LAST_WORDS
        if is_apart or (memory.exit and memory.exit.status == 0):
            memory = replace(memory, followed_at=job.started or now)
    if memory.gone_at is not None and is_again and (is_new or has_replaced_log):
        if memory.failure is None and not RecordedLaunch(run.records, now).watched:
            last_seen = memory.anchored_at or memory.gone_at
            ending = ending_of(memory.exit or Exit(), last_seen, overtaken_failure(run, memory))
            memory = _with_failure(memory, ending, True)
        memory = replace(
            memory, gone_at=None, exit=None, launched_at=job.started, launch_noticed_at=now
        )
    return replace(
        memory,
        anchors=job.anchors,
        anchored_at=seen_at,
        restarter=(job.launcher or memory.restarter) if job.may_restart else None,
        is_presumed=job.is_presumed if is_new else memory.is_presumed,
        awaited_cell_at=seen_at if job.awaits_cell else None if is_new else memory.awaited_cell_at,
        command=memory.command if memory.gone_at else job.command or memory.command,
        task=memory.task if memory.gone_at else job.task or memory.task,
        user=job.user or memory.user,
        job_id=job.job_id or memory.job_id,
    )


def _may_resume(memory: RunMemory, run: Run, job: Job, now: float) -> bool:
    """It only names a checkpoint, or is a script's next attempt under the launcher or `run`."""
    if memory.exit and memory.exit.status == 0:
        return False
    if job.task and job.task == memory.task:
        return True
    if job.restarts > job.requeues and job.launcher and job.launcher == memory.restarter:
        return True
    launch, known_since = RecordedLaunch(run.records, now), memory.launched_at or memory.alive_since
    is_later = (launch.began or 0) > (known_since or inf) + SAME_MOMENT
    return job.has_framework and is_later and launch.previous_failure is not None


def _was_overtaken(memory: RunMemory, run: Run, job: Job) -> bool:
    """The log can show an end and the next launch before we look at the processes again."""
    if not (job.alive and job.exit and memory.anchored_at):
        return False
    arrivals = [source.launch_arrival for source in run.own_sources if job.exit.status == 0]
    return any((time or 0) > memory.anchored_at for time in (memory.counted_at, *arrivals))


def _after_exit(memory: RunMemory, run: Run, exit_: Exit, time: float, now: float) -> RunMemory:
    if (began := memory.followed_at) and memory.gone_at and has_failed(exit_):
        memory = replace(memory, gone_at=None, launched_at=began, launch_noticed_at=began)
    memory = replace(memory, followed_at=None)
    if memory.gone_at is not None:
        return replace(memory, anchors=())
    # If it was launched again meanwhile, perhaps on another node, the old death is past.
    was_away = now - (memory.anchored_at or 0) > LAST_WORDS
    if was_away and any(one.launch_time > (memory.anchored_at or 0) for one in run.sources):
        return replace(memory, anchors=(), resumed_exit=None)
    stepped_at = max(one.time_of(Milestone.STEP) or 0 for one in run.sources)
    if memory.resumed_exit and exit_.status == 0 and stepped_at < (memory.launched_at or 0):
        # It only evaluated what the failed launch had left, so that failure stands.
        exit_, known = memory.resumed_exit, memory.unannounced
        memory = replace(memory, failure=known and known._replace(time=time))
    return replace(memory, anchors=(), gone_at=time, exit=exit_, resumed_exit=None)


def count_restarts(
    memory: RunMemory, facts: Evidence, state: State, page_delay: float, now: float
) -> RunMemory:
    """`state` is the new verdict, and `memory` still has the one before."""
    if facts.watched and facts.watched.failure:
        return memory  # `run` is stopping it, and its next record will say why.
    if memory.unannounced and has_stopped_for_good(memory, now):
        memory = replace(memory, unannounced=None)
    if state is State.CRASHED or facts.ending or not memory.is_presumed:
        memory = _with_failure(memory, facts.failure, facts.failure_is_final)
    memory = _with_failure(memory, facts.previous_failure, True)
    failure = memory.failure
    has_stepped = failure is not None and (facts.last_step or 0) > failure.time + SAME_MOMENT
    relaunched_at = max(facts.own_launch or 0, memory.launch_noticed_at or 0)
    if memory.failure_is_final:
        relaunched_at = max(relaunched_at, facts.last_own_sign - SAME_MOMENT)
    if memory.state is State.CRASHED and state is State.STARTING and facts.process_alive:
        relaunched_at = now
    is_relaunched = failure is not None and relaunched_at > failure.time
    restarts = max(memory.restarts + is_relaunched, facts.restarts)
    if restarts > memory.restarts:
        was_paged = memory.state is State.CRASHED and now - (memory.decided_at or 0) > page_delay
        # If the failure was another run's, that one passes the restart on.
        failed_at = failure.time if failure else min(facts.restarted_at or now, now)
        is_history = memory.state is None or failed_at < (memory.alive_since or 0)
        before = min(memory.last_step or 0, failed_at)
        known = failure or (facts.earlier_failure or Restart(0))._replace(time=before)
        memory = replace(
            memory,
            restarts=restarts,
            counted_at=now,
            unannounced=None if was_paged or is_history else known,
            failure=None,
            failure_is_final=False,
        )
    elif has_stepped and not memory.failure_is_final:
        memory = replace(memory, failure=None)  # It survived its traceback.
    return _announced(memory, facts, state, now)


def has_stopped_for_good(memory: RunMemory, now: float) -> bool:
    """The steps of a later job will then not show that a restart of this one worked."""
    is_over = memory.state in (State.ENDED, State.CANCELLED, State.FINISHED)
    return is_over and now > (memory.decided_at or 0) + LAST_WORDS


def with_restarts_of(part: RunMemory, whole: RunMemory) -> RunMemory:
    """For a run that takes in another, which has seen a restart."""
    waiting = part.unannounced
    if not (waiting or part.restart) or whole.restarts > part.restarts:
        return whole
    return replace(
        whole,
        restarts=part.restarts,
        counted_at=max(whole.counted_at or 0, part.counted_at or 0),
        unannounced=None if waiting and whole.has_told_of(waiting) else waiting,
    )


def _announced(memory: RunMemory, facts: Evidence, state: State, now: float) -> RunMemory:
    """Only once training goes on: a launcher that tries in vain is one crash, with the count."""
    restart = memory.unannounced
    if restart is None:
        return memory
    if state is State.CRASHED:
        return replace(memory, unannounced=None)
    changed_at = max(memory.decided_at or 0, memory.counted_at or 0)
    is_settled = memory.state is state and now >= changed_at + _SETTLING_SECONDS
    if memory.lead or (state is State.RUNNING and not is_settled):
        return memory
    # Steps that were read late seem to follow the failure, though the next launch made none.
    has_failed_again = facts.failure is not None and facts.failure.state is State.CRASHED
    has_stepped = (facts.last_step or 0) > restart.time and not has_failed_again
    # The steps on its console may be those of a new run, which will then tell of the restart.
    is_ours = facts.last_kept_sign > restart.time or now > (memory.counted_at or 0) + LAST_WORDS
    if has_stepped and is_ours and state in (State.RUNNING, State.FINISHED):
        return replace(memory, restart=restart._replace(time=now), unannounced=None)
    return memory


def _with_failure(memory: RunMemory, ending: Ending | None, is_final: bool) -> RunMemory:
    """Keeps the failure that no launch has followed yet."""
    if ending is None or ending.state is not State.CRASHED:
        return memory
    if not ending.time > (memory.counted_at or -inf):
        return memory
    failure = Restart(ending.time, ending.cause, ending.message)
    if failure == memory.failure and memory.failure_is_final >= is_final:
        return memory
    return replace(memory, failure=failure, failure_is_final=is_final or memory.failure_is_final)
