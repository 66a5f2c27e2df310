"""Test a stress study for left-right symmetry. If it is symmetric, a teacher may be pooled with its reflection.

Symmetry depends on what learners receive: tableaux, forms, frequencies and learning settings. It does not depend on
labels such as a language's name, side or group, nor on attested counts.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stressdb.simulations.config.settings import MODEL_SETTINGS, Study
from stressdb.simulations.core.model import Language, Model
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux

_NON_LEARNING_SETTINGS = {"name", "description", "teachers", *MODEL_SETTINGS}
_OPPOSITE_SIDE: dict[str | None, str] = {"left": "right", "right": "left"}
_SWAP_EDGES = str.maketrans("()", ")(")


class Symmetry(NamedTuple):
    """The result of a symmetry test. Exactly one field is set."""

    reflections: list[int] | None = None
    """For each language, the index of its reflection."""
    asymmetry: str | None = None
    """A clause that names the first input, constraint, language or setting that fails the test."""


def add_reflections(model: Model) -> Model:
    """Set each language's `reflection`, if the model has the reflection of every input, constraint and language."""
    if (reflections := find_model_symmetry(model).reflections) is None:
        return model
    languages = [
        replace(language, reflection=model.languages[index].name)
        for language, index in zip(model.languages, reflections, strict=True)
    ]
    return replace(model, languages=languages)


def find_symmetry(study: Study, model: Model) -> Symmetry:
    """Test a stress study's model and its learning settings."""
    symmetry = find_model_symmetry(model)
    if symmetry.reflections is not None and (asymmetry := find_settings_asymmetry(study, model.tableaux)):
        return Symmetry(asymmetry=asymmetry)
    return symmetry


def find_model_symmetry(model: Model) -> Symmetry:
    """Test a stress model's inputs, constraints and languages."""
    tableaux = model.tableaux
    for input_name in tableaux.inputs:
        if input_name[::-1] not in tableaux.input_indices:
            return Symmetry(asymmetry=f"the input {input_name} has no mirror image in the study")
    reflected_rows = _find_reflected_rows(tableaux)
    if constraint := _find_unpaired_constraint(tableaux, reflected_rows, []):
        return Symmetry(asymmetry=f"the constraint {constraint} has no mirror image in the study")
    return _match_languages(model, reflected_rows)


def find_settings_asymmetry(study: Study, tableaux: Tableaux) -> str | None:
    """Name a setting outside the model that may differ between a constraint and its reflection.

    `tableaux` must be symmetric. Settings are classified by value and not by name, so new ones are covered. A number
    or an enumerated choice is symmetric. A mapping from constraints must give reflections equal values. Any other
    value, such as a list or a function, cannot be tested, and counts as asymmetric.
    """
    by_constraint = {}
    for key, value, default in _iterate_learning_settings(study):
        if isinstance(value, Mapping) and value.keys() <= {*tableaux.constraints, *study.grammar.without}:
            if value:
                by_constraint[key] = [value.get(name, default) for name in tableaux.constraints]
        elif not _is_side_neutral(value, tableaux):
            return f"the value of {key} cannot be tested for left-right symmetry"
    if not by_constraint:
        return None
    constraint = _find_unpaired_constraint(tableaux, _find_reflected_rows(tableaux), list(by_constraint.values()))
    return constraint and f"{constraint} and its mirror image differ in {' or '.join(by_constraint)}"


def _is_side_neutral(value: Any, tableaux: Tableaux) -> bool:
    if isinstance(value, str):
        return not (value in tableaux.constraints or value in tableaux.input_indices or value.startswith("python:"))
    return not value or isinstance(value, int | float)


def _iterate_learning_settings(study: Study) -> Iterator[tuple[str, Any, Any]]:
    """Yield each setting's key, value and default. The default is the singular setting: `rate` for `rates`."""
    settings = study.model_dump(mode="json", exclude=_NON_LEARNING_SETTINGS)
    for name, section in settings.items():
        prefix, values = (f"{name}.", section) if isinstance(section, dict) else ("", {name: section})
        for key, value in values.items():
            if prefix + key != "learning.range":  # Its list has two bounds, which apply to every constraint.
                yield prefix + key, value, values.get(key.removesuffix("s"))


def _match_languages(model: Model, reflected_rows: Integers) -> Symmetry:
    """Match each language to one with the reflected forms and frequencies. Labels only break ties."""
    tableaux, languages = model.tableaux, model.languages
    inputs = np.array([tableaux.input_indices[input_name[::-1]] for input_name in tableaux.inputs])
    forms = tableaux.form_of_candidate[reflected_rows[tableaux.first_candidate[:-1]]]
    indices_by_digest, reflected_digests = defaultdict[bytes, list[int]](list), []
    for index in range(len(languages)):
        frequencies, probabilities = model.frequencies[index].round(12), model.probabilities[index].round(12)
        indices_by_digest[_hash_arrays(frequencies, probabilities)].append(index)
        reflected_digests.append(_hash_arrays(frequencies[inputs], probabilities[forms]))
    reflections = []
    for language, digest in zip(languages, reflected_digests, strict=True):
        if digest not in indices_by_digest:
            return Symmetry(asymmetry=f"the language {language.name} has no mirror image in the study")
        matches = indices_by_digest[digest]
        scores = [_compare_labels(language, languages[index]) for index in matches]
        reflections.append(matches[scores.index(max(scores))])
    return Symmetry(reflections)


def _compare_labels(language: Language, other: Language) -> tuple[bool, ...]:
    """Which labels of `other` are those expected of the reflection of `language`, in order of priority."""
    is_opposite = other.side == _OPPOSITE_SIDE.get(language.side)
    return is_opposite, other.family == language.family, other.size == language.size, other.group == language.group


def _hash_arrays(*arrays: Floats | Integers) -> bytes:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()


def _find_unpaired_constraint(
    tableaux: Tableaux, reflected_rows: Integers, by_constraint: list[list[Any]]
) -> str | None:
    """The first constraint that has no reflection with the same values in `by_constraint`."""
    values = [repr([setting[index] for setting in by_constraint]) for index in range(len(tableaux.constraints))]
    columns = list(zip(tableaux.violations.T, values, strict=True))
    reflected = Counter((_hash_arrays(column[reflected_rows]), value) for column, value in columns)
    for name, (column, value) in zip(tableaux.constraints, columns, strict=True):
        if not reflected[key := (_hash_arrays(column), value)]:
            return name
        reflected[key] -= 1
    return None


def _find_reflected_rows(tableaux: Tableaux) -> Integers:
    """The row of each candidate's reflection, which must exist. Inputs of equal length share one order of parses."""
    offsets_by_length: dict[int, Integers] = {}
    rows = []
    for input_name, (start, stop) in zip(tableaux.inputs, pairwise(tableaux.first_row.tolist()), strict=True):
        if len(input_name) not in offsets_by_length:
            offsets = {name.replace("H", "L"): offset for offset, name in enumerate(tableaux.candidates[start:stop])}
            offsets_by_length[len(input_name)] = np.array([offsets[_compute_reflected_name(name)] for name in offsets])
        reflected_start = tableaux.first_row[tableaux.input_indices[input_name[::-1]]]
        rows.append(reflected_start + offsets_by_length[len(input_name)])
    return np.concatenate(rows)


def _compute_reflected_name(candidate: str) -> str:
    """Reverse the name of a candidate of light syllables: `L (L1 L)` becomes `(L L1) L`."""
    return candidate[::-1].translate(_SWAP_EDGES).replace("1L", "L1").replace("2L", "L2")
