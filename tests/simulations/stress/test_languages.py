"""Languages defined by rules, flips and functions."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.simulations import build_study_model, get_language_forms

import stressdb
from stressdb.simulations.stress.rules import map_flipped_forms


def test_schematic_patterns_and_their_flips():
    model = build_study_model("orientation-ngram", {"grammar.ngram_size": 1})
    names = ["from-edge", "from-edge-lapse", "off-edge", "off-edge-clash", "off-edge-clash-flipped"]
    assert [list(get_language_forms(model, name).values())[4:6] for name in names] == [
        ["102020", "1020202"],
        ["102020", "1020200"],
        ["010202", "0102020"],
        ["010202", "0102022"],
        ["020201", "0202021"],
    ]
    assert len(model.languages) == 60
    assert get_language_forms(model, "cora-flipped") == get_language_forms(model, "cora")


@pytest.mark.parametrize("study", ["orientation-ngram", "gordon"])
def test_languages_match_heinz(study, peer_data):
    model = build_study_model(study, {"grammar.ngram_size": 1})
    rows = list(csv.DictReader((peer_data / "typology/heinz2007-qi26.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(rows) == sum(language.count is not None for language in model.languages) == 26
    for row in rows:
        name = row["name"].lower().replace("_", "-")
        assert list(get_language_forms(model, name).values()) == [row[f"n{length}"] for length in range(2, 9)]
        assert model.languages[model.get_language_index(name)].count == int(row["n_languages"])


def test_gordon_lists_only_heinz_languages():
    model = build_study_model("gordon")
    counts = [language.count for language in model.languages if language.listed]
    assert (len(counts), sum(counts), len(model.tableaux.candidates)) == (26, 307, 1792)


@given(st.lists(st.text("02", min_size=1, max_size=9).filter(lambda form: "2" in form), min_size=1, unique=True))
def test_flip_is_involution(strings):
    forms = [form.replace("2", "1", 1) for form in strings]
    flipped = list(map_flipped_forms(forms).values())
    assert [form.replace("1", "2") for form in flipped] == strings
    assert all("2" not in form.partition("1")[2] for form in flipped)
    assert list(map_flipped_forms(flipped).values()) == forms
    assert map_flipped_forms(["21202"]) is None


@pytest.mark.parametrize(
    ("rule", "forms"),
    [
        ({"rule": "window", "side": "right", "size": 3, "default": 2}, ["0010", "0001", "0010"]),
        ({"rule": "window", "side": "right", "size": 3, "prefer": "inner"}, ["0001", "0100", "0001"]),
        ({"rule": "unbounded", "side": "left"}, ["1000", "0100", "1000"]),
        ({"rule": "unbounded", "side": "right", "default": "left"}, ["1000", "0001", "1000"]),
        ({"rule": "fixed", "side": "left", "size": 9}, ["0001", "0001", "0001"]),
    ],
)
def test_single_stress_rules(rule, forms):
    actual = get_language_forms(
        build_study_model("windows", {"inputs.heavy": "any", "lengths.max": 4, "languages.own": rule}), "own"
    )
    assert [actual[word] for word in ("LLLL", "LHLH", "HLLL")] == forms


def test_constraints_and_languages_may_be_functions():
    study = stressdb.study(
        "windows",
        {"teachers": "own", "learners": 20, "lengths.max": 3},
        constraints={"Final": lambda candidate: candidate.stress.endswith("1")},
        languages={
            "own": lambda word: None if "H" in word else {"10".ljust(len(word), "0"): 3, "01".ljust(len(word), "0"): 1}
        },
    )
    run = stressdb.run(study, mirror=False)
    assert run.predictions().dropna().query("input == 'LL'").observed.tolist() == [0.75, 0.25]
    assert set(stressdb.tableau(run, inputs=["LL"]).query("Final == 1").overt) == {"01"}
    assert set(stressdb.extend(stressdb.load(), 5, mirror=False).verify().verdict) == {"identical"}
