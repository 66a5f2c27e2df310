"""The registry of learning algorithms, by the value of `learning.algorithm`."""

from pkgutil import resolve_name
from typing import cast

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.model import Model
from stressdb.simulations.learners.fitter import Fitter
from stressdb.simulations.learners.interface import Learner
lazy from stressdb.simulations.learners.mixed_fit import MixedFitter

LEARNERS = {
    "maxent": "maxent:OnlineMaxEnt",
    "maxent-batch": "maxent_batch:BatchMaxEnt",
    "maxent-fit": "maxent_fit:MaxEntFitter",
    "noisy-hg": "gla:NoisyHG",
    "noisy-hg-fit": "noisy_fit:NoisyHGFitter",
    "stochastic-ot": "gla:StochasticOT",
    "stochastic-ot-fit": "noisy_fit:StochasticOTFitter",
    "edl": "edl:OnlineEDL",
    "edl-batch": "edl:BatchEDL",
}
"""Each algorithm's `MODULE:CLASS`, where MODULE is in this package."""


def import_learner_class(algorithm: str) -> type[Learner]:
    """Import the class of a built-in algorithm."""
    if algorithm not in LEARNERS:
        raise create_unknown_name_error("learning.algorithm", algorithm, LEARNERS)
    return cast(type[Learner], resolve_name(f"stressdb.simulations.learners.{LEARNERS[algorithm]}"))


def get_learner_class(study: Study) -> type[Learner]:
    if study.user_learner:
        return cast(type[Learner], study.user_learner)
    if (algorithm := study.learning.algorithm).startswith("python:") or ".py" in algorithm:
        raise StressdbError(
            f"learning.algorithm is {algorithm!r}, but a study file cannot run code. "
            "Pass the learner with --set learning.algorithm=FILE.py."
        )
    if algorithm == "maxent-fit" and any([*study.effects.values(), *study.scales.values()]):
        return MixedFitter
    return import_learner_class(algorithm)


def create_learner(study: Study, model: Model) -> Learner:
    return get_learner_class(study)(study, model)


def is_exact_fit(study: Study) -> bool:
    """Return whether each teacher gets one maximum-likelihood grammar, rather than a sample of learners."""
    return issubclass(get_learner_class(study), Fitter) and not study.has_chains
