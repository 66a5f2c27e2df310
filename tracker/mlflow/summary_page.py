"""The artifact that holds a run's summary: one self-contained HTML file with its findings, notes and figures.

MLflow previews it under Artifacts. `page_head.html` also displays it at the top of the run's page.
"""

import base64
import hashlib
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

lazy from jinja2 import Environment, StrictUndefined, Template

from stressdb.tracker.analysis import selection
from stressdb.tracker.mlflow.content import format_headline_name
from stressdb.tracker.mlflow.teacher_metrics import describe_metrics
from stressdb.tracker.reporting.display_tables import DisplayTable, build_display_frame
from stressdb.tracker.reporting.number_format import format_number
from stressdb.tracker.reporting.summary import format_heading, summarize_run
from stressdb.tracker.store.stored_run import StoredRun


@dataclass(frozen=True)
class SummaryPage:
    """The parts of the page that can change after the run has finished."""

    heading: str
    note: str | None
    tags: list[str]
    captions: Mapping[str, str]
    """Figure captions, by artifact path."""
    external_annotations: list[tuple[str, str]]
    """The label and value of each stored annotation that this mirror's entries do not have."""
    teachers_url: str

    def compute_digest(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()

    def render_html(self, run: StoredRun, read_artifact: Callable[[str], bytes]) -> str:
        table = build_display_frame(summarize_run(run))
        images = {
            path: base64.b64encode(read_artifact(path)).decode() for path in self.captions if path.endswith(".svg")
        }
        return _load_template().render(
            asdict(self),
            columns=list(table.columns),
            rows=table.to_numpy().tolist(),
            notes=table.attrs["notes"],
            subset_notes=selection.get_truncation_notes(
                run, selection.select_top_teachers(run), "The artifacts have them all."
            ),
            teacher_metrics=describe_metrics(run),
            missing_headlines=_describe_missing_headlines(run),
            images=images,
            maps=[],
        )


def _describe_missing_headlines(run: StoredRun) -> list[str]:
    """Return the metric name of each headline that has no finite value, with the text that replaces the value."""
    return [
        f"{format_headline_name(run, finding)} ({format_number(finding.value, finding.unit) or finding.missing_label})"
        for finding in summarize_run(run).findings
        if finding.headline and not math.isfinite(finding.value)
    ]


def build_page(
    run: StoredRun, captions: Mapping[str, str], external_annotations: list[tuple[str, str]], teachers_url: str
) -> SummaryPage:
    return SummaryPage(
        format_heading(run), run.row.note, list(run.read_tags()), captions, external_annotations, teachers_url
    )


def render_sweep_html(
    heading: str, table: DisplayTable, notes: list[str], note: str | None, figures: Mapping[str, tuple[str, bytes]]
) -> str:
    """Render a large sweep's page, with its `figures` (a caption and an SVG each) above its table."""
    page = SummaryPage(heading, note, tags=[], captions={}, external_annotations=[], teachers_url="")
    maps = [(caption, base64.b64encode(image).decode()) for caption, image in figures.values()]
    return _load_template().render(
        asdict(page), columns=table.headings, rows=table.rows, notes=notes, images={}, maps=maps, missing_headlines=[]
    )


@cache
def _load_template() -> Template:
    source = Path(__file__).with_name("summary.html.jinja").read_text(encoding="utf-8")
    return Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True).from_string(source)
