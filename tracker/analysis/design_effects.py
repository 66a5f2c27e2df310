"""The design effects of an exact fit, and the notes that say what its intervals and tests assume."""

import re
from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np

from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.simulations.core.tableaux import Floats, Integers, encode_names
from stressdb.simulations.fitting.mixed_likelihood import MixedLikelihood
from stressdb.simulations.learners.mixed_fit import MixedFitter
from stressdb.tracker.analysis.exact_fits import ExactFit
from stressdb.tracker.analysis.same_data import get_file_input_names
from stressdb.tracker.statistics.dependence import Dependence, DesignEffect, ModelledVariance, is_nested

MIN_POSSIBLE_CLUSTERS = 5
_dependence_by_fit = WeakKeyDictionary[ExactFit, Dependence]()


def compute_design_effect(fit: ExactFit, hypothesis: Floats, assume_independent: bool) -> DesignEffect:
    """`hypothesis` has a row for each linear combination of the weights of `fit.fixed_names`."""
    if assume_independent:
        return DesignEffect()
    if fit not in _dependence_by_fit:
        _dependence_by_fit[fit] = _estimate_dependence(fit)
    return _dependence_by_fit[fit].compute_design_effect(hypothesis)


def compute_weight_design_effect(fit: ExactFit, index: int, assume_independent: bool) -> DesignEffect:
    hypothesis = np.eye(1, len(fit.fixed_names), index)
    if fit.anchor is not None:
        hypothesis[0, fit.anchor] -= 1
    return compute_design_effect(fit, hypothesis, assume_independent)


def get_clusters(fit: ExactFit) -> dict[str, Integers]:
    """Return each cell's level in each column of speakers, items or other clusters.

    If the file has several tableaux for an input, as when a constraint applies to one speaker, inputs are clusters too.
    """
    study, tableaux = fit.fitter.study, fit.fitter.model.tableaux
    headings = fit.responses.find_cluster_columns([*study.effects, *study.tableaux.clusters])
    clusters = {heading: fit.cells.columns[heading].codes for heading in headings}
    input_names, input_codes = encode_names(get_file_input_names(tableaux))
    input_codes = input_codes[fit.cells.source_inputs]
    if len(input_names) < len(tableaux.inputs) and not any(
        is_nested(input_codes, codes) for codes in clusters.values()
    ):
        clusters["input"] = input_codes
    return clusters


def _estimate_dependence(fit: ExactFit) -> Dependence:
    """The residuals are those of the fit without a prior, because shrinkage is not dependence."""
    likelihood, weights = fit.objective.likelihood, fit.without_prior.weights
    clusters, fixed_count = get_clusters(fit), len(fit.fixed_names)
    probabilities, scores = likelihood.compute_form_scores(weights)
    if not isinstance(fit.fitter, MixedFitter):
        probabilities, scores = probabilities[fit.cells.source_forms], scores[fit.cells.source_forms]
    modelled = [ModelledVariance(np.diag(np.sqrt(fit.objective.precisions[:fixed_count])))]
    if isinstance(likelihood, MixedLikelihood):
        modelled += [
            ModelledVariance(offset_scores, len(np.unique(clusters[column])))
            for column, offset_scores in likelihood.compute_offset_scores(weights).items()
        ]
    return Dependence(fit.cells, clusters, probabilities, scores, fit.objective.scales[:fixed_count], modelled)


def describe_assumptions(fit: ExactFit, effects: Mapping[str, DesignEffect], assume_independent: bool) -> list[str]:
    """Say what the figures assume. `effects` has the design effect of each weight or test, by its name."""
    if assume_independent:
        condition = ", given the random effects" if fit.design.effects else ""
        return [f"As requested, the responses are assumed to be independent{condition}."]
    names_by_text: dict[str, list[str]] = {}
    level_counts = {heading: len(np.unique(codes)) for heading, codes in get_clusters(fit).items()}
    for name, effect in effects.items():
        names_by_text.setdefault(_describe_design_effect(fit, effect, level_counts), []).append(name)
    groups = sorted(names_by_text.items(), key=lambda group: -len(group[1]))
    notes = [
        f"For {format_truncated_list(names, 8)}, the uncertainty {text}"
        if len(groups) > 1
        else f"The uncertainty {text}"
        for text, names in groups
    ]
    if headings := _list_possible_clusters(fit):
        notes.append(
            f"The uncertainty ignores {format_truncated_list(list(map(repr, headings)))}. "
            "A column of speakers or words must be listed in tableaux.clusters "
            "if its heading is not recognized."
        )
    return notes


def _list_possible_clusters(fit: ExactFit) -> list[str]:
    """Return the unused columns that could be speakers or words: several levels with several rows, and no fraction."""
    return [
        heading
        for heading, (levels, codes) in fit.responses.columns.items()
        if heading not in fit.cells.columns
        and MIN_POSSIBLE_CLUSTERS <= len(levels) <= len(codes) / 4
        and not any(re.fullmatch(r"-?\d*[.,]\d+", level) for level in levels)
    ]


def _describe_design_effect(fit: ExactFit, effect: DesignEffect, level_counts: dict[str, int]) -> str:
    modelled_columns = {term.column for term in fit.design.effects}
    columns = [name for name in level_counts if name in effect.columns or name in modelled_columns]
    sources = [f"{pluralize(level_counts[name], 'level')} of {name!r}" for name in columns]
    sources += ["inputs that the constraints do not explain"] if effect.has_dispersion else []
    omitted = " or ".join(repr(name) for name in level_counts if name not in columns)
    if sources:
        text = f"allows for differences between {', and between '.join(sources)}."
        return f"{text} It assumes none between levels of {omitted}, of which too few bear on it." if omitted else text
    units = f"inputs, and levels of {omitted}," if omitted else "inputs"
    return (
        f"assumes that tokens are independent: the data have too few {units} to estimate differences between them, "
        "given their sizes and the number of weights."
    )
