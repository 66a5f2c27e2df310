"""Shares, variation and survival over time, checked against calculations from the SQL views."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stressdb
from stressdb import figures
from stressdb.tracker.analysis import stored_grammars
from stressdb.tracker.statistics.entropy import compute_mixture_entropy
from stressdb.tracker.statistics.population_shares import compute_share_interval

TABLEAUX = "input,output,frequency,X,Y\none,a,1,0,1\none,b,0,1,0\ntwo,c,0,0,2\ntwo,d,1,1,0\n"
SETTINGS = {"typology.factorial": "hg", "learning.rate": 0.1, "learners": 24, "words": 60}
POPULATIONS = {"chains.size": 4, "chains.parents": 2, "chains.generations": 6}
AGENTS = {"agents.count": 3, "agents.start": "independent", "learning.initial": "uniform", "learning.range": [0, 3]}


def run_gang(settings):
    Path("gang.csv").write_text(TABLEAUX)
    return stressdb.run("gang.csv", SETTINGS | settings, mirror=False)


def read_grammars(view, keys):
    """Return each MaxEnt grammar's weights, P(a | one) and P(c | two)."""
    rows = stressdb.sql(f"SELECT * FROM {view}")
    grammars = rows.pivot(index=keys, columns="constraint_name", values="weight").reset_index()
    return grammars.assign(a=1 / (1 + np.exp(grammars.Y - grammars.X)), c=1 / (1 + np.exp(2 * grammars.Y - grammars.X)))


def compute_entropy(grammars):
    return (
        stats.entropy([grammars.a, 1 - grammars.a], base=2) + stats.entropy([grammars.c, 1 - grammars.c], base=2)
    ) / 2


def get_notes(frame):
    return " ".join(frame.attrs["notes"])


def test_population_shares_count_members_and_have_population_intervals():
    run = run_gang(POPULATIONS | {"chains.size": 12, "chains.parents": 1, "teachers": "gang", "learners": 60})
    outcomes = stressdb.sql("SELECT * FROM outcomes WHERE generation = 6")
    table = run.generations([6]).set_index("group")
    assert table.members[table.members > 0].to_dict() == outcomes.learned.value_counts().to_dict()
    group = table.share.idxmax()
    shares = (outcomes.learned == group).groupby(outcomes.learner).mean()
    assert table.share[group] == pytest.approx(shares.mean())
    expected = np.array(compute_share_interval(12 * shares.to_numpy(), np.array(12))[1:])
    assert (table.low[group], table.high[group]) == pytest.approx(expected)
    assert table.high[group] - table.low[group] > 2 * 1.96 * shares.sem()
    assert shares.sem() > 1.5 * (outcomes.learned == group).sem()


@pytest.mark.parametrize("parents", [1, 2])
def test_prediction_requires_one_parent(parents):
    table = run_gang(POPULATIONS | {"chains.parents": parents}).generations()
    assert ("predicted" in table) == (parents == 1)
    assert ("assumes one parent" in get_notes(table)) == (parents == 2)


def test_agent_shares_are_classified_from_weights_at_each_step(store):
    run = run_gang(AGENTS)
    grammars = read_grammars("agent_weights", ["words", "learner", "member"])
    expected = ((grammars.a > 0.5) & (grammars.c < 0.5)).groupby(grammars.words).mean()
    table = run.generations(list(expected.index))
    assert table.query("group == 'gang'").set_index("step").share.to_dict() == pytest.approx(expected.to_dict())
    values = run.summary().set_index("key").value
    assert (values.initial_hg_only_share, values.hg_only_share) == pytest.approx((expected[0], expected[60]))
    assert expected[0] != expected[60]


@pytest.mark.parametrize("has_agents", [False, True])
def test_variation_matches_entropy_of_stored_weights(has_agents):
    run = run_gang(AGENTS if has_agents else POPULATIONS | {"chains.transmit": "distribution", "teachers": "gang"})
    view, column, times = ("agent_weights", "words", [0, 60]) if has_agents else ("weights", "generation", [2, 6])
    grammars, table = read_grammars(view, [column, "learner", "member"]), run.variation(at=times)
    for time, row in zip(times, table.itertuples(), strict=True):
        members = grammars[grammars[column] == time]
        within = pd.Series(compute_entropy(members)).groupby(members.learner.to_numpy()).mean().to_numpy()
        between = compute_entropy(members.groupby("learner").mean()) - within
        for name, values in {"within": within, "between": between}.items():
            expected = (values.mean(), *stats.ttest_1samp(values, 0).confidence_interval())
            assert [getattr(row, name + suffix) for suffix in ("", "_low", "_high")] == pytest.approx(expected)
    outcomes = stressdb.sql(f"SELECT * FROM outcomes WHERE generation = {1 if has_agents else 6}")
    pairs = [pair for _, names in outcomes.groupby("learner").learned for pair in combinations(names, 2)]
    assert table.agreement.iloc[-1] == pytest.approx(np.mean([first == second for first, second in pairs]))
    assert run.summary().set_index("key").value.variation_between == pytest.approx(table.between.iloc[-1])


def test_variation_of_single_learners_omits_untaught_inputs():
    Path("partial.csv").write_text(TABLEAUX.replace("two,d,1", "two,d,0"))
    table = stressdb.run("partial.csv", {"learners": 5, "words": 20}, mirror=False).variation()
    probabilities = read_grammars("weights", ["learner"]).a
    assert list(table) == ["teacher", "generation", "within", "within_low", "within_high"]
    assert table.within[0] == pytest.approx(stats.entropy([probabilities, 1 - probabilities], base=2).mean())


