"""Making a workspace: all of it, or nothing."""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from softgate.components.augmentation.settings import Part, WearSettings
from softgate.components.benchmark.closed_loop.settings import ClosedLoopSettings
from softgate.components.degraded.split import ingest_labelled
from softgate.components.logs.episodes import Corpus
from softgate.components.logs.ingest.corpus import ingest_runs
from softgate.components.logs.settings import IngestSettings
from softgate.components.logs.split.assign import place, record_placement
from softgate.components.recalibration.settings import STAND_IN, RecalibrateSettings
from softgate.components.supervisor.learning.settings import SupervisorSettings, can_learn
from softgate.components.supervisor.search.settings import Choice, SearchSettings
from softgate.components.twin import demo
from softgate.components.twin.fit_file import FitFile
from softgate.components.twin.loading.settings import BUILT_IN, TwinSettings
from softgate.components.twin.robot import PARTS
from softgate.edge.atomic import write_text
from softgate.edge.errors import InputError
from softgate.pipelines.project.add_logs import copy_logs, logs_given, names_in
from softgate.pipelines.project.dvc_yaml import template, write_definition
from softgate.pipelines.project.outlook import require_trainable
from softgate.pipelines.project.upgrade import lacks_calibration
from softgate.pipelines.versioning import folders
from softgate.pipelines.versioning.git_files import write_git_files
from softgate.pipelines.workspace import dvc_repo
from softgate.pipelines.workspace.code_links import link_code
from softgate.pipelines.workspace.params import render_params
from softgate.pipelines.workspace.paths import Workspace
from softgate.pipelines.workspace.run_lock import sweep
from softgate.pipelines.workspace.settings import RegistrySettings, Settings

_SCRATCH, _MOVING = ".softgate-init-", ".moving"
_DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
    remote = local
['remote "local"']
    url = ../.softgate/remote
"""
_FULL_DEMO_HOURS, _QUICK_EPISODES = 2.0, 20
_TUNED = Choice(hedge_share=0.01, band=24.0, release=0.8, hold_s=0.2)  # see benchmarks/gate_tuning.py
_SIMULATED = "# The logs in data/ are simulated: they come from Softgate's demo robot.\n"


def write_project(workspace: Workspace, params: str) -> None:
    """Everything that makes a folder of data a DVC project."""
    write_text(workspace.params, params)
    if lacks_calibration(workspace):
        FitFile().save(workspace.calibration)
    write_definition(workspace)
    write_text(workspace.root / ".dvcignore", template("dvcignore"))
    write_text(workspace.root / ".dvc" / "config", _DVC_CONFIG)
    write_text(workspace.root / ".dvc" / ".gitignore", "/config.local\n/tmp\n/cache\n")
    link_code(workspace)
    write_git_files(workspace)
    folders.track(workspace, workspace.data)
    dvc_repo.push(workspace, "local")


def require_empty(folder: Path) -> None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new or empty folder for the workspace.")
    # A repository that was only just made has nothing to lose.
    if folder.is_dir() and set(folder.iterdir()) - {folder / ".git", *_leftovers(folder)}:
        raise InputError(f"{folder} is not empty. Name a new or empty folder for the workspace.")


def _leftovers(folder: Path) -> list[Path]:
    """What a killed `init` left: the entries that it had moved in, unless it moved all, and its scratch folder."""
    found = []
    for scratch in folder.glob(f"{_SCRATCH}*"):
        if (scratch / _MOVING).exists() and (scratch / ".dvc").exists():
            moving = (scratch / _MOVING).read_text(encoding="utf-8").splitlines()
            found += [entry for entry in folder.iterdir() if entry.name in moving]
        found.append(scratch)
    return found


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file there, and ends with the process."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another `softgate init` is at work in {folder}. Let it finish.") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose content then moves into `folder`. That is not replaced: a shell may be in it."""
    folder = folder.resolve()
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _alone_in(folder):
            sweep(_leftovers(folder))
            with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:
                yield Path(scratch)
                # `.dvc` is what marks a workspace, so it goes last.
                entries = sorted(Path(scratch).iterdir(), key=lambda entry: entry.name == ".dvc")
                write_text(Path(scratch, _MOVING), "\n".join(entry.name for entry in entries))
                for entry in entries:
                    entry.rename(folder / entry.name)
    except BaseException:
        with suppress(OSError):
            for path in made:
                path.rmdir()
        raise


def registry_for(folder: Path) -> RegistrySettings:
    name = re.sub(r"[^\w.-]+", "-", folder.resolve().name)[:100].strip(".-")
    return RegistrySettings(name=name) if name else RegistrySettings()


def create_from_logs(folder: Path, logs: Sequence[Path], ingest: IngestSettings) -> Corpus:
    require_empty(folder)
    files = logs_given(logs)
    with building(folder) as root:
        workspace = Workspace(root)
        # Read them in place first, so that a message names the user's own file.
        runs = ingest_runs(files, ingest, scratch=workspace.root)[1]
        copy_logs(names_in(workspace.data, runs), workspace.data)
        return _write_workspace(workspace, Settings(ingest=ingest, registry=registry_for(folder)), note="")


def create_demo(folder: Path, hours: float) -> Corpus:
    require_empty(folder)
    with building(folder) as root:
        workspace = Workspace(root)
        demo.write_demo_logs(workspace.data, hours=hours)
        settings = demo_settings(registry_for(folder), hours >= _FULL_DEMO_HOURS)
        return _write_workspace(workspace, settings, note=_SIMULATED)


def demo_settings(registry: RegistrySettings, full: bool = False) -> Settings:
    """The quick demo trains no supervisor, and runs few closed-loop episodes."""
    ingest = IngestSettings(
        sensors=list(demo.SENSORS),
        commands=list(demo.COMMANDS),
        order=[*demo.SENSORS, *demo.COMMANDS],
        poses=["x*", "y*"],
        time="time",
        rate_hz=demo.RATE_HZ,
    )
    parts = {name: Part(command=f"u{n}", pressure=f"p{n}") for n, name in enumerate(PARTS, start=1)}
    return Settings(
        ingest=ingest,
        wear=WearSettings(parts=parts),
        twin=TwinSettings(simulator=BUILT_IN),
        search=SearchSettings(choice=_TUNED),
        supervisor=SupervisorSettings(learn=full and can_learn()),
        closed_loop=ClosedLoopSettings() if full else ClosedLoopSettings(episodes=_QUICK_EPISODES),
        recalibrate=RecalibrateSettings(robot=STAND_IN),
        registry=registry,
    )


def write_demo_params(path: Path) -> None:
    """The repository's own `params.yaml`."""
    write_text(path, _SIMULATED + render_params(demo_settings(RegistrySettings(name="demo"))))


def _write_workspace(workspace: Workspace, settings: Settings, note: str) -> Corpus:
    root = workspace.root
    corpus, _ = ingest_labelled(workspace.data, settings.ingest, settings.degraded, root, scratch=root)
    require_trainable(place(corpus, settings.split, None).subsets["train"], settings.model.horizon_s)
    record_placement(corpus, settings.split, workspace.ledger)
    ingest = settings.ingest.model_copy(update={"order": [*corpus.sensors, *corpus.commands]})
    write_project(workspace, note + render_params(settings.model_copy(update={"ingest": ingest})))
    return corpus
