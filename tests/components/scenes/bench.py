"""A made-up scene to plan in: the demo's arm and cameras, a striped cord, and an untrained simulator."""

import numpy as np
import torch

from softgate.components.scenes.capture.description import Description, RobotDescription
from softgate.components.scenes.capture.settings import NetworkSettings, SplatSettings
from softgate.components.scenes.demo import arm
from softgate.components.scenes.model import Backdrop, SceneModel
from softgate.components.scenes.monitor import GapLimits
from softgate.components.scenes.planning.world import World
from softgate.components.scenes.rig import Rig
from softgate.components.scenes.simulator.hierarchy import Skin
from softgate.components.scenes.simulator.model import Simulator
from tests.components.scenes.stage import CAMERAS, SMALL, cord, photograph


def joints_at(x, y, z, opening=arm.OPEN_M):
    return np.r_[arm.reach(np.array([[x, y, z]]), np.zeros(1))[0], opening]


ABOVE_END = joints_at(0, 0.145, 0.05)


def rig_in(folder, urdf=None):
    (folder / "robot.urdf").write_text(urdf or arm.urdf())
    robot, from_robot = RobotDescription(gripper_link=arm.GRIPPER_LINK, closed_below=0.025), np.eye(4)
    from_robot[:3, 3] = arm.BASE
    return Rig(Description(format=1, rate_hz=10, robot=robot), CAMERAS, 80, from_robot, folder / "robot.urdf")


def model_in(folder, urdf=None):
    torch.manual_seed(0)
    network = NetworkSettings(width=4, layers=1, substep_ms=2)
    empty = [
        Backdrop(torch.full((c.height, c.width, 3), 0.5), torch.zeros(c.height, c.width)) for c in CAMERAS
    ]
    simulator, limits = Simulator(network, 10).requires_grad_(False), GapLimits((0.01,) * 3, 1.0, 2.0)
    splats = SplatSettings(count=150, steps=6)
    return SceneModel(rig_in(folder, urdf), splats, SMALL, network, simulator, limits, empty, cord())


def line(start, end):
    """Points of a straight cord on the table, in the robot's frame."""
    return np.linspace((*start, 0.01), (*end, 0.01), 60) - arm.BASE


class Cord:
    """The thing itself. It moves as the model would, and is seen only through pictures."""

    def __init__(self, model, joints=ABOVE_END):
        self.world, self.now = World(model, cord(), joints), joints
        self.state, self.cloud = self.world.started(joints), cord().cloud()
        self.skin = Skin.of(self.cloud.means, self.world.body.fine)

    def move(self, *rows):
        self.state, self.now = self.world.played(self.state, np.array([[self.now, *rows]])).state, rows[-1]

    def splats(self):
        return self.skin.carry(self.cloud, self.state.x, self.state.rotations)

    def shots(self, depth=True):
        return [photograph(self.splats(), camera, depth) for camera in CAMERAS]

    def miss(self, start, end):
        """The mean distance of its splats from their own places on that line."""
        return np.linalg.norm(
            self.splats().means[:, :2].numpy() - np.linspace(start, end, 240), axis=1
        ).mean()
