"""Points the workspace at the installed code."""

from softgate.pipelines.project.links import link_code as run

__all__ = ["run"]
