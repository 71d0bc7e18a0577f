import numpy as np

from training_exporter.history.loss_summary import LossSummary


def test_the_smoothed_loss_is_a_running_median_of_finite_values_across_batches():
    summary = LossSummary()
    first = summary.smoothed(np.array([np.nan, 4, 2, np.inf]), np.arange(4))
    np.testing.assert_array_equal(first, [np.nan, 4, 3, 3])
    assert summary.smoothed(np.array([100.0]), np.array([0])).tolist() == [4]
    assert summary.smoothed(np.ones(500), np.array([499])).tolist() == [1]


def test_a_spike_between_samples_is_remembered_for_a_minute():
    values = np.ones(100)
    values[3], values[50] = 9, np.nan
    maxima = LossSummary().recent_max(np.arange(100) * 1000, values, np.array([14, 44, 74, 99]))
    assert maxima.tolist() == [9, 9, 9, 1]
