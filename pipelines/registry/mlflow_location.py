"""Where MLflow keeps its records: at MLFLOW_TRACKING_URI, or in the workspace."""

import hashlib
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from softgate.edge.atomic import atomic_file
from softgate.pipelines.registry.mlflow_schema import migrate, note_as_current
from softgate.pipelines.workspace.failures import sqlite_url, without_login
from softgate.pipelines.workspace.paths import Workspace

URI_VARIABLE = "MLFLOW_TRACKING_URI"

_PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
_TAIL = "/.softgate/mlflow/artifacts"


def configured_uri() -> str | None:
    return os.environ.get(URI_VARIABLE) or None


def identity() -> str:
    """A hash that tells one MLflow server from another without revealing its address. "" for the local store."""
    uri = os.environ.get("MLFLOW_REGISTRY_URI") or configured_uri()
    return hashlib.sha256(without_login(uri).rstrip("/").encode()).hexdigest()[:12] if uri else ""


def local_database(workspace: Workspace) -> Path:
    return workspace.state / "mlflow" / "mlflow.db"


def local_artifacts(workspace: Workspace) -> str:
    return workspace.root.resolve().as_uri() + _TAIL


def local_uri(workspace: Workspace) -> str:
    """The address of the workspace's own store, made ready for use even after a move or an upgrade of MLflow."""
    database = local_database(workspace)
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(database.with_suffix(".lock")):
        if database.exists():
            migrate(database)
            _relocate(database, local_artifacts(workspace))
        else:
            _create(database)
            note_as_current(database)
    return sqlite_url(database)


def _create(database: Path) -> None:
    """Create the database atomically. MLflow cannot recover if it is killed or raced while it builds its tables."""
    from mlflow import MlflowClient

    with atomic_file(database) as scratch:
        MlflowClient(sqlite_url(scratch), sqlite_url(scratch)).search_experiments()


def _relocate(database: Path, artifacts: str) -> None:
    """MLflow stores absolute paths, which a moved or copied workspace leaves pointing at the old place."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        for table, column in _PATH_COLUMNS.items():
            if table in tables:
                connection.execute(
                    f"UPDATE {table} "
                    f"SET {column} = :new || substr({column}, instr({column}, :tail) + length(:tail)) "
                    f"WHERE instr({column}, :tail) > 0 AND instr({column}, :new) != 1",
                    {"new": artifacts, "tail": _TAIL},
                )
