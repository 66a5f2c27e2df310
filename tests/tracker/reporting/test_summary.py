"""A run's summary."""

import pytest
from support.runs import execute_sql, run_small_study

import stressdb
from stressdb.tracker.reporting.display_tables import build_display_frame
from stressdb.tracker.reporting.summary import summarize_run


def test_summary_fits_terminal_and_includes_reading_caveat(paper_run, cli):
    output = cli("analyze", "--store", paper_run.stored.store.folder, "summary", 1).out
    assert output == cli("analyze", 1, "--store", paper_run.stored.store.folder).out
    assert len(output.splitlines()) <= 30
    assert max(map(len, output.splitlines())) <= 110
    assert all(
        part in " ".join(output.split())
        for part in ("1,664", "20.60%", "32.69%", "head foot", "no independent confirmation")
    )


def test_summary_aggregates_small_groups_in_one_row(paper_run):
    values, expected = paper_run.summary().set_index("key").value, paper_run.fit().set_index("group").expected
    group_values = values.filter(like="expected.")
    assert group_values.to_dict() == pytest.approx({f"expected.{size}": expected[size] for size in (2, 3, 4)})
    assert values.expected_of_rest == pytest.approx(expected.loc[5:].sum())


def test_summary_success_rows_average_to_overall_success(paper_run):
    values = paper_run.summary().set_index("key").value
    assert (2 * values.filter(like="success.").sum() + 24 * values.success_of_rest) / 30 == pytest.approx(
        values.success
    )


def test_stored_summary_matches_summary_recomputed_after_code_change(store):
    run = run_small_study({"teachers": [], "learners": 30})
    cached = summarize_run(stressdb.load().stored)
    execute_sql(store, "UPDATE run_summary SET code = 'older', content = '{\"findings\": [], \"notes\": []}'")
    recomputed = summarize_run(run.stored)
    assert build_display_frame(cached).equals(build_display_frame(recomputed))
    assert [(type(note), note) for note in cached.notes] == [(type(note), note) for note in recomputed.notes]
    assert len(cached.findings) == len(recomputed.findings) > 10
