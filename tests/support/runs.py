"""Create small stored runs, and read their contents."""

from sqlalchemy import text

import stressdb
from stressdb.simulations.config.settings import Study

SMALL_SETTINGS = {
    "learners": 12,
    "words": 200,
    "checkpoints": 4,
    "teachers": "window-right-2,window-right-3,fixed-left-3",
}


def run_small_study(settings=None, **options):
    return stressdb.run("windows", SMALL_SETTINGS | (settings or {}), **{"mirror": False} | options)


def as_options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def read_run_contents(run_id, store=None, teacher=None):
    """Return the run's rows in each view of learner data, as CSV text."""
    teacher_filter = f"AND teacher = '{teacher}'" if teacher else ""
    views = {
        "outcomes": "teacher, learner, member, generation, learned, final_sse, success, accuracy",
        "weights": "teacher, learner, member, generation, constraint_name, weight",
        "trajectories": "teacher, learner, member, words, sse",
        "confusion": "teacher, learned, learners, probability",
    }
    contents = {
        view: stressdb.sql(
            f"SELECT {columns} FROM {view} WHERE run_id = {run_id} {teacher_filter} ORDER BY {columns}", store
        ).to_csv()
        for view, columns in views.items()
    }
    assert contents["outcomes"].count("\n") > 1
    return contents


def execute_sql(store, sql):
    with store.begin_write() as connection:
        connection.execute(text(sql))


def run_languages(languages, settings):
    return stressdb.run(Study(), settings | {"languages": languages}, mirror=False)
