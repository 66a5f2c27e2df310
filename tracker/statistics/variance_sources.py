"""Estimate how much one source of dependence between responses adds to the variance of fitted weights.

The fit is linearized, to a least-squares regression of Pearson residuals on a design with orthonormal columns. Each row
is one form of one cell. A contrast is a vector c in the design's coordinates, with variance |c|² under independence.
"""

from typing import NamedTuple

import numpy as np
import scipy

from stressdb.simulations.core.tableaux import Floats, Integers

FULL_LEVERAGE = 1 - 1e-6
MAX_UNESTIMATED_SHARE = 0.5
"""A jackknife has no estimate for a contrast if more of its variance than this rests on single clusters."""


class Regression(NamedTuple):
    design: Floats
    residuals: Floats
    expected_counts: Floats
    probabilities: Floats


class VarianceEstimate(NamedTuple):
    covariance: Floats
    """Contrasts × contrasts."""
    degrees_of_freedom: float
    """Satterthwaite's. It is 0 if there is no estimate."""


class ClusterJackknife:
    """The variance over the fits that omit one cluster each (MacKinnon, Nielsen and Webb 2023, CV3J)."""

    def __init__(self, regression: Regression, cluster_of_row: Integers) -> None:
        self.regression = regression
        order = np.argsort(cluster_of_row, kind="stable")
        changes, directions, leverages = [], [], []
        for rows in np.split(order, np.flatnonzero(np.diff(cluster_of_row[order])) + 1):
            left, singular_values, right = np.linalg.svd(regression.design[rows], full_matrices=False)
            directions.append(right)
            leverages.append(singular_values**2)
            gains = _divide_by_complement(singular_values, leverages[-1])
            changes.append((regression.residuals[rows] @ left * gains) @ right)
        self.cluster_count = len(changes)
        self._changes = np.array(changes) - np.mean(changes, axis=0)
        self._directions, self._leverages = np.vstack(directions), np.concatenate(leverages)
        self._cluster_of_direction = np.repeat(np.arange(self.cluster_count), list(map(len, leverages)))

    def estimate(self, contrasts: Floats) -> VarianceEstimate:
        """`contrasts` has a contrast in each column."""
        projections = ((self._directions @ contrasts) ** 2).sum(axis=1) / (contrasts**2).sum()
        unestimated_share = projections[self._leverages >= FULL_LEVERAGE].sum()
        # Each cluster's expected contribution under independence. Few large ones mean few degrees of freedom.
        shares = np.bincount(
            self._cluster_of_direction, projections * _divide_by_complement(self._leverages, self._leverages)
        )
        if unestimated_share > MAX_UNESTIMATED_SHARE or np.count_nonzero(shares) < 2:
            return VarianceEstimate(contrasts.T @ contrasts, 0)
        changes = self._changes @ contrasts
        scale = (1 - 1 / self.cluster_count) / (1 - unestimated_share)
        covariance = scale * changes.T @ changes
        # Under independence, the jackknife is too large by a known factor. That excess is not dependence.
        null_ratio, ratio = max(scale * shares.sum(), 1), np.trace(covariance) / (contrasts**2).sum()
        covariance *= 1 - (null_ratio - 1) / max(ratio, null_ratio)
        effective_count = max(float(shares.sum() ** 2 / (shares @ shares)) - 1, 1e-9)
        return VarianceEstimate(covariance, 2 / (2 / effective_count + self._compute_kurtosis(contrasts)))

    def _compute_kurtosis(self, contrasts: Floats) -> float:
        """Return the excess kurtosis of the contrasts. It is large if they rest on forms that hardly ever occur."""
        row_variances = ((self.regression.design @ contrasts) ** 2).sum(axis=1) / (contrasts**2).sum()
        excess = np.maximum(1 - 6 * self.regression.probabilities, 0)
        return float((excess * row_variances**2 / self.regression.expected_counts.clip(1e-300)).sum())


class InputDispersion:
    """The variance if each input's probabilities deviate from the grammar's at random (Williams 1982).

    The counts of an input with n tokens then have 1 + ρ (n − 1) times the multinomial variance. ρ is estimated from the
    Pearson residuals of all inputs, so it also serves for a constraint that only one input violates.
    """

    def __init__(self, regression: Regression, form_of_row: Integers, token_counts: Floats) -> None:
        """Rows of the same form are summed. `token_counts` has the number of tokens of each row's input."""
        forms, first_rows, group_of_row = np.unique(form_of_row, return_index=True, return_inverse=True)
        expected = np.bincount(group_of_row, regression.expected_counts).clip(1e-300)
        shares = regression.expected_counts / expected[group_of_row]
        pooling = scipy.sparse.csr_array((np.sqrt(shares), (group_of_row, np.arange(len(shares)))))
        design, residuals = pooling @ regression.design, pooling @ regression.residuals
        variances = np.bincount(group_of_row, shares * (1 - regression.probabilities), len(forms))
        sizes, leverages = np.maximum(token_counts[first_rows] - 1, 0), (design**2).sum(axis=1)

        self._size_gram = design.T @ (design * sizes[:, None])
        # A squared residual's expectation is null_expectations + ρ × slopes.
        null_expectations = np.maximum(variances - leverages, 1e-12)
        slopes = np.maximum(sizes * (variances - 2 * leverages) + np.vecdot(design @ self._size_gram, design), 0)
        # The residual of a form that is expected less than once is mostly noise.
        weights = sizes / (sizes + 1) * np.minimum(expected, 1) * (null_expectations > 1e-6)
        self.correlation, self._correlation_variance = 0.0, np.inf
        """The estimate of ρ."""
        if (total_slope := weights @ slopes) > 1e-6:
            self.correlation = float(weights @ (residuals**2 - null_expectations) / total_slope)
            expectations = null_expectations + max(self.correlation, 0) * slopes
            self._correlation_variance = 2 * (weights**2 @ (expectations**2 / null_expectations)) / total_slope**2

    def estimate(self, contrasts: Floats) -> VarianceEstimate:
        independent, sensitivity = contrasts.T @ contrasts, contrasts.T @ self._size_gram @ contrasts
        if (mean_size := np.trace(sensitivity) / np.trace(independent)) < 1e-9:
            return VarianceEstimate(independent, 0)
        design_effect = 1 + max(self.correlation, 0) * mean_size
        degrees_of_freedom = 2 * design_effect**2 / (mean_size**2 * self._correlation_variance)
        return VarianceEstimate(independent + max(self.correlation, -1 / mean_size) * sensitivity, degrees_of_freedom)


def _divide_by_complement(values: Floats, leverages: Floats) -> Floats:
    """Return `values` / (1 − `leverages`), or 0 for a direction that no other cluster determines."""
    return np.divide(values, 1 - leverages, out=np.zeros(len(values)), where=leverages < FULL_LEVERAGE)
