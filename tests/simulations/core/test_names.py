"""Names that differ only in Unicode normalization match, and are shown as the study gives them."""

import unicodedata
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.simulations import build_study_model
from support.tableau_files import read_content

import stressdb
from stressdb import StressdbError
from stressdb.simulations.io.tableau_files import read_model

TABLE = "input,output,frequency,*é,Max\nté,té,6,1,0\nté,t,2,0,1\nka,ka,5,0,0\nka,k,1,0,1\n"


@pytest.fixture(params=[("NFC", "NFD"), ("NFD", "NFC")], ids="-".join)
def normalization(request):
    """Write `café.csv` in one normalization form, and return converters to that form and to the other."""
    normalization = SimpleNamespace(
        to_file_form=lambda text: unicodedata.normalize(request.param[0], text),
        to_other_form=lambda text: unicodedata.normalize(request.param[1], text),
    )
    normalization.file = normalization.to_file_form("café.csv")
    Path(normalization.file).write_text(normalization.to_file_form(TABLE), encoding="utf-8")
    return normalization


def test_predictions_match_constraints_and_inputs(normalization):
    Path("new.csv").write_text(normalization.to_other_form(TABLE), encoding="utf-8")
    run = stressdb.run(normalization.file, mirror=False)
    frame = run.predictions(file="new.csv", inputs=[normalization.to_file_form("té")])
    assert frame.overt.tolist() == [normalization.to_other_form("té"), "t"]
    assert frame.predicted.tolist() == pytest.approx([0.75, 0.25], abs=1e-4)
    assert run.predictions(inputs=[normalization.to_other_form("té")]).overt.tolist() == [
        normalization.to_file_form("té"),
        "t",
    ]


@pytest.mark.parametrize("weights", ["*é=3,Max=1", "*é >> Max", "{*é} >> Max"])
def test_tableau_matches_weights_and_inputs(normalization, weights):
    frame = stressdb.tableau(
        normalization.file, normalization.to_other_form(weights), [normalization.to_other_form("té")]
    )
    assert frame.input.tolist() == [normalization.to_file_form("té")] * 2
    assert frame.attrs["weights"][normalization.to_file_form("*é")] > frame.attrs["weights"]["Max"]


def test_typology_matches_inputs(normalization, cli):
    assert (
        normalization.to_file_form("té")
        in cli("typology", normalization.file, "--input", normalization.to_other_form("té")).out
    )


def test_nested_models_match_across_files(normalization, cli):
    Path("other.csv").write_text(normalization.to_other_form(TABLE), encoding="utf-8")
    stressdb.run(normalization.file, {"grammar.without": normalization.to_file_form("*é")}, mirror=False)
    stressdb.run("other.csv", mirror=False)
    assert [row["df"] for row in cli("analyze", "likelihood", 1, 2, "--format", "csv").csv()] == ["", "1"]


def test_one_file_may_mix_normalization_forms(normalization):
    model = read_content(normalization.to_file_form(TABLE) + normalization.to_other_form("té,té,1,1,0\nté,t,1,0,1\n"))
    assert model.tableaux.inputs == [normalization.to_file_form("té"), "ka"]
    assert (model.tableaux.forms[0], model.counts.tolist()) == (normalization.to_file_form("té"), [[7, 3, 5, 1]])


def test_equivalent_constraint_names_are_duplicates(normalization):
    with pytest.raises(StressdbError, match="two constraints named"):
        read_content(normalization.to_file_form(TABLE).replace("Max", normalization.to_other_form("*é")))


def test_column_settings_match_headings(normalization):
    Path("file.csv").write_text(normalization.to_file_form(TABLE.replace("frequency", "données")), encoding="utf-8")
    model = read_model(
        Path("file.csv"), frequency=normalization.to_other_form("données"), ignore=[normalization.to_other_form("*é")]
    )
    assert (model.tableaux.constraints, model.counts.tolist()) == (["Max"], [[6, 2, 5, 1]])


@pytest.mark.parametrize(
    "teacher", ['"PairDistribution" 2 "té" "té" 6 "té" "t" 2', '"Distributions" 1 "" 2 "té" 6 "t" 2']
)
def test_praat_teacher_matches_grammar(normalization, teacher):
    grammar = '"ooTextFile" "OTGrammar" 1 "A" 1 1 0 1 "té" 2 "té" 1 "t" 0'
    Path("grammar.txt").write_text(normalization.to_file_form(grammar), encoding="utf-8")
    Path("teacher.txt").write_text(normalization.to_other_form(f'"ooTextFile" {teacher}'), encoding="utf-8")
    model = read_model(Path("grammar.txt"), Path("teacher.txt"))
    assert (model.tableaux.forms, model.counts.tolist()) == ([normalization.to_file_form("té"), "t"], [[6, 2]])


def test_language_names_match(normalization):
    rule = {"rule": "fixed", "side": "left", "size": 1}
    languages = {
        normalization.to_file_form("Pirahã"): rule,
        "flipped": {"rule": "flip", "of": normalization.to_other_form("Pirahã")},
    }
    model = build_study_model("windows", {"languages": languages})
    assert model.languages[model.get_language_index("flipped")].flip_of == normalization.to_file_form("Pirahã")
    assert model.get_language_index(normalization.to_other_form("Pirahã")) == model.get_language_index(
        normalization.to_file_form("Pirahã")
    )
    with pytest.raises(StressdbError, match="Two languages are named"):
        build_study_model("windows", {"languages": languages | {normalization.to_other_form("Pirahã"): rule}})


def test_settings_match_constraints_and_teachers(normalization):
    teacher, constraint = normalization.to_other_form("café"), normalization.to_other_form("*é")
    settings = {"teachers": teacher, "prior.sds": {constraint: 1e-6}, "prior.means": {constraint: 4}}
    run = stressdb.run(normalization.file, settings, mirror=False)
    assert run.predictions([teacher]).teacher.unique().tolist() == [normalization.to_file_form("café")]
    assert run.grammar(teacher)[normalization.to_file_form("*é")] == pytest.approx(4, abs=1e-3)
    assert build_study_model(normalization.file, {"grammar.without": constraint}).tableaux.constraints == ["Max"]


def test_settings_match_user_defined_constraints(normalization):
    patterns = {normalization.to_file_form("*é"): "1 #"}
    grammar = {
        "own": patterns,
        "constraints": ["WSP", normalization.to_other_form("*é")],
        "without": normalization.to_other_form("*é"),
    }
    assert build_study_model("windows", {"grammar": grammar}).tableaux.constraints == ["WSP"]


def test_analysis_options_match_languages(normalization):
    stored_name, other_name = normalization.to_file_form("Pirahã"), normalization.to_other_form("Pirahã")
    languages = {
        name: {"rule": "fixed", "side": "left", "size": size} for name, size in [(stored_name, 1), ("second", 2)]
    }
    settings = {"languages": languages, "learners": 200, "words": 20, "lengths.max": 4, "typology.factorial": "ot"}
    run = stressdb.run(stressdb.Study(), settings, mirror=False)

    def analyze(name):
        counts = {name: 5, "second": 3}
        frames = run.generations([2], {name: 1}), run.gap([name], counts), run.attestation("language", counts)
        return [frame.to_csv() for frame in frames]

    assert analyze(other_name) == analyze(stored_name)
