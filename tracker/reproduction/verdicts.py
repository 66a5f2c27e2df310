"""Assign each published claim a verdict, according to VERDICT_RULE."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from stressdb.tracker.analysis import published
from stressdb.tracker.analysis.fit import BEYOND_MAX_GENERATION
from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.reproduction import claims
from stressdb.tracker.reproduction.claim_runs import ClaimRuns
from stressdb.tracker.runs.execution import Resources
from stressdb.tracker.store import schema
from stressdb.tracker.store.database import Store

VERDICT_RULE = (
    "A published number is reproduced if our 95% interval holds it (to its last digit), and not reproduced if it is "
    "further away than both simulations' sampling errors together allow. "
    "A qualitative claim is reproduced if the whole "
    "interval meets its criterion, and not reproduced if none of it does. Anything else is undetermined."
)


def reproduce_claims(store: Store, resources: Resources) -> Result:
    """Tabulate each claim's published value, our estimate and the verdict. Missing runs are simulated."""
    published_data, rows = published.load_published_data(), []
    for study, reading in {"": {"paper": "none"}, **published_data["readings"]}.items():
        runs = ClaimRuns(study, schema.create_store(store), resources)
        for claim in (claim for claim in published_data["claims"] if claim["runs"] == reading["paper"]):
            function_name, *arguments = claim.get("measure") or ["get_finding", claim["finding"]]
            estimate = getattr(claims, function_name)(runs, *arguments)
            # The paper's sampling error is ours, scaled to its number of learners. A published 0 has no such error.
            learner_ratio = runs["main"].study.learners / reading["learners"] if study and claim.get("published") else 0
            criterion = next((f"{side} {claim[side]:g}" for side in ("above", "below") if side in claim), None)
            verdict = get_verdict(claim, estimate, learner_ratio)
            rows.append((claim["claim"], claim.get("published"), *estimate, verdict, study or None, criterion))
    table = pd.DataFrame(rows, columns=["claim", "published", "ours", "low", "high", "verdict", "study", "criterion"])
    verdict_counts = ", ".join(f"{count} {name}" for name, count in table.verdict.value_counts().items())
    caveats = [f"{study}: {reading['caveat']}" for study, reading in published_data["readings"].items()]
    notes = [f"{len(table)} claims: {verdict_counts}.", VERDICT_RULE, *caveats]
    return Result(table, notes, infinity_label=BEYOND_MAX_GENERATION)


def get_verdict(claim: Mapping[str, Any], estimate: claims.Estimate, learner_ratio: float) -> str:
    """Apply VERDICT_RULE. `learner_ratio` is our number of learners divided by the paper's."""
    value, low, high = estimate
    if "published" in claim:
        target, rounding = claim["published"], 0.5 * 10.0 ** -claim["digits"]
        scale = math.sqrt(1 + learner_ratio)  # Widens our interval to include the paper's sampling error.
        is_confirmed = low - rounding <= target <= high + rounding
        is_refuted = (
            target < value - scale * (value - low) - rounding or target > value + scale * (high - value) + rounding
        )
    elif "above" in claim:
        is_confirmed, is_refuted = low > claim["above"], high <= claim["above"]
    else:
        is_confirmed, is_refuted = high < claim["below"], low >= claim["below"]
    return "reproduced" if is_confirmed else "not reproduced" if is_refuted else "undetermined"
