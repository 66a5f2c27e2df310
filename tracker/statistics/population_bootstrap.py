"""Resample whole populations within teachers, and allow for outcomes that are too rare to have been observed.

A "mass" is a fraction of all members. A "share" is a fraction of the members that are in a group.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from stressdb.simulations.core.tableaux import Floats, Integers

MAX_BATCH_CELLS = 1_000_000
MAX_UNOBSERVED_POPULATIONS = 3
"""The rule of three: the 95% upper bound on the expected number of populations with an outcome that none had."""


@dataclass(frozen=True, eq=False)
class PopulationSample:
    masses: sparse.csr_array
    """Populations × (generations · categories). A teacher's populations are consecutive."""
    generation_count: int
    population_counts: Integers
    """For each teacher. Each is at least 2."""
    teacher_weights: Floats
    """Each teacher's fraction of the mixture."""

    @property
    def population_weight(self) -> float:
        """The largest fraction of the mixture that one population has."""
        return float((self.teacher_weights / self.population_counts).max())

    @property
    def estimate(self) -> Floats:
        """The mixture's masses, as 1 × generations × categories."""
        return self._mix((self.teacher_weights / self.population_counts).repeat(self.population_counts)[None])

    @property
    def resample_count(self) -> int:
        return int(np.clip(20_000_000 // self.masses.shape[1], 200, 1_000))

    def resample_masses(self, seed: int) -> Iterator[Floats]:
        """Yield batches of resamples × generations × categories.

        Drawing n − 1 of a teacher's n populations makes the variance unbiased even for small n (Rao and Wu 1988).
        """
        generator, batch_size = (
            np.random.default_rng(seed),
            int(np.clip(MAX_BATCH_CELLS // max(self.masses.shape), 1, 100)),
        )
        for offset in range(0, self.resample_count, batch_size):
            size = min(batch_size, self.resample_count - offset)
            weights = [
                generator.multinomial(count - 1, np.full(count, 1 / count), size) * (weight / (count - 1))
                for count, weight in zip(self.population_counts, self.teacher_weights, strict=True)
            ]
            yield self._mix(np.hstack(weights))

    def _mix(self, weights: Floats) -> Floats:
        return np.asarray(weights @ self.masses).reshape(len(weights), self.generation_count, -1)


def normalize_masses(masses: Floats, min_total: float = 0) -> Floats:
    """Return shares along the last axis, or NaN where the total mass does not exceed `min_total`."""
    totals = masses.sum(axis=-1, keepdims=True)
    return np.asarray(masses / np.where(totals > min_total, totals, np.nan))


def smooth_masses(masses: Floats, population_weight: float) -> Floats:
    """Add one population that is divided evenly among the groups, except where no member is in any group."""
    return np.asarray(masses + population_weight / masses.shape[-1] * masses.any(axis=-1, keepdims=True))


def raise_rare_masses(masses: Floats, observed: Floats, limit: Floats | float) -> Floats:
    """Raise each group's mass to `limit`, but not beyond its proportion in `observed`: the most favorable case."""
    totals = np.maximum(masses.sum(axis=-1, keepdims=True), limit)
    return np.asarray(np.maximum(masses, np.minimum(limit, totals * observed / observed.sum())))


def add_pseudo_population(shares: Floats, relative_weights: Floats, seed: int) -> Floats:
    """Add a population to each resample in `shares[1:]`. It is wholly inside or wholly outside each column's groups.

    This is the construction of the mid-p binomial interval, so a share of 0 or 1 gets an interval of positive width.
    `relative_weights` is, for each row, one population's weight divided by the mass that the shares are among.
    """
    generator = np.random.default_rng([seed, 1])
    weights = generator.standard_exponential(len(shares)) * relative_weights
    weights[0] = 0
    is_inside = np.arange(len(shares)) % 2
    return np.asarray(((shares.T + weights * is_inside) / (1 + weights)).T)
