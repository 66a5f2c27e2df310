"""Report the teachers that no grammar of a run's theory can represent. Their learners can never succeed."""

from collections.abc import Hashable
from functools import lru_cache

from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.simulations.learners.registry import get_learner_class
from stressdb.simulations.typology.verdicts import is_noisy_theory, screen_teachers
from stressdb.tracker.analysis.interface import Caveat
from stressdb.tracker.store.stored_run import StoredRun

TIMEOUT_SECONDS = 3
"""The limit for screening all of a run's teachers."""


def get_notes(run: StoredRun) -> list[str]:
    if not run.transmission.has_teacher or run.study.user_learner:
        return []
    if run.is_exact and run.model.has_tokens and is_noisy_theory(run.learner.theory):
        return []  # No grammar is expected to match a sample, and the fit names the responses that it cannot give.
    verdicts = _get_verdicts(run)
    impossible = [teacher for teacher, verdict in verdicts.items() if verdict == "impossible"]
    notes: list[str] = []
    if impossible:
        subset = "the teacher" if len(run.teachers) == 1 else f"{len(impossible):,} of {len(run.teachers):,} teachers"
        names = format_truncated_list(impossible, 10)
        notes.append(Caveat(f"No grammar of this theory can represent {subset}: {names}."))
    if unknown_count := list(verdicts.values()).count("unknown"):
        notes.append(f"`stressdb check` can say whether {pluralize(unknown_count, 'more teacher')} can be represented.")
    return notes


def _get_verdicts(run: StoredRun) -> dict[str, str]:
    """Return a verdict by teacher. Runs of one sweep share it if they have the same model, theory and floor."""
    theory, floor = get_learner_class(run.study).theory, run.study.learning.floor
    verdicts = _get_shared_verdicts((run.row.sweep or run.uuid, run.digest, theory, floor, *run.teachers))
    if not verdicts:
        # The mean learned weights often prove representability without a search.
        sums = run.read_sums("weight")
        mean_weights = dict(zip(run.teachers, sums.sums / sums.learners, strict=True))
        verdicts.update(screen_teachers(run.study, run.model, mean_weights, TIMEOUT_SECONDS, theory))
    return verdicts


@lru_cache
def _get_shared_verdicts(key: Hashable) -> dict[str, str]:
    """Return the same initially empty dict for each `key`. The caller fills it, so the cache retains no run."""
    return {}
