"""The syllables, weights and stresses of transcribed words."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.word_lists import describe_words, parse_words, read_word_list

from stressdb import StressdbError


def read_words(text, heavy="both", **options):
    return describe_words(parse_words(text.split(" | "), heavy, **options))


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    ("word", "shape"),
    [
        ("a.ˈmiː.kus", "LHH 010"),
        ("ˌa.ni.ˈmaː.li.a", "LLHLL 20100"),
        ("dó-mi-nus", "LLH 100"),
        ("aˈmi:.kus", "LHH 010"),
        ("/a.’mii.kus/", "LHH 010"),
        ("A–MĪ\u0301–KUS", "LHH 010"),
        ("à-ni-mā\u0301-li-a", "LLHLL 20100"),
        ("á-qua", "LL 10"),
        ("ˈdá.và", "LL 10"),
        ("k'a.ˈtʼaʰ", "LL 01"),
        ("ˈya.kay", "LH 10"),
        ("ˈty.t͡si˥", "LL 10"),
        ("ˈi̯a.kai̯", "LH 10"),
        ("ˈvlk.r̩", "HL 10"),
        ("śró-da", "LL 10"),
        ("мо-ло-ко\u0301", "LLL 001"),
        ("йо\u0301-гурт", "LH 10"),
        ("пись-мо\u0301", "HL 01"),
        ("άν-θρω-πος", "HLH 100"),
        ("δῶ-ρον", "HH 10"),
        ("týy-quu", "HH 10"),
        ("mun", "H 0"),
        ("ˈkya.ta", "HL 10"),
        ("ˈqua.ta", "HL 10"),
        ("ˈfa.tːo", "HL 10"),
        ("faˈtːo", "HL 01"),
        ("ˈfatːo", "HL 10"),
        ("ˈfatto", "HL 10"),
        ("ˈbʌtn̩", "LL 10"),
        ("ˈlaɪ̯n̩", "HL 10"),
        ("ˈmai̯a", "HL 10"),
        ("ˈka͡ita", "HL 10"),
        ("ˈkat͡sa", "LL 10"),
        ("ˈmāː.tā", "HL 10"),
        ("a.ˈmī.kus", "LHH 010"),
        ("m ˈa t a", "LL 10"),
        ("t ˈaɪ t ə", "HL 10"),
        ("mˈatanˌa", "LLL 102"),
        ("`ta.ki.'mo.la", "LLLL 2010"),
        ("lo-tà", "LL 01"),
        ("ко-ро'-ва", "LLL 010"),
        ("сота´", "LL 01"),
        ("пъ\u0301тник", "HH 10"),
        ("объе\u0301кт", "LH 01"),
        ("haʻále", "LLL 010"),
        ("día", "LL 10"),
        ("ˈm u tʃ o", "LL 10"),
        ("ɐbˈa\u200dʊt\u200dʃɐ", "LHL 010"),
        ("берёза", "LLL 010"),
        ("м'я\u0301со", "LL 10"),
        ("pŕsti", "HL 10"),
        ("\u200eˈka . li", "LL 10"),
    ],
)
def test_transcription_gives_weights_and_stress(word, shape, form):
    assert read_words(unicodedata.normalize(form, word)) == [shape]


@pytest.mark.parametrize(
    ("entry", "shape"),
    [
        ("B AH0 N AE1 N AH0", "LLL 010"),
        ("AH0 B AW1 T", "LH 01"),
        ("AY1", "H 1"),
        ("AH  AA1", "H 1"),
        ("aalborg AO1 L B AO0 R G # place, danish", "HH 10"),
        ("AX B AW1 T", "LH 01"),
        ("AH0 JH EH1 N D AH0", "LHL 010"),
        ("P AH0 L IY0 AA1", "LHH 001"),
    ],
)
def test_arpabet(entry, shape):
    assert read_words(entry) == [shape]
    assert read_words(entry, "none") == [shape.replace("H", "L")]


@pytest.mark.parametrize(
    ("heavy", "weights"), [("both", "LHHH"), ("long", "LHLH"), ("closed", "LLHH"), ("none", "LLLL")]
)
def test_weight_criteria(heavy, weights):
    assert read_words("ˈta.taː.tak.taik", heavy) == [f"{weights} 1000"]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("pá-ta | a-míkus", "not all divided"),
        ("ˈka.st.a", "no vowel"),
        ("má.'a.na", "apostrophe and acute accent"),
        ("pá-ta | tá-pa | l'a-mi-co", "with an apostrophe, in a list"),
        ("hmm HH M", "no vowel"),
        ("ˈka li", "a space"),
        ("ka1.li0", "'1', which is no letter"),
        ("ˈka.li^", "'^', which is no letter"),
        ("ˈka.li,ma", "',', which is no letter"),
        ("'kVp-bad", "capital letter"),
        ("ˈka.li | ˈta.ma | ka.liˈ", "belongs to no one syllable"),
        ("ka-li' | ta-ma' | 'ka-li", "belongs to no one syllable"),
        ("ˈქა.ლი", "vowels are not known"),
        ("vlkóvi", "may be a syllable"),
        ("молокО", "capital letter"),
        ("ba-NA-na", "capital letter"),
        ("(en)sˈɪti(de)", "language's code"),
        ("/ojú/", "tones"),
        ("ɛsɛ̀ | ɔmɔ́", "tones"),
    ],
)
def test_ambiguous_transcription_is_excluded(words, reason):
    assert reason in read_words(words)[-1]


def test_heavy_none_accepts_any_divided_script_and_silent_vowels():
    assert [read_words(word, "none") for word in ("ქა-ლი\u0301", "mis-táke")] == [["LL 01"]] * 2
    assert all("not all divided" in read_words(word, "none")[0] for word in ("საქართველო", "ˈकमला"))


def test_onsets_are_the_clusters_that_begin_words_unless_they_are_listed():
    words = "ˈpatra | ˈpasta | ˈpanstra | ˈtrapa"
    assert read_words("ˈttapa | ˈfatto") == ["LL 10", "HL 10"]
    assert read_words(words) == ["LL 10", "HL 10", "HL 10", "LL 10"]
    assert read_words(words, onsets=["st"]) == ["HL 10", "LL 10", "HL 10", "LL 10"]
    assert read_words(words, onsets=["none"]) == ["HL 10", "HL 10", "HL 10", "LL 10"]


def test_stress_mark_is_a_boundary_only_if_the_list_puts_it_before_the_syllable():
    assert read_words("ˈpata | desˈin") == ["LL 10", "HH 01"]
    assert read_words("pˈata | desˈin") == ["LL 10", "LH 01"]


def test_adjacent_vowels_need_a_setting_if_they_are_common():
    with pytest.raises(StressdbError, match=r"in 2 words of 2: ai \(1\), ea \(1\).*lexicon.diphthongs"):
        read_words("ˈpaita | ˈpea")
    assert read_words("ˈpaita | ˈpea", diphthongs="ai") == ["HL 10", "LL 10"]
    assert read_words("ˈpaita | ˈpea", diphthongs="none") == ["LLL 100", "LL 10"]
    assert "in 1 word, and they were read as two: ea (1)" in parse_words(["ˈpata"] * 99 + ["ˈpea"]).notes[-1]
    with pytest.raises(StressdbError, match="two or three vowels, got 'aj'"):
        read_words("ˈpaita", diphthongs="aj")


def test_apostrophe_between_syllables_needs_a_setting():
    with pytest.raises(StressdbError, match=r"lexicon\.apostrophe"):
        read_words("ма'ла | ко'на")
    assert [read_words("ма'ла", apostrophe=side) for side in ("before", "after")] == [["LL 01"], ["LL 10"]]
    assert read_words("má'a | 'ána", apostrophe="letter") == ["LL 10", "LL 10"]


def test_accents_are_tones_if_the_list_has_them_beside_stress_marks():
    assert read_words("ˈpa.tá | pa.tá") == [
        "LL 10",
        'with accents, which are tones here unless lexicon.notation is "spelling"',
    ]
    assert "neither stress nor length: ◌\u0301 ⁵" in parse_words(["ˈpa.tá", "ˈpa⁵"]).notes[0]


def test_americanist_y_is_a_consonant_with_a_note():
    assert "y beside a vowel was read as a consonant" in parse_words(["ˈya.kay"]).notes[0]
    assert read_words("ˈya.ka", notation="ipa") == read_words("ˈya.ka | ˈty")[:1] == ["HL 10"]


def test_missing_dots_do_not_merge_syllables():
    words = "ˈlaɪən | ˈvɪd.ioʊ | ˈsɪ.ti | ˈbʌ.tə"
    assert read_words(words, diphthongs="aɪ,oʊ")[:2] == ["HH 10", "HLH 100"]
    assert parse_words(words.split(" | ")).describe_assumptions()["one syllable"] == "aɪə, ioʊ"
    with pytest.raises(StressdbError, match=r"lexicon\.diphthongs"):
        read_words(f"{words} | ˈkænədə")


def test_default_stress_keeps_secondaries_and_needs_the_meaning_of_apostrophes():
    assert read_words("ˌkalimata", unmarked="penult") == ["LLLL 2010"]
    with pytest.raises(StressdbError, match=r"lexicon\.apostrophe"):
        read_words("'ohana | aloha", unmarked="penult")
    assert read_words("'ohana | ali'i", unmarked="penult", apostrophe="letter") == ["LLL 010"] * 2


def test_spanish_spelling():
    words = "casa | casas | cantan | papel | reloj | árbol | canción | María | país | tierra | estoy | quiso | lâmpada"
    results = read_words(words, "none", unmarked="spanish", diphthongs="ia,ie,io,ai")
    assert " ".join(result.split()[1] for result in results[:-1]) == "10 10 10 01 01 10 01 010 01 10 01 10"
    assert "circumflex" in results[-1]


_SYLLABLES = st.tuples(
    st.sampled_from(["p", "t", "m", "t͡s", "kʰ"]),
    st.sampled_from(["a", "y", "ə", "iː", "ai̯", "a͡u"]),
    st.sampled_from(["", "n", "s"]),
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.lists(_SYLLABLES, min_size=1, max_size=4), st.integers(0, 3)), min_size=1, max_size=5))
def test_every_notation_gives_the_same_shapes(words):
    words = [(syllables, index % len(syllables)) for syllables, index in words]
    expected = [
        "".join("H" if len(vowel) > 1 or coda else "L" for _, vowel, coda in syllables)
        + " "
        + "".join(str(int(index == stressed)) for index in range(len(syllables)))
        for syllables, stressed in words
    ]
    for template, separator in [
        ("{3}{0}{1}{2}", "."),
        ("{3}{0}{1}{2}", ""),
        ("{0}{3}{1}{2}", ""),
        ("{0} {3}{1} {2}", " "),
    ]:
        texts = [
            separator.join(
                template.format(*parts, "ˈ" * (index == stressed)).strip() for index, parts in enumerate(syllables)
            )
            for syllables, stressed in words
        ]
        assert describe_words(parse_words(texts)) == expected


def test_undivided_dutch_has_its_own_stresses_and_shapes(peer_data):
    divided = read_word_list(peer_data / "lexicons/ipa-dict-dutch-sample.txt").words
    undivided = parse_words([word.text.replace(".", "") for word in divided], diphthongs="ɛi,œy,ɑu").words
    pairs = [(first.shape, second.shape) for first, second in zip(divided, undivided, strict=True)]
    assert len(pairs) == 6_060
    assert sum(first.stress == second.stress for first, second in pairs) >= 0.995 * len(pairs)
    assert sum(first == second for first, second in pairs) >= 0.93 * len(pairs)
