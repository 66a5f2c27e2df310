"""Factorial typologies agree with published counts, other programs and brute-force searches."""

import math
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import reference_typology
from support.simulations import build_study_model, build_tableaux_from_rows

import stressdb
from stressdb.simulations.core.model import Model
from stressdb.simulations.typology.factorial import compute_typology, enumerate_languages
from stressdb.simulations.typology.representability import find_noisy_grammar
from stressdb.simulations.typology.typology_table import build_typology_table

LISTED_ONLY = {"typology.factorial": "none"}


def generate_tableaux(seed, units=1):
    """Generate random tableaux with hidden structure. Violations are small, so that ties are likely."""
    generator = np.random.default_rng(seed)
    input_count, candidate_count, constraint_count = generator.integers([1, 1, 1], [5, 7, 6])
    inputs = [f"word{row // candidate_count}" for row in range(input_count * candidate_count)]
    forms = [f"form{form}" for form in generator.integers(0, 4, len(inputs))]
    violations = generator.integers(-(seed % 2), 3, (len(inputs), constraint_count)) * units ** np.arange(
        constraint_count
    )
    names = [f"C{index}" for index in range(constraint_count)]
    return build_tableaux_from_rows(names, inputs, forms, list(map(str, range(len(inputs)))), violations.astype(float))


def build_table(tableaux, theory, seconds=60):
    empty = Model(tableaux, [], np.empty((0, len(tableaux.inputs))), np.empty((0, len(tableaux.forms))))
    return build_typology_table(empty, theory, seconds)


def get_languages(table, tableaux):
    return [tuple(frozenset(cell.split(" ~ ")) for cell in row) for row in table[tableaux.inputs].to_numpy()]


def assert_witnesses_generate(table, tableaux):
    names = tableaux.constraints
    for grammar, language in zip(table.grammar, get_languages(table, tableaux), strict=True):
        if "=" in grammar:
            weights = np.array([float(pair.split("=")[1]) for pair in grammar.split(",")])
            assert (weights > 0).all()
            assert reference_typology.evaluate_weights(tableaux, weights) == language
        else:
            top = [names.index(name) for name in grammar.split(" ≫ ") if name in names]
            rest = [index for index in range(len(names)) if index not in top]
            for ranking in (top + rest, top + rest[::-1]):
                assert reference_typology.evaluate_ranking(tableaux, ranking) == language


@pytest.mark.parametrize("seed", range(40))
def test_ot_typology_matches_brute_force(seed):
    tableaux = generate_tableaux(seed)
    table, expected = build_table(tableaux, "ot"), reference_typology.count_rankings(tableaux)
    rankings = (table.volume * math.factorial(len(tableaux.constraints))).round(6)
    assert dict(zip(get_languages(table, tableaux), rankings, strict=True)) == expected
    assert_witnesses_generate(table, tableaux)


@pytest.mark.parametrize("seed", range(25))
def test_hg_typology_matches_reference_in_any_units(seed):
    expected = reference_typology.search_hg_languages(generate_tableaux(seed))
    for tableaux in (generate_tableaux(seed), generate_tableaux(seed, units=1 / 64)):
        table = build_table(tableaux, "hg")
        assert (set(get_languages(table, tableaux)), len(table)) == (expected, len(expected))
        assert_witnesses_generate(table, tableaux)


@pytest.mark.parametrize("seed", range(15))
def test_ranking_search_matches_brute_force(seed):
    tableaux = generate_tableaux(seed)
    generated = reference_typology.count_rankings(tableaux)
    for forms in product(*map(range, tableaux.first_form[:-1], tableaux.first_form[1:], strict=False)):
        probabilities = np.isin(np.arange(len(tableaux.forms)), forms).astype(float)
        language = tuple(frozenset([tableaux.forms[form]]) for form in forms)
        finding, values = find_noisy_grammar(tableaux, probabilities, None, 60)
        assert finding == ("possible" if language in generated else "impossible")
        assert values is None or reference_typology.evaluate_ranking(tableaux, np.argsort(-values)) == language


def test_hg_volumes_are_proportions_of_simplex():
    """These inputs cut the line from weights (1, 0) to (0, 1) into 100 equal parts."""
    rows = [f"word{cut}\ta\t0\t{cut}\t0\n\tb\t0\t0\t{100 - cut}" for cut in range(1, 100)]
    Path("simplex.txt").write_text("\n".join(["\t\t\t*A\t*B", *rows]))
    table = stressdb.typology("simplex.txt", "hg")
    covered = ((table.low < 0.01) & (table.high > 0.01)).sum()
    assert (len(table), covered >= 88, (table.high - table.low).max() < 0.001) == (100, True, True)


