"""The tables. Users query the views, which the migrations define over these."""

from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    true,
)

metadata = MetaData()

NumberArray = Text().with_variant(ARRAY(Double), "postgresql")
"""An array of numbers, stored as JSON on SQLite."""


def _create_parent_key(parent: str) -> Column[Any]:
    return Column(f"{parent}_id", Integer, ForeignKey(f"{parent}.{parent}_id", ondelete="CASCADE"), primary_key=True)


def _create_key(name: str, column_type: Any) -> Column[Any]:
    return Column(name, column_type, primary_key=True, autoincrement=False)


def _create_required(name: str, column_type: Any, *constraints: Any, **options: Any) -> Column[Any]:
    return Column(name, column_type, *constraints, nullable=False, **options)


# Compiled tableaux and languages, stored once for each digest. In every table, `place` is an index from 0.
model = Table(
    "model",
    metadata,
    Column("model_id", Integer, primary_key=True),
    _create_required("digest", Text, unique=True),
    _create_required("content", LargeBinary),
)
model_constraint = Table(
    "model_constraint",
    metadata,
    _create_parent_key("model"),
    _create_key("place", Integer),
    _create_required("name", Text),
)
model_language = Table(
    "model_language",
    metadata,
    _create_parent_key("model"),
    _create_key("place", Integer),
    _create_required("name", Text),
    Column("family", Text),
    Column("side", Text),
    Column("size", Integer),
    Column("group_name", Text),
    Column("attested", Integer),
    Column("flip_of", Text),
    Column("same_as", Text),
    Column("mirror", Text),
    Column("volume", Double),
    _create_required("listed", Boolean, server_default=true()),
    Column("hg_only", Boolean),
    Index("ix_model_language_name", "model_id", "name"),
)
model_form = Table(
    "model_form",
    metadata,
    _create_parent_key("model"),
    _create_key("place", Integer),
    _create_required("input", Text),
    _create_required("form", Text),
    _create_required("probability", Double),
)
# For each language, the indices of its rows in `model_form`.
model_language_forms = Table(
    "model_language_forms",
    metadata,
    _create_parent_key("model"),
    _create_key("place", Integer),
    _create_required("forms", NumberArray),
)
LANGUAGE_COLUMNS = {"group": "group_name", "count": "attested", "reflection": "mirror"}
"""The fields of Language whose columns have other names."""

# The last run id assigned, so that no id is reused.
run_counter = Table("run_counter", metadata, _create_key("last_run_id", Integer))
run = Table(
    "run",
    metadata,
    _create_key("run_id", Integer),
    _create_required("uuid", Text, unique=True),
    Column("name", Text, unique=True),
    _create_required("study", Text),
    _create_required("status", Text, index=True),
    _create_required("created_at", DateTime(timezone=True)),
    _create_required("created_by", Text),
    Column("finished_at", DateTime(timezone=True)),
    Column("sweep", Text),
    Column("parent_run_id", Integer),
    Column("note", Text),
    Column("error", Text),
    _create_required("model_id", Integer, ForeignKey("model.model_id")),
    _create_required("stream_version", Integer),
    _create_required("settings", Text),
    Column("until", Double),
    Column("cap", BigInteger),
)
run_parameter = Table(
    "run_parameter",
    metadata,
    _create_parent_key("run"),
    _create_key("key", Text),
    _create_required("value", Text),
    Column("number", Double),
)
# A run's value on each axis of its sweep. `type` says how `value` is decoded.
run_axis = Table(
    "run_axis",
    metadata,
    _create_parent_key("run"),
    _create_key("key", Text),
    _create_required("position", Integer),
    _create_required("type", Text),
    _create_required("value", Text),
    Column("number", Double),
)
run_provenance = Table(
    "run_provenance",
    metadata,
    _create_parent_key("run"),
    _create_key("attempt", Integer),
    _create_key("key", Text),
    _create_required("value", Text),
)
run_tag = Table("run_tag", metadata, _create_parent_key("run"), _create_key("tag", Text))
# User-defined code. A learner's `description` is JSON that lets analyses run without its class.
run_source = Table(
    "run_source",
    metadata,
    _create_parent_key("run"),
    _create_key("kind", Text),
    _create_key("name", Text),
    Column("source", Text),
    Column("description", Text),
)
run_checkpoint = Table(
    "run_checkpoint",
    metadata,
    _create_parent_key("run"),
    _create_key("place", Integer),
    _create_required("words", BigInteger),
)
# Each teacher's planned learner count.
run_teacher = Table(
    "run_teacher",
    metadata,
    _create_parent_key("run"),
    _create_key("teacher", Text),
    _create_required("place", Integer),
    _create_required("learners", Integer),
)
run_result = Table(
    "run_result",
    metadata,
    _create_parent_key("run"),
    _create_key("analysis", Text),
    _create_key("options", Text),
    _create_key("key", Text),
    Column("value", Double),
)
# The summary as JSON, and a hash of the code that computed it.
run_summary = Table(
    "run_summary",
    metadata,
    _create_parent_key("run"),
    _create_required("code", Text),
    _create_required("content", Text),
)
# The ids that MLflow assigned to the run and its children.
run_mirror = Table("run_mirror", metadata, _create_parent_key("run"), _create_key("mlflow_id", Text))
# Users' annotations on the MLflow page of the run (where `teacher` is empty) or of one of its teachers.
run_annotation = Table(
    "run_annotation",
    metadata,
    _create_parent_key("run"),
    _create_key("teacher", Text),
    _create_key("key", Text),
    _create_required("value", Text),
)
# Files attached to the run's page, such as its report, so that a rebuilt mirror has them too.
run_attachment = Table(
    "run_attachment",
    metadata,
    _create_parent_key("run"),
    _create_key("path", Text),
    _create_required("content", LargeBinary),
)
# The files that runs read, compressed with zlib, and the path under which each run's settings have them.
data_file = Table("data_file", metadata, _create_key("name", Text), _create_required("content", LargeBinary))
run_file = Table(
    "run_file",
    metadata,
    _create_parent_key("run"),
    _create_key("path", Text),
    _create_required("name", Text, ForeignKey("data_file.name")),
)
# Deleted runs whose mirrors may still have to be removed.
deleted_run = Table("deleted_run", metadata, _create_key("uuid", Text))

