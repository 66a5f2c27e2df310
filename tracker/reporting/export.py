"""Export a run: its tables as tidy CSV or Parquet, or its tableaux for Praat or OTSoft."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.engine.tableau_evaluation import get_default_grammar
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.grammars.optimality import OptimalityTheory
from stressdb.simulations.io import exports
from stressdb.simulations.learners.interface import Learner
from stressdb.tracker.analysis.iterated_learning import twins
from stressdb.tracker.reporting.table_writers import escape_csv_formula
from stressdb.tracker.store import data_files
from stressdb.tracker.store.stored_run import StoredBatch, StoredRun

GRAMMAR_FORMATS = ["praat", "otsoft"]
FORMATS = ["csv", "parquet", *GRAMMAR_FORMATS]
MIN_CHUNK_ROWS = 100_000
"""Small batches are written together. Otherwise a Parquet file has a row group for each of thousands of teachers."""


def export_run(
    run: StoredRun,
    output_directory: Path,
    file_format: str,
    teachers: Sequence[str] = (),
    learner: int | None = None,
    force: bool = False,
    member: int | None = None,
) -> list[Path]:
    """Write a run's tables or, for Praat and OTSoft, its tableaux with the weights of `learner`. Return the paths."""
    if file_format not in FORMATS:
        raise create_unknown_name_error("format", file_format, FORMATS)
    if member is not None and learner is None:
        raise StressdbError(f"--member {member} requires --learner, the number of its population.")
    teachers = run.require_finished().choose_teachers(teachers)
    if file_format in GRAMMAR_FORMATS:
        grammar, weights = get_default_grammar(run.learner, is_algorithm_chosen=True)
        if learner is not None:
            teacher = teachers[0] if len(teachers) == 1 else None
            weights = run.read_weights(teacher, learner, member=1 if member is None else member)
        languages = [teacher for teacher in teachers if teacher in run.model.language_indices]
        return export_model(run.learner, output_directory, file_format, languages, grammar, weights, force)
    if learner is not None:
        raise StressdbError(
            f"--learner {learner} requires --format praat or --format otsoft, got {file_format!r}, "
            "which exports every learner."
        )
    with _open_staging_directory(output_directory, force) as (staging_directory, output_paths):
        write_tables(run, staging_directory, file_format, teachers)
    return output_paths


def export_model(
    learner: Learner,
    output_directory: Path,
    file_format: str,
    teachers: Sequence[str],
    grammar: Grammar,
    weights: Floats,
    force: bool = False,
) -> list[Path]:
    """Write the tableaux of `learner.model` and a grammar, for Praat or OTSoft. Return the paths."""
    if file_format not in GRAMMAR_FORMATS:
        raise StressdbError(
            f"A study that has not been run requires --format praat or --format otsoft, got {file_format!r}."
        )
    if grammar.parameters != grammar.tableaux.constraints and (weights == grammar.neutral_value).all():
        # EDL's initial grammar is uniform over rankings, and so is Stochastic OT with equal ranking values.
        grammar, weights = OptimalityTheory(grammar.tableaux), np.zeros(len(grammar.tableaux.constraints))
    if file_format == "praat":
        text_by_suffix = exports.render_praat(learner.model, list(teachers), grammar.praat_strategy, weights)
    else:
        parse_probabilities = grammar.parse_probabilities(weights)
        text_by_suffix = exports.render_otsoft(learner.model, list(teachers), parse_probabilities)
    stem = re.sub(r"[^\w.-]+", "-", learner.study.name)
    with _open_staging_directory(output_directory, force) as (staging_directory, output_paths):
        for suffix, text in text_by_suffix.items():
            (staging_directory / (stem + suffix)).write_bytes(text.encode())
    return output_paths


def write_tables(run: StoredRun, output_directory: Path, file_format: str, teachers: Sequence[str]) -> None:
    """Write the run's settings, and stream the views `outcomes`, `weights`, `trajectories` and any `agent_weights`."""
    _write_study(run, output_directory)
    writers: dict[str, Any] = {}

    def write_chunk(chunk: dict[str, list[Any]]) -> None:
        for view, tables in chunk.items():
            if view not in writers:
                path = output_directory / f"{view}.{file_format}"
                writers[view] = exit_stack.enter_context(_open_writer(path, tables[0].schema))
            writers[view].write_table(pa.concat_tables(tables).combine_chunks())

    # A background thread writes each chunk while this thread reads the next.
    with ExitStack() as exit_stack, ThreadPoolExecutor(1) as executor:
        pending_write = executor.submit(write_chunk, {})
        for chunk in _iterate_chunks(run, teachers, escape_csv_formula if file_format == "csv" else str):
            pending_write.result()
            pending_write = executor.submit(write_chunk, chunk)
        pending_write.result()


def _write_study(run: StoredRun, output_directory: Path) -> None:
    """Write study.toml, and beside it the files and DataFrames that the run was read from."""
    names = data_files.read_file_names(run)
    files = data_files.render_study_files(run, names) | {
        name: data_files.read_file(run, name) for name in names.values()
    }
    for name, content in files.items():
        (output_directory / name).parent.mkdir(exist_ok=True)
        (output_directory / name).write_bytes(content)


