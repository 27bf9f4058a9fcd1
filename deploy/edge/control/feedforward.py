"""An inverse model: from the targets of the last and the next few rise times to the command that meets them.

It is a regression on made-up runs of the student. It sees no reading, so it cannot make a loop unstable.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.control.identification import simulate, usual_commands
from softgate.edge.control.poses import Floats, Poses
from softgate.edge.jit import driver, plain
from softgate.edge.runtime.engine import Engine

_TAPS = (-4, -2, -1, -1 / 3, 0, 1 / 3, 2 / 3, 1, 4 / 3)  # rise times
_NOW = _TAPS.index(0)
_BLENDS = (
    (0, 0, 0, 0, 0, 0, 1, 0, 0),
    (0, 0, 0, 0, 0, -2, 0, 2, 0),
    (0, 0, -2, 0, 0, 2, 0, 0, 0),
)
"""Of the taps: where the robot is going, how fast, and which way it came, which decides friction and creep."""
_UNITS, _RIDGE = 200, 1e-4
_RUNS, _RISES_A_RUN, _ROWS_A_RISE = 120, 28, 8


class Inverse(NamedTuple):
    taps: NDArray[np.int64]
    """In ticks from now."""
    hidden: Floats
    """(taps · C + 1, units)"""
    output: Floats
    """(taps · C + 1 + units, C), in the commands' own units"""

    @property
    def ahead(self) -> NDArray[np.int64]:
        return self.taps[_NOW:]


@driver
def feed_forward(inverse: Inverse, past: Floats, tick: int, ahead: Floats) -> Floats:
    """`past` is a ring of the targets' poses by tick, and `ahead` holds those at the taps from now on."""
    count, first = ahead.shape[1], len(inverse.taps) - len(ahead)
    units, command = inverse.hidden[-1].copy(), inverse.output[len(inverse.hidden) - 1].copy()
    for tap in range(len(inverse.taps)):
        pose = past[(tick + inverse.taps[tap]) % len(past)] if tap < first else ahead[tap - first]
        for i in range(count):
            for unit in range(len(units)):
                units[unit] += pose[i] * inverse.hidden[tap * count + i, unit]
            for j in range(count):
                command[j] += pose[i] * inverse.output[tap * count + i, j]
    for unit in range(len(units)):
        level = units[unit] / math.sqrt(1.0 + units[unit] * units[unit])
        for j in range(count):
            command[j] += level * inverse.output[len(inverse.hidden) + unit, j]
    return command


def _moves(least: Floats, most: Floats, rise: int, rng: np.random.Generator) -> Floats:
    """(ticks, C) smooth moves between holds, some of them at the ends of the range."""
    holds = least + (most - least) * rng.uniform(-0.15, 1.15, (2 * _RISES_A_RUN + 12, len(least))).clip(0, 1)
    steps = np.repeat(holds, rng.integers(rise // 2 + 1, 4 * rise + 1, len(holds)), axis=0)
    bell = np.exp(-0.5 * np.square(np.arange(-2 * rise, 2 * rise + 1) / (rng.uniform(0.2, 0.8) * rise)))
    steps = steps[: (_RISES_A_RUN + 4) * rise]
    return np.stack([np.convolve(each, bell / bell.sum(), "valid") for each in steps.T], axis=1)


def _learn(engine: Engine, poses: Poses) -> Inverse:
    linear, rng, rise = engine.machine.linear, np.random.default_rng(0), poses.rise_ticks
    taps, count = np.rint(np.multiply(_TAPS, rise)).astype(np.int64), len(poses.low)
    least, most = usual_commands(engine, poses.low, poses.high)
    middle, scale = (least + most) / 2, (most - least) / 4
    seen, sent = [], []
    for _ in range(_RUNS):
        commands = _moves(least, most, rise, rng)
        readings = simulate(engine, linear.centre[: len(linear.bias)], middle, commands[None])[0][0]
        found = (poses.of(plain(readings[:, poses.tracked])) - middle) / scale
        ticks = np.arange(-taps[0], len(commands) - taps[-1], max(rise // _ROWS_A_RISE, 1))
        seen.append(np.c_[found[ticks[:, None] + taps].reshape(len(ticks), -1), np.ones(len(ticks))])
        sent.append(commands[ticks] - middle)
    mixing = rng.normal(size=(len(_BLENDS) * count, _UNITS)) / math.sqrt(len(_BLENDS) * count)
    hidden = np.vstack([np.kron(_BLENDS, np.eye(count)).T @ mixing, rng.normal(0, 0.7, _UNITS)])
    rows = np.concatenate(seen)
    units = rows @ hidden
    rows = np.c_[rows, units / np.sqrt(1 + units**2)]
    gram = rows.T @ rows + _RIDGE * len(rows) * np.eye(rows.shape[1])
    output = np.linalg.solve(gram, rows.T @ np.concatenate(sent))

    # Take the scaling into the weights, so that poses and commands keep their units.
    inputs = len(hidden) - 1
    for weights in (hidden, output):
        weights[:inputs] /= np.tile(scale, len(taps))[:, None]
        weights[inputs] -= np.tile(middle, len(taps)) @ weights[:inputs]
    output[inputs] += middle
    return Inverse(taps, plain(hidden), plain(output))


_LEARNT: dict[tuple[str, bytes], Inverse] = {}


def learn_inverse(engine: Engine, poses: Poses) -> Inverse:
    """In about a second. It is cached as the poses are, and `engine` is unchanged."""
    key = engine.bundle.digest, np.r_[poses.tracked, poses.low, poses.high].tobytes()
    if key not in _LEARNT:
        _LEARNT[key] = _learn(Engine(engine.bundle), replace(poses, engine=None))
    return _LEARNT[key]
