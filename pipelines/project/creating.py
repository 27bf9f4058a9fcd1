"""Making a workspace: all of it, or nothing."""

from collections.abc import Sequence
from pathlib import Path

from softgate.components.augmentation.settings import AugmentSettings, Part, WearSettings
from softgate.components.benchmark.closed_loop.settings import ClosedLoopSettings
from softgate.components.degraded.separating import ingest_labelled
from softgate.components.logs.episodes import Corpus
from softgate.components.logs.finding import find_logs
from softgate.components.logs.ingest import ingest_runs
from softgate.components.logs.placement import place, record_placement
from softgate.components.logs.settings import IngestSettings
from softgate.components.recalibration.settings import STAND_IN, TENTACLE, RecalibrateSettings
from softgate.components.supervisor.learning.settings import SupervisorSettings, can_learn
from softgate.components.supervisor.search.settings import Choice, SearchSettings
from softgate.components.twin import demo
from softgate.components.twin.robot import PARTS
from softgate.edge.atomic import write_text
from softgate.pipelines.params_text import render_params
from softgate.pipelines.project.building import building, registry_for, require_empty, write_project
from softgate.pipelines.project.naming import copy_logs, names_in
from softgate.pipelines.project.outlook import require_trainable
from softgate.pipelines.settings import RegistrySettings, Settings
from softgate.pipelines.workspace import Workspace

_FULL_DEMO_HOURS, _QUICK_EPISODES = 2.0, 20
_TUNED = Choice(hedge_share=0.01, band=6.0, release=0.8, hold_s=0.2)  # by benchmarks/gate_tuning.py
_SIMULATED = "# The logs in data/ are simulated: they come from Softgate's demo robot.\n"


def create_from_logs(folder: Path, logs: Sequence[Path], ingest: IngestSettings) -> Corpus:
    require_empty(folder)
    files = find_logs(logs)
    with building(folder) as root:
        workspace = Workspace(root)
        # First where they lie, so that a message names the user's own file.
        runs = ingest_runs(files, ingest, scratch=workspace.root)[1]
        copy_logs(names_in(workspace.data, runs), workspace.data)
        return _furnish(workspace, Settings(ingest=ingest, registry=registry_for(folder)), note="")


def create_demo(folder: Path, hours: float) -> Corpus:
    require_empty(folder)
    with building(folder) as root:
        workspace = Workspace(root)
        demo.write_demo_logs(workspace.data, hours=hours)
        return _furnish(
            workspace, demo_settings(registry_for(folder), hours >= _FULL_DEMO_HOURS), note=_SIMULATED
        )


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


def _furnish(workspace: Workspace, settings: Settings, note: str) -> Corpus:
    root = workspace.root
    corpus, _ = ingest_labelled(workspace.data, settings.ingest, settings.degraded, root, scratch=root)
    require_trainable(place(corpus, settings.split, None).parts["train"], settings.model.horizon_s)
    record_placement(corpus, settings.split, workspace.ledger)
    ingest = settings.ingest.model_copy(update={"order": [*corpus.sensors, *corpus.commands]})
    write_project(workspace, note + render_params(settings.model_copy(update={"ingest": ingest})))
    return corpus
