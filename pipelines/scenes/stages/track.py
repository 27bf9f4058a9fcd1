"""Follows the clusters through each sequence that is not sealed."""

from softgate.components.threads import one_thread
from softgate.edge.atomic import atomic_folder
from softgate.pipelines.scenes.sequences import OPEN_SUBSETS, load_takes, save_arrays
from softgate.pipelines.scenes.workspace import SceneWorkspace


@one_thread(blas=True)
def run(workspace: SceneWorkspace) -> None:
    sequences = load_takes(workspace, *OPEN_SUBSETS, tracked=False)
    with atomic_folder(workspace.tracks) as folder:
        while sequences:  # each one's frames are freed once it is tracked
            sequence = sequences.pop()
            save_arrays(folder / sequence.folder.name, sequence.tracks._asdict())
