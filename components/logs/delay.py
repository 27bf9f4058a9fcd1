"""The apparent delay from command to motion, which `softgate inspect` shows and no model uses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgate.components.logs.episodes import Episode, filled

_LONGEST_S, _MOST_LAGS = 1.0, 200
_MOST_TICKS, _MOST_CHANNELS = 20_000, 32
_LEAST_SHARE, _NEARLY_AS_CLEAR = 0.3, 0.95
_LEAST_PEAK = 0.02
_RIDGE = 1e-6


class Delay(NamedTuple):
    seconds: float
    sensor: int


def apparent_delay(episode: Episode, rate_hz: float) -> Delay | None:
    """The lag at which the commands best explain a sensor: its dead time, and most of its settling time.

    It is the shortest lag among the best explained sensors. If no sensor's level is explained, their rates of change
    are tried.
    """
    part = episode.cut(0, _MOST_TICKS)
    commands, sensors = (_scaled(each[:, :_MOST_CHANNELS]) for each in (part.commands, part.sensors))
    most = min(max(round(_LONGEST_S * rate_hz), 5), len(part) // 5)
    if len(part) - most < 20 * (commands.shape[1] + 1):
        return None
    lags = np.unique(np.linspace(0, most, _MOST_LAGS).round().astype(int))
    for targets in (sensors, np.diff(sensors, axis=0, prepend=sensors[:1])):
        shares = np.array(
            [_explained(commands[most - lag : len(part) - lag], targets[most:]) for lag in lags]
        )
        best = shares.max(axis=0)
        if best.max() >= _LEAST_SHARE:
            # Several commands at one frequency explain a sensor as well at any lag.
            peaked = best - shares.min(axis=0) > _LEAST_PEAK
            if not len(clear := np.flatnonzero(peaked & (best >= _NEARLY_AS_CLEAR * best.max()))):
                return None
            sensor = min(clear, key=lambda each: (shares[:, each].argmax(), -best[each]))
            return Delay(lags[shares[:, sensor].argmax()] / rate_hz, int(sensor))
    return None


def _scaled(values: NDArray[np.float64]) -> NDArray[np.float64]:
    values = filled(np.where(np.abs(values) < 1e38, values, np.nan))
    return (values - values.mean(axis=0)) / np.where((std := values.std(axis=0)) > 0, std, 1.0)


def _explained(inputs: NDArray[np.float64], targets: NDArray[np.float64]) -> NDArray[np.float64]:
    """(targets,) the share of each one's variance that a linear fit explains."""
    inputs, targets = inputs - inputs.mean(axis=0), targets - targets.mean(axis=0)
    gram, cross = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T @ targets
    return (cross * np.linalg.solve(gram, cross)).sum(axis=0) / (np.square(targets).sum(axis=0) + _RIDGE)
