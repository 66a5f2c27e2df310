"""Information criteria, and the critical value of a likelihood-ratio test."""

import math

from scipy import special

CHI_SQUARED_CRITICAL_VALUE = float(special.chdtri(1, 0.05))
"""The likelihood-ratio statistic at which p = 0.05, for one degree of freedom."""


def compute_information_criteria(log_likelihood: float, parameter_count: int, sample_size: int) -> dict[str, float]:
    """Return AIC = 2k − 2 ln L, AICc = AIC + 2k(k + 1) / (n − k − 1) and BIC = k ln n − 2 ln L.

    k is `parameter_count` and n is `sample_size`. AICc is NaN unless n > k + 1.
    """
    k, n = parameter_count, sample_size
    aic = 2 * k - 2 * log_likelihood
    aicc = aic + 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else math.nan
    return {"aic": aic, "aicc": aicc, "bic": k * math.log(n) - 2 * log_likelihood}
