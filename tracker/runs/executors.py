"""Execute batches on local threads or on a Dask cluster, with the same results."""

import logging
import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from types import ModuleType
from typing import Any
from weakref import WeakSet

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.engine.batches import Batch, Job, Simulator
from stressdb.simulations.learners.user_code.object_graph import ObjectGraph, is_library
from stressdb.tracker.runs.provenance import collect_environment
from stressdb.tracker.store.passwords import redact

MAX_WORKERS = 1_024
MAX_PENDING_BATCHES = 256


@dataclass(frozen=True)
class Executor:
    prepare: Callable[[Simulator], Callable[[Job], Any]]
    """Takes a simulator, and returns a function that submits one of its jobs and returns a future."""
    count_cores: Callable[[], int]
    provenance: dict[str, str]

    def simulate_batches(self, simulator: Simulator, jobs: Iterable[Job], head_start: int = 0) -> Iterator[Batch]:
        """Submit the first `head_start` jobs at once, and return an iterator over each job's batch, in order.

        After those, at most twice the core count are pending, which bounds memory.
        """
        submit, jobs = self.prepare(simulator), iter(jobs)
        pending = deque(map(submit, islice(jobs, min(head_start, MAX_PENDING_BATCHES))))

        def iterate_batches() -> Iterator[Batch]:
            for job in jobs:
                pending.append(submit(job))
                while len(pending) > min(2 * self.count_cores(), MAX_PENDING_BATCHES):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

        return iterate_batches()


def open_executor(workers: int | None, scheduler: str | None) -> AbstractContextManager[Executor]:
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise StressdbError(f"`workers` must be from 1 to {MAX_WORKERS:,}, got {workers}.")
    if scheduler and workers:
        raise StressdbError("A cluster has its own workers: pass --workers or --scheduler, not both.")
    return (
        _open_cluster_executor(scheduler)
        if scheduler
        else _open_thread_executor(workers or os.process_cpu_count() or 1)
    )


@contextmanager
def _open_thread_executor(workers: int) -> Iterator[Executor]:
    pool, active_simulators = ThreadPoolExecutor(workers), WeakSet[Simulator]()

    def prepare(simulator: Simulator) -> Callable[[Job], Any]:
        active_simulators.add(simulator)
        return lambda job: pool.submit(simulator.simulate, job)

    try:
        yield Executor(prepare, lambda: workers, collect_environment() | {"workers": str(workers)})
    finally:
        for simulator in active_simulators:  # After Ctrl-C, its threads would otherwise finish their batches.
            simulator.cancel()
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _open_cluster_executor(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm.core import CommClosedError
    except ImportError:
        raise StressdbError("A cluster needs the `cluster` extra: pip install '.[cluster]' in a clone.") from None
    try:
        client: Any = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StressdbError(redact(f"Cannot reach a Dask scheduler at {address}: {error}")) from None

    def prepare(simulator: Simulator) -> Callable[[Job], Any]:
        # A task rather than scattered data, so that the scheduler can recompute it if its worker dies.
        remote_simulator = client.submit(
            _create_simulator, *_serialize_study(simulator.study), simulator.model, pure=False
        )
        version = simulator.learner.get_stream_version(simulator.study)
        return lambda job: client.submit(
            _simulate_job, remote_simulator, job.teacher, job.learners, version, pure=False
        )

    with client:
        logging.getLogger("stressdb").info("Waiting for a worker at %s.", redact(address))
        try:
            environment = client.submit(collect_environment, pure=False).result()
        except Exception as error:
            raise StressdbError(f"The cluster's workers cannot load stressdb ({error}). Install it for each.") from None
        try:
            yield Executor(
                prepare, lambda: max(1, sum(client.nthreads().values())), environment | {"scheduler": redact(address)}
            )
        except (KilledWorker, CancelledError, CommClosedError) as error:
            raise StressdbError(redact(f"The cluster at {address} failed: {error}")) from None


def _serialize_study(study: Study) -> tuple[bytes, str | None]:
    """Return the pickled study and its user-defined learner's fingerprint.

    The user's modules are pickled by value, since a worker would import its own copy, with other code or globals.
    """
    import cloudpickle  # type: ignore[import-untyped]

    if not study.user_learner:
        return pickle.dumps(study), None
    graph = ObjectGraph(study.user_learner)
    names = set(map(_get_module_name, graph.list_definitions()))
    names -= cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in names & sys.modules.keys() if not is_library(name)]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(study), graph.compute_fingerprint()
    except (pickle.PicklingError, TypeError) as error:
        raise StressdbError(f"The learner {study.user_learner.__name__} cannot be sent to a worker: {error}.") from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _create_simulator(pickled_study: bytes, fingerprint: str | None, model: Model) -> Simulator:
    study = pickle.loads(pickled_study)
    graph = ObjectGraph(study.user_learner) if study.user_learner else None
    # Definitions pickled by value are the caller's. Those that this worker imported may differ.
    if graph and any(map(_is_imported, graph.list_definitions())) and graph.compute_fingerprint() != fingerprint:
        raise StressdbError(
            f"A worker imports other code or data for the learner {study.user_learner.__name__} than this process. "
            "Install the same Python version and modules on every worker."
        )
    return Simulator(study, model)


def _get_module_name(definition: Any) -> str:
    return str(definition.__name__ if isinstance(definition, ModuleType) else definition.__module__)


def _is_imported(definition: Any) -> bool:
    """Return whether a module, class or function belongs to a module that this process imported."""
    if (module := sys.modules.get(_get_module_name(definition))) is None:
        return False
    is_member = vars(module).get(definition.__name__) is definition
    return definition is module or is_member or getattr(definition, "__globals__", None) is vars(module)


def _simulate_job(simulator: Simulator, teacher: str, learners: range, stream_version: int) -> Batch:
    if stream_version != simulator.learner.get_stream_version(simulator.study):
        raise StressdbError("A worker has another version of the learner. Install the same stressdb on every worker.")
    return simulator.simulate(Job(teacher, learners))
