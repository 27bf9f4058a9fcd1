"""Migrating the workspace's own MLflow database, which each MLflow opens only at its own revision of the schema."""

import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from softgate.edge.atomic import atomic_file, write_text
from softgate.edge.errors import SoftgateError
from softgate.pipelines.workspace.failures import sqlite_url

_BUSY_S = 30


def note_as_current(database: Path) -> None:
    """Record that the installed MLflow opens the database, since asking MLflow takes seconds."""
    write_text(_note(database), _standing(database))


def migrate(database: Path) -> None:
    """Bring the database to the installed MLflow's schema, and keep the old one. The caller holds the store's lock.

    MLflow's migrations are not transactional, so they run on a copy. SQLite writes that back in one transaction,
    and into the same file, which a server may have open.
    """
    with suppress(FileNotFoundError):
        if _note(database).read_text(encoding="utf-8") == _standing(database):
            return
    with (
        closing(sqlite3.connect(database, timeout=_BUSY_S)) as store,
        tempfile.TemporaryDirectory(prefix="softgate-mlflow-") as folder,
    ):
        # Held until the connection closes, so that nobody writes what the copy would lack.
        store.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        before, trial = _revision(store), Path(folder) / database.name
        _copy(store, trial)
        _upgrade(trial, database)
        with closing(sqlite3.connect(trial)) as migrated:
            if _revision(migrated) != before:
                with atomic_file(backup := database.with_suffix(f".{before}.backup")) as scratch:
                    _copy(store, scratch)
                migrated.backup(store)
                news = f"The workspace's store is migrated to MLflow {version('mlflow')}."
                print(f"{news} The old one is kept as {backup}.", file=sys.stderr, flush=True)
    note_as_current(database)


def _upgrade(trial: Path, database: Path) -> None:
    command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", sqlite_url(trial)]
    ended = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
    )
    if ended.returncode == 0:
        return
    if "Can't locate revision" in ended.stderr:
        raise SoftgateError(
            f"{database} was written by a newer MLflow than this one, {version('mlflow')}. Upgrade MLflow, or "
            "put an earlier .backup from that folder in its place."
        )
    write_text(log := database.with_name("migration.log"), ended.stderr)
    raise SoftgateError(
        f"MLflow {version('mlflow')} could not migrate {database}, which is left as it was. The cause is in "
        f"{log}. Mend that, or install the MLflow that you had before."
    )


def _copy(store: sqlite3.Connection, path: Path) -> None:
    with closing(sqlite3.connect(path)) as copy:
        store.backup(copy)


def _revision(store: sqlite3.Connection) -> str:
    return store.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]


def _standing(database: Path) -> str:
    with closing(sqlite3.connect(database, timeout=_BUSY_S)) as store:
        return f"MLflow {version('mlflow')} opens revision {_revision(store)}\n"


def _note(database: Path) -> Path:
    return database.with_suffix(".checked")
