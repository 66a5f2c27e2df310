"""Find, compare and query past runs."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import attrgetter

import pandas as pd

from stressdb.results import Run
from stressdb.simulations.config.settings import format_setting
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.lists import ensure_list, flatten_arguments
from stressdb.tracker.analysis import contingency as contingency_tests
from stressdb.tracker.analysis import execution
from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.analysis.iterated_learning.groups import Counts
from stressdb.tracker.analysis.iterated_learning.transitions import Start
from stressdb.tracker.reporting import comparison, registry, run_headlines
from stressdb.tracker.store import edits, run_list, run_lookup, user_sql
from stressdb.tracker.store.database import StoreLike, as_store
from stressdb.tracker.store.stored_run import StoredRun, open_run, open_runs
lazy from stressdb.tracker.mlflow.sync import try_to_sync


def load(run: int | str | None = None, store: StoreLike = None) -> Run:
    """A stored run.

    Args:
        run: Its number, name or MLflow id. By default, your latest finished run.
        store: A folder, a PostgreSQL URL or a Store. By default STRESSDB_STORE, or ./stressdb-store.

    Example:
        stressdb.load(1)
    """
    return Run(open_run(as_store(store), run))


def load_all(*runs: Run | int | str, store: StoreLike = None) -> list[Run]:
    """Several stored runs.

    Args:
        runs: Each is a Run, what `load` takes, a sweep's name, which stands for all of its runs, or a list of these.
        store: As for `load`.

    Example:
        stressdb.load_all(1, run)
    """
    loaded_runs: list[Run] = []
    for run in flatten_arguments(runs):
        if isinstance(run, Run):
            loaded_runs.append(run)
        elif sweep_run_ids := run_lookup.get_sweep_run_ids(resolved_store := as_store(store), str(run)):
            run_lookup.mark_interrupted_runs(resolved_store)
            loaded_runs += map(Run, open_runs(resolved_store, sweep_run_ids))
        else:
            loaded_runs.append(load(run, resolved_store))
    return loaded_runs


def delete(*runs: Run | int | str, store: StoreLike = None) -> None:
    """Delete runs and their mirrors. For a large sweep, this is much faster than `Run.delete` on each run.

    Args:
        runs, store: As for `load_all`.

    Example:
        stressdb.delete(stressdb.sweep("windows", {"seed": "1..2"}, {"learners": 1}, mirror=False))
    """
    for run_store, stored_runs in groupby(_load_stored_runs(runs, store), attrgetter("store")):
        run_ids_by_uuid = {run.uuid: run.run_id for run in stored_runs}
        edits.delete_runs(run_store, run_ids_by_uuid)
        try_to_sync(run_store, deleted=list(run_ids_by_uuid))


def compare(*runs: Run | int | str, findings: Sequence[str] = (), store: StoreLike = None) -> pd.DataFrame:
    """Some runs' headline findings, with the settings in which the runs differ.

    Args:
        runs, store: As for `load_all`.
        findings: Compare these instead of the headlines. Each is a `key` of `Run.summary`.

    Columns:
        key, run_id, name (if any run has one), each setting that differs, value, low, high

    Example:
        stressdb.compare(run, stressdb.run("windows-as-printed", {"learners": 5}, mirror=False))
    """
    return comparison.compare_runs(_load_stored_runs(runs, store), ensure_list(findings)).to_frame()


def likelihood(*runs: Run | int | str, assume_independent: bool = False, store: StoreLike = None) -> pd.DataFrame:
    """Compare exact fits to the same data. Several runs also get the settings that differ, and a likelihood-ratio test.

    Args:
        runs, store: As for `load_all`.
        assume_independent: Whether the test treats every token as independent, as other tools do.

    Columns:
        run_id, log_likelihood, parameters, tokens, aic, aicc, bic

    Example:
        stressdb.likelihood(stressdb.run("deletion.txt", mirror=False))
    """
    return execution.analyze_runs(
        _load_stored_runs(runs, store),
        registry.get_presenter("likelihood").analysis,
        assume_independent=assume_independent,
    ).to_frame()


def validation(
    *runs: Run | int | str,
    folds: int | None = None,
    over: str | None = None,
    teachers: Sequence[str] = (),
    store: StoreLike = None,
) -> pd.DataFrame:
    """Cross-validate exact fits to the same data: each fold's log likelihood under the fit to the other folds.

    Args:
        runs, store: As for `load_all`. Several runs also get their `run_id` and the settings that differ.
        folds: How many parts to hold out in turn. By default 5, or one for each unit if there are fewer.
        over: The unit to hold out: "inputs" (the default), the heading of a column such as "speaker", or "tokens".
        teachers: The one teacher, if the file has several.

    Columns:
        fold, log_likelihood, tokens

    Example:
        stressdb.validation(stressdb.run("deletion.txt", {"prior.sd": 3}, mirror=False))
    """
    analysis = registry.get_presenter("validation").analysis
    return execution.analyze_runs(
        _load_stored_runs(runs, store), analysis, folds=folds, over=over, teachers=teachers
    ).to_frame()


def evidence(
    *runs: Run | int | str,
    counts: Counts = None,
    per: str | None = None,
    groups: Sequence[str | int] = (),
    start: Start = None,
    store: StoreLike = None,
) -> pd.DataFrame:
    """Some runs, ranked by their evidence for the same counts. The notes have the averages over the runs.

    Args:
        runs, store: As for `load_all`. The runs of one sweep also get a column for each axis.
        counts, per, groups, start: As for `Run.evidence`.

    Columns:
        run_id, status, log_evidence, log_evidence_low, log_evidence_high, posterior, generations, generations_low,
        generations_high, gap_probability, gap_probability_low, gap_probability_high, gap_or_more_probability,
        gap_or_more_probability_low, gap_or_more_probability_high

    Example:
        stressdb.evidence(run, stressdb.run("windows-as-printed", {"learners": 5}, mirror=False), counts="wals")
    """
    analysis = registry.get_presenter("evidence").analysis
    return execution.analyze_runs(
        _load_stored_runs(runs, store), analysis, counts=counts, per=per, groups=groups, start=start
    ).to_frame()


def _load_stored_runs(runs: Sequence[Run | int | str], store: StoreLike) -> list[StoredRun]:
    if not (loaded_runs := load_all(*runs, store=store)):
        raise StressdbError("`runs` must name at least one run or sweep, got none.")
    return [run.stored for run in loaded_runs]


def runs(
    study: str | None = None,
    status: str | None = None,
    tags: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    store: StoreLike = None,
    *,
    sweep: str | None = None,
) -> pd.DataFrame:
    """The runs that pass every filter, oldest first. Over 20 runs of one sweep are one row, with the first one's id.

    Args:
        study: Only runs of this study.
        status: "running", "finished", "interrupted" or "failed".
        tags: Only runs with all these tags.
        where: Only runs whose settings have these values.
        store: As for `load`.
        sweep: Only the runs of this sweep, in a row each however many they are.

    Columns:
        run_id, name, study, status, created_at, created_by, sweep, tags, result

    Example:
        stressdb.runs(study="windows", where={"learning.rate": 0.1})
    """
    required_settings = {key: format_setting(value) for key, value in (where or {}).items()}
    run_filter = run_list.RunFilter(study, status, ensure_list(tags), required_settings, sweep)
    rows, notes = run_headlines.list_runs_with_headlines(as_store(store), run_filter)
    return Result(pd.DataFrame(rows, columns=run_headlines.COLUMNS), notes).to_frame()


def sql(query: str | None = None, store: StoreLike = None) -> pd.DataFrame:
    """The result of a read-only query.

    Args:
        query: One SELECT. With none, the views and their columns are listed.
        store: As for `load`.

    Example:
        stressdb.sql("SELECT teacher, avg(success) FROM outcomes WHERE run_id = 1 GROUP BY teacher")
    """
    with user_sql.execute_query(as_store(store), query) as (columns, rows):
        return pd.DataFrame(rows, columns=columns)


def contingency(counts: contingency_tests.Cells = None) -> pd.DataFrame:
    """Pearson's, Yates's and Fisher's tests of a 2×2 table, and its odds ratio.

    Args:
        counts: Two rows of two counts, or a file of them. By default, the poster's table.

    Columns:
        test, statistic, p, low, high

    Example:
        stressdb.contingency([[63, 12], [27, 53]])
    """
    return contingency_tests.compute(counts).to_frame()
