"""List, upload and download the artifacts of MLflow entries."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from stressdb.tracker.mlflow import connection
from stressdb.tracker.mlflow.client import Client
from stressdb.tracker.store.database import Store

REPORT_DIRECTORY = "report"
"""The artifact directory that holds a run's attachments."""


def list_files(directory: Path) -> dict[str, Path]:
    """Return the files under `directory`, by relative POSIX path."""
    return {file.relative_to(directory).as_posix(): file for file in sorted(directory.rglob("*")) if file.is_file()}


def write_files(files: Mapping[str, bytes], directory: Path) -> None:
    for path, data in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(data)


class Artifacts:
    """Accesses a shared MLflow's artifacts through `client`, and those of the store's local mirror as files.

    MLflow's client caches an entry's first artifact location, which may be in another copy of the store.
    """

    def __init__(self, store: Store, client: Client) -> None:
        self.store, self.client = store, client

    def list_paths(self, mlflow_id: str) -> set[str]:
        if connection.get_tracking_uri():
            return self._list_remote_paths(mlflow_id, None)
        return set(list_files(self._get_directory(mlflow_id)))

    def upload(self, mlflow_id: str, write: Callable[[Path], object]) -> list[str]:
        """Upload the files that `write` creates in a temporary directory, and return their paths."""
        with TemporaryDirectory() as directory:
            write(Path(directory))
            files = list_files(Path(directory))
            if connection.get_tracking_uri():
                self.client.mlflow.log_artifacts(mlflow_id, directory)
            else:
                for path, file in files.items():
                    (self._get_directory(mlflow_id) / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(file, self._get_directory(mlflow_id) / path)
        return list(files)

    def read_file(self, mlflow_id: str, path: str) -> bytes:
        if not connection.get_tracking_uri():
            return (self._get_directory(mlflow_id) / path).read_bytes()
        with TemporaryDirectory() as directory:
            return Path(self.client.mlflow.download_artifacts(mlflow_id, path, directory)).read_bytes()

    def find_local_reports(self, mlflow_ids: Iterable[str]) -> dict[str, Path]:
        """Return the report files of `mlflow_ids` in the store's directory, even if MLflow has lost those entries."""
        reports = [
            (file.stat().st_mtime, f"{REPORT_DIRECTORY}/{path}", file)
            for mlflow_id in mlflow_ids
            for path, file in list_files(self._get_directory(mlflow_id) / REPORT_DIRECTORY).items()
        ]
        return {path: file for _, path, file in sorted(reports)}  # Of files with the same path, the newest is kept.

    def remove(self, mlflow_id: str) -> None:
        if not connection.get_tracking_uri():
            shutil.rmtree(self._get_directory(mlflow_id).parent, ignore_errors=True)

    def _get_directory(self, mlflow_id: str) -> Path:
        return self.store.folder / "artifacts" / mlflow_id / "artifacts"

    def _list_remote_paths(self, mlflow_id: str, directory: str | None) -> set[str]:
        paths: set[str] = set()
        for item in self.client.mlflow.list_artifacts(mlflow_id, directory):
            paths |= self._list_remote_paths(mlflow_id, item.path) if item.is_dir else {item.path}
        return paths
