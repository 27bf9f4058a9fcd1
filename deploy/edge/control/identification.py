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
_WARY, _LOUDEST = (
    8.0,
    0.3,
)  # times the noise, once the fit has been caught relying on trifles; at most, in spreads
_PROBES, _PROBE_STDS = 16, 0.3
_PATIENCE = 16  # half horizons, within which a robot must settle
_SETTLED, _RISEN, _FELT = 0.2, 0.63, 0.02
_LEAST_SLOPE = 0.3  # of the straight fit's
_RINGING = 3  # times its time to settle, for which a response is followed
_WEAK, _NEGLIGIBLE = 0.4, 0.1  # a gain from command to pose; and one as a share of the greatest
_DEPENDABLE = 0.5  # the least share of a response's power that all operating points must have in common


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


def _dependable(responses: Floats, reach: Floats) -> Floats | None:
    """(C, C): the projection on the directions in which the poses answer the commands alike at every operating point.

    None if that is all of them. Where commands work against each other, as tendons do, the readings hardly show what
    they have in common. The fit then reads it from trifles, and feedback on those would be unstable.
    """
    scaled = responses * reach / reach[:, None]
    usual = scaled.mean(axis=0)
    whole = np.einsum("ptik,ptjk->ij", scaled, scaled) / len(scaled)
    sizes, axes = np.linalg.eigh(whole)
    whitening = axes / np.sqrt(sizes.clip(min=1e-9 * sizes[-1] + np.finfo(float).tiny))
    shares, mixes = np.linalg.eigh(whitening.T @ np.einsum("tik,tjk->ij", usual, usual) @ whitening)
    kept = shares >= min(_DEPENDABLE, shares[-1])
    if kept.all():
        return None
    basis = np.linalg.qr(whitening @ mixes[:, kept])[0]
    return basis @ basis.T * reach[:, None] / reach


def _unfolded(
    curved: Floats, straight: Floats, centre: Floats, axes: Floats, rows: Floats, reach: Floats
) -> Floats:
    """As much of the curve as keeps the poses growing on the way out to `rows`. Or two readings would share a pose."""
    nearer = rows + 0.02 * (rows.mean(axis=0) - rows)
    own, even = (
        (locate(centre, axes, each, rows) - locate(centre, axes, each, nearer)) / reach
        for each in (curved, straight)
    )
    slopes = np.sum(own * even, axis=1) / np.sum(even**2, axis=1).clip(min=np.finfo(float).tiny)
    least = float(np.quantile(slopes, 0.01))
    return (
        curved if least >= _LEAST_SLOPE else straight + (curved - straight) * (1 - _LEAST_SLOPE) / (1 - least)
    )


