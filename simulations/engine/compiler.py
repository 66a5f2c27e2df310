"""Compile a study's settings to its tableaux and languages."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from stressdb.simulations.config.settings import FILE_GRAMMAR_KEYS, MODEL_SETTINGS, Study
from stressdb.simulations.config.transmission_settings import BUILT_IN_NETWORKS
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.names import match_names
from stressdb.simulations.core.snapshots import is_snapshot_key
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.core.text_files import record_files
from stressdb.simulations.engine import learner_settings
from stressdb.simulations.engine.transmission_checks import check_transmission
from stressdb.simulations.io.table_sources import TableSource
from stressdb.simulations.io.tableau_files import read_model
from stressdb.simulations.io.transmission_files import read_confusions, read_network
from stressdb.simulations.stress.lexicons import read_lexicons
from stressdb.simulations.stress.model import build_stress_model
from stressdb.simulations.typology.file_languages import add_listed_languages
from stressdb.simulations.typology.generated_languages import add_factorial_typology, find_generated_forms

ModelCache = dict[tuple[str, tuple[str, ...], tuple[str, ...], tuple[int, ...]], tuple[Study, Model]]
"""Compiled models, each with a study that has the settings that its word lists determine.

The key is the settings, the columns in `effects` and `scales`, and the `id` of each user function, so the caller must
keep the studies alive.
"""


def compile_study(study: Study, cache: ModelCache | None = None) -> tuple[Study, Model]:
    """Return the study with every default filled in, and its model. The runs of a sweep share a `cache`."""
    study = _preserve_column_roles(study, learner_settings.choose_algorithm(study))
    cache = {} if cache is None else cache
    definitions = [*study.grammar.own.values(), *(rule.function for rule in study.languages.values())]
    function_ids = tuple(id(definition) for definition in definitions if callable(definition))
    model_settings = study.model_dump_json(include=MODEL_SETTINGS, exclude_unset=True)
    cache_key = model_settings, tuple(study.effects), tuple(study.scales), function_ids
    if cache_key not in cache:
        with record_files() as files:
            resolved, model = _build_model(study)
        cache[cache_key] = resolved, replace(model, files=tuple(files.items()))
    resolved, model = cache[cache_key]
    study = _match_setting_names(study, model)
    changed_keys = [key for key in ("lengths", "lexicon") if resolved.get_setting(key) != study.get_setting(key)]
    study = study.replace_settings({key: resolved.get_setting(key) for key in changed_keys})
    study = learner_settings.resolve_settings(study, model)
    check_transmission(study, model)
    if study.has_teacher:
        for teacher in study.teachers:
            model.get_language_index(teacher)  # Raises for an unknown name.
    with record_files() as files:
        model = _add_transmission_files(study, model)
    return study, replace(model, files=(*model.files, *files.items())) if files else model


def _add_transmission_files(study: Study, model: Model) -> Model:
    if study.channel.file:
        model = replace(model, confusions=read_confusions(Path(study.channel.file), model.tableaux))
    if study.agents.network not in BUILT_IN_NETWORKS:
        if not (path := Path(study.agents.network)).exists():
            raise StressdbError(f'agents.network must be "complete", "ring" or a file, but there is no file {path}.')
        model = replace(model, network=read_network(path, study.member_count))
    return model


def _preserve_column_roles(original: Study, study: Study) -> Study:
    """If the algorithm has dropped `effects` or `scales` from `original`, keep their columns out of the constraints."""
    for key, headings in [("tableaux.clusters", original.effects), ("tableaux.ignore", original.scales)]:
        if dropped := [name for name in headings if name not in (*study.covariate_columns, *study.get_setting(key))]:
            study = study.replace_settings({key: [*study.get_setting(key), *dropped]})
    return study


def _match_setting_names(study: Study, model: Model) -> Study:
    """Give the names in settings the Unicode normalization that they have in `model`."""
    groups = [language.group for language in model.languages if language.group]
    known_names_by_key = {
        "teachers": list(model.language_indices),
        **dict.fromkeys(["typology.gap", "typology.counts"], groups or list(model.language_indices)),
        **dict.fromkeys(learner_settings.PER_CONSTRAINT_KEYS, model.tableaux.constraints + study.grammar.without),
    }
    for key, known_names in known_names_by_key.items():
        value = study.get_setting(key)
        if not isinstance(value, str) and (names := match_names(value, known_names)) != list(value):
            is_table = isinstance(value, dict)
            matched = dict(zip(names, value.values(), strict=True)) if is_table else list(dict.fromkeys(names))
            study = study.replace_settings({key: matched})
    return study


def _build_model(study: Study) -> tuple[Study, Model]:
    if study.tableaux.file:
        non_defaults = study.model_dump(exclude_defaults=True, exclude={"grammar": FILE_GRAMMAR_KEYS})
        for section in ("lengths", "inputs", "grammar", "lexicon"):
            if non_defaults.get(section):
                raise StressdbError(f"The settings under {section!r} do not apply to a study of a tableau file.")
        model = read_model(
            _get_source(study, study.tableaux.file),
            _get_source(study, study.tableaux.teacher) if study.tableaux.teacher else None,
            effects=list(study.effects),
            scales=list(study.scales),
            **study.tableaux.model_dump(exclude={"file", "teacher"}),
        )
        for name in match_names(study.tableaux.constraints, model.tableaux.constraints):
            if name not in model.tableaux.constraints:
                raise create_unknown_name_error("column in tableaux.constraints", name, model.tableaux.constraints)
        model = _drop_constraints(model, study.grammar.without)
        frequencies = _compute_input_frequencies(model)
        model = add_factorial_typology(study, add_listed_languages(study, model, frequencies), frequencies)
        model = replace(model, snapshots=study.snapshots)
    elif study.tableaux.teacher:
        raise StressdbError("tableaux.teacher needs a Praat grammar or other tableaux in tableaux.file.")
    elif file_settings := study.tableaux.model_dump(exclude_defaults=True, exclude={"file"}):
        raise StressdbError(f"tableaux.{min(file_settings)} needs a tableau file in tableaux.file.")
    elif study.covariate_columns:
        key = f"{'effects' if study.effects else 'scales'}.{study.covariate_columns[0]}"
        raise StressdbError(f"{key} needs a tableau file in tableaux.file.")
    else:
        study, lexicons = read_lexicons(study)
        model = build_stress_model(study, lexicons, add_factorial_typology, find_generated_forms)
    return study, model.mark_duplicate_languages()


def _get_source(study: Study, value: str) -> TableSource:
    """The file or the DataFrame that `tableaux.file` or `tableaux.teacher` refers to by `value`."""
    if not is_snapshot_key(value):
        return Path(value)
    for snapshot in study.snapshots:
        if snapshot.key == value:
            return snapshot
    raise StressdbError(
        f"{value} refers to a DataFrame that this study does not have. Pass the DataFrame again, or use the "
        "study.toml that `stressdb export` writes for its run."
    )


def _compute_input_frequencies(model: Model) -> Floats:
    """Sum a file's input frequencies. An input with none gets the mean, since other languages may cover it."""
    totals = model.frequencies.sum(axis=0)
    return np.where(totals > 0, totals, totals[totals > 0].mean() if totals.any() else 1)


