"""From where the pinch should go to joint angles: within the URDF's limits, and above the table.

Each frame takes one step of damped least squares, Δq = (JᵀJ + λ²)⁻¹ Jᵀ e, for the pinch's error e in place and in
orientation. The step is then shortened to the limits, and is not taken if it would put the arm into the table. So any
path gives a motion that is allowed, and one that cannot be followed only gives a worse result.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.kinematics import in_units
from softgate.components.scenes.planning.fingers import read_stroke
from softgate.components.scenes.planning.limits import read_limits
from softgate.components.scenes.rig import Rig
from softgate.edge.errors import InputError

FASTEST, FASTEST_TURN = 0.5, 2.0  # m/s and rad/s, of the pinch
_CLEARANCE_M, _LEAST_HEIGHT_M = 0.003, 0.001
_LEVER_M = 0.05  # a radian counts as this far, so an arm with few joints keeps to the place first
_DAMPING_M = 0.005
_MARGIN, _SPEED_SHARE = 1e-6, 0.99  # so that rounding in a file breaks no limit
_TOLERATED = 1e-3  # past a limit, in a reading
_NEXT, _LAST = [1, 2, 0], [2, 0, 1]


class Posture(NamedTuple):
    """Of B arms, on the table's frame."""

    angles: Floats
    """(B, joints)"""
    pinch: Floats
    """(B, 4, 4)"""
    jacobian: Floats
    """(B, joints, 6): the pinch's travel and turn"""
    lowest: Floats
    """(B,) the height of the fingers, or of a joint if that is lower"""


