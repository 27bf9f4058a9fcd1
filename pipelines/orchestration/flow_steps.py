"""The tasks that every flow shares."""

import time
from collections.abc import Callable

from prefect import task
from prefect.cache_policies import NO_CACHE

from softgate.edge.errors import SoftgateError
from softgate.pipelines.versioning.folders import track
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.interrupts import stop_if_asked
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.stage_process import take_failure

# Files say what is up to date, and hold the results: Prefect should neither cache nor store them.
step = task(cache_policy=NO_CACHE, persist_result=False)


def say(name: str, news: str) -> None:
    print(f"{name:<11}{news}" if len(name) < 11 else f"{name} {news}", flush=True)


def version_data(workspace: Workspace) -> None:
    for news in track(workspace, workspace.data):
        say("data", news)


def reproduce_stage(
    workspace: Workspace, stage: dvc_repo.Stage, prepare: Callable[[], None] = lambda: None
) -> None:
    if stage.is_settled or dvc_repo.is_current(workspace, stage.name):
        say(stage.name, "up to date")
        return
    prepare()
    if dvc_repo.fetch_outputs(workspace, stage.name):
        say(stage.name, "fetched")
        return
    say(stage.name, stage.purpose)
    take_failure(workspace)  # whatever a killed run left
    start = time.monotonic()
    try:
        dvc_repo.reproduce(workspace, stage.name)
    except SoftgateError as error:
        stop_if_asked()
        raise take_failure(workspace) or error from None
    say(stage.name, f"done in {time.monotonic() - start:.0f} s")
