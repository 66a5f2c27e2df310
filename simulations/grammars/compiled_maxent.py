"""A MaxEnt grammar that is scored by compiled kernels. Importing this module imports numba."""

from stressdb.simulations.config.learning_settings import Learning
from stressdb.simulations.core.scores import Scores
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.kernels import maxent_scores
from stressdb.simulations.kernels.form_classes import build_form_classes


class CompiledMaxEnt(MaxEnt):
    """Equivalent to `MaxEnt`, but scores many grammars at once, with one in each SIMD lane."""

    def __init__(self, tableaux: Tableaux, learning: Learning) -> None:
        super().__init__(tableaux, learning)
        self.classes = build_form_classes(tableaux)

    def scores(self, history: Floats, targets: Floats) -> Scores:
        return maxent_scores.compute_scores(self.classes, history, targets)

    def log_odds(self, grammars: Floats) -> Floats:
        return maxent_scores.compute_log_odds(self.classes, grammars)

    @property
    def row_of_form(self) -> Integers:
        return self.classes.class_of_form
