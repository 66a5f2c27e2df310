"""Reports of each type of study and sweep have the right contents, and are legible on a desktop, A4 and a phone."""

import re
import subprocess
from functools import cache
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from matplotlib.text import Text
from support import ROOT
from support.browser import open_browser_page
from support.requirements import require_program

import stressdb
from stressdb.simulations.config.settings import Study
from stressdb.tracker.analysis import attestation, means
from stressdb.tracker.reporting import plots

MINIMAL_SETTINGS = {"learners": 3, "words": 60, "checkpoints": 3}
# 60 distinct languages with initial stress. The bits of `index` select word lengths that have second-syllable stress.
LONG_NAMED_LANGUAGES = {
    f"language-{index}-with-a-name-that-is-very-long": {
        "rule": "fixed",
        "side": "left",
        "size": 1,
        "exceptions": ["01".ljust(3 + bit, "0") for bit in range(6) if index >> bit & 1],
    }
    for index in range(60)
}
STUDIES = {
    "long names": (Study(), MINIMAL_SETTINGS | {"languages": LONG_NAMED_LANGUAGES, "inputs.heavy": "none"}),
    "poster": ("orientation-ngram", MINIMAL_SETTINGS | {"lengths.max": 7}),
    "alignment": ("orientation-alignment", MINIMAL_SETTINGS),
    "windows": ("windows", {}),
    "undetermined": ("windows", {"learners": 3, "teachers": "window-right-2,window-right-3"}),
    "chains": ("windows-chains", {"learners": 20, "chains.generations": 60}),
    "fit": (ROOT / "examples/clusters.csv", {}),
    "gordon": ("gordon", MINIMAL_SETTINGS),
    "midpoint": (ROOT / "examples/midpoint.toml", MINIMAL_SETTINGS),
    "lexicon": (ROOT / "examples/lexicon.toml", MINIMAL_SETTINGS | {"lengths.max": 3}),
    **{
        algorithm: ("windows", MINIMAL_SETTINGS | {"words": 10, "learning.algorithm": algorithm})
        for algorithm in ("stochastic-ot", "noisy-hg", "edl", "edl-batch", "maxent-batch")
    },
}
SWEEPS = {
    "sweep": ("windows", {"learning.rate": [0.1, 0.4], "words": [100, 2500]}, {"learners": 3, "checkpoints": 3}),
    "algorithms": (
        "windows",
        {"learning.algorithm": ["maxent", "noisy-hg"], "lengths.distribution": ["exponential", "uniform"]},
        MINIMAL_SETTINGS,
    ),
    "long sweep": (
        "windows",
        {"seed": list(range(1, 71))},
        MINIMAL_SETTINGS | {"teachers": "window-right-2,window-right-3"},
    ),
    "priors": (ROOT / "examples/clusters.csv", {"prior.sd": [0.1, 1, 10]}, {}),
    "typologies": ("gordon", {"learning.rate": [0.1, 1]}, MINIMAL_SETTINGS | {"lengths.max": 5}),
}
CASES = [
    case if case in ("poster", "sweep") else pytest.param(case, marks=pytest.mark.slow) for case in STUDIES | SWEEPS
]
A4_TEXT_PIXELS, PIXELS_PER_INCH = 680, 96


@pytest.fixture(scope="module")
def get_runs(tmp_path_factory):
    @cache
    def create_runs(case):
        options = {"store": tmp_path_factory.mktemp("case"), "mirror": False}
        if case in SWEEPS:
            return stressdb.sweep(*SWEEPS[case], name="mine", **options)
        return [stressdb.run(*STUDIES[case], **options)]

    return create_runs


@pytest.fixture(scope="module")
def get_report(get_runs):
    """Return a function that writes a case's report once, and returns its path and rendered figures."""

    @cache
    def write_report(case):
        runs = get_runs(case)
        with patch.object(plots, "render_figure", wraps=plots.render_figure) as render:
            file = stressdb.report(runs, runs[0].stored.store.folder / "report.html", mirror=False)
        return SimpleNamespace(file=file, figures=[call.args[0] for call in render.call_args_list])

    return write_report


@pytest.fixture(scope="module")
def browser_page():
    with open_browser_page() as page:
        yield page


@pytest.fixture
def open_report(browser_page, get_report):
    def open_page(case, width=1400, media="screen"):
        browser_page.set_viewport_size({"width": width, "height": 850})
        browser_page.emulate_media(media=media)
        browser_page.goto(get_report(case).file.as_uri())
        return browser_page

    return open_page


def read_cells(table):
    return table.evaluate("table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))")


def get_visible_tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    ticks = [tick for tick in axis.majorTicks + axis.minorTicks if low <= (tick.get_loc() or 0) <= high]
    labels = [label for tick in ticks for label in (tick.label1, tick.label2)]
    active_labels = axis.get_ticklabels(which="both")
    return [label for label in labels if label.get_text() and label in active_labels]


