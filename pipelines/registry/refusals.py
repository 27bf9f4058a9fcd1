"""The bundles that a seal has refused. A grown seal can refuse one that an earlier look passed as provisional."""

from pathlib import Path

from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.pipelines.registry.releases import Release, short
from softgate.pipelines.workspace import Workspace


def record_sealed(workspace: Workspace, release: Release) -> None:
    """The seal's latest verdict on a bundle stands for all its versions."""
    if release.verdict == "refused":
        write_text(_mark(workspace, release), f"{release}\n")
    else:
        _mark(workspace, release).unlink(missing_ok=True)


def is_refused(workspace: Workspace, release: Release) -> bool:
    return _mark(workspace, release).exists()


def require_unrefused(workspace: Workspace, release: Release) -> None:
    if is_refused(workspace, release):
        raise InputError(f"The seal has since refused the bundle of version {release.version}.")


def _mark(workspace: Workspace, release: Release) -> Path:
    """Only its name counts."""
    return workspace.state / "refused" / short(release.digest)
