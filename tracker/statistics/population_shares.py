"""Intervals for a share of the members of populations. Populations are independent, and their members are not."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from scipy import special

from stressdb.simulations.core.tableaux import Floats


def compute_share_interval(counts: Floats, totals: Floats) -> tuple[Floats, Floats, Floats]:
    """Return Σ counts / Σ totals over the last axis, populations, and its 95% interval."""
    counts, totals = np.broadcast_arrays(np.asarray(counts, float), np.asarray(totals, float))
    member_count = totals.sum(axis=-1)
    divisor = np.where(member_count > 0, member_count, 1)
    share, squared_totals = counts.sum(axis=-1) / divisor, np.where(member_count > 0, (totals**2).sum(axis=-1), 1)
    variance = ((counts - share[..., None] * totals) ** 2).sum(axis=-1) / squared_totals
    size = member_count**2 / squared_totals
    shifts = -share / (size + 1), (1 - share) / (size + 1)
    return share, *_compute_bounds(share, variance, size, shifts)


def compute_mean_share(samples: Sequence[Floats]) -> tuple[float, float, float]:
    """Return (mean, low, high) for the unweighted mean of independent `samples`, each of its populations' shares."""
    sizes, means = np.array(list(map(len, samples))), np.array([sample.mean() for sample in samples])
    share, divisors = means.mean(), len(samples) * (sizes + 1)
    size, variance = len(samples) ** 2 / (1 / sizes).sum(), share * (1 - share)
    if sizes.min() > 1:
        variance = (size - 1) * sum(sample.var(ddof=1) / len(sample) for sample in samples) / len(samples) ** 2
    shifts = (-means / divisors).min(), ((1 - means) / divisors).max()  # Of the sample that it would change most.
    low, high = _compute_bounds(np.asarray(share), np.asarray(variance), size, shifts)
    return float(share), float(low), float(high)


def compute_censored_median(values: Floats) -> tuple[float, float, float]:
    """Return (median, low, high) of `values`, populations × members, in which a censored value is infinite.

    The interval has the values at which the cumulative share may be one half. The median or a bound is NaN if it is
    censored, and both bounds are NaN with fewer than 6 populations.
    """
    levels, totals = np.unique(values[np.isfinite(values)]), np.array(values.shape[1], float)

    def find_crossing(curve_index: int) -> float:
        def has_reached_half(level: float) -> bool:
            counts = (values <= level).sum(axis=1, dtype=float)
            return bool(compute_share_interval(counts, totals)[curve_index] >= 0.5)

        index = bisect_left(levels, True, key=has_reached_half)
        return float(levels[index]) if index < len(levels) else math.nan

    median, high, low = map(find_crossing, range(3))
    return (median, math.nan, math.nan) if math.isnan(median) or 0.5 ** len(values) > 0.025 else (median, low, high)


def _compute_bounds(
    share: Floats, variance: Floats, population_count: Floats, shifts: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Return Gaffke's (2005) 95% bounds for a mean of values from 0 to 1, given their mean `share` and `variance`.

    A bound is a quantile of the Dirichlet-weighted mean of the populations and one more, whose share is 0 or 1 and
    which changes the mean by one of `shifts`. That allows for a rare kind of population that the sample lacks. A beta
    distribution with the same two moments gives the quantile, so unanimous populations get Clopper–Pearson bounds.
    """
    variance, size = np.minimum(variance, share * (1 - share)), population_count + 1

    def compute_bound(shift: Floats, probability: float) -> Floats:
        mean, mean_variance = share + shift, population_count * (variance / size + shift**2) / (size + 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            concentration = mean * (1 - mean) / mean_variance - 1
            bound = special.betaincinv(mean * concentration, (1 - mean) * concentration, probability)
        return np.where(mean_variance > 0, bound, mean)

    return compute_bound(shifts[0], 0.025), compute_bound(shifts[1], 0.975)
