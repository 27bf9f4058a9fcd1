"""The object's mask, from depth and colour.

A pixel may be the object's if it is raised above the table, or unlike the table in colour. Of those, what always looks
the same and is not joined to what the gripper takes is clutter. The object is then followed from where the gripper
closes, so that a hand or a cable elsewhere in the picture is left out.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.importing.alignment import Fit, Table
from softgate.components.scenes.importing.drawing import Figure
from softgate.components.scenes.importing.views import Shot
from softgate.edge.errors import InputError

Mask = NDArray[np.bool_]

_REACH_M = 0.7
_ROBOT_MARGIN_M, _IN_FRONT_M = 0.003, 0.02
_BELOW_M, _RAISED_M, _THICKEST_M, _ABOVE_PINCH_M = 0.02, 0.008, 0.2, 0.05
_SEED_M, _BRIDGE_M, _STEP_M, _SPECK_M = 0.08, 0.06, 0.03, 0.008
_TABLE_FRAMES, _TABLE_ROUNDS = 6, 5
_DARK = 12.0  # added to the brightness, so that noise in the dark is no change of hue
_LEAST_SPREAD, _DEVIATIONS = np.array([0.025, 0.025, 0.04], np.float32), 4.0
_SHADOW, _SHADOW_HUE = (
    0.9,
    0.3,
)  # the most that one takes off the log of brightness, and the hue for each unit of that
_TINTS = np.array([[1, -1, 0, 0], [0, -1, 1, 0], [1 / 3, 1 / 3, 1 / 3, _DARK]], np.float32)


def grown(mask: Mask, pixels: float) -> Mask:
    if pixels > 4:
        return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) <= pixels
    return cv2.dilate(mask.view(np.uint8), _disc(pixels)) > 0


def _disc(pixels: float) -> NDArray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(pixels) + 1,) * 2)


def _tints(rgb: NDArray) -> NDArray:
    """Two of hue, which a shadow leaves alone, and brightness."""
    one, other, brightness = cv2.split(cv2.transform(rgb.astype(np.float32), _TINTS))
    return cv2.merge([one / brightness, other / brightness, np.log(brightness)])


def _centre_and_spread(values: NDArray) -> tuple[NDArray, NDArray]:
    """Along the first axis, and of the majority."""
    centre = np.median(values := values[:: len(values) // 20_000 + 1], axis=0)
    return centre, 1.48 * np.median(np.abs(values - centre), axis=0)


class Cover(NamedTuple):
    """Where the robot is, with a margin."""

    hidden: Mask
    depth: NDArray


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
        self._usual = np.zeros((*self._climb.shape, 4), np.float32)
        """The clutter's tints and height."""
        self._learn_clutter(fit, covers)

    def _heights(self, shot: Shot) -> tuple[NDArray, Mask]:
        """Above the table, and which pixels are within reach. One with no depth is taken to lie on the table."""
        assert shot.depth is not None
        depth = np.where(shot.depth > 0, shot.depth, self._table_depth)
        return self._height + depth * self._climb, np.abs(depth - self._middle) < self._half

    def _learn_table(self, shots: list[Shot], covers: list[Cover]) -> None:
        """Its colour changes with the light from place to place. It is followed outwards from the commonest."""
        every = len(shots) // _TABLE_FRAMES + 1
        tints, flat, heights = np.array([_tints(each.rgb) for each in shots[::every]]), [], []
        for shot, cover in zip(shots[::every], covers[::every], strict=True):
            assert shot.depth is not None
            own, near = self._heights(shot)
            flat.append(near & ~cover.hidden & (np.abs(own) < _BELOW_M) & (shot.depth > 0))
            heights.append(own[flat[-1]])
        table = level = np.array(flat)
        if not level.any():
            raise InputError(
                f"The camera {self._camera.name} has no depth on the table, so it cannot tell the object from that. "
                "Give its masks with --masks, or name the cameras to use with --camera."
            )
        usual, spread = _centre_and_spread(np.concatenate(heights))
        self._raised = usual + max(_DEVIATIONS * spread, _RAISED_M)
        self._tint = np.broadcast_to(_centre_and_spread(tints[level])[0], tints.shape[1:])
        for _ in range(_TABLE_ROUNDS):
            changes = tints - self._tint
            spread = np.maximum(_centre_and_spread(changes[table])[1], _LEAST_SPREAD)
            table = level & (np.square(changes / spread).sum(axis=3) < _DEVIATIONS**2)
            sums = np.dstack([(tints * table[..., None]).sum(axis=0), table.sum(axis=0, dtype=np.float32)])
            small = cv2.resize(sums, (64, 48), interpolation=cv2.INTER_AREA)
            # The wider means show only where the table is never seen.
            small = cv2.GaussianBlur(small, (0, 0), 2) + 0.01 * cv2.GaussianBlur(small, (0, 0), 10)
            smooth = cv2.resize(small + 1e-5 * sums.mean(axis=(0, 1)), sums.shape[1::-1])
            self._tint = smooth[..., :3] / smooth[..., 3:].clip(1e-12)
        self._tolerance = _DEVIATIONS * spread

    def _learn_clutter(self, fit: Fit, covers: list[Cover]) -> None:
        seen, odd, offered, taken = (np.zeros(self._clutter.shape) for _ in range(4))
        layers = []
        for sample, cover in zip(fit.samples, covers, strict=True):
            shot, heights = sample.shot, self._heights(sample.shot)[0]
            seen += ~cover.hidden
            odd += ~cover.hidden & (
                (self._unlike(_tints(shot.rgb), self._tint) > 0.7) | (heights > self._raised)
            )
            layers.append(np.where(cover.hidden[..., None], np.nan, np.dstack([_tints(shot.rgb), heights])))
            if sample.first:
                possible = self._possible(shot, cover, sample.grasp)
                offered += possible
                taken += grown(self._joined(possible, cover, [sample.grasp]), 3)
        clutter = (odd >= 0.7 * seen.clip(1)) & (taken < 0.5 * offered.clip(1))
        self._clutter = grown(clutter, 1)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            self._usual[self._clutter] = np.nanmedian([each[self._clutter] for each in layers], axis=0)

    def _unlike(self, tints: NDArray, usual: NDArray) -> NDArray:
        """Over 1 where a colour is not that one, in light or in shadow."""
        change = (tints - usual) / self._tolerance
        light = np.maximum(change[..., 2], -change[..., 2] * min(self._tolerance[2] / _SHADOW, 1))
        # What light reaches a shadow has a colour of its own.
        slack = 1 + (usual[..., 2] - tints[..., 2]).clip(0) * (_SHADOW_HUE / self._tolerance[:2].mean())
        return np.maximum(np.hypot(change[..., 0], change[..., 1]) / slack, light)

    def _possible(self, shot: Shot, cover: Cover, pinch: Floats) -> Mask:
        assert shot.depth is not None
        (heights, near), tints = self._heights(shot), _tints(shot.rgb)
        unlike = self._unlike(tints, self._tint)
        coloured = unlike > 1
        # A pixel on the outline is a mixture, and goes to the side that it is more like.
        coloured &= ~grown(~coloured, 1) | (unlike > 0.4 * cv2.dilate(unlike, np.ones((3, 3))))
        raised = cv2.blur(np.sign(heights - self._raised) * (shot.depth > 0), (3, 3)) > 0.01
        coloured &= ~self._clutter | (self._unlike(tints, self._usual[..., :3]) > 1.5)
        raised &= ~self._clutter | (heights > self._usual[..., 3] + _BELOW_M)
        # Depth spills over outlines, so it decides only where colour finds nothing.
        raised &= ~grown((coloured & ~self._clutter) | cover.hidden, 2)
        possible = coloured | (cv2.morphologyEx(raised.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))) > 0)
        ceiling = max(_THICKEST_M, (pinch - self._table.point) @ self._table.normal + _ABOVE_PINCH_M)
        in_front = coloured & (shot.depth > 0) & (shot.depth < cover.depth - _IN_FRONT_M)
        return possible & near & (heights > -_BELOW_M) & (heights < ceiling) & (~cover.hidden | in_front)

    def _joined(
        self, possible: Mask, cover: Cover, points: Sequence[Floats], before: Mask | None = None
    ) -> Mask:
        """The pieces at `points` or near the mask `before`, and those joined to them over a crack or the robot."""
        _, specks, stats, _ = cv2.connectedComponentsWithStats(possible.view(np.uint8))
        possible = possible & (stats[:, cv2.CC_STAT_AREA] >= (_SPECK_M * self._per_metre) ** 2)[specks]
        bridged = grown(possible, 2) | (cover.hidden & grown(possible, _BRIDGE_M * self._per_metre))
        count, labels = cv2.connectedComponents(bridged.view(np.uint8))
        pieces = np.asarray(labels, np.int32)
        kept, pixels = np.zeros(count, np.bool_), np.argwhere(possible)
        if before is not None:
            kept[pieces[possible & grown(before, _STEP_M * self._per_metre)]] = True
        for place, depth in map(self._camera.project, points if len(pixels) else ()):
            apart = np.linalg.norm(pixels[:, ::-1] - place, axis=1) * depth / self._camera.focal
            kept[pieces[*pixels[apart.argmin()]]] |= 0 <= apart.min() < _SEED_M
        return possible & kept[pieces]

    def mask(self, shot: Shot, cover: Cover, pinch: Floats, grasp: Floats, before: Mask | None) -> Mask:
        """`grasp` is where the gripper closes in this sequence, and `before` is the last frame's mask."""
        possible = self._possible(shot, cover, pinch)
        if before is None or not before.any():
            return self._joined(possible, cover, [grasp] if before is None else [grasp, pinch])
        return self._joined(possible, cover, [], before)
