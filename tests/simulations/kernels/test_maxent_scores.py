"""The MaxEnt scoring kernel agrees with the reference implementation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import reference_maxent
from support.simulations import build_study_model

from stressdb.simulations.kernels.form_classes import build_form_classes
from stressdb.simulations.kernels.maxent_scores import compute_log_odds

WINDOWS = build_study_model().tableaux


@given(st.lists(st.floats(-1e4, 1e4), min_size=7, max_size=7))
def test_log_probabilities_match_reference_for_any_weights(weights):
    classes = build_form_classes(WINDOWS)
    actual = compute_log_odds(classes, np.array([weights]))[classes.class_of_form, 0]
    actual -= np.logaddexp.reduceat(actual, WINDOWS.first_form[:-1])[WINDOWS.input_of_form]
    expected = reference_maxent.compute_log_probabilities(WINDOWS, np.array(weights))
    assert actual == pytest.approx(expected, rel=1e-9, abs=1e-8)
