"""Pattern constraints and n-grams."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.simulations import build_study_model

from stressdb.simulations.config.settings import Inputs
from stressdb.simulations.stress.candidates import Candidates, enumerate_inputs
from stressdb.simulations.stress.parses import enumerate_parses
from stressdb.simulations.stress.patterns import compile_pattern, enumerate_ngrams


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("0 0", 1),
        ("S", 3),
        ("2", 2),
        ("#x", 1),
        ("# (", 1),
        ("#0", 1),
        ("#S", 0),
        ("x#", 1),
        (")#", 1),
        ("H0", 1),
        ("H 0", 1),
        ("(x)", 1),
        ("(S 0)", 0),
        ("(x x)", 2),
        ("(x x x)", 0),
        ("(x x) (x)", 1),
        ("0 S", 2),
        (")(", 1),
        ("1 2", 1),
        ("x x x", 4),
        ("(", 3),
        ("L", 5),
    ],
)
def test_patterns_count_overlapping_matches(pattern, count):
    candidates = Candidates(["LLHLLL"], enumerate_parses(6, "feet"))
    index = candidates.format_names().index("(L L2) H (L L1) (L2)")
    assert list(candidates)[index] == ("LLHLLL", "020012", (range(0, 2), range(3, 5), range(5, 6)))
    assert compile_pattern(pattern)(candidates).ravel()[index] == count


def test_paired_foot_edges_match_single_foot():
    candidates = Candidates(["HL"], enumerate_parses(2, "feet"))
    violations = dict(zip(candidates.format_names(), compile_pattern("( H L )")(candidates).ravel(), strict=True))
    assert {name for name in violations if violations[name]} == {"(H1 L)", "(H L1)"}
    assert violations["(H1) (L2)"] == 0


SYMBOLS = {"0": "[LH]0", "1": "[LH]1", "S": "[LH][12]", "x": "[LH].", "H": "H.", "L2": "L2", "(": r"\(", ")": r"\)"}


@given(st.booleans(), st.lists(st.sampled_from(list(SYMBOLS)), min_size=1, max_size=4), st.booleans())
def test_vectorized_patterns_match_regex_search(at_start, symbols, at_end):
    parts = ["^#"] * at_start + [SYMBOLS[symbol] for symbol in symbols] + ["#"] * at_end
    kinds = "".join({r"\(": "(", r"\)": ")"}.get(part, "x") for part in parts)
    foot_internal = {index for foot in re.finditer(r"\(x+\)", kinds) for index in range(foot.start(), foot.end() - 1)}
    gaps = ["" if index in foot_internal else "[()]*?" for index in range(len(parts))]
    search = re.compile(f"(?={''.join(part + gap for part, gap in zip(parts, gaps, strict=True))})")
    constraint = compile_pattern(" ".join(["#"] * at_start + symbols + ["#"] * at_end))
    for length in (1, 2, 4):
        candidates = Candidates(enumerate_inputs(length, Inputs(heavy="any")), enumerate_parses(length, "feet"))
        expected = [len(search.findall(f"#{''.join(candidate.spelled())}#")) for candidate in candidates]
        actual = np.broadcast_to(constraint(candidates), (len(candidates.inputs), len(candidates.parses)))
        assert actual.ravel().tolist() == expected


def test_ngrams_match_direct_count():
    tableaux = build_study_model("orientation-ngram", {"lengths.max": 5}).tableaux
    assert len(set(enumerate_ngrams(4, "any"))) == len(tableaux.constraints) == 210
    for form, violations in zip(tableaux.forms, tableaux.violations, strict=True):
        text = f"#{form}#"
        direct = [
            sum(
                all(c in {"S": "12"}.get(s, s) for s, c in zip(name[1:], text[start:], strict=False))
                for start in range(len(text) - len(name) + 2)
            )
            for name in tableaux.constraints
        ]
        assert violations.tolist() == direct
