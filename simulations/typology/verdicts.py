"""Determine whether a theory of grammar can represent each of a study's teachers."""

import time
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.minimal_subsets import find_minimal_conflict
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.grammars.noisy_hg import NoisyHarmonicGrammar
from stressdb.simulations.grammars.optimality import OptimalityTheory
from stressdb.simulations.typology import rankings
from stressdb.simulations.typology.generated_languages import require_complete_typology
from stressdb.simulations.typology.representability import find_maxent_grammar, find_noisy_grammar, has_variation
from stressdb.simulations.typology.separation import Verdict


def is_ranking_theory(theory: type[Grammar]) -> bool:
    """Return whether `theory` ranks constraints instead of weighting them."""
    return issubclass(theory, OptimalityTheory)


def is_noisy_theory(theory: type[Grammar]) -> bool:
    """Return whether variation comes from noise, as in Stochastic OT and Noisy HG. Others are checked as MaxEnt."""
    return issubclass(theory, OptimalityTheory | NoisyHarmonicGrammar)


def check_teachers(
    study: Study,
    model: Model,
    teachers: Iterable[str],
    timeout: float,
    theory: type[Grammar],
    guesses: Mapping[str, Floats] | None = None,
) -> Iterator[Verdict]:
    """Yield a verdict on each teacher's taught inputs, after a search of at most `timeout` seconds each.

    The search is skipped if the study's factorial typology has a grammar, or the teacher's weights in `guesses` work.
    """
    tableaux, is_ranking = model.tableaux, is_ranking_theory(theory)
    typology = None
    for teacher in teachers:
        index, guess = model.get_language_index(teacher), (guesses or {}).get(teacher)
        probabilities = model.probabilities[index] * (model.frequencies[index, tableaux.input_of_form] > 0)
        if model.languages[index].volume is not None and study.typology.factorial != "none":
            typology = typology or require_complete_typology(model, "ot" if is_ranking else study.typology.factorial)
            matches = typology.find_matching_languages(probabilities)
            if is_ranking and len(matches):
                yield Verdict("possible", typology.witnesses.values[matches[0]])
                continue
            if is_ranking and not has_variation(probabilities):
                yield Verdict("impossible")
                continue
            guess = None if is_ranking else typology.integer_weights[matches[0]]
        yield _find_grammar(theory, tableaux, probabilities, study.learning.least_weight, timeout, guess)


def _find_grammar(
    theory: type[Grammar],
    tableaux: Tableaux,
    probabilities: Floats,
    floor: float,
    timeout: float,
    guess: Floats | None = None,
) -> Verdict:
    if is_noisy_theory(theory):
        return find_noisy_grammar(tableaux, probabilities, None if is_ranking_theory(theory) else floor, timeout, guess)
    return find_maxent_grammar(tableaux, probabilities, floor, timeout, guess)


def find_conflicting_inputs(
    study: Study, model: Model, teacher: str, timeout: float, theory: type[Grammar]
) -> list[int]:
    """Return the indices of a minimal set of a teacher's inputs that no grammar represents, or [] on timeout."""
    tableaux, index, deadline = model.tableaux, model.get_language_index(teacher), time.monotonic() + timeout

    def is_impossible(inputs: list[int]) -> bool:
        if (remaining_seconds := deadline - time.monotonic()) <= 0:
            return False
        probabilities = model.probabilities[index] * np.isin(tableaux.input_of_form, inputs)
        verdict = _find_grammar(theory, tableaux, probabilities, study.learning.least_weight, remaining_seconds)
        return verdict.finding == "impossible"

    return find_minimal_conflict(np.flatnonzero(model.frequencies[index]).tolist(), is_impossible)


def screen_teachers(
    study: Study, model: Model, guesses: Mapping[str, Floats], timeout: float, theory: type[Grammar]
) -> dict[str, str]:
    """Return findings for the teachers in `guesses` that might be impossible, within a total of `timeout` seconds.

    Generated languages are omitted if they are known to be possible: in the theory that generated them, or in a
    weighted theory, since weights can emulate any ranking. MaxEnt teachers with variation are also omitted, since no
    grammar is expected to match observed frequencies exactly.
    """
    deadline = time.monotonic() + timeout
    can_represent_generated = study.typology.factorial == "ot" or not is_ranking_theory(theory)
    teachers = [
        name
        for name, index in zip(guesses, map(model.get_language_index, guesses), strict=True)
        if (model.languages[index].volume is None or not can_represent_generated)
        and (is_noisy_theory(theory) or not has_variation(model.probabilities[index]))
    ]
    verdicts = check_teachers(study, model, teachers, timeout / 3, theory, guesses)
    return {name: next(verdicts).finding if time.monotonic() < deadline else "unknown" for name in teachers}


def format_grammar(values: Floats, constraints: list[str], is_ranking: bool) -> str:
    """Format a ranking or weights in the syntax of `stressdb tableau --weights`."""
    if is_ranking:
        return rankings.format_ranking(values, constraints)
    return ",".join(f"{name}={value:.15g}" for name, value in zip(constraints, values.tolist(), strict=True) if value)