class Reach:
    """Moves the pinch to *places*: x, y, z, and the turn about the vertical from its orientation at `joints`."""

    def __init__(self, rig: Rig, joints: Floats) -> None:
        self.rig, arm = rig, rig.arm
        self.limits, self.period = read_limits(rig.urdf, arm.joints), 1 / rig.description.rate_hz
        for name, angle, lower, upper, _ in zip(arm.joints, joints[:-1], *self.limits, strict=True):
            if not lower - _TOLERATED <= angle <= upper + _TOLERATED:
                raise InputError(
                    f"The joint {name!r} is at {angle:g}, and the URDF allows {lower:g} to {upper:g}. "
                    "Move it within those, or correct the reading."
                )
        assert rig.description.robot
        self.closed_below = rig.description.robot.closed_below
        stroke = read_stroke(rig)
        # Tips that never meet open wider than their stroke, and at least to where they count as open.
        widest = max(min(2 * self.closed_below, stroke.length), self.closed_below + _MARGIN)
        self.open = joints[-1] if joints[-1] >= self.closed_below else widest
        self.opening_step = _SPEED_SHARE * stroke.speed * self.period
        """The most by which the opening may change in a frame."""
        self._read_chain()
        action = rig.action(np.r_[joints[:-1], self.open][None])
        pinch, self._turn = action.poses[0], action.poses[0, :3, :3]
        self._to_pinch = np.linalg.solve(rig.from_robot @ arm.poses(joints[None, :-1])[0], pinch)
        self._fingers = np.r_[[[0, 0, 0]], (action.points[0] - pinch[:3, 3]) @ self._turn]
        self.floor = _CLEARANCE_M - (self._fingers @ self._turn[2]).min()
        """The pinch's least height."""
        self._above = self._links(joints[None, :-1])[0, :, 2, 3] > _CLEARANCE_M  # a base may stand lower

    def _read_chain(self) -> None:
        """Each link's transform is a sum of four matrices, times 1, sin q, 1 − cos q and q."""
        chain, names = self.rig.arm.chain, self.rig.arm.joints
        self._terms, self._driving = np.zeros((len(chain), 4, 4, 4)), np.zeros((len(names), len(chain)))
        self._offsets, self._axes = np.array([j.offset for j in chain]), np.array([j.axis for j in chain])
        self._slides = np.array([[each.kind == "prismatic"] for each in chain])
        for k, (joint, terms) in enumerate(zip(chain, self._terms, strict=True)):
            terms[0], skew = np.eye(4), np.cross(np.eye(3), joint.axis)
            if joint.kind == "prismatic":
                terms[3, :3, 3] = joint.axis
            else:
                terms[1:3, :3, :3] = skew, skew @ skew
            terms[:] = joint.origin @ terms
            if joint.driver:
                self._driving[names.index(joint.driver), k] = joint.multiplier

    def _links(self, angles: Floats) -> Floats:
        """(B, links, 4, 4)"""
        q = (angles @ self._driving + self._offsets).T
        factors = np.stack([np.ones_like(q), np.sin(q), 1 - np.cos(q), q], -1)
        links, pose = (factors @ self._terms.reshape(-1, 4, 16)).reshape(*q.shape, 4, 4), self.rig.from_robot
        for link in links:
            link[:] = pose = pose @ link
        return links.swapaxes(0, 1)

    def posture(self, angles: Floats) -> Posture:
        links = self._links(angles)
        pinch, axes = links[:, -1] @ self._to_pinch, (links[..., :3, :3] @ self._axes[..., None])[..., 0]
        swing = _cross(axes, pinch[:, None, :3, 3] - links[..., :3, 3])
        columns = np.concatenate([np.where(self._slides, axes, swing), axes * ~self._slides * _LEVER_M], 2)
        heights = np.hstack(
            [pinch[:, 2, :3] @ self._fingers.T + pinch[:, 2, 3:], links[:, self._above, 2, 3]]
        )
        return Posture(angles, pinch, self._driving @ columns, heights.min(axis=1))

    def places(self, posture: Posture) -> Floats:
        """(B, 4), with turns from −π to π."""
        turn = posture.pinch[:, :3, :3] @ self._turn.T
        yaws = np.arctan2(turn[:, 1, 0] - turn[:, 0, 1], turn[:, 0, 0] + turn[:, 1, 1])
        return np.c_[posture.pinch[:, :3, 3], yaws]

    def step(self, now: Posture, places: Floats, share: float = 1.0) -> Posture:
        """Towards (B, 4) places, for that share of a frame."""
        seconds = share * self.period
        travel = places[:, :3] - now.pinch[:, :3, 3]
        travel[:, 2] = np.maximum(travel[:, 2], self.floor - now.pinch[:, 2, 3])
        c, s, (x, y, z) = np.cos(places[:, 3:]), np.sin(places[:, 3:]), self._turn
        wanted = np.stack([c * x - s * y, s * x + c * y, 0 * c + z], 2)
        turn = _cross(now.pinch[:, :3, :3].mT, wanted).sum(axis=1) / 2
        error = np.hstack(
            [_at_most(travel, FASTEST * seconds), _LEVER_M * _at_most(turn, FASTEST_TURN * seconds)]
        )
        matrix = now.jacobian @ now.jacobian.mT + _DAMPING_M**2 * np.eye(now.angles.shape[1])
        change = np.linalg.solve(matrix, now.jacobian @ error[..., None])[..., 0]
        lower, upper, speed = self.limits
        most = _SPEED_SHARE * seconds * speed
        change /= np.maximum(np.abs(change / most).max(axis=1, keepdims=True), 1)
        change = ((now.angles + change).clip(lower + _MARGIN, upper - _MARGIN) - now.angles).clip(-most, most)
        then = self.posture(now.angles + change)
        if (blocked := then.lowest < np.minimum(now.lowest, _LEAST_HEIGHT_M)).any():
            for own, before in zip(then, now, strict=True):
                own[blocked] = before[blocked]
        return then

    def follow(self, angles: Floats, paths: Floats) -> Floats:
        """From one arm's angles, along (B, frames, 4) places, to (B, frames + 1, joints)."""
        found = [posture := self.posture(np.tile(angles, (len(paths), 1)))]
        found += (posture := self.step(posture, places) for places in paths.swapaxes(0, 1))
        return np.stack([each.angles for each in found], 1)


def checked_joints(rig: Rig, joints: ArrayLike) -> Floats:
    """A copy, as (joints + 1,)."""
    values = np.array(joints, np.float64)
    if values.shape != (len(rig.arm.joints) + 1,) or not np.isfinite(values).all():
        raise ValueError(f"joints must be finite values of {rig.arm.joints} and the opening, not {values}")
    if not in_units(values[None]):
        raise InputError(f"The joints and the opening, {values}, cannot be radians and metres. Convert them.")
    return values


def _cross(a: Floats, b: Floats) -> Floats:
    """`np.cross` takes several times as long on arrays this small."""
    return a[..., _NEXT] * b[..., _LAST] - a[..., _LAST] * b[..., _NEXT]


def _at_most(vectors: Floats, size: float) -> Floats:
    return vectors * (size / np.maximum(np.sqrt(np.square(vectors).sum(axis=1, keepdims=True)), size))
