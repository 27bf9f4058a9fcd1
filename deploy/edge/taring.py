"""Finding the offsets of a re-mounted robot's poses from a stretch of its operation.

The offsets δ minimise the residuals of forecasts like the shadow's, by Gauss-Newton steps:

    readings − δ = forecast(δ) + s · signature + noise

A fault's signature joins the fit if it explains the residuals far better than offsets alone, so that what wear does to
the poses on average is left to the alarm. No other channel is shifted, and nothing is scaled.
"""

from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.edge.errors import InputError
from softgate.edge.freshness import fresh_readings
from softgate.edge.model import Model
from softgate.edge.network import new_activity
from softgate.edge.prior import new_track
from softgate.edge.tracing import Observation, observe

Floats = NDArray[np.float64]

TARE_HORIZONS = 30
"""The shortest stretch. With 10, the offsets' own errors raised the alarm on the demo robot."""
_ROUGH_STEPS, _FINE_STEPS = 6, 3
_FRAMES_A_HORIZON = 20
_NUDGE = 0.3  # scales
_SHRINKAGE = 0.05
_RIDGE = 1e-3  # for each spread², on a pose whose level the model does not depend on
_WILD = 4.0  # times the usual power of a frame
_CLEARLY = 0.04  # of the residuals' power, that a fault must explain
_LEAST_MOTION = 0.3  # of a command's spread in training


class Rows(NamedTuple):
    """One episode, as `Gate.step` takes it."""

    sensors: Floats
    last_commands: Floats


def dark_forecasts(model: Model, rows: Rows) -> Observation:
    """From the commands alone, starting again from the sighted state once a horizon."""
    horizon, ticks = len(model.prior.error) - 1, len(rows.sensors)
    state, parts = (new_track(model.prior), new_activity(model.network)), []
    for start, stop in pairwise([0, *range(min(horizon, ticks) // 4, ticks, horizon), ticks]):
        piece = rows.sensors[start:stop], rows.last_commands[start:stop]
        parts.append(observe(model.prior, model.network, deepcopy(state), *piece, dark=True))
        observe(model.prior, model.network, state, *piece)
    return Observation(*map(np.concatenate, zip(*parts, strict=True)))


def require_fit_for_tare(model: Model, episodes: list[Rows]) -> None:
    """In one pose, a change of gain cannot be told from an offset."""
    prior, ticks = model.prior, sum(len(each.sensors) for each in episodes)
    if ticks < (needed := TARE_HORIZONS * (len(prior.error) - 1)):
        raise InputError(
            f"A tare takes {needed / model.rate_hz:.0f} s of ordinary operation, and these rows last "
            f"{ticks / model.rate_hz:.0f} s. Record for longer."
        )
    commands = np.ma.masked_invalid(np.concatenate([each.last_commands for each in episodes]))
    motion = commands.std(axis=0).filled(0.0) / prior.spread[len(model.sensors) :]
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
    for name in model.poses:
        if not any(np.isfinite(each.sensors[:, model.sensors.index(name)]).any() for each in episodes):
            raise InputError(f"The pose {name!r} has no reading in these rows. Tare while it can be seen.")


def framed(values: Floats, ticks: int) -> Floats:
    firsts = np.arange(0, len(values), ticks)
    counts = np.add.reduceat(1.0 * np.isfinite(values), firsts)
    return np.add.reduceat(np.nan_to_num(values), firsts) / np.maximum(counts, 1.0)


def framed_signatures(model: Model, seen: Observation, frame: int) -> Floats:
    """(F, frames, S) in scales."""
    if model.wear is None:
        return np.zeros((0, len(seen.miss[::frame]), len(model.sensors)))
    net, middles = (
        model.wear.signatures,
        np.minimum(np.arange(0, len(seen.miss), frame) + frame // 2, len(seen.miss) - 1),
    )
    hidden = (seen.features[middles] @ net.hidden_weights + net.hidden_bias).clip(-60, None)
    shifts = (
        np.einsum("tw,sfw->fts", hidden / (1 + np.exp(-hidden)), net.out_weights) + net.out_bias.T[:, None]
    )
    return shifts * (seen.unit / seen.scale)[middles] * (framed(seen.miss, frame) != 0)


def _step(misses: Floats, slopes: Floats, signatures: Floats) -> Floats:
    """Weighted least squares of `misses` (frames, S) on `slopes` (poses, frames, S), and perhaps one signature."""
    covariance = misses.T @ misses / len(misses)
    covariance += np.diag(_SHRINKAGE * np.diag(covariance) + 1e-6)
    whiten = np.linalg.cholesky(np.linalg.inv(covariance))
    white = misses @ whiten
    weight = (1 + np.square(white).mean(axis=1, keepdims=True) / _WILD) ** -0.5
    target = (white * weight).ravel()
    terms = (np.concatenate([slopes, signatures]) @ whiten * weight).reshape(-1, len(target))
    gram, moments, poses = (
        terms @ terms.T + _RIDGE * np.eye(len(terms)),
        terms @ target,
        list(range(len(slopes))),
    )
    fits = []
    for used in (poses, *([*poses, k] for k in range(len(poses), len(terms)))):
        solution = np.linalg.solve(gram[np.ix_(used, used)], moments[used])
        price = _CLEARLY * (target @ target) * (len(used) - len(poses))
        fits.append((solution @ moments[used] - price, solution[: len(poses)]))
    return max(fits, key=lambda fit: fit[0])[1]


def find_offsets(model: Model, episodes: list[Rows]) -> Floats:
    """(S,) in the log's units, and 0 for every sensor that is no pose."""
    prior, count = model.prior, len(model.sensors)
    poses, spread = [model.sensors.index(name) for name in model.poses], prior.spread[:count]
    frame = max((len(prior.error) - 1) // _FRAMES_A_HORIZON, 1)
    # Sentinels and placeholder rows would no longer be known for what they are, once shifted.
    episodes = [
        Rows(np.where(fresh_readings(sensors, prior.sentinels.tolist()), sensors, np.nan), commands)
        for sensors, commands in episodes
    ]

    def forecast(offsets: Floats) -> Observation:
        parts = (dark_forecasts(model, Rows(sensors - offsets, commands)) for sensors, commands in episodes)
        return Observation(*map(np.concatenate, zip(*parts, strict=True)))

    def middle(values: Floats) -> Floats:
        return np.ma.median(np.ma.masked_invalid(values), axis=0).filled(0.0)[poses]

    offsets = np.zeros(count)
    offsets[poses] = middle(np.concatenate([each.sensors for each in episodes]) - prior.centre[:count])
    for _ in range(_ROUGH_STEPS):
        offsets[poses] += middle(forecast(offsets).miss * spread)
    for _ in range(_FINE_STEPS):
        seen, slopes = forecast(offsets), []
        misses = framed(seen.miss / seen.scale, frame)
        for c, nudge in zip(poses, _NUDGE * middle(seen.scale), strict=True):
            nudged = forecast(offsets + nudge * spread * (np.arange(count) == c))
            slopes.append((misses - framed(nudged.miss / nudged.scale, frame)) / nudge)
        offsets[poses] += spread[poses] * _step(
            misses, np.array(slopes), framed_signatures(model, seen, frame)
        )
    return offsets
