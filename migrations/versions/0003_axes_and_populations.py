"""The typed axes of sweeps, runs' data files, the members of populations, and the languages that only HG generates.

Runs that are already stored have no axes or files, and each of their learners is member 1.

env.py follows this revision with `cleanup_0003`, which deletes results that release 0.2.0 computed wrongly.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TEACHER_LANGUAGE = """(
    SELECT COALESCE(t.same_as, t.name) FROM run r JOIN model_language t ON t.model_id = r.model_id
    WHERE r.run_id = b.run_id AND t.name = b.teacher
) AS teacher_language"""


def upgrade() -> None:
    op.create_table(
        "run_axis",
        sa.Column("run_id", sa.Integer, sa.ForeignKey("run.run_id", ondelete="CASCADE"), primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("number", sa.Double),
    )
    op.create_table(
        "data_file", sa.Column("name", sa.Text, primary_key=True), sa.Column("content", sa.LargeBinary, nullable=False)
    )
    op.create_table(
        "run_file",
        sa.Column("run_id", sa.Integer, sa.ForeignKey("run.run_id", ondelete="CASCADE"), primary_key=True),
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, sa.ForeignKey("data_file.name"), nullable=False),
    )
    op.add_column("model_language", sa.Column("hg_only", sa.Boolean))
    _add_member_key("batch_learner", ["batch_id", "learner", "member", "generation"])
    _add_member_key("batch_measure", ["batch_id", "learner", "member", "generation", "name"])
    op.add_column(
        "batch_learner", sa.Column("weight_trajectory", sa.Text().with_variant(sa.ARRAY(sa.Double), "postgresql"))
    )
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    for name, query in _build_views(is_sqlite).items():
        if is_sqlite:
            op.execute(f"DROP VIEW IF EXISTS {name}")
        # Replacing keeps the rights that were granted on a view, and users' own views of it.
        op.execute(f"CREATE {'' if is_sqlite else 'OR REPLACE '}VIEW {name} AS {query}")


def _add_member_key(table: str, key_columns: list[str]) -> None:
    op.add_column(table, sa.Column("member", sa.Integer, nullable=False, server_default="1"))
    with op.batch_alter_table(table, naming_convention={"pk": "%(table_name)s_pkey"}) as batch:
        batch.drop_constraint(f"{table}_pkey", type_="primary")
        batch.create_primary_key(f"{table}_pkey", key_columns)


def _build_views(is_sqlite: bool) -> dict[str, str]:
    """Return the new views, and those that change. A new column goes last, as PostgreSQL requires."""

    def join_elements(array: str) -> str:
        return (
            f"CROSS JOIN json_each({array}) e"
            if is_sqlite
            else f"CROSS JOIN unnest({array}) WITH ORDINALITY e (value, n)"
        )

    index, number = ("e.key", "CAST(e.value AS REAL)") if is_sqlite else ("(e.n - 1)", "e.value")
    learners = "run_batch b JOIN batch_learner l ON l.batch_id = b.batch_id"
    parameter_count = f"{'json_array_length' if is_sqlite else 'cardinality'}(l.weights)"
    return {
        "axes": "SELECT run_id, key, position, type, value, number FROM run_axis",
        "languages": """SELECT r.run_id, l.name, l.family, l.side, l.size, l.flip_of, l.group_name, l.attested,
            l.same_as, l.volume, CASE WHEN l.listed THEN 1 ELSE 0 END AS listed,
            CASE WHEN l.hg_only THEN 1 WHEN NOT l.hg_only THEN 0 END AS hg_only
            FROM run r JOIN model_language l ON l.model_id = r.model_id""",
        "outcomes": f"""SELECT b.run_id, b.teacher, l.learner, l.generation, l.learned, l.final_sse, l.success,
            l.accuracy, NULLIF(l.words_to_criterion, -1) AS words_to_criterion,
            CASE WHEN l.words_to_criterion < 0 THEN 1 WHEN l.words_to_criterion >= 0 THEN 0 END AS censored,
            {TEACHER_LANGUAGE}, l.member FROM {learners}""",
        "weights": f"""SELECT b.run_id, b.teacher, l.learner, l.generation, c.name AS constraint_name,
            {number} AS weight, l.member FROM {learners} JOIN run r ON r.run_id = b.run_id {join_elements("l.weights")}
            JOIN model_constraint c ON c.model_id = r.model_id AND c.place = {index}""",
        "trajectories": f"""SELECT b.run_id, b.teacher, l.learner, c.words, {number} AS sse, l.member
            FROM {learners} {join_elements("l.trajectory")}
            JOIN run_checkpoint c ON c.run_id = b.run_id AND c.place = {index}""",
        "agent_weights": f"""SELECT b.run_id, l.learner, l.member, p.words, c.name AS constraint_name,
            {number} AS weight FROM {learners} JOIN run r ON r.run_id = b.run_id {join_elements("l.weight_trajectory")}
            JOIN run_checkpoint p ON p.run_id = b.run_id AND p.place = {index} / {parameter_count}
            JOIN model_constraint c ON c.model_id = r.model_id AND c.place = {index} % {parameter_count}""",
        "measures": """SELECT b.run_id, b.teacher, m.learner, m.generation, m.name, m.value, m.member
            FROM run_batch b JOIN batch_measure m ON m.batch_id = b.batch_id""",
        "confusion": f"""SELECT b.run_id, b.teacher, o.learned, SUM(o.learners) AS learners,
            CAST(SUM(o.learners) AS DOUBLE PRECISION) / CAST(
                SUM(SUM(o.learners)) OVER (PARTITION BY b.run_id, b.teacher) AS DOUBLE PRECISION
            ) AS probability, {TEACHER_LANGUAGE}
            FROM run_batch b JOIN batch_outcome o ON o.batch_id = b.batch_id AND o.generation = 1
            GROUP BY b.run_id, b.teacher, o.learned""",
    }
