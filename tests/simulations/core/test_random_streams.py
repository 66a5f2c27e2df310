"""Learners' random streams."""

import numpy as np
from scipy import stats

from stressdb.simulations.core.random_streams import Streams


def test_streams_are_uniform_and_uncorrelated():
    draws = [Streams(*key, range(1, 20_001), 1).uniforms("weights", 2) for key in [(1, "a"), (1, "b"), (2, "a")]]
    columns = np.hstack([*draws, np.roll(draws[0], 1, axis=0)])
    assert stats.kstest(np.ravel(draws), "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef(columns.T) - np.eye(8)).max() < 4 / np.sqrt(len(columns))
