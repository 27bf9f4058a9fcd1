"""Reading every sequence of a scene once, so that a fault is reported before anything is fitted."""

from softgate.components.scenes.rig import Rig
from softgate.components.scenes.scene import Scene
from softgate.edge.errors import InputError


def check_scene(scene: Scene, rig: Rig) -> None:
    for sequence in scene.sequences:
        action = rig.action_of(sequence)
        rig.truth(sequence, len(action.closed))
        if not action.closed.any():
            raise InputError(
                f"{sequence}: the gripper never closes. Give the opening in metres, or raise robot.closed_below."
            )
        if rig.filmed and not any(each.object[0].any() for each in rig.footage(sequence)):
            raise InputError(
                f"{sequence}: no camera's first frame shows the object. Start where it can be seen."
            )
