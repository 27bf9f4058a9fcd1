"""Link a workspace to the installed code. Only derived workspaces have this stage."""

from softgate.pipelines.workspace.code_links import link_code
from softgate.pipelines.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    link_code(workspace)
