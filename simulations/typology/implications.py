"""Implicational universals (t-orders; Anttila and Andrus 2006), from a complete factorial typology.

A mapping is an input with one overt form. It implies a mapping of another input if every language that has the first
has the second.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.simulations.core.names import match_names
from stressdb.simulations.core.tableaux import Integers, Tableaux
from stressdb.simulations.typology.factorial import Theory, Typology, compute_language_limit, compute_typology

MAX_MAPPINGS = 10_000
"""The limit on mappings that some language has."""
MAX_IMPLICATIONS = 1_000_000
SIZE_ADVICE = "Choose fewer inputs with `inputs` (--input)."


def build_implication_table(tableaux: Tableaux, theory: Theory, timeout: float, inputs: Sequence[str]) -> pd.DataFrame:
    """Return a row per implication among `inputs`, or among all inputs if it is empty.

    `attrs` has `notes`, the `theory`, the selected `inputs` if they are not all, and the `implication_count`.
    """
    input_indices = _select_inputs(tableaux, inputs)
    typology = compute_typology(tableaux, theory, timeout)
    if not typology.is_complete:
        raise StressdbError(
            f"Implications need every language, and the search of the {theory.upper()} typology did not finish within "
            f"its limits: `seconds` = {timeout:g}, {compute_language_limit(tableaux):,} languages, and the available "
            "memory and precision. Raise `seconds` (--seconds), or give the study fewer inputs or constraints."
        )
    forms, language_sets = _build_language_sets(typology, input_indices)
    is_universal = np.bitwise_count(language_sets).sum(axis=1) == len(typology)
    pairs = _find_implications(tableaux.input_of_form[forms[~is_universal]], language_sets[~is_universal])
    antecedents, consequents = forms[~is_universal][pairs].T
    input_names, form_names = (
        np.array(tableaux.inputs, object)[tableaux.input_of_form],
        np.array(tableaux.forms, object),
    )
    table = pd.DataFrame(
        {
            "input": input_names[antecedents],
            "form": form_names[antecedents],
            "implied_input": input_names[consequents],
            "implied_form": form_names[consequents],
        }
    )
    selected_inputs = [tableaux.inputs[index] for index in input_indices if len(input_indices) < len(tableaux.inputs)]
    scope = f" among only the inputs {format_truncated_list(selected_inputs)}" if selected_inputs else ""
    notes = [
        f"{theory.upper()} generates {pluralize(len(typology), 'language')}, with "
        f"{pluralize(len(table), 'implication')}{scope}: every language that gives the input that form gives the "
        "implied input the implied form. Mappings that no language has, or that every language has, are left out."
    ]
    if universal := [format_mapping(input_names[form], form_names[form]) for form in forms[is_universal]]:
        notes.append(f"Every language has these ({len(universal):,}): {format_truncated_list(universal, 50)}.")
    if any(len(typology.contenders.outputs[output]) > 1 for output in np.unique(typology.outputs[:, input_indices])):
        notes.append("Some forms are tied. A language with forms in free variation counts as having each of them.")
    table.attrs = {"notes": notes, "theory": theory, "inputs": selected_inputs, "implication_count": len(table)}
    return table


def format_mapping(input_name: str, form: str) -> str:
    return f"⟨{input_name}, {form}⟩"


def _select_inputs(tableaux: Tableaux, inputs: Sequence[str]) -> list[int]:
    index_of_input = {name: index for index, name in enumerate(tableaux.inputs)}
    names = match_names(inputs, index_of_input)
    for name in names:
        if name not in index_of_input:
            raise create_unknown_name_error("input", name, index_of_input)
    if len(set(names)) == 1:
        raise StressdbError(f"`inputs` (--input) must name at least two inputs to relate, got only {names[0]!r}.")
    return sorted({index_of_input[name] for name in names or index_of_input})


def _build_language_sets(typology: Typology, input_indices: list[int]) -> tuple[Integers, NDArray[np.uint8]]:
    """Return the forms of `input_indices` that some language has, and for each a bit set of those languages."""
    language_sets: dict[int, NDArray[np.uint8]] = {}
    for input_index in input_indices:
        outputs = typology.outputs[:, input_index].copy()  # A contiguous copy is faster to scan.
        for output in np.unique(outputs):
            language_set = np.packbits(outputs == output)
            for form in typology.contenders.outputs[output]:
                language_sets[form] = language_set | language_sets.get(form, language_set)
            if len(language_sets) > MAX_MAPPINGS:
                raise StressdbError(f"The languages have more mappings than the limit, {MAX_MAPPINGS:,}. {SIZE_ADVICE}")
    forms = sorted(language_sets)
    return np.array(forms), np.array([language_sets[form] for form in forms])


def _find_implications(input_of_mapping: Integers, language_sets: NDArray[np.uint8]) -> Integers:
    """Return rows (antecedent, consequent): mappings of different inputs, where the first's set is a subset."""
    pairs: list[tuple[int, int]] = []
    for mapping, language_set in enumerate(language_sets):
        progress.report("Finding implications", mapping, len(language_sets))
        columns = np.flatnonzero(language_set)
        # One byte of languages rules out most mappings.
        is_possible = (language_set[columns[0]] & ~language_sets[:, columns[0]]) == 0
        others = np.flatnonzero(is_possible & (input_of_mapping != input_of_mapping[mapping]))
        pairs += [(mapping, other) for other in others[~(language_set & ~language_sets[others]).any(axis=1)].tolist()]
        if len(pairs) > MAX_IMPLICATIONS:
            raise StressdbError(f"There are more implications than the limit, {MAX_IMPLICATIONS:,}. {SIZE_ADVICE}")
    return np.array(pairs, np.int64).reshape(-1, 2)
