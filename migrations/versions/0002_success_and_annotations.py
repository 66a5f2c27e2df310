"""Learners' success, languages' forms and volumes, users' own Python, and what they add to a run's page in MLflow.

The success and forms of runs that are already stored take stressdb's own code to find, so env.py adds them.
"""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEACHER_LANGUAGE = """(
    SELECT COALESCE(t.same_as, t.name) FROM run r JOIN model_language t ON t.model_id = r.model_id
    WHERE r.run_id = b.run_id AND t.name = b.teacher
) AS teacher_language"""
FORMS = """SELECT r.run_id, l.name AS language, f.input, f.form, f.probability
    FROM run r JOIN model_language l ON l.model_id = r.model_id
    JOIN model_language_forms s ON s.model_id = l.model_id AND s.place = l.place CROSS JOIN {each}
    CROSS JOIN model_form f WHERE f.model_id = l.model_id AND f.place = CAST(e.value AS INTEGER)"""
VIEWS = {
    "outcomes": f"""SELECT b.run_id, b.teacher, l.learner, l.generation, l.learned, l.final_sse, l.success, l.accuracy,
        NULLIF(l.words_to_criterion, -1) AS words_to_criterion,
        CASE WHEN l.words_to_criterion < 0 THEN 1 WHEN l.words_to_criterion >= 0 THEN 0 END AS censored,
        {TEACHER_LANGUAGE}
        FROM run_batch b JOIN batch_learner l ON l.batch_id = b.batch_id""",
    "confusion": f"""SELECT b.run_id, b.teacher, o.learned, SUM(o.learners) AS learners,
        CAST(SUM(o.learners) AS DOUBLE PRECISION) / (
            SELECT SUM(s.learners) FROM run_batch t JOIN batch s ON s.batch_id = t.batch_id
            WHERE t.run_id = b.run_id AND t.teacher = b.teacher
        ) AS probability, {TEACHER_LANGUAGE}
        FROM run_batch b JOIN batch_outcome o ON o.batch_id = b.batch_id AND o.generation = 1
        GROUP BY b.run_id, b.teacher, o.learned""",
    "languages": """SELECT r.run_id, l.name, l.family, l.side, l.size, l.flip_of, l.group_name, l.attested,
        l.same_as, l.volume, CASE WHEN l.listed THEN 1 ELSE 0 END AS listed
        FROM run r JOIN model_language l ON l.model_id = r.model_id""",
    "measures": """SELECT b.run_id, b.teacher, m.learner, m.generation, m.name, m.value
        FROM run_batch b JOIN batch_measure m ON m.batch_id = b.batch_id""",
    "sources": "SELECT run_id, kind, name, source FROM run_source",
    "annotations": "SELECT run_id, NULLIF(teacher, '') AS teacher, key, value FROM run_annotation",
}


def upgrade() -> None:
    op.create_table(
        "run_annotation", _part_of("run"), _key("teacher", sa.Text), _key("key", sa.Text), _needed("value", sa.Text)
    )
    op.create_table("run_summary", _part_of("run"), _needed("code", sa.Text), _needed("content", sa.Text))
    op.create_table("run_attachment", _part_of("run"), _key("path", sa.Text), _needed("content", sa.LargeBinary))
    op.create_table(
        "run_source",
        _part_of("run"),
        _key("kind", sa.Text),
        _key("name", sa.Text),
        sa.Column("source", sa.Text),
        sa.Column("description", sa.Text),
    )
    op.add_column("batch_learner", sa.Column("success", sa.Integer))
    op.add_column("batch_learner", sa.Column("accuracy", sa.Double))
    op.add_column("batch_learner", sa.Column("words_to_criterion", sa.BigInteger))
    op.create_table(
        "batch_success",
        _part_of("batch"),
        _key("generation", sa.Integer),
        _key("words_to_criterion", sa.BigInteger),
        _needed("learners", sa.Integer),
        _needed("successes", sa.Integer),
        _needed("accuracy_sum", sa.Double),
        _needed("accuracy_squares", sa.Double),
    )
    op.create_table(
        "batch_measure",
        _part_of("batch"),
        _key("learner", sa.Integer),
        _key("generation", sa.Integer),
        _key("name", sa.Text),
        sa.Column("value", sa.Double),
    )
    op.add_column("model_language", sa.Column("volume", sa.Double))
    op.add_column("model_language", sa.Column("listed", sa.Boolean, nullable=False, server_default=sa.true()))
    op.create_table(
        "model_form",
        _part_of("model"),
        _key("place", sa.Integer),
        _needed("input", sa.Text),
        _needed("form", sa.Text),
        _needed("probability", sa.Double),
    )
    numbers = sa.Text().with_variant(sa.ARRAY(sa.Double), "postgresql")
    op.create_table("model_language_forms", _part_of("model"), _key("place", sa.Integer), _needed("forms", numbers))
    op.create_index("ix_model_language_name", "model_language", ["model_id", "name"])
    # In format 0001 `accuracy` was the share of learners whose nearest language is their teacher's.
    op.execute("UPDATE run_result SET key = 'nearest' || substr(key, 9) WHERE substr(key, 1, 8) = 'accuracy'")
    _mask_passwords()
    sqlite = op.get_bind().dialect.name == "sqlite"
    forms = FORMS.format(each="json_each(s.forms) e" if sqlite else "unnest(s.forms) e (value)")
    for name, query in (VIEWS | {"forms": forms}).items():
        if sqlite:
            op.execute(f"DROP VIEW IF EXISTS {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
        else:  # This keeps the rights that were granted on a view, and users' own views of it.
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")


def _mask_passwords() -> None:
    """Format 0001 masked a `password=` option only up to its first space or &. Mask the rest of that argument."""
    connection = op.get_bind()
    for (command,) in connection.execute(
        sa.text("SELECT DISTINCT value FROM run_provenance WHERE key = 'command'")
    ).all():
        masked = re.sub(r"""(password=\*\*\*)(?:'"'"'|[^'])*'""", r"\1'", command)
        if masked != command:
            change = sa.text("UPDATE run_provenance SET value = :masked WHERE key = 'command' AND value = :command")
            connection.execute(change, {"masked": masked, "command": command})


def _part_of(parent: str) -> sa.Column[Any]:
    owner = sa.ForeignKey(f"{parent}.{parent}_id", ondelete="CASCADE")
    return sa.Column(f"{parent}_id", sa.Integer, owner, primary_key=True)


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _needed(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)
