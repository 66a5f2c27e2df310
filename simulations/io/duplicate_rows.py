"""Resolve inputs with several tableaux, as in a file with one for each trial, and candidates with the same name."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers, find_first_occurrences
from stressdb.simulations.io.candidate_table import CandidateTable
from stressdb.simulations.io.error_collector import ErrorCollector
from stressdb.simulations.io.row_keys import Mask, RowKeys, count_distinct, count_occurrences, find_any, is_balanced


@dataclass
class DuplicateResolver:
    """Finds the rows of `table` that are the same candidate, and renames those that only share a name.

    Each array has an element for each row. A group of rows is identified by its first row.
    """

    table: CandidateTable
    keys: RowKeys
    lines: Integers
    errors: ErrorCollector
    tableau_ids: Integers = field(init=False)
    """Equal for the rows of one tableau in the file."""
    canonical_rows: Integers = field(init=False)
    """The first row that is the same candidate of an identical tableau."""

    def resolve_rows(self) -> None:
        """Set `canonical_rows` and `tableau_ids`, and rename in `table` what must remain distinct."""
        keys, table = self.keys, self.table
        self.tableau_ids, self.canonical_rows = keys.inputs, np.arange(len(self.lines))
        if not len(rows := self._find_repeated_inputs()):
            return
        contents = _find_equal_rows(keys.candidates, table.violations)
        tableaux = self._regroup_unordered_inputs(self._split_tableaux(rows, contents), contents)
        distinct_tableaux = _merge_tableaux(tableaux, contents, rows)
        self.canonical_rows = find_first_occurrences(distinct_tableaux, contents)
        # A tableau in which every candidate recurs equally often stands for that many trials.
        repetitions = count_occurrences(find_first_occurrences(tableaux, contents)) * is_balanced(tableaux, contents)
        self.tableau_ids = find_first_occurrences(tableaux, repetitions)

        is_canonical = self.canonical_rows[rows] == rows
        homonym_inputs = self._rename_homonyms(rows[is_canonical], distinct_tableaux)
        split_inputs = self._rename_split_inputs(rows[is_canonical], distinct_tableaux)
        merged_inputs = [] if is_canonical.all() else [table.inputs[rows[~is_canonical].min()]]
        inputs_by_note = {
            "Repeated candidates with the same violations were read as one, and their frequencies added up": (
                merged_inputs
            ),
            "Tableaux of one input that differ were kept apart, and numbered (2) and so on": split_inputs,
            "Candidates of one name with other violations were kept apart, and numbered (2) and so on": homonym_inputs,
        }
        for note, inputs in inputs_by_note.items():
            if inputs:
                table.notes.append(f"{note}; the first such input is {inputs[0]!r}.")
        table.ambiguous_inputs = {*split_inputs, *homonym_inputs}

    def _find_repeated_inputs(self) -> Integers:
        """The rows, by input, of each input that has a duplicate candidate or recurs after a row that left it blank."""
        keys, rows = self.keys, np.arange(len(self.lines))
        first_blank_rows = np.full(len(rows), len(rows))
        np.minimum.at(first_blank_rows, keys.inputs[~keys.has_explicit_input], rows[~keys.has_explicit_input])
        is_repeat = (keys.candidates != rows) | (keys.has_explicit_input & (first_blank_rows[keys.inputs] < rows))
        rows = rows[find_any(keys.inputs, is_repeat) & keys.has_candidate]
        return rows[np.argsort(keys.inputs[rows], kind="stable")]

    def _split_tableaux(self, rows: Integers, contents: Integers) -> Integers:
        """Partition each input's `rows` into tableaux of consecutive rows. Any other input has one tableau."""
        keys, is_explicit = self.keys, self.keys.has_explicit_input[rows]
        follows_gap = (np.diff(rows, prepend=-2) != 1) | ~keys.has_explicit_input[rows - 1]
        is_start = (np.diff(keys.inputs[rows], prepend=-1) != 0) | (is_explicit & follows_gap)
        tableaux = keys.inputs.copy()
        tableaux[rows] = rows[is_start][is_start.cumsum() - 1]
        # Consecutive rows can be several tableaux only if a name recurs among them.
        is_repeat = find_first_occurrences(tableaux, keys.candidates) != np.arange(len(tableaux))
        rows = rows[find_any(tableaux, is_repeat)[rows]]
        columns = (keys.candidates[rows], contents[rows], tableaux[rows] == rows, keys.has_explicit_input[rows])
        tableaux[rows] = rows[_find_tableau_starts(*(column.tolist() for column in columns))]
        return tableaux

    def _regroup_unordered_inputs(self, tableaux: Integers, contents: Integers) -> Integers:
        """Regroup each input whose consecutive rows are not tableaux: by trial if possible, or else as one tableau."""
        keys, inputs = self.keys, self.keys.inputs
        # A single row is not a tableau. Either it duplicates a row of the complete tableau, or the file lists
        # candidates in arbitrary order, in which case their names must be unique.
        is_singleton = (
            (np.bincount(tableaux)[tableaux] == 1) & find_any(inputs, tableaux != inputs) & keys.has_candidate
        )
        has_repeats = find_any(inputs, keys.candidates != np.arange(len(inputs)))
        mixes_trials = has_repeats & (keys.trials != keys.trials[tableaux])
        if not is_singleton.any() and not mixes_trials.any():
            return tableaux
        trial_sizes = count_distinct(keys.trials, keys.candidates)
        is_invalid_trial = (trial_sizes < 2) | (count_distinct(keys.trials, contents) > trial_sizes)
        has_trials = ~find_any(inputs, is_invalid_trial | ~keys.has_explicit_input)
        is_regrouped = find_any(inputs, is_singleton | mixes_trials) & has_trials
        is_merged = find_any(inputs, is_singleton) & ~has_trials
        if is_merged.any():
            self._check_merged_inputs(is_singleton & is_merged, tableaux, contents)
        return np.select([is_regrouped, is_merged], [keys.trials, inputs], tableaux)

    def _check_merged_inputs(self, is_singleton: Mask, tableaux: Integers, contents: Integers) -> None:
        keys, inputs = self.keys, self.keys.inputs
        has_complete_tableau = find_any(inputs, count_distinct(tableaux, contents) == count_distinct(inputs, contents))
        is_ambiguous = find_any(inputs, ~keys.has_explicit_input | (contents != keys.candidates))
        singletons = np.flatnonzero(is_singleton & is_ambiguous & ~has_complete_tableau)

        def describe_error(singleton: int) -> tuple[int, str]:
            row = max(singleton, np.flatnonzero((inputs == inputs[singleton]) & (tableaux != inputs))[0])
            input_name = self.table.inputs[row]
            return self.lines[row], f"the input {input_name!r} has a tableau above too. Join the two, or rename one"

        self.errors.add_row_errors(singletons[np.unique(inputs[singletons], return_index=True)[1]], describe_error)

    def _rename_homonyms(self, rows: Integers, tableaux: Integers) -> list[str]:
        """Give each of the canonical `rows` a name that is unique in its tableau. Return the inputs that had none."""
        table = self.table
        is_homonym = find_first_occurrences(tableaux[rows], self.keys.candidates[rows]) != np.arange(len(rows))
        allocators = {tableau: NameAllocator() for tableau in tableaux[rows[is_homonym]].tolist()}
        for row in rows[np.isin(tableaux[rows], list(allocators))].tolist():
            allocators[tableaux[row]].used_names.add(table.candidates[row])
        for row in rows[is_homonym].tolist():
            unique_name = allocators[tableaux[row]].allocate_name(table.candidates[row])
            if table.forms[row] == table.candidates[row] and not table.has_parse_column:
                table.forms[row] = unique_name
            table.candidates[row] = unique_name
        return [table.inputs[row] for row in rows[is_homonym].tolist()]

    def _rename_split_inputs(self, rows: Integers, tableaux: Integers) -> list[str]:
        """Among the canonical `rows`, rename each input's tableaux after the first. Return the old names."""
        rows = rows[tableaux[rows] != self.keys.inputs[rows]]
        inputs = self.table.inputs
        original_names = {tableau: inputs[tableau] for tableau in tableaux[rows].tolist()}
        allocator = NameAllocator(set(inputs))
        unique_names = {tableau: allocator.allocate_name(name) for tableau, name in original_names.items()}
        for row, tableau in zip(rows.tolist(), tableaux[rows].tolist(), strict=True):
            inputs[row] = unique_names[tableau]
        return list(original_names.values())


