"""The columns of `typology.table` are classified by their cells."""

from pathlib import Path

import pytest
from support.simulations import build_study_model

from stressdb import StressdbError


def read_languages(lines):
    Path("languages.csv").write_text(lines.replace("|", "\n"))
    model = build_study_model("windows", {"languages": False, "typology.table": "languages.csv", "lengths.max": 3})
    return {name: model.get_language_forms(name) for name in model.language_indices}


@pytest.mark.parametrize(
    ("lines", "ignored_label"),
    [
        ("first,last,shape|10,01,LL|100,001,LLL|100,001,LHL", None),
        ("first,UR,last|[L1 L],[L L],[L L1]|[L1 L L],[L L L],[L L L1]|[L1 H L],[L H L],[L H L1]", None),
        ("input,first,Remarks,last|LL,10,see p. 12,01|LLL,100,,001|LHL,100,H,001", "'Remarks'"),
        ("input,first,last,Anmerkung|LL,10,01|LLL,100,001|LHL,100,001", "'Anmerkung'"),
        (",input,first,last|1,LL,10,01|2,LLL,100,001|3,LHL,100,001", "column 1"),
        ("size,input,first,last|2,LL,10,01|3,LLL,100,001|3,LHL,100,001", "'size'"),
        ("input,first,last,count|LL,10,01,357|LLL,100,001,100|LHL,100,001,48", "'count'"),
        ("word,input,first,last|pata,LL,10,01|pataka,LLL,100,001|pataaka,LHL,100,001", "'word'"),
        ("input,praat,first,last|LL,[L L],10,01|LLL,[L L L],100,001|LHL,[L H L],100,001", "'praat'"),
    ],
)
def test_layouts_give_same_languages(lines, ignored_label, caplog):
    assert read_languages(lines) == {
        "first": {"LL": "10", "LLL": "100", "LHL": "100"},
        "last": {"LL": "01", "LLL": "001", "LHL": "001"},
    }
    assert (f"overt forms: {ignored_label}." in caplog.text) if ignored_label else ("left out" not in caplog.text)


def test_heading_does_not_exclude_a_column_of_forms():
    assert read_languages("input,Remarks|LL,10|LLL,") == {"Remarks": {"LL": "10"}}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("input,a,b|LL,10,1|LLL,100,1", "line 2: '1' in column 3 .* leading zeros"),
        ("input,a|LL,10|LLL,1O0|LHL,unknown", "line 3: '1O0' in column 2"),
        ("input,a,b|LL,10,1-0|LLL,100,1-0-0", "line 2: '1-0' in column 3"),
        ("LL,10,01|LLL,100,001", "first row of headings"),
        ("LL,10,,|LLL,100,,", "first row of headings"),
        ("LL,10,see above|LLL,100,rare", "first row of headings"),
        ("input,a,a|LL,10,01", "another name for each language"),
        ("input,,a|LL,10,01", "column 2 has overt forms, but no language's name"),
        ("a,input|10,LL|01,[L L]", "line 2: the input 'LL' has more than one row"),
        ("input,a|LL,10|,01", "line 3: the row has a form, but no input"),
        ("word,a|pata,10", "no column of inputs"),
        ("input,Remarks|LL,rare", "no column of overt forms"),
    ],
)
def test_invalid_table_is_refused(lines, message):
    with pytest.raises(StressdbError, match=message):
        read_languages(lines)
