"""The baseline: a ridge ARX model with Gaussian errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from softgate.components.benchmark.cases import Case, choose_cases, excerpts, unfolded
from softgate.components.dynamics.channels import WILD_SPREADS, Channels, measure_channels
from softgate.components.dynamics.folds import make_folds
from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.edge.model.freshness import fresh_readings

_PENALTIES = 10.0 ** np.arange(-7, 1)
_DENSE_LAGS, _MOST_LAGS, _MOST_FEATURES = 8, 30, 600
_MOST_ROWS, _MOST_TICKS = 20_000, 1_000_000
_BEYOND = 0.25  # of a sensor's logged range. Rollouts are clipped there: a runaway would flatter the gate.
_TUNING_CASES, _PIECE_LAGS = 120, 20


def spaced_lags(history: int, channels: int) -> NDArray[np.int64]:
    """Every recent tick, then ever wider steps back to `history` ticks. Lag 0 is the present."""
    count = min(max(_MOST_FEATURES // channels, 4), _MOST_LAGS)
    dense = min(_DENSE_LAGS, count // 2, history)
    wide = np.geomspace(dense, max(history - 1, dense), count - dense).round()
    return np.unique(np.r_[np.arange(dense), wide]).astype(np.int64)


@dataclass(frozen=True)
class Arx:
    """Its inputs are each channel's latest reading, standardised by `centre` and `spread` (S + C,)."""

    sentinels: tuple[tuple[float, ...], ...]
    lags: NDArray[np.int64]
    centre: NDArray[np.float64]
    spread: NDArray[np.float64]
    weights: NDArray[np.float64]
    """(features, S): the change in one tick"""
    fresh_weights: NDArray[np.float64]
    """The same, given that the next tick brings a fresh reading, which a slow sensor's hardly ever does."""
    lead: NDArray[np.int64]
    """(S,) A held value trails the truth by half its interval, so a rollout is read this many ticks further on."""
    bounds: NDArray[np.float64]
    """(2, S) the lowest and the highest that a rollout may reach"""

    def scaled(self, episode: Episode) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        fresh = fresh_readings(episode.sensors, self.sentinels)
        rows = np.c_[np.where(fresh, episode.sensors, np.nan), episode.commands]
        rows = (rows - self.centre) / self.spread
        fresh &= np.abs(rows[:, : fresh.shape[1]]) < WILD_SPREADS
        rows[~(np.abs(rows) < WILD_SPREADS)] = np.nan
        return filled(rows), fresh

    def forecast(self, cases: Sequence[Case]) -> NDArray[np.float64]:
        """The mean, (cases, ahead, S) in the log's units."""
        sensors, ahead, reach = len(self.sentinels), len(cases[0].truth), int(self.lags.max()) + 1
        weights, lead = (self.fresh_weights, 0 * self.lead) if ahead == 1 else (self.weights, self.lead)
        ticks = np.arange(-reach, ahead + lead.max())
        rows = np.stack(
            [self.scaled(c.window)[0][(c.seen + ticks).clip(0, len(c.window) - 2)] for c in cases]
        )
        start = rows[:, reach - 1, :sensors]
        low, high = np.minimum(self.bounds[0], start), np.maximum(self.bounds[1], start)
        for t in range(reach - 1, len(ticks) - 1):
            change = rows[:, t - self.lags].reshape(len(cases), -1) @ weights[:-1] + weights[-1]
            rows[:, t + 1, :sensors] = np.clip(rows[:, t, :sensors] + change, low, high)
        led = rows[:, reach + np.arange(ahead)[:, None] + lead, np.arange(sensors)]
        return self.centre[:sensors] + self.spread[:sensors] * led


def hold_forecast(arx: Arx, cases: Sequence[Case]) -> NDArray[np.float64]:
    """The simplest baseline: every sensor stays at its last reading."""
    return replace(arx, weights=0 * arx.weights, fresh_weights=0 * arx.weights).forecast(cases)


def _ridge_path(gram: NDArray[np.float64], moment: NDArray[np.float64]) -> NDArray[np.float64]:
    """(penalties, features, targets). The last feature is the constant 1, so the Gram matrix ends in the count."""
    values, vectors = linalg.eigh(gram)
    shrunk = 1 / (np.maximum(values, 0) + _PENALTIES[:, None] * max(gram[-1, -1], 1.0))
    return vectors @ (shrunk[:, :, None] * (vectors.T @ moment))


