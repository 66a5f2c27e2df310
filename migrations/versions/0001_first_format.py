"""The first format of the store."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.schema import SchemaItem

revision = "0001"
down_revision = None

Kinds = dict[str, Any]


def upgrade() -> None:
    _create_tables()
    op.execute("INSERT INTO run_counter VALUES (0)")
    for name, query in _views(op.get_bind().dialect.name == "sqlite").items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def _create_tables() -> None:
    integer, text, double, time = sa.Integer, sa.Text, sa.Double, sa.DateTime(timezone=True)
    numbers = sa.Text().with_variant(sa.ARRAY(sa.Double), "postgresql")

    def table(name: str, parent: str | None, keys: Kinds, needed: Kinds, optional: Kinds, *rest: SchemaItem) -> None:
        owner = sa.ForeignKey(f"{parent}.{parent}_id", ondelete="CASCADE")
        counted = name in ("model", "batch")
        op.create_table(
            name,
            *([sa.Column(f"{parent}_id", integer, owner, primary_key=True)] if parent else []),
            *(sa.Column(key, kind, primary_key=True, autoincrement=counted) for key, kind in keys.items()),
            *(sa.Column(key, kind, nullable=False) for key, kind in needed.items()),
            *(sa.Column(key, kind) for key, kind in optional.items()),
            *rest,
        )

    table(
        "model",
        None,
        {"model_id": integer},
        {"digest": text, "content": sa.LargeBinary},
        {},
        sa.UniqueConstraint("digest"),
    )
    table("model_constraint", "model", {"place": integer}, {"name": text}, {})
    table(
        "model_language", "model", {"place": integer}, {"name": text},
        {"family": text, "side": text, "size": integer, "group_name": text, "attested": integer, "flip_of": text,
         "same_as": text, "mirror": text},
    )  # fmt: skip
    table("run_counter", None, {"last_run_id": integer}, {}, {})
    table(
        "run", None, {"run_id": integer},
        {"uuid": text, "study": text, "status": text, "created_at": time, "created_by": text, "model_id": integer,
         "stream_version": integer, "settings": text},
        {"name": text, "finished_at": time, "sweep": text, "parent_run_id": integer, "note": text, "error": text,
         "until": double, "cap": sa.BigInteger},
        sa.UniqueConstraint("uuid"), sa.UniqueConstraint("name"),
        sa.ForeignKeyConstraint(["model_id"], ["model.model_id"]),
    )  # fmt: skip
    op.create_index("ix_run_status", "run", ["status"])
    table("run_parameter", "run", {"key": text}, {"value": text}, {"number": double})
    table("run_provenance", "run", {"attempt": integer, "key": text}, {"value": text}, {})
    table("run_tag", "run", {"tag": text}, {}, {})
    table("run_checkpoint", "run", {"place": integer}, {"words": sa.BigInteger}, {})
    table("run_teacher", "run", {"teacher": text}, {"place": integer, "learners": integer}, {})
    table("run_result", "run", {"analysis": text, "options": text, "key": text}, {}, {"value": double})
    table("run_mirror", "run", {"mlflow_id": text}, {}, {})
    table("deleted_run", None, {"uuid": text}, {}, {})
    sums = dict.fromkeys(["sse_sums", "sse_squares", "weight_sums", "weight_squares"], numbers)
    table("batch", None, {"batch_id": integer}, {"learners": integer, **sums}, {})
    table(
        "run_batch", "run", {"teacher": text, "first_learner": integer}, {"batch_id": integer}, {},
        sa.ForeignKeyConstraint(["batch_id"], ["batch.batch_id"]),
    )  # fmt: skip
    op.create_index("ix_run_batch_batch_id", "run_batch", ["batch_id"])
    table("batch_outcome", "batch", {"generation": integer, "learned": text}, {"learners": integer}, {})
    table(
        "batch_learner", None, {"batch_id": integer, "learner": integer, "generation": integer},
        {"final_sse": double, "weights": numbers}, {"learned": text, "trajectory": numbers},
    )  # fmt: skip


def _views(sqlite: bool) -> dict[str, str]:
    def each(numbers: str) -> str:
        """Join the numbers of a list, as `e`."""
        return (
            f"CROSS JOIN json_each({numbers}) e"
            if sqlite
            else f"CROSS JOIN unnest({numbers}) WITH ORDINALITY e (value, n)"
        )

    place, number = ("e.key", "CAST(e.value AS REAL)") if sqlite else ("e.n - 1", "e.value")
    learners = "run_batch b JOIN batch_learner l ON l.batch_id = b.batch_id"
    checkpoint = f"JOIN run_checkpoint c ON c.run_id = b.run_id AND c.place = {place}"
    return {
        "runs": """SELECT run_id, name, study, status, created_at, created_by, sweep, parent_run_id, finished_at,
            note, uuid FROM run""",
        "parameters": "SELECT run_id, key, value, number FROM run_parameter",
        "provenance": "SELECT run_id, attempt, key, value FROM run_provenance",
        "tags": "SELECT run_id, tag FROM run_tag",
        "results": "SELECT run_id, analysis, options, key, value FROM run_result",
        "languages": """SELECT r.run_id, l.name, l.family, l.side, l.size, l.flip_of, l.group_name, l.attested,
            l.same_as FROM run r JOIN model_language l ON l.model_id = r.model_id""",
        "outcomes": f"SELECT b.run_id, b.teacher, l.learner, l.generation, l.learned, l.final_sse FROM {learners}",
        "weights": f"""SELECT b.run_id, b.teacher, l.learner, l.generation, c.name AS constraint_name,
            {number} AS weight FROM {learners} JOIN run r ON r.run_id = b.run_id {each("l.weights")}
            JOIN model_constraint c ON c.model_id = r.model_id AND c.place = {place}""",
        "trajectories": f"""SELECT b.run_id, b.teacher, l.learner, c.words, {number} AS sse
            FROM {learners} {each("l.trajectory")} {checkpoint}""",
        "curves": f"""SELECT b.run_id, b.teacher, c.words, SUM({number}) / SUM(s.learners) AS mean_sse
            FROM run_batch b JOIN batch s ON s.batch_id = b.batch_id {each("s.sse_sums")} {checkpoint}
            GROUP BY b.run_id, b.teacher, c.words""",
        "confusion": """SELECT b.run_id, b.teacher, o.learned, SUM(o.learners) AS learners,
            CAST(SUM(o.learners) AS DOUBLE PRECISION) / (
                SELECT SUM(s.learners) FROM run_batch t JOIN batch s ON s.batch_id = t.batch_id
                WHERE t.run_id = b.run_id AND t.teacher = b.teacher
            ) AS probability
            FROM run_batch b JOIN batch_outcome o ON o.batch_id = b.batch_id AND o.generation = 1
            GROUP BY b.run_id, b.teacher, o.learned""",
    }
