"""A run's training data: the main languages of a factorial typology, and the word shapes of a lexicon."""

from typing import NamedTuple

import pandas as pd

from stressdb.tracker.analysis import attestation_measures
from stressdb.tracker.store.stored_run import StoredRun


class LanguageInventory(NamedTuple):
    languages: pd.DataFrame
    """The selected languages, indexed by name: `count`, `volume`, and `success` if the run has teachers."""
    forms: pd.DataFrame
    """Selected languages × selected inputs: the overt form, or "" if the language has none."""
    language_count: int
    """The number of languages before selection."""
    generated_count: int
    """How many of those the constraints generate."""
    input_count: int
    """The number of inputs before selection."""


class ShapeInventory(NamedTuple):
    frequencies: pd.Series[float]
    """The relative frequency of each selected shape, averaged over the teachers, in descending order."""
    form_probabilities: list[pd.Series[float]] | None
    """For each selected shape, the nonzero P(overt form | shape) in descending order. None for several teachers."""
    shape_count: int
    """The number of shapes with a nonzero frequency, before selection."""


def build_language_inventory(run: StoredRun, max_languages: int, max_inputs: int) -> LanguageInventory:
    """Select languages of a factorial typology, and the inputs for which they have the most distinct forms.

    Listed languages make up at most three quarters of the selection. The remainder have the largest volumes.
    """
    table = attestation_measures.build_language_table(run).drop(columns="learners")
    table = table.sort_values(["count", "volume"], ascending=False)
    listed_names = {language.outcome_name for language in run.languages if language.listed}
    top_listed = [name for name in table.index if name in listed_names][: 3 * max_languages // 4]
    selected_names = list(dict.fromkeys([*top_listed, *table.volume.nlargest(max_languages).index]))[:max_languages]
    languages = table[table.index.isin(selected_names)]
    if run.transmission.has_teacher:
        success = attestation_measures.compute_learnability(run).success
        languages = languages.assign(success=success.reindex(languages.index))
    forms = pd.DataFrame([run.model.get_language_forms(name) for name in languages.index], languages.index).fillna("")
    inputs = forms.columns[forms.columns.isin(forms.nunique().nlargest(max_inputs).index)]
    return LanguageInventory(languages, forms[inputs], len(table), int(table.volume.count()), len(forms.columns))


def build_shape_inventory(run: StoredRun, max_shapes: int) -> ShapeInventory:
    """Select the `max_shapes` most frequent word shapes."""
    model, tableaux = run.model, run.model.tableaux
    teacher_indices = [model.language_indices[name] for name in run.teachers if name in model.language_indices] or [0]
    frequencies = pd.Series(model.frequencies[teacher_indices].mean(axis=0)).loc[lambda values: values > 0]
    selected = frequencies.nlargest(max_shapes)
    form_probabilities = None
    if len(teacher_indices) == 1:
        probabilities = pd.Series(model.probabilities[teacher_indices[0]], tableaux.forms)
        is_attested = probabilities.to_numpy() > 0
        form_probabilities = [
            probabilities[is_attested & (tableaux.input_of_form == index)].sort_values(ascending=False, kind="stable")
            for index in selected.index
        ]
    shapes = [tableaux.inputs[index] for index in selected.index]
    return ShapeInventory(selected.set_axis(shapes), form_probabilities, len(frequencies))
