"""The Prefect flow: a task for each DVC stage, and then the seal, the registry and promotion."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from prefect import flow

from softgate.components.augmentation.recorded import load_worn_runs
from softgate.components.degraded.split import record_runs
from softgate.components.logs.split.assign import record_placement
from softgate.components.logs.store import load_corpus
from softgate.edge.errors import InputError
from softgate.pipelines.orchestration.flow_steps import reproduce_stage, say, step, version_data
from softgate.pipelines.project.screen import screen_new_logs
from softgate.pipelines.recalibration.simulator_edits import require_accepted_simulator
from softgate.pipelines.registry.aliases import apply_alias_request
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.registry.mlflow_versions import register
from softgate.pipelines.registry.promotion import Promotion, promote
from softgate.pipelines.registry.tracking import record_run
from softgate.pipelines.sealing.evaluate import look_if_due, write_final_report
from softgate.pipelines.sealing.rotation import keep_places_in_use, rotate_if_due
from softgate.pipelines.sealing.status import Assessment
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.candidate import Candidate
from softgate.pipelines.workspace.interrupts import stop_if_asked
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.preloader import preloading
from softgate.pipelines.workspace.stage_process import alongside


@flow(name="softgate", persist_result=False)
def build_and_release(root: Path, rotate: bool = False) -> tuple[Promotion, Assessment]:
    """Bring the workspace's candidate up to date, score it on the seal, register it, and promote it if it passes.

    With `rotate`, a used-up seal retires even if there is nothing else to train for.
    """
    # The clock is read once, so that a seal that is open when training starts can score its result.
    workspace, now = Workspace(root), datetime.now(UTC).replace(microsecond=0)
    require_accepted_simulator(workspace)
    with ExitStack() as helpers:
        if not workspace.bundle.exists():
            helpers.enter_context(alongside(workspace, "warm-up"))
        registry = Registry.open(workspace)  # before training, so that a server that is down costs no time
        step(version_data).with_options(name="data")(workspace)
        stages = dvc_repo.list_stages(workspace)
        if not stages[-1].is_settled:
            helpers.enter_context(preloading())
        split = [stage.name for stage in stages].index("split")
        _reproduce_all(workspace, stages[:split])
        places = _places(workspace)
        _screen.with_options(name="screen")(workspace)
        _rotate.with_options(name="rotate")(workspace, now, stages[split:], rotate)
        if _places(workspace) != places:
            stages = dvc_repo.list_stages(workspace)
        _reproduce_all(workspace, stages[split:])
        _push.with_options(name="push")(workspace)
        found = _look.with_options(name="seal")(workspace, now)
    stop_if_asked()
    _report.with_options(name="final_report")(workspace, found)
    version = _register.with_options(name="register")(workspace, registry, found)
    stop_if_asked()
    return _promote.with_options(name="promote")(workspace, registry, found.candidate, version), found


def bring_up_to_split(workspace: Workspace) -> None:
    """For another flow that needs the training logs. The seal is left as it is."""
    require_accepted_simulator(workspace)
    step(version_data).with_options(name="data")(workspace)
    stages = dvc_repo.list_stages(workspace)
    split = [stage.name for stage in stages].index("split")
    _reproduce_all(workspace, stages[:split])
    _screen.with_options(name="screen")(workspace)
    keep_places_in_use(workspace)
    _reproduce_all(workspace, [replace(stages[split], is_settled=False)])


def _reproduce_all(workspace: Workspace, stages: Sequence[dvc_repo.Stage]) -> None:
    for stage in stages:
        stop_if_asked()
        _reproduce.with_options(name=stage.name, description=stage.purpose)(workspace, stage)
    stop_if_asked()


def _places(workspace: Workspace) -> bytes:
    return workspace.ledger.read_bytes() if workspace.ledger.exists() else b""


@step
def _screen(workspace: Workspace) -> None:
    held, notes = screen_new_logs(workspace, load_corpus(workspace.ingested))
    for note in notes:
        say("screen", note)
    if held:
        say("screen", f"new logs that look worn, and are held aside: {len(held)}")


@step
def _rotate(workspace: Workspace, now: datetime, remaining: Sequence[dvc_repo.Stage], at_once: bool) -> None:
    def bundle_is_current() -> bool:
        names = [stage.name for stage in remaining]
        return all(dvc_repo.is_current(workspace, name) for name in names[: names.index("bundle") + 1])

    if kept := keep_places_in_use(workspace):
        say("split", f"logs recorded in {workspace.ledger.name} where `dvc repro` put them: {kept}")
    if retired := rotate_if_due(workspace, now, lambda: not at_once and bundle_is_current()):
        say("seal", f"number {retired} has retired, and its runs join training")


@step
def _reproduce(workspace: Workspace, stage: dvc_repo.Stage) -> None:
    reproduce_stage(workspace, stage, lambda: _place_new_runs(workspace) if stage.name == "split" else None)


def _place_new_runs(workspace: Workspace) -> None:
    """Assign new logs to a set. That is permanent, so it is done only once they have passed validation."""
    placed = record_placement(load_corpus(workspace.ingested), workspace.settings.split, workspace.ledger)
    placed += record_runs(load_worn_runs(workspace.labelled), workspace.ledger)
    if placed:
        say("split", f"new runs placed in {workspace.ledger.name}: {placed}")


@step
def _push(workspace: Workspace) -> None:
    dvc_repo.push(workspace)


@step
def _look(workspace: Workspace, now: datetime) -> Assessment:
    return look_if_due(workspace, now, partial(say, "seal"))


@step
def _report(workspace: Workspace, found: Assessment) -> None:
    write_final_report(workspace, found)


@step
def _register(workspace: Workspace, registry: Registry, found: Assessment) -> int:
    version = register(registry, workspace, found.candidate, record_run(registry, workspace, found))
    say("register", f"{registry.name} version {version}")
    return version


@step
def _promote(workspace: Workspace, registry: Registry, candidate: Candidate, version: int) -> Promotion:
    try:
        # Someone may have set the alias while nothing was watching it.
        if move := apply_alias_request(registry, workspace):
            say("alias", str(move))
    except InputError as error:  # a champion that cannot be published again must not block its successor
        say("champion", str(error))
    return promote(registry, workspace, candidate, version)
