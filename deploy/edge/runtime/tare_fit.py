"""Finding how a re-mounted robot's poses have moved, from a stretch of its operation.

Each pose has an offset, and the markers share one small rotation. Together they minimise the residuals of open-loop
forecasts, by Gauss-Newton steps:

    tared readings = forecast(tared readings) + s · signature + noise

A fault's signature joins the fit if it explains the residuals far better than the mounting alone, so that what wear
does to the poses on average is left to the alarm. A forecast carries some shifts along unchanged, such as one between
markers that always move together. There `MeanPoses` decides. No other channel is moved, and nothing is scaled.
"""

from copy import deepcopy
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.errors import InputError
from softgate.edge.jit import plain
from softgate.edge.model.envelope import no_envelope
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.model.linear import new_input_history
from softgate.edge.model.network import new_activations
from softgate.edge.model.offline import Observation, covered_ticks, observe
from softgate.edge.model.student import Model
from softgate.edge.model.tare import Tare, markers_of

Floats = NDArray[np.float64]

_TARE_S, _TARE_HORIZONS = 30.0, (5, 15)
_NEARLY = 0.95  # rows that were cut by their time stamps may be a few short
_ROUGH_STEPS, _FINE_STEPS = 6, 4
_USUAL_TURN, _TURN_NUDGE = 0.035, 0.005  # radians
_FRAMES_AN_ERROR = 20  # a forecast's error lasts, so this many frames say no more than one
_FRAMES_A_HORIZON = 20
_NUDGE = 0.3  # scales
_SHRINKAGE = 0.05
_RIDGE = 1e-3  # for each σ², on a pose whose level the model does not depend on
_WILD = 4.0  # times the usual power of a frame
_CLEARLY = 0.04  # of the residuals' power, that a fault must explain
_LEAST_FAMILIAR = 0.4  # of the shortest stretch
_LEAST_MOTION = 0.3  # of a command's standard deviation in training


class TareRows(NamedTuple):
    """One episode, as `Gate.step` takes it."""

    sensors: Floats
    last_commands: Floats


