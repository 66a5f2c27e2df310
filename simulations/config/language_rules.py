"""The settings of one language of a study."""

from typing import Literal, Self

from pydantic import Field, model_validator

from stressdb.simulations.config.setting_types import (
    CountingUnit,
    Foot,
    Frequency,
    Function,
    HeavySyllables,
    Integer,
    Length,
    Name,
    Side,
)
from stressdb.simulations.config.word_list_settings import PER_LIST_SETTINGS, ReadingSettings

_SETTINGS_BY_RULE = {
    "fixed": {"exceptions"},
    "window": {"exceptions", "default", "prefer"},
    "unbounded": {"exceptions", "default"},
    "rhythm": {"exceptions", "foot", "edges", "edge_foot", "direction", "gap", "leftover", "skip_left", "skip_right"},
    "table": {"forms", "frequencies"},
    "flip": {"of"},
    "generated": {"of"},
    "teacher": {"of"},
    "function": {"function"},
    "lexicon": {"file", *PER_LIST_SETTINGS},
}
_REQUIRED_BY_RULE = {
    "fixed": ["side", "size"],
    "window": ["side", "size"],
    "unbounded": ["side"],
    "rhythm": ["side"],
    "table": ["forms"],
    "flip": ["of"],
    "generated": ["of"],
    "teacher": [],
    "function": ["function"],
    "lexicon": ["file"],
}


class LanguageRule(ReadingSettings):
    """The definition of one language, or of one for each combination if `side` or `size` is a list."""

    rule: Literal[
        "fixed", "window", "unbounded", "rhythm", "table", "flip", "function", "lexicon", "generated", "teacher"
    ]
    side: Side | list[Side] | None = None
    size: Length | list[Length] | None = None
    family: Name | None = None
    group: Name | None = None
    count: Integer | None = Field(default=None, ge=0, le=1_000_000)
    default: Length | Side | None = None
    prefer: Literal["outer", "inner"] = "outer"
    foot: Foot = "trochee"
    edges: list[Side] = []
    edge_foot: Foot | None = None
    direction: Literal["rightward", "leftward", "none"] = "none"
    gap: Integer = Field(default=0, ge=0, le=100)
    leftover: Literal["unstressed", "stressed"] = "unstressed"
    skip_left: Integer = Field(default=0, ge=0, le=100)
    skip_right: Integer = Field(default=0, ge=0, le=100)
    exceptions: list[str] = []
    forms: dict[str, str | dict[str, Frequency]] = {}
    frequencies: dict[str, Frequency] = {}
    of: Name | None = None
    function: Function | None = None
    file: str | None = None
    heavy: HeavySyllables | None = None
    by: CountingUnit | None = None

    @model_validator(mode="after")
    def _check_rule_settings(self) -> Self:
        if missing := [name for name in _REQUIRED_BY_RULE[self.rule] if not getattr(self, name)]:
            raise ValueError(f"a {self.rule} language needs `{missing[0]}`")
        other_rule_settings = set().union(*_SETTINGS_BY_RULE.values()) - _SETTINGS_BY_RULE[self.rule]
        if inapplicable := sorted(other_rule_settings & set(self.model_dump(exclude_defaults=True))):
            raise ValueError(f"`{inapplicable[0]}` does not apply to a {self.rule} language")
        if self.default is not None and isinstance(self.default, str) != (self.rule == "unbounded"):
            expected = "'left' or 'right'" if self.rule == "unbounded" else "a number of syllables"
            raise ValueError(f"`default` must be {expected} for the rule {self.rule!r}, got {self.default!r}")
        return self
