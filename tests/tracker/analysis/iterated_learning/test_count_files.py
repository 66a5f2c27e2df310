"""Typological counts from users' files."""

from pathlib import Path

import pytest

from stressdb import StressdbError
from stressdb.tracker.analysis.iterated_learning.count_files import read_cells


@pytest.mark.parametrize(
    "content",
    [
        "2,121\n3,39",
        "Kager 2012\nsize;count\n2;121\n3;39\n4;0\nTotal;160\n",
        "edge\tsize\tcount\nfinal\t2\t82\nfinal\t3\t38\ninitial\t2\t39\ninitial\t3\t1",
        "count,group\n121,2\n39,3",
        "size,n,percent,source\n2,121,76,Kager\n3,39,24,Kager",
    ],
)
def test_counts_file_layouts_give_same_fit(paper_run, content):
    Path("counts.csv").write_text(content)
    assert paper_run.fit("counts.csv").equals(paper_run.fit("kager"))


@pytest.mark.parametrize(
    "content",
    ["group,count\n2,121*\n3,39", "2,121 languages\n3,39", "size,count\n2,\n3,39", "2,121,76\n3,39,24", "size,n\n,121"],
)
def test_unparsable_count_raises_with_line_number(paper_run, content):
    Path("counts.csv").write_text(content)
    with pytest.raises(StressdbError, match=r"line \d"):
        paper_run.fit("counts.csv")


def test_blank_contingency_cell_raises():
    Path("cells.csv").write_text("side,a,b\nleft,,30\nright,5,14")
    with pytest.raises(StressdbError, match="line 2: a count is blank"):
        read_cells(Path("cells.csv"))
