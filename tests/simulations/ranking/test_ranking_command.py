"""`stressdb ranking` on small files whose answers are known."""

import shlex
import shutil
from pathlib import Path

import docx
import pytest
from support import ROOT
from support.manual import read_code_blocks

import stressdb
from stressdb.simulations.ranking import choices

BOUNDED_WINNER = "input,output,frequency,A,B\nx,good,0,1,0\nx,typo,1,1,1\ny,p,1,0,1\ny,q,0,1,0\n"
DELETION = ROOT / "examples/deletion.txt"


def write_conditions(constraints, *conditions):
    """Write a file with an input for each condition, which is a string of W, L and `.`."""
    lines = [f"input,output,frequency,{constraints}"]
    for index, marks in enumerate(conditions):
        for name, frequency, violated in [("winner", 1, "L"), ("loser", 0, "W")]:
            lines.append(f"i{index},{name},{frequency}," + ",".join(str(int(mark == violated)) for mark in marks))
    Path("conditions.csv").write_text("\n".join(lines))
    return "conditions.csv"


def format_strata(*arguments, **options):
    strata = stressdb.ranking(*arguments, **options).groupby("stratum").constraint
    return " ≫ ".join(", ".join(names) for _, names in strata)


def list_dominations(table):
    """Return each condition of `table` as the names of its Ws and of its Ls."""
    return {tuple(", ".join(row.index[row == mark]) for mark in "WL") for _, row in table.iterrows()}


def test_ilokano_matches_otsoft(peer_data):
    file, bottom = peer_data / "tableaux/otsoft-ilokano.txt", "Dep ≫ Ident(syllabic), Ident(high)"
    assert [format_strata(file, method=method) for method in ("rcd", "bcd", "lfcd")] == [
        f"Dep(h), Dep(+cons), Max, Max-stem, *VV, Ident(low), *Nonhigh glide ≫ {bottom}",
        f"*VV, *Nonhigh glide ≫ Dep(h), Dep(+cons), Max, Max-stem, Ident(low) ≫ {bottom}",
        f"*VV, *Nonhigh glide ≫ Dep(h), Dep(+cons), Max-stem, Ident(low) ≫ Max ≫ {bottom}",
    ]
    assert list_dominations(stressdb.ranking(file, show="conditions")) == {
        *((name, "Dep") for name in ("*Nonhigh glide", "Ident(low)", "*VV", "Max")),
        ("Dep", "Ident(syllabic), Ident(high)"),
    }
    table = stressdb.ranking(file, show="necessity")
    assert table.constraint[~table.necessary].tolist() == ["Max-stem", "Ident(syllabic)", "Ident(high)"]
    assert table.removable_together.equals(~table.necessary)


def test_bcd_selects_the_smallest_set_and_then_the_longest_cascade():
    smallest = write_conditions("Max1,Max2,Max3,M", "W.WL", ".WWL")
    assert format_strata(smallest, method="bcd") == "Max3 ≫ M ≫ Max1, Max2"
    cascade = write_conditions("Max1,Max2,M1,M2,M3", "W.L..", ".W.L.", "...WL")
    assert format_strata(cascade, method="bcd") == "Max2 ≫ M2 ≫ M3 ≫ Max1 ≫ M1"


def test_lfcd_selects_the_constraints_with_the_fewest_helpers():
    file = write_conditions("Max1,Max2,Max3,M", "W..L", "WW.L", "W.WL", ".WWL")
    assert format_strata(file, method="lfcd") == "Max1 ≫ Max2, Max3 ≫ M"


def test_faithfulness_is_reported_and_can_be_named(cli):
    file = write_conditions("Parse,MAX-IO,*Coda", "W.L")
    assert "Taken as faithfulness: MAX-IO." in cli("ranking", file, "--method", "bcd").err
    assert format_strata(file, method="bcd", settings={"grammar.faithfulness": "Parse"}) == "MAX-IO ≫ Parse ≫ *Coda"
    assert "Did you mean 'Parse'" in cli("ranking", file, "--set", "grammar.faithfulness=Pars", code=2).err


def test_run_stores_faithfulness_only_if_it_is_set():
    settings = {"grammar.faithfulness": "Max"}
    assert stressdb.run(DELETION, settings, mirror=False).study.grammar.faithfulness == ["Max"]
    assert "grammar.faithfulness" not in stressdb.study(DELETION).to_parameters()


def test_conflict_is_smaller_than_the_first_minimal_one(cli):
    result = cli("ranking", write_conditions("A,B,C,D", "WL..", ".WL.", "L.W.", "..WL", "..LW"), "--format", "csv")
    assert [row["input"] for row in result.csv()] == ["i3", "i4"]
    assert "No conflict is smaller" in result.err
    assert "No weights of 0 or more give" in result.err


def test_gang_effect_has_weights_and_no_diagram(cli):
    Path("gang.csv").write_text("input,output,frequency,X,Y\n1,A,1,0,1\n1,B,0,1,0\n2,C,0,0,2\n2,D,1,1,0\n")
    result = cli("ranking", "gang.csv", "--to", "gang.docx", "--plot", "gang.png", code=2)
    assert "Weights give gang in Harmonic Grammar: X=3,Y=2." in result.err
    assert "it has no Hasse diagram" in result.err
    assert docx.Document("gang.docx").paragraphs[0].text == "Conflict"


