"""Compare the exact fit with published results, statsmodels, and known weights."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.simulations import load_and_compile
from support.tableau_files import write_random_counts

import stressdb
from stressdb.simulations.fitting.profile import compute_profile_intervals
from stressdb.simulations.learners.registry import create_learner

SALTATION = {"prior.sd": 0.6**0.5, "prior.means": {"*Map(b-v)": 1.3, "*Map(p-v)": 3.65}}
HUNGARIAN = [3.581, 2.223, 0.950, 1.052, 1.939, 1.037, 0.433, 0.368, 0.688, 0.804]


def fit(source, settings=None):
    return stressdb.run(source, settings, mirror=False)


def write_file(text, name="data.txt"):
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize(
    ("file", "settings", "log_likelihood", "digits", "weights"),
    [
        ("frame.csv", {"prior.sd": 10}, -1.444645, 6, [2.7702, 2.8256]),
        ("frame.csv", {"prior.sd": 1}, -1.944845, 6, [0.1052, 0.3164]),
        ("demo.csv", {}, -258.9787, 4, [0.6190, 0]),
        ("demo-full.csv", {}, -228.8110, 4, [0.9595, 0, 1.4618, 1.0047]),
        ("demo-full.csv", {"prior.sd": 1}, -228.9289, 4, [0.9033, 0, 1.3551, 0.9609]),
        ("saltation.txt", SALTATION, -4.93053, 5, [2.5877, 0.8014, 1.3, 1.0622]),
        ("hungarian.txt", {}, -695.730, 3, HUNGARIAN),
    ],
)
def test_matches_published_fits(peer_data, file, settings, log_likelihood, digits, weights):
    run = fit(peer_data / f"tableaux/maxent-ot-{file}", settings)
    assert stressdb.likelihood(run).log_likelihood[0] == pytest.approx(log_likelihood, abs=1.5 * 10**-digits)
    assert list(run.grammar().values()) == pytest.approx(weights, abs=1.5e-3 if weights is HUNGARIAN else 1.5e-4)


@pytest.mark.parametrize(
    ("file", "constraint", "interval", "statistic"),
    [
        ("tableaux/maxent-ot-hungarian.txt", "USE_FRONT/bilabial__", (0.663, 1.420), 30.42),
        ("tableaux/maxent-ot-demo-full.csv", "SSP", (0.557, 1.464), 19.80),
        ("tableaux/maxent-ot-demo-full.csv", "StarComplex", (0.581, np.inf), 26.03),
        ("faults/weight-at-floor.csv", "NoCoda", (0, 0.112), 0),
    ],
)
def test_profile_intervals_and_tests(peer_data, file, constraint, interval, statistic):
    run = fit(peer_data / file)
    assert tuple(run.weights().set_index("constraint").loc[constraint, ["low", "high"]]) == pytest.approx(
        interval, abs=1.5e-3
    )
    assert run.constraints().set_index("constraint").statistic[constraint] == pytest.approx(statistic, abs=0.015)


def test_persian_fit_reports_unidentified_weights(peer_data):
    run = fit(peer_data / "tableaux/maxent-ot-persian.csv")
    table = run.weights().set_index("constraint")
    assert stressdb.likelihood(run).log_likelihood[0] == pytest.approx(-1061.430, abs=1.5e-3)
    at_floor = table.loc[[f"SyllableContact_-{n}" for n in range(1, 5)]]
    assert (at_floor.weight.tolist(), at_floor.remark.str.contains("held by the floor").all()) == ([0] * 4, True)
    assert tuple(table.loc["SyllableContact_4", ["high", "remark"]]) == (np.inf, "no upper bound")
    combinations = " ".join(note for note in table.attrs["notes"] if "combination" in note).count("=")
    assert 13 - table.remark.str.contains("only in combination").sum() + combinations == 10


@pytest.mark.parametrize(
    ("file", "form", "probability"),
    [
        ("faults/outlying-loser.txt", ("a", "x"), 0.7),
        ("faults/rare-input.txt", ("b", "x"), 1),
        *((f"layouts/{name}", ("tak", "ta"), 0.75) for name in (
            "glapl-lexeme.txt", "columns-in-any-order.csv", "freq-in-both-headers.txt", "one-tableau-per-trial.txt",
            "praat.Collection",
        )),
        ("layouts/glapl.txt", ("tak", "ta"), 0.82),
        ("layouts/glapl-surface.txt", ("pata", "PAta"), 0.75),
        ("layouts/frequency-last.csv", ("x", "CV"), 0.533),
        ("layouts/target-p.csv", ("pata", "PAta"), 1),
        ("layouts/prickett.csv", ("patama", "paTAma"), 0.75),
        ("layouts/otworkplace.csv", ("tak", "ta"), 1),
    ],
)  # fmt: skip
def test_tableau_file_is_fitted_by_default(peer_data, file, form, probability):
    predicted = fit(peer_data / file).predictions().set_index(["input", "overt"]).predicted
    assert predicted[form] == pytest.approx(probability, abs=5e-4)


@pytest.mark.parametrize("seed", range(4))
def test_matches_statsmodels_conditional_logit(seed):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    violations, counts = write_random_counts(seed, [1.2, -0.5, 0.3], inputs=400, tokens=1)
    logit = ConditionalLogit(counts.ravel(), -violations.reshape(-1, 3), groups=np.arange(400).repeat(4))
    result = logit.fit(method="newton", disp=False)
    run = fit("random.csv", {"learning.floor": "none"})
    assert stressdb.likelihood(run).log_likelihood[0] == pytest.approx(result.llf, abs=1e-6)
    assert run.weights().weight.tolist() == pytest.approx(result.params, abs=1e-5)
    assert run.weights()[["low", "high"]].to_numpy() == pytest.approx(result.conf_int(), abs=0.02)


@pytest.mark.slow
def test_interval_coverage_is_95_percent():
    truth, covered = [1.0, 0.6, 1.5], []
    for seed in range(500):
        write_random_counts(seed, truth)
        learner = create_learner(*load_and_compile("random.csv"))
        objective = learner.build_objective(learner.model.counts[0])
        low, high = compute_profile_intervals(objective, [objective.maximize(np.zeros(3))], [0, 1, 2]).T
        covered.append((low <= truth) & (truth <= high))
    assert 0.93 <= np.mean(covered) <= 0.97


def test_intervals_narrow_with_token_count_and_are_absent_for_proportions():
    def fit_weights(first, second):
        return fit(write_file(f"\t\t\tA\na\tx\t{first}\n\ty\t{second}\t1\n")).weights()

    small_sample, large_sample, proportions = fit_weights(3, 1), fit_weights(30_000, 10_000), fit_weights(0.75, 0.25)
    assert [table.weight[0] for table in (small_sample, large_sample, proportions)] == pytest.approx([np.log(3)] * 3)
    assert (small_sample.low[0], small_sample.high[0] > 4) == (0, True)
    assert large_sample.high[0] - large_sample.low[0] == pytest.approx(2 * 1.96 / np.sqrt(40_000 * 3 / 16), rel=1e-3)
    assert (np.isnan(proportions.low[0]), "no interval or test" in proportions.attrs["notes"][0]) == (True, True)
    with pytest.raises(stressdb.StressdbError, match="no interval or test"):
        stressdb.load().constraints()


@pytest.mark.parametrize(("short", "long"), [(400, 500), (0.01, 0.02), (10, 11), (100_000, 100_001)])
def test_fit_is_invariant_to_violation_scale(short, long):
    run = fit(write_file(f"\t\t\tDur\tId\na\tx\t90\t{short}\n\ty\t10\t0\t1\nb\tx\t10\t{long}\n\ty\t90\t0\t1"))
    assert run.predictions().predicted.tolist() == pytest.approx([0.9, 0.1, 0.1, 0.9], abs=1e-4)


def test_prior_bounds_weights():
    file = write_file("\t\t\tA\tB\tIdle\na\tx\t5\n\ty\t0\t1\nb\tx\t5\n\ty\t0\t0\t1\n")
    assert fit(file).weights().remark.tolist() == ["no upper bound", "no upper bound", "makes no difference"]
    table = fit(file, {"prior.sds": {"A": 2, "Idle": 1}, "prior.means": {"Idle": 7}}).weights()
    assert table.high.tolist()[1:] == pytest.approx([np.inf, 7 + 1.96], abs=1e-3)
    assert 5 / (1 + np.exp(table.weight[0])) == pytest.approx(table.weight[0] / 2**2)
    assert fit(file, {"learning.floor": "none"}).weights().low[2] == -np.inf


def test_multistart_keeps_best_optimum_and_counts_starts():
    # The parse (a) fits more tokens than (b) can, but the first start, at 0, is a saddle between the two.
    rows = "w\tx\t(a)\t9\t0\t2\nw\tx\t(b)\t9\t2\t0\nw\ty\ty\t1\t1\t1\nv\tx\tx\t1\t0\t0\nv\ty\ty\t1\t0\t0\n"
    file = write_file("input\toutput\thidden\tfrequency\tA\tB\n" + rows)
    single_start, multistart = fit(file, {"learning.starts": 1}), fit(file)
    assert [run.predictions().predicted[0] for run in (single_start, multistart)] == pytest.approx(
        [2 / 3, 0.9], abs=1e-4
    )
    assert "best of 10 starts, and 9 reached it" in " ".join(multistart.summary().attrs["notes"])
    assert stressdb.sql("SELECT run_id, name, value FROM measures").values.tolist() == [[2, "starts_at_best", 9]]


def test_stress_study_can_be_fitted():
    run = fit("windows", {"learning.algorithm": "maxent-fit", "teachers": "window-right-8,fixed-right-3"})
    table = run.success()
    assert (table.success.tolist(), table.low.isna().all(), run.study.learners) == ([1, 0], True, 1)
    assert "learning.rate" not in set(stressdb.sql("SELECT key FROM parameters").key)


@pytest.mark.slow
def test_learns_most_tesar_smolensky_languages(peer_data):
    table = {"languages": False, "typology.table": peer_data / "typology/tesar-smolensky-124.csv"}
    learning = {"algorithm": "maxent-fit", "initial": 1, "floor": 0, "starts": 1}
    run = fit("tesar-smolensky", table | {"learning": learning, "outcome.criterion": 0.9})
    assert 108 <= run.success().success.sum() <= 121


def test_fit_does_not_import_numba():
    code = "import sys, stressdb; stressdb.run('data.txt', mirror=False).weights(); print('numba' in sys.modules)"
    write_file("\t\t\tA\na\tx\t3\n\ty\t1\t1\n")
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
