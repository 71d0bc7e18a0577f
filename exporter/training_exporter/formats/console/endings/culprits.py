"""Tells the rank that caused a failure from those that only noticed it."""

import signal
from collections.abc import Iterable
from typing import NamedTuple

from training_exporter.core.ranks import Suspect
from training_exporter.core.vocabulary import Cause, SuspectReason
from training_exporter.formats.console.endings.tracebacks import FailureLine
from training_exporter.formats.console.recognition import witnesses
from training_exporter.formats.console.recognition.failures import Failure, Weight
from training_exporter.formats.console.recognition.matching import rank_in

_MOST_RANKS, _MOST_NAMED = 4_096, 8
_NOBODYS_FAULT = (None, Cause.TIME_LIMIT, Cause.PREEMPTED, Cause.HANGUP)
# Not SIGTERM or SIGABRT, which is what the launcher and NCCL do to the survivors.
_OWN_SIGNALS = (signal.SIGKILL, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)


class _Entry(NamedTuple):
    """Of torchrun's report."""

    host: str = ""
    rank: int | None = None
    status: int = 0
    is_root: bool = False


class Culprits:
    """What a log has said about ranks since its last step."""

    def __init__(self) -> None:
        self._has_launcher = False
        self.clear()

    def clear(self) -> None:
        self._raised: dict[int, FailureLine] = {}
        self._victims: set[int | None] = set()  # None is a writer without a rank.
        self._entry = _Entry()
        self._report: dict[int, _Entry] = {}
        self._work: dict[int, tuple[int, int]] = {}  # Enqueued and completed, in the default group.
        self._has_subgroups = False
        self._awaited: list[Suspect] = []  # As HCCL or Gloo names them.
        self._lost: list[Suspect] = []  # As Slurm does.

    def note_failure(self, found: FailureLine) -> None:
        rank = rank_in(found.writer)
        if len(self._victims) + len(self._raised) >= _MOST_RANKS:
            return
        if _is_of_victim(found):
            self._victims.add(rank)
        elif rank is not None and _is_own_error(found):
            self._raised[rank] = found

    def note_line(self, writer: str, text: str) -> None:
        self._has_launcher = self._has_launcher or bool(witnesses.LAUNCHER.search(text))
        self._note_report(text)
        if (work := witnesses.NCCL_WORK.search(text)) and (rank := rank_in(writer)) is not None:
            self._has_subgroups |= work["group"] != "0"
            if len(self._work) < _MOST_RANKS:
                self._work[rank] = int(work["enqueued"]), int(work["completed"])
        elif not self._awaited and (found := witnesses.HCCL_LOCATION.search(text)):
            reason = SuspectReason.GONE if found["lost"] else SuspectReason.BEHIND
            self._awaited = [Suspect(None, found["host"], reason, card=found["card"])]
        elif (found := witnesses.GLOO_BARRIER.search(text)) and rank_in(writer) in (0, None):
            ranks = map(int, found["ranks"].split(","))
            self._awaited = [Suspect(one, "", SuspectReason.BEHIND) for one in ranks]
        elif found := witnesses.SLURM_NODE.search(text):
            self._lose(Suspect(None, found["host"], SuspectReason.GONE))
        elif found := witnesses.SLURM_TASK.search(text):
            # srun itself kills the tasks that are left after a failure.
            is_first = not (self._lost or self._raised or self._report)
            task = int(found["task"]) if found["task"] and not self._has_launcher else None
            if found["memory"] or (is_first and found["task"] and not self._victims):
                self._lose(Suspect(task, found["host"], SuspectReason.FAILED))

    def _lose(self, suspect: Suspect) -> None:
        if suspect not in self._lost and len(self._lost) < _MOST_NAMED:
            self._lost.append(suspect)

    def _note_report(self, text: str) -> None:
        entry = self._entry
        if found := witnesses.REPORT_SECTION.search(text):
            self._entry = _Entry(is_root=bool(found["root"]))
        elif found := witnesses.REPORT_HOST.search(text):
            self._entry = _Entry(found["host"], is_root=entry.is_root)
        elif found := witnesses.REPORT_RANK.search(text):
            self._entry = entry._replace(rank=int(found["rank"]))
        elif entry.rank is not None and (found := witnesses.REPORT_STATUS.search(text)):
            if len(self._report) < _MOST_RANKS:
                self._report[entry.rank] = entry._replace(status=int(found["status"]))
            self._entry = _Entry(is_root=entry.is_root)

    def behind(self, chosen: FailureLine) -> tuple[Suspect, ...]:
        """Those to blame for the root cause."""
        if chosen.failure.cause in _NOBODYS_FAULT:
            return ()
        rank = rank_in(chosen.writer)
        is_own = _is_own_error(chosen) and not (chosen.is_detail and rank in self._victims)
        if is_own and rank is not None:
            named = self._raisers(rank, chosen)
        elif _is_of_victim(chosen) and chosen.failure.weight is not Weight.ECHO:
            named = self._lost or self._awaited or self._idle() or self._silent()
        else:
            named = self._first_to_exit() or self._lost or self._awaited
        return tuple(map(self._with_host, named[:_MOST_NAMED]))

    def silent_exit(self, chosen: FailureLine) -> FailureLine | None:
        """A rank that calls `sys.exit` prints no traceback, while the peers that lose it do."""
        first = self._first_to_exit() if chosen.failure.lost_a_peer else []
        if not first or (entry := self._report[first[0].rank or 0]).status < 0:
            return None
        message = f"rank {entry.rank} exited first, with code {entry.status}"
        return FailureLine(Failure(Cause.EXCEPTION, Weight.LAUNCHER), message, "", chosen.time)

    def _raisers(self, rank: int, chosen: FailureLine) -> list[Suspect]:
        """An error that several ranks raise alike, while none waits, is the program's."""
        name = chosen.message.partition(":")[0]
        alike = [r for r, one in self._raised.items() if one.message.startswith(name)] or [rank]
        if len(alike) > 1 and self._victims <= self._raised.keys():
            return []
        return _suspects(alike[:_MOST_NAMED], SuspectReason.FAILED, chosen.place)

    def _first_to_exit(self) -> list[Suspect]:
        """Each node's torchrun calls its own first exit the root cause, even a victim's."""
        roots = {r: e for r, e in self._report.items() if e.is_root and r not in self._victims}
        if killed := [rank for rank, entry in roots.items() if -entry.status in _OWN_SIGNALS]:
            return _suspects(killed, SuspectReason.FAILED)
        failed = [rank for rank, entry in roots.items() if entry.status > 0]
        is_clear = len(failed) == 1 and None not in self._victims
        return _suspects(failed, SuspectReason.FAILED) if is_clear else []

    def _idle(self) -> list[Suspect]:
        """With other groups about, a rank that is idle in this one may wait in another."""
        awaited = max(
            (enqueued for enqueued, done in self._work.values() if enqueued > done), default=0
        )
        idle = [r for r, (enqueued, done) in self._work.items() if enqueued == done < awaited]
        if self._has_subgroups or len(idle) > len(self._work) / 2:
            return []
        return _suspects(sorted(set(idle) - self._victims), SuspectReason.BEHIND)

    def _silent(self) -> list[Suspect]:
        """The one rank that torchrun had to stop, when every other has timed out."""
        ranks = self._report.keys() | self._victims
        silent = [r for r, e in self._report.items() if r not in self._victims and e.status < 0]
        is_whole = ranks == set(range(len(ranks))) and len(self._victims) == len(ranks) - 1
        is_stopped = all(self._report[rank].status != -signal.SIGABRT for rank in silent)
        return _suspects(silent, SuspectReason.BEHIND) if is_whole and is_stopped else []

    def _with_host(self, suspect: Suspect) -> Suspect:
        entry = self._report.get(-1 if suspect.rank is None else suspect.rank)
        if suspect.host or entry is None:
            return suspect
        return Suspect(suspect.rank, entry.host, suspect.reason, suspect.place)


def _suspects(ranks: Iterable[int], reason: SuspectReason, place: str = "") -> list[Suspect]:
    return [Suspect(rank, "", reason, place) for rank in ranks]


def _is_of_victim(found: FailureLine) -> bool:
    cause, weight, _ = found.failure
    if cause is Cause.COMMUNICATION or weight is Weight.ECHO:
        return True
    is_error = weight in (Weight.EXCEPTION, Weight.SPECIFIC)
    is_loaders = "DataLoader" in found.message
    return is_error and not is_loaders and bool(witnesses.ABOUT_PEERS.search(found.message))


def _is_own_error(found: FailureLine) -> bool:
    is_error = found.failure.weight in (Weight.EXCEPTION, Weight.SPECIFIC)
    return is_error and not _is_of_victim(found)
