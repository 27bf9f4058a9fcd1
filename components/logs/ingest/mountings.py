"""Which mounting of the robot a log belongs to."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from pathlib import Path

from softgate.components.logs.episodes import Corpus
from softgate.components.logs.folders import GATE_JUDGED, log_name
from softgate.components.logs.ingest import channels
from softgate.components.logs.ingest.clocks import Clock
from softgate.edge.errors import InputError
from softgate.edge.recorder.folder import SIGNATURE

AS_TARED = ", as tared"
_FEWEST = 3
_EPOCH_S = (1e9, 4e9)  # the years 2001 to 2096
_DATE = re.compile(r"(?<!\d)(20\d\d)([-_.]?)(\d\d)\2(\d\d)(?=\D|$|\d{6}(?!\d))")


def day_of(name: str, clock: Clock | None) -> str | None:
    """A name comes first: it is in the user's own time zone, and stamps are in UTC."""
    for found in reversed(list(_DATE.finditer(name))):
        try:
            return date(*map(int, found.group(1, 3, 4))).isoformat()
        except ValueError:
            continue
    if clock and _EPOCH_S[0] < clock.origin_s < _EPOCH_S[1]:
        return datetime.fromtimestamp(clock.origin_s, UTC).date().isoformat()
    return None


def lack_of_mountings(training: Corpus) -> str | None:
    """A warning, if the logs have too few mountings to show how they differ."""
    if (count := len(set(training.mountings) - {GATE_JUDGED})) >= _FEWEST:
        return None
    shown = "only one mounting" if count < 2 else f"only {count} mountings"
    poses = "" if training.poses else ", and name under ingest.poses the sensors that a tare may shift"
    return (
        f"The logs show {shown} of the robot, so the thresholds can only guess how much days differ. Add logs "
        f"of {_FEWEST} days or more, with the date in their names or in a folder for each{poses}."
    )


def mounting_of(
    paths: Sequence[Path], root: Path | None, clock: Clock | None, by: str | Mapping[str, str]
) -> str:
    """For the files of one run. Outside a workspace's `data/` a log has none."""
    if root is None or not paths[0].absolute().is_relative_to(root.absolute() / "data"):
        return ""
    name = log_name(paths[0], root / "data")
    if name.startswith(f"{GATE_JUDGED}/"):
        return GATE_JUDGED
    if by == "none":
        return ""
    with paths[0].open("rb") as file:
        is_recording = file.read(len(SIGNATURE)) == SIGNATURE.encode()
    # A recorder logs the poses as tared, so they have another zero than the same day's raw logs.
    return _label(paths, name, clock, by) + AS_TARED * is_recording


def _label(paths: Sequence[Path], name: str, clock: Clock | None, by: str | Mapping[str, str]) -> str:
    if not isinstance(by, str):
        for pattern, label in by.items():
            if any(
                channels.match(each, [name, paths[0].name]) for each in (pattern, f"{pattern.rstrip('/')}/*")
            ):
                return label
    if by == "log":
        return name
    if by != "folder" and (day := day_of(name, clock)):
        return day
    if by == "day":
        raise InputError(
            f"data/{name} has no date in its time stamps or its path, and ingest.mounting is day. Put the date in "
            "its name, as in 2026-03-14, or set ingest.mounting to auto."
        )
    # A run of several files may have a folder to itself.
    return "/".join(name.split("/")[: -1 if len(paths) == 1 else -2])