def get_teacher_names(study: Study, model: Model) -> list[str]:
    """Return the names of the study's teachers, and raise if it has none."""
    if not study.has_teacher:
        return [study.placeholder_teacher]
    if not model.languages:
        raise StressdbError(
            "The study has no teacher. Give the file some frequencies: a column of ones, if each row is a "
            "response. Or name a table of responses, or a Praat grammar's PairDistribution or Distributions, "
            "with --set tableaux.teacher=FILE. Or list languages under [languages]."
            if study.tableaux.file
            else "The study has no languages. Add some under [languages], or a word list in lexicon.file. To teach "
            "every language that the constraints generate, add --set typology.factorial=ot."
        )
    return study.teachers or list(model.language_indices)


def _drop_constraints(model: Model, dropped: list[str]) -> Model:
    names = model.tableaux.constraints
    if names and not dropped:
        return model
    dropped = match_names(dropped, names)
    for name in dropped:
        if name not in names:
            raise create_unknown_name_error("constraint in grammar.without", name, names)
    indices = [index for index, name in enumerate(names) if name not in dropped]
    if not indices:
        raise StressdbError("The study has no constraints.")
    tableaux = replace(
        model.tableaux,
        constraints=[names[index] for index in indices],
        violations=model.tableaux.violations.take(indices, axis=1),
    )
    return replace(
        model, tableaux=tableaux, file_weights=None if model.file_weights is None else model.file_weights[indices]
    )
