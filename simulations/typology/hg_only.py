"""Find the languages of an HG typology that no ranking generates."""

import time
from contextlib import suppress

import numpy as np

from stressdb.simulations.core import progress
from stressdb.simulations.typology.factorial import Typology, compute_typology
from stressdb.simulations.typology.rankings import find_ranking

MIN_TIMEOUT_SECONDS = 60
OT_TIMEOUT_FRACTION = 0.1
"""The part of the timeout that is allowed for the OT typology. After it, languages are tested one at a time."""


def mark_hg_only(typology: Typology, timeout: float) -> list[bool | None]:
    """Return whether each language lacks a ranking, or None if the search times out. `typology` may be a sample."""
    ot_typology = compute_typology(typology.tableaux, "ot", OT_TIMEOUT_FRACTION * timeout)
    ot_outputs = {row.tobytes() for row in ot_typology.outputs}
    default = True if ot_typology.is_complete else None
    marks = [False if row.tobytes() in ot_outputs else default for row in typology.outputs]
    contenders, deadline = typology.contenders, time.monotonic() + max(timeout, MIN_TIMEOUT_SECONDS)
    inputs = contenders.input_of_contender
    with suppress(TimeoutError):
        for index in [index for index, mark in enumerate(marks) if mark is None]:
            progress.report("Looking for rankings", index, len(marks))
            is_correct = np.equal(contenders.output_of_contender, typology.outputs[index, inputs])
            marks[index] = find_ranking(contenders.violations, inputs, is_correct, deadline) is None
    return marks
