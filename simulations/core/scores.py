"""Score a learner against its teacher: SSE, accuracy and success."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux

Criterion = Literal["likeliest"] | float

TIE_TOLERANCE = 1e-9
"""Probabilities whose relative difference is below this are treated as equal, to absorb rounding error."""
CENSORED = -1
"""The words to criterion of a learner that succeeded at no checkpoint."""
UNMEASURED = -2
"""The words to criterion of a learner that is not gradual, or that was stored in format 0001."""


class Scores(NamedTuple):
    """Grammars' scores over the taught inputs. Each array has one element per grammar.

    On one input, a grammar's overlap with its teacher is Σ min(teacher's probability, grammar's probability) over
    the overt forms. If the teacher has no variation, that is the probability of the correct form.
    """

    sse: Floats
    """Σ (teacher's probability − grammar's probability)², over all forms of the taught inputs."""
    accuracy: Floats
    """The mean overlap."""
    min_overlap: Floats
    all_likeliest: NDArray[np.bool_]
    """Whether, on every input, the grammar's likeliest forms are all among the teacher's. Any other tie fails."""

    def check_success(self, criterion: Criterion) -> NDArray[np.bool_]:
        """Return whether each grammar meets `criterion` on every taught input."""
        if isinstance(criterion, str):
            return self.all_likeliest
        return self.min_overlap >= criterion * (1 - TIE_TOLERANCE)


def score_probabilities(tableaux: Tableaux, probabilities: Floats, targets: Floats) -> Scores:
    """Score `probabilities` (grammars × forms) against the teachers' `targets`, which are 0 for untaught inputs."""
    is_taught = tableaux.sum_by_input(targets) > 0
    squared_errors = tableaux.sum_by_input((targets - probabilities) ** 2)
    overlaps = tableaux.sum_by_input(np.minimum(targets, probabilities))
    # On an untaught input, every form counts as correct.
    is_correct = targets >= tableaux.broadcast_input_max(targets) * (1 - TIE_TOLERANCE)
    max_correct, max_incorrect = (
        tableaux.broadcast_input_max(probabilities * mask) for mask in (is_correct, ~is_correct)
    )
    return Scores(
        sse=(squared_errors * is_taught).sum(axis=1),
        accuracy=overlaps.sum(axis=1) / is_taught.sum(axis=1),
        min_overlap=np.where(is_taught, overlaps, 1).min(axis=1),
        all_likeliest=np.asarray((max_correct > max_incorrect * (1 + TIE_TOLERANCE)).all(axis=1)),
    )


def find_words_to_criterion(success: NDArray[np.bool_], checkpoints: Integers) -> Integers:
    """Return each learner's first successful checkpoint, or CENSORED. `success` is checkpoints × learners."""
    return np.where(success.any(axis=0), checkpoints[success.argmax(axis=0)], CENSORED)
