"""The numbers of one source: gives tags their roles and feeds every point to the detectors."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import nan

import numpy as np

from training_exporter.config.runs import RunSettings
from training_exporter.core.arrays import Floats, Ints
from training_exporter.core.incidents import Track
from training_exporter.core.observations import Launch, Scalars, TensorStats
from training_exporter.core.snapshot import NamedValue
from training_exporter.core.vocabulary import Objective, Role
from training_exporter.detectors.suite import DetectorSuite
from training_exporter.formats.frameworks import WITH_RUNNING_MEANS, guess_framework
from training_exporter.formats.objective import beside_reward, guess_objective
from training_exporter.formats.roles import (
    Assignment,
    Unit,
    assign_roles,
    guess_role,
    stated_role,
)
from training_exporter.sources.curves import CurveBuilder
from training_exporter.sources.goodput import TimeAccount
from training_exporter.sources.loss_history import LossHistory
from training_exporter.sources.pace import Pace
from training_exporter.sources.tag_table import (
    DROPPED,
    EVALUATION,
    TRAINING,
    TagTable,
    TagWriter,
)

Listener = Callable[[Track | TensorStats | Launch], None]

# Tags that count in training steps. The first that a run has sets its pace.
_STEP_ROLES = (Role.LOSS, Role.REWARD, Role.GRAD_NORM, Role.LEARNING_RATE, Role.EPOCH)
_SPEED_ROLES = (Role.TOKENS_PER_SECOND, Role.SAMPLES_PER_SECOND)
_DRAWN_ROLES = set(Role) - {Role.LOSS, Role.EPOCH, Role.LOSS_SCALE}  # The loss has its history.
_MIN_GAP_BETWEEN_TAGS = 0.01
_MAX_OTHER_LOSSES = 8  # Each costs as much to judge as the chosen one.


class RolesChanged(Exception):
    """Points were judged under a role, name or objective that no longer holds: start again."""


class Measurements:
    def __init__(self, settings: RunSettings, table: TagTable) -> None:
        self._settings = settings
        self.table = table
        self.listener: Listener | None = None
        self.can_start_again = True  # False where there is no file to read again.
        self.declared_framework = ""
        self.framework = ""
        self.objective = settings.detection.objective or Objective.SUPERVISED
        self.roles: dict[Role, Assignment] = {}
        self.detectors = DetectorSuite(settings.detection)
        self.pace = Pace()
        self.loss = LossHistory()
        self.curves: dict[Role, CurveBuilder] = defaultdict(
            CurveBuilder
        )  # Of the other roles that are drawn.
        self.measured_speed = CurveBuilder()
        self._last_point: tuple[int, float] | None = None
        self.account = TimeAccount(settings.stall)
        self.tensors: dict[str, TensorStats] = {}
        self.pacing_slot: int | None = None
        self.pacing_step: int | None = None
        self.step: int | None = None
        self.launches_with_points = 1
        self.rollbacks = 0
        self.training_points = self.evaluation_points = 0
        self.training_time = self.evaluation_time = nan
        self._followed: dict[int, tuple[Role | None, Unit, str]] = {}
        self._last_orders: dict[int, int] = {}
        self._losses: list[int] = []
        self._retired: frozenset[int] = frozenset()  # The losses of an earlier phase.
        self._order = 0
        self.launch_order = 0  # So many points are from before the last launch or rollback.
        self._first_step = 0
        self.awaits_point = False  # All its points are an earlier launch's.

    def add(self, writer: TagWriter, scalars: Scalars, times: Floats) -> None:
        table, steps, values = self.table, scalars.steps, scalars.values
        has_new_tags = len(scalars.tags) > len(writer.slots)
        if has_new_tags:
            table.learn_tags(writer, scalars.tags)
        slots = writer.slots[scalars.tag_ids]
        if slots.min() == DROPPED:
            kept = slots != DROPPED
            slots, steps, times, values = slots[kept], steps[kept], times[kept], values[kept]
        if table.movement.add(slots, values, table.is_candidate) or has_new_tags:
            self._assign_roles(self.can_start_again)
        table.count(slots)
        counted, taken_over = table.arbitrate(writer, slots, steps, times)
        if counted is not None:
            slots, steps = slots[counted], steps[counted]
            times, values = times[counted], values[counted]
        if self.pacing_slot in taken_over:
            self.relaunch(writer.opened)
            self.rollbacks += 1
        if len(slots):
            self._note_work(slots, steps, times)
            table.store(slots, steps, times, values, self._order)
            if len(self._losses) > 1:
                self._follow_phases()
            self._feed(slots, steps, times, values)
            self.step = self._current_step()

    def add_tensor(self, writer: TagWriter, stats: TensorStats, max_tensors: int) -> None:
        if not self._settings.tags.allows(stats.tag):
            return
        if writer.folder:
            stats = replace(stats, tag=f"{writer.folder}/{stats.tag}")
        if stats.tag not in self.tensors and len(self.tensors) >= max_tensors:
            self.table.dropped = self.table.dropped or 1
            return
        self.tensors[stats.tag] = stats
        self.detectors.feed_tensor(stats)
        if self.listener:
            self.listener(stats)

    def relaunch(self, time: float) -> None:
        self.pace.interrupt()
        self._last_point = None
        if self._order > self.launch_order:
            self.launches_with_points += 1
            self.launch_order = self._order
            self.awaits_point = True
            self.loss.begin_launch()
            self.account.relaunch()
            self.detectors.relaunch()
            if self.listener:
                self.listener(Launch(time))

    def _follow_phases(self) -> None:
        retired = self.table.earlier_phase(self._losses, self.launch_order)
        if retired != self._retired:
            self._retired = retired
            self._assign_roles(may_start_again=False)

    def _assign_roles(self, may_start_again: bool) -> None:
        table, settings = self.table, self._settings
        lives, firsts = table.movement.lives.tolist(), table.movement.firsts.tolist()
        self.framework = self.declared_framework or guess_framework({key.tag for key in table.keys})
        seconds = table.movement.seconds.tolist()
        self.roles = assign_roles(
            table.keys, self.framework, settings.roles, lives, firsts, self._retired, seconds
        )
        guesses = (guess_role(key, self.framework) for key in table.keys)
        self._losses = [at for at, guess in enumerate(guesses) if guess and guess.role is Role.LOSS]
        objective = settings.detection.objective or guess_objective(table.keys, lives, self.roles)
        beside = beside_reward(table.keys) if Role.REWARD in self.roles else []
        others = [] if objective is Objective.SUPERVISED else self._other_losses()
        followed = self._to_follow(beside + others)
        pacing = next((self.roles[role].slot for role in _STEP_ROLES if role in self.roles), None)
        changed = [
            s for s in {*followed, *self._followed} if followed.get(s) != self._followed.get(s)
        ]
        if (
            table.points[changed].any()
            or (pacing != self.pacing_slot and self.training_points)
            or (objective is not self.objective and self.loss.count)
        ):
            if may_start_again:
                raise RolesChanged
            if pacing != self.pacing_slot:
                self.detectors = DetectorSuite(settings.detection)
                self.loss, self.pace, self.pacing_step = LossHistory(), Pace(), None
        self._followed, self.pacing_slot, self.objective = followed, pacing, objective
        self.detectors.set_objective(objective)
        self.detectors.set_beside_reward([table.names[slot] for slot in beside])
        self.detectors.add_other_losses([table.names[slot] for slot in others])

    def _other_losses(self) -> list[int]:
        """A critic can blow up while the policy's loss, of normalised advantages, shows nothing."""
        if self._settings.roles.get(Role.LOSS, "") is None:  # Losses are not to be judged.
            return []
        taken, keys = {slot for slot, _ in self.roles.values()}, self.table.keys
        others = [at for at in self._losses if at not in taken and stated_role(keys[at])]
        return others[:_MAX_OTHER_LOSSES]

    def _to_follow(self, without_role: list[int]) -> dict[int, tuple[Role | None, Unit, str]]:
        names = self.table.names
        followed: dict[int, tuple[Role | None, Unit, str]] = {
            slot: (None, Unit(), name)
            for slot, name in enumerate(names)
            if self.listener or slot in without_role or self.detectors.wants(name)
        }
        for role, (slot, unit) in self.roles.items():
            followed[slot] = (role, unit, names[slot])
        return followed

    def _note_work(self, slots: Ints, steps: Ints, times: Floats) -> None:
        kinds = self.table.kinds[slots]
        training = np.flatnonzero(kinds == TRAINING)
        if not self.training_points and (epoch := self.roles.get(Role.EPOCH)):
            # Lightning logs the epoch beside everything, also when it only tests.
            training = training[(slots[training] != epoch.slot) | (steps[training] > 0)]
        if len(training):
            if self.pacing_slot is None:
                self._pace_by_any_tag(steps[training], times[training])
            self.training_points += len(training)
            self.training_time = float(times[training[-1]])
        if len(training) < len(slots) and len(evaluation := np.flatnonzero(kinds == EVALUATION)):
            self.evaluation_points += len(evaluation)
            self.evaluation_time = float(times[evaluation[-1]])

    def _pace_by_any_tag(self, steps: Ints, times: Floats) -> None:
        apart = ~(np.diff(times, prepend=self.training_time) < _MIN_GAP_BETWEEN_TAGS)
        self.pace.add(steps[apart], times[apart])

    def _feed(self, slots: Ints, steps: Ints, times: Floats, values: Floats) -> None:
        tracks = []
        for slot, (role, unit, name) in self._followed.items():
            rows = (slots == slot).nonzero()[0]
            if not len(rows):
                continue
            order = rows + self._order
            track = Track(name, role, steps[rows], times[rows], unit.convert(values[rows]), order)
            if role is Role.LOSS and self.framework in WITH_RUNNING_MEANS:
                epoch = self.roles.get(Role.EPOCH)
                track = replace(track, epoch_starts=steps[slots == epoch.slot] if epoch else None)
            self._last_orders[slot] = int(order[-1])
            if slot == self.pacing_slot:
                self._follow_pacing_tag(track)
            if role is Role.EVAL_LOSS:
                self.account.add_evaluations(track.times)
            if role is not None and role in _DRAWN_ROLES:
                self.curves[role].add(track.steps, track.values)
            if self.listener:
                self.listener(track)
            elif role not in _SPEED_ROLES or self.detectors.wants(name):
                tracks.append(track)
        self._order += len(slots)
        if tracks:
            self.detectors.feed(tracks)

    def _follow_pacing_tag(self, track: Track) -> None:
        steps = track.steps
        backwards = (steps[1:] < steps[:-1]).nonzero()[0] + 1
        if len(backwards) or (self.pacing_step is not None and steps[0] < self.pacing_step):
            self.rollbacks += 1
            self.launch_order = int(track.order[backwards[-1] if len(backwards) else 0])
        if self.pacing_step is None:
            self._first_step = int(steps[0])
        elif self.awaits_point and steps[0] <= self._first_step:
            self.pace = self.pace.begun_afresh()  # Perhaps after a quick trial.
        self.pacing_step, self.awaits_point = int(steps[-1]), False
        self.pace.add(steps, track.times)
        self.account.add(steps, track.times)
        if Role.STEP_DURATION not in self.roles:
            self._draw_speed(steps, track.times)
        if track.role is Role.LOSS:
            self.loss.add(steps, track.times, track.values)

    def _draw_speed(self, steps: Ints, times: Floats) -> None:
        """For a run that logs no speed, from the times of its points."""
        before, self._last_point = self._last_point, (int(steps[-1]), float(times[-1]))
        if len(steps) > 1:
            advances, gaps, steps = np.diff(steps), np.diff(times), steps[1:]
            if (usable := (advances > 0) & (gaps > 0)).any():
                self.measured_speed.add(steps[usable], gaps[usable] / advances[usable])
        elif before and steps[0] > before[0] and times[0] > before[1]:
            self.measured_speed.add(steps, (times - before[1]) / (steps - before[0]))

    def is_current(self, role: Role) -> bool:
        """Whether it has been logged since the last launch or rollback."""
        slot = self.roles[role].slot if role in self.roles else DROPPED
        return self._last_orders.get(slot, -1) >= self.launch_order

    def _current_step(self) -> int | None:
        """Tags that have not been logged again since a rollback are left out."""
        if self.pacing_step is not None:
            current = (self.roles[role].slot for role in _STEP_ROLES if self.is_current(role))
            return max([self.pacing_step, *(int(self.table.steps[slot]) for slot in current)])
        table = self.table
        if not (self.training_points or self.evaluation_points):
            return None
        best = np.lexsort((table.steps, -table.points, -table.kinds, table.points == 0))[0]
        return int(table.steps[best])

    def named_values(self) -> dict[Role, NamedValue]:
        table = self.table
        return {
            role: NamedValue(
                table.names[slot], int(table.steps[slot]), float(unit.convert(table.values[slot]))
            )
            for role, (slot, unit) in self.roles.items()
            if table.points[slot]
        }
