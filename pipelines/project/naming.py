"""What a user's logs are called in `data/`. No two get one name, even where the file system ignores case."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from softgate.components.degraded.sidecar import sidecar_of
from softgate.components.logs.finding import is_passed_over, log_name
from softgate.edge.errors import InputError


def names_in(data: Path, runs: Sequence[Sequence[Path]], in_folder: bool = False) -> dict[Path, Path]:
    """Each file's path from `data`: its own name if that will do and not `in_folder`, else with its folders."""
    files = [file for run in runs for file in run]
    for file in files:
        if is_passed_over(file.name):
            raise InputError(
                f"{log_name(file)} would be passed over in data/, since its name is that of a hidden file or a note. "
                "Rename it, to log.csv for instance."
            )
    places = {file: file.parent.resolve() / file.name for file in files}
    common = Path(os.path.commonpath([place.parent for place in places.values()]))
    names = {file: Path(file.name) for file in files}
    # Folders may be what tells which files form a run, and which runs a mounting.
    folders = {place.parent for place in places.values()}
    if (
        len({file.name.casefold() for file in files}) < len(files)
        or len(runs) < len(files)
        or len(folders) > 1
    ):
        names = {file: _visible(place.relative_to(common)) for file, place in places.items()}
    taken = {entry.name.casefold() for entry in data.iterdir()} if data.is_dir() else set()
    if not in_folder and taken.isdisjoint(name.parts[0].casefold() for name in names.values()):
        return names
    stem = str(_visible(Path(common.name or "added", "log")).parent)
    folder = next(name for n in count(1) if (name := stem + f"-{n}" * (n > 1)).casefold() not in taken)
    return {file: folder / name for file, name in names.items()}


def copy_logs(names: Mapping[Path, Path], folder: Path) -> set[Path]:
    """Copy each file to its name in `folder`, with its label if it has one. Returns the names written."""
    labels = {sidecar_of(file): sidecar_of(name) for file, name in names.items() if sidecar_of(file).exists()}
    for file, name in {**names, **labels}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
    return {*names.values(), *labels.values()}


def _visible(path: Path) -> Path:
    folders = (re.sub(r"\W", "_", f"{part}_") if is_passed_over(part) else part for part in path.parent.parts)
    return Path(*folders, path.name)
