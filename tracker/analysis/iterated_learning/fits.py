"""The result of fitting a run to a typology's counts: from matrix powers, or from observed shares."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, override

import numpy as np

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis.iterated_learning.observed_shares import ObservedShares
from stressdb.tracker.analysis.iterated_learning.transitions import ShareSource, Transitions
from stressdb.tracker.statistics import generation_fit, multinomial, population_bootstrap
from stressdb.tracker.statistics.population_bootstrap import normalize_masses
from stressdb.tracker.statistics.resampling import summarize_resamples

Verdict = Literal["undetermined", "cannot fit", "about 10,000 or more", "1 or less"]
ONE_GROUP_REASON = "the study has only one group, whose share is the same in every generation"


@dataclass(frozen=True, eq=False)
class Fit(ABC):
    """Axis 0 of `generations`, `shares` and `masses` holds the estimate and then the resamples. NaN if undetermined."""

    source: ShareSource
    observed: Floats
    errors: Floats
    """The squared error at each generation from 0."""
    generations: Floats
    shares: Floats
    masses: Floats
    """Fractions of all learners, grouped or not. Each subclass defines axis 1."""
    undetermined_reason: str | None
    """The reason why the run does not determine the fit, or None if it does."""
    is_structurally_undetermined: bool
    """Whether that reason would hold for any number of learners."""
    options: dict[str, str]
    """The options under which findings are stored."""
    verdict: Verdict = "undetermined"
    """If there is an `undetermined_reason`, what is known regardless. More learners could change only the default."""

    @property
    def max_generation(self) -> int:
        """The last generation that is searched. If it is 1, there is one prediction and no generation to fit."""
        return len(self.errors) - 1

    @property
    @abstractmethod
    def unbiased_shares(self) -> Floats:
        """The groups' shares with no learning bias, which are those of generation 0. NaN if there is no teacher."""

    def get_best_generation(self) -> tuple[float, float, float]:
        """Return the best generation and the bounds of its 95% interval."""
        best, low, high = summarize_resamples(self.generations)
        return float(best), float(low), float(high)

    def adjust_resamples(self, shares: Floats) -> Floats:
        """Return `shares`, which are columns of `self.shares` or their sums, as used for an interval."""
        return shares

    def compute_test_shares(self) -> Floats:
        """Return `shares` as used for a test of the goodness of fit."""
        return self.shares

    def sum_shares(self, group_names: Sequence[str]) -> Floats:
        """Return the total share of `group_names`, for the estimate and each resample."""
        shares = self.shares[:, np.isin(self.source.groups, group_names)]
        return self.adjust_resamples(np.minimum(shares.sum(axis=1), 1))

    def compute_count_probability(
        self, group_names: Sequence[str], count: Floats | int = 0
    ) -> tuple[Floats, Floats, Floats]:
        """Return the binomial probability of `count` languages in `group_names` together, and its 95% interval."""
        shares = self.sum_shares(group_names)[:, None]
        return summarize_resamples(multinomial.compute_binomial_pmf(count, self.observed.sum(), shares))


@dataclass(frozen=True, eq=False)
class GenerationFit(Fit):
    """A fit of matrix powers. Axis 1 of `masses` is languages, resampled only if there are unlisted languages."""

    source: Transitions

    @property
    @override
    def unbiased_shares(self) -> Floats:
        return self.source.chain.compute_shares(self.source.chain.start)


@dataclass(frozen=True, eq=False)
class ObservedFit(Fit):
    """A fit of observed shares. Axis 1 of `masses` is the categories of `source.sample`."""

    source: ObservedShares
    seed: int = 0

    @property
    @override
    def unbiased_shares(self) -> Floats:
        return self.source.initial_shares

    @override
    def get_best_generation(self) -> tuple[float, float, float]:
        """The upper bound is unknown (NaN) if the interval reaches the last simulated generation."""
        if self.max_generation == 1:
            return math.nan, math.nan, math.nan
        best, low, high = super().get_best_generation()
        return best, low, math.nan if high == self.max_generation else high

    @override
    def adjust_resamples(self, shares: Floats) -> Floats:
        weight = self.source.sample.population_weight
        relative_weights = weight / np.maximum(self.masses[:, :-1].sum(axis=1), weight)
        return population_bootstrap.add_pseudo_population(shares, relative_weights, self.seed)

    @override
    def compute_test_shares(self) -> Floats:
        """An attested group that no member reached is rare and not impossible, so it does not force p to 0."""
        weight = self.source.sample.population_weight
        limits = weight * np.random.default_rng([self.seed, 2]).standard_exponential((len(self.masses), 1))
        limits[0] = weight / 2
        return normalize_masses(population_bootstrap.raise_rare_masses(self.masses[:, :-1], self.observed, limits))


def fit_observed_shares(
    source: ObservedShares, observed: Floats, seed: int, options: dict[str, str] | None = None
) -> ObservedFit:
    """Find the simulated generation of least squared error, for the estimate and for each resample."""
    sample, error_curves, generations, best_masses = source.sample, [], [], []
    for masses in itertools.chain([sample.estimate], sample.resample_masses(seed)):
        errors = generation_fit.compute_squared_error(normalize_masses(masses[..., :-1]), observed)
        best_indices = generation_fit.find_best_indices(errors)
        error_curves.append(errors[0])
        generations.append(best_indices + 1)
        best_masses.append(masses[np.arange(len(masses)), best_indices])
    best_generations, masses = np.concatenate(generations).astype(float), np.concatenate(best_masses)
    shares, reason = normalize_masses(masses[:, :-1]), None
    if len(observed) == 1:
        reason = ONE_GROUP_REASON
    elif np.isnan(shares).any():
        reason = f"too few {source.replicate_noun}s have a member in any group"
    if reason:
        best_generations, shares, masses = best_generations * np.nan, shares * np.nan, masses * np.nan
    errors = np.append(generation_fit.compute_squared_error(source.initial_shares, observed), error_curves[0])
    return ObservedFit(
        source, observed, errors, best_generations, shares, masses, reason, len(observed) == 1, options or {}, seed=seed
    )
