"""The built-in stress constraints: those of the two papers, Tesar and Smolensky (2000) and Gordon (2002)."""

import reprlib
from collections.abc import Callable
from typing import SupportsFloat

import numpy as np

from stressdb.simulations.config.settings import Grammar
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.names import match_name, match_names
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.stress.candidates import Candidate, Candidates
from stressdb.simulations.stress.parses import FOOTED_KINDS, Mask
from stressdb.simulations.stress.patterns import Constraint, compile_pattern, enumerate_ngrams

NGRAMS = "n-grams"


def build_constraints(grammar: Grammar) -> dict[str, Constraint]:
    """Build the constraints that the settings `grammar.*` select, by name."""
    stress_constraints, foot_constraints = _build_stress_constraints(grammar), _build_foot_constraints(grammar)
    built_in = foot_constraints | stress_constraints
    selected: dict[str, Constraint] = {}
    for name in grammar.constraints:
        if name == NGRAMS:
            ngrams = enumerate_ngrams(grammar.ngram_size, grammar.ngram_stress)
            selected |= {f"*{ngram}": compile_pattern(ngram) for ngram in ngrams}
        elif name in built_in:
            selected[name] = built_in[name]
        elif match_name(name, grammar.own) not in grammar.own:
            raise create_unknown_name_error("constraint", name, [*built_in, NGRAMS, *grammar.own])
    for name, definition in grammar.own.items():
        if isinstance(definition, str):
            selected[name] = compile_pattern(definition)
        else:
            selected[name] = _wrap_function(name, definition)
    for name in match_names(grammar.without, selected):
        if selected.pop(name, None) is None:
            raise create_unknown_name_error("constraint in grammar.without", name, selected)
    if not selected:
        raise StressdbError("The study has no constraints.")
    if grammar.candidates not in FOOTED_KINDS:
        _check_no_foot_references(grammar, list(selected), foot_constraints.keys() - stress_constraints.keys())
    return selected


def _check_no_foot_references(grammar: Grammar, names: list[str], foot_constraint_names: set[str]) -> None:
    for name in names:
        definition = grammar.own.get(name)
        has_foot_edge = isinstance(definition, str) and bool(set(definition) & set("()"))
        if has_foot_edge or (definition is None and name in foot_constraint_names):
            advice = "Leave it out"
            if name.startswith("AlignHead") and definition is None:
                advice = 'Set grammar.align_head = "syllable" to count from the stressed syllable'
            raise StressdbError(
                f"{name} refers to feet, and {grammar.candidates!r} candidates have none. "
                f'{advice}, or set grammar.candidates = "feet".'
            )


def _wrap_function(name: str, function: Callable[[Candidate], float]) -> Constraint:
    """Adapt a user-defined `function` of one candidate to the vectorized `Constraint` interface."""

    def count_violations(candidate: Candidate) -> float:
        value = function(candidate)
        if isinstance(value, int | float) or (isinstance(value, SupportsFloat) and np.ndim(value) == 0):
            return value
        raise StressdbError(
            f"The constraint {name!r} must return a number, got {reprlib.repr(value)} for the candidate with "
            f"syllables {candidate.syllables!r} and stress {candidate.stress!r}."
        )

    def evaluate_candidates(candidates: Candidates) -> Floats:
        return np.array(list(map(count_violations, candidates)), float).reshape(len(candidates.inputs), -1)

    return evaluate_candidates


def _build_stress_constraints(grammar: Grammar) -> dict[str, Constraint]:
    """The constraints that do not refer to feet."""
    lapse, extended_lapse = compile_pattern("0 0"), compile_pattern("0 0 0")
    constraints: dict[str, Constraint] = {
        "WSP": compile_pattern("H0"),
        "SWP": compile_pattern("LS"),
        "*Clash": compile_pattern("S S"),
        "*Lapse": lapse if grammar.lapse == "pair" else lambda c: np.subtract(lapse(c), extended_lapse(c)),
        "*ExtendedLapse": extended_lapse,
        "*LapseLeft": compile_pattern("# 0 0"),
        "*LapseRight": compile_pattern("0 0 #"),
        "*ExtendedLapseLeft": compile_pattern("# 0 0 0"),
        "*ExtendedLapseRight": compile_pattern("0 0 0 #"),
        "*FinalStress": compile_pattern("S #"),
        "*InitialStress": compile_pattern("# S"),
        "AlignEdges": lambda c: np.count_nonzero(c.parses.stress[:, [0, -1]] == 0, axis=1),
        **_build_edge_pair("AlignStress", lambda c: _sum_left_distances(c.parses.stress > 0)),
        **_build_edge_pair("AlignPrimary", lambda c: (c.parses.precedes_primary & (c.parses.stress == 2)).sum(axis=1)),
    }
    if grammar.align_head == "syllable":
        constraints |= _build_edge_pair("AlignHead", lambda c: c.parses.precedes_primary.sum(axis=1))
    return constraints


def _build_foot_constraints(grammar: Grammar) -> dict[str, Constraint]:
    monosyllable_violates_both = grammar.monosyllable == "both"
    return {
        **_build_edge_pair("AlignHead", _count_syllables_before_head_foot),
        **_build_edge_pair("AlignFt", lambda c: _sum_left_distances(c.parses.opens_foot)),
        **_build_edge_pair("WordFoot", lambda c: ~c.parses.opens_foot[:, 0]),
        "FtBin": compile_pattern("( L )" if grammar.ftbin == "mora" else "( x )"),
        "Iamb": compile_pattern("( S" if monosyllable_violates_both else "( S 0 )"),
        "Trochee": compile_pattern("S )" if monosyllable_violates_both else "( 0 S )"),
        "FootNonFinal": compile_pattern("S )"),
        "NonFinality": compile_pattern(") #"),
        "Parse": lambda c: (~c.parses.is_footed).sum(axis=1),
    }


def _build_edge_pair(name: str, left_constraint: Constraint) -> dict[str, Constraint]:
    """Name `left_constraint` with the suffix Left, and its reflection with the suffix Right."""
    return {f"{name}Left": left_constraint, f"{name}Right": lambda candidates: left_constraint(candidates.reflection)}


def _sum_left_distances(mask: Mask) -> Integers:
    """For each parse, the sum of the indices of the syllables in `mask`, which is parses × syllables."""
    return np.asarray(mask @ np.arange(mask.shape[1]))


def _count_syllables_before_head_foot(candidates: Candidates) -> Integers:
    parses = candidates.parses
    is_head_iambic = ((parses.stress == 1) & ~parses.opens_foot).any(axis=1)
    return np.asarray(parses.precedes_primary.sum(axis=1) - is_head_iambic)
