"""Token counts of files with duplicate rows, as read and as reported in a summary."""

from pathlib import Path

import pytest
from support.tableau_files import read_content


@pytest.mark.parametrize(
    ("rows", "expected_counts"),
    [
        ("bad,bad,4,1,0|,ba,,0,2|,ba,,0,2", [4, 0]),
        ("bad,bad,4,1,0|,ba,3,0,2|,bad,1,1,0", [5, 3]),
        ("bad,bad,4,1,0|bad,bad,1,1,0|,ba,3,0,2", [5, 3]),
        ("bad,bad,4,1,0|,ba,3,0,2|bad,ba,2,0,2", [4, 5]),
    ],
)
def test_duplicate_row_is_merged_with_a_note(rows, expected_counts):
    model = read_content(f"input,output,frequency,A,B|{rows}".replace("|", "\n"))
    assert (model.tableaux.inputs, model.tableaux.candidates) == (["bad"], ["bad", "ba"])
    assert model.counts.tolist() == [expected_counts]
    assert any("Repeated candidates" in note for note in model.reading_notes)


def test_summary_does_not_count_tokens_of_generated_languages(cli):
    Path("data.csv").write_text("input,output,frequency,A,B\nx,a,4,1,0\nx,b,0,0,1\ny,a,0,3,0\ny,b,3,0,1")
    output = cli("run", "data.csv", "--set", "typology.factorial=hg", "--no-mirror").out
    assert "4 candidates, 7 tokens" in " ".join(output.split())
