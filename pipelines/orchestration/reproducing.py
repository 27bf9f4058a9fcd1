"""The steps that bring a workspace's data and stages up to date, in any flow."""

import time
from collections.abc import Callable

from softgate.edge.errors import SoftgateError
from softgate.pipelines.orchestration.interrupts import stop_if_asked
from softgate.pipelines.orchestration.stage_process import take_failure
from softgate.pipelines.orchestration.steps import say
from softgate.pipelines.project import versioning
from softgate.pipelines.workspace import Workspace


def version_data(workspace: Workspace) -> None:
    if not workspace.data.exists():
        versioning.pull(workspace, workspace.data)
        say("data", "fetched")
    elif versioning.track(workspace, workspace.data):
        say("data", "changed: the new version is in data.dvc")


def reproduce_stage(
    workspace: Workspace, stage: versioning.Stage, prepare: Callable[[], None] = lambda: None
) -> None:
    if versioning.is_current(workspace, stage.name):
        say(stage.name, "up to date")
        return
    prepare()
    say(stage.name, stage.purpose)
    take_failure(workspace)  # whatever a killed run left
    start = time.monotonic()
    try:
        versioning.reproduce(workspace, stage.name)
    except SoftgateError as error:
        stop_if_asked()
        raise take_failure(workspace) or error from None
    say(stage.name, f"done in {time.monotonic() - start:.0f} s")
