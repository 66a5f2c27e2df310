"""Twins: languages of a study with identical forms. No learner can distinguish them, so they are a single outcome."""

from collections.abc import Collection, Iterable, Sequence

from stressdb.simulations.core.model import Language

MAX_TWIN_SETS_IN_NOTE = 16


def group_by_outcome(languages: Sequence[Language]) -> dict[str, list[Language]]:
    """Map each outcome name to its languages: first the language of that name, and then its twins."""
    twin_sets = {language.name: [language] for language in languages if not language.same_as}
    for language in languages:
        if language.same_as:
            twin_sets[language.same_as].append(language)
    return twin_sets


def get_outcome_names(languages: Sequence[Language]) -> dict[str, str]:
    """Map each language's name to its outcome name."""
    return {language.name: language.outcome_name for language in languages}


def get_outcome_indices(languages: Sequence[Language], names: Iterable[str]) -> list[int]:
    """Return, for each of `names`, the index in `languages` of the language that represents it in outcomes."""
    indices, outcome_names = (
        {language.name: index for index, language in enumerate(languages)},
        get_outcome_names(languages),
    )
    return [indices[outcome_names[name]] for name in names]


def format_full_name(twins: Sequence[Language]) -> str:
    return " = ".join(language.name for language in twins)


def select_group(twins: Sequence[Language], attested_groups: Collection[str]) -> str | None:
    """Return the group that all of `twins` count toward: that of the best attested, with ties going to the first."""
    grouped = [language for language in twins if language.group]
    best = max(grouped, key=lambda language: (language.count or 0, language.group in attested_groups), default=None)
    return best.group if best else None


def get_twin_notes(languages: Sequence[Language], names: Collection[str] | None = None) -> list[str]:
    """Return a note that lists the sets of twins (only those that include one of `names`, if set), or no note."""
    full_names = [
        format_full_name(twins)
        for twins in group_by_outcome(languages).values()
        if len(twins) > 1 and (names is None or any(language.name in names for language in twins))
    ]
    if not full_names:
        return []
    if (omitted_count := len(full_names) - MAX_TWIN_SETS_IN_NOTE) > 0:
        full_names[MAX_TWIN_SETS_IN_NOTE:] = [f"and {omitted_count:,} more, which the view `languages` lists"]
    return [f"Twins have the same forms, and count as one language: {'; '.join(full_names)}."]
