"""Grammars and teachers in the variants of Praat's layout that Jarosz's programs read."""

from pathlib import Path

import pytest

from stressdb import StressdbError
from stressdb.simulations.io.tableau_files import read_model

GRAMMARS = {
    "colon and labels": (
        '2 constraints:\nconstraint [1]: "*Coda" 4 90 *Coda\nconstraint [2]: "2Max" 3 90 2Max\n\n1 tableaus:\n'
        'input [1]: "bad" 2\n candidate [1]: "bad" 1 0\n candidate [2]: "ba" 0 2\n'
    ),
    "unquoted with tabs": (
        "2\tconstraints\nconstraint\t[1]:\t*Coda\t4\nconstraint\t[2]:\t2Max\t3\n\n1\ttableaus\n"
        "input\t[1]:\tbad\t2\n\tcandidate\t[1]:\tbad\t1\t0\n\tcandidate\t[2]:\tba\t0\t2\n"
    ),
    "unquoted with spaces": (
        "2 constraints\r\nconstraint [1]: *Coda 4 90\r\nconstraint [2]: 2Max 3\r\n1 tableaus\r\n"
        "input [1]: bad 2\r\n candidate [1]: bad 1 0\r\n candidate [2]: ba 0 2"
    ),
}
TEACHERS = {
    "quoted": '2 pairs\n"-"\t"bad"\t5\t1\tbad\n"-"\t"ba"\t2\t1\tbad\n',
    "unquoted with tabs": "2\tpairs\n-\tbad\t5\t1\tbad\n-\tba\t2\t1\tbad\n",
    "unquoted with spaces": "2 pairs:\nbad bad 5 1 bad\nbad ba 2 1 bad\n",
}


def read_files(grammar, teacher):
    Path("grammar.txt").write_bytes(grammar.encode())
    Path("teacher.txt").write_bytes(teacher.encode())
    return read_model(Path("grammar.txt"), Path("teacher.txt"))


@pytest.mark.parametrize("grammar", GRAMMARS)
@pytest.mark.parametrize("teacher", TEACHERS)
def test_variants_give_same_model(grammar, teacher):
    model = read_files(GRAMMARS[grammar], TEACHERS[teacher])
    tableaux = model.tableaux
    assert (tableaux.constraints, tableaux.inputs, tableaux.forms) == (["*Coda", "2Max"], ["bad"], ["bad", "ba"])
    assert tableaux.violations.tolist() == [[1, 0], [0, 2]]
    assert (model.counts.tolist(), model.file_weights.tolist()) == ([[5, 2]], [4, 3])


@pytest.mark.parametrize("form", ["[L1 L]", "010", "<b>a"])
def test_unquoted_field_between_tabs_may_be_any_text(form):
    texts = (variants["unquoted with tabs"].replace("\tba\t", f"\t{form}\t") for variants in (GRAMMARS, TEACHERS))
    model = read_files(*texts)
    assert (model.tableaux.forms, model.counts.tolist()) == (["bad", form], [[5, 2]])


def test_missing_violation_is_an_error():
    with pytest.raises(StressdbError, match="violations of '2Max' by candidate 'ba'"):
        read_files(GRAMMARS["unquoted with tabs"].replace("0\t2\n", "0\n"), TEACHERS["quoted"])


@pytest.mark.parametrize("name", ["jarosz-colon.txt", "jarosz-unquoted.txt"])
def test_peer_files(peer_data, name):
    model = read_model(peer_data / "faults" / name, peer_data / "faults/jarosz-colon-teacher.txt")
    assert (model.tableaux.violations.tolist(), model.counts.tolist()) == ([[0, 1], [1, 0]], [[3, 1]])
