from contextlib import closing

import numpy as np
import pytest

from training_exporter.history.spool import WINDOW_HOURS, Spool

WINDOW = WINDOW_HOURS * 3_600_000


@pytest.fixture
def spool(tmp_path):
    with closing(Spool(tmp_path / "spool", end=3 * WINDOW / 1000)) as opened:
        yield opened


def add(spool, name, samples, group="run"):
    times, values = zip(*samples, strict=True)
    spool.add(group, name, np.array(times), np.array(values, dtype=float))


def contents(spool):
    return [
        {s.name: list(zip(s.times.tolist(), s.values.tolist(), strict=True)) for s in spool.read(w)}
        for w in spool.windows()
    ]


def test_samples_come_back_sorted_and_the_last_of_a_millisecond_stands(spool):
    add(spool, "a", [(30, 1), (10, 2), (10, 3)])
    add(spool, "a", [(20, 4), (30, 5)])
    assert contents(spool) == [{"a": [(10, 3), (20, 4), (30, 5)]}]


def test_samples_are_split_into_windows_and_cut_at_the_end(spool):
    add(spool, "a", [(WINDOW - 1, 1), (WINDOW, 2), (3 * WINDOW, 3)])
    assert contents(spool) == [{"a": [(WINDOW - 1, 1)]}, {"a": [(WINDOW, 2)]}]


def test_values_repeat_once_known_across_windows_and_only_in_their_group(spool):
    add(spool, "a", [(100_000, 1), (390_000, 2)])
    add(spool, "other", [(0, 9)], group="another run")
    spool.repeat("run", np.array([0, 200_000, 400_000, WINDOW + 5]))
    assert contents(spool) == [
        {"a": [(100_000, 1), (200_000, 1), (390_000, 2)], "other": [(0, 9)]},
        {"a": [(WINDOW + 5, 2)]},
    ]
