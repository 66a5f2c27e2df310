"""The `generation` option, which several analyses share."""

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.store.stored_run import StoredRun


def resolve_generation(run: StoredRun, generation: int | None) -> int:
    """Validate `generation`. None resolves to the run's last generation."""
    generation_count = run.transmission.generation_count
    if generation is None:
        return generation_count
    if generation not in range(1, generation_count + 1):
        raise StressdbError(
            f"`generation` must be one of run {run.run_id}'s generations 1 to {generation_count:,}, got {generation}."
        )
    return int(generation)


def format_generation_option(generation: float) -> dict[str, str]:
    """Format `generation` for `Result.options`. The view `results` stores generation 1 with no option."""
    return {} if generation == 1 else {"generation": f"{generation:.0f}"}


def get_generation_notes(run: StoredRun, generation: int) -> list[str]:
    """Return a note that names the analysed generation, if the run has more than one."""
    generation_count = run.transmission.generation_count
    if generation_count == 1:
        return []
    return [f"These learners are generation {generation:,} of {generation_count:,}. --generation shows another."]


def get_first_generation_notes(run: StoredRun) -> list[str]:
    """Return a note that only generation 1 has learning curves, if the run has more than one generation."""
    generation_count = run.transmission.generation_count
    if generation_count == 1:
        return []
    return [
        f"These learners are generation 1 of {generation_count:,}, the only one whose SSE is kept at every checkpoint."
    ]
