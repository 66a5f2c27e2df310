"""Summary rows for the last generation's success, accuracy and outcomes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from stressdb.tracker.analysis import success, variable_teachers
from stressdb.tracker.analysis.interface import Caveat, Finding
from stressdb.tracker.analysis.iterated_learning import groups, twins
from stressdb.tracker.analysis.mean_success import MeanSuccess
from stressdb.tracker.reporting import applicability, options
from stressdb.tracker.reporting.group_labels import describe_members
from stressdb.tracker.reporting.interface import SummaryRow
from stressdb.tracker.reporting.truncation import MAX_SUMMARY_ROWS
from stressdb.tracker.store.stored_run import StoredRun


class TeacherSubset(NamedTuple):
    """The teachers of one row in the breakdown of the success rate."""

    label: str | None
    """None for the row of all remaining teachers."""
    title: str
    teachers: list[str]


def summarize_success(run: StoredRun) -> Iterator[Finding | str]:
    generation = run.transmission.generation_count
    means, generation_suffix = MeanSuccess(run, generation), options.format_generation_suffix(run, generation)
    if run.is_exact and len(run.languages) == 1:  # The likelihood and the predictions are more informative.
        yield means.compute_success(run.teachers)
        return
    if run.study.has_agents:
        yield from _summarize_agreement(run, means)
        return
    # Success is a headline only if it answers the run's question, which it does not for chains or for variation.
    is_headline = generation == 1 and not success.is_frequency_insensitive(run)
    yield from _summarize_success_rate(run, means, is_headline)
    yield from _summarize_subsets(run, means)
    yield from _summarize_median_words(run, means, generation_suffix, is_headline)
    yield SummaryRow.from_finding(means.compute_accuracy(), f"Mean {success.describe_accuracy(run)}{generation_suffix}")
    yield from _summarize_outcomes(run, means, generation_suffix)


def _summarize_agreement(run: StoredRun, means: MeanSuccess) -> Iterator[Finding]:
    """The keys differ from those of success, so that a comparison of runs does not put the two in one column."""
    criterion = run.study.outcome.criterion
    condition = "the same likeliest forms" if isinstance(criterion, str) else f"an overlap of {criterion:g} or more"
    agreement = replace(means.compute_success(run.teachers), name="neighbor_agreement")
    yield SummaryRow.from_finding(agreement, f"Agreement with neighbors: {condition}", "Agreement with neighbors")
    if run.study.agents.start == "independent" and (median := means.compute_median_words()):
        title = "Median checkpoint of first agreement with their final forms (steps)"
        yield SummaryRow.from_finding(replace(median, name="steps_to_agreement"), title)
    yield SummaryRow.from_finding(means.compute_accuracy(), f"Mean {success.describe_accuracy(run)}")


def _summarize_success_rate(run: StoredRun, means: MeanSuccess, is_headline: bool) -> Iterator[Finding]:
    generation, criterion = run.transmission.generation_count, run.study.outcome.criterion
    condition = "every right form " + (
        "is the likeliest" if isinstance(criterion, str) else f"has {criterion:g} or more"
    )
    variation_mask = variable_teachers.get_variation_mask(run)
    if generation == 1 and variation_mask.any() and not variation_mask.all():
        finding = means.compute_success(compress(run.teachers, ~variation_mask), "_without_variation")
        headline = "Success without variation"
        yield SummaryRow.from_finding(finding, f"{headline}: {condition}", headline)
    if generation > 1:
        title = f"Generation {generation:,} learns what generation {generation - 1:,} taught"
        title += " (likeliest forms only)" if success.is_frequency_insensitive(run) else ""
    elif success.is_frequency_insensitive(run):
        title = "Likeliest forms agree, whatever their frequencies"
    else:
        title = f"Success: {condition}"
    yield SummaryRow.from_finding(means.compute_success(run.teachers), title, "Success" if is_headline else None)


def _summarize_subsets(run: StoredRun, means: MeanSuccess) -> Iterator[Finding | str]:
    subsets = [subset for subset in _partition_teachers(run, means.compute_teacher_rates()) if subset.teachers]
    if len(subsets) > 2 * MAX_SUMMARY_ROWS:
        listed = {language.name for language in run.languages if language.listed}
        if not groups.has_unlisted(run) or len(listed) > MAX_SUMMARY_ROWS:
            listed = set()
        yield (
            f"Of {len(subsets):,} languages, {'the listed ones and ' if listed else ''}the {MAX_SUMMARY_ROWS} most "
            f"and the {MAX_SUMMARY_ROWS} least often learned are shown. `stressdb analyze success` has them all."
        )
        middle = [subset for subset in subsets[MAX_SUMMARY_ROWS:-MAX_SUMMARY_ROWS] if subset.label in listed]
        subsets = subsets[:MAX_SUMMARY_ROWS] + middle + subsets[-MAX_SUMMARY_ROWS:]
    for label, title, teachers in subsets:
        suffix = "" if label else "_of_rest"
        finding = means.compute_success(teachers, suffix, label)
        yield SummaryRow.from_finding(finding, f"  {title}" if len(run.teachers) > 1 else None)
        if nearest := means.compute_nearest(teachers, suffix, label):
            yield nearest


def _partition_teachers(run: StoredRun, success_rates: dict[str, float]) -> list[TeacherSubset]:
    """Partition the teachers by attestation, by group or by language, depending on the counts that the run has."""
    if run.transmission.is_iterated or len(run.languages) == 1:
        return []
    if groups.has_counts(run):
        is_by_language = applicability.has_language_level_counts(run)
        return _partition_by_attestation(run) if is_by_language else _partition_by_group(run)
    if run.has_flips:
        return []
    subsets = [
        TeacherSubset(name, twins.format_full_name(members), teachers)
        for name, members in twins.group_by_outcome(run.languages).items()
        if (teachers := [language.name for language in members if language.name in run.teachers])
    ]
    return sorted(subsets, key=lambda subset: -np.mean([success_rates[teacher] for teacher in subset.teachers]))


def _partition_by_attestation(run: StoredRun) -> list[TeacherSubset]:
    attested = {language.outcome_name for language in run.languages if language.count}
    outcome_names = twins.get_outcome_names(run.languages)
    teachers_by_label: dict[str, list[str]] = {"attested": [], "unattested": []}
    for teacher in run.teachers:
        teachers_by_label["attested" if outcome_names[teacher] in attested else "unattested"].append(teacher)
    return [TeacherSubset(label, f"{label} languages", teachers) for label, teachers in teachers_by_label.items()]


def _partition_by_group(run: StoredRun) -> list[TeacherSubset]:
    names, language_groups = groups.build_grouping(run).groups, groups.get_language_groups(run)
    max_rows = len(names) if len(names) <= 4 else 3 if len(names) <= MAX_SUMMARY_ROWS else 6
    shown_groups = groups.select_best_attested(run, names, MAX_SUMMARY_ROWS if groups.has_unlisted(run) else max_rows)
    subsets = []
    for group in shown_groups:
        teachers = [teacher for teacher in run.teachers if language_groups[teacher] == group]
        subsets.append(TeacherSubset(group, describe_members(run, group), teachers))
    remaining = [teacher for teacher in run.teachers if language_groups[teacher] not in shown_groups]
    return [*subsets, TeacherSubset(None, "the other teachers", remaining)]


def _summarize_median_words(
    run: StoredRun, means: MeanSuccess, generation_suffix: str, is_headline: bool
) -> Iterator[Finding | str]:
    if not (median := means.compute_median_words()):
        return
    event = "agreement" if success.is_frequency_insensitive(run) else "success"
    title = f"Median {success.get_test_noun(run.study)} of first {event}{generation_suffix} ({run.unit}s)"
    headline = "Median words to criterion" if is_headline else None
    # A summary that includes a fit to counts would exceed one screen with this row, so there it is only stored.
    yield SummaryRow.from_finding(median, None if groups.has_counts(run) else title, headline)
    yield from means.tallies.get_unmeasured_notes()
    if run.unit == "step":
        yield Caveat("Its words are steps, each over the teacher's whole distribution.")


def _summarize_outcomes(run: StoredRun, means: MeanSuccess, generation_suffix: str) -> Iterator[Finding | str]:
    if not (nearest := means.compute_nearest(run.teachers)):
        return
    has_generations = run.transmission.generation_count > 1
    teacher_noun = "first teacher" if has_generations else "teacher"
    title = f"Nearest {groups.get_outcome_noun(run)}{generation_suffix} is the {teacher_noun}'s"
    equals_survival = has_generations and run.transmission.transmits_language
    yield SummaryRow.from_finding(nearest, title, None if equals_survival else "Nearest language is the teacher's")
    listed = [language.name for language in run.languages if language.listed and language.name in run.teachers]
    if listed and groups.has_unlisted(run) and not run.transmission.is_iterated:
        title = "Listed teachers' learners that end with an unlisted language"
        yield SummaryRow.from_finding(means.compute_unlisted(listed), title)
    if run.study.outcome.distance == "sse":
        yield Caveat("The nearest language is the one of least SSE (outcome.distance = sse), not the likeliest.")
