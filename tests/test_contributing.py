"""The examples in docs/contributing.md work when applied to a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT
from support.manual import read_contributing_examples
from support.runs import SMALL_SETTINGS, as_options
from support.servers import STRESSDB

import stressdb

FROM_PYTHON = """
import stressdb

run = stressdb.load()
run.analyze("worst").to_csv("python.csv", index=False)
stressdb.figures.save(stressdb.figures.draw(run, "worst"), "python.svg")
stressdb.report(run, "report.html", mirror=False)
"""


def apply_examples(package):
    shutil.copytree(ROOT / "api", package)
    shutil.copytree(ROOT / ".typing/packages/stressdb", package, dirs_exist_ok=True)
    for path, content in read_contributing_examples("python").items():
        (package / path).write_text(content, encoding="utf-8")
    for path, diff in read_contributing_examples("diff").items():
        context, added = (line[1:] for line in diff.splitlines(keepends=True))
        registry = (package / path).read_text(encoding="utf-8")
        assert registry.count(context) == 1
        (package / path).write_text(registry.replace(context, context + added), encoding="utf-8")


@pytest.mark.slow
def test_example_learner_and_analysis_work_in_every_interface(tmp_path):
    apply_examples(tmp_path / "copy/stressdb")

    def run_command(*command):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "copy")}
        process = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert process.returncode == 0, process.stderr
        return process.stdout

    summary = run_command(
        *STRESSDB, "run", *as_options(SMALL_SETTINGS | {"learning.algorithm": "expected"}), "--no-mirror"
    )
    assert "SSE of the worst learner" in summary
    worst = dict(stressdb.sql("SELECT teacher, max(final_sse) FROM outcomes GROUP BY teacher").values)
    stored = stressdb.sql("SELECT value FROM results WHERE analysis = 'summary' AND key = 'worst_sse'").value
    assert stored.tolist() == pytest.approx([max(worst.values())], rel=1e-5)

    run_command(sys.executable, "-c", FROM_PYTHON)
    assert dict(pd.read_csv("python.csv").values) == pytest.approx(worst, rel=1e-5)
    report = Path("report.html").read_text(encoding="utf-8")
    expected_texts = [
        "SSE of the worst learner",
        "Worst learners",
        "The largest final SSE",
        "gradient of its log likelihood",
    ]
    assert [text for text in expected_texts if text not in report] == []

    table = run_command(
        *STRESSDB, "analyze", "worst", "--teacher", "fixed-left-3", "--format", "csv", "--plot", "command.svg"
    )
    assert table.splitlines() == [Path("python.csv").read_text().splitlines()[row] for row in (0, 3)]
    assert all("Largest final SSE" in Path(name).read_text() for name in ("python.svg", "command.svg"))
