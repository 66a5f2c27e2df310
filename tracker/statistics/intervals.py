"""95% confidence intervals for means, proportions and medians."""

import math

import numpy as np
from scipy import special

from stressdb.simulations.core.proportions import compute_proportion_interval
from stressdb.simulations.core.tableaux import Floats

type SampleSums = tuple[Floats, Floats, Floats]
"""Sample sizes, sums and sums of squares. The three arrays must broadcast together."""


def compute_moments(sample_sums: SampleSums) -> tuple[Floats, Floats]:
    """Return the sample means and their squared standard errors. The latter are NaN for a sample size of 1."""
    sample_sizes, sums, squares = sample_sums
    means = sums / sample_sizes
    with np.errstate(invalid="ignore", divide="ignore"):
        variances = np.maximum(squares / sample_sizes - means**2, 0)
        return means, np.where(sample_sizes > 1, variances / (sample_sizes - 1), np.nan)


def compute_log_moments(sample_sums: SampleSums) -> tuple[Floats, Floats]:
    """Return the logarithms of the sample means, and their squared standard errors by the delta method.

    Both are NaN for a mean of 0.
    """
    means, variances = compute_moments(sample_sums)
    positive_means = np.where(means > 0, means, np.nan)
    return np.log(positive_means), variances / positive_means / positive_means


def compute_welch_degrees_of_freedom(variances: Floats, sample_sizes: Floats) -> Floats:
    """Apply the Welch–Satterthwaite equation to squared standard errors along axis 0. The result is at least 1."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.fmax(1, variances.sum(axis=0) ** 2 / (variances**2 / (sample_sizes - 1)).sum(axis=0)))


def compute_t_interval(
    estimate: Floats | float, variance: Floats | float, degrees_of_freedom: Floats | float
) -> tuple[Floats, Floats, Floats]:
    """Return (estimate, low, high) from Student's t distribution. `variance` is the squared standard error."""
    half_width = special.stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance)
    return np.asarray(estimate), estimate - half_width, estimate + half_width


def compute_mean_of_means(means: Floats, variances: Floats, sample_sizes: Floats) -> tuple[float, float, float]:
    """Return (mean, low, high) for the unweighted mean of independent sample means."""
    mean, low, high = compute_t_interval(means.mean(), variances.sum() / len(means) ** 2, (sample_sizes - 1).sum())
    return float(mean), float(low), float(high)


def compute_mean_of_proportions(success_counts: Floats, sample_sizes: Floats) -> tuple[float, float, float]:
    """Return (mean, low, high) for the unweighted mean of independent proportions.

    The interval is that of a single proportion, at the sample size that has the same worst-case variance.
    """
    effective_size = len(success_counts) ** 2 / (1 / sample_sizes).sum()
    mean = np.minimum((success_counts / sample_sizes).mean(), 1)
    proportion, low, high = compute_proportion_interval(mean * effective_size, effective_size)
    return float(proportion), float(low), float(high)


def compute_censored_median(values: Floats, counts: Floats, sample_size: int) -> tuple[float, float, float]:
    """Return (median, low, high) of a right-censored sample, with the interval from the order statistics.

    `values[i]` was observed `counts[i]` times. The remaining observations, up to `sample_size`, are censored and rank
    above all `values`. The median or a bound is NaN if it falls among them.
    """
    order = np.argsort(values)
    cumulative_shares = counts[order].cumsum() / sample_size

    def get_quantile(probability: float) -> float:
        upper_values = values[order][cumulative_shares >= probability - 1e-12]
        return float(upper_values[0]) if len(upper_values) else math.nan

    median = get_quantile(0.5)
    if math.isnan(median) or 0.5**sample_size > 0.025:  # Below 6 observations, even the range covers less than 95%.
        return median, math.nan, math.nan
    rank = math.floor(special.bdtrik(0.025, sample_size, 0.5)) + 1
    return median, get_quantile(rank / sample_size), get_quantile((sample_size + 1 - rank) / sample_size)
