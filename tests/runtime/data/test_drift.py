"""Series whose kind is known from how they are made."""

import numpy as np
import pytest
from scipy.signal import lfilter

from dlfc.runtime.data.drift import drifting_columns


def autoregressive(factor, rows):
    """200 columns of x ← factor·x + noise."""
    return lfilter([1], [1, -factor], np.random.default_rng(0).normal(size=(rows, 200)), axis=0)


def test_a_slow_return_to_the_mean_is_seldom_taken_for_a_drift():
    assert drifting_columns(autoregressive(0.9, 1600)).mean() < 0.1


@pytest.mark.parametrize("rows", [100, 400, 1600])
def test_random_walks_trends_and_shifts_drift(rows):
    t, noise = np.linspace(0, 1, rows)[:, np.newaxis], autoregressive(0.5, rows)
    assert drifting_columns(autoregressive(1, rows)).mean() > 0.9
    assert drifting_columns(20 * t + 5 * np.sin(t * rows) + noise).all()
    assert drifting_columns(4 * (t > 0.7) + noise).all()


def test_series_without_noise():
    t = np.arange(500)
    columns = np.column_stack([t, t > 480, np.ones(500), t % 2])
    assert drifting_columns(columns).tolist() == [True, True, False, False]
