"""Points the workspace at the installed code."""

from softgate.pipelines.workspace.code_links import link_code as run

__all__ = ["run"]
