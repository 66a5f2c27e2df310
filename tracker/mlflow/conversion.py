"""One-time conversion of entries from releases 0.1.0 and 0.2.0, which wrote generated text in the description."""

import re

from stressdb.tracker.mlflow.tags import (
    DESCRIPTION,
    GENERATED,
    NAME,
    VERSION,
    RunTags,
    Tags,
    compute_digest,
    join_digests,
)

SUMMARY_MARKER = "<div><!-- Type your own notes above this line. stressdb writes what follows. -->"
"""The first line of the summary in a description of 0.2.0."""
CAVEAT_DIGESTS = {"69941007dc", "925dd14d3c", "1fbcfefe70"}
"""Digests of the caveats that end a description of 0.1.0."""


def is_legacy(tags: Tags) -> bool:
    return int(tags.get(VERSION, 0)) < 4


def convert_tags(run_tags: RunTags, teacher: str, tags: Tags) -> dict[str, str]:
    """The tags to set so that the description holds only the user's text. Empty if there is nothing to convert."""
    if not is_legacy(tags):
        return {}
    description = tags.get(DESCRIPTION, "")
    if GENERATED in tags:
        converted = {DESCRIPTION: _remove_summary(description, tags[GENERATED].split())}
    else:  # 0.1.0 recorded no digests.
        generated = {key: value for key, value in tags.items() if not teacher and _is_default(run_tags, key, value)}
        converted = {GENERATED: join_digests(generated)} | ({DESCRIPTION: ""} if DESCRIPTION in generated else {})
    return {key: value for key, value in converted.items() if value != (description if key == DESCRIPTION else None)}


def _remove_summary(description: str, digests: list[str]) -> str:
    """Remove the generated lines, including a second copy of them. A line that the user changed is kept."""
    lines = re.split(r"\r?\n", description.replace(SUMMARY_MARKER, f"\n{SUMMARY_MARKER}"))
    generated = {line for line in lines if line == SUMMARY_MARKER or compute_digest(DESCRIPTION, line) in digests}
    # A line that is a single HTML tag may also occur in the user's text around the summary.
    indices = [index for index, line in enumerate(lines) if line in generated and not re.fullmatch(r"</?\w+>", line)]
    if not indices:
        return description
    start, stop = indices[0], indices[-1] + 1
    sections = lines[:start], [line for line in lines[start:stop] if line not in generated], lines[stop:]
    return "\n\n".join(filter(str.strip, ("\n".join(section).strip("\n") for section in sections)))


def _is_default(run_tags: RunTags, key: str, value: str) -> bool:
    """Whether 0.1.0 generated this tag of a parent. A label that has since changed counts as the user's."""
    run = run_tags.run
    if key == NAME:
        return value in (run.row.name, f"{run.study.name} #{run.run_id}")
    if key == DESCRIPTION:
        note, _, last_paragraph = value.rpartition("\n\n")
        if compute_digest(key, last_paragraph) not in CAVEAT_DIGESTS:
            note = value
        return note in ("", re.sub(r"([\\`*_\[\]<>#!|~])", r"\\\1", run.row.note or ""))
    if key == "stressdb.tags":
        return set(value.split(",")) <= {"", *run.read_tags()}
    return key in run_tags.get_defaults("")
