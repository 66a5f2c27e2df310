"""The fit, gap, goodness and evidence of populations, agents and chains, from their observed shares."""

from pathlib import Path

import numpy as np
import pytest
from support.runs import run_small_study

import stressdb
from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.analysis.iterated_learning.transitions import build_transitions
from stressdb.tracker.reporting import registry

STUDY = """
learners = 12
words = 30
checkpoints = 1
tableaux.file = "gang.csv"
typology.factorial = "hg"
"""
POPULATIONS = {"chains.generations": 4, "chains.size": 3, "chains.parents": 2, "chains.transmit": "distribution"}
AGENTS = {"agents.count": 2}


def run_gang(settings):
    Path("gang.csv").write_text("input,output,frequency,X,Y\n1,A,1,0,1\n1,B,0,1,0\n2,C,0,0,2\n2,D,1,1,0\n")
    Path("gang.toml").write_text(STUDY)
    return stressdb.run("gang.toml", settings, mirror=False)


def get_counts(run, values=(9, 6, 0)):
    return dict(zip((language.name for language in run.stored.languages), values, strict=True))


def read_shares(run, teacher=None):
    """Return generations × languages, with equal weights for the teachers."""
    rows = stressdb.sql(f"SELECT teacher, generation, learned FROM outcomes WHERE run_id = {run.stored.run_id}")
    rows = rows[rows.teacher == teacher] if teacher else rows
    shares = rows.groupby(["teacher", "generation"]).learned.value_counts(normalize=True).unstack(fill_value=0)
    return shares.groupby("generation").mean().reindex(columns=list(get_counts(run)), fill_value=0).to_numpy()


def get_notes(frame):
    return " ".join(frame.attrs["notes"])


@pytest.mark.parametrize("settings", [POPULATIONS, {"chains.generations": 4, "chains.transmit": "forms"}])
def test_fit_uses_observed_shares_of_teacher_mixture(settings):
    parent = run_gang(settings)
    teacher = next(iter(parent.stored.teachers))
    run = stressdb.extend(parent, 7, teachers=[teacher], mirror=False)
    counts = get_counts(run)
    for start in (None, teacher):
        expected = 15 * read_shares(run, start)
        errors = ((expected - list(counts.values())) ** 2).sum(axis=1)
        assert run.fit_errors(counts, start).error.tolist() == pytest.approx(errors)
        fit = run.fit(counts, start)
        assert fit.expected.tolist() == pytest.approx(expected[int(fit.generations[0]) - 1])
        assert errors[int(fit.generations[0]) - 1] == pytest.approx(errors.min())
        gap = run.gap(counts=counts, start=start)
        assert gap.probability[0] == pytest.approx((1 - fit.expected[2] / 15) ** 15)
    assert "generations 1 to 4" in get_notes(fit)
    assert len(run.goodness(counts)) == 2


def test_best_fit_at_last_generation_has_no_upper_bound():
    run = run_gang(POPULATIONS)
    fit = run.fit(get_counts(run, (read_shares(run)[-1] * 108).round()))
    assert fit.generations[0] == 4
    assert np.isnan(fit.generations_high[0])
    assert "lies at the last simulated generation, 4" in get_notes(fit)


def test_agents_give_one_prediction():
    run = run_gang(AGENTS)
    counts = get_counts(run, (1, 1, 0))
    fit, evidence = run.fit(counts), run.evidence(counts)
    assert fit.expected.tolist() == pytest.approx(2 * read_shares(run)[0])
    assert fit.generations.isna().all() and evidence.generations.isna().all()
    assert evidence.log_evidence_low[0] < evidence.log_evidence[0] < evidence.log_evidence_high[0] < 0
    assert run.goodness(counts).model.tolist() == ["learning bias"]
    with pytest.raises(StressdbError, match=r"has none\. Omit `start`"):
        run.fit(counts, start=list(counts)[:1])


