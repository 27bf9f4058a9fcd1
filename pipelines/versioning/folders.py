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
from softgate.pipelines.versioning import checkouts, listings
from softgate.pipelines.versioning.clashes import settle_clashes
from softgate.pipelines.versioning.history import History, head
from softgate.pipelines.versioning.links import copy_linked, relink
from softgate.pipelines.versioning.listings import Listing, identities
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
        if (
            not agreed
            or (agreed.version, agreed.commit) != (named, commit)
            or checkouts.is_stamped(repo, folder)
        ):
            news += _take_in(workspace, repo, folder, agreed)
    return news + copy_linked(workspace, folder) + settle_clashes(workspace, folder)


def _take_in(workspace: Workspace, repo: Repo, folder: Path, agreed: Agreed | None) -> list[str]:
    pointer, named, commit = folder.with_suffix(".dvc"), _named(folder), head(workspace.root)
    history, ours = History(repo, pointer, agreed.commit if agreed else commit), listings.scan(repo, folder)
    is_known = named is None or repo.cache.local.exists(named)
    theirs = ours if listings.version_of(ours) == named else listings.load(repo, named, pointer.name)
    if agreed:
        base, wanted = agreed.files, theirs
        is_added = named is None or (ours == theirs and checkouts.is_older_than_pointer(folder))
        may_be_checkout = checkouts.is_stamped(repo, folder) and not is_added
    else:
        # Only a version that the cache has held can be this machine's own, and only such a file was deleted here.
        base = theirs if is_known or ours == theirs else {}
        unheld = {path: md5 for path, md5 in history.committed().items() if not repo.cache.local.exists(md5)}
        wanted = unheld | theirs
        may_be_checkout = commit is not None and ours != theirs
    joined = if_by_hand = _joined(history, base, ours, wanted)
    if may_be_checkout:
        joined = _joined(history, base, *checkouts.undo(history, base, ours, wanted))
    doubted = sorted({path for path, _ in joined.items() ^ if_by_hand.items()})
    is_unsure = doubted and not checkouts.is_as_dvc_left_it(repo, folder)
    _check_out(repo, folder, ours, joined)
    Agreed(theirs, named, commit).save(workspace, folder)
    checkouts.clear_stamp(repo, folder)
    if is_unsure:
        raise InputError(
            f"Either you or a DVC command, such as `dvc pull` or `dvc exp apply`, left these out of date in "
            f"{folder.name}/: {_some(doubted)}. That is undone, so that no log is lost. If you had deleted them or "
            "put them back on purpose, do so again. Then type the command again."
        )
    return _changes(pointer, ours, joined)


def track(workspace: Workspace, folder: Path) -> list[str]:
    """Record the folder in its `.dvc` file, after `fetch`. Returns a sentence for each change, if there is any."""
    news = fetch(workspace, folder)
    if dvc_repo.add(workspace, folder):
        with dvc_repo.opened(workspace) as repo:
            files = listings.load(repo, named := _named(folder), f"{folder.name}.dvc")
            agreed = Agreed.load(workspace, folder)
            Agreed(files, named, head(workspace.root)).save(workspace, folder)
            checkouts.clear_stamp(repo, folder)
        if agreed and (gone := _gone(agreed.files, files)):
            news.append(f"deleted: {_some(gone)}")
        news.append(f"changed: the new version is in {folder.name}.dvc")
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
    in_base, in_ours, in_theirs = identities(base), set(identities(ours).values()), identities(theirs)
    held = {*in_base.values(), *in_theirs.values()}
    if unseen := dict(file for each, file in added.items() if each not in held):
        theirs = listings.join(base, theirs, base | unseen)
    explained = {*identities(theirs).values(), *deleted}
    dropped = {
        (path, base[path])
        for path, each in in_base.items()
        if each not in explained and (each in in_ours or ours.get(path) == base[path])
    }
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


def _lacking(files: Listing, other: Listing) -> list[str]:
    held = set(identities(other).values())
    return sorted(
        path
        for path, each in identities(files).items()
        if each not in held and other.get(path) != files[path]
    )


def _gone(before: Listing, after: Listing) -> list[str]:
    return [path for path in _lacking(before, after) if path not in after]


def _changes(pointer: Path, ours: Listing, joined: Listing) -> list[str]:
    found = {
        "fetched": _lacking(joined, ours),
        f"taken out, as git's history of {pointer.name} asks": _gone(ours, joined),
    }
    return [f"{what}: {_some(paths)}" for what, paths in found.items() if paths]


def _some(paths: list[str]) -> str:
    more = len(paths) - _NAMES_SHOWN
    return ", ".join(paths[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
