"""Compare theories on the same responses, and pool inputs that share their violations."""

import html
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import ROOT

import stressdb

ALGORITHMS = {"learning.algorithm": ["maxent-fit", "noisy-hg-fit", "stochastic-ot-fit"]}
CLUSTERS = ROOT / "examples/clusters.csv"
SHARED_LOG_LIKELIHOOD = 58 * math.log(1 / 2) + 33 * math.log(33 / 105) + 72 * math.log(72 / 105)
"""Without bounded candidates, only two of the file's distinct tableaux have a choice, and each theory fits both."""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return stressdb.sweep(CLUSTERS, ALGORITHMS, store=tmp_path_factory.mktemp("theories"), mirror=False)


def get_notes(frame):
    return " ".join(frame.attrs["notes"])


def write_trials():
    """Write a tableau for each trial. Half of the trials list their candidates in the reverse order."""
    rows = ["input,output,frequency,A,B"]
    for index in range(60):
        violations, is_first = (1, index % 4 == 0) if index < 40 else (2, index % 10 == 0)
        candidates = [f"w{index},a{index},{is_first:d},{violations},0", f"w{index},b{index},{not is_first:d},0,1"]
        rows += candidates[:: -1 if index % 2 else 1]
    Path("trials.csv").write_text("\n".join(rows))


def test_impossible_responses_are_named_and_left_out(runs):
    summary = runs[2].summary()
    values = summary.set_index("key").value
    assert "log_likelihood" not in values
    assert values[["subset_log_likelihood", "excluded_tokens"]].tolist() == pytest.approx([SHARED_LOG_LIKELIHOOD, 73])
    assert "can never give 73 responses: snow → esno (12), smile → esmail (10)" in get_notes(summary)
    assert "possible responses only" in stressdb.runs(store=runs[0].stored.store).set_index("run_id").result[runs[2].id]
    assert "excluded_tokens" not in stressdb.likelihood(*runs[:2])  # At a floor of 0, bounded candidates can tie.


def test_every_table_has_the_likelihoods_of_the_same_responses(runs):
    table, compared = stressdb.likelihood(*runs), stressdb.compare(*runs)
    assert table.log_likelihood.tolist() == pytest.approx([SHARED_LOG_LIKELIHOOD] * 3, abs=0.01)
    assert table[["parameters", "tokens", "excluded_tokens"]].values.tolist() == [[5, 407, 73]] * 3
    # The shared candidates do not differ on *C.Liquid. Only the full tableaux have independent constraints.
    assert stressdb.likelihood(runs[2]).parameters[0] == 4
    assert compared.value[compared.key == "subset_aic"].tolist() == pytest.approx(table.aic.tolist())
    assert not {"log_likelihood", "aic"} & set(compared.key)
    validated = stressdb.validation(*runs, folds=2)
    assert validated.groupby("run_id").tokens.sum().tolist() == [407] * 3
    assert all("fitted again without the candidates" in get_notes(frame) for frame in (table, compared, validated))


def test_refit_equals_a_fit_to_the_file_without_those_candidates():
    generator = np.random.default_rng(1)
    rows = [
        (f"s{speaker}", name, output, generator.integers(1, 9), *violations)
        for speaker in range(6)
        for name, scale in [("x", 1), ("y", 2)]
        for output, violations in [("a", (scale, 0)), ("b", (0, 1)), ("c", (scale, 1))]
    ]
    frame = pd.DataFrame(rows, columns=["speaker", "input", "output", "frequency", "A", "B"])
    mixed, ranking = {"effects.speaker": "A"}, {"learning.algorithm": "stochastic-ot-fit"}
    actual = stressdb.likelihood(*(stressdb.run(frame, settings, mirror=False) for settings in (mixed, ranking)))
    possible = frame[frame.output != "c"]
    expected = stressdb.likelihood(*(stressdb.run(possible, settings, mirror=False) for settings in (mixed, ranking)))
    columns = ["log_likelihood", "parameters", "tokens", "bic"]
    assert actual[columns].to_numpy() == pytest.approx(expected[columns].to_numpy(), abs=1e-4)


def test_fit_with_no_possible_response_says_so():
    Path("bounded.csv").write_text("input,output,frequency,A,B\nx,a,7,1,1\nx,b,0,1,0\n")
    with pytest.raises(stressdb.StressdbError, match=r"Stochastic OT .* none of the responses.*: x → a\."):
        stressdb.sweep("bounded.csv", ALGORITHMS, mirror=False)


