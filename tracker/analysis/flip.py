"""Compare the mean final SSE of each pattern with that of its flip, which has primary stress at the other edge."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.formatting import pluralize
from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis import options, transmission_notes
from stressdb.tracker.analysis.interface import Analysis, Caveat, Result, create_labeled_findings
from stressdb.tracker.analysis.iterated_learning import twins
from stressdb.tracker.statistics import intervals
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

type Measure = Literal["difference", "log_ratio"]
type Extreme = Literal["least", "most"]

SIGN_NOTE = (
    "The log ratio is ln(the pattern's mean final SSE ÷ its flip's), and the difference is the first less the second. "
    "Below 0, the pattern is the easier to learn."
)
MAX_PATTERNS_IN_NOTE = 8
MIN_SKEWED_LEARNERS = 100
"""From random initial weights, a log ratio's interval covers about 94% with 100 learners, and 85% with 30."""


def compute(run: StoredRun, by: str = "pattern") -> Result:
    """Tabulate both measures for each pattern, or their means and ranges by group or family."""
    if by not in ("pattern", "group", "family"):
        raise StressdbError(f"`by` must be 'pattern', 'group' or 'family', got {by!r}.")
    table = _build_pattern_table(run) if by == "pattern" else _build_mean_table(run, by)
    twin_notes = twins.get_twin_notes(run.languages, set(compute_pairs(run, "difference").pattern))
    notes = [SIGN_NOTE, *get_estimate_notes(run), *options.get_first_generation_notes(run), *twin_notes]
    notes += [*transmission_notes.get_scoring_notes(run), *transmission_notes.get_replicate_notes(run)]
    findings = [
        *create_labeled_findings("difference", table[by], table.difference, table.low, table.high),
        *create_labeled_findings("log_ratio", table[by], table.log_ratio, table.log_ratio_low, table.log_ratio_high),
    ]
    if by == "pattern":
        return Result(table, notes, findings, appendix=_build_mean_table(run, "group"))
    return Result(table, notes, findings, {"by": by})


def _build_pattern_table(run: StoredRun) -> pd.DataFrame:
    pairs = compute_pairs(run, "difference")
    table = pairs[["pattern", "sse", "flipped_sse"]].copy()
    table["difference"], table["low"], table["high"] = estimate_each(pairs)
    table = table.join(pairs[["group", "family", "languages"]])
    table["log_ratio"], table["log_ratio_low"], table["log_ratio_high"] = estimate_each(compute_pairs(run, "log_ratio"))
    return table


def _build_mean_table(run: StoredRun, by: str) -> pd.DataFrame:
    """Return each measure's mean, its interval and the range, for each value of the column `by`."""
    differences, log_ratios = (
        compute_pairs(run, measure).groupby(by, sort=False) for measure in ("difference", "log_ratio")
    )
    rows = []
    for (name, pairs), (_, log_pairs) in zip(differences, log_ratios, strict=True):
        row = [name, pairs.outcome.nunique()]
        for subset in (pairs, log_pairs):
            row += [*estimate_mean(subset), subset.value.min(skipna=False), subset.value.max(skipna=False)]
        rows.append(row)
    log_ratio_columns = ["log_ratio", "log_ratio_low", "log_ratio_high", "least_log_ratio", "most_log_ratio"]
    return pd.DataFrame(
        rows, columns=[by, "patterns", "difference", "low", "high", "least", "most", *log_ratio_columns]
    )