def test_summary_does_not_reject_fit_from_few_populations():
    counts = get_counts(run_gang({"learners": 1}), (300, 300, 300))
    run = run_gang(AGENTS | {"learners": 4, "typology.counts": counts})
    goodness = run.goodness()
    assert goodness.p[0] < 0.001
    assert "may be simulation error" in get_notes(goodness)
    assert "reject this fit" not in get_notes(run.summary())


def test_start_must_name_teachers_with_two_populations():
    run = run_small_study({"chains.generations": 2, "chains.size": 2, "learners": 1, "words": 10})
    with pytest.raises(StressdbError, match=r"must name teachers.*got window-left-2"):
        run.fit(start=["window-left-2"])
    with pytest.raises(StressdbError, match="at least 2 populations for each teacher"):
        run.fit()


def test_evidence_compares_runs_only_under_same_prior(cli):
    chains, populations = run_gang({"chains.generations": 4}), run_gang(POPULATIONS)
    counts = get_counts(chains, (1, 1, 0))
    Path("counts.csv").write_text("".join(f"{name},{count}\n" for name, count in counts.items()))
    assert len(chains.fit_errors(counts)) == 10_000
    result = cli("analyze", "evidence", "1", "2", "--counts", "counts.csv", "--format", "csv")
    rows = {int(row["run_id"]): row for row in result.csv()}
    assert float(rows[1]["generations_high"]) <= 4
    assert float(rows[2]["log_evidence"]) == pytest.approx(populations.evidence(counts).log_evidence[0], rel=1e-4)
    run_gang(AGENTS)
    result = cli("analyze", "evidence", "2", "3", "--counts", "counts.csv", code=2)
    assert "priors over generations differ" in " ".join(result.err.split())


@pytest.mark.parametrize("settings", [POPULATIONS, AGENTS])
def test_summary_and_figures_use_study_counts(settings):
    counts = get_counts(run_gang({"learners": 1}), (2, 1, 0))
    run = run_gang(settings | {"typology.counts": counts, "typology.gap": list(counts)[2:]})
    values = run.summary().set_index("key").value
    assert values["gap"] == run.gap().probability[0]
    assert values["gap_probability"] == run.evidence().gap_probability[0]
    assert ("generations" in values) == (settings is POPULATIONS)
    for presenter in registry.PRESENTERS:
        if presenter.name in {"fit", "gap", "goodness", "evidence"}:
            assert presenter.draw(run.stored).axes[0].has_data()


def test_until_doubles_populations_while_evidence_is_unresolved():
    settings = POPULATIONS | {"learners": 2}
    counts = get_counts(run_gang({"learners": 1}), (0, 0, 300))
    run = run_gang(settings | {"typology.counts": counts})
    assert run.evidence().status[0] == "unresolved"
    child = stressdb.extend(run, until=0.25, cap=500, mirror=False)
    assert child.evidence().status[0] == "cannot fit"
    assert set(child.stored.teachers.values()) == {64}


def test_one_generation_counts_each_member():
    chain = build_transitions(run_gang({"chains.size": 3}).stored).chain
    assert chain.row_totals.tolist() == [36, 36, 36]


def test_only_channel_file_prevents_reflection_pooling():
    run = run_small_study({"learners": 2, "words": 10, "channel.noise": 0.1})
    assert build_transitions(run.stored).chain.reflections is not None
    spoken, heard = run.stored.model.tableaux.forms[:2]
    Path("channel.csv").write_text(f"form,heard,probability\n{spoken},{heard},0.5\n")
    transitions = build_transitions(run_small_study({"learners": 2, "words": 10, "channel.file": "channel.csv"}).stored)
    assert transitions.chain.reflections is None
    assert "channel.file" in transitions.notes[0]


def test_status_names_too_few_learners_as_cause():
    run = run_gang({"words": 1})
    notes = get_notes(run.evidence(get_counts(run, (0, 0, 100_000))))
    assert "rejecting it needs at least 100 learners for each teacher" in notes
    assert "transition that no learner made" not in notes
