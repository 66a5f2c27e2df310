"""Hand runs to another person or store, as one file."""

import logging
from pathlib import Path

from stressdb.history import load_all
from stressdb.results import Run
from stressdb.simulations.core.formatting import pluralize
from stressdb.tracker.archive.reading import read_archive
from stressdb.tracker.archive.writing import write_archive
from stressdb.tracker.store.database import StoreLike, as_store
from stressdb.tracker.store.run_lookup import format_run_ids
from stressdb.tracker.store.stored_run import open_runs


def archive(*runs: Run | int | str, to: str | Path, force: bool = False, store: StoreLike = None) -> Path:
    """Write finished runs as one self-contained ZIP file, with their data files. Returns its path.

    Args:
        runs, store: As for `load_all`.
        to: The output path.
        force: Whether to replace a file that exists.

    Example:
        stressdb.archive(run, to="supplement.zip")
    """
    write_archive([run.stored for run in load_all(*runs, store=store)], path := Path(to).expanduser(), force)
    return path


def import_archive(file: str | Path, store: StoreLike = None) -> list[Run]:
    """Add an archive's runs to a store, unless it has them already. Returns all the archive's runs.

    A run or a sweep whose name is taken gets a numeric suffix, which is logged.

    Args:
        file: A file that `archive` wrote.
        store: As for `load`. It is created if necessary.

    Example:
        stressdb.import_archive(stressdb.archive(run, to="supplement.zip"), "other-store")
    """
    log, target = logging.getLogger("stressdb"), as_store(store)
    result = read_archive(Path(file).expanduser(), target)
    for name, new_name in result.new_names.items():
        log.warning("The name %r is taken, so it was imported as %r.", name, new_name)
    if existing_ids := sorted(set(result.run_ids) - set(result.added_run_ids)):
        log.info("Already in the store, and left unchanged: %s.", format_run_ids(existing_ids))
    if added_ids := result.added_run_ids:
        log.info(
            "Imported %s: %s. `stressdb sync` or `ui` mirrors to MLflow.",
            pluralize(len(added_ids), "run"),
            format_run_ids(added_ids),
        )
    return list(map(Run, open_runs(target, result.run_ids)))
