"""`loss_collapse`: NaN in disguise. Hugging Face's Trainer logs it as 0; Megatron leaves it out."""

from collections.abc import Iterator
from heapq import merge
from itertools import pairwise
from math import inf, isfinite, nan
from statistics import median

import numpy as np

from training_exporter.core.arrays import Ints
from training_exporter.core.incidents import Track
from training_exporter.core.vocabulary import IncidentKind, Objective, Role
from training_exporter.detectors.base import Detector, Point, Signal, Stretch, Symptom, point_of
from training_exporter.detectors.scale import CHANCE, NEGLIGIBLE
from training_exporter.detectors.series import Latest
from training_exporter.detectors.streak import Streak

ZEROS = Symptom(IncidentKind.LOSS_COLLAPSE, "zeros")
DEAD = Symptom(IncidentKind.LOSS_COLLAPSE, "no gradient")

# In points.
HISTORY = 64
BRIEF = 3  # Zeros in a row, for a loss that has no way of being 0.
LONG = 20  # For one that has.
CALIBRATION = 20  # An fp16 run may skip this many first steps while it finds its loss scale.

PROOF = 4  # The loss and another tag must have taken turns this often.
_NONE = np.empty(0, np.int64)


class NoGradient(Detector):
    """The loss has been 0 since the launch, and no gradient shows that it is alive."""

    kinds = (IncidentKind.LOSS_COLLAPSE,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._has_lived = self._had_lived = False
        self.relaunch()

    def relaunch(self) -> None:
        self._had_lived |= self._has_lived  # Then zeros may be a converged loss, rounded.
        self._norm, self._has_lived, self._zeros = nan, False, 0
        self._first: Point | None = None

    def feed(self, stretch: Stretch) -> Iterator[Signal]:
        if self._has_lived:
            return
        # A policy has no gradient until one of its answers earns more than another.
        needed = LONG if self.objective is Objective.REINFORCEMENT else BRIEF
        needs_loss = self.objective is Objective.SUPERVISED and not self._had_lived
        tracks = filter(None, map(stretch.get, (Role.LOSS, Role.GRAD_NORM, Role.EVAL_LOSS)))
        for _, role, at in merge(*map(_in_order, tracks)):
            is_dead = False
            if role is Role.EVAL_LOSS:
                is_dead = not isfinite(at.value)
            elif role is Role.GRAD_NORM:
                self._norm = at.value
            elif role is Role.LOSS:
                if at.value or 0 < self._norm < inf:
                    self._has_lived = True
                    yield DEAD.ends(at)
                    return
                self._first, self._zeros = self._first or at, self._zeros + 1
                is_dead = self._norm == 0 and self._zeros > needed
                is_dead |= needs_loss and self._zeros > LONG
            if is_dead and (first := self._first):
                yield DEAD.begins(at._replace(tag=first.tag, value=0.0), None, first.step)


def _in_order(track: Track) -> Iterator[tuple[int, Role | None, Point]]:
    for index, order in enumerate(track.order):
        yield order, track.role, point_of(track, index)


class LossCollapse(Detector):
    kinds = (IncidentKind.LOSS_COLLAPSE,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._norm = Latest(unknown=1.0)  # Alive, until it says otherwise.
        self._evaluation = Latest(unknown=0.0)
        self._hidden = Streak(
            Symptom(IncidentKind.LOSS_COLLAPSE, "hidden"), bad=2, good=BRIEF, steps=4
        )
        self._first_step: int | None = None
        self._history: list[float] = []
        self._zeros = 0  # In a row.
        self._others = 0  # In a row, while collapsed.
        self._collapsed = False
        self._may_be_zero = False
        self._needed = inf
        self._level: float | None = None  # Before the zeros.
        self._since = 0

    def relaunch(self) -> None:
        self._hidden.relaunch()
        self._evaluation = Latest(unknown=0.0)

    def feed(self, stretch: Stretch) -> Iterator[Signal]:
        track, norms = stretch.get(Role.LOSS), stretch.get(Role.GRAD_NORM)
        evaluations = stretch.get(Role.EVAL_LOSS)
        if track is not None:
            if self._first_step is None:
                self._first_step = int(track.steps[0])
            if self._zeros or self._collapsed or self._hidden.present or not track.values.all():
                yield from self._judge(track, norms, evaluations, self._first_step)
            else:
                self._history = (self._history + track.values[-HISTORY:].tolist())[-HISTORY:]
        self._norm.advance(norms)
        self._evaluation.advance(evaluations)

    def _judge(
        self, track: Track, norms: Track | None, evaluations: Track | None, first_step: int
    ) -> Iterator[Signal]:
        values, offset = self._history + track.values.tolist(), len(self._history)
        norm, zero = self._norm.before(track.order, norms), track.values == 0
        if self.objective is Objective.REINFORCEMENT:
            # GRPO's advantages cancel in the loss, though not in its gradient.
            zero &= ~((norm > 0) & (norm < inf))
            self._may_be_zero = True
        yield from self._watch_zeros(track, zero.tolist(), values, offset)
        broken = zero & ~np.isfinite(norm)
        for index in np.flatnonzero(broken & (track.steps < first_step + CALIBRATION)).tolist():
            broken[index] = any(_before(values, offset + index))
        broken |= zero & ~np.isfinite(self._evaluation.before(track.order, evaluations))
        yield from self._hidden.watch(
            track, broken, lambda index: _level(_before(values, offset + index))
        )
        self._history = values[-HISTORY:]

    def _watch_zeros(
        self, track: Track, zeros: list[bool], values: list[float], offset: int
    ) -> Iterator[Signal]:
        for index, is_zero in enumerate(zeros):
            if not is_zero:
                self._may_be_zero = self._may_be_zero or (self._zeros > 0 and not self._collapsed)
                self._zeros, self._others = 0, self._others + 1
                if self._collapsed and self._others == BRIEF:
                    self._collapsed = False
                    yield ZEROS.ends(point_of(track, index))
                continue
            self._zeros, self._others = self._zeros + 1, 0
            if self._zeros == 1:
                self._since, self._needed = int(track.steps[index]), inf
            elif self._zeros == BRIEF:
                self._weigh(_before(values, offset + index)[: 1 - BRIEF])
            if self._zeros >= self._needed and not self._collapsed:
                self._collapsed = True
                yield ZEROS.begins(point_of(track, index), self._level, self._since)

    def _weigh(self, before: list[float]) -> None:
        """Decides how many zeros in a row would be a collapse, after these values."""
        if before.count(0.0) > len(before) / 10:
            return
        sizes = [abs(value) for value in before if value and isfinite(value)]
        # One or two small values may be the exceptions in a loss that is mostly 0.
        if not sizes or (len(sizes) < BRIEF and min(sizes) < CHANCE):
            return
        size = median(sizes)
        resolution = min((b - a for a, b in pairwise(sorted(set(sizes)))), default=inf)
        rounded_away = size < 10 * min(resolution, NEGLIGIBLE)
        # A loss that converges arrives at 0: its last value is no larger than its last moves.
        arrived = max(sizes[-5:]) < size / 2 and sizes[-1] < max(
            10 * NEGLIGIBLE, max(sizes[-5:]) - sizes[-1]
        )
        if rounded_away or arrived:
            return
        doubtful = self._may_be_zero or size < NEGLIGIBLE or any(value < 0 for value in before)
        self._needed, self._level = LONG if doubtful else BRIEF, _level(before)


def _before(values: list[float], index: int) -> list[float]:
    return values[max(0, index - HISTORY) : index]


def _level(values: list[float]) -> float | None:
    usable = [value for value in values if value and isfinite(value)]
    return median(usable[-5:]) if usable else None


class MissingLoss(Detector):
    """The loss stops while other tags go on."""

    kinds = (IncidentKind.LOSS_COLLAPSE,)

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._companions = {
            role: Companion(Symptom(IncidentKind.LOSS_COLLAPSE, f"only {role}"))
            for role in (Role.LEARNING_RATE, Role.GRAD_NORM)
        }
        self._last: Point | None = None

    def relaunch(self) -> None:
        for companion in self._companions.values():
            companion.relaunch()

    def feed(self, stretch: Stretch) -> Iterator[Signal]:
        losses = stretch.get(Role.LOSS)
        for role, companion in self._companions.items():
            yield from companion.watch(stretch.get(role), losses, self._last)
        if losses is not None:
            self._last = point_of(losses, -1)


class Companion:
    """Counts another tag's points between one loss and the next."""

    def __init__(self, symptom: Symptom) -> None:
        self._symptom = symptom
        self._gap = 0  # Since the last loss.
        self._widest = 0
        self._turns = 0
        self._missing = False

    def relaunch(self) -> None:
        self._gap = self._turns = 0

    def watch(
        self, own: Track | None, losses: Track | None, last: Point | None
    ) -> Iterator[Signal]:
        if own is None and not (self._gap or self._missing):
            return
        order = _NONE if own is None else own.order
        # How many of its points come before each loss.
        turns = _NONE if losses is None else order.searchsorted(losses.order)
        if self._is_routine(turns, len(order)):
            self._gap = len(order) - int(turns[-1])
            return
        for index, (start, stop) in enumerate(pairwise([0, *turns.tolist(), len(order)])):
            allowed = 3 * self._widest + 2 - self._gap
            if own is not None and stop - start > allowed >= 0 and self._turns >= PROOF:
                before = point_of(losses, index - 1) if losses is not None and index else last
                yield from self._report(point_of(own, start + allowed), before)
            self._gap += stop - start
            if losses is not None and index < len(turns):
                self._close_gap(follows_loss=index > 0 or last is not None)
                if self._missing:
                    self._missing = False
                    yield self._symptom.ends(point_of(losses, index))

    def _is_routine(self, turns: Ints, count: int) -> bool:
        """Whether there is a loss, and nothing to report or learn."""
        if self._missing or self._turns < PROOF or not len(turns):
            return False
        between = int((turns[1:] - turns[:-1]).max()) if len(turns) > 1 else 0
        return max(self._gap + int(turns[0]), between, count - int(turns[-1])) <= self._widest

    def _close_gap(self, follows_loss: bool) -> None:
        if self._gap and follows_loss:
            self._turns += 1
            self._widest = max(self._widest, self._gap)
        self._gap = 0

    def _report(self, at: Point, loss: Point | None) -> Iterator[Signal]:
        if loss is not None and at.step > loss.step:
            self._missing = True
            expected = loss.value if isfinite(loss.value) else None
            yield self._symptom.begins(at._replace(tag=loss.tag, value=nan), expected, loss.step)
