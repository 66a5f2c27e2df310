"""Likelihoods, tests and cross-validation of exact fits, and their predictions for new words."""

from pathlib import Path

import numpy as np
import pytest
from support.tableau_files import write_random_counts

import stressdb
from stressdb import StressdbError
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.maxent_fit import MaxEntFitter


def run_study(source="random.csv", settings=None):
    return stressdb.run(source, settings, mirror=False)


def test_demo_file_comparison_matches_maxent_ot(peer_data):
    reduced, full = (run_study(peer_data / f"tableaux/maxent-ot-{name}.csv") for name in ("demo", "demo-full"))
    table = stressdb.likelihood(reduced, full)
    expected = [[521.957, 521.988, 529.940], [465.622, 465.723, 481.588]]
    assert table[["aic", "aicc", "bic"]].to_numpy() == pytest.approx(np.array(expected), abs=1.5e-3)
    assert table.loc[1, ["against", "df", "statistic"]].tolist() == pytest.approx([1, 2, 60.335], abs=1.5e-3)
    assert (table.p[1] * 1e14, np.isnan(table.p[0])) == (pytest.approx(7.9, abs=0.1), True)


def test_nested_run_test_matches_constraint_test(cli):
    write_random_counts(0, [1, 0.5, 0])
    cli("run", "random.csv", "--vary", "grammar.without=[],['C1'],['C0','C2']", "--name", "drop", "--no-mirror")
    rows = cli("analyze", "likelihood", "drop", "--format", "json", "--plot", "fits.svg").json()
    assert [row["against"] for row in rows] == [2, None, None]
    test = stressdb.load(1).constraints().set_index("constraint").loc["C1"]
    assert (rows[0]["statistic"], rows[0]["p"]) == pytest.approx((test.statistic, test.p))
    assert "drop-3" in Path("fits.svg").read_text()


def test_different_data_and_online_learners_are_rejected():
    write_random_counts(0, [1, 0.5])
    first, online = run_study(), run_study(settings={"words": 100})
    write_random_counts(0, [1, 0.5], tokens=11)
    for analysis in (stressdb.likelihood, stressdb.validation):
        with pytest.raises(StressdbError, match="different data"):
            analysis(first, run_study())
        with pytest.raises(StressdbError, match="not an exact fit"):
            analysis(online)


class RandomWeights(Learner):
    """A learner that is neither gradual nor a Fitter."""

    theory = MaxEnt
    is_gradual = False

    def learn(self, lesson):
        return lesson.streams.uniforms("weights", len(self.grammar.parameters))[None]

    def methods(self):
        return "Weights were drawn uniformly."


class CustomFitter(MaxEntFitter):
    pass


def test_nongradual_learner_that_is_no_fitter_is_analyzed_as_a_sample():
    write_random_counts(0, [1, 0.5])
    run = run_study(settings={"learning.algorithm": RandomWeights, "learners": 8})
    stored = stressdb.sql("SELECT weight FROM weights WHERE constraint_name = 'C0'").weight
    row, half_width = run.weights().iloc[0], 2.364624 * stored.std() / np.sqrt(8)
    assert (row.low, row.high) == pytest.approx((stored.mean() - half_width, stored.mean() + half_width))
    assert run.summary().set_index("key").value["shortfall"] > 0
    assert "Tests of the constraints" not in stressdb.report(run, mirror=False).read_text(encoding="utf-8")
    with pytest.raises(StressdbError, match="not an exact fit"):
        run.constraints()


def test_user_defined_fitter_is_analyzed_as_an_exact_fit():
    write_random_counts(0, [1, 0.5])
    expected, run = run_study(), run_study(settings={"learning.algorithm": CustomFitter})
    assert run.weights().equals(expected.weights())
    assert run.constraints().equals(expected.constraints())


def test_validation_selects_prior_that_prevents_overfitting(cli):
    write_random_counts(0, [0.3] * 25, inputs=12, tokens=4)
    cli("run", "random.csv", "--vary", "prior.sd=0.01,0.3,100", "--name", "priors", "--no-mirror")
    result = cli("analyze", "validation", "priors", "--folds", 4, "--over", "inputs", "--format", "json")
    assert [(row["run_id"], row["tokens"]) for row in result.json()] == [
        (run_id, 12) for run_id in (1, 2, 3) for _ in range(4)
    ]
    assert "Run 2 predicts the held-out data best: prior.sd = 0.3." in result.err


