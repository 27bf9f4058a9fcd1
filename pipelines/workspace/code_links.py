"""Links from a workspace to the installed code, so that DVC can hash it by a relative path."""

import shutil
import sys
import uuid
from importlib.util import find_spec
from pathlib import Path

from softgate.edge.atomic import write_text
from softgate.pipelines.workspace.paths import Workspace

CODE = ".softgate/code"
MARKER = ".softgate/linked"
"""Missing in a fresh clone, and dangling once the installation is gone: either way DVC runs `link` again."""

PACKAGES = {
    "components": "softgate.components",
    "deploy/edge": "softgate.edge",
    "pipelines": "softgate.pipelines",
}
"""Each package, by its folder in a checkout."""


def link_code(workspace: Workspace) -> None:
    """Point the workspace at the running installation: its Python, and its code laid out as a checkout."""
    if not is_checkout(workspace):
        for place in PACKAGES:
            point(workspace.root / CODE / place, package_folder(place))
        point(workspace.root / MARKER, _origin("softgate.pipelines.stages"))
    write_text(workspace.state / "python", sys.executable + "\n")


def is_checkout(workspace: Workspace) -> bool:
    """Whether it is Softgate's own repository, whose `dvc.yaml` lists its own files and has no use for links."""
    definition = workspace.definition
    return definition.exists() and CODE not in definition.read_text(encoding="utf-8", errors="replace")


def package_folder(place: str) -> Path:
    """Where one of `PACKAGES` is installed."""
    return _origin(PACKAGES[place]).parent


def point(link: Path, target: Path) -> None:
    """Make or move a symbolic link in one step, so that a reader never finds it missing."""
    link.parent.mkdir(parents=True, exist_ok=True)
    scratch = link.with_name(f".{link.name}.{uuid.uuid4().hex[:8]}.partial")
    scratch.symlink_to(target)
    if link.is_dir() and not link.is_symlink():  # a copy or an archive of the workspace followed the link
        shutil.rmtree(link)
    scratch.replace(link)


def _origin(package: str) -> Path:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(package)
    return Path(spec.origin)
