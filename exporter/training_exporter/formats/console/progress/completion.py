"""Decides, by how far training has come, whether the words of a finish are its end."""

from training_exporter.formats.console.emitter import Emitter
from training_exporter.formats.console.lines import readable
from training_exporter.formats.console.progress.bars import Bars
from training_exporter.formats.console.progress.global_step import EpochHeading
from training_exporter.formats.console.progress.metric_lines import MetricLines
from training_exporter.formats.console.recognition.announcements import minutes_left
from training_exporter.formats.console.recognition.finishes import Finish

_MAX_WORDINGS = 64
_UNPRINTED_SHARE = 0.02  # The last steps of a plan may have no line of their own.
_UNPRINTED_MINUTES = 30
_TIMES_OF_A_REFRAIN = 2  # An early stop that was outlived once may have ended a first stage.


class Completion:
    def __init__(
        self, emitter: Emitter, heading: EpochHeading, bars: Bars, lines: MetricLines
    ) -> None:
        self._emitter, self._heading, self._bars, self._lines = emitter, heading, bars, lines
        self._first_fold, self._has_folds_left = 1, False  # They outlast a launch: each is one.
        self.reset()

    def reset(self) -> None:
        self._said: dict[str, dict[int, int]] = {}  # Each wording's first steps, and their epochs.
        self._inferred_at: int | None = None  # The step at which inference last began.

    def note_fold(self, fold: int, folds: int) -> None:
        self._first_fold = min(self._first_fold, fold)
        if folds:
            self._has_folds_left = fold + 1 - self._first_fold < folds

    def note_inference(self) -> None:
        self._inferred_at = self._emitter.step

    def is_told_by(self, finish: Finish, text: str, last_values: bytes) -> bool:
        if not (finish.is_stated or finish.is_sign_off):
            return False
        outlived = self._note_words(text)
        is_too_early = finish.may_be_of_epoch and self._epoch() < 2
        is_refrain = len(outlived) >= (_TIMES_OF_A_REFRAIN if finish.is_early_stop else 1)
        is_refrain |= self._epoch() - 1 in outlived
        if finish.is_stated and self._stands(finish, is_refrain or is_too_early):
            return True
        is_new = finish.is_sign_off and not (outlived or is_too_early)
        return is_new and self._may_be_over(text, last_values)

    def _note_words(self, text: str) -> list[int]:
        """Returns the epochs in which they came at an earlier step."""
        words, step = "".join(filter(str.isalpha, text)), self._emitter.step
        if step is None or (words not in self._said and len(self._said) >= _MAX_WORDINGS):
            return []
        said = self._said.setdefault(words, {})
        if len(said) < _TIMES_OF_A_REFRAIN:
            said.setdefault(step, self._epoch())
        return [epoch for at, epoch in said.items() if at != step]

    def _stands(self, finish: Finish, may_be_routine: bool) -> bool:
        emitter = self._emitter
        if finish.ends_fit and self._has_folds_left:
            return False
        if finish.is_early_stop:
            return emitter.step is not None and not may_be_routine  # Before a step, a setting.
        if emitter.ending and (finish.is_timing or self._is_short_of_plan()):
            return False  # A handler or a `finally` prints these too.
        is_doubtful = finish.is_in_own_words and may_be_routine
        return not (is_doubtful and emitter.step and self._is_short_of_plan())

    def _may_be_over(self, sign_off: str, last_values: bytes) -> bool:
        """Whether words such as "Done!" can mean all of the training, and that it went well."""
        emitter, heading = self._emitter, self._heading
        if emitter.step is None or emitter.framework is None or emitter.ending:
            return False
        if emitter.planned is not None:
            return not self._is_short_of_plan()
        if minutes_left(readable(last_values)) > _UNPRINTED_MINUTES:
            return False
        if heading.epochs:
            return (heading.epoch or 0) >= heading.epochs - 1 + heading.first_epoch
        return self._inferred_at != emitter.step or "train" in sign_off.lower()

    def _epoch(self) -> int:
        bar = self._bars.main
        parts = (self._heading, self._lines.counter, bar.counter if bar else None)
        return max(part.epoch or 0 for part in parts if part)

    def _is_short_of_plan(self) -> bool:
        planned = self._emitter.planned or 0
        unprinted = max(1, self._lines.stride, planned * _UNPRINTED_SHARE)
        return (self._emitter.step or 0) + unprinted < planned
