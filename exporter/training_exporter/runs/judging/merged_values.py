"""The numbers of a run. Where several formats hold the same one, it is taken from only one."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from math import inf, isfinite
from typing import TypeVar

from training_exporter.core.incidents import Incident
from training_exporter.core.observations import TensorStats
from training_exporter.core.snapshot import NamedValue, Scalar
from training_exporter.core.vocabulary import IncidentKind, Objective, Role
from training_exporter.formats.frameworks import EPOCHS_HPARAM, TABLE_EPOCHS_HPARAMS, TOKEN_COUNTERS
from training_exporter.formats.roles import TagKey, guess_role
from training_exporter.runs.run import Run
from training_exporter.sources.summary import Milestone, SourceSummary

_LEFT_BEHIND_SECONDS = 600.0
_Value = TypeVar("_Value")


class MergedValues:
    def __init__(self, run: Run, remembered_step: int | None = None) -> None:
        self.sources = _by_trust(run)
        self.values: dict[Role, NamedValue] = {}
        self.owners: dict[Role, SourceSummary] = {}
        for source in self.sources:
            for role, value in source.values.items():
                if role not in self.values:
                    self.values[role], self.owners[role] = value, source
        counting = [source for source in self.sources if source.step is not None]
        self.main = counting[0] if counting else None
        self._in_step = [source for source in counting if _counts_alike(counting[0], source)]
        self._tags = run.settings.tags
        self.hparams = _first_wins([source.hparams for source in self.sources])
        self.step = self._step(remembered_step)
        self.planned_steps, self.reached_plan = self._plan()
        self._derive_speed()

    def _step(self, remembered: int | None) -> int | None:
        """A bar leads only if we saw it move: otherwise it may be an earlier launch's."""
        current = [self.main] if self.main else []
        logs = (one for one in self._in_step if one.traits.free_text)
        current += [one for one in logs if one.stepped_live or one.step == remembered]
        return max((source.step or 0 for source in current), default=None)

    def _plan(self) -> tuple[int | None, bool]:
        for source in (*self._in_step, *(one for one in self.sources if one.step is None)):
            # A run that is past a plan was resumed with a longer one.
            if source.planned_steps is not None and source.planned_steps >= (self.step or 0):
                # A hand-written loop's bar may count only one epoch.
                is_certain = not source.traits.free_text or bool(source.framework)
                furthest = max((one.step or 0 for one in self._in_step), default=0)
                return source.planned_steps, is_certain and furthest >= source.planned_steps
        rows = next(filter(None, map(self.hparams.get, TABLE_EPOCHS_HPARAMS)), None)
        for table in (one for one in self._in_step if one.traits.joins and one.counts_epochs):
            if isinstance(rows, float) and (last := int(rows) - (table.first_step == 0)) >= (
                self.step or 0
            ):
                return last, table.step == last
        epoch, epochs = self.values.get(Role.EPOCH), self.hparams.get(EPOCHS_HPARAM)
        if epoch and isinstance(epochs, float | int) and epoch.step > 0 and epoch.value > 0:
            steps = epoch.step / epoch.value * epochs
            return (round(steps) if isfinite(steps) else None), False
        return None, False

    @property
    def at_last_step(self) -> bool:
        """Whether the plan, certain or not, leaves room for no further line."""
        if self.reached_plan or not self.planned_steps or self.main is None:
            return self.reached_plan
        step, main = max(one.step or 0 for one in self._in_step), self.main
        if main.framework:  # It would have said so.
            return False
        counts_from_zero = main.first_step == 0
        return step + main.pace.stride > self.planned_steps - counts_from_zero

    def _derive_speed(self) -> None:
        if self.step is None or (seconds := self.seconds_per_step()) is None:
            return
        self.values.setdefault(Role.STEP_DURATION, NamedValue("", self.step, seconds))
        owner = self.owners.get(Role.TOKENS_PER_SECOND)
        if owner and owner.was_resumed:  # The logged speed then counts earlier launches' tokens.
            for tokens in filter(None, map(owner.scalars.get, TOKEN_COUNTERS)):
                if tokens.step > 0:
                    logged = self.values[Role.TOKENS_PER_SECOND]
                    speed = tokens.value / tokens.step / seconds
                    self.values[Role.TOKENS_PER_SECOND] = logged._replace(value=speed)

    def seconds_per_step(self) -> float | None:
        for one in self._in_step:
            if seconds := (
                one.bar_seconds_per_step
                or one.pace.seconds_per_step
                or one.bar_pace.seconds_per_step
            ):
                return seconds
        logged = self.values.get(Role.STEP_DURATION)
        return logged.value if logged and isfinite(logged.value) and logged.value > 0 else None

    def seconds_left(self) -> float | None:
        seconds = self.seconds_per_step()
        if self.planned_steps is not None and self.step is not None and seconds is not None:
            return max(self.planned_steps - self.step, 0) * seconds
        # Event files may count epochs while the log counts batches.
        for one in self.sources:
            if one.planned_steps and one.step is not None and one.bar_seconds_per_step:
                return max(one.planned_steps - one.step, 0) * one.bar_seconds_per_step
        return None

    @cached_property
    def exported_tags(self) -> list[tuple[SourceSummary, Mapping[str, Scalar]]]:
        """A second format adds only what the first lacks."""
        exported = []
        taken: set[str] = set()
        for source in self.sources:
            own = {one.tag for role, one in self.values.items() if self.owners.get(role) is source}
            scalars = source.scalars
            if taken or self._tags.include:
                scalars = {
                    name: scalar
                    for name, scalar in scalars.items()
                    if name in own or (self._tags.allows(name) and _adds_to(taken, name))
                }
            if source is not self.sources[-1]:
                taken.update(map(_plain, scalars))
            exported.append((source, scalars))
        return exported

    @property
    def objective(self) -> Objective | None:
        owner = self.owners.get(Role.LOSS) or self.owners.get(Role.REWARD)
        return owner.objective if owner else None

    def scalars(self) -> Mapping[str, Scalar]:
        return _first_wins([scalars for _, scalars in self.exported_tags])

    def curves(self) -> dict[Role, Sequence[tuple[int, float]]]:
        """A speed that no source logs is measured by the one that counts the steps."""
        owners = {Role.STEP_DURATION: self.main, **self.owners}
        curves = {r: one.curves[r] for r, one in owners.items() if one and r in one.curves}
        if with_loss := self.owners.get(Role.LOSS):
            curves[Role.LOSS] = with_loss.loss.curve
        return curves

    def tensors(self) -> Mapping[str, TensorStats]:
        return _first_wins([source.tensors for source in self.sources])

    def incidents(self) -> tuple[list[Incident], dict[tuple[IncidentKind, str], int]]:
        """Each source judges its own points; a tag's incidents count where its values do."""
        incidents: list[Incident] = []
        totals: dict[tuple[IncidentKind, str], int] = {}
        for source, scalars in self.exported_tags:
            tags = {
                tag
                for _, tag in source.incident_totals
                if tag in scalars or (source is self.sources[0] and tag not in source.scalars)
            }
            totals = {
                key: n for key, n in source.incident_totals.items() if key[1] in tags
            } | totals
            incidents += (one for one in source.incidents if one.tag in tags)
        return incidents, totals


