"""What the controllers know of a robot: its poses, and its step response. Both are identified from the student model.

Here a *pose* is a set of readings expressed as the steady commands that would give them. A robot that curls is far from
linear in its sensors, but near enough in its poses for one step response to serve everywhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.edge.jit import driver, plain
from softgate.edge.model.rotations import among, channels_of, respelled
from softgate.edge.runtime.engine import Engine
from softgate.edge.runtime.gate import Gate

Floats = NDArray[np.float64]

_USUAL_STDS = 2.0  # further from its centre, the student has seen little of a command
_MOST_AXES, _FARTHEST = 10, 10.0
_HOLDS, _NOISY_COPIES = 400, 8
_PROBES, _PROBE_STDS = 16, 0.3


@driver
def _locate(centre: Floats, axes: Floats, weights: Floats, rows: Floats) -> Floats:
    """The rows are the innermost loop, which lets it vectorise."""
    poses, along = np.zeros((weights.shape[1], len(rows))), np.ones((len(axes) + 1, len(rows)))
    for n in range(len(rows)):
        for i in range(len(axes)):
            total = 0.0
            for c in range(len(centre)):
                total += axes[i, c] * (rows[n, c] - centre[c])
            along[i + 1, n] = _FARTHEST if total > _FARTHEST else -_FARTHEST if total < -_FARTHEST else total
    term = 0
    for i in range(len(along)):
        for j in range(i, len(along)):
            for k in range(len(poses)):
                weight = weights[term, k]
                for n in range(len(rows)):
                    poses[k, n] += weight * along[i, n] * along[j, n]
            term += 1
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
    step_response: Floats
    """(ticks, C, C): of each pose to a unit step in each command"""
    rotations: Floats
    """The table of the rotations among the tracked sensors."""
    engine: Engine | None = None
    """The engine whose tare applies to the readings."""
    _tared: list[Any] = field(default_factory=lambda: [None], init=False, compare=False)
    """That tare, and the centre and the axes under it."""

    def respelled(self, rows: Floats) -> Floats:
        """(n, T) readings, with each rotation spelled as the model spells it."""
        if not len(self.rotations):
            return rows
        return respelled(self.rotations, np.zeros((rows.shape[1], 0)), rows, rows[:, :0])[0]

    def of(self, rows: Floats) -> Floats:
        """(n, T) readings to (n, C) poses. A NaN gives NaN."""
        rows = self.respelled(rows)
        if self.engine is None:
            return _locate(self.centre, self.axes, self.weights, rows)
        if self._tared[0] is not (tare := self.engine.tare):
            turn, pivot = tare.turn[np.ix_(self.tracked, self.tracked)], tare.pivot[self.tracked]
            centre = pivot + tare.offsets[self.tracked] + turn @ (self.centre - pivot)
            self._tared[:] = tare, centre, plain(self.axes @ np.linalg.inv(turn))
        return _locate(self._tared[1], self._tared[2], self.weights, rows)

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


def _simulate(engine: Engine, sensors: Floats, command: Floats, plans: Floats) -> tuple[Floats, Floats]:
    engine.reset()
    context = engine.machine.linear.centre[len(sensors) + len(command) :]
    engine.replay(sensors[None], np.r_[command, context][None])
    return engine.forecast(plans, aside=True)


def _learn(engine: Engine, tracked: NDArray[np.int64], low: Floats, high: Floats) -> Poses:
    linear, rng = engine.machine.linear, np.random.default_rng(0)
    (centre, command), (spread, reach) = (
        np.split(x[: len(linear.bias) + len(low)], [len(linear.bias)]) for x in (linear.centre, linear.spread)
    )
    least, most = ((command + side * _USUAL_STDS * reach).clip(low, high) for side in (-1, 1))
    if (least == most).any():
        name = engine.bundle.commands[int(np.argmax(least == most))]
        raise ValueError(
            f"the limits of {name} leave out the values that it has in the logs. Are they in its units?"
        )
    holds, ticks = rng.uniform(least, most, (_HOLDS, len(low))), max((len(linear.error) - 1) // 2, 1)
    settled, stds = np.empty((2, _HOLDS, len(centre)))
    for index, hold in enumerate(holds):
        sensors, before = (settled[index - 1], holds[index - 1]) if index else (centre, command)
        mean, std = _simulate(engine, sensors, before, np.tile(hold, (1, ticks, 1)))
        settled[index], stds[index] = mean[0, -1], std[0, -1]

    # Adding the model's predicted noise keeps the fit from relying on spurious differences between sensors.
    noisy = (settled + stds * rng.normal(size=(_NOISY_COPIES, *settled.shape))).reshape(-1, len(centre))
    middle, scale = settled[:, tracked].mean(axis=0), spread[tracked]
    directions = np.linalg.svd((settled[:, tracked] - middle) / scale, full_matrices=False)[2]
    axes = plain(directions[: min(2 * len(low), _MOST_AXES)] / scale)
    rows, count = plain(noisy[:, tracked]), (len(axes) + 1) * (len(axes) + 2) // 2
    terms = _locate(middle, axes, np.eye(count), rows)
    weights = plain(np.linalg.lstsq(terms, np.tile(holds, (_NOISY_COPIES, 1)), rcond=1e-6)[0])

    response, steps = np.zeros((ticks, len(low), len(low))), np.diag(_PROBE_STDS * reach)
    for sensors, hold in zip(settled[-_PROBES:], holds[-_PROBES:], strict=True):
        plans = np.repeat((hold + np.r_[steps, -steps])[:, None], ticks, axis=1)
        seen = _simulate(engine, sensors, hold, plans)[0][..., tracked].reshape(-1, len(tracked))
        up, down = _locate(middle, axes, weights, plain(seen)).reshape(2, len(low), ticks, len(low))
        response += (up - down).transpose(1, 2, 0) / (2 * _PROBES * steps.diagonal())
    return Poses(
        tracked, low, high, middle, axes, weights, response, among(linear.rotations, tracked.tolist())
    )


_LEARNT: dict[tuple[str, tuple[str, ...], bytes], Poses] = {}


def learn_poses(gate: Gate, tracked: Sequence[str], limits: tuple[ArrayLike, ArrayLike]) -> Poses:
    """Identify the poses, in about a second. They are cached by bundle, sensors and limits. The gate is unchanged."""
    if not gate.commands:
        raise ValueError("this gate's robot has no commands, so there is nothing to control")
    if isinstance(tracked, str) or not len(tracked) or set(tracked) - set(gate.sensors):
        raise ValueError(f"tracked must list one or more of the sensors {gate.sensors}, not {tracked!r}")
    turning = channels_of(gate.engine.machine.linear.rotations) - len(gate.sensors)
    if len(wrapping := turning[(turning >= 0) & (turning < len(gate.commands))]):
        raise ValueError(
            f"the command {gate.commands[wrapping[0]]} is a rotation that wraps, and so has no limits"
        )
    low, high = command_limits(gate, limits)
    if not np.isfinite([low, high]).all():
        raise ValueError(f"a controller's limits must be finite, and are {limits!r}")
    key = gate.digest, tuple(tracked), np.r_[low, high].tobytes()
    if key not in _LEARNT:
        places = np.array([gate.sensors.index(name) for name in tracked])
        _LEARNT[key] = _learn(Engine(gate.engine.bundle), places, low, high)
    return replace(_LEARNT[key], engine=gate.engine if gate.poses else None)
