"""Build the rows of `run_source`: the source text of a user-defined learner, constraints and languages."""

import json
from collections.abc import Iterator
from typing import Any

from stressdb.simulations.learners import user_defined
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.user_code.learner_source import get_learner_source
from stressdb.simulations.learners.user_code.source_text import get_source_text


def build_source_rows(learner: Learner) -> Iterator[dict[str, Any]]:
    study = learner.study
    functions = [
        *(("constraint", name, definition) for name, definition in study.grammar.own.items()),
        *(("language", name, rule.function) for name, rule in study.languages.items()),
    ]
    for kind, name, function in functions:
        if callable(function):
            yield {"kind": kind, "name": name, "source": get_source_text(function), "description": None}
    if study.user_learner:
        name, text = type(learner).__name__, get_learner_source(type(learner))
        yield {
            "kind": "learner",
            "name": name,
            "source": text,
            "description": json.dumps(user_defined.describe_learner(learner)),
        }
