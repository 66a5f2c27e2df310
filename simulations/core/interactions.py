"""The channel through which a learner hears forms, and the network in which agents exchange them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy import sparse

from stressdb.simulations.core.tableaux import Floats, Tableaux


def build_sparse_matrix(entries: Floats, size: int) -> sparse.csr_array:
    """Build a square matrix from rows of (row index, column index, value). Duplicates are summed."""
    row_indices, column_indices = entries[:, :2].astype(np.int64).T
    return sparse.csr_array((entries[:, 2], (row_indices, column_indices)), shape=(size, size))


@dataclass(frozen=True, eq=False)
class Channel:
    """Maps a spoken overt form to a heard form of the same input."""

    tableaux: Tableaux
    noise: float
    """The probability of hearing one of the input's other forms, drawn uniformly."""
    entries: Floats | None
    """Rows of (spoken form, heard form, probability), which replace `noise`. A form with no row is heard as itself."""

    @cached_property
    def confusions(self) -> sparse.csr_array | None:
        """Spoken forms × heard forms of probabilities, if there are `entries`."""
        if self.entries is None:
            return None
        unlisted = np.setdiff1d(np.arange(len(self.tableaux.forms)), self.entries[:, 0])
        identity_entries = np.column_stack([unlisted, unlisted, np.ones(len(unlisted))])
        return build_sparse_matrix(np.vstack([self.entries, identity_entries]), len(self.tableaux.forms))

    def compute_heard_probabilities(self, spoken: Floats) -> Floats:
        """Convert teachers × forms of probabilities from those of speaking to those of hearing."""
        if self.confusions is not None:
            return np.ascontiguousarray(spoken @ self.confusions)
        if not self.noise:
            return spoken
        tableaux = self.tableaux
        other_counts = np.diff(tableaux.first_form)[tableaux.input_of_form] - 1
        others = np.maximum(tableaux.sum_by_input(spoken)[:, tableaux.input_of_form] - spoken, 0)
        heard = (1 - self.noise) * spoken + self.noise * others / np.maximum(other_counts, 1)
        return np.where(other_counts > 0, heard, spoken)


@dataclass(frozen=True, eq=False)
class Network:
    """Whom each agent of a population hears."""

    agent_count: int
    entries: Floats | None
    """Rows of (listener, speaker, relative frequency). If it is None, each agent hears all the others equally."""

    @cached_property
    def speaker_probabilities(self) -> sparse.csr_array | None:
        """Listeners × speakers of probabilities, if there are `entries`."""
        if self.entries is None:
            return None
        weights = build_sparse_matrix(self.entries, self.agent_count)
        return sparse.csr_array(weights / weights.sum(axis=1)[:, None])

    def average_over_neighbors(self, values: Floats) -> Floats:
        """Replace each agent's row by the mean of its speakers' rows. `values` has populations' agents in order."""
        by_population = values.reshape(-1, self.agent_count, values.shape[1])
        if self.speaker_probabilities is None:
            others = np.maximum(by_population.sum(axis=1, keepdims=True) - by_population, 0)
            return np.asarray(others / (self.agent_count - 1)).reshape(values.shape)
        means = self.speaker_probabilities @ by_population.swapaxes(0, 1).reshape(self.agent_count, -1)
        return np.asarray(means).reshape(self.agent_count, -1, values.shape[1]).swapaxes(0, 1).reshape(values.shape)


def build_ring_entries(agent_count: int) -> Floats:
    """Connect each agent to the previous and the next."""
    listeners = np.repeat(np.arange(agent_count), 2)
    speakers = (listeners + np.tile([-1, 1], agent_count)) % agent_count
    return np.column_stack([listeners, speakers, np.ones(len(listeners))])
