"""The measures that published.toml names for its claims. Each returns a value and the bounds of its 95% interval."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from stressdb.simulations.core.model import Language
from stressdb.simulations.core.proportions import compute_proportion_interval
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.engine import tableau_evaluation
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.tracker.analysis import contingency, flip, generations
from stressdb.tracker.analysis.iterated_learning.transitions import build_transitions
from stressdb.tracker.reproduction.claim_runs import ClaimRuns
from stressdb.tracker.runs.plans import resolve_study
from stressdb.tracker.statistics import intervals
from stressdb.tracker.statistics.resampling import summarize_resamples

Estimate = tuple[float, float, float]
"""A value, and the lower and upper bounds of its 95% interval."""


def get_finding(runs: ClaimRuns, key: str) -> Estimate:
    """Return the finding `key` of the main run's summary, or NaN if there is none."""
    finding = next((finding for finding in runs.summary.findings if finding.key == key), None)
    return (math.nan,) * 3 if finding is None else (finding.value, finding.low or 0.0, finding.high or 0.0)


def measure_table_3(_: ClaimRuns) -> Estimate:
    """Return the lower of the winners' probabilities in Tables 3 and 4, each against the only rival in its table."""
    grammar = MaxEnt(resolve_study("windows-as-printed")[1].tableaux)
    weights = tableau_evaluation.to_parameter_vector(grammar, {"WSP": 15, "AlignHeadRight": 10})
    harmony = tableau_evaluation.evaluate_tableaux(grammar, weights).groupby(["input", "overt"]).harmony.max()
    margins = [harmony["LLHL", "0010"] - harmony["LLHL", "0001"], harmony["LHLL", "0001"] - harmony["LHLL", "0100"]]
    return (1 / (1 + math.exp(-min(margins))),) * 3


def count_table_7_mismatches(_: ClaimRuns) -> Estimate:
    """Count the forms of right-edge windows whose AlignHeadRight violations differ from Table 7."""
    model = resolve_study("windows-as-printed")[1]
    tableaux, mismatch_count = model.tableaux, 0
    violations = tableaux.violations[tableaux.first_candidate[:-1], tableaux.constraints.index("AlignHeadRight")]
    for size in range(2, 6):
        form_indices = np.flatnonzero(model.probabilities[model.get_language_index(f"window-right-{size}")])
        for input_name, form_index in zip(tableaux.inputs, form_indices, strict=True):
            distance = max(0, input_name[::-1].find("H"))
            mismatch_count += violations[form_index] != (distance if distance < size else 0)
    return (float(mismatch_count),) * 3


def measure_sse_gap(runs: ClaimRuns, variant: str, min_words: int) -> Estimate:
    """Return the minimum increase in mean SSE from a window size to the next, at checkpoints from `min_words` on."""
    run = runs[variant]
    is_included = np.array(run.study.compute_checkpoint_words()) >= min_words
    mean, variance = (moment[:, is_included] for moment in intervals.compute_moments(run.read_sums("sse")))
    gaps = intervals.compute_t_interval(np.diff(mean, axis=0), variance[1:] + variance[:-1], math.inf)
    return _to_estimate(gaps, np.min)


def measure_uniform_gain(runs: ClaimRuns, size: int) -> Estimate:
    """Return the mean final SSE of the window `size` with exponential lengths, minus that with uniform lengths."""
    (exponential_mean, exponential_variance), (uniform_mean, uniform_variance) = (
        intervals.compute_moments(runs[variant].read_sums("sse")) for variant in ("exponential", "uniform")
    )
    gains = intervals.compute_t_interval(
        exponential_mean - uniform_mean, exponential_variance + uniform_variance, math.inf
    )
    return _to_estimate(gains, lambda values: values[size - 2, -1])


def measure_fixed_faithfulness(runs: ClaimRuns) -> Estimate:
    """Return the share of the learners of fixed stress of size 1 or 2 whose outcome is their teacher."""
    return _estimate_outcome_share(
        runs,
        lambda teacher: teacher.family == "fixed" and teacher.size in (1, 2),
        lambda teacher, learned: teacher == learned,
    )


def measure_opposite_edge_share(runs: ClaimRuns, min_size: int, max_size: int) -> Estimate:
    """Return the share of the learners of fixed stress of these sizes whose outcome is fixed at the other edge."""
    return _estimate_outcome_share(
        runs,
        lambda teacher: teacher.family == "fixed" and min_size <= (teacher.size or 0) <= max_size,
        lambda teacher, learned: learned.family == "fixed" and learned.side != teacher.side,
    )


def measure_family_change_share(runs: ClaimRuns) -> Estimate:
    """Return the share of all learners whose outcome is not in their teacher's family."""
    return _estimate_outcome_share(runs, lambda _: True, lambda teacher, learned: teacher.family != learned.family)


