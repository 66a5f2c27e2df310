"""The predictions of a fit with `effects` or `scales`, for the levels in the data or for chosen ones."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.formatting import pluralize
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.names import match_name, normalize_name, normalize_names
from stressdb.simulations.core.observations import Factor, Observations
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.cells import group_into_cells
from stressdb.simulations.fitting.mixed_predictions import MixedGrammar
from stressdb.simulations.learners.mixed_fit import MixedFitter
from stressdb.tracker.analysis import exact_fits
from stressdb.tracker.store.stored_run import StoredRun

NEW_LEVEL = "new"
"""The value of `levels` that requests a level that the data do not have."""
_UNSEEN = "\0"
"""A level that no file can have."""
Levels = Mapping[str, str | float]


class LevelPredictions(NamedTuple):
    """Each array has an element for each form."""

    predicted: Floats
    responses: Floats
    """The counts of the rows that have the chosen levels."""
    log_likelihoods: Floats
    """Of those responses, each under its own levels."""
    notes: list[str]


def is_applicable(run: StoredRun) -> bool:
    return run.is_exact and isinstance(run.learner, MixedFitter)


def predict_levels(run: StoredRun, model: Model, levels: Levels) -> LevelPredictions:
    """Average each form's probability over the rows of `model`. `levels` replaces the rows' levels, by column."""
    fit, tableaux = exact_fits.load_fit(run, exact_fits.require_single_teacher(run)), model.tableaux
    grammar = cast(MixedFitter, fit.fitter).build_mixed_grammar(fit.objective, fit.weights)
    rows = _get_rows(model)
    chosen = dict(_resolve_level(grammar, fit.responses, column, level) for column, level in levels.items())
    selected_counts, columns = rows.counts, {}
    for column in grammar.design.columns:
        if chosen.get(column, _UNSEEN) != _UNSEEN and column in rows.columns:
            is_chosen = np.array(normalize_names(rows.columns[column].levels)) == normalize_name(chosen[column])
            selected_counts = selected_counts * is_chosen[rows.columns[column].codes]
        is_constant = column in chosen or column not in rows.columns
        constant = Factor([chosen.get(column, _UNSEEN)], np.zeros_like(rows.forms))
        columns[column] = constant if is_constant else rows.columns[column]

    # An input with no selected responses is averaged over all its rows.
    input_of_row = tableaux.input_of_form[rows.forms]
    row_weights = np.where(np.bincount(input_of_row, selected_counts)[input_of_row] > 0, selected_counts, 1)
    cells = group_into_cells(tableaux, replace(rows, counts=row_weights, columns=columns), columns)
    log_probabilities = grammar.compute_log_probabilities(cells)
    cell_sizes = cells.tableaux.sum_by_input(cells.counts)[cells.tableaux.input_of_form]
    expected = np.bincount(cells.source_forms, cell_sizes * np.exp(log_probabilities)).astype(np.float64)
    responses = np.bincount(rows.forms, selected_counts, len(tableaux.forms)).astype(np.float64)
    log_likelihoods = np.bincount(cells.source_forms, cells.counts * log_probabilities) * (responses > 0)
    notes = [_describe_levels(grammar, columns, chosen)] if columns else []
    return LevelPredictions(tableaux.normalize_by_input(expected), responses, log_likelihoods, notes)


def _get_rows(model: Model) -> Observations:
    """Return the model's rows, with at least one for each input."""
    if model.observations is not None and model.observations.columns:
        return model.observations
    forms = np.arange(len(model.tableaux.forms))
    counts = model.counts[0] if model.counts is not None and model.languages else np.zeros(len(forms))
    return Observations(np.zeros_like(forms), forms, model.tableaux.first_candidate[:-1], counts)


def _resolve_level(grammar: MixedGrammar, responses: Observations, column: str, level: str | float) -> tuple[str, str]:
    """Validate one item of `levels`, and return it as text."""
    if (column := match_name(column, grammar.design.columns)) not in grammar.design.columns:
        raise create_unknown_name_error("column in `levels`", column, grammar.design.columns)
    if any(term.column == column for term in grammar.design.slopes):
        try:
            if math.isfinite(float(level)):
                return column, repr(float(level))
        except ValueError:
            pass
        raise StressdbError(f"`levels` needs a finite number for {column!r}, which is in `scales`, got {level!r}.")
    known_levels = responses.columns[column].levels
    if (level := match_name(str(level), known_levels)) in known_levels:
        return column, level
    if level in (NEW_LEVEL, ""):
        return column, _UNSEEN
    raise create_unknown_name_error(f"level of {column!r}", level, [NEW_LEVEL, *known_levels])


def _describe_levels(grammar: MixedGrammar, columns: dict[str, Factor], chosen: dict[str, str]) -> str:
    phrases, has_new_levels = [], False
    for column, (levels, _) in columns.items():
        effects = zip(grammar.design.effects, grammar.offsets, strict=True)
        seen_levels = next((offsets.keys() for term, offsets in effects if term.column == column), None)
        new_count = 0 if seen_levels is None else len(set(normalize_names(levels)) - seen_levels - {""})
        has_new_levels |= new_count > 0
        if levels == [_UNSEEN]:
            phrases.append(f"a new {column}")
        elif column in chosen:
            phrases.append(f"{column} = {chosen[column]}")
        else:
            phrases.append(f"the file's {column}" + (f" ({pluralize(new_count, 'new level')})" if new_count else ""))
    text = f"The predictions are averaged over each input's responses, with {', '.join(phrases)}."
    if has_new_levels:
        text += " A new level's offsets are integrated out."
    return text if chosen else f"{text} --level {next(iter(columns))}=… chooses one."
