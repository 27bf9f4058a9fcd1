"""How the last run went, and the lock that keeps two runs apart."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

from filelock import FileLock, Timeout

from softgate.edge.atomic import write_json
from softgate.edge.errors import SoftgateError
from softgate.pipelines.workspace import Workspace

_FORMAT = 1
Outcome = Literal["running", "completed", "failed", "interrupted"]


@dataclass(frozen=True)
class LastRun:
    started: str
    """ISO 8601, with the time zone."""
    outcome: Outcome
    message: str = ""

    @classmethod
    def starting(cls) -> "LastRun":
        return cls(datetime.now().astimezone().isoformat(timespec="seconds"), "running")

    def save(self, workspace: Workspace) -> None:
        write_json(workspace.state / "last_run.json", {"format": _FORMAT, **asdict(self)})

    @classmethod
    def load(cls, workspace: Workspace) -> "LastRun | None":
        try:
            saved = json.loads((workspace.state / "last_run.json").read_text(encoding="utf-8"))
            run = cls(saved["started"], saved["outcome"], saved["message"])
        except (OSError, ValueError, KeyError, TypeError):
            return None
        # A run that was killed outright could not say so, but its lock went with it.
        return cls(run.started, "interrupted") if run.outcome == "running" and _is_idle(workspace) else run


@contextmanager
def only_run(workspace: Workspace) -> Iterator[None]:
    workspace.state.mkdir(exist_ok=True)
    try:
        lock = _lock(workspace).acquire(timeout=0.5)  # `softgate status` may hold it for an instant
    except Timeout:
        raise SoftgateError(
            f"Another run is at work in {workspace.root}. Let it finish: `softgate status` shows when it has."
        ) from None
    with lock:
        yield


def _is_idle(workspace: Workspace) -> bool:
    try:
        with _lock(workspace).acquire(timeout=0):
            return True
    except Timeout:
        return False


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.state / "run.lock")
