"""Columns of speakers, items and numbers: those recognized by their headings, and those that settings name."""

import unicodedata
from pathlib import Path

import pytest

import stressdb
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.observations import get_cluster_kind
from stressdb.simulations.engine.compiler import compile_study
from stressdb.simulations.io.tableau_files import read_model
from stressdb.tracker.analysis.new_words import read_test_file
from stressdb.tracker.runs.sweep_plans import plan_sweep

RATES = "input,output,frequency,A,B,rate,group|x,a,1,1,0,1.5,7|x,b,3,0,1,1.5,7|x,a,4,1,0,2,8|x,b,2,0,1,2.0,8"


def write_lines(lines, name="file.csv"):
    Path(name).write_text(lines.replace("|", "\n"), encoding="utf-8")
    return Path(name)


def read_lines(lines, **settings):
    return read_model(write_lines(lines), **settings)


def decode_columns(model):
    return {name: [levels[code] for code in codes] for name, (levels, codes) in model.observations.columns.items()}


def test_declared_numeric_columns_are_not_constraints():
    model = read_lines(RATES, scales=["rate"], effects=["group"])
    assert model.tableaux.constraints == ["A", "B"]
    assert decode_columns(model) == {"rate": ["1.5", "1.5", "2.0", "2.0"], "group": ["7", "7", "8", "8"]}
    assert not any("left out" in note for note in model.reading_notes)
    assert model.observations.find_cluster_columns(["group"]) == {"group": "declared"}


def test_column_has_name_in_setting_whatever_its_normalization():
    name = unicodedata.normalize("NFD", "débit")
    assert name in read_lines(RATES.replace("rate", "débit"), scales=[name], clusters=["group"]).observations.columns


def test_scale_accepts_decimal_comma():
    model = read_lines(RATES.replace(",", ";").replace(".", ","), scales=["rate"], clusters=["group"])
    assert model.observations.columns["rate"].levels == ["1.5", "2.0"]


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ("input,output,n,A|x,a,1,1|x,b,3,0|x,a,1,2|x,b,3,0", "input"),
        ("word,output,n,A|x,a,1,1|x,b,3,0|x,a,1,2|x,b,3,0", "word"),
        ("speaker,word,output,n,A|s,x,a,1,1|s,x,b,3,0|t,x,a,1,2|t,x,b,3,0", "word"),
        (",,,A|x,a,1,1|,b,3,0|x,a,1,2|,b,3,0", "input"),
    ],
)
def test_input_column_has_names_before_renaming(lines, name):
    model = read_lines(lines, effects=[name])
    assert (model.tableaux.inputs, decode_columns(model)[name]) == (["x", "x (2)"], ["x"] * 4)


def test_praat_input_column():
    Path("grammar.txt").write_text('"ooTextFile" "OTGrammar" 1 "A" 1 1 0 2 "x" 2 "a" 1 "b" 0 "y" 2 "c" 1 "d" 0')
    Path("teacher.txt").write_text('"ooTextFile" "Distributions" 1 "s" 3 "b" 2 "c" 3 "a" 4')
    model = read_model(Path("grammar.txt"), Path("teacher.txt"), effects=["input"])
    assert decode_columns(model) == {"input": ["x", "y", "x"]}
    with pytest.raises(StressdbError, match="effects names 'speaker'"):
        read_model(Path("grammar.txt"), Path("teacher.txt"), effects=["speaker"])


@pytest.mark.parametrize(
    ("lines", "settings", "message"),
    [
        (RATES, {"effects": ["grop"]}, "effects names 'grop', but no column has that heading. Did you mean 'group'"),
        (RATES, {"clusters": ["output"]}, "tableaux.clusters names 'output', which is the column of candidates"),
        (RATES, {"scales": ["frequency"]}, "scales names 'frequency', which is the column of frequencies"),
        (RATES, {"scales": ["B"]}, "'B' is in effects, .* but it is a constraint"),
        (RATES, {"scales": ["rate"], "constraints": ["rate"]}, "the column of a constraint"),
        (RATES.replace("2.0", "NA"), {"scales": ["rate"]}, "line 5: 'rate' is 'NA', which is not a number"),
        (RATES.replace("2.0", "inf"), {"scales": ["rate"]}, "line 5: 'rate' is 'inf'"),
        (RATES.replace("2.0", ""), {"scales": ["rate"]}, "line 5: 'rate' is blank"),
        (RATES.replace("2.0,8", "2,"), {"effects": ["group"]}, "line 5: 'group' is blank"),
    ],
)
def test_invalid_covariate(lines, settings, message):
    with pytest.raises(StressdbError, match=message):
        read_lines(lines, **settings)


def test_blank_cell_inherits_from_first_row_of_tableau():
    lines = "talker,input,output,n,A,rate|1,x,a,1,1,3|,,b,3,0,|2,x,a,2,1,4|,,b,0,0,"
    expected = {"talker": ["1", "1", "2", "2"], "rate": ["3.0", "3.0", "4.0", "4.0"]}
    assert decode_columns(read_lines(lines, scales=["rate"])) == expected


@pytest.mark.parametrize(
    ("headings", "kind"),
    [
        (["Speaker", "subj", "SubjectID", "participant_id", "workerid", "Children", "talkers"], "speaker"),
        (["item", "Words", "stimuli", "item.no", "Lemma ID"], "item"),
        (["*Word", "Max-Stem", "trial", "word frequency", "Ident"], None),
    ],
)
def test_cluster_headings(headings, kind):
    assert set(map(get_cluster_kind, headings)) == {kind}


