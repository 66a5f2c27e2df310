"""Survival: the share of learners that still speak the first teacher's language, and when it is first lost."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.core.proportions import compute_proportion_interval
from stressdb.simulations.core.scores import Criterion
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.engine.transmission import ChainTransmission
from stressdb.tracker.analysis import selection, stored_grammars, time_axis, variable_teachers
from stressdb.tracker.analysis.interface import (
    Analysis,
    Caveat,
    Finding,
    Result,
    create_labeled_findings,
    to_nullable_integers,
)
from stressdb.tracker.analysis.iterated_learning import twins
from stressdb.tracker.statistics import intervals
from stressdb.tracker.statistics.population_shares import compute_mean_share, compute_share_interval
from stressdb.tracker.store.generation_weights import read_grammars
from stressdb.tracker.store.replicate_outcomes import count_speakers
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

GENERATIONS_PER_COST_LIMIT = 10
"""A curve evaluates every generation. By default, it may cost this multiple of the limit for one generation."""
MIN_OVERLAP = 0.9
"""Replaces the criterion `likeliest` for a teacher with variation, since `likeliest` cannot detect lost variation."""


class Survival(NamedTuple):
    mean: Finding
    """The unweighted mean over teachers."""
    by_teacher: list[Finding]
    notes: list[Caveat]


def compute(
    run: StoredRun,
    teachers: Sequence[str] = (),
    at: Sequence[float] = (),
    by: str = "generation",
    learners: int | None = None,
) -> Result:
    """Tabulate the survival curves, or each teacher's median generation of loss."""
    if run.study.has_agents:
        raise StressdbError(
            f"Run {run.run_id} has agents, so there is no teacher whose language could survive. "
            "`stressdb analyze generations` gives each language's share over the steps."
        )
    if by not in ("generation", "teacher"):
        raise StressdbError(f'`by` must be "generation" or "teacher", got {by!r}.')
    if (at := ensure_list(at)) and by == "teacher":
        raise StressdbError(f'`at` requires by="generation", got at={at} and by="teacher".')
    stored_grammars.check_learners(learners)
    names = run.choose_teachers(teachers) if teachers else selection.select_top_teachers(run)
    generations = time_axis.resolve_times(run, at)
    counts = _count_survivors_over_time(run, tuple(names), learners)
    curves, medians = _build_curves(run, counts, generations), _build_medians(counts)
    noun = run.transmission.replicate_noun
    notes = [
        *_get_criterion_notes(run),
        "A learner speaks its nearest language, which is what it passes on."
        if _uses_outcomes(run)
        else "That is stricter than `analyze generations`, which counts a learner under its nearest language.",
        f"`lost` counts the {noun}s in which some generation had no speaker of it, and "
        "`median` is the first such generation. A language may return. An empty median or upper bound is after "
        f"generation {run.transmission.generation_count:,}, and an interval needs 6 {noun}s.",
        *stored_grammars.get_subset_notes(run, _get_replicate_counts(counts)),
        *([] if teachers else selection.get_truncation_notes(run, names, "--teacher chooses others.")),
    ]
    findings = []
    if not (teachers or at or learners):
        labels = curves.teacher + "@" + curves.generation.astype(str)
        findings += create_labeled_findings("survival", labels, curves.survival, curves.low, curves.high)
        bounds = medians[["median", "median_low", "median_high"]].to_numpy(float, na_value=np.nan).T
        findings += create_labeled_findings("loss_generation", names, *bounds)
    return Result(medians, notes, findings) if by == "teacher" else Result(curves, notes, findings, appendix=medians)


def _build_curves(run: StoredRun, counts: Mapping[str, Floats], generations: Sequence[int]) -> pd.DataFrame:
    member_count, rows = np.array(run.transmission.member_count, float), np.array(generations) - 1
    table = pd.DataFrame(
        [(teacher, generation) for teacher in counts for generation in generations], columns=["teacher", "generation"]
    )
    estimates = [compute_share_interval(array[rows], member_count) for array in counts.values()]
    table[["survival", "low", "high"]] = np.concatenate(estimates, axis=1).T
    return table


def _build_medians(counts: Mapping[str, Floats]) -> pd.DataFrame:
    table = pd.DataFrame(
        [(teacher, array.shape[1], (array == 0).any(axis=0).sum()) for teacher, array in counts.items()],
        columns=["teacher", "replicates", "lost"],
    )
    medians = np.array([_compute_median_loss([array]) for array in counts.values()])
    table["median"], table["median_low"], table["median_high"] = map(to_nullable_integers, medians.T)
    return table


def _compute_median_loss(counts: Collection[Floats]) -> tuple[float, float, float]:
    """Pool the arrays of generations × replicates. A replicate that always has a speaker is censored."""
    is_absent = np.concatenate([array == 0 for array in counts], axis=1)
    loss_generations = is_absent.argmax(axis=0)[is_absent.any(axis=0)].astype(float) + 1
    return intervals.compute_censored_median(loss_generations, np.ones(len(loss_generations)), is_absent.shape[1])


def compute_median_loss(run: StoredRun) -> tuple[Finding, str]:
    """Return the median generation of loss over all teachers' replicates, and a phrase for any subset evaluated."""
    counts = _count_survivors_over_time(run, tuple(run.teachers), None)
    missing_label = f"over {run.transmission.generation_count:,}"
    median = _compute_median_loss(counts.values())
    finding = Finding("loss_generation", *median, unit="generations", missing_label=missing_label)
    return finding, stored_grammars.describe_subset(run, _get_replicate_counts(counts))


