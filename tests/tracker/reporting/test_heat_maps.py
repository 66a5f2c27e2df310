"""Heat maps put each run's value in the cell of its settings, and say what they omit."""

from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from support.runs import SMALL_SETTINGS

import stressdb
from stressdb.tracker.reporting import plots
from stressdb.tracker.reporting.heat_maps import MapValue, draw_heat_maps

VALUE = MapValue("value", "Value")


def build_table(axes):
    table = pd.DataFrame(product(*axes.values()), columns=list(axes))
    return table.assign(value=np.arange(len(table), dtype=float))


def get_panels(figure):
    return [axes for axes in figure.axes if axes.images]


def read_cells(axes):
    return axes.images[0].get_array().filled(np.nan)


def read_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def read_caption(figure):
    return " ".join(figure.get_suptitle().split())


def test_numeric_axes_are_sorted_and_missing_cells_are_masked():
    table = build_table({"sd": ["10", "none", "9"], "words": [100, 20]}).drop(index=3)
    table.loc[0, "value"] = np.nan
    figure = draw_heat_maps(table, ["sd", "words"], [VALUE])
    (axes,) = get_panels(figure)
    assert (read_labels(axes.yaxis), read_labels(axes.xaxis)) == (["9", "10", "none"], ["20", "100"])
    np.testing.assert_array_equal(read_cells(axes), [[5, 4], [1, np.nan], [np.nan, 2]])
    assert axes.patch.get_hatch()
    assert read_caption(figure) == "Hatched cells have no value."


def test_axes_with_fewest_values_become_panels_on_one_scale():
    table = build_table({"head": ["foot", "syllable"], "rate": np.geomspace(0.01, 1, 4), "words": [1, 2, 3]})
    first, second = get_panels(draw_heat_maps(table, ["head", "rate", "words"], [VALUE]))
    assert (first.get_title("center"), second.get_title("center")) == ("head = foot", "head = syllable")
    assert read_labels(first.yaxis) == ["0.01", "0.0464", "0.215", "1"]
    np.testing.assert_array_equal(read_cells(second), np.arange(12, 24).reshape(4, 3))
    assert first.images[0].get_clim() == second.images[0].get_clim() == (0, 23)


def test_panel_titles_identify_runs_of_six_binary_axes():
    table = build_table(dict.fromkeys("abcdef", (0, 1)))
    panels = get_panels(draw_heat_maps(table, list("abcdef"), [VALUE]))
    assert panels[2].get_title("center") == "e = 1\nf = 0"
    assert panels[7].texts[0].get_text() == "c = 0\nd = 1"
    np.testing.assert_array_equal(read_cells(panels[6]).flat, table.query("c == 0 & d == 1 & e == 1 & f == 0").value)


def test_values_beyond_limits_or_log_scale_are_not_masked():
    table = build_table({"a": [1, 2], "b": [1, 2]}).assign(value=[-np.inf, 0, 10, 1000])
    values = [MapValue("value", "Log", is_log=True), MapValue("value", "Limited", limits=(-5, 50))]
    logarithmic, limited = get_panels(draw_heat_maps(table, ["a", "b"], values))
    np.testing.assert_array_equal(read_cells(logarithmic).flat, [10, 10, 10, 1000])
    np.testing.assert_array_equal(read_cells(limited).flat, [-5, 0, 10, 50])
    assert (logarithmic.images[0].colorbar.extend, limited.images[0].colorbar.extend) == ("min", "both")


@pytest.mark.parametrize("number", [0, 1, np.nan])
@pytest.mark.parametrize("value", [VALUE, VALUE._replace(is_log=True), VALUE._replace(unit="share")])
def test_constant_values_have_nonempty_scale(number, value):
    figure = draw_heat_maps(build_table({"a": [1, 2]}).assign(value=number), ["a"], [value])
    low, high = get_panels(figure)[0].images[0].get_clim()
    assert low < high
    assert plots.render_figure(figure, "svg")


def test_caption_counts_omitted_runs():
    table = build_table({"a": range(30), "b": range(30), "c": range(30)})
    caption = read_caption(draw_heat_maps(pd.concat([table, table[:1]]), list("abc"), [VALUE]))
    assert "25 of 30 panels, evenly spaced: 22,501 of 27,001 runs. Not shown: 1 run with the same cell" in caption


@pytest.mark.slow
@pytest.mark.parametrize(
    "axes",
    [
        {"learning.rate": np.geomspace(0.01, 1, 9), "words": range(500, 2501, 250)},
        {"learning.rate": np.geomspace(0.01, 1, 100), "words": range(100, 10_001, 100)},
        {f"grammar.monosyllable{index}": ["both", "truncated-normal"] for index in range(6)},
    ],
)
def test_text_is_inside_figure_and_does_not_overlap(axes):
    figure = draw_heat_maps(build_table(axes), list(axes), [VALUE])
    figure.draw_without_rendering()
    assert figure.get_figheight() <= plots.MAX_HEIGHT
    texts = [text for panel in get_panels(figure) for text in panel.findobj(Text) if text.get_visible()]
    boxes = [text.get_window_extent().padded(-0.5) for text in texts if text.get_text()]
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_comparison_of_two_axes_maps_any_finding(cli):
    vary = {"learning.rate": [0.4, 0.05], "words": [30, 200]}
    settings = {key: value for key, value in SMALL_SETTINGS.items() if key != "words"}
    runs = stressdb.sweep("windows", vary, settings, name="grid", mirror=False)
    table = stressdb.compare("grid", findings=["sse"])
    (axes,) = get_panels(stressdb.figures.comparison(table))
    expected = [run.stored.read_results()["sse"] for run in runs]
    np.testing.assert_array_equal(read_cells(axes), [expected[2:], expected[:2]])
    assert not get_panels(stressdb.figures.comparison(stressdb.compare(*runs[:2])))

    cli("analyze", "compare", "grid", "--finding", "success", "--plot", "map.svg")
    assert "<image" in Path("map.svg").read_text(encoding="utf-8")
    assert "Did you mean 'success'?" in cli("analyze", "compare", "grid", "--finding", "sucess", code=2).err
    assert "compare 1 2 3 4 --finding success" in stressdb.report(runs, mirror=False).read_text(encoding="utf-8")
