"""For each teacher: the share of learners that meet the success criterion, and their words to criterion."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stressdb.simulations.config.settings import Study
from stressdb.simulations.learners.registry import get_learner_class
from stressdb.simulations.typology.representability import has_variation
from stressdb.tracker.analysis import options, selection, transmission_notes, variable_teachers
from stressdb.tracker.analysis.generation_scores import load_scores
from stressdb.tracker.analysis.interface import Analysis, Result, create_labeled_findings, to_nullable_integers
from stressdb.tracker.analysis.iterated_learning import groups, twins
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run


def compute(run: StoredRun, teachers: Sequence[str] = (), generation: int | None = None) -> Result:
    """Return a row for each of `teachers`. The findings cover all the run's teachers."""
    teachers, generation = run.choose_teachers(teachers), options.resolve_generation(run, generation)
    result = _compute_for_all_teachers(run, generation)
    table = selection.filter_teacher_rows(run, result.table, teachers)
    notes = [*result.notes, *twins.get_twin_notes(run.languages, set(teachers))]
    return Result(table, notes, result.findings, options.format_generation_option(generation))


@cache_per_run
def _compute_for_all_teachers(run: StoredRun, generation: int) -> Result:
    scores = load_scores(run, generation)
    (share, low, high), medians = scores.estimate_shares("success"), scores.estimate_teacher_median_words().T
    if not run.has_sampling_error:
        low = high = np.full(len(share), np.nan)
    accuracy = scores.sum_accuracy()[1] / scores.replicate_counts
    columns: dict[str, Any] = {"teacher": list(run.teachers), "success": share, "low": low, "high": high}
    columns["accuracy"] = accuracy
    for name, column in zip(("words", "words_low", "words_high"), medians, strict=True):
        columns[name] = to_nullable_integers(column)
    notes = [
        f"Success: at the end, {describe_criterion(run.study)} on every {get_input_noun(run.study)}. "
        f"Accuracy: the mean {describe_accuracy(run)}.",
        *options.get_generation_notes(run, generation),
        *transmission_notes.get_scoring_notes(run),
        *transmission_notes.get_replicate_notes(run),
    ]
    if is_frequency_insensitive(run):
        notes.append(
            "For a teacher with variation, success compares only the likeliest forms. "
            "Accuracy and SSE measure how well the frequencies are matched."
        )
    if get_learner_class(run.study).is_gradual:
        notes += [
            f"Words: the median first {get_test_noun(run.study)} at which a learner succeeds, in {run.unit}s. "
            f"It is empty if under half do so within {run.study.words:,} {run.unit}s.",
            *scores.tallies.get_unmeasured_notes(),
        ]
    if scores.has_nearest:
        columns["nearest"] = scores.estimate_shares("nearest")[0]
        notes.append(
            f"Nearest: the share whose nearest {groups.get_outcome_noun(run)} is the teacher's, "
            "however far from it they are."
        )
    if generation > 1:
        notes.append("Success is judged against what this generation was taught, which may differ from the teacher's.")
    findings = [
        *create_labeled_findings("success", run.teachers, share, low, high),
        *create_labeled_findings("words", run.teachers, *medians),
        *create_labeled_findings("mean_accuracy", run.teachers, accuracy),
    ]
    return Result(pd.DataFrame(columns), notes, findings)


def describe_accuracy(run: StoredRun) -> str:
    if run.study.has_agents:
        return "overlap with the neighbors' final probabilities"
    # In a chain, a teacher may be a learner's grammar, which has variation.
    may_vary = run.transmission.is_iterated or has_variation(run.model.sparse_probabilities.data)
    return "overlap with the teacher's probabilities" if may_vary else "probability of the right forms"


def get_test_noun(study: Study) -> str:
    """Return the noun for a point at which a learner's success is tested."""
    return "checkpoint" if study.learning.stop_every == "never" else "test"


def get_input_noun(study: Study) -> str:
    """Return the noun for an input on which success is tested."""
    return "input in use" if study.has_agents else "taught input"


def describe_criterion(study: Study) -> str:
    criterion = study.outcome.criterion
    if study.has_agents:
        if isinstance(criterion, str):
            return "its neighbors' likeliest form is the agent's likeliest"
        return f"the agent's probabilities overlap with its neighbors' by at least {criterion:g}"
    if isinstance(criterion, str):
        return "the teacher's form is the learner's likeliest"
    return f"the learner gives the teacher's forms a probability of at least {criterion:g}"


def is_frequency_insensitive(run: StoredRun) -> bool:
    """Return whether some teacher has variation whose frequencies `outcome.criterion` ignores."""
    return run.study.outcome.criterion == "likeliest" and bool(variable_teachers.get_variation_mask(run).any())


ANALYSIS = Analysis(name="success", compute=compute)
