"""Identifying a robot's poses and step responses, by experiments on the model that was learned from its logs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.edge.control.poses import Floats, Poses, command_limits, locate
from softgate.edge.jit import plain
from softgate.edge.model.rotations import among, channels_of
from softgate.edge.runtime.engine import Engine
from softgate.edge.runtime.gate import Gate

_USUAL_STDS = 2.0  # further from its centre, the student has seen little of a command
_MOST_AXES = 10
_HOLDS, _NOISY_COPIES = 400, 8
_PROBES, _PROBE_STDS = 16, 0.3


def simulate(engine: Engine, sensors: Floats, command: Floats, plans: Floats) -> tuple[Floats, Floats]:
    engine.reset()
    context = engine.machine.linear.centre[len(sensors) + len(command) :]
    engine.replay(sensors[None], np.r_[command, context][None])
    return engine.forecast(plans, aside=True)


def usual_commands(engine: Engine, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The least and the most of each command, within the limits, that the model knows well."""
    linear = engine.machine.linear
    centre, spread = (each[len(linear.bias) :][: len(low)] for each in (linear.centre, linear.spread))
    least, most = ((centre + side * _USUAL_STDS * spread).clip(low, high) for side in (-1, 1))
    if (least == most).any():
        name = engine.bundle.commands[int(np.argmax(least == most))]
        raise ValueError(
            f"the limits of {name} leave out the values that it has in the logs. Are they in its units?"
        )
    return least, most


def _units(engine: Engine, tracked: NDArray[np.int64]) -> Floats:
    """What counts as an equal error in each tracked sensor. A millimetre is the same in every marker."""
    spread = engine.machine.linear.spread[tracked]
    placed = np.isin(np.array(engine.bundle.sensors)[tracked], engine.bundle.model.poses)
    return np.where(placed, spread[placed].max(initial=0.0), spread)


def _learn(engine: Engine, tracked: NDArray[np.int64], low: Floats, high: Floats) -> Poses:
    linear, rng = engine.machine.linear, np.random.default_rng(0)
    (centre, command), (spread, reach) = (
        np.split(x[: len(linear.bias) + len(low)], [len(linear.bias)]) for x in (linear.centre, linear.spread)
    )
    least, most = usual_commands(engine, low, high)
    # A level that all commands share reaches the corners, where a robot rests and where it strains.
    levels = rng.uniform(-0.25, 1.25, (_HOLDS, 1)) + rng.uniform(-0.5, 0.5, (_HOLDS, len(low)))
    levels[-_PROBES:] = rng.uniform(0.1, 0.9, (_PROBES, len(low)))
    holds, ticks = least + (most - least) * levels.clip(0, 1), max((len(linear.error) - 1) // 2, 1)
    settled, stds = np.empty((2, _HOLDS, len(centre)))
    for index, hold in enumerate(holds):
        sensors, before = (settled[index - 1], holds[index - 1]) if index else (centre, command)
        mean, std = simulate(engine, sensors, before, np.tile(hold, (1, 2 * ticks, 1)))
        settled[index], stds[index] = mean[0, -1], std[0, -1]

    # Adding the model's predicted noise keeps the fit from relying on spurious differences between sensors.
    noisy = (settled + stds * rng.normal(size=(_NOISY_COPIES, *settled.shape))).reshape(-1, len(centre))
    middle, scale = settled[:, tracked].mean(axis=0), spread[tracked]
    directions = np.linalg.svd((settled[:, tracked] - middle) / scale, full_matrices=False)[2]
    axes = plain(directions[: min(2 * len(low), _MOST_AXES)] / scale)
    rows, count = plain(noisy[:, tracked]), (len(axes) + 1) * (len(axes) + 2) // 2
    terms = locate(middle, axes, np.eye(count), rows)
    weights = plain(np.linalg.lstsq(terms, np.tile(holds, (_NOISY_COPIES, 1)), rcond=1e-6)[0])

    responses, steps = [], np.diag(_PROBE_STDS * reach)
    metric, units = np.zeros((len(low), len(low))), _units(engine, tracked)
    for sensors, hold in zip(settled[-_PROBES:], holds[-_PROBES:], strict=True):
        plans = np.repeat((hold + np.r_[steps, -steps])[:, None], ticks, axis=1)
        seen = simulate(engine, sensors, hold, plans)[0][..., tracked]
        found = locate(middle, axes, weights, plain(seen.reshape(-1, len(tracked))))
        up, down = found.reshape(2, len(low), ticks, len(low))
        responses.append((up - down).transpose(1, 2, 0) / (2 * steps.diagonal()))
        moved = (seen[: len(low), -1] - seen[len(low) :, -1]) / units
        metric += moved @ moved.T
    metric *= len(low) / max(float(np.trace(metric)), np.finfo(float).tiny)
    rotations = among(linear.rotations, tracked.tolist())
    return Poses(tracked, low, high, middle, axes, weights, np.array(responses), metric, rotations)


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
