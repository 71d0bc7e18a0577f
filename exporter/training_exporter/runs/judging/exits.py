"""What an exit status means, and whose to believe: a mark's, a launch record's or a process's."""

import signal
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from training_exporter.core.exit_status import code_message, exit_message, signal_of
from training_exporter.core.observations import Ending, LaunchFailure, LaunchRecord
from training_exporter.core.processes import Exit, Job
from training_exporter.core.ranks import Suspect
from training_exporter.core.text import mask_secrets, shorten
from training_exporter.core.vocabulary import Cause, Reason, State, SuspectReason
from training_exporter.formats.console.endings.last_words import last_words
from training_exporter.runs.judging.memory import RunMemory
from training_exporter.runs.run import Run
from training_exporter.sources.summary import Milestone, SourceSummary

LAST_WORDS = 60.0  # Slurm writes why it ended a job after the job has exited.
LAST_FLUSH = 5.0  # After a process has gone, its files may still say why.
_SCHEDULER_ANSWERS = 12.0
_SAME_INCIDENT = 3_600.0
_LOST_AFTER = 80.0  # Beyond the heartbeat's interval. NFS may show a file a minute late.
_SLOW_PASS = 5.0
_MESSAGE_BYTES = 1000
_TIMEOUT_STATUS = 124  # Of timeout(1).
_FAULT_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
_CAUSE_BY_SIGNAL = {
    **dict.fromkeys(_FAULT_SIGNALS, Cause.KILLED),
    signal.SIGHUP: Cause.HANGUP,
    signal.SIGKILL: Cause.KILLED,
    signal.SIGTERM: Cause.KILLED,
    signal.SIGXCPU: Cause.TIME_LIMIT,
}
_IMPOSED = (Cause.TIME_LIMIT, Cause.PREEMPTED)


class Conclusion(NamedTuple):
    """An ending that does not rest on a log's wording alone."""

    ending: Ending
    reason: Reason
    exited_at: float
    believed_at: float
    status: int | None = None


def is_error(status: int | None) -> bool:
    """Whether the program failed by itself, as against being stopped."""
    return bool(status) and signal_of(status) in (None, signal.SIGABRT, *_FAULT_SIGNALS)


def has_failed(exit_: Exit) -> bool:
    return is_error(exit_.status) or signal_of(exit_.status) is signal.SIGKILL or bool(exit_.cause)


def ending_of(exit_: Exit, time: float, stated: Ending | None = None) -> Ending | None:
    """None if nothing is known. `stated` is what the files say about the same launch."""
    if exit_.peer_status and stated and stated.secondary and stated.cause is Cause.COMMUNICATION:
        exit_, stated = replace(exit_, status=exit_.peer_status), None
    status, sent = exit_.status, signal_of(exit_.status)
    if stated and _says_more(stated, exit_, time):
        is_requeued = exit_.requeued or (stated.retryable and stated.cause is Cause.PREEMPTED)
        return replace(stated, retryable=is_requeued)
    if exit_.cancelled or (sent is signal.SIGINT and not exit_.cause):
        return Ending(State.CANCELLED, time=time)
    message = exit_message(status) if status else ""
    if exit_.cause:
        return Ending(State.CRASHED, exit_.cause, message, time, retryable=exit_.requeued)
    if not status:
        return None if status is None else Ending(State.FINISHED, time=time)
    if sent is signal.SIGTERM:
        return Ending(State.ENDED, time=time)
    cause = _CAUSE_BY_SIGNAL.get(sent) if sent else None
    cause = Cause.TIME_LIMIT if status == _TIMEOUT_STATUS else cause or Cause.EXCEPTION
    return Ending(State.CRASHED, cause, message, time)


def _says_more(stated: Ending, exit_: Exit, time: float) -> bool:
    if stated.state is State.FINISHED:  # It may linger after its work, and be killed.
        return not is_error(exit_.status)
    if exit_.cancelled and stated.retryable:
        return False
    if stated.state is State.CRASHED and stated.cause not in (*_IMPOSED, Cause.KILLED):
        return exit_.status != 0 and not exit_.cause  # Whoever then kills it only clears up.
    if time - stated.time > LAST_WORDS:
        return False
    if stated.cause is Cause.KILLED or stated.state is State.ENDED:  # It cannot know by whom.
        if exit_.cause or exit_.cancelled:
            return False
        return stated.state is State.ENDED or exit_.status not in (0, -signal.SIGTERM)
    return True  # Frameworks catch Ctrl-C and the scheduler's signals, and exit as they like.


