"""Listed languages that have forms for only some inputs."""

from pathlib import Path

import pytest

import stressdb
from stressdb import StressdbError

STUDY = """
learners = 5
words = 200
[lengths]
min = 2
max = 4
[inputs]
heavy = "none"
[grammar]
candidates = "one-foot"
constraints = ["AlignHeadLeft", "AlignHeadRight", "Iamb", "Trochee", "FtBin"]
"""
FACTORIAL = '[typology]\nfactorial = "ot"\n'
FINAL = '[languages.final]\nrule = "table"\ncount = 3\nforms = {LL = "01", LLL = "001", LLLL = "0001"}\n'


def run_study(extra_toml):
    Path("study.toml").write_text(STUDY + extra_toml)
    return stressdb.run("study.toml", mirror=False)


def run_with_partial_language(forms):
    return run_study(f'{FACTORIAL}{FINAL}[languages.part]\nrule = "table"\ncount = 7\nforms = {{{forms}}}\n')


def test_count_transfers_to_unique_compatible_language():
    run = run_with_partial_language('LLLL = "0010"')
    counts = run.attestation("language").set_index("language")["count"]
    (attested,) = counts.index[counts == 7]
    assert run.stored.model.get_language_forms(attested) == {"LL": "10", "LLL": "010", "LLLL": "0010"}
    assert "not generated" not in str(run.attestation().attrs["notes"])


def test_multiple_compatible_languages_have_missing_counts():
    run = run_with_partial_language('LL = "10"')
    table = run.attestation("language").set_index("language")
    generated = table.index[table.volume.notna()]
    compatible = {name for name in generated if run.stored.model.get_language_forms(name)["LL"] == "10"}
    assert set(table.index[table["count"].isna()]) == compatible
    notes = " ".join(run.attestation().attrs["notes"])
    assert f"over only {len(generated) - len(compatible)} of {len(generated)} generated" in notes
    assert "just one generated language: part." in notes
    assert "not generated" not in notes
    assert stressdb.report(run, "report.html", mirror=False).exists()


def test_extension_is_rejected_for_unreachable_language():
    run = run_study(f'{FINAL}[languages.part]\nrule = "table"\ncount = 70\nforms = {{LL = "10"}}\n')
    assert "lack forms for inputs that the others teach" in " ".join(run.summary().attrs["notes"])
    with pytest.raises(StressdbError, match="More learners cannot determine the fit"):
        stressdb.extend(run, until=0.25, mirror=False)


def test_error_explains_that_only_attested_language_is_partial():
    run = run_study(f'{FACTORIAL}[languages.part]\nrule = "table"\ncount = 7\nforms = {{LL = "10"}}\n')
    with pytest.raises(StressdbError, match="forms for too few inputs"):
        run.attestation()


def test_group_with_only_a_twin_is_reported_as_duplicate():
    twins = (FINAL + 'group = "A"\n') + (FINAL.replace("final", "twin") + 'group = "B"\n')
    notes = " ".join(run_study(twins + "[typology]\ncounts = {A = 9, B = 3}\n").summary().attrs["notes"])
    assert "group B is attested, but its languages have the same forms as another group's" in notes
