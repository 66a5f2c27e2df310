"""Divide a fit's responses into folds for cross-validation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.names import match_name, normalize_names
from stressdb.simulations.core.observations import Observations
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.tracker.analysis.exact_fits import ExactFit
from stressdb.tracker.analysis.same_data import get_file_input_names
from stressdb.tracker.statistics.dependence import is_nested

FOLDS = 5
MAX_FOLDS = 1_000
MAX_TOKENS = 10**9 - 1
"""The limit of numpy's multivariate hypergeometric sampler."""


def resolve_unit(fit: ExactFit, over: str | None) -> str:
    """Return "tokens", "inputs" or a heading. The default is inputs, or a column of words that groups them."""
    responses = fit.responses
    if over is None:
        inputs = _rank_rows(fit, "inputs")[responses.counts > 0]
        for heading, kind in responses.find_cluster_columns().items():
            words = responses.columns[heading].codes[responses.counts > 0]
            if kind == "item" and is_nested(inputs, words) and 1 < len(np.unique(words)) < len(np.unique(inputs)):
                return heading
        return "inputs"
    units = ["inputs", "tokens", *responses.columns]
    if (over := match_name(over, units)) not in units:
        raise create_unknown_name_error("`over`", over, units)
    return over


def describe_unit(over: str) -> str:
    return over if over in ("inputs", "tokens") else f"levels of {over!r}"


def split_responses(fit: ExactFit, fold_count: int | None, over: str) -> list[tuple[Observations, Observations]]:
    """Return each fold's training and held-out responses. Folds depend only on the data and the seed."""
    responses, generator = fit.responses, np.random.default_rng(fit.fitter.study.seed)
    if over == "tokens":
        has_tokens, unit_count = fit.fitter.model.has_tokens, round(responses.counts.sum())
        if not has_tokens or unit_count > MAX_TOKENS:
            raise StressdbError(
                f"`over` can be 'tokens' only for counts of at most {MAX_TOKENS:,} tokens, but the data are "
                f"{f'{unit_count:,} tokens' if has_tokens else 'not counts'}. Use --over inputs."
            )
        held_out = _split_tokens(fit, _resolve_fold_count(fold_count, unit_count, over), generator)
    else:
        unit_of_row = _rank_rows(fit, over)
        units = np.unique(unit_of_row[responses.counts > 0])
        folds = np.array_split(generator.permutation(units), _resolve_fold_count(fold_count, len(units), over))
        held_out = (responses.counts * np.isin(unit_of_row, fold_units) for fold_units in folds)
    return [
        (replace(responses, counts=responses.counts - counts), replace(responses, counts=counts)) for counts in held_out
    ]


def _resolve_fold_count(fold_count: int | None, unit_count: int, over: str) -> int:
    fold_count = min(FOLDS, unit_count) if fold_count is None else fold_count
    if not 2 <= fold_count <= min(unit_count, MAX_FOLDS):
        advice = " --over tokens holds out tokens instead." if over == "inputs" and fold_count >= unit_count else ""
        raise StressdbError(
            f"`folds` must be from 2 to the number of {describe_unit(over)} ({unit_count:,}) and at most "
            f"{MAX_FOLDS:,}, got {fold_count}.{advice}"
        )
    return fold_count


def _rank_rows(fit: ExactFit, over: str) -> Integers:
    """Return the alphabetical rank of each row's input or level, which does not depend on the order of the rows."""
    tableaux = fit.fitter.model.tableaux
    if over == "inputs":
        return _rank_names(get_file_input_names(tableaux))[tableaux.input_of_form[fit.responses.forms]]
    levels, codes = fit.responses.columns[over]
    return _rank_names(normalize_names(levels))[codes]


def _rank_names(names: list[str]) -> Integers:
    return np.unique(np.array(names, object), return_inverse=True)[1]


def _split_tokens(fit: ExactFit, fold_count: int, generator: np.random.Generator) -> Iterator[Floats]:
    responses = fit.responses
    forms = _rank_names(normalize_names(fit.fitter.model.tableaux.forms))[responses.forms]
    clusters = [_rank_rows(fit, heading) for heading in responses.find_cluster_columns()]
    rows = np.lexsort([*clusters, forms, _rank_rows(fit, "inputs")])
    rows = rows[responses.counts[rows] > 0]
    remaining_counts = responses.counts[rows].astype(np.int64)
    for remaining_folds in range(fold_count, 0, -1):
        sample = generator.multivariate_hypergeometric(remaining_counts, int(remaining_counts.sum()) // remaining_folds)
        remaining_counts = remaining_counts - sample
        yield np.bincount(rows, sample, len(responses.counts)).astype(np.float64)
