"""Notes on what a run's learners are scored against, and on the unit of its intervals."""

from stressdb.tracker.analysis.interface import Caveat
from stressdb.tracker.store.stored_run import StoredRun


def get_scoring_notes(run: StoredRun) -> list[str]:
    """Return a note if SSE, success and accuracy are not measured against what a learner hears from a teacher."""
    is_noisy = run.study.channel.is_noisy
    if run.study.has_agents:
        suffix = ", before the channel" if is_noisy else ""
        return [Caveat(f"An agent has no teacher. It is scored against what its neighbors say at the end{suffix}.")]
    return [Caveat("A learner is scored against what its teacher says, before the channel.")] if is_noisy else []


def get_replicate_notes(run: StoredRun) -> list[str]:
    if (member_count := run.transmission.member_count) == 1:
        return []
    return [f"Values cover the {member_count:,} members of a population, which is one observation in an interval."]


def describe_missing_teacher(run: StoredRun) -> str:
    """Return a clause that says why the run has no teacher."""
    if run.study.has_agents:
        return f"the agents of run {run.run_id} have no teacher"
    return f"the chains of run {run.run_id} start at random"
