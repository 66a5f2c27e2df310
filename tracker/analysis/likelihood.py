"""The log likelihood and information criteria of exact fits, and likelihood-ratio tests between nested fits."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat

import numpy as np
import pandas as pd

from stressdb.simulations.learners.fitter import STARTS_AT_BEST
from stressdb.tracker.analysis import design_effects, exact_fits, nested_tests, shared_responses
from stressdb.tracker.analysis.differences import get_differing_settings
from stressdb.tracker.analysis.exact_fits import NO_TOKENS_NOTE, PRIOR_APPROXIMATION_NOTE, ExactFit
from stressdb.tracker.analysis.interface import Analysis, Caveat, Finding, Result, merge_run_notes
from stressdb.tracker.analysis.same_data import check_same_data
from stressdb.tracker.statistics.model_comparison import compute_information_criteria
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

TEST_COLUMNS = ["against", "statistic", "df", "p", "design_effect", "design_df"]
CRITERIA = ("log_likelihood", "aic", "aicc", "bic")
SUBSET_PREFIX = "subset_"
"""It marks the key of a criterion that leaves out some responses, so that no query mixes it with those of all."""
RANKING_PARAMETERS_NOTE = Caveat(
    "Stochastic OT has one parameter fewer than it has constraints, since only differences of ranking values matter."
)


@cache_per_run
def compute(run: StoredRun, assume_independent: bool = False) -> Result:
    """Return one row. As in maxent.ot, each token is an observation and each constraint is a parameter.

    So is each slope and each standard deviation, as in lme4. `assume_independent` applies to the tests of `combine`.
    """
    row = tabulate_fits(run, _load_fits(run))
    notes: list[str] = list(shared_responses.describe_impossible_responses(run))
    if not run.model.has_tokens:
        notes.append(NO_TOKENS_NOTE)
    elif run.study.prior.is_set:
        notes.append(PRIOR_APPROXIMATION_NOTE)
    if row["parameters"] < len(run.constraints) * len(run.teachers):
        notes.append(RANKING_PARAMETERS_NOTE)
    prefix = SUBSET_PREFIX if shared_responses.has_impossible_responses(run) else ""
    findings = [Finding(prefix + name if name in CRITERIA else name, value) for name, value in row.items()]
    return Result(
        pd.DataFrame([{"run_id": run.run_id, **row}]), notes, findings, {"assume_independent": assume_independent}
    )


def _load_fits(run: StoredRun) -> Iterator[ExactFit]:
    return (exact_fits.load_fit(run, teacher) for teacher in run.teachers)


def tabulate_fits(run: StoredRun, fits: Iterable[ExactFit]) -> dict[str, float]:
    """Return the columns of `run`, from a fit to each teacher. `excluded_tokens` is present only if there are any."""
    totals = np.sum([(fit.log_likelihood, fit.parameter_count, fit.responses.counts.sum()) for fit in fits], axis=0)
    log_likelihood, parameter_count, token_count = float(totals[0]), round(totals[1]), round(totals[2])
    row = {"log_likelihood": log_likelihood, "parameters": parameter_count}
    if not run.model.has_tokens:
        return row | dict.fromkeys(["tokens", "aic", "aicc", "bic"], math.nan)
    row["tokens"] = token_count
    total_count = round(sum(exact_fits.get_form_counts(run, teacher).sum() for teacher in run.teachers))
    if total_count > token_count:
        row["excluded_tokens"] = total_count - token_count
    return row | compute_information_criteria(log_likelihood, parameter_count, max(token_count, 1))


def count_best_starts(run: StoredRun) -> tuple[Finding, str] | None:
    """Return the minimum over teachers of the number of starts that reached the best optimum, and a note on it.

    Return None if the fit had a single start.
    """
    if not (counts := list(run.read_measures(STARTS_AT_BEST).values())):
        return None
    start_count, min_count, max_count = run.study.learning.starts, min(counts), max(counts)
    count_range = f"{min_count:.0f}" if min_count == max_count else f"{min_count:.0f} to {max_count:.0f}"
    note = f"The fit is the best of {start_count:,} starts, and {count_range} reached it."
    if min_count == 1:
        note += f" Where only one did, a better fit may exist: try --set learning.starts={10 * start_count}."
    return Finding(STARTS_AT_BEST, min_count), note


def combine(runs: Sequence[StoredRun], results: Sequence[Result]) -> Result:
    """Return a row for each run, with a likelihood-ratio test against the largest other model nested in it."""
    check_same_data(runs)
    fits = pd.concat([result.table.drop(columns="run_id") for result in results], ignore_index=True)
    notes = [note for result in results for note in result.notes]
    if shared := shared_responses.refit_to_shared_responses(runs):
        fits = pd.DataFrame([tabulate_fits(run, shared.fits[run.run_id].values()) for run in runs])
        notes = [*merge_run_notes(runs, results), shared.note]
    table = pd.DataFrame(get_differing_settings(runs)).join(fits)

    def load_fits(run: StoredRun) -> Iterable[ExactFit]:
        return shared.fits[run.run_id].values() if shared else _load_fits(run)

    if not all(run.model.has_tokens for run in runs):
        return Result(table, notes)
    assume_independent = bool(results[0].options["assume_independent"])
    rows, test_notes = zip(
        *(_test_against_nested_run(runs, run, load_fits, assume_independent) for run in runs), strict=True
    )
    tests = pd.DataFrame(rows, columns=TEST_COLUMNS).astype(float).astype({"against": "Int64", "df": "Int64"})
    notes.append(
        "The lower AIC, AICc or BIC, the better the model. "
        "They allow for no dependence between responses but that of a model's random effects."
    )
    if tests.against.notna().any():
        notes.append("statistic, df and p are the likelihood-ratio test against a run whose model is a special case.")
    else:
        notes.append("No run's model is a special case of another's, so there is no likelihood-ratio test.")
    notes += chain(*test_notes)
    if tests.design_df.notna().any():
        notes.append(nested_tests.DESIGN_EFFECT_NOTE)
    else:
        tests = tests.drop(columns=["design_effect", "design_df"])
    return Result(table.join(tests), notes)


def _test_against_nested_run(
    runs: Sequence[StoredRun],
    run: StoredRun,
    load_fits: Callable[[StoredRun], Iterable[ExactFit]],
    assume_independent: bool,
) -> tuple[dict[str, float], list[str]]:
    """Return the columns of the test of `run` against the largest of `runs` that is nested in it, and notes."""
    full_fits, ratios = list(load_fits(run)), {}
    for other in runs:
        teacher_ratios = list(
            map(nested_tests.compare_nested_fits, load_fits(other), full_fits, repeat(assume_independent))
        )
        if None not in teacher_ratios:
            ratios[other.run_id] = nested_tests.sum_likelihood_ratios(list(filter(None, teacher_ratios)))
    if not ratios:
        return {}, []
    against = min(ratios, key=lambda run_id: (ratios[run_id].degrees_of_freedom, ratios[run_id].gain))
    notes = [nested_tests.PRIOR_NOTE] if any(other.study.prior.is_set for other in runs) else []
    ratio = ratios[against]
    if ratio.tests_weights:
        assumptions = design_effects.describe_assumptions(full_fits[0], {"": ratio.design_effect}, assume_independent)
        notes += [f"Run {run.run_id}: {note}" for note in assumptions]
    else:
        notes.append(nested_tests.EFFECTS_NOTE)
    return {"against": against, **ratio.to_row()}, notes


ANALYSIS = Analysis(name="likelihood", compute=compute, combine=combine)
