"""The latest candidate that was not refused, for as long as it has not been champion."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from softgate.edge.atomic import write_json
from softgate.pipelines.registry.history import History
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release

_FORMAT = 1


@dataclass(frozen=True)
class Challenger:
    release: Release
    why: str
    """Why it is not champion."""
    moves: int
    """How many were on record at the time."""

    def save(self, workspace: Workspace) -> None:
        write_json(_path(workspace), {"format": _FORMAT, **asdict(self)})

    @classmethod
    def load(cls, workspace: Workspace) -> "Challenger | None":
        try:
            saved = json.loads(_path(workspace).read_text(encoding="utf-8"))
            found = cls(Release(**saved["release"]), saved["why"], saved["moves"])
        except (OSError, ValueError, KeyError, TypeError):
            return None
        since = History.load(workspace).moves[found.moves :]
        return None if any(move.champion == found.release for move in since) else found

    @staticmethod
    def forget(workspace: Workspace) -> None:
        _path(workspace).unlink(missing_ok=True)


def _path(workspace: Workspace) -> Path:
    return workspace.state / "challenger.json"
