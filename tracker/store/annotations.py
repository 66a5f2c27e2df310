"""Store what users add to a run's page in MLflow: annotations (names, descriptions and tags) and attached files."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import delete, insert, select

from stressdb.tracker.store import tables
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.stored_run import StoredRun
from stressdb.tracker.store.sweeps import build_prefix_filter
from stressdb.tracker.store.tables import run_annotation, run_attachment


def read_annotations(run: StoredRun) -> dict[str, dict[str, str]]:
    """Return the annotations by teacher and key. Those of the run itself have the teacher ""."""
    annotations: dict[str, dict[str, str]] = {}
    with run.store.connect() as connection:
        for row in connection.execute(select(run_annotation).filter_by(run_id=run.run_id)):
            annotations.setdefault(row.teacher, {})[row.key] = row.value
    return annotations


def replace_annotations(run: StoredRun, teacher: str, annotations: Mapping[str, str]) -> None:
    keys = {"run_id": run.run_id, "teacher": teacher}
    with run.store.begin_write() as connection:
        connection.execute(delete(run_annotation).filter_by(**keys))
        for key, value in annotations.items():
            connection.execute(insert(run_annotation).values(**keys, key=key, value=value))


def read_attachments(run: StoredRun) -> dict[str, bytes]:
    """Return each attached file's content, by its artifact path."""
    with run.store.connect() as connection:
        rows = connection.execute(select(run_attachment).filter_by(run_id=run.run_id))
        return dict(sorted((row.path, row.content) for row in rows))


def read_sweep_attachments(store: Store, prefix: str) -> Sequence[Any]:
    """Return rows of (run_id, path, content) for the runs whose UUIDs have `prefix`."""
    query = select(run_attachment).join(tables.run).where(build_prefix_filter(prefix))
    with store.connect() as connection:
        return connection.execute(query.order_by(run_attachment.c.run_id, run_attachment.c.path)).all()


def attach_files(run: StoredRun, files: Mapping[str, bytes]) -> None:
    """Attach `files`, replacing any that have the same paths."""
    with run.store.begin_write() as connection:
        for path, content in files.items():
            connection.execute(delete(run_attachment).filter_by(run_id=run.run_id, path=path))
            connection.execute(insert(run_attachment).values(run_id=run.run_id, path=path, content=content))
