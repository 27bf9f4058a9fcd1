"""What a workspace tells git: where its repository is, what to ignore, and how to merge."""

from pathlib import Path

from dvc.config import Config

from softgate.edge.atomic import write_text
from softgate.pipelines.versioning.merges import MERGED, finish_merge, install_driver
from softgate.pipelines.workspace.code_links import is_checkout
from softgate.pipelines.workspace.dvc_repo import git
from softgate.pipelines.workspace.paths import Workspace

_REPORTS = ("/reports/*", "!/reports/metrics.json", "!/reports/closed_loop.json")
"""Git keeps the metrics, so that each commit has its own."""
_IGNORED = ("/data", "/artifacts/", *_REPORTS, "/releases/", "/recordings/", "/dvc_plots/", "/.softgate/")


def write_git_files(workspace: Workspace) -> None:
    write_text(workspace.root / ".gitignore", "\n".join(_IGNORED) + "\n")
    match_git(workspace)


def match_git(workspace: Workspace) -> list[str]:
    """Fit the workspace to the repository that it is in, if any. Returns a sentence for each change to commit."""
    inside = _is_in_git(workspace)
    # DVC works outside git only if it is told to. That depends on the place, so it is not versioned.
    config = Config(str(workspace.root / ".dvc"))
    if bool(config["core"].get("no_scm")) == inside:
        with config.edit("local") as local:
            local["core"]["no_scm"] = not inside
    if is_checkout(workspace):
        return []
    changes = _share_metrics(workspace.root / ".gitignore") + _name_driver(workspace.root / ".gitattributes")
    if inside:
        install_driver(workspace)
        changes += finish_merge(workspace)
    return changes


def _is_in_git(workspace: Workspace) -> bool:
    # Status 1 means "inside a repository, and not ignored by it".
    return git(workspace.root, "check-ignore", "--quiet", "dvc.yaml").returncode == 1


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines() if path.exists() else []


def _share_metrics(path: Path) -> list[str]:
    if "/reports/" not in (lines := _lines(path)):
        return []
    at = lines.index("/reports/")
    write_text(path, "\n".join([*lines[:at], *_REPORTS, *lines[at + 1 :]]) + "\n")
    return [f"Changed {path.name}, so that git keeps the metrics."]


def _name_driver(path: Path) -> list[str]:
    lines = _lines(path)
    if not (missing := [line for name in MERGED if (line := f"/{name} merge=softgate") not in lines]):
        return []
    write_text(path, "\n".join([*lines, *missing]) + "\n")
    return [f"Added to {path.name} how git merges the workspace's records."]
