"""An exact fit marks the predictions that the data do not determine."""

from pathlib import Path

import pytest

import stressdb

HEADER = "Input,Output,Frequency,A,B,C\n"
COLLINEAR = "x,a,30,1,1,0\nx,b,10,0,0,1\n"
INACTIVE = "x,a,30,0,0,0\nx,b,10,0,0,1\n"
UNBOUNDED = "x,a,9,0,0,0\nx,b,0,1,0,0\nx,c,0,0,1,0\ny,a,30,0,0,0\ny,b,10,0,0,1\n"
UNTAUGHT_INPUT = "wug,a,,1,0,0\nwug,b,,0,1,0\n"


def fit_rows(rows, settings=None):
    Path("data.csv").write_text(HEADER + rows)
    return stressdb.run("data.csv", settings, mirror=False)


def copy_last_input(rows):
    """Return the last input's two rows, renamed and without frequencies."""
    return "".join(f"copy,{row.split(',')[1]},,{row.split(',', 3)[3]}\n" for row in rows.splitlines()[-2:])


@pytest.mark.parametrize("training_rows", [COLLINEAR, INACTIVE, UNBOUNDED])
@pytest.mark.parametrize("floor", [0, "none"])
def test_only_predictions_that_depend_on_unidentified_weights_are_marked(training_rows, floor):
    run = fit_rows(training_rows + UNTAUGHT_INPUT + copy_last_input(training_rows), {"learning.floor": floor})
    table = run.predictions()
    assert set(table["input"][table.remark == "not determined by the data"]) == {"wug"}
    assert "predict otherwise for: wug." in " ".join(run.summary().attrs["notes"])
    assert not run.summary().finding.str.startswith("wug").any()


def test_undetermined_predictions_in_test_file_are_marked():
    Path("wugs.csv").write_text("Input,Output,A,B,C\nwug,a,1,0,0\nwug,b,0,1,0\n")
    table = fit_rows(COLLINEAR).predictions(file="wugs.csv")
    assert table.remark.tolist() == ["not determined by the data"] * 2
    assert "No column is headed" not in str(table.attrs["notes"])


def test_prior_determines_all_predictions():
    table = fit_rows(COLLINEAR + UNTAUGHT_INPUT, {"prior.sd": 10}).predictions()
    assert "remark" not in table
    assert table.predicted[table["input"] == "wug"].tolist() == pytest.approx([0.5, 0.5])
