"""Reject settings for transmission that contradict each other, the learner or the model."""

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.tableaux import MAX_CELLS
from stressdb.simulations.learners.fitter import Fitter
from stressdb.simulations.learners.registry import get_learner_class


def check_transmission(study: Study, model: Model) -> None:
    learner, algorithm = get_learner_class(study), study.learning.algorithm
    if not study.has_teacher and study.teachers not in ([], [study.placeholder_teacher]):
        setting, remedy = (
            ("agents.count is set", "agents.count=none")
            if study.has_agents
            else ('chains.start is "random"', 'chains.start="teacher"')
        )
        raise StressdbError(
            f"teachers must be empty if {setting}, got {study.teachers}. "
            f"Use --set teachers= to remove them, or set {remedy}."
        )
    if study.has_agents:
        if chain_settings := study.chains.model_dump(exclude_defaults=True):
            raise StressdbError(
                f"agents.count cannot be combined with chains.{min(chain_settings)}: agents have no generations. "
                "For populations that are replaced in each generation, use chains.size and chains.parents."
            )
        if learner.is_batch or not learner.is_gradual:
            raise StressdbError(
                f"agents.count needs a learner that hears one word at a time, and {algorithm} does not."
            )
        if study.learning.stop_every != "never":
            raise StressdbError(
                "agents.count cannot be combined with learning.stop_every: agents have no teacher to match."
            )
    if study.channel.is_noisy and issubclass(learner, Fitter):
        raise StressdbError(
            f"channel.{'file' if study.channel.file else 'noise'} needs a learner that hears words, and {algorithm} "
            "fits the frequencies as they are. Set learning.algorithm, for example to maxent."
        )
    if (
        study.chains.generations > 1
        and study.chains.transmit == "language"
        and not (model.languages or study.has_teacher)
    ):
        raise StressdbError(
            'chains.transmit is "language", but the study has no languages. Set it to "forms" or "distribution", '
            "or set typology.factorial."
        )
    if (cell_count := study.member_count * len(model.tableaux.forms)) > MAX_CELLS:
        raise StressdbError(
            f"A population of {study.member_count:,} over {len(model.tableaux.forms):,} overt forms has "
            f"{cell_count:,} probabilities; the limit is {MAX_CELLS:,}."
        )
