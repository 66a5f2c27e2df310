"""The report, in HTML and LaTeX."""

import subprocess
from pathlib import Path

import pytest
from support import ROOT
from support.browser import open_browser_page
from support.requirements import require_program
from support.runs import run_small_study

import stressdb
from stressdb import StressdbError
from stressdb.tracker.reporting import plots
from stressdb.tracker.reporting.report import NAVIGATION_SCRIPT
from stressdb.tracker.reporting.report_contents import build_comparison_contents, build_run_contents


def test_report_format_is_inferred_from_extension():
    run = run_small_study()
    assert "\\documentclass" in stressdb.report(run, "a.TEX", mirror=False).read_text()
    assert stressdb.report(run, "a", mirror=False).read_text().startswith("<!DOCTYPE html>")
    for file, report_format in [
        ("a.pdf", None),
        ("a.pdf", "html"),
        ("a.doc", None),
        ("b.tex", "html"),
        ("b.html", "latex"),
    ]:
        with pytest.raises(StressdbError, match=f"must have the extension .*, got {file}"):
            stressdb.report(run, file, report_format, mirror=False)
        assert not Path(file).exists()


def test_comparison_mentions_intervals_and_dashes_only_if_it_has_them(monkeypatch):
    monkeypatch.setattr(plots, "render_figure", lambda *_: b"")
    fits = [stressdb.run(ROOT / "examples/clusters.csv", {"seed": seed}, mirror=False) for seed in (1, 2)]
    page = stressdb.report(fits, "fits.html", mirror=False).read_text()
    for sentence in ("A range under a finding", "A dash is", "Bands and bars"):
        assert sentence not in page
    contents = build_comparison_contents([fit.stored for fit in fits])
    own_tables = {table.heading: table.display for table in build_run_contents(fits[1].stored).tables}
    heading, weight_table, _ = contents.tables[-1]
    assert weight_table == own_tables[heading.removeprefix("Run 2: ")]
    assert any("95%" in column for column in weight_table.headings)
    page = stressdb.report([fits[0], run_small_study()], "mixed.html", mirror=False).read_text()
    for sentence in ("A range under a finding is its 95% interval.", "A dash is", "Bands and bars are 95% intervals."):
        assert sentence in page


HTML_INJECTION = "<img src=x onerror=document.title=1>"
SPECIAL_NAME_SETTINGS = {"grammar.own": {"a_b": "S #", "50%": "# S", "[x]&{y}#$^~\\": "1 0", HTML_INJECTION: "0 1"}}


@pytest.mark.slow
def test_html_report_is_self_contained_escaped_and_fits_phone_and_print():
    run = run_small_study(
        SPECIAL_NAME_SETTINGS | {"teachers": "", "description": HTML_INJECTION},
        name=HTML_INJECTION,
        note=f"</p><script>{HTML_INJECTION}",
    )
    file = stressdb.report(run)
    with open_browser_page(width=360) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.resolve().as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert HTML_INJECTION in page.title()
        assert page.locator("h2").all_inner_texts() == ["Findings", "Figures", "Tables", "Methods", "Provenance"]
        assert page.locator("img:not(figure img)").count() == 0
        assert page.locator("script").all_text_contents() == [NAVIGATION_SCRIPT]
        assert page.evaluate("document.images.length > 4 && [...document.images].every(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert "12 independent learners" in page.inner_text("body")
        page.set_viewport_size({"width": 720, "height": 1000})
        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") <= 720
    attached_names = {path.name for path in Path("stressdb-store/artifacts").glob("*/artifacts/report/*")}
    assert {"report.html", "curves.svg"} <= attached_names


def test_report_does_not_overwrite_user_file(cli):
    run_small_study()
    Path("paper.tex").write_text("user content")
    assert "--force" in cli("report", "--format", "latex", "--to", "paper.tex", "--no-mirror", code=2).err
    assert Path("paper.tex").read_text() == "user content"
    assert [cli("report", "--format", "latex", "--no-mirror").out for _ in range(2)] == ["run-1.tex\n"] * 2


def test_latex_compiles_and_preserves_special_characters(cli):
    stressdb.report(
        run_small_study(SPECIAL_NAME_SETTINGS | {"teachers": ""}, name="50% a_b"), "report.tex", "latex", mirror=False
    )
    commands = [
        ["analyze", "weights", "--teacher", "fixed-left-1"],
        ["analyze"],
        ["analyze", "generations", "--at", "inf"],
        ["runs"],
        ["tableau", "--weights", "WSP=1", "--input", "LH"],
    ]
    body = "\n\n".join(cli(*command, "--format", "latex").out for command in commands)
    Path("tables.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs,colortbl,graphicx,longtable}}\\begin{{document}}\n{body}\\end{{document}}"
    )
    for name in ("report", "tables"):
        subprocess.run([require_program("pdflatex"), "-halt-on-error", "-interaction=batchmode", name], check=True)
        text = subprocess.run(
            [require_program("pdftotext"), f"{name}.pdf", "-"], capture_output=True, text=True, check=True
        ).stdout
        assert all(part in text for part in ("*Lapse", "50%", "[x]&{y}#$"))


def test_latex_query_output_preserves_every_column_and_name(cli):
    run_small_study()
    text = "x" * 60
    output = cli("sql", f"SELECT -2 AS a_low, 3 AS a_high, NULL AS empty, '{text}' AS text", "--format", "latex").out
    assert "\\begin{tabular}{rrll}" in output
    assert "a\\_low & a\\_high & empty & text \\\\\n" in output
    assert f"$-$2 & 3 &  & {text} \\\\\n" in output
