"""Adding logs to a workspace: all of them, or none."""

import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from softgate.components.degraded.labels import refuse_stray_sidecars, sidecar_of
from softgate.components.degraded.split import ingest_labelled
from softgate.components.logs.episodes import Corpus
from softgate.components.logs.folders import (
    DESCRIPTION,
    EARLIER,
    description_of,
    find_logs,
    is_passed_over,
    log_name,
)
from softgate.components.logs.ingest.corpus import ingest_runs
from softgate.components.logs.split.ledger import DoubtedLog
from softgate.components.logs.split.rows import origin_of
from softgate.edge.errors import InputError
from softgate.pipelines.project.screen import screen_new_logs
from softgate.pipelines.versioning.folders import fetch, track
from softgate.pipelines.versioning.git_files import match_git
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.paths import Workspace


def logs_given(paths: Sequence[Path]) -> list[Path]:
    """The logs in these files and folders. A label that would be left behind is refused."""
    files = find_logs(paths)
    for folder in filter(Path.is_dir, paths):
        refuse_stray_sidecars(folder, find_logs([folder]))
    return files


def names_in(data: Path, runs: Sequence[Sequence[Path]], in_folder: bool = False) -> dict[Path, Path]:
    """Each file's path within `data`: its bare name if that will do and not `in_folder`, else with its folders.

    No two files get the same path, even where the file system ignores case.
    """
    files = [file for run in runs for file in run]
    for file in files:
        if is_passed_over(_stored_name(file)):
            raise InputError(
                f"{log_name(file)} would be ignored in data/, since its name is that of a hidden file or a note. "
                "Rename it, to log.csv for instance."
            )
    places = {file: file.parent.resolve() / _stored_name(file) for file in files}
    # A dataset keeps its own folder and layout, by which its description is found.
    datasets = {found.parents[1] for found in map(description_of, files) if found}
    common = Path(os.path.commonpath([*datasets, *(place.parent for place in places.values())]))
    names = {file: Path(place.name) for file, place in places.items()}
    # Folders may be what tells which files form a run, and which runs a mounting.
    folders = {place.parent for place in places.values()}
    names_clash = len({name.name.casefold() for name in names.values()}) < len(files)
    if names_clash or len(runs) < len(files) or len(folders) > 1 or datasets:
        names = {file: _visible(place.relative_to(common)) for file, place in places.items()}
    taken = {entry.name.casefold() for entry in data.iterdir()} if data.is_dir() else set()
    in_folder = in_folder or common in datasets
    if not in_folder and taken.isdisjoint(name.parts[0].casefold() for name in names.values()):
        return names
    stem = str(_visible(Path(common.name or "added", "log")).parent)
    folder = next(name for n in count(1) if (name := stem + f"-{n}" * (n > 1)).casefold() not in taken)
    return {file: folder / name for file, name in names.items()}


