"""Cross-validation of an exact fit: the log likelihood of held-out data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.observations import Observations
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting import identifiability
from stressdb.simulations.fitting.optimization import Objective
from stressdb.simulations.learners.fitter import Fitter
from stressdb.simulations.learners.mixed_fit import MixedFitter
from stressdb.tracker.analysis import exact_fits, shared_responses
from stressdb.tracker.analysis.differences import get_differing_settings
from stressdb.tracker.analysis.exact_fits import ExactFit
from stressdb.tracker.analysis.folds import FOLDS, describe_unit, resolve_unit, split_responses
from stressdb.tracker.analysis.interface import Analysis, Finding, Result
from stressdb.tracker.analysis.likelihood import SUBSET_PREFIX
from stressdb.tracker.analysis.same_data import check_same_data
from stressdb.tracker.store.stored_run import StoredRun


def compute(run: StoredRun, folds: int | None = None, over: str | None = None, teachers: Sequence[str] = ()) -> Result:
    """Return a row for each fold. `over` is "inputs", "tokens" or the heading of a column."""
    teacher = exact_fits.require_single_teacher(run, teachers)
    result = _validate_fit(run, exact_fits.load_fit(run, teacher), teacher, folds, over)
    return replace(result, notes=[*shared_responses.describe_impossible_responses(run), *result.notes])


def _validate_fit(run: StoredRun, fit: ExactFit, teacher: str, folds: int | None, over: str | None) -> Result:
    over = resolve_unit(fit, over)
    splits, rows, has_unbounded_weight = split_responses(fit, folds, over), [], False
    for fold, (training, held_out) in enumerate(splits, 1):
        progress.report("Fitting each fold", fold - 1, len(splits))
        objective = fit.fitter.build_response_objective(training)
        weights = fit.fitter.find_optima(objective, fit.streams)[0].weights
        if not has_unbounded_weight:
            has_unbounded_weight = bool(np.any(identifiability.find_unbounded_weights(objective, weights)))
        rows.append((fold, _score_responses(fit.fitter, objective, weights, held_out), held_out.counts.sum()))
    table = pd.DataFrame(rows, columns=["fold", "log_likelihood", "tokens"])
    if run.model.has_tokens:
        table["tokens"] = table.tokens.astype(int)
    notes = [
        f"Each fold of the {describe_unit(over)} is held out in turn. "
        "Its log likelihood is under the fit to all the others."
    ]
    if over == "tokens":
        notes.append("That measures the prediction of further tokens of the same words, and not of new words.")
    if fit.design.effects:
        notes.append("Each response of a level that a fit has not seen is predicted by integrating over its offsets.")
    if has_unbounded_weight:
        notes.append(
            f"In some folds of run {run.run_id} a weight has no bound, so the result may depend on where the search "
            "stopped. A prior prevents that."
        )
    stored_options = {
        "folds": folds if folds != FOLDS else "",
        "over": over,
        "teachers": teacher if len(run.teachers) > 1 else "",
    }
    total = table.log_likelihood.sum()
    totals = pd.DataFrame({"run_id": [run.run_id], "total_log_likelihood": [total]})
    prefix = SUBSET_PREFIX if shared_responses.has_impossible_responses(run) else ""
    return Result(table, notes, [Finding(f"{prefix}log_likelihood", total)], stored_options, appendix=totals)


def _score_responses(fitter: Fitter, objective: Objective, weights: Floats, responses: Observations) -> float:
    """Return the log likelihood of `responses` under the optimum `weights` of `objective`."""
    if not isinstance(fitter, MixedFitter):
        return fitter.build_response_objective(responses).likelihood(weights)
    cells = fitter.group_responses(responses)
    return float(cells.counts @ fitter.build_mixed_grammar(objective, weights).compute_log_probabilities(cells))


def get_total_log_likelihood(result: Result) -> float:
    """Return the sum over folds, from the result of `compute`."""
    return result.findings[0].value


def combine(runs: Sequence[StoredRun], results: Sequence[Result]) -> Result:
    """Return every run's folds with the settings that differ, and a note that names the best run."""
    check_same_data(runs)
    if len(units := {str(result.options["over"]) for result in results}) > 1:
        raise StressdbError(f"The runs' default units differ: {', '.join(sorted(units))}. Choose one with --over.")
    if shared := shared_responses.refit_to_shared_responses(runs):
        options, results = results[0].options, []
        folds = FOLDS if options["folds"] == "" else cast(int | None, options["folds"])
        for run in runs:
            teacher = exact_fits.require_single_teacher(run, [str(options["teachers"])] if options["teachers"] else [])
            result = _validate_fit(run, shared.fits[run.run_id][teacher], teacher, folds, str(options["over"]))
            results.append(replace(result, notes=[shared.note, *result.notes]))
    settings = pd.DataFrame(get_differing_settings(runs))
    table = settings.join(pd.concat(dict(enumerate(result.table for result in results))).droplevel(1))
    totals = settings.assign(total_log_likelihood=list(map(get_total_log_likelihood, results)))
    best_index = int(totals.total_log_likelihood.argmax())
    best_settings = settings.drop(columns="name", errors="ignore").to_dict("records")[best_index]
    best_run_id = best_settings.pop("run_id")
    assignments = ", ".join(f"{key} = {str(value) or '[]'}" for key, value in best_settings.items())
    conclusion = f"Run {best_run_id} predicts the held-out data best" + (f": {assignments}." if assignments else ".")
    return Result(table, [*(note for result in results for note in result.notes), conclusion], appendix=totals)


ANALYSIS = Analysis(name="validation", compute=compute, combine=combine)
