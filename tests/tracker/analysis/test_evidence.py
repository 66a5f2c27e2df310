"""The evidence of stored runs and sweeps, counts with a row for each language, and the extension of a sweep."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.runs import run_small_study

import stressdb
from stressdb.tracker.analysis.iterated_learning.best_generation import fit_run
from stressdb.tracker.statistics.generation_fit import refit_generations

HEADER = "language,size,genus,family\n"


def write_languages(rows, header=HEADER):
    Path("languages.csv").write_text(header + "".join(f"{row}\n" for row in rows), encoding="utf-8")
    return "languages.csv"


def get_values(frame):
    return frame.drop(columns="status").iloc[0].tolist()


def test_summary_gives_both_intervals_and_says_which_is_which(paper_run):
    summary, row = paper_run.summary(), paper_run.evidence().iloc[0]
    findings = summary.set_index("key")
    assert findings.loc["allowed_generations", ["value", "low", "high"]].tolist() == [
        row.generations,
        row.generations_low,
        row.generations_high,
    ]
    assert findings.value["generations"] == paper_run.fit().generations[0]
    assert findings.value["gap_probability"] == row.gap_probability > row.gap_or_more_probability
    assert any("simulation error only" in note for note in summary.attrs["notes"])
    assert (row.status, row.posterior) == ("resolved", 1)
    assert row.gap_probability_low < 0.151 < row.gap_probability < row.gap_probability_high
    assert row.log_evidence_low < -9.605 < row.log_evidence_high
    assert "-225.1" in " ".join(paper_run.evidence().attrs["notes"])
    assert paper_run.evidence(groups=["4+"]).gap_probability[0] == pytest.approx(row.gap_or_more_probability)


def test_rows_of_languages_give_the_results_of_their_counts(paper_run):
    sizes = ["2"] * 6 + ["3.0"] * 2 + ["", "NA"]
    file = write_languages(f"l{index},{size},g{index},f{index}" for index, size in enumerate(sizes))
    assert paper_run.fit(file).observed.tolist() == [6, 2, 0, 0, 0, 0, 0]
    expected = get_values(paper_run.evidence({2: 6, 3: 2}))
    assert get_values(paper_run.evidence(file)) == expected
    assert get_values(paper_run.evidence(file, per="Family")) == expected  # No two are related.
    assert get_values(paper_run.evidence(pd.read_csv(file), per="genus")) == expected
    assert paper_run.fit(pd.DataFrame({"size": [2, 3], "count": [6, 2]})).observed.sum() == 8


def test_per_averages_over_one_language_from_each_family(paper_run):
    rows = [f"a{index},2,g,Austronesian" for index in range(50)] + ["b,2,g,Tupí", "c,3,g,tupí ", "d,,g,Tupi\u0301"]
    rows += ["e,3,g,Tupí", "Basque,2,g,Isolate", "Zuni,2,g,isolate", "Ainu,3,g,"]
    frame = paper_run.evidence(write_languages(rows), per="family")
    draws = [paper_run.evidence(counts).iloc[0] for counts in ({2: 4, 3: 1}, {2: 3, 3: 1}, {2: 3, 3: 2}, {2: 3, 3: 2})]
    for column in ("log_evidence", "gap_probability", "gap_or_more_probability"):
        assert frame[column][0] == pytest.approx(np.mean([draw[column] for draw in draws]))
    assert "5 of 57 languages" in frame.attrs["notes"][0]
    assert get_values(paper_run.evidence(write_languages(rows[::-1]), per="family")) == get_values(frame)


@pytest.mark.parametrize(("per", "gap", "gap_or_more"), [("genus", 0.64, 0.47), ("family", 0.77, 0.64)])
def test_wals_languages_agree_with_built_in_rounded_counts(paper_run, peer_data, per, gap, gap_or_more):
    drawn = paper_run.evidence(peer_data / "typology/wals-windows.csv", per=per).iloc[0]
    rounded = paper_run.evidence(f"wals-{per}").iloc[0]
    assert drawn.gap_probability == pytest.approx(rounded.gap_probability, abs=0.015)
    assert paper_run.evidence("wals", per=per).gap_probability[0] == rounded.gap_probability
    # The reference values are for a fixed matrix, and this run has about five learners who change size 3 to size 2.
    assert (drawn.gap_probability, drawn.gap_or_more_probability) == pytest.approx((gap, gap_or_more), abs=0.1)


@pytest.mark.parametrize(
    ("rows", "header", "per", "message"),
    [
        (["a,2,g,f", "A,3,g,f"], HEADER, None, "line 3: the language 'A' is also on line 2"),
        (["a,2,g,f", ",3,g,f"], HEADER, None, "line 3: the column 'language' is blank"),
        (["a,two,g,f"], HEADER, "genus", "line 2: the group is 'two'"),
        (["a,2,g,f"], HEADER, "famly", "Did you mean 'family'"),
        (["a,2,g,f"], HEADER, "size", "the groups' column"),
        (["a,,g,f"], HEADER, "genus", "no counts"),
        (["2,5"], "size,count\n", "family", "a row for each language"),
        (["2,f,5"], "size,family,tokens\n", None, "`language` and `group`"),
    ],
)
def test_invalid_language_file_is_rejected(paper_run, rows, header, per, message):
    with pytest.raises(stressdb.StressdbError, match=message):
        paper_run.evidence(write_languages(rows, header), per=per)


def test_per_needs_languages_and_evidence_needs_every_teacher(paper_run):
    with pytest.raises(stressdb.StressdbError, match="a row for each language"):
        paper_run.evidence(per="family")
    with pytest.raises(stressdb.StressdbError, match="lacks teachers"):
        run_small_study().evidence()


def test_runs_with_different_counts_are_compared_only_on_the_same_counts():
    runs = stressdb.sweep("windows", {"typology.counts": ["kager", "wals"]}, {"learners": 20}, mirror=False)
    with pytest.raises(stressdb.StressdbError, match="different counts"):
        stressdb.evidence(runs)
    assert stressdb.evidence(runs, counts="wals").log_evidence_high.nunique() == 1


@pytest.mark.slow
def test_extended_sweep_is_resolved_and_adds_learners_only_where_needed(cli):
    axes = ["--vary", "words=500,2500", "--vary", "outcome.likelihood=types,tokens"]
    cli("run", "--name", "first", "--set", "learners=100", "--set", "checkpoints=1", *axes, "--no-mirror")
    before = stressdb.evidence("first").set_index("run_id")
    unresolved = before[before.status == "unresolved"]
    assert len(unresolved)
    assert unresolved[["log_evidence", "posterior", "generations", "gap_probability"]].isna().all(axis=None)
    assert "unresolved run" in " ".join(before.attrs["notes"])

    assert "cannot fit" in cli("extend", "first", "--until", "90%", "--name", "second", "--no-mirror").err
    after = stressdb.evidence("second")
    assert list(after.columns[:3]) == ["run_id", "words", "outcome.likelihood"]
    assert after.iloc[0][["words", "outcome.likelihood", "status"]].tolist() == [2500, "types", "resolved"]
    assert "unresolved" not in after.status.tolist()
    weights = np.exp(after.log_evidence - after.log_evidence.max())
    assert after.posterior.tolist() == pytest.approx((weights / weights.sum()).tolist())
    assert f"{100 * (after.posterior * after.gap_probability).sum():.3g}%" in after.attrs["notes"][1]
    for run in stressdb.load_all("second"):
        counts, status = run.stored.teachers, before.status[run.stored.row.parent_run_id]
        assert (max(counts.values()) == 100) == (status == "cannot fit")
        assert counts["window-left-8"] <= counts["window-left-3"]
        assert "undetermined" not in cli("analyze", run.id).out
    runs, rejected_count = stressdb.load_all("second"), (after.status == "cannot fit").sum()
    for figure in stressdb.figures.evidence(*runs), stressdb.figures.comparison(stressdb.compare(runs)):
        assert len(figure.axes[0].collections[0].get_paths()) == rejected_count > 0
        assert "cannot fit" in figure.get_suptitle().replace("\n", " ")
    cli("analyze", "evidence", "second", "--plot", "map.png")
    assert Path("map.png").stat().st_size > 10_000


def test_sweep_gains_learners_and_keeps_its_axes():
    runs = stressdb.sweep("windows", {"seed": [1, 2]}, {"learners": 3, "words": 20}, mirror=False)
    extended = stressdb.extend(runs, 2, name="larger", mirror=False)
    assert [(run.stored.row.name, run.study.learners, run.stored.read_axes()) for run in extended] == [
        ("larger-1", 5, {"seed": 1}),
        ("larger-2", 5, {"seed": 2}),
    ]
    assert len(stressdb.figures.evidence(*extended).axes[0].get_yticklabels()) == 2


def test_merging_reflections_does_not_change_resampled_fits(paper_run):
    fit = fit_run(paper_run.stored)
    unmerged = refit_generations(fit.source.chain, fit.source.resample_matrices(1), fit.observed)
    assert fit.source.chain.merge_pooled_languages()[0].size < fit.source.chain.size
    assert fit.generations[1:].tolist() == unmerged.generations.tolist()
    assert fit.shares[1:] == pytest.approx(unmerged.shares)


def test_notes_say_when_the_prior_bounds_the_generations_and_which_teachers_need_learners(paper_run):
    assert "no upper bound" in " ".join(paper_run.evidence({2: 160}).attrs["notes"])
    assert "no upper bound" not in " ".join(paper_run.evidence().attrs["notes"])
    frame = paper_run.evidence(start=["window-left-2"])
    assert frame.status[0] == "unresolved"
    assert "--learners N --teacher window-left-2,window-right-2`" in frame.attrs["notes"][0]


def test_one_group_determines_nothing():
    languages = {"window-{side}-{size}": {"group": "window"}}
    settings = {
        "learners": 3,
        "words": 20,
        "languages": languages,
        "typology.counts": {"window": 5},
        "typology.gap": [],
    }
    run = stressdb.run("windows", settings, mirror=False)
    assert "only one group" in " ".join(run.summary().attrs["notes"])
    with pytest.raises(stressdb.StressdbError, match="at least two groups"):
        run.evidence()
