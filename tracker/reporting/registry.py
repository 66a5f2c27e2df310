"""The registry of analyses, which the summary, the report, MLflow and the command line all iterate over."""

from collections.abc import Iterator
from importlib import import_module

from stressdb.simulations.core.errors import create_unknown_name_error
from stressdb.tracker.reporting.interface import Presenter, ReportSection
from stressdb.tracker.store.stored_run import StoredRun

_PRESENTER_MODULES = [  # Modules of `presenters/` that define PRESENTER, in the order of the summary.
    "success",
    "generations",
    "survival",
    "variation",
    "curves",
    "attestation",
    "likelihood",
    "weights",
    "effects",
    "predictions",
    "harmony",
    "constraints",
    "validation",
    "confusion",
    "fit",
    "gap",
    "goodness",
    "evidence",
    "flip",
]
PRESENTERS: list[Presenter] = [
    import_module(f"{__package__}.presenters.{name}").PRESENTER for name in _PRESENTER_MODULES
]


def get_presenter(name: str) -> Presenter:
    for presenter in PRESENTERS:
        if presenter.name == name:
            return presenter
    raise create_unknown_name_error("analysis", name, [presenter.name for presenter in PRESENTERS])


def list_report_sections(run: StoredRun) -> Iterator[tuple[Presenter, ReportSection]]:
    """Return the report sections that apply to `run`, with their presenters, in ascending order of rank."""
    sections = [
        (presenter, section)
        for presenter in PRESENTERS
        if presenter.is_applicable(run.require_finished())
        for section in presenter.sections
        if section.is_applicable(run)
    ]
    return iter(sorted(sections, key=lambda pair: pair[1].rank))
