"""Trains the simulator."""

from softgate.components.scenes.rig import Rig
from softgate.components.scenes.rods.identification import ROD_STAGES
from softgate.components.scenes.rods.rod import train_rod
from softgate.components.scenes.splatting.rendering import drawing_on
from softgate.components.scenes.training import train
from softgate.components.threads import one_thread
from softgate.edge.atomic import atomic_folder
from softgate.pipelines.artifacts.checkpoints import checkpoints_of
from softgate.pipelines.artifacts.progress import Point, training_progress
from softgate.pipelines.artifacts.tables import write_table
from softgate.pipelines.scenes.sequences import OPEN_SUBSETS, load_takes, save_arrays
from softgate.pipelines.scenes.workspace import SceneWorkspace

_CURVE = ("step", "windows_mm", "rollouts_mm")


def _errors(windows_mm: float, rollouts_mm: float) -> str:
    return f"windows {windows_mm:5.1f} mm   whole rollouts {rollouts_mm:5.1f} mm"


@one_thread(blas=True)
def run(workspace: SceneWorkspace) -> None:
    (_train_rod if Rig.load(workspace.mapped).chain else _train_graph)(workspace)


def _train_rod(workspace: SceneWorkspace) -> None:
    """It takes a minute or two, so it keeps no checkpoints. Its whole rollouts are of the validation sequences."""
    seen, unseen = ([each.sightings for each in load_takes(workspace, own)] for own in OPEN_SUBSETS)
    curve: list[Point] = []
    with training_progress(_errors) as progress:

        def report(windows_m: float, rollouts_m: float) -> None:
            curve.append((len(curve) + 1, 1000 * windows_m, 1000 * rollouts_m))
            progress(curve[-1], 1 + sum(each.most for each in ROD_STAGES[1:]))

        rod = train_rod(Rig.load(workspace.mapped).rope, seen, unseen, workspace.settings.seed, report)
    with atomic_folder(workspace.simulator) as folder:
        save_arrays(folder, rod.arrays())
    write_table(workspace.curve("simulator"), _CURVE, curve)


def _train_graph(workspace: SceneWorkspace) -> None:
    settings = workspace.settings
    with checkpoints_of(workspace, "train") as kept:
        with drawing_on(settings.accelerator), training_progress(_errors) as progress:
            simulator, curve = train(
                load_takes(workspace, "train"),
                settings.network,
                settings.training,
                settings.seed,
                progress,
                kept,
            )
        with atomic_folder(workspace.simulator) as folder:
            save_arrays(folder, simulator.state_dict())
        write_table(workspace.curve("simulator"), _CURVE, curve)
