"""The probability, under the fit, that a set of groups has no attested language."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.core.names import match_names
from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis.fit import get_fit_notes
from stressdb.tracker.analysis.interface import Analysis, Finding, Result, create_labeled_findings
from stressdb.tracker.analysis.iterated_learning.best_generation import fit_run
from stressdb.tracker.analysis.iterated_learning.fits import Fit, ObservedFit
from stressdb.tracker.analysis.iterated_learning.groups import Counts, to_column_values
from stressdb.tracker.analysis.iterated_learning.transitions import ShareSource, Start
from stressdb.tracker.statistics import multinomial
from stressdb.tracker.statistics.resampling import compute_percentile_interval
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

SAMPLE_COUNT = 10_000_000
"""The number of Monte Carlo samples in the column `sampled`, which is the paper's method."""
MAX_FINDINGS = 100
MAX_GROUPS_IN_NOTE = 30


def compute(run: StoredRun, groups: Sequence[str | int] = (), counts: Counts = None, start: Start = None) -> Result:
    """Tabulate the distribution of the number of attested languages in `groups`."""
    fit, groups = fit_run(run, counts, start), ensure_list(groups)
    gap_groups = resolve_gap_groups(run, fit.source, fit.observed, groups)
    table = build_distribution_table(run, fit, gap_groups)
    stored_rows = table[:MAX_FINDINGS]
    findings = create_labeled_findings(
        "probability", stored_rows["count"], stored_rows.probability, stored_rows.low, stored_rows.high
    )
    options = fit.options | {"groups": ",".join(gap_groups) if groups else ""}
    if fit.undetermined_reason:
        return Result(table, get_fit_notes(fit), findings, options, determined_table=pd.DataFrame())
    notes = [f"{describe_counted_groups(fit, gap_groups)}."]
    if sizes := find_sizes_at_least(fit.source.groups, gap_groups):
        estimate, low, high = (f"{100 * values[0]:.3g}%" for values in fit.compute_count_probability(sizes))
        notes.append(f"P(none in group {sizes[0]} or larger) = {estimate} ({low} to {high}).")
    return Result(table, notes + get_fit_notes(fit), findings, options)


def build_distribution_table(run: StoredRun, fit: Fit, gap_groups: list[str]) -> pd.DataFrame:
    """Return the exact and the sampled probability of each count of languages in `gap_groups`."""
    if fit.undetermined_reason:
        sampled = np.full(1, np.nan)
    else:
        sampled = _sample_frequencies(run, int(fit.observed.sum()), float(fit.sum_shares(gap_groups)[0]))
        if isinstance(fit, ObservedFit):  # The interval may allow more languages than the estimate's samples have.
            high_share = compute_percentile_interval(fit.sum_shares(gap_groups)[1:])[1]
            row_count = 1 + int(np.ceil(high_share * fit.observed.sum()))
            sampled = np.pad(sampled, (0, max(0, row_count - len(sampled))))
    table = pd.DataFrame({"count": np.arange(len(sampled))})
    table["probability"], table["low"], table["high"] = fit.compute_count_probability(
        gap_groups, table["count"].to_numpy(float)
    )
    table["sampled"] = sampled
    return table


@cache_per_run
def _sample_frequencies(run: StoredRun, total: int, share: float) -> Floats:
    """The other groups are marginalized out, so a multinomial sample reduces to a binomial sample."""
    return multinomial.sample_binomial_frequencies(np.random.default_rng(run.study.seed), total, share, SAMPLE_COUNT)


def estimate_count_probability(fit: Fit, group_names: list[str], count: int, name: str) -> Finding:
    """Return the probability of exactly `count` languages in `group_names`, as a finding with `name`."""
    value, low, high = (float(values[0]) for values in fit.compute_count_probability(group_names, count))
    return Finding(name, value, low, high, unit="share")


def describe_counted_groups(fit: Fit, gap_groups: list[str]) -> str:
    """Return the note that defines the column `count`."""
    total = int(fit.observed.sum())
    if len(gap_groups) > MAX_GROUPS_IN_NOTE:
        return f"Counts are of languages in {len(gap_groups):,} groups, among {total:,}"
    noun = "groups" if gap_groups[1:] else "group"
    return f"Counts are of languages in {noun} {', '.join(gap_groups)}, among {total:,}"


def resolve_gap_groups(
    run: StoredRun, source: ShareSource, observed: Floats, groups: Sequence[str | int] = ()
) -> list[str]:
    """Resolve `groups`, where `4+` means size 4 or more. The default is `typology.gap`, or else the unattested."""
    names, aliases, gap_groups = source.groups, source.aliases, []
    for group in match_names(map(str, ensure_list(groups) or run.study.typology.gap), [*names, *aliases]):
        if (canonical_name := aliases.get(group, group)) in names:
            gap_groups.append(canonical_name)
        elif group.removesuffix("+") in names and group[:-1].isdigit():
            gap_groups += find_sizes_at_least(names, [group[:-1]]) or [group[:-1]]
        else:
            raise create_unknown_name_error("group", group, names)
    gap_groups = gap_groups or [group for group, count in zip(names, observed, strict=True) if not count]
    if not gap_groups:
        raise StressdbError("Every group is attested, so there is no gap. Name the groups to count with --groups.")
    return list(dict.fromkeys(gap_groups))


def find_sizes_at_least(names: list[str], gap_groups: list[str]) -> list[str]:
    """If `gap_groups` is a single size and `names` has larger ones, return it and those in order. Otherwise []."""
    sizes = [value for value in to_column_values(names) if isinstance(value, int)]
    sizes = sorted(size for size in sizes if len(gap_groups) == 1 and size >= int(gap_groups[0]))
    return list(map(str, sizes)) if len(sizes) > 1 else []


ANALYSIS = Analysis(name="gap", compute=compute)
