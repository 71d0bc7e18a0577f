"""Links runs to their processes, and through those to their logs, cards and scheduler jobs."""

import os
import socket
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from training_exporter.core.paths import is_within, readable_name, relative_to
from training_exporter.core.processes import CardUse, Exit, Job, JobClues, Place, ProcessId, Writer
from training_exporter.core.vocabulary import State
from training_exporter.engine.authorships import Authorships
from training_exporter.engine.registry import Entry
from training_exporter.files.disk import Disk, Mounts
from training_exporter.machine.processes.table import ProcessTable
from training_exporter.machine.ranks.members import Roll
from training_exporter.machine.slurm import Slurm
from training_exporter.runs.grouping.marks import recorded_log
from training_exporter.runs.judging.exits import LAST_FLUSH, LAST_WORDS
from training_exporter.runs.judging.memory import RunMemory
from training_exporter.runs.judging.resources import NO_JOB
from training_exporter.runs.run import Run
from training_exporter.sources.summary import Milestone, SourceSummary

_NEWEST_FILES = 64
_QUIET_RUNS_LINKED = 20
_SILENCE_WORTH_ASKING = 30.0


class Machine(NamedTuple):
    """What the pipeline may ask about the machine that it runs on."""

    processes: ProcessTable | None
    find_card_use: Callable[[Mapping[str, Job]], CardUse] = lambda _jobs: CardUse()
    pids_on_cards: Callable[[], set[int]] = set


class Candidate(NamedTuple):
    anchors: tuple[ProcessId, ...]
    seen_at: float


