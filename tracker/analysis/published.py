"""Look up the papers' published values in published.toml, and match a study's settings to a reading of a paper."""

import tomllib
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from stressdb.simulations.config.settings import Study
from stressdb.simulations.engine.learner_settings import drop_unused_settings
from stressdb.simulations.engine.study_loading import load_study

IGNORED_SETTINGS = {"learners", "seed", "checkpoints", "spacing", "outcome.criterion"}
"""Settings that affect the precision with which a published result is measured, but not the result."""
POSTER_STUDIES = ("orientation-ngram", "orientation-alignment")
MODIFIED_POSTER_CAVEAT = (
    "The poster's values are not shown, because the settings differ from the built-in reading. "
    "That reading has initial weights of 0, and is a partial recovery of the poster, found by search."
)


@cache
def load_published_data() -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "published.toml").read_text(encoding="utf-8"))


def get_named_counts() -> dict[str, dict[str, int]]:
    """Map each source name that `--counts` accepts to its attested languages by group."""
    return {name: source["counts"] for name, source in load_published_data()["sources"].items()}


def describe_counts_source(study: Study) -> str:
    """Return the source of `typology.counts` as a possessive, such as "Kager's (2012)"."""
    counts = study.typology.counts
    return str(load_published_data()["sources"][counts]["attribution"]) if isinstance(counts, str) else "the study's"


def get_contingency_table() -> dict[str, Any]:
    """Return the poster's table: its `counts`, and the labels of its `rows` and `columns`."""
    return dict(load_published_data()["contingency"])


def get_figure_teachers(teachers: Collection[str]) -> list[str]:
    """Return the teachers of the windows paper's Figure 1 if all are in `teachers`, and otherwise []."""
    figure_teachers = list(load_published_data()["figure_1"]["teachers"])
    return figure_teachers if set(figure_teachers) <= set(teachers) else []


def find_reading(study: Study) -> str | None:
    """Return the name of the built-in reading whose settings match `study`, or None."""
    settings = _get_compared_settings(study)
    return next((name for name in load_published_data()["readings"] if settings == _load_reading_settings(name)), None)


def get_published_values(study: Study) -> dict[str, float]:
    """Return the published values that are comparable with the study's findings, under the keys of the summary."""
    if not (reading := find_reading(study)):
        return {}
    paper = load_published_data()["readings"][reading]["paper"]
    return {
        claim["finding"]: claim["published"]
        for claim in load_published_data()["claims"]
        if "finding" in claim and claim["runs"] == paper
    }


def get_caveats(study: Study) -> list[str]:
    """Return the caveat on the study's reading of a paper. A modified `windows` study inherits its caveat."""
    reading = find_reading(study)
    if not reading and study.name in POSTER_STUDIES:
        return [MODIFIED_POSTER_CAVEAT]
    if not reading and study.name in ("windows", "windows-chains") and study.grammar.align_head == "foot":
        reading = "windows"
    return [load_published_data()["readings"][reading]["caveat"]] if reading else []


def _get_compared_settings(study: Study) -> dict[str, str]:
    parameters = drop_unused_settings(study).to_parameters()
    return {key: value for key, value in parameters.items() if key not in IGNORED_SETTINGS}


@cache
def _load_reading_settings(name: str) -> dict[str, str]:
    return _get_compared_settings(load_study(name))
