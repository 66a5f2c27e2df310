"""Stores of format 0002, on both databases, upgrade without loss, and their runs can be analysed and continued."""

import pytest
from support.released_stores import read_all_views, restore_store, to_row_set
from support.runs import execute_sql, read_run_contents

import stressdb
from stressdb.tracker.store import annotations, schema

RUN_NAMES = ["plain", "extended", "chained", "fitted", "factorial", "lexicon", "pairwise", "own-constraint", "stopped"]


def test_upgrade_preserves_rows_and_runs_resume_extend_and_verify(store, cli):
    before = read_all_views(restore_store("0002", store))
    cli("db", "upgrade")
    after = read_all_views(store)
    # The upgrade recomputes summaries, so results may differ by floating-point rounding.
    results = before.pop("results").merge(
        after["results"], "left", ["run_id", "analysis", "options", "key"], indicator=True
    )
    assert results.query("_merge != 'both'").key.tolist() == []
    # Format 0002 has the intervals of a fit that assume independent tokens.
    fitted = stressdb.load("fitted")
    is_fit_interval = (results.run_id == fitted.id) & results.key.str.match("weight_(low|high)")
    independent = fitted.weights(assume_independent=True).set_index("constraint")
    for index, key in results.key[is_fit_interval].items():
        bound, constraint = key.removeprefix("weight_").split(".", 1)
        results.loc[index, "value_y"] = independent.loc[constraint, bound]
    assert results.value_y.tolist() == pytest.approx(results.value_x.tolist(), rel=1e-4, nan_ok=True)
    for view, rows in before.items():
        assert to_row_set(rows, rows.columns) <= to_row_set(after[view], rows.columns)
    assert stressdb.runs().name.tolist() == RUN_NAMES
    stressdb.resume("stopped", mirror=False)
    extended = stressdb.extend(stressdb.load("plain"), 2, mirror=False)
    assert read_run_contents(extended.id) == read_run_contents(stressdb.load("extended").id)
    for run in stressdb.load_all(*RUN_NAMES):
        assert len(run.summary()) > 1
        assert run.stored.read_axes() == {}
        assert "different" not in set(run.verify(4).verdict)
    assert list(annotations.read_attachments(stressdb.load("plain").stored)) == ["report/report.html"]
    assert "Words used: 24 of 24" in " ".join(stressdb.load("lexicon").summary().attrs["notes"])


GROUPED_BY_SIDE = {
    "learners": 150,
    "words": 500,
    "lengths.max": 5,
    "languages": {"window-{side}-{size}": {"size": [2, 3, 4], "group": "{side}{size}"}},
    "typology": {"counts": {"left2": 20, "left3": 2, "right2": 70, "right3": 30}, "gap": ["left4", "right4"]},
}


def read_results(run_id):
    return stressdb.sql(f"SELECT analysis, options, key, value FROM results WHERE run_id = {run_id} ORDER BY 1, 2, 3")


@pytest.mark.parametrize("upgrade", ["schema", "schema_and_summaries"])
def test_upgrade_deletes_unpooled_results_of_symmetric_runs_once(store, cli, upgrade):
    variants = [{}, {"learning.rates": {"Iamb": 0.2}}]
    runs = [stressdb.run("windows", GROUPED_BY_SIDE | settings, mirror=False) for settings in variants]
    expected = read_results(1)
    for run in runs:
        run.generations()
    asymmetric_results = read_results(2)
    # Rewrite the store as release 0.2.0 would have left it. SQLite cannot drop `member`, which is part of a key.
    for statement in (
        "DROP VIEW axes",
        *(f"DROP TABLE {table}" for table in ("run_axis", "run_file", "data_file")),
        *(
            f"DROP VIEW {view}"
            for view in ("languages", "outcomes", "weights", "trajectories", "agent_weights", "measures")
        ),
        "ALTER TABLE model_language DROP COLUMN hg_only",
        "ALTER TABLE batch_learner DROP COLUMN weight_trajectory",
        "ALTER TABLE batch_learner RENAME COLUMN member TO old_member",
        "ALTER TABLE batch_measure RENAME COLUMN member TO old_member",
        "UPDATE alembic_version SET version_num = '0002'",
        "UPDATE model_language SET mirror = NULL",
        "UPDATE run_summary SET code = 'release 0.2.0'",
        "UPDATE run_result SET value = -1 WHERE run_id = 1 AND (key LIKE 'exp%' OR analysis != 'summary')",
    ):
        execute_sql(store, statement)
    if upgrade == "schema":
        schema.upgrade_schema(store)
        assert -1 not in read_results(1).value.tolist()
        assert "success" in read_results(1).key.tolist()
    else:
        cli("db", "upgrade")
        assert read_results(1).equals(expected)
    assert read_results(2).equals(asymmetric_results)
    assert stressdb.load(1).stored.languages == runs[0].stored.model.languages
    stressdb.load(1).generations()
    execute_sql(store, "UPDATE run_summary SET code = 'other code'")
    cli("db", "upgrade")
    assert "generations" in read_results(1).analysis.tolist()
