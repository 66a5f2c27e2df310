"""Values from the poster, and from independent implementations of its model."""

import numpy as np
import pytest

import stressdb

RANDOM_WEIGHTS = {"learning.initial": "truncated-normal"}
PATTERNS = ["from-edge", "from-edge-lapse", "off-edge", "off-edge-clash", "garawa", "piro"]


def run_flip(source, settings):
    """Return the run, and its table of patterns with each measure's standard error."""
    run = stressdb.run(source, settings | {"learners": 64, "checkpoints": 1}, mirror=False)
    table = run.flip().set_index("pattern")
    return run, table.assign(
        log_ratio_error=(table.log_ratio_high - table.log_ratio_low) / 3.96,
        difference_error=(table.high - table.low) / 3.96,
    )


def assert_agrees(value, error, reference, reference_error):
    assert abs(value - reference) < 3.5 * np.hypot(error, reference_error)


@pytest.mark.parametrize(
    ("settings", "measure", "reference_error", "pattern_values", "same_edge_mean", "ranges"),
    [
        pytest.param(
            {},
            "log_ratio",
            0.02,
            [-1.02, -0.66, 0.06, 1.07, -0.95, -0.02],
            -0.04,
            {"single-stress": (-0.03, 0.03), "same-edge": (-1.00, 0.93), "clash-if-flipped": (0.57, 0.93)},
            id="built-in",
        ),
        pytest.param(
            {"learning.floor": "none"},
            "log_ratio",
            0.06,
            [-1.20, -0.96, -0.19, 1.19, -1.02, -0.97],
            -0.09,
            {"single-stress": (-0.07, 0.12), "same-edge": (-1.66, 1.23), "clash-if-flipped": (0.76, 1.23)},
            id="no floor",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            RANDOM_WEIGHTS,
            "difference",
            0.07,
            [-0.05, -0.24, 0.10, 0.37, -0.55, 0.14],
            0.12,
            {"single-stress": (-0.08, 0.13), "same-edge": (-0.54, 1.02)},
            id="random weights",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_ngram_typology(settings, measure, reference_error, pattern_values, same_edge_mean, ranges):
    run, table = run_flip("orientation-ngram", settings)
    values, errors = table[measure], table[f"{measure}_error"]
    for pattern, reference in zip(PATTERNS, pattern_values, strict=True):
        assert_agrees(values[pattern], errors[pattern], reference, reference_error)
    for name, (minimum, maximum) in ranges.items():
        members = values[(table.group == name) | (table.family == name)]
        assert_agrees(members.min(), errors[members.idxmin()], minimum, reference_error)
        assert_agrees(members.max(), errors[members.idxmax()], maximum, reference_error)
    same_edge_errors = errors[table.group == "same-edge"]
    assert_agrees(
        run.flip("group").set_index("group")[measure]["same-edge"],
        np.linalg.norm(same_edge_errors) / len(same_edge_errors),
        same_edge_mean,
        reference_error / np.sqrt(len(same_edge_errors)),
    )
    assert (values[table.family == "clash-if-flipped"] > 0).tolist() == [True] * 4


@pytest.mark.slow
def test_alignment_typology():
    """The references have no stated error, so it is taken to equal ours."""
    _, table = run_flip("orientation-alignment", {})
    for pattern, reference in {"garawa": -1.50, "piro": 0.11, "bagandji": -0.96, "asmat": -0.96}.items():
        assert_agrees(
            table.log_ratio[pattern], table.log_ratio_error[pattern], reference, table.log_ratio_error[pattern]
        )
    same_edge = table[table.group == "same-edge"]
    error = np.linalg.norm(same_edge.log_ratio_error) / len(same_edge)
    assert_agrees(same_edge.log_ratio.mean(), error, -0.47, error)


DIFFERENCES = [
    (
        "orientation-ngram",
        {},
        {
            "from-edge": (-0.02, 0.03),
            "from-edge-lapse": (-0.27, 0.05),
            "off-edge": (0.08, 0.03),
            "off-edge-clash": (0.41, 0.04),
        },
    ),
    (
        "orientation-ngram",
        {"grammar.ngram_size": 3},
        {
            "from-edge": (-0.30, 0.02),
            "from-edge-lapse": (-0.46, 0.05),
            "off-edge": (-0.06, 0.04),
            "off-edge-clash": (0.57, 0.03),
        },
    ),
    (
        "orientation-alignment",
        {},
        {
            "from-edge": (-2.37, 0.05),
            "from-edge-lapse": (-5.27, 0.04),
            "off-edge": (0.03, 0.05),
            "off-edge-clash": (2.57, 0.03),
        },
    ),
    (
        "orientation-alignment",
        {},
        {"garawa": (-5.51, 0.07), "piro": (0.97, 0.06), "asmat": (-2.35, 0.05), "anejom": (-0.03, 0.05)},
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize(("source", "settings", "references"), DIFFERENCES)
def test_differences_from_random_initial_weights(source, settings, references):
    teachers = [pattern + suffix for pattern in references for suffix in ("", "-flipped")]
    frame = stressdb.run(
        source, settings | RANDOM_WEIGHTS | {"teachers": teachers, "learners": 256, "checkpoints": 1}, mirror=False
    ).flip()
    assert set(frame.pattern) == set(references)
    for row in frame.itertuples():
        mean, error = references[row.pattern]
        assert row.difference == pytest.approx(row.sse - row.flipped_sse)
        assert abs(row.difference - mean) < 3.5 * np.hypot(error, (row.high - row.low) / 3.92)


def test_poster_contingency_table():
    frame = stressdb.contingency().set_index("test")
    assert frame.statistic[["pearson", "yates"]].tolist() == pytest.approx([40.142, 38.105], abs=5e-4)
    assert frame.p["fisher"] == pytest.approx(2.2e-10, rel=0.03)
    assert frame.statistic["odds ratio"] == pytest.approx(10.3, abs=0.05)
