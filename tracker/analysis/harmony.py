"""Each form's probability, beside the difference in harmony between it and its best rival."""

from collections.abc import Sequence

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.fitting.mixed_design import get_column_numbers
from stressdb.simulations.typology.verdicts import is_ranking_theory
from stressdb.tracker.analysis import exact_fits, predictions
from stressdb.tracker.analysis.exact_fits import ExactFit
from stressdb.tracker.analysis.interface import Analysis, Result
from stressdb.tracker.store.stored_run import StoredRun

HARMONY_NOTE = "The difference is a form's harmony minus that of its best rival, without noise."
MIXED_NOTE = "Harmonies are at the mean of any scale, and without offsets."
RANKING_NOTE = (
    "OT has no harmony. The difference is the highest ranking value that prefers a form, minus the highest that "
    "prefers its best rival. It is infinite if no constraint prefers one of them."
)


def compute(run: StoredRun, teachers: Sequence[str] = ()) -> Result:
    """Return a row for each form of each taught input that has a rival. Inputs that share violations are pooled."""
    teacher = exact_fits.require_single_teacher(run, teachers)
    tableaux, fit = run.model.tableaux, exact_fits.load_fit(run, teacher)
    is_ranking, values = is_ranking_theory(fit.fitter.theory), _compute_mean_values(fit)
    rows = predictions.compute(run, [teacher]).pooled.dropna(subset="observed")
    rows = rows[np.diff(tableaux.first_form)[tableaux.input_of_form[rows.form]] > 1]
    differences = [_compute_difference(tableaux, form, values, is_ranking) for form in rows.form.tolist()]
    table = rows.assign(difference=np.array(differences, float))
    table = table[["input", "overt", "inputs", "tokens", "difference", "observed", "predicted"]]
    notes = [RANKING_NOTE if is_ranking else HARMONY_NOTE]
    if (table.inputs > 1).any():
        notes.append("Inputs that share their violations are pooled, under the name of the first.")
    if fit.design.columns:
        notes.append(MIXED_NOTE)
    return Result(table, notes)


def _compute_mean_values(fit: ExactFit) -> Floats:
    """Return each constraint's value, with each slope at its column's mean over the responses."""
    names = fit.fitter.grammar.parameters
    values = fit.weights[: len(names)].copy()
    for term, slope in zip(fit.design.slopes, fit.weights[len(names) :], strict=False):
        cell_sizes = fit.cells.tableaux.sum_by_input(fit.cells.counts)
        values[names.index(term.constraint)] += slope * np.average(
            get_column_numbers(fit.cells, term.column), weights=cell_sizes
        )
    return values


def _compute_difference(tableaux: Tableaux, form: int, values: Floats, is_ranking: bool) -> float:
    """Return the margin of the form's best parse over its closest rival. It is positive if the form wins."""
    input_index, (first, stop) = tableaux.input_of_form[form], tableaux.first_candidate[form : form + 2]
    rivals = tableaux.violations[
        np.r_[tableaux.first_row[input_index] : first, stop : tableaux.first_row[input_index + 1]]
    ]
    if not is_ranking:
        return float((rivals @ values).min() - (tableaux.violations[first:stop] @ values).min())

    def compute_margin(parse: Floats) -> float:
        is_distinct = (rivals != parse).any(axis=1)
        preferring, opposing = (
            np.where(mask, values, -np.inf).max(axis=1) for mask in (rivals > parse, rivals < parse)
        )
        return float(np.subtract(preferring, opposing, out=np.zeros(len(rivals)), where=is_distinct).min())

    return max(map(compute_margin, tableaux.violations[first:stop]))


ANALYSIS = Analysis(name="harmony", compute=compute)
