"""Merging two people's work in git: Softgate's merge driver, and finishing a merge that ran without it."""

import shlex
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.pipelines.versioning import listings, records
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.dvc_repo import git
from softgate.pipelines.workspace.paths import Workspace

MERGED = (
    "data.dvc",
    "recalibrations.dvc",
    "splits.json",
    "maintenance.json",
    "seal/looks.json",
    "seal/*/*.json",
    "dvc.lock",
    "reports/*.json",
)
"""The files that the driver merges."""


def install_driver(workspace: Workspace) -> None:
    """Git takes a driver's command only from each clone's own settings."""
    command = shlex.join([sys.executable, "-P", "-m", "softgate.pipelines", "merge"]).replace("%", "%%")
    key, value = "merge.softgate.driver", f"{command} %O %A %B %P"
    if git(workspace.root, "config", "--local", key).stdout.strip() != value:
        git(workspace.root, "config", "--local", key, value)


def merge(workspace: Workspace, name: str, base: Path, ours: Path, theirs: Path) -> None:
    """Write to `ours` the merged file, whose path in the workspace is `name`. `base` is empty if both made it."""
    if name.endswith(".dvc"):
        with dvc_repo.opened(workspace) as repo:
            texts = (path.read_text(encoding="utf-8") for path in (base, ours, theirs))
            sides = [listings.load(repo, listings.version_in(text), name) for text in texts]
            write_text(ours, listings.store(repo, listings.join(*sides), name.removesuffix(".dvc")))
    elif name == "splits.json":
        records.join_splits(base if base.stat().st_size else None, ours, theirs, ours)
    elif name == "maintenance.json":
        records.join_journals(ours, theirs, ours)
    elif name == "seal/looks.json":
        records.join_looks(ours, theirs, ours)
    elif name.startswith("seal/") and _scored_s(theirs) > _scored_s(ours):
        shutil.copyfile(theirs, ours)
    # Otherwise ours stands. Half of each dvc.lock would describe a run that never was, and the next run renews it.


def _scored_s(scorecard: Path) -> float:
    """Of two scorecards of one bundle on one seal, the one from the longer seal stands."""
    from softgate.components.benchmark.certification.scorecard import Scorecard

    with suppress(InputError):  # it is a scene's
        return Scorecard.load(scorecard).scored_s
    return 0.0


def finish_merge(workspace: Workspace) -> list[str]:
    """Merge those of `MERGED` that git has left in conflict. Returns a sentence if there were any."""
    conflicts: dict[str, dict[str, str]] = {}
    for line in filter(None, git(workspace.root, "ls-files", "--unmerged", "-z").stdout.split("\0")):
        entry, _, name = line.partition("\t")
        _, blob, side = entry.split()
        if any(PurePosixPath("/", name).match(f"/{pattern}") for pattern in MERGED):
            conflicts.setdefault(name, {})[side] = blob
    # A file that one side deleted is for a person to settle.
    names = [name for name, blobs in conflicts.items() if blobs.keys() >= {"2", "3"}]
    for name in sorted(names, key=lambda each: each.endswith(".dvc")):
        with tempfile.TemporaryDirectory() as folder:
            base, ours, theirs = sides = [Path(folder, side) for side in "123"]
            for path in sides:
                blob = conflicts[name].get(path.name, "")
                write_text(path, git(workspace.root, "cat-file", "blob", blob).stdout if blob else "")
            merge(workspace, name, base, ours, theirs)
            write_text(workspace.root / name, ours.read_text(encoding="utf-8"))
        git(workspace.root, "add", "--force", "--", name)
    return [f"Merged both sides of {', '.join(names)}. Commit to finish the merge."] if names else []