def _first_wins(mappings: list[Mapping[str, _Value]]) -> Mapping[str, _Value]:
    if len(mappings) == 1:
        return mappings[0]
    return {name: value for some in reversed(mappings) for name, value in some.items()}


def _adds_to(taken: set[str], tag: str) -> bool:
    return not (taken and (_plain(tag) in taken or guess_role(TagKey("", tag))))


def _by_trust(run: Run) -> list[SourceSummary]:
    if len(run.sources) == 1:
        return run.sources
    with_loss = [source for source in run.sources if source.loss.count]
    newest = max(with_loss, key=lambda source: source.modified, default=None)
    # Before the end, such a file lags behind the log.
    has_final_state = any(one.traits.exact_at_end and one.ending for one in run.sources)

    def doubt(source: SourceSummary) -> tuple[bool, ...]:
        is_log = source.traits.free_text
        # Early pipeline stages log no loss, or zeros.
        says_little = is_log and not source.loss.recent_values().any()
        is_left_behind = newest is not None and _is_left_behind(source, newest)
        is_excerpt = is_log and source.turned_up
        is_coarse = is_log and source.counts_epochs
        return is_left_behind, says_little, is_log and has_final_state, is_excerpt, is_coarse

    return sorted((one for one in run.sources if not _is_the_last_jobs(one, run)), key=doubt)


def _is_the_last_jobs(source: SourceSummary, run: Run) -> bool:
    """A console on which this job has printed no step."""
    stepped = source.time_of(Milestone.STEP)
    return stepped is not None and stepped <= run.consoles.get(source.path, -inf)


def _is_left_behind(source: SourceSummary, newest: SourceSummary) -> bool:
    """An earlier launch's file, or that of a writer who buffers for very long."""
    patience = max(_LEFT_BEHIND_SECONDS, 3 * (source.pace.usual_gap or 0))
    is_old = source.modified < newest.modified - patience
    return is_old and not _counts_alike(source, newest, strictly=True)


def _counts_alike(main: SourceSummary, other: SourceSummary, strictly: bool = False) -> bool:
    """Whether two sources are at about the same step, and so count the same thing."""
    ours, theirs = main.step or 0, other.step or 0
    stride = main.pace.stride
    if main.pace.points < 2:
        stride = max(ours, 1)
    return abs(ours - theirs) <= max(2 * stride, 0 if strictly else ours / 4)


@lru_cache(maxsize=8192)
def _plain(tag: str) -> str:
    return re.sub(r"[\W_]+", "_", tag.removeprefix("train/")).lower()
