"""What the docs and examples show is run here."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from support import ROOT
from support.manual import read_code_blocks, read_page, write_example_learner
from support.simulations import build_study_model

import stressdb
from stressdb.simulations.config.validation_errors import list_setting_names


@pytest.mark.slow
def test_tutorial_examples(cli):
    for kind, block in read_code_blocks("tutorial"):
        if kind == "toml":
            Path("edges.toml").write_text(block)
        elif kind == "python":
            exec(block, {})
        else:
            assert all(cli(*shlex.split(line)[1:]).out for line in block.splitlines())
    assert {"shares.pdf", "curves.pdf", "edges.html"} <= {path.name for path in Path().iterdir()}
    shares = stressdb.load("with").generations(100).set_index("group").share
    assert (shares.idxmax(), shares["left 3"] < 0.001, shares["left 7"] + shares["left 8"] > 0.3) == (
        "right 3",
        True,
        True,
    )
    assert stressdb.check("edges.toml", {"teachers": "fixed-right-3"}).finding.iloc[-1] == "possible"


@pytest.mark.slow
def test_fitting_examples(cli):
    shutil.copy(ROOT / "examples/trials.csv", ".")
    output, names = {}, {}
    for kind, block in read_code_blocks("fitting"):
        if kind == "python":
            exec(block, names)
        else:
            output |= {line: cli(*shlex.split(line)[1:]).out for line in block.splitlines()}
    assert "12 inputs, 36 candidates, 768 tokens and 3 constraints" in next(iter(output.values()))
    assert "\\toprule" in output["stressdb analyze weights full --format latex"]
    compared = stressdb.likelihood("pooled", "mixed", "full")
    assert (compared[["aic", "bic"]].diff()[1:] < 0).all(axis=None)
    assert (compared.p[1:] < 0.001).all()
    assert names["table"].p.notna().sum() == 4


@pytest.mark.slow
def test_learners_examples(cli):
    write_example_learner()
    commands = [line for kind, block in read_code_blocks("learners") if kind == "sh" for line in block.splitlines()]
    output = [cli(*shlex.split(command)[1:], "--no-mirror").out for command in commands]
    expected_texts = ["stochastic-ot", "python:Perceptron", "learning.half_life"]
    assert all(text in printed for text, printed in zip(expected_texts, output, strict=True))


@pytest.mark.slow
def test_python_examples():
    exec("\n".join(block for _, block in read_code_blocks("python")), {})
    assert stressdb.runs().status.tolist() == ["finished"] * 11
    public = [*stressdb.__all__, *(name for name in vars(stressdb.Run) if not name.startswith("_"))]
    assert [name for name in public if not re.search(rf"[`.]{name}\b", read_page("python"))] == []


def test_sql_examples_return_rows(store):
    stressdb.run("windows", {"learners": 30}, tags=["paper"], mirror=False)
    stressdb.run("windows-chains", {"learners": 2, "chains.generations": 3}, mirror=False)
    assert [len(stressdb.sql(block)) > 0 for _, block in read_code_blocks("sql")] == [True] * 8
    assert all(f"| `{view}` | {columns} |" in read_page("sql") for view, columns in stressdb.sql().values)


def test_studies_page_lists_all_settings_and_valid_study():
    assert [name for name in list_setting_names() if f"`{name}`" not in read_page("studies")] == []
    Path("shown.toml").write_text(next(block for kind, block in read_code_blocks("studies") if kind == "toml"))
    assert len(build_study_model("shown.toml").languages) == 5


def test_command_reference_is_current_and_has_examples():
    generated = runpy.run_path(str(ROOT / "docs/generate.py"))["render_page"]()
    assert read_page("commands") == generated
    assert generated.count("\n## ") == generated.count("\n    stressdb ")


def test_link_targets_exist():
    for file in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        targets = re.findall(r"\]\((?!http)([^)#]+)", file.read_text(encoding="utf-8"))
        assert [target for target in targets if not (file.parent / target).exists()] == []


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.t*")), ids=lambda path: path.name)
def test_each_example_study_runs(example):
    run = stressdb.run(example, {"learners": 8}, mirror=False)
    if run.study.has_agents:
        assert run.variation().within.iloc[-1] < run.variation().within.iloc[0] / 2
        return
    curve = run.curves().groupby("words").sse.mean()
    assert curve.iloc[-1] < curve.iloc[0] / 2


def test_documented_paths_exist():
    for file in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        directories = "api|benchmarks|cli|docs|examples|migrations|simulations|tests|tracker"
        paths = re.findall(rf"`((?:{directories})/[\w./]*)`", file.read_text(encoding="utf-8"))
        assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.slow
def test_theories_examples(cli):
    shutil.copy(ROOT / "examples/clusters.csv", ".")
    ((_, block),) = read_code_blocks("theories")
    compared, likelihoods, _ = (cli(*shlex.split(line)[1:]) for line in block.splitlines())
    assert "subset_aic" in compared.out
    assert "leaves out 73 responses" in likelihoods.err
    assert Path("harmony.pdf").exists()


@pytest.mark.slow
def test_populations_examples(cli):
    shutil.copy(ROOT / "examples/gang.csv", ".")
    (_, commands), (_, confusions), _ = read_code_blocks("populations")
    assert all(cli(*shlex.split(line)[1:], "--no-mirror").out for line in commands.splitlines())
    Path("channel.csv").write_text(confusions)
    run = stressdb.run("gang.csv", {"channel.file": "channel.csv", "words": 20_000, "learners": 20}, mirror=False)
    assert run.predictions().predicted.tolist() == pytest.approx([0.8, 0.2, 0.05, 0.95], abs=0.03)
    example = runpy.run_path(str(ROOT / "examples/window_bias.py"))
    for name, settings in example["MODELS"].items():
        shorter = {"learners": 20} if "agents.count" in settings else {"learners": 2, "chains.generations": 2}
        row = example["measure_small_windows"](name, settings | shorter | {"words": 50})
        assert row["low"] <= row["last"] <= row["high"]


def test_lexicons_examples(cli):
    (_, words), (_, study), (_, commands) = read_code_blocks("lexicons")
    Path("words.tsv").write_text(words, encoding="utf-8")
    Path("mine.toml").write_text(study + "[learning]\nalgorithm = 'maxent-fit'")
    check, run, predict = (shlex.split(line, comments=True)[1:] for line in commands.splitlines())
    assert re.search(r"HL 10 +2 words +ˈkau.za  ˈfa.tːo", cli(*check).out)
    assert "Words used: 7 of 7" in cli(*run, "--no-mirror").out
    assert "00010" in cli(*predict).out
