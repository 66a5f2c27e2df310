"""Counts of one generation's learners, grouped by teacher and by words to criterion.

Each member of a population counts as a learner, so the intervals here hold only for replicates with one member.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from stressdb.simulations.core.scores import UNMEASURED
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.tracker.statistics import intervals
from stressdb.tracker.store.stored_run import StoredRun


class Tallies(NamedTuple):
    """Parallel arrays, with an element for each (teacher, words to criterion) that occurs, sorted by that pair."""

    teacher_indices: Integers
    """Indices into `run.teachers`."""
    words: Floats
    """Words to criterion: −1 for censored learners, which never succeed, or `UNMEASURED`."""
    learner_counts: Floats
    successes: Floats
    accuracy_sums: Floats
    accuracy_squares: Floats

    @classmethod
    def from_run(cls, run: StoredRun, generation: int) -> Tallies:
        indices = {teacher: index for index, teacher in enumerate(run.teachers)}
        rows = np.array([(indices[teacher], *values) for teacher, *values in run.count_successes(generation)], float)
        return cls(rows[:, 0].astype(np.int64), *rows[:, 1:].T)._sort_rows()

    def pool_teachers(self, pool_indices: Integers) -> Tallies:
        """Replace each teacher index i with `pool_indices[i]`, which twins may share."""
        return self._replace(teacher_indices=pool_indices[self.teacher_indices])._sort_rows()

    def sum_by_teacher(self, values: Floats) -> Floats:
        """Sum `values`, which is one of this tuple's arrays, for each teacher."""
        return np.asarray(np.bincount(self.teacher_indices, values), float)

    def compute_median(self) -> tuple[float, float, float]:
        """Return (median, low, high) of the words to criterion of all learners. A censored value is NaN."""
        return _compute_median_words(self.words, self.learner_counts)

    def compute_teacher_medians(self) -> Floats:
        """Return the median words to criterion, with shape teachers × (median, low, high)."""
        boundaries = np.flatnonzero(np.diff(self.teacher_indices)) + 1
        words, learner_counts = np.split(self.words, boundaries), np.split(self.learner_counts, boundaries)
        return np.array(list(map(_compute_median_words, words, learner_counts, strict=True)))

    def compute_cumulative_success(self, teacher_index: int) -> pd.Series[float]:
        """Return the share of a teacher's measured learners that have succeeded, indexed by word count."""
        is_measured = (self.teacher_indices == teacher_index) & (self.words != UNMEASURED)
        has_succeeded = is_measured & (self.words >= 0)
        shares = self.learner_counts[has_succeeded].cumsum() / self.learner_counts[is_measured].sum()
        return pd.Series(shares, self.words[has_succeeded])

    def get_unmeasured_notes(self) -> list[str]:
        if not (unmeasured_count := self.learner_counts[self.words == UNMEASURED].sum()):
            return []
        return [
            f"Words to criterion were not measured for {unmeasured_count:,.0f} of the {self.learner_counts.sum():,.0f} "
            "learners, which an earlier stressdb simulated. They are left out of the median."
        ]

    def _sort_rows(self) -> Tallies:
        order = np.lexsort((self.words, self.teacher_indices))
        return Tallies(self.teacher_indices[order], *(values[order] for values in self[1:]))


def _compute_median_words(words: Floats, learner_counts: Floats) -> tuple[float, float, float]:
    has_succeeded, measured_count = words >= 0, int(learner_counts[words != UNMEASURED].sum())
    return intervals.compute_censored_median(words[has_succeeded], learner_counts[has_succeeded], measured_count)
