"""Compile patterns over a candidate's syllables and edges to constraints. The poster's n-grams are such patterns."""

import re
from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.stress.candidates import Candidates
from stressdb.simulations.stress.parses import Mask

Constraint = Callable[[Candidates], NDArray[np.number] | Mask]
"""Returns violations: inputs × parses or, if they do not depend on syllable weight, one for each parse."""

_TOKEN = re.compile(r"[LH][012Sx]?|[012Sx#()]|\S")


def compile_pattern(pattern: str) -> Constraint:
    """Return the constraint that counts the matches of `pattern`, including overlapping ones.

    A syllable is `0`, `1`, `2`, `S` (any stress) or `x` (any syllable), optionally preceded by `L` or `H`; or `L` or
    `H` alone. `#` is a word edge, and `(` and `)` are foot edges, which a pattern may omit. The syllables between a
    pair of foot edges, as in `( H L )`, are a single foot.
    """
    if pattern.startswith("python:"):
        raise StressdbError(f"The function {pattern} is not stored with a run. Give it again through stressdb.study.")
    tokens = _TOKEN.findall(pattern)
    if not 0 < len(tokens) <= 100 or any(token[0] not in "LH012Sx#()" for token in tokens) or "#" in tokens[1:-1]:
        raise StressdbError(
            f"Cannot read the pattern {pattern!r}. Write syllables (0, 1, 2, S, x, L, H, or a pair such as H0), "
            "foot edges ( and ), and # for a word edge at either end."
        )
    return lambda candidates: _count_matches(tokens, candidates)


def enumerate_ngrams(max_size: int, stress: str) -> list[str]:
    """Every pattern of up to `max_size` symbols with at least one syllable. `stress` is `grammar.ngram_stress`."""
    return [
        left + "".join(syllables) + right
        for length in range(1, max_size + 1)
        for syllables in product(("0", "S" if stress == "any" else "2", "1"), repeat=length)
        for left, right in product(("", "#"), repeat=2)
        if length + len(left + right) <= max_size
    ]


def _count_matches(tokens: list[str], candidates: Candidates) -> NDArray[np.number]:
    """A match is a condition on the parse and an independent one on the input, so the counts are a matrix product."""
    parses, is_heavy = candidates.parses, candidates.is_heavy
    token_kinds = tuple(token if token in "#()" else "x" for token in tokens)
    alignments = np.array(_enumerate_alignments(token_kinds, is_heavy.shape[1]))
    if not len(alignments):
        return np.zeros(len(parses))
    parse_matches = np.ones((len(parses), len(alignments)), bool)
    input_matches = np.ones((len(is_heavy), len(alignments)), bool)
    for token, syllable_indices in zip(tokens, alignments.T, strict=True):
        if token in "()":
            parse_matches &= (parses.opens_foot if token == "(" else parses.closes_foot)[:, syllable_indices]
        elif token[-1] in "012S":
            stress = parses.stress[:, syllable_indices]
            parse_matches &= stress > 0 if token[-1] == "S" else stress == int(token[-1])
        if token[0] in "LH":
            input_matches &= is_heavy[:, syllable_indices] == (token[0] == "H")
    for foot in re.finditer(r"\(([^()]+)[^()]\)", "".join(token[0] for token in tokens)):
        parse_matches &= ~parses.closes_foot[:, alignments[:, slice(*foot.span(1))]].any(axis=2)
    if not any(token[0] in "LH" for token in tokens):
        return np.asarray(np.count_nonzero(parse_matches, axis=1))
    return input_matches.astype(np.float32) @ parse_matches.T.astype(np.float32)


@cache
def _enumerate_alignments(token_kinds: tuple[str, ...], length: int) -> list[list[int]]:
    """Each alignment of a pattern with a word of `length` syllables, as the syllable index of each token.

    The word has a slot for every possible element, as in `#(x)(x)#`. Only the slots of foot edges may be skipped.
    """
    slots = "#" + "(x)" * length + "#"
    anchor = "^" if token_kinds[0] == "#" and len(token_kinds) > 1 else ""
    groups = "[()]*?".join(f"({re.escape(kind)})" for kind in token_kinds)
    return [
        [(match.start(group + 1) - 1) // 3 for group in range(len(token_kinds))]
        for match in re.finditer(f"{anchor}(?={groups})", slots)
    ]
