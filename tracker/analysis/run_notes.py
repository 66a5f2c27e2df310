"""Merge the notes of several runs into a list whose length does not grow with a large sweep."""

import re
from collections.abc import Iterable, Sequence

from stressdb.simulations.core.formatting import pluralize
from stressdb.tracker.store.run_lookup import describe_runs
from stressdb.tracker.store.sweeps import is_large

MAX_NOTES = 12
"""For a large number of runs."""
_NUMBER = re.compile(r"(?:[<>=] )?[-−]?\d(?:[\d,.]*\d)?(?:e[+-]\d+)?")


def merge_notes(run_ids: Sequence[int], notes_by_run: Iterable[Iterable[str]]) -> list[str]:
    """Return each distinct note, prefixed with the ids of its runs unless every run has it.

    For a large number of runs, the first of the notes that differ only in their numbers stands for the others.
    """
    run_ids_by_note: dict[str, list[int]] = {}
    for run_id, notes in zip(run_ids, notes_by_run, strict=True):
        for note in dict.fromkeys(notes):
            run_ids_by_note.setdefault(note, []).append(run_id)
    variants_by_template: dict[str, list[str]] = {}
    for note, note_run_ids in run_ids_by_note.items():
        should_group = is_large(len(run_ids)) and len(note_run_ids) < len(run_ids)
        variants_by_template.setdefault(_NUMBER.sub("#", note) if should_group else note, []).append(note)
    merged_notes = []
    for note, *variants in variants_by_template.values():
        note_run_ids = run_ids_by_note[note]
        text = note if len(note_run_ids) == len(run_ids) else f"{describe_runs(note_run_ids)}: {note}"
        if variant_run_ids := {run_id for variant in variants for run_id in run_ids_by_note[variant]}:
            text += f" With other numbers, this also applies to {pluralize(len(variant_run_ids), 'run')}."
        merged_notes.append(text)
    if is_large(len(run_ids)) and (omitted_count := len(merged_notes) - MAX_NOTES) > 0:
        return [
            *merged_notes[:MAX_NOTES],
            f"Omitted: {pluralize(omitted_count, 'note')}. Name one run to see all of its notes.",
        ]
    return merged_notes
