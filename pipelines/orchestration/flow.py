"""The Prefect flow: a task for each DVC stage, and then the effects."""

import time
from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from softgate.components.logs.placement import record_placement
from softgate.components.logs.store import load_corpus
from softgate.edge.errors import SoftgateError
from softgate.pipelines.orchestration.interrupts import stop_if_asked
from softgate.pipelines.orchestration.stage_process import take_failure
from softgate.pipelines.project import versioning
from softgate.pipelines.registry.candidate import Candidate
from softgate.pipelines.registry.promotion import Promotion, promote
from softgate.pipelines.registry.store import Registry
from softgate.pipelines.registry.tracking import record_run
from softgate.pipelines.registry.versions import register
from softgate.pipelines.workspace import Workspace

# DVC decides what is up to date, and the results are files: Prefect should neither cache nor store them.
_step = task(cache_policy=NO_CACHE, persist_result=False)


@flow(name="softgate", persist_result=False)
def build_and_release(root: Path) -> Promotion:
    """Bring the workspace's candidate up to date, register it, and promote it unless it is refused."""
    workspace = Workspace(root)
    registry = Registry.open(workspace)  # before training, so that a server that is down costs no time
    _version_data.with_options(name="data")(workspace)
    for stage in versioning.list_stages(workspace):
        stop_if_asked()
        _reproduce.with_options(name=stage.name, description=stage.purpose)(workspace, stage)
    stop_if_asked()
    _push.with_options(name="push")(workspace)
    version = _register.with_options(name="register")(workspace, registry)
    stop_if_asked()
    return _promote.with_options(name="promote")(workspace, registry, version)


@_step
def _version_data(workspace: Workspace) -> None:
    if not workspace.data.exists():
        versioning.pull_data(workspace)
        _say("data", "fetched")
    elif versioning.track_data(workspace):
        _say("data", "changed: the new version is in data.dvc")


@_step
def _reproduce(workspace: Workspace, stage: versioning.Stage) -> None:
    if versioning.is_current(workspace, stage.name):
        _say(stage.name, "up to date")
        return
    if stage.name == "split":
        _place_new_runs(workspace)
    _say(stage.name, stage.purpose)
    take_failure(workspace)  # whatever a killed run left
    start = time.monotonic()
    try:
        versioning.reproduce(workspace, stage.name)
    except SoftgateError as error:
        stop_if_asked()
        raise take_failure(workspace) or error from None
    _say(stage.name, f"done in {time.monotonic() - start:.0f} s")


def _place_new_runs(workspace: Workspace) -> None:
    """A place is for good, so it is given only to logs that have passed validation."""
    placed = record_placement(load_corpus(workspace.ingested), workspace.settings.split, workspace.ledger)
    if placed:
        _say("split", f"new runs placed in {workspace.ledger.name}: {placed}")


@_step
def _push(workspace: Workspace) -> None:
    versioning.push(workspace)


@_step
def _register(workspace: Workspace, registry: Registry) -> int:
    candidate = Candidate.load(workspace)
    version = register(registry, workspace, candidate, record_run(registry, workspace, candidate))
    _say("register", f"{registry.name} version {version}")
    return version


@_step
def _promote(workspace: Workspace, registry: Registry, version: int) -> Promotion:
    return promote(registry, workspace, Candidate.load(workspace), version)


def _say(step: str, news: str) -> None:
    print(f"{step:<11}{news}" if len(step) < 11 else f"{step} {news}", flush=True)
