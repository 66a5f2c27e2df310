"""Present ranking arguments: tables for a reader, the Hasse diagram, and the sections of a whole document."""

import re

import pandas as pd
lazy from matplotlib.figure import Figure

from stressdb.simulations.ranking.study_rankings import StudyRankings
from stressdb.tracker.reporting.hasse_diagram import draw_hasse_diagrams

MAX_PANELS = 6
MAX_SECTION_CELLS = 50_000
"""A larger table is left out of a document of every table."""
_HEADINGS = {
    "strata": "Strata",
    "choices": "Choices of winners",
    "conditions": "Ranking arguments",
    "tableaux": "Tableaux",
    "comparative": "Comparative tableaux",
    "necessity": "Necessity of the constraints",
    "conflict": "Conflict",
    "bounded": "Harmonically bounded candidates",
}


def build_display_ranking(rankings: StudyRankings, name: str) -> pd.DataFrame:
    """Return the table `name` without the columns that say nothing, and with a row for each stratum."""
    frame = rankings.build_table(name)
    attrs, omitted = frame.attrs, ["teacher"] if len(rankings.teacher_indices) == 1 else []
    omitted += ["choice", "shared"] if attrs.get("choice_count", 0) < 2 or name == "tableaux" else []
    if attrs["table"] == "strata":
        strata = frame.groupby(["teacher", "choice", "stratum"], sort=False, as_index=False)
        frame = strata.agg(constraints=("constraint", ", ".join))
    if attrs["table"] == "bounded" and frame["candidate"].equals(frame["overt"]):
        omitted.append("overt")
    frame = frame.drop(columns=omitted, errors="ignore")
    for column in frame.columns.intersection(["shared", "necessary", "removable_together", "wins_in_hg"]):
        frame[column] = frame[column].map({True: "yes", False: "no", None: "unknown"})
    frame.attrs = attrs
    return frame


def draw_ranking(rankings: StudyRankings) -> Figure:
    """Draw a teacher's basis, in a panel for each of its first MAX_PANELS choices. A title gives their total."""
    return draw_hasse_diagrams(rankings.model.tableaux.constraints, rankings.list_bases(MAX_PANELS))


def build_ranking_sections(rankings: StudyRankings, name: str | None) -> dict[str, pd.DataFrame | Figure]:
    """Return, by heading, the table `name` or else every table of one teacher and its diagram.

    No note is repeated, and none advises an option of the command line.
    """
    if name:
        names = [name]
    elif choice_count := rankings.build_table("choices").attrs["choice_count"]:
        names = [key for key in _HEADINGS if key != "conflict" and (key != "choices" or choice_count > 1)]
    else:
        names = ["conflict", "comparative", "bounded"]
    sections, shown_notes = dict[str, pd.DataFrame | Figure](), set[str]()
    for table_name in names:
        frame = build_display_ranking(rankings, table_name)
        heading, notes = _HEADINGS[frame.attrs["table"]], list(map(_remove_option_advice, frame.attrs["notes"]))
        frame.attrs["notes"] = [note for note in notes if note not in shown_notes]
        if not name and frame.size > MAX_SECTION_CELLS:
            note = f"This table has {len(frame):,} rows, and is left out. --input or --show selects fewer."
            frame = pd.DataFrame()
            frame.attrs["notes"] = [note]
        sections[heading] = frame
        shown_notes.update(frame.attrs["notes"])
        if not name and table_name == "conditions":
            sections["Hasse diagram"] = draw_ranking(rankings)
    return sections


def _remove_option_advice(note: str) -> str:
    return re.sub(r"(?<=\.) --[a-z]+ [^.]*\.", "", note)