def _iterate_chunks(
    run: StoredRun, teachers: Sequence[str], escape_text: Callable[[str], str]
) -> Iterator[dict[str, list[Any]]]:
    """Yield Arrow tables by view name. Each chunk except the last has at least MIN_CHUNK_ROWS rows in total."""
    completed_count, total_count = 0, sum(run.teachers[teacher] for teacher in teachers)
    outcome_names = twins.get_outcome_names(run.languages)
    chunk, row_count = defaultdict(list), 0
    for teacher in teachers:
        for batch in run.iterate_batches(teacher):
            for view, table in _build_batch_tables(run, batch, outcome_names.get(teacher), escape_text).items():
                chunk[view].append(table)
                row_count += len(table)
            if row_count >= MIN_CHUNK_ROWS:
                yield chunk
                chunk, row_count = defaultdict(list), 0
            completed_count += len(batch.trajectories) // run.transmission.member_count
            progress.report("Writing the learners' tables", completed_count, total_count)
    yield chunk


def _open_writer(path: Path, schema: Any) -> Any:
    if path.suffix == ".csv":
        return csv.CSVWriter(path, schema)
    dictionary_columns = [field.name for field in schema if field.type != pa.float64()]
    return parquet.ParquetWriter(path, schema, use_dictionary=dictionary_columns, store_schema=False)


def _build_batch_tables(
    run: StoredRun, batch: StoredBatch, teacher_language: str | None, escape_text: Callable[[str], str]
) -> dict[str, Any]:
    """Return the Arrow table of each view for `batch`. `teacher_language` is the teacher's name as an outcome."""

    def encode_labels(labels: list[str], indices: Any) -> Any:
        dictionary = pa.array(list(map(escape_text, labels)), pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int32()), dictionary, safe=False)

    def build_table(learner: Any, **columns: Any) -> Any:
        zeros = np.zeros(len(learner), dtype=np.int32)
        return pa.table(
            {
                "run_id": zeros + run.run_id,
                "teacher": encode_labels([batch.teacher], zeros),
                "learner": learner.astype(np.int32),
                **columns,
            }
        )

    languages = [name for name in dict.fromkeys([teacher_language, *batch.learned]) if name]
    language_indices = {name: index for index, name in enumerate(languages)}
    checkpoint_words = run.study.compute_checkpoint_words()
    row_count, constraint_count = batch.weights.shape
    constraint_indices = np.tile(np.arange(constraint_count, dtype=np.int32), row_count)
    generation = batch.generation.astype(np.int32)
    to_criterion = batch.words_to_criterion
    member, is_first = batch.member.astype(np.int32), generation == 1
    tables = {
        "outcomes": build_table(
            batch.learner,
            generation=generation,
            learned=encode_labels(
                languages, [language_indices.get(str(name)) if name else None for name in batch.learned]
            ),
            final_sse=batch.final_sse,
            success=batch.success.astype(np.int32),
            accuracy=batch.accuracy,
            words_to_criterion=pa.array(np.nan_to_num(to_criterion).astype(np.int64), mask=~(to_criterion >= 0)),
            censored=pa.array((to_criterion < 0).astype(np.int32), mask=np.isnan(to_criterion)),
            teacher_language=encode_labels(languages, [0 if teacher_language else None] * row_count),
            member=member,
        ),
        "weights": build_table(
            batch.learner.repeat(constraint_count),
            generation=generation.repeat(constraint_count),
            constraint_name=encode_labels(run.constraints, constraint_indices),
            weight=batch.weights.ravel(),
            member=member.repeat(constraint_count),
        ),
        "trajectories": build_table(
            batch.learner[is_first].repeat(len(checkpoint_words)),
            words=np.tile(checkpoint_words, len(batch.trajectories)),
            sse=batch.trajectories.ravel(),
            member=member[is_first].repeat(len(checkpoint_words)),
        ),
    }
    if batch.weight_trajectories is not None:
        agent_indices, checkpoint_indices, parameter_indices = np.indices(batch.weight_trajectories.shape).reshape(
            3, -1
        )
        tables["agent_weights"] = build_table(
            batch.learner[agent_indices],
            member=member[agent_indices],
            words=np.array(checkpoint_words)[checkpoint_indices],
            constraint_name=encode_labels(run.constraints, parameter_indices),
            weight=batch.weight_trajectories.ravel(),
        ).drop_columns("teacher")
    return tables


@contextmanager
def _open_staging_directory(output_directory: Path, force: bool) -> Iterator[tuple[Path, list[Path]]]:
    """Yield a staging directory and an empty list.

    If the block succeeds, the staged files are moved to `output_directory`, and their paths are added to the list.
    """
    output_paths: list[Path] = []
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=output_directory, prefix=".export-") as staging_directory:
            yield Path(staging_directory), output_paths
            files = sorted(file for file in Path(staging_directory).rglob("*") if file.is_file())
            targets = {file: output_directory / file.relative_to(staging_directory) for file in files}
            if not force and (existing := [target for target in targets.values() if target.exists()]):
                raise StressdbError(
                    f"{existing[0]} exists. Choose another directory with --to, or replace it with --force."
                )
            for file, target in targets.items():
                target.parent.mkdir(exist_ok=True)
                output_paths.append(file.replace(target))
    except OSError as error:
        raise StressdbError(f"Cannot write to {output_directory}: {error.strerror or error}.") from None
