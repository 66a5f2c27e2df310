"""Create a study, check it, evaluate its tableaux, or export it for another program."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from stressdb.simulations.config.loading import StudySource
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.engine import tableau_evaluation
from stressdb.simulations.engine.compiler import get_teacher_names
from stressdb.simulations.engine.study_loading import load_study
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.registry import create_learner
from stressdb.simulations.stress.candidates import Candidate
from stressdb.simulations.stress.tableaux import build_tableaux_for_inputs
from stressdb.tracker.runs.plans import resolve_study
lazy from stressdb.results import Run
lazy from stressdb.simulations.engine.learner_checks import run_learner_checks
lazy from stressdb.simulations.engine.study_check import check_study
lazy from stressdb.tracker.reporting.export import export_model

StressFunction = Callable[[str], str | Mapping[str, float] | None]
_ALGORITHMS_BY_THEORY = {"ot": "stochastic-ot", "hg": "noisy-hg", "maxent": "maxent"}


def study(
    source: StudySource = "windows",
    settings: Mapping[str, Any] | None = None,
    *,
    constraints: Mapping[str, str | Callable[[Candidate], float]] | None = None,
    languages: Mapping[str, StressFunction | Mapping[str, Any]] | None = None,
) -> Study:
    """A study, with some settings changed and some constraints and languages added.

    Args:
        source: A built-in study's name, a TOML or tableau file, a DataFrame of tableaux, or a Study.
        settings: Settings to change, under their dotted names.
        constraints: Each is a pattern, or a function from a Candidate to its violations.
        languages: Each is a rule as in TOML, or a function from an input such as "LHL" to its form, to several forms
            with their frequencies, or to None. For a tableau file, the rules are "table", "generated" and "teacher".

    Example:
        stressdb.study("windows", {"words": 500}, constraints={"NonFinality": ") #"})
    """
    added_settings: dict[str, Any] = {}
    if constraints:
        added_settings["grammar.own"] = dict(constraints)
    if languages:
        added_settings["languages"] = {
            name: {"rule": "function", "function": definition} if callable(definition) else dict(definition)
            for name, definition in languages.items()
        }
    return load_study(load_study(source, settings), added_settings)


def check(
    study: StudySource = "windows",
    settings: Mapping[str, Any] | None = None,
    seconds: float = 10,
    theory: str | None = None,
) -> pd.DataFrame:
    """A study's size, its twins, its redundant constraints, and which teachers its theory can represent.

    Args:
        study, settings: As for `run`.
        seconds: How long to look for each teacher's weights or ranking, before giving the finding `unknown`.
        theory: "ot", "hg" or "maxent". By default that of the study's algorithm.

    Columns:
        check, subject, finding, detail

    Example:
        stressdb.check("windows", {"teachers": "fixed-right-3,window-right-3"})
    """
    loaded_study = load_study(study, settings)
    if theory is not None:
        if theory.lower() not in _ALGORITHMS_BY_THEORY:
            raise create_unknown_name_error("theory", theory, _ALGORITHMS_BY_THEORY)
        loaded_study = load_study(loaded_study, {"learning.algorithm": _ALGORITHMS_BY_THEORY[theory.lower()]})
    return add_candidates_note(check_study(*resolve_study(loaded_study), seconds), loaded_study)


def check_learner(
    learner: type[Learner], study: StudySource = "windows", settings: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Put your own learner through the tests that the built-in ones pass, with a few learners of the first teacher.

    Args:
        learner: A subclass of WordLearner or Learner.
        study, settings: As for `run`.

    Columns:
        test, passed

    Example:
        class Still(stressdb.WordLearner):
            def update(self, values, word, random):
                return values
        stressdb.check_learner(Still, settings={"words": 100})
    """
    resolved, model = resolve_study(study, {**(settings or {}), "learning.algorithm": learner})
    return pd.DataFrame(
        run_learner_checks(resolved, model, get_teacher_names(resolved, model)[0]), columns=["test", "passed"]
    )


