"""Samples of attested languages: the counts as they are, or repeated draws of one language from each family."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.io.sheets import read_rows
from stressdb.simulations.io.table_sources import to_table_source
from stressdb.tracker.analysis import published
from stressdb.tracker.analysis.iterated_learning import groups
from stressdb.tracker.analysis.iterated_learning.groups import Counts
from stressdb.tracker.analysis.iterated_learning.language_lists import find_language_list
from stressdb.tracker.statistics.evidence import Samples
from stressdb.tracker.store.stored_run import StoredRun

DRAW_COUNT = 400
DRAW_SEED = 0
"""The draws do not depend on a run's seed, because the evidence of all runs must be for the same samples."""


def resolve_samples(run: StoredRun, names: list[str], counts: Counts, per: str | None) -> tuple[Samples, list[str]]:
    """Return the samples of the groups `names` under the options `counts` and `per`, with notes."""
    source = run.study.typology.counts if counts is None else counts
    if not per:
        return create_single_sample(groups.resolve_observed_counts(run, names, counts)), []
    if isinstance(source, str) and (rounded_source := f"{source}-{per.casefold()}") in published.get_named_counts():
        samples, _ = resolve_samples(run, names, rounded_source, None)
        return samples, [f"The counts are `{rounded_source}`: the rounded means of one language per {per}."]
    if (
        counts is None
        or isinstance(counts, Mapping)
        or (isinstance(counts, str) and counts in published.get_named_counts())
    ):
        raise _create_no_list_error(per, f"the counts {source}")
    groups.resolve_observed_counts(run, names, counts)  # Validates the file.
    table, known_names = to_table_source(counts), [*names, *groups.get_group_aliases(run)]
    if not (languages := find_language_list(list(read_rows(table)), known_names)):
        raise _create_no_list_error(per, str(table))
    group_indices = {
        label: int(groups.resolve_observed_counts(run, names, {label: 1}).argmax())
        for label in set(languages.groups)
        if label
    }
    clusters, labels = dict[str | int, Counter[int]](), languages.read_clusters(per)
    for index, (label, group) in enumerate(zip(labels, languages.groups, strict=True)):
        clusters.setdefault(label or index, Counter())[group_indices[group] if group else len(names)] += 1
    # Sorting makes the draws independent of the order of the rows.
    samples = _draw_samples(tuple(sorted(tuple(sorted(cluster.items())) for cluster in clusters.values())), len(names))
    note = (
        f"Results are means over {DRAW_COUNT} draws of one language per {per}: {len(clusters):,} of {len(labels):,} "
        f"languages, of which {samples.mean_counts.sum():.1f} on average are in a group."
    )
    if isolate_count := labels.count(None):
        note += f" The {per} of {isolate_count:,} is blank, unknown or an isolate, so each of those counts by itself."
    return samples, [note]


def create_single_sample(observed: Floats) -> Samples:
    return _create_single_sample(tuple(observed))


@lru_cache(maxsize=1)
def _create_single_sample(observed: tuple[float, ...]) -> Samples:
    """Cached so that the runs of a sweep share one grid of generations."""
    return Samples(np.array([observed]), np.ones(1))


@lru_cache(maxsize=1)
def _draw_samples(clusters: tuple[tuple[tuple[int, int], ...], ...], group_count: int) -> Samples:
    """Each cluster is a tuple of (group index, language count). The index `group_count` means no group."""
    generator, counts = np.random.default_rng(DRAW_SEED), np.zeros((DRAW_COUNT, group_count + 1))
    for cluster in clusters:
        group_indices, language_counts = np.array(cluster).T
        # Stratified quantiles give each group its exact share of the draws, which reduces the error of the means.
        quantiles = (generator.permutation(DRAW_COUNT) + generator.random()) / DRAW_COUNT
        choices = language_counts.cumsum().searchsorted(quantiles * language_counts.sum(), side="right")
        counts[np.arange(DRAW_COUNT), group_indices[choices]] += 1
    distinct_counts, frequencies = np.unique(counts[:, :group_count], axis=0, return_counts=True)
    return Samples(distinct_counts, frequencies / DRAW_COUNT)


def _create_no_list_error(per: str, source: str) -> StressdbError:
    return StressdbError(
        f"--per {per} needs --counts FILE with a row for each language and the columns `language`, `group` (or "
        f"`size`) and `{per}`, and no column `count`, but got {source}. "
        "`--counts wals` also allows --per genus and --per family."
    )
