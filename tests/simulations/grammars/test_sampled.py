"""Stochastic OT and Noisy HG: their evaluations, and the scores that are estimated from samples of them."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import stats
from support import reference_gla
from support.simulations import build_tableaux_from_rows

from stressdb.simulations.config.learning_settings import Learning
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.scores import score_probabilities
from stressdb.simulations.grammars.noisy_hg import NoisyHarmonicGrammar
from stressdb.simulations.grammars.optimality import OptimalityTheory

parametrize_theories = pytest.mark.parametrize("theory", [OptimalityTheory, NoisyHarmonicGrammar])


def create_tableaux(violations):
    """Build tableaux from inputs × candidates × constraints of violations. Each candidate is a distinct form."""
    input_count, candidate_count, constraint_count = np.shape(violations)
    names = [f"c{index}" for index in range(candidate_count)] * input_count
    input_names = [f"i{index // candidate_count}" for index in range(len(names))]
    rows = np.reshape(violations, (-1, constraint_count)).astype(float)
    return build_tableaux_from_rows([f"C{index}" for index in range(constraint_count)], input_names, names, names, rows)


def create_keys(count):
    return Streams(1, "teacher", range(count), 1).keys("samples")


TWO_CANDIDATES = create_tableaux([[[0, 1], [1, 0]]])
FIRST_FORM_TARGETS = np.array([[1.0, 0.0]])


@parametrize_theories
@pytest.mark.parametrize(
    ("candidate_count", "constraint_count", "level_count"),
    [(1, 1, 2), (9, 3, 2), (40, 7, 3), (700, 12, 400), (300, 70, 2), (20, 200, 2)],
)
def test_winners_match_reference(theory, candidate_count, constraint_count, level_count):
    generator = np.random.default_rng(0)
    tableaux = create_tableaux(generator.integers(level_count, size=(4, candidate_count, constraint_count)) / 2 - 1)
    grammar = theory(tableaux, Learning(noise=0, floor="none"))
    grammars = np.array([generator.permutation(constraint_count) - 1.0 for _ in range(8)])
    for values, actual in zip(grammars, grammar.probabilities(grammars), strict=True):
        expected = np.zeros(len(actual))
        for rows in pairwise(tableaux.first_row):
            winners = reference_gla.find_winners(tableaux.violations, range(*rows), values, theory.is_ranking)
            expected[winners] = 1 / len(winners)
        assert ((actual > 0) == (expected > 0)).all()
        assert actual == pytest.approx(expected, abs=4.5 * 0.5 / grammar.prediction_sample_size**0.5)


@pytest.mark.parametrize("constraint_count", [5, 12, 40, 200])
def test_tied_top_constraints_win_equally_for_any_constraint_count(constraint_count):
    """Candidate i satisfies only constraint i, so the candidate of the highest constraint wins."""
    grammar = OptimalityTheory(create_tableaux([1 - np.eye(constraint_count)]), Learning(noise=0))
    values = -np.random.default_rng(0).exponential(5, constraint_count) - 1
    for max_value in (-0.5, 0, 7):
        values[[0, 2, -1]] = max_value
        assert grammar.probabilities(values[None])[0, [0, 2, -1]] == pytest.approx([1 / 3] * 3, abs=0.06)


def test_noise_is_normal_and_uncorrelated():
    grammar = OptimalityTheory(create_tableaux(np.zeros((1, 1, 20))), Learning(noise=1))
    noise = grammar.sample_constraint_values(np.zeros((50, 20)), create_keys(50), 10_000)
    edges = np.array([-np.inf, *np.arange(-4.5, 4.6, 0.25), np.inf])
    assert stats.chisquare(np.histogram(noise, edges)[0], np.diff(stats.norm.cdf(edges)) * noise.size).pvalue > 0.001
    adjacent_deviates = noise.reshape(-1, 64)[:50_000]
    for power in (1, 2):
        assert np.abs(np.corrcoef(adjacent_deviates.T**power) - np.eye(64)).max() < 4.7 / 50_000**0.5


@parametrize_theories
def test_sse_is_unbiased_at_every_checkpoint(theory):
    grammar, learner_count = theory(TWO_CANDIDATES, Learning(floor="none")).with_keys(create_keys(1000)), 1000
    probability = stats.norm.cdf(1 / (2 * 2**0.5))
    for target in (1, probability):
        sse = grammar.scores(np.tile([11.0, 10.0], (2, learner_count, 1)), np.array([[target, 1 - target]])).sse
        assert (np.abs(sse.mean(axis=1) - 2 * (target - probability) ** 2) < 3.5 * stats.sem(sse, axis=1)).all()
    assert (sse < 0).any()


@parametrize_theories
def test_scores_match_sampled_probabilities(theory):
    generator = np.random.default_rng(0)
    tableaux = create_tableaux(generator.integers(3, size=(3, 4, 3)))
    grammars, targets = (
        generator.normal(5, 2, (200, 3)),
        tableaux.normalize_by_input(generator.integers(1, 3, (200, 12)) * 1.0),
    )
    targets[:, :4] = 0
    grammar = type("SampleMode", (theory,), {"uses_sample_mode": True})(tableaux).with_keys(create_keys(200))
    proportions = grammar.probabilities(grammars)
    expected = score_probabilities(tableaux, proportions, targets)
    variance = (proportions * (1 - proportions))[:, 4:].sum(axis=1) / (grammar.final_sample_size - 1)
    actual = grammar.scores(grammars[None], targets)
    assert np.array(actual)[:, 0] == pytest.approx(np.array(expected._replace(sse=expected.sse - variance)))
    assert 0 < expected.all_likeliest.mean() < 1


def test_noisy_weights_are_clipped_at_floor():
    bounded = create_tableaux([[[0], [1]]])
    for floor, expected in [(0, 0.25), ("none", 0.5), (0.5, 0)]:
        grammar = NoisyHarmonicGrammar(bounded, Learning(floor=floor))
        assert grammar.candidate_probabilities(np.zeros(1))[1] == pytest.approx(expected, abs=0.006)


def test_success_breaks_ranking_ties_randomly_and_rejects_harmony_ties():
    history = np.tile([[[0.1 + 0.2 - 0.3, 0]], [[5.01, 5]], [[5, 5.01]]], (1, 2000, 1))
    for theory, tie_success_rate in [(OptimalityTheory, 0.5), (NoisyHarmonicGrammar, 0)]:
        success = theory(TWO_CANDIDATES).with_keys(create_keys(2000)).succeeds(history, FIRST_FORM_TARGETS, "likeliest")
        assert success.mean(axis=1) == pytest.approx([tie_success_rate, 1, 0], abs=0.04)


@parametrize_theories
def test_tied_winners_succeed_only_if_all_are_modal_targets(theory):
    grammar = theory(create_tableaux([[[0], [0], [1]]]))
    targets = np.array([[1, 0, 0], [0.4, 0.4, 0.2], [0.45, 0.35, 0.2], [0, 0, 0]])
    assert grammar.succeeds(np.ones((1, 4, 1)), targets, "likeliest").tolist() == [[False, True, False, True]]


@parametrize_theories
@pytest.mark.parametrize("criterion", ["likeliest", 0.7])
@pytest.mark.parametrize("has_keys", [True, False])
def test_succeeds_matches_final_checkpoint_scores(theory, criterion, has_keys):
    grammar = theory(TWO_CANDIDATES).with_keys(create_keys(30)) if has_keys else theory(TWO_CANDIDATES)
    # The larger value wins with probability 0.7.
    history = np.random.default_rng(0).choice([10, 11.48], (3, 30, 2))
    targets = np.eye(2)[np.arange(30) % 2]
    success = grammar.succeeds(history, targets, criterion)
    assert 0 < success.mean() < 1
    for checkpoint in range(3):
        assert (
            grammar.scores(history[: checkpoint + 1], targets).check_success(criterion)[-1] == success[checkpoint]
        ).all()


@parametrize_theories
def test_sample_without_keys_depends_only_on_values(theory):
    grammars = 10 + np.random.default_rng(0).normal(0, 1e-6, (200, 2))
    probabilities = theory(TWO_CANDIDATES).probabilities(grammars)
    assert (probabilities[7] == theory(TWO_CANDIDATES).probabilities(grammars[7:8])).all()
    assert probabilities[:, 0].mean() == pytest.approx(0.5, abs=3.5 * 0.5 / (200 * 10_000) ** 0.5)
