"""Has one run tell of a job's restart, however many its attempts and ranks have written."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import inf, isnan

from training_exporter.core.exit_status import is_code_message
from training_exporter.core.paths import readable_name
from training_exporter.core.snapshot import Restart
from training_exporter.core.vocabulary import LIVE_STATES, Cause, Reason, State
from training_exporter.engine.registry import Entry
from training_exporter.runs.judging.attempts import last_written
from training_exporter.runs.judging.endings import SAME_MOMENT, last_sign_of_life
from training_exporter.runs.judging.exits import LAST_WORDS, RecordedLaunch
from training_exporter.runs.judging.launches import has_stopped_for_good
from training_exporter.runs.judging.memory import RunMemory


def follow_attempts(entries: Collection[Entry], now: float, page_delay: float) -> list[Entry]:
    """Returns the runs that changed. No order of reading or linking changes where it settles."""
    known = [entry for entry in entries if entry.memory.attempts]
    by_restarter: dict[str, list[Entry]] = defaultdict(list)
    for entry in known:
        for restarter in entry.memory.attempts:
            by_restarter[restarter].append(entry)
    changed = []
    for earlier in (entry for entry in known if _is_untold(entry.memory, now - page_delay)):
        related = {one for name in earlier.memory.attempts for one in by_restarter[name]}
        if heirs := _next_attempts(earlier, related - {earlier}, now):
            heirs.sort(key=lambda one: (one.memory.unannounced is None, one.run.key))
            before = {one: one.memory for one in (earlier, *heirs)}
            if not earlier.memory.superseded_at:
                earlier.memory = _superseded(earlier.memory, _failure(earlier, heirs[0], now), now)
            for heir in heirs:
                heir.memory = _with_count(heir.memory, earlier.memory)
            _pass_on_restart(earlier, heirs, now)
            changed += [one for one, memory in before.items() if one.memory != memory]
    return changed


def pass_restarts_to_leads(entries: Collection[Entry], now: float) -> None:
    untold = [one for one in entries if one.memory.lead and one.memory.unannounced]
    by_key = {readable_name(one.run.key): one for one in entries} if untold else {}
    for entry in untold:
        if (known := entry.memory.lead) and (lead := by_key.get(known.run)):
            _pass_on_restart(entry, [lead], now)


def _is_untold(memory: RunMemory, paged_before: float) -> bool:
    """Whether people have yet to hear what became of the run."""
    if memory.superseded_at:
        return memory.unannounced is not None
    has_failed = memory.state in (State.CRASHED, State.ENDED)
    return memory.state in LIVE_STATES or (has_failed and (memory.decided_at or 0) >= paged_before)


def _next_attempts(earlier: Entry, related: Collection[Entry], now: float) -> list[Entry]:
    written = last_written(earlier.run, earlier.memory) if related else inf
    return [later for later in related if _is_next_attempt(later, earlier, written, now)]


def _is_next_attempt(later: Entry, earlier: Entry, written: float, now: float) -> bool:
    """Without a restart between them, the job's script has only gone on to its next trial."""
    ours, theirs = earlier.memory.attempts, later.memory.attempts
    since = [name for name in ours.keys() & theirs.keys() if written <= theirs[name].began]
    if later.run.is_candidate or not since or _were_side_by_side(later, earlier):
        return False
    if counted := [name for name in since if theirs[name].number is not None]:
        return any((theirs[name].number or 0) > (ours[name].number or 0) for name in counted)
    cause = _failure(earlier, later, now).cause
    awaits_restart = earlier.memory.reason is Reason.AWAITING_RESTART
    return cause is Cause.PREEMPTED or (cause is not None and awaits_restart)


def _were_side_by_side(later: Entry, earlier: Entry) -> bool:
    """Then it is another task of the job, which was quicker to resume."""
    consoles = {one.key for one in earlier.run.former_logs}
    births = (one.first_output for one in later.run.kept_sources if one.key not in consoles)
    return min(filter(None, births), default=inf) < last_sign_of_life(earlier.run.kept_sources)


def _superseded(memory: RunMemory, failure: Restart, now: float) -> RunMemory:
    has_counted = (memory.counted_at or 0) >= failure.time
    return replace(
        memory,
        superseded_at=now,
        restarts=memory.restarts + (not has_counted),
        counted_at=now,
        unannounced=None if memory.has_told_of(failure) else failure,
        failure=None,
    )


def _with_count(heir: RunMemory, earlier: RunMemory) -> RunMemory:
    """The console that it takes over still ends in the failure, which is now counted."""
    if heir.restarts >= earlier.restarts:
        return heir
    return replace(heir, restarts=earlier.restarts, counted_at=earlier.superseded_at, failure=None)


def _pass_on_restart(entry: Entry, heirs: Sequence[Entry], now: float) -> None:
    """The run keeps it until it has been told, since an heir may yet go or get a lead."""
    if (restart := entry.memory.unannounced) is None:
        return
    leads = [one for one in heirs if not (one.memory.superseded_at or one.memory.lead)]
    is_told = any(one.memory.has_told_of(restart) for one in heirs)
    is_over = bool(leads) and all(has_stopped_for_good(one.memory, now) for one in leads)
    if is_told or is_over or any(one.memory.state is State.CRASHED for one in leads):
        entry.memory = replace(entry.memory, unannounced=None)
    elif teller := next((one for one in leads if not _awaits_files(one, entry, now)), None):
        restart = _failure(entry, teller, now) if entry.memory.superseded_at else restart
        known = filter(None, (restart, teller.memory.unannounced))
        teller.memory = replace(teller.memory, unannounced=max(known, key=_how_telling))


def _how_telling(restart: Restart) -> tuple[bool, bool, float]:
    return restart.cause is not None, not is_code_message(restart.message), restart.time


def _awaits_files(later: Entry, earlier: Entry, now: float) -> bool:
    """The old run's console is a run of its own only until the attempt's other files show."""
    log, *others = later.run.sources
    is_console = not others and log.key in (one.key for one in earlier.run.former_logs)
    state, since = later.memory.state, later.memory.decided_at or 0
    return is_console and later.is_live and (state is State.STARTING or now < since + LAST_WORDS)


def _failure(earlier: Entry, later: Entry, now: float) -> Restart:
    """If we were slow or away, its console had moved on before the error in it was read."""
    written, memory = last_written(earlier.run, earlier.memory), earlier.memory
    noted = (one for one in (memory.failure, memory.unannounced) if one)
    known = next((one for one in noted if one.time > written - SAME_MOMENT), Restart(written))
    if known.cause not in (None, Cause.EXCEPTION):
        return known
    logs = (*earlier.run.sources, *earlier.run.former_logs, *later.run.sources)
    endings = (one for log in logs for one in (*log.earlier_endings, *log.withdrawn_endings))
    errors = [one for one in endings if one and one.state is State.CRASHED]
    dated = (one for one in errors if one.time > written - SAME_MOMENT)
    error = (
        RecordedLaunch(later.run.records, now).previous_failure
        or min(dated, key=lambda one: one.time, default=None)
        or (errors[-1] if errors and isnan(errors[-1].time) and not known.cause else None)
    )
    return known._replace(cause=error.cause, message=error.message) if error else known
