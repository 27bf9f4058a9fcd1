"""Telling what DVC's checkout did to a folder, as in `dvc pull` or `dvc exp apply`, from what a person did.

DVC stamps a folder whenever it checks it out or adds it. Softgate clears the stamp once it has dealt with that.
"""

import os
from pathlib import Path

from dvc.repo import Repo
from dvc_data.hashfile.utils import get_mtime_and_size

from softgate.pipelines.versioning.history import Files, History
from softgate.pipelines.versioning.listings import Listing, identities


def is_stamped(repo: Repo, folder: Path) -> bool:
    return folder.name in repo.state.links


def clear_stamp(repo: Repo, folder: Path) -> None:
    repo.state.links.pop(folder.name, None)


def is_as_dvc_left_it(repo: Repo, folder: Path) -> bool:
    _, stamp = repo.state.links.get(folder.name, (None, None))
    return bool(stamp == get_mtime_and_size(str(folder), repo.fs)[0])


def is_older_than_pointer(folder: Path) -> bool:
    """`dvc add` and `dvc repro` write the pointer last, and a checkout writes the folder last."""
    written = folder.with_suffix(".dvc").stat().st_mtime_ns
    return all(Path(top).stat().st_mtime_ns <= written for top, _, _ in os.walk(folder))


def undo(history: History, base: Listing, ours: Listing, theirs: Listing) -> tuple[Listing, Listing]:
    """The folder and the pointer, as if no checkout had followed `base`. A file that no commit holds stays."""
    committed = set(history.committed().items())
    suspects = (ours.items() | theirs.items()) - base.items() - committed
    outdated = suspects & history.replaced() if suspects else set()
    own = _reverted(ours, outdated | (committed - base.items()), base)
    held = set(identities(own).values())
    missing = {path: base[path] for path, each in identities(base).items() if each not in held}
    return missing | own, _reverted(theirs, outdated, base)


def _reverted(listing: Listing, files: Files, base: Listing) -> Listing:
    versions = {path: base.get(path) if (path, md5) in files else md5 for path, md5 in listing.items()}
    return {path: md5 for path, md5 in versions.items() if md5}
