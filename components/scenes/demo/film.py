"""One sequence: the gripper drags, lifts or folds the object in MuJoCo, whose OpenGL renderer takes the pictures."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.cameras import Camera, Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.demo import arm
from softgate.components.scenes.demo.objects import OBJECTS, Thing, print_pattern
from softgate.edge.errors import SoftgateError

_GRASP_AT, _RELEASE_AT, _RETREAT_M = 0.1, 0.85, 0.09
RATE_HZ = 20.0
_EYES = ((0.52, 0.05, 0.5), (-0.12, 0.6, 0.5), (-0.1, -0.5, 0.52))
_TARGET, _FIELD_DEGREES = np.array([0.0, 0.04, 0.03]), 42.0
_SETTLING_S = 0.2
_COLOUR_NOISE, _DEPTH_NOISE_M = 1.5, 0.001


class Motion(NamedTuple):
    path: PchipInterpolator
    """From the share of the sequence to the pinch's position and yaw, (4,)."""
    grasp_at: float
    release_at: float
    """Past 1 if it holds on."""


def plan(name: str, thing: Thing, rng: np.random.Generator) -> Motion:
    start, up = np.r_[thing.grasp, 0.0], np.array([0, 0, _RETREAT_M, 0])
    releases = name == "tshirt" or rng.random() < 0.3
    if name == "tshirt":  # the sleeve goes over the body, and is laid down on it
        end = thing.grasp + rng.uniform(1.1, 1.5) * (thing.centre - thing.grasp) * (rng.uniform(0.2, 1), 1, 0)
        stops = np.array(
            [(thing.grasp + end) / 2 + (0, 0, rng.uniform(0.07, 0.13)), end + np.array([0, 0, 0.02])]
        )
    else:
        steps = rng.normal(0, 1, (3, 2))
        steps *= rng.uniform(0.08, 0.17, (3, 1)) / np.linalg.norm(steps, axis=1, keepdims=True)
        places = (thing.grasp[:2] + np.cumsum(steps, axis=0)).clip((-0.2, -0.12), (0.16, 0.27))
        stops = np.c_[places, thing.grasp[2] + rng.uniform(0.01, 0.16, 3)]
    last = _RELEASE_AT if releases else 1.0
    times = np.linspace(_GRASP_AT + 0.04, last, len(stops) + 1)
    poses = np.c_[stops, np.cumsum(rng.normal(0, 0.25, len(stops)))]
    knots = [(0.0, start + up), (_GRASP_AT, start), (times[0], start), *zip(times[1:], poses, strict=True)]
    knots += [(last + 0.04, poses[-1]), (1.0, poses[-1] + up)] if releases else []
    return Motion(
        PchipInterpolator(*map(np.array, zip(*knots, strict=True))), _GRASP_AT, last + (not releases)
    )


class Take(NamedTuple):
    joints: Floats
    """(frames, joints + 1), with the opening last"""
    footage: list[Footage]
    truth: Floats
    """(frames, particles, 3) on the table's frame"""


def cameras(width: int) -> list[Camera]:
    """On the table's frame."""
    height, found = width * 3 // 4, []
    focal = height / 2 / np.tan(np.radians(_FIELD_DEGREES) / 2)
    intrinsics = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
    for name, eye in zip(("front", "left", "right"), np.array(_EYES), strict=True):
        ahead = (_TARGET - eye) / np.linalg.norm(_TARGET - eye)
        right = np.cross(ahead, (0, 0, 1)) / np.hypot(*ahead[:2])
        pose = np.r_[np.c_[right, np.cross(ahead, right), ahead, eye], [[0, 0, 0, 1]]]
        found.append(Camera(name, width, height, intrinsics, pose))
    return found


def load_mujoco() -> Any:
    if "mujoco" in sys.modules and "MUJOCO_GL" not in os.environ:  # it would open a window, or abort
        raise SoftgateError("Set MUJOCO_GL=osmesa before MuJoCo is imported, or film in a new process.")
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    os.environ.setdefault("LP_NUM_THREADS", "0")  # sequences are filmed in parallel, and pictures are small
    try:
        import mujoco

        _ = mujoco.Renderer
    except (ImportError, AttributeError, OSError, RuntimeError) as error:
        raise SoftgateError(
            f"The demo scenes need MuJoCo and an OpenGL library ({error}). Run `make scenes`, or install the scenes "
            "extra and Debian's libosmesa6. With a GPU, MUJOCO_GL=egl will do."
        ) from error
    return mujoco


def world_xml(thing: Thing, views: Sequence[Camera]) -> str:
    def numbers(values: Floats) -> str:
        return " ".join(map(str, np.ravel(values)))

    lenses = "".join(
        f'<camera name="{v.name}" pos="{numbers(v.position)}" fovy="{_FIELD_DEGREES}" '
        f'xyaxes="{numbers(v.pose[:3, 0])} {numbers(-v.pose[:3, 1])}"/>'
        for v in views
    )
    hold = '<weld body1="{}" body2="hand" {}/>' if len(thing.held) == 1 and "link" in thing.held[0] else ""
    hold = hold or '<connect body1="{}" body2="hand" anchor="0 0 0" {}/>'
    holds = "".join(
        hold.format(body, f'name="hold_{body}" active="false" solref="0.005 1"') for body in thing.held
    )
    return f"""
<mujoco>
  <compiler angle="radian"/>
  <option timestep="{thing.step_s}" integrator="discrete" solver="CG" iterations="60" tolerance="1e-6"/>
  <size memory="50M"/>
  <statistic extent="1"/>
  <visual>
    <global offwidth="{views[0].width}" offheight="{views[0].height}"/>
    <quality offsamples="0" numslices="12" numstacks="6" numquads="1"/>
    <headlight ambient="0.75 0.75 0.75" diffuse="0.25 0.25 0.25" specular="0 0 0"/>
    <map znear="0.1" zfar="5"/>
  </visual>
  <asset>
    <texture name="print" type="2d" builtin="flat" width="64" height="64"/>
    <material name="print" texture="print"/>
  </asset>
  <default>
    <geom friction="0.6"/>
    <default class="arm"><geom contype="0" conaffinity="0" rgba="0.22 0.23 0.26 1"/><joint armature="10"/></default>
  </default>
  <worldbody>
    <geom name="table" type="plane" size="3 3 3" rgba="0.62 0.58 0.52 1" priority="1" solref="0.006 1"/>
    {lenses}{arm.bodies()}
    <body name="hand" mocap="true" pos="{numbers(thing.grasp)}"/>
    {thing.xml}
  </worldbody>
  <equality>{holds}</equality>
</mujoco>"""


