"""The workspace and its paths, as seen from where a command was typed."""

import os
from pathlib import Path

from softgate.pipelines.project.locating import require_workspace
from softgate.pipelines.workspace import Workspace


def current_workspace() -> Workspace:
    workspace = require_workspace(Path.cwd())
    if workspace.root != Path.cwd():
        print(f"Using the workspace {workspace.root}", flush=True)
    return workspace


def shown(path: Path) -> str:
    return os.path.relpath(path)
