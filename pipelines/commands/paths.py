"""The workspace and its paths, as seen from where a command was typed."""

import os
from pathlib import Path

from softgate.edge.errors import InputError
from softgate.pipelines.project.locate import find_workspace, require_workspace
from softgate.pipelines.scenes.workspace import SceneWorkspace, workspace_at
from softgate.pipelines.workspace.paths import Workspace


def any_workspace(announced: bool = True) -> Workspace:
    root = require_workspace(Path.cwd()).root
    if announced and root != Path.cwd():
        print(f"Using the workspace {root}", flush=True)
    return workspace_at(root)


def current_workspace(announced: bool = True) -> Workspace:
    if isinstance(workspace := any_workspace(announced), SceneWorkspace):
        raise InputError(
            f"{workspace.root} is a scene's workspace. Use `softgate scene`, or change into a robot's."
        )
    return workspace


def current_scene(announced: bool = True) -> SceneWorkspace:
    if find_workspace(Path.cwd()) and isinstance(workspace := any_workspace(announced), SceneWorkspace):
        return workspace
    raise InputError(
        f"{Path.cwd()} is not in a scene's workspace. Make one with `softgate scene init`, and change into it."
    )


def shown(path: Path) -> str:
    return os.path.relpath(path)
