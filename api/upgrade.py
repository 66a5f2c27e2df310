"""Upgrade a store to the current format, and recompute its runs' summaries."""

from stressdb.simulations.core import progress
from stressdb.tracker.reporting.summary import summarize_run
from stressdb.tracker.store import run_lookup, schema
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.stored_run import StoredRun


def upgrade_store(store: Store) -> str:
    """Return a message for the user. Only outdated summaries are recomputed, so a rerun resumes where it stopped."""
    message = schema.upgrade_schema(store)
    run_ids = run_lookup.list_finished_run_ids(store)
    for index, run_id in enumerate(run_ids):
        progress.report("Recomputing the summaries", index, len(run_ids))
        summarize_run(StoredRun(store, run_id))
    return message
