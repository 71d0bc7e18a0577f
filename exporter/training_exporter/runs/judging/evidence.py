"""The facts about a run that decide its state, from all of its files and from memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf, isnan, nan
from operator import itemgetter
from typing import NamedTuple

from training_exporter.core.observations import Ending, LaunchRecord
from training_exporter.core.processes import Job
from training_exporter.core.snapshot import Restart
from training_exporter.core.vocabulary import Cause, State
from training_exporter.formats.console.endings.last_words import is_within_a_bar
from training_exporter.runs.judging.endings import (
    SAME_MOMENT,
    believable_launch,
    ending_before_last_flush,
    ending_in_former_logs,
    last_sign_of_life,
    standing_ending,
)
from training_exporter.runs.judging.exits import (
    LAST_WORDS,
    Conclusion,
    RecordedLaunch,
    by_mark,
    by_process,
    explained,
    is_error,
)
from training_exporter.runs.judging.memory import RunMemory
from training_exporter.runs.judging.merged_values import MergedValues
from training_exporter.runs.judging.resources import Resources
from training_exporter.runs.judging.threshold import knows_pace, stall_threshold, startup_allowance
from training_exporter.runs.run import Run
from training_exporter.sources.summary import Milestone, SourceSummary

_SAME_WRITE = 60.0
_READ_TOGETHER = 10.0  # A failure is dated by the last write that was read along with it.
_DAEMON_STEPS = 15.0  # The wait for a step from the fork of a trainer that has exited.
_SIGNS_OF_LIFE = (Milestone.PROGRESS, Milestone.LAUNCH, Milestone.ENDING)
_POINTS_AT_BIRTH = 1_000  # No job logs this many before we first look.


@dataclass(frozen=True)
class Evidence:
    started: float | None
    launched: float | None  # Set while a launch has brought no step yet.
    own_launch: float | None  # The same, but not from a log that the next job may be writing.
    last_own_sign: float  # Such a launch, or a step.
    last_kept_sign: float  # A launch or a step in the files that are not its console.
    last_step: float | None
    last_progress: float | None
    last_activity: float | None
    last_output: float
    step: int | None
    threshold: float
    startup_allowance: float
    has_shown_a_gap: bool  # Between two steps. Until then the threshold is only a default.
    usual_gap: float
    reached_plan: bool  # One that is known to be of the whole run.
    at_last_step: bool  # Of any plan.
    seems_done: bool  # At the last step of a plan that may be only that of an epoch.
    ending: Ending | None  # As its files state it.
    conclusion: Conclusion | None
    gone_at: float | None
    only_evaluates: bool  # Since its latest launch.
    cell_ended: bool  # Its notebook's kernel has been idle since its last step.
    is_a_copy: bool
    is_left_over: bool
    seen_alive: bool
    process_alive: bool
    may_restart: bool
    superseded: bool
    restarts: int  # As its files and its launcher count them.
    restarted_at: float | None  # About when the latest of those was.
    failure: Ending | None  # Whether or not it is believed, or a launch has followed.
    failure_is_final: bool
    earlier_failure: Restart | None
    watched: LaunchRecord | None  # While `run` is there to restart or stop it.
    began: float | None  # Its latest launch under `run`.
    previous_failure: Ending | None  # For which `run` began that launch.


class _Progress(NamedTuple):
    step: int | None
    last_step: float | None
    last_progress: float | None
    threshold: float


def gather(
    run: Run, merged: MergedValues, resources: Resources, memory: RunMemory, now: float
) -> Evidence:
    sources, job, launch = (
        run.step_sources or run.sources,
        resources.job,
        RecordedLaunch(run.records, now),
    )
    last_output = _latest(source.last_output for source in sources) or min(run.modified, now)
    progress = _progress(run, merged, resources, memory, last_output, now)
    last_step = progress.last_step or 0
    # The next job may take a run's record over along with its log, but not its event files.
    is_ours = not run.has_events or launch.previous_failure is not None
    recorded_at = launch.began if is_ours else None
    outer = [memory.launched_at, recorded_at]
    launched = _awaiting_step([*outer, *(_launch_time(one) for one in sources)], last_step)
    own_launch = _awaiting_step([*outer, *map(_launch_time, run.own_sources)], last_step)
    last_own_sign = max(last_sign_of_life(run.own_sources), own_launch or 0)
    has_successor = run.successor_started is not None and run.successor_started >= last_step
    stated = _stated_ending(run, job, memory, progress, last_output, has_successor)
    gone_at = memory.gone_at if last_own_sign <= (memory.gone_at or 0) else None
    cell_ended = (memory.awaited_cell_at or 0) > max(progress.last_progress or 0, launched or 0)
    # Short of a known plan the cell may have raised, which only a stall would tell.
    cell_ended = cell_ended and (merged.at_last_step or not merged.planned_steps)
    # `run`'s word is exact, and we may notice an exit only after its restart.
    # A process that went on to another run or cell ends as that one.
    is_replaced = launch.previous_failure and (memory.anchored_at or 0) < (launch.began or 0)
    if launch.watched or is_replaced or (has_successor and run.shares_process) or cell_ended:
        gone_at = None
    conclusion = _conclusion(run, launch, job, memory, stated, gone_at, merged.at_last_step)
    conclusion = conclusion and explained(conclusion, run, memory, job)
    process_alive = bool(job.alive and not gone_at) or launch.is_going
    is_a_copy = not process_alive and _is_a_copy(run)
    evaluated = _moment(run, Milestone.EVALUATION)
    # Copying an old run gives its checkpoints a fresh time too.
    saved = None if memory.alive_since is None else resources.checkpoint_time(now)
    has_trained = progress.last_progress and not _began_after(run, last_step)
    untrained_since = launched or (inf if has_trained else 0)
    replaced_at = max(memory.launch_noticed_at or 0, (recorded_at or 0) - 1)
    failures = _earlier_failures(run)
    restarts, restarted_at = _restarts(run, failures, job, launch)
    return Evidence(
        started=run.started or launch.began,
        launched=launched,
        own_launch=own_launch,
        last_own_sign=last_own_sign,
        last_kept_sign=last_sign_of_life(run.kept_sources),
        last_activity=_latest([_moment(run, Milestone.ACTIVITY), evaluated, saved]),
        last_output=max(last_output, launched or 0),
        **progress._asdict(),
        startup_allowance=startup_allowance(run),
        has_shown_a_gap=knows_pace(run, gaps=1),
        usual_gap=sources[0].pace.usual_gap or 0,
        reached_plan=merged.reached_plan,
        at_last_step=merged.at_last_step,
        seems_done=_seems_done(run, merged, process_alive),
        ending=None if stated and stated.time < replaced_at else stated,
        conclusion=conclusion,
        gone_at=None if launch.is_going and not conclusion else gone_at,
        only_evaluates=evaluated is not None and evaluated >= untrained_since,
        cell_ended=cell_ended,
        is_a_copy=is_a_copy,
        is_left_over=run.is_left_over,
        seen_alive=launch.is_going or (not is_a_copy and _was_seen_alive(run)),
        process_alive=process_alive,
        may_restart=job.may_restart,
        superseded=has_successor and run.is_continued(job.alive),
        restarts=restarts,
        restarted_at=restarted_at,
        failure=conclusion.ending if conclusion else stated,
        failure_is_final=conclusion is not None or bool(stated and stated.retryable),
        earlier_failure=next((Restart(0, e.cause, e.message) for e in reversed(failures)), None),
        watched=launch.watched,
        began=launch.began,
        previous_failure=launch.previous_failure,
    )


def _progress(
    run: Run,
    merged: MergedValues,
    resources: Resources,
    memory: RunMemory,
    last_output: float,
    now: float,
) -> _Progress:
    threshold = stall_threshold(run, memory.threshold, resources.checkpoint_interval)
    if _only_grows(run):
        return _Progress(merged.step, last_output, last_output, threshold)
    if (last_progress := _moment(run, Milestone.PROGRESS)) is not None:
        last_progress = _progress_while_away(last_progress, run, memory, now)
        # After our restart, a log without times no longer shows the pace that it had.
        saw_steps = any(source.stepped_live for source in run.sources)
        if merged.step == memory.step and not saw_steps and not knows_pace(run):
            threshold = run.settings.stall.threshold or memory.threshold or threshold
        return _Progress(merged.step, _moment(run, Milestone.STEP), last_progress, threshold)
    # Its files were truncated or deleted. Unless it was started afresh, it is where it was.
    is_same_launch = memory.state in (State.RUNNING, State.STALLED) or memory.gone_at is not None
    is_same_launch = is_same_launch and (memory.launched_at or 0) < (memory.last_step or 0)
    shows_nothing = run.is_candidate or not run.sources[0].exists
    if is_same_launch or (shows_nothing and memory.state is not State.STARTING):
        threshold = run.settings.stall.threshold or memory.threshold or threshold
        return _Progress(memory.step, memory.last_step, memory.last_progress, threshold)
    return _Progress(merged.step, None, None, threshold)


def _seems_done(run: Run, merged: MergedValues, process_alive: bool) -> bool:
    if not (merged.at_last_step and run.has_loss) or merged.reached_plan:
        return False
    return process_alive or not any(is_within_a_bar(source.last_bytes) for source in run.sources)


def _launch_time(source: SourceSummary) -> float | None:
    moment = believable_launch(source)
    return moment.time if moment and not source.record else None


def _awaiting_step(launches: Iterable[float | None], last_step: float) -> float | None:
    latest = _latest(launches)
    return latest if latest and latest >= last_step else None


def _stated_ending(
    run: Run,
    job: Job,
    memory: RunMemory,
    progress: _Progress,
    last_output: float,
    has_successor: bool,
) -> Ending | None:
    ending = standing_ending(run)
    if ending and _only_grows(run) and _was_outgrown(ending, last_output):
        ending = None
    if ending and ending.state is State.FINISHED and _began_after(run, ending.time):
        ending = None  # That of the run before it, whose log it has taken over.
    if ending is None and not job.alive:
        has_moved_on = has_successor and run.shares_process
        crashed_by = memory.decided_at if memory.state is State.CRASHED else None
        until = run.successor_started if has_moved_on else memory.gone_at or crashed_by
        ending = ending_in_former_logs(run, progress.last_step, until)
    if ending is None and memory.gone_at and memory.exit and memory.exit.status != 0:
        ending = ending_before_last_flush(run, memory.gone_at)
    return ending or (run.inherited_ending if has_successor else None)


def _began_after(run: Run, time: float) -> bool:
    """Whether it has files of its own, none of which has shown progress or was there by then."""
    return run.has_events and all(
        one.time_of(Milestone.PROGRESS) is None and (one.first_output or 0) > time - SAME_MOMENT
        for one in run.own_sources
    )


def _conclusion(
    run: Run,
    launch: RecordedLaunch,
    job: Job,
    memory: RunMemory,
    stated: Ending | None,
    gone_at: float | None,
    at_last_step: bool,
) -> Conclusion | None:
    """A mark is the user's word, and a record speaks for the whole command."""
    own = by_process(memory, stated or overtaken_failure(run, memory)) if gone_at else None
    if own and own.status == 0 and job.has_orphan:
        own = own._replace(believed_at=own.exited_at + _DAEMON_STEPS)
    stop = launch.stop(stated)
    recorded = stop or launch.conclusion(stated, memory, job)
    # After the last step, a script may well kill its server, or a trainer survive a traceback.
    is_doubtful = at_last_step and not (own and is_error(own.status))
    is_hidden = not is_doubtful and launch.hides(own.ending if own else stated)
    if recorded and recorded.status == 0 and is_hidden:
        recorded = None
    if own and recorded and not stop and own.ending.state is recorded.ending.state:
        is_same_launch = own.exited_at > (launch.began or 0)
        is_much_later = recorded.exited_at > own.exited_at + LAST_WORDS
        recorded = None if is_same_launch and is_much_later else recorded
    last_sign = max(
        last_sign_of_life(run.step_sources),
        memory.launched_at or 0,
        0 if run.has_events else launch.began or 0,
    )
    written = (by_mark(run, stated), recorded)
    standing = [one for one in written if one and one.exited_at >= last_sign]
    standing += filter(None, [own])
    newest = max([one.exited_at for one in standing] + [stated.time if stated else 0])
    return next((one for one in standing if not one.exited_at < newest - LAST_WORDS), None)


