"""Detect teachers whose learners' mean SSE is higher after learning than before."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.statistics import intervals
from stressdb.tracker.store.stored_run import StoredRun

SSE_TOLERANCE_PER_INPUT = 0.03
"""Online learners fluctuate around their optimum, so the SSE of a learner that starts there rises slightly."""
SIGNIFICANCE_LEVEL = 0.01
"""One-sided and family-wise over a run's teachers. SSE is not normal, and this keeps the true rate below 2.5%."""


class Divergence(NamedTuple):
    teachers: list[str]
    """The teachers for which learning diverged."""
    has_sse_increase: bool
    """Whether the mean SSE over all teachers rose at all, significantly or not."""

    @property
    def finding(self) -> Finding:
        return Finding("diverged", len(self.teachers))


def compute_divergence(run: StoredRun) -> Divergence:
    """Compare generation 1's SSE at the first and the last checkpoint."""
    sums = run.read_sums("sse")
    frequencies = (run.transmission.get_input_frequencies(run.model, teacher) for teacher in run.teachers)
    input_counts = np.array(list(map(np.count_nonzero, frequencies)), float)
    has_diverged = detect_divergence(sums, input_counts, run.has_sampling_error)
    initial_sse, final_sse = (sums.sums / sums.learners).mean(axis=0)[[0, -1]]
    return Divergence(list(compress(run.teachers, has_diverged)), bool(final_sse > initial_sse))


def detect_divergence(
    sse_sums: intervals.SampleSums, input_counts: Floats, has_sampling_error: bool
) -> NDArray[np.bool_]:
    """Return, for each teacher, whether its mean SSE rose by significantly more than the tolerance.

    `sse_sums` has shape teachers × checkpoints, and lacks the covariance of a learner's initial and final SSE. The
    standard error of the increase is therefore taken at its upper bound, the sum of the two standard errors. It is
    undefined for a single stochastic learner, so no divergence is detected in that case.
    """
    means, variances = intervals.compute_moments(sse_sums)
    threshold = SSE_TOLERANCE_PER_INPUT * input_counts
    if has_sampling_error:
        learner_counts = sse_sums[0][:, 0]
        quantile = special.stdtrit(learner_counts - 1, 1 - SIGNIFICANCE_LEVEL / len(means))
        threshold = threshold + quantile * np.sqrt(variances[:, [0, -1]]).sum(axis=1)
    return np.asarray(means[:, -1] - means[:, 0] > threshold)