def _find_tableau_starts(
    names: list[int], contents: list[int], is_start: list[bool], is_explicit: list[bool]
) -> list[int]:
    """For each row, the index of its tableau's first. Another begins where a row, or a sequence of names, recurs."""
    starts, start, last_indices = [], 0, dict[int, int]()
    for index, content in enumerate(contents):
        repeats_names = (
            names[index] == names[start]
            and index - start > 1
            and names[index : 2 * index - start] == names[start:index]
        )
        if is_start[index] or (is_explicit[index] and (repeats_names or last_indices.get(content, -1) >= start)):
            start = index
        last_indices[content] = index
        starts.append(start)
    return starts


def _find_equal_rows(candidates: Integers, violations: Floats) -> Integers:
    """For each row, the first with the same candidate and violations."""
    contents, first_rows = candidates.copy(), dict[tuple[int, bytes], int]()
    for row in np.flatnonzero((violations != violations[candidates]).any(axis=1)).tolist():
        contents[row] = first_rows.setdefault((candidates[row], violations[row].tobytes()), row)
    return contents


def _merge_tableaux(tableaux: Integers, contents: Integers, rows: Integers) -> Integers:
    """Map the tableau of each of `rows` to the first tableau with the same set of `contents`."""
    pairs = np.sort(tableaux[rows] << 31 | contents[rows])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # np.unique is ten times slower.
    starts = np.flatnonzero(np.diff(pairs >> 31, prepend=-1))
    members, tableau_ids = (pairs & (2**31 - 1)).tobytes(), pairs[starts] >> 31
    content_sets = (members[start:stop] for start, stop in pairwise([*(starts * 8).tolist(), len(members)]))
    merged = np.arange(len(tableaux))
    merged[tableau_ids] = list(map(dict[bytes, int]().setdefault, content_sets, tableau_ids.tolist(), strict=True))
    return merged[tableaux]


@dataclass
class NameAllocator:
    used_names: set[str] = field(default_factory=set)
    _attempt_counts: Counter[str] = field(default_factory=Counter)

    def allocate_name(self, name: str) -> str:
        """Return the first of `name (2)`, `name (3)` and so on that is not in `used_names`, and add it to them."""
        while (unique_name := f"{name} ({self._attempt_counts[name] + 2})") in self.used_names:
            self._attempt_counts[name] += 1
        self.used_names.add(unique_name)
        return unique_name
