"""Build the Markov chain over a run's languages from the outcomes of generation 1."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.core.names import match_name, match_names
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.stress.symmetry import Symmetry, find_symmetry
from stressdb.tracker.analysis.iterated_learning import groups, twins
from stressdb.tracker.analysis.iterated_learning.groups import NoFitError
from stressdb.tracker.statistics import markov
from stressdb.tracker.statistics.markov import MarkovChain, Matrices
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

MAX_GENERATION = 10**9
Start = Sequence[str] | Mapping[str, float] | None
"""The languages of generation 0, optionally with their shares. None means those of `get_default_start`."""


@dataclass(frozen=True, kw_only=True)
class ShareSource:
    """What predicts the groups' shares in each generation."""

    groups: list[str]
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Maps alternative names to groups."""
    twin_notes: Sequence[str] = ()
    start_notes: Sequence[str] = ()
    is_exact: bool = False
    """Whether the outcomes come from exact fits, which more learners would not change."""

    @property
    def notes(self) -> list[str]:
        return [*self.start_notes, *self.twin_notes]

    def describe_missing_teachers(self) -> str | None:
        return None


@dataclass(frozen=True)
class Transitions(ShareSource):
    """A Markov chain, with the names of its languages and groups and the notes that qualify it."""

    chain: MarkovChain
    languages: list[str]
    missing_teachers: list[str]
    """Languages for which the chain needs a row, but that were not teachers."""
    has_unlisted: bool = False
    """Whether a factorial typology adds languages."""
    has_ungrouped_unlisted: bool = False
    """Whether a factorial typology adds languages that are in no group."""
    pooling_notes: Sequence[str] = ()
    """Whether reflections are pooled, and if not, why. Empty for a tableau file, which has no word edges."""

    @property
    def notes(self) -> list[str]:
        return [*self.pooling_notes, *super().notes]

    def describe_missing_teachers(self) -> str | None:
        if not self.missing_teachers:
            return None
        return f"the run lacks teachers that later generations need ({format_truncated_list(self.missing_teachers, 3)})"

    def require_complete(self) -> Self:
        """Return `self`, or raise an error if there are `missing_teachers`."""
        if reason := self.describe_missing_teachers():
            raise StressdbError(f"Later generations are undetermined: {reason}. Run the study with all its teachers.")
        return self

    def resample_matrices(self, seed: int) -> Iterator[Matrices]:
        return self.chain.resample_matrices(np.random.default_rng(seed), self.chain.resample_count)

    def iterate_masses(self, generations: Sequence[float], seed: int) -> Iterator[Floats]:
        """Yield the mass as matrices × generations × languages: for the estimate, then for each batch of resamples."""
        for matrices in itertools.chain([self.chain.estimate], self.resample_matrices(seed)):
            yield markov.compute_masses(self.chain.start, matrices, generations)

    def compute_shares(
        self, generations: Sequence[float], seed: int, group_indices: Sequence[int] | slice = slice(None)
    ) -> Floats:
        """Return the shares as matrices × generations × `group_indices`: the estimate first, then the resamples."""
        group_count = len(np.arange(len(self.groups))[group_indices])
        shares, offset = np.empty((1 + self.chain.resample_count, len(generations), group_count)), 0
        for masses in self.iterate_masses(generations, seed):
            shares[offset : offset + len(masses)] = self.chain.compute_shares(masses)[..., group_indices]
            offset += len(masses)
        return shares


def build_transitions(run: StoredRun, start: Start = None, require_grouped_teachers: bool = False) -> Transitions:
    """Build the chain. With `require_grouped_teachers`, even an unreachable language in a group must be a teacher."""
    names, group_names, members = groups.build_grouping(run)
    if not run.transmission.has_teacher:
        raise NoFitError(
            f"The chains of run {run.run_id} start at random, so it has no confusion matrix to raise to a power."
            if not run.study.has_agents
            else f"The agents of run {run.run_id} have no teacher, so it has no confusion matrix to raise to a power."
        )
    outcomes = run.count_outcomes().tocoo()
    rows = np.array(run.get_language_indices(run.teachers))[outcomes.row]
    counts = sparse.csr_array((outcomes.data, (rows, outcomes.col)), shape=(len(names), len(names)))
    outcome_indices = np.array(twins.get_outcome_indices(run.languages, names))
    reflections, pooling_notes = None, []
    if not run.study.tableaux.file:
        reflection_indices, asymmetry = _find_run_symmetry(run)
        if reflection_indices is None:
            pooling_notes.append(f"Mirror-image teachers are not pooled: {asymmetry}.")
        else:
            reflections = np.array(reflection_indices), outcome_indices[reflection_indices]
            pooling_notes.append("Mirror-image teachers are pooled: the study is symmetric.")
    chain = MarkovChain(counts, compute_initial_mass(run, start), members, reflections, outcome_indices)
    required_rows = set(chain.find_reachable_languages().tolist())
    if require_grouped_teachers and groups.has_groups(run):
        required_rows |= set(outcome_indices[members.sum(axis=1) > 0].tolist())
    start_notes = []
    if not start and (listed_count := len(get_default_start(run))) < len(run.teachers):
        start_notes.append(f"Generation 0 is even over the {listed_count:,} listed teachers. --start chooses others.")
    return Transitions(
        chain,
        names,
        groups=group_names,
        missing_teachers=[names[row] for row in sorted(required_rows) if not chain.row_totals[row]],
        twin_notes=groups.get_twin_notes(run),
        aliases=groups.get_group_aliases(run),
        start_notes=start_notes,
        has_unlisted=groups.has_unlisted(run),
        has_ungrouped_unlisted=groups.has_unlisted(run) and groups.has_groups(run),
        is_exact=run.is_exact,
        pooling_notes=pooling_notes,
    )


@cache_per_run
def _find_run_symmetry(run: StoredRun) -> Symmetry:
    """`Language.reflection` is not used, because a model stored by release 0.2.0 may be symmetric without it."""
    if run.study.channel.file:
        return Symmetry(asymmetry="the value of channel.file cannot be tested for left-right symmetry")
    return find_symmetry(run.study, run.model)


def get_default_start(run: StoredRun) -> list[str]:
    """Return the teachers. In a study with groups, only the listed teachers, since the groups consist of those."""
    listed_names = {language.name for language in run.languages if language.listed}
    listed_teachers = [teacher for teacher in run.teachers if teacher in listed_names]
    return listed_teachers if listed_teachers and groups.has_groups(run) else list(run.teachers)


def compute_initial_mass(run: StoredRun, start: Start) -> Floats:
    """Return the mass at generation 0. If `start` has no shares it is uniform, and a set of twins counts once."""
    names, mass = dict.fromkeys(language.name for language in run.languages), np.zeros(len(run.languages))
    shares = {match_name(name, names): start[name] for name in start} if isinstance(start, Mapping) else {}
    start_names = match_names(map(str, ensure_list(start)), names) or get_default_start(run)
    for name in start_names:
        if name not in names:
            raise create_unknown_name_error("language to start from", name, names)
        if not 0 < shares.get(name, 1) < math.inf:
            raise StressdbError(f"The share of {name} in `start` must be finite and above 0, got {shares[name]}.")
    for name, index in zip(start_names, twins.get_outcome_indices(run.languages, start_names), strict=True):
        mass[index] = mass[index] + shares[name] if shares else 1
    return np.asarray(mass / mass.sum())


def check_generations(generations: Sequence[float], min_generation: int) -> None:
    """Raise an error unless each generation is infinity, or an integer from `min_generation` to MAX_GENERATION."""
    for generation in generations:
        if generation != math.inf and not (
            min_generation <= generation <= MAX_GENERATION and generation == int(generation)
        ):
            raise StressdbError(
                f"A generation must be a whole number from {min_generation} to {MAX_GENERATION:,}, "
                f"or `inf` for the long run, got {generation:.12g}."
            )
