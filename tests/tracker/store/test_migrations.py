"""Creating a store's schema, and upgrading it."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from support import ROOT
from support.released_stores import read_all_views, restore_store
from support.runs import run_small_study

import stressdb
from stressdb.tracker.store import schema, tables
from stressdb.tracker.store.database import StoreError

REVISION_TEMPLATE = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{previous}"

def upgrade():
    recreate = "always" if op.get_bind().dialect.name == "sqlite" else "auto"
    for table in ("run", "batch", "run_batch"):
        with op.batch_alter_table(table, recreate=recreate) as batch:
            batch.add_column(sa.Column("extra", sa.Text))
    {final_statement}
"""


def add_revision(tmp_path, monkeypatch, final_statement=""):
    previous, directory = schema.list_revisions()[-1], shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    (directory / "versions/9999_test.py").write_text(
        REVISION_TEMPLATE.format(previous=previous, final_statement=final_statement)
    )
    monkeypatch.setattr(schema, "MIGRATIONS", directory)


def read_views_as_csv():
    return {
        view: sorted(stressdb.sql(f"SELECT * FROM {view}").to_csv(index=False).splitlines())
        for view in stressdb.sql().view
    }


def test_migrated_schema_equals_table_models(store):
    with schema.create_store(store).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_upgrade_preserves_rows_and_views(store, cli, tmp_path, monkeypatch):
    run_small_study(tags=["paper"])
    before = read_views_as_csv()
    add_revision(tmp_path, monkeypatch)
    for command in ("runs", "analyze", "run"):
        assert "stressdb db upgrade" in cli(command, code=2).err
    assert "Upgraded" in cli("db", "upgrade").err
    assert read_views_as_csv() == before
    assert stressdb.sql("SELECT extra FROM run").extra.tolist() == [None]
    assert "already" in cli("db", "upgrade").err
    assert run_small_study().id == 2
    if store.is_sqlite:
        with closing(sqlite3.connect(next(store.folder.glob("backup-*")))) as backup:
            assert backup.execute("SELECT count(*), max(version_num) FROM outcomes, alembic_version").fetchone() == (
                36,
                schema.list_revisions()[-2],
            )


def test_backfill_of_0002_precedes_later_revisions(store, tmp_path, monkeypatch):
    restore_store("0001", store)
    renames = [
        'op.rename_table("batch_success", "renamed_success")',
        'op.execute("ALTER TABLE model_form RENAME COLUMN probability TO renamed_probability")',
    ]
    add_revision(tmp_path, monkeypatch, "; ".join(renames))
    schema.upgrade_schema(store)
    with store.connect() as connection:
        learner_count = connection.scalar(text("SELECT count(*) FROM batch_learner"))
        assert connection.scalar(text("SELECT sum(learners) FROM renamed_success")) == learner_count
        assert connection.scalar(text("SELECT max(renamed_probability) FROM model_form")) == 1


def test_failed_revision_rolls_back_backfill_of_0002(store, tmp_path, monkeypatch):
    before = read_all_views(restore_store("0001", store))
    add_revision(tmp_path, monkeypatch, 'op.execute("SELECT nonsense")')
    with pytest.raises(StoreError, match="nonsense"):
        schema.upgrade_schema(store)
    after = read_all_views(store)
    assert after.keys() == before.keys()
    assert [view for view in before if not after[view].equals(before[view])] == []


def test_failed_upgrade_changes_nothing(store, cli, tmp_path, monkeypatch):
    run_small_study()
    before = read_views_as_csv()
    with monkeypatch.context() as patch:
        add_revision(tmp_path, patch, 'op.execute("DELETE FROM run_result"); op.execute("SELECT nonsense")')
        cli("db", "upgrade", code=2)
    assert read_views_as_csv() == before


def test_newer_store_is_rejected_unchanged(store, cli):
    with schema.create_store(store).begin_write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    before = store.is_sqlite and store.file.read_bytes()
    for command in (["run"], ["runs"], ["db", "upgrade"]):
        assert "newer format" in cli(*command, code=2).err
    assert before == (store.is_sqlite and store.file.read_bytes())


def test_alembic_command_line_creates_current_schema(store):
    for command in (["upgrade", "head"], ["check"]):
        subprocess.run([sys.executable, "-m", "alembic", *command], cwd=ROOT, env=os.environ, check=True)
    assert run_small_study().id == 1
