"""Real to sim: one metric frame for cameras and robot, in which the table is z = 0 and gravity is along −z."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from softgate.components.scenes.cameras import Camera, Floats, is_rigid
from softgate.components.scenes.footage import Footage
from softgate.components.scenes.scene import Description
from softgate.edge.errors import InputError

_TRIES, _POINTS, _FLAT_M = 200, 4000, 0.005
_NEAR_OBJECT_M = 0.25


def into_robot_frame(cameras: Sequence[Camera], description: Description) -> list[Camera]:
    """The similarity transform: the ruler gives its scale, and the anchor's camera its rotation and shift."""
    scale = 1.0
    if ruler := description.ruler:
        if not (length := float(np.linalg.norm(np.subtract(*ruler.ends)))):
            raise InputError("scene.json: the ruler's two ends are one point. Correct them.")
        scale = ruler.metres / length
    scaled = [replace(each, pose=each.pose * np.r_[[[1, 1, 1, scale]] * 3, [[1] * 4]]) for each in cameras]
    if (anchor := description.anchor) is None:
        return scaled
    own, pose = (
        next((each for each in scaled if each.name == anchor.camera), None),
        np.array(anchor.camera_to_robot),
    )
    if own is None or not is_rigid(pose):
        raise InputError("scene.json: the anchor needs the name of a camera, and its rigid pose in metres.")
    return moved(scaled, pose @ np.linalg.inv(own.pose))


def moved(cameras: Sequence[Camera], transform: Floats) -> list[Camera]:
    return [replace(each, pose=transform @ each.pose) for each in cameras]


def onto_table(description: Description, cameras: Sequence[Camera], shots: Sequence[Footage]) -> Floats:
    """(4, 4) from the robot's frame. The table is as declared, else as the depth shows it, else the robot's z = 0."""
    point, normal = np.zeros(3), np.array([0.0, 0.0, 1.0])
    if table := description.table:
        point, normal = np.array(table.point), np.array(table.normal)
        if not normal.any():
            raise InputError("scene.json: table.normal is zero. Give the direction that is up.")
    elif any(shot.depth is not None for shot in shots):
        point, normal = _plane(_around_object(cameras, shots))
    normal = normal / np.linalg.norm(normal)
    if cameras and np.mean([(each.position - point) @ normal for each in cameras]) < 0:
        normal = -normal  # a plane has two normals, and the cameras are above the table
    transform = np.eye(4)
    transform[:3, :3] = Rotation.align_vectors([0, 0, 1], normal)[0].as_matrix()
    transform[2, 3] = -point @ normal
    return transform


def _around_object(cameras: Sequence[Camera], shots: Sequence[Footage]) -> Floats:
    """What the cameras see near the object, other than the robot: a wall further off could outvote the table."""
    own, rest = [], []
    for camera, shot in zip(cameras, shots, strict=True):
        if shot.depth is not None:
            pixels = np.argwhere((shot.depth > 0) & ~shot.robot)
            points = camera.position + camera.rays(pixels[:, ::-1]) * shot.depth[*pixels.T, None] / 1000
            own.append(points[shot.object[*pixels.T]])
            rest.append(points[~shot.object[*pixels.T]])
    thing, points = np.concatenate(own), np.concatenate(rest)
    if len(thing):
        reach = np.linalg.norm(thing - thing.mean(axis=0), axis=1)
        points = points[
            np.linalg.norm(points - thing.mean(axis=0), axis=1) < np.median(reach) + _NEAR_OBJECT_M
        ]
    if len(points) < 100:
        raise InputError("The depth maps show too little of the table. Declare it under table in scene.json.")
    return points


def _plane(points: Floats) -> tuple[Floats, Floats]:
    """By RANSAC, and then least squares."""
    rng = np.random.default_rng(0)
    points = points[rng.permutation(len(points))[:_POINTS]]
    a, b, c = points[rng.integers(len(points), size=(3, _TRIES))]
    normals = np.cross(b - a, c - a)
    sizes = np.linalg.norm(normals, axis=1)
    flat = np.abs(points @ normals.T - (a * normals).sum(axis=1)) < _FLAT_M * sizes
    inliers = points[flat[:, flat.sum(axis=0).argmax()]]
    if len(inliers) < 0.3 * len(points):
        raise InputError(
            "The depth maps show no one plane around the object. Check the ruler and the cameras' poses, or declare "
            "the table in scene.json."
        )
    return inliers.mean(axis=0), np.linalg.svd(inliers - inliers.mean(axis=0), full_matrices=False)[2][2]
