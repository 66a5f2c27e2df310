"""Intervals and tests keep their stated rates when responses are dependent, at the floor and under a prior."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.simulated_trials import NO_FLOOR, Experiment, fit_table, measure_rates

import stressdb
from stressdb import StressdbError
from stressdb.tracker.analysis import design_effects
from stressdb.tracker.analysis.nested_tests import compare_nested_fits

CLUSTERS_FILE = Path(__file__).parents[3] / "examples/clusters.csv"
CROSSED = {"speaker_count": 20, "word_count": 24, "token_count": 4, "has_item_column": True}


def run_table(table, settings=None, name="data.csv"):
    table.to_csv(name, index=False)
    return stressdb.run(name, settings, mirror=False)


def join_notes(table):
    return " ".join(table.attrs["notes"])


@pytest.mark.parametrize(
    "experiment",
    [
        Experiment(word_sd=1),
        pytest.param(Experiment(word_sd=1, candidate_count=4), marks=pytest.mark.slow),
        pytest.param(Experiment(word_count=200, is_zipfian=True, word_sd=1), marks=pytest.mark.slow),
        pytest.param(Experiment(**CROSSED, word_sd=0.5, speaker_sds=(1, 0, 1)), marks=pytest.mark.slow),
    ],
    ids=["words", "four candidates", "Zipfian", "crossed"],
)
def test_dependent_responses_keep_nominal_rates(experiment):
    rates = measure_rates(experiment, 300)
    assert rates.coverage["default"] >= 0.92
    assert rates.rejections["default"] <= 0.08
    assert rates.coverage["independent"] < 0.7


@pytest.mark.parametrize("experiment", [Experiment(), Experiment(**CROSSED)], ids=["words", "crossed"])
def test_independent_responses_have_at_most_15_percent_wider_intervals(experiment):
    width = measure_rates(experiment, 150).width
    assert 1 <= width["default"] / width["independent"] <= 1.15


@pytest.mark.parametrize("added", [-np.eye(8, dtype=int), -np.ones((8, 1), int)], ids=["eight", "one"])
def test_constraints_that_oppose_others_at_the_floor_keep_nominal_rate(added):
    """Each input has a constraint of its own, and both candidates are equally likely."""
    generator, rejections = np.random.default_rng(0), []
    violations = np.kron(np.eye(8, dtype=int), [[1], [0]])
    opposing = np.kron(-added, [[0], [1]])
    for counts in generator.multinomial(200, [0.5, 0.5], (150, 8)):
        table = pd.DataFrame(
            {"input": np.repeat(list("abcdefgh"), 2), "output": ["x", "y"] * 8, "frequency": counts.ravel()}
        )
        reduced = table.join(pd.DataFrame(violations).add_prefix("*Old"))
        full = reduced.join(pd.DataFrame(opposing).add_prefix("*New"))
        ratio = compare_nested_fits(fit_table(reduced, {}), fit_table(full, {}), assume_independent=False)
        rejections.append(ratio.to_row()["p"] < 0.05)
    assert 0 < np.mean(rejections) <= 0.08


def test_copy_of_constraint_is_no_evidence_under_prior():
    table, prior = pd.read_csv(CLUSTERS_FILE), {"prior.sd": 0.1}
    original, with_copy = run_table(table, prior), run_table(table.assign(Copy=table.Dep), prior)
    assert with_copy.constraints().set_index("constraint").p["Copy"] == 1
    assert stressdb.likelihood(original, with_copy).p[1] == 1


def test_jackknife_matches_refits_and_reference_values(peer_data):
    table = pd.read_csv(peer_data / "trials/simulated.csv")
    expected = {"speaker": [0.112, 0.233, 0.094], "item": [0.101, 0.256, 0.156]}
    for column, expected_errors in expected.items():
        refits = np.array([fit_table(table[table[column] != level]).weights for level in table[column].unique()])
        assert refits.std(axis=0) * np.sqrt(len(refits) - 1) == pytest.approx(expected_errors, abs=1e-3)
        # Inputs that are named for their items would add the dispersion between words to the speakers' jackknife.
        clustered = table.assign(input=table.speaker + table.input) if column == "speaker" else table
        fit = fit_table(clustered.drop(columns=expected.keys() - {column}))
        ratios = [design_effects.compute_weight_design_effect(fit, index, False).ratio for index in range(3)]
        assert fit.standard_errors == pytest.approx([0.060, 0.137, 0.096], abs=1e-3)
        assert fit.standard_errors * np.sqrt(ratios) == pytest.approx(expected_errors, rel=0.03)


def test_dispersion_equals_pearson_statistic_for_equal_inputs():
    table = Experiment(word_sd=1).simulate(0)
    fit = fit_table(table)
    expected_counts = 100 * fit.fitter.grammar.probabilities(fit.weights[None])[0]
    dispersion = ((table.frequency - expected_counts) ** 2 / expected_counts).sum() / 37
    effect = design_effects.compute_weight_design_effect(fit, 0, False)
    assert (effect.ratio, effect.degrees_of_freedom) == pytest.approx((dispersion, 37))


def test_outputs_say_what_they_assume(cli):
    table = Experiment(**CROSSED, word_sd=1).simulate(0)
    run = run_table(table, NO_FLOOR)
    for analysis in (run.summary(), run.weights(), run.constraints()):
        assert "20 levels of 'speaker', and between 24 levels of 'item'" in join_notes(analysis)
    assert "cluster jackknife" in stressdb.report(run, mirror=False).read_text(encoding="utf-8")
    rows = cli("analyze", "weights", "--assume-independent", "--format", "json", "--plot", "weights.svg").json()
    assert rows[0]["high"] < run.weights().high[0]
    stored = stressdb.sql("SELECT options, value FROM results WHERE key = 'weight_high.*A' AND analysis = 'weights'")
    assert stored.set_index("options").value.idxmin() == "assume_independent=True"
    assert "inputs that the constraints do not explain" in join_notes(
        run_table(table.drop(columns=["speaker", "item"])).weights()
    )
    declared = run_table(table.rename(columns={"speaker": "village"}), {"tableaux.clusters": "village"})
    assert "20 levels of 'village'" in join_notes(declared.weights())


def test_tableaux_of_one_input_are_one_cluster():
    """A constraint for each speaker splits every input, which must not multiply the evidence on words."""
    table = Experiment(speaker_count=5, token_count=20, word_sd=1).simulate(0)
    split = table.join(pd.get_dummies(table.speaker, prefix="*Own", drop_first=True).mul(table["*A"], axis=0))
    expected, actual = (run_table(data, NO_FLOOR).weights().eval("high - low")[2] for data in (table, split))
    assert actual == pytest.approx(expected, rel=0.25)


def test_saturated_model_assumes_independence():
    table = pd.DataFrame({"input": "a", "output": ["x", "y"], "frequency": [70, 30], "*A": [0, 1]})
    run = run_table(table)
    assert "assumes that tokens are independent" in join_notes(run.weights())
    assert run.weights().equals(run.weights(assume_independent=True))


def test_constraint_that_splits_an_input_by_speaker_is_tested():
    table = pd.DataFrame({"speaker": [1, 1, 2, 2], "input": "a", "output": ["x", "y"] * 2, "frequency": [9, 3, 4, 8]})
    reduced = table.assign(**{"*A": [0, 1, 0, 1]})
    full = reduced.assign(**{"*B": [0, 0, 1, 0]})
    runs = [run_table(reduced, NO_FLOOR), run_table(full.iloc[[2, 3, 0, 1]], NO_FLOOR)]
    gain = table.frequency @ np.log([9 / 12, 3 / 12, 4 / 12, 8 / 12]) - [13, 11] @ np.log([13 / 24, 11 / 24])
    assert stressdb.likelihood(*runs).loc[1, ["statistic", "df"]].tolist() == pytest.approx([2 * gain, 1])


def test_same_responses_are_compared(peer_data):
    runs = [stressdb.run(peer_data / f"faults/same-responses-{name}.csv", mirror=False) for name in "ab"]
    assert stressdb.likelihood(*runs).loc[1, ["against", "df"]].tolist() == [1, 1]


def test_validation_holds_out_whole_words_by_default():
    """With words that differ and constraints that are noise, only a strong prior predicts new words."""
    generator = np.random.default_rng(0)
    table = Experiment(word_count=30, word_sd=1, weights=(0, 0, 0)).simulate(0).iloc[:, :3]
    table = table.join(pd.DataFrame(generator.integers(0, 2, (60, 20))).add_prefix("*Noise"))
    runs = [run_table(table, NO_FLOOR | {"prior.sd": sd}) for sd in (0.01, 1)]
    totals = {
        over: stressdb.validation(*runs, over=over).groupby("run_id").log_likelihood.sum() for over in (None, "tokens")
    }
    assert (totals[None].idxmax(), totals["tokens"].idxmax()) == (1, 2)
    assert totals[None][2] < 3000 * np.log(0.5)


def test_validation_holds_out_levels_of_a_column():
    table = Experiment(**CROSSED).simulate(0)
    run = run_table(table.assign(item=table.item.str[-1]))  # An item now has two or three inputs.
    assert stressdb.validation(run, over="speaker", folds=20).tokens.tolist() == [24 * 4] * 20
    assert "levels of 'item'" in join_notes(stressdb.validation(run))
    with pytest.raises(StressdbError, match="Did you mean 'speaker'"):
        stressdb.validation(run, over="speakers")
