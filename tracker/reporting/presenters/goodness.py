"""The command, summary rows, report sections and figure of the analysis `goodness`."""

from collections.abc import Iterator
from functools import partial

from stressdb.tracker.analysis.goodness import ANALYSIS, SIGNIFICANCE_LEVEL, SMALLEST_REPORTED_P, find_rejection
from stressdb.tracker.analysis.interface import Caveat
from stressdb.tracker.reporting import applicability, options
from stressdb.tracker.reporting.interface import Presenter, ReportSection
from stressdb.tracker.reporting.presenters.fit import draw
from stressdb.tracker.store.stored_run import StoredRun


def summarize(run: StoredRun) -> Iterator[str]:
    """Yield a caveat if the observed counts reject the fit."""
    if (p_value := find_rejection(run)) is None:
        return
    p_text = f"p < {SMALLEST_REPORTED_P}" if p_value.value < SMALLEST_REPORTED_P else f"p = {p_value.value:.2g}"
    caveat = (
        f"The observed counts reject this fit ({p_text} in `stressdb analyze goodness`), so the fitted generations, "
        "the expected counts and any chance of a gap are unreliable."
    )
    if p_value.high is not None and p_value.high >= SIGNIFICANCE_LEVEL:
        caveat += f" The interval of p reaches {p_value.high:.2g}, so more learners may reverse the rejection."
    yield Caveat(caveat)


PRESENTER = Presenter(
    ANALYSIS,
    help="The multinomial goodness of the fit, beside a baseline with no learning bias.",
    example="--counts kager",
    draw=partial(draw, baseline=True),
    options=[options.COUNTS, options.START],
    is_applicable=applicability.has_determined_fit,
    summarize=summarize,
    sections=[ReportSection("goodness", "Goodness of fit", None, rank=21)],
)
