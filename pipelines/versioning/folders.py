"""Keeping `data/` or `recalibrations/` in step with its `.dvc` file, when either or both have changed.

DVC can only overwrite one with the other. To join them, this machine remembers what they last agreed on.
"""

import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from dvc.repo import Repo

from softgate.edge.atomic import atomic_file, write_text
from softgate.edge.errors import InputError
from softgate.edge.json_file import JsonFormat
from softgate.pipelines.versioning import listings
from softgate.pipelines.versioning.clashes import settle_clashes
from softgate.pipelines.versioning.history import History, head
from softgate.pipelines.versioning.links import copy_linked, relink
from softgate.pipelines.versioning.listings import Listing
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.paths import Workspace

FORMAT = JsonFormat(1)
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Agreed:
    """What the pointer named when the folder last took it in."""

    files: Listing
    version: str | None
    commit: str | None

    @classmethod
    def load(cls, workspace: Workspace, folder: Path) -> "Agreed | None":
        with suppress(InputError), FORMAT.reading(_record(workspace, folder)) as saved:
            return cls(**saved)
        return None

    def save(self, workspace: Workspace, folder: Path) -> None:
        FORMAT.write(_record(workspace, folder), asdict(self))


def _record(workspace: Workspace, folder: Path) -> Path:
    return workspace.state / "agreed" / f"{folder.name}.json"


def _named(folder: Path) -> str | None:
    pointer = folder.with_suffix(".dvc")
    return listings.version_in(pointer.read_text(encoding="utf-8")) if pointer.exists() else None


def fetch(workspace: Workspace, folder: Path) -> list[str]:
    """Bring into the folder what others have added, and keep its own changes. Returns a sentence for each change."""
    news, named, commit = [], _named(folder), head(workspace.root)
    agreed = Agreed.load(workspace, folder)
    if not folder.exists():
        dvc_repo.pull(workspace, folder)
        news, agreed = ["fetched"], None
    with dvc_repo.opened(workspace) as repo:
        relink(repo, folder)
        if not agreed or (agreed.version, agreed.commit) != (named, commit):
            ours = listings.scan(repo, folder)
            pointer = folder.with_suffix(".dvc")
            is_known = named is None or repo.cache.local.exists(named)
            theirs = ours if listings.version_of(ours) == named else listings.load(repo, named, pointer.name)
            # With no record, a version that the cache has held is taken to be this machine's own.
            before = agreed or Agreed(theirs if is_known else {}, named, commit)
            joined = _joined(History(repo, pointer, before.commit), before.files, ours, theirs)
            _check_out(repo, folder, ours, joined)
            news += _changes(pointer, ours, joined)
            Agreed(theirs, named, commit).save(workspace, folder)
    return news + copy_linked(workspace, folder) + settle_clashes(workspace, folder)


def track(workspace: Workspace, folder: Path) -> list[str]:
    """Record the folder in its `.dvc` file, after `fetch`. Returns a sentence for each change, if there is any."""
    news = fetch(workspace, folder)
    if dvc_repo.add(workspace, folder):
        news.append(f"changed: the new version is in {folder.name}.dvc")
    if (agreed := Agreed.load(workspace, folder)) is None or agreed.version != _named(folder):
        with dvc_repo.opened(workspace) as repo:
            files = listings.load(repo, named := _named(folder), f"{folder.name}.dvc")
        Agreed(files, named, head(workspace.root)).save(workspace, folder)
    return news


def mend_after_repro(workspace: Workspace) -> list[str]:
    """For the first stage of a `dvc repro`, which has just recorded `data/` over whatever `git pull` brought."""
    if not (news := fetch(workspace, workspace.data)):
        return []
    # DVC holds its locks, and the run's is not ours, so the pointer is written without `dvc add`.
    with dvc_repo.opened(workspace) as repo:
        files = listings.scan(repo, workspace.data)
        _keep(repo, workspace.data, files, files)
        write_text(workspace.data.with_suffix(".dvc"), listings.store(repo, files, workspace.data.name))
    Agreed(files, listings.version_of(files), head(workspace.root)).save(workspace, workspace.data)
    return news


def _joined(history: History, base: Listing, ours: Listing, theirs: Listing) -> Listing:
    """A pointer can lose a file by accident: to a stash, a reset, `dvc repro`, or a conflict settled for one side."""
    added, deleted = history.recent()
    held = {*base.values(), *theirs.values()}
    if unseen := {path: md5 for path, md5 in added if md5 not in held}:
        theirs = listings.join(base, theirs, base | unseen)
    kept = set(theirs.values())
    dropped = {(path, md5) for path, md5 in base.items() & ours.items() if md5 not in kept} - deleted
    if dropped:
        dropped -= history.elsewhere()
    # With no hash in the base, each counts as changed here, and so stays.
    return listings.join(base | {path: "" for path, _ in dropped}, ours, theirs)


def _keep(repo: Repo, folder: Path, files: Listing, paths: Collection[str]) -> None:
    for path in paths:
        repo.cache.local.add(str(folder / path), repo.fs, files[path])


def _check_out(repo: Repo, folder: Path, ours: Listing, joined: Listing) -> None:
    """Nothing changes until the cache holds every file that comes or goes. What goes is deleted last."""
    coming = dict(joined.items() - ours.items())
    _keep(repo, folder, ours, [path for path in ours if joined.get(path) != ours[path]])
    listings.download(repo, coming.values(), f"{folder.name}.dvc")
    # A file that loses its name gets the new one first.
    for path in sorted(coming, key=ours.__contains__):
        with atomic_file(Path(repo.tmp_dir, "incoming")) as scratch:
            shutil.copyfile(repo.cache.local.get(coming[path]).path, scratch)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(Path(repo.tmp_dir, "incoming"), folder / path)
    for path in ours.keys() - joined.keys():
        (folder / path).unlink()
        with suppress(OSError):  # it holds more
            for parent in Path(path).parents[:-1]:
                (folder / parent).rmdir()


def _changes(pointer: Path, ours: Listing, joined: Listing) -> list[str]:
    def lacking(files: Listing, other: Listing) -> list[str]:
        held = set(other.values())
        return sorted(path for path, md5 in files.items() if md5 not in held)

    found = {
        "fetched": lacking(joined, ours),
        f"taken out, as git's history of {pointer.name} asks": sorted(
            set(lacking(ours, joined)) - set(joined)
        ),
    }
    return [f"{what}: {_some(paths)}" for what, paths in found.items() if paths]


def _some(paths: list[str]) -> str:
    more = len(paths) - _NAMES_SHOWN
    return ", ".join(paths[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
