"""Compile a study's languages to input frequencies and overt form probabilities."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, SupportsFloat

import numpy as np

from stressdb.simulations.config.language_rules import LanguageRule
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.model import Language, Model, check_language_count
from stressdb.simulations.core.names import match_name, unify_names
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.stress.language_tables import read_language_table
from stressdb.simulations.stress.lexicons import Lexicon
from stressdb.simulations.stress.notations import Notation, StressNotation, parse_overt_form
from stressdb.simulations.stress.rules import apply_stress_rule, map_flipped_forms

Forms = dict[str, dict[str, float]]
"""For each input, the relative frequency of each overt form."""
FormFinder = Callable[[Tableaux, str, str], Forms]
"""Returns a generated language's forms, given its name and the key of the setting that has the name."""


class Definition(NamedTuple):
    """A language with its unnormalized frequencies."""

    language: Language
    forms: Forms
    input_frequencies: Floats


def compile_languages(
    study: Study,
    tableaux: Tableaux,
    default_frequencies: Floats,
    lexicons: list[Lexicon],
    find_forms: FormFinder | None,
) -> Model:
    """Build the model of a study's languages. Those that give no input frequencies get `default_frequencies`."""
    teacher_lexicons = {lexicon.name: lexicon for lexicon in lexicons if lexicon.is_teacher}
    lexicon_rules = {name: lexicon.rule for name, lexicon in teacher_lexicons.items()}
    notation = StressNotation(tableaux)
    rules = collect_rules(study, lexicon_rules, notation)
    check_language_count(len(rules) * (1 + study.typology.flips), len(tableaux.forms))
    definitions: dict[str, Definition] = {}
    for name, rule in sorted(rules.items(), key=lambda pair: pair[1].rule == "flip"):
        language = _create_language(name, rule)
        if lexicon := teacher_lexicons.get(name):
            frequencies = np.array([lexicon.input_counts.get(input_name, 0.0) for input_name in tableaux.inputs])
            definitions[name] = Definition(language, lexicon.forms, frequencies)
        elif rule.rule == "teacher":
            raise StressdbError(f"languages.{name}.rule is 'teacher', which needs a tableau file in tableaux.file.")
        elif rule.rule != "flip":
            definitions[name] = define_language(name, rule, notation, default_frequencies, find_forms)
        elif (source_name := match_name(str(rule.of), definitions)) not in definitions:
            raise create_unknown_name_error(f"language for {name} to flip", rule.of, definitions)
        elif flip := _create_flip(language, definitions[source_name]):
            definitions[name] = flip
        else:
            raise StressdbError(f"{rule.of} cannot be flipped: its primary stress is neither its first nor its last.")
    if study.typology.flips:
        _add_missing_flips(definitions)
    return build_language_model(notation, list(definitions.values()))


def define_language(
    name: str, rule: LanguageRule, notation: Notation, default_frequencies: Floats, find_forms: FormFinder | None
) -> Definition:
    """Define a language whose rule depends on no other language or word list."""
    if rule.rule == "generated":
        assert find_forms is not None
        forms = find_forms(notation.tableaux, str(rule.of), f"languages.{name}.of")
    else:
        forms = _generate_forms(name, rule, notation)
    frequencies = _get_input_frequencies(name, rule, notation, default_frequencies)
    return Definition(_create_language(name, rule), forms, frequencies)


def _create_language(name: str, rule: LanguageRule) -> Language:
    side = rule.side if isinstance(rule.side, str) else None
    size = rule.size if isinstance(rule.size, int) else None
    return Language(name, rule.family or rule.rule, side, size, rule.group, rule.count)


def build_language_model(notation: Notation, definitions: list[Definition]) -> Model:
    """Validate and normalize `definitions`."""
    tableaux = notation.tableaux
    languages = [definition.language for definition in definitions]
    probabilities = np.array(
        [_compute_probabilities(language.name, forms, notation) for language, forms, _ in definitions]
    ).reshape(len(languages), len(tableaux.forms))
    frequencies = np.array([definition.input_frequencies for definition in definitions])
    frequencies = frequencies.reshape(len(languages), len(tableaux.inputs)) * (tableaux.sum_by_input(probabilities) > 0)
    totals = frequencies.sum(axis=1, keepdims=True)
    if not totals.all():
        name = languages[totals.argmin()].name
        raise StressdbError(f"{name} teaches nothing: none of its inputs has both a form and a frequency.")
    return Model(tableaux, languages, frequencies / totals, probabilities)


def _create_flip(language: Language, source: Definition) -> Definition | None:
    """Define `language` as `source` with its primary stress at the opposite end. None if it is at neither end."""
    flipped_forms = map_flipped_forms([form for variants in source.forms.values() for form in variants])
    if flipped_forms is None:
        return None
    forms: Forms = {input_name: defaultdict(int) for input_name in source.forms}
    for input_name, variants in source.forms.items():
        for form, frequency in variants.items():
            forms[input_name][flipped_forms[form]] += frequency
    return Definition(replace(language, flip_of=source.language.name), forms, source.input_frequencies)


