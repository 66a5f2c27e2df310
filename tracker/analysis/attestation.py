"""Test whether learnability predicts which languages of a factorial typology are attested."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd
lazy from statsmodels.stats.multitest import multipletests

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.tracker.analysis import attestation_measures as measures
from stressdb.tracker.analysis.attestation_measures import MEASURES, LanguageCounts
from stressdb.tracker.analysis.differences import get_differing_settings
from stressdb.tracker.analysis.interface import (
    Analysis,
    Caveat,
    Finding,
    Result,
    create_labeled_findings,
    merge_run_notes,
)
from stressdb.tracker.analysis.iterated_learning import twins
from stressdb.tracker.analysis.transmission_notes import describe_missing_teacher
from stressdb.tracker.statistics import association
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

type CountItems = tuple[tuple[str, int], ...]
"""Resolved (language, count) pairs. Unlike a path, they are a valid cache key even if the file is edited."""

STATISTICS = ("auc", "rho", "odds")
COLUMNS = ["measure", *(name + suffix for name in STATISTICS for suffix in ("", "_low", "_high")), "p"]
AUC_NOTE = (
    "AUC: the chance that an attested language has the larger volume, or is the better learned, than an unattested "
    "one; 0.5 is chance. Its interval is over languages, so more learners do not narrow it."
)
COLUMN_NOTES = [
    AUC_NOTE,
    "Rho: Spearman's correlation with the counts, among the attested. Lower SSE and fewer words count as better.",
    "Odds: in a logistic regression that has the volume too, the ratio by which a language's odds of being attested "
    "rise with a standard deviation of the measure's rank. p_holm allows for testing several measures.",
]


def compute(
    run: StoredRun, by: str = "measure", counts: LanguageCounts = None, generation: int | None = None
) -> Result:
    """Return a row for each measure or each language. `generation` selects the generation of the measure `share`."""
    if by not in ("measure", "language"):
        raise StressdbError(f"`by` must be 'measure' or 'language', got {by!r}.")
    _check_typology(run)
    count_items = tuple(measures.resolve_counts(run, counts).items())
    if by == "language":
        result = _compute_by_language(run, count_items, generation)
        return replace(result, notes=[*result.notes, *twins.get_twin_notes(run.languages)])
    requested = {"counts": counts, "generation": generation}
    stored_options = {name: value for name, value in requested.items() if value is not None}
    return replace(_compute_by_measure(run, count_items, generation), options=stored_options)


def select_comparable(languages: pd.DataFrame) -> pd.DataFrame:
    """Select the generated languages that have learners and a known count. The volume baseline uses the same rows."""
    return languages[languages.volume.notna() & (languages.learners > 0) & languages["count"].notna()]


def compute_min_p(statistics: pd.DataFrame) -> Finding:
    """Return the smallest Holm-adjusted p of any learning measure, controlling for volume."""
    return Finding("p_beyond_volume", statistics.p_holm.min())


def _check_typology(run: StoredRun) -> None:
    if run.study.typology.factorial == "none":
        raise StressdbError(
            f"Run {run.run_id} has no factorial typology, so it has no unattested languages to compare. "
            "Run its study with --set typology.factorial=ot (or hg), or try `stressdb run gordon`."
        )
    if not run.transmission.has_teacher:
        raise StressdbError(
            "Attestation needs learners for each language, so `chains.start` must be 'teacher' and `agents.count` "
            f"'none', but {describe_missing_teacher(run)}."
        )
    if len(run.languages) == 1:
        raise StressdbError(f"Attestation needs at least 2 languages, but run {run.run_id} has one language.")


@cache_per_run
def _compute_by_language(run: StoredRun, count_items: CountItems, generation: int | None) -> Result:
    """Return a row for each language, by descending count and volume, and notes on the columns."""
    table = measures.build_language_table(run, dict(count_items)).join(measures.compute_learnability(run))
    shares, share_note = measures.compute_later_shares(run, generation)
    if shares is not None:
        table["share"] = shares
    notes = []
    if "words" in table:
        notes.append(f"Words: the median {run.unit}s to criterion. Where under half reach it, it counts as the most.")
    notes += ["Nearest: how often a language is passed on, as the nearest to what its learners learn.", share_note]
    return Result(table.sort_values(["count", "volume"], ascending=False).reset_index(), notes)


@cache_per_run
def _compute_by_measure(run: StoredRun, count_items: CountItems, generation: int | None) -> Result:
    by_language = _compute_by_language(run, count_items, generation)
    comparable = select_comparable(by_language.table)
    if not comparable["count"].any():
        raise StressdbError(_explain_missing_counts(run, by_language.table))
    table, findings = _compute_statistics(comparable), []
    for name in STATISTICS:
        bounds = table[f"{name}_low"], table[f"{name}_high"]
        findings += create_labeled_findings(name, table.measure, table[name], *bounds)
    for name in ("p", "p_holm"):
        findings += create_labeled_findings(name, table.measure, table[name])
    notes = [
        *describe_conclusions(table),
        *describe_scope(run, by_language.table),
        *_describe_degenerate_cases(comparable),
        *COLUMN_NOTES,
        *by_language.notes,
    ]
    return Result(table, notes, findings)


def _compute_statistics(languages: pd.DataFrame) -> pd.DataFrame:
    counts, volumes, rows = languages["count"].to_numpy(float), measures.get_oriented_scores(languages, "volume"), []
    for name in _list_measures(languages):
        scores = measures.get_oriented_scores(languages, name)
        auc, rho = association.compute_auc(scores, counts), association.compute_spearman_rho(scores, counts)
        odds, p = association.Estimate(), None
        if name != "volume":
            odds, p = association.fit_volume_adjusted_odds(scores, counts, volumes)
        rows.append((name, *auc, *rho, *odds, p))
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"p": float})
    p_values = table.p.dropna()
    adjusted = multipletests(p_values, method="holm")[1] if len(p_values) else []
    table["p_holm"] = pd.Series(adjusted, p_values.index, float)
    return table


def _list_measures(languages: pd.DataFrame) -> list[str]:
    return [name for name in MEASURES if name in languages]


def describe_conclusions(statistics: pd.DataFrame) -> list[str]:
    """Return notes that name the measures that are significant predictors, controlling for volume."""
    if statistics.p_holm.isna().all():
        return []
    significant = statistics[statistics.p_holm < 0.05]
    if significant.empty:
        return ["No learning measure clearly adds to the volume in predicting which languages are attested."]
    sides = {"better": significant.measure[significant.odds > 1], "worse": significant.measure[significant.odds < 1]}
    return [
        f"Given their volume, attested languages do {side} than unattested ones on: {', '.join(names)} (p_holm < 0.05)."
        for side, names in sides.items()
        if len(names)
    ]


def describe_scope(run: StoredRun, languages: pd.DataFrame) -> Iterator[str]:
    """Yield notes on which languages are compared and which are excluded."""
    comparable, generated_count = select_comparable(languages), languages.volume.count()
    attested = f"{(comparable['count'] > 0).sum():,} attested"
    if len(comparable) < generated_count:
        yield Caveat(
            f"Attestation is over only {len(comparable):,} of {generated_count:,} generated languages: "
            f"those that taught{', and whose counts are known' if languages['count'].hasnans else ''} ({attested})."
        )
    else:
        generated = pluralize(generated_count, "generated language")
        yield f"Attestation is over {generated}: {attested}, and the rest have no count."
    yield from _describe_excluded_languages(run, languages)


def _describe_excluded_languages(run: StoredRun, languages: pd.DataFrame) -> Iterator[str]:
    excluded = languages.language[languages.volume.isna() & (languages["count"] > 0)].tolist()
    if partial := [name for name in excluded if measures.find_compatible_languages(run, name)]:
        yield (
            "Left out, with forms for too few inputs to match just one generated language: "
            f"{format_truncated_list(partial)}. "
            "So are the languages that they match, unless those have counts of their own."
        )
    if not_generated := [name for name in excluded if name not in partial]:
        yield f"Attested but not generated, and so left out: {format_truncated_list(not_generated)}."


def _describe_degenerate_cases(languages: pd.DataFrame) -> Iterator[str]:
    counts = languages["count"][languages["count"] > 0]
    if len(counts) == len(languages):
        yield "Every language compared is attested, so there is no AUC and no regression."
    if len(counts) < 3 or counts.nunique() == 1:
        yield "Rho needs three attested languages, whose counts are not all the same."
    scores = {name: measures.get_oriented_scores(languages, name) for name in _list_measures(languages)}
    if constant_measures := [name for name, values in scores.items() if association.is_constant(values)]:
        yield f"The same for every language, and so no predictor: {', '.join(constant_measures)}."
    if zero_volume_count := (languages.volume == 0).sum():
        yield f"Languages whose sampled volume is 0 tie for the least: {zero_volume_count:,} of them."


def _explain_missing_counts(run: StoredRun, languages: pd.DataFrame) -> str:
    if languages["count"].any():
        reasons = " ".join(_describe_excluded_languages(run, languages)) or "None of them is a teacher."
        return f"No attested language of run {run.run_id} can be compared. {reasons} --by language lists them."
    group_note = " Those in `typology.counts` are for whole groups." if run.study.typology.counts else ""
    return (
        f"`counts` is required: no language of run {run.run_id} has a count.{group_note} Use --counts FILE, with a "
        "language's name and its count on each row. --by language needs no counts."
    )


def combine(runs: Sequence[StoredRun], results: Sequence[Result]) -> Result:
    """Concatenate the runs' tables, with a column for each setting that differs."""
    rows = pd.concat(dict(enumerate(result.table for result in results))).droplevel(1)
    settings = pd.DataFrame(get_differing_settings(runs))
    table = settings.merge(rows, left_index=True, right_index=True, suffixes=("_setting", ""))
    return Result(table, merge_run_notes(runs, results))


ANALYSIS = Analysis(name="attestation", compute=compute, combine=combine)
