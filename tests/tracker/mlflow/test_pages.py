"""MLflow's pages, read in a browser, agree with the terminal."""

import re
import subprocess

import pytest
from playwright.sync_api import expect
from support import ROOT
from support.browser import open_browser_page
from support.mlflow_stores import CURVE_METRIC, create_client, get_entries, start_lab_server
from support.runs import run_small_study
from support.servers import STRESSDB, find_free_port, start_process, wait_until

import stressdb
from stressdb.tracker.mlflow import content, views
from stressdb.tracker.reporting.table_writers import format_value

SWEEP = ["--set", "learners=50", "--set", "checkpoints=4", "--vary", "words=50,2500", "--name", "sweep"]
COLUMNS = {"success": "Success rate", "sse": "Mean final SSE", "generations": "Fitted generations"}
NOTE = "*not bold* <b>nor this</b> :smile: @me `$1` a_b_ ..."


def assert_pages_match_terminal(link, cli):
    """Walk from the link to each run's page and to Compare, as a user would."""
    rows = cli("analyze", "compare", "sweep", "--format", "csv").csv()
    terminal = {(row["name"], COLUMNS[row["key"]]): row["value"] for row in rows if row["key"] in COLUMNS}
    assert (bool(terminal["sweep-1", "Fitted generations"]), terminal["sweep-2", "Fitted generations"]) == (True, "")
    with open_browser_page(2600) as page:
        page.goto(link)
        for name, words in [("sweep-1", "50"), ("sweep-2", "2500")]:
            index = page.locator(".ag-row", has_text=name).first.get_attribute("row-index")

            def read_cell(column, index=index):
                return page.locator(f'.ag-row[row-index="{index}"] [col-id="{column}"]').inner_text()

            assert (read_cell("params.`study`"), read_cell("params.`words`")) == ("windows", words)
            for column in COLUMNS.values():
                value = terminal[name, column]
                assert read_cell(f"metrics.`{column}`") == (format_value(float(value)) if value else "-")
            undetermined = "Fitted generations, Log evidence" if name == "sweep-2" else "-"
            assert read_cell("tags.`stressdb.undetermined`") == undetermined
            assert (
                page.get_by_text("fixed-left-3").count()
                == page.get_by_text("Assistant").filter(visible=True).count()
                == 0
            )
            page.get_by_role("link", name=name).click()
            assert_page_shows_summary(page, cli("analyze", "summary", name).out)
            missing_headlines = page.frame_locator("#stressdb-summary iframe").locator("p", has_text="No value in")
            listed_names = re.findall(r"[:,] ([\w ]+) \(", " ".join(missing_headlines.all_inner_texts()))
            assert (", ".join(listed_names) or "-") == undetermined
            page.get_by_role("link", name="Runs").last.click()

        for name in ("sweep-1", "sweep-2"):
            page.locator(".ag-row", has_text=name).locator("input[type=checkbox]").first.check()
        page.get_by_text("Compare", exact=True).click()
        names, values = (page.locator(".ReactVirtualized__Grid").nth(index) for index in (0, 1))
        values.scroll_into_view_if_needed()
        order = page.locator("tr", has_text="Run Name").locator("td").all_inner_texts()
        metric_names, cells = names.locator("a").all_inner_texts(), values.locator("span").all_inner_texts()
        for (name, column), value in terminal.items():
            assert metric_names.index(column) < len({row["key"] for row in rows})  # The headlines come first.
            cell_text = cells[2 * metric_names.index(column) + order.index(name)]
            if value:
                assert float(cell_text) == pytest.approx(float(value), rel=1e-3, abs=6e-4)  # It shows three decimals.
            else:
                assert cell_text == "no value"
        values.hover()
        page.mouse.wheel(0, 450)
        wait_until(lambda: {grid.evaluate("grid => grid.scrollTop") for grid in (names, values)} == {450}, 20)


def assert_page_shows_summary(page, summary):
    """The findings are on a first screen of 1280 × 800, and one click shows the figures."""
    viewport = page.viewport_size
    page.set_viewport_size({"width": 1280, "height": 800})
    frame = page.frame_locator("#stressdb-summary iframe")
    figures_link = frame.get_by_role("link", name="Show figures")
    figures_link.wait_for()
    for locator in (figures_link, frame.locator("table")):
        expect(locator).to_be_in_viewport(ratio=1)
    page_text = " ".join(frame.locator("body").inner_text().split())
    for part in re.split(r"\n\n|\n─[─ ]*\n", summary.replace("`", "")):
        assert " ".join(part.split()) in page_text
    assert f"Note: {NOTE} Tags: *a*, b c" in page_text
    page.get_by_text("No description").wait_for()
    figures_link.click()
    expect(frame.locator("img").first).to_be_in_viewport()
    assert all(frame.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)"))
    page.set_viewport_size(viewport)


