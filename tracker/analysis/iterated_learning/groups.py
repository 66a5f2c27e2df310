"""Assign a run's languages to groups, and get each group's count of attested languages."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import pandas as pd
lazy from scipy import sparse

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.names import match_name
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.io.table_sources import to_table_source
from stressdb.tracker.analysis import published
from stressdb.tracker.analysis.iterated_learning.count_files import read_counts
lazy from stressdb.tracker.analysis.iterated_learning import twins
lazy from stressdb.tracker.store.stored_run import StoredRun

type Counts = str | Path | pd.DataFrame | Mapping[str, int] | Mapping[int, int] | None
"""Attested languages by group: the name of a published source, a table, or a mapping. None means the study's."""
MAX_ATTESTED_COUNT = 1_000_000


class NoFitError(StressdbError):
    """The run cannot be fitted to the counts, because either is invalid for a fit."""


class Grouping(NamedTuple):
    languages: list[str]
    groups: list[str]
    members: sparse.csr_array
    """Languages × groups: 1 where the language counts toward the group."""


def has_groups(run: StoredRun) -> bool:
    """Return whether any language has a `group`. If none has, each language is treated as a separate group."""
    return any(language.group for language in run.languages)


def has_unlisted(run: StoredRun) -> bool:
    """Return whether a factorial typology adds languages to those that the study lists."""
    return not all(language.listed for language in run.languages)


def get_outcome_noun(run: StoredRun) -> str:
    """Return the noun for an outcome, to follow "nearest" in a note or label."""
    return "language" if has_unlisted(run) else "listed language"


def build_grouping(run: StoredRun) -> Grouping:
    language_groups = get_language_groups(run)
    declared_groups = [language.group for language in run.languages if language.group]
    groups = list(dict.fromkeys(declared_groups or map(str, language_groups.values())))
    group_indices = {group: index for index, group in enumerate(groups)}
    cells = np.array([(row, group_indices[group]) for row, group in enumerate(language_groups.values()) if group]).T
    members = sparse.csr_array((np.ones(cells.shape[1]), tuple(cells)), shape=(len(language_groups), len(groups)))
    return Grouping(list(language_groups), groups, members)


def get_language_groups(run: StoredRun) -> dict[str, str | None]:
    """Map each language's name to the group that it counts toward. Twins map to the same group."""
    outcome_names = twins.get_outcome_names(run.languages)
    if not has_groups(run):
        return dict(outcome_names)
    attested_groups = [group for group, count in get_study_counts(run.study).items() if count]
    outcome_groups = {
        outcome: twins.select_group(twin_set, attested_groups)
        for outcome, twin_set in twins.group_by_outcome(run.languages).items()
    }
    return {name: outcome_groups[outcome] for name, outcome in outcome_names.items()}


def get_group_aliases(run: StoredRun) -> dict[str, str]:
    """Map alternative names to groups. If each language is a group, a twin's name is an alias of that group."""
    return {} if has_groups(run) else twins.get_outcome_names(run.languages)


def get_twin_notes(run: StoredRun) -> list[str]:
    """Return notes that list the twins in groups, and the languages that are reassigned to a twin's group."""
    language_groups = get_language_groups(run)
    notes = twins.get_twin_notes(run.languages, {name for name, group in language_groups.items() if group})
    reassignments = [
        f"{language.name} toward {language_groups[language.name]}"
        for language in run.languages
        if language.group not in (None, language_groups[language.name])
    ]
    if reassignments:
        notes.append(f"Twins in different groups count toward one of them: {format_truncated_list(reassignments, 6)}.")
    return notes


def to_column_values(groups: list[str]) -> list[int] | list[str]:
    """Return `groups` as the values of a table column: integers if all are sizes, and otherwise strings."""
    are_sizes = all(re.fullmatch("[1-9][0-9]{0,8}", group) for group in groups)
    return [int(group) for group in groups] if are_sizes else groups


