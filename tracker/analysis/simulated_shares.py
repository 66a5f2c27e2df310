"""The shares of languages that are observed in simulated chains, populations and agents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from stressdb.simulations.core.proportions import compute_proportion_interval
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.tracker.analysis import stored_grammars
from stressdb.tracker.statistics.population_shares import compute_share_interval
from stressdb.tracker.store.replicate_outcomes import count_replicate_outcomes
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

MAX_DENSE_ELEMENTS = 1_000_000


class OutcomeCounts(NamedTuple):
    by_time: list[sparse.csr_array]
    """For each time, populations × languages. Chains of single learners are summed into one row."""
    has_populations: bool
    notes: list[str]

    def estimate_shares(self, membership: sparse.csr_array) -> Floats:
        """Return (count, share, low, high) × times × groups, among the learners that are in a group.

        `membership` is languages × groups.
        """
        estimate = _estimate_population_shares if self.has_populations else _estimate_chain_shares
        return np.stack([estimate(counts @ membership) for counts in self.by_time], axis=1)


def _estimate_chain_shares(counts: sparse.csr_array) -> Floats:
    sums = counts.sum(axis=0)
    return np.array([sums, *compute_proportion_interval(sums, sums.sum())])


def _estimate_population_shares(counts: sparse.csr_array) -> Floats:
    sums, totals, group_rows = counts.sum(axis=0), counts.sum(axis=1), counts.T.tocsr()
    # All the groups with no member have the same interval.
    estimates = np.array(compute_share_interval(np.zeros((1, len(totals))), totals)).repeat(len(sums), axis=1)
    groups = np.flatnonzero(sums)
    for chunk in np.array_split(groups, 1 + len(groups) * len(totals) // MAX_DENSE_ELEMENTS):
        estimates[:, chunk] = compute_share_interval(group_rows[chunk].toarray(), totals)
    return np.array([sums, *estimates])


@cache_per_run
def count_outcomes(run: StoredRun, times: tuple[int, ...], learners: int | None = None) -> OutcomeCounts:
    """Count the outcomes at the ascending `times`. `learners` limits the populations of agents before the last step."""
    # `count_outcomes_by_generation` raises the error for a run without several languages.
    if run.transmission.member_count == 1 or len(run.languages) < 2:
        totals = run.count_outcomes_by_generation(times)
        return OutcomeCounts([sparse.csr_array(row[None]) for row in totals], False, [])
    if not run.study.has_agents:
        return OutcomeCounts(count_replicate_outcomes(run, times), True, [])
    by_time = count_replicate_outcomes(run, [1]) if times[-1] == run.study.words else []
    if not (earlier_steps := [step for step in times if step < run.study.words]):
        return OutcomeCounts(by_time, True, [])
    replicate_counts = stored_grammars.choose_replicate_counts(run, list(run.teachers), learners)
    notes = stored_grammars.get_subset_notes(run, replicate_counts, "Shares before the last step are")
    outcomes: dict[int, list[Integers]] = {step: [] for step in earlier_steps}
    for evaluation in stored_grammars.iter_evaluations(run, earlier_steps, replicate_counts):
        outcomes[evaluation.time].append(evaluation.outcomes)
    earlier_counts = [count_by_population(np.concatenate(arrays), len(run.languages)) for arrays in outcomes.values()]
    return OutcomeCounts([*earlier_counts, *by_time], True, notes)


def count_by_population(outcomes: Integers, language_count: int) -> sparse.csr_array:
    """Convert populations × members of language indices to populations × languages of counts."""
    cells = np.arange(len(outcomes)).repeat(outcomes.shape[1]), outcomes.ravel()
    return sparse.csr_array((np.ones(outcomes.size), cells), (len(outcomes), language_count))


def estimate_hg_only_shares(run: StoredRun, times: Sequence[int], learners: int | None = None) -> Floats:
    """Return times × (share, low, high) of all learners whose language only HG generates."""
    is_hg_only = np.array([bool(language.hg_only) for language in run.languages])
    membership = sparse.csr_array(np.column_stack([is_hg_only, ~is_hg_only]).astype(float))
    return count_outcomes(run, tuple(times), learners).estimate_shares(membership)[1:, :, 0].T
