"""The number of generations that best fits a typology's counts, and the expected counts at that generation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stressdb.tracker.analysis.interface import Analysis, Caveat, Finding, Result, create_labeled_findings
from stressdb.tracker.analysis.iterated_learning import groups
from stressdb.tracker.analysis.iterated_learning.best_generation import fit_run
from stressdb.tracker.analysis.iterated_learning.fits import Fit, GenerationFit, ObservedFit
from stressdb.tracker.analysis.iterated_learning.groups import Counts
from stressdb.tracker.analysis.iterated_learning.run_evidence import describe_rejection
from stressdb.tracker.analysis.iterated_learning.transitions import Start
from stressdb.tracker.statistics.markov import MAX_FIT_GENERATION
from stressdb.tracker.statistics.population_bootstrap import add_pseudo_population
from stressdb.tracker.statistics.resampling import summarize_resamples
from stressdb.tracker.store.stored_run import StoredRun

BEYOND_MAX_GENERATION = f"over {MAX_FIT_GENERATION:,}"
"""The text for an infinite upper bound on the number of generations."""
FALLBACK_GENERATION = 100
"""The generation that `estimate_excluded_shares` uses if the fit is undetermined."""


def compute(run: StoredRun, counts: Counts = None, start: Start = None, errors: bool = False) -> Result:
    """Tabulate the observed and expected counts, or with `errors` the squared error at each generation."""
    fit = fit_run(run, counts, start)
    if errors:
        table = pd.DataFrame({"generation": np.arange(1, len(fit.errors)), "error": fit.errors[1:]})
        return Result(table, get_fit_notes(fit))
    table, generations = build_count_table(fit), get_generations_finding(fit)
    expected_counts = create_labeled_findings("expected", fit.source.groups, table.expected, table.low, table.high)
    return Result(
        table.assign(**generations.to_keyed_values()),
        get_fit_notes(fit),
        [*expected_counts, generations] if fit.max_generation > 1 else expected_counts,
        fit.options,
        BEYOND_MAX_GENERATION,
        determined_table=table[["group", "observed"]] if fit.undetermined_reason else None,
    )


def build_count_table(fit: Fit) -> pd.DataFrame:
    """Return each group's observed count, and its expected count with the 95% interval."""
    table = pd.DataFrame({"group": groups.to_column_values(fit.source.groups), "observed": fit.observed.astype(int)})
    table["expected"], table["low"], table["high"] = summarize_resamples(
        fit.adjust_resamples(fit.shares) * fit.observed.sum()
    )
    return table


def get_generations_finding(fit: Fit) -> Finding:
    return Finding("generations", *fit.get_best_generation(), unit="generations", missing_label=fit.verdict)


def get_fit_notes(fit: Fit) -> list[str]:
    """Return the notes that qualify `fit`. If it is undetermined, the first is a caveat with the reason."""
    if not fit.undetermined_reason:
        return [*_get_range_caveats(fit), *fit.source.notes]
    caveat = describe_verdict(fit)
    if fit.verdict == "undetermined" and not (fit.is_structurally_undetermined or fit.source.is_exact):
        advice = "--learners N" if isinstance(fit, ObservedFit) else "--until 25%"
        caveat += f" More learners may change that: try `stressdb extend RUN {advice}`."
    return [Caveat(caveat), *fit.source.twin_notes]


def _get_range_caveats(fit: Fit) -> list[str]:
    """Return a caveat if the best fit to observed shares may lie outside the simulated generations."""
    if not isinstance(fit, ObservedFit) or fit.max_generation == 1:
        return []
    best, _, high = fit.get_best_generation()
    if best == fit.max_generation or np.isnan(high):
        subject = "The best fit lies at" if best == fit.max_generation else "The interval of the best fit reaches"
        text = f"{subject} the last simulated generation, {fit.max_generation:,}, so a later one may fit better."
        return [Caveat(f"{text} A larger `chains.generations` searches further.")]
    if fit.errors[0] <= fit.errors[1:].min():
        return [Caveat("The counts are at least as near to the start as to any simulated generation.")]
    return []


def describe_verdict(fit: Fit) -> str:
    """Return a sentence about a fit that has an `undetermined_reason`."""
    verdicts = {
        "undetermined": "The fit is undetermined",
        "cannot fit": f"The model {describe_rejection(fit.max_generation)}",
        "about 10,000 or more": f"The best fit cannot be reached within {MAX_FIT_GENERATION:,} generations, or barely",
        "1 or less": "No generation improves the fit",
    }
    return f"{verdicts[fit.verdict]}: {fit.undetermined_reason}."


def estimate_expected_count(fit: Fit, group_names: Sequence[str], name: str, label: str | None = None) -> Finding:
    """Return the expected and observed counts of `group_names` together, as a finding with `name` and `label`."""
    value, low, high = map(float, summarize_resamples(fit.sum_shares(group_names) * fit.observed.sum()))
    observed = fit.observed[np.isin(fit.source.groups, group_names)].sum()
    return Finding(name, value, low, high, label, unit="count", observed=observed)


def estimate_excluded_shares(run: StoredRun, fit: Fit) -> tuple[Finding, Finding]:
    """Return the shares of the unlisted and of the ungrouped languages, which the groups' shares exclude.

    They are those of the best generation, or of FALLBACK_GENERATION if a fit of matrix powers is undetermined.
    """
    if isinstance(fit, ObservedFit):
        shares = np.column_stack([fit.masses[:, -1], (1 - fit.masses[:, :-1].sum(axis=1)).clip(0)])
        shares = add_pseudo_population(shares, np.full(len(shares), fit.source.sample.population_weight), fit.seed)
    else:
        assert isinstance(fit, GenerationFit)
        masses = fit.masses
        if fit.undetermined_reason:
            masses = np.concatenate(list(fit.source.iterate_masses([FALLBACK_GENERATION], run.study.seed)))[:, 0]
        is_unlisted = np.array([not language.listed for language in run.languages], float)
        shares = np.column_stack([masses @ is_unlisted, masses @ (1 - fit.source.chain.members.sum(axis=1))])
    unlisted, ungrouped = np.transpose(summarize_resamples(shares)).tolist()
    return (
        Finding("share_unlisted", unlisted[0], unlisted[1], unlisted[2], unit="share"),
        Finding("share_ungrouped", ungrouped[0], ungrouped[1], ungrouped[2], unit="share"),
    )


ANALYSIS = Analysis(name="fit", compute=compute)