def tableau(
    study: StudySource | Run = "windows",
    weights: Mapping[str, float] | str | None = None,
    inputs: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The candidates of a study or a run, under one grammar. `attrs["weights"]` has every weight.

    The theory is that of `learning.algorithm` or, if that is not set, a Praat file's own. In OT and Noisy HG, `optimal`
    marks the winners without noise. OT has, in place of a harmony, each loser's `fatal` constraint.

    Args:
        study: As for `run`, or a Run.
        weights: By constraint, or as text such as "A=2,B=1"; the rest are 0. A ranking such as "A, B >> C" gives an
            OT tableau. By default a Praat file's own, or those of the first learner of a run that has one teacher.
        inputs: Only these inputs. In a study of stress they may be any shapes of word.
        settings: As for `run`.

    Columns:
        input, candidate, overt, harmony, probability, and then each constraint's violations

    Example:
        stressdb.tableau("windows", {"WSP": 15, "AlignHeadRight": 10}, ["LLHL"])
    """
    if isinstance(study, Run) and settings:
        raise StressdbError(f"`settings` must be empty if `study` is a Run, got {', '.join(settings)}.")
    if isinstance(study, Run):
        learner = study.stored.learner
        grammar, values = tableau_evaluation.get_default_grammar(learner, is_algorithm_chosen=True)
        if weights is None and len(study.stored.teachers) == 1:
            weights = study.grammar()
    else:
        learner, grammar, values = _load_default_grammar(study, settings)
    is_ranking = isinstance(weights, str) and tableau_evaluation.is_ranking_text(weights)
    if isinstance(weights, str):
        grammar, weights = tableau_evaluation.parse_grammar(weights, grammar, learner.study.learning.noise)
    if (
        tableaux := build_tableaux_for_inputs(ensure_list(inputs), learner.study, grammar.tableaux)
    ) is not grammar.tableaux:
        grammar = grammar.over(tableaux)
    frame = tableau_evaluation.evaluate_tableaux(
        grammar, values if weights is None else tableau_evaluation.to_parameter_vector(grammar, weights), inputs
    )
    if weights is None and learner.model.file_weights is None:
        frame.attrs["notes"] = ["No weights were given, so all the constraints are alike.", *frame.attrs["notes"]]
    if is_ranking:  # Word and LaTeX omit these notes, with the probabilities that they describe.
        frame.attrs["noise_notes"] = list(frame.attrs["notes"])
    return frame


def export_study(
    study: StudySource,
    folder: str | Path,
    format: str = "praat",
    settings: Mapping[str, Any] | None = None,
    teachers: Sequence[str] = (),
    force: bool = False,
) -> list[Path]:
    """Write a study's tableaux and teachers for another program. Returns the files.

    Args:
        study, settings: As for `run`.
        folder: Where to write.
        format: "praat" or "otsoft".
        teachers: Only these teachers. An OTSoft file holds one.
        force: Whether to replace files that exist.

    Example:
        stressdb.export_study("windows", "for-praat", teachers=["window-right-3"])
    """
    learner, grammar, values = _load_default_grammar(study, settings)
    study_teachers = [name for name in learner.study.teachers if learner.study.has_teacher]
    selected_teachers = ensure_list(teachers) or study_teachers or list(learner.model.language_indices)
    return export_model(learner, Path(folder), format, selected_teachers, grammar, values, force)


def _load_default_grammar(source: StudySource, settings: Mapping[str, Any] | None) -> tuple[Learner, Grammar, Floats]:
    study = load_study(source, settings)
    learner = create_learner(*resolve_study(study))
    return learner, *tableau_evaluation.get_default_grammar(
        learner, is_algorithm_chosen="learning.algorithm" in study.get_specified_keys()
    )


def add_candidates_note(frame: pd.DataFrame, study: Study) -> pd.DataFrame:
    if not study.tableaux.file and "grammar.candidates" not in study.get_specified_keys():
        frame.attrs["notes"].append('Each candidate has one foot. For any number, set grammar.candidates = "feet".')
    return frame
