"""The object's mask, from depth and colour.

A pixel may be the object's if it is raised above the table, or unlike the table in colour. Of those, what always looks
the same and is not joined to what the gripper takes is clutter. The object is then followed from where the gripper
closes, so that a hand or a cable elsewhere in the picture is left out.
"""

import warnings
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.importing.alignment import Fit, Table
from softgate.components.scenes.importing.drawing import Figure
from softgate.components.scenes.importing.views import Shot

Mask = NDArray[np.bool_]

_REACH_M = 0.7
_ROBOT_MARGIN_M, _IN_FRONT_M = 0.003, 0.02
_BELOW_M, _RAISED_M, _THICKEST_M, _ABOVE_PINCH_M = 0.02, 0.008, 0.2, 0.05
_SEED_M, _BRIDGE_M, _STEP_M, _SPECK_M = 0.04, 0.06, 0.03, 0.008
_DARK = 12.0  # added to each channel, so that noise in the dark is no change of hue
_LEAST_SPREAD, _DEVIATIONS = np.array([0.025, 0.025, 0.04]), 4.0
_SHADOW = 0.8  # in the logarithm of brightness
_LOGS = np.log(np.arange(256, dtype=np.float32) + _DARK)
_TINTS = np.array([[1, -1, 0], [0, -1, 1], [1 / 3, 1 / 3, 1 / 3]], np.float32)


def grown(mask: Mask, pixels: float) -> Mask:
    if pixels > 4:
        return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) <= pixels
    return cv2.dilate(mask.view(np.uint8), _disc(pixels)) > 0


def _disc(pixels: float) -> NDArray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(pixels) + 1,) * 2)


def _tints(rgb: NDArray) -> NDArray:
    """Two of hue, which a shadow leaves alone, and brightness."""
    return cv2.transform(cv2.LUT(rgb, _LOGS), _TINTS)


class Cover(NamedTuple):
    """Where the robot is, with a margin."""

    hidden: Mask
    depth: NDArray[np.float32]


class Masker:
    """One camera's masks of the robot."""

    def __init__(self, fit: Fit, figure: Figure) -> None:
        self.camera, self._figure, self._blank = fit.camera, figure, fit.view.straightener.blank
        self.centre = np.mean([each.grasp for each in fit.samples], axis=0)
        self.per_metre = self.camera.focal / np.linalg.norm(self.centre - self.camera.position)
        """Pixels, where the gripper works."""

    def cover(self, poses: Floats) -> Cover:
        drawn = np.minimum(self._figure.draw(poses, self.camera).depth, 1e3)
        depth = cv2.erode(drawn, _disc(0.6 + _ROBOT_MARGIN_M * self.per_metre))
        depth[self._blank] = 0
        return Cover(depth < 1e3, depth)