@pytest.mark.parametrize("case", CASES)
def test_panels_have_data_and_nonoverlapping_tick_labels(case, get_report):
    assert get_report(case).figures
    for figure in get_report(case).figures:
        figure.draw_without_rendering()
        assert figure.get_figheight() <= plots.MAX_HEIGHT + 0.2
        assert get_visible_tick_labels(figure.axes[0].yaxis), figure.axes[0].get_ylabel()
        for axes in figure.axes:
            assert axes.has_data()
            labeled_axis = axes.yaxis if axes.get_label() == "<colorbar>" and not axes.get_xlabel() else axes.xaxis
            assert len(get_visible_tick_labels(labeled_axis)) >= 2, axes.get_xlabel()
            for axis in (axes.xaxis, axes.yaxis):
                boxes = [
                    (label.get_text(), label.get_window_extent().padded(-0.5))
                    for label in get_visible_tick_labels(axis)
                ]
                overlapping_labels = [
                    (first, second)
                    for (first, first_box), (second, second_box) in combinations(boxes, 2)
                    if first_box.overlaps(second_box)
                ]
                assert overlapping_labels == []


@pytest.mark.parametrize("case", CASES)
def test_a4_print_has_no_overflow_or_text_below_seven_points(case, get_report, open_report):
    page = open_report(case, A4_TEXT_PIXELS, "print")
    assert page.evaluate("document.documentElement.scrollWidth") <= A4_TEXT_PIXELS
    widths = page.evaluate("[...document.images].map(image => image.getBoundingClientRect().width)")
    for figure, pixels in zip(get_report(case).figures, widths, strict=True):
        min_font_size = min(
            text.get_fontsize() for text in figure.findobj(Text) if text.get_text() and text.get_visible()
        )
        assert min_font_size * pixels / PIXELS_PER_INCH / figure.get_figwidth() > 6.99
    sizes = page.evaluate(
        "[...document.querySelectorAll('td, small, p, code')].map(node => getComputedStyle(node).fontSize)"
    )
    assert min(float(size.removesuffix("px")) for size in sizes) * 72 / PIXELS_PER_INCH > 6.99


@pytest.mark.parametrize("width", [320, 1400])
@pytest.mark.parametrize("case", CASES)
def test_findings_table_fits_viewport(case, width, open_report):
    page = open_report(case, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".scroll:has(.findings)").evaluate("box => box.scrollWidth - box.clientWidth") == 0


@pytest.mark.parametrize("case", CASES)
def test_report_is_under_5_mb_without_raw_markup_or_empty_columns(case, get_report, open_report):
    page = open_report(case)
    assert get_report(case).file.stat().st_size < 5_000_000
    assert re.findall(r".*(?:[`^]|\bnan\b|<NA>).*", page.inner_text("body")) == []
    for table in page.locator("table").all():
        _, *rows = read_cells(table)
        assert all(any(column) for column in zip(*rows, strict=True))


