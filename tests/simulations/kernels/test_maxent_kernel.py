"""The MaxEnt kernel's cached bounds skip evaluations without changing any result."""

import pytest
from support.simulations import load_and_compile

from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.kernels import learner_group, maxent_kernel


@pytest.mark.parametrize("learning", [{}, {"update_on": "parse"}, {"update_on": "parse", "parse": "best"}], ids=str)
def test_cached_bounds_do_not_change_weights(learning, monkeypatch):
    simulator = Simulator(*load_and_compile("windows", {"learning": learning}))
    job = Job("window-left-4", range(1, 2000))
    expected, patched_groups = simulator.simulate(job).weights, []

    def iter_groups_with_loose_bounds(*arguments):
        for first, group in learner_group.iter_groups(*arguments):
            group.entries["spread"] = 1e6
            patched_groups.append(first)
            yield first, group

    monkeypatch.setattr(maxent_kernel, "iter_groups", iter_groups_with_loose_bounds)
    assert (simulator.simulate(job).weights == expected).all()
    assert patched_groups
