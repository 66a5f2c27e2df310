"""Names, groups and counts for the languages of a tableau file, and the mark of those that only HG generates."""

from dataclasses import replace
from pathlib import Path

import pytest

import stressdb
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.engine.compiler import compile_study
from stressdb.simulations.typology.factorial import enumerate_languages

FORMS = {"faithful": {"pá": "pá", "In2": "C"}, "reduced": {"pá": "B", "In2": "D"}, "gang": {"pá": "pá", "In2": "D"}}
TABLES = {name: {"rule": "table", "forms": forms} for name, forms in FORMS.items()}


def write_tableaux(counts=("", "", "", "")):
    rows = "pá,pá,{},0,1\npá,B,{},1,0\nIn2,C,{},0,2\nIn2,D,{},1,0\n".format(*counts)
    Path("data.csv").write_text(f"Input,Output,Frequency,X,Y\n{rows}", encoding="utf-8")
    return "data.csv"


def compile_model(languages, settings=None, counts=(30, 0, 0, 10)):
    return compile_study(stressdb.study(write_tableaux(counts), settings, languages=languages))[1]


def get_forms(model):
    return {name: model.get_language_forms(name) for name in model.language_indices}


@pytest.mark.parametrize("seconds", [0, 60])
def test_typology_names_languages_and_marks_gang_effect(seconds):
    enumerate_languages.cache_clear()
    table = stressdb.typology(stressdb.study(write_tableaux(), languages=TABLES), "hg", seconds=seconds)
    assert table.attrs["complete"] == bool(seconds)
    assert table.set_index("language").hg_only.to_dict() == {"faithful": False, "reduced": False, "gang": True}
    assert "Only HG generates 1 of these (hg_only), and OT also generates 2." in table.attrs["notes"]


def test_language_with_forms_of_file_teacher_renames_it():
    model = compile_model({"gang": TABLES["gang"] | {"group": "g", "count": 3}}, {"typology.factorial": "hg"})
    first, *others = model.languages
    assert (first.name, first.group, first.count, first.hg_only) == ("gang", "g", 3, True)
    assert [(language.hg_only, language.same_as) for language in others] == [(False, None)] * 2
    assert model.counts[0].tolist() == [30, 0, 0, 10]


def test_teacher_rule_sets_name_group_and_count():
    (language,) = compile_model({"mine": {"rule": "teacher", "group": "g", "count": 2}}).languages
    assert (language.name, language.group, language.count) == ("mine", "g", 2)


def test_generated_rule_renames_hash():
    hashes = stressdb.typology(write_tableaux(), "hg").query("hg_only").language
    model = compile_model({"gang": {"rule": "generated", "of": hashes.item()}}, counts=[""] * 4)
    assert get_forms(model) == {"gang": FORMS["gang"]}


def test_generated_rule_applies_to_stress_study():
    settings = {"languages": False, "lengths.max": 3}
    row = stressdb.typology("windows", "ot", settings).iloc[-1]
    study = stressdb.study("windows", settings, languages={"mine": {"rule": "generated", "of": row.language}})
    assert stressdb.typology(study, "ot").iloc[-1].tolist() == ["mine", *row.tolist()[1:]]


def test_variants_are_normalized_and_matched_in_any_unicode_form():
    forms = {"pa\u0301": {"pa\u0301": 3, "B": 1}, "In2": "C"}
    model = compile_model({"mixed": {"rule": "table", "forms": forms}})
    assert model.probabilities[1].tolist() == [0.75, 0.25, 1, 0]
    assert model.counts[1].tolist() == [22.5, 7.5, 10, 0]


def test_table_file_defines_languages():
    text = "Gloss,faithful,Input,reduced,gang\nfoot,pá,pa\u0301,B,pá\nhand,C,In2,D,D\n"
    Path("languages.csv").write_text(text, encoding="utf-8")
    assert get_forms(compile_model({}, {"typology.table": "languages.csv"})) == FORMS


@pytest.mark.parametrize(
    ("row", "message"), [("In22,C", "unknown input 'In22'.*Did you mean 'In2'"), ("In2,c", "Did you mean 'C'")]
)
def test_table_file_error_has_suggestion(row, message):
    Path("languages.csv").write_text(f"Input,mine\npá,B\n{row}\n", encoding="utf-8")
    with pytest.raises(StressdbError, match=message):
        compile_model({}, {"typology.table": "languages.csv"})


@pytest.mark.parametrize(
    ("languages", "message"),
    [
        ({"a": {"rule": "table", "forms": {"in2": "C"}}}, "input 'in2'.*Did you mean 'In2'"),
        ({"a": {"rule": "table", "forms": {"In2": "B"}}}, "form 'B'.*Choose from: C, D"),
        ({"a": {"rule": "fixed", "side": "left", "size": 1}}, "'fixed', which is a rule of stress"),
        ({"a": {"rule": "generated", "of": "lang-0"}}, "languages.a.of must be a name.*got 'lang-0'"),
        ({"a": {"rule": "teacher", "of": "date"}}, "Did you mean 'data'"),
        ({"a": {"rule": "teacher"}, "b": {"rule": "teacher"}}, "name the same teacher"),
        ({"a": TABLES["gang"] | {"frequencies": {"pá": 1, "In2": 1}}}, "Remove languages.a.frequencies"),
        ({"data": TABLES["reduced"]}, "has the name of the file's own teacher"),
    ],
)
def test_invalid_language_is_rejected(languages, message):
    with pytest.raises(StressdbError, match=message):
        compile_model(languages)


def test_hg_only_changes_only_digest_suffix():
    model = compile_model({}, {"typology.factorial": "hg"})
    unmarked = replace(model, languages=[replace(language, hg_only=None) for language in model.languages])
    assert model.compute_digest() == f"{unmarked.compute_digest()}-hg"


def test_stored_teacher_with_family_keeps_its_responses():
    model = compile_model({"gang": TABLES["gang"] | {"family": "f"}, "reduced": TABLES["reduced"]})
    assert Model.from_bytes(model.to_bytes()).observations.counts.tolist() == [30, 10]
