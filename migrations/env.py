"""Alembic's entry point. All pending revisions and their data steps run in one transaction, so an upgrade is atomic.

A data step needs stressdb's code, which a revision may not import. It runs directly after its revision and reflects the
tables as they are then, so no later revision or change to `tracker/store/tables.py` affects it.
"""

from typing import Any

from alembic import context
from alembic.runtime.migration import MigrationInfo
from sqlalchemy import Connection, MetaData

from stressdb.tracker.store.database import Store
from stressdb.tracker.store.tables import metadata
lazy from stressdb.migrations.backfill_0002 import backfill_runs
lazy from stressdb.migrations.cleanup_0003 import delete_unpooled_results


def migrate(connection: Connection) -> None:
    def run_data_step(*, step: MigrationInfo, **_: Any) -> None:
        if step.is_stamp or not step.is_upgrade or step.up_revision_id not in ("0002", "0003"):
            return
        if connection.exec_driver_sql("SELECT count(*) FROM run").scalar():
            (reflected := MetaData()).reflect(connection)
            data_step = backfill_runs if step.up_revision_id == "0002" else delete_unpooled_results
            data_step(connection, reflected.tables)

    is_sqlite = connection.dialect.name == "sqlite"
    context.configure(
        connection,
        target_metadata=metadata,
        render_as_batch=is_sqlite,
        transactional_ddl=True,
        on_version_apply=run_data_step,
    )
    context.run_migrations()
    if is_sqlite and connection.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise RuntimeError("The migration would violate a foreign key.")


if "connection" in context.config.attributes:
    migrate(context.config.attributes["connection"])
else:
    with Store().begin_migration() as connection:
        migrate(connection)
