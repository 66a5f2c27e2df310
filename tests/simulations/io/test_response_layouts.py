"""The same responses with a row for each candidate, a row for each response, or in a table beside the tableaux."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stressdb
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.io.response_rows import RESPONSE_ROWS_NOTE
from stressdb.simulations.io.tableau_files import read_model

TABLEAUX = pd.DataFrame(
    [
        (f"w{item}", output, item * (index == 0), index % 2, index // 2)
        for item in (1, 2, 3)
        for index, output in enumerate("abc")
    ],
    columns=["input", "output", "A", "B", "C"],
)


def create_candidate_rows(trial_count=2):
    generator = np.random.default_rng(1)
    trials = pd.DataFrame(
        [(speaker, 10 + item, f"w{item}") for speaker in range(1, 9) for item in (1, 2, 3) for _ in range(trial_count)],
        columns=["subj", "item", "input"],
    )
    rows = trials.assign(given=generator.choice(list("abc"), len(trials))).merge(TABLEAUX)
    rows.insert(4, "frequency", (rows.pop("given") == rows.output).astype(int))
    return rows


ROWS = create_candidate_rows()
RESPONSES = ROWS[ROWS.frequency == 1].drop(columns="frequency")
EXPECTED = Counter(map(tuple, RESPONSES[["subj", "item", "input", "output"]].astype(str).values))


def write_csv(frame, name="file.csv"):
    frame.to_csv(name, index=False)
    return Path(name)


def write_lines(lines, name="file.csv"):
    Path(name).write_text(lines.replace("|", "\n"))
    return Path(name)


def count_responses(model, headings=("subj", "item")):
    observations, form_keys, counts = model.observations, list(model.tableaux.form_indices), Counter()
    for row in np.flatnonzero(observations.counts):
        levels = [observations.columns[name].levels[observations.columns[name].codes[row]] for name in headings]
        counts[*levels, *form_keys[observations.forms[row]]] += observations.counts[row]
    return counts


def rename_frequency(heading, values=(0, 1)):
    return ROWS.assign(frequency=np.array(values)[ROWS.frequency]).rename(columns={"frequency": heading})


LAYOUTS = {
    "candidates": ROWS,
    "sorted by candidate": ROWS.sort_values("output", kind="stable"),
    "shuffled": ROWS.sample(frac=1, random_state=1),
    "chosen": rename_frequency("chosen"),
    "selected": rename_frequency("Selected", ("FALSE", "TRUE")),
    "response marks, last": rename_frequency("response", (False, True)).iloc[:, [0, 1, 2, 3, 5, 6, 7, 4]],
    "responses": RESPONSES,
    "responses, shuffled": RESPONSES.sample(frac=1, random_state=1),
    "responses, so headed": RESPONSES.rename(columns={"output": "response"}),
    "responses with ones": ROWS[ROWS.frequency == 1],
    "responses, speakers last": RESPONSES.iloc[:, [2, 3, 4, 5, 6, 1, 0]],
    "counts without zeros": RESPONSES.value_counts(sort=False).reset_index(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_same_responses(layout):
    model = read_model(write_csv(LAYOUTS[layout]))
    assert count_responses(model) == EXPECTED
    assert (model.tableaux.constraints, len(model.tableaux.candidates), model.has_tokens) == (["A", "B", "C"], 9, True)
    assert (RESPONSE_ROWS_NOTE in model.reading_notes) == layout.startswith(("responses", "counts"))


@pytest.mark.parametrize("heading", ["output", "response"])
def test_response_table_gives_same_responses(heading):
    responses = RESPONSES[["subj", "item", "input", "output"]].rename(columns={"output": heading}).assign(rt=0.5)
    model = read_model(write_csv(TABLEAUX), write_csv(responses, "responses.csv"))
    assert count_responses(model) == EXPECTED
    assert ([language.name for language in model.languages], model.has_tokens) == (["responses"], True)
    assert model.reading_notes == ("Columns left out: 'rt'.",)


def test_shuffled_rows_keep_violations_of_each_speaker():
    rows = ROWS.assign(A=ROWS.A * (1 + ROWS.subj % 2))
    for frame in (rows, rows.sample(frac=1, random_state=2)):
        model = read_model(write_csv(frame))
        observations = model.observations
        assert np.diff(model.tableaux.first_row).tolist() == [3] * 6
        assert (model.tableaux.violations[observations.candidates] == frame[["A", "B", "C"]]).all(axis=None)
        assert model.counts.sum() == 48


def test_sorted_trials_with_parses_count_every_trial():
    lines = "input,output,hidden,n,A|x,a,p,1,1|x,a,p,1,1|x,a,q,1,2|x,a,q,1,2|x,b,b,0,0|x,b,b,0,0"
    assert read_model(write_lines(lines)).counts.tolist() == [[2, 0]]


@pytest.mark.parametrize(
    "frame",
    [
        TABLEAUX,
        TABLEAUX.rename(columns={"output": "response"}),
        pd.concat([TABLEAUX, TABLEAUX.iloc[[0, 3, 6]]]),
        ROWS.drop(columns="frequency"),
        ROWS.drop(columns="frequency").sample(frac=1, random_state=1),
        ROWS.drop(columns="frequency").iloc[2:],
    ],
)
def test_tableaux_without_frequencies_are_not_responses(frame):
    assert read_model(write_csv(frame)).languages == []


def test_response_rows_name_column_that_is_not_a_constraint():
    path = write_csv(RESPONSES.assign(rt=np.random.default_rng(1).integers(300, 900, len(RESPONSES))))
    with pytest.raises(StressdbError, match=r"'rt' is \d+ for the response .* on line \d+\. .* tableaux\.ignore"):
        read_model(path)
    assert count_responses(read_model(path, scales=["rt"])) == EXPECTED


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("output", "NA", "the response is 'NA'"), ("output", "", "the row has no candidate"), ("input", "", "no input")],
)
def test_response_rows_refuse_missing_values(column, value, message):
    responses = RESPONSES.reset_index(drop=True)
    responses.loc[4, column] = value
    with pytest.raises(StressdbError, match=f"line 6: .*{message}"):
        read_model(write_csv(responses))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("input,response|w1,a|w1,d", r"line 3: file\.csv has no candidate 'd' for 'w1'\. Choose from: a, b, c"),
        ("input,response|w1,a|w11,a", r"line 3: file\.csv has no input 'w11'\. Did you mean 'w1'"),
        ("input,response|w1,NA|w2,", r"line 2: the response is 'NA'.*\n.*line 3: the response is blank"),
        ("input,response|w1,a|,a", "line 3: the response has no input"),
        ("input,response|w1,a,b", "line 2: there are more cells"),
        ("input,response", "no responses"),
        ("input,key|w1,a", "neither a Praat file nor a table of responses"),
    ],
)
def test_invalid_response_table(lines, message):
    with pytest.raises(StressdbError, match=message):
        read_model(write_csv(TABLEAUX), write_lines(lines, "responses.csv"))


@pytest.mark.parametrize("has_violations", [True, False])
def test_word_frequency_is_not_a_count_of_responses(has_violations):
    responses = RESPONSES.rename(columns={"output": "response"}).assign(frequency=RESPONSES.item * 70)
    paths = [write_csv(responses)]
    if not has_violations:
        paths = [write_csv(TABLEAUX), write_csv(responses.drop(columns=list("ABC")), "responses.csv")]
    with pytest.raises(StressdbError, match="'frequency' has one value for each input"):
        read_model(*paths)
    assert count_responses(read_model(*paths, scales=["frequency"])) == EXPECTED


def test_response_table_refuses_ambiguous_input():
    tableaux = write_lines("input,output,A|x,a,1|x,b,0|x,a,2|x,b,0")
    with pytest.raises(StressdbError, match="two tableaux for 'x'"):
        read_model(tableaux, write_lines("input,response|x,a", "responses.csv"))


def test_covariates_come_from_either_file():
    tableaux = write_lines("input,output,n,A,density|x,a,5,1,0.5|,b,2,0,|y,a,1,2,7|,b,1,0,")
    responses = write_lines("group,word,response,count|1,y,b,2|2,x,a,3|2,y,a,1", "responses.csv")
    model = read_model(tableaux, responses, effects=["group"], scales=["density"])
    expected = {("1", "7.0", "y", "b"): 2, ("2", "0.5", "x", "a"): 3, ("2", "7.0", "y", "a"): 1}
    assert count_responses(model, ["group", "density"]) == expected
    assert any("frequencies in tableaux.file were not used" in note for note in model.reading_notes)
    with pytest.raises(StressdbError, match=r"effects names 'grop'.* Did you mean 'group'"):
        read_model(tableaux, responses, effects=["grop"], scales=["density"])


def test_response_table_teaches_praat_grammar_with_hidden_structure():
    Path("grammar.txt").write_text(r'"ooTextFile" "OTGrammar" 1 "A" 1 1 0 1 "x" 3 "a \-> p" 1 "a \-> q" 2 "b" 0')
    responses = write_lines("speaker,input,response|s,x,a|t,x,b|t,x,a", "responses.csv")
    assert read_model(Path("grammar.txt"), responses, effects=["speaker"]).counts.tolist() == [[2, 1]]


def test_fits_of_layouts_agree():
    separate = stressdb.run(write_csv(TABLEAUX), {"tableaux.teacher": RESPONSES.iloc[:, :4]}, mirror=False)
    for frame in (ROWS, RESPONSES):
        assert stressdb.run(frame, mirror=False).grammar() == pytest.approx(separate.grammar(), abs=1e-5)
