"""A factorial typology as a study's languages."""

from pathlib import Path

import pytest
from support.runs import run_small_study
from support.simulations import build_study_model

import stressdb
from stressdb import StressdbError
from stressdb.simulations.typology import generated_languages


def test_generated_languages_follow_listed_languages():
    listed, model = build_study_model(), build_study_model("windows", {"typology.factorial": "ot"})
    assert [(language.name, language.group) for language in model.languages[:30]] == [
        (language.name, language.group) for language in listed.languages
    ]
    volumes = {
        language.name: language.volume
        for language in model.languages
        if language.volume is not None and not language.same_as
    }
    table = stressdb.typology("windows")
    assert volumes == dict(zip(table.language, table.volume, strict=True))
    assert [language.listed for language in model.languages] == [True] * 30 + [False] * 28
    assert (model.frequencies == pytest.approx(listed.frequencies[[0] * 58])) is True


def test_views_have_forms_and_volume_of_every_language(store):
    table = stressdb.typology("windows").set_index("language")
    teacher = table.index[table.index.str.startswith("lang-")][0]
    run = run_small_study({"typology.factorial": "ot", "teachers": f"{teacher},window-right-3"})
    assert list(run.stored.teachers) == [teacher, "window-right-3"]
    forms = stressdb.sql("SELECT * FROM forms").pivot(index="language", columns="input", values="form")
    assert (forms.loc[table.index] == table[forms.columns]).all(axis=None)
    languages = stressdb.sql("SELECT name, volume, listed FROM languages").set_index("name")
    assert languages.volume[table.index].tolist() == table.volume.tolist()
    assert (len(forms), languages.listed.sum(), languages.volume.isna().sum()) == (58, 30, 20)


def test_file_teacher_is_preserved_and_free_variation_is_uniform(store):
    Path("tableaux.txt").write_text("\t\t\tA\tB\na\tb\t30\t1\n\tc\t10\t0\t1\n\td\t0\t0\t1\n")
    run = stressdb.run("tableaux.txt", {"typology.factorial": "ot"}, mirror=False)
    forms = stressdb.sql("SELECT language, form, probability FROM forms ORDER BY form").groupby("language")
    forms_by_language = [list(zip(rows.form, rows.probability, strict=True)) for _, rows in forms]
    assert sorted(forms_by_language) == [[("b", 0.75), ("c", 0.25)], [("b", 1)], [("c", 0.5), ("d", 0.5)]]
    assert run.stored.model.counts.sum(axis=1).tolist() == [40, 40, 40]


def test_typology_over_time_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(generated_languages, "SEARCH_TIMEOUT_SECONDS", 0)
    with pytest.raises(StressdbError, match="typology is too large"):
        stressdb.run("windows", {"typology.factorial": "hg", "lengths.max": 6})


@pytest.mark.parametrize(
    ("algorithm", "factorial", "impossible"),
    [
        ("maxent", "none", ["fixed-left-3"]),
        ("noisy-hg", "ot", ["fixed-left-3"]),
        ("stochastic-ot", "none", ["window-right-3", "fixed-left-3"]),
        ("stochastic-ot", "hg", ["window-right-3", "fixed-left-3"]),
    ],
)
def test_summary_lists_unrepresentable_teachers(algorithm, factorial, impossible):
    run = run_small_study({"learning.algorithm": algorithm, "typology.factorial": factorial})
    note = f"No grammar of this theory can represent {len(impossible)} of 3 teachers: {', '.join(impossible)}."
    assert note in run.summary().attrs["notes"]


@pytest.mark.parametrize("floor", [-1, 0, 5])
def test_check_takes_witnesses_from_typology(floor):
    settings = {"typology.factorial": "ot", "learning.floor": floor, "lengths.max": 5}
    rows = stressdb.check("windows", settings, seconds=0).query("check == 'teacher'").set_index("subject")
    table = stressdb.typology("windows", settings=settings).set_index("language")
    assert (rows.finding[table.index] == "possible").all()
    for name, detail in rows.detail[table.index[::5]].items():
        weights = {pair.split("=")[0]: float(pair.split("=")[1]) for pair in detail.split(",")}
        frame = stressdb.tableau("windows", weights, settings={"lengths.max": 5})
        best = frame.loc[frame.groupby("input").harmony.idxmax()]
        assert (best.overt.tolist(), min(weights.values()) >= floor) == (table.loc[name, best.input].tolist(), True)


@pytest.mark.parametrize("algorithm", ["stochastic-ot", "edl", "noisy-hg"])
@pytest.mark.parametrize(("bounded", "finding"), [(0, "forms possible"), (1, "impossible")])
def test_harmonically_bounded_variant_is_impossible_with_noise(algorithm, bounded, finding):
    Path("tableaux.txt").write_text(f"\t\t\tA\tB\na\tb\t3\t1\n\tc\t1\t0\t1\n\td\t{bounded}\t1\t1\n\te\t1\t1\n")
    findings = stressdb.check("tableaux.txt", {"learning.algorithm": algorithm})
    assert findings.finding.iloc[-1] == finding


def test_sum_of_constraints_is_not_redundant_in_ot():
    findings = stressdb.check("windows", {"learning.algorithm": "stochastic-ot", "teachers": "window-right-2"})
    assert "redundant" not in set(findings.finding)
    assert findings.detail.iloc[-1] == "AlignHeadRight ≫ WSP ≫ Iamb ≫ the rest"


def test_check_decides_all_tesar_smolensky_languages(peer_data):
    """They include weight-sensitive iambs."""
    settings = {"typology.table": peer_data / "typology/tesar-smolensky-124.csv", "languages": False}
    findings = stressdb.check("tesar-smolensky", settings | {"learning.algorithm": "stochastic-ot"})
    assert findings.query("check == 'teacher'").finding.tolist() == ["possible"] * 124


def test_generated_languages_teach_inputs_with_zero_file_frequency():
    Path("tableaux.csv").write_text("input,output,frequency,A,B\nx,a,4,1,0\nx,b,0,0,1\ny,a,0,2,0\ny,b,0,0,1")
    assert (
        build_study_model("tableaux.csv", {"typology.factorial": "hg"}).frequencies.tolist()
        == [[1, 0]] + [[0.5, 0.5]] * 3
    )


def test_check_considers_only_taught_inputs():
    short_words = {"lengths.frequencies": {str(length): int(length < 4) for length in range(2, 9)}}
    assert stressdb.check("windows", short_words | {"teachers": "fixed-left-3"}).finding.iloc[-1] == "possible"