def measure_consolidation(runs: ClaimRuns) -> Estimate:
    """Return the share of sizes 3 and 4 at generation 100, starting from sizes 3 to 8."""
    shares = _compute_size_shares(runs, [f"window-right-{size}" for size in range(3, 9)], 100)
    return _to_estimate(summarize_resamples(shares[:, 1] + shares[:, 2]))


def measure_share_change(runs: ClaimRuns, size: int, from_generation: float, to_generation: float | str) -> Estimate:
    """Return the change in the share of `size` between two generations. `to_generation` may be "inf"."""
    changes = _compute_size_shares(runs, [], float(to_generation)) - _compute_size_shares(runs, [], from_generation)
    return _to_estimate(summarize_resamples(changes[:, size - 2]))


def measure_long_run_share(runs: ClaimRuns, start_size: int) -> Estimate:
    """Return the long-run share of size 2, starting from `start_size`."""
    return _to_estimate(summarize_resamples(_compute_size_shares(runs, [f"window-right-{start_size}"], math.inf)[:, 0]))


def measure_small_window_share(runs: ClaimRuns) -> Estimate:
    """Return the share of sizes 2 and 3 in generation 200 of the simulated chains."""
    chain_counts = generations.compute(runs["chains"], [200]).table.chains.to_numpy()
    return _to_estimate(compute_proportion_interval(chain_counts[:2].sum(), chain_counts.sum()))


def measure_size_3_increase(runs: ClaimRuns) -> Estimate:
    """Return the change in the share of size 3 from generation 1 to generation 20 of the simulated chains."""
    table = generations.compute(runs["chains"], [1, 20]).table
    shares, totals = table[table.group == 3].share.to_numpy(), table.groupby("generation").chains.sum().to_numpy()
    variance = (shares * (1 - shares) / totals).sum()
    return _to_estimate(intervals.compute_t_interval(shares[1] - shares[0], variance, math.inf))


def measure_chi_squared(_: ClaimRuns) -> Estimate:
    """Return χ² with Yates's correction for the poster's contingency table."""
    return (float(contingency.compute(None).table.set_index("test").statistic["yates"]),) * 3


def measure_family_extreme(runs: ClaimRuns, family: str, extreme: flip.Extreme) -> Estimate:
    """Return the minimum or maximum log ratio among the patterns of `family`."""
    pairs = flip.compute_pairs(runs["main"], "log_ratio")
    return flip.estimate_extreme(pairs[pairs.family == family], extreme)


def measure_easier_share(runs: ClaimRuns) -> Estimate:
    """Return the share of same-edge patterns whose log ratio is below 0."""
    log_ratios, lows, highs = flip.estimate_each(_select_same_edge_pairs(runs, "main"))
    return _to_estimate((log_ratios, highs, lows), lambda values: (values < 0).mean())


def measure_footless_loss(runs: ClaimRuns) -> Estimate:
    """Return the mean same-edge log ratio without Iamb and Trochee, minus the mean with them."""
    footless, main = (_select_same_edge_pairs(runs, variant) for variant in ("footless", "main"))
    return flip.estimate_mean(
        footless.assign(value=footless.value - main.value, variance=footless.variance + main.variance)
    )


def _select_same_edge_pairs(runs: ClaimRuns, variant: str) -> pd.DataFrame:
    return flip.compute_pairs(runs[variant], "log_ratio").query("group == 'same-edge'")


def _to_estimate(values: tuple[Any, Any, Any], reduce: Callable[[Any], Any] = float) -> Estimate:
    """Apply `reduce` to each of (value, low, high)."""
    return float(reduce(values[0])), float(reduce(values[1])), float(reduce(values[2]))


def _estimate_outcome_share(
    runs: ClaimRuns, is_included: Callable[[Language], bool], is_match: Callable[[Language, Language], bool]
) -> Estimate:
    """Among the learners for which `is_included(teacher)`, return the share for which `is_match(teacher, outcome)`."""
    run = runs["main"]
    teachers = [language for language in run.languages if language.name in run.teachers]
    counts = run.count_outcomes().toarray() * np.array([[is_included(teacher)] for teacher in teachers])
    match_mask = np.array([[is_match(teacher, learned) for learned in run.languages] for teacher in teachers])
    return _to_estimate(compute_proportion_interval(counts[match_mask].sum(), counts.sum()))


def _compute_size_shares(runs: ClaimRuns, start: list[str], generation: float) -> Floats:
    """Return the shares at `generation`, as matrices × window sizes from 2: the estimate first, then the resamples."""
    return build_transitions(runs["main"], start).compute_shares([generation], runs["main"].study.seed)[:, 0]
