"""The layouts of word lists."""

from pathlib import Path

import pandas as pd
import pytest
from support.word_lists import describe_words, read_word_list

from stressdb import StressdbError


def read_words(text, name="words.csv", **settings):
    Path(name).write_text(text, encoding="utf-8")
    return read_word_list(name, **settings)


def get_entries(words):
    return [(*word.shape, word.frequency) for word in words.words]


@pytest.mark.parametrize(
    "text",
    [
        "word,frequency\na.ˈmiː.kus,3\nˈka.li,2\n",
        "My list\n\nFreq;Gloss;Word\n3;friend, ally;a.ˈmiː.kus\n2;dog;ˈka.li\n5;;Total\n",
        "word\tIPA\tcount\namicus\ta.ˈmiː.kus\t3\nword\tIPA\tcount\nkali\tˈka.li\t2",
        "word,stress,frequency\na.miː.kus,010,3\nˈka.li,initial,2",
        "word,syllables,stress,frequency\namicus,a.miː.kus,010,3\nkali,ka-li,10,2",
        "syllables,stress,frequency\nLHH,010,3\nLL,10,2",
        "syllables,stress,frequency\nl h h,10,3\n2,1-0,2",
    ],
)
def test_headed_layouts_give_same_words(text):
    words = read_words(text)
    assert (get_entries(words), words.excluded_words) == ([("LHH", "010", 3), ("LL", "10", 2)], [])


def test_other_fraction_disambiguates_three_decimals():
    assert [word.frequency for word in read_words("word,frequency\nˈka.li,25.125\nˈta,0.125").words] == [25.125, 0.125]


def test_leading_zeros_are_restored():
    pd.DataFrame({"syllables": ["LHL", "LL"], "stress": [10, 10]}).to_excel("words.xlsx", index=False)
    words = read_word_list(Path("words.xlsx"), "both")
    assert (get_entries(words), "zeros were put first" in words.notes[0]) == (
        [("LHL", "010", 1), ("LL", "10", 1)],
        True,
    )


@pytest.mark.parametrize(
    "text",
    [
        ';;; A dictionary; of a kind\n"QUOTE  K W OW1 T\n#HASH  HH AE1 SH\nABOUT  AH0 B AW1 T\nABOUT(1)  B AW1 T',
        "a EY1 # letter, name\nb B IY1 # letter, name\nabout\tAH0 B AW1 T\nabout(2) B AW1 T",
        "# mine\nword,,\nˈta,,\n'ka,,\nta.'ka,,\n",
    ],
)
def test_lists_without_headings(text):
    words = read_words(text, heavy="none")
    assert (get_entries(words), words.excluded_words) == ([("L", "1", 1), ("L", "1", 1), ("LL", "01", 1)], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ˈka.li,3\nˈpe.su,2", "line 1.* needs a first row of headings"),
        ("word,frequency\nˈka.li,many\nˈta,-1", "line 2: the frequency is 'many'(.|\n)*line 3.*negative"),
        ("word\tfrequency\nˈka.li\t1,500", "thousands or a fraction"),
        ("word\tfrequency\nˈka.li\t25.000\nˈta\t3", "line 2: .* thousands or a fraction"),
        ("word,syllables,stress\ncanada,3,1\nbanana,3,2", "a syllable's number"),
        ("word,uk,us\npata,ˈpa.ta,pa.ˈta", "several columns have stress marks.*'uk', 'us'.*lexicon.column"),
        ("Language_ID,Form\nx,ˈpa.ta\n,ˈpa.ta", "line 3: the Language_ID is blank"),
        ("word,freq,count\nˈka.li,1,1", "more than one column could be the frequency"),
        ("word,frequency\nˈka.li,1,500", "line 2: there are more cells than headings"),
    ],
)
def test_invalid_list_error_names_cause(text, message):
    with pytest.raises(StressdbError, match=message):
        read_words(text)


