"""Gathers what a feed says into few, large `Scalars`, in order with everything else."""

from math import nan

import numpy as np

from training_exporter.arrays import Floats, Ints
from training_exporter.sources.observations import Checkpoint, Ending, Launch, Observation, Scalars
from training_exporter.sources.scalar_buffer import ScalarBuffer

# A wall time outside this range is absent, or is not in seconds.
LATEST_TIME = 1e11
NO_TAG = -1

Row = tuple[int, int, float, float]
Columns = tuple[Ints, Ints, Floats, Floats]  # Tag ids, steps, times and values.


def plausible_time(wall_time: float) -> float:
    return wall_time if 0 < wall_time < LATEST_TIME else nan


def _columns(rows: list[Row]) -> Columns:
    ids, steps, times, values = zip(*rows, strict=True) if rows else ((), (), (), ())
    return np.array(ids, np.int64), np.array(steps, np.int64), np.array(times), np.array(values)


class Collector:
    def __init__(self) -> None:
        self.table = ScalarBuffer()
        self.rows: list[Row] = []
        # Each other observation, after this many rows.
        self.marks: list[tuple[int, Observation]] = []
        self._blocks: list[Columns] = []
        self._said: list[Observation] = []

    def scalar(self, tag: str, step: int, time: float, value: float) -> None:
        tag_id = self.table.tag_id(tag)
        if tag_id is not None:
            self.rows.append((tag_id, step, time, value))

    def say(self, observation: Observation) -> None:
        self.marks.append((len(self.rows), observation))

    def take(self) -> list[Observation]:
        if self.rows or self.marks:
            self._emit(_columns(self.rows))
        self._close_batch()
        said, self._said = self._said, []
        return said + self.table.take()

    def _emit(self, columns: Columns) -> None:
        begin = 0
        for place, observation in self.marks:
            if isinstance(observation, Launch | Ending | Checkpoint):
                self._keep(columns, begin, place)
                self._close_batch()
                begin = place
            self._said.append(observation)
        self._keep(columns, begin, len(columns[0]))
        self.rows, self.marks = [], []

    def _keep(self, columns: Columns, begin: int, end: int) -> None:
        ids, steps, times, values = columns
        if end - begin < len(ids):
            columns = ids[begin:end], steps[begin:end], times[begin:end], values[begin:end]
        if end > begin:
            self._blocks.append(columns)

    def _close_batch(self) -> None:
        blocks, self._blocks = self._blocks, []
        if len(blocks) == 1:
            self._said.append(Scalars(self.table.tags, *blocks[0]))
        elif blocks:
            joined = map(np.concatenate, zip(*blocks, strict=True))
            self._said.append(Scalars(self.table.tags, *joined))
