"""Whether readings fall inside the predicted regions as often as promised.

All of it works on deviates: a reading's error, mapped through its predicted distribution so that it is standard normal
if the model is right. Whitened by the predicted correlations, the deviates of k sensors have a joint region that is a
ball, whose squared radius is a quantile of χ² with k degrees of freedom.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from softgate.components.benchmark.cases import Forecasts, joint_rows
from softgate.components.benchmark.statistics import Estimate, Sampling, ratio_of_sums

NOMINAL = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
_BODY = NOMINAL.index(0.9) + 1
_ROWS_AT_ONCE = 20_000

Deviates = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Reliability:
    observed: list[float]
    """The share inside the predicted region, for each of `NOMINAL`."""
    error: Estimate
    """The mean of |observed - nominal| from 10% to 90%."""
    outside_99: Estimate
    outside_999: Estimate
    """The shares outside the 99% and the 99.9% regions."""


@dataclass(frozen=True)
class Calibration:
    marginal: Reliability
    """Of each sensor's own interval. Each sensor counts alike, however often it is read."""
    joint: Reliability
    """Of the region for all the sensors that are read in one tick."""
    by_sensor: list[float | None]
    """Each sensor's own error."""


class Tally:
    """Counts of deviates by the smallest predicted region that holds them, in `bins` stretches of time."""

    def __init__(self, bins: int, sensors: int) -> None:
        self._counts = np.zeros((bins, sensors + 1, len(NOMINAL) + 1))  # the joint one follows the sensors
        self._radii = special.chdtri(np.arange(1, sensors + 1)[:, None], 1 - np.array(NOMINAL))

    def add(self, deviates: Deviates, white: Deviates, bins: NDArray[np.integer[Any]]) -> None:
        """`deviates` (rows, S) is NaN where there is no reading, as is `white`; `bins` (rows,) places each row."""
        for start in range(0, len(deviates), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            squares, when = np.square(deviates[rows]), bins[rows]
            present = np.isfinite(squares)
            row, sensor = np.nonzero(present)
            np.add.at(self._counts, (when[row], sensor, np.searchsorted(self._radii[0], squares[present])), 1)
            read = present.sum(axis=1)
            region = (np.nansum(np.square(white[rows]), axis=1)[:, None] > self._radii[read - 1]).sum(axis=1)
            np.add.at(self._counts, (when[read > 0], -1, region[read > 0]), 1)

    def calibration(self, sampling: Sampling | float) -> Calibration:
        sensors = self._counts[:, :-1]
        readings = sensors.sum(axis=(0, 2))
        return Calibration(
            marginal=_reliability((sensors / np.maximum(readings, 1)[:, None]).sum(axis=1), sampling),
            joint=_reliability(self._counts[:, -1], sampling),
            by_sensor=[
                _reliability(sensors[:, c], sampling).error.value if count else None
                for c, count in enumerate(readings)
            ],
        )


def _reliability(counts: NDArray[np.float64], sampling: Sampling | float) -> Reliability:
    inside, total = counts.cumsum(axis=1).T, counts.sum(axis=1)
    shares = [ratio_of_sums(each, total, sampling) for each in inside[:-1]]
    gaps = np.abs(np.array([each.value for each in shares]) - NOMINAL)[:_BODY]
    error = Estimate(float(gaps.mean()), None, None)
    if margins := [each.high - each.value for each in shares[:_BODY] if each.high is not None]:
        error = Estimate(
            error.value, float(np.maximum(gaps - margins, 0).mean()), float((gaps + margins).mean())
        )
    outside = (counts[:, NOMINAL.index(each) + 1 :].sum(axis=1) for each in (0.99, 0.999))
    tails = (ratio_of_sums(each, total, sampling) for each in outside)
    return Reliability([each.value for each in shares], error, *tails)


def whitened(deviates: Deviates, correlation: Deviates) -> NDArray[np.float64]:
    """(rows, S) by (rows, S, S), among the sensors that each row has."""
    present = np.isfinite(deviates)
    among = np.where(present[:, None] & present[..., None], correlation, np.eye(present.shape[1]))
    white = np.linalg.solve(np.linalg.cholesky(among), np.nan_to_num(deviates)[..., None])[..., 0]
    return np.where(present, white, np.nan)


def forecast_calibration(
    forecasts: Forecasts, truth: NDArray[np.float64], sampling: Sampling | float
) -> Calibration:
    """Over the ticks of the horizon that `forecasts.correlation` is given for. `truth` is (cases, ahead, S)."""
    tally, rows = Tally(len(truth), truth.shape[2]), joint_rows(truth.shape[1])
    for case, (mean, std, freedom, correlation) in enumerate(zip(*forecasts, strict=True)):
        t = ((truth[case] - mean) / (std * np.sqrt(1 - 2 / freedom)))[rows]
        tail = np.maximum(special.stdtr(freedom[rows], -np.abs(t)), np.finfo(float).tiny)
        deviates = np.copysign(special.ndtri(tail), t)
        tally.add(deviates, whitened(deviates, correlation), np.full(len(t), case))
    return tally.calibration(sampling)
