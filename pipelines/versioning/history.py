"""What git's commits did to a versioned folder, which tells a log that was deleted from one that was dropped."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dvc.repo import Repo

from softgate.edge.errors import InputError
from softgate.pipelines.versioning import listings
from softgate.pipelines.versioning.listings import Listing
from softgate.pipelines.workspace.dvc_repo import git

Files = set[tuple[str, str]]
"""Items of a `Listing`."""


def head(folder: Path) -> str | None:
    """The commit that is checked out, if there is one."""
    return git(folder, "rev-parse", "--verify", "--quiet", "HEAD").stdout.strip() or None


@dataclass(frozen=True)
class History:
    repo: Repo
    pointer: Path
    since: str | None
    """The commit that was checked out when the folder last agreed with its pointer."""

    def recent(self) -> tuple[Files, Files]:
        """The files that commits have added since then, and those that they have deleted. Merges do not count."""
        added: Files = set()
        deleted: Files = set()
        known = self.since and not git(self.pointer.parent, "cat-file", "-e", self.since).returncode
        for before, after in self._changes(f"{self.since}..HEAD" if known else "HEAD"):
            new, gone = after.items() - before.items(), before.items() - after.items()
            added, deleted = (added - gone) | new, (deleted - new) | gone
        return added, deleted

    def elsewhere(self) -> Files:
        """The files that were added on other branches, or after the commit that is checked out."""
        changes = self._changes("--branches", "--remotes", "--tags", "--not", "HEAD")
        return {file for before, after in changes for file in after.items() - before.items()}

    def _changes(self, *revisions: str) -> Iterator[tuple[Listing, Listing]]:
        """The listing before and after each commit, oldest first. One that nobody pushed is left out."""
        options = ("--no-merges", "--full-history", "--topo-order", "--reverse", "--format=%H %P")
        name, folder = self.pointer.name, self.pointer.parent
        for line in git(folder, "log", *options, *revisions, "--", name).stdout.splitlines():
            commit, _, parent = line.partition(" ")
            texts = (
                git(folder, "show", f"{each}:./{name}").stdout if each else "" for each in (parent, commit)
            )
            with suppress(InputError):
                before, after = (listings.load(self.repo, listings.version_in(text), name) for text in texts)
                yield before, after