class Segmenter:
    def __init__(self, fit: Fit, masker: Masker, table: Table) -> None:
        self._camera, self._table, self._per_metre = (camera := masker.camera), table, masker.per_metre
        rays = camera.rays(np.indices((camera.width, camera.height)).T)
        self._height = float((camera.position - table.point) @ table.normal)
        self._climb = (rays @ table.normal).astype(np.float32)
        self._table_depth = self._height / np.maximum(-self._climb, 1e-3)
        # Each ray is within reach between two depths.
        squares, offset = np.vecdot(rays, rays), masker.centre - camera.position
        reach = _REACH_M + max(np.linalg.norm(each.grasp - masker.centre) for each in fit.samples)
        self._middle = (rays @ offset / squares).astype(np.float32)
        self._half = np.sqrt(
            (self._middle**2 - (offset @ offset - reach**2) / squares).clip(0), dtype=np.float32
        )
        shots, covers = [s.shot for s in fit.samples], [masker.cover(fit.robot(s)[0]) for s in fit.samples]
        self._learn_table(shots, covers)
        self._clutter = np.zeros(self._climb.shape, np.bool_)
        self._learn_clutter(fit, covers)

    def _heights(self, shot: Shot) -> tuple[NDArray, Mask]:
        """Above the table, and which pixels are within reach. One with no depth is taken to lie on the table."""
        assert shot.depth is not None
        depth = np.where(shot.depth > 0, shot.depth, self._table_depth)
        return self._height + depth * self._climb, np.abs(depth - self._middle) < self._half

    def _learn_table(self, shots: list[Shot], covers: list[Cover]) -> None:
        tints, heights = [], []
        for shot, cover in zip(shots, covers, strict=True):
            own, near = self._heights(shot)
            rows = np.flatnonzero(
                near & ~cover.hidden & (np.abs(own) < _BELOW_M) & np.not_equal(shot.depth, 0)
            )[::7]
            tints.append(_tints(shot.rgb).reshape(-1, 3)[rows])
            heights.append(own.ravel()[rows])
        every = np.c_[np.concatenate(tints), np.concatenate(heights)]
        every = every if len(every) else np.zeros((1, 4), np.float32)
        spread = 1.48 * np.median(np.abs(every - (usual := np.median(every, axis=0))), axis=0)
        self._tint = usual[:3]
        self._tolerance = (_DEVIATIONS * np.maximum(spread[:3], _LEAST_SPREAD)).astype(np.float32)
        self._raised = usual[3] + max(_DEVIATIONS * spread[3], _RAISED_M)

    def _learn_clutter(self, fit: Fit, covers: list[Cover]) -> None:
        seen, odd, offered, taken = np.zeros((4, *self._clutter.shape))
        layers = []
        for sample, cover in zip(fit.samples, covers, strict=True):
            shot, heights = sample.shot, self._heights(sample.shot)[0]
            seen += ~cover.hidden
            odd += ~cover.hidden & (
                (self._unlike(_tints(shot.rgb), self._tint) > 0.7) | (heights > self._raised)
            )
            layers.append(np.where(cover.hidden[..., None], np.nan, _tints(shot.rgb)))
            if sample.first:
                possible = self._possible(shot, cover, sample.grasp)
                offered += possible
                taken += self._joined(possible, cover, self._near(sample.grasp))
        clutter = (odd >= 0.7 * seen.clip(1)) & (taken < 0.5 * offered.clip(1))
        self._clutter, self._usual = grown(clutter, 1), np.zeros_like(layers[0])
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            self._usual[self._clutter] = np.nanmedian([each[self._clutter] for each in layers], axis=0)

    def _unlike(self, tints: NDArray, usual: NDArray) -> NDArray:
        """Over 1 where a colour is not that one, in light or in shadow."""
        change = (tints - usual) / self._tolerance
        light = np.maximum(change[..., 2], -change[..., 2] * min(self._tolerance[2] / _SHADOW, 1))
        return np.maximum(np.hypot(change[..., 0], change[..., 1]), light)

    def _possible(self, shot: Shot, cover: Cover, pinch: Floats) -> Mask:
        assert shot.depth is not None
        (heights, near), tints = self._heights(shot), _tints(shot.rgb)
        unlike = self._unlike(tints, self._tint)
        coloured = unlike > 1
        # A pixel on the outline is a mixture, and goes to the side that it is more like.
        coloured &= ~grown(~coloured, 1) | (unlike > 0.4 * cv2.dilate(unlike, np.ones((3, 3))))
        # Depth spills over outlines, so it decides only where colour finds nothing.
        raised = cv2.medianBlur((heights > self._raised).view(np.uint8), 3) > 0
        raised &= ~grown(coloured | cover.hidden, 2)
        possible = coloured | (cv2.morphologyEx(raised.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))) > 0)
        if self._clutter.any():
            possible &= ~self._clutter | (self._unlike(tints, self._usual) > 1.5)
        ceiling = max(_THICKEST_M, (pinch - self._table.point) @ self._table.normal + _ABOVE_PINCH_M)
        in_front = coloured & (shot.depth > 0) & (shot.depth < cover.depth - _IN_FRONT_M)
        return possible & near & (heights > -_BELOW_M) & (heights < ceiling) & (~cover.hidden | in_front)

    def _near(self, point: Floats) -> Mask:
        disc, (place, depth) = np.zeros(self._climb.shape, np.uint8), self._camera.project(point)
        if depth > 0.05:
            cv2.circle(
                disc, np.rint(place).astype(int).tolist(), round(_SEED_M * self._camera.focal / depth), 1, -1
            )
        return disc > 0

    def _joined(self, possible: Mask, cover: Cover, seeds: Mask) -> Mask:
        """The pieces that touch the seeds, or each other across a crack or behind the robot."""
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(possible.view(np.uint8))
        possible = possible & (stats[:, cv2.CC_STAT_AREA] >= (_SPECK_M * self._per_metre) ** 2)[pieces]
        bridged = grown(possible, 2) | (cover.hidden & grown(possible, _BRIDGE_M * self._per_metre))
        count, pieces = cv2.connectedComponents(bridged.view(np.uint8))
        return possible & (np.bincount(pieces[seeds & bridged], minlength=count) > 0)[pieces]

    def mask(self, shot: Shot, cover: Cover, pinch: Floats, grasp: Floats, before: Mask | None) -> Mask:
        """`grasp` is where the gripper closes in this sequence, and `before` is the last frame's mask."""
        seeds = self._near(pinch) | (
            self._near(grasp)
            if before is None or not before.any()
            else grown(before, _STEP_M * self._per_metre)
        )
        return self._joined(self._possible(shot, cover, pinch), cover, seeds)
