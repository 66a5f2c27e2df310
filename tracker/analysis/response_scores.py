"""Score the responses of a test file. A response with a predicted probability of 0 is named, and never gives −∞."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from stressdb.simulations.core.model import Model
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.grammars.interface import Grammar
from stressdb.tracker.analysis.interface import Caveat, Finding
from stressdb.tracker.analysis.shared_responses import format_responses

IMPOSSIBLE_REMARK = "impossible in this theory"


def mark_impossible_forms(table: pd.DataFrame, grammar: Grammar) -> pd.DataFrame:
    """If the theory cannot give some response, add a remark to every form that it cannot give.

    The column `form` has indices into the grammar's tableaux.
    """
    zero_rows = table[table.predicted < 1e-12]
    if all(map(grammar.can_give_form, zero_rows.form[zero_rows.responses > 0].unique())):
        return table
    is_impossible = table.form.isin([form for form in zero_rows.form.unique() if not grammar.can_give_form(form)])
    return table.assign(remark=np.where(is_impossible, IMPOSSIBLE_REMARK, table.get("remark", "")))


def score_responses(rows: pd.DataFrame, model: Model, teacher: str, qualifier: str) -> tuple[Finding, list[str]]:
    """`rows` are one teacher's, after `mark_impossible_forms`. `qualifier` names the grammars in the notes."""

    def list_responses(mask: pd.Series[bool]) -> str:
        counts: Floats = np.bincount(rows.form, rows.responses * mask, len(model.tableaux.forms)).astype(float)
        return format_responses(model, counts)

    is_impossible = (rows.responses > 0) & (rows.get("remark") == IMPOSSIBLE_REMARK)
    name, subject, notes = "log_likelihood", "the file's responses", list[str]()
    if is_impossible.any():
        name, subject = "subset_log_likelihood", "the file's other responses"
        notes.append(Caveat(f"The theory with these constraints can never give {list_responses(is_impossible)}."))
    if (is_too_rare := np.isinf(rows.log_likelihood) & ~is_impossible).any():
        notes.append(
            f"The log likelihood of {subject}{qualifier} cannot be estimated, since the probability is positive but "
            f"too small to measure for {list_responses(is_too_rare)}."
        )
        return Finding(name, math.nan, label=teacher), notes
    score = rows.log_likelihood[~is_impossible].sum()
    return Finding(name, score, label=teacher), [*notes, f"The log likelihood of {subject}{qualifier} is {score:,.3f}."]


def describe_shared_scores(run_ids: Sequence[int], tables: Sequence[pd.DataFrame]) -> list[str]:
    """If the theories of several runs can give different responses, return a note with comparable scores."""
    if not any("remark" in table and (table.remark == IMPOSSIBLE_REMARK).any() for table in tables):
        return []
    indexed = [table.set_index(["teacher", "input", "overt"]) for table in tables]
    excluded = {key for rows in indexed if "remark" in rows for key in rows.index[rows.remark == IMPOSSIBLE_REMARK]}
    scores = []
    for run_id, rows in zip(run_ids, indexed, strict=True):
        kept = rows[~rows.index.isin(excluded)]
        shares = kept.predicted / kept.predicted.groupby(["teacher", "input"]).transform("sum")
        score = special.xlogy(kept.responses, shares.fillna(0)).sum()
        scores.append(f"run {run_id}, {f'{score:,.3f}' if math.isfinite(score) else 'undetermined'}")
    return [
        "For comparison, the log likelihoods among only the forms that every run's theory can give are: "
        f"{'; '.join(scores)}."
    ]
