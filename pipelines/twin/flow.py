"""Splitting the logs for a check of the twin, which must not see the sealed ones."""

from pathlib import Path

from prefect import flow

from softgate.pipelines.orchestration.flow import bring_up_to_split
from softgate.pipelines.workspace.paths import Workspace


@flow(name="softgate-split", persist_result=False)
def split_logs(root: Path) -> None:
    """Bring the training logs up to date."""
    bring_up_to_split(Workspace(root))
