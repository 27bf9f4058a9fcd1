"""What the controllers know of a robot: its poses, and its step response.

Here a *pose* is a set of readings expressed as the steady commands that would give them. A robot that curls is far from
linear in its sensors, but near enough in its poses for one step response to serve everywhere.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.edge.jit import driver, plain
from softgate.edge.model.rotations import respelled
from softgate.edge.runtime.engine import Engine
from softgate.edge.runtime.gate import Gate

Floats = NDArray[np.float64]

_FARTHEST = 5.0


@driver
def locate(centre: Floats, axes: Floats, weights: Floats, rows: Floats) -> Floats:
    """A quadratic from -1 to 1 along each axis, and straight beyond. The rows are the innermost loop, to vectorise."""
    poses, along = np.zeros((weights.shape[1], len(rows))), np.ones((len(axes) + 1, len(rows)))
    for n in range(len(rows)):
        for i in range(len(axes)):
            total = 0.0
            for c in range(len(centre)):
                total += axes[i, c] * (rows[n, c] - centre[c])
            total = math.nan if math.isinf(total) else total
            along[i + 1, n] = _FARTHEST if total > _FARTHEST else -_FARTHEST if total < -_FARTHEST else total
    term = 0
    for i in range(len(axes) + 1):
        for j in range(i, len(axes) + 1):
            for k in range(len(poses)):
                weight = weights[term, k]
                for n in range(len(rows)):
                    poses[k, n] += weight * along[i, n] * along[j, n]
            term += 1
        if i == 0:  # the constant and the linear terms are done
            along = np.clip(along, -1.0, 1.0)
    return poses.T.copy()


@dataclass(frozen=True)
class Poses:
    """For T tracked sensors and C commands."""

    tracked: NDArray[np.int64]
    """(T,) their places among the gate's sensors"""
    low: Floats
    high: Floats
    """(C,) the commands' limits"""
    centre: Floats
    """(T,)"""
    axes: Floats
    """(A, T): the directions in which the tracked sensors move most"""
    weights: Floats
    """(terms, C) of a quadratic along the axes"""
    step_responses: Floats
    """(operating points, ticks, C, C): of each pose to a unit step in each command"""
    settling_ticks: int
    rise_ticks: int
    metric: Floats
    """(C, C): the quadratic form that says how far an error in the poses, in standard deviations, moves the sensors"""
    rotations: Floats
    """The table of the rotations among the tracked sensors."""
    engine: Engine | None = None
    """The engine whose tare applies to the readings."""
    _tared: list[Any] = field(default_factory=lambda: [None], init=False, compare=False)
    """That tare, and the centre and the axes under it."""

    @property
    def step_response(self) -> Floats:
        """Their mean, until it has settled."""
        return self.step_responses[:, : self.settling_ticks].mean(axis=0)

    def respelled(self, rows: Floats) -> Floats:
        """(n, T) readings, with each rotation spelled as the model spells it."""
        if not len(self.rotations):
            return rows
        return respelled(self.rotations, np.zeros((rows.shape[1], 0)), rows, rows[:, :0])[0]

    def of(self, rows: Floats) -> Floats:
        """(n, T) readings to (n, C) poses. A value that is not finite gives NaN."""
        rows = self.respelled(rows)
        if self.engine is None:
            return locate(self.centre, self.axes, self.weights, rows)
        if self._tared[0] is not (tare := self.engine.tare):
            turn, pivot = tare.turn[np.ix_(self.tracked, self.tracked)], tare.pivot[self.tracked]
            centre = pivot + tare.offsets[self.tracked] + turn @ (self.centre - pivot)
            self._tared[:] = tare, centre, plain(self.axes @ np.linalg.inv(turn))
        return locate(self._tared[1], self._tared[2], self.weights, rows)

    def checked(self, targets: ArrayLike) -> Floats:
        rows = np.asarray(targets, np.float64)
        if not (rows.ndim in (1, 2) and rows.shape[-1] == len(self.tracked) and len(rows)):
            count = len(self.tracked)
            raise ValueError(f"targets must have the shape ({count},) or (ticks, {count}), not {rows.shape}")
        return rows[None] if rows.ndim == 1 else rows


def command_limits(gate: Gate, limits: tuple[ArrayLike, ArrayLike]) -> tuple[Floats, Floats]:
    try:
        low, high = (np.full(len(gate.commands), each, np.float64) for each in limits)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"limits must be (lowest, highest), each a number or one for each of {gate.commands}, not {limits!r}"
        ) from error
    if not (low < high).all():
        raise ValueError(
            f"each command's lowest value must be below its highest, and the limits are {limits!r}"
        )
    return low, high
