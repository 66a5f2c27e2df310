"""Tableaux as equivalence classes of forms, for the MaxEnt scoring kernels."""

from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.kernels.arrays import Indices, compute_excess_violations, compute_row_offsets, fill_empty_rows


class FormClasses(NamedTuple):
    """Equivalence classes of forms whose parses have identical violations. A class's odds are computed once.

    A class is a list of parses, a parse is a list of terms, and each term is the index of a factor of the parse's odds.
    A factor is a constraint and a violation count. Factor 0 equals 1, and is the term of a parse with no violations.
    Each `first_` array holds the offsets of those lists.
    """

    first_form: Integers
    class_of_form: Integers
    first_parse: Integers
    first_term: Integers
    term_factor: Indices
    factor_constraint: Integers
    factor_violations: Floats
    max_violations: Floats
    max_parse_count: int


def build_form_classes(tableaux: Tableaux) -> FormClasses:
    class_of_form = _classify_forms(tableaux)
    first_of_class = np.unique(class_of_form, return_index=True)[1]
    parses = compute_excess_violations(tableaux, np.flatnonzero(np.isin(tableaux.form_of_candidate, first_of_class)))
    sizes = np.diff(tableaux.first_candidate)[first_of_class]
    factors = np.zeros(parses.shape, dtype=np.uint32)
    factor_constraint, factor_violations = [0], [0.0]
    for constraint, column in enumerate(parses.T):
        violating_parses = np.flatnonzero(column)
        counts, inverse = np.unique(column[violating_parses], return_inverse=True)
        factors[violating_parses, constraint] = len(factor_constraint) + inverse
        factor_constraint += [constraint] * len(counts)
        factor_violations += counts.tolist()
    is_stored = fill_empty_rows(factors > 0)
    return FormClasses(
        first_form=tableaux.first_form,
        class_of_form=class_of_form,
        first_parse=np.append(0, sizes.cumsum()),
        first_term=compute_row_offsets(is_stored),
        term_factor=factors[is_stored],
        factor_constraint=np.array(factor_constraint),
        factor_violations=np.array(factor_violations),
        max_violations=parses.max(axis=0),
        max_parse_count=int(sizes.max()),
    )


def _classify_forms(tableaux: Tableaux) -> Integers:
    """Return each form's class index. Forms whose parses have identical excess violations share a class."""
    violations = compute_excess_violations(tableaux, np.arange(len(tableaux.violations)))
    class_of_digest = dict[bytes, int]()
    digests = (
        sha256(violations[start:stop].data).digest() for start, stop in pairwise(tableaux.first_candidate.tolist())
    )
    return np.array([class_of_digest.setdefault(digest, len(class_of_digest)) for digest in digests])
