"""Checking each camera's pose against the robot and the table, and taking out its small errors.

The URDF says where the robot's surfaces are at each moment, and a camera's depth says where it sees them. Iterated
point-to-plane least squares gives the shift, the turn and the delay of the stamps that bring the two together. Each
camera is first fitted to the robot alone, so that a wrong one cannot spoil the rest. Then all are held to one table.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from softgate.components.scenes.capture.cameras import Camera, Floats
from softgate.components.scenes.importing.drawing import Figure
from softgate.components.scenes.importing.samples import Sample
from softgate.components.scenes.importing.views import View

MOST_SHIFT_M = 0.025
"""A larger error is no imprecision: the camera was moved, or the calibration is another's."""

_LEAST_AGREEMENT = 0.6
_ALONE_M, _TOGETHER_M = (0.03, 0.02, 0.02, 0.01, 0.01, 0.005, 0.005), (0.005, 0.003, 0.003)
"""For each round, the distance at which a point counts half."""
_PRIOR = np.array([*[np.radians(1)] * 3, *[0.01] * 3, 0.05])  # turn, shift, delay
# Neighbouring pixels err alike, so all of a camera's count as a few hundred points.
_NOISE_M, _ROBOT_POINTS, _TABLE_POINTS = 0.002, 300, 150
_PIXELS, _FEWEST_PIXELS = 400, 30
_AROUND_M, _FLAT_M, _TRIES = 0.35, 0.006, 200
_TICK_S = 0.01


class Table(NamedTuple):
    point: Floats
    normal: Floats
    """Up."""