def overtaken_failure(run: Run, memory: RunMemory) -> Ending | None:
    """The log had gone on to the next launch before we saw this one's exit."""
    since = max(memory.counted_at or 0, (memory.gone_at or 0) - LAST_WORDS)
    is_own = memory.exit is not None and is_error(memory.exit.status)
    return next((one for one in _earlier_failures(run)[-1:] if is_own and one.time > since), None)


def _earlier_failures(run: Run) -> list[Ending]:
    """A log that several jobs have used tells of more launches than this run's own files."""
    endings = max((source.earlier_endings for source in run.sources), key=len)
    if run.has_events:
        relaunches = max(one.launches for one in run.sources if one.traits.timed) - 1
        endings = endings[-relaunches:] if relaunches > 0 else ()
    elif run.consoles:
        starts = [*run.consoles.values(), *(one.first_output or inf for one in run.kept_sources)]
        endings = [one for one in endings if one and one.time > min(starts) + _READ_TOGETHER]
    return [ending for ending in endings if ending and ending.state is State.CRASHED]


def _restarts(
    run: Run, failures: Sequence[Ending], job: Job, launch: RecordedLaunch
) -> tuple[int, float | None]:
    """By whichever counts most: its launcher, `run` or its log."""
    in_log = failures[-1].time if failures else nan
    if isnan(in_log):  # It was there at our start, and the next launch may have come since.
        arrivals = (one.launch_arrival for one in run.sources if one.earlier_endings)
        in_log = (_latest(arrivals) or inf) - SAME_MOMENT
    by_run = launch.first.restarts if launch.first else 0
    counts = (job.restarts, job.started), (by_run, launch.began), (len(failures), in_log)
    return max(counts, key=itemgetter(0))


