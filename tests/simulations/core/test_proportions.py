"""The interval of a binomial proportion."""

import numpy as np
import pytest
from scipy import stats

from stressdb.simulations.core.proportions import compute_proportion_interval


@pytest.mark.parametrize("trials", [1, 20])
def test_interval_matches_scipy_binomtest(trials):
    _, low, high = compute_proportion_interval(np.arange(trials + 1.0), trials)
    expected = [stats.binomtest(successes, trials).proportion_ci() for successes in range(trials + 1)]
    assert np.column_stack([low, high]) == pytest.approx(np.array(expected))