@cache_per_run
def compute_pairs(run: StoredRun, measure: Measure) -> pd.DataFrame:
    """Return a row for each pattern that is a teacher along with its flip, with Welch's statistics for `measure`.

    `value` is the measure and `variance` its squared standard error. A log ratio is NaN if either mean SSE is 0.
    """
    if not run.transmission.has_teacher:
        raise StressdbError(
            f"`flip` compares the learners of two teachers, but {transmission_notes.describe_missing_teacher(run)}."
        )
    if not run.has_flips:
        raise StressdbError(
            f"Run {run.run_id} has no pattern whose flip is also a teacher. Set `typology.flips`, "
            "or try `stressdb run orientation-ngram`."
        )
    languages = {language.name: language for language in run.languages}
    teacher_indices = {teacher: index for index, teacher in enumerate(run.teachers)}
    pairs = [
        (languages[flipped.flip_of], flipped)
        for flipped in run.languages
        if flipped.name in teacher_indices and flipped.flip_of in teacher_indices
    ]
    indices = np.array([[teacher_indices[language.name] for language in pair] for pair in pairs]).T
    sample_sizes, sums, squares = (array[indices, -1] for array in run.read_sums("sse"))
    sse, flipped_sse = sums / sample_sizes
    compute_moments = intervals.compute_log_moments if measure == "log_ratio" else intervals.compute_moments
    values, variances = compute_moments((sample_sizes, sums, squares))
    return (
        pd.DataFrame(
            [
                (pattern.name, pattern.outcome_name, pattern.group or "ungrouped", pattern.family, pattern.count)
                for pattern, _ in pairs
            ],
            columns=["pattern", "outcome", "group", "family", "languages"],
        )
        .astype({"languages": "Int64"})
        .assign(
            sse=sse,
            flipped_sse=flipped_sse,
            value=values[0] - values[1],
            variance=variances.sum(axis=0),
            degrees_of_freedom=intervals.compute_welch_degrees_of_freedom(variances, sample_sizes),
        )
    )


def estimate_each(pairs: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """Return the value of each of `pairs`, and its interval over the sampling of learners."""
    return intervals.compute_t_interval(*pairs[["value", "variance", "degrees_of_freedom"]].to_numpy().T)


def estimate_mean(pairs: pd.DataFrame) -> tuple[float, float, float]:
    """Return the mean value of `pairs`, and its interval over the sampling of learners. Twins count once."""
    weights = 1 / pairs.outcome.map(pairs.outcome.value_counts()).to_numpy(float) / pairs.outcome.nunique()
    value, variance = weights @ pairs.value.to_numpy(), weights**2 @ pairs.variance.to_numpy()
    mean, low, high = intervals.compute_t_interval(value, variance, pairs.degrees_of_freedom.min())
    return float(mean), float(low), float(high)


def estimate_extreme(pairs: pd.DataFrame, extreme: Extreme) -> tuple[float, float, float]:
    """Return the minimum or maximum value of `pairs`, and its interval.

    A sample minimum is biased downward, so its upper bound has Bonferroni's correction. A maximum is the reverse.
    """
    values, lows, highs = estimate_each(pairs)
    quantiles = special.stdtrit(pairs.degrees_of_freedom.to_numpy(), 1 - 0.025 / len(pairs))
    margins = quantiles * np.sqrt(pairs.variance.to_numpy())
    if extreme == "least":
        return float(values.min()), float(lows.min()), float((values + margins).min())
    return float(values.max()), float((values - margins).max()), float(highs.max())


def get_estimate_notes(run: StoredRun) -> list[str]:
    """Return a note for each reason why a log ratio or an interval is missing or unreliable."""
    log_pairs, notes = compute_pairs(run, "log_ratio"), []
    if names := list(log_pairs.pattern[log_pairs.value.isna()]):
        if (omitted_count := len(names) - MAX_PATTERNS_IN_NOTE) > 0:
            names[MAX_PATTERNS_IN_NOTE:] = [f"and {omitted_count:,} more"]
        notes.append(
            "A pattern has no log ratio if its mean final SSE or its flip's is 0, and neither has a mean or range that "
            f"includes it. Use `difference`, or fewer `words`, for: {', '.join(names)}."
        )
    if compute_pairs(run, "difference").variance.isna().any():
        notes.append("An interval needs `learners` to be at least 2, got 1.")
    learner_counts, sums, squares = (array[:, -1] for array in run.read_sums("sse"))
    means, variances = intervals.compute_moments((learner_counts, sums, squares))
    if skewed_count := ((variances * learner_counts > means**2) & (learner_counts < MIN_SKEWED_LEARNERS)).sum():
        notes.append(
            Caveat(
                f"The log ratios' intervals may be too narrow: for {pluralize(int(skewed_count), 'teacher')}, the "
                f"SSE's standard deviation exceeds its mean. Use {MIN_SKEWED_LEARNERS} `learners` or more."
            )
        )
    return notes


ANALYSIS = Analysis(name="flip", compute=compute)
