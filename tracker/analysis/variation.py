"""Variation over time: within a learner, and between the members of a population."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.engine.transmission import convert_to_probabilities
from stressdb.tracker.analysis import selection, stored_grammars, time_axis
from stressdb.tracker.analysis.interface import Analysis, Finding, Result, create_labeled_findings
from stressdb.tracker.analysis.simulated_shares import count_by_population
from stressdb.tracker.statistics import intervals
from stressdb.tracker.statistics.entropy import compute_mixture_entropy
from stressdb.tracker.statistics.population_shares import compute_mean_share
from stressdb.tracker.store.stored_run import StoredRun

DEFINITIONS = {
    "within": "`within` is a learner's entropy in bits, as a mean over the taught inputs.",
    "between": "`between` is the entropy of the members' mean distribution, minus `within`.",
    "agreement": "`agreement` is the share of pairs of members with the same nearest language.",
}

type Samples = dict[str, Floats]
"""Each measure's value in each replicate."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def compute(
    run: StoredRun, teachers: Sequence[str] = (), at: Sequence[float] = (), learners: int | None = None
) -> Result:
    """Tabulate each measure by teacher and time. There are findings only under the default options."""
    names = run.choose_teachers(teachers) if teachers else selection.select_top_teachers(run)
    times, time_name = time_axis.resolve_times(run, at), time_axis.get_time_name(run)
    replicate_counts = stored_grammars.choose_replicate_counts(run, names, learners)
    samples, measures = _measure_replicates(run, times, replicate_counts), list_measures(run)
    table = pd.DataFrame([(teacher, time) for teacher in names for time in times], columns=["teacher", time_name])
    keys, findings = list(zip(table.teacher, table[time_name], strict=True)), []
    for measure in measures:
        columns = [measure, f"{measure}_low", f"{measure}_high"]
        table[columns] = [_estimate_mean(measure, [samples[key][measure]]) for key in keys]
        labels = [f"{teacher}@{time}" for teacher, time in keys]
        findings += create_labeled_findings(measure, labels, *(table[column] for column in columns))
    notes = [" ".join(DEFINITIONS[measure] for measure in measures)]
    if 0 in times and "agreement" in measures:
        notes.append(time_axis.STEP_ZERO_NOTE)
    if sample_size := stored_grammars.get_sample_size(run):
        notes.append(
            f"Probabilities are from {sample_size:,} evaluations of each grammar, and entropies are corrected for "
            "that sample's bias (Miller–Madow)."
        )
    notes += stored_grammars.get_subset_notes(run, replicate_counts)
    notes += [] if teachers else selection.get_truncation_notes(run, names, "--teacher chooses others.")
    return Result(table, notes, [] if teachers or ensure_list(at) or learners else findings)


def compute_final_means(run: StoredRun) -> tuple[list[Finding], str]:
    """Return each measure's unweighted mean over teachers at the last time, and a phrase for any subset evaluated."""
    last_time = time_axis.get_time_range(run)[1]
    replicate_counts = stored_grammars.choose_replicate_counts(run, list(run.teachers), None)
    samples = _measure_replicates(run, [last_time], replicate_counts).values()
    findings = [
        Finding(
            f"variation_{measure}" if measure != "agreement" else measure,
            *_estimate_mean(measure, [sample[measure] for sample in samples]),
            unit="share" if measure == "agreement" else "number",
        )
        for measure in list_measures(run)
    ]
    return findings, stored_grammars.describe_subset(run, replicate_counts)


def list_measures(run: StoredRun) -> list[str]:
    if run.transmission.member_count == 1:
        return ["within"]
    return ["within", "between", "agreement"] if len(run.languages) > 1 else ["within", "between"]


def _measure_replicates(
    run: StoredRun, times: Sequence[int], replicate_counts: Mapping[str, int]
) -> dict[tuple[str, int], Samples]:
    """Return the samples by teacher and time."""
    tableaux, sample_size, measures = run.model.tableaux, stored_grammars.get_sample_size(run), list_measures(run)
    row_of_form = run.learner.batch_grammar.row_of_form
    chunks = defaultdict[tuple[str, int], list[list[Floats]]](list)
    for teacher, time, outcomes, log_odds in stored_grammars.iter_evaluations(run, times, replicate_counts):
        is_taught = run.transmission.get_input_frequencies(run.model, teacher) > 0
        probabilities = convert_to_probabilities(tableaux, np.ascontiguousarray(log_odds[row_of_form].T))
        probabilities = (probabilities * is_taught[tableaux.input_of_form]).reshape(*outcomes.shape, -1)
        within = compute_mixture_entropy(probabilities[:, :, None], sample_size).mean(axis=1) / is_taught.sum()
        values = [within]
        if "between" in measures:
            total = compute_mixture_entropy(probabilities, sample_size) / is_taught.sum()
            values.append((total - within).round(12))  # Identical members would otherwise differ by rounding error.
        if "agreement" in measures:
            counts, member_count = count_by_population(outcomes, len(run.languages)), outcomes.shape[1]
            values.append(((counts * counts).sum(axis=1) - member_count) / (member_count * (member_count - 1)))
        chunks[teacher, time].append(values)
    return {key: dict(zip(measures, np.concatenate(arrays, axis=1), strict=True)) for key, arrays in chunks.items()}


def _estimate_mean(measure: str, samples: Sequence[Floats]) -> Estimate:
    """Return the unweighted mean of the means of `samples`, which has an array of replicates for each teacher."""
    if measure == "agreement":
        return Estimate(*compute_mean_share(samples))
    means = np.array([sample.mean() for sample in samples])
    sizes, squares = np.array([(len(sample), sample @ sample) for sample in samples]).T
    variances = intervals.compute_moments((sizes, means * sizes, squares))[1]
    return Estimate(*np.maximum(intervals.compute_mean_of_means(means, variances, sizes), 0).tolist())


ANALYSIS = Analysis(name="variation", compute=compute)