def compile_latex(name):
    """Compile the document `name`, assert that it has no overfull boxes, and return the text of the PDF."""
    compilation = subprocess.run(
        [require_program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", name],
        capture_output=True,
        check=True,
    )
    assert re.findall(rb"Overfull \\[hv]box.*", compilation.stdout) == []
    extraction = subprocess.run(
        [require_program("pdftotext"), "-layout", f"{name}.pdf", "-"], capture_output=True, check=True
    )
    return extraction.stdout.decode()


@pytest.mark.parametrize("case", CASES)
def test_latex_report_compiles_within_margins(case, get_runs):
    stressdb.report(get_runs(case), "report.tex", mirror=False)
    assert "Methods" in compile_latex("report")
    assert "{`}" not in Path("report.tex").read_text(encoding="utf-8")


def test_section_links_work_in_sandboxed_iframe(get_report, open_report):
    page = open_report("sweep")
    page.goto("about:blank")
    page.evaluate(
        """text => {
            const frame = Object.assign(document.createElement("iframe"), {width: 900, height: 400});
            frame.sandbox = "allow-scripts";
            frame.src = URL.createObjectURL(new Blob([text], {type: "text/html"}));
            document.body.append(frame);
        }""",
        get_report("sweep").file.read_text(encoding="utf-8"),
    )
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Methods").click()
    assert frame.locator("#methods").evaluate("heading => heading.getBoundingClientRect().top") == pytest.approx(
        0, abs=1
    )


def read_table_after_heading(page, heading):
    table = page.get_by_role("heading", name=heading, exact=True).locator("xpath=following::table[1]")
    header, *rows = read_cells(table)
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_truncated_weight_table_has_largest_weights_per_teacher(get_runs, open_report):
    page, weights = open_report("poster"), get_runs("poster")[0].weights()
    heaviest = weights.sort_values("weight", ascending=False).groupby("teacher").head(2)
    shown = [(row["Teacher"], row["Constraint"]) for row in read_table_after_heading(page, "Weights")]
    actual = weights.set_index(["teacher", "constraint"]).loc[shown].reset_index()
    # Weights that start at 0 often tie, so the weights are compared and not the constraints' names.
    assert sorted(actual[["teacher", "weight"]].values.tolist()) == sorted(
        heaviest[["teacher", "weight"]].values.tolist()
    )
    note = "120 of 12,600 rows: each teacher's 2 heaviest constraints. stressdb analyze weights 1 has them all."
    assert note in page.text_content("body")


def test_sweep_report_and_latex_table_have_one_row_per_run(get_runs, open_report, cli):
    runs = get_runs("sweep")
    comparison = stressdb.compare(*runs).set_index("key")
    successes = [f"{value:.1%}" for value in comparison.value["success"]]
    rows = read_table_after_heading(open_report("sweep"), "Findings")
    assert [(row["Run"], row["Learning rate"], row["Words"], row["Success"].split()[0]) for row in rows] == list(
        zip("1234", ["0.1", "0.1", "0.4", "0.4"], ["100", "2500"] * 2, successes, strict=True)
    )

    store = ["--store", runs[0].stored.store.folder]
    table = cli("analyze", "compare", "mine", "--format", "latex", *store).out
    Path("paper.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{table}\\end{{document}}", "utf-8"
    )
    text = compile_latex("paper")
    for row, success in zip(rows, successes, strict=True):
        assert re.search(rf"^ *{row['Run']} +{row['Learning rate']} +{row['Words']} +{success}", text, re.MULTILINE)
    assert ("Success" in text, "Learning" in text, "_" in table) == (True, True, False)
    assert cli("report", "mine", "--format", "latex", "--no-mirror", *store).out == "runs-1-4.tex\n"


@pytest.mark.slow
def test_comparison_report_does_not_replace_first_run_report_in_mlflow(cli):
    stressdb.sweep("windows", {"seed": [1, 2]}, STUDIES["undetermined"][1], mirror=False)
    cli("report", 1, "--format", "latex")
    cli("report", 1, 2, "--format", "latex")
    (directory,) = Path("stressdb-store/artifacts").glob("*/artifacts/report")
    assert "Run 1" in (directory / "report.tex").read_text(encoding="utf-8")
    assert "2 runs of windows" in (directory / "runs-1-2/report.tex").read_text(encoding="utf-8")


def test_undetermined_fit_is_reported_as_note(get_runs, cli):
    (run,) = get_runs("undetermined")
    text = stressdb.report(run, "report.tex", mirror=False).read_text(encoding="utf-8")
    assert "The fit is undetermined: " in text
    assert [heading for heading in ("{The fit}", "{The gap}", "{Goodness of fit}") if heading in text] == []
    for name, headings in {
        "fit": "group observed",
        "gap": "",
        "goodness": "model squared_error log_likelihood p",
    }.items():
        output = cli("analyze", name, "--store", run.stored.store.folder)
        assert output.out.partition("\n")[0].split() == headings.split()
        assert "The fit is undetermined: " in output.err
        figure = stressdb.figures.draw(run, name)
        assert (figure.axes, figure.texts[0].get_text()[:23]) == ([], "The fit is undetermined")
    assert run.fit().expected.isna().all()


@pytest.mark.slow
def test_lexicon_report_lists_shapes_and_computes_predictions_once(get_runs):
    run = stressdb.load(1, get_runs("lexicon")[0].stored.store)
    with patch.object(means, "compute_over_grammars", wraps=means.compute_over_grammars) as predict:
        text = stressdb.report(run, mirror=False).read_text(encoding="utf-8")
    assert predict.call_count == 1
    assert "Left out, 5 words of over 3 syllables" in text
    assert '<td>LLL</td><td class="number">21.1%</td><td>100 (75%), 010 (25%)</td>' in text


@pytest.mark.slow
def test_typology_report_lists_languages_with_largest_volume(open_report):
    rows = {row["Language"]: row for row in read_table_after_heading(open_report("gordon"), "The typology")}
    typology = stressdb.typology("gordon").set_index("language")
    assert set(typology.volume.nlargest(10).index) < set(rows)
    assert rows["alawa"]["/LLLLL/"] == "00010"
    assert rows["alawa"]["Volume"] == f"{typology.volume['alawa']:.1%}"


def test_language_level_counts_put_attestation_first_and_omit_group_fit():
    run = stressdb.run("gordon", MINIMAL_SETTINGS | {"lengths.max": 4}, mirror=False)
    keys = run.summary().key.tolist()
    assert (keys[0], "success.attested" in keys, "generations" in keys) == ("auc.volume", True, False)
    with patch.object(attestation, "_compute_statistics", wraps=attestation._compute_statistics) as statistics:
        text = stressdb.report(stressdb.load(1), "report.tex", mirror=False).read_text(encoding="utf-8")
    assert statistics.call_count == 1
    assert ("{The typology}" in text, "least squares" in text) == (True, False)
    assert len(run.fit()) == 3
