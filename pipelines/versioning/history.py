"""What git's commits did to a versioned folder, which tells a log that was deleted from one that was dropped."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dvc.repo import Repo

from softgate.edge.errors import InputError
from softgate.pipelines.versioning import listings
from softgate.pipelines.versioning.listings import Listing, identities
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

    def recent(self) -> tuple[dict[str, tuple[str, str]], set[str]]:
        """The files that commits have added since then, and those that they have deleted. Merges do not count.

        Both are by `identities`, since a merge may move a file between the commit that adds it and the next.
        """
        added: dict[str, tuple[str, str]] = {}
        deleted: set[str] = set()
        known = self.since and not git(self.pointer.parent, "cat-file", "-e", self.since).returncode
        for before, after in self._changes(f"{self.since}..HEAD" if known else "HEAD"):
            now = identities(after)
            new = {now[path]: (path, md5) for path, md5 in after.items() - before.items()}
            gone = set(identities(before).values()) - set(now.values())
            added = {each: file for each, file in added.items() if each not in gone} | new
            deleted = (deleted - new.keys()) | gone
        return added, deleted

    def committed(self) -> Listing:
        """The files of the commit that is checked out, if anyone has pushed their listing."""
        with suppress(InputError):
            return self._listing("HEAD")
        return {}

    def replaced(self) -> Files:
        """The files that any commit up to that one has deleted, moved or edited."""
        return {file for before, after in self._changes("HEAD") for file in before.items() - after.items()}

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
            with suppress(InputError):
                after = self._listing(commit)
                for before in self._nearest(parent) if parent else [{}]:
                    yield before, after

    def _nearest(self, commit: str) -> Iterator[Listing]:
        """A commit's listing. A merge's is often not pushed, and then those before it stand in for it."""
        commits = [commit]
        for each in commits:
            try:
                yield self._listing(each)
            except InputError:
                found = git(self.pointer.parent, "log", "-1", "--format=%P", each, "--", self.pointer.name)
                commits += [parent for parent in found.stdout.split() if parent not in commits]

    def _listing(self, commit: str) -> Listing:
        text = git(self.pointer.parent, "show", f"{commit}:./{self.pointer.name}").stdout
        return listings.load(self.repo, listings.version_in(text), self.pointer.name)
