"""Keeping the seal's history when `dvc exp apply`, a stash or an old commit puts back an earlier copy of it."""

import shutil

from softgate.edge.atomic import write_text
from softgate.pipelines.versioning import records
from softgate.pipelines.workspace.dvc_repo import git
from softgate.pipelines.workspace.paths import Workspace


def _spare(workspace: Workspace) -> Workspace:
    return Workspace(workspace.state / "last_seen")


def remember(workspace: Workspace) -> None:
    """Copy aside the split, the looks and the settings of the run that has just ended."""
    spare = _spare(workspace)
    for path in (workspace.ledger, workspace.looks / "looks.json", workspace.params):
        copy = spare.root / path.relative_to(workspace.root)
        if path.exists() and not (copy.exists() and copy.read_bytes() == path.read_bytes()):
            write_text(copy, path.read_text(encoding="utf-8", errors="replace"))


def restore_history(workspace: Workspace) -> list[str]:
    """Put back the looks and places that have gone since the last run. Returns a sentence if there were any."""
    spare, looks = _spare(workspace), workspace.looks / "looks.json"
    if not workspace.ledger.exists():
        if not looks.exists():  # deleting both starts afresh
            shutil.rmtree(spare.root, ignore_errors=True)
        return []
    restored = []
    if spare.ledger.exists() and records.lacks_places(workspace.ledger, spare.ledger):
        records.join_splits(workspace.ledger, workspace.ledger, spare.ledger, workspace.ledger)
        restored.append(workspace.ledger.name)
    if records.lacks_looks(looks, spare.looks / looks.name):
        records.join_looks(looks, spare.looks / looks.name, looks)
        restored.append(f"{workspace.looks.name}/{looks.name}")
    return [f"{name} had gone back to an earlier state. What it had lost is restored." for name in restored]


def experiment_in_place(workspace: Workspace) -> str | None:
    """The DVC experiment whose settings are in `params.yaml`, unless a person has committed them or run with them."""
    root, name, last = workspace.root, workspace.params.name, _spare(workspace).params
    if last.exists() and last.read_bytes() == workspace.params.read_bytes():
        return None
    present = git(root, "hash-object", name).stdout
    if git(root, "rev-parse", f"HEAD:./{name}").stdout == present:
        return None
    for ref in git(root, "for-each-ref", "--format=%(refname)", "refs/exps/??/*/*").stdout.split():
        if git(root, "rev-parse", f"{ref}:./{name}").stdout == present:
            return ref.rpartition("/")[2]
    return None
