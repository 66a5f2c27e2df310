"""The entropy of the mean of some distributions, which may be estimated from samples."""

import numpy as np
from scipy import special

from stressdb.simulations.core.tableaux import Floats


def compute_mixture_entropy(probabilities: Floats, sample_size: int | None) -> Floats:
    """Return the entropy in bits of the mean over axis −2, summed over axis −1.

    If each distribution is estimated from an independent sample of `sample_size`, the entropy is too low by about
    Σ Var(p) / 2p nats, which is added. For one distribution, that is the Miller–Madow correction.
    """
    means = probabilities.mean(axis=-2)
    terms = special.entr(means)
    if sample_size:
        variances = (probabilities * (1 - probabilities)).mean(axis=-2) / (sample_size * probabilities.shape[-2])
        terms += np.divide(variances, 2 * means, out=np.zeros_like(means), where=means > 0)
    return np.asarray(terms.sum(axis=-1) / np.log(2))
