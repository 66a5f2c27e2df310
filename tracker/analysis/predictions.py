"""Each overt form's probability under the learned grammars, compared with the teacher's probability."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from stressdb.simulations.core.distinct_tableaux import DistinctTableaux
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.names import match_names
from stressdb.simulations.core.snapshots import Snapshot
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting import identifiability
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.grammars.sampled import SampledGrammar
from stressdb.simulations.io.headings import NO_FREQUENCIES
from stressdb.simulations.io.table_sources import to_table_source
from stressdb.tracker.analysis import (
    exact_fits,
    execution,
    level_predictions,
    means,
    new_words,
    options,
    response_scores,
    selection,
    transmission_notes,
)
from stressdb.tracker.analysis.interface import (
    Analysis,
    Caveat,
    Finding,
    Result,
    create_labeled_findings,
    to_nullable_integers,
)
from stressdb.tracker.analysis.level_predictions import Levels
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

MIN_LEARNERS, MAX_LEARNERS = 10, 1_000
MAX_EVALUATION_COST = 200_000_000
"""Learners × candidates × constraints for each teacher. It sets the learner limit, between the two bounds above."""
MIN_SCORED_TOKENS = 10
"""If the median input has fewer tokens, its own proportions are mostly sampling error."""
MAX_INTEGRATION_SECONDS = 10
"""Simulated learners' probabilities are sampled if the estimated time to integrate them all is longer."""
NEGLIGIBLE_PROBABILITY = 0.005
UNDETERMINED_REMARK = "not determined by the data"


@dataclass(frozen=True, eq=False)
class Predictions(Result):
    pooled: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The result of `pool_inputs`."""
    scored: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The rows whose errors are reported: `pooled` if the inputs have few tokens, and otherwise every form."""


def compute(
    run: StoredRun,
    teachers: Sequence[str] = (),
    generation: int | None = None,
    inputs: Sequence[str] = (),
    file: str | Path | pd.DataFrame | None = None,
    levels: Levels | None = None,
) -> Predictions:
    """Return a row for each teacher and overt form.

    `inputs` restricts the rows, and may include new word shapes. `file` replaces the run's tableaux with those of a
    tableau file or word list. `levels` has a level for columns of the run's `effects` and `scales`.
    """
    selected_teachers = run.choose_teachers(teachers) if teachers else selection.select_top_teachers(run)
    generation, inputs = options.resolve_generation(run, generation), ensure_list(inputs)
    notes = options.get_generation_notes(run, generation)
    if run.study.channel.is_noisy and run.transmission.has_teacher and file is None:
        notes.append("The observed probabilities are what the teacher says, before the channel.")
    if not teachers:
        notes += selection.get_truncation_notes(run, selected_teachers, "--teacher chooses others.")

    source = None if file is None else to_table_source(file)
    model = new_words.build_model_for_inputs(run, inputs) if source is None else new_words.read_test_file(run, source)
    if levels and not level_predictions.is_applicable(run):
        raise StressdbError(f"`levels` needs a fit with `effects` or `scales`, and run {run.run_id} has neither.")
    if level_predictions.is_applicable(run):
        table, sampling_notes = _predict_levels(run, model, levels or {}, is_test_file=file is not None)
    elif model is run.model and run.has_probabilities:
        table, sampling_notes = _predict_run_model(run, tuple(selected_teachers), generation)
    else:
        table, sampling_notes = _predict_forms(run, model, selected_teachers, generation, is_test_file=file is not None)
    if inputs := match_names(inputs, model.tableaux.input_indices):
        for name in inputs:
            if name not in model.tableaux.input_indices:
                raise create_unknown_name_error("input", name, model.tableaux.inputs)
        table = table[table["input"].isin(inputs)]

    if "remark" in table and (undetermined := table["input"][table.remark == UNDETERMINED_REMARK].unique().tolist()):
        table = table.fillna({"remark": ""})
        notes.append(
            Caveat(
                f"Other weights fit the data as well, and predict otherwise for: {format_truncated_list(undetermined)}."
                " A prior settles that, as with --set prior.sd=10."
            )
        )
    else:
        table = table.drop(columns="remark", errors="ignore")
    notes += sampling_notes
    if file is not None:
        notes += [note for note in model.reading_notes if note != NO_FREQUENCIES]

    pooled = pool_inputs(table)
    scored = pooled if table.tokens[table.tokens > 0].median() < MIN_SCORED_TOKENS else table.assign(inputs=1)
    max_errors = compute_absolute_errors(scored).groupby(scored.teacher).max()
    findings = create_labeled_findings("largest_error", max_errors.index, max_errors)
    if "responses" in table:
        table = response_scores.mark_impossible_forms(table, run.learner.grammar.over(model.tableaux))
        for teacher, rows in table.groupby("teacher"):
            qualifier = f" under the grammars of {teacher}" if len(run.teachers) > 1 else ""
            finding, score_notes = response_scores.score_responses(rows, model, str(teacher), qualifier)
            findings, notes = [*findings, finding], notes + score_notes
    table = table.drop(columns=["log_likelihood", "form", "pool", "size", "tokens"], errors="ignore")
    requested = {"teachers": ",".join(selected_teachers) if teachers else "", "inputs": ",".join(inputs)}
    requested["file"] = source.key if isinstance(source, Snapshot) else "" if file is None else str(file)
    requested["levels"] = ",".join(f"{column}={level}" for column, level in (levels or {}).items())
    return Predictions(
        table, notes, findings, requested | options.format_generation_option(generation), pooled=pooled, scored=scored
    )


