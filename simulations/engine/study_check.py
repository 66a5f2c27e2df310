"""Check a study without running it."""

import numpy as np
import pandas as pd

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core import progress
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.core.model import Model
from stressdb.simulations.engine.transmission import create_transmission
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.learners.registry import get_learner_class
from stressdb.simulations.ranking.bounded_candidates import iter_bounded_winners
from stressdb.simulations.typology.redundancy import find_redundant_constraints
from stressdb.simulations.typology.representability import has_variation
from stressdb.simulations.typology.verdicts import (
    check_teachers,
    find_conflicting_inputs,
    format_grammar,
    is_noisy_theory,
    is_ranking_theory,
)

MAX_EXPLAINED_TEACHERS = 5


def check_study(study: Study, model: Model, timeout: float) -> pd.DataFrame:
    """Tabulate a study's size, duplicate languages, excluded words, redundant constraints and teachers' verdicts.

    `timeout` limits each search for a grammar that represents a teacher, in seconds.
    """
    tableaux, theory, transmission = model.tableaux, get_learner_class(study).theory, create_transmission(study)
    floor, is_ranking = study.learning.least_weight, is_ranking_theory(theory)
    teachers = [name for name in study.teachers if study.has_teacher] or list(model.language_indices)
    learner_count = (
        study.learners * transmission.learners_per_replicate * (len(teachers) if transmission.has_teacher else 1)
    )
    sizes = {name: len(getattr(tableaux, name)) for name in ("inputs", "forms", "candidates", "constraints")}
    sizes |= {
        "languages": len(model.languages),
        "teachers": len(teachers),
        "learners": learner_count,
        "words": learner_count * study.words,
    }
    rows = [("size", name, f"{size:,}", "") for name, size in sizes.items()]
    rows += [
        ("language", language.name, "identical", f"has the forms of {language.same_as}")
        for language in model.languages
        if language.same_as
    ]
    rows += [
        ("word", word, "left out", f"line {line} of {name}: a word {kind}")
        for name, line, word, kind in model.excluded_words
    ]
    rows += [
        (f"words of {name}", subject, finding, detail)
        for name, subject, finding, detail in model.word_readings
        if name in teachers or name not in model.language_indices
    ]
    # A user-defined theory is checked as MaxEnt, which may represent different languages.
    suffix = "" if is_noisy_theory(theory) or issubclass(theory, MaxEnt) else ", in MaxEnt"
    rows += [
        (f"constraint{suffix}", name, "redundant", reason)
        for name, reason in find_redundant_constraints(tableaux, floor, is_ranking)
    ]
    impossible_count = 0
    for index, (finding, values) in enumerate(check_teachers(study, model, teachers, timeout, theory)):
        detail = "" if values is None else format_grammar(values, tableaux.constraints, is_ranking)
        if finding == "impossible" and (impossible_count := impossible_count + 1) <= MAX_EXPLAINED_TEACHERS:
            detail = _explain_impossible_teacher(study, model, teachers[index], timeout, theory)
        rows.append((f"teacher{suffix}", teachers[index], finding, detail))
        progress.report("Checking", index + 1, len(teachers))
    table = pd.DataFrame(rows, columns=["check", "subject", "finding", "detail"])
    table.attrs["notes"] = [*model.reading_notes, f"The teachers are checked in {_describe_theory(theory, floor)}."]
    if impossible_count > MAX_EXPLAINED_TEACHERS:
        table.attrs["notes"].append(
            f"Only the first {MAX_EXPLAINED_TEACHERS} that are impossible are explained: "
            "--set teachers=NAME explains another."
        )
    return table


def _describe_theory(theory: type[Grammar], floor: float) -> str:
    if is_ranking_theory(theory):
        return "OT"
    bound = f"no weight below {floor:g}" if floor > -np.inf else "weights of any sign"
    return f"{'HG' if is_noisy_theory(theory) else 'MaxEnt'}, with {bound}"


def _explain_impossible_teacher(study: Study, model: Model, teacher: str, timeout: float, theory: type[Grammar]) -> str:
    probabilities = model.probabilities[model.get_language_index(teacher)]
    if is_ranking_theory(theory) or study.learning.least_weight >= 0:
        bounded = iter_bounded_winners(model.tableaux, probabilities, "ot" if is_ranking_theory(theory) else "hg")
        if texts := [form.text for form in bounded]:
            return format_truncated_list(texts, 3)
    if not is_noisy_theory(theory) and has_variation(probabilities):
        return "no weights give its exact frequencies, as is usual with counts; `stressdb run` finds the nearest"
    if not (input_indices := find_conflicting_inputs(study, model, teacher, timeout, theory)):
        return ""
    forms = model.get_language_forms(teacher)
    mappings = [f"{name} → {forms[name]}" for name in (model.tableaux.inputs[index] for index in input_indices)]
    return f"no grammar gives {'all of ' if len(mappings) > 1 else ''}{format_truncated_list(mappings, 8)}"
