"""The finding that leads a summary, a list of runs and a comparison: for variation, divergence and chains."""

from pathlib import Path

import numpy as np
import pytest
from support import ROOT
from support.released_stores import restore_store
from support.runs import execute_sql, run_languages, run_small_study

import stressdb
from stressdb.tracker.analysis.divergence import SSE_TOLERANCE_PER_INPUT, detect_divergence
from stressdb.tracker.mlflow import content
from stressdb.tracker.reporting import registry

LANGUAGES = {
    "variable": {"rule": "table", "forms": {"LL": "10", "LLL": {"100": 2, "010": 1}}},
    "initial": {"rule": "fixed", "side": "left", "size": 1},
}
SHORT_WORDS = {"lengths.max": 3, "inputs.heavy": "none", "learning.initial": 0, "learners": 24, "words": 3_000}


def run_clusters(algorithm, settings=None):
    settings = {"learning.algorithm": algorithm, "learners": 16, "words": 10_000} | (settings or {})
    return stressdb.run(ROOT / "examples/clusters.csv", settings, mirror=False)


def get_values(run):
    return run.summary().set_index("key").value


def get_notes(frame):
    return " ".join(frame.attrs["notes"])


def test_divergence_is_reported_wherever_a_headline_appears():
    run, converged_run = run_clusters("stochastic-ot"), run_clusters("maxent")
    values, curve = get_values(run), run.curves().sse
    assert values.index[:3].tolist() == ["sse", "initial_sse", "diverged"]
    assert (values.initial_sse, values.sse) == pytest.approx((curve.iloc[0], curve.iloc[-1]))
    assert values.success == 1
    assert "Success" not in " ".join(run.summary().finding)
    assert "Learning diverged" in get_notes(run.summary())
    diverged_headline, converged_headline = stressdb.runs().result
    assert diverged_headline == f"diverged, SSE {values.sse:.3g} from {values.initial_sse:.3g}"
    assert converged_headline.startswith("SSE ")
    compared = stressdb.compare(run, converged_run)
    assert compared.key[0] == "sse"
    assert not {"success", "words_to_criterion"} & set(compared.key)
    assert "Run 1: Learning diverged" in get_notes(compared)
    metric_names = [name for name, *_ in content.build_parent_entry(run.stored).metrics]
    assert metric_names[0] == "Mean final SSE"
    assert "Success rate" not in metric_names
    assert {"success", "words_to_criterion", "sse", "mean_accuracy"} <= run.stored.read_results().keys()


@pytest.mark.parametrize("algorithm", ["maxent", "maxent-batch", "noisy-hg", "stochastic-ot", "edl", "edl-batch"])
def test_learner_that_starts_at_its_optimum_has_not_diverged(algorithm):
    Path("even.csv").write_text("input,output,frequency,Max,Dep\nin,a,50,1,0\nin,b,50,0,1\n")
    settings = {"learning.algorithm": algorithm, "words": 100 if "batch" in algorithm else 2_000}
    run = stressdb.run("even.csv", settings, mirror=False)
    assert get_values(run).index[:2].tolist() == ["sse", "initial_sse"]
    assert run.stored.read_results()["diverged"] == 0


def test_deterministic_learner_diverges_at_excessive_rate():
    Path("near-even.csv").write_text("input,output,frequency,Max,Dep\nin,a,55,1,0\nin,b,45,0,1\n")
    settings = {"learning.algorithm": "maxent-batch", "words": 50, "learning.rate": 200}
    assert get_values(stressdb.run("near-even.csv", settings, mirror=False)).diverged == 1