class ProcessLink:
    def __init__(self, machine: Machine, disk: Disk, memories: Mapping[str, RunMemory]) -> None:
        self._machine = machine
        self._disk = disk
        self._slurm = Slurm()
        table = machine.processes
        self._roll = Roll(table.procfs, socket.gethostname()) if table else None
        if table:
            disk.deleted_files = table.outputs.deleted
        self._real_paths: dict[str, str] = {}
        self._earlier_real_paths: dict[str, str] = {}
        self._linked_logs: set[str] = set()  # Real paths.
        self._handed: set[tuple[ProcessId, ...]] = set()
        self.candidates: dict[str, Candidate] = {}  # By the watched path of their output.
        self.authorships = Authorships(memories)
        self.card_use = CardUse()

    def find_candidates(self, real_roots: Mapping[str, str], now: float) -> list[str]:
        """The logs of those that are new."""
        if self._machine.processes is None or not real_roots:
            return []
        reals, on_cards = tuple(real_roots.values()), self._machine.pids_on_cards()
        found = self._machine.processes.candidates(reals, self._linked_logs, on_cards)
        known = {
            p: one for p, one in self.candidates.items() if abs(now - one.seen_at) < LAST_WORDS
        }
        self.candidates = dict(known)
        for file, anchors in found.items():
            path = _watched_path(file, real_roots)
            self.candidates[path] = Candidate(tuple(sorted(anchors, key=repr)), now)
        return [
            path
            for path, one in self.candidates.items()
            if path not in known or known[path].anchors != one.anchors
        ]

    def note_authors(
        self, real_roots: Mapping[str, str], sources: Collection[SourceSummary], now: float
    ) -> None:
        if self._machine.processes is None or self._roll is None:
            return
        copies = {self._real(log): command for log, command in _going_commands(sources) if log}
        printers = self._machine.processes.printers(tuple(real_roots.values()), copies)
        logs = (one.path for one in sources if printers and one.traits.shared)
        self.authorships.note(printers, self._roll, {self._real(log): log for log in logs}, now)

    def update(
        self, entries: Sequence[Entry], logs: Collection[str], now: float, patient: bool
    ) -> list[Entry]:
        """Returns the runs whose resources changed. Only the `patient` wait for the scheduler."""
        self._earlier_real_paths, self._real_paths = self._real_paths, {}
        first_seen = {entry for entry in entries if entry.awaits_link}
        for entry in first_seen:
            entry.awaits_link = False
        self._hand_over_candidates(entries, now)
        mounts = cache(Mounts)
        clues = {one.run.key: self._clues(one, mounts, now) for one in _worth_linking(entries)}
        processes = self._machine.processes
        jobs = processes.look(clues) if processes else {}
        self.card_use = self._machine.find_card_use(jobs)
        self._linked_logs = {file for job in jobs.values() for file in job.console_files}
        # Their names go into the state file, which holds only valid text.
        valid = (path for path in logs if self._linked_logs and readable_name(path) == path)
        by_real_path = {self._real(path): path for path in valid}
        recorded = self._scheduler_exits(entries, jobs, now, patient)
        changed = []
        for entry in entries:
            key, known = entry.run.key, entry.resources
            job, cards = jobs.get(key, NO_JOB), self.card_use.runs.get(key, {})
            exit_ = recorded.get(entry)
            has_changed = (job, cards, exit_) != (known.job, known.cards, known.scheduler_exit)
            if has_changed:
                changed.append(entry)
            # What is dead at our first look may have died at any time since we last saw it.
            died_unseen = entry in first_seen and not job.alive
            if has_changed or job.alive:
                seen_at = entry.memory.anchored_at if died_unseen else now
                entry.resources = replace(
                    known,
                    job=job,
                    job_seen_at=seen_at,
                    cards=cards,
                    scheduler_exit=exit_,
                    card_model=next(
                        (self.card_use.models.get(card, "") for card in cards), known.card_model
                    ),
                )
            consoles = () if job.is_presumed else job.console_files  # They may be another run's.
            if own := [by_real_path[file] for file in consoles if file in by_real_path]:
                entry.memory = replace(entry.memory, logs=tuple(sorted(own)))
        return changed

    def _hand_over_candidates(self, entries: Sequence[Entry], now: float) -> None:
        """One may have died by the time its log is a run, which must still learn how."""
        self._handed &= {candidate.anchors for candidate in self.candidates.values()}
        if len(self._handed) == len(self.candidates):
            return
        taken = {anchor for entry in entries for anchor in entry.memory.anchors}
        self._handed |= {c.anchors for c in self.candidates.values() if taken >= {*c.anchors}}
        for entry in entries:
            memory = entry.memory
            if memory.anchors or (memory.gone_at and memory.step is not None):
                continue
            for candidate in filter(None, (self.candidates.get(s.path) for s in entry.run.sources)):
                if candidate.anchors not in self._handed:
                    self._handed.add(candidate.anchors)
                    entry.memory = replace(
                        memory, anchors=candidate.anchors, anchored_at=now, gone_at=None, exit=None
                    )

    def _clues(self, entry: Entry, mounts: Callable[[], Mounts], now: float) -> JobClues:
        is_known = entry.memory.anchors or entry.memory.gone_at or entry.run.consoles
        sources = entry.run.kept_sources if is_known else entry.run.step_sources
        paths = [path for source in sources for path in source.paths[-_NEWEST_FILES:]]
        named = dict.fromkeys([*sources, *(one for one in entry.run.sources if one.traits.tracks)])
        names = [name for source in named for name in source.writers[-_NEWEST_FILES:]]
        has_own_files = entry.run.has_events or entry.run.consoles
        going = [] if has_own_files else _going_commands(entry.run.records)
        steps = (one.time_of(Milestone.STEP) or 0 for one in sources if one.stepped_live)
        stepped_at, place = max(steps, default=0), None
        is_stepping = stepped_at > (entry.memory.gone_at or 0) + LAST_FLUSH
        is_claimed = entry.memory.anchors or entry.run.records or any(one.pid for one in names)
        if is_stepping and entry.memory.state is State.RUNNING and not is_claimed:
            path = self._real(entry.run.key)
            is_local = not mounts().remote_mount_of(path)
            place = Place(path, sources[0].owner, is_local, stepped_at, now)
        return JobClues(
            commands=tuple(command for _, command in going),
            recorded_logs=frozenset(self._real(log) for log, _ in going if log),
            writers=tuple(Writer(n.pid, n.host, n.created) for n in names if n.pid and n.created),
            files=frozenset(map(self._real, paths)),
            known=entry.memory.anchors,
            restarter=entry.memory.restarter if entry.memory.anchors else None,
            is_stepping=is_stepping,
            place=place,
            is_other_rank=entry.memory.is_other_rank,
        )

    def _scheduler_exits(
        self, entries: Sequence[Entry], jobs: Mapping[str, Job], now: float, patient: bool
    ) -> dict[Entry, Exit]:
        """Slurm is asked only about live runs whose processes are gone, or silent and unseen."""
        ages, silent = {}, {}
        for entry in entries:
            shown = entry.snapshot
            if shown is None or not (shown.job_id and entry.is_live):
                continue
            job, last_output = jobs.get(entry.run.key, NO_JOB), shown.last_output or now
            gone_at = now if job.exit and entry.memory.anchors else entry.memory.gone_at
            if not job.alive and (gone_at or now - last_output > _SILENCE_WORTH_ASKING):
                is_fresh = now - (gone_at or 0) < LAST_WORDS
                ages[shown.job_id] = 2.0 if is_fresh else _SILENCE_WORTH_ASKING
                silent[entry] = shown.job_id, last_output
        answers = self._slurm.jobs(ages, now, wait=patient)
        exits = {}
        for entry, (job_id, last_output) in silent.items():
            answer = answers.get(job_id)
            if answer is None or answer.exit is None:
                continue
            # A script's status is that of its last command, whatever failed before.
            hides_failure = answer.exit.status == 0 and _states_a_crash(entry.run)
            is_current = last_output < (
                answer.ended + LAST_WORDS if answer.ended else answer.asked_at
            )
            if is_current and not hides_failure:
                exits[entry] = answer.exit
        return exits

    def _real(self, path: str) -> str:
        real = self._real_paths.get(path) or self._earlier_real_paths.get(path)
        if real is None:
            try:
                real = self._disk.call(path, os.path.realpath)
            except OSError:
                return path
        self._real_paths[path] = real
        return real


