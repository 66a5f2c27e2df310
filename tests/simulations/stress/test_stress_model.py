"""The size and symmetry of stress models."""

import pytest
from support.simulations import build_study_model

from stressdb import StressdbError


def test_windows_model_size_and_duplicates():
    model = build_study_model()
    assert (len(model.tableaux.inputs), len(model.tableaux.candidates), len(model.languages)) == (42, 630, 30)
    duplicates = {language.name: language.same_as for language in model.languages if language.same_as}
    assert duplicates == {"fixed-left-8": "fixed-right-1", "fixed-right-8": "fixed-left-1"}
    assert model.frequencies[0, :4] * (1 - 2**-7) == pytest.approx([1 / 6, 1 / 6, 1 / 6, 1 / 16])
    assert build_study_model("windows", {"lengths.max": 5}).languages[-1].same_as == "window-right-5"


@pytest.mark.parametrize(
    ("settings", "symmetric"),
    [
        ({}, True),
        ({"grammar.align_head": "syllable"}, True),
        ({"grammar.without": "AlignHeadLeft"}, False),
        ({"grammar.own": {"NonFinal": "S #"}}, False),
        ({"grammar.own": {"A": "S #", "B": "# S"}}, True),
        ({"languages.extra": {"rule": "unbounded", "side": "left"}}, True),  # The same forms as window-left-8.
        ({"languages.extra": {"rule": "table", "forms": {"LL": "10"}}}, False),
    ],
)
def test_reflections_require_symmetric_model(settings, symmetric):
    model = build_study_model("windows", settings)
    assert model.languages[model.get_language_index("window-left-3")].reflection == (
        "window-right-3" if symmetric else None
    )


def test_size_error_reports_candidate_count():
    with pytest.raises(StressdbError, match=r"have [\d,]{15,} candidates; the limit is 4,000,000"):
        build_study_model("orientation-alignment", {"lengths.max": 30})