def test_scores_of_a_file_are_finite_and_comparable(runs, cli):
    predicted = runs[2].predictions(file=CLUSTERS)
    assert f"other responses is {SHARED_LOG_LIKELIHOOD:.3f}" in get_notes(predicted)
    assert predicted.responses[predicted.remark == "impossible in this theory"].sum() == 73
    shutil.copy(CLUSTERS, ".")
    cli(
        "run",
        "clusters.csv",
        "--vary",
        "learning.algorithm=maxent-fit,stochastic-ot-fit",
        "--name",
        "two",
        "--no-mirror",
    )
    printed = cli("analyze", "predictions", "two", "--file", "clusters.csv").err
    assert "every run's theory can give are: run 1, -" in printed
    assert f"run 2, {SHARED_LOG_LIKELIHOOD:.3f}" in printed


@pytest.mark.parametrize(("algorithm", "method"), [("noisy-hg", "shares of 10,000"), ("stochastic-ot", "are exact")])
def test_sampled_zero_is_not_called_impossible(algorithm, method):
    Path("data.csv").write_text("input,output,frequency,A,B\nx,a,1,1,0\nx,b,50,0,1\n")
    settings = {"learning.algorithm": algorithm, "learners": 1, "words": 1, "learning.initials": {"A": 20, "B": 0}}
    notes = get_notes(stressdb.run("data.csv", settings, mirror=False).predictions(file="data.csv"))
    assert method in notes
    assert "never give" not in notes
    assert "inf" not in notes
    assert ("too small to measure for 1 response: x → a (1)" in notes) == (algorithm == "noisy-hg")


def test_commands_accept_the_fits(runs, tmp_path):
    report = html.unescape(stressdb.report(runs, mirror=False).read_text(encoding="utf-8"))
    assert all(text in report for text in ("AIC, possible responses only", "analyze harmony", "That leaves out 73"))
    for run in runs[1:]:
        assert set(run.verify().verdict) == {"identical"}
        assert stressdb.tableau(run).probability.tolist() == pytest.approx(run.predictions().predicted.tolist())
        assert run.export(tmp_path / str(run.id), "praat")
        with pytest.raises(stressdb.StressdbError, match=r"grammar\.without=NAME"):
            run.constraints()


def test_predictions_pool_trials_that_share_violations():
    write_trials()
    run = stressdb.run("trials.csv", {"learning.floor": "none"}, mirror=False)
    summary = run.summary().set_index("key")
    assert summary.value["largest_error"] == pytest.approx(0, abs=1e-6)
    assert summary.observed["predicted.w0 and 39 more → a0"] == pytest.approx(0.25)
    figure = stressdb.figures.predictions(run)
    points = figure.axes[0].collections[-1]
    areas = dict(zip(points.get_offsets()[:, 0].round(6).tolist(), points.get_sizes(), strict=True))
    assert areas == {0.25: 100, 0.75: 100, 0.1: 50, 0.9: 50}
    assert "pooled" in figure.get_suptitle()
    assert len(run.predictions()) == 120


def test_harmony_differences_determine_the_probabilities():
    write_trials()
    runs = stressdb.sweep("trials.csv", ALGORITHMS, {"learning.floor": "none"}, mirror=False)
    maxent, noisy_hg, ranking = (run.harmony() for run in runs)
    assert maxent[["inputs", "tokens"]].values.tolist() == [[40, 40]] * 2 + [[20, 20]] * 2
    assert maxent.observed.tolist() == pytest.approx(special.expit(maxent.difference).tolist(), abs=1e-6)
    z_scores = noisy_hg.difference / (2 * np.sqrt([2, 2, 5, 5]))
    assert noisy_hg.predicted.tolist() == pytest.approx(special.ndtr(z_scores).tolist())
    assert ranking.predicted.tolist() == pytest.approx(special.ndtr(ranking.difference / np.sqrt(8)).tolist())
    figure = stressdb.figures.harmony(*runs)
    assert [axes.get_xlabel().removeprefix("Difference in ") for axes in figure.axes] == [
        *["harmony"] * 2,
        "ranking value",
    ]
