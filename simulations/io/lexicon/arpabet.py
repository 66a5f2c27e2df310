"""Convert ARPAbet, as in CMUdict, to IPA. Its tense vowels and diphthongs are long, whatever their stress."""

import re

_VOWELS = {
    "AA": "ɑː", "AE": "æ", "AH": "ʌ", "AO": "ɔː", "AW": "aʊ̯", "AX": "ə", "AXR": "ɚ", "AY": "aɪ̯", "EH": "ɛ", "ER": "ɝ",
    "EY": "eɪ̯", "IH": "ɪ", "IX": "ɨ", "IY": "iː", "OW": "oʊ̯", "OY": "ɔɪ̯", "UH": "ʊ", "UW": "uː", "UX": "ʉ",
}  # fmt: skip
_CONSONANTS = {
    **{letter: letter.lower() for letter in "BDFKLMNPSTVWZ"},
    "CH": "ʧ", "DH": "ð", "DX": "ɾ", "G": "ɡ", "HH": "h", "JH": "ʤ", "NG": "ŋ", "R": "ɹ", "SH": "ʃ", "TH": "θ",
    "Y": "j", "ZH": "ʒ",
}  # fmt: skip
_STRESSED_VOWELS = {
    name + digit: mark + vowel
    for name, vowel in _VOWELS.items()
    for digit, mark in [("", ""), ("0", ""), ("1", "ˈ"), ("2", "ˌ")]
}
_PHONE = f"(?:(?:{'|'.join(_VOWELS)})[012]?|{'|'.join(_CONSONANTS)})"
_ENTRY = re.compile(rf"(?:(?P<spelling>\S+)\s+)?(?P<phones>{_PHONE}(?:\s+{_PHONE})*)(?:\s*#.*)?")


def is_arpabet(text: str) -> bool:
    return bool(_ENTRY.fullmatch(text))


def convert_arpabet(text: str) -> str:
    """Return `text` unchanged if it is not ARPAbet. A spelling may precede the phones, and a comment follow them."""
    if not (match := _ENTRY.fullmatch(text)) or not (match["spelling"] or text[-1] in "012"):
        return text
    spelling, phones = match["spelling"], match["phones"].split()
    # The first field may be a phone and not a spelling. An uppercase spelling is followed by two spaces or a tab.
    if (spelling in _STRESSED_VOWELS or spelling in _CONSONANTS) and re.match(r"\S+(?:[012]\s| \S)", text):
        phones.insert(0, spelling)
    if _STRESSED_VOWELS.keys().isdisjoint(phones):
        return ""
    segments, follows_vowel = [], False
    for phone in phones:
        vowel = _STRESSED_VOWELS.get(phone)
        segments.append(_CONSONANTS[phone] if vowel is None else f".{vowel}" if follows_vowel else vowel)
        follows_vowel = vowel is not None
    return "".join(segments)
