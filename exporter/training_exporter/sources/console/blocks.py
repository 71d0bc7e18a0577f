"""Reads many lines at once, passing on only those that need to be read one by one.

Most of a large log is noise, or one bar drawn again and again. In a *stretch* of redraws (the same
bar, never going back, with nothing of meaning in between) the first and the last say all there is
to say about progress, and the values of those in between can be read as a table.
"""

from itertools import count

import numpy as np

from training_exporter.arrays import Floats, Ints, Mask
from training_exporter.sources.console.layout import Form, Layout
from training_exporter.sources.console.shapes import IGNORED, ZERO_DIGITS, Shape, classify
from training_exporter.sources.console.transcript import Transcript

_MIN_BULK_BYTES = 4096  # Below these, NumPy's overhead is more than it saves.
_MIN_TABLE_ROWS = 12
_IDENTITY_DIGITS = 24
_WEIGHTS = np.cumprod(np.full(_IDENTITY_DIGITS, 1_000_003, dtype=np.int64))  # A hash; it may wrap.


def read_block(transcript: Transcript, block: bytes) -> None:
    """`block` holds whole lines."""
    if len(block) >= _MIN_BULK_BYTES:
        _Block(block).read(transcript)
        return
    for line in block.split(b"\n"):
        if line:
            transcript.read(line, classify(line.translate(ZERO_DIGITS)))


