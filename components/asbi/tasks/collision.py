"""A striker on a rail hits a box, which slides across a table. MuJoCo is the black box; the design is Softgate's own.

An action is the striker's speed (m/s) and mass (kg). A camera then measures, to 3 mm, how far the box slid and where
the striker was 0.1 s after the blow.
"""

import itertools

import mujoco
import numpy as np

from softgate.components.asbi.beliefs import Floats
from softgate.components.asbi.tasks.task import Task, rebounding

NOISE_M, GLIMPSE_S = 0.003, 0.1
_STEP_S, _CONTACT_S = 0.001, 0.02
_RESTING, _LONGEST_S = 2e-3, 4.0  # m/s

_SCENE = f"""
<mujoco>
  <option timestep="{_STEP_S}" cone="elliptic"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <geom name="table" type="plane" size="0 0 1"/>
    <body name="box" pos="0.05 0 0.05">
      <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/>
      <geom name="box" type="box" size="0.05 0.05 0.05"/>
    </body>
    <body name="striker" pos="-0.04 0 0.05">
      <joint type="slide" axis="1 0 0"/><geom name="striker" type="sphere" size="0.04"/>
    </body>
  </worldbody>
  <contact>
    <pair name="table" geom1="table" geom2="box" condim="3" solref="0.004 1"/>
    <pair name="blow" geom1="box" geom2="striker" condim="1" solimp="0.99 0.99 0.001"/>
  </contact>
</mujoco>
"""


def _strike(model: mujoco.MjModel, data: mujoco.MjData, theta: Floats, action: Floats) -> tuple[float, float]:
    (mass, friction, bounce), (speed, striker_mass) = theta, action
    model.body("box").mass, model.body("striker").mass = mass, striker_mass
    model.pair("table").friction[:2], model.pair("blow").solref = friction, rebounding(bounce, _CONTACT_S)
    mujoco.mj_resetData(model, data)
    mujoco.mj_setConst(model, data)
    data.qvel[2] = speed
    steps = round(GLIMPSE_S / _STEP_S)
    mujoco.mj_step(model, data, steps)
    seen = float(data.qpos[2])
    data.qpos[2], data.qvel[2] = -1.0, 0.0  # a catch pulls the striker back, so that it pushes no further
    while abs(data.qvel[0]) > _RESTING and data.time < _LONGEST_S:
        mujoco.mj_step(model, data, steps // 2)
    return float(data.qpos[0]), seen


def simulate(theta: Floats, action: Floats, rng: np.random.Generator) -> Floats:
    model = mujoco.MjModel.from_xml_string(_SCENE)
    data = mujoco.MjData(model)
    return rng.normal([_strike(model, data, *each) for each in zip(theta, action, strict=True)], NOISE_M)


COLLISION = Task(
    simulate,
    ("mass, kg", "friction", "bounce"),
    low=np.array([0.2, 0.2, 0.1]),
    high=np.array([2.0, 0.8, 0.9]),
    actions=np.array(list(itertools.product((0.25, 0.5, 1.0, 1.5), (0.1, 0.5, 2.0, 8.0)))),
)
