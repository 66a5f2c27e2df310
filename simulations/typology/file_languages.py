"""Add a study's `languages` and `typology.table` to the teachers of a tableau file."""

from dataclasses import replace

import numpy as np

from stressdb.simulations.config.language_rules import LanguageRule
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.model import FILE_FAMILY, Language, Model, check_language_count
from stressdb.simulations.core.names import match_name, unify_names
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.stress.languages import build_language_model, collect_rules, define_language
from stressdb.simulations.stress.notations import FileNotation
from stressdb.simulations.typology.generated_languages import append_languages, find_generated_forms

FILE_RULES = ("table", "generated", "teacher", "function")


def add_listed_languages(study: Study, model: Model, default_frequencies: Floats) -> Model:
    """Append the study's languages to `model`. One that has the forms of a file's teacher renames that teacher."""
    _check_settings(study)
    notation = FileNotation(model.tableaux)
    if not (rules := collect_rules(study, {}, notation)):
        return model
    check_language_count(len(model.languages) + len(rules), len(model.tableaux.forms))
    names_by_teacher: dict[int, str] = {}
    for name in [name for name, rule in rules.items() if rule.rule == "teacher"]:
        if (other := names_by_teacher.setdefault(_get_teacher_index(name, rules[name], model), name)) != name:
            raise StressdbError(f"languages.{other} and languages.{name} name the same teacher. Remove one.")
    definitions = [
        define_language(name, rule, notation, default_frequencies, find_generated_forms)
        for name, rule in rules.items()
        if rule.rule != "teacher"
    ]
    listed, new_indices = build_language_model(notation, definitions), []
    for index, (language, probabilities) in enumerate(zip(listed.languages, listed.probabilities, strict=True)):
        matches = np.flatnonzero(np.isclose(model.probabilities, probabilities, rtol=1e-9, atol=0).all(axis=1))
        unnamed = [teacher for teacher in matches.tolist() if teacher not in names_by_teacher]
        if not unnamed:
            new_indices.append(index)
        elif rules[language.name].frequencies:
            raise StressdbError(
                f"{language.name} has the forms of the file's teacher {model.languages[unnamed[0]].name!r}, whose "
                f"frequencies are in the file. Remove languages.{language.name}.frequencies."
            )
        else:
            same_name_index = model.language_indices.get(language.name, -1)
            names_by_teacher[same_name_index if same_name_index in unnamed else unnamed[0]] = language.name
    teachers = list(model.languages)
    for index, name in names_by_teacher.items():
        teachers[index] = Language(
            name, rules[name].family or FILE_FAMILY, group=rules[name].group, count=rules[name].count
        )
    model = append_languages(
        replace(model, languages=teachers),
        [listed.languages[index] for index in new_indices],
        listed.frequencies[new_indices],
        listed.probabilities[new_indices],
        listed.frequencies[new_indices] * default_frequencies.sum(),
    )
    _check_unique_names(model)
    return model


def _check_settings(study: Study) -> None:
    if study.typology.flips:
        raise StressdbError("typology.flips moves stresses, so it does not apply to a study of a tableau file.")
    for name, rule in study.languages.items():
        if rule.rule not in FILE_RULES:
            raise StressdbError(
                f"languages.{name}.rule is {rule.rule!r}, which is a rule of stress. "
                "In a study of a tableau file it must be 'table', 'generated' or 'teacher'."
            )
        if rule.side or rule.size:
            key = "side" if rule.side else "size"
            raise StressdbError(f"languages.{name}.{key} does not apply to a study of a tableau file.")
        if rule.family == FILE_FAMILY:
            raise StressdbError(f"languages.{name}.family cannot be {FILE_FAMILY!r}, which marks a file's teachers.")


def _get_teacher_index(name: str, rule: LanguageRule, model: Model) -> int:
    """The file's teacher that `rule.of` names. The default is the only teacher, or else the one called `name`."""
    if not model.languages:
        raise StressdbError(
            f"languages.{name}.rule is 'teacher', but the file has no frequencies, and so no teacher. "
            'Use rule = "table" with `forms`.'
        )
    if rule.of is None and len(model.languages) == 1:
        return 0
    if (teacher := match_name(rule.of or name, model.language_indices)) not in model.language_indices:
        raise create_unknown_name_error(f"teacher for languages.{name}.of:", teacher, model.language_indices)
    return model.language_indices[teacher]


def _check_unique_names(model: Model) -> None:
    seen_names = set()
    for name in unify_names([language.name for language in model.languages]):
        if name in seen_names:
            raise StressdbError(
                f"The language {name!r} has the name of the file's own teacher, which has other forms. "
                'Choose another name, or rename that teacher with rule = "teacher".'
            )
        seen_names.add(name)
