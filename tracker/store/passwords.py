"""Redact passwords from all text that is printed or stored.

A password may contain any character, so its end is ambiguous. The patterns then mask too much rather than too little.
"""

import re

_OPTION = r"(?:password|token|secret)="
_NOT_YET_MASKED = r"(?!\*\*\*(?:[\s@.,:)'\"]|$))"
_BEFORE_PASSWORD = r"://?[^\s:/]*:"

# In each pattern, group 1 is the secret.
_TEXT_PATTERNS = [
    rf"[?&]\w*{_OPTION}{_NOT_YET_MASKED}(.+)",  # In a URL's query: the rest of the line.
    rf"{_OPTION}{_NOT_YET_MASKED}('.*'|\S+)",
    rf"{_BEFORE_PASSWORD}(\S*)@",
    rf"{_BEFORE_PASSWORD}{_NOT_YET_MASKED}(?!\d+[/\s:])(.*)@",  # With spaces, unless this is a host and its port.
    r"https?://([^\s:/]+)@",  # A token instead of a user and password.
    r'invalid connection option "(.*)"',  # PostgreSQL's client parses the text after an & in a password as an option.
]
_ARGUMENT_PATTERNS = [*_TEXT_PATTERNS, rf"(?s){_OPTION}(.+)", rf"(?s){_BEFORE_PASSWORD}(.*)@"]


def redact(text: object) -> str:
    """Return `text` with *** for each password."""
    return _mask_secrets(str(text), _TEXT_PATTERNS)


def redact_argument(argument: str) -> str:
    """Redact one command-line `argument`, in which a password may extend to the end."""
    return _mask_secrets(argument, _ARGUMENT_PATTERNS)


def _mask_secrets(text: str, patterns: list[str]) -> str:
    # Match against the original text, because masking one secret could hide the start of another that overlaps it.
    spans = sorted(match.span(1) for pattern in patterns for match in re.finditer(pattern, text, re.IGNORECASE))
    parts, offset = [], 0
    for start, end in spans:
        if start > offset:
            parts += [text[offset:start], "***"]
        offset = max(offset, end)
    return "".join(parts) + text[offset:]
