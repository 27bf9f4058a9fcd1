"""Making a workspace: all of it, or nothing."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from softgate.components.augmentation.settings import AugmentSettings, Part, WearSettings
from softgate.components.benchmark.closed_loop.settings import ClosedLoopSettings
from softgate.components.logs.episodes import Corpus
from softgate.components.logs.finding import find_logs
from softgate.components.logs.ingest import ingest_logs, ingest_runs
from softgate.components.logs.placement import record_placement
from softgate.components.logs.settings import IngestSettings
from softgate.components.recalibration.settings import STAND_IN, TENTACLE, RecalibrateSettings
from softgate.components.supervisor.learning.settings import SupervisorSettings, can_learn
from softgate.components.supervisor.search.settings import Choice, SearchSettings
from softgate.components.twin import demo
from softgate.components.twin.calibration import Calibration
from softgate.components.twin.scenarios import PARTS
from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.pipelines.params_text import render_params
from softgate.pipelines.project import versioning
from softgate.pipelines.project.definition import template, write_definition
from softgate.pipelines.project.links import link_code
from softgate.pipelines.project.naming import names_in
from softgate.pipelines.project.upkeep import match_git
from softgate.pipelines.settings import RegistrySettings, Settings
from softgate.pipelines.workspace import Workspace

_DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
    remote = local
['remote "local"']
    url = ../.softgate/remote
"""
_FULL_DEMO_HOURS, _QUICK_EPISODES = 2.0, 20
_TUNED = Choice(hedge_share=0.01, band=6.0, release=0.8, hold_s=0.2)  # by benchmarks/gate_tuning.py
_SIMULATED = "# The logs in data/ are simulated: they come from Softgate's demo robot.\n"


def create_from_logs(folder: Path, logs: Sequence[Path], ingest: IngestSettings) -> Corpus:
    _require_empty(folder)
    files = find_logs(logs)
    with _building(folder) as workspace:
        # First where they lie, so that a message names the user's own file.
        runs = ingest_runs(files, ingest, scratch=workspace.root)[1]
        for file, name in names_in(workspace.data, runs).items():
            (workspace.data / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, workspace.data / name)
        return _furnish(workspace, Settings(ingest=ingest, registry=_registry_for(folder)), note="")


def create_demo(folder: Path, hours: float) -> Corpus:
    _require_empty(folder)
    with _building(folder) as workspace:
        demo.write_demo_logs(workspace.data, hours=hours)
        return _furnish(
            workspace, demo_settings(_registry_for(folder), hours >= _FULL_DEMO_HOURS), note=_SIMULATED
        )


def demo_settings(registry: RegistrySettings, full: bool = False) -> Settings:
    """The quick demo trains no supervisor, and runs few closed-loop episodes."""
    ingest = IngestSettings(
        sensors=list(demo.SENSORS), commands=list(demo.COMMANDS), time="time", rate_hz=demo.RATE_HZ
    )
    parts = {name: Part(command=f"u{n}", pressure=f"p{n}") for n, name in enumerate(PARTS, start=1)}
    return Settings(
        ingest=ingest,
        wear=WearSettings(parts=parts),
        augment=AugmentSettings(twin="tentacle"),
        search=SearchSettings(choice=_TUNED),
        supervisor=SupervisorSettings(learn=full and can_learn()),
        closed_loop=ClosedLoopSettings() if full else ClosedLoopSettings(episodes=_QUICK_EPISODES),
        recalibrate=RecalibrateSettings(simulator=TENTACLE, robot=STAND_IN),
        registry=registry,
    )


def write_demo_params(path: Path) -> None:
    """The repository's own `params.yaml`."""
    write_text(path, _SIMULATED + render_params(demo_settings(RegistrySettings(name="demo"))))


def write_project(workspace: Workspace, params: str) -> None:
    """Everything that makes a folder of logs a DVC project."""
    write_text(workspace.params, params)
    Calibration().save(workspace.calibration)
    write_definition(workspace)
    write_text(workspace.root / ".dvcignore", template("dvcignore"))
    write_text(workspace.root / ".gitignore", "/data\n/artifacts/\n/reports/\n/releases/\n/.softgate/\n")
    write_text(workspace.root / ".dvc" / "config", _DVC_CONFIG)
    write_text(workspace.root / ".dvc" / ".gitignore", "/config.local\n/tmp\n/cache\n")
    link_code(workspace)
    match_git(workspace)
    versioning.track(workspace, workspace.data)
    versioning.push(workspace, "local")


def _furnish(workspace: Workspace, settings: Settings, note: str) -> Corpus:
    corpus = ingest_logs(find_logs([workspace.data]), settings.ingest, workspace.root, scratch=workspace.root)
    record_placement(corpus, settings.split, workspace.ledger)
    write_project(workspace, note + render_params(settings))
    return corpus


def _require_empty(folder: Path) -> None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new or empty folder for the workspace.")
    # A repository that was only just made has nothing to lose.
    if folder.is_dir() and any(entry.name != ".git" for entry in folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new or empty folder for the workspace.")


@contextmanager
def _building(folder: Path) -> Iterator[Workspace]:
    """Build out of sight and then move in. The folder itself stays, since a shell may be standing in it."""
    folder = folder.resolve()
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".softgate-init-", dir=folder) as scratch:
            yield Workspace(Path(scratch))
            # `.dvc` is what marks a workspace, so it goes last.
            for entry in sorted(Path(scratch).iterdir(), key=lambda entry: entry.name == ".dvc"):
                entry.rename(folder / entry.name)
    except BaseException:
        with suppress(OSError):
            for path in made:
                path.rmdir()
        raise


def _registry_for(folder: Path) -> RegistrySettings:
    name = re.sub(r"[^\w.-]+", "-", folder.resolve().name)[:100].strip(".-")
    return RegistrySettings(name=name) if name else RegistrySettings()
