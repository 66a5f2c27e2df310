"""Alias tables encode a teacher's distribution."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stressdb.simulations.kernels.alias_tables import build_alias_tables


@given(st.lists(st.one_of(st.just(0.0), st.floats(1e-9, 1e3)), min_size=1, max_size=30).filter(any))
def test_alias_tables_encode_normalized_frequencies(frequencies):
    tables, actual = build_alias_tables(np.array([frequencies])), np.zeros(len(frequencies))
    thresholds = tables.threshold / 2.0**64
    np.add.at(actual, tables.form[tables.choices], np.column_stack([thresholds, 1 - thresholds]) / len(thresholds))
    assert actual == pytest.approx(np.array(frequencies) / sum(frequencies), abs=1e-12)
