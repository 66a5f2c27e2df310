"""Means over each teacher's learners, with 95% intervals. A population contributes its members' mean."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.statistics import intervals
from stressdb.tracker.store.stored_run import StoredRun


def compute_from_stored_sums(
    run: StoredRun, quantity: str, label_column: str, labels: Sequence[object]
) -> pd.DataFrame:
    """Return generation 1's mean `quantity` for each teacher and label, without reading any learner's row.

    `quantity` is "sse", with a label for each checkpoint, or "weight", with a label for each constraint.
    """
    sums = run.read_sums(quantity)
    mean, low, high = map(np.ravel, intervals.compute_t_interval(*intervals.compute_moments(sums), sums.learners - 1))
    keys = {"teacher": np.repeat(list(run.teachers), len(labels)), label_column: list(labels) * len(run.teachers)}
    return pd.DataFrame({**keys, quantity: mean, "low": low, "high": high})


def choose_sample_shape(run: StoredRun, teacher: str, max_learners: int) -> tuple[int, int]:
    """Return the counts of replicates, and of members in each, for a sample of at most `max_learners`."""
    replicate_count = min(max_learners, run.teachers[teacher])
    return replicate_count, min(run.transmission.member_count, max_learners // replicate_count)


def get_sample_notes(run: StoredRun, max_learners: int) -> list[str]:
    """Return a note if `compute_over_grammars` omits any of the run's learners."""
    if max(run.teachers.values()) * run.transmission.member_count <= max_learners:
        return []
    if run.transmission.member_count == 1:
        return [f"The means are over each teacher's first {max_learners:,} learners."]
    return [
        f"Each mean is over at most {max_learners:,} learners: equally many random members of each of the first "
        f"{min(max_learners, max(run.teachers.values())):,} populations."
    ]


def compute_over_grammars(
    run: StoredRun, teacher: str, generation: int, max_learners: int, measure: Callable[[Floats], Floats | float]
) -> tuple[Floats, Floats, Floats]:
    """Return (mean, low, high) of `measure(weights)` over the final grammars of at most `max_learners` of a teacher."""
    replicate_count, sample_size = choose_sample_shape(run, teacher, max_learners)
    member_count, generator = run.transmission.member_count, np.random.default_rng(run.study.seed)
    sums, squares = np.zeros(1), np.zeros(1)
    for batch in run.iterate_batches(teacher, range(1, replicate_count + 1)):
        for grammars in batch.weights[batch.generation == generation].reshape(-1, member_count, len(run.constraints)):
            # Members are drawn at random, because the agents of a network are not interchangeable.
            sample = generator.choice(grammars, sample_size, replace=False) if sample_size < member_count else grammars
            values = sum(map(measure, sample), np.zeros(1)) / sample_size
            sums, squares = sums + values, squares + values**2
    moments = intervals.compute_moments((np.array(replicate_count, float), sums, squares))
    return intervals.compute_t_interval(*moments, replicate_count - 1)
