"""Summary rows and notes for teachers for which learning diverged."""

from collections.abc import Iterator

from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.tracker.analysis.divergence import compute_divergence
from stressdb.tracker.analysis.interface import Caveat, Finding
from stressdb.tracker.reporting import options
from stressdb.tracker.reporting.interface import SummaryRow
from stressdb.tracker.store.stored_run import StoredRun

TITLE = "Teachers for which learning diverged"


def summarize_divergence(run: StoredRun) -> Iterator[Finding | str]:
    if run.study.has_agents or len(run.study.compute_checkpoint_words()) == 1:
        return
    divergence, generation_suffix = compute_divergence(run), options.format_generation_suffix(run, 1)
    if not divergence.teachers:
        yield divergence.finding
        if divergence.has_sse_increase:
            yield Caveat(f"The mean SSE{generation_suffix} is higher than before learning.")
        return
    yield SummaryRow.from_finding(divergence.finding, TITLE + generation_suffix, TITLE)
    subset = f" for {format_truncated_list(divergence.teachers, 10)}" if len(run.teachers) > 1 else ""
    yield Caveat(
        f"Learning diverged{generation_suffix}{subset}: learners ended further from the teacher than they began. "
        "`stressdb analyze curves` shows the rise in SSE."
    )
