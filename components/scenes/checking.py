"""Reading every sequence of a scene once, so that a fault is reported before anything is fitted."""

from pathlib import Path

from softgate.components.scenes.rig import Rig
from softgate.components.scenes.scene import Scene
from softgate.edge.errors import InputError


def check_scene(scene: Scene, rig: Rig) -> None:
    counts: dict[int, Path] = {}
    for sequence in scene.sequences:
        action = rig.action_of(sequence)
        rig.truth(sequence, len(action.closed))
        if not action.closed.any():
            raise InputError(
                f"{sequence}: the gripper never closes. Give the opening in metres, or raise robot.closed_below."
            )
        if not rig.filmed:
            counts.setdefault(rig.markers(sequence)[0].shape[1], sequence)
        elif not any(each.object[0].any() for each in rig.footage(sequence)):
            raise InputError(
                f"{sequence}: no camera's first frame shows the object. Start where it can be seen."
            )
    if len(counts) > 1:
        found = " and ".join(f"{path.name} has {count}" for count, path in counts.items())
        raise InputError(f"Every sequence needs the same markers, but {found}.")
