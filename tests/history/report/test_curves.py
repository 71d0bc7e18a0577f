import numpy as np
import pytest

from training_exporter.history.report.axes import step_axis, value_axis
from training_exporter.history.report.curves import make_curve


def test_thinning_keeps_every_peak_dip_and_nan():
    values = np.ones(200_000)
    values[[777, 123_456, 150_001]] = 50, -3, np.nan
    curve = make_curve("loss", np.arange(len(values)), values, np.zeros(len(values), int))
    assert len(curve.steps) < 2500
    assert {0, 777, 123_456, 150_001, 199_999} <= set(curve.steps)


def test_points_that_a_restart_rolled_back_are_set_apart():
    steps, attempts = np.array([1, 2, 3, 4, 3, 4, 5, 2, 3]), np.repeat([0, 1, 2], [4, 3, 2])
    curve = make_curve("loss", steps, np.ones(9), attempts)
    assert np.flatnonzero(~curve.superseded).tolist() == [0, 7, 8]


def test_one_lucky_batch_does_not_reach_a_loss():
    values = np.linspace(10, 0, 1001)
    values[100] = 0
    curve = make_curve("loss", np.arange(1001), values, np.zeros(1001, int))
    assert curve.step_reaching(5) == pytest.approx(500, abs=5)
    assert curve.step_reaching(-1) is None


@pytest.mark.parametrize(
    "values",
    [[], [0], [5, 5], [np.nan], [-1e308, 1e308], [5e-324, 1e308], [1, 1 + 1e-15], [1, 1.00001]],
)
def test_any_values_get_an_axis_with_distinct_labels(values):
    for axis in (value_axis(np.array(values, float)), step_axis(np.array([2.0**63] * len(values)))):
        labels = [label for _, label in axis.ticks(5)]
        assert labels and len(set(labels)) == len(labels)
        places = axis.place(np.array([-np.inf, 0, np.inf]))
        assert places[0] == 0 and places[2] == pytest.approx(1)