def by_mark(run: Run, stated: Ending | None) -> Conclusion | None:
    source = run.exit_mark
    if source is None or source.mark is None or (status := source.mark.exit_code) is None:
        return None
    time = _exited(source)
    is_current = status != 0 and stated and time - stated.time < _SAME_INCIDENT
    ending = ending_of(Exit(status), time, stated if is_current else None)
    assert ending is not None
    if ending.state in (State.ENDED, State.FINISHED) and status:  # Its script calls this a failure.
        ending = Ending(State.CRASHED, Cause.KILLED)
    if ending.state is State.CRASHED and not (stated and ending.message == stated.message != ""):
        ending = replace(ending, message=code_message(status))
    return Conclusion(replace(ending, time=time), Reason.MARKED_EXIT, time, -inf, status)


def by_process(memory: RunMemory, stated: Ending | None) -> Conclusion | None:
    if memory.gone_at is None or memory.exit is None:
        return None
    if memory.is_presumed and memory.exit.status == 0 and stated and stated.state is State.CRASHED:
        return None  # The file is a fact, and its job a guess.
    return _conclude(memory.exit, memory.gone_at, stated, memory)


def _conclude(
    exit_: Exit, time: float, stated: Ending | None, memory: RunMemory
) -> Conclusion | None:
    if (ending := ending_of(exit_, time, stated)) is None:
        return None
    if ending.state is State.ENDED:
        reason = Reason.TERMINATED
    elif stated is not None and ending.time == stated.time:
        reason = reason_of_stated(ending)
    else:
        is_recorded = exit_.cause or exit_.cancelled or exit_.requeued
        reason = Reason.SYSTEM_RECORD if is_recorded else Reason.EXIT_STATUS
    wait = last_flush(memory) if ending.state in (State.ENDED, State.CRASHED) else 0
    if is_error(exit_.status):
        wait = LAST_FLUSH
    return Conclusion(ending, reason, time, time + wait, exit_.status)


def explained(conclusion: Conclusion, run: Run, memory: RunMemory, job: Job) -> Conclusion:
    """Gives an exit code that no error in the log goes with whatever else is known."""
    ending = conclusion.ending
    if ending.message != code_message(conclusion.status) or not is_error(conclusion.status):
        return conclusion
    if known := _as_first_read(ending, memory):
        return conclusion._replace(ending=known)
    if memory.gone_at and job.alive:  # The last words may be the next command's.
        return conclusion
    return conclusion._replace(ending=_with_last_words(ending, run))


def _as_first_read(ending: Ending, memory: RunMemory) -> Ending | None:
    """Its log may since have gone on to another job."""
    known, since = memory.failure, max(ending.time - LAST_WORDS, memory.launched_at or 0)
    if known and known.message != ending.message and since < known.time < ending.time + LAST_FLUSH:
        place = memory.place if memory.message == known.message else ""
        return Ending(ending.state, known.cause, known.message, known.time, place=place)
    return None


def _with_last_words(ending: Ending, run: Run) -> Ending:
    logs = sorted(run.sources, key=lambda one: -one.modified)
    recent = (one for one in logs if -LAST_WORDS < one.modified - ending.time < LAST_FLUSH)
    words = next(filter(None, (last_words(one.last_bytes) for one in recent)), "")
    return replace(ending, message=f"{ending.message}; the log ends: {words}") if words else ending


def reason_of_stated(ending: Ending) -> Reason:
    reasons = {
        State.CRASHED: Reason.FATAL_ERROR,
        State.CANCELLED: Reason.CANCELLED,
        State.ENDED: Reason.TERMINATED,
    }
    return reasons.get(ending.state, Reason.FINISHED)


def last_flush(memory: RunMemory) -> float:
    return _SCHEDULER_ANSWERS if memory.job_id else LAST_FLUSH