# A batch never changes, so a run that extends another shares its batches. The sums are of generation 1.
# `learners` counts replicates, and each contributes the mean of its members. Every other table counts members.
batch = Table(
    "batch",
    metadata,
    Column("batch_id", Integer, primary_key=True),
    _create_required("learners", Integer),
    _create_required("sse_sums", NumberArray),
    _create_required("sse_squares", NumberArray),
    _create_required("weight_sums", NumberArray),
    _create_required("weight_squares", NumberArray),
)
run_batch = Table(
    "run_batch",
    metadata,
    _create_parent_key("run"),
    _create_key("teacher", Text),
    _create_key("first_learner", Integer),
    _create_required("batch_id", Integer, ForeignKey("batch.batch_id")),
    Index("ix_run_batch_batch_id", "batch_id"),
)
batch_outcome = Table(
    "batch_outcome",
    metadata,
    _create_parent_key("batch"),
    _create_key("generation", Integer),
    _create_key("learned", Text),
    _create_required("learners", Integer),
)
# Aggregates by `words_to_criterion`, which is −1 for learners that never succeed and −2 if it was not measured.
batch_success = Table(
    "batch_success",
    metadata,
    _create_parent_key("batch"),
    _create_key("generation", Integer),
    _create_key("words_to_criterion", BigInteger),
    _create_required("learners", Integer),
    _create_required("successes", Integer),
    _create_required("accuracy_sum", Double),
    _create_required("accuracy_squares", Double),
)
batch_measure = Table(
    "batch_measure",
    metadata,
    _create_parent_key("batch"),
    _create_key("learner", Integer),
    _create_key("member", Integer),
    _create_key("generation", Integer),
    _create_key("name", Text),
    Column("value", Double),
)
# No foreign key: checking one for each row would double the time that PostgreSQL takes to store them.
batch_learner = Table(
    "batch_learner",
    metadata,
    _create_key("batch_id", Integer),
    _create_key("learner", Integer),  # The replicate.
    _create_key("member", Integer),
    _create_key("generation", Integer),
    Column("learned", Text),
    _create_required("final_sse", Double),
    _create_required("weights", NumberArray),
    Column("trajectory", NumberArray),
    Column("success", Integer),
    Column("accuracy", Double),
    Column("words_to_criterion", BigInteger),  # −1 if it never succeeds, and NULL if that was not measured.
    Column("weight_trajectory", NumberArray),  # An agent's weights at each checkpoint, concatenated.
)
