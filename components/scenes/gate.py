"""The simulator beside a running robot: it follows the joints, and the cameras say whether it can be trusted."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.monitor import Watch, decisions, gaps_along, silhouette_gap
from softgate.components.scenes.predicting import predict_markers
from softgate.components.scenes.sequences import Motion, PreparedSequence, drive_of
from softgate.components.scenes.simulator.hierarchy import Skin, body_of_splats
from softgate.components.scenes.simulator.integrator import State
from softgate.components.scenes.splatting.reconstruction import reconstruct
from softgate.components.scenes.splatting.rendering import drawing_on
from softgate.edge.decision import Decision

__all__ = ["Footage", "SceneGate", "SceneModel", "drawing_on", "replay"]


class SceneGate:
    """The gate for one episode. It reconstructs the object from the first frame, which takes about a second.

    Args:
        model: from `SceneModel.load`.
        joints: (joints + 1,) the first frame's angles in radians, and last the gripper's opening in metres.
        shots: the first frame from each camera, in the order of `cameras.json`.

    Raises:
        ValueError: `joints` has the wrong length or is not finite, or there is not one picture for each camera.
        InputError: the pictures do not locate the object, or it starts under the table.
    """

    def __init__(self, model: SceneModel, joints: Floats, shots: Sequence[Footage]) -> None:
        self._model = model
        self._joints, shots = self._checked(joints, shots)
        self._rest = reconstruct(model.rig.cameras, shots, model.splats.count, model.splats.steps).cloud()
        self._body = body_of_splats(self._rest, model.hierarchy)
        self._skin, self._state = Skin.of(self._rest.means, self._body.fine), State.at_rest(self._body)
        self._watch = Watch(model.limits, model.rig.description.rate_hz)

    @torch.no_grad()
    def step(self, joints: Floats, shots: Sequence[Footage]) -> Decision:
        """Simulate the next frame, and compare it with what the cameras see.

        Args:
            joints: (joints + 1,) the angles in radians, and last the gripper's opening in metres.
            shots: one frame from each camera.

        Returns:
            The decision for this frame. It never carries an alarm.

        Raises:
            ValueError: `joints` has the wrong length or is not finite, or there is not one picture for each camera.
        """
        rig, (joints, shots) = self._model.rig, self._checked(joints, shots)
        step = self._model.simulator.step(
            self._body, self._state, drive_of([rig.action(np.array([self._joints, joints]))])
        )
        self._state, self._joints = step.state, joints
        cloud = self._skin.carry(self._rest, step.state.x, step.deformations())
        return self._watch.step(
            np.array([silhouette_gap(cloud, *view) for view in zip(rig.cameras, shots, strict=True)])
        )

    def _checked(self, joints: Floats, shots: Sequence[Footage]) -> tuple[Floats, list[Footage]]:
        """The angles are copied, and the pictures brought to the model's size."""
        rig, joints = self._model.rig, np.array(joints, np.float64)
        if joints.shape != (len(rig.arm.joints) + 1,) or not np.isfinite(joints).all():
            raise ValueError(
                f"joints must be finite values of {rig.arm.joints} and the opening, not {joints}"
            )
        if len(shots) != len(rig.cameras):
            raise ValueError(
                f"there are {len(shots)} pictures, for the cameras {[c.name for c in rig.cameras]}"
            )
        return joints, [
            shot[None].resized(c.width, c.height)[0] for shot, c in zip(shots, rig.cameras, strict=True)
        ]


def replay(model: SceneModel, sequence: Path) -> list[Decision]:
    """The decision for each frame of a recorded sequence, after the first."""
    rig = model.rig
    if not rig.filmed:
        take = PreparedSequence(rig, sequence, None, model.hierarchy)
        motion = Motion.of_markers(predict_markers(model, take.sightings))
        return decisions(model.limits, rig.description.rate_hz, gaps_along(take, motion)[1:])
    joints, footage = rig.arm.read_joints(sequence / "joints.csv"), rig.footage(sequence)
    gate = SceneGate(model, joints[0], [each[0] for each in footage])
    return [gate.step(joints[frame], [each[frame] for each in footage]) for frame in range(1, len(joints))]
