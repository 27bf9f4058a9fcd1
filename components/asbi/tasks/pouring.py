"""A bucket tips cubes onto a floor. MuJoCo is the black box; the design is Softgate's own.

An action is the tilt (degrees) and the bucket's height (m). A camera then sees how many cubes stayed in, and how
the rest lie. The cubes start a little differently each time, which is most of the noise.
"""

import itertools

import mujoco
import numpy as np

from softgate.components.asbi.beliefs import Floats
from softgate.components.asbi.tasks.task import Task, rebounding

BEADS, GRAVEL = np.array([0.2, 0.25, 0.7]), np.array([0.8, 0.85, 0.2])
_GRID = np.array(list(itertools.product((-0.024, 0.0, 0.024), (-0.012, 0.012), (0.011, 0.032))))
_STEP_S, _CONTACT_S = 0.003, 0.03
_TIPPING_S, _SETTLING_S, _MOVES = 0.45, 0.75, 15
_NOISE_M = 0.002

_CUBE = '<body><freejoint/><geom type="box" size="0.01 0.01 0.01" density="2000"/></body>'
# The bucket is far heavier than its load, and is driven by setting its speed.
_SCENE = f"""
<mujoco>
  <option timestep="{_STEP_S}" tolerance="1e-5" iterations="12"/>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" priority="1"/>
    <body name="bucket" gravcomp="1">
      <joint axis="0 1 0" armature="1000"/>
      <geom type="box" size="0.06 0.05 0.01" pos="0 0 -0.01"/>
      <geom type="box" size="0.01 0.05 0.03" pos="-0.05 0 0.03"/>
      <geom type="box" size="0.05 0.01 0.03" pos="0 0.04 0.03"/>
      <geom type="box" size="0.05 0.01 0.03" pos="0 -0.04 0.03"/>
    </body>
    {_CUBE * len(_GRID)}
  </worldbody>
</mujoco>
"""


def _pour(
    model: mujoco.MjModel, data: mujoco.MjData, theta: Floats, action: Floats, rng: np.random.Generator
) -> Floats:
    (friction, floor_friction, bounce), (tilt, height) = theta, action
    model.geom_friction[:, 0], model.geom_solref[:] = friction, rebounding(bounce, _CONTACT_S)
    model.geom("floor").friction[0], model.body("bucket").pos[2] = floor_friction, height
    mujoco.mj_resetData(model, data)
    cubes, turns = data.qpos[1:].reshape(len(_GRID), 7), rng.uniform(-0.04, 0.04, len(_GRID))
    cubes[:, :3] = _GRID + rng.uniform(-0.001, 0.001, _GRID.shape) + (0, 0, height)
    cubes[:, 3], cubes[:, 6] = np.cos(turns), np.sin(turns)
    speeds = np.sin(np.pi * (np.arange(_MOVES) + 0.5) / _MOVES)
    for speed in np.radians(tilt) / _TIPPING_S * speeds / speeds.mean():
        data.qvel[0] = speed
        mujoco.mj_step(model, data, round(_TIPPING_S / _MOVES / _STEP_S))
    data.qvel[0] = 0.0
    mujoco.mj_step(model, data, round(_SETTLING_S / _STEP_S))
    x, y, z = rng.normal(cubes[:, :3], _NOISE_M).T
    return np.r_[np.mean(z > height / 2), np.quantile(x, (0.1, 0.5, 0.9)), x.mean(), np.log(y.std())]


def simulate(theta: Floats, action: Floats, rng: np.random.Generator) -> Floats:
    model = mujoco.MjModel.from_xml_string(_SCENE)
    data = mujoco.MjData(model)
    return np.array([_pour(model, data, *each, rng) for each in zip(theta, action, strict=True)])


POURING = Task(
    simulate,
    ("friction", "friction on the floor", "bounce"),
    low=np.array([0.1, 0.1, 0.1]),
    high=np.array([1.0, 1.0, 0.8]),
    actions=np.array(list(itertools.product((10.0, 30.0, 50.0, 80.0), (0.12, 0.4)))),
)