def _latest(times: Iterable[float | None]) -> float | None:
    return max((time for time in times if time is not None), default=None)


def _moment(run: Run, what: Milestone) -> float | None:
    """A time that a file states beats one guessed from a file's modification."""
    moments = [(one, m) for one in run.step_sources if (m := one.moments.get(what)) is not None]
    stated = [(source, moment) for source, moment in moments if not moment.guessed]
    if not stated:
        return _latest(moment.time for _, moment in moments)
    newest_file = max(source.modified for source, _ in stated)
    later = (m.time for one, m in moments if m.guessed and one.modified > newest_file + _SAME_WRITE)
    return _latest([*(moment.time for _, moment in stated), *later])


def _only_grows(run: Run) -> bool:
    """A log that the user named and in which nothing parses: its growth is its progress."""
    are_named_logs = all(one.traits.free_text and one.named for one in run.sources)
    return are_named_logs and not run.has_steps and not run.framework


def _was_outgrown(ending: Ending, last_output: float) -> bool:
    return ending.cause is Cause.EXCEPTION and last_output > ending.time + _SAME_WRITE


def _progress_while_away(last_progress: float, run: Run, memory: RunMemory, now: float) -> float:
    """Steps taken while we were not running are no older than their file, whatever its clock."""
    main = run.step_sources[0] if run.step_sources else None
    if main is None or memory.last_progress is None or main.stepped_live:
        return last_progress
    if last_progress == memory.last_progress or main.step == memory.step:
        return last_progress
    if not main.traits.timed:
        return last_progress
    return max(last_progress, min(main.modified, now))


