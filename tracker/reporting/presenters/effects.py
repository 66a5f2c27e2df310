"""The command, summary rows, report sections and figure of the analysis `effects`."""

from collections.abc import Iterator

lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis import exact_fits
from stressdb.tracker.analysis.effects import ANALYSIS, compute, compute_sds, format_term, has_effects
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.reporting import plots, truncation
from stressdb.tracker.reporting.interface import Option, Presenter, ReportSection, RowPriority, SummaryRow
from stressdb.tracker.store.stored_run import StoredRun

MAX_SUMMARY_INTERVAL_COST = 10_000
"""Candidates of all cells × effects². Above this, the summary omits the intervals, which take several fits each."""
MAX_PANELS = 6
MAX_LEVELS = 30


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    fit = exact_fits.load_fit(run, exact_fits.require_single_teacher(run))
    cost = len(fit.cells.tableaux.candidates) * len(fit.design.effects) ** 2
    result = compute_sds(run, with_intervals=cost <= MAX_SUMMARY_INTERVAL_COST)
    for finding in result.findings:
        yield SummaryRow.from_finding(finding, f"SD of {finding.label}", f"SD of {finding.label}")
    yield from result.notes


@plots.apply_style
def draw(run: StoredRun, by: str = "effect") -> Figure:
    """Plot the levels' offsets in order, in one panel for each effect. The figure is the same for either `by`."""
    offsets, all_sds = compute(run, "level").table, compute_sds(run, with_intervals=False).table
    sds = all_sds[all_sds.sd.rank(method="first", ascending=False) <= MAX_PANELS]
    row_count = min(
        MAX_LEVELS if len(sds) <= 3 else MAX_LEVELS // 2, offsets.value_counts(["column", "constraint"]).max()
    )
    figure, panels = plots.create_panels(len(sds), 3, 1.3 + plots.compute_rows_height(row_count))
    is_truncated = False
    for (column, constraint, sd), axes in zip(sds[["column", "constraint", "sd"]].values, panels, strict=True):
        rows = offsets[(offsets.column == column) & (offsets.constraint == constraint)].sort_values("offset")
        is_truncated |= len(rows) > row_count
        rows = rows.iloc[truncation.select_evenly_spaced(len(rows), row_count)][::-1]
        axes.axvspan(-sd, sd, color=plots.GRAY, alpha=0.15, linewidth=0)
        axes.axvline(0, color=plots.GRAY, linewidth=0.8)
        plots.draw_dot_plot(axes, rows, "offset", list(rows.level))
        plots.set_panel_title(axes, format_term(column, constraint), min(3, len(sds)))
        axes.locator_params(axis="x", nbins=4)
        axes.set_xlabel(f"Offset (sd {sd:.2f})")
    plots.set_caption(
        figure,
        "The band is ±1 sd.",
        f"At most {row_count} levels, evenly spaced by rank; --by level has them all." if is_truncated else "",
        truncation.describe_truncation(len(sds), len(all_sds), "{} largest", "effects"),
    )
    return figure


PRESENTER = Presenter(
    ANALYSIS,
    help="How much the weights of a mixed-effects fit vary by speaker, word or another column.",
    example="my-fit --by level",
    draw=draw,
    options=[Option("by", "text", "A row for each effect (the default), or for each level's offset.", "effect|level")],
    is_applicable=has_effects,
    summarize=summarize,
    sections=[
        ReportSection("effects", "Random effects", "Each level's offset from the constraint's weight.", rank=81),
        ReportSection(
            "offsets",
            "Offsets of the levels",
            None,
            rank=82,
            options={"by": "level"},
            row_priority=RowPriority("largest offsets", lambda table: table.offset.abs()),
        ),
    ],
)
