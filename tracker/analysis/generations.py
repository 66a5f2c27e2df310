"""Each group's share of the languages over time: predicted by matrix powers, or observed in a simulation."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis import selection, simulated_shares, stored_grammars, time_axis
from stressdb.tracker.analysis.interface import Analysis, Finding, Result, create_labeled_findings
from stressdb.tracker.analysis.iterated_learning import best_generation, groups
from stressdb.tracker.analysis.iterated_learning.transitions import (
    Start,
    Transitions,
    build_transitions,
    check_generations,
)
from stressdb.tracker.statistics import markov
from stressdb.tracker.statistics.resampling import summarize_resamples
from stressdb.tracker.store.stored_run import StoredRun

DEFAULT_GENERATIONS = [0, *time_axis.ROUND_GENERATIONS, math.inf]


def compute(run: StoredRun, at: Sequence[float] = (), start: Start = None, learners: int | None = None) -> Result:
    """Tabulate the shares at the generations or steps `at`. There are findings only for the default times."""
    at, hg_only_findings = ensure_list(at), []
    _check_options(run, start, learners)
    if not run.transmission.is_iterated:
        check_generations(at, 0)
        transitions = build_transitions(run, start).require_complete()
        table, notes = _predict_shares(run, transitions, sorted(set(at or DEFAULT_GENERATIONS))), transitions.notes
        if transitions.has_ungrouped_unlisted:
            notes.append(_describe_ungrouped_mass(transitions, sorted(set(at or [1, 100, math.inf]))))
    else:
        times = time_axis.resolve_times(run, at)
        table, notes = _compare_with_prediction(run, times, learners)
        if hg_only_findings := compute_hg_only_findings(run, times, learners):
            phrases = ", ".join(f"{finding.value:.1%} ({finding.label})" for finding in hg_only_findings)
            notes.append(
                f"The share of languages that only HG generates, by {time_axis.get_time_name(run)}: {phrases}."
            )
    if at or learners:
        return Result(table, notes)
    stored_rows = table
    if not groups.has_groups(run):
        top_languages = selection.select_top_languages(run, groups.build_grouping(run).groups)
        stored_rows = table[table.group.astype(str).isin(top_languages)]
    row_times = stored_rows[time_axis.get_time_name(run)]
    labels = [f"{group}@{time:.0f}" for group, time in zip(stored_rows.group, row_times, strict=True)]
    findings = create_labeled_findings("share", labels, stored_rows.share, stored_rows.low, stored_rows.high)
    return Result(table, notes, [*findings, *hg_only_findings], best_generation.format_options(None, start))


def compute_final_shares(run: StoredRun) -> Result:
    """Return each group's observed share at the end of an iterated run, with a finding for each."""
    table, notes = _compute_observed_shares(run, [time_axis.get_time_range(run)[1]], None)
    findings = [
        Finding("share", share, low, high, str(group), unit="share")
        for group, share, low, high in zip(table.group, table.share, table.low, table.high, strict=True)
    ]
    return Result(table, notes, findings)


def compute_hg_only_findings(run: StoredRun, times: Sequence[int], learners: int | None = None) -> list[Finding]:
    """Return the total share of the languages that only HG generates at each time, or nothing if there are none."""
    if not any(language.hg_only for language in run.languages):
        return []
    estimates = zip(times, simulated_shares.estimate_hg_only_shares(run, times, learners), strict=True)
    return [Finding("hg_only_share", share, low, high, str(time), "share") for time, (share, low, high) in estimates]


def compute_largest_shares(
    run: StoredRun, times: Sequence[int], start: Start, learners: int | None, max_groups: int
) -> pd.DataFrame:
    """Return the table for the `max_groups` groups of highest maximum share.

    The groups are selected before resampling, because the resamples of thousands of groups would exhaust memory.
    """
    _check_options(run, start, learners)
    group_names = groups.build_grouping(run).groups

    def select_groups(shares: Floats) -> list[str]:
        return selection.select_largest(group_names, np.nan_to_num(shares).max(axis=0), max_groups)

    if run.transmission.is_iterated:
        observed = _compute_observed_shares(run, times, learners)[0].share.to_numpy().reshape(len(times), -1)
        return _compare_with_prediction(run, times, learners, select_groups(observed))[0]
    transitions = build_transitions(run, start).require_complete()
    chain = transitions.chain
    estimate = chain.compute_shares(markov.compute_masses(chain.start, chain.estimate, times)[0])
    return _predict_shares(run, transitions, times, select_groups(estimate))


