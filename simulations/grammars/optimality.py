"""Stochastic Optimality Theory (Boersma 1997; Boersma and Hayes 2001).

Each evaluation adds normal noise to every constraint's ranking value, and ranks the constraints by the results.
With `learning.noise = 0`, constraints with equal values form a stratum whose violations are summed, as in Praat.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.grammars.integration import Integrator
from stressdb.simulations.grammars.ot_integration import OTIntegrator
from stressdb.simulations.grammars.sampled import SampledGrammar, round_values
lazy from stressdb.simulations.kernels.pooled_strata import SUM_TOLERANCE


class OptimalityTheory(SampledGrammar):
    praat_strategy = "OptimalityTheory"
    is_ranking = True
    value_name = "ranking value"

    @property
    def pools_ties(self) -> bool:
        return self.learning.noise == 0

    def create_integrator(self) -> Integrator | None:
        return OTIntegrator(self.tableaux, self.learning.noise) if self.learning.noise > 0 else None

    def group_into_strata(self, values: Floats) -> list[Integers]:
        """The indices of the constraints, grouped by equal ranking value, from the highest."""
        ranking_values = round_values(values)
        return [np.flatnonzero(ranking_values == value) for value in np.unique(ranking_values)[::-1]]

    def tableau_columns(self, values: Floats) -> dict[str, NDArray[Any]]:
        """Add `optimal`, the winners without noise, and `fatal`, the constraint that eliminates each loser."""
        tableaux, strata = self.tableaux, self.group_into_strata(values)
        optimal, losers_by_stratum = np.ones(len(tableaux.candidates), bool), []
        for stratum in strata:
            totals = np.where(optimal, tableaux.violations[:, stratum].sum(axis=1), np.inf)
            losers_by_stratum.append(
                np.flatnonzero(optimal & (totals > tableaux.broadcast_input_min(totals) + SUM_TOLERANCE))
            )
            optimal[losers_by_stratum[-1]] = False
        # Within a stratum, the fatal constraint is the first that prefers the input's first winner.
        winners = np.flatnonzero(optimal)
        first_winner = winners[np.searchsorted(winners, tableaux.first_row[:-1])][tableaux.input_of_candidate]
        fatal, names = np.full(len(optimal), None), np.array(tableaux.constraints, object)
        for stratum, losers in zip(strata, losers_by_stratum, strict=True):
            violations = tableaux.violations[:, stratum]
            fatal[losers] = names[stratum[(violations[losers] > violations[first_winner[losers]]).argmax(axis=1)]]
        return {"optimal": optimal, "fatal": fatal, **super().tableau_columns(values)}

    def tableau_notes(self, values: Floats) -> list[str]:
        notes = [f"The winner is that of the ranking without noise. {self.describe_probabilities()}"]
        if len(self.group_into_strata(values)) < len(values):
            with_noise = "" if self.pools_ties else " With noise, they rank in any order."
            notes.append(
                f"Without noise, the violations of constraints with equal values are added up, as in Praat.{with_noise}"
            )
        return notes
