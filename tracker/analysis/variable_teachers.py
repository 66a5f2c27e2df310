"""Identify the teachers with variation, and measure how closely learners match their frequencies."""

import numpy as np
from numpy.typing import NDArray

from stressdb.tracker.analysis.curves import compute_mean_sse
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run


@cache_per_run
def get_variation_mask(run: StoredRun) -> NDArray[np.bool_]:
    """Return, for each teacher, whether it has several forms for some input that it teaches."""
    if not run.transmission.has_teacher:
        return np.zeros(len(run.teachers), bool)
    model, forms = run.model, run.model.sparse_probabilities
    is_taught = model.frequencies[forms.row, model.tableaux.input_of_form[forms.col]] > 0
    return np.isin(run.get_language_indices(run.teachers), forms.row[is_taught & (forms.data < 1)])


def count_teachers(run: StoredRun) -> Finding:
    """Count the teachers with variation."""
    return Finding("teachers_with_variation", int(get_variation_mask(run).sum()))


def compute_sse_findings(run: StoredRun) -> tuple[Finding, Finding]:
    """Return the final and the initial mean SSE of the teachers with variation. There must be at least one.

    The findings are `sse` and `initial_sse`, with the suffix `_with_variation` unless every teacher has variation.
    """
    mask = get_variation_mask(run)
    suffix = "" if mask.all() else "_with_variation"
    # An SSE that is corrected for sampling error may be slightly negative.
    mean, low, high = np.maximum(compute_mean_sse(run, 0, mask), 0).tolist()
    return Finding(f"sse{suffix}", *compute_mean_sse(run, -1, mask)), Finding(f"initial_sse{suffix}", mean, low, high)