def copy_logs(names: Mapping[Path, Path], folder: Path) -> set[Path]:
    """Copy each file to its name in `folder`, with its label and its dataset's description. Returns those written."""
    labels = {sidecar_of(file): sidecar_of(name) for file, name in names.items() if sidecar_of(file).exists()}
    descriptions = {
        found: name.parents[len(file.parent.resolve().relative_to(found.parents[1]).parts)] / DESCRIPTION
        for file, name in names.items()
        if (found := description_of(file))
    }
    for file, name in (copies := {**names, **labels, **descriptions}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
    return set(copies.values())


def _stored_name(file: Path) -> str:
    """In `data/` a JSON file passes for notes, so one that is given as a log gets another ending."""
    return f"{file.name}.log" if file.suffix.casefold() == ".json" else file.name


def _visible(path: Path) -> Path:
    folders = (re.sub(r"\W", "_", f"{part}_") if is_passed_over(part) else part for part in path.parent.parts)
    return Path(*folders, path.name)


@dataclass(frozen=True)
class Added:
    known: dict[Path, Path]
    """The logs that the workspace had already, and where."""
    copies: dict[Path, Path] = field(default_factory=dict)
    duration_s: float = 0.0
    notes: tuple[str, ...] = ()
    held: Sequence[DoubtedLog] = ()


def add_logs(workspace: Workspace, logs: Sequence[Path], subfolder: Path = Path()) -> Added:
    """Copy logs into `subfolder` of `data/`, if they pass ingest and validation together with the old ones."""
    files, settings = logs_given(logs), workspace.settings
    match_git(workspace)
    fetch(workspace, workspace.data)
    old: list[Path] = []
    with suppress(InputError):  # it holds none
        old = find_logs([workspace.data])
    known = _already_there(files, old)
    # Known files that DVC has not recorded were copied in by hand, and still need checking.
    if len(known) == len(files) and dvc_repo.is_current(workspace, "data.dvc"):
        return Added(known)
    with tempfile.TemporaryDirectory(prefix="add-", dir=workspace.state) as folder:
        trial = Workspace(Path(folder))
        # Read them in place first, so that a message names the user's own file.
        corpus, runs = ingest_runs(
            files, settings.ingest, scratch=trial.root, labels=settings.degraded.column
        )
        runs = [run for run in runs if not all(file in known for file in run)]
        # A folder that is added may be a new mounting, which only its name tells.
        in_folder = subfolder == Path() and len(logs) == 1 and logs[0].is_dir()
        names = names_in(workspace.data / subfolder, runs, in_folder) if runs else {}
        descriptions = {
            path.parents[up] / DESCRIPTION for path in old for up in (1, 2) if description_of(path)
        }
        beside = (*map(sidecar_of, old), *descriptions, workspace.data / EARLIER)
        for path in (*old, *filter(Path.exists, beside)):
            _made(trial.data / path.relative_to(workspace.data)).symlink_to(path.resolve())
        written = copy_logs(names, trial.data / subfolder)
        whole = validate_trial(trial, workspace)
        _move_in(trial, workspace, sorted({subfolder / name.parts[0] for name in written}))
        held, notes = screen_new_logs(workspace, whole, {origin_of(each).digest for each in corpus.episodes})
    copies = {file: workspace.data / subfolder / name for file, name in names.items()}
    known = {file: existing for file, existing in known.items() if file not in copies}
    repeated = {str(file) for file in known}
    ticks = sum(len(episode) for episode in corpus.episodes if episode.source not in repeated)
    return Added(known, copies, ticks / corpus.rate_hz, (*corpus.notes, *notes), held)


def _already_there(files: Sequence[Path], old: Sequence[Path]) -> dict[Path, Path]:
    by_size: dict[int, list[Path]] = {}
    for path in old:
        by_size.setdefault(path.stat().st_size, []).append(path)
    return {
        file: existing
        for file in files
        for existing in by_size.get(file.stat().st_size, ())
        if filecmp.cmp(file, existing, shallow=False)
    }


def _made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def validate_trial(trial: Workspace, workspace: Workspace) -> Corpus:
    """Read and check the logs of `trial` with the settings of `workspace`."""
    settings = workspace.settings
    corpus, _ = ingest_labelled(
        trial.data, settings.ingest, settings.degraded, trial.root, scratch=trial.root
    )
    from softgate.components.logs.validate.suites import validate_corpus

    try:
        validate_corpus(corpus, settings.validation, data_docs=None)
    except InputError as error:
        raise InputError(f"{error}\nNothing was added.") from None
    return corpus


def _move_in(trial: Workspace, workspace: Workspace, entries: Sequence[Path]) -> None:
    moved = []
    try:
        for entry in entries:
            shutil.move(trial.data / entry, _made(workspace.data / entry))
            moved.append(entry)
        track(workspace, workspace.data)
    except BaseException:
        for entry in moved:
            shutil.move(workspace.data / entry, trial.data / entry)
        raise
