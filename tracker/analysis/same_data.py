"""Match the responses of several fits, whose files may differ in their constraints and in the order of their rows."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.names import normalize_names
from stressdb.simulations.core.tableaux import Tableaux
from stressdb.tracker.analysis.exact_fits import get_form_counts
from stressdb.tracker.store.stored_run import StoredRun

_NUMBERED_NAME = re.compile(r"(.*) \(\d+\)")


def get_file_input_names(tableaux: Tableaux) -> list[str]:
    """Return the inputs' normalized names, without the number that the reader adds to each further tableau of one."""
    names = normalize_names(tableaux.inputs)
    known_names, matches = set(names), map(_NUMBERED_NAME.fullmatch, names)
    return [match[1] if match and match[1] in known_names else name for name, match in zip(names, matches, strict=True)]


def check_same_data(runs: Sequence[StoredRun]) -> None:
    """Raise an error unless all `runs` have the same counts of the same forms, so that likelihoods are comparable."""
    expected = _list_counts(runs[0])
    for run in runs[1:]:
        if _list_counts(run) != expected:
            raise StressdbError(
                f"Runs {runs[0].run_id} and {run.run_id} were fitted to different data, so their likelihoods cannot be "
                "compared. Each input must have the same number of responses of each form."
            )


def _list_counts(run: StoredRun) -> list[list[tuple[str, str, float]]]:
    """Return each teacher's (input, form, count) triples with nonzero counts, in a canonical order."""
    tableaux, teacher_triples = run.model.tableaux, []
    inputs, forms = get_file_input_names(tableaux), normalize_names(tableaux.forms)
    for teacher in run.teachers:
        counts, totals = get_form_counts(run, teacher), Counter[tuple[str, str]]()
        for index in np.flatnonzero(counts).tolist():
            totals[inputs[tableaux.input_of_form[index]], forms[index]] += counts[index]
        teacher_triples.append(sorted((*key, float(f"{total:.12g}")) for key, total in totals.items()))
    return sorted(teacher_triples)
