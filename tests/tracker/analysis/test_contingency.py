"""2×2 tables from users' files."""

from pathlib import Path

import pytest

import stressdb
from stressdb import StressdbError


@pytest.mark.parametrize(
    "content",
    [
        "63,12\n27,53",
        "x,0,1\n0,63,12\n1,27,53",
        "My table\n;LR;RL\nleft;63;12\nright;27;53\n",
        "side\tLR\tRL\tTotal\nleft\t63\t12\t75\nright\t27\t53\t80\nTotal\t90\t65\t155",
    ],
)
def test_table_is_read_from_file(content):
    Path("table.csv").write_text(content)
    assert stressdb.contingency("table.csv").equals(stressdb.contingency())


@pytest.mark.parametrize("content", [",left,right\n1,27\n2,5", "1,2\n3,4\n5,6", "1,2,3\n4,5,6", "a,1,2\nb,3,4\nc,5,6"])
def test_table_of_wrong_shape_is_rejected(content):
    Path("table.csv").write_text(content)
    with pytest.raises(StressdbError, match="two rows"):
        stressdb.contingency("table.csv")
