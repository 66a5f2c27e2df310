"""The groups' shares in the generations that a run simulated, for runs that are not a Markov chain over languages."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis.iterated_learning import groups, transitions, twins
from stressdb.tracker.analysis.iterated_learning.groups import NoFitError
from stressdb.tracker.analysis.iterated_learning.transitions import ShareSource, Start
from stressdb.tracker.statistics.population_bootstrap import PopulationSample, normalize_masses
from stressdb.tracker.store.replicate_outcomes import count_replicate_outcomes
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

GENERATIONS_PER_QUERY = 200


@dataclass(frozen=True, kw_only=True)
class ObservedShares(ShareSource):
    sample: PopulationSample
    """Its categories are the groups, and last the unlisted languages, whether or not those are in a group."""
    initial_shares: Floats
    """The groups' shares among the teachers, or NaN if the run has none."""
    replicate_noun: str
    method_note: str

    @property
    def notes(self) -> list[str]:
        return [self.method_note, *super().notes]

    def resample_group_masses(self, seed: int) -> Iterator[Floats]:
        return (masses[..., :-1] for masses in self.sample.resample_masses(seed))


def uses_observed_shares(run: StoredRun) -> bool:
    """Return False for one generation with teachers, and for single chains that matrix powers describe exactly.

    A chain keeps its first teacher's input frequencies, so powers describe it only if all languages have the same.
    """
    transmission = run.transmission
    if not transmission.is_iterated:
        return False
    if transmission.member_count > 1 or not (transmission.has_teacher and transmission.transmits_language):
        return True
    return not np.allclose(run.model.frequencies, run.model.frequencies[0])


def build_observed_shares(run: StoredRun, start: Start = None) -> ObservedShares:
    """`start` weights the teachers. Each teacher's populations have equal weights."""
    if len(run.languages) < 2:
        raise NoFitError(f"Shares need at least two languages, but run {run.run_id} has {len(run.languages)}.")
    grouping, noun = groups.build_grouping(run), run.transmission.replicate_noun
    weights = _compute_teacher_weights(run, start)
    if single_teachers := [teacher for teacher in weights if run.teachers[teacher] < 2]:
        raise NoFitError(
            f"The simulation error of observed shares needs at least 2 {noun}s for each teacher, but run {run.run_id} "
            f"has 1 for {format_truncated_list(single_teachers, 3)}. `stressdb extend RUN --learners N` adds more."
        )
    is_included = np.repeat([teacher in weights for teacher in run.teachers], list(run.teachers.values()))
    sample = PopulationSample(
        _read_masses(run)[np.flatnonzero(is_included)],
        run.transmission.generation_count,
        np.array([run.teachers[teacher] for teacher in weights]),
        np.array(list(weights.values())),
    )
    initial_shares, start_notes = np.full(len(grouping.groups), np.nan), []
    if run.transmission.has_teacher:
        initial_shares = normalize_masses(transitions.compute_initial_mass(run, start) @ grouping.members)
        if not start:
            start_notes.append(f"Generation 0 is even over {format_truncated_list(list(weights), 3)}.")
    return ObservedShares(
        groups=grouping.groups,
        aliases=groups.get_group_aliases(run),
        twin_notes=groups.get_twin_notes(run),
        start_notes=start_notes,
        sample=sample,
        initial_shares=initial_shares,
        replicate_noun=noun,
        method_note=_describe_method(sample, noun),
    )


def _describe_method(sample: PopulationSample, noun: str) -> str:
    replicates = pluralize(int(sample.population_counts.sum()), noun)
    if sample.generation_count == 1:
        scope = "at the end of the run. They are one prediction, with no generations to fit"
    else:
        scope = f"in generations 1 to {sample.generation_count:,}. Later generations were not simulated or searched"
    return f"The shares are those observed in {replicates} {scope}. Intervals resample whole {noun}s."


def _compute_teacher_weights(run: StoredRun, start: Start) -> dict[str, float]:
    """Return the positive weights. Twins divide their language's weight in proportion to their populations."""
    if not run.transmission.has_teacher:
        if start:
            raise NoFitError(f"`start` weights the teachers, but run {run.run_id} has none. Omit `start`.")
        return dict.fromkeys(run.teachers, 1.0)
    mass = transitions.compute_initial_mass(run, start)
    indices = twins.get_outcome_indices(run.languages, run.teachers)
    totals = np.bincount(indices, list(run.teachers.values()), len(mass))
    if missing := [run.languages[index].name for index in np.flatnonzero((mass > 0) & (totals == 0))]:
        raise NoFitError(
            f"`start` must name teachers of run {run.run_id} ({format_truncated_list(list(run.teachers), 6)}), since "
            f"its shares are observed and not projected, got {format_truncated_list(missing, 3)}."
        )
    return {
        teacher: mass[index] * count / totals[index]
        for (teacher, count), index in zip(run.teachers.items(), indices, strict=True)
        if mass[index]
    }


@cache_per_run
def _read_masses(run: StoredRun) -> sparse.csr_array:
    """Return `PopulationSample.masses` for all the teachers."""
    is_unlisted = sparse.csr_array(np.array([[not language.listed] for language in run.languages], float))
    categories = sparse.csr_array(sparse.hstack([groups.build_grouping(run).members, is_unlisted]))
    batches = itertools.batched(range(1, run.transmission.generation_count + 1), GENERATIONS_PER_QUERY, strict=False)
    blocks = [counts @ categories for generations in batches for counts in count_replicate_outcomes(run, generations)]
    return sparse.csr_array(sparse.hstack(blocks) / run.transmission.member_count)
