"""Stages, flows, the registry, workspaces and the command line."""

from softgate.pipelines.offline import stay_offline

stay_offline()
