"""Weight-sensitive rhythm rules, and stress without feet."""

import pytest
from support import ROOT
from support.simulations import build_study_model, get_language_forms

import stressdb
from stressdb.simulations.config.language_rules import LanguageRule
from stressdb.simulations.stress.rules import apply_stress_rule


@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("latin", {"LHL": "010", "LLLL": "0100", "LLH": "100", "HLL": "100", "LH": "10", "HLHLL": "20100"}),
        ("cairene-arabic", {"LLL": "100", "LLLL": "2010", "HLLL": "2100", "LHLL": "0210"}),
        ("fijian", {"LLL": "010", "HLL": "210", "LLH": "201", "LLLLL": "02010", "HL": "10"}),
        ("creek", {"LLL": "010", "LLLL": "0201", "HLL": "201", "LHLL": "0201", "HH": "21"}),
    ],
)
def test_languages_match_hayes(language, forms):
    actual = get_language_forms(build_study_model("tesar-smolensky"), language)
    assert {word: actual[word] for word in forms} == forms


@pytest.mark.parametrize(
    ("settings", "word", "form"),
    [
        ({"foot": "uneven-iamb", "direction": "leftward"}, "LHLLH", "02001"),
        ({"foot": "uneven-iamb", "direction": "rightward"}, "L", "1"),
        ({"foot": "moraic-trochee", "edges": ["right"]}, "LLHL", "0010"),
        ({"foot": "moraic-trochee", "direction": "rightward", "leftover": "stressed"}, "HLLL", "2201"),
        ({"foot": "moraic-trochee", "direction": "rightward", "gap": 1}, "HLLLH", "20100"),
    ],
)
def test_weight_sensitive_feet_combine_with_rhythm_options(settings, word, form):
    assert apply_stress_rule(LanguageRule(rule="rhythm", side="right", **settings), word) == form


def test_midpoint_pathology():
    study = ROOT / "examples/midpoint.toml"
    weights = {"*ExtendedLapseLeft": 3, "*ExtendedLapseRight": 2, "AlignHeadLeft": 1}
    winners = stressdb.tableau(study, weights).query("optimal").overt.tolist()
    assert winners == ["10", "100", "0100", "00100", "100000", "1000000"]
    assert stressdb.typology(study).set_index("language").loc["midpoint"].tolist()[-6:] == winners

    runs = stressdb.sweep(
        study, {"lengths.base": [3, 1]}, {"teachers": "midpoint,initial", "learners": 40}, mirror=False
    )
    short, long = (run.success().set_index("teacher").words for run in runs)
    assert short["midpoint"] > 3 * long["midpoint"] > 3 * long["initial"]
