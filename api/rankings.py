"""Find which rankings a language needs, and why."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from stressdb.simulations.config.loading import StudySource
from stressdb.simulations.config.transmission_settings import Agents, Chains
from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.engine.compiler import compile_study, get_teacher_names
from stressdb.simulations.engine.study_loading import load_study
from stressdb.simulations.ranking.study_rankings import RankingOptions, StudyRankings
from stressdb.simulations.typology.factorial import GENERATED_PREFIX


def ranking(
    study: StudySource,
    teacher: str | Sequence[str] | None = None,
    method: str = "rcd",
    show: str = "strata",
    settings: Mapping[str, Any] | None = None,
    *,
    inputs: Sequence[str] = (),
    choice: int | None = None,
    likeliest: bool = False,
    seconds: float = 60,
) -> pd.DataFrame:
    """The rankings that give a language in Optimality Theory, and the arguments for them.

    With hidden structure or variation, each consistent choice of winners has its own rows, numbered in `choice`.
    `attrs["no_ranking"]` names the teachers that no ranking gives. If that is all of them, a table that needs a ranking
    is replaced by "conflict".

    Args:
        study, settings: As for `run`.
        teacher: One name or several, which may be names from `typology`. By default all the study's teachers.
        method: How to build the strata: "rcd", "bcd" or "lfcd". The last two keep `grammar.faithfulness` low.
        show: The table: "strata", "conditions" (the skeletal basis), "comparative", "tableaux", "necessity",
            "bounded", "choices" or "conflict".
        inputs: Show only these inputs' rows of "tableaux", "comparative" and "bounded".
        choice: Only this choice of winners, counted from 1.
        likeliest: Whether to take only each input's most frequent form as its winner.
        seconds: The limit on each teacher's search.

    Columns:
        teacher, choice, stratum, constraint

    Example:
        stressdb.ranking("windows", "fixed-right-2")
    """
    options = RankingOptions(method.lower(), choice, likeliest, seconds, ensure_list(inputs))
    return load_rankings(study, settings, teacher, options, needs_teacher=show != "bounded").build_table(show)


def load_rankings(
    source: StudySource,
    settings: Mapping[str, Any] | None,
    teachers: str | Sequence[str] | None,
    options: RankingOptions,
    needs_teacher: bool = True,
) -> StudyRankings:
    """Compile a study, with its OT typology if one of `teachers` is a generated language that it lacks."""
    study, names = load_study(source, settings), ensure_list(teachers)
    if study.typology.factorial == "none" and any(str(name).startswith(GENERATED_PREFIX) for name in names):
        study = load_study(study, {"typology.factorial": "ot"})
    study, model = compile_study(study.replace_settings({"chains": Chains(), "agents": Agents()}))
    return StudyRankings(study, model, names or (get_teacher_names(study, model) if needs_teacher else []), options)
