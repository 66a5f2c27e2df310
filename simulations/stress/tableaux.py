"""Build the tableaux of stress inputs: every candidate, with its violations."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from stressdb.simulations.config.settings import Grammar, Study
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.names import match_name
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux, check_tableaux_size
from stressdb.simulations.stress.candidates import Candidates
from stressdb.simulations.stress.constraints import build_constraints
from stressdb.simulations.stress.parses import Parses, count_parses, enumerate_parses
from stressdb.simulations.stress.patterns import Constraint


def build_tableaux(inputs: Sequence[str], grammar: Grammar) -> Tableaux:
    """Consecutive `inputs` of equal length are evaluated together, so it is fastest to sort them by length."""
    constraints, kind = build_constraints(grammar), grammar.candidates
    candidate_count = sum(count * count_parses(length, kind) for length, count in Counter(map(len, inputs)).items())
    check_tableaux_size(candidate_count, len(constraints))
    violations = np.empty((candidate_count, len(constraints)))
    forms: list[str] = []
    names: list[str] = []
    forms_per_input, parses_per_form = [], []
    for length, length_inputs in groupby(inputs, len):
        parses, parse_counts = _group_by_form(enumerate_parses(length, kind))
        candidates = Candidates(list(length_inputs), parses)
        input_count = len(candidates.inputs)
        block = violations[len(names) : len(names) + input_count * len(parses)]
        _fill_violations(candidates, list(constraints.values()), block.reshape(input_count, len(parses), -1))
        names += candidates.format_names()
        forms += candidates.format_forms(np.cumsum(parse_counts) - parse_counts) * input_count
        forms_per_input += [len(parse_counts)] * input_count
        parses_per_form.append(np.tile(parse_counts, input_count))
    first_form, first_candidate = np.cumsum([0, *forms_per_input]), np.concatenate([[0], *parses_per_form]).cumsum()
    tableaux = Tableaux(list(constraints), list(inputs), forms, names, first_form, first_candidate, violations)
    tableaux.check_violations()
    return tableaux


def build_tableaux_for_inputs(inputs: Sequence[str], study: Study, existing: Tableaux) -> Tableaux:
    """Return `existing` if it has all `inputs`. Otherwise, in a stress study, build the tableaux of `inputs` alone."""
    missing = [name for name in inputs if match_name(name, existing.input_indices) not in existing.input_indices]
    for name in missing:
        if study.tableaux.file:
            raise create_unknown_name_error("input", name, existing.inputs)
        if not re.fullmatch("[LH]{1,100}", name):
            raise StressdbError(f"Unknown input {name!r:.120}. Write L or H for each syllable, as in LHL.")
    return build_tableaux(list(dict.fromkeys(inputs)), study.grammar) if missing else existing


def _group_by_form(parses: Parses) -> tuple[Parses, Integers]:
    """Sort `parses` by overt form, in order of first occurrence. Also return the parse count of each form."""
    forms = np.ascontiguousarray(parses.stress).view(f"V{parses.stress.shape[1]}").ravel()
    _, first_rows, form_indices, counts = np.unique(forms, return_index=True, return_inverse=True, return_counts=True)
    return parses.select_rows(np.argsort(first_rows[form_indices], kind="stable")), counts[np.argsort(first_rows)]


def _fill_violations(candidates: Candidates, constraints: list[Constraint], violations: Floats) -> None:
    """Fill `violations`, inputs × parses × constraints. Weight-insensitive columns are copied from the first input."""
    weight_sensitive = {}
    for index, constraint in enumerate(constraints):
        column = constraint(candidates)
        if column.ndim == 1:
            violations[0, :, index] = column
        else:
            weight_sensitive[index] = column
    violations[1:] = violations[0]
    for index, column in weight_sensitive.items():
        violations[:, :, index] = column
