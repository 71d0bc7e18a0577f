"""`loss_divergence` by orders of magnitude, which counts even for a loss not meant to fall."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from training_exporter.core.incidents import Track
from training_exporter.core.vocabulary import IncidentKind, Objective, Role
from training_exporter.detectors.base import Detector, Signal, Stretch, Symptom, point_of
from training_exporter.detectors.series import Latest
from training_exporter.detectors.streak import Streak

DIVERGENCE = Symptom(IncidentKind.LOSS_DIVERGENCE, "blow-up")
FACTOR = 100.0
# Such a loss often starts next to 0, which says nothing of its scale.
LEAST_SIZE = 0.03
LEAST_YOUNG_SIZE = 1.0
SPREAD = 10.0  # Squared returns can be this far above the square of the mean that is logged.
ASTRONOMICAL = 1e12  # Squared errors of targets that were not scaled do reach 1e11.

# In points.
IN_A_ROW = 3  # One batch with a huge KL term is ordinary.
BACK = 10
YOUNG = 64


class BlownFromTheStart(Detector):
    """The loss stays astronomical, and is unstable.

    One of huge units is steady, and one from a bad initialisation soon comes down.
    """

    kinds = (IncidentKind.LOSS_DIVERGENCE,)
    reads = Role.LOSS

    def __init__(self, margin: float) -> None:
        super().__init__(margin)
        self._streak = Streak(Symptom(DIVERGENCE.kind, "from the start"), bad=1, good=BACK)
        self._least = inf
        self._count = 0

    def feed_track(self, track: Track) -> Iterable[Signal]:
        if self._least <= ASTRONOMICAL and not self._streak.present:
            return ()
        sizes = abs(track.values)
        least = np.fmin(np.fmin.accumulate(sizes), self._least)
        self._least = float(least[-1])
        has_doubled = (least > ASTRONOMICAL) & (sizes > 2 * least) & (sizes < inf)
        ages = self._count + np.arange(len(sizes))
        self._count += len(sizes)
        is_due = (ages >= YOUNG // 2) & (ages < YOUNG)
        return self._streak.watch(track, has_doubled & is_due, good=sizes <= ASTRONOMICAL)


class BlowUp(Detector):
    """The usual size is the most that the loss held in the earlier part of the run.

    It is brought up to date each time the run doubles in length, and one doubling late, so that
    steady growth cannot carry it along.
    """

    kinds = (IncidentKind.LOSS_DIVERGENCE,)
    objectives = (Objective.REINFORCEMENT, Objective.ADVERSARIAL)

    def __init__(self, margin: float, symptom: Symptom = DIVERGENCE) -> None:
        super().__init__(margin)
        self._symptom = symptom
        self._largest_reward = Latest(unknown=0.0)
        self._count = 0
        self._sizes: list[float] = []  # The latest.
        self._usual = self._pending = self._most = 0.0
        self._returns = self._pending_returns = 0.0  # What the reward explained at those times.
        self._limit = inf
        self._present = self._was_rewarded = False
        self._against = 0  # Points in a row that contradict `_present`.
        self._since = 0

    def feed(self, stretch: Stretch) -> Iterator[Signal]:
        return self.judge(stretch.get(Role.LOSS), stretch.get(Role.REWARD))

    def judge(self, track: Track | None, rewards: Track | None) -> Iterator[Signal]:
        if rewards is not None:
            sizes = np.where(np.isfinite(rewards.values), abs(rewards.values), 0)
            largest = np.maximum(np.maximum.accumulate(sizes), self._largest_reward.value)
            rewards = replace(rewards, values=largest)
        if track is not None:
            # A value loss is a squared error in returns, and rightly grows as they do.
            explained = self._largest_reward.before(track.order, rewards) ** 2
            yield from self._follow(track, explained.tolist())
        self._largest_reward.advance(rewards)

    def _follow(self, track: Track, explained: list[float]) -> Iterator[Signal]:
        for index, size in enumerate(abs(track.values).tolist()):
            if not size < inf or not (size or self._count):
                continue
            returns = explained[index]  # Counts only as far as it has grown.
            if returns and not self._was_rewarded:
                self._was_rewarded = True
                if self._count >= YOUNG and not self._present:
                    # Until now a critic had nothing to predict, so it is young again.
                    self._count, self._sizes, self._pending, self._limit = 0, [], 0.0, inf
            is_explained = (
                size <= SPREAD * returns and size * self._returns <= self._limit * returns
            )
            if (size > self._limit and not is_explained) == self._present:
                self._against = 0
                if not self._present:
                    self._learn(size, returns)
                continue
            self._against += 1
            if self._against == 1:
                self._since = int(track.steps[index])
            if self._against == (BACK if self._present else IN_A_ROW):
                self._present, self._against = not self._present, 0
                self._pending = self._most = self._usual  # Forgets the way up.
                at = point_of(track, index)
                if self._present:
                    yield self._symptom.begins(at, self._usual, self._since)
                else:
                    yield self._symptom.ends(at)

    def _learn(self, size: float, returns: float) -> None:
        self._count += 1
        self._sizes = [*self._sizes[1 - IN_A_ROW :], size]
        if size > self._most:
            self._most = max(self._most, min(self._sizes))
        if self._count.bit_count() == 1:
            self._usual, self._pending = self._pending or self._most, self._most
            self._returns, self._pending_returns = self._pending_returns, returns
            least = LEAST_SIZE
            if self._count < YOUNG:  # A critic has yet to meet even the returns that there are.
                least, self._returns = LEAST_YOUNG_SIZE, 0.0
            self._limit = self.margin * FACTOR * max(self._usual, least)


class OtherLoss:
    """A loss beside the chosen one, such as a critic's. All that break share one incident."""

    kinds = (IncidentKind.LOSS_DIVERGENCE, IncidentKind.LOSS_NOT_FINITE)

    def __init__(self, margin: float, tag: str) -> None:
        self.tag = tag
        self._blow_up = BlowUp(margin, Symptom(DIVERGENCE.kind, f"blow-up of {tag}"))
        # A term that is not updated at every step may log the mean of nothing.
        self._not_finite = Streak(Symptom(IncidentKind.LOSS_NOT_FINITE, tag), bad=BACK, good=BACK)
        self._was_finite = self._was_relaunched = self._is_optional = False

    def feed(self, tracks: Sequence[Track], stretch: Stretch) -> Iterator[Signal]:
        own = next((track for track in tracks if track.tag == self.tag), None)
        yield from self._blow_up.judge(own, stretch.get(Role.REWARD))
        if own is not None and not self._is_optional:
            finite = np.isfinite(own.values)
            begun = np.logical_or.accumulate(finite) | self._was_finite
            self._was_finite = bool(begun[-1])
            for signal in self._not_finite.watch(own, begun & ~finite):
                yield signal
                if signal.present:
                    self._was_relaunched = False
                elif not self._was_relaunched:  # NaN in the weights would not have passed.
                    self._is_optional = True
                    break

    def relaunch(self) -> None:
        self._was_relaunched = True
