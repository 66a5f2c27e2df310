"""Ownership of an entry's tags, and import of the user's into the store.

In MLflow, an entry's description, name and color are tags too. stressdb sets those only in the call that creates
the entry: to the stored annotation if there is one, and otherwise to a default. It later writes only its own tags.
MLflow lets a user edit a visible `stressdb.*` tag as well, and such a tag is the user's from then on.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from stressdb.tracker.mlflow import content, views
from stressdb.tracker.store import annotations
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.run_lookup import format_run_ids
from stressdb.tracker.store.stored_run import StoredRun

type Tags = Mapping[str, str]

NAME, DESCRIPTION, COLOR = "mlflow.runName", "mlflow.note.content", "mlflow.runColor"
USER_FIELDS = {NAME, DESCRIPTION, COLOR}
UUID, TEACHER, HOME, DELETED = "stressdb.uuid", "stressdb.teacher", "stressdb.home", "stressdb.deleted"
PARENT, TABLES = "mlflow.parentRunId", "mlflow.loggedArtifacts"
SWEEP_KEY = "(sweep)"

INTERNAL_PREFIX = "mlflow.stressdb."
"""The page neither shows nor edits a tag that begins with "mlflow."."""
VERSION, FILES, ATTACHED = "mlflow.stressdb.version", "mlflow.stressdb.files", "mlflow.stressdb.attached"
FIGURES, SUMMARY, HINT = "mlflow.stressdb.figures", "mlflow.stressdb.summary", "mlflow.stressdb.hint"
GENERATED = "mlflow.stressdb.generated"
"""Digests of the default values that stressdb set. Any other value is the user's."""
IMPORTED = "mlflow.stressdb.restored"
"""Digests of the user's values at the last import: the base of a three-way merge with the store."""
INTERNAL_KEYS = {UUID, TEACHER, HOME, DELETED, PARENT, TABLES, views.UNDETERMINED, views.RESULT}


class RunTags:
    """The tags of a run's entries. The `teacher` "" denotes the parent entry."""

    def __init__(self, run: StoredRun) -> None:
        self.run = run
        self.annotations = annotations.read_annotations(run)
        self.teacher_indices = {teacher: index for index, teacher in enumerate(run.teachers)}
        self._parent_defaults = content.build_parent_tags(run) | {COLOR: content.compute_color(run.run_id)}

    def get_defaults(self, teacher: str) -> dict[str, str]:
        if not teacher:
            return self._parent_defaults
        color = content.compute_color(self.teacher_indices[teacher])
        return {NAME: teacher, "mlflow.user": self.run.row.created_by, COLOR: color}

    def get_user_tags(self, teacher: str, tags: Tags) -> dict[str, str]:
        defaults, generated = self.get_defaults(teacher), tags.get(GENERATED, "").split()
        return {
            key: value
            for key, value in tags.items()
            if not is_internal(key)
            and value != defaults.get(key)
            and compute_digest(key, value) not in generated
            and (value or key != DESCRIPTION)
        }

    def is_edited(self, teacher: str, tags: Tags) -> bool:
        """Whether the user's tags have changed since the last import from this entry."""
        return join_digests(self.get_user_tags(teacher, tags)) != tags.get(IMPORTED, "")

    def import_user_tags(self, teacher: str, tags: Tags) -> bool:
        """Store the user's additions, changes and removals. Returns whether the store changed."""
        stored = self.annotations.get(teacher, {})
        merged = _merge_tags(self.get_user_tags(teacher, tags), stored, tags.get(IMPORTED, "").split())
        if merged != stored:
            self._store_annotations(teacher, merged)
            self.annotations[teacher] = merged
        return merged != stored

    def _store_annotations(self, teacher: str, values: Tags) -> None:
        annotations.replace_annotations(self.run, teacher, values)

    def build_initial_tags(self, teacher: str) -> dict[str, str]:
        defaults, stored = self.get_defaults(teacher), self.annotations.get(teacher, {})
        return defaults | stored | {GENERATED: join_digests(defaults), IMPORTED: join_digests(stored)}

    def build_generated_tags(self, teacher: str, tags: Tags) -> dict[str, str | None]:
        """The values that stressdb's tags should have after an import, with None for a tag to delete.

        The result has no key of USER_FIELDS, and none that the user has set.
        """
        user_tags = self.get_user_tags(teacher, tags)
        generated = {key: value for key, value in tags.items() if key not in user_tags and not is_internal(key)}
        initial = {key: value for key, value in generated.items() if key in USER_FIELDS}
        excluded = USER_FIELDS | user_tags.keys()
        defaults = {key: value for key, value in self.get_defaults(teacher).items() if key not in excluded}
        digests = {GENERATED: join_digests(initial | defaults), IMPORTED: join_digests(user_tags)}
        return {**dict.fromkeys(generated.keys() - excluded), **defaults, **digests}


class SweepTags(RunTags):
    """The tags of a large sweep's entry. Its annotations are stored with its first run, under the teacher SWEEP_KEY."""

    def __init__(self, store: Store, rows: Sequence[Any]) -> None:
        """`rows` are those of `sweeps.read_runs`."""
        super().__init__(StoredRun(store, rows[0].run_id))
        self.annotations = {"": self.annotations.get(SWEEP_KEY, {})}
        for key in ("stressdb.name", "stressdb.children", "stressdb.parent_run_id"):
            self._parent_defaults.pop(key, None)
        self._parent_defaults |= {NAME: rows[0].sweep, "stressdb.run_id": format_run_ids([row.run_id for row in rows])}

    def _store_annotations(self, teacher: str, values: Tags) -> None:
        super()._store_annotations(SWEEP_KEY, values)


def is_internal(key: str) -> bool:
    return key in INTERNAL_KEYS or key.startswith(INTERNAL_PREFIX)


def compute_digest(key: str, value: str) -> str:
    return hashlib.sha256(f"{key}\n{value}".encode()).hexdigest()[:10]


def join_digests(tags: Tags) -> str:
    return " ".join(sorted(compute_digest(key, value) for key, value in tags.items()))


def _merge_tags(user_tags: Tags, stored: Tags, base_digests: list[str]) -> dict[str, str]:
    """Three-way merge of an entry's `user_tags` with the `stored` annotations.

    A user can only have removed or replaced a value that is in `base_digests`. Any other stored value came from
    another mirror of the store. If both have a value for one key, the earlier moves to a key of its own.
    """
    external = {key: value for key, value in stored.items() if compute_digest(key, value) not in base_digests}
    merged = external | dict(user_tags)
    for key in external.keys() & user_tags.keys():
        earlier, later = external[key], user_tags[key]
        if compute_digest(key, later) in base_digests:
            earlier, later = later, earlier
        if earlier != later:
            merged |= {key: later, f"earlier.{compute_digest(key, earlier)}.{key}"[:250]: earlier}
    return merged