def _settling_ticks(engine: Engine, tracked: NDArray[np.int64], middle: Floats, steps: Floats) -> int:
    """How long the tracked sensors take to stay near where a step in the commands leaves them."""
    linear, least = engine.machine.linear, max((len(engine.machine.linear.error) - 1) // 2, 1)
    plans = np.repeat((middle + np.r_[steps, -steps])[:, None], _PATIENCE * least, axis=1)
    seen = simulate(engine, linear.centre[: len(linear.bias)], middle, plans)[0][..., tracked]
    moved = (seen[: len(steps)] - seen[len(steps) :]) / linear.spread[tracked]
    final, earlier = (part.mean(axis=1, keepdims=True) for part in np.array_split(moved, 4, axis=1)[3:0:-2])
    size, names = np.linalg.norm(final), ", ".join(engine.bundle.sensors[each] for each in tracked)
    if not np.linalg.norm(final - earlier) <= 0.5 * size + _FELT * _PROBE_STDS:
        waited_s = plans.shape[1] / engine.bundle.rate_hz
        raise ValueError(
            f"the readings of {names} do not settle under a held command within {waited_s:g} s. The controllers "
            "need commands that set a pose, such as pressures or tensions, and not velocities. If the robot is only "
            "slow, train it with a longer horizon_s"
        )
    if size < 2 * _FELT * _PROBE_STDS:
        raise ValueError(
            f"a held command hardly moves {names}, so they cannot be steered. Track other sensors"
        )
    unsettled = np.flatnonzero(np.linalg.norm(moved - final, axis=(0, 2)) > _SETTLED * size)
    return max(least, int(unsettled.max(initial=0)) + 1)


def _learn(engine: Engine, tracked: NDArray[np.int64], low: Floats, high: Floats) -> Poses:
    linear, rng = engine.machine.linear, np.random.default_rng(0)
    (centre, command), (spread, reach) = (
        np.split(x[: len(linear.bias) + len(low)], [len(linear.bias)]) for x in (linear.centre, linear.spread)
    )
    least, most = usual_commands(engine, low, high)
    # A level that all commands share reaches the corners, where a robot rests and where it strains.
    levels = rng.uniform(-0.25, 1.25, (_HOLDS, 1)) + rng.uniform(-0.5, 0.5, (_HOLDS, len(low)))
    levels[-_PROBES:] = rng.uniform(0.1, 0.9, (_PROBES, len(low)))
    holds, steps = least + (most - least) * levels.clip(0, 1), np.diag(_PROBE_STDS * reach)
    ticks = _settling_ticks(engine, tracked, (least + most) / 2, steps)
    settled, stds = np.empty((2, _HOLDS, len(centre)))
    for index, hold in enumerate(holds):
        sensors, before = (settled[index - 1], holds[index - 1]) if index else (centre, command)
        mean, std = simulate(engine, sensors, before, np.tile(hold, (1, 2 * ticks, 1)))
        settled[index], stds[index] = mean[0, -1], std[0, -1]

    probed = np.empty((_PROBES, 2 * len(low), _RINGING * ticks, len(tracked)))
    for seen, sensors, hold in zip(probed, settled[-_PROBES:], holds[-_PROBES:], strict=True):
        plans = np.repeat((hold + np.r_[steps, -steps])[:, None], len(seen[0]), axis=1)
        seen[:] = simulate(engine, sensors, hold, plans)[0][..., tracked]
    moved = (probed[:, : len(low), ticks - 1] - probed[:, len(low) :, ticks - 1]) / _units(engine, tracked)
    metric = np.einsum("pis,pjs->ij", moved, moved)
    metric *= len(low) / max(float(np.trace(metric)), np.finfo(float).tiny)

    middle, scale = settled[:, tracked].mean(axis=0), spread[tracked]
    directions = np.linalg.svd((settled[:, tracked] - middle) / scale, full_matrices=False)[2]
    axes = plain(directions[: min(2 * len(low), _MOST_AXES)] / scale)
    draws = rng.normal(size=(_NOISY_COPIES, *settled.shape))
    along = ((settled + stds * draws).reshape(-1, len(centre))[:, tracked] - middle) @ axes.T
    middle = middle + np.linalg.pinv(axes * scale) @ (along.max(axis=0) + along.min(axis=0)) / 2 * scale
    axes = plain(2 * axes / np.ptp(along, axis=0).clip(min=1e-9)[:, None])

    def fit(noise: Floats) -> tuple[Floats, Floats]:
        """Adding the model's predicted noise keeps the fit from relying on spurious differences between sensors."""
        rows = plain((settled + noise * draws).reshape(-1, len(centre))[:, tracked])
        terms = locate(middle, axes, np.eye((len(axes) + 1) * (len(axes) + 2) // 2), rows)
        curved, straight, sent = *np.zeros((2, terms.shape[1], len(low))), np.tile(holds, (_NOISY_COPIES, 1))
        for own, count in ((curved, terms.shape[1]), (straight, len(axes) + 1)):
            own[:count] = np.linalg.lstsq(terms[:, :count], sent, rcond=1e-6)[0]
        weights = _unfolded(curved, straight, middle, axes, plain(settled[:, tracked]), reach)
        found = locate(middle, axes, weights, probed.reshape(-1, len(tracked)))
        up, down = found.reshape(_PROBES, 2, len(low), -1, len(low)).transpose(1, 0, 3, 4, 2)
        return weights, (up - down) / (2 * steps.diagonal())

    weights, responses = fit(stds)
    scaling, projection = reach / reach[:, None], _dependable(responses[:, :ticks], reach)
    if projection is not None:
        weights, responses = fit(np.minimum(_WARY * stds, np.maximum(stds, _LOUDEST * spread)))
    gain = responses[:, ticks - 1 : 2 * ticks].mean(axis=(0, 1))
    if projection is not None or np.linalg.svd(gain * scaling, compute_uv=False)[-1] < _WEAK:
        # Noise shrinks the fit towards the mean command. Make a pose answer its command one for one again.
        kept = np.eye(len(low)) if projection is None else projection
        mend = np.linalg.pinv(kept @ gain * scaling, _NEGLIGIBLE) / scaling @ kept
        weights, responses = plain(weights @ mend.T), mend @ responses
        weights[0] += (np.eye(len(low)) - mend) @ holds.mean(axis=0)
    size = np.linalg.norm(responses.mean(axis=0) * scaling, axis=(1, 2))
    # A slow robot is paced by what it does within the time that the model forecasts well.
    risen = np.clip(size[: max(len(linear.error) // 2, 1)].max(), size[ticks - 1] / 4, size[ticks - 1])
    rise = int(np.argmax(size >= _RISEN * risen)) + 1
    rotations = among(linear.rotations, tracked.tolist())
    return Poses(tracked, low, high, middle, axes, weights, responses, ticks, rise, metric, rotations)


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
