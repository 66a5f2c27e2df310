"""Detect, from their values, columns of row, tableau or candidate numbers."""

import numpy as np

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.io.row_groups import RowGroups, has_fractions


def describe_index(values: Floats, groups: RowGroups, precedes_names: bool) -> str | None:
    """Name the kind of index in `values`, if any. A column that `precedes_names` needs less evidence than others."""
    if groups.tableau_count > 1 and np.allclose(values, groups.tableau + 1 + groups.ordinals / 10):
        return "tableau and candidate numbers"
    if values.max() < 2 or values.min() < 0 or has_fractions(values):
        return None
    row_count, tableau_count = len(values), groups.tableau_count
    # Within a single tableau, a gradient constraint often has the values 0, 1, 2 and so on.
    if precedes_names or (tableau_count > 1 and row_count >= 4):
        steps = np.diff(values)
        is_permutation = (np.diff(np.sort(values)) == 1).all()
        if (steps == 1).all() or (row_count >= (4 if precedes_names else 8) and (is_permutation or (steps > 0).all())):
            return "row numbers"
    if precedes_names or tableau_count >= 4:
        expected = groups.tableau + values[0]
        if (values == expected).all() or (values == expected * (groups.ordinals == 1)).all():
            return "tableau numbers"
    if (precedes_names or (tableau_count >= 3 and values.max() >= 3)) and (values == groups.ordinals).all():
        return "candidate numbers"
    return None
