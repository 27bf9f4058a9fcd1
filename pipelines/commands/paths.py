"""Which workspace a command means, and its paths as seen from where the command was typed."""

import os
from pathlib import Path

from softgate.edge.errors import InputError
from softgate.pipelines.scenes.workspace import SceneWorkspace, workspace_at
from softgate.pipelines.workspace.paths import Workspace


def find_workspace(folder: Path) -> Workspace | None:
    """`folder` itself, else the only workspace directly below it, else the nearest one above it."""
    if _is_workspace(folder):
        return Workspace(folder)
    below = sorted(child for child in folder.glob("[!.]*") if _is_workspace(child))
    if len(below) > 1:
        names = ", ".join(child.name for child in below)
        raise InputError(f"{folder} holds several workspaces: {names}. Change into one of them.")
    return Workspace(below[0]) if below else workspace_around(folder)


def workspace_around(path: Path) -> Workspace | None:
    return next((Workspace(parent) for parent in path.absolute().parents if _is_workspace(parent)), None)


def require_workspace(folder: Path) -> Workspace:
    workspace = find_workspace(folder)
    if workspace is None:
        raise InputError(
            f"{folder} is not in a Softgate workspace. Change into one, or make one with `softgate init`."
        )
    return workspace


def _is_workspace(folder: Path) -> bool:
    # The launcher tells a workspace from any other DVC project. Unlike Path.is_file, this returns False
    # for a folder that may not be read.
    return os.path.isfile(Workspace(folder).launcher)  # noqa: PTH113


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
