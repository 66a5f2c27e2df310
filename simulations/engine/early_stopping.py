"""Test learners at a fixed interval of words, and stop each at its first success."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.scores import CENSORED, find_words_to_criterion
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.lessons import Lesson

SuccessPredicate = Callable[[Floats, Integers], NDArray[np.bool_]]
"""Maps grammars (tests × learners × parameters) and the learners' indices in the lesson to tests × learners."""

MAX_BUFFERED_VALUES = 2_000_000
"""The approximate limit on the parameter values that one round buffers for testing."""


def learn_until_success(
    learner: Learner, lesson: Lesson, test_interval: int, check_success: SuccessPredicate
) -> tuple[Floats, Integers]:
    """Return the grammars (checkpoints × learners × parameters), and each learner's stopping word count or CENSORED.

    Teaching and testing alternate. Each round increases the word count by a fifth, which keeps the number of rounds
    small and limits the computation that is discarded after a success.
    """
    checkpoints, max_words = lesson.checkpoints, int(lesson.checkpoints[-1])
    history, stopped_at = np.tile(lesson.start, (len(checkpoints), 1, 1)), np.full(len(lesson), CENSORED)
    active, word_count = np.arange(len(lesson)), 0
    while len(active) and word_count < max_words:
        test_count = max(1, min(word_count // test_interval // 5, MAX_BUFFERED_VALUES // lesson.start.size))
        test_words = np.unique(np.minimum(word_count + test_interval * np.arange(1, test_count + 1), max_words))
        is_in_round = (word_count < checkpoints) & (checkpoints < test_words[-1])
        round_checkpoints = np.union1d([word_count, *test_words], checkpoints[is_in_round])
        grammars = _teach_subset(learner, lesson, active, history[-1, active], round_checkpoints)
        if lesson.cancelled[0]:
            break
        success = check_success(grammars[round_checkpoints.searchsorted(test_words)], active)
        stopped_at[active] = find_words_to_criterion(success, test_words)
        remains_active = stopped_at[active] == CENSORED
        # Fill every later checkpoint with the learner's latest grammar, which is final if the learner has stopped.
        later_indices = np.flatnonzero(checkpoints > word_count)[:, None]
        words = np.minimum(checkpoints[later_indices], np.where(remains_active, test_words[-1], stopped_at[active]))
        history[later_indices, active] = grammars[round_checkpoints.searchsorted(words), np.arange(len(active))]
        active, word_count = active[remains_active], int(test_words[-1])
    return history, stopped_at


def _teach_subset(learner: Learner, lesson: Lesson, indices: Integers, start: Floats, checkpoints: Integers) -> Floats:
    """Continue `lesson` from the grammars in `start` for the learners at `indices`, and record their measures."""
    sublesson = replace(
        lesson,
        teacher_of_learner=lesson.teacher_of_learner[indices],
        start=start,
        checkpoints=checkpoints,
        streams=lesson.streams.select_learners(indices),
        measures={},
    )
    grammars = learner.teach(sublesson)
    for name, values in sublesson.measures.items():
        lesson.measures.setdefault(name, np.full(len(lesson), np.nan))[indices] = values
    return grammars
