"""Summary rows for teachers with variation: the mean SSE after and before learning."""

from collections.abc import Iterator

from stressdb.tracker.analysis import variable_teachers
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.reporting import options
from stressdb.tracker.reporting.interface import SummaryRow
from stressdb.tracker.store.stored_run import StoredRun


def summarize_variation(run: StoredRun) -> Iterator[Finding]:
    yield variable_teachers.count_teachers(run)
    mask = variable_teachers.get_variation_mask(run)
    if not mask.any():
        return
    final_sse, initial_sse = variable_teachers.compute_sse_findings(run)
    if run.is_exact and len(run.languages) == 1:  # The likelihood and the predictions are more informative.
        yield SummaryRow("sse", final_sse.value, headline="Mean final SSE")
        return
    scope, subset = ("", "") if mask.all() else (" with variation", f" ({mask.sum():,} of {len(mask):,} teachers)")
    title = f"Frequency mismatch{options.format_generation_suffix(run, 1)}{subset}: mean final SSE"
    yield SummaryRow.from_finding(final_sse, title, f"Mean final SSE{scope}")
    if len(run.study.compute_checkpoint_words()) > 1:
        yield SummaryRow.from_finding(initial_sse, "  before learning", f"Mean initial SSE{scope}")
