"""`softgate fleet`"""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from softgate.components.compute.settings import checked_address
from softgate.edge.errors import InputError
from softgate.pipelines.cluster.mapper import require_extra
from softgate.pipelines.commands.paths import shown
from softgate.pipelines.fleet.member import (
    FailedRunsError,
    Member,
    configured_servers,
    report_all,
    run_member,
)
from softgate.pipelines.orchestration.launch import details_to_log
from softgate.pipelines.scenes.workspace import SceneWorkspace, workspace_at
from softgate.pipelines.workspace.interrupts import interruptibly
from softgate.pipelines.workspace.paths import Workspace


def fleet(folders: Sequence[Path], scheduler: str | None, rank_only: bool = False) -> None:
    workspaces = [_workspace(root) for root in dict.fromkeys(folder.resolve() for folder in folders)]
    if rank_only:
        return _print_ranking(workspaces)
    try:
        _run_all(workspaces, scheduler)
    except FailedRunsError:  # those robots still have their champions
        _print_any_ranking(workspaces)
        raise
    return _print_any_ranking(workspaces)


def _print_any_ranking(workspaces: Sequence[Workspace]) -> None:
    if any(each.recordings.is_dir() for each in workspaces):
        print()
        _print_ranking(workspaces)


def _print_ranking(workspaces: Sequence[Workspace]) -> None:
    from softgate.pipelines.fleet.ranking import rank  # it loads the gate's kernels

    print(rank({shown(each.root): each for each in workspaces}), flush=True)


def _run_all(workspaces: Sequence[Workspace], scheduler: str | None) -> None:
    servers = configured_servers()
    address = _address(workspaces, scheduler)
    if servers.keys() & {"MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"}:
        _require_own_names(workspaces)
    with ExitStack() as tickets:
        members = [Member(each.root, servers, tickets.enter_context(_ticket(each))) for each in workspaces]
        if address is None:
            work = partial(report_all, ((each, partial(run_member, each)) for each in members), _report)
        else:
            wait_s = max(each.settings.compute.wait_s for each in workspaces)
            work = partial(_run_on_workers, members, address, wait_s)
        with details_to_log(workspaces[0], "fleet-scheduling"):
            interruptibly(work)


def _run_on_workers(members: Sequence[Member], address: str, wait_s: float) -> None:
    require_extra()
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from softgate.pipelines.fleet.flow import spread_fleet

    spread_fleet(members, address, wait_s, _report)


def _report(member: Member, news: str) -> None:
    print(f"{shown(member.root)}: " + news.replace("\n", "\n  "), flush=True)


def _workspace(root: Path) -> Workspace:
    if not Workspace(root).launcher.is_file():
        raise InputError(f"{root} is not a Softgate workspace. Name folders that `softgate init` has made.")
    if isinstance(workspace := workspace_at(root), SceneWorkspace):
        raise InputError(f"{root} is a scene's workspace. Leave it out, and use `softgate scene run` there.")
    _ = workspace.settings  # a mistake in any is reported before the first is started
    return workspace


def _address(workspaces: Sequence[Workspace], given: str | None) -> str | None:
    if given is not None:
        try:
            return checked_address(given)
        except ValueError as error:
            raise InputError(f"--scheduler: {error}.") from None
    named = sorted({address for each in workspaces if (address := each.settings.compute.scheduler)})
    if len(named) > 1:
        raise InputError(
            f"The workspaces name several schedulers: {', '.join(named)}. Choose with --scheduler."
        )
    return named[0] if named else None


def _require_own_names(workspaces: Sequence[Workspace]) -> None:
    first: dict[str, Workspace] = {}
    for each in workspaces:
        name = each.settings.registry.name
        if first.setdefault(name, each) is not each:
            raise InputError(
                f"{first[name].root} and {each.root} both have registry.name {name!r}, so they would take turns as "
                "one champion on the MLflow server. Give each its own name in params.yaml."
            )


@contextmanager
def _ticket(workspace: Workspace) -> Iterator[Path]:
    path = workspace.state / f"fleet-{uuid.uuid4().hex[:8]}.ticket"
    path.parent.mkdir(exist_ok=True)
    path.touch()
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
