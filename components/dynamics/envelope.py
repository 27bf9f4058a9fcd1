"""Measuring the envelope: the range of commands that the training logs cover."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from softgate.components.dynamics.mean_poses import fit_mean_poses
from softgate.components.logs.episodes import Corpus, Episode, held_values, thinned
from softgate.edge.jit import driver, plain
from softgate.edge.model.envelope import SMOOTHING, STILL, STIR_HORIZONS, Envelope
from softgate.edge.model.linear import LinearModel
from softgate.edge.model.rotations import among, continued
from softgate.edge.model.student import Model

Floats = NDArray[np.float64]

_MOST_TICKS, _PIECE_HORIZONS = 2_000_000, 20
_MARGINS = (0.1, 0.2)  # of the range, for a channel and for a principal direction
_NARROWEST = (0.1, 0.5)  # standard deviations
_FADE = 0.5  # of the range
_STIR_MARGIN, _LEAST_STIR = np.array([[1.5], [1.25]]), 0.01
_MOST_SETTINGS, _SPAN, _LEAST_SPAN, _FAR = 48, 1.25, 0.3, 1.5
_HOLDS_SEEN = 5
_COMPARED_TICKS = 50_000


def _stir(commands: Floats, horizon: int) -> Floats:
    """(2, commands): the highest activity of each command, as `follow_commands` measures it."""
    keep = 1 - 1 / (1 + max(SMOOTHING * horizon, 1))
    passed, highest = commands - commands[0], []
    for horizons in STIR_HORIZONS:
        passed, pace = (
            scipy.signal.lfilter([keep, -keep], [1, -keep], passed, axis=0),
            1 / (horizons * horizon),
        )
        highest.append(scipy.signal.lfilter([pace], [1, pace - 1], np.abs(passed), axis=0).max(axis=0))
    return np.array(highest)


@driver
def _holds(commands: Floats) -> NDArray[np.int64]:
    """The length of each hold, at the tick at which it begins."""
    lengths, start = np.zeros(len(commands), np.int64), 0
    for t in range(len(commands)):
        for j in range(commands.shape[1]):
            if abs(commands[t, j] - commands[start, j]) > STILL:
                start = t
        lengths[start] += 1
    return lengths


def _commands(episodes: Sequence[Episode], centre: Floats, spread: Floats, horizon: int) -> list[Floats]:
    """The standardised commands, from the first row in which all are known."""
    pieces = []
    for episode in thinned(episodes, _MOST_TICKS, _PIECE_HORIZONS * horizon):
        values = held_values(np.where(np.isfinite(episode.commands), episode.commands, np.nan))
        if len(known := values[np.isfinite(values).all(axis=1)]):
            pieces.append((known - centre) / spread)
    return pieces


def _ranges(rows: Floats, steered: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The axes, the two ends along each, and how far past them the weight reaches 0."""
    axes = np.eye(rows.shape[1])
    if steered > 1:
        axes = np.r_[axes, np.linalg.eigh(np.cov(rows[:, :steered].T))[1].T @ axes[:steered]]
    along, principal = rows @ axes.T, np.arange(len(axes)) >= rows.shape[1]
    low, high = along.min(axis=0), along.max(axis=0)
    reach = np.maximum(high - low, np.take(_NARROWEST, principal))
    margin = np.take(_MARGINS, principal) * reach
    return plain(axes), low - margin, high + margin, _FADE * reach


def usual_settings(commands: Floats) -> tuple[Floats, Floats]:
    """Rows of `commands` that cover the rest, and for each the radius that holds the rows nearest to it.

    Each is the row that lies furthest from those before it, so that a rare one is not lost among the common.
    """
    chosen, distances = [0], cdist(commands, commands[:1])[:, 0]
    while len(chosen) < _MOST_SETTINGS and distances.max() > _LEAST_SPAN:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, cdist(commands, commands[chosen[-1:]])[:, 0])
    distances, spans = cdist(commands, commands[chosen]), np.full(len(chosen), _LEAST_SPAN)
    np.maximum.at(spans, distances.argmin(axis=1), _SPAN * distances.min(axis=1))
    return plain(commands[chosen]), spans


def unfamiliar_shares(corpus: Corpus, groups: Sequence[Sequence[Episode]], horizon: int) -> list[float]:
    """For each group, the share of its ticks whose commands lie outside what the other groups cover."""
    none, every = np.zeros(len(corpus.commands)), max(corpus.ticks // _COMPARED_TICKS, 1)
    rows = [
        np.concatenate([none[None][:0], *_commands(each, none, none + 1, horizon)])[::every]
        for each in groups
    ]
    if not none.size or sum(len(each) > 1 for each in rows) < 2:
        return [0.0] * len(groups)
    spread, shares = np.concatenate(rows).std(axis=0), []
    rows = [each / np.where(spread > 0, spread, 1.0) for each in rows]
    for index, own in enumerate(rows):
        others = np.concatenate(rows[:index] + rows[index + 1 :])
        (axes, low, high, _), (settings, spans) = _ranges(others, len(corpus.steered)), usual_settings(others)
        along, far = own @ axes.T, (cdist(own, settings) > spans + _FAR).all(axis=1)
        shares.append(float((((along < low) | (along > high)).any(axis=1) | far).sum() / max(len(own), 1)))
    return shares


def _unfolded(linear: LinearModel, commands: Floats) -> Floats:
    """Standardised commands, with their rotations continuous."""
    sensors = len(linear.bias)
    if not len(table := among(linear.rotations, range(sensors, len(linear.centre)))):
        return commands
    centre, spread = linear.centre[sensors:], linear.spread[sensors:]
    return (
        continued(table, np.zeros((0, 0)), np.array(np.nan), centre + spread * commands) - centre
    ) / spread


def with_coverage(model: Model, training: Corpus) -> Model:
    """The model with the context, the poses, the mean poses and the envelope of `training`."""
    model = replace(
        model, context=training.context, poses=training.poses, zero=training.zero if training.poses else ""
    )
    model = replace(model, mean_poses=fit_mean_poses(model, training))
    linear, steered, horizon = model.linear, len(training.steered), len(model.linear.error) - 1
    centre, spread = (each[len(model.sensors) :] for each in (linear.centre, linear.spread))
    if not model.commands or not (pieces := _commands(training.episodes, centre, spread, horizon)):
        return model
    rows = np.concatenate(pieces)
    pieces = [_unfolded(linear, each) for each in pieces]
    # A command that keeps turning has no range, however little of a turn its sensor lets it show.
    endless = np.abs(np.concatenate(pieces) - rows).max(axis=0) > 1e-6
    axes, low, high, fade = _ranges(rows * ~endless, steered)
    stir = np.max([_stir(each[:, :steered], horizon) for each in pieces], axis=0)
    holds = np.sort(np.concatenate([_holds(plain(each[:, :steered])) for each in pieces]))
    envelope = Envelope(
        axes * ~endless,
        low,
        high,
        fade,
        np.maximum(_STIR_MARGIN * stir, _LEAST_STIR),
        np.array([max(holds[-_HOLDS_SEEN:][0], horizon)]),
    )
    return replace(model, envelope=envelope)
