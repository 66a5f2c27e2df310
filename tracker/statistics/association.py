"""Statistics of how well a score predicts attestation. Every array has one element per language.

Only the ranks of a score matter, so it may have ties and infinite values. An undefined statistic is NaN.
The 95% intervals treat the languages as an independent sample.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy import special
lazy from statsmodels.discrete.discrete_model import Logit

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.profile_bound import find_profile_bound

Z = float(special.ndtri(0.975))
PSEUDO_OBSERVATION_VALUE = 0.5
"""The predictor value of each pseudo-observation, in standard deviations. A lower value gives a weaker prior."""


class Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def compute_auc(scores: Floats, counts: Floats) -> Estimate:
    """Return the probability that an attested language scores above an unattested one. A tie counts as one half.

    The interval is Newcombe's score interval, which has nonzero width even if every attested language has the top
    score. It assumes equal spread in both classes, so it is widened where DeLong's variance is larger.
    """
    attested, unattested = scores[counts > 0], scores[counts == 0]
    if not len(attested) or not len(unattested):
        return Estimate()
    placements = [_compute_placement_values(attested, unattested), _compute_placement_values(unattested, attested)]
    estimate = float(placements[0].mean())

    def compute_variance(auc: float) -> float:
        shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
        return auc * (1 - auc) * (1 + (len(scores) / 2 - 1) * shape) / (len(attested) * len(unattested))

    delong_variance = sum(values.var(ddof=1) / len(values) for values in placements if len(values) > 1)
    inflation = max(1, delong_variance / compute_variance(estimate)) if 0 < estimate < 1 else 1

    def evaluate_score_equation(auc: float) -> float:
        return (auc - estimate) ** 2 - Z**2 * inflation * compute_variance(auc)

    def find_bound(limit: float) -> float:
        if estimate == limit:
            return limit
        start = estimate + (limit - estimate) * 1e-9  # At an AUC of 0 or 1, the estimate itself is also a root.
        return float(scipy.optimize.brentq(evaluate_score_equation, start, limit))

    return Estimate(estimate, find_bound(0), find_bound(1))


def _compute_placement_values(scores: Floats, reference_scores: Floats) -> Floats:
    """Return, for each score, the fraction of `reference_scores` below it, plus half the fraction equal to it."""
    ordered = np.sort(reference_scores)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / (2 * len(ordered))


def compute_spearman_rho(scores: Floats, counts: Floats) -> Estimate:
    """Return Spearman's correlation with `counts` among attested languages, with Bonett and Wright's interval."""
    scores, counts = scores[counts > 0], counts[counts > 0]
    if len(scores) < 3 or is_constant(scores) or is_constant(counts):
        return Estimate()
    rho = round(float(np.corrcoef(_rank_values(scores), _rank_values(counts))[0, 1]), 12)
    if len(scores) == 3 or abs(rho) == 1:
        return Estimate(rho)
    half_width = Z * math.sqrt((1 + rho**2 / 2) / (len(scores) - 3))
    return Estimate(rho, math.tanh(math.atanh(rho) - half_width), math.tanh(math.atanh(rho) + half_width))


def fit_volume_adjusted_odds(scores: Floats, counts: Floats, volumes: Floats) -> tuple[Estimate, float]:
    """Fit a logistic regression of attestation on volume and score, and return the score's odds ratio and p.

    The ratio is per standard deviation of the score's rank. Its interval is from the profile likelihood, and p is from
    the likelihood-ratio test. Each slope has a weak prior, in the form of one attested and one unattested
    pseudo-observation, so that it remains finite under perfect separation.
    """
    if is_constant(scores) or is_constant(counts > 0):
        return Estimate(), math.nan
    # With both the rank and the logarithm of the volume, a score that merely rescales the volume has no effect.
    baseline = [] if is_constant(volumes) else [_compute_log_volumes(volumes), _rank_values(volumes)]
    features = np.column_stack(
        [(column - column.mean()) / column.std() for column in [*baseline, _rank_values(scores)]]
    )
    pseudo_rows = PSEUDO_OBSERVATION_VALUE * np.eye(features.shape[1])
    intercept = np.concatenate([np.ones(len(features)), np.zeros(2 * len(pseudo_rows))])
    design = np.column_stack([intercept, np.vstack([features, pseudo_rows, pseudo_rows])])
    response = np.concatenate([counts > 0, np.ones(len(pseudo_rows)), np.zeros(len(pseudo_rows))]).astype(float)
    full_fit = _fit_logistic(response, design, np.zeros(design.shape[1]))

    def evaluate_profile(slope: float) -> tuple[float, float]:
        """Return the profile log likelihood at `slope`, relative to its maximum, and its derivative."""
        restricted_fit = _fit_logistic(response, design[:, :-1], full_fit.params[:-1], offset=slope * design[:, -1])
        return float(restricted_fit.llf - full_fit.llf), float(design[:, -1] @ restricted_fit.resid_response)

    estimate, step = float(full_fit.params[-1]), 2 * float(full_fit.bse[-1])
    low, high = (find_profile_bound(evaluate_profile, estimate, signed_step) for signed_step in (-step, step))
    statistic = max(0, -2 * evaluate_profile(0)[0])
    return Estimate(*map(math.exp, (estimate, low, high))), float(special.chdtrc(1, statistic))


def _fit_logistic(response: Floats, design: Floats, start: Floats, offset: Floats | None = None) -> Any:
    # The default method, undamped Newton steps, can diverge under near-perfect separation.
    model = Logit(response, design, offset=offset, check_rank=False)
    return model.fit(start, method="minimize", min_method="trust-exact", gtol=1e-7, maxiter=200, disp=False)


def _compute_log_volumes(volumes: Floats) -> Floats:
    """Return log volumes. A sampled volume of 0 is below the resolution, and counts as half the smallest other."""
    return np.asarray(np.log(np.maximum(volumes, volumes[volumes > 0].min() / 2)))


def is_constant(values: np.ndarray) -> bool:
    return bool((values == values[0]).all())


def _rank_values(values: Floats) -> Floats:
    return np.asarray(pd.Series(values).rank(), float)