def open_loop_starts(model: Model, ticks: int) -> list[int]:
    horizon = len(model.linear.error) - 1
    return [0, *range(min(horizon, ticks) // 4, ticks, horizon)]


def open_loop_forecasts(model: Model, rows: TareRows) -> Observation:
    """Forecast from the commands alone, restarting from the filtered state once in each horizon."""
    ticks = len(rows.sensors)
    state, pieces = (new_input_history(model.linear), new_activations(model.network)), []
    for start, stop in pairwise([*open_loop_starts(model, ticks), ticks]):
        piece = rows.sensors[start:stop], rows.last_commands[start:stop]
        pieces.append(observe(model.linear, model.network, deepcopy(state), *piece, masked=True))
        observe(model.linear, model.network, state, *piece)
    return Observation(*map(np.concatenate, zip(*pieces, strict=True)))


def tare_ticks(model: Model) -> int:
    """The shortest stretch: 30 s, but 5 to 15 horizons."""
    least, most = (each * (len(model.linear.error) - 1) for each in _TARE_HORIZONS)
    return min(max(round(_TARE_S * model.rate_hz), least), most)


def _familiar(model: Model, episodes: list[TareRows]) -> NDArray[np.bool_]:
    envelope = model.envelope or no_envelope(len(model.commands))
    return np.concatenate([covered_ticks(model.linear, envelope, each.last_commands) for each in episodes])


def require_fit_for_tare(model: Model, episodes: list[TareRows]) -> None:
    """Raise `InputError` unless the rows suit a tare. In one position, a change of gain looks like an offset."""
    linear, ticks = model.linear, sum(len(each.sensors) for each in episodes)
    if ticks < _NEARLY * (needed := tare_ticks(model)):
        raise InputError(
            f"A tare takes {needed / model.rate_hz:.0f} s of ordinary operation, and these rows last "
            f"{ticks / model.rate_hz:.0f} s. Record for longer."
        )
    commands = np.ma.masked_invalid(np.concatenate([each.last_commands for each in episodes]))
    motion = commands.std(axis=0).filled(0.0) / linear.spread[len(model.sensors) :]
    steered = len(model.commands) - len(model.context)
    if commands[:, steered:].count(axis=0).min(initial=1) == 0:
        raise InputError(
            f"A tare would absorb what {', '.join(model.context)} does to the poses. Give the context."
        )
    if steered and motion[:steered].max() < _LEAST_MOTION:
        raise InputError(
            "The robot hardly moves in these rows, so an offset cannot be told from wear. "
            "Tare on its ordinary operation."
        )
    if (familiar := _familiar(model, episodes)).sum() < _LEAST_FAMILIAR * needed:
        raise InputError(
            f"{1 - familiar.mean():.0%} of these rows are work that training did not cover, where an offset cannot be "
            "told from the model's own error. Tare on the robot's ordinary operation."
        )
    for name in model.poses:
        if not any(np.isfinite(each.sensors[:, model.sensors.index(name)]).any() for each in episodes):
            raise InputError(f"The pose {name!r} has no reading in these rows. Tare while it can be seen.")


def framed(values: Floats, ticks: int) -> Floats:
    """The mean of each run of `ticks` rows, ignoring NaN; 0 where there is no value."""
    firsts = np.arange(0, len(values), ticks)
    counts = np.add.reduceat(1.0 * np.isfinite(values), firsts)
    return np.add.reduceat(np.nan_to_num(values), firsts) / np.maximum(counts, 1.0)


def framed_signatures(model: Model, seen: Observation, frame: int) -> Floats:
    """(F, frames, S) each fault's signature in each frame, in predicted scales."""
    if model.wear is None:
        return np.zeros((0, len(seen.miss[::frame]), len(model.sensors)))
    net = model.wear.signatures
    middles = np.minimum(np.arange(0, len(seen.miss), frame) + frame // 2, len(seen.miss) - 1)
    hidden = (seen.features[middles] @ net.hidden_weights + net.hidden_bias).clip(-60, None)
    shifts = (
        np.einsum("tw,sfw->fts", hidden / (1 + np.exp(-hidden)), net.out_weights) + net.out_bias.T[:, None]
    )
    return shifts * (seen.unit / seen.scale)[middles] * (framed(seen.miss, frame) != 0)


def _step(
    misses: Floats, bias: Floats, slopes: Floats, signatures: Floats, ridge: Floats, now: Floats
) -> Floats:
    """Weighted least squares of `misses` (frames, S) on `slopes` (unknowns, frames, S), and perhaps one signature.

    `ridge` is the precision with which the unknowns are pulled from `now` towards 0. The misses' `bias` is what
    the step should remove. Taken for noise, it would make the worst offsets count least.
    """
    noise = (misses - bias) * (misses != 0)
    covariance = noise.T @ noise / len(noise)
    covariance += np.diag(_SHRINKAGE * np.diag(covariance) + 1e-6)
    whiten = np.linalg.cholesky(np.linalg.inv(covariance))
    white = misses @ whiten
    weight = (1 + np.square(noise @ whiten).mean(axis=1, keepdims=True) / _WILD) ** -0.5
    target = (white * weight).ravel()
    terms = (np.concatenate([slopes, signatures]) @ whiten * weight).reshape(-1, len(target))
    gram, moments = terms @ terms.T + _RIDGE * np.eye(len(terms)), terms @ target
    poses = list(range(len(slopes)))
    gram[np.ix_(poses, poses)] += ridge
    moments[poses] -= ridge @ now
    fits = []
    for used in (poses, *([*poses, k] for k in range(len(poses), len(terms)))):
        solution = np.linalg.solve(gram[np.ix_(used, used)], moments[used])
        price = _CLEARLY * (target @ target) * (len(used) - len(poses))
        fits.append((solution @ moments[used] - price, solution[: len(poses)]))
    return max(fits, key=lambda fit: fit[0])[1]


def _generators(model: Model) -> Floats:
    """(planes, S, S): a turn of one radian in each plane that some marker has, to first order."""
    generators = []
    for plane in combinations("xyz", 2):
        generator = np.zeros((len(model.sensors), len(model.sensors)))
        for axes in markers_of(model.poses):
            if set(plane) <= set(axes):
                a, b = (model.sensors.index(axes[each]) for each in plane)
                generator[a, b], generator[b, a] = -1.0, 1.0
        generators += [generator] * bool(generator.any())
    return np.reshape(generators, (-1, len(model.sensors), len(model.sensors)))


def find_tare(model: Model, episodes: list[TareRows]) -> Tare:
    """The offsets and the rotation that best explain episodes which passed `require_fit_for_tare`."""
    linear, count, generators = model.linear, len(model.sensors), _generators(model)
    poses, spread = [model.sensors.index(name) for name in model.poses], linear.spread[:count]
    frame, none = max((len(linear.error) - 1) // _FRAMES_A_HORIZON, 1), [()] * count
    # Sentinels and placeholder rows could not be recognised once they had been shifted.
    episodes = [
        TareRows(np.where(fresh_readings(sensors, linear.sentinels.tolist()), sensors, np.nan), commands)
        for sensors, commands in episodes
    ]

    familiar = _familiar(model, episodes)

    def tare_of(unknowns: Floats) -> Tare:
        """The offsets in σ, and then the angles. Cayley's formula makes those an exact rotation."""
        offsets, half = np.zeros(count), np.tensordot(unknowns[len(poses) :] / 2, generators, 1)
        offsets[poses] = spread[poses] * unknowns[: len(poses)]
        turn = np.linalg.solve(np.eye(count) - half, np.eye(count) + half)
        return Tare(offsets, plain(turn), linear.centre[:count])

    def forecast(unknowns: Floats) -> Observation:
        tare = tare_of(unknowns)
        pieces = (
            open_loop_forecasts(model, TareRows(tare.taken_off(sensors, none), sent))
            for sensors, sent in episodes
        )
        seen = Observation(*map(np.concatenate, zip(*pieces, strict=True)))
        return seen._replace(miss=np.where(familiar[:, None], seen.miss, np.nan))

    def middle(values: Floats) -> Floats:
        return np.ma.median(np.ma.masked_invalid(values), axis=0).filled(0.0)[poses]

    unknowns, angles = np.zeros(len(poses) + len(generators)), np.ones(len(generators))
    levels = (np.concatenate([each.sensors for each in episodes]) - linear.centre[:count]) / spread
    likely, ridge = 0 * unknowns, np.diag(np.r_[np.zeros(len(poses)), angles / _USUAL_TURN**2])
    unknowns[: len(poses)] = middle(levels)
    if model.mean_poses:
        commands = np.ma.masked_invalid(np.concatenate([each.last_commands for each in episodes])[familiar])
        asked = ((commands.mean(axis=0) - linear.centre[count:]) / linear.spread[count:]).filled(0.0)
        likely[: len(poses)] = (
            np.ma.masked_invalid(levels[familiar]).mean(axis=0).filled(0.0)[poses]
            - np.r_[asked, 1.0] @ model.mean_poses.weights
        )
        ridge[: len(poses), : len(poses)], unknowns = model.mean_poses.precision, likely.copy()
    for _ in range(0 if model.mean_poses else _ROUGH_STEPS):
        unknowns[: len(poses)] += middle(forecast(unknowns).miss)
    for _ in range(_FINE_STEPS):
        seen, slopes = forecast(unknowns), []
        misses = framed(seen.miss / seen.scale, frame)
        for nudge in np.diag(np.r_[_NUDGE * middle(seen.scale), _TURN_NUDGE * angles]):
            nudged = forecast(unknowns + nudge)
            slopes.append((misses - framed(nudged.miss / nudged.scale, frame)) / nudge.sum())
        signatures = framed_signatures(model, seen, frame)
        frames = np.maximum(np.count_nonzero(misses, axis=0), 1)
        bias = misses.sum(axis=0) / frames * np.isin(range(count), poses)
        unknowns += _step(
            misses, bias, np.array(slopes), signatures, _FRAMES_AN_ERROR * ridge, unknowns - likely
        )
    return tare_of(unknowns)
