"""The MaxEnt weights of maximum likelihood, as maxent.ot and the MaxEnt Grammar Tool compute them."""

from stressdb.simulations.config.learning_settings import InitialValueSettings, MultistartSettings
from stressdb.simulations.config.settings import COVARIATE_KEYS, PRIOR_KEYS
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.likelihood import Likelihood
from stressdb.simulations.fitting.maxent_likelihood import MaxEntLikelihood
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.learners.fitter import Fitter


class MaxEntFitter(Fitter):
    theory = MaxEnt

    class Settings(InitialValueSettings, MultistartSettings):
        external_keys = PRIOR_KEYS | COVARIATE_KEYS

    def build_likelihood(self, counts: Floats) -> Likelihood:
        return MaxEntLikelihood(self.model.tableaux, counts)

    def seconds_a_word(self) -> float:
        return self.study.learning.starts * (0.003 + 3e-7 * self.model.tableaux.violations.size) / self.study.words

    def methods(self) -> str:
        learning = self.study.learning
        text = (
            "The weights of a Maximum Entropy grammar were fitted by maximum likelihood (L-BFGS-B), "
            f"{learning.describe_floor()} and {self.study.prior.describe()}."
        )
        if learning.starts > 1:
            text += f" The fit is the best of {learning.starts:,} starts, since hidden structure can give local optima."
        return text
