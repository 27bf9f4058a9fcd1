"""How the last run went, the lock that keeps two runs apart, and sweeping up after a killed one."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from softgate.edge.errors import InputError, SoftgateError
from softgate.edge.json_file import JsonFormat
from softgate.pipelines.workspace.paths import Workspace

SCRATCH = ".*.partial"
TRIALS = ("add-*", "accept-*", "collect-*")
"""Folders in the workspace's own state, which are used only under the run's lock."""
FORMAT = JsonFormat(1)
Outcome = Literal["running", "completed", "failed", "interrupted"]


def sweep(leftovers: Iterable[Path]) -> None:
    """Delete leftover files and folders. The caller holds the lock under which they are written."""
    for path in list(leftovers):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


@dataclass(frozen=True)
class LastRun:
    started: str
    """ISO 8601, with the time zone."""
    outcome: Outcome
    message: str = ""
    state: str = ""
    """The `fingerprint` of a completed run."""

    @classmethod
    def starting(cls) -> "LastRun":
        return cls(datetime.now().astimezone().isoformat(timespec="seconds"), "running")

    def save(self, workspace: Workspace) -> None:
        FORMAT.write(workspace.state / "last_run.json", asdict(self))

    @classmethod
    def load(cls, workspace: Workspace) -> "LastRun | None":
        try:
            with FORMAT.reading(workspace.state / "last_run.json") as saved:
                run = cls(saved["started"], saved["outcome"], saved["message"], saved.get("state", ""))
        except InputError:
            return None
        # A run that was killed outright could not say so, but its lock went with it.
        return cls(run.started, "interrupted") if run.outcome == "running" and _is_idle(workspace) else run


def fingerprint(workspace: Workspace) -> str:
    """A hash that reveals what no stage would notice: a `dvc repro` by hand, or a setting of the flow's own tasks."""
    settings = workspace.settings.model_dump_json(exclude={"serve"})
    lock = workspace.root / "dvc.lock"
    return hashlib.sha256(settings.encode() + (lock.read_bytes() if lock.exists() else b"")).hexdigest()


@contextmanager
def only_run(workspace: Workspace, wait: bool = False) -> Iterator[None]:
    workspace.state.mkdir(exist_ok=True)
    try:
        # `softgate status` may hold it for an instant.
        lock = _lock(workspace).acquire(timeout=-1 if wait else 0.5)
    except Timeout:
        raise SoftgateError(
            f"Another run is at work in {workspace.root}. Let it finish: `softgate status` shows when it has."
        ) from None
    with lock:
        sweep(path for pattern in TRIALS for path in workspace.state.glob(pattern))
        yield


def _is_idle(workspace: Workspace) -> bool:
    try:
        with _lock(workspace).acquire(timeout=0):
            return True
    except Timeout:
        return False


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.state / "run.lock")
