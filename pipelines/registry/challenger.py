"""The latest candidate that was not refused, for as long as it has not been champion."""

from dataclasses import asdict, dataclass
from pathlib import Path

from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat
from softgate.pipelines.registry.history import History
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release

FORMAT = JsonFormat(1)


@dataclass(frozen=True)
class Challenger:
    release: Release
    why: str
    """Why it is not champion."""
    moves: int
    """The length of the history when it became challenger."""

    def save(self, workspace: Workspace) -> None:
        FORMAT.write(_path(workspace), asdict(self))

    @classmethod
    def load(cls, workspace: Workspace) -> "Challenger | None":
        try:
            with FORMAT.reading(_path(workspace)) as saved:
                found = cls(Release(**saved["release"]), saved["why"], saved["moves"])
        except InputError:
            return None
        since = History.load(workspace).moves[found.moves :]
        return None if any(move.champion == found.release for move in since) else found

    @staticmethod
    def forget(workspace: Workspace) -> None:
        _path(workspace).unlink(missing_ok=True)


def _path(workspace: Workspace) -> Path:
    return workspace.state / "challenger.json"
