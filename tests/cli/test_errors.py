"""Invalid command lines report the cause, and modify nothing."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.runs import SMALL_SETTINGS, as_options, run_small_study


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run windws", "Did you mean 'windows'?"),
        ("run --set lerners=5", "Did you mean 'learners'?"),
        ("run --set learning.rat=1", "Did you mean 'learning.rate'?"),
        ("run --set lerning.rate=1", "Did you mean 'learning.rate'?"),
        ("run --set rate=1", "Did you mean 'learning.rate'?"),
        ("run --set learning=1", "a table of settings"),
        ("run --set learning.parse=bset", "Did you mean 'best'?"),
        ("run --set learning.rate=-1", "greater than 0"),
        ("run --set learning.rate=nan", "finite"),
        ("run --set learning.rate=0,1", "learning.rate cannot be '0,1'"),
        ("run --set learning.floor=5 --set learning.initial=1", "below learning.floor"),
        ("run --set learners=2.5", "valid integer"),
        ("run --set learners=true", "valid integer"),
        ("run --set learners=90000000", "the limit is 100,000,000"),
        ("run --set words=10000000000", "words in all; the limit"),
        ("run --set lengths.min=9", "above lengths.max"),
        ("run --set teachers=window-rigt-3", "Did you mean 'window-right-3'?"),
        ("run --set grammar.constraints=WPS", "Did you mean 'WSP'?"),
        ("run --set grammar.candidates=strings", "refers to feet"),
        ("run --set grammar.own.X=1?2", "Cannot read the pattern"),
        ("run --set languages.x.rule=window", "needs `side`"),
        ("run --set typology.gap=9", "Unknown group"),
        ("run tesar-smolensky --set typology.gap=typo", "Unknown group"),
        ("run --set lengths.learners=5", "above the first table"),
        ("run --set learning.sigma=2", "prior.sd (of a Gaussian prior), learning.noise"),
        (
            "run --set chains.teachers=2",
            "[chains] has generations, transmit, start, size, parents. If you mean the names",
        ),
        ("run --set grammar.foo=2", "[grammar] has candidates"),
        ("run --set grammar.candidates=one-stress", 'Set grammar.align_head = "syllable"'),
        ("run --set learners", "KEY=VALUE"),
        ("run --vary learning.rate=0.1,-1", "greater than 0"),
        ("run --name 12", "cannot be a number"),
        ("run --workers 0", "from 1 to"),
        ("run --format xml", "xml"),
        ("run --db mysql://127.0.0.1/x", "postgresql://"),
        ("run broken.toml", "line 2"),
        ("run loop.toml", "extends itself"),
        ("run empty.toml", "no languages"),
        ("run --store broken.toml/store", "Cannot make the store"),
        ("analyze", "There is no store"),
        ("runs", "There is no store"),
        ("sync", "There is no store"),
        ("db upgrade", "There is no store"),
        ("tableau --weights WPS=1", "Did you mean 'WSP'?"),
        ("tableau --weights WSP", "NAME=NUMBER"),
        ("studies window", "Did you mean 'windows'?"),
        ("analyse", "analyze"),
    ],
)
def test_invalid_command_reports_cause_and_writes_nothing(command, message, cli):
    files = {"broken.toml": "words = 1\nlearners = = 2", "loop.toml": 'extends = "loop.toml"', "empty.toml": ""}
    for name, content in files.items():
        Path(name).write_text(content)
    result = cli(*command.split(), code=2)
    assert message in result.err
    assert (result.out, {path.name for path in Path().iterdir()}) == ("", set(files))


def test_invalid_run_arguments_report_cause(cli):
    run_small_study(name="baseline")
    for command, message in [
        ("show basline", "Did you mean 'baseline'?"),
        ("show 99999999999999999999", "Unknown run"),
        ("analyze basline", "Did you mean 'baseline'?"),
        ("analyze fti", "Did you mean 'fit'"),
        ("analyze curves --teacher window-right-9", "Did you mean"),
        ("analyze confusion --generation 0", "whole number from 1"),
        ("analyze fit --counts kagr", "Did you mean 'kager'?"),
        ("analyze flip", "orientation-ngram"),
        ("analyze curves --plot figure.jpg", ".pdf, .svg or .png"),
        ("analyze curves --plot absent/figure.pdf", "Cannot write"),
        ("extend 1", "--learners N"),
        ("tableau --teacher fixed-left-3 --learner 99", "learners 1 to 12"),
        ("export --format otsoft", "one teacher"),
    ]:
        assert message in cli(*command.split(), code=2).err


@pytest.mark.parametrize("foreign", [False, True])
def test_non_store_file_is_not_modified(foreign, cli):
    Path("stressdb-store").mkdir()
    file = Path("stressdb-store/stressdb.sqlite")
    if foreign:
        with closing(sqlite3.connect(file)) as database:
            database.execute("CREATE TABLE addresses (name TEXT)")
    else:
        file.write_text("notes " * 100)
    before = file.read_bytes()
    for command in (["run", *as_options(SMALL_SETTINGS)], ["runs"]):
        assert ("another program's" if foreign else "not a database") in cli(*command, code=2).err
    assert file.read_bytes() == before


def test_each_file_error_is_on_separate_line(cli):
    Path("bad.csv").write_text("Input,Output,Frequency,A\nx,a,1,one\nx,b,0,two\n")
    output = cli("run", "bad.csv", code=2).err
    assert "\\n" not in output
    assert [("one" in line, "two" in line) for line in output.splitlines()[-2:]] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("tableau 3", "write --run 3."),
        ("check mine", "Did you mean 'mine.toml'?"),
        ("run --x", "--x. See --help."),
        ("check --theory edl", "Choose from: ot, hg, maxent."),
        ("typology --set lengths.max=3 --input LLLLL", "Set lengths.max=5"),
        ("tableau --weights WSP>>WSP", "names a constraint twice"),
    ],
)
def test_error_suggests_correction(cli, arguments, advice):
    Path("mine.toml").write_text('extends = "windows"')
    assert advice in cli(*arguments.split(), code=2).err
