"""Symbolic links in a versioned folder: the user's to other folders, and DVC's own to its cache."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from dvc.repo import Repo

from softgate.components.degraded.labels import find_sidecars, sidecar_of
from softgate.components.logs.folders import description_of, find_logs, is_passed_over, log_name
from softgate.edge.atomic import atomic_file
from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat
from softgate.pipelines.workspace.code_links import point
from softgate.pipelines.workspace.dvc_repo import opened
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.settings import Settings

FORMAT = JsonFormat(1, "Delete it, and link the folders again.")
_IN_CACHE = ("files", "md5")


def relink(repo: Repo, folder: Path) -> None:
    """With `cache.type symlink`, each file is a link to where the cache was before the workspace moved."""
    for top, _, names in os.walk(folder):
        for link in (Path(top, name) for name in names):
            if link.is_symlink() and (parts := link.readlink().parts)[-4:-2] == _IN_CACHE:
                cached = Path(repo.cache.local.path, *parts[-2:])
                if cached != link.readlink() and cached.exists():
                    point(link, cached)


def relink_outputs(workspace: Workspace) -> None:
    with opened(workspace) as repo:
        for folder in (workspace.artifacts, workspace.reports):
            relink(repo, folder)


def linked_sources(workspace: Workspace) -> list[Path]:
    """The folders outside `data/` whose logs are copied into it."""
    return [Path(each["source"]) for each in _followed(workspace).values()]


def copy_linked(workspace: Workspace, folder: Path) -> list[str]:
    """DVC does not follow a link to a folder. So each becomes a real folder, which gets the logs that appear there."""
    if folder != workspace.data:
        return []
    news, followed = [], _followed(workspace)
    for link in _links_out_of(folder):
        name = link.relative_to(folder).as_posix()
        followed[name] = {"source": str(link.resolve()), "copied": {}}
        _save(workspace, followed)
        link.unlink()
        link.mkdir()
        news.append(
            f"{log_name(link, workspace.root)} was a link, which DVC cannot version, and is now a copy"
        )
    for name, own in list(followed.items()):
        source, copy = Path(own["source"]), folder / name
        if own["copied"] and not copy.exists():
            del followed[name]
            _save(workspace, followed)
        elif not source.is_dir():
            shown = log_name(copy, workspace.root)
            print(f"Warning: {log_name(source)} cannot be read, so {shown} gets no new logs.", flush=True)
        elif count := _copy_new(workspace, source, copy, own["copied"]):
            _save(workspace, followed)
            news.append(f"files copied from {log_name(source)}: {count}")
    return news


def _links_out_of(folder: Path) -> list[Path]:
    """A link within the folder, or back up to it, leads to nothing that is not versioned already."""
    found, real = [], folder.resolve()
    for top, folders, _ in os.walk(folder):
        folders[:] = [name for name in folders if not is_passed_over(name)]
        found += [path for name in folders if (path := Path(top, name)).is_symlink()]
    return [
        link
        for link in found
        if not (link.resolve().is_relative_to(real) or real.is_relative_to(link.resolve()))
    ]


def _copy_new(workspace: Workspace, source: Path, copy: Path, copied: dict[str, list[int]]) -> int:
    """A file that has gone from the source stays. One that was deleted from the copy comes back only if it changes."""
    count = 0
    for file in _wanted(workspace, source):
        name, status = file.relative_to(source).as_posix(), file.stat()
        if copied.get(name) != (stamp := [status.st_size, status.st_mtime_ns]):
            with atomic_file(workspace.state / "incoming") as scratch:
                shutil.copyfile(file, scratch)
                os.utime(scratch, ns=(status.st_atime_ns, status.st_mtime_ns))
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(workspace.state / "incoming", copy / name)
            copied[name], count = stamp, count + 1
    return count


def _wanted(workspace: Workspace, source: Path) -> list[Path]:
    """Of a robot's folder, the logs and what describes them. Of a scene's, all that is not hidden."""
    if not isinstance(workspace.settings, Settings):
        return [path for path in source.rglob("[!.]*") if path.is_file()]
    logs: list[Path] = []
    with suppress(InputError):  # it holds none
        logs = [log for log in find_logs([source]) if log.exists()]
    beside = {each for log in logs for each in (sidecar_of(log), description_of(log)) if each}
    beside.update(find_sidecars(source))  # ingest refuses one that has no log
    return [*logs, *(each for each in beside if each.is_relative_to(source) and each.exists())]


def _followed(workspace: Workspace) -> dict[str, Any]:
    if not (path := workspace.state / "linked_folders.json").exists():
        return {}
    with FORMAT.reading(path) as saved:
        return dict(saved["folders"])


def _save(workspace: Workspace, followed: dict[str, Any]) -> None:
    FORMAT.write(workspace.state / "linked_folders.json", {"folders": followed})
