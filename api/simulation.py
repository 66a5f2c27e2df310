"""Simulate studies into the store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, overload

import pandas as pd

from stressdb.resources import create_resources
from stressdb.results import Run
from stressdb.simulations.config.loading import StudySource
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.lists import ensure_list
from stressdb.tracker.reproduction import verdicts
from stressdb.tracker.runs import execution, extension_plans, plans, sweep_plans
from stressdb.tracker.store import edits
from stressdb.tracker.store.database import Store, StoreLike, as_store
from stressdb.tracker.store.writer import NewRun


def run(
    study: StudySource = "windows",
    settings: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    tags: Sequence[str] = (),
    note: str | None = None,
    store: StoreLike = None,
    workers: int | None = None,
    scheduler: str | None = None,
    mirror: bool = True,
) -> Run:
    """Simulate a study into the store and MLflow.

    Args:
        study: A built-in study's name, a TOML or tableau file, a DataFrame of tableaux, or a Study.
        settings: Settings to change, under their dotted names.
        name: A name that no other run has.
        tags: Tags to find the run by.
        note: A note to store with the run.
        store: A directory, a PostgreSQL URL or a Store. By default STRESSDB_STORE, or ./stressdb-store.
        workers: How many threads simulate. By default one for each core.
        scheduler: The address of a Dask cluster to simulate on instead.
        mirror: Whether to mirror to MLflow now. `sync` can do so later.

    Example:
        stressdb.run("windows", {"learners": 20, "learning.rate": 0.2}, name="faster", mirror=False)
    """
    new_run = replace(plans.plan_run(study, settings), name=name, tags=ensure_list(tags), note=note)
    return Run(execution.start_runs(as_store(store), [new_run], create_resources(workers, scheduler, mirror))[0])


def sweep(
    study: StudySource,
    vary: Mapping[str, Iterable[Any]],
    settings: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    tags: Sequence[str] = (),
    note: str | None = None,
    store: StoreLike = None,
    workers: int | None = None,
    scheduler: str | None = None,
    mirror: bool = True,
) -> list[Run]:
    """Make one run for each combination of the values in `vary`.

    Args:
        vary: The values of each setting to vary: a list, a `range`, a NumPy array, or a range as `--vary` takes it,
            such as "0.01..1:9:log". They are stored, as the view `axes` shows.
        name: The sweep's name. Its runs are NAME-1, NAME-2 and so on.
        study, settings, tags, note, store, workers, scheduler, mirror: As for `run`.

    Example:
        stressdb.sweep("windows", {"learning.rate": [0.05, 0.1]}, {"learners": 5}, mirror=False)
    """
    edits.check_labels(name)
    new_runs = sweep_plans.plan_sweep(study, vary, settings or {})
    new_runs = [replace(new_run, tags=ensure_list(tags), note=note) for new_run in new_runs]
    return _start_sweep(as_store(store), new_runs, name, create_resources(workers, scheduler, mirror))


def _start_sweep(store: Store, new_runs: list[NewRun], name: str | None, resources: execution.Resources) -> list[Run]:
    new_runs = [replace(new_run, name=name and f"{name}-{position}") for position, new_run in enumerate(new_runs, 1)]
    return list(map(Run, execution.start_runs(store, new_runs, resources, name or "")))


@overload
def extend(run: Run, learners: int | None = None, **options: Any) -> Run: ...
@overload
def extend(run: Sequence[Run], learners: int | None = None, **options: Any) -> list[Run]: ...
def extend(  # type: ignore[misc]
    run: Run | Sequence[Run],
    learners: int | None = None,
    *,
    teachers: Sequence[str] = (),
    until: float | None = None,
    cap: int = 5_000_000,
    name: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    mirror: bool = True,
) -> Run | list[Run]:
    """Make a new run that adds learners to `run`. They are those that a larger run would have had.

    Args:
        run: A finished run, which does not change. A list, as from `sweep` or `load_all`, gives a new sweep.
        learners: How many to add to each teacher.
        teachers: Add them to these teachers only.
        until: Instead, add learners where they help most, until the evidence is resolved and the relative simulation
            error of the fitted generations is this. In a sweep, only runs that could change the conclusion get any.
        cap: The maximum number of learners that `until` may add to a run.
        name, workers, scheduler, mirror: As for `run`.

    Example:
        stressdb.extend(run, 10, teachers=["window-right-3"], mirror=False)
    """
    extension = extension_plans.Extension(learners, teachers, until, cap)
    resources, parents = create_resources(workers, scheduler, mirror), ensure_list(run)
    if not parents or not all(isinstance(parent, Run) for parent in parents):
        raise StressdbError(f"`run` must be a Run or a list of them, as from `load` or `load_all`, got {run!r}.")
    store = parents[0].stored.store
    if isinstance(run, Run):
        new_run = replace(extension_plans.plan_extension(run.stored, extension), name=name)
        return Run(execution.start_runs(store, [new_run], resources)[0])
    edits.check_labels(name)
    new_runs = extension_plans.plan_sweep_extension([parent.stored for parent in parents], extension)
    return _start_sweep(store, new_runs, name, resources)


def resume(
    run: int | str | None = None,
    *,
    store: StoreLike = None,
    workers: int | None = None,
    scheduler: str | None = None,
    mirror: bool = True,
) -> list[Run]:
    """Finish an interrupted run or sweep, with the results of an uninterrupted one.

    Args:
        run: A run's number or name, or a sweep's name. By default, your latest unfinished run and its sweep.
        store, workers, scheduler, mirror: As for `run`.

    Example:
        stressdb.resume(1, mirror=False)
    """
    return list(map(Run, execution.resume_runs(as_store(store), run, create_resources(workers, scheduler, mirror))))


def reproduce(
    store: StoreLike = None, *, workers: int | None = None, scheduler: str | None = None, mirror: bool = True
) -> pd.DataFrame:
    """Test every checkable claim of the two papers. Runs in the store are used, and the rest are simulated.

    Args:
        store, workers, scheduler, mirror: As for `run`.

    Columns:
        claim, published, ours, low, high, verdict, study, criterion

    Example:
        stressdb.reproduce().query("verdict != 'reproduced'")  # Takes a minute or two.
    """
    return verdicts.reproduce_claims(as_store(store), create_resources(workers, scheduler, mirror)).to_frame()