@pytest.mark.parametrize(
    ("study", "theory", "count"),
    [
        ("windows", "ot", 36),
        ("windows", "hg", 538),
        ("windows-as-printed", "ot", 26),
        ("windows-as-printed", "hg", 538),
        ("orientation-alignment", "ot", 32),
        ("gordon", "ot", 302),
    ],
)
def test_built_in_study_language_counts(study, theory, count):
    table = stressdb.typology(study, theory)
    assert (len(table), table.attrs["complete"], table.volume.sum()) == (count, True, pytest.approx(1))
    assert table.language.is_unique
    assert_witnesses_generate(table[:: 1 + count // 100], build_study_model(study, LISTED_ONLY).tableaux)


def test_tesar_smolensky_language_count():
    assert len(stressdb.typology("tesar-smolensky")) == 2_830


@pytest.mark.parametrize(("file", "count"), [("otsoft-tiny.txt", 4), ("otsoft-ilokano.txt", 12)])
def test_language_counts_match_otsoft(peer_data, file, count):
    assert len(stressdb.typology(peer_data / "tableaux" / file)) == count


@pytest.mark.parametrize(
    ("theory", "count_per_side", "pooled"),
    [("ot", 79, 152), pytest.param("hg", 18_547, 36_846, marks=pytest.mark.slow)],
)
def test_gordon_counts_with_single_primary_alignment(theory, count_per_side, pooled):
    left, right = (
        set(stressdb.typology("gordon", theory, {"grammar.without": f"AlignPrimary{side}"}).language)
        for side in ("Left", "Right")
    )
    assert (len(left), len(right), len(left | right)) == (count_per_side, count_per_side, pooled)


def count_rankings_by_forms(table, inputs, constraint_count):
    rankings = (table.volume * math.factorial(constraint_count)).round().astype(int)
    return dict(zip(map(tuple, table[inputs].to_numpy()), rankings, strict=True))


def read_reference_rankings(file):
    return {tuple(row[:-1]): int(row[-1]) for row in pd.read_csv(file, sep="\t", dtype=str).to_numpy()}


def test_gordon_languages_match_reference(peer_data):
    table = stressdb.typology("gordon")
    actual = count_rankings_by_forms(table, ["L" * length for length in range(2, 9)], 12)
    assert actual == read_reference_rankings(peer_data / "typology/gordon-ot-302.tsv")
    assert (table["count"].count(), table["count"].sum(), table.attrs["not_generated"]) == (25, 306, ["biangai"])


def enumerate_footings(length):
    if length <= 0:
        return [[]] if length == 0 else []
    return [
        [constituent, *rest]
        for constituent in ("o", "X", "Xu", "uX")
        for rest in enumerate_footings(length - len(constituent))
    ]


def test_ngx_languages_match_reference(peer_data):
    """Alber and Prince's system, in which feet are visible."""
    lines = ["\t\t\tParse\tIamb\tTrochee\tAllFeetLeft\tAllFeetRight"]
    for length in range(2, 6):
        for constituents in enumerate_footings(length):
            ends = np.cumsum([len(constituent) for constituent in constituents])
            if feet := [
                (end - len(constituent), end)
                for constituent, end in zip(constituents, ends, strict=True)
                if constituent != "o"
            ]:
                violations = [
                    constituents.count("o"),
                    *(constituents.count("X") + constituents.count(foot) for foot in ("Xu", "uX")),
                ]
                violations += [sum(start for start, _ in feet), sum(length - end for _, end in feet)]
                lines.append("\t".join(map(str, [f"len{length}", "-".join(constituents), 0, *violations])))
    Path("ngx.txt").write_text("\n".join(lines))
    actual = count_rankings_by_forms(stressdb.typology("ngx.txt"), ["len2", "len3", "len4", "len5"], 5)
    assert actual == read_reference_rankings(peer_data / "typology/ngx-ot-12.tsv")
    assert (len(actual), len(stressdb.typology("ngx.txt", "hg"))) == (12, 20)


def test_windows_languages_match_reference(peer_data):
    settings = {"typology.table": peer_data / "typology/windows-hg-538.csv", "languages": False, "typology.gap": []}
    table = stressdb.typology("windows", "hg", settings | {"typology.counts": {}})
    assert (len(table), table.attrs["not_generated"], table.language.str.startswith("lang-").any()) == (538, [], False)


def test_windows_ot_volumes():
    table = stressdb.typology("windows")
    rankings = dict(zip(table.language, (table.volume * 5_040).round(), strict=True))
    named = ["fixed-right-1", "fixed-right-2", "window-right-2", "window-right-8"]
    assert [rankings[name] for name in named] == [420, 672, 70, 112]
    assert {f"window-right-{size}" for size in range(3, 8)} <= set(table.attrs["not_generated"])


def test_generated_name_depends_only_on_forms():
    reordered = {"grammar.constraints": "Trochee,Iamb,*Lapse,FtBin,WSP,AlignHeadRight,AlignHeadLeft"}
    ot, hg = stressdb.typology("windows", "ot"), stressdb.typology("windows", "hg", reordered)
    inputs = build_study_model().tableaux.inputs
    assert hg.set_index("language").loc[ot.language, inputs].equals(ot.set_index("language")[inputs])
    assert "lang-fe76f22e00" in set(ot.language)  # Users' studies name generated teachers, so names must be stable.


@pytest.mark.parametrize("theory", ["ot", "hg"])
def test_sample_is_marked_incomplete_and_resolves_listed_languages(theory):
    settings = {"lengths.max": 7}
    sample = stressdb.typology("gordon" if theory == "ot" else "windows", theory, settings, seconds=0)
    complete = stressdb.typology("gordon" if theory == "ot" else "windows", theory, settings)
    assert (sample.attrs["complete"], sample.attrs["not_generated"]) == (False, complete.attrs["not_generated"])
    assert "incomplete" in sample.attrs["notes"][0]
    merged = sample.merge(complete, on="language", suffixes=("", "_complete"))
    assert len(merged) == len(sample) > 0.9 * len(complete)
    assert ((merged.low <= merged.volume_complete) & (merged.volume_complete <= merged.high)).mean() > 0.9


def test_unsampled_listed_language_is_added():
    """Its weights must be within a millionth of each other."""
    rows = ["\t\t\tA\tB", "a\tx\t1\t0\t1", "\ty\t0\t1\t0", "b\tx\t1\t999999\t0", "\ty\t0\t0\t1000000"]
    Path("thin.txt").write_text("\n".join(rows))
    table = stressdb.typology("thin.txt", "hg", seconds=0)
    assert (table.attrs["complete"], table.language.iloc[-1], table.volume.iloc[-1]) == (False, "thin", 0)


def test_notes_cover_partial_and_varying_languages():
    languages = {
        "partial": {"rule": "table", "forms": {"LL": "10"}},
        "varying": {"rule": "table", "forms": {"LL": {"10": 1, "01": 3}}},
    }
    table = stressdb.typology(stressdb.study("windows", languages=languages))
    notes = " ".join(table.attrs["notes"])
    assert f"and {(table.LL == '10').sum() - 5} more" in notes
    assert "since they have variation (1): varying" in notes


def test_typology_command_output(cli):
    rows = cli("typology", "gordon", "--input", "LLL", "--format", "csv").csv()
    assert (len(rows), list(rows[0])) == (302, ["language", "volume", "count", "twins", "grammar", "LLL"])
    result = cli("typology", "windows", "--theory", "ot")
    assert "LLLLLLLH" in result.out
    assert "OT generates 36 languages" in result.err
    assert "Did you mean" in cli("typology", "--theory", "hgg", code=2).err


@pytest.mark.parametrize("seed", range(40, 140))
def test_integer_weights_generate_every_ot_language(seed):
    tableaux = generate_tableaux(seed)
    typology = compute_typology(tableaux, "ot", 60)
    for values, weights in zip(typology.witnesses.values, typology.integer_weights, strict=True):
        by_ranking = reference_typology.evaluate_ranking(tableaux, np.argsort(-values))
        assert reference_typology.evaluate_weights(tableaux, weights) == by_ranking


@pytest.mark.parametrize("theory", ["ot", "hg"])
def test_only_complete_typologies_are_cached_by_content(theory):
    enumerate_languages.cache_clear()
    assert not compute_typology(generate_tableaux(0), theory, 0).is_complete
    typology = compute_typology(generate_tableaux(0), theory, 60)
    assert typology.is_complete
    assert compute_typology(generate_tableaux(0), theory, 0) is typology
    assert compute_typology(generate_tableaux(0, units=2), theory, 60) is not typology
