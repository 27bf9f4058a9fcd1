"""Stages, flows, the registry, workspaces and the command line."""

from softgate.pipelines.workspace.process import stay_offline

stay_offline()