def assert_mixed_studies_fit_first_screens(link):
    """At 1280 × 800, check the opening table, Compare and the learning curves of `run_mixed_studies`."""
    runs = stressdb.runs().set_index("name")
    assert len(runs) >= 11
    with open_browser_page(1280, 800) as page:
        page.goto(link)
        for name, result in runs.result.items():
            index = page.locator(".ag-row", has_text=name).first.get_attribute("row-index")
            cell = page.locator(f'.ag-row[row-index="{index}"] [col-id="tags.`{views.RESULT}`"]')
            expect(cell).to_have_text(result + (" in generation 2" if name == "chains" else ""))
            assert_text_is_unclipped(cell)

        for name in ("fit", "algorithms-1", "algorithms-2"):
            page.locator(".ag-row", has_text=name).locator("input[type=checkbox]").first.check()
        page.get_by_text("Compare", exact=True).click()
        axes = page.locator(".pcp-plot .y-axis")
        axes.first.wait_for()
        ticks = {
            axis.locator(".axis-title").text_content(): set(axis.locator(".tick").all_text_contents())
            for axis in axes.all()
        }
        assert ticks["checkpoints"] == {"1", "not set"}  # A fit has no checkpoints.

        page.goto(link)
        page.get_by_role("link", name="sweep-1").click()
        page.frame_locator("#stressdb-summary iframe").get_by_role("link", name="learning curve").click()
        card = page.get_by_test_id("experiment-view-compare-runs-card").first
        legend = card.get_by_text(f"({CURVE_METRIC})")
        expect(legend).to_have_count(10, timeout=60_000)
        for label in [card.get_by_text(CURVE_METRIC, exact=True), *legend.all()]:
            assert_text_is_unclipped(label)


def assert_text_is_unclipped(locator):
    expect(locator).to_be_in_viewport(ratio=0.99, timeout=60_000)
    assert locator.evaluate(
        "root => [root, ...root.querySelectorAll('*')].every(element => element.scrollWidth <= element.clientWidth)"
    )


def run_mixed_studies(monkeypatch):
    """Add nine small runs of three studies. Their figures are not drawn, to save time."""
    settings = {"learners": 2, "words": 20, "checkpoints": 1, "lengths.max": 3}
    windows = settings | {"teachers": "window-right-2"}
    with monkeypatch.context() as patch:
        patch.setattr(content, "MAX_FIGURES", 0)
        stressdb.run(ROOT / "examples/clusters.csv", name="fit")
        stressdb.sweep("windows", {"learning.algorithm": ["maxent", "noisy-hg"]}, windows, name="algorithms")
        stressdb.run("gordon", settings | {"teachers": "abun-west"}, name="gordon")
        stressdb.run("windows", windows | {"chains.generations": 2}, name="chains")
        stressdb.sweep("windows", {"learning.rate": [0.1, 1], "seed": [1, 2]}, windows, name="rates")


def run_sweep(cli):
    cli("run", *SWEEP, "--note", NOTE, "--tag", "*a*", "--tag", "b c")


@pytest.mark.slow
def test_sweep_created_during_ui_matches_terminal(mirrored_run, cli, monkeypatch):
    with start_process(*STRESSDB, "ui", "--port", find_free_port(), stdout=subprocess.PIPE) as ui:
        link = ui.stdout.readline().strip()
        run_sweep(cli)
        mirrored_run.delete()
        wait_until(
            lambda: "Chance of the gap" in create_client().get_experiment_by_name("stressdb").tags[views.VIEW_TAG]
        )
        wait_until(lambda: "undetermined" in create_client().get_experiment_by_name("stressdb").tags[views.VIEW_TAG])
        assert_pages_match_terminal(link, cli)
        run_mixed_studies(monkeypatch)
        wait_until(lambda: "learning.rate" in create_client().get_experiment_by_name("stressdb").tags[views.VIEW_TAG])
        assert_mixed_studies_fit_first_screens(link)


@pytest.mark.slow
def test_plain_server_shows_intervals_and_leads_to_figures(postgres, with_figures, monkeypatch):
    with start_lab_server(postgres, is_plain=True) as port, open_browser_page(1280, 800) as page:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        run_small_study(mirror=True)
        page.goto(
            f"http://127.0.0.1:{port}/#/experiments/1/runs/{get_entries(create_client())['windows #1'].info.run_id}"
        )
        page.locator('[data-component-id="mlflow.assistant.chat_panel.close"]').click()
        for text in ("Success rate", "success_low", "success_high", "Mean final SSE", "sse_low", "sse_high"):
            expect(page.get_by_text(text, exact=True)).to_be_in_viewport(timeout=60_000)
        expect(page.get_by_text("Artifacts → summary.html")).to_be_in_viewport()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("summary.html", exact=True).click()
        frame = page.frame_locator("iframe")
        frame.get_by_text("95% interval").first.wait_for()
        wait_until(lambda: frame.locator("img").first.evaluate("image => image.naturalWidth"))


@pytest.mark.slow
def test_sweep_on_shared_server_matches_terminal(postgres, with_figures, monkeypatch, cli):
    with start_lab_server(postgres) as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        run_sweep(cli)
        link = views.build_runs_url(f"http://127.0.0.1:{port}", "1")
        assert_pages_match_terminal(link, cli)
        run_mixed_studies(monkeypatch)
        assert_mixed_studies_fit_first_screens(link)
