"""Percentile intervals from resamples of a statistic."""

import numpy as np

from stressdb.simulations.core.tableaux import Floats


def compute_percentile_interval(resamples: Floats) -> tuple[Floats, Floats]:
    """Return the central 95% interval along axis 0. Each bound is an order statistic, so it may be infinite."""
    sorted_values, tail_count = np.sort(resamples, axis=0), int(0.025 * (len(resamples) - 1))
    return sorted_values[tail_count], sorted_values[-1 - tail_count]


def summarize_resamples(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Return (estimate, low, high), where `values[0]` is the point estimate and `values[1:]` are its resamples."""
    return values[0], *compute_percentile_interval(values[1:])
