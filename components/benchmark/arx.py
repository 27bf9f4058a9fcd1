"""The baseline: a ridge ARX model with Gaussian errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from softgate.components.benchmark.cases import Case
from softgate.components.dynamics.channels import WILD_SPREADS, measure_channels
from softgate.components.logs.episodes import Corpus, Episode, filled
from softgate.edge.freshness import fresh_readings

_PENALTIES = 10.0 ** np.arange(-7, 1)
_DENSE_LAGS, _MOST_LAGS, _MOST_FEATURES = 8, 30, 600
_MOST_ROWS = 40_000
_LIMIT = 1e3  # in standard deviations, so that an unstable fit scores badly instead of overflowing


def spaced_lags(history: int, channels: int) -> NDArray[np.int64]:
    """Every recent tick, then ever wider steps back to `history` ticks. Lag 0 is the present."""
    count = min(max(_MOST_FEATURES // channels, 4), _MOST_LAGS)
    dense = min(_DENSE_LAGS, count // 2, history)
    wide = np.geomspace(dense, max(history - 1, dense), count - dense).round()
    return np.unique(np.r_[np.arange(dense), wide]).astype(np.int64)


@dataclass(frozen=True)
class Arx:
    """It sees what a logger shows, each channel's latest reading, scaled by `centre` and `spread` (S + C,)."""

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
        for t in range(reach - 1, len(ticks) - 1):
            change = rows[:, t - self.lags].reshape(len(cases), -1) @ weights[:-1] + weights[-1]
            rows[:, t + 1, :sensors] = np.clip(rows[:, t, :sensors] + change, -_LIMIT, _LIMIT)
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


def fit_arx(
    corpus: Corpus, lags: NDArray[np.int64], long_cases: Sequence[Case], short_cases: Sequence[Case]
) -> Arx:
    """Fit on `corpus`. Cases from other rows choose the penalties: many ticks ahead, and one."""
    sensors, channels = len(corpus.sensors), measure_channels(corpus)
    spread, empty = channels.spread, np.zeros((len(lags) * len(channels.spread) + 1, sensors))
    arx = Arx(corpus.sentinels, lags, channels.centre, spread, empty, empty, (channels.interval - 1) // 2)

    rng, parts = np.random.default_rng(0), []
    for episode in corpus.episodes:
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

    def error(candidate: Arx, cases: Sequence[Case]) -> float:
        if not cases:
            return 0.0
        misses = candidate.forecast(cases) - np.array([case.truth for case in cases])
        return float(np.nanmean(np.square(misses / spread[:sensors])))

    arx = min(
        (replace(arx, weights=each) for each in _ridge_path(gram, moment)), key=lambda a: error(a, long_cases)
    )
    return min((replace(arx, fresh_weights=each) for each in fresh_path), key=lambda a: error(a, short_cases))


def error_covariance(arx: Arx, cases: Sequence[Case]) -> NDArray[np.float64]:
    """(S, S) of the errors in the cases' last rows, in the log's units. Missing readings are left out in pairs."""
    errors = arx.forecast(cases)[:, -1] - np.array([case.truth[-1] for case in cases])
    present = np.isfinite(errors).astype(float)
    errors = np.nan_to_num(errors) / arx.spread[: errors.shape[1]]
    values, vectors = linalg.eigh(errors.T @ errors / np.maximum(present.T @ present, 1.0))
    root = arx.spread[: errors.shape[1], None] * vectors * np.sqrt(np.maximum(values, 0.0))
    return root @ root.T
