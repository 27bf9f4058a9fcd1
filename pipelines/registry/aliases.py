"""MLflow's aliases. They mirror the history of champions. A person who moves `champion` is requesting a promotion."""

from dataclasses import replace

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from softgate.pipelines.registry import champions, mlflow_location
from softgate.pipelines.registry.history import Challenger, History, Move, only_mover
from softgate.pipelines.registry.local_versions import LocalVersion, kept_version
from softgate.pipelines.registry.mlflow_store import Registry
from softgate.pipelines.registry.mlflow_versions import remark
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release

CHAMPION, CHALLENGER = "champion", "challenger"


def apply_alias_request(registry: Registry, workspace: Workspace) -> Move | None:
    """Finish any interrupted change of champion, and then carry out or decline a change of the alias."""
    if not _needs_attention(registry, workspace):
        return None
    with only_mover(workspace):
        move = None
        if not _is_stale(workspace) and (asked := _request(registry, workspace)):
            number, kept = int(asked.version), _kept(workspace, asked)
            move = champions.request(workspace, number, kept, "mlflow", "The alias was set in MLflow.")
        try:
            if champions.is_behind(workspace):
                champions.follow_record(workspace)
        finally:
            mirror(registry, workspace)
        return move


def mirror(registry: Registry, workspace: Workspace) -> None:
    """Show the moves in MLflow. The caller holds `only_mover`."""
    history, champion = History.load(workspace), champions.champion_of(workspace)
    news, held = history.moves[history.mirrored :], _holder(registry, CHAMPION)
    for move in news:
        _describe_move(registry, workspace, move)
    involved = {move.version for move in news} | {move.previous.version for move in news if move.previous}
    if (asked := _request(registry, workspace)) and int(asked.version) not in involved:
        remark(
            registry, asked, "Not promoted: another change of champion was under way. Set the alias again."
        )
    challenger = Challenger.load(workspace)
    if champion or (held and _kept(workspace, held)) or news:
        _point(registry, workspace, CHAMPION, champion)
        _point(registry, workspace, CHALLENGER, challenger.release if challenger else None)
    elif challenger:  # the champion in MLflow is another workspace's
        _point(registry, workspace, CHALLENGER, challenger.release)
    if news or history.is_mirrored_elsewhere:
        replace(history, mirrored=len(history.moves), mirrored_to=mlflow_location.identity()).save(workspace)


def version_for(registry: Registry, workspace: Workspace, release: Release) -> ModelVersion | None:
    """A release's version in MLflow. None if it has been deleted, or was registered with another server."""
    found = _version(registry, release.version)
    kept = _kept(workspace, found) if found else None
    return found if kept and kept.name == release.folder_name else None


def _needs_attention(registry: Registry, workspace: Workspace) -> bool:
    if _is_stale(workspace) or champions.is_behind(workspace) or _request(registry, workspace):
        return True
    champion = champions.champion_of(workspace)
    return bool(champion and not _holder(registry, CHAMPION) and version_for(registry, workspace, champion))


def _is_stale(workspace: Workspace) -> bool:
    history = History.load(workspace)
    return history.mirrored < len(history.moves) or history.is_mirrored_elsewhere


def _request(registry: Registry, workspace: Workspace) -> ModelVersion | None:
    """The version that has the alias, unless it is the champion."""
    if (held := _holder(registry, CHAMPION)) is None:
        return None
    champion, kept = champions.champion_of(workspace), _kept(workspace, held)
    if kept is None:
        # A new clone has no say in what a shared server calls champion, until it has one of its own.
        return held if champion and champion.version != int(held.version) else None
    return None if champion and champion.folder_name == kept.name else held


def _describe_move(registry: Registry, workspace: Workspace, move: Move) -> None:
    when = f"{move.at[:16].replace('T', ' ')} UTC"
    if move.kind == "declined":
        stays = f"The champion stays version {move.champion.version}." if move.champion else ""
        if asked := _version(registry, move.version):
            remark(registry, asked, f"Not promoted, on {when}. {move.reason} {stays}".strip())
        return
    if move.previous and (replaced := version_for(registry, workspace, move.previous)):
        how = "a rollback to " * (move.kind == "rolled_back")
        remark(registry, replaced, f"Replaced by {how}version {move.version} on {when}.")
    if move.champion and (promoted := version_for(registry, workspace, move.champion)):
        remark(registry, promoted, f"Published on {when}. {move.reason}")


def _point(registry: Registry, workspace: Workspace, alias: str, release: Release | None) -> None:
    held, wanted = _holder(registry, alias), version_for(registry, workspace, release) if release else None
    if wanted and not (held and str(held.version) == str(wanted.version)):
        registry.client.set_registered_model_alias(registry.name, alias, str(wanted.version))
    elif held and not wanted and not (release and _is_forgotten(workspace, held, release)):
        registry.client.delete_registered_model_alias(registry.name, alias)


def _is_forgotten(workspace: Workspace, held: ModelVersion, release: Release) -> bool:
    """The workspace's copy of it is lost, but it has that release's number."""
    return int(held.version) == release.version and _kept(workspace, held) is None


def _kept(workspace: Workspace, version: ModelVersion) -> LocalVersion | None:
    return kept_version(workspace, int(version.version), version.run_id or "")


def _holder(registry: Registry, alias: str) -> ModelVersion | None:
    try:
        return registry.client.get_model_version_by_alias(registry.name, alias)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        return None


def _version(registry: Registry, number: int) -> ModelVersion | None:
    try:
        return registry.client.get_model_version(registry.name, str(number))
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
