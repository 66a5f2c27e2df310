"""Name the responses that a theory cannot give, and refit several runs to those that all of their theories can.

Leaving out only the responses would penalize MaxEnt for the probability that it still gives to their candidates. So the
candidates are removed, and every likelihood is conditional on a form that each theory can give.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.names import normalize_names
from stressdb.simulations.core.observations import Factor, Observations
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.learners.fitter import Fitter
from stressdb.tracker.analysis import exact_fits
from stressdb.tracker.analysis.exact_fits import ExactFit
from stressdb.tracker.analysis.interface import Caveat
from stressdb.tracker.analysis.same_data import get_file_input_names
from stressdb.tracker.store.stored_run import StoredRun

MAX_LISTED_FORMS = 12
Mask = NDArray[np.bool_]


class SharedFits(NamedTuple):
    fits: dict[int, dict[str, ExactFit]]
    """By run ID, and then by teacher."""
    note: Caveat


def format_responses(model: Model, counts: Floats) -> str:
    """List the forms whose element of `counts` is not 0, from the most frequent."""
    tableaux, forms = model.tableaux, np.flatnonzero(counts)
    labels = [
        f"{tableaux.inputs[tableaux.input_of_form[form]]} → {tableaux.forms[form]}"
        + (f" ({counts[form]:,.6g})" if model.counts is not None else "")
        for form in forms[np.argsort(-counts[forms], kind="stable")].tolist()
    ]
    size = pluralize(round(counts.sum()), "response") if model.has_tokens else pluralize(len(forms), "attested form")
    return f"{size}: {format_truncated_list(labels, MAX_LISTED_FORMS)}"


def _count_impossible_responses(run: StoredRun) -> Floats:
    """Return the count of each form that an exact fit's theory cannot give, summed over teachers."""
    if (is_possible := cast(Fitter, run.learner).is_possible_form).all():
        return np.zeros(len(is_possible))
    return _sum_form_counts(run) * ~is_possible


def has_impossible_responses(run: StoredRun) -> bool:
    return bool(_count_impossible_responses(run).any())


def describe_impossible_responses(run: StoredRun) -> list[Caveat]:
    if not (counts := _count_impossible_responses(run)).any():
        return []
    theory_name, responses = cast(Fitter, run.learner).theory_name, format_responses(run.model, counts)
    return [
        Caveat(
            f"{theory_name} with these constraints can never give {responses}. "
            "So the likelihood of all the data is 0, and the fit is to the other responses."
        )
    ]


def refit_to_shared_responses(runs: Sequence[StoredRun]) -> SharedFits | None:
    """Return None if every theory can give every response. `runs` must be exact fits to the same data."""
    if not any(has_impossible_responses(run) for run in runs):
        return None
    # Where the files number an input's tableaux differently, forms are matched by the input's name alone.
    is_numbering_shared = len({frozenset(normalize_names(run.model.tableaux.inputs)) for run in runs}) == 1
    keys_by_run, impossible_keys = [], set[tuple[str, str]]()
    for run in runs:
        tableaux = run.model.tableaux
        inputs = normalize_names(tableaux.inputs) if is_numbering_shared else get_file_input_names(tableaux)
        keys = list(zip(np.array(inputs, object)[tableaux.input_of_form], normalize_names(tableaux.forms), strict=True))
        impossible_keys |= {keys[form] for form in np.flatnonzero(~cast(Fitter, run.learner).is_possible_form)}
        keys_by_run.append(keys)
    masks = [np.array([key not in impossible_keys for key in keys]) for keys in keys_by_run]
    counts = _sum_form_counts(runs[0])
    if not counts[masks[0]].any():
        raise StressdbError(
            "The likelihoods cannot be compared: there is no response that every run's theory can give."
        )
    note = Caveat(
        "To make the likelihoods comparable, each run was fitted again without the candidates that some run's theory "
        f"cannot give. That leaves out {format_responses(runs[0].model, counts * ~masks[0])}."
    )
    return SharedFits({run.run_id: _refit(run, mask) for run, mask in zip(runs, masks, strict=True)}, note)


def _sum_form_counts(run: StoredRun) -> Floats:
    return np.asarray(sum(exact_fits.get_form_counts(run, teacher) for teacher in run.teachers))


def _refit(run: StoredRun, is_kept: Mask) -> dict[str, ExactFit]:
    fitter, fits = type(cast(Fitter, run.learner))(run.study, _select_forms(run.model, is_kept)), {}
    for teacher in run.teachers:
        responses = _select_responses(exact_fits.get_responses(run, teacher), run.model.tableaux, is_kept)
        objective, streams = fitter.build_response_objective(responses), exact_fits.create_fit_streams(run, teacher)
        fits[teacher] = ExactFit(
            fitter, streams, responses, objective, fitter.find_optima(objective, streams)[0].weights
        )
    return fits


def _select_forms(model: Model, is_kept: Mask) -> Model:
    """Return `model` with only the forms in `is_kept`, and the inputs that have any."""
    tableaux = model.tableaux
    rows, inputs = np.flatnonzero(is_kept[tableaux.form_of_candidate]), np.unique(tableaux.input_of_form[is_kept])
    selected, _ = Tableaux.from_rows(
        tableaux.constraints,
        [tableaux.inputs[index] for index in tableaux.input_of_candidate[rows].tolist()],
        [tableaux.forms[index] for index in tableaux.form_of_candidate[rows].tolist()],
        [tableaux.candidates[row] for row in rows.tolist()],
        tableaux.violations[rows],
    )
    return replace(
        model,
        tableaux=selected,
        frequencies=model.frequencies[:, inputs],
        probabilities=model.probabilities[:, is_kept],
        counts=None if model.counts is None else model.counts[:, is_kept],
        observations=model.observations and _select_responses(model.observations, tableaux, is_kept),
    )


def _select_responses(responses: Observations, tableaux: Tableaux, is_kept: Mask) -> Observations:
    """Return the rows of the forms in `is_kept`, with indices into the result of `_select_forms`."""
    rows = is_kept[responses.forms]
    return replace(
        responses,
        teachers=responses.teachers[rows],
        forms=is_kept.cumsum()[responses.forms[rows]] - 1,
        candidates=is_kept[tableaux.form_of_candidate].cumsum()[responses.candidates[rows]] - 1,
        counts=responses.counts[rows],
        columns={heading: Factor(levels, codes[rows]) for heading, (levels, codes) in responses.columns.items()},
    )
