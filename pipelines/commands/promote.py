"""`softgate promote` and `softgate rollback`. Robots get the new champion even while MLflow is down."""

import sys
from contextlib import suppress

from softgate.edge.errors import InputError, SoftgateError
from softgate.pipelines.commands.paths import current_workspace, shown
from softgate.pipelines.orchestration.launch import details_to_log
from softgate.pipelines.registry import champions
from softgate.pipelines.registry.history import Challenger, History, Move, is_refused, only_mover
from softgate.pipelines.registry.local_versions import kept_release, kept_version
from softgate.pipelines.workspace.params import NewerFormatError
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release, champion_folder

_LATER = "`softgate serve` or the next `softgate run` will update it."


def promote(version: int | None, reason: str | None) -> None:
    workspace = _workspace()
    with only_mover(workspace):
        champion = champions.champion_of(workspace)
        if version is not None:
            kept = kept_version(workspace, version)
        elif challenger := Challenger.load(workspace):
            version, kept = challenger.release.version, kept_release(workspace, challenger.release)
        else:
            champions.follow_record(workspace)
            stays = f"The champion is {champion}. Name another version" if champion else "Type `softgate run`"
            raise InputError(f"There is no challenger. {stays}.")
        if kept is None:
            raise InputError(
                f"This workspace has not registered a version {version}. `softgate ui` shows those that it has."
            )
        if champion and kept.name == champion.folder_name:
            champions.follow_record(workspace)
            news: Move | str = f"Already champion: {champion}."
        else:
            news = champions.request(workspace, version, kept, "terminal", _sentence(reason))
    _conclude(workspace, news)


def rollback(version: int | None, reason: str | None) -> None:
    workspace = _workspace()
    with only_mover(workspace):
        if move := _unfinished_rollback(workspace, version):
            champions.follow_record(workspace)
        else:
            target = _earlier(workspace, version)
            move = champions.make_champion(workspace, target, "terminal", _sentence(reason), "rolled_back")
    _conclude(workspace, move)


def _workspace() -> Workspace:
    """The workspace. A mistake in its settings is only a warning, so that it cannot block a rollback."""
    workspace = current_workspace()
    try:
        _ = workspace.settings
    except NewerFormatError:
        raise
    except InputError as mistake:
        print(f"Warning: {mistake}", file=sys.stderr)
    return workspace


def _unfinished_rollback(workspace: Workspace, version: int | None) -> Move | None:
    """The last rollback, if it was interrupted. Repeating the command must finish it, and not go back twice."""
    for last in History.load(workspace).changes[-1:]:
        if last.kind == "rolled_back" and version in (None, last.version) and champions.is_behind(workspace):
            return last
    return None


def _earlier(workspace: Workspace, version: int | None) -> Release:
    line = History.load(workspace).line
    if line and version == line[-1].version:
        raise InputError(f"Version {version} is the champion now. Name an earlier one, or none for the last.")
    others = [each for each in line if each.digest != line[-1].digest and not is_refused(workspace, each)]
    if not others:
        raise InputError(
            "There is no earlier champion to go back to. `softgate promote VERSION` takes any that is not refused."
        )
    if not (named := [each for each in others if version in (None, each.version)]):
        numbers = ", ".join(dict.fromkeys(str(each.version) for each in reversed(others)))
        raise InputError(
            f"Version {version} is not among the earlier champions, which are {numbers}. "
            f"`softgate promote {version}` takes it unless it is refused."
        )
    return named[-1]


def _sentence(reason: str | None) -> str:
    text = " ".join((reason or "").encode(errors="replace").decode().split())
    return text + "." * (text[-1] not in ".!?") if text else "It was asked for in a terminal."


def _conclude(workspace: Workspace, news: Move | str) -> None:
    declined = isinstance(news, Move) and news.kind == "declined"
    if not declined:
        print(news, f"Robots load: {shown(champion_folder(workspace))}", sep="\n", flush=True)
    if History.load(workspace).is_mirrored_elsewhere:  # as in a shell that lacks the service's variables
        print(f"This shell is set up for a different MLflow server, so yours was not updated. {_LATER}")
    else:
        _update_mlflow(workspace)
    if declined:
        raise InputError(str(news))


def _update_mlflow(workspace: Workspace) -> None:
    with suppress(SoftgateError, OSError), details_to_log(workspace, "promote"):
        from softgate.pipelines.registry.aliases import apply_alias_request
        from softgate.pipelines.registry.mlflow_store import Registry

        if asked := apply_alias_request(Registry.open(workspace), workspace):
            print(f"The alias had been moved in MLflow. {asked}")
    if (history := History.load(workspace)).mirrored < len(history.moves):
        print(f"MLflow does not show this yet, because it could not be updated. {_LATER}")
