"""The exact fits of Stochastic OT and Noisy HG: reference values, recovery of known values, and intervals."""

from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special
from support.simulations import load_and_compile
from support.tableau_files import write_random_counts

import stressdb
from stressdb.simulations.learners.registry import create_learner

OT, HG = {"learning.algorithm": "stochastic-ot-fit"}, {"learning.algorithm": "noisy-hg-fit"}
THEORIES = {"ot": OT, "hg, no floor": HG | {"learning.floor": "none"}, "hg": HG}
CRITICAL_LOSS = special.chdtri(1, 0.05) / 2


def fit(rows, settings):
    Path("data.csv").write_text("\n".join(rows))
    return stressdb.run("data.csv", settings, mirror=False)


def test_french_schwa_likelihoods(peer_data):
    algorithms = {"learning.algorithm": ["stochastic-ot-fit", "maxent-fit", "noisy-hg-fit"]}
    file = peer_data / "tableaux/french-schwa-reconstructed.csv"
    runs = stressdb.sweep(file, algorithms, {"learning.floor": "none"}, mirror=False)
    table, counts = stressdb.likelihood(*runs), runs[0].stored.model.counts[0]
    assert table.log_likelihood.tolist() == pytest.approx([-589.550, -591.337, -596.973], abs=1e-3)
    assert special.xlogy(counts, counts / 162).sum() == pytest.approx(-584.017, abs=1e-3)
    assert table.parameters.tolist() == [6, 6, 6]  # NoSchwa, Max and Dep are collinear.
    assert table.against.isna().all()


@pytest.mark.parametrize("theory", THEORIES)
def test_recovers_the_values_that_generated_the_data(theory):
    generator, values = np.random.default_rng(3), np.array([1.0, 4, 2.5, 3])
    rows = ["input,output,frequency,A,B,C,D"]
    for index, violations in enumerate(generator.integers(0, 3, (12, 3, 4))):
        noisy = values + 2 * generator.standard_normal((2_000, 4))
        if theory == "ot":
            noisy = 3.0 ** noisy.argsort().argsort()  # With at most 2 violations, these weights act as a ranking.
        penalties = (noisy.clip(0) if theory == "hg" else noisy) @ violations.T
        counts = np.bincount((penalties + 1e-9 * generator.random(penalties.shape)).argmin(axis=1), minlength=3)
        rows += [",".join(map(str, [f"i{index}", f"c{row}", counts[row], *violations[row]])) for row in range(3)]
    table = fit(rows, THEORIES[theory]).weights()
    is_anchor = table.remark == "anchor"
    assert is_anchor.sum() == (theory == "ot")
    expected = values + (100 - values[is_anchor]).sum()
    assert table.weight.tolist() == pytest.approx(expected, abs=0.2)
    assert (table.high - table.low)[~is_anchor].between(0.03, 0.5).all()
    assert (np.abs(table.weight - expected) < table.high - table.low)[~is_anchor].all()


@pytest.mark.parametrize("theory", THEORIES)
def test_scores_match_finite_differences_with_hidden_structure(theory):
    settings = THEORIES[theory] | {"lengths.max": 3, "prior.sd": 3}
    fitter = create_learner(*load_and_compile("windows", settings))
    counts = 100 * fitter.model.compute_word_probabilities(0)
    objective, weights = fitter.build_objective(counts), np.random.default_rng(1).uniform(1, 4, 7)
    assert objective.likelihood.has_hidden_structure
    differences = [(objective(weights + step)[0] - objective(weights - step)[0]) / 2e-6 for step in 1e-6 * np.eye(7)]
    assert objective(weights)[1] == pytest.approx(differences, abs=1e-3)
    probabilities, scores = objective.likelihood.compute_form_scores(weights)
    assert probabilities == pytest.approx(fitter.grammar.probabilities(weights[None])[0], abs=1e-12)
    assert counts @ scores == pytest.approx(objective.likelihood.evaluate_with_gradient(weights)[1])


@pytest.mark.parametrize(("noise", "sd"), [(2, "none"), (0.5, "none"), (2, 1)])
def test_ranking_interval_is_that_of_the_difference(noise, sd):
    def compute_value(gap):
        z_score, penalty = gap / (noise * np.sqrt(2)), 0 if sd == "none" else gap**2 / (4 * sd**2)
        return 30 * special.log_ndtr(z_score) + 10 * special.log_ndtr(-z_score) - penalty

    rows = ["input,output,frequency,A,B", "x,a,30,1,0", "x,b,10,0,1"]
    table = fit(rows, OT | {"learning.noise": noise, "prior.sd": sd}).weights()
    gap = optimize.minimize_scalar(lambda gap: -compute_value(gap)).x
    target = compute_value(gap) - CRITICAL_LOSS
    low, high = (optimize.brentq(lambda value: compute_value(value) - target, gap, end) for end in (-20, 20))
    assert table.loc[1, ["low", "weight", "high"]].tolist() == pytest.approx(100 + np.array([low, gap, high]), abs=2e-3)
    assert table.loc[0, ["weight", "remark"]].tolist() == [100, "anchor"]
    assert table.loc[0, ["low", "high"]].isna().all()
    assert any("A is the anchor, fixed at 100" in note for note in table.attrs["notes"])


def test_ranking_remarks():
    rows = ["input,output,frequency,A,B,Top,Bottom,Unused,C,D"]
    rows += ["x,a,30,1,0,0,0,0,0,0", "x,b,10,0,1,0,0,0,0,0", "y,a,20,1,0,0,0,0,0,0", "y,b,0,0,0,1,0,0,0,0"]
    rows += ["z,a,20,0,0,0,1,0,0,0", "z,b,0,1,0,0,0,0,0,0", "w,a,5,0,0,0,0,0,1,0", "w,b,6,0,0,0,0,0,0,1"]
    table = fit(rows, OT).weights().set_index("constraint")
    assert set(table.remark[["A", "B"]]) == {"anchor", ""}
    assert table.remark[2:].tolist() == [
        *("no upper bound", "no lower bound", "makes no difference"),
        *["only in combination, no upper bound, no lower bound"] * 2,
    ]
    assert np.isinf(table.loc[["Top", "Bottom"], ["low", "high"]]).values.tolist() == [[False, True], [True, False]]


def test_noisy_hg_remarks():
    rows = ["input,output,frequency,A,B,C", "x,a,30,1,0,0", "x,b,10,0,1,0", "y,a,20,0,0,0", "y,b,0,0,0,1"]
    table = fit(rows, THEORIES["hg, no floor"]).weights()
    assert table.remark.tolist() == [*["only in combination, no upper bound, no lower bound"] * 2, "no upper bound"]
    bounded = fit(rows, THEORIES["hg, no floor"] | {"prior.sd": 5}).weights()
    assert np.isfinite(bounded[["low", "high"]]).all(axis=None)


@pytest.mark.parametrize("settings", [OT, HG], ids=["ot", "hg"])
def test_invalid_studies_are_refused_before_a_run_is_stored(settings):
    write_random_counts(0, [1, 0.5])
    with pytest.raises(stressdb.StressdbError, match=r"too large .* the limit is [25]0,000"):
        stressdb.run("tesar-smolensky", settings, mirror=False)
    with pytest.raises(stressdb.StressdbError, match=r"learning\.noise"):
        stressdb.run("random.csv", settings | {"learning.noise": 0}, mirror=False)
    assert not Path("stressdb-store/stressdb.sqlite").exists()
