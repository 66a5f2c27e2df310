"""The median of a right-censored sample."""

import numpy as np
import pytest

from stressdb.tracker.statistics.intervals import compute_censored_median


def test_interval_is_from_order_statistics():
    assert compute_censored_median(np.arange(1, 101), np.ones(100), 100) == (50, 40, 61)


def test_censored_bound_is_nan():
    assert compute_censored_median(np.arange(1, 56), np.ones(55), 100) == pytest.approx((50, 40, np.nan), nan_ok=True)
