"""Measuring what the training logs asked of the robot."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from softgate.components.logs.episodes import Corpus, held_values, thinned
from softgate.edge.compiling import driver, plain
from softgate.edge.envelope import SMOOTHING, STILL, Envelope
from softgate.edge.model import Model

Floats = NDArray[np.float64]

_MOST_TICKS, _PIECE_HORIZONS = 2_000_000, 20
_MARGINS = (0.1, 0.2)  # of the range, for a channel and for a principal direction
_NARROWEST = (0.1, 0.5)  # spreads
_FADE = 0.5  # of the range
_STIR_MARGIN, _LEAST_STIR = 1.25, 0.01
_HOLDS_SEEN = 5


def _stir(commands: Floats, horizon: int) -> Floats:
    """The highest for each column, as `follow_commands` measures it."""
    keep = 1 - 1 / (1 + max(SMOOTHING * horizon, 1))
    passed = commands - commands[0]
    for _ in range(2):
        passed = signal.lfilter([keep, -keep], [1, -keep], passed, axis=0)
    return signal.lfilter([1 / horizon], [1, 1 / horizon - 1], np.abs(passed), axis=0).max(axis=0)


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


def with_coverage(model: Model, training: Corpus) -> Model:
    """The model with its context, its poses and the envelope of `training`."""
    model = replace(
        model, context=training.context, poses=training.poses, zero=training.zero if training.poses else ""
    )
    prior, steered, horizon = model.prior, len(training.steered), len(model.prior.error) - 1
    centre, spread = (each[len(model.sensors) :] for each in (prior.centre, prior.spread))
    pieces = []
    for episode in thinned(training.episodes, _MOST_TICKS, _PIECE_HORIZONS * horizon):
        values = (
            held_values(np.where(np.isfinite(episode.commands), episode.commands, np.nan)) - centre
        ) / spread
        if len(known := values[np.isfinite(values).all(axis=1)]):
            pieces.append(known)
    if not pieces or not model.commands:
        return model
    rows, axes = np.concatenate(pieces), np.eye(len(centre))
    if steered > 1:
        axes = np.r_[axes, np.linalg.eigh(np.cov(rows[:, :steered].T))[1].T @ axes[:steered]]
    along, principal = rows @ axes.T, np.arange(len(axes)) >= len(centre)
    low, high = along.min(axis=0), along.max(axis=0)
    reach = np.maximum(high - low, np.take(_NARROWEST, principal))
    margin = np.take(_MARGINS, principal) * reach
    stir = np.max([_stir(each[:, :steered], horizon) for each in pieces], axis=0)
    holds = np.sort(np.concatenate([_holds(plain(each[:, :steered])) for each in pieces]))
    envelope = Envelope(
        plain(axes),
        low - margin,
        high + margin,
        _FADE * reach,
        np.maximum(_STIR_MARGIN * stir, _LEAST_STIR),
        np.array([max(holds[-_HOLDS_SEEN:][0], horizon)]),
    )
    return replace(model, envelope=envelope)
