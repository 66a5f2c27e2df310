"""Count the outcomes of each replicate's members over the generations."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sqlalchemy import func, select

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.store.stored_run import StoredRun
from stressdb.tracker.store.tables import batch_learner, run_batch

_IS_IN_BATCH = run_batch.c.batch_id == batch_learner.c.batch_id


def count_replicate_outcomes(run: StoredRun, generations: Sequence[int]) -> list[sparse.csr_array]:
    """Return replicates × languages for each of `generations`. The rows are in order of teacher and replicate."""
    keys = (batch_learner.c.generation, run_batch.c.teacher, batch_learner.c.learner, batch_learner.c.learned)
    query = select(*keys, func.count()).where(
        run_batch.c.run_id == run.run_id, _IS_IN_BATCH, batch_learner.c.generation.in_(generations)
    )
    row_generations, teachers, replicates, outcomes, counts = zip(*run.read_rows(query.group_by(*keys)), strict=True)
    *offsets, replicate_count = np.cumsum([0, *run.teachers.values()]).tolist()
    teacher_offsets = dict(zip(run.teachers, offsets, strict=True))
    rows = np.array([teacher_offsets[teacher] for teacher in teachers]) + np.array(replicates) - 1
    columns, values = np.array(run.get_language_indices(outcomes)), np.array(counts, float)
    masks = np.array(generations)[:, None] == np.array(row_generations)
    shape = (replicate_count, len(run.languages))
    return [sparse.csr_array((values[mask], (rows[mask], columns[mask])), shape) for mask in masks]


def count_speakers(run: StoredRun, teacher: str, language: str, first_generation: int) -> Floats:
    """Count the members whose outcome is `language`: generations from `first_generation` × `teacher`'s replicates."""
    keys = (batch_learner.c.generation, batch_learner.c.learner)
    query = select(*keys, func.count()).where(
        run_batch.c.run_id == run.run_id,
        run_batch.c.teacher == teacher,
        _IS_IN_BATCH,
        batch_learner.c.learned == language,
        batch_learner.c.generation >= first_generation,
    )
    counts = np.zeros((run.transmission.generation_count - first_generation + 1, run.teachers[teacher]))
    for generation, replicate, count in run.read_rows(query.group_by(*keys)):
        counts[generation - first_generation, replicate - 1] = count
    return counts
