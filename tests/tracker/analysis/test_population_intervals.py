"""In every analysis, a population is one observation."""

import numpy as np
import pytest
from scipy import stats
from support.population_runs import AGENTS, POPULATIONS, run_pairs

import stressdb
from stressdb import StressdbError
from stressdb.tracker.analysis import attestation_measures, means
from stressdb.tracker.reporting.methods import describe_methods
from stressdb.tracker.reporting.report_contents import build_run_contents


def compute_t_interval(values):
    return [values.mean(), *stats.t.interval(0.95, len(values) - 1, values.mean(), stats.sem(values))]


def test_intervals_of_agents_have_width_of_their_populations():
    """Agents with equal initial weights barely diverge in one step, so 40 members add almost nothing to one."""
    run = run_pairs(AGENTS | {"agents.count": 40, "words": 1, "checkpoints": 1, "learning.rate": 1e-6})
    outcomes = stressdb.sql("SELECT * FROM outcomes")
    assert outcomes.groupby("learner").learned.nunique().max() == 1
    population_counts = outcomes.query("member == 1").learned.value_counts()
    assert len(population_counts) == len(run.confusion()) > 1
    for row in run.confusion().itertuples():
        expected = stats.binomtest(int(population_counts[row.learned]), 12).proportion_ci()
        assert (row.low, row.high) == pytest.approx(tuple(expected))
    expected = [1, *stats.binomtest(12, 12).proportion_ci()]
    assert run.success()[["success", "low", "high"]].values[0] == pytest.approx(expected)
    assert run.summary().set_index("key").loc["neighbor_agreement", ["value", "low", "high"]].tolist() == pytest.approx(
        expected
    )


@pytest.mark.parametrize("generation", [1, 3])
def test_means_match_t_intervals_over_populations(generation):
    run = run_pairs(POPULATIONS | {"teachers": "pairs", "chains.transmit": "forms", "learning.initial": "uniform"})
    weights = stressdb.sql(f"SELECT * FROM weights WHERE generation = {generation}")
    weights = weights.pivot_table("weight", ["learner", "member"], "constraint_name")
    probabilities = 1 / (1 + np.exp(weights.Y - weights.X))
    actual = run.weights(generation=generation).set_index("constraint").loc["X", ["weight", "low", "high"]]
    assert actual.tolist() == pytest.approx(compute_t_interval(weights.X.groupby("learner").mean()))
    actual = run.predictions(generation=generation).set_index("overt").loc["a", ["predicted", "low", "high"]]
    assert actual.tolist() == pytest.approx(compute_t_interval(probabilities.groupby("learner").mean()))


def test_summary_and_success_match_member_rows():
    run = run_pairs(POPULATIONS | {"teachers": "pairs", "chains.transmit": "forms"})
    outcomes, summary = stressdb.sql("SELECT * FROM outcomes"), run.summary().set_index("key")[["value", "low", "high"]]
    first, last = (outcomes[outcomes.generation == generation] for generation in (1, 3))
    for key, values in {"mean_accuracy": last.accuracy, "sse": first.final_sse}.items():
        expected = compute_t_interval(values.groupby(outcomes.learner).mean())
        assert summary.loc[key].tolist() == pytest.approx(expected, rel=1e-5)
    expected = [last.success.mean(), last.accuracy.mean(), (last.learned == "pairs").mean()]
    assert run.success()[["success", "accuracy", "nearest"]].values[0] == pytest.approx(expected)
    assert run.success().words[0] == last.words_to_criterion.fillna(np.inf).quantile(0.5, interpolation="lower")
    learnability = attestation_measures.compute_learnability(run.stored).loc["pairs", ["sse", "success", "nearest"]]
    expected = [first.final_sse.mean(), first.success.mean(), (first.learned == "pairs").mean()]
    assert learnability.tolist() == pytest.approx(expected, rel=1e-5)


def test_limited_sample_has_members_of_every_population():
    run, measured = run_pairs(AGENTS | {"agents.start": "independent"}), []
    means.compute_over_grammars(run.stored, "none", 1, 24, lambda weights: measured.append(weights[0]) or 0.0)
    sample = stressdb.sql("SELECT * FROM weights WHERE constraint_name = 'X'").query("weight in @measured")
    assert sample.learner.value_counts().tolist() == [2] * 12
    assert set(sample.member) == {1, 2, 3}
    assert "at most 24 learners" in means.get_sample_notes(run.stored, 24)[0]


@pytest.mark.parametrize(("has_frequencies", "typology"), [(True, "none"), (False, "none"), (False, "hg")])
def test_agents_are_described_without_teacher(cli, has_frequencies, typology):
    run = run_pairs(AGENTS | {"typology.factorial": typology, "channel.noise": 0.1}, has_frequencies)
    lines = cli("analyze", "summary").out.splitlines()
    assert lines[0] == "Run 1: pairs, 12 populations of 3 agents × 60 steps, noisy channel"
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 110
    assert not run.summary().finding.str.contains("teacher|Success|words").any()
    assert stressdb.runs().result[0].endswith("agree with their neighbors")
    assert "neighbors say at the end, before the channel" in " ".join(run.curves().attrs["notes"])
    assert "The study had 12 independent populations. Each population had 3 agents" in describe_methods(run.stored)
    contents = build_run_contents(run.stored)
    assert "Agreement with neighbors" in [table.heading for table in contents.tables]
    assert not any("teacher" in figure.caption or "observed" in figure.caption for figure in contents.figures)


@pytest.mark.parametrize(
    ("settings", "analysis", "options", "message"),
    [
        (AGENTS, "attestation", {}, "the agents of run 1 have no teacher"),
        (AGENTS, "flip", {}, "the agents of run 1 have no teacher"),
        (AGENTS, "constraints", {}, "maxent-fit and no agents"),
        (POPULATIONS, "confusion", {"generation": 4}, "must be at most 3 for run 1, got 4"),
    ],
)
def test_inapplicable_analysis_gives_reason(settings, analysis, options, message):
    with pytest.raises(StressdbError, match=message):
        run_pairs(settings).analyze(analysis, **options)
