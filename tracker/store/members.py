"""Read the members of a run's replicates in one generation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.engine.outcomes import NO_OUTCOME
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run
from stressdb.tracker.store.tables import batch_learner, run_batch


class Members(NamedTuple):
    """One teacher's learners. Each array is replicates × members."""

    outcomes: Integers
    """Indices in `run.languages`, or NO_OUTCOME."""
    success: Floats
    accuracy: Floats
    words_to_criterion: Floats
    """−1 for a learner that never succeeds, and NaN where it was not measured."""


@cache_per_run
def read_members(run: StoredRun, generation: int) -> dict[str, Members]:
    return dict(_iter_members(run, generation))


def _iter_members(run: StoredRun, generation: int) -> Iterator[tuple[str, Members]]:
    columns = batch_learner.c
    query = select(columns.learned, columns.success, columns.accuracy, columns.words_to_criterion).where(
        run_batch.c.run_id == run.run_id, run_batch.c.batch_id == columns.batch_id, columns.generation == generation
    )
    indices = {language.name: index for index, language in enumerate(run.languages)}
    for teacher in run.teachers:
        rows = run.read_rows(query.where(run_batch.c.teacher == teacher).order_by(columns.learner, columns.member))
        names, *scores = zip(*rows, strict=True)
        arrays = [np.array([indices.get(name, NO_OUTCOME) for name in names]), *np.array(scores, float)]
        yield teacher, Members(*(array.reshape(-1, run.transmission.member_count) for array in arrays))