class _Block:
    """The lines of a block that are not ignored, as columns."""

    def __init__(self, block: bytes) -> None:
        self._block = block
        self._bytes = np.frombuffer(block, dtype=np.uint8)
        ends = np.flatnonzero(self._bytes == ord("\n"))
        starts = np.concatenate([[0], ends[:-1] + 1])

        first_lines: dict[bytes, int] = {}
        shapes = block.translate(ZERO_DIGITS).split(b"\n")
        firsts = np.fromiter(map(first_lines.setdefault, shapes, count()), np.int64, len(ends))
        self._shapes = [classify(shape) for shape in first_lines]
        numbering = np.zeros(len(ends), dtype=np.int64)
        numbering[list(first_lines.values())] = np.arange(len(first_lines))
        kinds = numbering[firsts]

        matters = np.array([shape is not IGNORED for shape in self._shapes])[kinds]
        self._kinds, self._starts, self._ends = kinds[matters], starts[matters], ends[matters]
        self._bars = [_whole_bar(shape) for shape in self._shapes]

    def read(self, transcript: Transcript) -> None:
        if not len(self._kinds):
            return
        counts = self._integers([bar and bar.step for bar in self._bars])
        continues = self._continues_stretch(counts)
        is_inside = continues & np.append(continues[1:], False)
        has_values = np.array([bool(bar and bar.tags) for bar in self._bars])[self._kinds]
        is_superseded = np.append(counts[1:] == counts[:-1], False)
        needed = np.flatnonzero(~is_inside | (has_values & ~is_superseded))

        # Runs of inner rows, each at a new step. The first may share its step with the row before.
        edges = np.flatnonzero(np.diff(is_inside[needed], prepend=False, append=False))
        runs = edges.reshape(-1, 2)
        done = 0
        for start, end in runs[runs[:, 1] - runs[:, 0] > _MIN_TABLE_ROWS].tolist():
            self._read_rows(transcript, needed[done : start + 1])
            done = start + 1
            if self._read_table(transcript, needed[start:end], counts):
                done = end
        self._read_rows(transcript, needed[done:])

    def _read_rows(self, transcript: Transcript, rows: Ints) -> None:
        block, shapes, read = self._block, self._shapes, transcript.read
        columns = (
            self._starts[rows].tolist(),
            self._ends[rows].tolist(),
            self._kinds[rows].tolist(),
        )
        for start, end, kind in zip(*columns, strict=True):
            read(block[start:end], shapes[kind])

    def _read_table(self, transcript: Transcript, rows: Ints, counts: Ints) -> bool:
        """Reads all rows but the first, if that one was just taken for the training bar."""
        first, rows = rows[0], rows[1:]
        offset = transcript.bars.offset_if_at(int(counts[first]))
        layout = self._bars[self._kinds[first]]
        if offset is None or layout is None:
            return False
        tags = layout.names(self._block[self._starts[first] : self._ends[first]])
        table = np.column_stack([self._floats(rows, column) for column in range(len(tags))])
        transcript.bars.postfix.commit_many(tags, counts[rows] + offset, table)
        return True

    def _continues_stretch(self, counts: Ints) -> Mask:
        families: dict[object, int] = {None: 0}
        keys = (bar and _family(bar) for bar in self._bars)
        family = np.array([families.setdefault(key, len(families)) for key in keys])[self._kinds]
        identity = self._identities()
        is_same = (family[1:] == family[:-1]) & (identity[1:] == identity[:-1])
        continues: Mask = np.append(False, is_same & (family[1:] > 0) & (counts[1:] >= counts[:-1]))
        return continues

    def _identities(self) -> Ints:
        """A hash of the digits that stay the same while a bar is the same bar."""
        places = [_fixed_digits(bar) if bar else [] for bar in self._bars]
        identity = np.zeros(len(self._kinds), dtype=np.int64)
        for column in range(max(map(len, places))):
            offsets = np.array([each[column] if column < len(each) else -1 for each in places])
            offsets = offsets[self._kinds]
            identity += (
                self._bytes[self._starts + offsets] * (offsets >= 0) * _WEIGHTS[column : column + 1]
            )
        return identity

    def _integers(self, slices: list[slice | None]) -> Ints:
        stops = np.array([where.stop if where else 0 for where in slices])[self._kinds]
        widths = np.array([where.stop - where.start if where else 0 for where in slices])
        stops, widest, widths = stops + self._starts, widths.max(), widths[self._kinds]
        numbers = np.zeros(len(stops), dtype=np.int64)
        for place in range(widest):
            digits = self._bytes[np.maximum(stops - 1 - place, 0)].astype(np.int64) - ord("0")
            numbers += digits * (widths > place) * 10**place
        return numbers

    def _floats(self, rows: Ints, column: int) -> Floats:
        kinds, present = self._kinds[rows], np.unique(self._kinds[rows])
        places = np.zeros((len(self._bars), 2), dtype=np.int64)
        scale = 1.0
        for kind in present.tolist():
            bar = self._bars[kind]
            assert bar
            where, scale = bar.slices[column], bar.scales[column]
            places[kind] = where.start, where.stop - where.start
        starts, widths = self._starts[rows] + places[kinds, 0], places[kinds, 1]
        reach = np.arange(widths.max())
        text = self._bytes[np.minimum(starts[:, None] + reach, len(self._bytes) - 1)]
        text[reach >= widths[:, None]] = 0
        return text.view(f"S{len(reach)}").ravel().astype(np.float64) * scale


def _whole_bar(shape: Shape) -> Layout | None:
    """The layout, if the line is nothing but a bar whose numbers can be read as a table."""
    bar = shape.layout
    if not bar or bar.form not in (Form.BAR, Form.KERAS_BAR) or bar.rest or shape.remarkable:
        return None
    return (
        bar if bar.step and bar.is_tabular and len(_fixed_digits(bar)) <= _IDENTITY_DIGITS else None
    )


def _family(bar: Layout) -> object:
    return (
        bar.form,
        bar.purpose,
        bar.nested,
        bar.tags,
        bar.scales,
        bar.counter,
        bar.framework,
        bar.rate is None,
    )


def _fixed_digits(bar: Layout) -> list[int]:
    fixed = [where for where in (bar.total, bar.epoch, bar.epochs) if where]
    return [*(at for where in fixed for at in range(where.start, where.stop)), *bar.key_digits]
