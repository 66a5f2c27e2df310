"""The 95% confidence interval of a binomial proportion."""

import numpy as np
lazy from scipy import special

from stressdb.simulations.core.tableaux import Floats


def compute_proportion_interval(successes: Floats, trials: Floats | float) -> tuple[Floats, Floats, Floats]:
    """Return the proportion, and the lower and upper bounds of its exact (Clopper–Pearson) interval.

    The bounds are beta quantiles. They come from `scipy.special`, because `scipy.stats` is slow to import.
    """
    with np.errstate(invalid="ignore"):
        low = np.where(successes > 0, special.betaincinv(successes, trials - successes + 1, 0.025), 0.0)
        high = np.where(successes < trials, special.betaincinv(successes + 1, trials - successes, 0.975), 1.0)
        return successes / trials, low, high
