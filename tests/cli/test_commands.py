"""The output of the commands."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT
from support.runs import run_small_study
from support.simulations import build_study_model

import stressdb
from stressdb.simulations.config.loading import BUILT_IN_STUDIES

COLUMNS = {
    "curves": "teacher words sse low high",
    "success": "teacher success low high accuracy words words_low words_high nearest",
    "confusion": "teacher learned learners probability low high twins",
    "fit": "group observed expected low high generations generations_low generations_high",
    "gap": "count probability low high sampled",
    "generations": "generation group share low high",
}


@pytest.mark.parametrize("analysis", COLUMNS)
def test_each_format_has_documented_columns(analysis, paper_run, cli):
    command = ["analyze", analysis, 1, "--store", paper_run.stored.store.folder, "--format"]
    as_json, as_csv = cli(*command, "json").json(), cli(*command, "csv").csv()
    assert (
        list(as_json[0])
        == list(as_csv[0])
        == cli(*command, "table").out.split("\n")[0].split()
        == COLUMNS[analysis].split()
    )
    assert [float(row["high"]) for row in as_csv] == [row["high"] for row in as_json]


@pytest.mark.parametrize("name", BUILT_IN_STUDIES)
def test_printed_study_compiles_to_same_model(name, cli):
    Path("mine.toml").write_bytes(cli("studies", name).out.replace("\n", "\r\n").encode("utf-8-sig"))
    assert build_study_model("mine.toml").compute_digest() == build_study_model(name).compute_digest()


def test_tableau_marks_winner_for_given_or_learned_weights(cli):
    lines = cli(
        "tableau", "windows", "--weights", "WSP=15,AlignHeadRight=10,Iamb=1", "--input", "LLHL"
    ).out.splitlines()
    assert lines[0].split()[:4] == ["/LLHL/", "overt", "WSP", "AlignHeadRight"]
    assert [line.split("  ")[1] for line in lines if line.startswith("☞")] == ["L L (H1 L)"]
    run = run_small_study()
    rows = cli("tableau", "--teacher", "fixed-left-3", "--learner", 2, "--format", "json").json()
    assert rows[5]["harmony"] == pytest.approx(
        -sum(rows[5][name] * weight for name, weight in run.grammar("fixed-left-3", 2).items())
    )


def test_control_characters_are_escaped(cli):
    run_small_study(note="\x1b[31m[bold]red")
    assert "\\x1b[31m[bold]red" in cli("show").out


@pytest.mark.parametrize(
    ("command", "excluded_modules"),
    [
        ("--help", "numpy sqlalchemy numba mlflow statsmodels matplotlib"),
        ("--version", "numpy sqlalchemy numba mlflow statsmodels matplotlib"),
        ("runs", "numpy numba mlflow statsmodels matplotlib"),
        ("sql", "numpy numba mlflow statsmodels matplotlib"),
        ("analyze", "numba mlflow statsmodels matplotlib"),
    ],
)
def test_commands_import_only_what_they_use(command, excluded_modules):
    run_small_study()
    code = f"import sys; from stressdb.cli.main import invoke; assert invoke([{command!r}]) == 0; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.splitlines()[-1]
    assert not set(excluded_modules.split()) & set(loaded.split())


def test_run_name_similar_to_analysis_is_accepted(cli):
    run_small_study(name="first")
    assert cli("analyze", "first").out.startswith("Run 1 (first)")
    assert "Did you mean 'fit'" in cli("analyze", "fti", "--counts", "wals", code=2).err


def test_analysis_accepts_multiple_runs_but_plot_may_not(cli):
    run_small_study(), run_small_study()
    assert {row["run_id"] for row in cli("analyze", "weights", "1", "2", "--format", "json").json()} == {1, 2}
    assert "takes one run, got 2" in cli("analyze", "weights", "1", "2", "--plot", "weights.pdf", code=2).err


def test_latex_tables_have_readable_headings_and_full_precision(cli):
    for without in ("", "*Fall,*Plateau"):
        stressdb.run(ROOT / "examples/clusters.csv", {"grammar.without": without}, mirror=False)
    assert "Constraint & Weight & 95\\% interval" in cli("analyze", "weights", "--format", "latex").out
    table, printed = stressdb.likelihood(1, 2), cli("analyze", "likelihood", "1", "2", "--format", "latex").out
    assert f"{table.aic[0]:.3f}" in printed
    assert f"{table.aic[0]:.3f}" in cli("analyze", "compare", "1", "2").out
    assert "\\times10^{-11}" in cli("analyze", "likelihood", "1", "2", "--format", "latex", "--assume-independent").out
    assert "The run leaves out *Fall, *Plateau." in cli("analyze", "2").out


def test_input_slashes_are_not_duplicated(cli):
    Path("data.csv").write_text("Input,Output,Frequency,A\n/pat/,pa?,1,0\n/pat/,pa,0,1\n")
    assert " /pat/ " in cli("tableau", "data.csv").out
    assert "save the sheet as CSV UTF-8" in cli("check", "data.csv").err
