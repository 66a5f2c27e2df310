"""Mixed-effects fits as users run them: estimates, predictions, stored results and errors."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy
from support.simulated_trials import NO_FLOOR, Experiment, fit_table

import stressdb
from stressdb import StressdbError
from stressdb.simulations.fitting.profile import compute_profile_intervals

EXPERIMENT = Experiment(12, 10, 6, speaker_sds=(1, 0, 0), has_item_column=True)
TRIALS_FILE = Path(__file__).parents[3] / "examples/trials.csv"
TRIALS_SETTINGS = {"effects.speaker": "*Coda", "effects.item": "Max", "scales.rate": "Max"}


def run_table(table, settings):
    table.to_csv("data.csv", index=False)
    return stressdb.run("data.csv", settings, mirror=False)


def join_notes(table):
    return " ".join(table.attrs["notes"])


@pytest.mark.parametrize(
    ("effects", "weights", "errors", "sds", "log_likelihood"),
    [
        ({}, [0.718, 1.358, 0.493], None, None, -1237.04),
        ({"speaker": "*Coda"}, [1.160, 1.912, 0.782], [0.254, 0.171, 0.122], [1.054], -880.25),
        ({"speaker": "*Coda", "item": "Max"}, [1.196, 1.971, 0.808], [0.281, 0.291, 0.206], [1.091, 0.400], -871.34),
    ],
)
def test_simulated_file_matches_lme4(peer_data, effects, weights, errors, sds, log_likelihood):
    run = stressdb.run(peer_data / "trials/simulated.csv", {"effects": effects}, mirror=False)
    table = run.weights(assume_independent=True)
    assert table.weight.tolist() == pytest.approx(weights, abs=1.5e-3)
    assert stressdb.likelihood(run).log_likelihood[0] == pytest.approx(log_likelihood, abs=0.01)
    if effects:
        assert table.standard_error.tolist() == pytest.approx(errors, abs=1.5e-3)
        assert run.effects().sd.tolist() == pytest.approx(sds, abs=1.5e-3)


def test_persian_experiment_varies_by_participant(peer_data):
    file = peer_data / "trials/persian-by-speaker.csv"
    runs = [stressdb.run(file, settings, mirror=False) for settings in ({}, {"effects.participant": "*Complex-S"})]
    table = stressdb.likelihood(*runs)
    assert table.log_likelihood[0] == pytest.approx(-989.27, abs=0.01)
    assert (table.df[1], table.p[1] < 1e-6) == (1, True)


@pytest.mark.slow
def test_sd_interval_has_nominal_coverage():
    fits = (
        fit_table(replace(EXPERIMENT, speaker_count=30).simulate(seed), {"effects.speaker": "*A"}) for seed in range(60)
    )
    intervals = np.array([compute_profile_intervals(fit.objective, fit.optima, [3])[0] for fit in fits])
    assert ((intervals[:, 0] <= 1) & (intervals[:, 1] >= 1)).mean() >= 0.88


def test_predictions_for_seen_and_new_levels():
    table = EXPERIMENT.simulate(0)
    run = run_table(table, NO_FLOOR | {"effects.speaker": "*A"})
    weights, sd = run.weights().weight.to_numpy(), run.effects().sd[0]
    offsets = run.effects("level").set_index("level").offset
    differences = np.diff(table[["*A", "*B", "*C"]].to_numpy()[:20].reshape(10, 2, 3), axis=1)[:, 0]

    def predict_first_candidates(offset):
        return scipy.special.expit(differences @ weights + differences[:, 0] * offset)

    seen, new = (run.predictions(levels={"speaker": level})[::2] for level in ("s3", "new"))
    integral = scipy.integrate.quad_vec(lambda z: predict_first_candidates(sd * z) * scipy.stats.norm.pdf(z), -8, 8)[0]
    assert seen.predicted.tolist() == pytest.approx(predict_first_candidates(offsets["s3"]))
    assert seen.observed.tolist() == pytest.approx(table.frequency[table.speaker == "s3"][::2] / 6)
    assert new.predicted.tolist() == pytest.approx(integral, abs=2e-4)
    assert run.predictions().predicted[::2].tolist() == pytest.approx(
        np.mean(list(map(predict_first_candidates, offsets)), axis=0)
    )

    responses = table[table.speaker.isin(["s3", "s4"])].replace({"speaker": {"s4": "stranger"}})
    responses.to_csv("wugs.csv", index=False)
    probabilities = np.append(predict_first_candidates(offsets["s3"]), integral)
    expected = responses.frequency @ np.log(np.column_stack([probabilities, 1 - probabilities]).ravel())
    run.predictions(file="wugs.csv")
    assert stressdb.sql("SELECT value FROM results WHERE key = 'log_likelihood.data'").value[0] == pytest.approx(
        expected, abs=0.02
    )
    with pytest.raises(StressdbError, match="level of 'speaker'"):
        run.predictions(levels={"speaker": "s99"})


def test_slope_equals_a_constraint_of_products():
    table = pd.read_csv(TRIALS_FILE)
    table["rate"] = 1000 + 250 * table.rate
    scaled = run_table(table, NO_FLOOR | {"scales.rate": "Max"})
    expected = run_table(table.assign(**{"*Product": table.rate * table.Max}).drop(columns="rate"), NO_FLOOR)
    assert scaled.weights().constraint[3] == "Max × rate"
    for analysis in (stressdb.Run.weights, stressdb.Run.constraints):
        actual_table, expected_table = (
            analysis(run, assume_independent=True).select_dtypes("number") for run in (scaled, expected)
        )
        assert actual_table.to_numpy() == pytest.approx(expected_table.to_numpy(), rel=1e-3)
    deletion = scaled.predictions(inputs="bat", levels={"rate": 1100}).predicted
    coda, maximum, _, slope = scaled.weights().weight
    assert np.log(deletion[1] / deletion[0]) == pytest.approx(coda - maximum - 1100 * slope)


def test_floor_and_prior_apply_only_to_mean_weights():
    run = stressdb.run(TRIALS_FILE, TRIALS_SETTINGS | {"prior.sds.Max": 0.001}, mirror=False)
    weights = run.weights().set_index("constraint").weight
    assert (weights["Max"], weights["Max × rate"] < -0.3) == (pytest.approx(0, abs=1e-3), True)
    assert run.effects().sd[1] > 0.8  # The offsets take over from the mean.


def test_sd_at_zero_is_reported(cli):
    table = EXPERIMENT.simulate(0)
    table["frequency"] = np.tile(table.frequency[:20], 12)  # The speakers are identical.
    row = run_table(table, NO_FLOOR | {"effects.speaker": "*A"}).effects().iloc[0]
    assert (row.sd, row.low, row.remark, 0 < row.high < 0.5) == (0, 0, "at 0", True)
    assert "estimated at 0 for *A by speaker" in " ".join(cli("analyze").out.split())


def test_categorical_levels_and_few_levels_have_warnings():
    table = EXPERIMENT.simulate(0).assign(**{"*A": [1, 0] * 120})
    table["frequency"] = 6 * ((table.speaker.str[1:].astype(int) % 2) == table["*A"])
    assert "most levels are categorical" in join_notes(run_table(table, {"effects.speaker": "*A"}).summary())
    few = run_table(replace(EXPERIMENT, speaker_count=4).simulate(0), {"effects.speaker": "*A"})
    assert "too few for a reliable" in join_notes(few.summary())


def test_fit_that_did_not_converge_has_a_warning():
    fit = fit_table(EXPERIMENT.simulate(0), {"effects.speaker": "*A"})
    assert fit.convergence_notes == []
    assert "did not converge" in replace(fit, weights=fit.weights + 0.1).convergence_notes[0]


@pytest.mark.parametrize(
    ("experiment", "settings", "message"),
    [
        (replace(EXPERIMENT, speaker_count=2), {"effects.speaker": "*A"}, "too few levels"),
        (Experiment(token_count=1, has_item_column=True), {"effects.item": "*A"}, "only one"),
        (EXPERIMENT, {"effects.speaker": "*D"}, "Unknown constraint in effects.speaker"),
        (EXPERIMENT, {"effects.speaker": "*A", "chains.generations": 2, "learning.algorithm": "maxent-fit"}, "chains"),
        (EXPERIMENT, {"effects.speaker": "*A", "learning.algorithm": "noisy-hg"}, "does not use effects.speaker"),
    ],
)
def test_unsuitable_effects_are_rejected(experiment, settings, message):
    with pytest.raises(StressdbError, match=message):
        run_table(experiment.simulate(0), settings)


def test_fit_is_stored_compared_mirrored_and_reported(cli):
    pooled = stressdb.run(TRIALS_FILE, mirror=False)
    run = stressdb.run(TRIALS_FILE, TRIALS_SETTINGS)
    measures = stressdb.sql("SELECT name, value FROM measures WHERE run_id = 2").set_index("name").value
    assert measures[["sd.speaker.*Coda", "sd.item.Max"]].tolist() == run.effects().sd.tolist()
    assert measures["offset.speaker.*Coda.s01"] == pytest.approx(run.effects("level").set_index("level").offset["s01"])
    assert stressdb.likelihood(pooled, run).loc[1, ["parameters", "against", "df"]].tolist() == [6, 1, 3]
    assert stressdb.validation(run, over="speaker", folds=2).tokens.tolist() == [384, 384]
    assert set(run.verify().verdict) == {"identical"}
    assert len(cli("analyze", "effects", "--by", "level", "--format", "json", "--plot", "effects.svg").json()) == 28
    assert "Max by item" in Path("effects.svg").read_text()
    page = stressdb.report(run, mirror=False).read_text(encoding="utf-8")
    assert all(text in page for text in ("Random effects", "Laplace", "Max × rate", "s16"))
    run.export("out")
    assert stressdb.run("out/study.toml", mirror=False).grammar() == run.grammar()
    with pytest.raises(StressdbError, match="no random effects"):
        pooled.effects()


def test_shifting_a_scale_changes_only_the_intercept():
    table = pd.read_csv(TRIALS_FILE)
    runs = [run_table(table.assign(rate=table.rate - shift), {"scales.rate": "Max"}) for shift in (0, 100)]
    expected, actual = (run.weights().set_index("constraint").loc["Max × rate", "weight":"high"] for run in runs)
    assert actual.tolist() == pytest.approx(expected.tolist(), rel=0.01)
    assert runs[1].harmony().difference.tolist() == pytest.approx(runs[0].harmony().difference.tolist(), abs=1e-3)
    assert "at rate = 0, which is outside the data" in join_notes(runs[1].summary())


def test_terms_of_an_excluded_constraint_are_dropped():
    settings = {"grammar.without": "Max"}
    expected = stressdb.run(TRIALS_FILE, settings, mirror=False)
    actual = stressdb.run(TRIALS_FILE, settings | {"effects.item": "Max", "scales.rate": "Max"}, mirror=False)
    assert actual.predictions().predicted.tolist() == pytest.approx(expected.predictions().predicted.tolist())


def test_confounded_effects_have_a_remark():
    table = EXPERIMENT.simulate(0)
    run = run_table(table.assign(**{"*B": 1 - table["*A"]}), {"effects.speaker": "all"})
    assert "cannot distinguish *A by speaker, *B by speaker:" in join_notes(run.summary())


def test_effects_of_different_groupings_are_not_nested():
    table = EXPERIMENT.simulate(0)
    reduced = run_table(table.assign(speaker=table.speaker.str[-1]), {"effects.speaker": "*A"})
    assert stressdb.likelihood(reduced, run_table(table, {"effects.speaker": "*A,*B"})).p.isna().all()
