"""Build tableaux for inputs outside a run's training data, as in a wug test."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.names import match_name, match_names, normalize_name
from stressdb.simulations.io.sheets import read_sheet
from stressdb.simulations.io.table_sources import TableSource
from stressdb.simulations.io.tableau_files import read_model
from stressdb.simulations.stress.lexicons import get_lexicon_rules, read_lexicons
from stressdb.simulations.stress.model import build_stress_model
from stressdb.simulations.stress.tableaux import build_tableaux_for_inputs
from stressdb.tracker.store.stored_run import StoredRun


def read_test_file(run: StoredRun, source: TableSource) -> Model:
    """Read the tableaux and any responses of a tableau file or word list, with the run's constraints in order."""
    constraints = run.model.tableaux.constraints
    if not run.study.tableaux.file and isinstance(source, Path) and not _has_constraint_name(source, constraints):
        return _read_word_list(run.study, source)
    study, excluded = run.study, run.study.grammar.without
    model = read_model(
        source,
        ignore=study.tableaux.ignore,
        constraints=[*constraints, *excluded],
        clusters=study.tableaux.clusters,
        effects=list(study.effects),
        scales=list(study.scales),
        input_aliases=_find_input_columns(run.model),
        is_test_file=True,
    )
    file_constraints = match_names(model.tableaux.constraints, dict.fromkeys([*constraints, *excluded]))
    mismatches = {
        "lacks": [name for name in constraints if name not in file_constraints],
        "also has": [name for name in file_constraints if name not in constraints and name not in excluded],
    }
    if problems := [f"it {verb} {', '.join(names[:8])}" for verb, names in mismatches.items() if names]:
        raise StressdbError(f"{source} must have the constraints of run {run.run_id}, but {' and '.join(problems)}.")
    violations = model.tableaux.violations[:, [file_constraints.index(name) for name in constraints]]
    tableaux = replace(model.tableaux, constraints=constraints, violations=violations)
    languages = [replace(language, name=match_name(language.name, run.teachers)) for language in model.languages]
    return replace(model, tableaux=tableaux, languages=languages)


def build_model_for_inputs(run: StoredRun, inputs: Sequence[str]) -> Model:
    """Return `run.model` or, if `inputs` includes a new word shape, a model that has only `inputs`."""
    model = run.model
    tableaux = build_tableaux_for_inputs(inputs, run.study, model.tableaux)
    if tableaux is model.tableaux:
        return model
    input_indices = np.array([model.tableaux.input_indices.get(name, -1) for name in tableaux.inputs])
    form_indices = np.array([model.tableaux.form_indices.get(form, -1) for form in tableaux.form_indices])
    frequencies = model.frequencies[:, input_indices] * (input_indices >= 0)
    probabilities = model.probabilities[:, form_indices] * (form_indices >= 0)
    return Model(tableaux, model.languages, frequencies, probabilities)


def _find_input_columns(model: Model) -> list[str]:
    """The headings of the columns whose levels are the names of inputs."""
    columns = model.observations.columns if model.observations else {}
    return [name for name, factor in columns.items() if set(factor.levels) <= model.tableaux.input_indices.keys()]


def _has_constraint_name(file: Path, constraints: list[str]) -> bool:
    """Return whether the first rows of `file` contain one of `constraints`, which marks it as a tableau file."""
    first_rows = read_sheet(file, has_columns=lambda _: False).get_leading_rows()
    text = normalize_name("\n".join("\t".join(row.cells) for row in first_rows))
    return any(normalize_name(name) in text for name in constraints)


def _read_word_list(study: Study, file: Path) -> Model:
    """Read a word list in which each row counts as one response, or as its frequency if it has one."""
    heavy_values = {str(rule.heavy) for rule in get_lexicon_rules(study).values() if study.takes_shapes_from_lexicon}
    if len(heavy_values) > 1:
        raise StressdbError(
            f"`file` can be a word list only if the run's word lists have the same `heavy` setting, got "
            f"{', '.join(sorted(heavy_values))}. Specify the word shapes with --input instead."
        )
    default_heavy = "none" if study.inputs.heavy == "none" else "both"
    settings = {"lexicon.file": str(file), "lexicon.heavy": next(iter(heavy_values), default_heavy)}
    if len(rules := list(get_lexicon_rules(study).values())) == 1:  # The answers are written like the run's list.
        keys = ("notation", "apostrophe", "diphthongs", "onsets", "unmarked")
        settings |= {f"lexicon.{key}": getattr(rules[0], key) for key in keys}
    return build_stress_model(*read_lexicons(Study(grammar=study.grammar).replace_settings(settings)))