class RecordedLaunch:
    """A run's latest launch under `training-exporter run`, with a record for each node."""

    def __init__(self, sources: Sequence[SourceSummary], now: float) -> None:
        self._now = now
        records = [(source, source.record) for source in sources if source.record]
        newest = max(records, key=lambda pair: _began(pair[0]), default=None)
        self._records = [
            (source, record)
            for source, record in records
            if newest and (source is newest[0] or record.launch == newest[1].launch != "")
        ]
        self.first: LaunchRecord | None = newest[1] if newest else None
        self.began = min((_began(source) for source, _ in self._records), default=None)
        # Its record, for as long as its `run` is there to restart or stop it.
        is_watched = newest and newest[1].acts_on and self._silence(*newest) < _LOST_AFTER
        self.watched: LaunchRecord | None = self.first if is_watched else None

    @property
    def previous_failure(self) -> Ending | None:
        """The one after which `run` began this launch."""
        return self._as_ending(self.first.previous_failure) if self.first else None

    def stop(self, stated: Ending | None) -> Conclusion | None:
        """If `run` has stopped it for good. What the job printed as it went is then no cause."""
        record = self.first
        if record is None or self.watched or not (ending := self._as_ending(record.failure)):
            return None
        time = next(_exited(source) for source, one in self._records if one is record)
        if stated and stated.message == ending.message:
            ending = replace(stated, retryable=False)
        else:
            ending = replace(ending, time=time)  # Steps may have gone on until then.
        return Conclusion(ending, Reason.STOPPED_BY_RUN, time, -inf, record.exit_status)

    def hides(self, ending: Ending | None) -> bool:
        """Whether its success is only that of a script which went on after training had failed."""
        if not (self.first and self.first.is_shell and ending and self.began):
            return False
        return ending.state is State.CRASHED and ending.time >= self.began

    def _as_ending(self, failure: LaunchFailure | None) -> Ending | None:
        if failure is None or self.first is None or self.began is None:
            return None
        message = shorten(mask_secrets(" ".join(failure.message.split())), _MESSAGE_BYTES)
        time = min(failure.time - self.first.started + self.began, self._now)
        return Ending(State.CRASHED, failure.cause, message, time, suspects=failure.suspects)

    @property
    def is_going(self) -> bool:
        return any(self._silence(*pair) < _LOST_AFTER for pair in self._unfinished())

    def _unfinished(self) -> list[tuple[SourceSummary, LaunchRecord]]:
        return [pair for pair in self._records if pair[1].exit_status is None]

    def _silence(self, source: SourceSummary, record: LaunchRecord) -> float:
        return self._now - (source.last_output or source.modified) - record.heartbeat_interval

    def conclusion(self, stated: Ending | None, memory: RunMemory, job: Job) -> Conclusion | None:
        if stated and self.began and stated.time < self.began - 1:
            stated = None
        known = memory.exit if memory.exit and (memory.gone_at or 0) > (self.began or 0) else Exit()
        exited = [pair for pair in self._records if pair[1].exit_status is not None]
        failed = [pair for pair in exited if pair[1].exit_status]
        if failed or (exited and not self._unfinished()):
            # When one node fails, the launcher ends the others with SIGTERM.
            source, record = min(failed or exited, key=_how_late)
            time = _exited(source) if failed else max(_exited(one) for one, _ in exited)
            was_killed = record.out_of_memory and signal_of(record.exit_status) is signal.SIGKILL
            cause = Cause.HOST_OUT_OF_MEMORY if was_killed else known.cause
            exit_ = replace(known, status=record.exit_status, cause=cause)
            if stated and stated.cause is Cause.COMMUNICATION and not stated.suspects:
                stated = replace(stated, suspects=self._lost_nodes())
            return _conclude(exit_, time, stated, memory)
        for source, record in self._unfinished():
            silence = self._silence(source, record)
            time = self._now - silence
            if record.pid in job.pids:
                continue  # It is stopped, or cannot write.
            if memory.gone_at and silence > LAST_FLUSH and abs(time - memory.gone_at) < LAST_WORDS:
                # Only SIGKILL takes the job and leaves its wrapper no time to say so. After an
                # error of the job's own, the wrapper is more likely just late.
                has_erred = stated is not None and stated.state is State.CRASHED
                guess = None if has_erred else -signal.SIGKILL
                exit_ = replace(known, status=known.status or guess)
                return _conclude(exit_, memory.gone_at, stated, memory)
            if silence >= _LOST_AFTER:
                lost = Ending(State.CRASHED, Cause.NODE_LOST, f"no heartbeat from {record.host}")
                is_echo = stated is None or stated.cause is Cause.COMMUNICATION
                lost = replace(lost, suspects=self._lost_nodes())
                ending = replace(lost, time=time) if is_echo or not stated else stated
                return Conclusion(ending, Reason.NO_HEARTBEAT, time, -inf)
        return None

    def _lost_nodes(self) -> tuple[Suspect, ...]:
        """When several nodes all fall silent, the fault is more likely the disk's or ours."""
        hosts = {record.host for _, record in self._records}
        silences = {one.host: self._silence(source, one) for source, one in self._unfinished()}
        lost = {host for host, silence in silences.items() if silence >= _LOST_AFTER}
        if len(hosts) > 1 and all(silences.get(host, 0) >= _LOST_AFTER / 2 for host in hosts):
            return ()
        return tuple(Suspect(None, host, SuspectReason.GONE) for host in sorted(lost))


def _began(source: SourceSummary) -> float:
    return source.time_of(Milestone.LAUNCH) or source.modified


def _exited(source: SourceSummary) -> float:
    """A file written during a pass is dated at the pass's start, perhaps before the last step."""
    time = source.time_of(Milestone.EXIT) or source.modified
    return source.modified if 0 < source.modified - time < _SLOW_PASS else time


def _how_late(pair: tuple[SourceSummary, LaunchRecord]) -> tuple[bool, float]:
    return signal_of(pair[1].exit_status) is signal.SIGTERM, _exited(pair[0])
