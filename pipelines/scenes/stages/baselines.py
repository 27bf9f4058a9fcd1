"""Fits the baselines: a linear model and a spring-mass model."""

from softgate.components.scenes.baselines import fit_baselines
from softgate.components.scenes.marker_baselines import fit_marker_baselines
from softgate.components.threads import one_thread
from softgate.edge.atomic import atomic_folder
from softgate.pipelines.scenes.sequences import load_takes, save_arrays
from softgate.pipelines.scenes.workspace import SceneWorkspace


@one_thread(blas=True)
def run(workspace: SceneWorkspace) -> None:
    takes, h = load_takes(workspace, "train"), workspace.settings.network.substep_ms / 1000
    arrays = (
        fit_baselines(takes, h)._asdict() if takes[0].rig.filmed else fit_marker_baselines(takes, h).arrays()
    )
    with atomic_folder(workspace.baselines) as folder:
        save_arrays(folder, arrays)
