"""Evaluate a study's tableaux under one grammar."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.lists import ensure_list, split_commas
from stressdb.simulations.core.names import match_name, match_names
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.grammars.optimality import OptimalityTheory
from stressdb.simulations.grammars.praat_strategies import create_grammar_for_strategy
from stressdb.simulations.learners.interface import Learner

_DOMINATION_PATTERN = r"\s*(?:≫|>>|»)\s*"


def evaluate_tableaux(grammar: Grammar, values: Floats, inputs: Sequence[str] = ()) -> pd.DataFrame:
    """Return a row per candidate, with its evaluation and violations.

    `attrs["weights"]` has the parameter values and, in OT, `attrs["strata"]` the constraints of each stratum.
    """
    tableaux, inputs = grammar.tableaux, match_names(ensure_list(inputs), grammar.tableaux.input_indices)
    columns = {
        "input": np.array(tableaux.inputs, object)[tableaux.input_of_candidate],
        "candidate": tableaux.candidates,
        "overt": np.array(tableaux.forms, object)[tableaux.form_of_candidate],
        **grammar.tableau_columns(values),
    }
    violations = tableaux.violations if (tableaux.violations % 1).any() else tableaux.violations.astype(int)
    reserved_names = {*columns, "harmony", "optimal", "fatal"}
    names = [f"{name} (constraint)" if name in reserved_names else name for name in tableaux.constraints]
    frame = pd.DataFrame(columns).join(pd.DataFrame(violations, columns=names))
    if inputs:
        frame = frame[frame["input"].isin(inputs)].reset_index(drop=True)
    if "fatal" in columns:
        frame["fatal"] = frame["fatal"].map(dict(zip(tableaux.constraints, names, strict=True)))
    weights = dict(zip(names, grammar.constraint_values(values).tolist(), strict=True))
    frame.attrs = {"weights": weights, "notes": grammar.tableau_notes(values)}
    if isinstance(grammar, OptimalityTheory):
        frame.attrs["strata"] = [[names[index] for index in stratum] for stratum in grammar.group_into_strata(values)]
    return frame


def to_parameter_vector(grammar: Grammar, values_by_name: Mapping[str, float]) -> Floats:
    """Order `values_by_name` like `grammar.parameters`. Omitted parameters get `grammar.neutral_value`."""
    if not hasattr(values_by_name, "items"):
        raise StressdbError(
            '`weights` must be a mapping such as {"A": 2, "B": 1}, or a string such as "A=2,B=1" or "A >> B", '
            f"got {reprlib.repr(values_by_name)}."
        )
    values_by_name = {match_name(name, grammar.parameters): value for name, value in values_by_name.items()}
    for name, value in values_by_name.items():
        if name not in grammar.parameters:
            raise create_unknown_name_error("constraint", name, grammar.parameters)
        if not isinstance(value, Real) or not abs(float(value)) < 1e100:
            raise StressdbError(f"The weight of {name} must be a number below 1e100 in magnitude, got {value!r}.")
    return np.array([values_by_name.get(name, grammar.neutral_value) for name in grammar.parameters], dtype=float)


def is_ranking_text(text: str) -> bool:
    """Whether `parse_grammar` reads `text` as a ranking, and not as weights."""
    return "=" not in text or bool(re.search(_DOMINATION_PATTERN, text))


def parse_grammar(text: str, default_grammar: Grammar, noise: float) -> tuple[Grammar, dict[str, float]]:
    """Parse a grammar as `check` and `typology` print it: weights for `default_grammar`, or a ranking for OT."""
    if not is_ranking_text(text):
        return default_grammar, _parse_weights(text)
    parts = [part for part in re.split(_DOMINATION_PATTERN, text.strip()) if part not in ("the rest", "any ranking")]
    if parts == [text.strip()] and match_names(parts, default_grammar.parameters) != default_grammar.parameters:
        raise StressdbError(
            f"`weights` must be comma-separated NAME=NUMBER pairs, or a ranking such as A >> B, got {text!r}."
        )
    strata = [
        [part]
        if part in default_grammar.parameters
        else match_names(split_commas(part.strip("{}")), default_grammar.parameters)
        for part in match_names(parts, default_grammar.parameters)
    ]
    step = max(1, 10 * noise)  # Large enough that noise cannot reverse two strata.
    values = {name: step * (len(strata) - depth) for depth, stratum in enumerate(strata) for name in stratum}
    if len(values) < sum(map(len, strata)):
        raise StressdbError(f"The ranking {text!r} names a constraint twice.")
    return create_grammar_for_strategy("OptimalityTheory", default_grammar.tableaux, noise), values


def _parse_weights(text: str) -> dict[str, float]:
    """Parse comma-separated NAME=NUMBER pairs. A name may contain commas, as in Align(Ft,L)=2."""
    pair_pattern, values = r"\s*(.+?)\s*=\s*([^,=]*?)\s*(?:,|$)", {}
    if re.sub(pair_pattern, "", text).strip():
        raise StressdbError(f"`weights` must be comma-separated NAME=NUMBER pairs, got {text!r}.")
    for name, value_text in re.findall(pair_pattern, text):
        try:
            values[name] = float(value_text)
        except ValueError:
            raise StressdbError(f"The weight of {name} must be a number, got {value_text!r}.") from None
    return values


def get_default_grammar(learner: Learner, is_algorithm_chosen: bool) -> tuple[Grammar, Floats]:
    """Return the grammar and its values before learning: a Praat file's, or else the learner's with neutral values.

    A Praat file's decision strategy applies unless `is_algorithm_chosen`.
    """
    grammar, model = learner.grammar, learner.model
    if model.file_strategy and not is_algorithm_chosen:
        grammar = create_grammar_for_strategy(model.file_strategy, model.tableaux, learner.study.learning.noise)
    if model.file_weights is None or grammar.parameters != model.tableaux.constraints:
        return grammar, to_parameter_vector(grammar, {})
    return grammar, model.file_weights
