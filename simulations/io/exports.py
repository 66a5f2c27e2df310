"""Render a model as Praat or OTSoft files. Each public function returns the text of its files, keyed by suffix."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.io.candidate_table import ARROW, extract_overt_form

PRAAT_MAX_VIOLATIONS = 32_767


def render_praat(model: Model, teachers: list[str], strategy: str | None, values: Floats) -> dict[str, str]:
    """Render an OTGrammar with the decision `strategy` and the constraints' ranking `values`, and its `teachers`.

    A single teacher without hidden structure is a PairDistribution. Otherwise the teachers are a Distributions.
    """
    tableaux = model.tableaux
    if strategy is None:
        raise StressdbError(
            "Praat has no decision strategy that evaluates as this grammar does. It has MaxEnt, Stochastic OT, and "
            "Noisy HG with no floor or a floor of 0 or 1."
        )
    _check_violations(tableaux, tableaux.violations % 1 != 0, "Praat supports only integer violations")
    is_too_large = np.abs(tableaux.violations) > PRAAT_MAX_VIOLATIONS
    _check_violations(tableaux, is_too_large, f"Praat supports violations only up to {PRAAT_MAX_VIOLATIONS:,}")
    is_pair_distribution = len(tableaux.forms) == len(tableaux.candidates) and len(teachers) < 2
    form_labels = tableaux.forms if is_pair_distribution else _format_unique_forms(tableaux)
    candidate_labels = _format_candidates(tableaux, form_labels)
    files = {".OTGrammar": _render_ot_grammar(tableaux, candidate_labels, strategy, values)}
    if not teachers:
        return files

    frequencies = np.array([_get_form_frequencies(model, teacher) for teacher in teachers])
    cells_by_form = {
        form: " ".join(map(repr, frequencies[:, form].tolist()))
        for form in np.flatnonzero(frequencies.sum(axis=0)).tolist()
    }
    if is_pair_distribution:
        rows = [
            f"{_format_string(tableaux.inputs[tableaux.input_of_form[form]])} "
            f"{_format_string(candidate_labels[form])} {cells}"
            for form, cells in cells_by_form.items()
        ]
        return files | {".PairDistribution": _render_object("PairDistribution", [f"{len(rows)} pairs", *rows])}
    rows = [f"{_format_string(form_labels[form])} {cells}" for form, cells in cells_by_form.items()]
    header = [f"{len(teachers)} columns", " ".join(map(_format_string, teachers)), f"{len(rows)} rows"]
    return files | {".Distributions": _render_object("Distributions", [*header, *rows])}


def render_otsoft(model: Model, teachers: list[str], parse_probabilities: Floats) -> dict[str, str]:
    """Render the tableaux of at most one teacher.

    OTSoft has no hidden structure, so each form's frequency is divided among its candidates by
    `parse_probabilities`, which is P(candidate | overt form).
    """
    if len(teachers) > 1:
        raise StressdbError(
            f"An OTSoft file holds one teacher, got {len(teachers):,}. Choose one, such as --teacher {teachers[0]}."
        )
    tableaux = model.tableaux
    _check_violations(tableaux, tableaux.violations % 1 != 0, "OTSoft supports only integer violations")
    form_frequencies = _get_form_frequencies(model, teachers[0]) if teachers else np.zeros(len(tableaux.forms))
    frequencies = form_frequencies[tableaux.form_of_candidate] * parse_probabilities
    header = "\t\t\t" + "\t".join(map(_escape_cell, tableaux.constraints))
    input_by_row = dict(zip(tableaux.first_row[:-1].tolist(), tableaux.inputs, strict=True))
    lines = [header, header]
    for row, label in enumerate(_format_candidates(tableaux, tableaux.forms)):
        cells = [np.format_float_positional(value, trim="-") for value in (frequencies[row], *tableaux.violations[row])]
        lines.append("\t".join([_escape_cell(input_by_row.get(row, "")), _escape_cell(label), *cells]))
    return {".txt": "\r\n".join(lines) + "\r\n"}  # OTSoft does not accept a bare line feed as a line ending.


def _render_ot_grammar(tableaux: Tableaux, candidate_labels: list[str], strategy: str, values: Floats) -> str:
    lines = [f"<{strategy}>", "0 ! leak", f"{len(values)} constraints"]
    for ordinal, (name, value) in enumerate(zip(tableaux.constraints, values.tolist(), strict=True), 1):
        lines.append(f"constraint [{ordinal}]: {_format_string(name)} {value!r} {value!r} 1")
    lines += ["0 fixed rankings", f"{len(tableaux.inputs)} tableaus"]
    for index, (start, stop) in enumerate(pairwise(tableaux.first_row.tolist())):
        lines.append(f"input [{index + 1}]: {_format_string(tableaux.inputs[index])} {stop - start}")
        for row in range(start, stop):
            violations = " ".join(map(str, tableaux.violations[row].astype(int).tolist()))
            lines.append(f"   candidate [{row - start + 1}]: {_format_string(candidate_labels[row])} {violations}")
    return _render_object("OTGrammar 2", lines)


def _check_violations(tableaux: Tableaux, is_unsupported: NDArray[np.bool_], restriction: str) -> None:
    """Raise an error that names the first violation that the target program would change or reject."""
    if is_unsupported.any():
        row, column = np.argwhere(is_unsupported)[0]
        input_name = tableaux.inputs[tableaux.input_of_candidate[row]]
        raise StressdbError(
            f"{restriction}, but {tableaux.constraints[column]!r} gives candidate {tableaux.candidates[row]!r} of "
            f"{input_name!r} {tableaux.violations[row, column]:.15g}. Rescale that constraint, or drop it."
        )


def _get_form_frequencies(model: Model, teacher: str) -> Floats:
    """Each form's count or, if the model has no counts, its probability. Praat and OTSoft both accept fractions."""
    index = model.get_language_index(teacher)
    if model.counts is not None:
        return np.asarray(model.counts[index])
    return model.compute_word_probabilities(index)


def _format_unique_forms(tableaux: Tableaux) -> list[str]:
    """Bracketed labels that are unique across inputs, because Praat searches every tableau for an overt form."""
    forms = tableaux.forms
    if len(set(forms)) == len(forms) and all(form[:1] + form[-1:] == "[]" for form in forms):
        return forms
    return [f"[{input_name} {form}]" for input_name, form in tableaux.form_indices]


def _format_candidates(tableaux: Tableaux, form_labels: list[str]) -> list[str]:
    """A label for each candidate from which its overt form can be parsed."""
    return [
        candidate if extract_overt_form(candidate) == form_labels[form] else form_labels[form] + ARROW + candidate
        for candidate, form in zip(tableaux.candidates, tableaux.form_of_candidate.tolist(), strict=True)
    ]


def _render_object(object_class: str, lines: list[str]) -> str:
    return "\n".join(['File type = "ooTextFile"', f'Object class = "{object_class}"', "", *lines, ""])


def _format_string(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _escape_cell(text: str) -> str:
    """Prefix a space to text that a spreadsheet would evaluate as a formula. The readers strip the space."""
    if any(character in text for character in "\t\r\n"):
        raise StressdbError(f"An OTSoft file cannot hold {text!r}, which has a tab or a line break.")
    return " " + text if text.startswith(("=", "+", "-", "@", '"')) else text
