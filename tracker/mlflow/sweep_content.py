"""The content of a large sweep's entry in MLflow: its settings, its table of findings and its heat maps."""

import io
from collections.abc import Mapping, Sequence

from stressdb.tracker.mlflow import content, summary_page
from stressdb.tracker.reporting import comparison, comparison_figures, plots, table_writers
from stressdb.tracker.reporting.comparison import Comparison
from stressdb.tracker.reporting.display_tables import build_display_frame, build_display_table
from stressdb.tracker.store.stored_run import StoredRun

TABLE_FILE = "comparison.csv"


def build_parameters(first_run: StoredRun, result: Comparison) -> dict[str, str]:
    """Return the settings of `first_run`, with a description in place of each one that differs among the runs."""
    runs, parameters = result.table.drop_duplicates("run_id"), content.build_parameters(first_run)
    for key in dict.fromkeys([*result.axes, *runs.columns.intersection(list(parameters))]):
        values = runs[key].dropna().unique().tolist()
        parameters[key] = ", ".join(values) if len(values) <= 3 else f"{values[0]} … {values[-1]} ({len(values):,})"
    return content.escape_parameters(parameters)


def render_figures(result: Comparison) -> dict[str, tuple[str, bytes]]:
    """Return the caption and SVG of each finding's heat map or, for one axis, of the dot plots, by artifact path."""
    return {
        f"figures/{content.escape_name(name)}.svg": (caption, plots.render_figure(draw(), "svg"))
        for name, caption, draw, _ in comparison_figures.list_figures(result.to_frame())
    }


def render_files(
    heading: str, runs: Sequence[StoredRun], result: Comparison, figures: Mapping[str, tuple[str, bytes]]
) -> dict[str, bytes]:
    """Return the summary page, the whole table and `figures`, by artifact path."""
    extremes = build_display_frame(comparison.select_extremes(result))
    display = build_display_table(
        extremes.assign(key=extremes.key.map(result.titles)).rename(columns={"key": "finding"})
    )
    notes = [
        *extremes.attrs["notes"],
        f"`{TABLE_FILE}`, under Artifacts, has every run. `stressdb report {runs[0].run_id}` reports one run.",
    ]
    page = summary_page.render_sweep_html(heading, display, notes, runs[0].row.note, figures)
    table = io.StringIO()
    table_writers.write_table(list(result.table.columns), table_writers.iterate_rows(result.table), "csv", table)
    files = {content.SUMMARY_FILE: page.encode(), TABLE_FILE: table.getvalue().encode()}
    return files | {path: image for path, (_, image) in figures.items()}
