"""The goodness of fit to the counts, beside a baseline with no bias, in which the initial shares never change."""

import math

import numpy as np
import pandas as pd

from stressdb.tracker.analysis.fit import get_fit_notes
from stressdb.tracker.analysis.interface import Analysis, Caveat, Finding, Result, create_labeled_findings
from stressdb.tracker.analysis.iterated_learning.best_generation import fit_run
from stressdb.tracker.analysis.iterated_learning.fits import Fit, ObservedFit
from stressdb.tracker.analysis.iterated_learning.groups import Counts
from stressdb.tracker.analysis.iterated_learning.transitions import Start
from stressdb.tracker.statistics import multinomial
from stressdb.tracker.statistics.resampling import compute_percentile_interval
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

SAMPLE_COUNT = 99_999
"""The number of multinomial samples for each model's p."""
MAX_RESAMPLED_FITS = 200
SMALL_SAMPLE_COUNT = 1_999
"""The number of multinomial samples for the p of each resampled fit, and for the screening test."""
SIGNIFICANCE_LEVEL = 0.05
SMALLEST_REPORTED_P = 0.0001
"""A summary reports a smaller p only as below this, so `find_rejection` may return an upper bound instead."""
SCREENING_THRESHOLD = 0.1
"""`find_rejection` skips the full test if the screening p is larger, 10 standard errors above SIGNIFICANCE_LEVEL."""
INTERVAL_SCREENING_SAMPLE_COUNT, INTERVAL_SCREENING_THRESHOLD = 199, 0.012
"""`find_rejection` omits the interval if at most one of these samples is as unlikely as the counts, under nearly every
resampled fit. At SIGNIFICANCE_LEVEL, ten would be expected."""
MIN_POPULATIONS_PER_LANGUAGE = 10
"""With fewer populations for each attested language, simulation error alone makes the test reject too often."""
P_VALUE_NOTE = "p cannot fall below 0.00001, nor its upper limit below 0.0005."
FITTED_NOTE = "The generations were fitted to the same counts, which biases the first p upward."


def compute(run: StoredRun, counts: Counts = None, start: Start = None) -> Result:
    """`p` is from the Monte Carlo multinomial test: the probability of counts at most as likely as those observed."""
    if counts is None and not start:
        return _compute_default_goodness(run)
    return _compute_goodness(fit_run(run, counts, start), run.study.seed)


def find_rejection(run: StoredRun) -> Finding | None:
    """Return the p of the default fit if it is below SIGNIFICANCE_LEVEL, and otherwise None.

    It has an interval unless a screening test puts the whole interval far below SIGNIFICANCE_LEVEL.
    """
    fit, generator = fit_run(run), np.random.default_rng(run.study.seed)
    if _has_imprecise_shares(fit):
        return None
    test_shares = fit.compute_test_shares()
    if (bound := multinomial.compute_p_value_bound(fit.observed, test_shares)).max() < SMALLEST_REPORTED_P:
        return Finding("p", bound[0], label="bias")
    if multinomial.estimate_p_value(generator, fit.observed, test_shares[0], SMALL_SAMPLE_COUNT) > SCREENING_THRESHOLD:
        return None
    resampled_shares = test_shares[1 : 1 + MAX_RESAMPLED_FITS]
    screening_p_values = [
        multinomial.estimate_p_value(generator, fit.observed, shares, INTERVAL_SCREENING_SAMPLE_COUNT)
        for shares in resampled_shares
    ]
    if compute_percentile_interval(np.array(screening_p_values))[1] < INTERVAL_SCREENING_THRESHOLD:
        # This is the first estimate of `_compute_goodness`, whose other samples take five times as long.
        value = multinomial.estimate_p_value(
            np.random.default_rng(run.study.seed), fit.observed, test_shares[0], SAMPLE_COUNT
        )
        p_value = Finding("p", value, label="bias")
    else:
        p_value = compute(run).findings[0]
    return p_value if p_value.value < SIGNIFICANCE_LEVEL else None


def _has_imprecise_shares(fit: Fit) -> bool:
    if not isinstance(fit, ObservedFit):
        return False
    population_count = fit.masses[0, :-1].sum() / fit.source.sample.population_weight
    return bool(population_count < MIN_POPULATIONS_PER_LANGUAGE * fit.observed.sum())


@cache_per_run
def _compute_default_goodness(run: StoredRun) -> Result:
    """Cached because the summary and the report both need it."""
    return _compute_goodness(fit_run(run), run.study.seed)


def _compute_goodness(fit: Fit, seed: int) -> Result:
    observed, generator = fit.observed, np.random.default_rng(seed)
    test_shares = fit.compute_test_shares()
    model_shares = np.array([test_shares[0], fit.unbiased_shares])
    p_values = [multinomial.estimate_p_value(generator, observed, shares, SAMPLE_COUNT) for shares in model_shares]
    resampled_p_values = [
        multinomial.estimate_p_value(generator, observed, shares, SMALL_SAMPLE_COUNT)
        for shares in test_shares[1 : 1 + MAX_RESAMPLED_FITS]
    ]
    low, high = map(float, compute_percentile_interval(np.array(resampled_p_values)))
    if low <= 1 / (1 + SMALL_SAMPLE_COUNT):  # The smallest possible estimate is only an upper bound on p.
        low = 0
    table = pd.DataFrame(
        {
            "model": ["learning bias", "no bias"],
            "squared_error": ((np.array([fit.shares[0], fit.unbiased_shares]) * observed.sum() - observed) ** 2).sum(
                axis=1
            ),
            "log_likelihood": multinomial.compute_log_pmf(observed, model_shares),
            "p": p_values,
            "low": [low, math.nan],
            "high": [high, math.nan],
        }
    )
    notes = [f"{P_VALUE_NOTE} {FITTED_NOTE}" if fit.max_generation > 1 else P_VALUE_NOTE, *get_fit_notes(fit)]
    if _has_imprecise_shares(fit):
        notes.append(
            Caveat(
                f"The groups have under {MIN_POPULATIONS_PER_LANGUAGE} replicates for each attested language, so a "
                "small first p may be simulation error. The status in `stressdb analyze evidence` allows for that."
            )
        )
    if isinstance(fit, ObservedFit) and np.isnan(fit.unbiased_shares).any():
        table = table[:1]
        notes.append("There is no baseline without bias, because the run has no teacher in any group.")
    findings = create_labeled_findings("p", ["bias", "no_bias"][: len(table)], table.p, table.low, table.high)
    baseline = table.dropna(subset="p").dropna(axis=1, how="all") if fit.undetermined_reason else None
    return Result(table, notes, findings, fit.options, determined_table=baseline)


ANALYSIS = Analysis(name="goodness", compute=compute)