def test_variation_of_noisy_hg_matches_normal_probabilities():
    settings = {"learning.algorithm": "noisy-hg", "learning.noise": 1, "learning.range": [8, 11], "learners": 6}
    table = run_gang(AGENTS | settings).variation(at=[0])
    grammars = read_grammars("agent_weights", ["words", "learner", "member"]).query("words == 0")
    grammars = grammars.assign(
        a=stats.norm.cdf((grammars.X - grammars.Y) / 2**0.5), c=stats.norm.cdf((grammars.X - 2 * grammars.Y) / 5**0.5)
    )
    assert table.within[0] == pytest.approx(compute_entropy(grammars).mean(), abs=0.005)
    assert "10,000 evaluations" in get_notes(table)


@pytest.mark.parametrize("member_count", [1, 3])
def test_entropy_correction_removes_sampling_bias(member_count):
    probabilities = np.array([[0.5, 0.3, 0.2], [0.2, 0.2, 0.6], [0.3, 0.4, 0.3]])[:member_count]
    samples = np.random.default_rng(0).multinomial(30, probabilities, (40_000, member_count)) / 30
    expected = stats.entropy(probabilities.mean(axis=0), base=2)
    assert compute_mixture_entropy(samples, None).mean() < expected - 0.01
    assert compute_mixture_entropy(samples, 30).mean() == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize("transmit", ["language", "forms"])
@pytest.mark.parametrize("size", [1, 4])
def test_survival_matches_speakers_in_views(transmit, size):
    settings = {"chains.size": size, "chains.generations": 6, "chains.transmit": transmit, "teachers": "gang"}
    run = run_gang(settings)
    if transmit == "language":
        rows = stressdb.sql("SELECT * FROM outcomes")
        is_speaker = rows.learned == "gang"
    else:
        rows = read_grammars("weights", ["generation", "learner", "member"])
        is_speaker = (rows.a > 0.5 + 1e-9) & (rows.c < 0.5 - 1e-9)
    shares = is_speaker.groupby([rows.learner, rows.generation]).mean().unstack()
    assert list(run.survival(at=list(shares)).survival) == pytest.approx(list(shares.mean()))
    losses = sorted(next((generation for generation in shares if not row[generation]), np.inf) for row in shares.iloc)
    # For 24 observations, the 7th and the 18th bound the median with at least 95% confidence.
    expected = [np.isfinite(losses).sum(), losses[11], losses[6], losses[17]]
    medians = run.survival(by="teacher")[["lost", "median", "median_low", "median_high"]]
    assert list(medians.to_numpy(float, na_value=np.inf)[0]) == expected
    values = run.summary().set_index("key").value
    assert (values.survival, values.loss_generation) == pytest.approx((shares[6].mean(), losses[11]))


def test_median_is_censored_if_most_populations_keep_the_language():
    run = run_gang(POPULATIONS | {"words": 1_000, "learners": 8})
    medians = run.survival(by="teacher")
    assert (medians.lost < 4).all()
    assert medians["median"].isna().all()


def test_population_with_random_start_is_compared_with_its_own_first_forms():
    settings = {"chains.size": 3, "chains.generations": 2, "chains.start": "random", "chains.transmit": "forms"}
    Path("free.csv").write_text("input,output,frequency,X,Y\none,a,1,0,1\none,b,0,1,0\n")
    run = stressdb.run("free.csv", settings | {"learners": 10, "words": 100}, mirror=False)
    assert list(run.survival().survival) == [1, 1]


def test_tables_and_figures_say_when_they_evaluate_a_subset(monkeypatch):
    monkeypatch.setattr(stored_grammars, "MAX_COST", 1)
    agents, populations = run_gang(AGENTS), run_gang(POPULATIONS | {"chains.transmit": "forms"})
    for run, name in [(agents, "generations"), (agents, "variation"), (populations, "survival")]:
        assert "first 8 of 24 populations" in get_notes(run.analyze(name))
        assert "first 8 of 24 populations" in " ".join(getattr(figures, name)(run).get_suptitle().split())
        assert " of 24" not in get_notes(run.analyze(name, learners=24))
    assert "first 8 of 24 populations" in get_notes(populations.summary())
    assert list(agents.generations([0, 60]).groupby("step").members.sum()) == [8 * 3, 24 * 3]


def test_invalid_options_are_rejected():
    agents, chains = run_gang(AGENTS | {"checkpoints": 2}), run_gang({"chains.generations": 2})
    for run, name, options, message in [
        (agents, "survival", {}, "no teacher"),
        (agents, "generations", {"at": [7]}, r"checkpoint \(0, 30, 60\), got 7"),
        (agents, "variation", {"learners": 0}, "`learners` must be an integer of at least 1, got 0"),
        (chains, "variation", {"at": [3]}, "`at` must be from 1 to 2"),
        (chains, "survival", {"by": "group"}, "`by` must be"),
        (chains, "survival", {"by": "teacher", "at": [1]}, "`at` requires"),
        (chains, "generations", {"learners": 3}, "only for agents"),
    ]:
        with pytest.raises(stressdb.StressdbError, match=message):
            run.analyze(name, **options)
