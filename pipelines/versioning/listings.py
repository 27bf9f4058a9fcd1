"""A folder's files by their hashes, as DVC stores them, and joining two people's versions of a folder."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import cast

from dvc.repo import Repo
from dvc_data.hashfile.build import build
from dvc_data.hashfile.db import add_update_tree
from dvc_data.hashfile.hash_info import HashInfo
from dvc_data.hashfile.tree import Tree

from softgate.components.degraded.labels import SIDECAR
from softgate.edge.errors import InputError
from softgate.pipelines.workspace.dvc_repo import REMOTE_VARIABLE

Listing = dict[str, str]
"""Each file's MD5, by its path within the folder."""

CONFLICTS = ".conflicts"
"""In a versioned folder, the files that lost their name to someone else's. No reader looks in a hidden folder."""
ADDED, EDITED, DELETED = "added-", "edited-", "deleted-"
VERSION = re.compile(r"md5: ([0-9a-f]{32}\.dir)")
"""In a `.dvc` file."""


def version_in(pointer: str) -> str | None:
    """The version that the text of a `.dvc` file names."""
    return found[1] if (found := VERSION.search(pointer)) else None


def version_of(listing: Listing) -> str:
    return _tree(listing).oid


def identities(listing: Listing) -> dict[str, str]:
    """What each file is known by when it moves. Many labels say the same, so a label is known by its log too."""
    return {
        path: md5 + listing.get(path.removesuffix(SIDECAR), "") if path.endswith(SIDECAR) else md5
        for path, md5 in listing.items()
    }


def scan(repo: Repo, folder: Path) -> Listing:
    """What the folder holds now. DVC remembers the hash of each file that has not changed."""
    *_, tree = build(repo.cache.local, str(folder), repo.fs, "md5", ignore=repo.dvcignore, dry_run=True)
    return _listing(cast(Tree, tree))


def load(repo: Repo, version: str | None, pointer: str) -> Listing:
    """A version's files, from the cache or else the remote. `pointer` is what named it."""
    if version is None:
        return {}
    download(repo, [version], pointer)
    return _listing(Tree.load(repo.cache.local, HashInfo("md5", version)))


def store(repo: Repo, listing: Listing, name: str) -> str:
    """Put a listing in the cache, and return the text of a `.dvc` file for it."""
    version = add_update_tree(repo.cache.local, _tree(listing)).oid
    return f"outs:\n- md5: {version}\n  nfiles: {len(listing)}\n  hash: md5\n  path: {name}\n"


def download(repo: Repo, hashes: Iterable[str], pointer: str) -> None:
    """Bring into the cache those of the files or listings that it lacks."""
    cache = repo.cache.local
    if missing := [each for each in set(hashes) if not cache.exists(each)]:
        try:
            repo.cloud.pull([HashInfo("md5", each) for each in missing])
        except Exception:  # each kind of remote has errors of its own
            logging.getLogger(__name__).exception("DVC could not fetch")
    if not all(map(cache.exists, missing)):
        raise InputError(
            f"{pointer} names files that are not on this machine, and DVC could not fetch them. Whoever added them "
            f"sends them with `softgate run` or `dvc push`. Check that DVC's remote, or {REMOTE_VARIABLE}, "
            "is the one that they use. Nothing here was changed."
        )


def join(base: Listing, ours: Listing, theirs: Listing) -> Listing:
    """Both sides' changes to `base`, the same whichever side is ours. A file that one side changed is never dropped.

    Of two different files with one name, one keeps it, and the other goes to a folder in `CONFLICTS`.
    So does a log that one side moved and the other deleted.
    """
    (_, first), (version, second) = sorted(((version_of(s), s) for s in (ours, theirs)), key=lambda s: s[0])
    base, first, second = dict(base), dict(first), dict(second)
    for side, other in ((first, second), (second, first)):
        _follow_moves(base, side, other, f"{CONFLICTS}/{DELETED}{version[:8]}")
    joined: Listing = {}
    for path in first.keys() | second.keys():
        changes = [side.get(path) for side in (first, second) if side.get(path) != base.get(path)]
        kept = list(dict.fromkeys(filter(None, changes))) if changes else [base[path]]
        if kept:
            joined[path] = kept[0]
        if kept[1:]:
            joined[f"{CONFLICTS}/{EDITED if path in base else ADDED}{version[:8]}/{path}"] = kept[1]
    for log in joined.keys() - (first.keys() & second.keys()):
        # A log that outlives its deletion keeps its label.
        if label := first.get(log + SIDECAR) if log in first else second.get(log + SIDECAR):
            joined.setdefault(log + SIDECAR, label)
    return joined


def _follow_moves(base: Listing, side: Listing, other: Listing, aside: str) -> None:
    """Make in `base` and `other` the moves that `side` has made, so that an edit or a label follows its log."""
    arrived = {side[path]: path for path in sorted(side.keys() - base.keys() - other.keys())}
    held = set(other.values())
    for old in sorted(base.keys() - side.keys()):
        if old.endswith(SIDECAR) or not (new := arrived.pop(base[old], None)):
            continue
        if old in other:
            _move(base, old, new)
            _move(other, old, new)
        elif base[old] not in held:
            _move(side, new, f"{aside}/{new}")


def _move(listing: Listing, old: str, new: str) -> None:
    for ending in ("", SIDECAR):
        if old + ending in listing and new + ending not in listing:
            listing[new + ending] = listing.pop(old + ending)


def _tree(listing: Listing) -> Tree:
    tree = Tree()
    for path, md5 in listing.items():
        tree.add(PurePosixPath(path).parts, None, HashInfo("md5", md5))
    tree.digest()
    return tree


def _listing(tree: Tree) -> Listing:
    return {"/".join(parts): info.value for parts, _, info in tree}
