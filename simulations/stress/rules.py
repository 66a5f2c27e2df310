"""Stress rules, which map any input to an overt form."""

import re

from stressdb.simulations.config.language_rules import LanguageRule
from stressdb.simulations.core.errors import StressdbError

_FOOT_TEMPLATES = {
    "trochee": {"..": "20"},
    "iamb": {"..": "02"},
    "syllable": {".": "2"},
    "moraic-trochee": {"LL": "20", "H": "2"},
    "uneven-iamb": {"L.": "02", "H": "2"},
}
"""For each foot type (Hayes 1995): regular expressions over syllable weights, longest first, and their stresses."""


def apply_stress_rule(rule: LanguageRule, syllables: str) -> str:
    """Return the overt form of the input `syllables`. `rule` must have a single `side` and `size`."""
    for exception in rule.exceptions:
        if len(exception) == len(syllables):
            return exception
    if rule.rule == "rhythm":
        return _assign_primary(_assign_rhythm(rule, syllables), is_leftmost=rule.side == "left")
    from_edge = syllables if rule.side == "left" else syllables[::-1]
    stress = ("0" * min(_compute_edge_distance(rule, from_edge), len(syllables) - 1) + "1").ljust(len(syllables), "0")
    return stress if rule.side == "left" else stress[::-1]


def map_flipped_forms(forms: list[str]) -> dict[str, str] | None:
    """Map each form to its flip, in which the primary moves from the first stress to the last, or the reverse.

    The longest form with several stresses determines the direction. None if its primary is neither first nor last.
    """
    longest = max(forms, key=lambda form: ("2" in form, len(form)))
    if longest not in (_assign_primary(longest, is_leftmost=True), _assign_primary(longest, is_leftmost=False)):
        return None
    is_leftmost = longest != _assign_primary(longest, is_leftmost=True)
    return {form: _assign_primary(form, is_leftmost) for form in forms}


def _compute_edge_distance(rule: LanguageRule, from_edge: str) -> int:
    """The number of syllables between the rule's edge and its single stress. `from_edge` starts at that edge."""
    size = rule.size if isinstance(rule.size, int) else len(from_edge)
    if rule.rule == "fixed":
        return size - 1
    window = from_edge if rule.rule == "unbounded" else from_edge[:size]
    if "H" in window:
        return window.index("H") if rule.prefer == "outer" else window.rindex("H")
    if isinstance(rule.default, int):
        return rule.default - 1
    return 0 if rule.default in (None, rule.side) else len(from_edge) - 1


def _assign_rhythm(rule: LanguageRule, syllables: str) -> str:
    """Skip extrametrical syllables, build a foot at each of `rule.edges`, then foot the rest in `rule.direction`."""
    if not rule.edges and rule.direction == "none":
        raise StressdbError("A rhythm language needs `edges`, a `direction`, or both.")
    stress = ["0"] * len(syllables)
    stop = max(1, len(syllables) - rule.skip_right)
    start = min(rule.skip_left, stop - 1)

    def add_foot(foot_type: str, side: str, gap: int) -> bool:
        """Build the foot nearest to `side` within `start:stop`, and shrink that span. Return False if none fits."""
        nonlocal start, stop
        for offset in range(stop - start):
            for weights, foot in _FOOT_TEMPLATES[foot_type].items():
                foot_start = start + offset if side == "left" else stop - offset - len(foot)
                foot_stop = foot_start + len(foot)
                if start <= foot_start and foot_stop <= stop and re.fullmatch(weights, syllables[foot_start:foot_stop]):
                    stress[foot_start:foot_stop] = foot
                    start, stop = (foot_stop + gap, stop) if side == "left" else (start, foot_start - gap)
                    return True
        return False

    for side in rule.edges:
        add_foot(rule.edge_foot or rule.foot, side, 0)
    starting_side = "left" if rule.direction == "rightward" else "right"
    while rule.direction != "none" and add_foot(rule.foot, starting_side, rule.gap):
        pass
    if stop - start == 1 and (rule.leftover == "stressed" or "2" not in stress):
        stress[start] = "2"
    return "".join(stress)


def _assign_primary(form: str, is_leftmost: bool) -> str:
    """Make the leftmost or rightmost stress of `form` primary, and the others secondary."""
    demoted = form.replace("1", "2")
    return demoted.replace("2", "1", 1) if is_leftmost else demoted[::-1].replace("2", "1", 1)[::-1]
