"""Trains the simulator."""

from softgate.components.scenes.splatting.devices import drawing_on
from softgate.components.scenes.threads import one_thread
from softgate.components.scenes.training import train
from softgate.edge.atomic import atomic_folder
from softgate.pipelines.artifacts.tables import write_table
from softgate.pipelines.scenes.sequences import load_takes, save_arrays
from softgate.pipelines.scenes.workspace import SceneWorkspace


def _show(point: tuple[int, float, float], steps: int) -> None:
    print(
        f"step {point[0]:>4} of {steps}   windows {point[1]:5.1f} mm   whole rollouts {point[2]:5.1f} mm",
        flush=True,
    )


@one_thread()
def run(workspace: SceneWorkspace) -> None:
    settings = workspace.settings
    with drawing_on(settings.accelerator):
        simulator, curve = train(
            load_takes(workspace, "train"), settings.network, settings.training, settings.seed, _show
        )
    with atomic_folder(workspace.simulator) as folder:
        save_arrays(folder, simulator.state_dict())
    write_table(workspace.curve("simulator"), ("step", "windows_mm", "rollouts_mm"), curve)
