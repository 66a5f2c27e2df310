"""Integrated probabilities agree with the online learners' sampler, with closed forms, and with their gradients."""

import numpy as np
import pytest
from scipy import special
from support.simulations import build_study_model, build_tableaux_from_rows

from stressdb.simulations.config.learning_settings import Learning
from stressdb.simulations.core.distinct_tableaux import DistinctTableaux
from stressdb.simulations.grammars.integrated import IntegratedNoisyHG, IntegratedOptimalityTheory
from stressdb.simulations.grammars.noisy_hg import NoisyHarmonicGrammar
from stressdb.simulations.grammars.optimality import OptimalityTheory

THEORIES = {
    "ot": (IntegratedOptimalityTheory, OptimalityTheory, Learning()),
    **{
        f"hg, floor {floor}": (IntegratedNoisyHG, NoisyHarmonicGrammar, Learning(floor=floor))
        for floor in ("none", 0, 1)
    },
}
SAMPLE_COUNT = 20


def build_tableaux(*blocks):
    """Build an input for each block of violations."""
    inputs = [f"i{index}" for index, block in enumerate(blocks) for _ in block]
    names, violations = [f"c{row}" for row in range(len(inputs))], np.vstack(blocks).astype(float)
    return build_tableaux_from_rows([f"C{k}" for k in range(violations.shape[1])], inputs, names, names, violations)


def draw_case(seed):
    generator = np.random.default_rng(seed)
    blocks = [generator.integers(0, 3, (size, 5)) for size in (1, 2, 2, 3, 4, 7)]
    blocks[-1][0] = blocks[-1][1]
    return build_tableaux(*blocks), generator.uniform(1, 5, 5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("theory", THEORIES)
def test_probabilities_match_sampler(theory, seed):
    (integrated, sampled, learning), (tableaux, values) = THEORIES[theory], draw_case(seed)
    grammar, sampler = integrated(tableaux, learning), sampled(tableaux, learning)
    keys = np.random.default_rng(seed).integers(2**63, size=SAMPLE_COUNT, dtype=np.uint64)
    expected = sampler.with_keys(keys).probabilities(np.tile(values, (SAMPLE_COUNT, 1))).mean(axis=0)
    actual = grammar.probabilities(values[None])[0]
    errors = np.sqrt(actual * (1 - actual).clip(0) / (SAMPLE_COUNT * sampler.final_sample_size))
    assert (np.abs(actual - expected) <= 4.5 * errors + (1e-5 if theory == "ot" else 0.002)).all()
    assert tableaux.sum_by_input(actual) == pytest.approx(1, abs=1e-9)
    is_possible = grammar.integrator.is_possible_form
    assert is_possible.tolist() == list(map(grammar.can_give_form, range(len(actual))))
    assert is_possible[expected > 0].all()
    assert actual[~is_possible] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("theory", THEORIES)
def test_gradient_matches_finite_differences(theory):
    (integrated, _, learning), (tableaux, values) = THEORIES[theory], draw_case(9)
    integrate = integrated(tableaux, learning).integrator.integrate
    coefficients = np.random.default_rng(1).normal(size=len(integrate(values).probabilities))
    expected = [
        (integrate(values + step).probabilities - integrate(values - step).probabilities) @ coefficients / 2e-6
        for step in 1e-6 * np.eye(5)
    ]
    assert integrate(values).differentiate(coefficients).sum(axis=0) == pytest.approx(expected, abs=1e-5)


def test_stochastic_ot_reference_probabilities():
    grammar = OptimalityTheory(build_tableaux([(2, 0, 0, 1), (1, 1, 0, 0), (0, 1, 1, 1), (1, 1, 1, 0)]))
    values = np.array([101.0, 100, 99, 98])
    assert grammar.tableau_columns(values)["probability"] == pytest.approx([0.33009, 0.15005, 0.51986, 0], abs=1e-5)
    assert "p is exact" in grammar.tableau_notes(values)[0]


@pytest.mark.parametrize("gap", [0, 3, 25])
def test_two_constraints_have_closed_form_in_the_tail(gap):
    grammar = OptimalityTheory(build_tableaux([(1, 0, 0), (0, 1, 0)]))
    probability = grammar.candidate_probabilities(np.array([gap, 0, 1e6]))[0]
    assert probability == pytest.approx(special.ndtr(-gap / 2 / np.sqrt(2)), rel=1e-6, abs=0)


def test_noisy_hg_with_two_candidates_and_no_floor_is_probit():
    difference, weights = np.array([2.0, -1, 0.5]), np.array([-9.0, 4, 1])
    grammar = IntegratedNoisyHG(build_tableaux([(0, 0, 0), difference]), Learning(floor="none", noise=1.5))
    expected = special.ndtr(weights @ difference / (1.5 * np.linalg.norm(difference)))
    assert grammar.candidate_probabilities(weights)[0] == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("floor", [0, 1])
def test_noisy_hg_is_continuous_at_the_floor(floor):
    integrator = IntegratedNoisyHG(build_tableaux([(1, 0, 0), (0, 1, 0), (0, 1, 1)]), Learning(floor=floor)).integrator
    probabilities = [
        integrator.integrate(np.array([1.0, 1.5, 1]) + step).probabilities for step in np.arange(200) * 1e-3
    ]
    assert np.abs(np.diff(probabilities, 2, axis=0)).max() < 1e-5


@pytest.mark.parametrize(
    ("violations", "expected"),
    [
        ([(1, 1), (1, 0)], {"ot": False, "hg, floor none": True, "hg, floor 0": True, "hg, floor 1": False}),
        ([(1, 1), (2, 0), (0, 2)], {"ot": False, "hg, floor none": False, "hg, floor 0": True, "hg, floor 1": True}),
        ([(1, 1), (3, 0), (0, 3)], {"ot": False, "hg, floor none": True, "hg, floor 0": True, "hg, floor 1": True}),
        ([(2, 2), (3, 0), (0, 3)], {"ot": False, "hg, floor none": True, "hg, floor 0": True, "hg, floor 1": False}),
        ([(2, 1), (4, 0), (0, 2)], {"ot": False, "hg, floor none": False, "hg, floor 0": True, "hg, floor 1": False}),
    ],
)
def test_first_candidate_is_possible(violations, expected):
    for theory, (integrated, _, learning) in THEORIES.items():
        grammar = integrated(build_tableaux(violations), learning)
        assert grammar.integrator.is_possible_form[0] == expected[theory]
        assert (grammar.candidate_probabilities(np.ones(2))[0] > 1e-9) == expected[theory]


def test_large_tableaux_and_zero_noise_are_sampled():
    large = OptimalityTheory(build_study_model("tesar-smolensky").tableaux)
    for grammar in (large, OptimalityTheory(build_tableaux([(1, 0), (0, 1)]), Learning(noise=0))):
        assert "p is the share of" in grammar.describe_probabilities()


def test_equivalent_inputs_are_merged_in_any_order():
    blocks = [(1, 0), (0, 2)], [(3, 2), (4, 0)], [(2, 0), (0, 1)], [(1, 0), (0, 2), (0, 2)]
    distinct = DistinctTableaux.from_tableaux(build_tableaux(*blocks))
    assert distinct.tableaux.inputs == ["i0", "i2", "i3"]
    assert distinct.form_indices.tolist() == [0, 1, 1, 0, 2, 3, 4, 5, 6]
