"""Fitting the linear model: ridge regression, with its history and penalty chosen by held-out forecasts."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from softgate.components.dynamics.channels import measure_channels
from softgate.components.dynamics.folds import Fold
from softgate.components.dynamics.streams import sample_ticks
from softgate.components.logs.episodes import Corpus, Episode, rotation_table, thinned
from softgate.edge.model.freshness import sentinel_table
from softgate.edge.model.linear import LinearModel, new_input_history
from softgate.edge.model.offline import trace

_FEWEST = 50  # rows in a bin of ages

_PENALTIES = (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_HISTORIES = (0.25, 0.5, 1.0, 2.0)  # in horizons
_FIT_TICKS = 80_000  # plenty for a linear fit
_SCORE_TICKS = 30_000  # over all folds
_SCALE_TICKS = 150_000
_SMALLEST_ERROR = 1e-6
_CONSTANT_ERROR = 1e-4  # for a sensor that never moved, so that any movement surprises


def age_bins(age: NDArray[np.integer], scored: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """The scored rows, grouped by doublings of their age. A group too small to measure joins the next."""
    rows = np.flatnonzero(scored)
    doubling = np.floor(np.log2(np.maximum(age[rows], 1))).astype(int)
    bins: list[NDArray[np.intp]] = []
    for level in np.unique(doubling):
        if bins and len(bins[-1]) < _FEWEST:
            bins[-1] = np.r_[bins[-1], rows[doubling == level]]
        else:
            bins.append(rows[doubling == level])
    if len(bins) > 1 and len(bins[-1]) < _FEWEST:
        bins[-2:] = [np.concatenate(bins[-2:])]
    return bins


def by_age(
    age: NDArray[np.integer],
    values: NDArray[np.floating],
    horizon: int,
    statistic: Callable[[NDArray[np.float64]], float],
) -> NDArray[np.float64]:
    """A positive statistic of `values` (ticks, S) by the age of the last reading: a table (horizon + 1, S).

    It is interpolated on log scales. NaN values are left out, and a sensor with none left gets 1.
    """
    table = np.ones((horizon + 1, values.shape[1]))
    log_ages = np.log(np.maximum(np.arange(horizon + 1), 1))
    for c in range(values.shape[1]):
        if bins := age_bins(age[:, c], np.isfinite(values[:, c])):
            knots = [np.log(np.maximum(age[rows, c], 1)).mean() for rows in bins]
            levels = [max(statistic(values[rows, c].astype(np.float64)), 1e-12) for rows in bins]
            table[:, c] = np.exp(np.interp(log_ages, knots, np.log(levels)))
    return table


def _lags(history_ticks: float) -> NDArray[np.float64]:
    """0, ½, 1, 2, 4, ...: as many as add up to about the history."""
    return np.r_[0.0, 0.5 * 2.0 ** np.arange(max(2, round(np.log2(2 * history_ticks + 1))))]


def _regress(
    linear: LinearModel, episodes: Sequence[Episode], penalties: Sequence[float]
) -> list[LinearModel]:
    """One linear model for each penalty. The given one fills in for missing readings."""
    traces = [
        trace(linear, new_input_history(linear), e.sensors, e.last_commands, keep_memory=True)
        for e in episodes
    ]
    memory = np.concatenate([each.memory for each in traces])
    age = np.concatenate([each.age for each in traces])
    sensors, channels, width = len(linear.bias), len(linear.centre), memory.shape[1]
    rate = (np.concatenate([each.reading for each in traces]) - memory[:, :sensors]) / age
    usable = np.isfinite(rate) & (age <= linear.interval)
    del traces

    # Differences between neighbouring filters are far less collinear than the filters themselves.
    to_bands = np.eye(width) - np.eye(width, k=-channels)
    features = np.c_[memory, np.ones(len(memory))]
    features[:, : width - channels] -= memory[:, channels:]
    size = features[:, :-1].std(axis=0)
    size[size <= 1e-9] = np.inf
    to_bands /= size
    features[:, :-1] /= size
    whole = features.T @ features

    solutions = np.zeros((len(penalties), sensors, width + 1))
    for c in np.flatnonzero(usable.any(axis=0)):
        rows = usable[:, c]
        fewer = features[rows] if rows.mean() < 0.5 else features[~rows]
        gram = fewer.T @ fewer if rows.mean() < 0.5 else whole - fewer.T @ fewer
        values, vectors = linalg.eigh(gram)
        moment = vectors.T @ (np.where(rows, rate[:, c], 0.0) @ features)
        for i, penalty in enumerate(penalties):
            solutions[i, c] = vectors @ (moment / (values + penalty * rows.sum()))
    return [linear._replace(weights=each[:, :-1] @ to_bands.T, bias=each[:, -1].copy()) for each in solutions]


def _forecast_error(linear: LinearModel, episodes: Sequence[Episode], count: int, seed: int) -> float:
    """Mean log squared error over sensors and doublings of the horizon, so that every horizon counts alike."""
    ticks = sample_ticks(linear, episodes, count, seed)
    logs = [
        np.log(np.mean(np.square(ticks.target[rows, c], dtype=np.float64)) + _SMALLEST_ERROR**2)
        for c in range(len(linear.bias))
        for rows in age_bins(ticks.age[:, c], np.isfinite(ticks.target[:, c]))
    ]
    return float(np.mean(logs)) if logs else 0.0


def _with_errors(linear: LinearModel, episodes: Sequence[Episode], seed: int) -> LinearModel:
    ticks = sample_ticks(linear, episodes, _SCALE_TICKS, seed)
    horizon = len(linear.error) - 1
    error = by_age(ticks.age, ticks.target, horizon, lambda misses: np.sqrt(np.mean(np.square(misses))))
    error[:, ~np.isfinite(ticks.target).any(axis=0)] = _CONSTANT_ERROR
    return linear._replace(error=np.maximum.accumulate(np.maximum(error, _SMALLEST_ERROR), axis=0))


def fit_linear_models(
    corpus: Corpus, folds: Sequence[Fold], horizon: int, history_s: float | None, seed: int
) -> list[LinearModel]:
    """The linear model of the whole corpus, and then each fold's. `horizon` is in ticks.

    All share the history and the penalty that forecast best over the folds' held-out logs.
    """
    channels, sensors, commands = measure_channels(corpus), len(corpus.sensors), len(corpus.commands)
    histories = [history_s * corpus.rate_hz] if history_s else [share * horizon for share in _HISTORIES]
    fitted = [corpus.episodes, *(fold.fitting for fold in folds)]
    samples = [thinned(each, _FIT_TICKS, 20 * horizon) for each in fitted]
    weights = np.sqrt([sum(map(len, fold.held_out)) for fold in folds])

    def forecast_error(linears: Sequence[LinearModel]) -> float:
        pairs, count = zip(linears[1:], folds, strict=True), _SCORE_TICKS // len(folds)
        return float(
            weights @ [_forecast_error(linear, fold.held_out, count, seed) for linear, fold in pairs]
        )

    def refitted(linears: Sequence[LinearModel]) -> list[Sequence[LinearModel]]:
        paths = (
            _regress(linear, sample, _PENALTIES) for linear, sample in zip(linears, samples, strict=True)
        )
        return [linears, *zip(*paths, strict=True)]

    candidates: list[Sequence[LinearModel]] = []
    for lags in {len(each): each for each in map(_lags, histories)}.values():
        holding = LinearModel(
            centre=channels.centre,
            spread=channels.spread,
            sentinels=sentinel_table(corpus.sentinels),
            interval=channels.interval,
            hold=channels.hold,
            rests=channels.rests,
            lags=lags,
            weights=np.zeros((sensors, len(lags) * (sensors + commands))),
            bias=np.zeros(sensors),
            error=np.ones((horizon + 1, sensors)),
            rotations=rotation_table(corpus.rotations),
        )
        candidates += refitted([holding] * len(samples))
    best = min(refitted(min(candidates, key=forecast_error)), key=forecast_error)
    return [_with_errors(linear, episodes, seed) for linear, episodes in zip(best, fitted, strict=True)]
