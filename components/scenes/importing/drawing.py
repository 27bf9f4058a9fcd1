"""The robot as a camera should see it."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.cameras import Camera, Floats
from softgate.components.scenes.capture.jit import compiled
from softgate.components.scenes.importing.reading.recording import Signal
from softgate.components.scenes.importing.robot import Robot

_NEAREST_M = 0.01


class Drawing(NamedTuple):
    depth: NDArray[np.float32]
    """(height, width) in metres; infinite where the robot is not"""
    face: NDArray[np.int32]
    """(height, width) the triangle that shows, or −1"""


class Figure:
    """The links that have a shape, and whose joints are all among those `logged`."""

    def __init__(self, robot: Robot, logged: Collection[str]) -> None:
        self._robot = robot
        self.links = [link for link in robot.shapes if set(robot.drivers(link)) <= set(logged)]
        self._joints = {name for link in self.links for name in robot.drivers(link)}
        self._shapes = shapes = [robot.shapes[link] for link in self.links]
        starts = np.cumsum([0, *(len(each.vertices) for each in shapes)])
        self._faces = np.concatenate([each.faces + k for each, k in zip(shapes, starts, strict=False)])
        self.link_of = np.repeat(np.arange(len(shapes)), [len(each.faces) for each in shapes])
        """(faces,)"""
        a, b, c = np.concatenate([each.vertices for each in shapes])[self._faces.T]
        normals = np.cross(b - a, c - a)
        self.normals = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
        """(faces, 3) in their links' frames, with either sign"""

    def poses(self, joints: Mapping[str, Signal], times: Floats) -> Floats:
        """(times, links, 4, 4)"""
        return self._robot.poses({name: joints[name].at(times) for name in self._joints}, self.links)

    def draw(self, poses: Floats, camera: Camera) -> Drawing:
        """With its links at (links, 4, 4) `poses`."""
        projections = camera.intrinsics @ (np.linalg.inv(camera.pose) @ poses)[:, :3]
        seen = [own.vertices @ p[:, :3].T + p[:, 3] for own, p in zip(self._shapes, projections, strict=True)]
        size = camera.height, camera.width
        drawing = Drawing(np.full(size, np.inf, np.float32), np.full(size, -1, np.int32))
        _fill(np.concatenate(seen), self._faces, *drawing)
        return drawing


@compiled
def _fill(seen: Floats, faces: NDArray, depth: NDArray, shown: NDArray) -> None:
    """`seen` has each vertex's pixel times its depth, and its depth. In those, no triangle needs clipping."""
    height, width = depth.shape
    for face in range(len(faces)):
        left, right, top, bottom, behind = 1e9, -1e9, 1e9, -1e9, 0
        for corner in range(3):
            k = faces[face, corner]
            if seen[k, 2] < _NEAREST_M:
                behind += 1
            else:
                u, v = seen[k, 0] / seen[k, 2], seen[k, 1] / seen[k, 2]
                left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
        if behind == 3:
            continue
        if behind:
            left, right, top, bottom = 0.0, width - 1.0, 0.0, height - 1.0
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        a, b, c = _cross(seen, j, k), _cross(seen, k, i), _cross(seen, i, j)
        volume = a[0] * seen[i, 0] + a[1] * seen[i, 1] + a[2] * seen[i, 2]
        if abs(volume) < 1e-14:
            continue
        for y in range(int(np.ceil(max(top, 0.0))), int(np.floor(min(bottom, height - 1.0))) + 1):
            for x in range(int(np.ceil(max(left, 0.0))), int(np.floor(min(right, width - 1.0))) + 1):
                # The corners' weights, each over the depth.
                p = (a[0] * x + a[1] * y + a[2]) / volume
                q = (b[0] * x + b[1] * y + b[2]) / volume
                r = (c[0] * x + c[1] * y + c[2]) / volume
                if min(p, q, r) >= -1e-12 and p + q + r > 0 and _NEAREST_M < 1 / (p + q + r) < depth[y, x]:
                    depth[y, x], shown[y, x] = 1 / (p + q + r), face


@compiled
def _cross(v: Floats, i: int, j: int) -> tuple[float, float, float]:
    return (
        v[i, 1] * v[j, 2] - v[i, 2] * v[j, 1],
        v[i, 2] * v[j, 0] - v[i, 0] * v[j, 2],
        v[i, 0] * v[j, 1] - v[i, 1] * v[j, 0],
    )