def combine(runs: Sequence[StoredRun], results: Sequence[Result]) -> Result:
    stacked, tables = execution.stack_results(runs, results), [result.table for result in results]
    shared_notes = response_scores.describe_shared_scores([run.run_id for run in runs], tables)
    return replace(stacked, notes=[*stacked.notes, *shared_notes])


def pool_inputs(table: pd.DataFrame) -> pd.DataFrame:
    """Merge the taught inputs that share their violations, under the first one's names. `inputs` counts them.

    A trial's own proportions are 0 or 1, so their errors say nothing of the fit. Means are weighted by `size`.
    """
    pools = table.pool.where(table.observed.notna(), -1 - table.form)
    groups = table.groupby([table.teacher, pools], sort=False).ngroup().to_numpy()
    pooled, sizes = table[~pd.Index(groups).duplicated()].copy(), table["size"].where(table["size"] > 0, 1)
    shares = sizes / np.bincount(groups, sizes)[groups]
    for column in ("observed", "predicted", "low", "high"):
        pooled[column] = np.bincount(groups, table[column] * shares)
    tokens = to_nullable_integers(np.bincount(groups, table.tokens).round())
    return pooled.assign(inputs=np.bincount(groups), tokens=tokens)


def compute_absolute_errors(table: pd.DataFrame) -> pd.Series[float]:
    """Return |observed − predicted| for each row. It is NaN for an input that was not taught."""
    return (table.observed - table.predicted).abs()


def compute_largest_error(table: pd.DataFrame) -> Finding:
    return Finding("largest_error", compute_absolute_errors(table).max(), np.nan, np.nan)


@cache_per_run
def _predict_run_model(run: StoredRun, teachers: tuple[str, ...], generation: int) -> tuple[pd.DataFrame, list[str]]:
    return _predict_forms(run, run.model, teachers, generation, is_test_file=False)


