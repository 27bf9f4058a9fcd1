"""Fits splats to the first frames of each sequence that is not sealed."""

from softgate.components.scenes.rig import Rig
from softgate.components.scenes.sequences import first_splats
from softgate.components.scenes.splatting.ply import write_ply
from softgate.components.scenes.splatting.rendering import drawing_on
from softgate.components.threads import one_thread
from softgate.edge.atomic import atomic_folder, write_text
from softgate.pipelines.scenes.sequences import OPEN_SUBSETS, folders_of
from softgate.pipelines.scenes.workspace import SceneWorkspace


@one_thread(blas=True)
def run(workspace: SceneWorkspace) -> None:
    rig = Rig.load(workspace.mapped)
    with drawing_on(workspace.settings.accelerator), atomic_folder(workspace.splats) as folder:
        if not rig.filmed:
            write_text(folder / "not-applicable", "This scene has markers.\n")
            return
        for sequence in folders_of(workspace, *OPEN_SUBSETS):
            write_ply(first_splats(rig, sequence, workspace.settings.splats), folder / f"{sequence.name}.ply")
