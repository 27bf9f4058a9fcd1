"""Limits on the open-loop forecast's error, from its errors on held-out healthy logs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, filled
from softgate.edge.model.student import Model
from softgate.edge.runtime.tare_fit import TareRows, open_loop_forecasts, open_loop_starts
from softgate.edge.trust.forecast_record import MOVED, NO_LIMIT, ForecastLimits

_PIECE_HORIZONS = 10.38
_TIMES_USUAL, _MISS_RANGE = 3.0, (0.25, 0.5)  # standard deviations: still useful, and no longer useful
_UNMOVED_TIMES_USUAL = 5.0
_MISS_SHARE, _OVER_SHARE = 0.95, 1.5  # a sensor that the model forecasts poorly is held to its own record
_DAY_SHARE, _FEWEST_HORIZONS, _MOST_RELATIVE = 0.9, 5, 0.6


class Horizons(NamedTuple):
    """Root mean squares over each horizon, (horizons, S) in standard deviations."""

    misses: NDArray[np.float64]
    """The forecast's error, or its width if that is larger."""
    moves: NDArray[np.float64]
    """The error that holding the last reading would have made."""
    days: NDArray[np.str_]


def _ticks(model: Model, episode: Episode) -> NDArray[np.float64]:
    """(ticks, 3·S): the miss, the width and the move, wherever there is a reading."""
    forecast = open_loop_forecasts(model, TareRows(episode.sensors, episode.last_commands))
    readings = filled(
        np.where(np.isnan(forecast.miss), np.nan, episode.sensors / model.linear.spread[: len(model.sensors)])
    )
    starts = open_loop_starts(model, len(episode))
    before = np.repeat(np.maximum(np.subtract(starts, 1), 0), np.diff([*starts, len(episode)]))
    return np.hstack(
        [each + 0 * forecast.miss for each in (forecast.miss, forecast.scale, readings - readings[before])]
    )


def measure_horizons(model: Model, episodes: Sequence[Episode]) -> Horizons:
    """The forecasts start ever later in the horizon, or a duty cycle would always meet them at the same places."""
    horizon, parts, days = len(model.linear.error) - 1, [], []
    step = round(_PIECE_HORIZONS * horizon)
    cold = open_loop_starts(model, 2 * horizon)[
        2
    ]  # ticks that are skipped after a cut, which is no real start
    for day in dict.fromkeys(each.mounting for each in episodes):
        own = (each for each in episodes if each.mounting == day)
        pieces = [
            _ticks(model, each.cut(start, start + step))[cold * (start > 0) :]
            for each in own
            for start in range(0, len(each), step)
        ]
        squares = pd.DataFrame(np.concatenate(pieces) ** 2)
        parts.append(np.sqrt(squares.groupby(squares.index // horizon).mean().to_numpy()))
        days += [day] * len(parts[-1])
    misses, widths, moves = np.split(np.concatenate(parts), 3, axis=1)
    return Horizons(np.fmax(misses, widths), moves, np.array(days))


def fit_forecast_limits(folds: Sequence[Horizons]) -> ForecastLimits:
    """One day's work may be far harder to forecast than the others', so the relative miss is the hardest day's."""
    misses, moves, days = map(np.concatenate, zip(*folds, strict=True))
    usual, seen = pd.DataFrame(misses).quantile([0.5, _MISS_SHARE]).to_numpy()
    limits = np.nan_to_num(
        np.fmax(np.clip(_TIMES_USUAL * usual, *_MISS_RANGE), _OVER_SHARE * seen), nan=NO_LIMIT
    )
    unmoved = np.fmax(_UNMOVED_TIMES_USUAL * usual, _MISS_RANGE[0])
    moved = np.nan_to_num(moves).max(axis=1) > MOVED
    missed, held = (np.linalg.norm(np.nan_to_num(each[moved]), axis=1) for each in (misses, moves))
    by_day = pd.Series(missed / held).groupby(days[moved])
    relative = by_day.quantile(_DAY_SHARE)[by_day.size() >= _FEWEST_HORIZONS].to_numpy().max(initial=0.0)
    return ForecastLimits(limits, unmoved, float(min(relative, _MOST_RELATIVE)))
