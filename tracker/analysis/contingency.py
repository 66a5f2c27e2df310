"""Tests of independence in a 2×2 contingency table. They need no run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
lazy from scipy import stats
lazy from statsmodels.stats.contingency_tables import Table2x2

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.tracker.analysis import published
from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.analysis.iterated_learning.count_files import read_cells

Cells = str | Path | Sequence[Sequence[int]] | None
"""Rows of counts, the path of a file, or None for the published table."""


def compute(counts: Cells) -> Result:
    """Return a row for each of Pearson's χ², Yates's χ², Fisher's exact test and the odds ratio."""
    cells = resolve_cells(counts)
    pearson, yates = (stats.chi2_contingency(cells, correction=correction) for correction in (False, True))
    fisher, odds = stats.fisher_exact(cells), Table2x2(cells)
    low, high = odds.oddsratio_confint()
    columns = {
        "test": ["pearson", "yates", "fisher", "odds ratio"],
        "statistic": [pearson.statistic, yates.statistic, fisher.statistic, odds.oddsratio],
        "p": [pearson.pvalue, yates.pvalue, fisher.pvalue, odds.oddsratio_pvalue()],
        "low": [np.nan] * 3 + [low],
        "high": [np.nan] * 3 + [high],
    }
    notes = ["The table is {}, {} / {}, {}.".format(*cells.ravel())]
    if not cells.all():
        notes.append("For the odds ratio, an empty cell counts as ½.")
    return Result(pd.DataFrame(columns), notes)


def compute_expected_counts(cells: Integers) -> Floats:
    """Return the expected counts if rows and columns are independent."""
    return np.asarray(np.outer(cells.sum(axis=1), cells.sum(axis=0)) / cells.sum())


def resolve_cells(counts: Cells) -> Integers:
    """Return `counts` as a validated 2×2 array."""
    source = published.get_contingency_table()["counts"] if counts is None else counts
    rows = read_cells(Path(source)) if isinstance(source, str | Path) else getattr(source, "values", source)
    if (row_lengths := [len(row) for row in rows]) != [2, 2]:
        raise StressdbError(
            "`counts` must be two rows of two counts, with or without labels, and no totals, "
            f"got rows of lengths {row_lengths}."
        )
    if invalid_cells := [cell for row in rows for cell in row if cell < 0 or cell % 1]:
        raise StressdbError(f"`counts` must be two rows of two nonnegative integers, got the value {invalid_cells[0]}.")
    cells = np.array(rows, dtype=int)
    if not (cells.sum(axis=0).all() and cells.sum(axis=1).all()):
        raise StressdbError(f"`counts` must have no row or column that is all 0, got {cells.tolist()}.")
    return cells
