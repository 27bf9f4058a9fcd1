"""Which files in a folder are logs, and what each is called."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from softgate.edge.errors import InputError

# Folders in `data/`.
GATE_JUDGED = "gate-judged"
"""Stretches that only the gate has called healthy. They are trained on, and never scored."""
VOUCHED = "vouched"
"""Whole runs for validation and the seal, so that adding them changes no bundle."""
FALSE_ALARMS = "false-alarms"
"""Runs that raised a false alarm. Each goes at random to training or to the seal."""
EARLIER = "earlier-references"
"""Logs of the robot before an accepted change. Nothing reads them."""

DESCRIPTION = Path("meta", "info.json")
"""Of a LeRobot dataset, from its root."""
_BESIDE_DATA = ("meta", "videos", "images")

is_passed_over = re.compile(
    rf"{EARLIER}$|"
    r"\.|~\$|__MACOSX$|(?:readme|licen[cs]e|copying|changelog|notes?)(?:\.txt)?$|thumbs\.db$|desktop\.ini$"
    r"|.*\.(?:md|rst|pdf|png|jpe?g|svg|mp4|html|py|m|ipynb|json|ya?ml|toml|dvc|tdms_index|db3-(?:wal|shm))$",
    re.IGNORECASE,
).match


def category_of(source: str) -> str | None:
    """Which of the folders with rules of their own a log lies in, by its name from the workspace's root."""
    return next(
        (each for each in (GATE_JUDGED, VOUCHED, FALSE_ALARMS) if source.startswith(f"data/{each}/")), None
    )


def find_logs(paths: Sequence[Path]) -> list[Path]:
    """The files given, and those in the folders given, less hidden files and notes. Sorted."""
    found: set[Path] = set()
    for path in paths:
        refuse_broken_link(path, str(path))
        if not path.exists():
            raise InputError(f"{path} does not exist. Give the path of a log, or of a folder of logs.")
        if path.name == "metadata.yaml":  # it stands for its ROS 2 bag
            path = path.parent
        logs = list(_walk(path, frozenset())) if path.is_dir() else [path]
        if not logs:
            raise InputError(f"{path} holds no logs. Put the files that your rig wrote in it.")
        found.update(logs)
    return sorted(found)


def refuse_broken_link(path: Path, name: str) -> None:
    if path.is_symlink() and not path.exists():
        target = path.readlink()
        if "annex" in target.parts:
            raise InputError(
                f"{name} is a git-annex link, and its content is not here. Run `git annex get` in its repository."
            )
        raise InputError(f"{name} is a link to {log_name(target)}, which does not exist. Mend the link.")


def description_of(log: Path) -> Path | None:
    """The `meta/info.json` of the LeRobot dataset in whose `data/` or `data/chunk-000/` the log lies."""
    folder = log.parent.resolve()
    roots = (each.parent for each in (folder, folder.parent) if each.name == "data")
    return next((root / DESCRIPTION for root in roots if _is_dataset(root)), None)


def _is_dataset(folder: Path) -> bool:
    return (folder / DESCRIPTION).is_file() and b'"codebase_version"' in (folder / DESCRIPTION).read_bytes()


def natural_order(name: str) -> list[str]:
    """A key by which demo_2 comes before demo_10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def log_name(path: Path, root: Path | None = None) -> str:
    """Relative to `root` if it lies there, and safe to print."""
    if root is not None and path.absolute().is_relative_to(root.absolute()):
        path = path.absolute().relative_to(root.absolute())
    name = os.fsencode(path.as_posix()).decode(errors="replace")
    return "".join(sign if sign.isprintable() else "\ufffd" for sign in name)


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Links are followed, except those that lead back up."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = [path for path in folder.iterdir() if not is_passed_over(path.name)]
        if _is_dataset(folder):
            entries = [path for path in entries if path.name not in _BESIDE_DATA]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}. Check its permissions.") from error
    for path in entries:
        yield from _walk(path, above | {real}) if path.is_dir() else [path]