class Performance:
    """The physics of one sequence, whoever films it."""

    def __init__(self, name: str, seed: Sequence[int], frames: int, views: Sequence[Camera]) -> None:
        self.mujoco, self.rng, self._label = load_mujoco(), np.random.default_rng(seed), (name, seed)
        self.thing = OBJECTS[name](self.rng)
        self.motion = plan(name, self.thing, self.rng)
        self.model = model = self.mujoco.MjModel.from_xml_string(world_xml(self.thing, views))
        model.tex_data[:] = print_pattern().ravel()
        self.data = self.mujoco.MjData(model)
        self.angles = [model.joint(joint).qposadr[0] for joint in (*arm.JOINTS, "finger0", "finger1")]
        self.own = model.body_rootid[model.geom_bodyid] > model.body("hand").id
        """Which geoms are the object's."""
        self._shares = shares = np.linspace(0, 1, frames)
        self._closed = (shares >= self.motion.grasp_at) & (shares < self.motion.release_at)
        poses = self.motion.path(shares)
        self.joints = np.c_[arm.reach(poses[:, :3], poses[:, 3]), arm.OPEN_M * ~self._closed]

    def steps(self, slip_at: float = np.inf) -> Iterator[int | None]:
        """Yields None after each step of the physics, and a frame's number once the arm is posed for it."""
        mujoco, model, data, shares, joints = self.mujoco, self.model, self.data, self._shares, self.joints
        holds = [model.equality(f"hold_{body}").id for body in self.thing.held]
        steps = round(1 / RATE_HZ / self.thing.step_s)
        mujoco.mj_step(model, data, round(_SETTLING_S / self.thing.step_s))
        for frame in range(len(shares)):
            if frame:
                data.eq_active[holds] = self._closed[frame - 1] and shares[frame - 1] < slip_at
                between = self.motion.path(np.linspace(shares[frame - 1], shares[frame], steps + 1)[1:])
                turns = Rotation.from_euler("z", between[:, 3:]).as_quat(scalar_first=True)
                for pose, turn in zip(between, turns, strict=True):
                    data.mocap_pos[0], data.mocap_quat[0] = pose[:3], turn
                    mujoco.mj_step(model, data)
                    yield None
            data.qpos[self.angles] = *joints[frame, :-1], joints[frame, -1] / 2, joints[frame, -1] / 2
            mujoco.mj_forward(model, data)
            yield frame
        if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
            name, seed = self._label
            raise SoftgateError(f"MuJoCo's simulation of the {name} became unstable with the seed {seed}.")

    def particles(self) -> Floats:
        """(particles, 3) on the table's frame."""
        return self.data.flexvert_xpos.copy() if self.model.nflex else self.data.geom_xpos[self.own]


def film(name: str, seed: Sequence[int], frames: int, width: int, slip_at: float = np.inf) -> Take:
    """From the share `slip_at` of the sequence on, the gripper holds nothing, though it stays closed."""
    views, pictures, truth = cameras(width), [], []
    show = Performance(name, seed, frames, views)
    with closing(show.mujoco.Renderer(show.model, views[0].height, views[0].width)) as renderer:
        for frame in show.steps(slip_at):
            if frame is not None:
                truth.append(show.particles())
                pictures.append(
                    [shoot(show.mujoco, renderer, show.data, v.name, show.own, show.rng) for v in views]
                )
    footage = [Footage(*map(np.array, zip(*each, strict=True))) for each in zip(*pictures, strict=True)]
    return Take(show.joints, footage, np.array(truth))


def shoot(
    mujoco: Any, renderer: Any, data: Any, camera: str, own: np.ndarray, rng: np.random.Generator
) -> tuple:
    """Colour, the object's mask, the robot's mask and depth. `own` marks the object's geoms."""
    renderer.update_scene(data, camera)
    renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
    colour = renderer.render() + rng.normal(0, _COLOUR_NOISE, (renderer.height, renderer.width, 1))
    renderer.enable_depth_rendering()
    depth = renderer.render() + rng.normal(0, _DEPTH_NOISE_M, colour.shape[:2])
    renderer.enable_segmentation_rendering()
    index, kind = renderer.render().transpose(2, 0, 1)
    renderer.disable_segmentation_rendering()
    geom = kind == int(mujoco.mjtObj.mjOBJ_GEOM)
    thing = (kind == int(mujoco.mjtObj.mjOBJ_FLEX)) | (geom & own[index.clip(0, len(own) - 1)])
    millimetres = np.rint(1000 * depth).clip(0, 65535).astype(np.uint16)
    return np.rint(colour).clip(0, 255).astype(np.uint8), thing, geom & (index > 0) & ~thing, millimetres
