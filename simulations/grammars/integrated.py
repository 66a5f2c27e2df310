"""Stochastic OT and Noisy HG with integrated instead of sampled probabilities. Their exact fits use these."""

from typing import Self

from stressdb.simulations.core.random_streams import Keys
from stressdb.simulations.grammars.hg_integration import HGIntegrator
from stressdb.simulations.grammars.integration import Integrator
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.grammars.noisy_hg import NoisyHarmonicGrammar
from stressdb.simulations.grammars.optimality import OptimalityTheory
from stressdb.simulations.grammars.sampled import SampledGrammar


class IntegratedGrammar(SampledGrammar):
    """Every score derives from `candidate_probabilities`, which samples only tableaux too large to integrate."""

    is_sampled = False
    probabilities, scores = Grammar.probabilities, Grammar.scores
    samples_success, succeeds = Grammar.samples_success, Grammar.succeeds

    def with_keys(self, keys: Keys) -> Self:
        return self


class IntegratedOptimalityTheory(IntegratedGrammar, OptimalityTheory):
    pass


class IntegratedNoisyHG(IntegratedGrammar, NoisyHarmonicGrammar):
    def create_integrator(self) -> Integrator:
        return HGIntegrator(self.tableaux, self.learning.noise, self.learning.least_weight)
