"""Figures plot the values of their analyses, and are valid in every file format."""

import html
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image
from support import ROOT
from support.requirements import require_program
from support.runs import SMALL_SETTINGS, run_small_study

import stressdb
from stressdb import figures
from stressdb.tracker.reporting.registry import PRESENTERS


def test_saved_figures_are_valid_with_embedded_checksum():
    figure = figures.curves(run_small_study())
    for extension in ("pdf", "svg", "png"):
        figures.save(figure, f"a.{extension}")
    with Image.open("a.png") as image:
        darkest, lightest = image.convert("L").getextrema()
        assert (image.format, darkest < 64, lightest) == ("PNG", True, 255)
        assert image.width / image.height == pytest.approx(figure.get_figwidth() / figure.get_figheight(), rel=0.1)
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")
    process = subprocess.run([require_program("pdftotext"), "a.pdf", "-"], capture_output=True, text=True, check=True)
    assert ("Words" in process.stdout, process.stderr) == (True, "")


@pytest.mark.parametrize("name", ["summary", *(presenter.name for presenter in PRESENTERS)])
def test_plot_option_draws_each_analysis_with_axis_labels(name, paper_run, cli):
    run = paper_run
    if name == "flip":
        run = stressdb.run("orientation-alignment", {"learners": 2, "words": 10, "lengths.max": 4}, mirror=False)
    if name == "attestation":
        run = stressdb.run("gordon", {"learners": 2, "words": 50, "lengths.max": 4}, mirror=False)
    if name in ("likelihood", "harmony", "constraints", "validation"):
        run = stressdb.run(ROOT / "examples/clusters.csv", mirror=False)
    if name == "effects":
        run = stressdb.run(ROOT / "examples/trials.csv", {"effects.speaker": "*Coda"}, mirror=False)
    cli("analyze", name, 1, "--store", run.stored.store.folder, "--plot", "figure.svg")
    axes = (figures.summary(run) if name == "summary" else figures.draw(run, name)).axes
    assert any(panel.has_data() for panel in axes)
    labels = {label for panel in axes for label in (panel.get_xlabel(), panel.get_ylabel()) if label}
    assert labels
    svg = Path("figure.svg").read_text(encoding="utf-8")
    assert ElementTree.fromstring(svg).tag.endswith("svg")
    assert [line for label in labels for line in label.splitlines() if line not in html.unescape(svg)] == []


def test_figures_plot_analysis_values_with_distinct_line_styles(paper_run):
    lines = figures.curves(paper_run).axes[0].lines
    assert lines[1].get_ydata().tolist() == paper_run.curves(["window-right-3"]).sse.tolist()
    assert len({line.get_linestyle() for line in lines}) == 3
    fit = paper_run.fit()
    assert [bar.get_height() for bar in figures.fit(paper_run).axes[0].patches] == [*fit.observed, *fit.expected]
    assert figures.fit_errors(paper_run).axes[0].lines[0].get_ydata().argmin() + 1 == fit.generations[0]


@pytest.mark.slow
def test_plot_option_handles_sweeps_chains_flips_and_undetermined_fits(cli):
    stressdb.sweep("windows", {"lengths.min": [2, 8]}, SMALL_SETTINGS, name="shortest", mirror=False)
    run_small_study({"chains.generations": 3, "teachers": ""})
    stressdb.run("orientation-alignment", {"learners": 2, "words": 10, "lengths.max": 4}, mirror=False)
    commands = [
        ["curves", "shortest"],
        ["compare", 1, 2],
        ["generations", 3],
        ["flip", 4],
        ["confusion", 4],
        ["fit", 1],
        ["gap", 1],
        ["contingency"],
        ["curves", 1, 2],
    ]
    for index, command in enumerate(commands):
        cli("analyze", *command, "--plot", f"{index}.svg")
    assert len(list(Path().glob("*.svg"))) == len(commands)
    assert "undetermined" in Path("5.svg").read_text()
    assert "(b) min = 8" in Path("0.svg").read_text()


def test_algorithm_sweep_panel_titles_omit_unused_settings(cli):
    stressdb.sweep("windows", {"learning.algorithm": ["maxent", "noisy-hg"]}, SMALL_SETTINGS, name="both", mirror=False)
    cli("analyze", "curves", "both", "--plot", "curves.svg")
    svg = Path("curves.svg").read_text(encoding="utf-8")
    assert ("(b) algorithm = noisy-hg" in svg, "update_on" in svg) == (True, False)
