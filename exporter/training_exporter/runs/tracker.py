"""Watched paths to snapshots of runs, one pass at a time. Only one thread may use it."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from training_exporter.config.model import Config
from training_exporter.processes.model import CardUse, Job
from training_exporter.runs.channel import Channel
from training_exporter.runs.follower import Follower
from training_exporter.runs.grouping import Grouping, grouping_facts
from training_exporter.runs.joining import Joining, Machine
from training_exporter.runs.memory import RunMemory
from training_exporter.runs.review import LIVE, WatchedRun
from training_exporter.runs.run import Run
from training_exporter.runs.snapshot import Problem, RootSnapshot, RunSnapshot
from training_exporter.sources.disk import Disk
from training_exporter.sources.formats import CONSOLE
from training_exporter.sources.paths import is_within, readable_name
from training_exporter.sources.problems import Problems
from training_exporter.sources.roots import Root
from training_exporter.vocabulary import State

_log = logging.getLogger(__name__)
_UNREADABLE_GRACE = 30.0
_JOIN_SECONDS = 5.0
_QUIET_RUNS_JOINED = 20


@dataclass(frozen=True)
class Tracked:
    roots: Sequence[RootSnapshot]
    runs: Sequence[RunSnapshot] = ()
    problem_totals: Mapping[str, int] = field(default_factory=dict)
    card_use: CardUse = field(default_factory=CardUse)


class Tracker:
    def __init__(
        self,
        roots: Sequence[Root],
        config: Config,
        *,
        machine: Machine | None = None,
        memories: dict[str, RunMemory] | None = None,
        one_pass: bool = False,
    ) -> None:
        """With `one_pass`, nothing is expected to grow, and problems are not logged."""
        self._roots = roots
        self._config = config
        self._one_pass = one_pass
        self.disk = Disk()
        self.problems = Problems(quiet=one_pass)
        self.follower = Follower(roots, config, self.disk, self.problems)
        self.memories = {} if memories is None else memories
        self.watched: dict[str, WatchedRun] = {}
        self._grouping = Grouping(config)
        self._joining = Joining(machine, self.disk) if machine else None
        self._grouping_facts: dict[Channel, object] = {}
        self._runs_of: dict[Channel, list[WatchedRun]] = {}
        self._stale: set[WatchedRun] = set()
        self._withheld: set[WatchedRun] = set()
        self._next_review = self._next_scan = self._next_join = -inf
        self._ordered: Sequence[RunSnapshot] | None = None
        self._files: Counter[str] = Counter()
        self._caught_up = False
        self.memory_revision = 0

    @property
    def busy(self) -> bool:
        return self.follower.busy

    def poll(
        self, now: float, changed: Iterable[str] | None = None, budget: float = inf
    ) -> Tracked:
        """Without `changed`, which are hints, everything is scanned. `budget` is in seconds."""
        follower = self.follower
        interval = self._config.reading.scan_interval
        if changed is None or now >= self._next_scan:
            self._next_scan = now + interval
            follower.schedule_scan(now)
        follower.schedule_changes(changed or ())
        follower.look(now, time.monotonic() + budget)
        for _ in range(2):  # Regrouping can give a channel other settings, and so work to do.
            self._regroup()
            follower.read(now, time.monotonic() + budget, self._grouping.excluded, self._one_pass)
            self._take_updates()
            if not follower.rearranged:
                break
        self._regroup()
        self._caught_up = self._caught_up or (follower.has_listed_all and not follower.unread)
        self._review(now)
        if changed is None or now >= self._next_join:
            self._next_join = now + min(interval, _JOIN_SECONDS)
            self._survey(now)
            self._review(now)
        return self._publish(now)

    def shift_clock(self, seconds: float) -> None:
        for channel in self.follower.channels.all():
            channel.timeline.shift(seconds)
        for memory in self.memories.values():
            memory.shift(seconds)
        self._next_scan = self._next_join = -inf
        self._stale.update(self.watched.values())

    def _take_updates(self) -> None:
        follower = self.follower
        for channel in follower.updated:
            self._stale.update(self._runs_of.get(channel, ()))
            facts = grouping_facts(channel)
            if facts != self._grouping_facts.get(channel):
                self._grouping_facts[channel], follower.rearranged = facts, True
        follower.updated.clear()

    def _regroup(self) -> None:
        if not self.follower.rearranged:
            return
        channels = list(self.follower.channels.all())
        by_age = sorted(
            self.watched.values(),
            key=lambda one: (
                one.run.key == one.run.folder and one.run.channels[0].format is not CONSOLE,
                one.run.started or 0,
            ),
        )
        by_process = {log: one.run.key for one in by_age for log in one.memory.logs}
        runs = self._grouping.group(channels, by_process)
        self.watched = {run.key: self._watch(run) for run in runs}
        self._runs_of = defaultdict(list)
        for one in self.watched.values():
            for channel in {*one.run.channels, *one.run.marks}:
                self._runs_of[channel].append(one)
            for channel in one.run.sources:
                channel.configure(one.run.settings)
                if not channel.caught_up:
                    self.follower.unread.add(channel)
        self._grouping_facts = {c: self._grouping_facts.get(c) for c in channels}
        self._files = Counter(member.found.root.path for c in channels for member in c.members)
        present = set(self.watched.values())
        self._stale &= present
        self._withheld &= present
        self._ordered = None
        self.follower.rearranged = False

    def _watch(self, run: Run) -> WatchedRun:
        one = self.watched.get(run.key)
        if one is None:
            one = WatchedRun(run, self.memories.get(readable_name(run.key)) or RunMemory())
            self._stale.add(one)
        elif _composition(run) != _composition(one.run):
            self._stale.add(one)
        one.run = run
        return one

    def _survey(self, now: float) -> None:
        """Checkpoints, disks, processes and cards, for the runs that may still be going."""
        live = [one for one in self.watched.values() if one.is_live]
        for one in live:
            one.around.survey(one.run, self.follower.discovery.folders, self.disk, is_live=True)
        self._stale.update(live)
        if self._joining is None:
            return
        joined = [*live, *self._quiet_runs_worth_joining()]
        before = {one: one.around.job for one in joined}
        logs = (
            [c.found.path for c in self.follower.channels.all() if c.format is CONSOLE]
            if joined
            else []
        )
        if self._joining.join(joined, logs, now):
            self.follower.rearranged = True
            self._regroup()
        self._stale.update(
            one
            for one in joined
            if one.around.job != before[one] and self.watched.get(one.run.key) is one
        )
        cards = self._joining.card_use.runs
        for key, one in self.watched.items():
            if one not in before and one.around.job.alive is not None:
                one.around.job = Job()
                self._stale.add(one)
            if (one.around.cards or key in cards) and one.around.cards != cards.get(key, {}):
                one.around.cards = cards.get(key, {})
                self._stale.add(one)

    def _quiet_runs_worth_joining(self) -> list[WatchedRun]:
        """A job that hung before we came, or lingers after its end, still holds its cards."""
        quiet = [
            one
            for one in self.watched.values()
            if one.snapshot and not one.is_live and not one.snapshot.archived
        ]
        quiet.sort(
            key=lambda one: (bool(one.memory.anchors), one.snapshot and one.snapshot.last_output),
            reverse=True,
        )
        return quiet[:_QUIET_RUNS_JOINED]

    def _review(self, now: float) -> None:
        if now >= self._next_review:
            self._stale.update(one for one in self.watched.values() if one.review_at <= now)
        if not self._stale:
            return
        for one in list(self._stale):
            if self._is_ready(one, now):
                self._review_run(one, now)
                self._stale.remove(one)
        self._next_review = min((one.review_at for one in self.watched.values()), default=inf)

    def _is_ready(self, one: WatchedRun, now: float) -> bool:
        """A run that is behind its files keeps its last snapshot; one that is cut off loses it."""
        failing = [
            member.failing_since
            for channel in one.run.sources
            for member in channel.members
            if member.failing_since is not None and member.tail.offset
        ]
        if failing and now - min(failing) >= _UNREADABLE_GRACE and one not in self._withheld:
            self._withheld.add(one)
            self._ordered = None
        if not all(channel.caught_up for channel in (*one.run.channels, *one.run.marks)) or failing:
            return False
        # A log that says how it ended may not have been read, and attached, yet.
        return self._caught_up or one.memory.alive_since is None or not self._has_unread_logs()

    def _has_unread_logs(self) -> bool:
        return any(c.format is CONSOLE and c.backlog < 2**26 for c in self.follower.unread)

    def _review_run(self, one: WatchedRun, now: float) -> None:
        memory, was_live = one.memory, one.is_live
        before = (memory.state, memory.anchors, memory.gone_at, memory.logs)
        folders = self.follower.discovery.folders
        try:
            if not was_live:
                one.around.survey(one.run, folders, self.disk, is_live=False)
            state = one.review(now).state
            if was_live != (state in LIVE):
                one.around.survey(one.run, folders, self.disk, is_live=state in LIVE)
                one.review(now)
                self._next_join = min(self._next_join, now + 1)
        except Exception as error:  # One run's oddity must not stop the others.
            _log.debug("failed on %s", one.run.key, exc_info=True)
            one.snapshot, one.review_at = None, inf
            self.problems.note(
                one.run.key,
                "internal_error",
                f"not exported, after an internal {type(error).__name__}",
            )
        if memory.alive_since is not None:
            self.memories[readable_name(one.run.key)] = memory
            self.memory_revision += before != (
                memory.state,
                memory.anchors,
                memory.gone_at,
                memory.logs,
            )
        self._withheld.discard(one)
        self._ordered = None

    def _publish(self, now: float) -> Tracked:
        if self._ordered is None:
            shown = (one.snapshot for one in self.watched.values() if one not in self._withheld)
            self._ordered = sorted(filter(None, shown), key=_importance)
        runs = self._ordered
        if self.disk.unresponsive:
            runs = [run for run in runs if not any(map(self.disk.is_unresponsive, run.files))]
        problems: dict[str, list[Problem]] = defaultdict(list)
        for path, problem in self.problems.by_path():
            within = (root.path for root in self._roots if is_within(path, root.path))
            problems[
                max(within, key=len, default=self._roots[0].path if self._roots else "")
            ].append(problem)
        roots = [self._describe(root, problems[root.path], now) for root in self._roots]
        card_use = self._joining.card_use if self._joining else CardUse()
        return Tracked(roots, runs, dict(self.problems.totals), card_use)

    def _describe(self, root: Root, problems: list[Problem], now: float) -> RootSnapshot:
        discovery = self.follower.discovery
        is_cut_off = any(one.run.root is root and one.is_live for one in self._withheld)
        stuck = self.disk.unresponsive
        return RootSnapshot(
            path=readable_name(root.path),
            origin=root.origin,
            problems=problems,
            exists=root.path not in discovery.missing,
            readable=root.path not in discovery.unreadable and not is_cut_off,
            caught_up=self._caught_up,
            fresh=not any(
                is_within(root.path, place) or is_within(place, root.path) for place in stuck
            ),
            last_pass=now,
            files=self._files[root.path],
            bytes_read=self.follower.bytes_read[root.path],
        )


def _composition(run: Run) -> object:
    successor = run.successor and (run.successor.key, run.successor.started)
    members = [len(channel.members) for channel in run.channels]
    return (
        run.name,
        run.channels,
        members,
        run.marks,
        run.exit_mark,
        successor,
        run.inherited_ending,
    )


def _importance(run: RunSnapshot) -> tuple[bool, bool, float, str]:
    needs_nobody = run.historical or run.archived or run.state is State.INACTIVE
    return run.state not in LIVE, needs_nobody, -(run.last_output or 0), run.run
