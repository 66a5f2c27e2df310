"""The command, summary rows, report sections and figure of the analysis `confusion`."""

from collections.abc import Iterator

from stressdb.tracker.analysis.confusion import ANALYSIS
from stressdb.tracker.analysis.interface import Caveat
from stressdb.tracker.reporting import applicability, options
from stressdb.tracker.reporting.interface import Option, Presenter, ReportSection, RowPriority
from stressdb.tracker.reporting.presenters import confusion_figure
from stressdb.tracker.store.stored_run import StoredRun


def summarize(run: StoredRun) -> Iterator[str]:
    if run.study.outcome.ties == "random":
        yield Caveat(
            'Where languages tie on the taught inputs, outcomes were drawn by lot (outcome.ties = "random"), and may '
            "be far from what learners say of the untaught ones."
        )


def _build_outcome_section(subject: str, has_teacher: bool) -> ReportSection:
    return ReportSection(
        "confusion",
        "Nearest languages",
        f"The study's language that is nearest to {subject}.",
        is_applicable=lambda run: run.transmission.has_teacher == has_teacher,
        row_priority=RowPriority("commonest outcomes", lambda table: table.probability),
    )


PRESENTER = Presenter(
    ANALYSIS,
    help="The listed language nearest to each teacher's learners, after one generation or many.",
    example="--generation 100",
    draw=confusion_figure.draw,
    options=[
        Option(
            "generation", "number", "By default the last simulated. Later ones are powers; inf is the long run.", "G"
        ),
        options.TEACHERS,
    ],
    is_applicable=lambda run: len(run.languages) > 1,
    summarize=summarize,
    sections=[
        _build_outcome_section("each teacher's learners", has_teacher=True),
        _build_outcome_section("each learner's final grammar", has_teacher=False),
        ReportSection(
            "confusion-100",
            None,
            "The same after 100 generations.",
            options={"generation": 100},
            is_applicable=lambda run: run.transmission.member_count == 1 and applicability.can_predict_shares(run),
        ),
    ],
)