@pytest.mark.parametrize("text", ["pá-ta\nword\npa-tá", "WORD\tW ER1 D\nWORDY\tW ER1 D IY0\nA\tEY1"])
def test_entry_spelled_word_is_not_header(text):
    assert len(read_words(text).words) == 3


def test_unread_sheets_are_noted_and_selectable():
    with pd.ExcelWriter("words.xlsx") as book:
        for sheet, cells in {"Cover": ["draft"], "Nouns": ["word", "ˈka.li"], "Verbs": ["word", "ka.ˈli"]}.items():
            pd.DataFrame(cells).to_excel(book, sheet_name=sheet, index=False, header=False)
    default, selected = (read_word_list("words.xlsx", sheet=sheet) for sheet in (None, "Verbs"))
    assert (get_entries(default), get_entries(selected)) == ([("LL", "10", 1)], [("LL", "01", 1)])
    assert "not Cover, Verbs" in default.notes[0]


def test_non_unicode_encoding_is_noted():
    Path("words.txt").write_bytes("dó-mi-nus\ncá-sa".encode("cp1252"))
    assert "Western European" in read_word_list(Path("words.txt"), "both").notes[0]
    assert read_words("dó-mi-nus\ncá-sa").notes == read_words("'ka.li").notes == []


@pytest.mark.parametrize(
    "text",
    [
        "pata\t/ˈpata/, /paˈta/\nmolan\t/moˈlan/",
        "pata,'pa.ta\nmolan,mo.'lan",
        "# a comment\n'pa.ta;pata\nmo.'lan;molan",
        "Wort;Aussprache\npata;[ˈpa.ta] ~ [pa.ˈta]\nmolan;[mo.ˈlan]",
        "word,gloss,pro\npata,été,ˈpa.ta\nmolan,thé,mo.ˈlan",
        "word,gloss\npá-ta,été\nmo-lán,thé",
        "word,stress\npa.ta,Penult\nmo.lan,ult",
        "pata /ˈpata/ (UK)\nmolan /moˈlan/",
        "ˈpa.ta; pa.ˈta\nmo.ˈlan",
    ],
)
def test_pronunciations_are_found_in_any_column(text):
    assert describe_words(read_words(text)) == ["LL 10", "LH 01"]


@pytest.mark.parametrize(("heading", "column"), [("word,uk,us\n", "US"), ("entry,uk,us\n", "us"), ("", 3)])
def test_column_setting_selects_the_pronunciations(heading, column):
    assert describe_words(read_words(f"{heading}pata,ˈpa.ta,pa.ˈta", column=column)) == ["LL 01"]


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("backtick-secondary.csv", {}, ["LLLL 2010", "LLLL 1020", "LLLL 2010"]),
        ("apostrophe-after-vowel.txt", {}, ["LL 10"] * 5 + ["LL 01"]),
        ("ipa-y-diphthong.txt", {}, ["HL 10"] * 4),
        ("spaced-phones.csv", {}, ["LL 10"] * 20 + ["LL 01"] * 10 + ["H 1"] * 2),
        ("unmarked-default-stress.txt", {"unmarked": "penult"}, ["LL 10"] * 16 + ["LL 01"] * 3),
        ("undivided-ipa.tsv", {}, ["LLL 100", "LLLL 0100", "LLL 100", "LLL 001", "LLL 100", "LL 10"]),
        ("two-columns-no-heading.tsv", {}, ["LL 10", "LH 01", "LLL 100"]),
        ("pronunciation-headed-pro.csv", {}, ["LL 10", "LH 01", "LLL 100", "LLL 001", "LLL 010"]),
        ("stress-column-in-words.csv", {}, ["H 1", "LLL 100", "with a stress mark that belongs to no one syllable"]),
        ("brackets-tone-digits.txt", {}, ["LH 10", "LL 10", "LL 10"]),
    ],
)
def test_samples_of_public_lists(peer_data, name, settings, expected):
    assert describe_words(read_word_list(peer_data / "lexicons" / name, **settings)) == expected