def test_leave_one_out_matches_closed_form():
    Path("coin.txt").write_text("\t\t\tA\na\tx\t7\n\ty\t3\t1\n")
    run = run_study("coin.txt")
    assert sorted(stressdb.validation(run, folds=10, over="tokens").log_likelihood) == pytest.approx(
        np.log([2 / 9] * 3 + [6 / 9] * 7)
    )
    with pytest.raises(StressdbError, match="from 2 to"):
        stressdb.validation(run, folds=11, over="tokens")


def test_new_words_are_predicted_and_responses_scored(cli):
    Path("data.txt").write_text("\t\t\tA\tB\na\tx\t30\n\ty\t10\t1\nb\tx\t20\n\ty\t10\t0\t1\n")
    Path("wugs.csv").write_text("Input,Output,Frequency,B,A\nwug,x,4,0,0\nwug,y,1,1,1\nfep,x,0,0,0\nfep,y,0,0,2\n")
    Path("other.csv").write_text("Input,Output,Frequency,B,C\nwug,x,4,0,0\nwug,y,1,1,1\n")
    run = run_study("data.txt")
    table = run.predictions(file="wugs.csv")
    assert table.predicted.tolist() == pytest.approx([6 / 7, 1 / 7, 0.9, 0.1])
    assert f"is {4 * np.log(6 / 7) + np.log(1 / 7):.3f}." in table.attrs["notes"][-1]
    rows = cli("analyze", "predictions", "--input", "b", "--format", "json").json()
    assert [row["input"] for row in rows] == ["b", "b"]
    assert "lacks A and it also has C" in cli("analyze", "predictions", "--file", "other.csv", code=2).err


@pytest.mark.parametrize(
    "settings", [{"words": 50}, {"learners": 9}, {"learning.rate": 0.5}, {"chains.generations": 2}]
)
def test_online_setting_selects_online_learner(settings):
    write_random_counts(0, [1, 0.5])
    run = run_study(settings=settings)
    assert run.study.learning.algorithm == "maxent"
    assert "over the simulated learners" in " ".join(run.summary().attrs["notes"])


def test_online_summary_reports_shortfall_from_optimum():
    violations, counts = write_random_counts(0, [1, 0.5])
    maximum, online = (
        stressdb.likelihood(run_study()).log_likelihood[0],
        run_study(settings={"words": 20, "learners": 1}),
    )
    harmonies = -violations @ np.array(list(online.grammar().values()))
    log_likelihood = (counts * (harmonies - np.logaddexp.reduce(harmonies, axis=1, keepdims=True))).sum()
    assert online.summary().set_index("key").value["shortfall"] == pytest.approx(maximum - log_likelihood)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("random.csv --set prior.sd=1 --set words=5", "maxent does not use prior.sd"),
        ("--set learning.algorithm=maxent-fit --set learning.rate=1", "does not use learning.rate"),
        ("--set learning.algorithm=maxent-fit --set learners=5", "does not use learners"),
        ("random.csv --set prior.mean=1", "Set prior.sd"),
        ("random.csv --set prior.sds.C7=1", "Unknown constraint in prior.sds"),
        ("--set learning.algorithm=maxent-fitt", "Did you mean 'maxent-fit'"),
    ],
)
def test_unused_setting_is_rejected(arguments, message, cli):
    write_random_counts(0, [1, 0.5])
    assert message in cli("run", *arguments.split(), code=2).err


def test_fit_is_exported_mirrored_and_reported(cli):
    write_random_counts(0, [1, 0.5])
    assert "mirror is not" not in cli("run", "random.csv", "--set", "prior.sd=2").err
    stressdb.load().export("out")
    assert run_study("out/study.toml").grammar() == stressdb.load(1).grammar()
    page = stressdb.report(stressdb.load(1), mirror=False).read_text()
    assert all(
        text in page for text in ("Tests of the constraints", "standard deviation 2", "Predicted against observed")
    )