def compute_survival(run: StoredRun) -> Survival:
    """Return the survival in the last generation, from every replicate."""
    if not can_measure_survival(run):
        note = Caveat("Whether the first teacher's language is still spoken needs the code of the run's theory.")
        return Survival(Finding("survival", math.nan, unit="share"), [], [note])
    last_generation, member_count = run.transmission.generation_count, run.transmission.member_count
    if member_count == 1:
        survivor_counts, chain_counts = _count_surviving_chains(run), np.array(list(run.teachers.values()), float)
        estimate = intervals.compute_mean_of_proportions(survivor_counts, chain_counts)
        rows = np.array(compute_proportion_interval(survivor_counts, chain_counts)).T
    else:
        counts = [array[0] for array in _count_survivors(run, run.teachers, last_generation).values()]
        estimate = compute_mean_share([array / member_count for array in counts])
        rows = np.array([compute_share_interval(array, np.array(member_count, float)) for array in counts])
    mean = Finding("survival", *estimate, unit="share")
    by_teacher = [
        Finding("survival", share, low, high, teacher, "share")
        for teacher, (share, low, high) in zip(run.teachers, rows, strict=True)
    ]
    return Survival(mean, by_teacher, _get_criterion_notes(run))


def _count_surviving_chains(run: StoredRun) -> Floats:
    """Count each teacher's survivors in the last generation, from the aggregates if those suffice."""
    last_generation = run.transmission.generation_count
    if not _uses_outcomes(run):
        return np.array([array.sum() for array in _count_survivors(run, run.teachers, last_generation).values()])
    outcome_indices = twins.get_outcome_indices(run.languages, run.teachers)
    return np.asarray(run.count_outcomes(last_generation)[np.arange(len(outcome_indices)), outcome_indices])


def can_measure_survival(run: StoredRun) -> bool:
    return not run.study.has_agents and (_uses_outcomes(run) or run.has_probabilities)


def _uses_outcomes(run: StoredRun) -> bool:
    """Whether a learner is judged by its nearest language, rather than by its grammar's output."""
    return run.transmission.transmits_language and run.transmission.has_teacher and len(run.languages) > 1


def _get_replicate_counts(counts: Mapping[str, Floats]) -> dict[str, int]:
    return {teacher: array.shape[1] for teacher, array in counts.items()}


@cache_per_run
def _count_survivors_over_time(run: StoredRun, teachers: tuple[str, ...], learners: int | None) -> dict[str, Floats]:
    if _uses_outcomes(run):
        return _count_survivors(run, {teacher: learners or run.teachers[teacher] for teacher in teachers}, 1)
    cost_factor = run.transmission.generation_count / GENERATIONS_PER_COST_LIMIT
    uses_samples = any(map(run.learner.batch_grammar.samples_success, set(_get_criteria(run).values())))
    replicate_counts = stored_grammars.choose_replicate_counts(run, teachers, learners, cost_factor, uses_samples)
    return _count_survivors(run, replicate_counts, 1)


def _count_survivors(run: StoredRun, replicate_counts: Mapping[str, int], first_generation: int) -> dict[str, Floats]:
    """Count the members that speak each teacher's language: generations from `first_generation` × replicates."""
    if not _uses_outcomes(run):
        return _count_matching_grammars(run, replicate_counts, first_generation)
    outcome_names = twins.get_outcome_names(run.languages)
    return {
        teacher: count_speakers(run, teacher, outcome_names[teacher], first_generation)[:, :count]
        for teacher, count in replicate_counts.items()
    }


def _get_criterion_notes(run: StoredRun) -> list[Caveat]:
    if _uses_outcomes(run):
        return []
    return [Caveat(f"A language is still spoken if, on every taught input, {_describe_criteria(run)}.")]


def _get_criteria(run: StoredRun) -> dict[str, Criterion]:
    criterion = run.study.outcome.criterion
    return {
        teacher: MIN_OVERLAP if has_variation and criterion == "likeliest" else criterion
        for teacher, has_variation in zip(run.teachers, variable_teachers.get_variation_mask(run), strict=True)
    }


def _describe_criteria(run: StoredRun) -> str:
    descriptions = [
        "its form is the learner's likeliest"
        if isinstance(criterion, str)
        else f"the learner's probabilities overlap with its own by at least {criterion:g}"
        for criterion in sorted(set(_get_criteria(run).values()), key=str, reverse=True)
    ]
    return " or, for a language with variation, ".join(descriptions)


def _count_matching_grammars(
    run: StoredRun, replicate_counts: Mapping[str, int], first_generation: int
) -> dict[str, Floats]:
    """Count the grammars that meet the criterion against the first teacher's distribution."""
    model, criteria, grammar = run.model, _get_criteria(run), run.learner.batch_grammar
    transmission = ChainTransmission(run.study)
    generations = range(first_generation, transmission.generation_count + 1)
    counts = {teacher: np.zeros((len(generations), count)) for teacher, count in replicate_counts.items()}
    for teacher, replicates, weights in read_grammars(run, generations, replicate_counts):
        targets, teacher_of_learner = transmission.create_first_teachers(model, teacher, replicates)
        is_taught = transmission.get_input_frequencies(model, teacher)[model.tableaux.input_of_form] > 0
        targets = (targets[teacher_of_learner] if len(targets) > 1 else targets) * is_taught
        for generation, grammars, row in zip(generations, weights, counts[teacher], strict=True):
            keys = transmission.create_streams(teacher, replicates, generation).keys("samples")
            matches = grammar.with_keys(keys).succeeds(grammars[None], targets, criteria[teacher])
            row[replicates.start - 1 : replicates.stop - 1] = matches.reshape(len(replicates), -1).sum(axis=1)
    return counts


ANALYSIS = Analysis(name="survival", compute=compute)
