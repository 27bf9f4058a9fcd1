"""The bundle, the log and the page that `replay` and `whatif` are given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from softgate.components.logs.episodes import Episode
from softgate.edge.bundle import Bundle
from softgate.edge.errors import InputError
from softgate.pipelines.commands.whereabouts import shown
from softgate.pipelines.project.locating import find_workspace, workspace_around
from softgate.pipelines.reading import read_as_at_home
from softgate.pipelines.registry.releases import Release, champion_folder, read_release, short
from softgate.pipelines.workspace import Workspace

_FEWEST_ROWS = 0.6  # for each reading of the gate's quickest sensor


@dataclass(frozen=True)
class Chosen:
    role: str
    folder: Path
    bundle: Bundle
    release: Release | None
    home: Workspace | None
    """The workspace that the bundle lies in."""

    def __str__(self) -> str:
        return f"the {self.role} in {shown(self.folder)} ({self.release or f'digest {short(self.bundle.digest)}'})"


def check_page(page: Path) -> None:
    if page.suffix.lower() not in (".html", ".htm"):  # which also keeps it from replacing a log
        raise InputError(f"--html is {page}, which is not the name of a web page. End it with .html.")


def choose_bundle(folder: Path | None) -> Chosen:
    role, folder = ("bundle", folder) if folder else _default_bundle(find_workspace(Path.cwd()))
    return Chosen(role, folder, Bundle.load(folder), read_release(folder), workspace_around(folder.resolve()))


def _default_bundle(workspace: Workspace | None) -> tuple[str, Path]:
    if workspace is None:
        raise InputError(f"{Path.cwd()} is not in a Softgate workspace. Name a bundle with --bundle DIR.")
    if champion_folder(workspace).exists():
        return "champion", champion_folder(workspace)
    if workspace.bundle.exists():
        return "candidate", workspace.bundle
    raise InputError(f"{workspace.root} has no bundle yet. Type `softgate run`, or give --bundle DIR.")


def read_log(log: Path, chosen: Chosen, time: str | None, episode: str | None) -> list[Episode]:
    return read_as_at_home(log, chosen.bundle, chosen.home, time, episode)


def sparseness(episodes: Sequence[Episode], bundle: Bundle) -> str | None:
    """What to say of a log that was saved at a lower rate than those that the gate learned from."""
    rows = sum(len(np.unique(each.origin.rows)) if each.origin else len(each) for each in episodes)
    logged_hz = bundle.rate_hz * rows / sum(map(len, episodes))
    learned_hz = bundle.rate_hz / bundle.model.prior.interval.min()
    if logged_hz >= _FEWEST_ROWS * learned_hz:
        return None
    return (
        f"This log has {logged_hz:.3g} rows a second, and the gate learned from {learned_hz:.3g}. Commands that "
        "changed between rows are then seen late, which looks like wear. Record at the full rate."
    )
