"""Fitting where the poses lie on average, for a tare to start from."""

import numpy as np

from softgate.components.logs.episodes import Corpus, filled, thinned
from softgate.edge.model.freshness import fresh_readings
from softgate.edge.model.student import Model
from softgate.edge.model.tare import MeanPoses

_MOST_TICKS, _PIECE_HORIZONS = 500_000, 20
_RIDGE = 0.01
_LEAST_ERROR = 0.02  # standard deviations


def fit_mean_poses(model: Model, training: Corpus) -> MeanPoses | None:
    """Regress the poses on the commands, both averaged over one horizon. None without poses or enough data.

    A tare averages several horizons, but on another day, so it is taken to have the same covariance.
    """
    linear, horizon, means = model.linear, len(model.linear.error) - 1, []
    for piece in thinned(training.episodes, _MOST_TICKS, _PIECE_HORIZONS * horizon) if model.poses else ():
        sensors = np.where(fresh_readings(piece.sensors, training.sentinels), piece.sensors, np.nan)
        rows = np.c_[sensors, piece.commands]
        rows = filled((np.where(np.isfinite(rows), rows, np.nan) - linear.centre) / linear.spread)
        means.extend(rows[: len(rows) // horizon * horizon].reshape(-1, horizon, rows.shape[1]).mean(axis=1))
    if len(means) <= 2 * (len(model.commands) + 1):
        return None
    poses = np.array(means)[:, [model.sensors.index(name) for name in model.poses]]
    inputs = np.c_[np.array(means)[:, len(model.sensors) :], np.ones(len(means))]
    gram = inputs.T @ inputs + _RIDGE * len(inputs) * np.eye(inputs.shape[1])
    weights = np.linalg.solve(gram, inputs.T @ poses)
    left = poses - inputs @ weights
    covariance = left.T @ left / (len(left) - len(weights)) + _LEAST_ERROR**2 * np.eye(left.shape[1])
    return MeanPoses(weights, np.linalg.inv(covariance))