def _add_missing_flips(definitions: dict[str, Definition]) -> None:
    """Add `NAME-flipped` for each language that can be flipped, and that neither is nor has a flip."""
    flips = [definition.language for definition in definitions.values() if definition.language.flip_of]
    paired_names = {name for language in flips for name in (language.name, language.flip_of)}
    for name in [name for name in definitions if name not in paired_names]:
        if (flip_name := f"{name}-flipped") in definitions:
            raise StressdbError(f"The flip of {name} needs the name {flip_name}, which is taken.")
        if flip := _create_flip(Language(flip_name, "flip"), definitions[name]):
            definitions[flip_name] = flip


def collect_rules(study: Study, lexicon_rules: dict[str, LanguageRule], notation: Notation) -> dict[str, LanguageRule]:
    """Every language's rule, from the word lists, `languages` and `typology.table`."""
    rules: dict[str, LanguageRule] = {}
    named_rules = list(_expand_rules(lexicon_rules | study.languages))
    if study.typology.table is not None:
        named_rules += read_language_table(Path(study.typology.table), notation)
    for name, (_, rule) in zip(unify_names([name for name, _ in named_rules]), named_rules, strict=True):
        if name in rules:
            raise StressdbError(
                f"Two languages are named {name!r}. A list of sides or sizes needs {{side}} or {{size}} in the name."
            )
        rules[name] = rule
    return rules


def _expand_rules(rules: Mapping[str, LanguageRule]) -> Iterator[tuple[str, LanguageRule]]:
    """Yield a rule for each combination of `side` and `size`, with `{side}` and `{size}` substituted."""
    for template, rule in rules.items():
        for side, size in product(*(value if isinstance(value, list) else [value] for value in (rule.side, rule.size))):
            name, group, source_name = (
                text and text.replace("{side}", str(side)).replace("{size}", str(size))
                for text in (template, rule.group, rule.of)
            )
            yield str(name), rule.model_copy(update={"side": side, "size": size, "group": group, "of": source_name})


def _generate_forms(name: str, rule: LanguageRule, notation: Notation) -> Forms:
    tableaux = notation.tableaux
    raw_forms: dict[str, Any]
    if rule.rule == "table":
        raw_forms = {_resolve_input(name, text, notation): form for text, form in rule.forms.items()}
    elif callable(rule.function):
        raw_forms = {input_name: rule.function(input_name) for input_name in tableaux.inputs}
    elif rule.rule == "function":
        raise StressdbError(f"{name} is a Python function, which only the Python API can give.")
    else:
        return {syllables: {parse_overt_form(apply_stress_rule(rule, syllables)): 1} for syllables in tableaux.inputs}
    return {
        input_name: {
            notation.parse_form(str(form), input_name): frequency
            for form, frequency in (forms if isinstance(forms, Mapping) else {str(forms): 1}).items()
        }
        for input_name, forms in raw_forms.items()
        if forms is not None
    }


def _get_input_frequencies(name: str, rule: LanguageRule, notation: Notation, default_frequencies: Floats) -> Floats:
    frequencies = {_resolve_input(name, text, notation): value for text, value in rule.frequencies.items()}
    if not frequencies:
        return default_frequencies
    if missing := [text for text in rule.forms if _resolve_input(name, text, notation) not in frequencies]:
        raise StressdbError(f"{name} gives frequencies, but none for {missing[0]}.")
    return np.array([frequencies.get(input_name, 0.0) for input_name in notation.tableaux.inputs])


def _compute_probabilities(name: str, forms: Forms, notation: Notation) -> Floats:
    """Validate the `forms` of the language `name`, and normalize them to P(overt form | input)."""
    tableaux = notation.tableaux
    probabilities = np.zeros(len(tableaux.forms))
    for input_name, variants in forms.items():
        for form, frequency in variants.items():
            if (input_name, form) not in tableaux.form_indices:
                raise StressdbError(
                    f"{name} gives {input_name} the form {form!r}, which no candidate has. "
                    f"{notation.describe_forms(form, input_name)}"
                )
            if not (isinstance(frequency, SupportsFloat) and 0 <= float(frequency) < np.inf):
                raise StressdbError(
                    f"{name} gives the form {form} of {input_name} the frequency {frequency!r}. "
                    "It must be a finite number, at least 0."
                )
        for form, frequency in variants.items():
            probabilities[tableaux.form_indices[input_name, form]] = frequency and frequency / sum(variants.values())
    return probabilities


def _resolve_input(name: str, text: str, notation: Notation) -> str:
    """Parse `text`, which the language `name` gives, as one of the study's inputs."""
    input_name = notation.parse_input(text)
    if input_name not in notation.tableaux.input_indices:
        raise StressdbError(f"{name} has the input {text!r}, which the study lacks. {notation.describe_inputs(text)}")
    return input_name
