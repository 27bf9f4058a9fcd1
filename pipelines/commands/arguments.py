"""What the commands' arguments stand for: a log's columns, a bundle, a log and a page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from softgate.components.logs.episodes import Episode
from softgate.components.logs.settings import Hints, IngestSettings
from softgate.edge.errors import InputError
from softgate.edge.runtime.bundle import Bundle
from softgate.pipelines.commands.paths import find_workspace, shown, workspace_around
from softgate.pipelines.workspace.log_reader import read_with_workspace_settings
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.releases import Release, champion_folder, read_release, short

_FEWEST_ROWS = 0.6  # rows of a log for each reading of the gate's fastest sensor


@dataclass(frozen=True)
class Columns:
    """The options of `init` and `inspect` that describe a log's columns, as they were typed."""

    sensors: Sequence[str]
    commands: Sequence[str]
    time: str | None
    time_unit: str | None
    rate: float | None
    episode: str | None
    decimal: str | None
    series: str | None
    sentinels: Sequence[str] = ()
    poses: Sequence[str] = ()
    context: Sequence[str] = ()

    @property
    def given(self) -> bool:
        return any(value not in (None, [], ()) for value in vars(self).values())

    def patterns(self) -> tuple[list[str], list[str]]:
        return _listed(self.sensors), _listed(self.commands)

    def hints(self) -> Hints:
        """How to read a log for `inspect`, which accepts rates that are not valid for a control loop."""
        return replace(replace(self, sensors=["*"], rate=None).settings().hints, rate_hz=self.rate)

    def settings(self) -> IngestSettings:
        if not _listed(self.sensors):
            raise InputError(
                "--sensors is missing. Name the sensor columns, as in --sensors 'x*,y*': "
                "`softgate inspect LOG` lists them."
            )
        values = {
            "sensors": _listed(self.sensors),
            "commands": _listed(self.commands),
            "poses": _listed(self.poses),
            "context": _listed(self.context),
            "time": self.time,
            "time_unit": self.time_unit,
            "rate_hz": self.rate,
            "episode": self.episode,
            "decimal": self.decimal,
            "series": self.series,
            "sentinels": _listed(self.sentinels),
        }
        try:
            return IngestSettings.model_validate(values)
        except ValidationError as failure:
            error = failure.errors()[0]
            key = str(error["loc"][0])
            option = {"rate_hz": "rate", "sentinels": "sentinel"}.get(key, key).replace("_", "-")
            rule = error["msg"].partition(" ")[2].partition(", unable to parse")[0]
            raise InputError(f"--{option} is {error['input']!r}, but it {rule}. Correct it.") from None


def _listed(options: Sequence[str]) -> list[str]:
    return [part.strip() for option in options for part in option.split(",") if part.strip()]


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
    return read_with_workspace_settings(log, chosen.bundle, chosen.home, time, episode)


def sparseness(episodes: Sequence[Episode], bundle: Bundle) -> str | None:
    """A warning if the log was saved at a lower rate than the gate's training logs."""
    rows = sum(len(np.unique(each.origin.rows)) if each.origin else len(each) for each in episodes)
    logged_hz = bundle.rate_hz * rows / sum(map(len, episodes))
    learned_hz = bundle.rate_hz / bundle.model.linear.interval.min()
    if logged_hz >= _FEWEST_ROWS * learned_hz:
        return None
    return (
        f"This log has {logged_hz:.3g} rows a second, and the gate learned from {learned_hz:.3g}. Commands that "
        "changed between rows are then seen late, which looks like wear. Record at the full rate."
    )
