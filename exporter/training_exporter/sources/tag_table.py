"""The latest point of every tag of one source, as columns indexed by slot."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan

import numpy as np

from training_exporter.config.runs import RunSettings, matches_any
from training_exporter.core.arrays import Floats, Ints, Mask
from training_exporter.core.snapshot import Scalar
from training_exporter.formats.roles import (
    TagKey,
    guess_role,
    is_evaluation,
    is_housekeeping,
    overridden_role,
)
from training_exporter.sources.movement import Movement

DROPPED = -1
HOUSEKEEPING, EVALUATION, TRAINING = range(3)
_NOBODY = -1
_ROOM_FOR_ROLES = 200
_MISSED_POINTS = 2
# Writers buffer for up to two minutes; one that is further behind has stopped.
_WRITER_LAG = 150.0


@dataclass
class TagWriter:
    """One file's share of a table."""

    number: int
    folder: str = ""
    is_new_process: bool = True  # False if the same process wrote an earlier file.
    opened: float = nan
    slots: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # By the parser's tag id.
    met: set[int] = field(default_factory=set)  # Slots that it has shared with another file.


class TagTable:
    def __init__(self, settings: RunSettings, max_tags: int) -> None:
        self._settings = settings
        self._max_tags = max_tags
        self._slots: dict[TagKey, int] = {}
        self.keys: list[TagKey] = []
        self.names: list[str] = []
        self.dropped = 0
        self.kinds: Ints = np.empty(0, np.int64)
        self.is_candidate: Mask = np.empty(0, np.bool_)  # For a role.
        self.movement = Movement()
        self._forget_points()

    def without_points(self) -> "TagTable":
        """For a replay, in which roles and names are then settled from the start."""
        table = copy.copy(self)
        table._slots, table.keys = dict(self._slots), list(self.keys)
        table.movement = self.movement.for_replay()
        table._forget_points()
        return table

    def _forget_points(self) -> None:
        size = len(self.keys)
        self.points: Ints = np.zeros(size, np.int64)
        self.steps: Ints = np.zeros(size, np.int64)
        self.values: Floats = np.zeros(size)
        self.times: Floats = np.zeros(size)
        self.owners: Ints = np.full(size, _NOBODY, np.int64)
        self._first_steps: Ints = np.zeros(size, np.int64)
        # Where each tag's first and last point stand among all points.
        self._begins: Ints = np.zeros(size, np.int64)
        self.ends: Ints = np.zeros(size, np.int64)

    def learn_tags(self, writer: TagWriter, tags: Sequence[str]) -> None:
        known = len(self.keys)
        slots = [self._admit(TagKey(writer.folder, tag)) for tag in tags[len(writer.slots) :]]
        writer.slots = np.concatenate([writer.slots, np.array(slots, np.int64)])
        if len(self.keys) > known:
            self._grow(self.keys[known:])

    def latest(self, after: int = 0) -> dict[str, Scalar]:
        """Of the tags that have been logged since the first `after` points."""
        points = self.points * (self.ends > after) if after else self.points
        rows = map(Scalar, points.tolist(), self.steps.tolist(), self.values.tolist())
        return {name: row for name, row in zip(self.names, rows, strict=True) if row.points}

    def _may_have_role(self, key: TagKey) -> bool:
        return bool(guess_role(key) or overridden_role(key, self._settings.roles))

    def _admit(self, key: TagKey) -> int:
        if key in self._slots:
            return self._slots[key]
        may_have_role = self._may_have_role(key)
        if matches_any(self._settings.tags.exclude, key.tag):
            return DROPPED
        if not may_have_role and not self._settings.tags.allows(key.tag):
            return DROPPED
        if len(self.keys) >= self._max_tags and not (may_have_role and self._earns_room(key)):
            self.dropped += 1
            return DROPPED
        self._slots[key] = len(self.keys)
        self.keys.append(key)
        return self._slots[key]

    def _earns_room(self, key: TagKey) -> bool:
        """Beyond the limit, only a tag that might win a role."""
        guess = guess_role(key)
        if guess is None or len(self.keys) < self._max_tags + _ROOM_FOR_ROLES:
            return True
        rivals = (guess_role(other) for other in self.keys)
        return all(r.score < guess.score for r in rivals if r and r.role is guess.role)

    def _grow(self, added: Sequence[TagKey]) -> None:
        for column in ("points", "steps", "values", "times", "_first_steps", "_begins", "ends"):
            old = getattr(self, column)
            setattr(self, column, np.concatenate([old, np.zeros(len(added), old.dtype)]))
        self.owners = np.concatenate([self.owners, np.full(len(added), _NOBODY)])
        self.kinds = np.concatenate([self.kinds, [_kind(key) for key in added]])
        self.is_candidate = np.append(self.is_candidate, list(map(self._may_have_role, added)))
        self.movement.grow(len(added))
        shared = Counter(key.tag for key in self.keys)
        self.names = [
            f"{key.folder}/{key.tag}" if key.folder and shared[key.tag] > 1 else key.tag
            for key in self.keys
        ]

    def arbitrate(
        self, writer: TagWriter, slots: Ints, steps: Ints, times: Floats
    ) -> tuple[Mask | None, list[int]]:
        """Which rows count where several files write one tag, and the slots that were taken over.

        A later launch takes a tag over. Of ranks that write it side by side, the first to bring
        each step counts.
        """
        strangers = self.owners[slots] != writer.number
        if not strangers.any():
            return None, []
        taken = []
        for slot, row in zip(*np.unique(slots, return_index=True), strict=True):
            owner = self.owners[slot]
            if owner == writer.number or slot in writer.met:
                continue
            writer.met.add(int(slot))
            alongside = writer.opened < self.times[slot] and steps[row] <= self._first_steps[slot]
            if owner == _NOBODY or not alongside:
                self.owners[slot], self._first_steps[slot] = writer.number, steps[row]
                if owner != _NOBODY:
                    taken.append(int(slot))
        lead = times - self.times[slots]
        ahead = ((steps > self.steps[slots]) & (lead > -_WRITER_LAG)) | (lead > _WRITER_LAG)
        counted = ahead | (self.owners[slots] == writer.number)
        self.owners[slots[counted]] = writer.number
        return (None if counted.all() else counted), taken

    def count(self, slots: Ints) -> None:
        self.points += np.bincount(slots, minlength=len(self.keys))

    def store(self, slots: Ints, steps: Ints, times: Floats, values: Floats, order: int) -> None:
        """`order` points came before these."""
        orders, is_new = np.arange(order + 1, order + 1 + len(slots)), self.ends == 0
        # Where a slot is assigned several times, NumPy keeps the last.
        self.steps[slots], self.times[slots], self.values[slots] = steps, times, values
        self.ends[slots] = orders
        if self.ends[is_new].any():
            rows = is_new[slots].nonzero()[0][::-1]
            self._begins[slots[rows]] = orders[rows]

    def earlier_phase(self, rivals: Sequence[int], launch_order: int) -> frozenset[int]:
        """The rivals that had all ended when the others began, in a new launch or long ago."""
        by_start = sorted((s for s in rivals if self.ends[s]), key=self._begins.__getitem__)
        for at in range(len(by_start) - 1, 0, -1):
            old, heir = by_start[:at], by_start[at]
            last = max(old, key=self.ends.__getitem__)
            if self.ends[last] > self._begins[heir]:
                continue
            gap = (self.steps[last] - self._first_steps[last]) / max(1, self.points[last] - 1)
            is_overdue = self.steps[heir] - self.steps[last] > _MISSED_POINTS * gap > 0
            if self.ends[last] <= launch_order < self._begins[heir] or is_overdue:
                return frozenset(old)
        return frozenset()


def _kind(key: TagKey) -> int:
    if is_evaluation(key):
        return EVALUATION
    return HOUSEKEEPING if is_housekeeping(key) and not guess_role(key) else TRAINING