def test_bounded_winner_is_named_and_negative_weights_are_not_advised(cli):
    Path("bounded.csv").write_text(BOUNDED_WINNER)
    for arguments in (["check"], ["check", "--theory", "ot"], ["ranking"], ["run", "--no-mirror"]):
        result = cli(*arguments, "bounded.csv")
        assert "x → typo is harmonically bounded by good" in result.out + result.err
        assert "learning.floor" not in result.out + result.err


def test_each_table_says_that_there_are_several_choices(cli):
    for table in ("strata", "conditions", "tableaux", "comparative", "choices"):
        result = cli("ranking", DELETION, "--show", table)
        assert "has 5 consistent choices" in result.err
        assert ("This is choice 1 only" in result.err) == (table in ("tableaux", "comparative"))
    assert "from 1 to 5 for deletion, got 6" in cli("ranking", DELETION, "--choice", 6, code=2).err
    assert list_dominations(stressdb.ranking(DELETION, show="conditions", likeliest=True)) == {
        ("Max-Prevocalic", "*Complex"),
        ("Max-Final", "*Complex"),
        ("*Complex", "Max"),
    }


def test_variant_that_no_ranking_gives_is_named():
    Path("variant.csv").write_text("input,output,frequency,A,B\nx,p,5,0,1\nx,q,3,1,0\ny,r,9,0,1\ny,s,0,1,0\n")
    assert "no choice has them: x → q." in stressdb.ranking("variant.csv").attrs["notes"][0]


def test_generated_languages_have_their_own_bases():
    languages = stressdb.typology(DELETION)
    for language in languages.itertuples():
        table = stressdb.ranking(DELETION, language.language, show="tableaux")
        assert table.candidate[table.optimal].tolist() == list(language[-3:])


def test_several_teachers_are_listed_and_those_without_a_ranking_are_named(cli):
    table = stressdb.ranking("windows", ["fixed-right-2", "window-right-4"])
    assert (set(table.teacher), table.attrs["no_ranking"]) == ({"fixed-right-2"}, ["window-right-4"])
    assert "needs one teacher" in cli("ranking", "windows", "--plot", "all.png", code=2).err


def test_limits_are_stated(cli, monkeypatch):
    assert "exceeded its limit of 0 seconds" in cli("ranking", DELETION, "--seconds", 0, code=2).err
    monkeypatch.setattr(choices, "MAX_CHOICES", 4)
    with pytest.raises(stressdb.StressdbError, match=r"than the limit of 4.*--likeliest"):
        stressdb.ranking(DELETION)


def test_manual_examples(cli):
    shutil.copy(ROOT / "examples/yawelmani.txt", ".")
    (_, commands), (_, program) = read_code_blocks("ranking")
    assert all(cli(*shlex.split(line, comments=True)[1:]).out for line in commands.splitlines())
    exec(program, {})
    document = docx.Document("analysis.docx")
    cells = {cell.text for table in document.tables for row in table.rows for cell in row.cells}
    assert {"☞", "*!", "W", "ta.xakʼ"} <= cells
    assert len(document.inline_shapes) == len(docx.Document("section.docx").inline_shapes) == 1
    assert Path("hasse.pdf").exists()


def test_necessity_follows_the_selected_choice():
    def list_unnecessary(**options):
        table = stressdb.ranking(DELETION, show="necessity", **options)
        return table.constraint[~table.necessary].tolist()

    assert (list_unnecessary(), list_unnecessary(choice=2)) == (["Max-Prevocalic", "Max-Final"], ["Max"])


def test_bounded_winner_is_named_if_another_weight_is_at_the_floor(cli):
    Path("bounded.csv").write_text("input,output,frequency,A,B\nx,a,0,1,0\nx,b,1,1,1\nx,c,0,0,2\n")
    summary = cli("run", "bounded.csv", "--no-mirror").out
    assert "x → b is harmonically bounded by a" in summary
    assert "learning.floor" not in summary


@pytest.mark.parametrize(("violations", "is_bounded_in_hg"), [("1,1", False), ("2,2", True)])
def test_collectively_bounded_winner_is_named(cli, violations, is_bounded_in_hg):
    Path("bounded.csv").write_text(f"input,output,frequency,A,B\nx,a,0,3,0\nx,b,1,{violations}\nx,c,0,0,3\n")
    text = "x → b is collectively bounded by a and c"
    assert text in cli("ranking", "bounded.csv").err
    assert text in cli("check", "bounded.csv", "--theory", "ot").out
    assert (text in cli("check", "bounded.csv").out) == is_bounded_in_hg


def test_input_without_a_winner_is_named(cli):
    Path("partial.csv").write_text("input,output,frequency,A,B\nx,a,1,0,1\nx,b,0,1,0\ny,c,0,0,1\ny,d,0,1,0\n")
    assert "has no winner for them: y." in cli("ranking", "partial.csv").err


def test_document_has_selected_inputs_and_no_option_advice(cli):
    cli("ranking", DELETION, "--input", "west", "--to", "deletion.docx")
    document = docx.Document("deletion.docx")
    text = " ".join(paragraph.text for paragraph in document.paragraphs)
    assert "This is choice 1 only." in text
    assert "--" not in text
    assert [cell.text for table in document.tables for cell in table.rows[0].cells if "/" in cell.text] == ["/west/"]
