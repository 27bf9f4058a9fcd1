"""Trains the simulator."""

from softgate.components.scenes.splatting.rendering import drawing_on
from softgate.components.scenes.training import train
from softgate.components.threads import one_thread
from softgate.edge.atomic import atomic_folder
from softgate.pipelines.artifacts.checkpoints import checkpoints_of
from softgate.pipelines.artifacts.progress import training_progress
from softgate.pipelines.artifacts.tables import write_table
from softgate.pipelines.scenes.sequences import load_takes, save_arrays
from softgate.pipelines.scenes.workspace import SceneWorkspace


def _errors(windows_mm: float, rollouts_mm: float) -> str:
    return f"windows {windows_mm:5.1f} mm   whole rollouts {rollouts_mm:5.1f} mm"


@one_thread(blas=True)
def run(workspace: SceneWorkspace) -> None:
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
        write_table(workspace.curve("simulator"), ("step", "windows_mm", "rollouts_mm"), curve)
