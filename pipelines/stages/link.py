"""Link a workspace to the installed code. Only derived workspaces have this stage."""

import os
from pathlib import Path

from softgate.pipelines.workspace.code_links import link_code, point
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    link_code(workspace)
    # A queued experiment runs in a copy, and `field.start_from` names one of the original's releases.
    releases = Workspace(Path(os.environ.get("DVC_ROOT", workspace.root))).releases
    if releases.is_dir() and not workspace.releases.exists():
        point(workspace.releases, releases)