def has_counts(run: StoredRun) -> bool:
    """Return whether the study has counts to fit. In a study of flips, the languages' `count` is not for fitting."""
    typology = run.study.typology
    return bool(typology.counts or (not typology.flips and any(language.count for language in run.languages)))


def get_study_counts(study: Study) -> Mapping[str, int]:
    """Return `typology.counts`, with the name of a published source resolved to its counts."""
    counts = study.typology.counts
    if not isinstance(counts, str):
        return counts
    if counts not in published.get_named_counts():
        raise create_unknown_name_error("typology.counts", counts, published.get_named_counts())
    return published.get_named_counts()[counts]


def check_study(study: Study, model: Model) -> None:
    """Raise an error if `typology.counts` or `typology.gap` names a group that the study does not have."""
    groups = list(
        dict.fromkeys(language.group for language in model.languages if language.group) or model.language_indices
    )
    counts, referenced_groups = get_study_counts(study), study.typology.gap
    if not isinstance(study.typology.counts, str):
        referenced_groups = [*referenced_groups, *counts]
    elif next(iter(counts)) not in groups:
        # A study that extends a built-in study may remove its languages and inherit its counts. It then has no fit.
        return
    for group in referenced_groups:
        if group not in groups:
            raise create_unknown_name_error("group in [typology]", group, groups)


def get_attested_counts(run: StoredRun) -> Counter[str]:
    """Return each group's count from `typology.counts`, or if that is empty, the sum of its languages' `count`."""
    counts, language_groups, aliases = Counter[str](), get_language_groups(run), get_group_aliases(run)
    language_counts = [(language_groups[language.name], language.count or 0) for language in run.languages]
    for group, count in get_study_counts(run.study).items() or language_counts:
        if group:
            counts[aliases.get(group, group)] += count
    return counts


def select_best_attested(run: StoredRun, groups: list[str], max_count: int) -> list[str]:
    """Return the `max_count` best attested `groups`, in their original order. Ties go to those in `typology.gap`."""
    counts = get_attested_counts(run)
    selected = sorted(groups, key=lambda group: (-counts[group], group not in run.study.typology.gap))[:max_count]
    return [group for group in groups if group in selected]


def resolve_observed_counts(run: StoredRun, groups: list[str], counts: Counts) -> Floats:
    """Validate the option `counts`, and return the number of attested languages in each of `groups`."""
    observed, aliases = dict.fromkeys(groups, 0.0), get_group_aliases(run)
    known_names = dict.fromkeys([*groups, *aliases])
    for name, count in _load_counts(run, list(known_names), counts).items():
        group = match_name(name, known_names)
        if not 0 <= count <= MAX_ATTESTED_COUNT or count % 1:
            raise NoFitError(
                f"The count of group {group} must be a whole number from 0 to {MAX_ATTESTED_COUNT:,}, got {count}."
            )
        if count and aliases.get(group, group) not in observed:
            raise NoFitError(str(create_unknown_name_error("group in the counts", group, groups)))
        if count:
            observed[aliases.get(group, group)] += count
    if not any(observed.values()):
        raise NoFitError(
            "There are no counts to fit. Give --counts FILE, with a group and its number of languages on each row."
        )
    return np.array(list(observed.values()))


def _load_counts(run: StoredRun, groups: list[str], counts: Counts) -> Mapping[str, int]:
    if isinstance(counts, pd.DataFrame):
        return read_counts(to_table_source(counts), groups)
    if isinstance(counts, str | Path):
        if counts in published.get_named_counts():
            return published.get_named_counts()[str(counts)]
        if not Path(counts).is_file():
            raise create_unknown_name_error("counts or file", str(counts), published.get_named_counts())
        return read_counts(Path(counts), groups)
    if counts is not None and len(counts):
        return {str(group): count for group, count in counts.items()}
    if not run.study.typology.counts:
        language_groups = get_language_groups(run)
        for language in run.languages:
            if language.count and not language_groups[language.name]:
                raise NoFitError(f"{language.name} has a `count` but no `group`. Set its `group`, or give --counts.")
    return get_attested_counts(run)