class Fit:
    """One camera, as it is corrected."""

    def __init__(self, view: View, samples: Sequence[Sample], figure: Figure) -> None:
        self.view, self.samples, self._figure = view, samples, figure
        self._grasps = np.array([each.grasp for each in samples])
        self._centre, self.change = self._grasps.mean(axis=0), np.zeros(7)
        self.agreement: float | None = None
        """The share of the robot's pixels whose depth is as it should be. None if it sees too few."""
        self.fault: str | None = None
        """Why its calibration cannot be right."""

    @property
    def _correction(self) -> Floats:
        move, turn = np.eye(4), Rotation.from_rotvec(self.change[:3]).as_matrix()
        move[:3] = np.c_[turn, self._centre - turn @ self._centre + self.change[3:6]]
        return move

    @property
    def camera(self) -> Camera:
        return replace(self.view.camera, pose=self._correction @ self.view.camera.pose)

    @property
    def delay(self) -> float:
        """How late its stamps are, in seconds."""
        return float(self.change[6])

    @property
    def shift(self) -> float:
        """How far the correction moves what it sees where the gripper works, in metres."""
        move = self._correction
        return float(
            np.linalg.norm(self._grasps @ move[:3, :3].T + move[:3, 3] - self._grasps, axis=1).mean()
        )

    @property
    def degrees(self) -> float:
        return float(np.degrees(np.linalg.norm(self.change[:3])))

    def robot(self, sample: Sample, ticks: int = 1) -> Floats:
        """(ticks, links, 4, 4) from when the picture was taken."""
        return self._figure.poses(sample.joints, sample.shot.time - self.delay + _TICK_S * np.arange(ticks))

    def slopes(self, points: Floats, normals: Floats, speeds: Floats) -> Floats:
        """(n, 7): how the points' distances from their planes grow with `change`."""
        return np.c_[np.cross(points - self._centre, normals), normals, speeds]

    def on_robot(self) -> tuple[Floats, Floats, Floats]:
        """For the pixels that should show the robot: slopes, distances from its surface, and errors of depth."""
        camera, figure, found = self.camera, self._figure, []
        for sample in self.samples:
            depth = sample.shot.depth
            assert depth is not None
            now, then = self.robot(sample, 2)
            drawn = figure.draw(now, camera)
            inner = cv2.erode((drawn.face >= 0).view(np.uint8), np.ones((3, 3))) > 0
            pixels = np.argwhere(inner & (depth > 0))
            y, x = (pixels := pixels[:: len(pixels) // _PIXELS + 1]).T
            rays, faces = camera.rays(pixels[:, ::-1]), drawn.face[y, x]
            links, errors = figure.link_of[faces], depth[y, x] - drawn.depth[y, x]
            points = camera.position + rays * depth[y, x, None]
            normals = np.matvec(now[links, :3, :3], figure.normals[faces])
            moves = (then @ np.linalg.inv(now))[links]
            velocities = (np.matvec(moves[:, :3, :3], points) + moves[:, :3, 3] - points) / _TICK_S
            slopes = self.slopes(points, normals, np.vecdot(normals, velocities))
            found.append((slopes, errors * np.vecdot(normals, rays), errors / depth[y, x].clip(1)))
        slopes, distances, errors = map(np.concatenate, zip(*found, strict=True))
        return slopes, distances, errors

    def around(self) -> Floats:
        """(n, 3) what it sees near where the gripper closes, other than the robot."""
        camera, found = self.camera, []
        for sample in self.samples[:: len(self.samples) // 8 + 1]:
            depth = sample.shot.depth
            assert depth is not None
            pixels = np.argwhere((depth > 0) & (self._figure.draw(self.robot(sample)[0], camera).face < 0))
            pixels = pixels[:: len(pixels) // 4000 + 1]
            points = camera.position + camera.rays(pixels[:, ::-1]) * depth[*pixels.T, None]
            found.append(points[np.linalg.norm(points - sample.grasp, axis=1) < _AROUND_M])
        return np.concatenate(found)

    def judge(self) -> None:
        places, depths = self.view.camera.project(self._grasps)
        size = np.array([self.view.camera.width, self.view.camera.height])
        if self.view.deep:
            errors = self.on_robot()[2]
            enough = len(errors) >= _FEWEST_PIXELS * len(self.samples)
            self.agreement = float(np.mean(np.abs(errors) < 0.015)) if enough else None
        if not ((depths > 0) & (np.abs(places / size - 0.5) < 0.75).all(axis=1)).any():
            self.fault = "it would be looking away from where the gripper closes"
        elif self.agreement is not None and self.agreement < _LEAST_AGREEMENT:
            self.fault = (
                f"its depth shows the robot in only {self.agreement:.0%} of the pixels where it should be"
            )
        elif self.shift > MOST_SHIFT_M:
            self.fault = f"what it sees lies {1000 * self.shift:.0f} mm from where it should"


def align(fits: Sequence[Fit]) -> Table | None:
    """Corrects the cameras, and names their faults. None if no depth shows a table."""
    for fit in fits:
        for scale in _ALONE_M if fit.view.deep else ():
            _improve([fit], None, scale)
        fit.judge()
    table, deep = None, [fit for fit in fits if fit.view.deep and not fit.fault]
    if deep and (table := _plane([fit for fit in deep if fit.agreement is not None] or deep)):
        for scale in _TOGETHER_M if all(fit.agreement for fit in deep) else _ALONE_M + _TOGETHER_M:
            table = _improve(deep, table, scale)
        for fit in deep:
            fit.judge()
            assert table
            flat = np.abs((fit.around() - table.point) @ table.normal) < 2 * _FLAT_M
            if fit.agreement is None and flat.sum() <= 0.2 * len(flat):
                fit.fault = (
                    fit.fault or "its depth shows neither the robot nor the table where they should be"
                )
    if not any(fit.fault for fit in fits):
        _compare_masks(fits)
    return table


def _weights(distances: Floats, scale: float, points: int) -> Floats:
    return (
        min(points / max(len(distances), 1), 0.1) / _NOISE_M**2 / (1 + 0.41 * (distances / scale) ** 2) ** 2
    )


def _improve(fits: Sequence[Fit], table: Table | None, scale: float) -> Table | None:
    """One Gauss-Newton step. The last three unknowns are the table's tilts and height."""
    count = 7 * len(fits)
    matrix = np.diag(np.r_[np.tile(_PRIOR**-2, len(fits)), np.ones(3)])
    force = -matrix @ np.concatenate([*(fit.change for fit in fits), np.zeros(3)])
    along = np.linalg.svd(table.normal[None])[2][1:] if table else np.zeros((2, 3))
    for k, fit in enumerate(fits):
        slopes, distances, errors = fit.on_robot()
        weights = _weights(distances, scale, _ROBOT_POINTS) * (np.abs(errors) < 0.01 + 3 * scale)
        terms = [(np.c_[slopes, np.zeros((len(slopes), 3))], distances, weights)]
        if table:
            heights = ((points := fit.around()) - table.point) @ table.normal
            slopes = fit.slopes(points, np.tile(table.normal, (len(points), 1)), 0 * heights)
            slopes = np.c_[slopes, (points - table.point) @ along.T, -np.ones(len(points))]
            terms.append((slopes, heights, _weights(heights, scale, _TABLE_POINTS)))
        own = np.r_[7 * k : 7 * k + 7, count : count + 3]
        for slopes, distances, weights in terms:
            matrix[np.ix_(own, own)] += (slopes.T * weights) @ slopes
            force[own] -= (slopes.T * weights) @ distances
    step = np.linalg.solve(matrix, force)
    for fit, own_step in zip(fits, step[:count].reshape(-1, 7), strict=True):
        fit.change = fit.change + own_step
    if table is None:
        return None
    normal = table.normal + step[count:-1] @ along
    return Table(table.point + step[-1] * table.normal, normal / np.linalg.norm(normal))


def _plane(fits: Sequence[Fit]) -> Table | None:
    """By RANSAC."""
    points, rng = np.concatenate([fit.around() for fit in fits]), np.random.default_rng(0)
    if len(points := points[rng.permutation(len(points))[:4000]]) < 100:
        return None
    a, b, c = points[rng.integers(len(points), size=(3, _TRIES))]
    normals = np.cross(b - a, c - a)
    flat = np.abs(points @ normals.T - np.vecdot(a, normals)) < _FLAT_M * np.linalg.norm(normals, axis=1)
    if len(inliers := points[flat[:, flat.sum(axis=0).argmax()]]) < 0.3 * len(points):
        return None
    point = inliers.mean(axis=0)
    normal = np.linalg.svd(inliers - point, full_matrices=False)[2][2]
    return Table(point, normal * np.sign(sum((fit.camera.position - point) @ normal for fit in fits)))


def _compare_masks(fits: Sequence[Fit]) -> None:
    """For cameras with no depth: the gripper closes on the object, so that place must be near its mask."""
    for fit in (each for each in fits if not each.view.deep):
        camera, misses = fit.camera, []
        for sample in fit.samples:
            if sample.first and sample.shot.mask is not None and sample.shot.mask.any():
                place, depth = camera.project(sample.grasp)
                pixels = np.linalg.norm(np.argwhere(sample.shot.mask)[:, ::-1] - place, axis=1).min()
                misses.append(pixels * depth / camera.focal)
        # The hand may hide that place, but hardly in every sequence.
        if len(misses) > 2 and (miss := np.quantile(misses, 0.25)) > MOST_SHIFT_M:
            fit.fault = f"the gripper would close {1000 * miss:.0f} mm from the object in its masks"
