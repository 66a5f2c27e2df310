"""Create, update and remove the entries that mirror a run.

An entry is what MLflow calls a run. Each stressdb run has a parent entry, and a child entry for each teacher that
`select_top_teachers` selects.
"""

import hashlib
import json
import logging
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import insert, select

from stressdb.tracker.analysis.selection import select_top_teachers
from stressdb.tracker.mlflow import connection, content, conversion, summary_page, tags, teacher_metrics, views
from stressdb.tracker.mlflow.artifacts import REPORT_DIRECTORY, Artifacts, write_files
from stressdb.tracker.mlflow.client import Client, EntrySnapshot
from stressdb.tracker.mlflow.experiments import Experiment
from stressdb.tracker.store import annotations, tables
from stressdb.tracker.store.database import Store, StoreError
from stressdb.tracker.store.locks import acquire_lock
from stressdb.tracker.store.stored_run import StoredRun

MAX_SEARCH_RESULTS = 2_000
WEIGHTS_FILE = "weights.json"
FIELD_LABELS = {tags.NAME: "name", tags.DESCRIPTION: "description"}
DELETED_MESSAGE = "This run was deleted from its stressdb store."

log = logging.getLogger("stressdb")


class MlflowMirror:
    """A run's entries are keyed by teacher, with "" for the parent. Updates return whether they changed anything."""

    def __init__(self, store: Store, client: Client, experiment: Experiment, adopt: bool) -> None:
        self.store, self.client, self.experiment, self.adopt = store, client, experiment, adopt
        self.artifacts = Artifacts(store, client)
        # A lab's members reach one PostgreSQL under different addresses, so only its database's name is used.
        self.store_id = json.dumps([None, store.url.database] if store.url else [platform.node(), str(store.file)])

    def update(self, run: StoredRun, figures: bool) -> bool:
        """Bring the entries of `run` up to date. Figures take most of the time, so they are drawn only if `figures`."""
        with self._lock_entries(run.uuid) as (entries, duplicates):
            if self._is_from_another_store(entries.get("")):
                log.warning(
                    "Run %s is mirrored by another store. If this one has replaced it: `stressdb sync --adopt`.",
                    run.run_id,
                )
                return False
            run_tags, has_changed = tags.RunTags(run.refresh()), self._restore_entries(entries)
            has_changed |= self._sync_tags(run_tags, entries, duplicates)
            paths = {teacher: self.artifacts.list_paths(entry.id) for teacher, entry in entries.items()}
            entry_keys = ["", *select_top_teachers(run)]
            self._discard_children_with_obsolete_curves(run, entries, entry_keys[1:])
            stale_keys = {key for key in entry_keys if key not in entries or not is_current(entries[key], paths[key])}
            for teacher in entry_keys:
                if teacher not in entries:
                    entries[teacher], paths[teacher] = self._create_entry(run_tags, teacher, entries), set()
            parent = entries[""]
            ids = self._record_ids(run, {entry.id for entry in entries.values()})
            has_changed |= self._update_attachments(run, parent, paths[""], ids)
            for child in content.build_child_entries(run) if stale_keys - {""} else []:
                if child.name in stale_keys:
                    self._write_content(run, entries[child.name], child, partial(_write_weights, child))
            if "" in stale_keys:
                self._write_parent(run, parent)
            is_summary_stale = "" in stale_keys or content.SUMMARY_FILE not in paths[""]
            if figures and ("" in stale_keys or not has_figures(parent, paths[""])):
                paths[""] |= self._draw_figures(run, parent)
                is_summary_stale = True
            has_changed |= self._update_summary(run_tags, entries, paths[""], is_summary_stale)
            for teacher, entry in entries.items():  # An earlier release gave every teacher a child.
                has_changed |= self.client.update_tags(entry, self._build_internal_tags(run, teacher, entries))
            for teacher in sorted(stale_keys, reverse=True):  # The parent is last.
                self.client.mlflow.set_terminated(entries[teacher].id, end_time=content.get_timestamps(run)[1])
            return has_changed or bool(stale_keys)

    def import_user_tags(self, run: StoredRun) -> bool:
        with self._lock_entries(run.uuid) as (entries, duplicates):
            if self._is_from_another_store(entries.get("")):
                return False
            return self._sync_tags(tags.RunTags(run), entries, duplicates)

    def remove(self, uuid: str) -> None:
        """MLflow still serves a deleted entry's page, with no sign of the deletion, so the entry also gets a tag."""
        entries = self._find_entries(uuid)
        if any(map(self._is_from_another_store, entries)):
            return
        for entry in entries:
            is_active = entry.is_active
            if tags.DELETED not in entry.tags:
                if not is_active:
                    self.client.mlflow.restore_run(entry.id)
                self.client.update_tags(entry, {tags.DELETED: DELETED_MESSAGE})
                is_active = True
            if is_active:
                self.client.mlflow.delete_run(entry.id)
            self.artifacts.remove(entry.id)

    @contextmanager
    def _lock_entries(self, uuid: str) -> Iterator[tuple[dict[str, EntrySnapshot], list[EntrySnapshot]]]:
        """Yield a run's entries by teacher, and those in duplicate experiments, while holding the run's mirror lock."""
        with self.store.connect() as lock_connection, acquire_lock(self.store, lock_connection, f"mirror-{uuid}"):
            matches = self._find_entries(uuid)
            duplicates = [entry for entry in matches if entry.experiment_id != self.experiment.id]
            yield {entry.tags.get(tags.TEACHER, ""): entry for entry in matches if entry not in duplicates}, duplicates

    def _find_entries(self, uuid: str) -> list[EntrySnapshot]:
        experiment_ids = [self.experiment.id, *self.experiment.duplicate_ids]
        return self.client.search(
            experiment_ids, f"tags.`{tags.UUID}` = '{uuid}'", MAX_SEARCH_RESULTS, include_deleted=True
        )

    def _restore_entries(self, entries: dict[str, EntrySnapshot]) -> bool:
        """Restore those of `entries` that were deleted in MLflow, and return whether there were any."""
        deleted_entries = {teacher: entry for teacher, entry in entries.items() if not entry.is_active}
        for teacher, entry in deleted_entries.items():
            self.client.mlflow.restore_run(entry.id)
            entries[teacher] = entry._replace(is_active=True)
        return bool(deleted_entries)

    def _discard_children_with_obsolete_curves(
        self, run: StoredRun, entries: dict[str, EntrySnapshot], teachers: list[str]
    ) -> None:
        """MLflow cannot delete a metric, so such a child is deleted, and later created again with its annotations."""
        expected_name = teacher_metrics.format_sse_name(run)
        for teacher in entries.keys() & teachers:
            names = entries[teacher].metrics.keys() - {expected_name}
            if any(name.startswith(teacher_metrics.CURVE_SECTION) for name in names):
                entry = entries.pop(teacher)
                self.client.update_tags(entry, {tags.UUID: None})
                self.client.mlflow.delete_run(entry.id)

    def _is_from_another_store(self, entry: EntrySnapshot | None) -> bool:
        """Return whether, on a shared MLflow, `entry` belongs to an existing store of which this one is a copy."""
        store_id = entry.tags.get(tags.HOME) if entry and connection.get_tracking_uri() else None
        if not store_id or store_id == self.store_id or self.adopt:
            return False
        host, file = json.loads(store_id)
        return bool(host != platform.node() or Path(file).exists())

    def _build_internal_tags(
        self, run: StoredRun, teacher: str, entries: Mapping[str, EntrySnapshot]
    ) -> dict[str, str]:
        """The tags that link a child to its parent and its table of weights, or a parent to its store."""
        version = {tags.VERSION: str(content.VERSION)}
        if not teacher:
            return version | ({tags.HOME: self.store_id} if connection.get_tracking_uri() else {})
        hint = f"The teacher {teacher} in run {run.run_id}. Its weights are under Artifacts."
        return version | {
            tags.TEACHER: teacher,
            tags.PARENT: entries[""].id,
            tags.TABLES: json.dumps([{"path": WEIGHTS_FILE, "type": "table"}]),
            tags.FILES: json.dumps([WEIGHTS_FILE]),
            tags.HINT: f"{hint} Its {teacher_metrics.describe_metrics(run)} are under Model metrics.",
        }

    def _create_entry(
        self, run_tags: tags.RunTags, teacher: str, entries: Mapping[str, EntrySnapshot]
    ) -> EntrySnapshot:
        run = run_tags.run
        start_time = content.get_timestamps(run)[0]
        if teacher:
            start_time -= 1 + run_tags.teacher_indices[teacher]  # The page lists the latest first.
        initial_tags = run_tags.build_initial_tags(teacher) | self._build_internal_tags(run, teacher, entries)
        return self.client.create_entry(self.experiment.id, start_time, initial_tags | {tags.UUID: run.row.uuid})

    def _sync_tags(
        self, run_tags: tags.RunTags, entries: Mapping[str, EntrySnapshot], duplicates: list[EntrySnapshot]
    ) -> bool:
        """Import the user's tags into the store, and update the generated tags."""
        has_changed = False
        for entry in [*duplicates, *entries.values()]:
            teacher = entry.tags.get(tags.TEACHER, "")
            if entry.is_active and conversion.is_legacy(entry.tags):
                # The conversion rewrites the description, so it must start from the latest value.
                entry.tags.update(self.client.get_entry(entry.id).tags)
                self.client.update_tags(entry, conversion.convert_tags(run_tags, teacher, entry.tags))
            current_tags = entry.tags | conversion.convert_tags(run_tags, teacher, entry.tags)
            if entry.experiment_id == self.experiment.id or run_tags.is_edited(teacher, current_tags):
                has_changed |= run_tags.import_user_tags(teacher, current_tags)
            if entry.is_active:
                generated_tags = run_tags.build_generated_tags(teacher, current_tags)
                has_changed |= self.client.update_tags(entry, generated_tags | {tags.DELETED: None})
        return has_changed

    def _update_summary(
        self, run_tags: tags.RunTags, entries: Mapping[str, EntrySnapshot], paths: set[str], is_stale: bool
    ) -> bool:
        """Write the summary artifact if `is_stale`, or if its labels, figures or annotations have changed."""
        run, parent = run_tags.run, entries[""]
        captions = {
            path: text for path, text in json.loads(parent.tags.get(tags.FIGURES, "{}")).items() if path in paths
        }
        external_annotations = sorted(
            (f"{teacher} {FIELD_LABELS.get(key, key)}".strip(), value)
            for teacher, entry in entries.items()
            for key, value in run_tags.annotations.get(teacher, {}).items()
            if key != tags.COLOR and value not in entry.tags.values()
        )
        teachers_url = views.build_teachers_url(self.experiment.id, parent.id)
        page = summary_page.build_page(run, captions, external_annotations, teachers_url)
        if not is_stale and parent.tags.get(tags.SUMMARY) == page.compute_digest():
            return False
        html = page.render_html(run, partial(self.artifacts.read_file, parent.id))
        self.artifacts.upload(parent.id, partial(write_files, {content.SUMMARY_FILE: html.encode()}))
        self.client.update_tags(parent, {tags.SUMMARY: page.compute_digest()})
        return True

    def _record_ids(self, run: StoredRun, ids: set[str]) -> set[str]:
        """Record `ids` as references to `run`. Return them together with its ids in other mirrors."""
        with self.store.connect() as database:
            recorded_ids = set(database.scalars(select(tables.run_mirror.c.mlflow_id).filter_by(run_id=run.run_id)))
        if rows := [{"run_id": run.run_id, "mlflow_id": mlflow_id} for mlflow_id in ids - recorded_ids]:
            with suppress(StoreError), self.store.begin_write() as database:
                database.execute(insert(tables.run_mirror), rows)
        return ids | recorded_ids

    def _update_attachments(self, run: StoredRun, parent: EntrySnapshot, paths: set[str], ids: set[str]) -> bool:
        """Store the reports that only a mirror has, and upload those that only the store has."""
        mlflow_id, files = parent.id, annotations.read_attachments(run)
        local_reports = self.artifacts.find_local_reports(ids)
        recovered_files = {path: file.read_bytes() for path, file in local_reports.items() if path not in files}
        for path in paths - files.keys():
            if path.startswith(f"{REPORT_DIRECTORY}/"):
                recovered_files[path] = self.artifacts.read_file(mlflow_id, path)
        if recovered_files:
            annotations.attach_files(run, recovered_files)
            files = annotations.read_attachments(run)
        return self._upload_attachments(parent, paths, files)

    def _upload_attachments(self, parent: EntrySnapshot, paths: set[str], files: Mapping[str, bytes]) -> bool:
        """Upload `files`, unless they are unchanged and all among the entry's `paths`."""
        digest = hashlib.sha256(b"".join(files.values())).hexdigest()
        if not files or (files.keys() <= paths and parent.tags.get(tags.ATTACHED) == digest):
            return False
        self.artifacts.upload(parent.id, partial(write_files, files))
        self.client.update_tags(parent, {tags.ATTACHED: digest})
        return True

    def _write_parent(self, run: StoredRun, parent: EntrySnapshot) -> None:
        expected = content.build_parent_entry(run)
        paths = self._write_content(run, parent, expected, partial(content.write_artifacts, run))
        self.client.update_tags(parent, {views.UNDETERMINED: None, **expected.tags, tags.FILES: json.dumps(paths)})

    def _draw_figures(self, run: StoredRun, parent: EntrySnapshot) -> set[str]:
        """Draw and upload the figures, and return their artifact paths."""
        captions: dict[str, str] = {}
        self.artifacts.upload(parent.id, lambda directory: captions.update(content.write_figures(run, directory)))
        self.client.update_tags(parent, {tags.FIGURES: json.dumps(captions)})
        return set(captions)

    def _write_content(
        self, run: StoredRun, entry: EntrySnapshot, expected: content.EntryContent, write: Callable[[Path], None]
    ) -> list[str]:
        """Log the metrics and parameters of `expected`, upload the artifacts, and return the artifacts' paths."""
        mlflow_id, end_time = entry.id, content.get_timestamps(run)[1]
        # A metric that is logged again with the same time is not added twice. One whose value has changed
        # needs a later time to be shown. MLflow refuses to change a parameter.
        last_values = {key: value for key, value, _ in sorted(expected.metrics, key=lambda metric: metric[2])}
        revised_keys = {key for key, value in last_values.items() if entry.metrics.get(key, value) != value}
        metrics = [
            (key, value, end_time + content.VERSION if key in revised_keys else end_time, step)
            for key, value, step in expected.metrics
        ]
        parameters = {key: value for key, value in expected.parameters.items() if key not in entry.parameters}
        self.client.log_batch(mlflow_id, metrics, parameters)
        return self.artifacts.upload(mlflow_id, write)


def is_current(entry: EntrySnapshot, paths: set[str]) -> bool:
    """Return whether the current content version was written completely, and all its files are among `paths`."""
    return bool(
        entry.is_finished
        and entry.tags.get(tags.VERSION) == str(content.VERSION)
        and paths.issuperset(json.loads(entry.tags[tags.FILES]))
    )


def has_figures(parent: EntrySnapshot, paths: set[str]) -> bool:
    return tags.FIGURES in parent.tags and paths.issuperset(json.loads(parent.tags[tags.FIGURES]))


def _write_weights(child: content.EntryContent, directory: Path) -> None:
    (directory / WEIGHTS_FILE).write_text(json.dumps(child.weights))
