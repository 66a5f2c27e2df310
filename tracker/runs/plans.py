"""Plan a run, and reject one that exceeds the size limits or cannot be continued."""

from collections.abc import Mapping
from typing import Any

from stressdb.simulations.config.loading import StudySource
from stressdb.simulations.config.settings import MAX_LEARNERS, Study
from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.engine.compiler import ModelCache, compile_study, get_teacher_names
from stressdb.simulations.engine.study_loading import load_study
from stressdb.simulations.engine.transmission import create_transmission
from stressdb.simulations.learners.registry import create_learner, get_learner_class
from stressdb.tracker.analysis.iterated_learning import groups
lazy from stressdb.tracker.store.stored_run import StoredRun
lazy from stressdb.tracker.store.writer import NewRun

MAX_STORED_VALUES = 5_000_000_000
MAX_WORDS = 10**13
MAX_VALUES_PER_LEARNER = 10_000_000


def resolve_study(
    source: StudySource, settings: Mapping[str, Any] | None = None, model_cache: ModelCache | None = None
) -> tuple[Study, Model]:
    """Return the study with every default filled in, and its compiled model."""
    study, model = compile_study(load_study(source, settings), model_cache)
    groups.check_study(study, model)
    return study, model


def plan_run(
    source: StudySource, settings: Mapping[str, Any] | None = None, model_cache: ModelCache | None = None
) -> NewRun:
    progress.report("Building the tableaux")
    study, model = resolve_study(source, settings, model_cache)
    new_run = NewRun(study, model, dict.fromkeys(get_teacher_names(study, model), study.learners))
    check_size(new_run)
    return new_run


def check_can_continue(run: StoredRun) -> None:
    """Raise StressdbError if the run's learner class is unavailable, or its random stream has changed."""
    run.require_code()
    if run.row.stream_version != (version := get_learner_class(run.study).get_stream_version(run.study)):
        raise StressdbError(
            f"Run {run.run_id} was made with version {run.row.stream_version} of the learner's random stream, and "
            f"this is version {version}. Continue it with the stressdb that made it, or run the study again."
        )


def check_size(new_run: NewRun) -> None:
    study, parameter_count = new_run.study, len(create_learner(new_run.study, new_run.model).grammar.parameters)
    generation_count, member_count = create_transmission(study).generation_count, study.member_count
    first_generation_size = max(sum(new_run.learners.values()), new_run.cap or 0) * member_count
    learner_count = first_generation_size * generation_count
    values_per_checkpoint = 1 + parameter_count * study.has_agents
    for count, limit, description in [
        (
            learner_count,
            MAX_LEARNERS,
            "learners (teachers × learners × generations" + (" × members)" if member_count > 1 else ")"),
        ),
        (learner_count * study.words, MAX_WORDS, "words in all"),
        (
            learner_count * parameter_count + first_generation_size * study.checkpoints * values_per_checkpoint,
            MAX_STORED_VALUES,
            "weights and SSE values to store",
        ),
        (
            (study.checkpoints + generation_count) * parameter_count * member_count,
            MAX_VALUES_PER_LEARNER,
            f"weights for each {'population' if member_count > 1 else 'learner'} at its checkpoints",
        ),
    ]:
        if count > limit:
            raise StressdbError(f"The run would have {count:,} {description}; the limit is {limit:,}.")
