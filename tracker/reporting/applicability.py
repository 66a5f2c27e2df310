"""Decide which iterated-learning analyses a run's summary and report include. Users can still request the others."""

from stressdb.tracker.analysis.iterated_learning import best_generation, groups
from stressdb.tracker.store.stored_run import StoredRun


def has_language_level_counts(run: StoredRun) -> bool:
    """Return whether the run is a factorial typology with groups, whose counts are per language and not per group.

    Such a study asks which languages are attested. A fit to the groups' totals would omit most of the typology.
    """
    typology = run.study.typology
    return typology.factorial != "none" and not typology.counts and groups.has_groups(run)


def should_report_fit(run: StoredRun) -> bool:
    return best_generation.is_fit_requested(run) and not has_language_level_counts(run)


def has_determined_fit(run: StoredRun) -> bool:
    return (
        should_report_fit(run) and best_generation.has_fit(run) and not best_generation.fit_run(run).undetermined_reason
    )


def can_predict_shares(run: StoredRun) -> bool:
    return should_report_fit(run) and best_generation.can_predict_shares(run)
