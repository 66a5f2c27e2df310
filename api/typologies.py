"""List the languages that a study's constraints generate, and the implications that hold in all of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from stressdb.simulations.config.loading import StudySource
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import create_unknown_name_error
from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.core.model import Model
from stressdb.simulations.engine.compiler import compile_study
from stressdb.simulations.engine.study_loading import load_study
from stressdb.simulations.typology.factorial import Theory
from stressdb.simulations.typology.implications import build_implication_table
from stressdb.simulations.typology.typology_table import build_typology_table
from stressdb.studies import add_candidates_note


def typology(
    study: StudySource = "windows",
    theory: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seconds: float = 300,
) -> pd.DataFrame:
    """Every language that a study's constraints generate, a row each, with the largest volume first.

    `grammar` is a ranking or weights that generate it. A sampled volume has a 95% interval, `low` to `high`.
    In HG, `hg_only` says whether no ranking generates it.
    `attrs["not_generated"]` names the study's languages that are not among them, and `attrs["complete"]` is False if
    the list is only a sample.

    Args:
        study, settings: As for `run`.
        theory: "ot" or "hg". By default the study's `typology.factorial`, or else "ot".
        seconds: How long to search, before falling back on a sample.

    Columns:
        language, volume, count, twins, grammar, and then the form of each input

    Example:
        stressdb.typology("windows", "hg")
    """
    loaded_study, model, resolved_theory = _compile_for_typology(study, theory, settings)
    return add_candidates_note(build_typology_table(model, resolved_theory, seconds), loaded_study)


def implications(
    study: StudySource = "windows",
    theory: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seconds: float = 300,
    inputs: Sequence[str] = (),
) -> pd.DataFrame:
    """The implicational universals of a study's typology, a row each.

    Every language that gives `input` its `form` gives `implied_input` its `implied_form`. Mappings that no language
    has, or that every language has, are left out. A language with forms in free variation has each of them.

    Args:
        study, settings: As for `run`.
        theory: As for `typology`.
        seconds: How long to search for the languages. It is an error if the search does not finish.
        inputs: Only the implications among these inputs.

    Columns:
        input, form, implied_input, implied_form

    Example:
        stressdb.implications("windows", "ot", inputs=["LLL", "LHL", "LLLL"])
    """
    loaded_study, model, resolved_theory = _compile_for_typology(study, theory, settings)
    table = build_implication_table(model.tableaux, resolved_theory, seconds, ensure_list(inputs))
    return add_candidates_note(table, loaded_study)


def _compile_for_typology(
    source: StudySource, theory: str | None, settings: Mapping[str, Any] | None
) -> tuple[Study, Model, Theory]:
    study = load_study(source, settings)
    theory = theory.lower() if theory else study.typology.factorial.replace("none", "ot")
    if theory not in ("ot", "hg"):
        raise create_unknown_name_error("theory", theory, ["ot", "hg"])
    _, model = compile_study(study.replace_settings({"typology.factorial": "none", "teachers": []}))
    return study, model, "ot" if theory == "ot" else "hg"
