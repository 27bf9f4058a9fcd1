"""Changing the champion in `releases/`. It needs no server, and its callers hold `only_mover`."""

import getpass
import shutil
from contextlib import suppress
from pathlib import Path

from softgate.edge.atomic import atomic_folder
from softgate.edge.delivery.signatures import SIGNATURE
from softgate.edge.errors import InputError
from softgate.pipelines.registry import publish
from softgate.pipelines.registry.history import History, Kind, Move, Origin, require_unrefused
from softgate.pipelines.registry.local_versions import LocalVersion, kept_release, vouched_for
from softgate.pipelines.workspace import releases
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release

_UNKNOWN = "This workspace did not register it, so it has no certificate for it."


def champion_of(workspace: Workspace) -> Release | None:
    """The champion according to the history. After a crash, the link in `releases/` may lag behind it."""
    if changes := History.load(workspace).changes:
        return changes[-1].champion
    with suppress(InputError):
        return releases.read_champion(workspace)
    return None


def _left_behind(history: History, release: Release, previous: Release | None, kind: Kind) -> str:
    """A warning that robots which take only certified releases keep the last of those, or "" if none is needed."""
    announced = [*history.line[:1], *(move.champion for move in history.changes), previous]
    certified = [each for each in announced if each and each.verdict == "certified"]
    if release.verdict == "certified" or not certified:
        return ""
    said = f" It is provisional, so robots that have not opted in keep version {certified[-1].version}."
    if kind != "rolled_back" or certified[-1].version < release.version:
        return said
    if sound := [each for each in history.line if each in certified and each.version < release.version]:
        return (
            f"{said} That one is rolled back too: `softgate rollback {sound[-1].version}` moves every robot."
        )
    return f"{said} That one is rolled back too, and no certified version is left: stop them, or let them opt in."


def make_champion(
    workspace: Workspace, release: Release, origin: Origin, reason: str, kind: Kind = "promoted"
) -> Move:
    _publish(workspace, release)
    with suppress(InputError):  # robots must hear of a rollback that was cut short, or they may refuse this
        if is_behind(workspace):
            follow_record(workspace)
    previous, user = champion_of(workspace), _user() if origin == "terminal" else None
    reason += _left_behind(History.load(workspace), release, previous, kind)
    move = Move(kind, origin, release.version, release, previous, reason, user)
    History.load(workspace).with_move(move).save(workspace)
    follow_record(workspace)
    return move


def request(
    workspace: Workspace, version: int, kept: LocalVersion | None, origin: Origin, reason: str
) -> Move:
    """Promote a version at a person's request if its certificate allows that. The outcome is recorded either way."""
    try:
        if kept is None:
            raise InputError(_UNKNOWN)
        release = vouched_for(kept.files)
        require_unrefused(workspace, release)
    except InputError as objection:
        champion, user = champion_of(workspace), _user() if origin == "terminal" else None
        move = Move("declined", origin, version, champion, champion, str(objection), user)
        History.load(workspace).with_move(move).save(workspace)
        return move
    return make_champion(workspace, release, origin, reason)


def is_behind(workspace: Workspace) -> bool:
    """Whether a crash has left the link or the robots' pointer short of the last move."""
    if (champion := champion_of(workspace)) is None:
        return False
    linked = releases.champion_folder(workspace).resolve().name
    return not linked == publish.announced(workspace) == champion.folder_name


def follow_record(workspace: Workspace) -> None:
    """Publish, announce and link the champion that the history names. Doing it again changes nothing."""
    if (champion := champion_of(workspace)) is None:
        return
    goes_back = any(move.goes_back for move in History.load(workspace).changes[-1:])
    publish.announce(workspace, _publish(workspace, champion), rollback=goes_back)
    releases.point_champion(workspace, champion)


def _publish(workspace: Workspace, release: Release) -> Path:
    """The only way into `releases/`. What is verified is the copy that is signed."""
    folder = workspace.releases / release.folder_name
    with suppress(InputError):
        if vouched_for(folder) == release and publish.is_whole(workspace, folder):
            return folder
    if kept := kept_release(workspace, release):
        source = kept.files
    elif folder.is_dir() and not (folder / SIGNATURE).exists():  # from before releases were signed
        source = folder
    else:
        raise InputError(
            f"{folder} is missing or damaged, and {workspace.versions} has no copy of it. Restore either from a "
            "backup, or promote another version."
        )
    with atomic_folder(folder) as scratch:
        shutil.copytree(source, scratch, dirs_exist_ok=True)
        if vouched_for(scratch) != release:
            raise InputError(f"{source} does not hold {release}. Promote another version.")
        publish.sign(workspace, scratch)
    return folder


def _user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None
