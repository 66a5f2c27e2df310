"""Users' SQL queries."""

from pathlib import Path

import pytest
from support.runs import run_small_study

import stressdb


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM run",
        "DROP VIEW runs",
        "CREATE TABLE t (a INT)",
        "SELECT 1; DELETE FROM run",
        "COMMIT; DELETE FROM run",
        "WITH d AS (DELETE FROM run RETURNING 1) SELECT * FROM d",
        "WITH d AS (SELECT 1) DELETE FROM run",
        "PRAGMA query_only = OFF",
        "VACUUM INTO 'copy.sqlite'",
        "ATTACH 'copy.sqlite' AS c",
        "SELECT * INTO t FROM runs",
        "SELEC 1",
    ],
)
def test_sql_cannot_write(store, cli, sql):
    run_small_study({"learners": 1})
    assert "The query failed" in cli("sql", sql, code=2).err
    assert len(stressdb.runs()) == 1
    assert not Path("copy.sqlite").exists()


def test_sql_treats_percent_signs_and_colons_literally(store, cli):
    run_small_study()
    rows = cli(
        "sql", "SELECT DISTINCT teacher, ':a' AS t FROM curves WHERE teacher LIKE 'fix%';", "--format", "json"
    ).json()
    assert rows == [{"teacher": "fixed-left-3", "t": ":a"}]