def _watched_path(file: str, real_roots: Mapping[str, str]) -> str:
    root, real = next(pair for pair in real_roots.items() if is_within(file, pair[1]))
    return os.path.normpath(os.path.join(root, relative_to(file, real)))


def _going_commands(sources: Iterable[SourceSummary]) -> list[tuple[str | None, Writer]]:
    """Those under `run`, each with the log that it keeps for them."""
    return [
        (recorded_log(source), Writer(record.pid, record.host, record.heartbeat))
        for source in sources
        if (record := source.record) and record.exit_status is None
    ]


def _states_a_crash(run: Run) -> bool:
    return any(one.ending and one.ending.state is State.CRASHED for one in run.sources)


def _worth_linking(entries: Sequence[Entry]) -> list[Entry]:
    """A job that hung before we came, or lingers after its end, still holds its cards."""
    entries = [entry for entry in entries if not entry.run.is_left_over]
    going = [entry for entry in entries if entry.is_live or entry.memory.anchors]
    quiet = [
        (entry, entry.snapshot.last_output or 0)
        for entry in entries
        if entry.snapshot and not (entry.snapshot.archived or entry.is_live or entry.memory.anchors)
    ]
    quiet.sort(key=lambda pair: pair[1], reverse=True)
    return going + [entry for entry, _ in quiet[:_QUIET_RUNS_LINKED]]


def logs_by_process(entries: Iterable[Entry]) -> dict[str, list[str]]:
    """For each log, the latest run seen writing it, and any that was still going beside that."""
    writers: dict[str, list[Run]] = defaultdict(list)
    with_logs = [one for one in entries if one.memory.logs and not one.run.sources[0].traits.shared]
    keys = {readable_name(one.run.key) for one in with_logs}
    for entry in with_logs:
        if not (entry.memory.lead and entry.memory.lead.run in keys):  # Its lead gets them.
            for log in entry.memory.logs:
                writers[log].append(entry.run)

    def began(run: Run) -> float:
        return run.sources[0].first_output or 0

    def going(runs: list[Run]) -> list[str]:
        latest = max(runs, key=began)
        return [r.key for r in runs if r is latest or (r.last_progress or 0) > began(latest)]

    return {log: going(runs) for log, runs in writers.items()}
