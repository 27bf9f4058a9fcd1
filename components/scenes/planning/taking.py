"""The motion that takes hold of the object: at the part nearest to the gripper, from above."""

import math

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.planning.world import World
from softgate.components.scenes.simulator.integrator import State
from softgate.edge.errors import InputError

_PATCH_M, _HOVER_M, _ARRIVED_M, _REACHED_M = 0.02, 0.05, 0.002, 0.01
_SPEED = 0.2  # m/s, on average
_FINGERS_S, _PATIENCE_S = 0.2, 30.0
_STILL = 1e-5


def take_hold(world: World, state: State, joints: Floats) -> Floats:
    """(frames, joints + 1), from `joints` on."""
    reach, points = world.reach, world.outline.points(state)[0]
    here = reach.places(reach.posture(joints[None, :-1]))[0]
    nearest = points[np.linalg.norm(points[:, :2] - here[:2], axis=1).argmin()]
    grasp = np.r_[points[np.linalg.norm(points - nearest, axis=1) < _PATCH_M].mean(axis=0), here[3]]
    grasp[2] = max(grasp[2], reach.floor)
    stops = [grasp]
    if np.linalg.norm(grasp[:2] - here[:2]) > _PATCH_M:  # pass over the object, and not through it
        height = max(here[2], points[:, 2].max() + _HOVER_M)
        stops = [np.r_[each[:2], height, here[3]] for each in (here, grasp)] + stops
    rows = _fingers(world, joints[None], reach.open)
    for stop in stops:
        rows = _moved(world, rows, stop)
    if (short := np.linalg.norm(world.rig.action(rows[-1:]).poses[0, :3, 3] - grasp[:3])) > _REACHED_M:
        raise InputError(
            f"The gripper cannot reach the object: within the URDF's limits, it stops {1000 * short:.0f} mm from the "
            "nearest part. Move the object, or start with the gripper above another part."
        )
    return _fingers(world, rows, 0.0)


def _fingers(world: World, rows: Floats, opening: float) -> Floats:
    if opening == rows[-1, -1]:
        return rows
    frames = max(world.frames(_FINGERS_S), math.ceil(abs(opening - rows[-1, -1]) / world.reach.opening_step))
    return np.r_[rows, np.linspace(rows[-1], np.r_[rows[-1, :-1], opening], frames + 1)[1:]]


def _moved(world: World, rows: Floats, stop: Floats) -> Floats:
    """Along a straight line, which is stretched out for as long as slow joints need."""
    reach, posture = world.reach, world.reach.posture(rows[-1:, :-1])
    here, found, done = reach.places(posture)[0], list(rows), 0
    if (length := np.linalg.norm(stop[:3] - here[:3])) < _ARRIVED_M:
        return rows
    shares = np.linspace(0, 1, world.frames(length / _SPEED) + 1)[1:, None]
    path = here + (stop - here) * shares**2 * (3 - 2 * shares)
    for _ in range(world.frames(_PATIENCE_S)):
        before, posture = posture, reach.step(posture, path[None, done])
        found.append(np.r_[posture.angles[0], rows[-1, -1]])
        arrived = np.linalg.norm(posture.pinch[0, :3, 3] - path[done, :3]) < _ARRIVED_M
        done += bool(arrived or np.abs(posture.angles - before.angles).max() < _STILL)
        if done == len(path):
            break
    return np.array(found)
