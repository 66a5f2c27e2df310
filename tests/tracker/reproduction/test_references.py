"""Values from the papers, and from independent implementations of their models."""

import numpy as np
import pytest
from support.reference_values import REFERENCE_LEARNER_COUNTS, REFERENCE_TRANSITIONS
from support.simulations import build_study_model, simulate

import stressdb


@pytest.mark.parametrize(("input_name", "winner", "rival"), [("LLHL", "0010", "0001"), ("LHLL", "0001", "0100")])
def test_tables_3_and_4(input_name, winner, rival):
    frame = stressdb.tableau("windows-as-printed", {"WSP": 15, "AlignHeadRight": 10}, [input_name])
    probabilities = np.array([frame[frame.overt == form].probability.iloc[0] for form in (winner, rival)])
    assert probabilities / probabilities.sum() == pytest.approx((0.9933, 0.0067), abs=5e-5)


@pytest.mark.parametrize(
    ("size", "row"),
    [
        (2, [0, 1, 0, 0, 0, 0, 0, 0]),
        (3, [0, 1, 2, 0, 0, 0, 0, 0]),
        (4, [0, 1, 2, 3, 0, 0, 0, 0]),
        (5, [0, 1, 2, 3, 4, 0, 0, 0]),
    ],
)
def test_table_7(size, row):
    model = build_study_model("windows-as-printed")
    tableaux, form_indices = (
        model.tableaux,
        np.flatnonzero(model.probabilities[model.get_language_index(f"window-right-{size}")]),
    )
    violations = dict(zip(tableaux.inputs, tableaux.violations[tableaux.first_candidate[form_indices], 1], strict=True))
    for length in range(2, 9):
        assert [violations[("H" + "L" * distance).rjust(length, "L")] for distance in range(length)] == row[:length]


@pytest.mark.parametrize(
    ("lengths", "size", "early", "final"),
    [
        ({}, 2, (1.586, 0.021), (0.0118, 0.0002)),
        ({}, 3, (7.260, 0.053), (0.529, 0.008)),
        ({}, 4, (10.082, 0.072), (1.475, 0.017)),
        ({"distribution": "uniform"}, 2, (2.553, 0.025), (0.0521, 0.0016)),
        ({"distribution": "uniform"}, 3, (6.848, 0.060), (0.212, 0.003)),
        ({"distribution": "uniform"}, 4, (8.094, 0.069), (0.716, 0.009)),
        ({"min": 8}, 2, (0.0344, 0.0013), (0.0031, 0.0001)),
        ({"min": 8}, 3, (0.940, 0.015), (0.0621, 0.0014)),
        ({"min": 8}, 4, (1.315, 0.023), (0.163, 0.004)),
    ],
    ids=str,
)
def test_mean_sse_after_500_and_2500_words(lengths, size, early, final):
    curves = simulate("windows", {"lengths": lengths, "checkpoints": 5}, f"window-right-{size}", 4000).trajectories
    for sse, (mean, error) in [(curves[:, 1], early), (curves[:, 5], final)]:
        assert abs(sse.mean() - mean) < 3.5 * np.hypot(error, sse.std() / np.sqrt(len(sse)))


def test_confusion_rows(paper_run):
    frame = paper_run.confusion()
    windows = frame[frame.teacher.str.startswith("window")]
    assert windows.learned.str.startswith("window").all()
    counts = windows.groupby([windows.teacher.str[-1], windows.learned.str[-1]]).learners.sum().unstack(fill_value=0)
    error = np.sqrt(
        (REFERENCE_TRANSITIONS * (1 - REFERENCE_TRANSITIONS) + 1e-4)
        * (1 / 5000 + 1 / REFERENCE_LEARNER_COUNTS[:, None])
    )
    assert (np.abs(counts.to_numpy(float) / 5000 - REFERENCE_TRANSITIONS) < 4 * error).all()
    cell = frame.set_index(["teacher", "learned"]).probability
    assert (
        min(cell[f"fixed-{side}-{size}", f"fixed-{side}-{size}"] for side in ("left", "right") for size in (1, 2))
        > 0.999
    )
    assert cell["fixed-left-3", "fixed-left-2"] == pytest.approx(0.43, abs=0.035)
    assert cell["fixed-left-3", "fixed-right-1"] == pytest.approx(0.57, abs=0.035)
    assert cell["fixed-left-4", "fixed-right-1"] == pytest.approx(0.97, abs=0.015)
    assert cell["fixed-left-8", "fixed-right-1"] == 1


def test_readings_differ_in_expected_four_syllable_windows(paper_run):
    as_printed_run = stressdb.run("windows-as-printed", mirror=False)
    for run, generations, expected in [(paper_run, 1420, 1.98), (as_printed_run, 700, 4.93)]:
        row = run.fit().set_index("group").loc[4]
        assert row.generations_low < generations < row.generations_high
        assert row.low < expected < row.high


@pytest.mark.slow
def test_chains_transmitting_language_match_matrix_power():
    run = stressdb.run("windows", {"chains.generations": 10, "learners": 300, "checkpoints": 1}, mirror=False)
    frame = run.generations()
    predicted = np.array(
        [
            np.full(7, 1 / 7) @ np.linalg.matrix_power(REFERENCE_TRANSITIONS, generation)
            for generation in frame.generation.unique()
        ]
    ).ravel()
    assert (np.abs(frame.share - predicted) < 4 * np.sqrt(predicted * (1 - predicted) / 4200) + 0.002).all()
    assert ((frame.low < frame.predicted_high) & (frame.predicted_low < frame.high)).all()


@pytest.mark.slow
def test_extend_until_10_percent_matches_reference(paper_run):
    run = stressdb.extend(paper_run, until=0.1, mirror=False)
    row, learners = run.fit().set_index("group").loc[4], run.stored.teachers
    assert 0.9 * row.generations <= row.generations_low < row.generations_high <= 1.1 * row.generations
    assert abs(row.generations - 1420) < 3 * np.hypot(45, 0.05 * 1420)
    assert row.expected == pytest.approx(1.98, abs=0.35)
    assert sum(learners.values()) < len(learners) * learners["window-left-3"] / 5
