"""Add the languages of a factorial typology to those that a study lists, or find one by its name."""

from dataclasses import replace
from itertools import product

import numpy as np

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError, suggest_name
from stressdb.simulations.core.model import MAX_LANGUAGES, Language, Model, check_language_count
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.typology.factorial import GENERATED_PREFIX, Theory, Typology, compute_typology
from stressdb.simulations.typology.hg_only import mark_hg_only

SEARCH_TIMEOUT_SECONDS = 1_800
LOOKUP_TIMEOUTS_SECONDS = (1, 300)
"""A name is first looked up in quick searches, which fall back on a sample."""
GENERATED_FAMILY = "generated"
_THEORIES: tuple[Theory, ...] = ("ot", "hg")


def add_factorial_typology(study: Study, model: Model, frequencies: Floats) -> Model:
    """Set the volume of each listed language that is generated, and append new ones with input `frequencies`."""
    if study.typology.factorial == "none":
        return model
    tableaux, typology = model.tableaux, require_complete_typology(model, study.typology.factorial)
    volumes = typology.witnesses.volumes.tolist()
    hg_only = mark_hg_only(typology, SEARCH_TIMEOUT_SECONDS) if typology.theory == "hg" else [None] * len(typology)
    languages, is_new = list(model.languages), np.ones(len(typology), bool)
    for listed_index, probabilities in enumerate(model.probabilities):
        if tableaux.sum_by_input(probabilities).all():
            for generated_index in typology.find_matching_languages(probabilities).tolist():
                languages[listed_index] = replace(
                    languages[listed_index], volume=volumes[generated_index], hg_only=hg_only[generated_index]
                )
                is_new[generated_index] = False
    new_indices = np.flatnonzero(is_new)
    check_language_count(len(languages) + len(new_indices), len(tableaux.forms))
    new_languages = [
        Language(typology.names[index], GENERATED_FAMILY, volume=volumes[index], listed=False, hg_only=hg_only[index])
        for index in new_indices.tolist()
    ]
    for language in new_languages:
        if language.name in model.language_indices:
            raise StressdbError(
                f"The listed language {language.name!r} has the name of a generated language with other forms. "
                "Rename it."
            )
    return append_languages(
        replace(model, languages=languages),
        new_languages,
        np.tile(frequencies / frequencies.sum(), (len(new_indices), 1)),
        typology.compute_probabilities(new_indices),
        frequencies,
    )


def append_languages(
    model: Model, languages: list[Language], frequencies: Floats, probabilities: Floats, input_weights: Floats
) -> Model:
    """Append `languages`, with their rows of `Model.frequencies` and `Model.probabilities`.

    If `model` has counts, each gets the mean total of its languages, divided among inputs as `input_weights` is. If it
    has no languages, `input_weights` are the counts.
    """
    counts = model.counts
    if counts is not None:
        totals = input_weights.sum(axis=-1, keepdims=True)
        tokens = input_weights * (counts.sum() / len(counts) / totals if len(counts) else 1)
        counts = np.vstack([counts, probabilities * tokens[..., model.tableaux.input_of_form]])
    return replace(
        model,
        languages=[*model.languages, *languages],
        frequencies=np.vstack([model.frequencies, frequencies]),
        probabilities=np.vstack([model.probabilities, probabilities]),
        counts=counts,
    )


def find_generated_forms(tableaux: Tableaux, generated_name: str, setting: str) -> dict[str, dict[str, float]]:
    """Return each input's forms in the language that OT or HG generates as `generated_name`, the value of `setting`."""
    names: list[str] = []
    for timeout, theory in (
        product(LOOKUP_TIMEOUTS_SECONDS, _THEORIES) if generated_name.startswith(GENERATED_PREFIX) else ()
    ):
        typology = compute_typology(tableaux, theory, timeout)
        if generated_name in (names := typology.names):
            outputs = typology.outputs[names.index(generated_name)].tolist()
            return {
                input_name: {tableaux.forms[form]: 1.0 for form in typology.contenders.outputs[output]}
                for input_name, output in zip(tableaux.inputs, outputs, strict=True)
            }
    raise StressdbError(
        f"{setting} must be a name that `stressdb typology` lists for this study's inputs and constraints, such as "
        f"{GENERATED_PREFIX}fe76f22e00, got {generated_name!r}. {suggest_name(generated_name, names)}".strip()
    )


def require_complete_typology(model: Model, theory: Theory) -> Typology:
    """Return the complete typology, or raise. A run cannot use a sample: it is incomplete and timing-dependent."""
    typology = compute_typology(model.tableaux, theory, SEARCH_TIMEOUT_SECONDS, MAX_LANGUAGES)
    if not typology.is_complete:
        raise StressdbError(
            f"The {theory.upper()} typology is too large for typology.factorial, whose limits are {MAX_LANGUAGES:,} "
            f"languages and a search of {SEARCH_TIMEOUT_SECONDS // 60} minutes. A sample of grammars suggests at least "
            f"{len(typology) + typology.estimate_unsampled()[1]:,.0f} languages. "
            "Use fewer constraints or shorter words. `stressdb typology` can list a sample."
        )
    return typology