@pytest.mark.parametrize(("teacher_count", "learner_count"), [(1, 2), (1, 10), (1, 100), (30, 5), (30, 100)])
@pytest.mark.parametrize("is_anticorrelated", [False, True])
def test_false_divergence_rate_is_at_most_2_5_percent(teacher_count, learner_count, is_anticorrelated):
    """The true rise equals the tolerance, which is the least favorable case of the null hypothesis."""
    generator, false_positives = np.random.default_rng(0), 0
    for _ in range(1_000):
        sse = generator.beta(2, 2, (teacher_count, learner_count, 2))
        if is_anticorrelated:
            sse[..., 1] = 1 - sse[..., 0]
        sse[..., 1] += SSE_TOLERANCE_PER_INPUT
        sums = (np.full((teacher_count, 1), learner_count), sse.sum(axis=1), (sse**2).sum(axis=1))
        false_positives += detect_divergence(sums, np.ones(teacher_count), True).any()
    assert false_positives <= 25


def test_mixed_study_separates_teachers_with_and_without_variation():
    run = run_languages(LANGUAGES, SHORT_WORDS)
    values, curve = get_values(run), run.curves("variable").sse
    assert values.index[:3].tolist() == [
        "sse_with_variation",
        "initial_sse_with_variation",
        "success_without_variation",
    ]
    assert values.iloc[:2].tolist() == pytest.approx([curve.iloc[-1], curve.iloc[0]])
    assert values.success_without_variation == run.success("initial").success[0]
    assert stressdb.runs().result[0].startswith("with variation SSE")
    section_names = [section.name for _, section in registry.list_report_sections(run.stored)]
    assert section_names.index("curves") < section_names.index("success")


def test_variation_in_a_language_that_does_not_teach_is_ignored():
    assert get_values(run_languages(LANGUAGES, SHORT_WORDS | {"teachers": "initial"})).index[0] == "success"


def test_chains_lead_with_survival_of_first_language():
    run = run_small_study({"chains.generations": 4, "teachers": "fixed-right-3,window-right-2", "words": 2_500})
    query = "SELECT teacher, avg(learned = teacher) AS share FROM outcomes WHERE generation = 4 GROUP BY teacher"
    expected, values = stressdb.sql(query).set_index("teacher").share, get_values(run)
    assert values.index[0] == "survival"
    assert values["survival.fixed-right-3"] == expected["fixed-right-3"] == 0
    assert values.survival == pytest.approx(expected.mean())
    assert values.success > values.survival + 0.3
    assert stressdb.runs().result[0] == f"{expected.mean():.1%} keep their first language"
    assert stressdb.compare(run).key[0] == "survival"
    assert "success" not in set(stressdb.compare(run).key)


@pytest.mark.parametrize("algorithm", ["maxent", "noisy-hg"])
def test_variation_does_not_survive_transmission_of_likeliest_forms(store, algorithm):
    settings = {"chains.generations": 3, "chains.transmit": "forms", "learning.algorithm": algorithm}
    values = get_values(run_languages(LANGUAGES, SHORT_WORDS | settings))
    assert (values["survival.variable"], values["survival.initial"], values.success) == (0, 1, 1)


def test_survival_of_a_files_only_language_is_measured_against_its_frequencies():
    Path("skewed.csv").write_text("input,output,frequency,Max,Dep\nin,a,70,1,0\nin,b,30,0,1\n")
    settings = {"chains.generations": 2, "learners": 20, "words": 10_000, "learning.rate": 0.002}
    survival = {
        transmit: get_values(
            stressdb.run("skewed.csv", settings | {"chains.transmit": transmit}, mirror=False)
        ).survival
        for transmit in ("distribution", "forms")
    }
    assert survival == {"distribution": 1, "forms": 0}


def test_list_of_runs_replaces_outdated_headline(store):
    run_clusters("stochastic-ot")
    expected = stressdb.runs().result[0]
    execute_sql(store, "DELETE FROM run_result WHERE key NOT IN ('success', 'sse')")
    execute_sql(store, "UPDATE run_summary SET code = 'older'")
    assert stressdb.runs().result[0] == expected
    assert stressdb.load().stored.read_results()["diverged"] == 1


def test_chains_stored_by_release_0_2_0_lead_with_survival(store, cli):
    restore_store("0002", store)
    cli("db", "upgrade")
    assert "keep their first language" in stressdb.runs().set_index("name").result["chained"]
    assert get_values(stressdb.load("chained")).index[0] == "survival"