def _was_seen_alive(run: Run) -> bool:
    if run.is_left_over:
        return False
    exits = (one.moments.get(Milestone.EXIT) for one in (run.exit_mark, *run.records) if one)
    if any(moment and moment.live for moment in exits):
        return True
    if not run.has_steps and not any(source.ending for source in run.step_sources):
        return any(source.appeared_live for source in run.step_sources)
    # Other output is not life: anything may append to an old job's log, or evaluate it.
    moments = (one.moments.get(what) for one in run.sources for what in _SIGNS_OF_LIFE)
    return any(moment is not None and moment.live for moment in moments)


def _is_a_copy(run: Run) -> bool:
    """It turned up whole and has not grown since, whatever the fresh times of its files suggest."""
    if not run.step_sources or any(source.grew_live for source in run.step_sources):
        return False
    turned_up = [source for source in run.step_sources if not source.at_start]
    if len(turned_up) == len(run.step_sources) and all(one.traits.rewritten for one in turned_up):
        return True
    return run.is_copy or any(map(_came_with_a_past, turned_up))


def _came_with_a_past(source: SourceSummary) -> bool:
    seemed_live = source.appeared_live
    if source.traits.timed:
        return not seemed_live
    return seemed_live and source.loss.count > _POINTS_AT_BIRTH
