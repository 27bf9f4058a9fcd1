"""A tare: how a re-mounted robot's poses are shifted and turned against those that the model learned."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # the recorder's process does without Numba
    from softgate.edge.model.student import Model

Floats = NDArray[np.float64]

_AXIS = re.compile(r"(?<![a-z])[xyz](?![a-z])|[xyz](?=[\W\d_]*$)|^[xyz](?=pos)", re.IGNORECASE)
_TURNING = re.compile(r"rot|quat|orient|ang|euler|gyr|(?<![a-z])[qr]\W?#", re.IGNORECASE)


def markers_of(poses: Sequence[str]) -> list[dict[str, str]]:
    """The poses that are two or three axes of one point, such as x1, y1 and z1, each by its axis."""
    markers: dict[str, dict[str, str]] = {}
    for name in poses:
        if found := list(_AXIS.finditer(name)):
            key = f"{name[: found[-1].start()]}#{name[found[-1].end() :]}"
            markers.setdefault(key, {})[found[-1][0].lower()] = name
    return [axes for key, axes in markers.items() if len(axes) > 1 and not _TURNING.search(key)]


class MeanPoses(NamedTuple):
    """A regression of the P mean poses on the mean commands, in σ. It fixes the offsets that forecasts cannot."""

    weights: Floats
    """(C + 1, P); the last row is the intercept"""
    precision: Floats
    """(P, P) of its error, over as many rows as a tare takes"""


class Tare(NamedTuple):
    """reading = pivot + offsets + turn · (what the model expects − pivot), in the log's units."""

    offsets: Floats
    """(S,)"""
    turn: Floats
    """(S, S): the identity, except between the axes of one marker"""
    pivot: Floats
    """(S,) the model's centre"""

    @classmethod
    def none(cls, model: "Model") -> "Tare":
        sensors = len(model.sensors)
        return cls(np.zeros(sensors), np.eye(sensors), model.linear.centre[:sensors])

    @classmethod
    def shift(cls, offsets: Floats) -> "Tare":
        return cls(offsets, np.eye(len(offsets)), np.zeros(len(offsets)))

    @property
    def turns(self) -> bool:
        return not np.array_equal(self.turn, np.eye(len(self.turn)))

    def same_as(self, other: "Tare") -> bool:
        return all(map(np.array_equal, self, other))

    def taken_off(self, sensors: Floats, sentinels: Sequence[Sequence[float]]) -> Floats:
        """Remove the tare from (ticks, S) readings. Repeated, missing and placeholder values stay so."""
        if not (self.offsets.any() or self.turns):
            return sensors
        values = np.isfinite(sensors)
        for c, own in enumerate(sentinels):
            for sentinel in own:
                values[:, c] &= ~np.isclose(sensors[:, c], sentinel, rtol=1e-7, atol=0.0)
        values &= (values & (sensors != 0.0)).any(axis=1, keepdims=True)
        moved = sensors - self.offsets
        if self.turns:
            ticks = np.arange(len(sensors))[:, None]
            latest = np.take_along_axis(moved, np.maximum.accumulate(values * ticks), axis=0)
            seen = np.where(np.maximum.accumulate(values), latest - self.pivot, 0.0)
            turned = self.pivot + seen @ np.linalg.inv(self.turn).T
            changed = np.diff(seen, axis=0, prepend=np.nan) != 0
            turned = np.take_along_axis(turned, np.maximum.accumulate(changed * ticks), axis=0)
            moved = np.where((self.turn != np.eye(len(self.turn))).any(axis=1), turned, moved)
        return np.where(values, moved, sensors)

    def by_name(self, model: "Model") -> dict[str, Any]:
        """The keys `tare` and `rotation` of a saved state."""
        at = {name: model.sensors.index(name) for name in model.poses}
        places = list(at.values())
        rotation = {"turn": self.turn[np.ix_(places, places)].tolist(), "pivot": self.pivot[places].tolist()}
        return {
            "tare": {name: float(self.offsets[c]) for name, c in at.items()},
            "rotation": rotation if self.turns else None,
        }

    @classmethod
    def from_names(cls, named: Mapping[str, Any], zero: str, model: "Model") -> "Tare":
        """A channel that is no pose of this model is never moved, and a tare from another `zero` is dropped."""
        offsets, turn, pivot = cls.none(model)
        kept = {
            at: name for at, name in enumerate(named["tare"]) if name in model.poses and zero == model.zero
        }
        theirs, ours = list(kept), [model.sensors.index(name) for name in kept.values()]
        offsets[ours] = [named["tare"][name] for name in kept.values()]
        if rotation := named["rotation"]:
            turn[np.ix_(ours, ours)] = own = np.array(rotation["turn"], np.float64)[np.ix_(theirs, theirs)]
            offsets[ours] += (own - np.eye(len(ours))) @ (pivot[ours] - np.array(rotation["pivot"])[theirs])
        if not (
            np.isfinite(offsets).all() and (turn != 0).sum(axis=1).max() <= 3 and np.linalg.det(turn) > 0.5
        ):
            raise ValueError("the tare is not a shift and a small rotation")
        return cls(offsets, turn, pivot)
