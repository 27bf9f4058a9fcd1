"""One object and the arm beside it, as a planner or an environment simulates them."""

from functools import cache

import numpy as np
import torch

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.planning.reach import Reach
from softgate.components.scenes.planning.shapes import Goal, Outline
from softgate.components.scenes.simulator.copies import Copies, Dynamics, Rollout
from softgate.components.scenes.simulator.hierarchy import body_of_splats
from softgate.components.scenes.simulator.integrator import Drive, State, grasp
from softgate.components.scenes.splatting.splats import Splats
from softgate.edge.errors import InputError


class World:
    def __init__(
        self, model: SceneModel, splats: Splats, joints: Floats, dynamics: Dynamics | None = None
    ) -> None:
        """`dynamics` takes the place of the model's simulator."""
        if len(splats.means) < 2 * model.hierarchy.fine:
            raise InputError(
                f"The start has {len(splats.means)} splats, too few for {model.hierarchy.fine} clusters. Give "
                f"{2 * model.hierarchy.fine} or more."
            )
        self.rig, self.splats, self.reach = model.rig, splats, Reach(model.rig, joints)
        self.body = body = body_of_splats(splats.cloud(), model.hierarchy)
        self.outline = Outline(splats, body)
        self.copies = cache(lambda count: Copies(dynamics or model.simulator, body, count))

    def frames(self, seconds: float) -> int:
        return max(round(seconds * self.rig.description.rate_hz), 1)

    def drive(self, joints: Floats) -> Drive:
        """From (copies, frames, joints + 1)."""
        action = self.rig.action(joints.swapaxes(0, 1).reshape(-1, joints.shape[2]))
        poses, closed, points = (
            torch.from_numpy(np.asarray(a)).unflatten(0, (-1, len(joints))) for a in action
        )
        return Drive(poses.float(), closed, points.float())

    def started(self, joints: Floats) -> State:
        """At rest. A gripper that starts closed on the object holds it."""
        return grasp(self.body.fine, State.at_rest(self.body), self.drive(joints[None, None]).at(0))

    def offsets(self, state: State, goal: Goal) -> Floats:
        """(copies, PATCHES, 3)"""
        return self.outline.offsets(self.outline.points(state), goal)

    def distance(self, state: State, goal: Goal) -> float:
        return float(self.outline.distances(self.offsets(state, goal))[0])

    def played(self, state: State, joints: Floats, stride: int = 1) -> Rollout:
        """From one state, under each of (copies, frames, joints + 1). The first frame is the present."""
        copies = self.copies(len(joints))
        return copies.rollout(copies.repeated(state), self.drive(joints), stride)
