"""Create, update and remove the one entry that mirrors a large sweep. The prefix of its runs' UUIDs identifies it."""

import hashlib
import json
import logging
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from stressdb.tracker.mlflow import content, sweep_content, tags, views
from stressdb.tracker.mlflow.artifacts import REPORT_DIRECTORY, write_files
from stressdb.tracker.mlflow.client import EntrySnapshot
from stressdb.tracker.mlflow.entries import MAX_SEARCH_RESULTS, MlflowMirror, has_figures, is_current
from stressdb.tracker.reporting.comparison import compare_runs
from stressdb.tracker.reporting.run_headlines import describe_sweep
from stressdb.tracker.store import annotations, sweeps
from stressdb.tracker.store.run_list import SweepSize
from stressdb.tracker.store.stored_run import StoredRun, open_runs


class SweepMirror(MlflowMirror):
    """A mirror that also has entries for large sweeps."""

    def update_sweep(self, prefix: str, figures: bool) -> bool:
        """Bring a sweep's entry up to date with its finished runs. Heat maps are drawn only if `figures`."""
        with self._lock_entries(prefix) as (entries, _):
            rows = sweeps.read_runs(self.store, prefix)
            if not (finished_rows := [row for row in rows if row.status == "finished"]):
                return False
            if self._is_from_another_store(entries.get("")):
                logging.getLogger("stressdb").warning(
                    "The sweep %s is mirrored by another store. If this one has replaced it: `stressdb sync --adopt`.",
                    rows[0].sweep,
                )
                return False
            sweep_tags, has_changed = tags.SweepTags(self.store, rows), self._restore_entries(entries)
            has_changed |= self._sync_tags(sweep_tags, entries, [])
            last_run = StoredRun(self.store, finished_rows[-1].run_id)
            start_time, end_time = content.get_timestamps(last_run)
            if not entries:
                initial_tags = sweep_tags.build_initial_tags("") | self._build_internal_tags(last_run, "", {})
                entries[""] = self.client.create_entry(
                    self.experiment.id, start_time, initial_tags | {tags.UUID: prefix}
                )
            entry = entries[""]
            paths = self.artifacts.list_paths(entry.id)
            rows_digest = hashlib.sha256(json.dumps(list(map(tuple, rows))).encode()).hexdigest()
            is_stale = not entry.tags.get(tags.SUMMARY, "").startswith(rows_digest) or not is_current(entry, paths)
            if is_stale or (figures and not has_figures(entry, paths)):
                digest = f"{rows_digest} {figures}"  # An open page reloads the summary when this tag changes.
                self.client.update_tags(entry, self._write_sweep(entry, rows, figures) | {tags.SUMMARY: digest})
                self.client.mlflow.set_terminated(entry.id, end_time=end_time)
                has_changed = True
            has_changed |= self._upload_attachments(entry, paths, self._read_sweep_attachments(prefix))
            return self.client.update_tags(entry, self._build_internal_tags(last_run, "", {})) or has_changed

    def import_sweep_tags(self, prefix: str) -> bool:
        with self._lock_entries(prefix) as (entries, _):
            if self._is_from_another_store(entries.get("")) or not (rows := sweeps.read_runs(self.store, prefix)):
                return False
            return self._sync_tags(tags.SweepTags(self.store, rows), entries, [])

    def remove_runs(self, uuids: Iterable[str], figures: bool) -> None:
        """Remove the entries of deleted runs. A sweep's entry is updated, or removed with its last run."""
        for prefix, run_uuids in sweeps.group_by_prefix(uuids).items():
            if sweeps.is_large(len(run_uuids)):  # One search shows that few of them, if any, have entries.
                condition = f"tags.`{tags.UUID}` LIKE '{prefix}%'"
                entries = self.client.search([self.experiment.id], condition, MAX_SEARCH_RESULTS, include_deleted=True)
                run_uuids = sorted({entry.tags[tags.UUID] for entry in entries}.intersection(run_uuids))
            for uuid in run_uuids:
                self.remove(uuid)
            if not self._find_entries(prefix):
                continue
            if any(row.status == "finished" for row in sweeps.read_runs(self.store, prefix)):
                self.update_sweep(prefix, figures)
            else:
                self.remove(prefix)

    def _write_sweep(self, entry: EntrySnapshot, rows: Sequence[Any], figures: bool) -> dict[str, str | None]:
        """Log the parameters, upload the artifacts, and return the tags that list them and describe the sweep."""
        runs = open_runs(self.store, (row.run_id for row in rows if row.status == "finished"))
        result = compare_runs(runs)
        if len(runs) == len(rows):  # MLflow refuses to change a parameter, so they wait for the last run.
            parameters = sweep_content.build_parameters(runs[0], result)
            self.client.log_batch(
                entry.id, [], {key: parameters[key] for key in parameters.keys() - entry.parameters.keys()}
            )
        finished = f"{len(runs):,} finished of " if len(runs) < len(rows) else ""
        heading = f"Sweep {rows[0].sweep}: {finished}{len(rows):,} runs of {runs[0].study.name}"
        images = sweep_content.render_figures(result) if figures else {}
        files = sweep_content.render_files(heading, runs, result, images)
        paths = self.artifacts.upload(entry.id, partial(write_files, files))
        captions = {path: caption for path, (caption, _) in images.items()}
        return {
            tags.FILES: json.dumps(paths),
            tags.FIGURES: json.dumps(captions) if figures else None,
            views.RESULT: describe_sweep(SweepSize(len(rows), len(runs), list(result.axes))),
        }

    def _read_sweep_attachments(self, prefix: str) -> dict[str, bytes]:
        """Return the reports of the sweep's runs. That of a single run goes in a directory named after the run."""
        files = {}
        for run_id, path, data in annotations.read_sweep_attachments(self.store, prefix):
            name = path.removeprefix(f"{REPORT_DIRECTORY}/")
            files[path if "/" in name else f"{REPORT_DIRECTORY}/run-{run_id}/{name}"] = data
        return files
