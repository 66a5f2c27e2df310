"""Simulate and track how learning shapes the typology of word stress.

    import stressdb

    run = stressdb.run("windows", {"learners": 500})
    run.fit()

Each public name is imported when first used, so that the command line starts quickly.
"""

lazy from . import figures
lazy from .archives import archive, import_archive
lazy from .documents import save_tables
lazy from .history import compare, contingency, delete, evidence, likelihood, load, load_all, runs, sql, validation
lazy from .publication import report, sync
lazy from .rankings import ranking
lazy from .results import Run
lazy from .simulation import extend, reproduce, resume, run, sweep
lazy from .simulations.config.settings import Study
lazy from .simulations.core.errors import StressdbError
lazy from .simulations.grammars.interface import Grammar
lazy from .simulations.grammars.maxent import MaxEnt
lazy from .simulations.learners.interface import Learner
lazy from .simulations.learners.lessons import Lesson
lazy from .simulations.learners.word_learner import Word, WordLearner
lazy from .simulations.stress.candidates import Candidate
lazy from .studies import check, check_learner, export_study, study, tableau
lazy from .tracker.store.database import Store
lazy from .typologies import implications, typology

__all__ = [
    "Candidate",
    "Grammar",
    "Learner",
    "Lesson",
    "MaxEnt",
    "Run",
    "Store",
    "StressdbError",
    "Study",
    "Word",
    "WordLearner",
    "archive",
    "check",
    "check_learner",
    "compare",
    "contingency",
    "delete",
    "evidence",
    "export_study",
    "extend",
    "figures",
    "implications",
    "import_archive",
    "likelihood",
    "load",
    "load_all",
    "ranking",
    "report",
    "reproduce",
    "resume",
    "run",
    "runs",
    "save_tables",
    "sql",
    "study",
    "sweep",
    "sync",
    "tableau",
    "typology",
    "validation",
]
