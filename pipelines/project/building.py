"""What every new workspace needs, and building one out of sight."""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from softgate.components.twin.calibration import Calibration
from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.pipelines.project import versioning
from softgate.pipelines.project.definition import template, write_definition
from softgate.pipelines.project.links import link_code
from softgate.pipelines.project.scratch import sweep
from softgate.pipelines.project.upkeep import lacks_calibration, match_git
from softgate.pipelines.settings import RegistrySettings
from softgate.pipelines.workspace import Workspace

_SCRATCH, _MOVING = ".softgate-init-", ".moving"
_DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
    remote = local
['remote "local"']
    url = ../.softgate/remote
"""


def write_project(workspace: Workspace, params: str) -> None:
    """Everything that makes a folder of data a DVC project."""
    write_text(workspace.params, params)
    if lacks_calibration(workspace):
        Calibration().save(workspace.calibration)
    write_definition(workspace)
    write_text(workspace.root / ".dvcignore", template("dvcignore"))
    write_text(
        workspace.root / ".gitignore",
        "/data\n/artifacts/\n/reports/\n/releases/\n/recordings/\n/.softgate/\n",
    )
    write_text(workspace.root / ".dvc" / "config", _DVC_CONFIG)
    write_text(workspace.root / ".dvc" / ".gitignore", "/config.local\n/tmp\n/cache\n")
    link_code(workspace)
    match_git(workspace)
    versioning.track(workspace, workspace.data)
    versioning.push(workspace, "local")


def require_empty(folder: Path) -> None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new or empty folder for the workspace.")
    # A repository that was only just made has nothing to lose.
    if folder.is_dir() and set(folder.iterdir()) - {folder / ".git", *_leftovers(folder)}:
        raise InputError(f"{folder} is not empty. Name a new or empty folder for the workspace.")


def _leftovers(folder: Path) -> list[Path]:
    """Of an `init` that was killed: what it had moved in, unless that was everything, and then its scratch folder."""
    found = []
    for scratch in folder.glob(f"{_SCRATCH}*"):
        if (scratch / _MOVING).exists() and (scratch / ".dvc").exists():
            moving = (scratch / _MOVING).read_text(encoding="utf-8").splitlines()
            found += [entry for entry in folder.iterdir() if entry.name in moving]
        found.append(scratch)
    return found


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file there, and ends with the process."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another `softgate init` is at work in {folder}. Let it finish.") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Build out of sight and then move in. The folder itself stays, since a shell may be standing in it."""
    folder = folder.resolve()
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _alone_in(folder):
            sweep(_leftovers(folder))
            with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:
                yield Path(scratch)
                # `.dvc` is what marks a workspace, so it goes last.
                entries = sorted(Path(scratch).iterdir(), key=lambda entry: entry.name == ".dvc")
                write_text(Path(scratch, _MOVING), "\n".join(entry.name for entry in entries))
                for entry in entries:
                    entry.rename(folder / entry.name)
    except BaseException:
        with suppress(OSError):
            for path in made:
                path.rmdir()
        raise


def registry_for(folder: Path) -> RegistrySettings:
    name = re.sub(r"[^\w.-]+", "-", folder.resolve().name)[:100].strip(".-")
    return RegistrySettings(name=name) if name else RegistrySettings()
