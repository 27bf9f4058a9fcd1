"""Adding logs to a workspace: all of them, or none."""

import filecmp
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from softgate.components.degraded.separating import ingest_labelled
from softgate.components.degraded.sidecar import sidecar_of
from softgate.components.logs.episodes import Corpus
from softgate.components.logs.finding import EARLIER, find_logs
from softgate.components.logs.ingest import ingest_runs
from softgate.components.logs.ledger import DoubtedLog
from softgate.components.logs.rows import origin_of
from softgate.edge.errors import InputError
from softgate.pipelines.field.screening import screen_new_logs
from softgate.pipelines.project import versioning
from softgate.pipelines.project.naming import copy_logs, names_in
from softgate.pipelines.project.upkeep import match_git
from softgate.pipelines.workspace import Workspace


@dataclass(frozen=True)
class Added:
    known: dict[Path, Path]
    """The logs that the workspace had already, and where."""
    copies: dict[Path, Path] = field(default_factory=dict)
    duration_s: float = 0.0
    notes: tuple[str, ...] = ()
    held: Sequence[DoubtedLog] = ()


def add_logs(workspace: Workspace, logs: Sequence[Path], shelf: Path = Path()) -> Added:
    """The new logs must pass ingest and validation beside the old ones, just as they will in the next run.

    `shelf` is their folder within `data/`.
    """
    files, settings = find_logs(logs), workspace.settings
    match_git(workspace)
    if not workspace.data.exists():
        versioning.pull(workspace, workspace.data)
    old: list[Path] = []
    with suppress(InputError):  # it holds none
        old = find_logs([workspace.data])
    known = _already_there(files, old)
    if len(known) == len(files) and versioning.is_current(
        workspace, "data.dvc"
    ):  # else they were copied in by hand
        return Added(known)
    with tempfile.TemporaryDirectory(prefix="add-", dir=workspace.state) as folder:
        trial = Workspace(Path(folder))
        # First where they lie, so that a message names the user's own file.
        corpus, runs = ingest_runs(
            files, settings.ingest, scratch=trial.root, labels=settings.degraded.column
        )
        runs = [run for run in runs if not all(file in known for file in run)]
        # A folder that is added may be a new mounting, which only its name tells.
        in_folder = shelf == Path() and len(logs) == 1 and logs[0].is_dir()
        names = names_in(workspace.data / shelf, runs, in_folder) if runs else {}
        for path in (*old, *filter(Path.exists, (*map(sidecar_of, old), workspace.data / EARLIER))):
            _made(trial.data / path.relative_to(workspace.data)).symlink_to(path.resolve())
        written = copy_logs(names, trial.data / shelf)
        whole = validate_trial(trial, workspace)
        _move_in(trial, workspace, sorted({shelf / name.parts[0] for name in written}))
        held, notes = screen_new_logs(workspace, whole, {origin_of(each).digest for each in corpus.episodes})
    copies = {file: workspace.data / shelf / name for file, name in names.items()}
    known = {file: twin for file, twin in known.items() if file not in copies}
    repeated = {str(file) for file in known}
    ticks = sum(len(episode) for episode in corpus.episodes if episode.source not in repeated)
    return Added(known, copies, ticks / corpus.rate_hz, (*corpus.notes, *notes), held)


def _already_there(files: Sequence[Path], old: Sequence[Path]) -> dict[Path, Path]:
    by_size: dict[int, list[Path]] = {}
    for path in old:
        by_size.setdefault(path.stat().st_size, []).append(path)
    return {
        file: twin
        for file in files
        for twin in by_size.get(file.stat().st_size, ())
        if filecmp.cmp(file, twin, shallow=False)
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
    from softgate.components.logs.validation import validate_corpus  # Great Expectations takes 5 s to import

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
        versioning.track(workspace, workspace.data)
    except BaseException:
        for entry in moved:
            shutil.move(workspace.data / entry, trial.data / entry)
        raise