def _unfolded_pieces(corpus: Corpus, length: int) -> Iterator[Episode]:
    """A linear model must not meet a fold, nor a level that grows without end."""
    for episode in corpus.episodes:
        if not corpus.rotations or np.array_equal(
            unfolded(episode, corpus, 1).sensors, episode.sensors, True
        ):
            yield episode
        else:
            pieces = (episode.cut(start, start + length) for start in range(0, len(episode), length))
            yield from (unfolded(each, corpus, (len(each) + 1) // 2) for each in pieces)


def _fit_paths(corpus: Corpus, channels: Channels, lags: NDArray[np.int64]) -> list[Arx]:
    """One fit for each penalty."""
    sensors, spread = len(corpus.sensors), channels.spread
    empty = np.zeros((len(lags) * len(spread) + 1, sensors))
    arx = Arx(
        corpus.sentinels, lags, channels.centre, spread, empty, empty, (channels.interval - 1) // 2, empty[:2]
    )
    rng, parts = np.random.default_rng(0), []
    for episode in _unfolded_pieces(corpus, _PIECE_LAGS * int(lags.max() + 1)):
        rows, fresh = arx.scaled(episode)
        ticks = np.flatnonzero(rng.random(max(len(rows) - 1, 0)) < _MOST_ROWS / corpus.ticks)
        past = rows[np.maximum(ticks[:, None] - lags, 0)].reshape(len(ticks), len(empty) - 1)
        parts.append(
            (np.c_[past, np.ones(len(ticks))], (rows[ticks + 1] - rows[ticks])[:, :sensors], fresh[ticks + 1])
        )
    features, change, fresh = map(np.concatenate, zip(*parts, strict=True))
    del parts

    # A held reading changes by 0, so the moment is the same with or without such rows.
    gram, moment = features.T @ features, features.T @ change
    fresh_path = np.zeros((len(_PENALTIES), *empty.shape))
    for c in range(sensors):
        mostly = fresh[:, c].mean() > 0.5
        fewer = features[fresh[:, c] != mostly]
        fresh_path[..., [c]] = _ridge_path(
            gram - fewer.T @ fewer if mostly else fewer.T @ fewer, moment[:, [c]]
        )

    low, high = features[:, :sensors].min(axis=0, initial=0.0), features[:, :sensors].max(axis=0, initial=0.0)
    bounds = np.array([low - _BEYOND * (high - low), high + _BEYOND * (high - low)])
    paths = zip(_ridge_path(gram, moment), fresh_path, strict=True)
    return [replace(arx, weights=weights, fresh_weights=fresh, bounds=bounds) for weights, fresh in paths]


def _error(arx: Arx, cases: Sequence[Case]) -> float:
    """The sum of squared errors, in standard deviations."""
    if not cases:
        return 0.0
    misses = arx.forecast(cases) - np.array([case.truth for case in cases])
    return float(np.nansum(np.square(misses / arx.spread[: misses.shape[2]])))


class ArxFitter:
    """Its penalties are chosen as the gate's own are: by the forecasts on each fold of the training logs."""

    def __init__(self, training: Corpus, horizon: int) -> None:
        self._horizon, training = horizon, excerpts(training, _MOST_TICKS, 10 * horizon)
        self._channels = measure_channels(training)
        self._lags = spaced_lags(max(horizon // 3, 4), len(self._channels.centre))
        errors, folds = np.zeros((2, len(_PENALTIES))), make_folds(training, horizon)
        for fold in folds:
            path = _fit_paths(replace(training, episodes=fold.fitting), self._channels, self._lags)
            held_out = replace(training, episodes=fold.held_out)
            for row, ahead in enumerate((horizon, 1)):
                cases = choose_cases(held_out, self._channels, ahead, horizon, _TUNING_CASES // len(folds))
                cases = cases or choose_cases(
                    held_out, self._channels, max(ahead // 2, 1), horizon, _TUNING_CASES // len(folds)
                )
                errors[row] += [_error(arx, cases) for arx in path]
        self._long, self._short = errors.argmin(axis=1)

    def fit(self, corpus: Corpus) -> Arx:
        path = _fit_paths(excerpts(corpus, _MOST_TICKS, 10 * self._horizon), self._channels, self._lags)
        return replace(path[self._long], fresh_weights=path[self._short].fresh_weights)


def error_covariance(arx: Arx, cases: Sequence[Case]) -> NDArray[np.float64]:
    """(S, S) of the errors in the cases' last rows, in the log's units. Missing readings are left out in pairs."""
    errors = arx.forecast(cases)[:, -1] - np.array([case.truth[-1] for case in cases])
    present = np.isfinite(errors).astype(float)
    errors = np.nan_to_num(errors) / arx.spread[: errors.shape[1]]
    values, vectors = linalg.eigh(errors.T @ errors / np.maximum(present.T @ present, 1.0))
    root = arx.spread[: errors.shape[1], None] * vectors * np.sqrt(np.maximum(values, 0.0))
    return root @ root.T
