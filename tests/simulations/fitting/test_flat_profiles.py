"""A profile's inner search must follow directions in which only a weak prior curves the objective."""

from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special
from support.simulations import load_and_compile

from stressdb.simulations.fitting.profile import compute_profile_intervals
from stressdb.simulations.learners.registry import create_learner

ROWS = [
    "x,a,1000,0,1,0",
    "x,b,0,1,0,0",
    "y,a,1000,0,0,1",
    "y,b,0,1,0,0",
    "z,a,500,0,1,1",
    "z,b,500,1,0,0",
    "z,c,0,2,0,0",
]


def compute_reference_profile(m1, sd):
    """Maximize over F and M2 by nested roots of the gradient, which need no differences of function values."""

    def compute_slopes(f, m2):
        x, y = 1000 * special.expit([m1 - f, m2 - f])
        a, b, c = 1000 * special.softmax([-m1 - m2, -f, -2 * f])
        return x + y + b + 2 * c - 500 - f / sd**2, a - 500 - y - m2 / sd**2

    def find_f(m2):
        return optimize.brentq(lambda f: compute_slopes(f, m2)[0], 0, 3 * m1 + 200, xtol=1e-13, rtol=1e-15)

    m2 = optimize.brentq(lambda m2: compute_slopes(find_f(m2), m2)[1], 0, 60)
    f = find_f(m2)
    value = (
        1000 * special.log_expit([f - m1, f - m2]).sum() + 500 * special.log_softmax([-m1 - m2, -f, -2 * f])[:2].sum()
    )
    return value - (f**2 + m1**2 + m2**2) / (2 * sd**2)


@pytest.mark.parametrize(("sd", "widening"), [(100, 1), (3162, 1), (3162, 1.5), (10_000, 1)])
def test_symmetric_constraints_have_the_reference_upper_bound(sd, widening):
    Path("data.csv").write_text("\n".join(["input,output,frequency,F,M1,M2", *ROWS]))
    fitter = create_learner(*load_and_compile("data.csv", {"prior.sd": sd}))
    objective = fitter.build_objective(fitter.model.counts[0])
    bounds = compute_profile_intervals(objective, [objective.maximize(np.zeros(3))], [1, 2], np.full(2, widening))
    peak = -optimize.minimize_scalar(lambda m1: -compute_reference_profile(m1, sd), bounds=(8, 40)).fun
    target = peak - special.chdtri(1, 0.05) / 2 * widening**2
    expected = optimize.brentq(lambda m1: compute_reference_profile(m1, sd) - target, 40, 5 * sd)
    assert bounds[:, 1] == pytest.approx([expected, expected], rel=1e-4)
