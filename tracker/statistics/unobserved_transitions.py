"""An upper bound on a chain's evidence that allows for transitions which no learner made.

If a transition has rate r, the probability that none of n learners makes it is about exp(-n × r). Rates are therefore
plausible if the expected numbers of such learners sum to at most 3, which gives a probability of 5%. A greedy search
among those rates maximizes the evidence. Only transitions into attested groups are tried, since they help the most.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.statistics import evidence, markov
from stressdb.tracker.statistics.evidence import MatrixScores, Samples
from stressdb.tracker.statistics.markov import MAX_FIT_GENERATION, MarkovChain, Matrices

MAX_EXPECTED_COUNT = 3
MIN_GAIN = 0.1
"""The search ends when a step raises the log evidence by less than this."""
MAX_STEP_COUNT = 12
_EXPECTED_COUNTS = MAX_EXPECTED_COUNT / 3.0 ** np.arange(10)
"""The values that the search tries for a transition, or for the sum of all."""
_FINE_FACTORS = (0.6, 0.8, 1.25, 1.7)
"""The search also multiplies the largest counts by these."""


class EvidenceBound(NamedTuple):
    log_evidence: float
    deviance: float
    expected_counts: Floats
    """For each unobserved transition, the number of learners that would be expected to make it."""


class TransitionSearch:
    """The unobserved transitions of a chain. Each leads from a class of pooled languages to an attested group."""

    def __init__(self, chain: MarkovChain, samples: Samples) -> None:
        self._chain, self._samples, self._classes = chain, samples, chain.pooling_classes
        self._max_candidate_count = chain.resample_count // 5
        attested_groups = np.flatnonzero(samples.mean_counts * chain.members.sum(axis=0))
        members = chain.members[:, attested_groups]
        self._destinations = sparse.csr_array(members.T / members.sum(axis=0)[:, None])
        """Attested groups × languages: a transition divides its rate evenly among the group's members."""
        learner_counts = np.bincount(self._classes, chain.counts.sum(axis=1), chain.size)
        is_unobserved = ((chain.matrix @ members).toarray() == 0) & (learner_counts[self._classes] > 0)[:, None]
        self._rows, self._groups = np.nonzero(is_unobserved)
        # Adding MAX_EXPECTED_COUNT keeps a row's total rate below 1 when it has few learners.
        self._unit_rates = 1 / (learner_counts[self._classes[self._rows]] + MAX_EXPECTED_COUNT)
        keys, self._transition_indices = np.unique(
            self._classes[self._rows] * len(attested_groups) + self._groups, return_inverse=True
        )
        self._transition_classes = keys // max(1, len(attested_groups))
        masses = markov.compute_grid_masses(chain.start, chain.estimate, samples.generations)[0]
        flows = (samples.prior @ masses)[self._rows] * samples.mean_counts[attested_groups][self._groups]
        self._priorities: Floats = np.bincount(self._transition_indices, flows * self._unit_rates, len(keys))
        """For each transition, the mass that it can move, times the count of its destination."""
        self._max_rates = np.zeros(len(keys))
        np.maximum.at(self._max_rates, self._transition_indices, self._unit_rates)

    def find_bound(self) -> EvidenceBound:
        """Return the results of the matrix with the largest evidence that the search finds."""
        # The search starts where every transition is possible, so that it progresses even if several are needed.
        totals = np.append(_EXPECTED_COUNTS, 1e-9)
        bound = self._select_best(totals[:, None] * self._priorities / max(self._priorities.sum(), 1e-300))
        for _ in range(MAX_STEP_COUNT if self._chain.is_dense else 1):
            previous = bound
            bound = self._select_best(self._list_neighbors(previous.expected_counts))
            if bound.log_evidence - previous.log_evidence < MIN_GAIN:
                break
        return bound

    def score_resamples(self, bound: EvidenceBound, seed: int) -> MatrixScores:
        """Add the transitions of `bound` to resampled matrices, to allow for the error of the observed ones too."""
        resamples = self._chain.resample_matrices(np.random.default_rng(seed), self._max_candidate_count)
        matrices = (self._add_transitions(batch, bound.expected_counts[None]) for batch in resamples)
        return evidence.score_matrices(self._chain, matrices, self._samples)

    def compute_losses(self, bound: EvidenceBound) -> Floats:
        """Return for each language the log evidence that `bound` would lose without the transitions of its class."""
        class_counts = np.bincount(self._transition_classes, bound.expected_counts, self._chain.size)
        classes = np.argsort(-class_counts, kind="stable")[: self._max_candidate_count]
        candidates = bound.expected_counts * (self._transition_classes != classes[:, None])
        losses = np.zeros(self._chain.size)
        losses[classes] = bound.log_evidence - self._score(candidates).log_evidence
        return losses[self._classes]

    def _list_neighbors(self, counts: Floats) -> Floats:
        """Return `counts`, and copies with one transition changed and the others reduced to limit the sum."""
        changes = [(index, counts[index] * factor) for index in np.argsort(-counts)[:4] for factor in _FINE_FACTORS]
        for index in np.argsort(-self._priorities, kind="stable"):
            if len(changes) >= self._max_candidate_count:
                break
            is_noticeable = _EXPECTED_COUNTS * self._max_rates[index] > 0.1 / MAX_FIT_GENERATION
            changes += [(index, count) for count in _EXPECTED_COUNTS[is_noticeable]]
        neighbors = np.tile(counts, (1 + len(changes), 1))
        for neighbor, (index, count) in zip(neighbors[1:], changes, strict=True):
            neighbor[index], count = 0, min(count, MAX_EXPECTED_COUNT)
            # The others retain a small positive count, in case the evidence is 0 without them.
            neighbor *= min(1, (MAX_EXPECTED_COUNT - count + 1e-3) / max(neighbor.sum(), 1e-300))
            neighbor[index] = count
        return neighbors

    def _select_best(self, candidates: Floats) -> EvidenceBound:
        scores = self._score(candidates)
        index = scores.log_evidence.argmax()
        return EvidenceBound(scores.log_evidence[index], scores.deviance[index], candidates[index])

    def _score(self, candidates: Floats) -> MatrixScores:
        """Each row of `candidates` has the expected count of each transition."""
        chain = self._chain
        batches = np.split(candidates, range(chain.batch_size, len(candidates), chain.batch_size))
        matrices = (self._add_transitions(chain.estimate, batch) for batch in batches)
        return evidence.score_matrices(chain, matrices, self._samples)

    def _add_transitions(self, matrices: Matrices, expected_counts: Floats) -> Matrices:
        """`matrices` and the rows of `expected_counts` broadcast against each other."""
        rates = expected_counts[:, self._transition_indices] * self._unit_rates
        shape = (self._chain.size, self._destinations.shape[0])
        if isinstance(matrices, np.ndarray):
            group_rates = np.zeros((len(rates), *shape))
            group_rates[:, self._rows, self._groups] = rates
            retained = 1 - group_rates.sum(axis=2, keepdims=True)
            return np.asarray(retained * matrices + group_rates @ self._destinations.toarray())
        added = sparse.csr_array((rates[0], (self._rows, self._groups)), shape) @ self._destinations
        return sparse.csr_array(matrices * (1 - added.sum(axis=1))[:, None] + added)