def test_blank_speaker_has_note():
    model = read_lines("speaker,input,output,n,A|s,x,a,1,1|,x,b,0,0|,y,a,2,1|,y,b,3,0")
    assert "'speaker' is blank on 2 of the rows with responses, and these count as one level." in model.reading_notes


def test_numeric_speakers_and_items_are_recognized_in_any_position():
    model = read_lines("subj,input,output,n,A,Stem|1,x,a,1,1,5|1,x,b,3,0,5|2,x,a,2,1,6|2,x,b,1,0,6")
    assert model.tableaux.constraints == ["A"]
    assert model.observations.find_cluster_columns() == {"subj": "speaker", "Stem": "item"}
    assert not any("left out" in note for note in model.reading_notes)


@pytest.mark.parametrize("heading", ["Stem", "Root", "Word", "Subj"])
def test_constraint_with_cluster_heading_is_kept(heading):
    model = read_lines(f",,,A,{heading}|x,a,1,1,|,b,3,,1|y,a,2,2,|,b,1,,2")
    assert model.tableaux.constraints == ["A", heading]
    assert any(f"{heading!r} has violations" in note for note in model.reading_notes)


@pytest.mark.parametrize(
    ("heading", "rows"), [("Stem", "x,a,1,,1|,b,3,1,|y,a,2,,2|,b,1,1,"), ("Subject", "x,a,1,1,|,b,3,,1")]
)
def test_ambiguous_cluster_heading_is_refused(heading, rows):
    with pytest.raises(StressdbError, match=r"could be violations. If it is a constraint, list it in tableaux.con"):
        read_lines(f",,,A,{heading}|{rows}")
    assert read_lines(f",,,A,{heading}|{rows}", constraints=[heading]).tableaux.constraints == ["A", heading]


def test_model_cache_distinguishes_covariates():
    # Small integers that are constant for each input are read as violations, unless a setting names their column.
    write_lines("input,output,frequency,A,B,speech.rate,group|x,a,1,1,0,1,7|x,b,3,0,1,1,7|y,a,4,1,0,2,8|y,b,2,0,1,2,8")
    cache, settings = {}, [{}, {"scales.speech.rate": ["A"]}, {"scales.group": ["A"]}, {"scales.group": ["B"]}]
    constraints = [compile_study(stressdb.study("file.csv", each), cache)[1].tableaux.constraints for each in settings]
    assert [names[2:] for names in constraints] == [["speech.rate", "group"], ["group"], *[["speech.rate"]] * 2]
    assert len(cache) == 3


def test_covariates_need_tableau_file():
    with pytest.raises(StressdbError, match=r"tableaux.clusters needs a tableau file"):
        stressdb.check("windows", {"tableaux.clusters": ["speaker"]})


def test_test_file_supplies_levels_from_its_inputs_and_ignores_columns():
    lines = "word,output,n,A,rt|x,a,1,1,5|x,b,3,0,9"
    run = stressdb.run(write_lines(lines), {"tableaux.clusters": ["word"], "tableaux.ignore": ["rt"]}, mirror=False)
    for lines in ("input,output,A|x,a,2|x,b,0", "input,response,A,rt|x,a,2,300|x,a,2,400"):
        model = read_test_file(run.stored, write_lines(lines, "new.csv"))
        assert (decode_columns(model)["word"], model.tableaux.constraints) == (["x", "x"], ["A"])


def test_scale_is_not_a_constraint_for_algorithm_without_scales():
    vary, settings = {"learning.algorithm": ["maxent-fit", "maxent"]}, {"scales.rate": "A", "tableaux.ignore": "group"}
    assert [run.model.tableaux.constraints for run in plan_sweep(write_lines(RATES), vary, settings)] == [
        ["A", "B"]
    ] * 2


def test_test_file_keeps_covariates_without_frequencies():
    run = stressdb.run(write_lines(RATES), {"tableaux.clusters": ["rate", "group"]}, mirror=False)
    model = read_test_file(run.stored, write_lines("input,output,A,B,group|y,a,2,0,8|y,b,0,1,8", "new.csv"))
    assert (decode_columns(model), model.observations.counts.tolist()) == ({"group": ["8", "8"]}, [0, 0])
    assert model.languages == []


def test_numbers_that_describe_trials_are_not_constraints():
    rows = ["speaker,rate,input,output,frequency,A,B,rt"]
    for speaker, rate, time in [("s1", 1, 512), ("s1", 2, 430.5), ("s2", 1, 611)]:
        rows += [f"{speaker},{rate},tak,tak,3,1,0,{time}", f"{speaker},{rate},tak,ta,2,0,1,{time}"]
    Path("file.csv").write_text("\n".join(rows))
    model = read_model(Path("file.csv"))
    assert (model.tableaux.constraints, model.tableaux.inputs) == (["A", "B"], ["tak"])
    assert list(model.observations.columns) == ["speaker", "rate", "rt"]
    assert "describe trials and not candidates were left out: 'rate', 'rt'" in " ".join(model.reading_notes)


def test_numbers_that_describe_words_are_not_constraints():
    model = read_lines("input,output,frequency,A,B,lexfreq|x,a,1,1,0,3.2|x,b,3,0,1,3.2|y,a,4,1,0,0.7|y,b,2,0,1,0.7")
    assert (model.tableaux.constraints, list(model.observations.columns)) == (["A", "B"], ["lexfreq"])
