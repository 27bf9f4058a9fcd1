"""The history of champions, `releases/moves.json`, the challenger, and the bundles that a seal has refused.

A move is a promotion, a rollback or a declined request. It counts from the moment that it is written here: the link,
the announcement to robots and MLflow's alias follow it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError, SoftgateError
from softgate.edge.json_file import JsonFormat
from softgate.pipelines.registry import mlflow_location
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release, short
from softgate.pipelines.workspace.run_lock import SCRATCH, sweep

FORMAT = JsonFormat(
    1,
    "Restore it from a backup. Deleting it keeps the champion, and forgets the moves that `softgate rollback` "
    "would undo.",
)
Kind = Literal["promoted", "rolled_back", "declined"]
Origin = Literal["run", "mlflow", "terminal"]
_PATIENCE_S = 120
_CHALLENGER_FORMAT = JsonFormat(1)


def record_sealed(workspace: Workspace, release: Release) -> None:
    """Record the seal's verdict for all versions of a bundle. A seal that has grown can refuse what it once passed."""
    if release.verdict == "refused":
        write_text(_mark(workspace, release), f"{release}\n")
    else:
        _mark(workspace, release).unlink(missing_ok=True)


def is_refused(workspace: Workspace, release: Release) -> bool:
    return _mark(workspace, release).exists()


def require_unrefused(workspace: Workspace, release: Release) -> None:
    if is_refused(workspace, release):
        raise InputError(f"The seal has since refused the bundle of version {release.version}.")


def _mark(workspace: Workspace, release: Release) -> Path:
    """The file that marks a bundle as refused. Its content is never read."""
    return workspace.state / "refused" / short(release.digest)


@dataclass(frozen=True)
class Move:
    kind: Kind
    origin: Origin
    version: int
    """The version that was asked for."""
    champion: Release | None
    """After the move."""
    previous: Release | None
    reason: str
    user: str | None = None
    """Who typed the command. MLflow does not say who moved an alias."""
    at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    def __str__(self) -> str:
        if self.kind == "declined":
            return f"Version {self.version} was not promoted. {self.reason}"
        return (
            f"{'Promoted' if self.kind == 'promoted' else 'Rolled back to'}: {self.champion}. {self.reason}"
        )

    @property
    def goes_back(self) -> bool:
        """Whether this is a step to an older version, which robots take only if it is announced as a rollback."""
        return self.kind == "rolled_back" or bool(self.previous and self.version < self.previous.version)


@dataclass(frozen=True)
class History:
    moves: tuple[Move, ...] = ()
    mirrored: int = 0
    """How many moves MLflow shows. Until it shows all, its alias is out of date, and is not taken as a request."""
    mirrored_to: str = ""
    """The `mlflow_location.identity` of that MLflow. Any other's alias is stale too."""

    @classmethod
    def load(cls, workspace: Workspace) -> "History":
        if not moves_path(workspace).exists():
            return cls()
        with FORMAT.reading(moves_path(workspace)) as stored:
            fields = {key: stored[key] for key in ("moves", "mirrored")}
            return TypeAdapter(cls).validate_python(fields | {"mirrored_to": stored.get("mirrored_to", "")})

    def save(self, workspace: Workspace) -> None:
        FORMAT.write(moves_path(workspace), TypeAdapter(History).dump_python(self, mode="json"))

    def with_move(self, move: Move) -> "History":
        return replace(self, moves=(*self.moves, move))

    @property
    def is_mirrored_elsewhere(self) -> bool:
        return self.mirrored > 0 and self.mirrored_to != mlflow_location.identity()

    @property
    def changes(self) -> list[Move]:
        return [move for move in self.moves if move.kind != "declined"]

    @property
    def line(self) -> list[Release]:
        """The champions in order, without those that were rolled back."""
        line = [move.previous for move in self.changes[:1] if move.previous]
        for move in self.changes:
            if move.kind == "rolled_back":
                while line and line.pop() != move.champion:
                    pass
            line += [move.champion] if move.champion else []
        return line

    def withdrawal(self, digest: str) -> Move | None:
        """The move by which a person last replaced that bundle, unless it has been champion since."""
        for move in reversed(self.changes):
            if move.champion and move.champion.digest == digest:
                return None
            if move.previous and move.previous.digest == digest and move.origin != "run":
                return move
        return None


def moves_path(workspace: Workspace) -> Path:
    return workspace.releases / "moves.json"


@contextmanager
def only_mover(workspace: Workspace) -> Iterator[None]:
    """Hold the lock for changing the champion. It is not the run's lock, so a rollback need not wait for training."""
    workspace.state.mkdir(exist_ok=True)
    try:
        lock = FileLock(workspace.state / "moves.lock").acquire(timeout=_PATIENCE_S)
    except Timeout:
        raise SoftgateError(f"Another promotion is at work in {workspace.root}. Let it finish.") from None
    with lock:
        sweep(workspace.releases.glob(SCRATCH))
        yield


@dataclass(frozen=True)
class Challenger:
    """The latest candidate that was not refused, for as long as it has not been champion."""

    release: Release
    why: str
    """Why it is not champion."""
    moves: int
    """The length of the history when it became challenger."""

    def save(self, workspace: Workspace) -> None:
        _CHALLENGER_FORMAT.write(_challenger_path(workspace), asdict(self))

    @classmethod
    def load(cls, workspace: Workspace) -> "Challenger | None":
        try:
            with _CHALLENGER_FORMAT.reading(_challenger_path(workspace)) as saved:
                found = cls(Release(**saved["release"]), saved["why"], saved["moves"])
        except InputError:
            return None
        since = History.load(workspace).moves[found.moves :]
        return None if any(move.champion == found.release for move in since) else found

    @staticmethod
    def forget(workspace: Workspace) -> None:
        _challenger_path(workspace).unlink(missing_ok=True)


def _challenger_path(workspace: Workspace) -> Path:
    return workspace.state / "challenger.json"
