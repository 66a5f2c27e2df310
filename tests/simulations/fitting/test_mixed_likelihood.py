"""The marginal likelihood of mixed-effects MaxEnt, against lme4, quadrature and finite differences."""

import subprocess

import numpy as np
import pandas as pd
import pytest
import scipy
from support import reference_mixed
from support.requirements import require_program, skip_or_fail
from support.simulated_trials import NO_FLOOR, Experiment, fit_table

from stressdb.simulations.fitting.block_matrix import BlockFactorization, BlockLayout

HIDDEN_FORMS = [0, 0, 1, 2]


def simulate_speakers(seed, form_of_candidate):
    """Return violations, counts (speakers × words × forms) and their table. Weight 0 varies by speaker."""
    generator = np.random.default_rng(seed)
    violations = generator.integers(0, 3, (12, len(form_of_candidate), 2))
    speaker_weights = generator.normal([1, 0.5], [0.6, 0], (25, 2))
    probabilities = [
        reference_mixed.compute_form_probabilities(violations, row, form_of_candidate) for row in speaker_weights
    ]
    counts = generator.multinomial(8, probabilities)
    rows = [
        (speaker, f"w{word}", f"f{form}", f"p{parse}", counts[speaker, word, form], *violations[word, parse])
        for speaker, word in np.ndindex(counts.shape[:2])
        for parse, form in enumerate(form_of_candidate)
    ]
    return (
        violations,
        counts,
        pd.DataFrame(rows, columns=["speaker", "input", "overt", "parse", "frequency", "*A", "*B"]),
    )


@pytest.mark.parametrize("form_of_candidate", [[0, 1, 2], HIDDEN_FORMS], ids=["three candidates", "hidden structure"])
def test_optimum_matches_quadrature(form_of_candidate):
    violations, counts, table = simulate_speakers(0, form_of_candidate)
    fit = fit_table(table, NO_FLOOR | {"effects.speaker": "*A", "learning.starts": 2})
    expected = scipy.optimize.minimize(
        lambda x: -reference_mixed.integrate_log_likelihood(violations, counts, x[:2], x[2], form_of_candidate),
        [1, 0.5, 0.6],
    )
    assert fit.weights == pytest.approx(expected.x, abs=0.01)
    assert fit.log_likelihood == pytest.approx(-expected.fun, abs=0.1)
    assert fit.fitter.model.tableaux.first_candidate[1] == form_of_candidate.count(0)


@pytest.mark.parametrize("form_of_candidate", [[0, 1, 2], HIDDEN_FORMS], ids=["three candidates", "hidden structure"])
def test_gradient_matches_finite_differences(form_of_candidate):
    table = simulate_speakers(1, form_of_candidate)[2]
    table = table.assign(rate=table.speaker % 4 / 2, village=table.speaker % 5)
    effects = {"effects.speaker": "all", "effects.input": "all", "effects.village": "*B", "scales.rate": "*B"}
    likelihood = fit_table(table, effects | {"learning.starts": 1}).objective.likelihood
    weights = np.random.default_rng(1).uniform(0.2, 0.8, 8)
    differences = [(likelihood(weights + step) - likelihood(weights - step)) / 2e-4 for step in 1e-4 * np.eye(8)]
    assert likelihood.evaluate_with_gradient(weights)[1] == pytest.approx(differences, abs=1e-4)


def test_block_factorization_matches_dense_algebra():
    generator = np.random.default_rng(0)
    blocks = generator.integers(0, 6, 40)
    indices = np.column_stack([2 * blocks, 2 * blocks + 1, *generator.integers([12, 15], [15, 19], (40, 2)).T])
    factors = generator.normal(size=(40, 4, 4))
    summands, dense, selection = factors @ factors.mT, np.eye(19), (indices[:, :, None], indices[:, None, :])
    np.add.at(dense, selection, summands)
    factorization, vector = BlockFactorization(BlockLayout(indices, 6, 2, 19), summands), generator.normal(size=19)
    assert factorization.log_determinant == pytest.approx(np.linalg.slogdet(dense).logabsdet)
    assert factorization.solve(vector) == pytest.approx(np.linalg.solve(dense, vector))
    assert factorization.compute_selected_inverse() == pytest.approx(np.linalg.inv(dense)[selection])


@pytest.mark.parametrize(
    ("seed", "effects", "slopes"),
    [
        (0, [("speaker", "*A")], []),
        (1, [("speaker", "*A"), ("item", "*B")], []),
        (2, [("speaker", "*A"), ("speaker", "*C"), ("item", "*B")], [("rate", "*A")]),
    ],
)
def test_fit_matches_glmer(seed, effects, slopes):
    if subprocess.run([require_program("Rscript"), "-e", "library(lme4)"], capture_output=True, check=False).returncode:
        skip_or_fail("R's package lme4")
    experiment = Experiment(30, 30, 3, speaker_sds=(0.9, 0, 0.6), item_sds=(0, 0.8, 0), has_item_column=True)
    table = experiment.simulate(seed)
    if slopes:
        table["rate"] = np.random.default_rng(seed).normal(size=len(table) // 2).round(2).repeat(2)
    settings = {f"scales.{column}": name for column, name in slopes}
    settings |= {f"effects.{column}": [name for other, name in effects if other == column] for column, _ in effects}
    fit = fit_table(table, NO_FLOOR | settings)
    expected, fixed_count = (
        reference_mixed.run_glmer(reference_mixed.prepare_glmer(table, effects, slopes)),
        3 + len(slopes),
    )
    sds = {
        f"{column} {name[1:]}": sd
        for (column, name), sd in zip(fit.design.effects, fit.weights[fixed_count:], strict=True)
    }
    assert fit.weights[:fixed_count] == pytest.approx(expected["weights"], abs=0.003)
    assert fit.standard_errors[:fixed_count] == pytest.approx(expected["errors"], abs=0.003)
    assert sds == pytest.approx(dict(zip(expected["effects"], expected["sds"], strict=True)), abs=0.003)
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=0.02)