def _check_options(run: StoredRun, start: Start, learners: int | None) -> None:
    if start and run.transmission.is_iterated:
        noun = run.transmission.replicate_noun
        raise StressdbError(f"`start` cannot be set: run {run.run_id} has simulated {noun}s, whose start is fixed.")
    stored_grammars.check_learners(learners)
    if learners and not run.study.has_agents:
        raise StressdbError(f"`learners` is only for agents, and run {run.run_id} has none: got {learners}.")


def _predict_shares(
    run: StoredRun, transitions: Transitions, generations: Sequence[float], group_names: Collection[str] | None = None
) -> pd.DataFrame:
    """Tabulate the shares that matrix powers predict for `group_names`, by default all groups."""
    indices = [index for index, group in enumerate(transitions.groups) if group_names is None or group in group_names]
    estimates = summarize_resamples(transitions.compute_shares(generations, run.study.seed, indices))
    return _build_table(generations, [transitions.groups[index] for index in indices], estimates)


def _describe_ungrouped_mass(transitions: Transitions, generations: Sequence[float]) -> str:
    chain = transitions.chain
    masses = markov.compute_masses(chain.start, chain.estimate, generations)[0]
    phrases = [
        f"{share:.1%} " + ("in the long run" if math.isinf(generation) else f"in generation {generation:,.0f}")
        for generation, share in zip(generations, masses @ (1 - chain.members.sum(axis=1)), strict=True)
    ]
    return f"Shares are among the languages in a group. Those in none, such as the unlisted, have {', '.join(phrases)}."


def _compute_observed_shares(
    run: StoredRun, times: Sequence[int], learners: int | None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table of the shares in a simulation, and its notes."""
    outcomes = simulated_shares.count_outcomes(run, tuple(times), learners)
    grouping, time_name = groups.build_grouping(run), time_axis.get_time_name(run)
    counts, *estimates = outcomes.estimate_shares(grouping.members)
    table = _build_table(times, grouping.groups, tuple(estimates)).rename(columns={"generation": time_name})
    noun, notes = "members" if outcomes.has_populations else "chains", [*groups.get_twin_notes(run), *outcomes.notes]
    table.insert(2, noun, counts.ravel().astype(int))
    totals = [time_counts.sum() for time_counts in outcomes.by_time]
    if (counts.sum(axis=1) != totals).any():
        notes.insert(
            0,
            f"Shares are among the {noun} whose language is in a group: "
            f"{counts[-1].sum():,.0f} of {totals[-1]:,.0f} in {time_name} {times[-1]:,}.",
        )
    if times[0] == 0:
        notes.append(time_axis.STEP_ZERO_NOTE)
    return table, notes


def _compare_with_prediction(
    run: StoredRun, generations: Sequence[int], learners: int | None, group_names: Collection[str] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the observed shares and notes, with the prediction from powers of generation 1 if that is determined."""
    table, notes = _compute_observed_shares(run, generations, learners)
    if group_names is not None:
        table = table[table.group.astype(str).isin(group_names)].reset_index(drop=True)
    if not run.transmission.has_teacher:
        return table, notes
    if run.study.chains.parents > 1:
        return table, [*notes, "There is no prediction from a matrix power, which assumes one parent."]
    transitions = build_transitions(run, run.teachers)
    if not transitions.missing_teachers:
        prediction = _predict_shares(run, transitions, generations, group_names)
        table[["predicted", "predicted_low", "predicted_high"]] = prediction[["share", "low", "high"]]
        notes.append(" ".join(["The prediction raises generation 1 to a power.", *transitions.pooling_notes]))
    return table, notes


def _build_table(generations: Sequence[float], group_names: list[str], estimates: tuple[Floats, ...]) -> pd.DataFrame:
    """`estimates` holds the shares, the lower bounds and the upper bounds, each as generations × groups."""
    table = pd.DataFrame(
        {
            "generation": np.repeat(generations, len(group_names)),
            "group": groups.to_column_values(group_names) * len(generations),
        }
    )
    table["share"], table["low"], table["high"] = (values.ravel() for values in estimates)
    return table


ANALYSIS = Analysis(name="generations", compute=compute)
