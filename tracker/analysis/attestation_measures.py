"""Each language's attested count, volume and measures of learnability. Twins count as one language."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.names import match_name
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.learners.registry import get_learner_class
from stressdb.tracker.analysis.generation_scores import LearnerScores
from stressdb.tracker.analysis.interface import to_nullable_integers
from stressdb.tracker.analysis.iterated_learning import groups, transitions, twins
from stressdb.tracker.analysis.iterated_learning.count_files import read_counts
from stressdb.tracker.statistics import markov
from stressdb.tracker.store.stored_run import StoredRun

LanguageCounts = str | Path | Mapping[str, int] | None
"""Attested counts by language name: the path of a file, a mapping, or None for the study's counts."""
MEASURES = ("volume", "sse", "success", "words", "nearest", "share")
LOWER_IS_BETTER = frozenset({"sse", "words"})
DEFAULT_PROJECTED_GENERATION = 100
"""The generation to which shares are projected in a run without chains."""


def get_oriented_scores(languages: pd.DataFrame, measure: str) -> Floats:
    """Return the column `measure`, negated if lower is better. Languages with a censored median tie for last."""
    values = languages[measure].to_numpy(float, na_value=np.inf)
    # Round to significant digits, so that sums that differ only by rounding error tie at any magnitude.
    values = np.array([float(f"{value:.10g}") for value in values])
    return -values if measure in LOWER_IS_BETTER else values


def build_language_table(run: StoredRun, counts: Mapping[str, int] | None = None) -> pd.DataFrame:
    """Return the columns `count`, `volume` (NaN unless generated) and `learners`, indexed by language.

    `counts` is the result of `resolve_counts`, by default for the study's counts.

    A partial language, which has forms for only some inputs, transfers its count to the generated language that is
    compatible with it. If several are, any may be the attested one, so those without a count get a missing value.
    """
    counts = resolve_counts(run, None) if counts is None else counts
    rows = [
        (
            name,
            sum(counts.get(language.name, 0) for language in members),
            next((language.volume for language in members if language.volume is not None), np.nan),
            sum(run.teachers.get(language.name, 0) for language in members),
        )
        for name, members in twins.group_by_outcome(run.languages).items()
    ]
    table = pd.DataFrame(rows, columns=["language", "count", "volume", "learners"]).set_index("language")
    ambiguous: list[str] = []
    for name in table.index[table.volume.isna() & (table["count"] > 0)]:
        if len(compatible := find_compatible_languages(run, name)) == 1:
            table.loc[compatible, "count"] += table["count"][name]
            table.loc[name, "count"] = 0
        else:
            ambiguous += compatible
    if ambiguous:
        table["count"] = table["count"].astype("Int64").mask(table.index.isin(ambiguous) & (table["count"] == 0))
    return table


def find_compatible_languages(run: StoredRun, name: str) -> list[str]:
    """Return the generated languages that have the forms of the partial language `name`; none if it is complete."""
    model = run.model
    probabilities = model.probabilities[model.get_language_index(name)]
    is_specified = model.tableaux.sum_by_input(probabilities)[model.tableaux.input_of_form] > 0
    if is_specified.all():
        return []
    is_compatible = ((model.probabilities[:, is_specified] > 0) == (probabilities[is_specified] > 0)).all(axis=1)
    languages = (model.languages[index] for index in np.flatnonzero(is_compatible))
    return list(dict.fromkeys(language.outcome_name for language in languages if language.volume is not None))


def resolve_counts(run: StoredRun, counts: LanguageCounts) -> Mapping[str, int]:
    """Read and validate `counts`, and return them by language name."""
    language_counts = {language.name: language.count or 0 for language in run.languages}
    if counts is None:
        # A group's count does not identify its attested languages. Without groups, each language is its own group.
        study_counts = run.study.typology.counts
        if groups.has_groups(run) or isinstance(study_counts, str):
            return language_counts
        return study_counts or language_counts
    if isinstance(counts, str | Path):
        if not Path(counts).is_file():
            raise StressdbError(
                f"`counts` must be a file with a language's name and count on each row, but there is no file {counts}."
            )
        counts = read_counts(Path(counts), language_counts)
    counts = {match_name(str(name), language_counts): count for name, count in counts.items()}
    for name, count in counts.items():
        if name not in language_counts:
            raise create_unknown_name_error("language in the counts", str(name), language_counts)
        if not 0 <= count <= groups.MAX_ATTESTED_COUNT or count % 1:
            raise StressdbError(
                f"`counts[{name!r}]` must be an integer from 0 to {groups.MAX_ATTESTED_COUNT:,}, got {count}."
            )
    return {name: int(count) for name, count in counts.items()}


def compute_learnability(run: StoredRun) -> pd.DataFrame:
    """Return generation 1's mean final `sse`, `success`, median `words` and `nearest`, indexed by teacher language."""
    outcome_names = twins.get_outcome_names(run.languages)
    languages, language_indices = np.unique([outcome_names[teacher] for teacher in run.teachers], return_inverse=True)
    scores = LearnerScores(run, 1)
    tallies = scores.tallies.pool_teachers(language_indices)
    learner_counts = tallies.sum_by_teacher(tallies.learner_counts)
    sse_sums = np.bincount(language_indices, run.read_sums("sse").sums[:, -1]) * run.transmission.member_count
    table = pd.DataFrame({"sse": sse_sums / learner_counts}, languages)
    table["success"] = tallies.sum_by_teacher(tallies.successes) / learner_counts
    if get_learner_class(run.study).is_gradual:
        table["words"] = to_nullable_integers(tallies.compute_teacher_medians()[:, 0])
    if scores.has_nearest:
        table["nearest"] = np.bincount(language_indices, scores.count_learners("nearest")) / learner_counts
    return table


def compute_later_shares(run: StoredRun, generation: int | None) -> tuple[pd.Series[float] | None, str]:
    """Return each language's share in `generation`, or None if it is undetermined, and an explanatory note.

    Shares are counted in a generation that was simulated, and otherwise projected from the confusion matrix.
    """
    if generation is None:
        generation = run.transmission.generation_count if run.transmission.is_iterated else DEFAULT_PROJECTED_GENERATION
    transitions.check_generations([generation], 1)
    names = [language.name for language in run.languages]
    if run.transmission.is_iterated and generation <= run.transmission.generation_count:
        noun = "populations' members" if run.transmission.member_count > 1 else "chains"
        chain_counts = run.count_outcomes_by_generation([generation])[0]
        note = f"Share: of the {noun}, in generation {generation:,}. The other measures are of generation 1."
        return pd.Series(chain_counts / chain_counts.sum(), names), note
    if run.transmission.member_count > 1:
        return None, f"Shares in generation {generation:,} are left out: the populations were not simulated that far."
    # The listed languages are the attested ones, so an initial distribution that favored them would be circular.
    generated = {language.outcome_name for language in run.languages if language.volume is not None}
    outcome_names = twins.get_outcome_names(run.languages)
    initial_languages = [teacher for teacher in run.teachers if outcome_names[teacher] in generated]
    projection = transitions.build_transitions(run, initial_languages or list(run.teachers))
    if reason := projection.describe_missing_teachers():
        return None, f"Shares in later generations are left out: {reason}."
    shares = markov.compute_masses(projection.chain.start, projection.chain.estimate, [generation])[0, 0]
    note = f"Share: in generation {generation:,}, from an even start over the generated languages that taught."
    return pd.Series(shares, names), note
