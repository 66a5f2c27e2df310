"""Word lists as teachers, and as the source of other teachers' inputs."""

from pathlib import Path

import numpy as np
import pytest
from support import ROOT
from support.simulations import build_study_model, get_language_forms, load_and_compile

import stressdb
from stressdb import StressdbError

WORDS = """word,frequency
ˈka.li,6
ka.ˈli,2
ˈpe.su,4
ˈpe.su,3
taː,5
ˌa.ni.ˈmaː.li.a,10
ka.li.ma,7
ˈka.ˈli,7
ˈka.li.ma,
ˈta.ta.ta.ta.ta.ta.ta.ta.ta.ta.ta.ta,20
"""


@pytest.fixture(autouse=True)
def word_list_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.csv").write_text(WORDS, encoding="utf-8")
    Path("other.txt").write_text("ta.ˈkan\nta.ˈka.ta\n", encoding="utf-8")
    Path("study.toml").write_text('learners = 4\nwords = 50\n[lexicon]\nfile = "mine.csv"\n')


def get_counts(model, language="mine"):
    row = model.counts[model.get_language_index(language)]
    return {" ".join(key): row[index] for key, index in model.tableaux.form_indices.items() if row[index]}


def test_token_and_type_counts():
    long = f"{'L' * 12} 1{'0' * 11}"
    by_tokens, by_types = build_study_model("study.toml"), build_study_model("study.toml", {"lexicon.by": "types"})
    assert get_counts(by_tokens) == {"H 1": 5, "LL 10": 13, "LL 01": 2, "LLHLL 00100": 10, long: 20}
    assert get_counts(by_types) == {"H 1": 1, "LL 10": 2, "LL 01": 1, "LLL 100": 1, "LLHLL 00100": 1, long: 1}
    assert by_tokens.frequencies[0].tolist() == pytest.approx([0.1, 0.3, 0.2, 0.4])
    assert by_tokens.probabilities[0, 1:3].tolist() == pytest.approx([13 / 15, 2 / 15])


def test_summary_and_check_report_excluded_words():
    settings = {"grammar.candidates": "feet"}
    run = stressdb.run("study.toml", settings, mirror=False)
    notes = "\n".join(stressdb.load().summary().attrs["notes"])
    assert "mine.csv: Words used: 6 of 10. Shapes: 3." in notes
    assert "1 word with no primary stress: ka.li.ma (line 8)" in notes
    rows = stressdb.check("study.toml", settings).query("check == 'word'")
    assert rows.detail.tolist() == [
        "line 8 of mine: a word with no primary stress",
        "line 9 of mine: a word with more than one primary stress",
        "line 10 of mine: a word with no frequency",
        "line 11 of mine: a word of over 5 syllables (lengths.max)",
    ]
    assert (run.study.lengths.min, run.study.lengths.max) == (1, 5)
    assert get_counts(run.stored.model)["LLHLL 20100"] == 10
    assert "secondary stresses are left out" in " ".join(build_study_model("study.toml").reading_notes)


def test_exported_study_gives_same_model():
    run = stressdb.run("study.toml", mirror=False)
    run.export("out")
    assert stressdb.run("out/study.toml", mirror=False).stored.digest == run.stored.digest


def test_each_list_is_separate_teacher():
    third = {"rule": "lexicon", "file": "other.txt", "heavy": "long", "group": "iambic"}
    model = build_study_model("study.toml", {"lexicon.file": ["mine.csv", "other.txt"], "languages.third": third})
    assert list(model.language_indices) == ["mine", "other", "third"]
    assert (get_language_forms(model, "other"), get_language_forms(model, "third")) == (
        {"LH": "01", "LLL": "010"},
        {"LL": "01", "LLL": "010"},
    )
    assert np.count_nonzero(model.frequencies, axis=1).tolist() == [4, 2, 2]


def test_list_supplies_shapes_or_lengths_regardless_of_stress():
    settings = {"lexicon.file": "mine.csv", "lexicon.use": "shapes"}
    model = build_study_model("windows", settings)
    assert (len(model.languages), model.tableaux.inputs) == (30, ["LL", "LLL", "LLHLL"])
    assert model.frequencies == pytest.approx(np.tile([22, 7, 10], (30, 1)) / 39)
    assert get_language_forms(model, "window-right-3")["LLHLL"] == "00100"

    explicit = build_study_model(
        "windows", {"lengths.frequencies": {"2": 22, "3": 7, "4": 0, "5": 10, "6": 0, "7": 0, "8": 0}}
    )
    model = build_study_model("windows", settings | {"lexicon.use": "lengths"})
    assert (model.frequencies == explicit.frequencies).all()
    assert model.languages == explicit.languages


