"""Load a study, and resolve a user-defined learner that its overrides name."""

import re
from collections.abc import Mapping
from typing import Any

from stressdb.simulations.config.loading import StudySource, build_study
from stressdb.simulations.config.settings import Study
from stressdb.simulations.engine.learner_settings import check_custom_settings
lazy from stressdb.simulations.learners.user_defined import resolve_learner_class


def load_study(source: StudySource = "windows", settings: Mapping[str, Any] | None = None) -> Study:
    """Load the study that `source` names, and override `settings`, which are keyed by dotted name."""
    study = build_study(source, settings or {}, _resolve_user_learner)
    # In a sweep over algorithms, a custom setting may belong to another run's learner. The compiler checks those runs.
    if "learning.algorithm" not in (settings or {}):
        check_custom_settings(study)
    return study


def _resolve_user_learner(algorithm: Any) -> type | None:
    """Return the class if `algorithm` is a class or `FILE.py[:CLASS]`, and None otherwise."""
    if isinstance(algorithm, type) or re.fullmatch(r".+\.py(:\w+)?", str(algorithm)):
        return resolve_learner_class(algorithm)
    return None
