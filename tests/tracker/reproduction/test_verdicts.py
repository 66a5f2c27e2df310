"""Published values, and the verdicts on published claims."""

import math

import pytest
from support import ROOT

import stressdb
from stressdb.tracker.reproduction.verdicts import get_verdict


@pytest.mark.parametrize(
    ("claim", "estimate", "expected"),
    [
        ({"published": 1.6, "digits": 1}, (2, 1.64, 2.4), "reproduced"),
        ({"published": 1.6, "digits": 1}, (2, 1.7, 2.3), "undetermined"),
        ({"published": 1.6, "digits": 1}, (2, 1.8, 2.2), "not reproduced"),
        ({"published": 1664, "digits": 0}, (900, 500, math.inf), "reproduced"),
        ({"published": 1664, "digits": 0}, (math.nan,) * 3, "undetermined"),
        ({"above": 0}, (2, 1, 3), "reproduced"),
        ({"above": 0}, (1, -1, 3), "undetermined"),
        ({"below": 0}, (2, 1, 3), "not reproduced"),
    ],
)
def test_verdict_rule(claim, estimate, expected):
    assert get_verdict(claim, estimate, 1) == expected


@pytest.mark.slow
def test_reproduce_gives_all_verdicts_and_reuses_runs(cli):
    stressdb.run("windows-chains", mirror=False)
    claims = cli("reproduce", "--format", "json", "--no-mirror").json()
    runs = stressdb.runs()
    assert cli("reproduce", "--format", "json").json() == claims
    assert stressdb.runs().equals(runs)
    assert len(stressdb.runs(where={"chains.generations": 200, "grammar.align_head": "foot"})) == 1
    verdicts = {(claim["study"], claim["claim"]): claim["verdict"] for claim in claims}
    assert verdicts["windows-as-printed", "Expected four-syllable windows"] == "not reproduced"
    assert verdicts["orientation-ngram", "from-edge is easier than its flip"] == "reproduced"
    assert verdicts["orientation-ngram", "Log ratio of off-edge-clash"] == "not reproduced"
    assert all(claim["ours"] is not None for claim in claims if "orientation" in (claim["study"] or ""))
    assert sum("partial recovery" in note for note in stressdb.reproduce(mirror=False).attrs["notes"]) == 2
    assert verdicts[None, "χ² of primary side by footing direction"] == "reproduced"
    assert all(claim["low"] <= claim["ours"] for claim in claims if claim["ours"] is not None)
    page = (ROOT / "docs/reproduction.md").read_text(encoding="utf-8")
    assert all(claim["claim"] in page for claim in claims)


def test_published_values_require_paper_settings():
    assert stressdb.run("windows", {"learners": 2, "seed": 5}, mirror=False).summary().published.notna().any()
    for settings in ({"words": 100}, {"learning.rate": 0.2}, {"typology.counts": "wals"}, {"teachers": "fixed-left-1"}):
        assert stressdb.run("windows", {"learners": 2} | settings, mirror=False).summary().published.isna().all()
