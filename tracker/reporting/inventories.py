"""The report's tables of training data: a factorial typology's main languages, and a lexicon's word shapes."""

from collections.abc import Iterator

import pandas as pd

from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.analysis.inventories import build_language_inventory, build_shape_inventory
from stressdb.tracker.reporting.number_format import format_number
from stressdb.tracker.reporting.table_writers import format_input
from stressdb.tracker.store.stored_run import StoredRun

MAX_LANGUAGES = 40
MAX_INPUTS = 6
MAX_SHAPES = 40
MAX_FORMS_PER_SHAPE = 4


def build_inventories(run: StoredRun) -> Iterator[tuple[str, Result]]:
    """Yield the heading and formatted table of each inventory that applies to `run`."""
    if run.study.typology.factorial != "none":
        yield "The typology", _build_typology_table(run)
    if run.study.has_lexicon:
        yield "The word list", _build_shape_table(run)


def _build_typology_table(run: StoredRun) -> Result:
    inventory = build_language_inventory(run, MAX_LANGUAGES, MAX_INPUTS)
    table, forms = inventory.languages, inventory.forms
    notes = [
        f"The constraints generate {inventory.generated_count:,} languages in {run.study.typology.factorial.upper()}. "
        "A language's volume is its share of all grammars, and is empty if it is not generated or lacks forms. "
        "Under each input is its form."
    ]
    if len(table) < inventory.language_count:
        notes.append(
            f"Of {inventory.language_count:,} languages, {len(table)} are shown: the listed and best attested, and "
            f"those of most volume. Together they have {format_number(table.volume.sum(), 'share')} of the volume."
        )
    if len(forms.columns) < inventory.input_count:
        notes.append(
            f"Of {inventory.input_count:,} inputs, the {len(forms.columns)} on which they differ most are shown."
        )
    if len(notes) > 1:
        notes.append(
            "`stressdb typology STUDY` lists every generated language with its grammar, and the SQL view `forms` has "
            "every form."
        )
    table = table.assign(**{name: _format_shares(table[name]) for name in ("volume", "success") if name in table})
    if not table["count"].any():
        table = table.drop(columns="count")
    return Result(table.join(forms.rename(columns=format_input)).reset_index(), notes)


def _build_shape_table(run: StoredRun) -> Result:
    inventory = build_shape_inventory(run, MAX_SHAPES)
    frequencies = inventory.frequencies
    table = pd.DataFrame({"shape": frequencies.index, "share of words heard": _format_shares(frequencies)})
    notes = [*run.model.reading_notes, "`stressdb check STUDY` lists every word that is left out, with its line."]
    if inventory.form_probabilities is None:
        notes.append("The shares are means over the teachers.")
    else:
        table["stress"] = [_format_forms(probabilities) for probabilities in inventory.form_probabilities]
        notes.append("L is a light syllable and H a heavy one; 1 is primary stress, 2 secondary and 0 none.")
    if len(table) < inventory.shape_count:
        notes.append(
            f"Of {inventory.shape_count:,} shapes, the {len(table)} commonest are shown. "
            f"`stressdb analyze predictions {run.run_id}` has them all."
        )
    return Result(table, notes)


def _format_shares(shares: pd.Series[float]) -> list[str]:
    return [format_number(share, "share") for share in shares]


def _format_forms(probabilities: pd.Series[float]) -> str:
    """List the first MAX_FORMS_PER_SHAPE overt forms with their probabilities, and count the remainder."""
    if len(probabilities) == 1:
        return str(probabilities.index[0])
    parts = [f"{form} ({probability:.0%})" for form, probability in probabilities[:MAX_FORMS_PER_SHAPE].items()]
    if (omitted_count := len(probabilities) - MAX_FORMS_PER_SHAPE) > 0:
        parts.append(f"and {omitted_count:,} rarer")
    return ", ".join(parts)
