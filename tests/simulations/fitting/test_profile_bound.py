"""The profile-likelihood bound solver, on profiles with known bounds."""

import math

import pytest

from stressdb.simulations.fitting.profile_bound import CRITICAL_Z, find_profile_bound


def evaluate_normal(value, sd=2):
    return -(((value - 5) / sd) ** 2) / 2, -(value - 5) / sd**2


@pytest.mark.parametrize("initial_step", [-100, -0.001, 0.001, 4])
def test_normal_bound_is_wald_bound(initial_step):
    expected = 5 + math.copysign(2 * CRITICAL_Z, initial_step)
    assert find_profile_bound(evaluate_normal, 5, initial_step) == pytest.approx(expected)


@pytest.mark.parametrize("initial_step", [-1, 1])
def test_skewed_bound_has_critical_likelihood_ratio(initial_step):
    def evaluate_poisson(log_rate):
        return log_rate - math.exp(log_rate) + 1, 1 - math.exp(log_rate)

    bound = find_profile_bound(evaluate_poisson, 0, initial_step)
    assert bound * initial_step > 0
    assert -2 * evaluate_poisson(bound)[0] == pytest.approx(CRITICAL_Z**2, abs=1e-3)


def test_bound_is_clipped_to_limit():
    assert find_profile_bound(evaluate_normal, 5, -1, limit=3) == 3


def test_flat_profile_is_unbounded():
    assert find_profile_bound(lambda value: (0, 0), 5, -1, max_distance=1e5) == -math.inf


def test_search_continues_if_bound_is_rejected():
    rejected = []

    def verify_bound(value):
        rejected.append(value)
        return len(rejected) > 1

    bound = find_profile_bound(
        lambda value: evaluate_normal(value, 3 if rejected else 2), 5, 1, verify_bound=verify_bound
    )
    assert bound == pytest.approx(5 + 3 * CRITICAL_Z)
