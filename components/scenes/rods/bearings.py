"""How a recording lies against those that a rod was fitted to: its heading, and which way is up."""

from typing import NamedTuple

import numpy as np

from softgate.components.scenes.capture.cameras import Floats
from softgate.components.scenes.rods.layout import basis_about, unit
from softgate.components.scenes.rods.rod import Rod

_FAR = np.radians(60)
_LEAST_HEADING = 0.25  # the mean product of the level parts of unit vectors
_RELEASE_S = 0.3
_FALL, _BALANCED = 0.08, 0.3  # shares of the rope's length, and of that fall
_ELSEWHERE = 0.3  # a share of the rope's length


class Turn(NamedTuple):
    """About the vertical, and then along the level, in the recordings' frame."""

    degrees: float
    rotation: Floats
    shift: Floats

    def applied(self, points: Floats) -> Floats:
        return points @ self.rotation.T + self.shift

    def undone(self, points: Floats) -> Floats:
        return (points - self.shift) @ self.rotation


class Up(NamedTuple):
    direction: Floats
    """(3,) in the recordings' frame"""
    plain: bool
    """Whether the held markers' height bears it out."""


def turn_to_training(rod: Rod, tracks: Floats) -> Turn | None:
    """None unless the heading of (frames, markers, 3) is far from the trained one, near which alone a roll is known."""
    layout = rod.layout
    own = tracks[:, rod.chain] @ layout.upright.T
    if not len(layout.grips) or _is_trained_heading(rod, own):
        return None
    places = own[:, layout.grips]
    aims, homes = np.nanmean(unit(own[:, layout.grips + 1] - places), axis=0), np.nanmean(places, axis=0)
    given, trained = (
        np.r_[a, unit(h[-1:] - h[:1])[: len(h) - 1]] @ (1, 1j, 0)
        for a, h in ((aims, homes), (layout.aims, layout.homes))
    )
    match = np.mean(trained * given.conj())
    if not (abs(match) > _LEAST_HEADING and abs(angle := float(np.angle(match))) > _FAR):
        return None
    cos, sin = np.cos(angle), np.sin(angle)
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    shift = (layout.homes - homes @ rotation.T).mean(axis=0) * (1, 1, 0)
    return Turn(np.degrees(abs(angle)), layout.upright.T @ rotation @ layout.upright, shift @ layout.upright)


def _is_trained_heading(rod: Rod, own: Floats) -> bool:
    """Training may have ranged widely, which the residual records."""
    if not rod.residual or not rod.residual.headed:
        return False
    low, high = rod.residual.headings(rod.layout)
    ahead = unit((own[:, -1] - own[:, 0])[:, :2])
    return bool(((low <= ahead) & (ahead <= high)).all(axis=1).mean() > 0.5)


def other_way_up(rod: Rod, tracks: Floats) -> Up | None:
    """An axis under which the start of (frames, markers, 3) is in balance, if it is far out of it under the rod's."""
    layout = rod.layout
    if not (fall := _fall(rod, tracks[1])) > _FALL * layout.length:
        return None
    axes = [each for each in np.r_[np.eye(3), -np.eye(3)] if each @ layout.upright[2] < 0.9]
    falls = np.nan_to_num(
        [_fall(rod, tracks[1] @ basis_about(each) @ layout.upright) for each in axes], nan=np.inf
    )
    if falls.min() > _BALANCED * fall:
        return None
    # A rope that is swung hard is out of balance too, but is held where it was in training.
    up, centre = axes[falls.argmin()], np.nanmedian(tracks[:, rod.chain[layout.held]], axis=0).mean(axis=0)
    height = layout.homes[:, 2].mean() if len(layout.grips) else layout.centre[2]
    own, other = (abs(centre @ each - height) for each in (layout.upright[2], up))
    return Up(up, bool(own > _ELSEWHERE * layout.length and other < own / 2))


def _fall(rod: Rod, shape: Floats) -> float:
    """How many metres the free markers go from rest in (markers, 3), if the held ones stay."""
    if not np.isfinite(shape).all():
        return np.nan
    still = np.repeat(shape[None], 3 + round(_RELEASE_S * rod.layout.rate_hz), axis=0)
    still = turn.applied(still) if (turn := turn_to_training(rod, still)) else still
    moved = (rod.predict(still) - still)[:, rod.chain[~rod.layout.held]]
    return float(np.linalg.norm(moved, axis=2).mean(axis=1).max())
