"""The times at which a run's grammars are stored: generations or, for agents, the steps of checkpoints."""

from collections.abc import Sequence

import numpy as np

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.lists import ensure_list
from stressdb.tracker.analysis.iterated_learning.transitions import check_generations
from stressdb.tracker.store.stored_run import StoredRun

ROUND_GENERATIONS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000]
DEFAULT_STEP_COUNT = 11
STEP_ZERO_NOTE = "Step 0 is before any word. An agent that is equally near several languages has a random one."


def get_time_name(run: StoredRun) -> str:
    return "step" if run.study.has_agents else "generation"


def get_time_range(run: StoredRun) -> tuple[int, int]:
    """Return the first and the last time."""
    return (0, run.study.words) if run.study.has_agents else (1, run.transmission.generation_count)


def resolve_times(run: StoredRun, at: Sequence[float]) -> list[int]:
    """Validate `at`, and return its distinct times in ascending order. If it is empty, return the default times."""
    at, last_time = ensure_list(at), get_time_range(run)[1]
    if not at and run.study.has_agents:
        return select_times(run, DEFAULT_STEP_COUNT)
    if not at:
        return [*(generation for generation in ROUND_GENERATIONS if generation < last_time), last_time]
    if run.study.has_agents:
        _check_steps(run, at)
    else:
        check_generations(at, 0)
        if invalid := [generation for generation in at if not 1 <= generation <= last_time]:
            raise StressdbError(
                f"`at` must be from 1 to {last_time:,}, the generations that run {run.run_id} simulated, "
                f"got {invalid[0]:,.0f}."
            )
    return sorted(set(map(int, at)))


def _check_steps(run: StoredRun, at: Sequence[float]) -> None:
    steps = run.study.compute_checkpoint_words()
    if invalid := [step for step in at if step not in steps]:
        shown = steps if len(steps) <= 30 else [*steps[:12], "…", steps[-1]]
        raise StressdbError(
            f"`at` must be a step at which run {run.run_id} has a checkpoint ({', '.join(map(str, shown))}), "
            f"got {invalid[0]!r}."
        )


def select_times(run: StoredRun, max_count: int) -> list[int]:
    """Return at most `max_count` times, from the first to the last. Generations are spaced geometrically."""
    if run.study.has_agents:
        steps = run.study.compute_checkpoint_words()
        return sorted({steps[round(index)] for index in np.linspace(0, len(steps) - 1, max_count).tolist()})
    if (last_generation := run.transmission.generation_count) <= max_count:
        return list(range(1, last_generation + 1))
    return sorted(set(map(round, np.geomspace(1, last_generation, max_count).tolist())))
