"""A large sweep holds one lock, is one row in the list of runs, and gives output of bounded length."""

from unittest.mock import patch

import pytest
from support.runs import as_options, execute_sql, read_run_contents

import stressdb
from stressdb.simulations.core import progress
from stressdb.tracker.analysis.run_notes import MAX_NOTES, merge_notes
from stressdb.tracker.reporting import truncation
from stressdb.tracker.store import writer

SETTINGS = {"learners": 2, "checkpoints": 1, "lengths.max": 3, "teachers": "window-right-2"}
VARY = {"learning.rate": "0.1..1:3:log", "words": "10..70:7"}


def run_sweep(**options):
    return stressdb.sweep("windows", VARY, SETTINGS, name="grid", mirror=False, **options)


def test_interrupted_sweep_holds_one_lock_and_is_listed_resumed_and_deleted_whole(store, cli):
    def interrupt_fourth_run(stage, completed, total):
        if (stage, completed) == ("Runs", 3):
            with pytest.raises(stressdb.StressdbError, match="Run 3 is running, or its sweep is"):
                stressdb.delete(3)
            assert stressdb.runs().status.tolist() == ["finished", "running"]
            raise KeyboardInterrupt

    single_run = stressdb.run("windows", SETTINGS | {"learning.rate": 1, "words": 70}, mirror=False)
    with (
        patch.object(writer, "acquire_lock", wraps=writer.acquire_lock) as acquire_lock,
        progress.register_listener(interrupt_fourth_run),
        pytest.raises(KeyboardInterrupt),
    ):
        run_sweep(tags=["map"], workers=2)
    assert acquire_lock.call_count == 1
    execute_sql(store, "UPDATE run SET status = 'running' WHERE status = 'interrupted'")  # As after SIGKILL.
    assert stressdb.runs()[["run_id", "status", "sweep", "tags", "result"]].values[1:].tolist() == [
        [2, "interrupted", "grid", "map", "3 finished of 21 runs over learning.rate × words"]
    ]
    assert stressdb.runs(sweep="grid").run_id.tolist() == list(range(2, 23))
    assert stressdb.runs(where={"words": 70}).run_id.tolist() == [1, 8, 15, 22]
    assert "--sweep NAME" in cli("runs").err
    assert "Did you mean 'grid'?" in cli("runs", "--sweep", "grd", code=2).err
    assert "Name one of its runs: 2 to 22." in cli("show", "grid", code=2).err

    runs = stressdb.resume(mirror=False, workers=2)
    assert read_run_contents(runs[-1].id) == read_run_contents(single_run.id)
    assert stressdb.runs(status="finished").result[1] == "21 runs over learning.rate × words"
    assert "Deleted the 21 runs of the sweep grid" in cli("delete", "grid", "--yes").err
    assert stressdb.runs().run_id.tolist() == [1]
    assert stressdb.sql("SELECT count(*) FROM batch_learner").iloc[0, 0] == 2


def test_output_is_bounded_and_describes_omissions(cli, monkeypatch):
    vary = [part for key, text in VARY.items() for part in ("--vary", f"{key}={text}")]
    output = cli("run", *as_options(SETTINGS), *vary, "--name", "grid", "--no-mirror")
    assert (output.out + output.err).count("\n") < 24
    assert "lowest and highest value among 21 runs" in output.err
    table = stressdb.compare("grid").query("key == 'sse'")
    shown_ids = [int(line.split()[1]) for line in output.out.splitlines() if line.startswith("sse ")]
    assert shown_ids == table.run_id[[table.value.idxmin(), table.value.idxmax()]].tolist()
    assert cli("analyze", "compare", "grid", "--all", "--finding", "sse").out.count("\nsse ") == 21
    assert len(cli("analyze", "compare", "grid", "--finding", "sse", "--format", "csv").csv()) == 21

    monkeypatch.setattr(truncation, "MAX_TABLE_ROWS", 5)
    text = stressdb.report(stressdb.load_all("grid"), "report.tex", mirror=False).read_text(encoding="utf-8")
    assert "The tables have 5 of 21 runs, evenly spaced." in text
    assert "stressdb analyze compare grid" in text


def test_notes_that_differ_in_numbers_are_merged_only_for_many_runs():
    notes = [["Shared.", f"Rejected (p = 0.00{index}).", *["Even."] * (index % 2 == 0)] for index in range(1, 101)]
    assert merge_notes(range(1, 101), notes) == [
        "Shared.",
        "Run 1: Rejected (p = 0.001). With other numbers, this also applies to 99 runs.",
        "Runs 2, 4, 6, 8, 10, 12, 14, 16 and 42 more: Even.",
    ]
    assert merge_notes([1, 2], notes[:2])[2] == "Run 2: Rejected (p = 0.002)."
    merged_notes = merge_notes(range(30), [["x" * length] for length in range(30)])
    assert (len(merged_notes), merged_notes[-1][:17]) == (MAX_NOTES + 1, "Omitted: 18 notes")