def _predict_forms(
    run: StoredRun, model: Model, teachers: Sequence[str], generation: int, is_test_file: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each teacher and each form of `model`, and notes on any sampling."""
    tableaux, grammar = model.tableaux, run.learner.grammar.over(model.tableaux)
    max_learners = int(np.clip(MAX_EVALUATION_COST // tableaux.violations.size, MIN_LEARNERS, MAX_LEARNERS))
    has_observations = bool(model.languages) and (is_test_file or run.transmission.has_teacher)
    grammar_count = sum(math.prod(means.choose_sample_shape(run, teacher, max_learners)) for teacher in teachers)
    predict, notes = _choose_predictor(grammar, grammar_count)
    tables, pools = [], DistinctTableaux.from_tableaux(tableaux).form_indices
    for teacher in teachers:
        language_index = model.language_indices.get(teacher, 0)
        mean, low, high = means.compute_over_grammars(run, teacher, generation, max_learners, predict)
        columns = {
            "teacher": teacher,
            "input": np.array(tableaux.inputs, object)[tableaux.input_of_form],
            "overt": tableaux.forms,
            "observed": _get_observed_probabilities(model, language_index) if has_observations else np.nan,
            "predicted": mean,
            "low": low.clip(0),
            "high": high.clip(max=1),
            "form": np.arange(len(pools)),
            "pool": pools,
            "size": model.frequencies[language_index, tableaux.input_of_form] if has_observations else 1.0,
            "tokens": np.nan,
        }
        if has_observations and model.has_tokens and model.counts is not None:
            columns["tokens"] = tableaux.sum_by_input(model.counts[language_index])[tableaux.input_of_form]
        if is_test_file and has_observations and model.counts is not None:
            columns["responses"] = model.counts[language_index]
            columns["log_likelihood"] = special.xlogy(model.counts[language_index], mean)
        if run.is_exact and (model is not run.model or np.isnan(columns["observed"]).any()):
            columns["remark"] = np.where(_find_undetermined_forms(run, teacher, grammar), UNDETERMINED_REMARK, "")
        tables.append(pd.DataFrame(columns))
    notes += means.get_sample_notes(run, max_learners) or transmission_notes.get_replicate_notes(run)
    return pd.concat(tables, ignore_index=True), notes


def _choose_predictor(grammar: Grammar, grammar_count: int) -> tuple[Callable[[Floats], Floats], list[str]]:
    """Return a function from values to the forms' probabilities, and a note on its method if the theory has several."""
    notes = []
    if isinstance(grammar, SampledGrammar):
        integrator, starts = grammar.integrator, grammar.tableaux.first_candidate[:-1]
        if integrator and (
            not grammar.is_sampled or grammar_count * integrator.estimate_seconds() <= MAX_INTEGRATION_SECONDS
        ):
            notes.append(f"Each grammar's probabilities are {integrator.description}.")
            return lambda values: np.add.reduceat(integrator.compute_candidate_probabilities(values), starts), notes
        sample_size = grammar.prediction_sample_size if grammar.is_sampled else grammar.tableau_sample_size
        notes.append(f"Each grammar's probabilities are shares of {sample_size:,} evaluations.")
    return lambda values: grammar.probabilities(values[None])[0], notes


def _predict_levels(run: StoredRun, model: Model, levels: Levels, is_test_file: bool) -> tuple[pd.DataFrame, list[str]]:
    """`_predict_forms` for a fit with `effects` or `scales`. Only the responses that have `levels` are observed."""
    table, _ = _predict_forms(run, model, list(run.teachers), 1, is_test_file)
    predicted, responses, log_likelihoods, notes = level_predictions.predict_levels(run, model, levels)
    totals = model.tableaux.sum_by_input(responses)[model.tableaux.input_of_form]
    table = table.assign(observed=responses / np.where(totals > 0, totals, np.nan), predicted=predicted)
    table = table.assign(size=totals, tokens=totals if model.has_tokens else np.nan)
    return table.assign(responses=responses, log_likelihood=log_likelihoods) if "responses" in table else table, notes


def _find_undetermined_forms(run: StoredRun, teacher: str, grammar: Grammar) -> NDArray[np.bool_]:
    """Return, for each form, whether its probability differs between equally good fits."""
    fit, generator = exact_fits.load_fit(run, teacher), np.random.default_rng(run.study.seed)
    objective, optimum = fit.objective, fit.weights
    if fit.design.columns:  # The pooled model has the same undetermined weights, and is much faster to fit.
        objective = fit.fitter.build_objective(exact_fits.get_form_counts(run, teacher))
        optimum = objective.maximize(np.zeros(len(objective.floors))).weights
    weights = identifiability.sample_equivalent_optima(objective, optimum, generator)
    return np.ptp(grammar.probabilities(weights), axis=0) > NEGLIGIBLE_PROBABILITY


def _get_observed_probabilities(model: Model, language_index: int) -> Floats:
    """Return a language's probability of each form, or NaN for the forms of an input that it does not teach."""
    is_taught = model.frequencies[language_index, model.tableaux.input_of_form] > 0
    return np.where(is_taught, model.probabilities[language_index], np.nan)


ANALYSIS = Analysis(name="predictions", compute=compute, combine=combine)
