"""The confusion matrix: the distribution of outcomes for each teacher, at a simulated or a later generation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.proportions import compute_proportion_interval
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.tracker.analysis import options, selection, transmission_notes
from stressdb.tracker.analysis.interface import Analysis, Result, create_labeled_findings, to_nullable_integers
from stressdb.tracker.analysis.iterated_learning import twins
from stressdb.tracker.analysis.iterated_learning.transitions import Transitions, build_transitions, check_generations
from stressdb.tracker.statistics import markov, population_shares
from stressdb.tracker.statistics.resampling import compute_percentile_interval
from stressdb.tracker.store.members import read_members
from stressdb.tracker.store.stored_run import StoredRun

MIN_PROBABILITY = 1e-9
"""The table has only the cells whose probability exceeds this."""
MAX_POWER_ROWS = 400
"""With more teachers, a power has rows only for selected teachers: its rows are dense, so its size is quadratic."""


class _Cells(NamedTuple):
    """Cells of the matrix, as parallel arrays. `teacher` holds row indices, and `learned` holds language indices."""

    teacher: Integers
    learned: Integers
    learners: Floats
    probability: Floats
    low: Floats
    high: Floats

    def select(self, mask: NDArray[np.bool_]) -> _Cells:
        return _Cells(self.teacher[mask], self.learned[mask], *(values[mask] for values in self[2:]))


def compute(run: StoredRun, generation: float | None = None, teachers: Sequence[str] = ()) -> Result:
    """Tabulate `generation`, by default the last simulated. A later generation is a power of generation 1."""
    selected_teachers, row_teachers = run.choose_teachers(teachers), list(run.teachers)
    generation, last_generation = resolve_generation(run, generation), run.transmission.generation_count
    if generation <= last_generation:
        cells, notes = _compute_observed_cells(run, int(generation)), options.get_generation_notes(run, int(generation))
        notes += transmission_notes.get_replicate_notes(run)
    else:
        if len(row_teachers) > MAX_POWER_ROWS:
            row_teachers = selected_teachers = selected_teachers if teachers else selection.select_top_teachers(run)
        transitions = build_transitions(run).require_complete()
        cells, notes = _compute_power_cells(run, transitions, generation, row_teachers), list(transitions.pooling_notes)
        if last_generation > 1:
            notes.insert(
                0, f"The chains end at generation {last_generation:,}, so this is a power of their first generation."
            )
        if not teachers:
            notes += selection.get_truncation_notes(run, selected_teachers, "--teacher chooses others.")
    findings = []
    if run.transmission.has_teacher:
        outcome_indices = np.array(twins.get_outcome_indices(run.languages, row_teachers))
        diagonal = cells.select(cells.learned == outcome_indices[cells.teacher])
        findings = create_labeled_findings("nearest", row_teachers, diagonal.probability, diagonal.low, diagonal.high)
    is_selected = np.isin(row_teachers, selected_teachers)
    table = _build_table(
        run, cells.select((cells.probability > MIN_PROBABILITY) & is_selected[cells.teacher]), row_teachers
    )
    notes += twins.get_twin_notes(run.languages, {*table.teacher.unique(), *table.learned.unique()})
    return Result(table, notes, findings, options.format_generation_option(generation))


def resolve_generation(run: StoredRun, generation: float | None) -> float:
    """Validate `generation`, which may be later than those simulated. None means the last simulated."""
    generation = run.transmission.generation_count if generation is None else generation
    check_generations([generation], 1)
    if generation > run.transmission.generation_count and run.transmission.member_count > 1:
        raise StressdbError(
            f"`generation` must be at most {run.transmission.generation_count:,} for run {run.run_id}, got "
            f"{generation:g}. A power of the confusion matrix describes single learners, and not populations."
        )
    return generation


def compute_point_estimates(run: StoredRun, generation: float, teachers: list[str]) -> pd.DataFrame:
    """Return the probabilities as `teachers` × outcomes, with the rows of twins averaged.

    Intervals are omitted because they take about a hundred times as long.
    """
    if generation <= run.transmission.generation_count:
        teacher_indices = {teacher: index for index, teacher in enumerate(run.teachers)}
        counts = run.count_outcomes(int(generation))[[teacher_indices[teacher] for teacher in teachers]].toarray()
        probabilities = counts / counts.sum(axis=1, keepdims=True)
    else:
        chain = build_transitions(run).require_complete().chain
        probabilities = markov.compute_matrix_power(chain.estimate, generation, run.get_language_indices(teachers))[0]
    outcomes, outcome_names = list(twins.group_by_outcome(run.languages)), twins.get_outcome_names(run.languages)
    matrix = pd.DataFrame(probabilities, teachers, [language.name for language in run.languages])[outcomes]
    matrix = matrix.groupby(lambda teacher: outcome_names.get(str(teacher), teacher)).mean()
    return matrix.loc[[outcome for outcome in outcomes if outcome in matrix.index] or list(matrix.index)]


def _build_table(run: StoredRun, cells: _Cells, row_teachers: list[str]) -> pd.DataFrame:
    outcomes = np.array([language.name for language in run.languages], object)[cells.learned]
    columns: dict[str, object] = cells._asdict() | {
        "teacher": np.array(row_teachers, object)[cells.teacher],
        "learned": outcomes,
        "learners": to_nullable_integers(cells.learners),
    }
    twin_names = {
        outcome: twins.format_full_name(twin_set[1:])
        for outcome, twin_set in twins.group_by_outcome(run.languages).items()
        if twin_set[1:]
    }
    if twin_names:
        columns["twins"] = [twin_names.get(outcome, np.nan) for outcome in outcomes]
    return pd.DataFrame(columns)


def _compute_observed_cells(run: StoredRun, generation: int) -> _Cells:
    """Return the nonzero and diagonal cells of a simulated generation."""
    outcomes = run.count_outcomes(generation)
    rows, columns = _add_diagonal_cells(run, list(run.teachers), *np.array(outcomes.nonzero(), np.int64))
    counts = outcomes[rows, columns]
    if run.transmission.member_count > 1:
        probability, low, high = _estimate_population_shares(run, generation, rows, columns)
    else:
        probability, low, high = compute_proportion_interval(counts, outcomes.sum(axis=1)[rows])
    if not run.has_sampling_error:
        low = high = np.full(len(counts), np.nan)
    return _Cells(rows, columns, counts, probability, low, high)


def _estimate_population_shares(run: StoredRun, generation: int, rows: Integers, columns: Integers) -> Floats:
    """Return (share, low, high) × cells, for cells in row-major order."""
    estimates, totals = [], np.array(run.transmission.member_count, float)
    for row, members in enumerate(read_members(run, generation).values()):
        counts = np.array([(members.outcomes == column).sum(axis=1) for column in columns[rows == row]])
        estimates.append(population_shares.compute_share_interval(counts, totals))
    return np.hstack(estimates)


def _compute_power_cells(run: StoredRun, transitions: Transitions, generation: float, teachers: list[str]) -> _Cells:
    """Return the non-negligible and diagonal cells in the rows for `teachers` of the power `generation`."""
    language_indices = run.get_language_indices(teachers)
    estimate = markov.compute_matrix_power(transitions.chain.estimate, generation, language_indices)[0]
    rows, columns = _add_diagonal_cells(run, teachers, *np.nonzero(estimate > MIN_PROBABILITY))
    resamples = [
        markov.compute_matrix_power(matrices, generation, language_indices)[:, rows, columns]
        for matrices in transitions.resample_matrices(run.study.seed)
    ]
    low, high = compute_percentile_interval(np.concatenate(resamples))
    return _Cells(rows, columns, np.full(len(rows), np.nan), estimate[rows, columns], low, high)


def _add_diagonal_cells(
    run: StoredRun, teachers: list[str], rows: Integers, columns: Integers
) -> tuple[Integers, Integers]:
    """Add the cell where each teacher is the outcome, which is a finding even if 0, and sort in row-major order."""
    size = len(run.languages)
    cells = rows * size + columns
    if run.transmission.has_teacher:
        cells = np.append(cells, np.arange(len(teachers)) * size + twins.get_outcome_indices(run.languages, teachers))
    return np.divmod(np.unique(cells), size)


ANALYSIS = Analysis(name="confusion", compute=compute)
