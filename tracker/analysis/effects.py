"""The random effects of a mixed-effects fit: their standard deviations, and each level's offset."""

import math
from typing import cast

import numpy as np
import pandas as pd

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.fitting.mixed_likelihood import MixedLikelihood
from stressdb.simulations.fitting.profile import compute_profile_intervals
from stressdb.simulations.fitting.profile_bound import CRITICAL_Z
from stressdb.tracker.analysis import exact_fits
from stressdb.tracker.analysis.exact_fits import ExactFit
from stressdb.tracker.analysis.interface import Analysis, Caveat, Finding, Result, create_labeled_findings
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

MIN_RELIABLE_LEVELS = 5
MAX_RELIABLE_SD = 5
"""In log odds. Beyond it most levels are categorical, and Laplace's approximation is poor."""
ZERO_REMARK, CONFOUNDED_REMARK, UNDETERMINED_REMARK = "at 0", "only in combination", "not determined by the data"


def has_effects(run: StoredRun) -> bool:
    return run.is_exact and any(run.study.effects.values()) and bool(_load_fit(run).design.effects)


def compute(run: StoredRun, by: str = "effect") -> Result:
    """Return a row for each effect or, if `by` is "level", for each effect and level."""
    if by not in ("effect", "level"):
        raise StressdbError(f"`by` must be 'effect' or 'level', got {by!r}.")
    if not has_effects(run):
        raise StressdbError(
            f"Run {run.run_id} has no random effects. Fit a file that has a column of speakers, for example, with "
            "--set effects.speaker=all."
        )
    return compute_sds(run, with_intervals=True) if by == "effect" else _compute_offsets(_load_fit(run))


@cache_per_run
def compute_sds(run: StoredRun, with_intervals: bool) -> Result:
    fit = _load_fit(run)
    terms, indices = fit.design.effects, list(range(len(fit.fixed_names), len(fit.weights)))
    table = pd.DataFrame(terms).assign(sd=fit.weights[indices], low=math.nan, high=math.nan)
    if with_intervals:
        table[["low", "high"]] = compute_profile_intervals(fit.objective, fit.optima, indices)
    table["levels"] = _get_likelihood(fit).count_informative_levels()
    table["remark"] = _build_remarks(fit)
    table = table.sort_values("column", key=lambda column: column.map(list(run.study.effects).index), kind="stable")
    notes = [
        "sd is the standard deviation of the constraint's weight between the levels of the column. "
        + (
            "Its interval is by profile likelihood."
            if with_intervals
            else "`stressdb analyze effects` has its interval."
        ),
        *_list_warnings(fit, table),
    ]
    labels = list(map(format_term, table.column, table.constraint, strict=True))
    findings: list[Finding] = create_labeled_findings("sd", labels, table.sd, table.low, table.high)
    return Result(table, notes, findings, infinity_label="∞")


def format_term(column: str, constraint: str) -> str:
    return f"{constraint} by {column}"


def _build_remarks(fit: ExactFit) -> list[str]:
    likelihood, sds = _get_likelihood(fit), fit.weights[len(fit.fixed_names) :]
    # If no response ever goes against a constraint, its offsets change no probability.
    is_undetermined = np.isinf(fit.standard_errors[len(fit.fixed_names) :])
    is_confounded = likelihood.find_confounded_effects()
    conditions = [is_confounded & sds[is_confounded].any(), is_undetermined & ~is_confounded, sds == 0]
    return list(map(str, np.select(conditions, [CONFOUNDED_REMARK, UNDETERMINED_REMARK, ZERO_REMARK], "")))


def _list_warnings(fit: ExactFit, table: pd.DataFrame) -> list[str]:
    def format_labels(mask: pd.Series[bool]) -> str:
        return format_truncated_list(list(map(format_term, table.column[mask], table.constraint[mask], strict=True)))

    notes = list(fit.convergence_notes)
    if (is_zero := table.remark == ZERO_REMARK).any():
        notes.append(
            f"The standard deviation is estimated at 0 for {format_labels(is_zero)}: the levels "
            "differ no more than chance would make them. The fit is the same without that effect."
        )
    if (is_confounded := table.remark == CONFOUNDED_REMARK).any():
        notes.append(
            Caveat(
                f"The data cannot distinguish {format_labels(is_confounded)}: they determine only a sum of the "
                "variances, and its division is arbitrary. Remove all but one of each such set from `effects`."
            )
        )
    if (has_few_levels := table.levels < MIN_RELIABLE_LEVELS).any():
        notes.append(
            Caveat(
                f"Fewer than {MIN_RELIABLE_LEVELS} levels bear on {format_labels(has_few_levels)}, "
                "which is too few for a reliable standard deviation."
            )
        )
    if (is_large := table.sd > MAX_RELIABLE_SD * _get_likelihood(fit).initial_sds[table.index]).any():
        notes.append(
            Caveat(
                f"The standard deviation of {format_labels(is_large)} is so large that most levels "
                "are categorical. Laplace's approximation is then poor: do not rely on it or on the weights."
            )
        )
    return notes


def _compute_offsets(fit: ExactFit) -> Result:
    rows = [
        (term.column, level, term.constraint, value, value - CRITICAL_Z * sd, value + CRITICAL_Z * sd)
        for term, offsets in zip(fit.design.effects, _get_likelihood(fit).compute_offsets(fit.weights), strict=True)
        for level, value, sd in offsets
    ]
    notes = [
        *fit.convergence_notes,
        "A level's weight is the constraint's weight plus its offset, which is shrunk toward 0. The interval is "
        "conditional on the fitted weights and standard deviations.",
    ]
    return Result(pd.DataFrame(rows, columns=["column", "level", "constraint", "offset", "low", "high"]), notes)


def _load_fit(run: StoredRun) -> ExactFit:
    return exact_fits.load_fit(run, exact_fits.require_single_teacher(run))


def _get_likelihood(fit: ExactFit) -> MixedLikelihood:
    return cast(MixedLikelihood, fit.objective.likelihood)


ANALYSIS = Analysis(name="effects", compute=compute)
