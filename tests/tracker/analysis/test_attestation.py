"""The attestation analysis, checked against SQL queries and scipy."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support.runs import as_options, run_small_study

import stressdb
from stressdb import StressdbError

SMALL_STUDY = {"learners": 9, "words": 300, "checkpoints": 8, "lengths.max": 5}
MEASURES = ["volume", "sse", "success", "words", "nearest", "share"]


def run_gordon(settings=None, **options):
    return stressdb.run("gordon", SMALL_STUDY | (settings or {}), mirror=False, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_gordon(store=tmp_path_factory.mktemp("gordon"))


def get_notes(frame):
    return " ".join(frame.attrs["notes"])


def test_language_measures_match_sql_and_pool_twins(run):
    table = run.attestation("language", generation=7).set_index("language")
    outcome_names = {language.name: language.same_as or language.name for language in run.stored.languages}
    learners = stressdb.sql("SELECT * FROM outcomes", run.stored.store)
    matrix = np.zeros((len(table), len(table)))
    for name, rows in learners.groupby(learners.teacher.map(outcome_names)):
        row = table.loc[name]
        assert [row.learners, row.sse, row.success, row.nearest] == pytest.approx(
            [len(rows), rows.final_sse.mean(), rows.success.mean(), (rows.learned == name).mean()], rel=1e-4
        )
        median = np.sort(rows.words_to_criterion.astype(float).fillna(np.inf))[(len(rows) - 1) // 2]
        assert table.words.astype(float).fillna(np.inf)[name] == median
        matrix[table.index.get_loc(name)] = [(rows.learned == other).mean() for other in table.index]
    start = table.volume.notna().to_numpy() / table.volume.count()
    assert table.share.tolist() == pytest.approx(start @ np.linalg.matrix_power(matrix, 7))
    # For words of up to five syllables, piro and anyula are twins.
    assert (table["count"]["anyula"], table["count"].sum(), "piro" in table.index) == (7 + 3 + 1, 307, False)
    assert (table.volume.sum(), table.words.isna().any()) == (pytest.approx(1), True)


def test_statistics_match_scipy_over_generated_languages(run):
    table, languages = run.attestation(), run.attestation("language").dropna(subset="volume")
    assert table.measure.tolist() == MEASURES
    attested = languages["count"].to_numpy() > 0
    for row in table.itertuples():
        scores = languages[row.measure].astype(float).fillna(np.inf).to_numpy(np.float32)
        scores = -scores if row.measure in ("sse", "words") else scores
        pairs = attested.sum() * (~attested).sum()
        assert row.auc == pytest.approx(stats.mannwhitneyu(scores[attested], scores[~attested])[0] / pairs, abs=1e-3)
        assert row.rho == pytest.approx(stats.spearmanr(scores[attested], languages["count"][attested])[0], abs=1e-3)
        assert row.auc_low < row.auc < row.auc_high
    assert table.p.isna().tolist() == [True] + [False] * 5
    assert table.p_holm.min() == pytest.approx(min(1, 5 * table.p.min()))
    assert "left out: biangai." in get_notes(table)


@pytest.mark.slow
def test_volume_baseline_matches_reference_typology(peer_data):
    def read_rows(name):
        return [line.split("\t") for line in (peer_data / "typology" / name).read_text().splitlines()[1:]]

    volumes = {tuple(row[:-1]): int(row[-1]) for row in read_rows("gordon-ot-302.tsv")}
    counts = {tuple(row[2:]): int(row[1]) for row in read_rows("heinz2007-qi26.tsv") if tuple(row[2:]) in volumes}
    attested, unattested = [volumes[forms] for forms in counts], [volumes[forms] for forms in volumes.keys() - counts]
    baseline = run_gordon({"lengths.max": 8, "learners": 1, "words": 10}).attestation().iloc[0]
    assert baseline.auc == pytest.approx(stats.mannwhitneyu(attested, unattested)[0] / (25 * 277))
    assert baseline.rho == pytest.approx(stats.spearmanr(attested, list(counts.values()))[0])


def test_counts_file_determines_attestation_and_is_reread(run):
    languages = run.attestation("language").dropna(subset="volume")
    for side, attested in [("better", languages.nsmallest(20, "sse")), ("worse", languages.nlargest(20, "sse"))]:
        Path("counts.csv").write_text("language,count\n" + "".join(f"{name},2\n" for name in attested.language))
        table = run.attestation(counts="counts.csv")
        assert table.auc[1] == (side == "better")
        assert f"do {side} than unattested ones on: sse" in get_notes(table)
        assert (table.rho.isna().all(), "Rho needs" in get_notes(table)) == (True, True)
    assert run.stored.read_results("attestation")["auc.sse"] == pytest.approx(run.attestation().auc[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "languages"}, "`by` must be 'measure' or 'language', got 'languages'"),
        ({"counts": {"afrikans": 1}}, "Did you mean 'afrikaans'"),
        ({"counts": {"afrikaans": -1}}, "must be an integer from 0 to .*, got -1"),
        ({"counts": {"biangai": 1}}, "not generated, and so left out: biangai"),
        ({"counts": "absent.csv"}, "no file"),
        ({"generation": 0}, "from 1 to"),
    ],
)
def test_invalid_options_are_rejected(run, options, message):
    with pytest.raises(StressdbError, match=message):
        run.attestation(**options)


def test_run_without_typology_or_counts_is_rejected():
    with pytest.raises(StressdbError, match=r"no factorial typology.*typology\.factorial=ot"):
        run_small_study().attestation()
    run = run_small_study({"typology.factorial": "ot", "lengths.max": 4})
    with pytest.raises(StressdbError, match="for whole groups"):
        run.attestation()
    assert run.attestation("language").sse.count() == 3
    assert not run.summary().key.str.startswith("auc").any()


def test_language_figure_plots_each_measure_against_volume(run):
    languages = run.attestation("language").query("volume > 0")
    panels = stressdb.figures.attestation(run, by="language").axes
    for axes, measure in zip(panels, MEASURES[1:], strict=True):
        for markers, is_attested in zip(axes.collections, (False, True), strict=True):
            expected = languages[(languages["count"] > 0) == is_attested][["volume", measure]].astype(float).dropna()
            assert np.ma.compress_rows(markers.get_offsets()).tolist() == expected.to_numpy().tolist()


def test_language_figure_without_counts_plots_teachers_as_unattested():
    run = run_small_study({"typology.factorial": "ot", "lengths.max": 4})
    expected = run.attestation("language").query("volume > 0 and learners > 0")[["volume", "sse"]].to_numpy()
    unattested, attested = stressdb.figures.attestation(run, by="language").axes[0].collections
    assert len(expected) > 0
    assert unattested.get_offsets().tolist() == expected.tolist()
    assert len(attested.get_offsets()) == 0


def test_baseline_is_restricted_to_teachers(run):
    unattested = run.attestation("language").query("count == 0").language.tolist()
    subset_run = run_gordon({"teachers": ["afrikaans", "cayuvava", *unattested[10:14]]})
    table, volumes = subset_run.attestation(), subset_run.attestation("language").query("learners > 0").volume
    assert table.auc[0] == pytest.approx(stats.mannwhitneyu(volumes[:2], volumes[2:])[0] / 8)
    assert ("share" in table.measure.tolist(), "only 6 of" in get_notes(stressdb.compare(subset_run))) == (False, True)


def test_measure_figure_plots_only_rho_if_all_teachers_are_attested():
    run = run_gordon({"teachers": "afrikaans,alawa,cora"})
    table, (axes,) = run.attestation(), stressdb.figures.attestation(run).axes
    assert table.auc.isna().all()
    assert table.rho.notna().any()
    assert axes.get_xlabel().startswith("Spearman")
    np.testing.assert_array_equal(axes.containers[0].lines[0].get_xdata().astype(float), table.rho)


@pytest.mark.parametrize("teachers", ["biangai", "cayuvava,indonesian"])
def test_figure_renders_without_generated_teacher_or_median_words(teachers):
    run = run_gordon({"teachers": teachers, "words": 1})
    assert run.attestation("language").words.isna().all()
    stressdb.figures.save(stressdb.figures.attestation(run, by="language"), "languages.svg")
    assert Path("languages.svg").stat().st_size > 0


@pytest.mark.slow
def test_hg_language_with_zero_volume_counts_as_generated():
    run = run_gordon({"typology.factorial": "hg", "learners": 1, "words": 20, "checkpoints": 1})
    volumes = run.attestation("language").volume
    assert (volumes == 0).any()
    assert f"over {volumes.count()} generated languages" in get_notes(run.attestation())
    assert run.attestation().p[1:2].between(0, 1).all()


def test_shares_of_chains_match_last_generation():
    table = run_gordon({"chains.generations": 3, "learners": 2}).attestation("language").set_index("language")
    expected = stressdb.sql("SELECT learned FROM outcomes WHERE generation = 3").learned.value_counts(normalize=True)
    assert table.share[table.share > 0].to_dict() == pytest.approx(expected.to_dict())


def test_exact_fit_has_no_words_measure():
    settings = {"learning.algorithm": "maxent-fit", "lengths.max": 3, "prior.sd": 10}
    assert "words" not in stressdb.run("gordon", settings, mirror=False).attestation().measure.tolist()


@pytest.mark.slow
def test_sweep_is_compared_analyzed_plotted_and_reported(cli):
    sweep = ["--vary", "learning.algorithm=maxent,stochastic-ot", "--name", "both", "--no-mirror"]
    assert "auc.volume" in cli("run", "gordon", *as_options(SMALL_STUDY), *sweep).out
    rows = cli("analyze", "attestation", "both", "--format", "json", "--plot", "both.svg").json()
    assert [(row["learning.algorithm"], row["measure"]) for row in rows] == [
        (algorithm, measure) for algorithm in ("maxent", "stochastic-ot") for measure in MEASURES
    ]
    assert (rows[0]["auc"] == rows[6]["auc"], rows[1]["auc"] == rows[7]["auc"]) == (True, False)
    assert stressdb.load(2).summary().set_index("key").value["auc.sse"] == pytest.approx(rows[7]["auc"])
    assert Path("both.svg").is_file()
    cli("report", 1, "--no-mirror")
    assert "Learning and attestation, by language" in Path("run-1.html").read_text()
