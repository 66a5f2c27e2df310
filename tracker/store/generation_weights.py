"""Read the grammars of some generations or checkpoints of a run, without the others."""

from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import select

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.store import array_codec
from stressdb.tracker.store.stored_run import StoredRun
from stressdb.tracker.store.tables import batch_learner, run_batch


def read_grammars(
    run: StoredRun, times: Sequence[int], replicate_counts: Mapping[str, int]
) -> Iterator[tuple[str, range, Floats]]:
    """Yield each batch's teacher, replicates and weights: times × learners × parameters, with members consecutive.

    `times` are ascending generations or, for agents, the steps of checkpoints. Only the teachers in
    `replicate_counts` are read, each up to its count.
    """
    columns, has_agents = batch_learner.c, run.study.has_agents
    batch_query = select(run_batch.c.teacher, run_batch.c.first_learner, run_batch.c.batch_id)
    batch_query = batch_query.filter_by(run_id=run.run_id).order_by(run_batch.c.teacher, run_batch.c.first_learner)
    column = columns.weight_trajectory if has_agents else columns.weights
    query = select(array_codec.select_encoded(column, run.store.is_sqlite)).order_by(
        columns.learner, columns.member, columns.generation
    )
    stored_times = run.study.compute_checkpoint_words() if has_agents else list(times)
    time_indices = [stored_times.index(time) for time in times] if has_agents else slice(None)
    if not has_agents and len(times) < run.transmission.generation_count:
        query = query.where(columns.generation.in_(times))
    with run.store.connect() as connection:
        for teacher, first_learner, batch_id in connection.execute(batch_query).all():
            if first_learner > (last_learner := replicate_counts.get(teacher, 0)):
                continue
            rows = connection.scalars(query.where(columns.batch_id == batch_id, columns.learner <= last_learner)).all()
            run.check_exists(connection)
            weights = array_codec.decode_rows(rows).reshape(-1, len(stored_times), len(run.constraints))
            replicates = range(first_learner, first_learner + len(weights) // run.transmission.member_count)
            yield teacher, replicates, weights[:, time_indices].swapaxes(0, 1).copy()
