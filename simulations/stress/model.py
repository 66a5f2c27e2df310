"""Build the model of a stress study: its candidates, violations, languages and any left-right symmetry."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stressdb.simulations.config.settings import Lengths, Study
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.tableaux import Floats, check_tableaux_size
from stressdb.simulations.stress.candidates import count_inputs, enumerate_inputs
from stressdb.simulations.stress.constraints import build_constraints
from stressdb.simulations.stress.languages import FormFinder, compile_languages
from stressdb.simulations.stress.lexicons import Lexicon
from stressdb.simulations.stress.parses import count_parses
from stressdb.simulations.stress.symmetry import add_reflections
from stressdb.simulations.stress.tableaux import build_tableaux


def build_stress_model(
    study: Study,
    lexicons: list[Lexicon],
    add_languages: Callable[[Study, Model, Floats], Model] | None = None,
    find_forms: FormFinder | None = None,
) -> Model:
    """Build a study's tableaux and languages.

    `add_languages(study, model, default_input_frequencies)` returns the model extended with generated languages. It
    is called before the symmetry test, so that those languages get reflections too. `find_forms` is required if a
    language has the rule "generated".
    """
    select_inputs = _collect_lexicon_inputs if study.takes_shapes_from_lexicon else _generate_inputs
    inputs, default_frequencies = select_inputs(study, lexicons)
    model = compile_languages(study, build_tableaux(inputs, study.grammar), default_frequencies, lexicons, find_forms)
    if study.takes_shapes_from_lexicon:
        model = _add_counts(model, lexicons, default_frequencies)
    model = replace(
        model,
        reading_notes=tuple(note for lexicon in lexicons for note in lexicon.notes),
        excluded_words=tuple((lexicon.name, *word[:3]) for lexicon in lexicons for word in lexicon.excluded_words),
        word_readings=tuple((lexicon.name, *row) for lexicon in lexicons for row in lexicon.readings),
    )
    return add_reflections(add_languages(study, model, default_frequencies) if add_languages else model)


def _generate_inputs(study: Study, lexicons: list[Lexicon]) -> tuple[list[str], Floats]:
    """The inputs that `lengths.*` and `inputs.*` allow, and their frequencies. Any `lexicons` weight the lengths."""
    lengths = range(study.lengths.min, study.lengths.max + 1)
    _check_size(study, {length: count_inputs(length, study.inputs) for length in lengths})
    counts_by_length = defaultdict[int, float](float)
    for input_name, count in _sum_input_counts(lexicons).items():
        counts_by_length[len(input_name)] += count
    inputs, frequencies = [], []
    for length in lengths:
        length_inputs = enumerate_inputs(length, study.inputs)
        inputs += length_inputs
        frequency = counts_by_length[length] if lexicons else _get_length_frequency(length, study.lengths)
        frequencies += [frequency / len(length_inputs)] * len(length_inputs)
    return inputs, np.array(frequencies)


def _collect_lexicon_inputs(study: Study, lexicons: list[Lexicon]) -> tuple[list[str], Floats]:
    """The inputs that occur in `lexicons`, and their frequencies for the languages that are defined by rule."""
    inputs = sorted(
        {input_name for lexicon in lexicons for input_name in lexicon.forms},
        key=lambda input_name: (len(input_name), input_name.replace("L", "0")),
    )
    _check_size(study, Counter(map(len, inputs)))
    counts = _sum_input_counts([lexicon for lexicon in lexicons if lexicon.name not in study.languages] or lexicons)
    return inputs, np.array([counts.get(input_name, 0.0) for input_name in inputs])


def _sum_input_counts(lexicons: list[Lexicon]) -> dict[str, float]:
    """The type or token count of each input, summed over `lexicons`."""
    totals = defaultdict[str, float](float)
    for lexicon in lexicons:
        for input_name, count in lexicon.input_counts.items():
            totals[input_name] += count
    return totals


def _add_counts(model: Model, lexicons: list[Lexicon], default_frequencies: Floats) -> Model:
    """Set `counts`, an exact fit's sample size. A language that is not a list gets the total `default_frequencies`."""
    totals = np.full(len(model.languages), default_frequencies.sum())
    for lexicon in lexicons:
        if lexicon.is_teacher:
            totals[model.get_language_index(lexicon.name)] = sum(lexicon.input_counts.values())
    counts = model.probabilities * model.frequencies[:, model.tableaux.input_of_form] * totals[:, None]
    has_tokens = bool(model.languages) and np.allclose(counts, counts.round(), rtol=1e-12, atol=1e-9)
    return replace(model, counts=counts.round() if has_tokens else counts, has_tokens=has_tokens)


def _check_size(study: Study, input_counts_by_length: dict[int, int]) -> None:
    constraint_count, kind = len(build_constraints(study.grammar)), study.grammar.candidates
    candidate_count = sum(count * count_parses(length, kind) for length, count in input_counts_by_length.items())
    try:
        check_tableaux_size(candidate_count, constraint_count)
    except StressdbError as error:
        raise StressdbError(
            f"Words of up to {max(input_counts_by_length)} syllables are too long. {error} Lower lengths.max."
        ) from None


def _get_length_frequency(length: int, settings: Lengths) -> float:
    if settings.frequencies:
        return settings.frequencies[str(length)]
    return settings.base**-length if settings.distribution == "exponential" else 1.0
