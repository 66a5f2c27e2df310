"""Pooling of reflections and twins in the transition matrix."""

import math

import numpy as np
import pytest
from support.runs import run_languages, run_small_study
from support.simulations import load_and_compile

import stressdb
from stressdb import figures
from stressdb.simulations.config.settings import Study
from stressdb.simulations.stress.symmetry import find_settings_asymmetry

SIZES = list("2345678")


def test_powers_pool_reflections(paper_run):
    counts = paper_run.confusion().pivot_table("learners", "teacher", "learned", "sum", fill_value=0)
    names = {side: [f"window-{side}-{size}" for size in SIZES] for side in ("left", "right")}
    pooled = sum(counts.loc[side_names, side_names].to_numpy(float) for side_names in names.values()) / 5000
    power = paper_run.confusion(100).pivot_table("probability", "teacher", "learned", fill_value=0)
    for side_names in names.values():
        assert power.loc[side_names, side_names].to_numpy() == pytest.approx(
            np.linalg.matrix_power(pooled, 100), abs=1e-3
        )
    shares = paper_run.generations([0, 100, math.inf], {"window-left-8": 1}).share.to_numpy().reshape(3, 7)
    assert shares == pytest.approx(
        np.array([np.eye(7)[6], np.linalg.matrix_power(pooled, 100)[6], np.eye(7)[0]]), abs=1e-3
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"grammar.without": "Iamb"}, "the constraint Trochee has no mirror image in the study"),
        (
            {"languages.extra": {"rule": "table", "forms": {"LL": "10"}}},
            "the language extra has no mirror image in the study",
        ),
        ({"learning.rates": {"Iamb": 0.2}}, "Iamb and its mirror image differ in learning.rates"),
    ],
)
def test_note_names_cause_of_asymmetry(settings, cause):
    run = run_small_study(settings | {"teachers": ""})
    assert run.generations().attrs["notes"][0] == f"Mirror-image teachers are not pooled: {cause}."


INITIAL = {"rule": "fixed", "side": "left", "size": 1}


@pytest.fixture(scope="module")
def poster_run(tmp_path_factory):
    settings = {"learners": 12, "words": 1000, "learning.rate": 0.1, "learning.initial": 0, "grammar.ngram_size": 3}
    return stressdb.run("orientation-ngram", settings, store=tmp_path_factory.mktemp("poster"), mirror=False)


def test_attested_twins_retain_counts_and_group(poster_run):
    start = poster_run.generations([0], ["from-edge", "from-edge-lapse", "off-edge"]).set_index("group").share
    assert start["same-edge"] == 1
    next_shares = poster_run.generations([1], ["anguthimri", "bagandji", "araucanian"]).set_index("group").share
    assert next_shares["same-edge"] > 0.9
    fit = poster_run.fit()
    assert fit.observed.tolist() == [0, 226, 77, 4]
    assert "from-edge-lapse = anguthimri" in " ".join(fit.attrs["notes"])


def test_twin_outcome_counts_as_teacher_in_tables_figures_and_sql(poster_run):
    row = poster_run.confusion(teachers="anguthimri").nlargest(1, "probability").iloc[0]
    assert (row.learned, row.twins) == ("from-edge-lapse", "anguthimri")
    query = "SELECT teacher, probability FROM confusion WHERE learned = teacher_language"
    diagonal = dict(stressdb.sql(query, poster_run.stored.store).values)
    assert diagonal["anguthimri"] == poster_run.success("anguthimri").nearest[0] == row.probability > 0.9
    axes = figures.confusion(poster_run).axes[0]
    rows = [label.get_text() for label in axes.get_yticklabels()]
    assert (len(rows), axes.get_xlim(), rows[1]) == (47, (0, 47), "from-edge-lapse = anguthimri  2")
    assert axes.collections[0].get_array()[1, 1] > 0.9


def test_twins_share_initial_mass_and_matrix_row():
    final = {"rule": "fixed", "side": "right", "size": 1}
    languages = {"a": INITIAL | {"count": 2}, "b": INITIAL | {"count": 3}, "c": final | {"count": 1}}
    settings = {"learners": 10, "lengths.max": 3}
    run = run_languages(languages, settings)
    assert run.generations([0]).share.tolist() == [0.5, 0.5]
    assert run.fit().observed.tolist() == run.fit({"b": 5, "c": 1}).observed.tolist() == [5, 1]
    assert run_languages(languages, settings | {"teachers": "b,c"}).generations([10]).share.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("rates", "is_pooled"),
    [
        ({"AlignHeadLeft": 0.005}, False),
        ({"Iamb": 0.2, "AlignHeadLeft": 0.2, "AlignHeadRight": 0.2}, False),
        ({"AlignHeadLeft": 0.005, "AlignHeadRight": 0.005, "WSP": 1}, True),
        ({"AlignHeadLeft": 0.1}, True),
    ],
)
def test_pooling_requires_symmetric_learning_rates(rates, is_pooled):
    frame = run_small_study({"teachers": "", "learning.rates": rates}).confusion(2).set_index(["teacher", "learned"])
    assert ("is symmetric" in frame.attrs["notes"][0]) == is_pooled
    left, right = (np.sort(frame.probability[f"window-{side}-5"]).round(12).tolist() for side in ("left", "right"))
    assert (left == right) == is_pooled


@pytest.mark.parametrize(
    ("value", "is_symmetric"),
    [(3, True), ("a choice", True), ({"WSP": 1}, True), ({"Iamb": 1}, False), (["Iamb"], False), ("Iamb", False)],
)
def test_symmetry_check_covers_new_settings(value, is_symmetric):
    class ExtendedStudy(Study):
        extra: dict = {}  # noqa: RUF012

    asymmetry = find_settings_asymmetry(ExtendedStudy(extra={"setting": value}), load_and_compile()[1].tableaux)
    assert asymmetry is None if is_symmetric else "extra.setting" in asymmetry
