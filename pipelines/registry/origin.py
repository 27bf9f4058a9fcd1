"""What a version was built from, beyond what `params.yaml`, `dvc.lock` and `splits.json` say."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from softgate.edge.json_file import JsonFormat
from softgate.pipelines.registry.dvc_lock import LOCK, data_hash
from softgate.pipelines.workspace.paths import Workspace

FORMAT = JsonFormat(1, "Delete it: only `softgate compare` reads it.")
ORIGIN = "origin.json"
COMMIT_TAG, UNCOMMITTED_TAG = "mlflow.source.git.commit", "uncommitted_changes"
"""Of a run in MLflow."""


@dataclass(frozen=True)
class Origin:
    commit: str | None = None
    uncommitted: bool = False
    logs: dict[str, str] | None = None
    """The MD5 of each file in `data/`. DVC's own list goes with `dvc gc`."""

    @classmethod
    def of(cls, workspace: Workspace) -> "Origin":
        from softgate.pipelines.workspace.dvc_repo import git

        logs = logs_listed(workspace, workspace.root)
        head = git(workspace.root, "rev-parse", "--verify", "--quiet", "HEAD")
        if head.returncode:
            return cls(logs=logs)
        # The run itself rewrites dvc.lock, the reports and the record of looks.
        rewritten = (f":!{name}" for name in (LOCK, workspace.reports.name, workspace.looks.name))
        changes = git(workspace.root, "status", "--porcelain", "--", ".", *rewritten).stdout
        return cls(head.stdout.strip(), bool(changes), logs)

    def save(self, folder: Path) -> None:
        FORMAT.write(folder / ORIGIN, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Origin | None":
        """None for a version that an earlier release registered."""
        if not (folder / ORIGIN).exists():
            return None
        with FORMAT.reading(folder / ORIGIN) as stored:
            return cls(stored["commit"], stored["uncommitted"], stored["logs"] and dict(stored["logs"]))


def logs_listed(workspace: Workspace, folder: Path, fetch: bool = False) -> dict[str, str] | None:
    """The files that were in `data/` according to the `dvc.lock` in the folder, or else to its `data.dvc`.

    None if the workspace's cache lacks the list, and so does the remote if it is asked to `fetch`.
    """
    # The commands that only move the champion do without DVC.
    from dvc_data.hashfile.hash_info import HashInfo
    from dvc_data.hashfile.tree import Tree

    from softgate.pipelines.workspace.dvc_repo import opened

    if (md5 := data_hash(folder)) is None:
        return None
    for remote in (False, True) if fetch else (False,):
        with suppress(Exception), opened(workspace) as repo:  # each kind of remote has errors of its own
            store = repo.cloud.get_remote_odb() if remote else repo.cache.local
            return {
                "/".join(("data", *key)): each.value
                for key, _, each in Tree.load(store, HashInfo("md5", md5))
            }
    return None