def test_overridden_settings_are_not_stored():
    parameters = load_and_compile("windows", {"lexicon.file": "mine.csv"})[0].to_parameters()
    assert {"lengths.base", "inputs.heavy", "lexicon.heavy"} & parameters.keys() == {"lexicon.heavy"}
    assert not [key for key in load_and_compile()[0].to_parameters() if key.startswith("lexicon")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lengths.base": 3}, "lengths.base does not apply"),
        ({"inputs.heavy": "none"}, "set lexicon.heavy"),
        ({"lexicon.file": "absent.csv"}, "Cannot read"),
        ({"lengths.min": 20, "lengths.max": 30}, "no word that can be used"),
        ({"lengths.max": 12, "grammar.candidates": "free-strings", "grammar.constraints": "n-grams"}, "too long"),
        ({"lexicon.file": ["mine.csv", "a/mine.txt"]}, "another language has that name"),
        ({"lexicon.file": [], "lexicon.heavy": "long"}, "needs a word list"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(StressdbError, match=message):
        build_study_model("study.toml", settings)


@pytest.mark.parametrize("algorithm", ["maxent", "maxent-fit", "stochastic-ot"])
def test_predictions_for_new_inputs(algorithm):
    run = stressdb.run(ROOT / "examples/lexicon.toml", {"learning.algorithm": algorithm}, mirror=False)
    table = run.predictions(inputs=["LLLHL", "LLL", "LLLLL"])
    best = table.loc[table.groupby("input").predicted.idxmax()].set_index("input")
    assert best.overt.to_dict() == {"LLL": "100", "LLLHL": "00010", "LLLLL": "00100"}
    assert (best.observed["LLL"], best.observed.isna().sum()) == (0.75, 2)
    assert best.predicted["LLL"] == pytest.approx(run.predictions(inputs="LLL").predicted.max(), abs=0.01)
    wugs = run.predictions(file=ROOT / "examples/wugs.csv").set_index(["input", "overt"])
    assert (wugs.responses["LLLHL", "00010"], wugs.observed["LLLHL", "00010"]) == (19, 0.95)
    assert wugs.predicted["LLLHL", "00010"] == pytest.approx(best.predicted["LLLHL"], abs=0.01)
    assert len(stressdb.tableau(run, inputs="HHHHHH")) == 16
    with pytest.raises(StressdbError, match="Write L or H"):
        run.predictions(inputs="ta.ka")


def test_homophones_are_different_types():
    Path("mine.csv").write_text("word,ipa\ntwo,ˈtu\ntoo,ˈtu\nTwo,ˈtu", encoding="utf-8")
    assert get_counts(build_study_model("study.toml", {"lexicon.by": "types"})) == {"L 1": 2}


def test_rule_based_study_accepts_wug_file():
    run = stressdb.run("windows", {"teachers": "window-right-3", "learners": 4}, mirror=False)
    table = run.predictions(file=ROOT / "examples/wugs.csv")
    assert table.groupby("input").responses.sum().to_dict() == {"LLL": 20, "LLLHL": 20, "LLLLL": 20}


def test_word_list_overrides_inherited_input_settings():
    Path("words.txt").write_text("ˈka.ta\nka.ˈtaː\n", encoding="utf-8")
    Path("mine.toml").write_text('[inputs]\nheavy = "any"\n[grammar]\nconstraints = ["WSP", "Trochee"]\n')
    Path("listed.toml").write_text('extends = "mine.toml"\n[lexicon]\nfile = "words.txt"\n')
    for source, settings in [("listed.toml", {}), ("mine.toml", {"lexicon.file": "words.txt"})]:
        assert set(stressdb.tableau(source, settings=settings)["input"]) == {"LL", "LH"}


def write_list(words):
    Path("mine.csv").write_text("\n".join(words), encoding="utf-8")


@pytest.mark.parametrize("bad_word", ["pa.ta", "ˈpa.ˈta", "ˈp@.ta", "ˈpa ta", "ˈta" + ".ta" * 11])
def test_unfair_sample_is_refused_for_any_reason(bad_word):
    write_list(["ˈta"] * 200 + ["ˈpa.ta"] * 20 + [bad_word] * 5)
    settings = {"grammar.candidates": "feet"}
    with pytest.raises(StressdbError, match=r"mine.csv: 20% of the words of more than one syllable.*\(line 221\)"):
        build_study_model("study.toml", settings)
    assert get_counts(build_study_model("study.toml", settings | {"lexicon.max_excluded": 0.2})) == {
        "L 1": 200,
        "LL 10": 20,
    }


def test_loss_of_frequent_words_is_refused_only_if_tokens_are_counted():
    write_list(["word,frequency", *["ˈpa.ta,1"] * 100, *["pa.ta,100"] * 5])
    with pytest.raises(StressdbError, match="83% of the tokens"):
        build_study_model("study.toml")
    assert get_counts(build_study_model("study.toml", {"lexicon.by": "types", "lexicon.max_excluded": 0.9})) == {
        "LL 10": 1
    }


def test_words_outside_the_specified_lengths_are_no_bias():
    write_list(["ˈpa.ta", *["ˈpa.ta.ka"] * 10])
    assert get_counts(build_study_model("study.toml", {"lengths.max": 2})) == {"LL 10": 1}


@pytest.mark.parametrize("name", ["disc.txt", "unmarked-default-stress.txt"])
def test_misread_samples_are_refused(peer_data, name):
    with pytest.raises(StressdbError, match="no fair sample"):
        build_study_model("study.toml", {"lexicon.file": peer_data / "lexicons" / name})


def test_each_cldf_language_is_a_teacher():
    rows = ["1,ita,hand,mano,ˈmano", "2,tur,hand,kadın,kaˈdɯn", "3,fin,hand,käsi,kæsi", "4,ita,one,uno,ˈuno"]
    write_list(["ID,Language_ID,Parameter_ID,Value,Form", *rows])
    model = build_study_model("study.toml")
    assert {name: get_counts(model, name) for name in model.language_indices} == {
        "ita": {"LL 10": 2},
        "tur": {"LH 01": 1},
    }
    assert model.reading_notes[0].startswith("Not a teacher: mine.csv, fin: 100% of the words")
    assert "read from 'Form'" in " ".join(model.reading_notes)
    with pytest.raises(StressdbError, match=r"mine\.csv, fin: 100%"):
        build_study_model("study.toml", {"teachers": "fin"})
    finnish = {"rule": "lexicon", "file": "mine.csv", "unmarked": "initial"}
    assert get_counts(build_study_model("study.toml", {"lexicon.file": [], "languages.fin": finnish}), "fin") == {
        "LL 10": 1
    }


def test_cmudict_has_weights_only_on_request():
    write_list(["agenda AH0 JH EH1 N D AH0", "about AH0 B AW1 T"])
    run = stressdb.run("study.toml", mirror=False)
    assert (get_counts(run.stored.model), run.study.lexicon.heavy) == ({"LLL 010": 1, "LL 01": 1}, "none")
    assert get_counts(build_study_model("study.toml", {"lexicon.heavy": "both"})) == {"LHL 010": 1, "LH 01": 1}


def test_check_shows_how_words_were_read():
    write_list(["ˈpatra", "ˈtraita", "pasˈtea", "ˈmata"])
    table = stressdb.check("study.toml", {"lexicon.diphthongs": "ai"}).query("check == 'words of mine'")
    assert dict(zip(table.subject, table.detail, strict=True)) == {
        "LL 10": "ˈpa.tra  ˈma.ta",
        "HL 10": "ˈtrai.ta",
        "HLL 010": "pas.ˈte.a",
        "notation": "IPA",
        "onsets": "tr",
        "diphthongs": "ai",
        "two syllables": "ea (1)",
    }


def test_one_excluded_word_with_nearly_all_the_tokens_is_refused():
    write_list(["word,frequency", "ˈkala,1", "ˈmala,1", "taˈka,1", "pata,5000"])
    with pytest.raises(StressdbError, match="100% of the tokens"):
        build_study_model("study.toml")


def test_wug_words_are_divided_like_the_list():
    write_list(["ˈprato", "ˈkapra", "ˈfatto"])
    Path("wugs.txt").write_text("ˈlopra", encoding="utf-8")
    run = stressdb.run("study.toml", mirror=False)
    assert set(stressdb.load(run.id).predictions(file="wugs.txt")["input"]) == {"LL"}
