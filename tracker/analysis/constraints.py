"""Likelihood-ratio test for removing each constraint from an exact fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.analysis import design_effects, exact_fits, nested_tests
from stressdb.tracker.analysis.exact_fits import NO_TOKENS_NOTE, ExactFit
from stressdb.tracker.analysis.interface import Analysis, Result, create_labeled_findings
from stressdb.tracker.analysis.nested_tests import LikelihoodRatio
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run


def compute(run: StoredRun, teachers: Sequence[str] = (), assume_independent: bool = False) -> Result:
    """Return a row for each constraint and slope. `teachers` must select exactly one teacher."""
    return _test_constraints(run, exact_fits.require_single_teacher(run, teachers), assume_independent)


@cache_per_run
def _test_constraints(run: StoredRun, teacher: str, assume_independent: bool) -> Result:
    fit = exact_fits.load_fit(run, teacher)
    if not exact_fits.has_nested_models(run):
        raise StressdbError(
            f"The constraints of run {run.run_id} have no likelihood-ratio test: in {fit.fitter.theory_name}, no value "
            "of a constraint removes it. Run the study again with --set grammar.without=NAME, and compare the AIC by "
            "`stressdb analyze likelihood`."
        )
    if not run.model.has_tokens:
        raise StressdbError(NO_TOKENS_NOTE)
    names = fit.fixed_names
    ratios = compute_likelihood_ratios(fit.without_prior, assume_independent, range(len(names)))
    table = pd.DataFrame({"constraint": names, "weight": fit.weights[: len(names)]})
    table = table.join(pd.DataFrame([ratio.to_row() for ratio in ratios]))

    notes = [
        *fit.convergence_notes,
        "The statistic is twice the log likelihood that is lost by fitting again without the constraint.",
    ]
    if fit.design.effects:
        notes.append("Only its mean weight is set to 0: any random effect of the constraint stays in the model.")
    if fit.objective.precisions.any():
        notes.append(nested_tests.PRIOR_NOTE)
    if (table.df == 0).any():
        notes.append(
            "Where df is 0, other constraints make the same distinctions, and take over the constraint's work."
        )
    if (table.df > 1).any():
        notes.append("Where df is above 1, the constraint also lifts other weights from the floor.")
    effects = {name: ratio.design_effect for name, ratio in zip(names, ratios, strict=True) if ratio.degrees_of_freedom}
    notes += design_effects.describe_assumptions(fit, effects, assume_independent)
    if table.design_df.notna().any():
        notes.append(nested_tests.DESIGN_EFFECT_NOTE)
    else:
        table = table.drop(columns=["design_effect", "design_df"])
    findings = [
        *create_labeled_findings("statistic", table.constraint, table.statistic),
        *create_labeled_findings("p", table.constraint, table.p),
    ]
    stored_options = {"teachers": teacher if len(run.teachers) > 1 else "", "assume_independent": assume_independent}
    return Result(table, notes, findings, stored_options)


def compute_likelihood_ratios(fit: ExactFit, assume_independent: bool, indices: Sequence[int]) -> list[LikelihoodRatio]:
    """Test the weights at `indices` in `fit.fixed_names`. `fit` must have no prior."""
    likelihood, fixed_count, ratios = fit.objective.likelihood, len(fit.fixed_names), list[LikelihoodRatio]()
    contrasts = likelihood.compute_contrast_factor(fit.weights)[:, :fixed_count]
    is_free = nested_tests.find_free_weights(fit, fit.weights)
    for index in indices:
        progress.report("Testing each constraint", len(ratios), len(indices))
        reduced = fit.refit({index: 0.0})
        design_effect = design_effects.compute_weight_design_effect(fit, index, assume_independent)
        is_reduced_free = nested_tests.find_free_weights(fit, reduced.weights)
        is_reduced_free |= nested_tests.find_interior_weights(fit, design_effect)
        degrees_of_freedom = nested_tests.count_degrees_of_freedom(
            contrasts, is_free, np.delete(contrasts, index, axis=1), np.delete(is_reduced_free, index)
        )
        ratios.append(LikelihoodRatio(fit.log_likelihood - reduced.value, degrees_of_freedom, design_effect))
    return ratios


ANALYSIS = Analysis(name="constraints", compute=compute)
