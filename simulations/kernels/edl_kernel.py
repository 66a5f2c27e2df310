"""The Expectation Driven Learning kernel. `learners/edl.py` states the update rule.

An online step is a batch step on a single word, in which each probability moves by only `rate` × the difference.
"""

from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels.alias_tables import AliasTables, build_alias_tables, draw_entry
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.edl_rankings import (
    RankingWorkspace,
    create_ranking_workspace,
    draw_rankings,
    set_probabilities,
)
from stressdb.simulations.kernels.lanes import get_item, set_item
from stressdb.simulations.kernels.ot_evaluation import OTLayout, draw_ot_winner
from stressdb.simulations.kernels.random_numbers import draw_nth_bits
from stressdb.simulations.kernels.sampler import Sampler
from stressdb.simulations.kernels.training_arrays import TrainingArrays


class Rule(NamedTuple):
    is_batch: bool
    rate: float
    sample_count: int
    epsilon: float


class Layout(NamedTuple):
    """The tableaux, and a buffer for counts."""

    ot: OTLayout
    first_form: Integers
    input_of_form: Integers
    form_of_candidate: Integers
    match_counts: Integers
    """2 × forms: the number of sampled rankings that produced each form, for each direction of the fixed pair."""


def simulate_learners(
    sampler: Sampler, arrays: TrainingArrays, *, is_batch: bool, rate: float, sample_count: int, epsilon: float
) -> Floats:
    """Train each learner, and return checkpoints × learners × pairs of probabilities.

    `sample_count` rankings are drawn for each direction of each pair, and `epsilon` is added to each match count.
    """
    tableaux, ot = sampler.tableaux, sampler.input_sets.ot
    rule = Rule(is_batch, rate, sample_count, epsilon)
    match_counts = np.zeros((2, len(tableaux.forms)), np.int64)
    layout = Layout(ot, tableaux.first_form, tableaux.input_of_form, tableaux.form_of_candidate, match_counts)
    workspace = create_ranking_workspace(len(tableaux.constraints), rule.sample_count)
    checkpoints = np.array(arrays.checkpoints, np.int64)
    history = np.repeat(arrays.initial_values[:, None], len(checkpoints), axis=1)
    for trajectory, teacher, key in zip(history, arrays.teacher_of_learner, arrays.keys, strict=True):
        frequencies = arrays.frequencies[teacher]
        tables = build_alias_tables(frequencies[None])
        form_weights = frequencies[tables.form] if rule.is_batch else np.ones(len(tables.form))
        _simulate_learner(layout, workspace, rule, tables, form_weights, key, checkpoints, arrays.cancelled, trajectory)
    return np.ascontiguousarray(history.swapaxes(0, 1))


@compile_kernel
def _simulate_learner(
    layout: Layout,
    workspace: RankingWorkspace,
    rule: Rule,
    tables: AliasTables,
    form_weights: Floats,
    key: np.uint64,
    checkpoints: Integers,
    cancelled: Integers,
    trajectory: Floats,
) -> None:
    """Fill one learner's `trajectory`, checkpoints × pairs, whose first row holds the initial values."""
    for checkpoint in range(1, len(checkpoints)):
        grammar = trajectory[checkpoint]
        for pair in range(len(grammar)):
            grammar[pair] = trajectory[checkpoint - 1, pair]
        for step in range(checkpoints[checkpoint - 1], checkpoints[checkpoint]):
            step_key = draw_nth_bits(key, step)
            first = 0 if rule.is_batch else draw_entry(tables, 0, len(tables.form), draw_nth_bits(step_key, -1))
            stop = len(tables.form) if rule.is_batch else first + 1
            observed_forms = tables.form[first:stop]
            # Rankings are drawn from this copy, so all pairs update simultaneously.
            set_probabilities(workspace, grammar)
            for pair in range(len(grammar)):
                if cancelled[0]:
                    return
                for direction in range(2):
                    edge = 2 * pair + direction
                    draw_rankings(workspace, draw_nth_bits(step_key, 2 * edge), edge)
                    tie_key = draw_nth_bits(step_key, 2 * edge + 1)
                    _count_matches(layout, workspace, observed_forms, tie_key, layout.match_counts[direction])
                expected = _compute_expectation(
                    layout.match_counts, observed_forms, form_weights[first:stop], grammar[pair], rule.epsilon
                )
                grammar[pair] = (1 - rule.rate) * grammar[pair] + rule.rate * expected


@compile_inline
def _count_matches(
    layout: Layout, workspace: RankingWorkspace, observed_forms: Integers, key: np.uint64, match_counts: Integers
) -> None:
    """Count the forms that the sampled rankings produce for the inputs of `observed_forms`, which must be sorted."""
    sample_count, previous_input = len(workspace.orders), -1
    for form in observed_forms:
        input_index = layout.input_of_form[form]
        if input_index == previous_input:
            continue
        previous_input = input_index
        for input_form in range(layout.first_form[input_index], layout.first_form[input_index + 1]):
            set_item(match_counts, input_form, 0)
        for sample in range(sample_count):
            bits = draw_nth_bits(key, input_index * sample_count + sample)
            candidate = draw_ot_winner(layout.ot, input_index, workspace.orders[sample], bits)
            produced_form = get_item(layout.form_of_candidate, candidate)
            set_item(match_counts, produced_form, get_item(match_counts, produced_form) + 1)


@compile_inline
def _compute_expectation(
    match_counts: Integers, observed_forms: Integers, form_weights: Floats, p: float, epsilon: float
) -> float:
    """Compute the mean of the posterior q over `observed_forms`, weighted by `form_weights`."""
    total = weight_sum = 0.0
    for index, form in enumerate(observed_forms):
        higher, lower = (match_counts[0, form] + epsilon) * p, (match_counts[1, form] + epsilon) * (1 - p)
        total += form_weights[index] * (higher / (higher + lower))
        weight_sum += form_weights[index]
    return total / weight_sum  # Both sums have the same order, so rounding cannot make the mean exceed 1.
