"""A Hasse diagram shows exactly its conditions, legibly, with names intact."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.diagrams import assert_legible, read_boxes, read_edges
from support.requirements import require_program

from stressdb import StressdbError
from stressdb.tracker.reporting.hasse_diagram import draw_hasse_diagrams
from stressdb.tracker.reporting.plots import render_figure

NAMES = [
    f"{family}({feature})"
    for family in ("Ident", "Max", "Dep", "Agree", "*Coda")
    for feature in ("voice", "ŋ", "high", "spread glottis", "σ", "continuant")
]


def generate_conditions(seed):
    generator = np.random.default_rng(seed)
    shuffled = [generator.permutation(len(NAMES)).tolist() for _ in range(25)]
    return [(order[: generator.choice([1, 1, 2, 3])], order[-generator.integers(1, 3) :]) for order in shuffled]


def read_conditions(figure):
    """Return a set of (dominating names, dominated name)."""
    edges = read_edges(figure)
    return {
        (
            frozenset(source.get_text() for source, target, is_dashed in edges if target is tail and is_dashed)
            or frozenset([tail.get_text()]),
            head.get_text(),
        )
        for tail, head, is_dashed in edges
        if not is_dashed
    }


@pytest.mark.parametrize(
    "conditions",
    [*map(generate_conditions, range(3)), [([index], [index + 1]) for index in range(29)], [([0], range(1, 30))]],
)
def test_diagram_shows_its_conditions_legibly(conditions):
    figure = draw_hasse_diagrams(NAMES, [("", conditions)])
    assert read_conditions(figure) == {
        (frozenset(NAMES[index] for index in dominating), NAMES[index])
        for dominating, dominated in conditions
        for index in dominated
    }
    assert bool(figure.axes[0].get_legend()) == any(len(dominating) > 1 for dominating, _ in conditions)
    assert_legible(figure)


def test_wide_layer_is_staggered_below_its_dominator():
    figure = draw_hasse_diagrams(NAMES, [("", [([0], range(1, 30))])])
    top, *others = (box for _, box in read_boxes(figure))
    assert all(box.y0 > top.y1 for box in others)  # The y axis points down.
    assert figure.get_figwidth() * 72 < 0.6 * sum(box.width for box in others)


def test_each_panel_has_its_title_and_unranked_constraints():
    panels = [("First", [([0], [1])]), ("Second", []), *[("", [([0, 1], [2])])] * 4]
    figure = draw_hasse_diagrams(["A", "B", "C"], panels)
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert texts == ["First", "Unranked: C", "A", "B", "Second", "Unranked: A, B, C", *["A", "B", "C", "or"] * 4]
    assert_legible(figure)


def test_names_are_intact_in_saved_files():
    names = ["*ŋʔ", r"$\alpha$", r"a\N\b", '<b>"&', "$"]
    figure = draw_hasse_diagrams(names, [("", [([0, 1], [2]), ([2], [3])])])
    Path("a.pdf").write_bytes(render_figure(figure, "pdf"))
    text = subprocess.check_output([require_program("pdftotext"), "a.pdf", "-"], encoding="utf-8")
    assert set(names) <= set(text.split())
    assert rb"<!-- $\alpha$ -->" in render_figure(figure, "svg")


def test_layout_prints_nothing():
    """Graphviz writes to the process's stderr, and only on its first use."""
    code = f"from {draw_hasse_diagrams.__module__} import *; draw_hasse_diagrams('AB', [('', [([0], [1])])])"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (process.stdout, process.stderr) == ("", "")


def test_too_many_edges_are_refused():
    with pytest.raises(StressdbError, match="400 edges; the limit is 300"):
        draw_hasse_diagrams(list(map(str, range(40))), [("", [([index], range(20, 40)) for index in range(20)])])
