"""The fit, the gap and the goodness of fit of stored runs."""

import numpy as np
import pytest
from scipy import stats
from support.runs import run_small_study

import stressdb


def test_gap_is_binomial_and_matches_samples(paper_run):
    frame, expected = paper_run.gap(), paper_run.fit().set_index("group").expected
    assert frame.probability.tolist() == pytest.approx(stats.binom.pmf(frame["count"], 160, expected[4] / 160))
    assert frame.sampled.tolist() == pytest.approx(frame.probability.tolist(), abs=6e-4)
    assert paper_run.gap(["4+"]).probability[0] == pytest.approx((1 - expected.loc[4:].sum() / 160) ** 160)


def test_missing_teachers_make_fit_undetermined():
    run = run_small_study()
    assert run.fit().generations.isna().all()
    assert "lacks teachers" in run.fit().attrs["notes"][0]
    assert run.gap().probability.isna().all()
    for call in (run.generations, lambda: run.confusion(100), lambda: stressdb.extend(run, until=0.1)):
        with pytest.raises(stressdb.StressdbError, match="lacks teachers"):
            call()


def test_goodness_matches_exact_multinomial_test(paper_run):
    counts = {2: 4, 3: 1, 4: 1}
    frame, shares = paper_run.goodness(counts), paper_run.fit(counts).expected.to_numpy() / 6
    outcomes = np.array([outcome for outcome in np.ndindex(*[7] * 6) if sum(outcome) <= 6])
    outcomes = np.column_stack([outcomes, 6 - outcomes.sum(axis=1)])
    for row, model in enumerate([shares / shares.sum(), np.full(7, 1 / 7)]):
        pmf = stats.multinomial.pmf(outcomes, 6, model)
        observed_pmf = stats.multinomial.pmf([4, 1, 1, 0, 0, 0, 0], 6, model)
        assert frame.p[row] == pytest.approx(pmf[pmf <= observed_pmf * (1 + 1e-9)].sum(), abs=0.006)


def test_interval_contains_p_of_rejected_fit(paper_run):
    row = paper_run.goodness({2: 100, 3: 30, 8: 30}).iloc[0]
    assert row.low <= row.p <= row.high < 0.001


def test_language_counts_are_fitted_and_summary_covers_all_teachers():
    languages = {"fixed-{side}-{size}": False, "window-{side}-{size}": {"count": 3}}
    run = stressdb.run(
        "windows", {"learners": 20, "words": 200, "languages": languages, "typology": False}, mirror=False
    )
    values = run.summary().set_index("key").value
    assert "generations" in values
    assert (2 * values.filter(like="success.").sum() + 8 * values.success_of_rest) / 14 == pytest.approx(values.success)


def test_exact_fit_note_does_not_suggest_extend():
    settings = {"learning.algorithm": "maxent-fit", "learning.starts": 1, "lengths.max": 6}
    notes = " ".join(stressdb.run("windows", settings, mirror=False).summary().attrs["notes"])
    assert "no learner of another group ended in it" in notes
    assert "extend" not in notes
