"""One cut of a recording, as a scene's sequence: its frames, their masks, and whether it can be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.capture.footage import Footage
from softgate.components.scenes.importing.alignment import Fit, Table
from softgate.components.scenes.importing.cutting import Cut, frame_times
from softgate.components.scenes.importing.drawing import Figure
from softgate.components.scenes.importing.gripper import Gripper
from softgate.components.scenes.importing.segmentation import Masker, Segmenter, grown
from softgate.components.scenes.importing.views import Shot, read_shots
from softgate.components.scenes.kinematics import OPENING
from softgate.edge.atomic import write_text

_WATCH_S, _STIR_M, _STIRRED = 0.2, 0.005, 0.15
_OTHER_COLOUR, _OTHER_DEPTH_MM = 20, 8
_REACH_M = 0.05
_MOST_BORDER = 0.3


class Unusable(Exception):
    """The message says why, to follow "left out, since"."""


class Take(NamedTuple):
    times: Floats
    joints: dict[str, Floats]
    footage: dict[str, Footage]
    """By camera. In a frame that was lost, the robot's mask covers all, so that it says nothing."""

    def save(self, folder: Path) -> None:
        rows = (",".join(f"{value:.6f}" for value in row) for row in zip(*self.joints.values(), strict=True))
        write_text(folder / "joints.csv", "\n".join([",".join(self.joints), *rows, ""]))
        for name, footage in self.footage.items():
            footage.save(folder / f"{name}.npz")


@dataclass(frozen=True)
class _Eye:
    fit: Fit
    masker: Masker
    segmenter: Segmenter | None
    """None if another tool made the masks."""


class Developer:
    """Turns cuts into takes."""

    def __init__(
        self, fits: Sequence[Fit], table: Table | None, figure: Figure, gripper: Gripper, rate_hz: float
    ) -> None:
        self._figure, self._gripper, self._rate_hz, self._eyes = figure, gripper, rate_hz, []
        for fit in fits:
            masker = Masker(fit, figure)
            segmenter = Segmenter(fit, masker, table) if table and not fit.view.masked else None
            self._eyes.append(_Eye(fit, masker, segmenter))

    def take(self, cut: Cut) -> Take:
        joints, gripper = cut.recording.joints, self._gripper
        delays = {eye.fit.camera.name: eye.fit.delay for eye in self._eyes}
        times = frame_times(cut, self._rate_hz, delays)
        stamps = {name: times + delay for name, delay in delays.items()}
        shots = read_shots(cut.recording, [eye.fit.view for eye in self._eyes], stamps)
        grasp = gripper.path(joints, np.array([cut.grasp]))[0]
        footage = [self._footage(eye, shots.pop(0), cut, times, grasp) for eye in self._eyes]
        start = self._start(footage, int(np.searchsorted(times, cut.grasp)))
        self._check_grasp([each[start] for each in footage], grasp)
        times = times[start:]
        columns = {name: joints[name].at(times) for name in gripper.arm}
        for values in columns.values():  # a joint with no stops may have wound up
            values -= 2 * np.pi * round(values[0] / 2 / np.pi) * (np.abs(values).max() > 4 * np.pi)
        columns[OPENING] = gripper.opening(joints, times)
        return Take(times, columns, {name: own[start:] for name, own in zip(delays, footage, strict=True)})

    def _footage(
        self, eye: _Eye, shots: list[Shot | None], cut: Cut, times: Floats, grasp: Floats
    ) -> Footage:
        camera, joints = eye.masker.camera, cut.recording.joints
        size = len(shots), camera.height, camera.width
        depth = np.zeros(size, np.uint16) if eye.fit.view.deep else None
        footage = Footage(
            np.zeros((*size, 3), np.uint8), np.zeros(size, np.bool_), np.ones(size, np.bool_), depth
        )
        # The robot is drawn where it was when this camera's picture was taken.
        own = np.array([s.time - eye.fit.delay if s else time for s, time in zip(shots, times, strict=True)])
        poses, pinches, thing = self._figure.poses(joints, own), self._gripper.path(joints, own), None
        for k, shot in enumerate(shots):
            if shot:
                cover = eye.masker.cover(poses[k])
                thing = (
                    eye.segmenter.mask(shot, cover, pinches[k], grasp, thing) if eye.segmenter else shot.mask
                )
                footage.rgb[k], footage.object[k] = shot.rgb, thing
                footage.robot[k] = cover.hidden & ~footage.object[k]
                if depth is not None and shot.depth is not None:
                    depth[k] = np.rint(1000 * shot.depth)
        return footage

    def _start(self, footage: Sequence[Footage], grasp: int) -> int:
        """The first frame that shows the object to all who see it later, and from which it does not stir."""
        seeing = [
            (eye, own) for eye, own in zip(self._eyes, footage, strict=True) if own.object[: grasp + 1].any()
        ]
        if not seeing:
            raise Unusable("no camera shows an object where the gripper closes")
        for eye, own in seeing:
            border = np.c_[own.object[:, 0], own.object[:, -1], own.object[..., 0], own.object[..., -1]]
            if eye.segmenter and border.mean() > _MOST_BORDER:
                raise Unusable(f"the camera {eye.fit.camera.name} cannot tell the object from the table")
        # Small masks may flicker by as much as a motion changes them. The pictures then have the last word.
        for confirmed, start in product((False, True), range(max(grasp, 1))):
            later = min(start + max(round(_WATCH_S * self._rate_hz), 1), max(grasp, start + 1))
            if all(own.object[start].any() for _, own in seeing):
                stirred = [
                    _stirred(own[start], own[later], eye.masker.per_metre, confirmed) for eye, own in seeing
                ]
                if np.median(stirred) < _STIRRED:
                    return start
        raise Unusable("the object is not at rest and in view before the gripper takes it")

    def _check_grasp(self, shots: Sequence[Footage], grasp: Floats) -> None:
        nearest = np.inf
        for eye, shot in zip(self._eyes, shots, strict=True):
            camera, pixels = eye.masker.camera, np.argwhere(shot.object)
            depths = np.full(len(pixels), camera.project(grasp)[1])
            if shot.depth is not None:
                depths = np.where(shot.depth[*pixels.T] > 0, shot.depth[*pixels.T] / 1000, depths)
            points = camera.position + camera.rays(pixels[:, ::-1]) * depths[:, None]
            nearest = min(nearest, np.linalg.norm(points - grasp, axis=1).min(initial=np.inf))
        if nearest > _REACH_M:
            raise Unusable(f"the gripper closes {100 * nearest:.0f} cm from the object")


def _stirred(one: Footage, other: Footage, per_metre: float, confirmed: bool) -> float:
    """The pixels that the object has reached or left, for each pixel of its outline.

    With `confirmed`, only those count whose colour or depth has changed too.
    """
    clear, slack = ~one.robot & ~other.robot, max(_STIR_M * per_metre, 1)
    if confirmed:
        changed = np.abs(one.rgb.astype(int) - other.rgb).max(axis=2) > _OTHER_COLOUR
        if one.depth is not None and other.depth is not None:
            known = (one.depth > 0) & (other.depth > 0)
            changed |= known & (np.abs(one.depth.astype(int) - other.depth) > _OTHER_DEPTH_MM)
        clear &= changed
    moved = sum(
        np.count_nonzero(a.object & clear & ~grown(b.object | b.robot, slack))
        for a, b in ((one, other), (other, one))
    )
    return int(moved) / max(int(np.count_nonzero(one.object & grown(~one.object, 1))), 1)
