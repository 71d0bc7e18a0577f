"""Records the values that a bar shows."""

from math import isinf, nan

from training_exporter.formats.console.emitter import Emitter
from training_exporter.formats.console.recognition import keys
from training_exporter.formats.console.recognition.layout import LineLayout

_MAX_TAGS = 1024


class BarValues:
    """A bar repeats its values. A step's are those of its last redraw, less the unchanged ones.

    A loss stuck at zero, infinity or NaN is repeated, because there the repetition matters.
    """

    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._held: tuple[LineLayout, bytes, int] | None = None
        self.last: dict[str, float] = {}  # As last recorded.
        self._epoch: int | None = None

    def reset(self) -> None:
        self._held, self.last, self._epoch = None, {}, None

    def hold(self, layout: LineLayout, line: bytes, step: int, epoch: int | None) -> None:
        if self._held and self._held[2] != step:
            self.commit()
        if layout.tags:
            self._held = (layout, line, step)
        if epoch != self._epoch and epoch is not None:
            self._epoch = epoch
            self._emitter.record((keys.EPOCH,), (epoch,), step, nan)

    def commit(self) -> None:
        if not self._held:
            return
        (layout, line, step), self._held = self._held, None
        if len(self.last) > _MAX_TAGS:
            self.last.clear()
        fresh = {
            tag: value
            for tag, value in zip(layout.names(line), layout.values(line), strict=True)
            if _is_fresh(tag, value, self.last.get(tag))
        }
        self.last.update(fresh)
        if fresh and layout.supersedes:
            self._emitter.reopen_step()
        if fresh:
            self._emitter.record(tuple(fresh), list(fresh.values()), step, nan)


def _is_fresh(tag: str, value: float, last: float | None) -> bool:
    is_nan = value != value
    if tag == keys.LOSS and (is_nan or value == 0 or isinf(value)):
        return True
    return value != last and not (is_nan and last != last)
